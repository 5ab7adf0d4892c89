//! Which operators the accelerator runs, and within what limits.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::Display;

use super::Precision;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Operators {
    /// What the accelerator runs; the rest goes to the host. Unset, it runs every operator that npusim knows.
    /// `MatMul` with `Softmax` implies `Attention`, and `Mul` with `Add` implies `RotaryEmbedding`.
    pub supported: Option<Vec<Operator>>,
    /// Most axes that an operand may have. [axes]
    pub max_rank: Option<u64>,
    /// Conditions on single operators. A node that breaks one goes to the host, with that as its reason.
    #[serde(default)]
    pub limits: BTreeMap<Operator, Limits>,
}

impl Operators {
    pub fn supports(&self, operator: Operator) -> bool {
        let is_listed = self.supported.as_ref().is_none_or(|supported| supported.contains(&operator));
        let is_spelled = |parts: [Operator; 2]| parts.into_iter().all(|part| self.supports(part));
        is_listed
            || match operator {
                Operator::Attention => is_spelled([Operator::MatMul, Operator::Softmax]),
                Operator::RotaryEmbedding => is_spelled([Operator::Mul, Operator::Add]),
                _ => false,
            }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Limits {
    /// The types that it runs in. Unset, all that the array has.
    pub dtypes: Option<Vec<Precision>>,
    /// Largest window `[height, width]`. [positions]
    pub max_window: Option<[u64; 2]>,
    /// Largest stride `[height, width]`. [positions]
    pub max_stride: Option<[u64; 2]>,
    /// Largest input map, as height times width. [positions]
    pub max_positions: Option<u64>,
    /// Largest prime factor of the input channels, where a compiler must split them into equal parts. [channels]
    pub max_channel_factor: Option<u64>,
    /// Largest padding on one side. [positions]
    pub max_pad: Option<u64>,
    /// Whether a clip's minimum, or a pad's value, must be zero.
    #[serde(default)]
    pub zero_only: bool,
    /// The ways of resizing that it has.
    pub interpolations: Option<Vec<Interpolation>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Interpolation {
    Nearest,
    Linear,
    Cubic,
}

/// Operators by their ONNX names. Reshapes are views on every chip, so they are not listed.
#[rustfmt::skip]
#[allow(clippy::upper_case_acronyms)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema, Display)]
pub enum Operator {
    Conv, ConvTranspose, Gemm, MatMul, LSTM, GRU, RNN,
    MaxPool, AveragePool, GlobalMaxPool, GlobalAveragePool,
    Relu, Clip, LeakyRelu, PRelu, Sigmoid, Tanh, HardSigmoid, HardSwish, Silu, Gelu, Mish, Elu, Softplus, Softsign,
    Exp, Log, Sqrt, Rsqrt, Reciprocal, Erf, Neg, Abs, Sign, Sin, Cos, Round, Not,
    Add, Sub, Mul, Div, Pow, Max, Min, Mod, Compare, Logical, Where,
    BatchNormalization, LayerNormalization, RMSNormalization, InstanceNormalization, GroupNormalization,
    LpNormalization, LRN, Softmax,
    ReduceMean, ReduceSum, ReduceMax, ReduceMin, ReduceProd, ReduceL2, ArgMax,
    Concat, Split, Slice, Pad, Transpose, Resize, DepthToSpace, SpaceToDepth, Gather, Tile, Cast,
    Attention, RotaryEmbedding,
}
