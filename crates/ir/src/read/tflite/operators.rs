//! Maps each TFLite operator to ours.

use super::Import;
use super::model::Operator;
use crate::read::ReadResult;
use crate::read::emit::{position, size, sizes};
use crate::{Binary, Norm, Op, PoolKind, Reduce, ResizeMode, ResizeTo, TensorId, Unary};

impl Import<'_> {
    /// The operator's results, or `None` if it is outside our set or steered by values computed at run time.
    pub(super) fn lower(&mut self, operator: &Operator) -> ReadResult<Option<Vec<TensorId>>> {
        let result = match operator.kind.as_str() {
            "CONV_2D" | "DEPTHWISE_CONV_2D" => self.convolution(operator)?,
            "TRANSPOSE_CONV" => self.transposed_convolution(operator)?,
            "CONV_3D" | "CONV_3D_TRANSPOSE" => self.convolution_3d(operator)?,
            "Convolution2DTransposeBias" => self.transposed_with_bias(operator)?,
            "MaxPoolingWithArgmax2D" => return self.pool_with_indices(operator).map(Some),
            "SVDF" => self.filter_bank(operator)?,
            "FULLY_CONNECTED" => self.fully_connected(operator)?,
            "BATCH_MATMUL" => self.batch_matmul(operator)?,
            "MAX_POOL_2D" => self.pool(operator, PoolKind::Max)?,
            "AVERAGE_POOL_2D" | "L2_POOL_2D" => self.pool(operator, PoolKind::Average)?,
            "UNIDIRECTIONAL_SEQUENCE_LSTM" | "BIDIRECTIONAL_SEQUENCE_LSTM" => {
                return self.recurrent(operator).map(Some);
            }
            "UNIDIRECTIONAL_SEQUENCE_RNN" | "BIDIRECTIONAL_SEQUENCE_RNN" => return self.recurrent(operator).map(Some),
            "LSTM" | "RNN" if operator.outputs.len() == 1 => return self.recurrent(operator).map(Some),
            "SPLIT" | "SPLIT_V" | "UNPACK" => return self.split(operator),
            "VAR_HANDLE" => self.tensor(operator.outputs[0])?,
            "READ_VARIABLE" => self.tensor(operator.outputs[0]).and_then(|id| self.emit.state(id))?,
            "CONCATENATION" => self.join(operator)?,
            _ if !operator.is_builtin || operator.input(0).is_none() => return Ok(None),
            _ => {
                let result = self.element_wise(operator).transpose();
                let result = result.or_else(|| self.movement(operator).transpose());
                let result = result.or_else(|| self.steered(operator).transpose());
                return Ok(result.transpose()?.map(|id| vec![id]));
            }
        };
        Ok(Some(vec![result]))
    }

    fn element_wise(&mut self, operator: &Operator) -> ReadResult<Option<TensorId>> {
        let (kind, input) = (operator.kind.as_str(), self.input(operator, 0)?);
        if let Some(function) = unary(kind) {
            return self.emit.unary(function, input).map(Some);
        }
        if let Some(function) = binary(kind) {
            let operands = self.all_inputs(operator)?;
            let result = self.emit.combine(function, &operands)?;
            return match kind {
                "ADD" | "SUB" | "MUL" | "DIV" => self.fused(operator, 0, result),
                "SQUARED_DIFFERENCE" => self.emit.binary(Binary::Mul, result, result),
                "FLOOR_DIV" => self.emit.unary(Unary::Round, result),
                _ => Ok(result),
            }
            .map(Some);
        }
        match kind {
            "QUANTIZE" | "DEQUANTIZE" | "CAST" => {
                self.emit.add(Op::Convert(self.frame.graph.tensors[operator.outputs[0]].dtype()), &[input])
            }
            "FAKE_QUANT" | "DENSIFY" => Ok(input),
            "ZEROS_LIKE" => self.emit.operand(&self.emit.dims(input), input),
            "SQUARE" => self.emit.binary(Binary::Mul, input, input),
            "SELECT" | "SELECT_V2" => {
                self.all_inputs(operator).and_then(|ids| self.emit.broadcasting(Op::Select, &ids))
            }
            "SOFTMAX" => self.emit.softmax(input, -1),
            "LOG_SOFTMAX" => self.emit.log_softmax(input, -1),
            "L2_NORMALIZATION" => self.emit.norm(Norm::L2, input, 0),
            "LOCAL_RESPONSE_NORMALIZATION" => self.emit.norm(Norm::LocalResponse, input, 0),
            _ => return Ok(None),
        }
        .map(Some)
    }

    /// A loop writes one step of a list by joining it to the slices before and after, of which one may be empty.
    fn join(&mut self, operator: &Operator) -> ReadResult<TensorId> {
        let mut parts = Vec::from_iter(operator.inputs.iter().flatten().copied());
        parts.retain(|&index| !self.frame.known[index].is_empty);
        let parts = parts.into_iter().map(|index| self.tensor(index)).collect::<ReadResult<Vec<_>>>()?;
        let joined = self.emit.concat(&parts, operator.options.int(0, 0)?)?;
        self.fused(operator, 1, joined)
    }

    pub(super) fn slices_nothing(&mut self, operator: &Operator) -> ReadResult<bool> {
        let is_slice = matches!(operator.kind.as_str(), "SLICE" | "STRIDED_SLICE");
        let Some(items) = is_slice.then(|| self.subscript(operator)).transpose()?.flatten() else { return Ok(false) };
        let input = self.input(operator, 0)?;
        Ok(self.emit.subscripted(input, &items)?.0.contains(&0))
    }

    /// Operators that rearrange data as their options say.
    fn movement(&mut self, operator: &Operator) -> ReadResult<Option<TensorId>> {
        let (options, input) = (operator.options, self.input(operator, 0)?);
        match operator.kind.as_str() {
            "PACK" => self.all_inputs(operator).and_then(|parts| self.emit.stack(&parts, options.int(1, 0)?)),
            "RESHAPE" => self.reshape(operator, input),
            "SQUEEZE" => match &options.ints(0)?[..] {
                [] => self.emit.squeeze(input, &Vec::from_iter(0..self.emit.rank(input) as i64)),
                axes => self.emit.squeeze(input, axes),
            },
            "SLICE" | "STRIDED_SLICE" => match self.subscript(operator)? {
                Some(items) => self.emit.subscript(input, &items),
                None => return Ok(None),
            },
            "GATHER" if options.int(1, 0)? == 0 => {
                self.input(operator, 1).and_then(|indices| self.emit.gather(input, indices, options.int(0, 0)?))
            }
            "EMBEDDING_LOOKUP" => self.input(operator, 1).and_then(|table| self.emit.gather(table, input, 0)),
            "DEPTH_TO_SPACE" => self.emit.add(Op::DepthToSpace { block: size(options.int(0, 0)?)? }, &[input]),
            "SPACE_TO_DEPTH" => self.emit.add(Op::SpaceToDepth { block: size(options.int(0, 0)?)? }, &[input]),
            "FILL" => match self.integers(operator, 0) {
                Some(dims) => self.input(operator, 1).and_then(|value| self.broadcast_to(value, &sizes(&dims)?)),
                None => return Ok(None),
            },
            _ => return Ok(None),
        }
        .map(Some)
    }

    /// Operators whose second input holds axes or sizes.
    fn steered(&mut self, operator: &Operator) -> ReadResult<Option<TensorId>> {
        let (kind, input) = (operator.kind.as_str(), self.input(operator, 0)?);
        let Some(values) = self.integers(operator, 1) else { return Ok(None) };
        if let Some(function) = reduction(kind) {
            let keep_dims = function != Reduce::ArgMax && operator.options.flag(0)?;
            return self.emit.reduce(function, input, &values, keep_dims).map(Some);
        }
        match (kind, &values[..]) {
            ("TRANSPOSE", order) => self.emit.transpose(input, order),
            ("EXPAND_DIMS", &[axis]) => self.emit.reshape_to(input, &self.emit.expanded(input, axis)?),
            ("PAD" | "PADV2" | "MIRROR_PAD", pads) => self.emit.pad(input, sizes(pads)?.as_chunks().0, kind == "PAD"),
            ("TILE", repeats) => self.emit.tile(input, &sizes(repeats)?),
            ("BROADCAST_TO", dims) => self.broadcast_to(input, &sizes(dims)?),
            ("SPACE_TO_BATCH_ND" | "BATCH_TO_SPACE_ND", blocks) => match self.integers(operator, 2) {
                Some(margins) => self.rebatch(kind, input, &sizes(blocks)?, sizes(&margins)?.as_chunks().0),
                None => return Ok(None),
            },
            ("REVERSE_V2", axes) => self.emit.reverse(input, axes),
            ("RESIZE_BILINEAR" | "RESIZE_NEAREST_NEIGHBOR", &[height, width]) => {
                let mode = if kind == "RESIZE_BILINEAR" { ResizeMode::Linear } else { ResizeMode::Nearest };
                let to = self.resize_target(operator, [size(height)?, size(width)?]);
                self.emit.add(Op::Resize { mode, to }, &[input])
            }
            _ => return Ok(None),
        }
        .map(Some)
    }

    /// The converter stores an upsampling as its result's size. A whole multiple is read as the factor that it was.
    fn resize_target(&self, operator: &Operator, target: [u64; 2]) -> ResizeTo {
        let stored_size = operator.input(1).is_some_and(|index| self.frame.known[index].values.is_none());
        match operator.input(0).and_then(|index| sizes(&self.frame.graph.tensors[index].shape).ok()).as_deref() {
            Some(&[_, height @ (2..), width @ (2..), _])
                if stored_size && target[0] % height + target[1] % width == 0 =>
            {
                ResizeTo::Scale([(target[0] / height) as f64, (target[1] / width) as f64])
            }
            _ => ResizeTo::Size(target),
        }
    }

    fn reshape(&mut self, operator: &Operator, input: TensorId) -> ReadResult<TensorId> {
        let target = match self.integers(operator, 1) {
            Some(target) => target,
            None => Some(operator.options.ints(0)?)
                .filter(|target| !target.is_empty())
                .unwrap_or_else(|| self.frame.graph.tensors[operator.outputs[0]].shape.clone()),
        };
        self.emit.reshape(input, &target)
    }

    /// The pair around a dilated convolution. The stored shapes will not do: an open batch is stored as 1.
    fn rebatch(&mut self, kind: &str, input: TensorId, blocks: &[u64], margins: &[[u64; 2]]) -> ReadResult<TensorId> {
        let mut dims = self.emit.dims(input);
        for (axis, (&block, [before, after])) in (1..dims.len()).zip(blocks.iter().zip(margins)) {
            let shrink = |size: u64| size.checked_div(block).unwrap_or(0);
            (dims[0], dims[axis]) = match kind {
                "SPACE_TO_BATCH_ND" => {
                    (dims[0].saturating_mul(block), shrink(dims[axis].saturating_add(before + after)))
                }
                _ => (shrink(dims[0]), dims[axis].saturating_mul(block).saturating_sub(before + after)),
            };
        }
        Ok(self.emit.on_host(&[input], &[dims], 1)?[0])
    }

    fn broadcast_to(&mut self, input: TensorId, target: &[u64]) -> ReadResult<TensorId> {
        let dims = [vec![1; target.len().saturating_sub(self.emit.rank(input))], self.emit.dims(input)].concat();
        let repeats: Vec<u64> = target.iter().zip(&dims).map(|(to, from)| to / from).collect();
        let aligned = self.emit.view_as(input, &dims)?;
        self.emit.tile(aligned, &repeats)
    }

    fn split(&mut self, operator: &Operator) -> ReadResult<Option<Vec<TensorId>>> {
        let kind = operator.kind.as_str();
        let (data_place, axis) = match kind {
            "SPLIT" => (1, self.integers(operator, 0)),
            "SPLIT_V" => (0, self.integers(operator, 2)),
            _ => (0, Some(vec![operator.options.int(1, 0)?])),
        };
        let Some(&[axis]) = axis.as_deref() else { return Ok(None) };
        let input = self.input(operator, data_place)?;
        let mut dims = self.emit.dims(input);
        let length = dims.remove(position(axis, dims.len())?);
        let mut shares = vec![1; operator.outputs.len()];
        if kind == "SPLIT_V" {
            let Some(given) = self.integers(operator, 1) else { return Ok(None) };
            let rest = given.iter().fold(length, |rest, &size| rest.saturating_sub(size.max(0) as u64));
            shares = given.into_iter().map(|size| u64::try_from(size).unwrap_or(rest)).collect();
        }
        let mut parts = self.emit.split(input, axis, shares)?;
        if kind == "UNPACK" {
            parts = parts.into_iter().map(|part| self.emit.view_as(part, &dims)).collect::<ReadResult<_>>()?;
        }
        Ok(Some(parts))
    }
}

fn unary(kind: &str) -> Option<Unary> {
    Some(match kind {
        "RELU" => Unary::Relu,
        "RELU6" | "RELU_0_TO_1" => Unary::Relu6,
        "RELU_N1_TO_1" => Unary::Clip,
        "LOGISTIC" => Unary::Sigmoid,
        "FLOOR" | "CEIL" => Unary::Round,
        "LOGICAL_NOT" => Unary::Not,
        // The rest have our names: TANH, HARD_SWISH, LEAKY_RELU, PRELU, RSQRT and so on.
        _ => return kind.parse().ok(),
    })
}

fn binary(kind: &str) -> Option<Binary> {
    Some(match kind {
        "ADD" | "ADD_N" => Binary::Add,
        "SUB" | "SQUARED_DIFFERENCE" => Binary::Sub,
        "MUL" => Binary::Mul,
        "DIV" | "FLOOR_DIV" => Binary::Div,
        "POW" => Binary::Pow,
        "MAXIMUM" => Binary::Max,
        "MINIMUM" => Binary::Min,
        "FLOOR_MOD" => Binary::Mod,
        "LESS" | "LESS_EQUAL" | "GREATER" | "GREATER_EQUAL" | "EQUAL" | "NOT_EQUAL" => Binary::Compare,
        "LOGICAL_AND" | "LOGICAL_OR" | "BITWISE_XOR" => Binary::Logical,
        _ => return None,
    })
}

fn reduction(kind: &str) -> Option<Reduce> {
    Some(match kind {
        "MEAN" => Reduce::Mean,
        "SUM" => Reduce::Sum,
        "REDUCE_MAX" | "REDUCE_ANY" => Reduce::Max,
        "REDUCE_MIN" | "REDUCE_ALL" => Reduce::Min,
        "REDUCE_PROD" => Reduce::Prod,
        "ARG_MAX" | "ARG_MIN" => Reduce::ArgMax,
        _ => return None,
    })
}
