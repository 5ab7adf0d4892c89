//! The network graph, shape inference, and one reader per file format. Knows nothing of hardware.
//!
//! An internal crate: the stable interface is the `npusim` crate.

mod attention;
mod batch;
mod binding;
mod builder;
mod canonicalise;
mod dtype;
mod edit;
mod graph;
mod infer;
pub mod limits;
pub mod names;
mod op;
pub mod read;
mod resize;
mod rewrite;
mod sample;
mod tensor;

pub use attention::{Attention, AttentionSizes};
pub use binding::Binding;
pub use builder::{GraphBuilder, NodeSpec};
pub use canonicalise::canonicalise;
pub use dtype::DType;
pub use edit::Draft;
pub use graph::{Graph, Node, NodeId, Origin};
pub use op::*;
pub use read::to_toml;
pub use sample::{WeightSample, bits_with_zeros};
pub use tensor::{AxisOrder, Role, Shape, ShapeError, Tensor, TensorId};
