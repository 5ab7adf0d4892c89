//! The compiler: named passes from a graph to a program. It sees a chip's structure, never its name or its rates.
//!
//! An internal crate: the stable interface is the `npusim` crate.

mod allocate;
mod arena;
mod emit;
mod fuse;
mod layout;
mod loops;
mod lower;
mod partition;
mod place;
mod plan;
mod rescale;
mod rows;
mod tile;
mod types;
mod weights;

use npusim_hw::Chip;
use npusim_ir::{DType, Graph};
use npusim_timing::{CostModel, Program};

pub use partition::{GivenPartition, Placement};
use plan::{Plan, Step};
use types::Types;

/// Jobs (tiles of commands) in one program.
pub const MAX_JOBS: usize = 1_000_000;

/// All activations together, or all weights: far above any real network, and low enough that sums over tiles fit 64 bits.
const MAX_TOTAL_BYTES: f64 = (1u64 << 50) as f64;

/// The passes whose result [`dump`] can show, in order.
pub const PASSES: [&str; 7] = ["lower", "fold", "rescale", "fuse", "layout", "weights", "tile"];

/// The user's choices that are neither graph nor hardware.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Options {
    /// Simulate as if the model were converted to this type.
    pub dtype: Option<DType>,
    /// Where a vendor's compiler put the nodes of this very graph.
    pub placement: Option<Placement>,
}

impl Options {
    /// The placement that a schedule for this chip follows.
    pub fn placement_on(&self, chip: &Chip) -> Option<&Placement> {
        self.placement.as_ref().filter(|placement| placement.holds_on(chip))
    }
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum ScheduleError {
    #[error("the program needs more than the limit of {MAX_JOBS} tiles\n  help: use a smaller input or more SRAM")]
    TooManyJobs,
    #[error("the program's {0} are too many to count\n  help: check the input size and the profile's values")]
    TooLarge(&'static str),
}

/// What every pass may read.
struct Context<'a> {
    graph: &'a Graph,
    chip: &'a Chip,
    costs: CostModel<'a>,
    types: Types,
    placement: Option<&'a Placement>,
}

impl Context<'_> {
    /// Whether a given placement has two steps in one partition. Without one, only the host parts steps.
    fn same_partition(&self, a: &Step, b: &Step) -> bool {
        self.placement.is_none_or(|placement| placement.nodes[a.node().index()] == placement.nodes[b.node().index()])
    }
}

pub fn schedule(graph: &Graph, chip: &Chip, options: &Options) -> Result<Program, ScheduleError> {
    run_passes(graph, chip, options, |_, _| {})
}

/// The plan as text, as it stands after one of [`PASSES`].
pub fn dump(graph: &Graph, chip: &Chip, options: &Options, pass: &str) -> Result<String, ScheduleError> {
    let mut text = String::new();
    run_passes(graph, chip, options, |name, plan| {
        if name == pass {
            text = plan.describe(graph);
        }
    })?;
    Ok(text)
}

fn run_passes(
    graph: &Graph,
    chip: &Chip,
    options: &Options,
    mut observe: impl FnMut(&str, &Plan),
) -> Result<Program, ScheduleError> {
    type Pass = fn(&Context<'_>, &mut Plan) -> Result<(), ScheduleError>;
    let passes: [Pass; PASSES.len()] =
        [lower::run, fuse::fold, rescale::run, fuse::run, layout::run, weights::run, tile::run];

    let placement = options.placement_on(chip);
    let types = Types::choose(graph, chip, options.dtype, placement.and_then(|placement| placement.precision));
    let context = Context { graph, chip, costs: CostModel::new(chip), types, placement };
    let mut plan = Plan::default();
    for (name, pass) in PASSES.into_iter().zip(passes) {
        pass(&context, &mut plan)?;
        observe(name, &plan);
    }
    let allocation = match &chip.compiler.arena {
        Some(policy) => arena::run(&context, &plan, policy)?,
        None => allocate::run(&context, &plan)?,
    };
    emit::run(&context, plan, allocation)
}
