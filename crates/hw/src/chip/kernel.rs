//! Kernel classes, and how their operands are stored.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumCount, EnumIter};

use super::{one, unity};

/// Operators that cost alike. A profile describes the classes it cares about; the rest follow [`Kernel::fallback`].
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema, Display, EnumCount, EnumIter,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Kernel {
    Conv,
    Pointwise,
    Depthwise,
    Matmul,
    Dense,
    Recurrent,
    Elementwise,
    Scale,
    Activation,
    Lookup,
    Norm,
    Softmax,
    Pool,
    Reduce,
    Convert,
    Copy,
    Resize,
    Transpose,
    Shuffle,
    Reformat,
    Unknown,
}

impl Kernel {
    /// The class that stands in when a profile does not describe this one.
    pub fn fallback(self) -> Option<Self> {
        Some(match self {
            Self::Conv | Self::Elementwise => return None,
            Self::Pointwise | Self::Depthwise => Self::Conv,
            Self::Matmul => Self::Pointwise,
            Self::Dense => Self::Matmul,
            Self::Recurrent => Self::Dense,
            Self::Scale | Self::Pool => Self::Elementwise,
            Self::Activation | Self::Convert | Self::Copy => Self::Scale,
            Self::Lookup => Self::Activation,
            Self::Norm | Self::Unknown => Self::Lookup,
            Self::Softmax => Self::Norm,
            Self::Reduce => Self::Pool,
            Self::Shuffle => Self::Transpose,
            Self::Resize | Self::Transpose | Self::Reformat => Self::Copy,
        })
    }

    /// This class, then its fallbacks in turn.
    pub fn lineage(self) -> impl Iterator<Item = Self> {
        std::iter::successors(Some(self), |kernel| kernel.fallback())
    }

    /// The entry for this class in a table, or for its nearest fallback.
    pub fn find_in<T>(self, table: &BTreeMap<Self, T>) -> Option<&T> {
        self.lineage().find_map(|kernel| table.get(&kernel))
    }

    /// Whether it multiplies and accumulates: a convolution or a matrix product.
    pub fn is_product(self) -> bool {
        self.lineage().last() == Some(Self::Conv)
    }

    /// What belongs to the class, for the reference.
    pub fn covers(self) -> &'static str {
        match self {
            Self::Conv => "convolutions with a window, grouped and transposed ones included",
            Self::Pointwise => "1x1 convolutions, and dense layers over many rows",
            Self::Depthwise => "convolutions with one input channel per group",
            Self::Matmul => "products of two activations",
            Self::Dense => "dense layers on one vector",
            Self::Recurrent => "LSTM, GRU and RNN",
            Self::Elementwise => "arithmetic on two activations",
            Self::Scale => "batch norm, rescaling, and arithmetic with a constant",
            Self::Activation => "piecewise-linear functions such as ReLU",
            Self::Lookup => "curved functions such as sigmoid",
            Self::Norm => "layer, group and other norms",
            Self::Softmax => "softmax",
            Self::Pool => "pooling with a window",
            Self::Reduce => "global pooling and reductions",
            Self::Convert => "quantise, dequantise and cast",
            Self::Copy => "concatenate, split, slice, pad, tile and gather",
            Self::Resize => "upsampling and resizing",
            Self::Transpose => "transpose",
            Self::Shuffle => "depth-to-space and space-to-depth",
            Self::Reformat => "a change of layout that the compiler inserts",
            Self::Unknown => "operators that npusim does not know",
        }
    }
}

/// A number format that arithmetic can run in.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    Display,
    strum::EnumCount,
    EnumIter,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Precision {
    Int8,
    Int16,
    Bf16,
    Fp16,
    Fp32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct KernelFormat {
    /// The layout that it needs its inputs in, if not `layout.default`.
    pub reads: Option<String>,
    /// The only layout that it can write. Unset, it writes whatever its reader needs.
    pub writes: Option<String>,
    /// Stored size of weights, over their plain size. [x]
    #[serde(default = "unity")]
    pub weight_expansion: f64,
    /// Bias and scale stored with each output channel. [bytes]
    #[serde(default)]
    pub channel_bytes: u64,
    /// Each output channel's weights are padded to a multiple of this. [bytes]
    #[serde(default = "one")]
    pub align_bytes: u64,
    /// Weights are stored for a multiple of this many input channels. [channels]
    #[serde(default = "one")]
    pub pad_in_channels: u64,
    /// Weights are stored for a multiple of this many positions of the window. [positions]
    #[serde(default = "one")]
    pub pad_window: u64,
    /// Weights are stored for a multiple of this many output channels. [channels]
    #[serde(default = "one")]
    pub pad_out_channels: u64,
}

/// A weight takes as many bits as it holds information, and the zeros that pad a layer take theirs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Compression {
    /// The information in each 8 bits of a weight that is not zero, where the file has no 8-bit weights to sample.
    /// [bits]
    pub default_bits: f64,
    /// What the code takes for each weight, beyond the least possible. [bits]
    #[serde(default)]
    pub extra_bits: f64,
    /// What it takes for each layer. [bytes]
    #[serde(default)]
    pub header_bytes: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Layouts {
    /// The layout of activations where no kernel asks for another. Unset, they are packed without padding.
    pub default: Option<String>,
    /// The layout of an incoming image, if it has no more channels than one entry holds.
    pub image: Option<String>,
    /// The layout in which results are written for the host.
    pub output: Option<String>,
    /// The layout of all that the host gives or takes, where engines can use that as it is. It also serves where the
    /// default would not do: for joins of uneven parts, and for work on single values that would be mostly padding.
    pub host: Option<String>,
    /// The layouts, under the names that reports show.
    #[serde(default)]
    pub forms: BTreeMap<String, Layout>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Layout {
    /// Width of one memory entry; a row is padded to a multiple of it. [pixels]
    pub pixels: u64,
    /// Depth of one memory entry; channels are padded to a multiple of it. [channels]
    pub channels: u64,
    /// Whether the two operands of a command alternate in one buffer, so that each spans twice its size.
    #[serde(default)]
    pub interleaved: bool,
}
