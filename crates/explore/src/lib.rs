//! One simulation's plain [`Outcome`], and many: sweeps, fronts, sensitivity, fitting and comparison.
//! Knows nothing of output formats.
//!
//! An internal crate: the stable interface is the `npusim` crate.

pub mod arguments;
mod error;
mod model;
mod outcome;
mod simulate;

pub use error::Error;
pub use model::Model;
pub use npusim_scheduler::{MAX_JOBS, Options, PASSES, ScheduleError, dump};
pub use outcome::{Bound, CommandOutcome, HostNode, Outcome, Summary, TimeSplit};
pub use simulate::simulate;
