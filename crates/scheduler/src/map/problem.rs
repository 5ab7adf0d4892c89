//! All that is fixed before the search begins, whatever pace it plans for.

use std::collections::BTreeMap;

use npusim_hw::{Chip, MemoryId};
use npusim_timing::{AXES, CostModel, DEPTH};

use super::choice::{Choice, Mapping};
use super::keep;
use super::nest::{Nest, Role};
use super::reach::Reach;
use super::residency::{Residency, Survey};
use super::room::Space;
use super::stores::{Stores, holds_sums};
use crate::context::Context;
use crate::error::ScheduleError;
use crate::passes::Lowered;
use crate::plan::{Plan, StepId};

pub(crate) struct Problem<'a> {
    pub context: Context<'a>,
    pub lowered: &'a Lowered,
    pub(super) costs: CostModel<'a>,
    pub(super) nests: Vec<Nest<'a>>,
    /// Only for the steps that may be cut.
    pub(super) reaches: Vec<Option<Box<Reach>>>,
    pub(super) residency: Residency,
    pub(super) space: Space,
    pub(super) stores: Stores,
    pub(super) pinned_tiles: BTreeMap<StepId, [u64; AXES]>,
    /// What a search for a runner-up must not choose.
    pub(super) avoided: Option<Outline>,
    pub budget_bytes: Option<u64>,
}

/// What makes one mapping of a step differ from another, to a user.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Outline {
    pub(super) step: StepId,
    chain: [StepId; 2],
    sizes: [u64; AXES],
    result_home: MemoryId,
}

impl<'a> Problem<'a> {
    /// `budget_bytes` takes the place of the size of the CPU's memory.
    pub fn new(
        context: Context<'a>,
        lowered: &'a Lowered,
        budget_bytes: Option<u64>,
        avoided: Option<Outline>,
    ) -> Result<Self, ScheduleError> {
        let (chip, plan, costs) = (context.chip, &lowered.plan, CostModel::new(context.chip));
        let stores = Stores::new(chip, lowered);
        let mut space = space(chip, lowered, &stores, budget_bytes);
        let mut nests = Nest::all(&context, &costs, lowered, &stores)?;
        let pinned_tiles = pinned_tiles(&context, plan, &mut nests)?;

        let mut is_open = vec![false; nests.len()];
        pinned_tiles.keys().chain(avoided.as_ref().map(|avoided| &avoided.step)).for_each(|&step| is_open[step] = true);
        let residency = Survey { chip, lowered, nests: &nests, space: &space, stores: &stores }.run(is_open);
        keep::run(chip, plan, &mut nests, &mut space, &residency.most_wanted, stores.weights);

        let reach = |(id, nest): (StepId, &Nest<'_>)| {
            let policy = chip
                .compiler
                .tiling
                .as_ref()
                .filter(|_| residency.is_near_contest[id] && !nest.on_cpu && !nest.in_place)?;
            Some(Box::new(Reach::of(&context, plan, &plan.steps[id], nest, policy)))
        };
        let reaches = nests.iter().enumerate().map(reach).collect();
        Ok(Self {
            context,
            lowered,
            costs,
            nests,
            reaches,
            residency,
            space,
            stores,
            pinned_tiles,
            avoided,
            budget_bytes,
        })
    }

    /// How a mapping runs one step.
    pub fn outline(&self, mapping: &Mapping, step: StepId) -> Outline {
        self.outline_of(&mapping.choices[mapping.choices.partition_point(|choice| choice.last < step)], step)
    }

    pub(super) fn outline_of(&self, choice: &Choice, step: StepId) -> Outline {
        let result =
            self.nests[choice.last].ports.iter().find(|port| port.role == Role::Result).and_then(|port| port.value());
        let life = &self.residency.lives[result.expect("every step has a result")];
        let result_home = choice.homes.made(life).memory().unwrap_or(life.floor);
        Outline { step, chain: [choice.first, choice.last], sizes: choice.tiling.sizes, result_home }
    }
}

fn space(chip: &Chip, lowered: &Lowered, stores: &Stores, budget_bytes: Option<u64>) -> Space {
    let mut space = Space::of(chip);
    let resting = &mut space.capacity.bytes[stores.weights.index()];
    *resting = (*resting - lowered.stored_weight_bytes as f64).max(0.0);
    if let Some(bytes) = budget_bytes.filter(|_| space.capacity.is_limited(chip.host_feed())) {
        space.capacity.bytes[chip.host_feed().index()] = bytes as f64;
    }
    space
}

/// The tiles that pins ask for. Such a step is in no chain.
fn pinned_tiles(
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
