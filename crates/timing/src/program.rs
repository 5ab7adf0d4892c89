//! What a chip runs: commands in chains, the loops that cut them into tiles, and the buffers and transfers of those.
//!
//! A program holds cycles and bytes, never time, and indices, never names. Its size does not depend on how many tiles
//! there are.

use std::ops::Range;

use npusim_hw::{LinkSet, MemoryId};
use npusim_ir::{DType, NodeId, TensorId};
use smallvec::SmallVec;

use crate::{Cut, Engine, Grid, Way, Work};

#[derive(Clone, Debug)]
pub struct Program {
    /// In execution order.
    pub commands: Vec<Command>,
    /// One for each command.
    pub jobs: Vec<Job>,
    /// Consecutive runs of commands that cover them all.
    pub chains: Vec<Chain>,
    pub transfers: Vec<Transfer>,
    pub values: Vec<Value>,
    /// What occupies the memories, but for the weights at rest in `weight_store`.
    pub buffers: Vec<Buffer>,
    pub weight_store: MemoryId,
    /// The way of weights into their buffer, which fills while earlier commands run.
    pub prefetch_links: LinkSet,
    /// Nodes that need no command.
    pub free_nodes: Vec<(NodeId, FreeReason)>,
    /// Nodes that an accelerator leaves to its host, each with the reason. Empty on a chip that is only a CPU.
    pub host_nodes: Vec<(NodeId, String)>,
    /// The type that most of the arithmetic runs in.
    pub dtype: DType,
    /// The model's own type, if it was converted from that.
    pub converted_from: Option<DType>,
    /// Weights as stored, each counted once.
    pub stored_weight_bytes: u64,
    /// The most that activations and scratch space need at one time, on chip or off.
    pub peak_activation_bytes: u64,
    /// For each memory, the most that is in it at one time.
    pub peak_bytes: Vec<u64>,
    /// The graph's inputs and outputs, which a link to the device would carry.
    pub io_bytes: u64,
    /// Empty if the model fits.
    pub overflows: Vec<Overflow>,
}

impl Program {
    pub fn transfers_of(&self, command: usize) -> &[Transfer] {
        self.jobs[command].transfers_in(&self.transfers)
    }

    /// Weights that stay in a nearer memory than their store from frame to frame.
    pub fn kept_weight_bytes(&self) -> u64 {
        let is_kept = |buffer: &&Buffer| matches!(buffer.data, Data::Weights(_, memory) if memory == buffer.memory);
        self.buffers.iter().filter(is_kept).map(|buffer| buffer.bytes).sum()
    }

    pub fn chain_of(&self, command: usize) -> &Chain {
        &self.chains[self.chains.partition_point(|chain| chain.commands.end <= command)]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CommandId(pub u32);

impl CommandId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// A place in [`Program::values`].
pub type ValueId = usize;

/// An activation, or a command's scratch space. Views of one tensor are one value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Value {
    /// The tensor that it is, or is a rescaled or reformatted copy of; `None` for scratch space.
    pub tensor: Option<TensorId>,
    pub dtype: DType,
    /// In its layout.
    pub bytes: u64,
    /// Whether it is keys or values that stay for later tokens.
    pub is_cache: bool,
}

/// One fused backend node.
#[derive(Clone, Debug)]
pub struct Command {
    pub way: Way,
    /// Whether this is work that an accelerator left to its host.
    pub on_host: bool,
    /// In data-flow order.
    pub members: SmallVec<[Member; 2]>,
    /// The head's loop nest, then those of the stages fused after it; each for the whole map.
    pub works: SmallVec<[Work; 2]>,
    pub inputs: SmallVec<[ValueId; 2]>,
    pub outputs: SmallVec<[ValueId; 1]>,
    /// An input that the result is written into the gaps of, so that the result holds both.
    pub interleaves: Option<ValueId>,
    /// Whether its inputs are parts of its result, or the other way round, so that its engine does nothing.
    pub in_place: bool,
    /// What one run reads of its weights, if it reads each once.
    pub weight_bytes: u64,
    /// Places among the profile's `layout.forms`; `None` is packed without padding.
    pub in_layout: Option<LayoutId>,
    pub out_layout: Option<LayoutId>,
    pub grid: Grid,
    /// The tiles of its result, with the halos that later commands of its chain need.
    pub cut: Cut,
    /// The output channels that a tile works on at a time. With the cut's depth, that is one piece.
    pub piece_channels: u64,
}

impl Command {
    pub fn engine(&self) -> Engine {
        self.way.engine()
    }

    pub fn on_cpu(&self) -> bool {
        self.engine() == Engine::Cpu
    }

    /// The graph's nodes that it carries out, without those that were folded away.
    pub fn computed_nodes(&self) -> impl DoubleEndedIterator<Item = NodeId> {
        self.members.iter().filter_map(|member| if let Member::Node(id) = *member { Some(id) } else { None })
    }
}

/// Commands that run depth-first: each tile passes through all of them before the next begins.
#[derive(Clone, Debug, PartialEq)]
pub struct Chain {
    pub commands: Range<usize>,
    /// Over the last command's result, the outermost first. An axis may be cut again by a later loop.
    pub loops: Vec<Loop>,
    pub tiles: u64,
    /// How often the jobs wait for their set-up and their streams: for each tile, or once if buffers are doubled.
    pub rounds: u64,
    /// Whether the rows that two tiles share are kept for the second, and not read or made again.
    pub keeps_halos: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Loop {
    pub axis: usize,
    pub size: u64,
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
    /// The copy of the `index`th input of a join, where the others are made in place.
    Copy {
        index: u32,
        serves: NodeId,
    },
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
            Self::Rescale(Rescale { serves, .. }) | Self::Copy { serves, .. } | Self::Reformat { serves, .. } => serves,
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

/// What the timeline needs of a command: its engine's part, for all its tiles together.
#[derive(Clone, Debug, PartialEq)]
pub struct Job {
    pub on_cpu: bool,
    pub on_host: bool,
    /// Whether the accelerator must be started first.
    pub dispatch: bool,
    /// Command set-up on the accelerator, or hand-over on the host: in the first round, and in each later one.
    pub setup_cycles: f64,
    pub later_setup_cycles: f64,
    pub cycles: f64,
    /// The engine is no faster than the way of weights into their buffer would be with this many bytes, though none move.
    pub gather_bytes: f64,
    /// What the buffer for weights has left for those of later jobs.
    pub free_buffer_bytes: f64,
    /// Whether that room is shared with activations, so that only the next job's weights come into it.
    pub fetches_one_ahead: bool,
    /// In the order of their queues: what the engine waits for, what streams in, and what leaves.
    pub transfers: Range<u32>,
}

impl Job {
    /// Over all the rounds of its chain.
    pub fn all_setup_cycles(&self, rounds: u64) -> f64 {
        self.setup_cycles + self.later_setup_cycles * (rounds - 1) as f64
    }

    pub fn transfers_in<'a>(&self, all: &'a [Transfer]) -> &'a [Transfer] {
        &all[self.transfers.start as usize..self.transfers.end as usize]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Data {
    Value(ValueId),
    /// The rows of a value that one tile leaves for the next.
    Halo(ValueId),
    /// A command's weights: those that rest in this memory between frames.
    Weights(CommandId, MemoryId),
    PartialSums(CommandId),
    /// The bias and scale of a command's channels, as its later blocks fetch them again.
    Scales(CommandId),
    /// The piece of its scores that a fused attention has at hand.
    Scores(CommandId),
}

/// How much of some data a buffer holds, and so how often it is filled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// What one step of this many outer loops of the chain needs. With none, that is all of it.
    Loops(u8),
    /// What one piece of one tile needs.
    Piece,
    /// Nothing: the engine takes or gives it as it moves.
    Direct,
}

impl Scope {
    pub const WHOLE: Self = Self::Loops(0);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Flow {
    Read,
    Write,
    Weights,
}

/// All the moves of some data between two memories, for one command.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Transfer {
    pub data: Data,
    pub flow: Flow,
    pub from: MemoryId,
    pub to: MemoryId,
    /// Of the buffer at the end nearer to the engine.
    pub scope: Scope,
    /// Empty where it takes no time.
    pub links: LinkSet,
    /// Whether it overlaps the engine's work.
    pub streams: bool,
    /// Whether it is spread over the chain's rounds, and not all in the first.
    pub is_repeated: bool,
    /// A whole number.
    pub bytes: f64,
    /// How often it pays the links' latency.
    pub starts: f64,
    /// The first pieces of its streams, or for a write the last, which do not overlap the engine's work.
    pub first_bytes: f64,
    /// The most that may come during earlier jobs.
    pub prefetch_bytes: f64,
    pub excess: Excess,
}

/// Why a transfer moves more than its data once. Its bytes are the product of these, rounded up.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Excess {
    pub own_bytes: f64,
    /// It is needed again by other tiles, or by the engine's passes if it is direct.
    pub repeats: f64,
    pub halos: f64,
    pub bursts: f64,
}

/// Room in a memory. Buffers are counted by size, as if packed without gaps, unless they have an offset.
#[derive(Clone, Debug, PartialEq)]
pub struct Buffer {
    pub data: Data,
    pub scope: Scope,
    pub memory: MemoryId,
    pub bytes: u64,
    /// Those of its bytes that, in its first command, are also in the buffer of the other side of an overwrite.
    pub shared_bytes: u64,
    /// Its address, where the compiler plans one.
    pub offset: Option<u64>,
    /// Those during which it is live.
    pub commands: Range<usize>,
}

/// A memory that is too small.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Overflow {
    /// Its name under `memory` in the profile.
    pub memory: String,
    pub needed_bytes: u64,
    pub capacity_bytes: u64,
}
