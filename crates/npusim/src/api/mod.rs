//! The library's types. They wrap or copy those of the internal crates, which are free to change.

pub mod error;
pub mod estimate;
pub mod graph;
pub mod profile;
