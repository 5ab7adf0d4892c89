//! What a row of the layer table is, from ST's layer type or the model's own name for its operator.

use crate::read::table::plain;
use crate::{Binary, Cell, Norm, Op, Reduce, Unary};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Kind {
    Input,
    Constant,
    Conv,
    Dense,
    Pool,
    Activation,
    Eltwise,
    ScaleBias,
    Norm(Norm),
    Conversion,
    Reshape,
    Transpose,
    Pad,
    Concat,
    Slice,
    Gather,
    Resize,
    Reduce(Reduce),
    Recurrent(Cell),
    /// A second or later shape of a row, such as a recurrent layer's state.
    FurtherOutput,
    #[default]
    Unknown,
}

impl Kind {
    /// Whether ST's count for such a layer may be of multiply-accumulates.
    pub fn multiplies(self) -> bool {
        matches!(self, Self::Conv | Self::Dense | Self::Recurrent(_) | Self::Unknown)
    }

    /// By a name as [`plain`] writes it.
    pub fn named(name: &str) -> Self {
        let has = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
        match name {
            "conversion" | "cast" => Self::Conversion,
            "dense" | "gemm" | "fullyconnected" | "matmul" | "batchmatmul" | "matmulinteger" | "qgemm" | "dot"
            | "einsum" | "einsumdense" => Self::Dense,
            "gather" | "gatherv2" | "embedding" | "embeddinglookup" => Self::Gather,
            "pack" | "stack" => Self::Concat,
            "unpack" | "unstack" => Self::Slice,
            "nonlinearity" | "activation" => Self::Activation,
            "eltwise" => Self::Eltwise,
            "scalebias" | "batchnormalization" => Self::ScaleBias,
            "reshape" | "flatten" | "squeeze" | "unsqueeze" | "expanddims" | "identity" | "dropout" => Self::Reshape,
            "transpose" | "permute" => Self::Transpose,
            "mean" | "reducemean" => Self::Reduce(Reduce::Mean),
            "reducemax" => Self::Reduce(Reduce::Max),
            "reducemin" => Self::Reduce(Reduce::Min),
            "reducesum" => Self::Reduce(Reduce::Sum),
            "argmax" | "argmin" => Self::Reduce(Reduce::ArgMax),
            "lrn" => Self::Norm(Norm::LocalResponse),
            _ if has(&["layernorm"]) => Self::Norm(Norm::Layer),
            _ if has(&["instancenorm"]) => Self::Norm(Norm::Instance),
            _ if has(&["l2norm", "lpnorm"]) => Self::Norm(Norm::L2),
            _ if has(&["quantize"]) => Self::Conversion,
            _ if has(&["lstm"]) => Self::Recurrent(Cell::Lstm),
            _ if has(&["gru"]) => Self::Recurrent(Cell::Gru),
            _ if has(&["rnn"]) => Self::Recurrent(Cell::Rnn),
            _ if has(&["conv"]) => Self::Conv,
            _ if has(&["pool"]) => Self::Pool,
            _ if has(&["pad"]) => Self::Pad,
            _ if has(&["concat"]) => Self::Concat,
            _ if has(&["slice", "split", "crop"]) => Self::Slice,
            _ if has(&["resize", "upsampl"]) => Self::Resize,
            _ if activation(name, 0).is_some() => Self::Activation,
            _ if binary(name).is_some() => Self::Eltwise,
            _ => Self::Unknown,
        }
    }
}

/// The activation of this plain name, for a tensor whose channels are on `channel_axis`.
pub(super) fn activation(name: &str, channel_axis: usize) -> Option<Op> {
    Some(Op::Unary(match name {
        "softmax" | "logsoftmax" => return Some(Op::Softmax { axis: channel_axis }),
        "logistic" => Unary::Sigmoid,
        "swish" => Unary::Silu,
        "selu" => Unary::Elu,
        "clip" => Unary::Relu6,
        "relun1to1" => Unary::Clip,
        "floor" | "ceil" => Unary::Round,
        _ => <Unary as strum::IntoEnumIterator>::iter().find(|function| plain(function.onnx_name()) == name)?,
    }))
}

pub(super) fn binary(name: &str) -> Option<Binary> {
    match name {
        "sum" => Some(Binary::Add),
        "subtract" => Some(Binary::Sub),
        "multiply" => Some(Binary::Mul),
        "maximum" => Some(Binary::Max),
        "minimum" => Some(Binary::Min),
        _ => name.parse().ok(),
    }
}
