//! Which lowering each ONNX operator gets, and the lowerings of element-wise operators and constants.

use strum::IntoEnumIterator;

use super::constant::Constant;
use super::importer::Value;
use super::lowering::{Failure, Lowered, Lowering, axis_of, invalid, sizes_of, unsupported};
use super::proto;
use crate::read::spell::{self, Speller};
use crate::{Binary, Cell, DType, Norm, Op, PoolKind, Reduce, Shape, SliceAxis, Unary};

impl<'a> Lowering<'_, 'a> {
    /// The values of the node's outputs, in order.
    pub fn lower(&mut self) -> Lowered<Vec<Value<'a>>> {
        let is_runtimes = self.node.domain == "com.microsoft";
        if !(is_runtimes || self.node.domain.is_empty() || self.node.domain.starts_with("ai.onnx")) {
            return Err(Failure::Unsupported(None));
        }
        self.drop_quantisation_operands();
        let results = match self.op_type {
            "If" => self.branch()?,
            "Loop" => self.repeat()?,
            "Scan" => self.scan()?,
            "Split" => self.split()?,
            "LSTM" | "DynamicQuantizeLSTM" => self.recurrent(Cell::Lstm)?,
            "GRU" => self.recurrent(Cell::Gru)?,
            "RNN" => self.recurrent(Cell::Rnn)?,
            "Attention" | "QAttention" if is_runtimes => self.projected_attention()?,
            "Attention" | "FlexAttention" => self.attention()?,
            "GroupQueryAttention" => self.grouped_attention()?,
            "MultiHeadAttention" => self.multi_head_attention()?,
            "LinearAttention" => self.linear_attention()?,
            "CausalConvWithState" => self.causal_conv()?,
            "EmbedLayerNormalization" => self.embed_and_norm()?,
            "SkipLayerNormalization" => self.skip_norm(Norm::Layer)?,
            "SkipSimplifiedLayerNormalization" => self.skip_norm(Norm::Rms)?,
            "DynamicQuantizeLinear" => {
                let quantised = self.emit(Op::Convert(DType::Int8), &[self.operand(0)?])?;
                vec![quantised, self.stored_operand(&[], DType::Fp32)?, self.stored_operand(&[], DType::Int8)?]
            }
            _ => match self.lower_single() {
                Ok(result) => self.with_by_products(result)?,
                Err(Failure::Unsupported(reason)) => self.hosted().map_err(|failure| match failure {
                    Failure::Unsupported(None) => Failure::Unsupported(reason),
                    failure => failure,
                })?,
                Err(invalid) => return Err(invalid),
            },
        };
        if let (Some(Value::Constant(..)), Some(output)) = (results.first(), self.node.outputs.first()) {
            let mut origins = self.take_orphans();
            origins.extend(matches!(self.op_type, "QuantizeLinear" | "DequantizeLinear").then(|| self.origin()));
            self.importer.orphans.extend((!origins.is_empty()).then_some((output.as_str(), origins)));
        }
        Ok(results)
    }

    /// The main result after any fused activation, then the masks, indices and statistics that are asked for.
    fn with_by_products(&mut self, result: Value<'a>) -> Lowered<Vec<Value<'a>>> {
        let mut results = vec![self.fused_activation(result)?];
        for place in 1..=(1..self.node.outputs.len()).rfind(|&place| self.is_needed(place)).unwrap_or(0).min(4) {
            let (input, mut shape) = (self.operand(0)?, self.shape(&results[0]));
            let dtype = match self.op_type {
                "Dropout" => DType::Int8,
                "MaxPool" => DType::Int32,
                "BatchNormalization" => {
                    shape = self.shape(&self.operand(place)?);
                    self.dtype(&input)
                }
                "LayerNormalization" | "SimplifiedLayerNormalization" => {
                    shape.0[self.axis(-1)?..].fill(1);
                    DType::Fp32
                }
                _ => break,
            };
            let steps = Some(self.shape(&input).elements());
            results.extend(self.opaque(&[input], vec![(shape, dtype)], steps)?);
        }
        Ok(results)
    }

    fn lower_single(&mut self) -> Lowered<Value<'a>> {
        if let Some(result) = self.on_sequences()? {
            return Ok(result);
        }
        match self.op_type {
            "Constant" => self.literal(),
            "ConstantOfShape" => self.filled(),
            "Range" => self.range(),
            "Shape" | "Size" => self.read_shape(),
            "Cast" | "CastLike" | "QuantizeLinear" | "DequantizeLinear" => self.convert(),
            // The 32-bit sums of an integer product are at once made float, so they keep the type of its arithmetic.
            "Conv" | "FusedConv" | "ConvTranspose" | "ConvInteger" => self.conv(),
            "DeformConv" => self.deformed_conv(),
            "MaxPool" => self.pool(PoolKind::Max),
            "AveragePool" | "LpPool" => self.pool(PoolKind::Average),
            "GlobalMaxPool" => self.global_pool(PoolKind::Max),
            "GlobalAveragePool" | "GlobalLpPool" => self.global_pool(PoolKind::Average),
            "Gemm" | "FusedGemm" => self.gemm(),
            "MatMul" | "FusedMatMul" | "TransposeMatMul" | "MatMulInteger" => self.matmul(),
            "MatMulIntegerToFloat" | "DynamicQuantizeMatMul" => self.matmul_to_float(),
            "MatMulNBits" | "MatMulBnb4" => self.packed_matmul(),
            "GroupedMatMul" => self.grouped_matmul(),
            "GemmFastGelu" => self.matmul().and_then(|sums| self.emit(Op::Unary(Unary::Gelu), &[sums])),
            "Einsum" => spell::einsum(self, self.node.text("equation"), &self.present()),
            "BatchNormalization" => self.batch_norm(),
            "LayerNormalization" => self.norm(Norm::Layer),
            "RMSNormalization" | "SimplifiedLayerNormalization" => self.norm(Norm::Rms),
            "InstanceNormalization" | "MeanVarianceNormalization" => self.norm(Norm::Instance),
            "GroupNormalization" | "GroupNorm" => self.norm(Norm::Group),
            "LpNormalization" => self.norm(Norm::L2),
            "LRN" => self.norm(Norm::LocalResponse),
            "Softmax" | "LogSoftmax" => self.softmax(),
            "ReduceMean" => self.reduce(Reduce::Mean),
            "ReduceSum" | "ReduceL1" | "ReduceLogSum" | "ReduceLogSumExp" => self.reduce(Reduce::Sum),
            "ReduceMax" => self.reduce(Reduce::Max),
            "ReduceMin" => self.reduce(Reduce::Min),
            "ReduceProd" => self.reduce(Reduce::Prod),
            "ReduceL2" | "ReduceSumSquare" => self.reduce(Reduce::L2),
            "ArgMax" | "ArgMin" => self.reduce(Reduce::ArgMax),
            "Identity" | "Dropout" | "ZipMap" | "CastMap" => self.identity(),
            "Reshape" | "Flatten" | "Squeeze" | "Unsqueeze" => self.reshape(),
            "Transpose" => self.transpose(),
            "Concat" => self.concat(),
            "Slice" => self.slice(),
            "Pad" => self.pad(),
            "Resize" | "Upsample" => self.resize(),
            "DepthToSpace" | "SpaceToDepth" => self.rearrange_blocks(),
            "Gather" => self.gather(),
            "GatherBlockQuantized" => self.gather_packed(),
            "Expand" | "Tile" => self.tile(),
            "Clip" => self.clip(),
            "Where" => self.emit(Op::Select, &self.present()),
            "BiasGelu" | "FastGelu" => {
                let sum = if self.present().len() > 1 { self.chain(Binary::Add)? } else { self.operand(0)? };
                self.emit(Op::Unary(Unary::Gelu), &[sum])
            }
            "SwiGLU" => spell::gated(self, Unary::Silu, self.operand(0)?, self.operand(1)?),
            "GeGLU" => spell::gated(self, Unary::Gelu, self.operand(0)?, self.operand(1)?),
            "BiasSplitGelu" => {
                let sum = self.chain(Binary::Add)?;
                let axis = axis_of(-1, self.shape(&sum).len())?;
                let halves = self.emit_many(Op::Split { axis, sizes: vec![1, 1] }, &[sum])?;
                spell::gated(self, Unary::Gelu, halves[1].clone(), halves[0].clone())
            }
            other => match (unary_function(other), binary_function(other)) {
                (Some(function), _) => self.emit(Op::Unary(function), &[self.operand(0)?]),
                (_, Some(function)) => self.chain(function),
                _ => Err(Failure::Unsupported(None)),
            },
        }
    }

    /// Leaves a QOperator node with the name and the operands of its float form.
    fn drop_quantisation_operands(&mut self) {
        let kept: Vec<usize> = match self.op_type {
            "QLinearConv" => vec![0, 3, 8],
            "QGemm" => vec![0, 3, 6],
            "QLinearMatMul" | "QLinearAdd" | "QLinearMul" => vec![0, 3],
            "QLinearConcat" => (2..self.operands.len()).step_by(3).collect(),
            "QLinearWhere" => vec![0, 1, 4],
            "ConvInteger" | "MatMulInteger" => vec![0, 1],
            "DynamicQuantizeMatMul" => vec![0, 1, 4],
            "MatMulIntegerToFloat" => vec![0, 1, 6],
            other if other.starts_with("QLinear") => vec![0],
            _ => return,
        };
        self.operands = kept.into_iter().map(|position| self.optional(position)).collect();
        self.op_type = self.op_type.strip_prefix("QLinear").or(self.op_type.strip_prefix('Q')).unwrap_or(self.op_type);
    }

    fn fused_activation(&mut self, result: Value<'a>) -> Lowered<Value<'a>> {
        let function = match self.node.text("activation") {
            "Clip" => Some(Unary::Relu6),
            _ if self.op_type == "GroupNorm" && self.node.flag("activation") => Some(Unary::Silu),
            name => unary_function(name),
        };
        match function {
            Some(function) => self.emit(Op::Unary(function), &[result]),
            None => Ok(result),
        }
    }

    /// A reshape to the same shape, which carries the node's origin until `canonicalise` drops it.
    pub fn identity(&mut self) -> Lowered<Value<'a>> {
        match self.operand(0)? {
            free @ (Value::Constant(..) | Value::Sequence(_)) => Ok(free),
            input => self.emit(Op::reshape_to(&self.shape(&input)), &[input]),
        }
    }

    /// A function of two operands, applied along any number of them.
    fn chain(&mut self, function: Binary) -> Lowered<Value<'a>> {
        if self.operands.len() == 1 {
            return self.identity();
        }
        let mut result = self.operand(0)?;
        for position in 1..self.operands.len() {
            result = self.emit(Op::Binary(function), &[result, self.operand(position)?])?;
        }
        Ok(result)
    }

    fn clip(&mut self) -> Lowered<Value<'a>> {
        let bound = |name, position| self.numbers(name, position).ok()?.and_then(|values| values.first().copied());
        let (low, high) = (bound("min", 1), bound("max", 2));
        let bounds_known =
            [(low, 1), (high, 2)].iter().all(|(bound, at)| bound.is_some() || self.optional(*at).is_none());
        if let Some(constant) = self.constant(0) {
            let clamp = |value: f64| value.max(low.unwrap_or(f64::MIN)).min(high.unwrap_or(f64::MAX));
            let values = constant.values.as_ref().filter(|_| bounds_known);
            let values = values.map(|values| values.iter().copied().map(clamp).collect());
            return Ok(self.stored(Constant { values, ..constant.clone() }));
        }
        let function = match (low, high) {
            (Some(0.0), None) if bounds_known => Unary::Relu,
            (Some(0.0), _) => Unary::Relu6,
            _ => Unary::Clip,
        };
        self.emit(Op::Unary(function), &[self.operand(0)?])
    }

    fn convert(&mut self) -> Lowered<Value<'a>> {
        let input = self.operand(0)?;
        let named =
            |attribute| self.node.attribute(attribute).map(|_| proto::dtype(self.node.int(attribute, 0) as i32));
        let like = |position| self.optional(position).map(|value| self.dtype(&value));
        let dtype = match self.op_type {
            "QuantizeLinear" => like(2).or(named("output_dtype")).unwrap_or(DType::Int8),
            // Weights are stored as they are quantised.
            "DequantizeLinear" if self.constant(0).is_some() => return Ok(input),
            "DequantizeLinear" => like(1).unwrap_or(DType::Fp32),
            _ => match named("to").or(like(1)) {
                Some(dtype) if dtype != self.dtype(&input) => dtype,
                _ => return self.identity(),
            },
        };
        self.emit(Op::Convert(dtype), &[input])
    }

    fn softmax(&mut self) -> Lowered<Value<'a>> {
        let input = self.operand(0)?;
        let rank = self.shape(&input).len();
        let default = if self.importer.opset < 13 && rank > 1 { 1 } else { -1 };
        let axis = axis_of(self.node.int("axis", default), rank)?;
        if self.op_type == "LogSoftmax" {
            spell::log_softmax(self, input, axis)
        } else {
            self.emit(Op::Softmax { axis }, &[input])
        }
    }

    fn literal(&mut self) -> Lowered<Value<'a>> {
        let Some(attribute) = self.node.attributes.first() else { return invalid("it holds no value") };
        let list =
            |dtype| Ok::<_, Failure>(Constant::list(dtype, &self.numbers(&attribute.name, 0)?.unwrap_or_default())?);
        Ok(self.stored(match (attribute.name.as_str(), &attribute.tensor) {
            (_, Some(tensor)) => Constant::from_proto(tensor)?,
            ("value_int", _) => Constant::number(DType::Int32, attribute.int.unwrap_or(0) as f64),
            ("value_float", _) => Constant::number(DType::Fp32, attribute.float.unwrap_or(0.0).into()),
            ("value_ints", _) => list(DType::Int32)?,
            ("value_floats", _) => list(DType::Fp32)?,
            _ => return unsupported("its value is sparse or text"),
        }))
    }

    fn filled(&mut self) -> Lowered<Value<'a>> {
        let shape = Shape(sizes_of("shape", &self.required("shape", 0)?)?);
        let fill = self.node.attribute("value").and_then(|attribute| attribute.tensor.as_deref());
        let fill = fill.map_or_else(|| Constant::list(DType::Fp32, &[0.0]), Constant::from_proto)?;
        Ok(self.stored(Constant::new(shape, fill.dtype, |_| fill.scalar())?))
    }

    fn range(&mut self) -> Lowered<Value<'a>> {
        let [Some(start), Some(limit), Some(step)] = [0, 1, 2].map(|position| self.constant(position)?.scalar()) else {
            return unsupported("its bounds are computed at run time");
        };
        let shape = Shape::from([((limit - start) / step).ceil() as u64]);
        let dtype = self.dtype(&self.operand(0)?);
        Ok(self.stored(Constant::new(shape, dtype, |index| Some(start + step * index as f64))?))
    }

    fn read_shape(&mut self) -> Lowered<Value<'a>> {
        let shape = self.shape(&self.operand(0)?);
        if self.op_type == "Size" {
            return Ok(self.integer(shape.elements()));
        }
        let part =
            SliceAxis { axis: 0, start: self.node.int("start", 0), end: self.node.int("end", i64::MAX), step: 1 };
        let (first, count) = part.span(shape.len() as u64);
        let sizes: Vec<f64> = shape.iter().skip(first as usize).take(count as usize).map(|&size| size as f64).collect();
        Ok(self.stored(Constant::list(DType::Int32, &sizes)?))
    }
}

/// Functions that differ only in their constants, or cost alike, share a canonical one.
fn unary_function(op_type: &str) -> Option<Unary> {
    match op_type {
        "Floor" | "Ceil" => Some(Unary::Round),
        "Selu" | "Celu" => Some(Unary::Elu),
        "Swish" | "QuickGelu" => Some(Unary::Silu),
        "Log1p" => Some(Unary::Log),
        "Expm1" => Some(Unary::Exp),
        "Shrink" => Some(Unary::Clip),
        "ThresholdedRelu" => Some(Unary::Relu),
        "Tan" | "Asin" | "Acos" | "Atan" => Some(Unary::Sin),
        "Sinh" | "Cosh" | "Asinh" | "Acosh" | "Atanh" => Some(Unary::Tanh),
        "IsNaN" | "IsInf" | "BitwiseNot" => Some(Unary::Not),
        _ => Unary::iter().find(|function| function.onnx_name() == op_type),
    }
}

fn binary_function(op_type: &str) -> Option<Binary> {
    match op_type {
        "Sum" | "Mean" | "BiasAdd" => Some(Binary::Add),
        "Equal" | "Less" | "LessOrEqual" | "Greater" | "GreaterOrEqual" => Some(Binary::Compare),
        "And" | "Or" | "Xor" | "BitwiseAnd" | "BitwiseOr" | "BitwiseXor" | "BitShift" => Some(Binary::Logical),
        _ => Binary::iter().find(|function| function.onnx_name() == op_type),
    }
}
