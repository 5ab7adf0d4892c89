//! One simulation's plain [`Outcome`], and many: sweeps, fronts, sensitivity, fitting and comparison.
//! Knows nothing of output formats.
//!
//! An internal crate: the stable interface is the `npusim` crate.

pub mod arguments;
mod calibrate;
mod cases;
mod cell;
pub mod compare;
mod error;
pub mod explain;
mod first_order;
mod footprint;
mod generation;
pub mod identify;
mod likely;
mod model;
mod outcome;
mod partitions;
mod placement;
mod roofline;
mod rows;
pub mod share;
mod simulate;
pub mod sweep;
mod throughput;
mod traffic;
mod validate;

pub use calibrate::{
    Calibration, FitErrors, FitKey, FitOptions, FittedCase, FittedValue, LeaveOneOut, MIN_CASES_TO_LEAVE_OUT,
    Parameter, Verdict, calibrate,
};
pub use cases::{Case, Cases, Metric, Selection, Suite, Trial};
pub use error::Error;
pub use first_order::{Breakdown, FIRST_ORDER, FirstOrder, Part, Term};
pub use generation::{Generation, Llm};
pub use likely::{Likely, Reason, WorkKind, own_doubt};
pub use model::Model;
pub use npusim_scheduler::{Options, PASSES, ScheduleError, dump};
pub use outcome::{Bound, CommandOutcome, HostNode, OneByOne, Outcome, Summary, TimePart, TimeSplit};
pub use partitions::PartitionOutcome;
pub use placement::{given_placement, own_placement};
pub use roofline::{Roofline, RooflinePoint};
pub use rows::Row;
pub use simulate::simulate;
pub use throughput::{Arrangement, Limit, Throughput};
pub use validate::{Errors, Score, error_pct};

/// The `schema` field of every JSON output, and so of those that `compare` and `pareto` read back.
/// It rises only if a field goes or changes its meaning.
pub const JSON_SCHEMA: u64 = 1;
