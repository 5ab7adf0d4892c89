//! What the chip's compiler does to a graph.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::Display;

use super::{Arena, Kernel, Operator, Precision};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Compiler {
    /// The most frames that are under way at once, so that host work and transfers overlap the array, and copies of it
    /// can take a frame each. It raises `inferences_per_s`; `latency_ms` stays that of a lone frame. [frames]
    pub frames_in_flight: FramesInFlight,
    /// What becomes of the layers of a quantised model that are in a type the array lacks.
    pub float_layers: FloatLayers,
    /// Whether nodes are reordered into the fewest partitions: stretches that the accelerator runs without its host.
    /// Such a compiler also follows a placement that the model's file carries.
    pub partitions: bool,
    /// Operators whose weights absorb a batch norm that follows them.
    pub fold_batch_norm_into: Vec<Operator>,
    /// Operators that absorb zero padding in front of them.
    pub fold_pad_into: Vec<Operator>,
    /// Those of `Concat`, `Pad`, `Split` and `Slice` that copy nothing, since engines read and write parts of a value in place.
    pub in_place: Vec<Operator>,
    /// Those of `Silu`, `HardSwish` and `Gelu` that a chip without an array computes as `x * f(x)`, in two kernels.
    pub gated: Vec<Operator>,
    /// A 1x1 convolution on this many positions or fewer is a dense layer, with that class's modes and weights.
    /// [positions]
    pub dense_positions: u64,
    /// Whether the host transposes a map before its channels are padded, and back after, since the accelerator pads
    /// only rows and columns.
    pub transpose_channel_pads: bool,
    /// How a language model's attention runs.
    pub attention: AttentionPolicy,
    /// Runs of operators that become one command, under names of your choice.
    pub fuse: BTreeMap<String, FuseRule>,
    /// Identity batch norms that bring fixed-point operands to one scale.
    pub rescale: Option<Rescale>,
    /// How commands that do not fit may be cut into tiles and chained. Without it, a value has one home, and the
    /// engine works on it there.
    pub tiling: Option<TilingPolicy>,
    /// One planned buffer for all activations and scratch space, on a chip that is only a CPU.
    pub arena: Option<Arena>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct FramesInFlight(pub u64);

impl Default for FramesInFlight {
    fn default() -> Self {
        Self(1)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct AttentionPolicy {
    /// Whether scores are made and used up a piece at a time, so that they never leave the engine's memory. If not, all
    /// of them are written and read back, before the softmax and again after it.
    pub fused: bool,
    /// Whether keys that the causal mask or a sliding window hides are neither read nor multiplied.
    pub skip_masked: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum FloatLayers {
    #[default]
    Convert,
    Host,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FuseRule {
    /// Operators that start the command.
    pub head: Vec<Operator>,
    /// Later stages in order. Each takes at most one of its operators, and may be skipped.
    pub then: Vec<Vec<Operator>>,
    /// The types that the rule holds for. Unset, all.
    pub dtypes: Option<Vec<Precision>>,
    /// Largest pooling window that fuses, which must then equal its stride. Unset, any pooling fuses. [positions]
    pub max_pool_window: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Rescale {
    /// Operators on two activations whose inputs and output are rescaled.
    pub around: Vec<Operator>,
    /// Whether each branch of a fork is rescaled too, unless a convolution reads it.
    #[serde(default)]
    pub forks: bool,
}

/// An empty table gives the mapper every choice. Each key takes some away.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct TilingPolicy {
    /// Most commands that run depth-first on one tile. [commands]
    pub max_chain: u64,
    /// What tiles may be cut along, of `batch`, `heads`, `rows`, `cols`, `channels` and `depth`. Unset, all.
    /// Work on a list of vectors that is no product can always be cut along its channels.
    pub axes: Option<Vec<Axis>>,
    /// Whether the rows that two tiles share may be kept for the second, or are always read or made again.
    pub halos: Halos,
    /// Whether weights may stay in a buffer from tile to tile, or are fetched again for each.
    pub hold_weights: bool,
    /// Where the result of a command that runs in tiles may stay.
    pub results: Results,
    /// Where the inputs of a chain may be. With `external`, that also holds for a command whose result goes straight to
    /// one that does not fit.
    pub inputs: Results,
    /// The kernel classes that may continue a chain, and not only start one, with those that fall back on them. Unset,
    /// all.
    pub chain_kernels: Option<Vec<Kernel>>,
    /// Whether activations may be copied into a buffer. If not, engines work on them where they are, and tiles serve
    /// only chains.
    pub copies: bool,
    /// Whether a command's weights start to arrive in the engine's memory during the command before, where there is
    /// room. A memory for weights alone is always filled early.
    pub prefetch_weights: bool,
    /// Whether each buffer that is refilled takes twice the room, so that only the first tile waits for its streams.
    pub double_buffer: bool,
    /// Whether what passes between two commands of a chain has a ring of its own throughout, with room for the tile
    /// that is made and the one that is read. If not, commands share their room in turn.
    pub ring_buffers: bool,
    /// A fixed rate that the compiler takes external memory to have. Unset, it plans for the chip's own. [bytes/cycle]
    pub(crate) planning_bytes_per_cycle: Option<f64>,
}

impl Default for TilingPolicy {
    fn default() -> Self {
        Self {
            max_chain: 8,
            axes: None,
            halos: Halos::Keep,
            hold_weights: true,
            results: Results::Anywhere,
            inputs: Results::Anywhere,
            chain_kernels: None,
            copies: true,
            prefetch_weights: false,
            double_buffer: false,
            ring_buffers: false,
            planning_bytes_per_cycle: None,
        }
    }
}

impl TilingPolicy {
    pub fn chains_into(&self, kernel: Kernel) -> bool {
        self.chain_kernels.as_ref().is_none_or(|classes| kernel.lineage().any(|class| classes.contains(&class)))
    }

    pub fn cuts(&self, axis: Axis) -> bool {
        self.axes.as_ref().is_none_or(|axes| axes.contains(&axis))
    }
}

/// What a command can be cut along.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema, Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Axis {
    Batch,
    Heads,
    Rows,
    Cols,
    Channels,
    Depth,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Halos {
    Keep,
    Recompute,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Results {
    Anywhere,
    External,
}
