//! The writers of `explain`. `sentences` words each finding, for these and for any other page that shows them.

mod cliff;
mod decision;
pub(crate) mod findings;
pub mod json;
pub mod node;
mod reason;
pub mod sentences;
pub mod table;
