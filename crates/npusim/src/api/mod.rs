//! The library's types. They wrap or copy those of the internal crates, which are free to change.

pub mod builder;
pub mod calibrate;
pub mod error;
pub mod estimate;
pub mod explanation;
pub mod graph;
pub mod model;
pub mod options;
pub mod profile;
pub mod report;
pub mod simulation;
mod stand_in;
pub mod sweep;
mod sweep_record;
pub mod sweep_results;
