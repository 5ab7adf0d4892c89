//! The command set, what a command costs on each kind of engine, and the timeline that plays a program.
//! Knows nothing of file formats or compiler passes.
//!
//! An internal crate: the stable interface is the `npusim` crate.

mod cut;
mod demand;
mod engine;
mod occupancy;
mod program;
mod timeline;
mod trace;
mod work;

pub use cut::{AXES, Cover, Cut, DEPTH, Grid, ROWS, WorkLoop};
pub use demand::Demand;
pub use engine::{Accesses, Appetite, CostModel, Engine, Term, Walk, Way};
pub use occupancy::{occupancy, peak_bytes};
pub use program::*;
pub use timeline::{Moment, Timeline, Totals, play};
pub use trace::{JobTimes, Span, Trace, TransferTimes, trace};
pub use work::{SUM_BYTES, Scores, Work, dtype_of, precision_of};
