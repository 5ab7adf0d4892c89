//! The tiles that pins ask for, and the reasons why a step cannot have them.

use std::collections::BTreeMap;

use npusim_timing::{AXES, DEPTH};

use super::nest::Nest;
use super::reach::Reach;
use super::stores::holds_sums;
use crate::context::Context;
use crate::error::ScheduleError;
use crate::plan::{Plan, StepId};

/// By step. Such a step is in no chain.
pub(super) fn tiles(
    context: &Context<'_>,
    plan: &Plan,
    nests: &mut [Nest<'_>],
) -> Result<BTreeMap<StepId, [u64; AXES]>, ScheduleError> {
    let mut pinned = BTreeMap::new();
    for (id, step) in plan.steps.iter().enumerate().filter(|_| !context.chip.pins.is_empty()) {
        let Some((named, tile)) =
            context.pins.of_command(&step.members)?.and_then(|named| Some((named, named.pin.tile.as_ref()?)))
        else {
            continue;
        };
        let policy = context.chip.compiler.tiling.as_ref().filter(|_| !step.on_cpu);
        let policy = policy.ok_or_else(|| {
            named.refuse("this chip's compiler makes no tiles", "add [compiler.tiling], or remove `tile`")
        })?;
        if step.in_place {
            return Err(
                named.refuse(format!("'{}' is done in place, so it has no tiles", named.pin.node), "remove `tile`")
            );
        }
        let (grid, reach) = (nests[id].grid, Reach::of(context, plan, step, &nests[id], policy));
        let mut sizes = grid.extents;
        for (&name, &size) in tile {
            let axis = (0..AXES).find(|&axis| grid.name(axis) == name);
            let Some(axis) = axis.filter(|&axis| reach.can_cut[axis] || size >= grid.extents[axis]) else {
                let axes = (0..AXES)
                    .filter(|&axis| reach.can_cut[axis])
                    .map(|axis| format!("{} ({})", grid.name(axis), grid.extents[axis]));
                let axes = Vec::from_iter(axes).join(", ");
                let remedy = if axes.is_empty() {
                    "remove `tile`: it runs whole".into()
                } else {
                    format!("it can be cut along {axes}")
                };
                return Err(named.refuse(format!("'{}' cannot be cut along its {name}", named.pin.node), remedy));
            };
            sizes[axis] = size.min(grid.extents[axis]);
            if !sizes[axis].is_multiple_of(reach.units[axis]) {
                let cause = format!("{size} channels would split a group of {}", reach.units[axis]);
                return Err(named.refuse(cause, "give a multiple of that"));
            }
        }
        if sizes[DEPTH] < grid.extents[DEPTH] && !holds_sums(&context.chip.hierarchy, nests[id].feed) {
            return Err(named.refuse(
                "no memory holds the partial sums of a cut in depth",
                "add `partial_sums` to a memory's `holds`",
            ));
        }
        nests[id..].iter_mut().take(2).for_each(|nest| nest.link = None);
        pinned.insert(id, sizes);
    }
    Ok(pinned)
}
