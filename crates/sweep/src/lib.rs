//! Many design points, and the front among them.
//!
//! A [`Request`] is checked into a [`Sweep`], which runs into [`Results`]. A row's place on the front depends on rows
//! that come after it, so results are kept in compact columns until the last point is done.
//!
//! An internal crate: the stable interface is the `npusim` crate.

mod admitted;
mod axis;
mod column;
mod evaluate;
mod expression;
mod file;
mod formula;
mod front;
mod goal;
mod grid;
mod idle;
mod link;
mod merge;
mod metric;
mod objectives;
mod plan;
mod programs;
mod record;
mod results;
mod row;
mod run;
mod search;
mod space;
mod workload;

pub use axis::{Axis, Level, Target};
pub use column::{ARGUMENTS, FEASIBLE, MODEL, Measure, PARETO, PROFILE, REASON, RECORD, Setting};
pub use file::SweepFile;
pub use goal::{Constraint, Objective};
pub use link::Link;
pub use merge::{Merged, merge};
pub use metric::{Aggregate, Metric};
pub use plan::{Request, Sweep};
pub use record::Record;
pub use results::Results;
pub use space::Shard;

/// Simulations in one process, values of one axis, and designs in a sample. Shards split a larger sweep.
const MAX_POINTS: usize = 10_000_000;
