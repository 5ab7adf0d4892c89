//! The passes before the mapper. None reads the size of a memory or of an engine, or anything of a link.

use npusim_hw::Chip;
use npusim_ir::Graph;

use crate::context::Context;
use crate::error::ScheduleError;
use crate::options::Options;
use crate::plan::{Plan, Uses};
use crate::types::Types;
use crate::{arena, attention, fuse, layout, lower, rescale, split_sums, weights};

/// The passes whose result `dump` can show, in order. The last is the mapper.
pub const PASSES: [&str; 7] = ["lower", "fold", "rescale", "fuse", "layout", "weights", "tile"];

/// A graph as the steps that a chip's compiler makes of it.
pub struct Lowered {
    pub(crate) types: Types,
    pub(crate) plan: Plan,
    pub(crate) uses: Uses,
    /// The size of the planned buffer with every value in it, where the compiler plans one.
    pub(crate) arena_bytes: Option<u64>,
    pub(crate) peak_activation_bytes: u64,
    pub(crate) stored_weight_bytes: u64,
}

impl Lowered {
    pub fn new(graph: &Graph, chip: &Chip, options: &Options) -> Result<Self, ScheduleError> {
        Self::observed(graph, chip, options, |_, _| {})
    }

    /// Whether chips that differ only in this key lower a graph alike, so that a sweep need do it once for them all.
    pub fn ignores(key: &str) -> bool {
        match key.split('.').collect::<Vec<_>>()[..] {
            ["memory" | "dma", ..] | ["compiler", "tiling", _] | ["host", "kernels", _, _, _] => true,
            ["process" | "energy" | "area", ..] | ["compiler", "frames_in_flight"] => true,
            ["array", "streams" | "cores", name] => name != "split_sum_bytes",
            ["array", "modes", _, name] => !["kernels", "window"].contains(&name),
            ["array", name] | ["engines", _, name] => {
                ["rows", "cols", "count", "count_per_frame", "dataflow"].contains(&name)
                    || name.ends_with("_cycles")
                    || name.ends_with("_per_cycle")
            }
            _ => false,
        }
    }

    pub(crate) fn observed(
        graph: &Graph,
        chip: &Chip,
        options: &Options,
        mut observe: impl FnMut(&str, &Plan),
    ) -> Result<Self, ScheduleError> {
        type Pass = fn(&Context<'_>, &mut Plan) -> Result<(), ScheduleError>;
        let passes: [Pass; PASSES.len() - 1] =
            [lower::run, fuse::fold, rescale::run, fuse::run, layout::run, weights::run];

        let precision = options.placement_on(chip).and_then(|placement| placement.precision);
        let types = Types::choose(graph, chip, options, precision);
        let (context, mut plan) = (Context::new(graph, chip, options, &types)?, Plan::default());
        for (name, pass) in PASSES.into_iter().zip(passes) {
            pass(&context, &mut plan)?;
            observe(name, &plan);
        }
        split_sums::run(&context, &mut plan)?;
        attention::add_scores(&context, &mut plan)?;
        attention::reserve_windows(&context, &mut plan);
        let (arena_bytes, uses) = (arena::prepare(&context, &mut plan)?, plan.uses());
        Ok(Self {
            peak_activation_bytes: arena_bytes.unwrap_or_else(|| peak_activation_bytes(&plan, &uses)),
            stored_weight_bytes: plan.steps.iter().map(|step| step.stored_weight_bytes).sum(),
            types,
            plan,
            uses,
            arena_bytes,
        })
    }
}

/// The most bytes that whole activations take at one time, wherever they are.
fn peak_activation_bytes(plan: &Plan, uses: &Uses) -> u64 {
    let end = plan.steps.len();
    let mut changes = vec![0i64; end + 2];
    for (id, value) in plan.values.iter().enumerate() {
        let Some(made) = uses.producers[id].or(value.is_input.then_some(0)) else { continue };
        let in_place =
            uses.producers[id].is_some_and(|step| plan.steps[step].overwrites.is_some() || plan.steps[step].in_place);
        let last = if value.is_output { end } else { uses.last_reader(id).unwrap_or(made) };
        changes[made + usize::from(in_place)] += value.bytes as i64;
        changes[last + 1] -= value.bytes as i64;
    }
    for (id, step) in plan.steps.iter().enumerate() {
        let bytes: i64 = step.scratch.iter().map(|&value| plan.values[value].bytes as i64).sum();
        (changes[id], changes[id + 1]) = (changes[id] + bytes, changes[id + 1] - bytes);
    }
    changes.into_iter().fold([0; 2], |[level, peak], change| [level + change, peak.max(level + change)])[1] as u64
}
