//! A writer per output, over plain results. Knows nothing of how times come about.
//!
//! An internal crate: the stable interface is the `npusim` crate.

pub mod calibrate;
pub mod catalogue;
pub mod chips;
pub mod compare;
pub mod explain;
pub mod inspect;
pub mod json;
mod layer;
pub mod number;
pub mod page;
pub mod provenance;
pub mod run;
pub mod share;
mod sheet;
pub mod sweep;
mod table;
pub mod text;
pub mod validate;

pub use run::Run;
