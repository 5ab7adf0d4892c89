//! One simulation of a graph on a chip, as a plain [`Outcome`]. Knows nothing of files or output formats.
//!
//! An internal crate: the stable interface is the `npusim` crate.

mod error;
pub mod first_order;
mod footprint;
pub mod generation;
pub mod likely;
mod metric;
mod outcome;
mod partitions;
mod roofline;
mod rows;
pub mod share;
mod simulate;
pub mod throughput;
mod traffic;

pub use error::Error;
pub use first_order::{Breakdown, FIRST_ORDER, FirstOrder, Part, Term};
pub use generation::{Generation, Llm};
pub use likely::{Likely, Reason, WorkKind, own_doubt};
pub use metric::Metric;
pub use npusim_scheduler::{Options, PASSES, ScheduleError, dump};
pub use outcome::{Bound, CommandOutcome, HostNode, OneByOne, Outcome, Summary, TimePart, TimeSplit};
pub use partitions::PartitionOutcome;
pub use roofline::{Roofline, RooflinePoint};
pub use rows::Row;
pub use simulate::simulate;
pub use throughput::{Arrangement, Limit, Throughput};

/// The `schema` field of every JSON output, and so of those that `compare` and `pareto` read back.
/// It rises only if a field goes or changes its meaning.
pub const JSON_SCHEMA: u64 = 1;
