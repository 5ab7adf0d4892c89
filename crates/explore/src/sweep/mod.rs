//! Many design points, and the front among them.
//!
//! A [`Request`] is checked into a [`Sweep`], which runs into [`Results`]. A row's place on the front depends on rows
//! that come after it, so results are kept in compact columns until the last point is done.

mod axis;
mod evaluate;
mod file;
mod front;
mod goal;
mod merge;
mod metric;
mod plan;
mod programs;
mod results;
mod row;
mod space;

pub use axis::{Axis, Level, Target};
pub use file::SweepFile;
pub use goal::{Constraint, Objective};
pub use merge::{Merged, merge};
pub use metric::{Aggregate, Metric};
pub use plan::{Request, Sweep};
pub use results::{FEASIBLE, MODEL, Measure, PARETO, PROFILE, REASON, Results, Setting};
pub use space::Shard;

/// Simulations in one process, values of one axis, and designs in a sample. Shards split a larger sweep.
const MAX_POINTS: usize = 10_000_000;
