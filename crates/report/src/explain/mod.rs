//! The writers of `explain`. `sentences` words each finding, for these and for any other page that shows them.

mod cliff;
mod decision;
pub mod json;
pub mod node;
pub mod sentences;
pub mod table;
