//! The profile's name for each of the graph's operators. The matches are exhaustive, so a new operator needs one.

use npusim_hw::Operator;
use npusim_ir::{Binary, Cell, Norm, Op, PoolKind, Reduce, Unary};

/// `None` for views and unknown operators.
pub(crate) fn operator_of(op: &Op) -> Option<Operator> {
    Some(match op {
        Op::Reshape(_) | Op::Opaque { .. } => return None,
        Op::Conv(_) => Operator::Conv,
        Op::ConvTranspose { .. } => Operator::ConvTranspose,
        Op::Dense { .. } | Op::Experts { .. } => Operator::Gemm,
        Op::Attention(_) => Operator::Attention,
        Op::Combine => Operator::ReduceSum,
        Op::MatMul => Operator::MatMul,
        Op::Pool { kind: PoolKind::Max, .. } => Operator::MaxPool,
        Op::Pool { kind: PoolKind::Average, .. } => Operator::AveragePool,
        Op::GlobalPool(PoolKind::Max) => Operator::GlobalMaxPool,
        Op::GlobalPool(PoolKind::Average) => Operator::GlobalAveragePool,
        Op::Unary(function) => unary(*function),
        Op::Binary(function) => binary(*function),
        Op::Select => Operator::Where,
        Op::BatchNorm => Operator::BatchNormalization,
        Op::Norm { kind, .. } => norm(*kind),
        Op::Softmax { .. } => Operator::Softmax,
        Op::Reduce { kind, .. } => reduction(*kind),
        Op::Concat { .. } => Operator::Concat,
        Op::Split { .. } => Operator::Split,
        Op::Slice(_) => Operator::Slice,
        Op::Pad { .. } => Operator::Pad,
        Op::Transpose(_) => Operator::Transpose,
        Op::Resize { .. } => Operator::Resize,
        Op::DepthToSpace { .. } => Operator::DepthToSpace,
        Op::SpaceToDepth { .. } => Operator::SpaceToDepth,
        Op::Gather { .. } | Op::Route { .. } => Operator::Gather,
        Op::Tile(_) => Operator::Tile,
        Op::Convert(_) => Operator::Cast,
        Op::Recurrent { cell: Cell::Lstm, .. } => Operator::LSTM,
        Op::Recurrent { cell: Cell::Gru, .. } => Operator::GRU,
        Op::Recurrent { cell: Cell::Rnn, .. } => Operator::RNN,
    })
}

fn unary(function: Unary) -> Operator {
    match function {
        Unary::Relu => Operator::Relu,
        Unary::Clip | Unary::Relu6 => Operator::Clip,
        Unary::LeakyRelu => Operator::LeakyRelu,
        Unary::PRelu => Operator::PRelu,
        Unary::Sigmoid => Operator::Sigmoid,
        Unary::Tanh => Operator::Tanh,
        Unary::HardSigmoid => Operator::HardSigmoid,
        Unary::HardSwish => Operator::HardSwish,
        Unary::Silu => Operator::Silu,
        Unary::Gelu => Operator::Gelu,
        Unary::Mish => Operator::Mish,
        Unary::Elu => Operator::Elu,
        Unary::Softplus => Operator::Softplus,
        Unary::Softsign => Operator::Softsign,
        Unary::Exp => Operator::Exp,
        Unary::Log => Operator::Log,
        Unary::Sqrt => Operator::Sqrt,
        Unary::Rsqrt => Operator::Rsqrt,
        Unary::Reciprocal => Operator::Reciprocal,
        Unary::Erf => Operator::Erf,
        Unary::Neg => Operator::Neg,
        Unary::Abs => Operator::Abs,
        Unary::Sign => Operator::Sign,
        Unary::Sin => Operator::Sin,
        Unary::Cos => Operator::Cos,
        Unary::Round => Operator::Round,
        Unary::Not => Operator::Not,
        Unary::RotaryEmbedding => Operator::RotaryEmbedding,
    }
}

fn binary(function: Binary) -> Operator {
    match function {
        Binary::Add => Operator::Add,
        Binary::Sub => Operator::Sub,
        Binary::Mul => Operator::Mul,
        Binary::Div => Operator::Div,
        Binary::Pow => Operator::Pow,
        Binary::Max => Operator::Max,
        Binary::Min => Operator::Min,
        Binary::Mod => Operator::Mod,
        Binary::Compare => Operator::Compare,
        Binary::Logical => Operator::Logical,
    }
}

fn norm(kind: Norm) -> Operator {
    match kind {
        Norm::Layer => Operator::LayerNormalization,
        Norm::Rms => Operator::RMSNormalization,
        Norm::Instance => Operator::InstanceNormalization,
        Norm::Group => Operator::GroupNormalization,
        Norm::L2 => Operator::LpNormalization,
        Norm::LocalResponse => Operator::LRN,
    }
}

fn reduction(kind: Reduce) -> Operator {
    match kind {
        Reduce::Mean => Operator::ReduceMean,
        Reduce::Sum => Operator::ReduceSum,
        Reduce::Max => Operator::ReduceMax,
        Reduce::Min => Operator::ReduceMin,
        Reduce::Prod => Operator::ReduceProd,
        Reduce::L2 => Operator::ReduceL2,
        Reduce::ArgMax => Operator::ArgMax,
    }
}
