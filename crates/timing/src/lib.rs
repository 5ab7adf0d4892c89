//! The command set, what a command costs on each kind of engine, and the timeline that plays a program.
//! Knows nothing of file formats or compiler passes.
//!
//! An internal crate: the stable interface is the `npusim` crate.

mod engine;
mod program;
mod timeline;
mod work;

pub use engine::{CostModel, Crossing, Term};
pub use program::*;
pub use timeline::{JobTimes, Span, Totals, play};
pub use work::{Work, dtype_of, precision_of};
