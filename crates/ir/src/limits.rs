//! The largest inputs that npusim accepts. They also keep every later product of sizes inside 64 bits.

/// Nodes in one graph.
pub const MAX_NODES: usize = 250_000;
/// Nodes that the loops of one model are unrolled to, and that its branches are tried for.
pub const MAX_UNROLLED_NODES: usize = 100_000;
/// Attributes of one ONNX node.
pub const MAX_ATTRIBUTES: usize = 64;
/// Axes of one tensor.
pub const MAX_RANK: usize = 8;
/// Elements of one tensor, or of one node's weights.
pub const MAX_ELEMENTS: u64 = 1 << 38;
/// Arithmetic steps in one graph: multiply-accumulates, and the positions that pooling windows visit.
pub const MAX_MACS: u64 = 1 << 60;
/// A kernel side, stride, dilation or pad.
pub const MAX_WINDOW: u64 = 1 << 16;
/// Bytes of a binary model. It is mapped, not read, so weights cost no memory.
pub const MAX_BINARY_BYTES: u64 = 1 << 40;
/// Bytes of a text file.
pub const MAX_TEXT_BYTES: u64 = 64 << 20;
/// Lines and values of a text file, counted by its punctuation. Parsed, each takes a hundred bytes or more.
pub const MAX_TEXT_ITEMS: usize = 4_000_000;
/// Depth of nested models and expressions.
pub const MAX_NESTING: usize = 32;
/// Tokens of a prompt or of an answer, and texts in a batch.
pub const MAX_TOKENS: u64 = 1 << 24;
/// Layers of a language model.
pub const MAX_LAYERS: u64 = 1024;
