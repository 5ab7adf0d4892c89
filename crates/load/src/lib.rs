//! From the name of a model to its graph, placed as its file says.
//!
//! An internal crate: the stable interface is the `npusim` crate.

mod model;
mod placement;

pub use model::{Model, Types};
pub use placement::{given_placement, own_placement};
