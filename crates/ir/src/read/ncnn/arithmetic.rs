//! ncnn's element-wise layers, normalisations and reductions. The numbers are parameter ids.

use super::parse::Layer;
use super::{Import, UNSET, second};
use crate::read::{ReadError, ReadResult, spell};
use crate::{Binary, DType, Norm, Op, Reduce, TensorId, Unary};

impl Import<'_> {
    pub(super) fn arithmetic(&mut self, layer: &Layer, inputs: &[TensorId]) -> ReadResult<Option<TensorId>> {
        let input = inputs[0];
        if let Some(function) = unary(layer) {
            return self.emit.unary(function, input).map(Some);
        }
        if let Some((kind, parameters)) = norm(layer)? {
            return self.emit.norm(kind, input, parameters).map(Some);
        }
        match layer.kind {
            "UnaryOp" if layer.int(0, 0) == 4 => self.emit.binary(Binary::Mul, input, input),
            "BinaryOp" => match binary(layer.int(0, 0)) {
                Some(function) if layer.flag(1) => self.emit.with_scalar(function, input),
                Some(function) => self.broadcast(function, input, second(inputs)?),
                None => return Ok(None),
            },
            "Eltwise" => match layer.int(0, 0) {
                0 => self.emit.combine(Binary::Mul, inputs),
                1 => self.emit.combine(Binary::Add, inputs),
                _ => self.emit.combine(Binary::Max, inputs),
            },
            "Power" => self.emit.with_scalar(Binary::Pow, input),
            "Threshold" => self.emit.with_scalar(Binary::Compare, input),
            "PReLU" => self.emit.per_channel(Op::Unary(Unary::PRelu), input, 1),
            "Scale" if layer.int(0, 0) == UNSET => self.broadcast(Binary::Mul, input, second(inputs)?),
            "Scale" if !layer.flag(1) => self.with_channel_constant(Binary::Mul, input),
            "BatchNorm" | "Scale" => self.emit.per_channel(Op::BatchNorm, input, 1),
            "Bias" => self.with_channel_constant(Binary::Add, input),
            "Softmax" if layer.flag(0) && !layer.flag(1) => Err(too_old()),
            "Softmax" => self.emit.softmax(input, self.axis(input, layer.int(0, 0))? as i64),
            "Reduction" => self.reduction(layer, input),
            "GLU" => {
                let halves = self.emit.split(input, self.axis(input, layer.int(0, 0))? as i64, vec![1, 1])?;
                spell::gated(&mut self.emit, Unary::Sigmoid, halves[1], halves[0])
            }
            "Quantize" | "Requantize" => self.emit.add(Op::Convert(DType::Int8), &[input]),
            "Dequantize" => self.emit.add(Op::Convert(DType::Fp32), &[input]),
            "Cast" => self.emit.add(Op::Convert(cast_type(layer.int(1, 0))), &[input]),
            _ => return Ok(None),
        }
        .map(Some)
    }

    /// An operand with fewer axes aligns with the outer ones, the reverse of NumPy, and failing that with the inner.
    pub(super) fn broadcast(&mut self, function: Binary, a: TensorId, b: TensorId) -> ReadResult<TensorId> {
        let full = self.emit.dims(if self.emit.rank(a) >= self.emit.rank(b) { a } else { b });
        let mut align = |id| {
            let mut dims = self.emit.dims(id);
            if dims.iter().zip(&full).skip(1).all(|(own, other)| own == other || *own == 1) {
                dims.resize(full.len(), 1);
                self.emit.view(id, &dims)
            } else {
                self.align_inner(id, full.len())
            }
        };
        let (a, b) = (align(a)?, align(b)?);
        self.emit.binary(function, a, b)
    }

    /// Adds axes of size 1 after the batch, up to `rank`.
    pub(super) fn align_inner(&mut self, id: TensorId, rank: usize) -> ReadResult<TensorId> {
        let dims = self.emit.dims(id);
        self.emit.view(id, &[&dims[..1], &vec![1; rank.saturating_sub(dims.len())], &dims[1..]].concat())
    }

    fn with_channel_constant(&mut self, function: Binary, input: TensorId) -> ReadResult<TensorId> {
        let constant = self.emit.operand(&[1, self.emit.dims(input)[1]], input)?;
        self.broadcast(function, input, constant)
    }

    fn reduction(&mut self, layer: &Layer, input: TensorId) -> ReadResult<TensorId> {
        let listed = layer.ints(3);
        if !listed.is_empty() && !layer.flag(5) {
            return Err(too_old());
        }
        let axes: Vec<i64> = if layer.int(1, 1) != 0 || listed.is_empty() {
            (1..self.emit.rank(input) as i64).collect()
        } else {
            self.axes(input, &listed)?
        };
        let kind = match layer.int(0, 0) {
            3 => Reduce::Mean,
            4 => Reduce::Max,
            5 => Reduce::Min,
            6 => Reduce::Prod,
            2 | 8 => Reduce::L2,
            _ => Reduce::Sum,
        };
        let reduced = self.emit.reduce(kind, input, &axes, layer.flag(4))?;
        // A blob has at least one axis.
        self.align_inner(reduced, 2)
    }
}

fn too_old() -> ReadError {
    ReadError::new("its axes are in an old numbering that ncnn itself refuses")
        .remedy("convert the model again with a current ncnn")
}

fn unary(layer: &Layer) -> Option<Unary> {
    Some(match layer.kind {
        "ReLU" if layer.float(0, 0.0) == 0.0 => Unary::Relu,
        "ReLU" => Unary::LeakyRelu,
        "PReLU" if layer.int(0, 0) == 1 => Unary::LeakyRelu,
        "Clip" if layer.float(0, f64::MIN) == 0.0 => Unary::Relu6,
        "Clip" | "Shrink" => Unary::Clip,
        "Sigmoid" => Unary::Sigmoid,
        "TanH" => Unary::Tanh,
        "HardSigmoid" => Unary::HardSigmoid,
        "HardSwish" => Unary::HardSwish,
        "Swish" => Unary::Silu,
        "GELU" => Unary::Gelu,
        "Mish" => Unary::Mish,
        "ELU" | "SELU" | "CELU" => Unary::Elu,
        "Softplus" | "BNLL" => Unary::Softplus,
        "AbsVal" => Unary::Abs,
        "Exp" => Unary::Exp,
        "Log" => Unary::Log,
        "Erf" => Unary::Erf,
        "UnaryOp" => match layer.int(0, 0) {
            0 => Unary::Abs,
            1 => Unary::Neg,
            2 | 3 | 18 | 19 => Unary::Round,
            5 => Unary::Sqrt,
            6 => Unary::Rsqrt,
            7 | 21 => Unary::Exp,
            8 | 17 | 27 => Unary::Log,
            // The tangent and the inverse functions cost about as much as a sine.
            9 | 11..=14 => Unary::Sin,
            10 => Unary::Cos,
            15 => Unary::Reciprocal,
            16 | 22..=26 => Unary::Tanh,
            20 => Unary::Sign,
            _ => return None,
        },
        _ => return None,
    })
}

/// Codes from 7 take their operands in reverse, which costs the same.
fn binary(code: i64) -> Option<Binary> {
    Some(match code {
        0 => Binary::Add,
        1 | 7 => Binary::Sub,
        2 => Binary::Mul,
        3 | 8 => Binary::Div,
        4 => Binary::Max,
        5 => Binary::Min,
        // The arc tangents, remainders and their kin cost about as much as a power.
        6 | 9..=18 => Binary::Pow,
        _ => return None,
    })
}

fn norm(layer: &Layer) -> ReadResult<Option<(Norm, u64)>> {
    let affine =
        |size_id, switch_id| Ok::<_, ReadError>(layer.size(size_id, 0)? * u64::from(layer.int(switch_id, 1) != 0));
    Ok(Some(match layer.kind {
        "LayerNorm" => (Norm::Layer, 2 * affine(0, 2)?),
        "RMSNorm" => (Norm::Rms, affine(0, 2)?),
        "InstanceNorm" => (Norm::Instance, 2 * affine(0, 2)?),
        "GroupNorm" => (Norm::Group, 2 * affine(1, 3)?),
        "MVN" => (Norm::Instance, 0),
        "Normalize" => (Norm::L2, layer.size(3, 0)?),
        "LRN" => (Norm::LocalResponse, 0),
        _ => return Ok(None),
    }))
}

fn cast_type(code: i64) -> DType {
    match code {
        2 => DType::Fp16,
        3 => DType::Int8,
        4 => DType::Bf16,
        _ => DType::Fp32,
    }
}
