//! The compiler: named passes from a graph to a program. It sees a chip's structure, never its name or its rates.
//!
//! An internal crate: the stable interface is the `npusim` crate.

mod arena;
mod attention;
mod context;
mod describe;
mod emit;
mod error;
mod fuse;
mod in_place;
mod layout;
mod loops;
mod lower;
mod map;
mod operator;
mod options;
mod partition;
mod passes;
mod pins;
mod place;
mod plan;
mod rescale;
mod scheduler;
mod split_sums;
mod types;
mod weights;

use npusim_hw::{Chip, Planning};
use npusim_ir::Graph;
use npusim_timing::Program;

use describe::describe;
pub use error::ScheduleError;
pub use map::Mapping;
pub use options::Options;
pub use partition::{GivenPartition, Placement};
pub use passes::{Lowered, PASSES};
pub use scheduler::Scheduler;

pub fn schedule(graph: &Graph, chip: &Chip, planning: &Planning, options: &Options) -> Result<Program, ScheduleError> {
    let lowered = Lowered::new(graph, chip, options)?;
    Scheduler::new(graph, chip, options, &lowered)?.program(planning)
}

/// The plan as text, as it stands after one of [`PASSES`].
pub fn dump(
    graph: &Graph,
    chip: &Chip,
    planning: &Planning,
    options: &Options,
    pass: &str,
) -> Result<String, ScheduleError> {
    let mut text = None;
    let lowered = Lowered::observed(graph, chip, options, |name, plan| {
        if name == pass {
            text = Some(describe(graph, chip, plan, None));
        }
    })?;
    if let Some(text) = text {
        return Ok(text);
    }
    let program = Scheduler::new(graph, chip, options, &lowered)?.program(planning)?;
    Ok(describe(graph, chip, &lowered.plan, Some(&program)))
}
