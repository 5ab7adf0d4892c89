//! The mapper: one costed search for tiles, chains, and the memories that data lives in.
//!
//! `problem` gathers what is fixed, `search` tries choices on the timeline, and `assemble` says what a choice needs and
//! moves. A vendor's compiler is a `[compiler.tiling]` table that takes choices away.

mod assemble;
mod choice;
mod keep;
mod ladder;
mod lines;
mod loops;
mod nest;
mod pinned;
mod problem;
mod reach;
mod realise;
mod residency;
mod room;
mod search;
mod span;
mod stores;
mod way;

pub use choice::Mapping;
pub(crate) use problem::{Outline, Problem};
pub(crate) use realise::{Realised, realise};
pub(crate) use search::{least_room, search};
