//! The closed set of operators. Pairs are `[height, width]`, and axes count from the outside.

use strum::{Display, EnumIter, EnumString, IntoStaticStr};

use crate::{Attention, DType, Shape};

#[derive(Clone, Debug, PartialEq)]
pub enum Op {
    /// On NCHW. A 1-D convolution is one of height or width 1, between two reshapes.
    Conv(Conv),
    /// `output_pad` is added at the bottom and right.
    ConvTranspose {
        conv: Conv,
        output_pad: [u64; 2],
    },
    /// A product of the last axis with stored weights.
    Dense {
        out_features: u64,
        bias: bool,
    },
    /// `[.., m, k]` by `[.., k, n]`, with leading axes broadcast.
    MatMul,
    /// On NCHW. With `ceil`, a last partial window counts.
    Pool {
        kind: PoolKind,
        window: Window,
        ceil: bool,
    },
    /// NCHW to N x C x 1 x 1.
    GlobalPool(PoolKind),
    Unary(Unary),
    /// Two operands, broadcast as in NumPy.
    Binary(Binary),
    /// Condition, then the two choices.
    Select,
    /// A stored scale and shift per channel (axis 1 of a feature map, otherwise the last).
    BatchNorm,
    /// Statistics taken at run time; `parameters` counts the stored scales and shifts.
    Norm {
        kind: Norm,
        parameters: u64,
    },
    Softmax {
        axis: usize,
    },
    Reduce {
        kind: Reduce,
        axes: Vec<usize>,
        keep_dims: bool,
    },
    Concat {
        axis: usize,
    },
    /// Sizes that do not add up to the axis are read as proportions, so that a resized input still splits.
    Split {
        axis: usize,
        sizes: Vec<u64>,
    },
    Slice(Vec<SliceAxis>),
    /// `[before, after]` for every axis. `zeros` is false for reflection, edges and other values.
    Pad {
        pads: Vec<[u64; 2]>,
        zeros: bool,
    },
    /// A view. 0 copies the input's size on that axis, and one -1 takes what is left.
    Reshape(Vec<i64>),
    Transpose(Vec<usize>),
    /// On NCHW.
    Resize {
        mode: ResizeMode,
        to: ResizeTo,
    },
    DepthToSpace {
        block: u64,
    },
    SpaceToDepth {
        block: u64,
    },
    /// Data, then indices.
    Gather {
        axis: usize,
    },
    /// Repeats of each axis; also a broadcast that is written out.
    Tile(Vec<u64>),
    /// Quantise, dequantise or cast.
    Convert(DType),
    /// `[batch, steps, features]` to `[batch, steps, directions x hidden]`, without `steps` unless `sequences`.
    Recurrent {
        cell: Cell,
        hidden: u64,
        sequences: bool,
        bidirectional: bool,
    },
    Attention(Attention),
    /// Sorts tokens by the experts that their scores choose. It takes `[batch, tokens, features]` and
    /// `[batch, tokens, experts]`, and gives `[experts in use, rows, features]`, as if the choices were even.
    Route {
        chosen: u64,
    },
    /// A dense layer on routed tokens, with a matrix for each of the `experts`. Only those in use are read.
    Experts {
        experts: u64,
        out_features: u64,
    },
    /// Sums the experts' results for each token. It takes those, and the scores that routed them.
    Combine,
    /// An operator outside this set. It runs on the host.
    Opaque {
        op: String,
        shapes: Vec<Shape>,
        /// Its work, in steps like that of one element of a copy. `None` where that is not known, and so not counted.
        steps: Option<u64>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Conv {
    pub out_channels: u64,
    pub window: Window,
    pub groups: u64,
    pub bias: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Window {
    pub kernel: [u64; 2],
    pub stride: [u64; 2],
    pub dilation: [u64; 2],
    pub padding: Padding,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Padding {
    /// Whatever makes the output `ceil(input / stride)`; the odd one goes after.
    Same,
    /// `[[top, bottom], [left, right]]`.
    Explicit([[u64; 2]; 2]),
}

impl Padding {
    pub const NONE: Self = Self::Explicit([[0; 2]; 2]);

    /// A total as `[before, after]`; the odd one goes after.
    pub(crate) fn halves(total: u64) -> [u64; 2] {
        [total / 2, total - total / 2]
    }
}

impl Window {
    /// One position at a time.
    pub(crate) const POINT: Self = Self { kernel: [1, 1], stride: [1, 1], dilation: [1, 1], padding: Padding::NONE };

    pub fn new(kernel: [u64; 2], stride: [u64; 2], padding: Padding) -> Self {
        Self { kernel, stride, dilation: [1, 1], padding }
    }

    /// Input positions that one output spans along `axis` (0 is height).
    pub fn extent(&self, axis: usize) -> u64 {
        (self.kernel[axis] - 1) * self.dilation[axis] + 1
    }

    /// Padding before and after an input of `size` along `axis`.
    pub fn pads(&self, axis: usize, size: u64) -> [u64; 2] {
        match self.padding {
            Padding::Explicit(pads) => pads[axis],
            Padding::Same => {
                let stride = self.stride[axis];
                Padding::halves(((size.div_ceil(stride) - 1) * stride + self.extent(axis)).saturating_sub(size))
            }
        }
    }

    pub fn area(&self) -> u64 {
        self.kernel[0] * self.kernel[1]
    }
}

/// One axis of a slice, as in Python: negative counts from the end, and ends are clamped.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SliceAxis {
    pub axis: usize,
    pub start: i64,
    pub end: i64,
    pub step: i64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ResizeTo {
    /// The scaled size is truncated.
    Scale([f64; 2]),
    Size([u64; 2]),
}

/// A set of plain choices, written `snake_case` in text and named as in ONNX by `onnx_name`.
macro_rules! choices {
    ($($(#[$doc:meta])* $name:ident { $($(#[$choice_doc:meta])* $choice:ident),+ $(,)? })+) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Display, EnumString, EnumIter, IntoStaticStr)]
        #[strum(serialize_all = "snake_case", ascii_case_insensitive)]
        pub enum $name { $($(#[$choice_doc])* $choice),+ }

        impl $name {
            pub fn onnx_name(self) -> &'static str {
                match self { $(Self::$choice => stringify!($choice)),+ }
            }
        }
    )+};
}

choices! {
    PoolKind { Max, Average }
    /// Functions of one element.
    Unary {
        Relu,
        /// A clamp from zero to any maximum.
        Relu6,
        /// A clamp whose minimum is not zero.
        Clip,
        LeakyRelu,
        /// Stores a slope per channel.
        #[strum(serialize = "prelu")]
        PRelu,
        Sigmoid, Tanh, HardSigmoid, HardSwish, Silu, Gelu, Mish, Elu, Softplus, Softsign,
        Exp, Log, Sqrt, Rsqrt, Reciprocal, Erf, Neg, Abs, Sign, Sin, Cos,
        /// Also floor and ceiling.
        Round,
        Not,
        /// Turns pairs of features by an angle that their token's position gives.
        RotaryEmbedding,
    }
    Binary {
        Add, Sub, Mul, Div, Pow, Max, Min, Mod,
        /// Any comparison.
        Compare,
        /// And, or, exclusive or.
        Logical,
    }
    Norm { Layer, Rms, Instance, Group, L2, LocalResponse }
    Reduce { Mean, Sum, Max, Min, Prod, L2, ArgMax }
    ResizeMode { Nearest, Linear, Cubic }
    Cell { Lstm, Gru, Rnn }
}

impl Cell {
    /// Matrix products per step.
    pub fn gates(self) -> u64 {
        match self {
            Self::Lstm => 4,
            Self::Gru => 3,
            Self::Rnn => 1,
        }
    }
}

impl Op {
    /// The operator's name as in ONNX, where it has one.
    pub fn name(&self) -> &str {
        match self {
            Self::Conv(_) => "Conv",
            Self::ConvTranspose { .. } => "ConvTranspose",
            Self::Dense { .. } => "Gemm",
            Self::MatMul => "MatMul",
            Self::Pool { kind: PoolKind::Max, .. } => "MaxPool",
            Self::Pool { kind: PoolKind::Average, .. } => "AveragePool",
            Self::GlobalPool(PoolKind::Max) => "GlobalMaxPool",
            Self::GlobalPool(PoolKind::Average) => "GlobalAveragePool",
            Self::Unary(Unary::Relu6) => "Clip",
            Self::Unary(function) => function.onnx_name(),
            Self::Binary(function) => function.onnx_name(),
            Self::Select => "Where",
            Self::BatchNorm => "BatchNormalization",
            Self::Norm { kind, .. } => match kind {
                Norm::Layer => "LayerNormalization",
                Norm::Rms => "RMSNormalization",
                Norm::Instance => "InstanceNormalization",
                Norm::Group => "GroupNormalization",
                Norm::L2 => "LpNormalization",
                Norm::LocalResponse => "LRN",
            },
            Self::Softmax { .. } => "Softmax",
            Self::Reduce { kind, .. } => match kind {
                Reduce::Mean => "ReduceMean",
                Reduce::Sum => "ReduceSum",
                Reduce::Max => "ReduceMax",
                Reduce::Min => "ReduceMin",
                Reduce::Prod => "ReduceProd",
                Reduce::L2 => "ReduceL2",
                Reduce::ArgMax => "ArgMax",
            },
            Self::Concat { .. } => "Concat",
            Self::Split { .. } => "Split",
            Self::Slice(_) => "Slice",
            Self::Pad { .. } => "Pad",
            Self::Reshape(_) => "Reshape",
            Self::Transpose(_) => "Transpose",
            Self::Resize { .. } => "Resize",
            Self::DepthToSpace { .. } => "DepthToSpace",
            Self::SpaceToDepth { .. } => "SpaceToDepth",
            Self::Gather { .. } => "Gather",
            Self::Tile(_) => "Tile",
            Self::Convert(_) => "Cast",
            Self::Recurrent { cell: Cell::Lstm, .. } => "LSTM",
            Self::Recurrent { cell: Cell::Gru, .. } => "GRU",
            Self::Recurrent { cell: Cell::Rnn, .. } => "RNN",
            Self::Attention(_) => "Attention",
            Self::Route { .. } => "Route",
            Self::Experts { .. } => "Experts",
            Self::Combine => "Combine",
            Self::Opaque { op, .. } => op,
        }
    }

    /// The window of a convolution or a pool.
    pub fn window(&self) -> Option<&Window> {
        match self {
            Self::Conv(conv) | Self::ConvTranspose { conv, .. } => Some(&conv.window),
            Self::Pool { window, .. } => Some(window),
            _ => None,
        }
    }

    /// Whether its arithmetic is unknown, so that any time with it is only a lower bound.
    pub fn is_uncounted(&self) -> bool {
        matches!(self, Self::Opaque { steps: None, .. })
    }

    /// Gives a value that the runtime keeps from turn to turn, or from frame to frame.
    pub(crate) fn state(shape: Shape) -> Self {
        Self::Opaque { op: "State".into(), steps: Some(shape.elements()), shapes: vec![shape] }
    }

    /// Of `[batch, tokens, features]`. Only that token's logits are needed to go on with a text.
    pub(crate) fn last_token() -> Self {
        Self::Slice(vec![SliceAxis { axis: 1, start: -1, end: i64::MAX, step: 1 }])
    }

    /// A reshape to exactly `shape`.
    pub fn reshape_to(shape: &[u64]) -> Self {
        Self::Reshape(shape.iter().map(|&size| i64::try_from(size).unwrap_or(i64::MAX)).collect())
    }
}
