//! What a chip runs: commands, the jobs that carry them out tile by tile, and the buffers they use.
//!
//! A program holds cycles and bytes, never time, and indices, never names.

use std::ops::Range;

use npusim_ir::{DType, NodeId, TensorId};

use crate::Work;

/// Caps a transfer that is read many times, so that a job's bytes add up within 64 bits. A program that reaches it is
/// refused as too large.
pub const MAX_TRANSFER_BYTES: u64 = 3 << 61;

#[derive(Clone, Debug)]
pub struct Program {
    /// In the order of their first jobs.
    pub commands: Vec<Command>,
    /// In execution order.
    pub jobs: Vec<Job>,
    /// What occupies the SRAM.
    pub buffers: Vec<Buffer>,
    /// Nodes that need no command.
    pub free_nodes: Vec<(NodeId, FreeReason)>,
    /// Nodes that an accelerator leaves to its host, each with the reason. Empty on a chip that is only a CPU.
    pub host_nodes: Vec<(NodeId, String)>,
    pub streaming: Streaming,
    /// The type that most of the arithmetic runs in.
    pub dtype: DType,
    /// The model's own type, if it was converted from that.
    pub converted_from: Option<DType>,
    /// Weights as stored, each counted once.
    pub stored_weight_bytes: u64,
    /// The most that activations and scratch space need at one time, on chip or off.
    pub peak_activation_bytes: u64,
    /// The graph's inputs and outputs, which a link to the device would carry.
    pub io_bytes: u64,
    /// Empty if the model fits.
    pub overflows: Vec<Overflow>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct CommandId(pub u32);

impl CommandId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Engine {
    Array,
    /// A CPU: the accelerator's host, or the whole chip.
    Cpu,
}

/// One fused backend node.
#[derive(Clone, Debug)]
pub struct Command {
    pub engine: Engine,
    /// Whether this is work that an accelerator left to its host.
    pub on_host: bool,
    /// In data-flow order.
    pub members: Vec<Member>,
    /// The head's loop nest, then those of the stages fused after it; each for the whole map.
    pub works: Vec<Work>,
    /// Places among the profile's `layout.forms`; `None` is packed without padding.
    pub in_layout: Option<LayoutId>,
    pub out_layout: Option<LayoutId>,
    /// The commands whose results it reads.
    pub needs: Vec<CommandId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LayoutId(pub u32);

/// A part of a command: a node of the graph, or work that the compiler added.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Member {
    Node(NodeId),
    /// A node that vanished into the weights or padding of this command's head.
    Folded(NodeId),
    /// The `f(x)` of a node that is computed as `x * f(x)`. The product is the node itself, in a later command.
    Gate(NodeId),
    Rescale(Rescale),
    /// The `index`th change of layout of a tensor, for the node `serves`.
    Reformat {
        tensor: TensorId,
        index: u32,
        serves: NodeId,
    },
}

impl Member {
    /// The graph node that this member is, unless the compiler added it.
    pub fn node(self) -> Option<NodeId> {
        match self {
            Self::Node(node) | Self::Folded(node) => Some(node),
            _ => None,
        }
    }

    /// The graph node that this member is, or is there for.
    pub fn serves(self) -> NodeId {
        match self {
            Self::Node(node) | Self::Folded(node) | Self::Gate(node) => node,
            Self::Rescale(Rescale { serves, .. }) | Self::Reformat { serves, .. } => serves,
        }
    }
}

/// An identity batch norm.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rescale {
    /// The node that it belongs to: the one that forks, or the one whose operands it aligns.
    pub owner: NodeId,
    /// Whether it is one branch of the owner's fork. Branches are numbered apart from the owner's other rescales.
    pub branch: bool,
    pub index: u32,
    /// The node that reads its result.
    pub serves: NodeId,
    /// Whether it vanished into the weights of the convolution before it.
    pub folded: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FreeReason {
    /// Another shape for the same bytes.
    View,
    /// A conversion between types that are the same in this simulation.
    SameType,
}

/// One tile of a command.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Job {
    pub command: CommandId,
    /// The share of the command's result rows that it makes, halo included: `[part, whole]`.
    pub rows: [u64; 2],
    /// Whether the accelerator must be started first.
    pub dispatch: bool,
    /// Command set-up on the array; hand-over on the host.
    pub setup_cycles: u64,
    pub cycles: u64,
    pub weight_bytes: u64,
    pub read_bytes: u64,
    pub write_bytes: u64,
}

/// Space in the SRAM. Buffers are counted by size, as if packed without gaps, unless they have an offset.
#[derive(Clone, Debug, PartialEq)]
pub struct Buffer {
    /// The tensor that it holds, whole, in part or rescaled; `None` for scratch space.
    pub tensor: Option<TensorId>,
    pub bytes: u64,
    /// Its address, where the compiler plans one.
    pub offset: Option<u64>,
    /// The jobs during which it is live.
    pub jobs: Range<usize>,
}

/// Which transfers overlap the job that they belong to.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Streaming {
    pub reads: bool,
    pub writes: bool,
    pub weights: bool,
    /// Whether the engine reads weights where they are stored, so that no channel carries them.
    pub weights_in_place: bool,
    pub chunk_bytes: u64,
    pub prefetch_bytes: u64,
}

/// A memory that is too small.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Overflow {
    /// Its name under `memory` in the profile.
    pub memory: &'static str,
    pub needed_bytes: u64,
    pub capacity_bytes: u64,
}
