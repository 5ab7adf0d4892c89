//! TFLite operators that have weights or windows. Slot numbers are those of each operator's options in `schema.fbs`.

use super::Import;
use super::flat::{Table, corrupt};
use super::model::Operator;
use crate::infer::spread_size;
use crate::read::emit::size;
use crate::read::spell::Volume;
use crate::read::{ReadError, ReadResult};
use crate::{Binary, Cell, Conv, DType, Op, Padding, PoolKind, Reduce, Shape, TensorId, Unary, Window};

impl Import<'_> {
    /// Applies the activation that the options hold in `slot`.
    pub(super) fn fused(&mut self, operator: &Operator, slot: u16, id: TensorId) -> ReadResult<TensorId> {
        let function = match operator.options.byte(slot)? {
            0 => None,
            1 => Some(Unary::Relu),
            2 => Some(Unary::Clip),
            3 => Some(Unary::Relu6),
            4 => Some(Unary::Tanh),
            5 => Some(Unary::Sign),
            code => return Err(corrupt(format!("there is no activation {code}"))),
        };
        self.emit.activate(function, id)
    }

    pub(super) fn convolution(&mut self, operator: &Operator) -> ReadResult<TensorId> {
        let input = self.input(operator, 0)?;
        let ([outputs, height, width, inner], dtype) = self.weights(operator, 1)?;
        let channels = self.emit.dims(input).last().copied().unwrap_or(1);
        let (out_channels, groups, activation_slot) = match operator.kind.as_str() {
            "DEPTHWISE_CONV_2D" => (inner, channels, 4),
            _ if channels.is_multiple_of(inner) => (outputs, channels / inner, 3),
            _ => return Err(wrong_depth(inner, channels)),
        };
        let dilation = pair(operator.options, activation_slot + 1, 1)?;
        let window = Window { dilation, ..window(operator.options, [height, width])? };
        let conv = Conv { out_channels, window, groups, bias: operator.input(2).is_some() };
        self.sample_weights(operator);
        let result = self.emit.add_weighted(Op::Conv(conv), &[input], dtype)?;
        self.fused(operator, activation_slot, result)
    }

    pub(super) fn transposed_convolution(&mut self, operator: &Operator) -> ReadResult<TensorId> {
        let input = self.input(operator, 2)?;
        let ([out_channels, height, width, _], dtype) = self.weights(operator, 1)?;
        let mut window = window(operator.options, [height, width])?;
        let mut output_pad = [0; 2];
        // Several output sizes suit one input; the operator names the one it wants.
        let target = self.integers(operator, 0).unwrap_or_default();
        if let (&[_, rows, columns, _], &[_, out_rows, out_columns, _]) = (&self.emit.dims(input)[..], &target[..]) {
            let mut pads = [[0; 2]; 2];
            let mut plain_same = window.padding == Padding::Same;
            for (axis, (from, to)) in [(rows, size(out_rows)?), (columns, size(out_columns)?)].into_iter().enumerate() {
                let full = spread_size(from, window.kernel[axis], window.stride[axis], 1);
                (pads[axis], output_pad[axis]) = (Padding::halves(full.saturating_sub(to)), to.saturating_sub(full));
                plain_same &= to == from.saturating_mul(window.stride[axis]);
            }
            if plain_same || self.resized {
                output_pad = [0; 2];
            } else {
                window.padding = Padding::Explicit(pads);
            }
        }
        let conv = Conv { out_channels, window, groups: 1, bias: operator.input(3).is_some() };
        self.sample_weights(operator);
        let result = self.emit.add_weighted(Op::ConvTranspose { conv, output_pad }, &[input], dtype)?;
        self.fused(operator, 3, result)
    }

    pub(super) fn convolution_3d(&mut self, operator: &Operator) -> ReadResult<TensorId> {
        let (options, is_transposed) = (operator.options, operator.kind.ends_with("TRANSPOSE"));
        let input = self.input(operator, if is_transposed { 2 } else { 0 })?;
        let ([kernel @ .., outer, inner], dtype) = self.weights::<5>(operator, 1)?;
        let (in_channels, out_channels) = if is_transposed { (inner, outer) } else { (outer, inner) };
        let channels = self.emit.dims(input).last().copied().unwrap_or(1);
        if channels != in_channels {
            return Err(wrong_depth(in_channels, channels));
        }
        let triple = |slot, default| {
            pair(options, slot + 1, default)
                .and_then(|[height, width]| Ok([size(options.int(slot, default)?)?, height, width]))
        };
        let volume = Volume::new(kernel, triple(1, 0)?, triple(5, 1)?, options.flag(0)?.then_some([[0; 2]; 3]));
        let bias = operator.input(if is_transposed { 3 } else { 2 }).is_some();
        let conv = Conv { out_channels, window: volume.flat, groups: 1, bias };
        self.emit.type_weights(dtype);
        let result = self.emit.on_volume(input, |emit, input| match is_transposed {
            true => volume.spread(emit, input, conv, [0; 3]),
            false => volume.convolve(emit, input, conv),
        })?;
        self.fused(operator, 4, result)
    }

    /// SVDF: a dense layer, a depthwise one over its last results, and a sum of each `rank` of those.
    pub(super) fn filter_bank(&mut self, operator: &Operator) -> ReadResult<TensorId> {
        let input = self.input(operator, 0)?;
        let (([filters, depth], dtype), ([_, memory], time_dtype)) =
            (self.weights(operator, 1)?, self.weights(operator, 2)?);
        let (rank, dims) = (size(operator.options.int(0, 1)?)?.max(1), self.emit.dims(input));
        let &[batch, features] = &dims[..] else { return Err(wrong_depth(depth, Shape(dims).elements())) };
        if features != depth {
            return Err(wrong_depth(depth, features));
        }
        let newest = self.emit.dense(input, filters, false, dtype)?;
        let newest = self.emit.view(newest, &[batch, filters, 1, 1])?;
        let window = Window::new([1, memory], [1, 1], Padding::Explicit([[0, 0], [memory - 1, 0]]));
        let conv = Conv { out_channels: filters, window, groups: filters, bias: operator.input(3).is_some() };
        let mut result = self.emit.add_weighted(Op::Conv(conv), &[newest], time_dtype)?;
        if rank > 1 {
            let grouped = self.emit.view(result, &[batch, filters / rank, rank])?;
            result = self.emit.reduce(Reduce::Sum, grouped, &[2], false)?;
        }
        let result = self.emit.view(result, &[batch, filters / rank])?;
        self.fused(operator, 1, result)
    }

    pub(super) fn pool(&mut self, operator: &Operator, kind: PoolKind) -> ReadResult<TensorId> {
        let input = self.input(operator, 0)?;
        let window = window(operator.options, pair(operator.options, 3, 0)?)?;
        let result = self.emit.add(Op::Pool { kind, window, ceil: false }, &[input])?;
        self.fused(operator, 5, result)
    }

    pub(super) fn fully_connected(&mut self, operator: &Operator) -> ReadResult<TensorId> {
        let (mut input, weights) = (self.input(operator, 0)?, self.input(operator, 1)?);
        let [width, depth] = self.sizes_of(weights)?;
        let dims = Shape(self.emit.dims(input));
        let keeps_axes = operator.options.flag(2)?;
        // A resized map could divide into more rows by chance, which is not the network that was trained.
        let rows_are_whole = dims.last() == Some(&depth) || dims.first() == Some(&(dims.elements() / depth));
        let fits = dims.elements().is_multiple_of(depth) && (rows_are_whole || !self.resized);
        if !fits || (keeps_axes && dims.last() != Some(&depth)) {
            return Err(wrong_depth(depth, dims.last().copied().unwrap_or(1)));
        }
        if !keeps_axes {
            input = self.emit.view(input, &[dims.elements() / depth, depth])?;
        }
        let result = if self.emit.tensor(weights).is_constant() {
            self.sample_weights(operator);
            self.emit.dense(input, width, operator.input(2).is_some(), Some(self.emit.tensor(weights).dtype))?
        } else {
            let columns = self.emit.transpose_matrix(weights)?;
            let product = self.emit.matmul(input, columns)?;
            let bias = operator.input(2).map(|index| self.tensor(index)).transpose()?;
            bias.map_or(Ok(product), |bias| self.emit.binary(Binary::Add, product, bias))?
        };
        self.fused(operator, 0, result)
    }

    pub(super) fn batch_matmul(&mut self, operator: &Operator) -> ReadResult<TensorId> {
        let mut operands = [self.input(operator, 0)?, self.input(operator, 1)?];
        for (slot, operand) in (0..).zip(&mut operands) {
            if operator.options.flag(slot)? {
                *operand = self.emit.transpose_matrix(*operand)?;
            }
        }
        let [a, b] = operands;
        match self.emit.dims(b)[..] {
            [depth, width] if self.emit.tensor(b).is_constant() && self.emit.dims(a).last() == Some(&depth) => {
                self.emit.dense(a, width, false, Some(self.emit.tensor(b).dtype))
            }
            _ => self.emit.matmul(a, b),
        }
    }

    /// The fused LSTM and RNN operators, over a sequence or for one step.
    pub(super) fn recurrent(&mut self, operator: &Operator) -> ReadResult<Vec<TensorId>> {
        let (kind, options) = (operator.kind.as_str(), operator.options);
        let (time_major, merged) = match kind {
            "UNIDIRECTIONAL_SEQUENCE_LSTM" => (options.flag(3)?, true),
            "BIDIRECTIONAL_SEQUENCE_LSTM" => (options.byte_or(4, 1)? != 0, options.flag(3)?),
            "UNIDIRECTIONAL_SEQUENCE_RNN" => (options.flag(0)?, true),
            "BIDIRECTIONAL_SEQUENCE_RNN" => (options.flag(0)?, options.flag(2)?),
            _ => (false, true),
        };
        // An LSTM may lack its input gate, but never the forget gate's weights.
        let (cell, weights_place) = if kind.ends_with("LSTM") { (Cell::Lstm, 2) } else { (Cell::Rnn, 1) };
        let ([hidden, features], dtype) = self.weights(operator, weights_place)?;
        let input = self.input(operator, 0)?;
        let mut dims = self.emit.dims(input);
        let sequence = match dims[..] {
            [batch, depth] if depth == features => [batch, 1, depth],
            [steps, batch, depth] if depth == features && time_major => [batch, steps, depth],
            [batch, steps, depth] if depth == features => [batch, steps, depth],
            _ => return Err(wrong_depth(features, dims.last().copied().unwrap_or(1))),
        };
        let bidirectional = kind.starts_with("BI");
        let input = self.emit.view(input, &sequence)?;
        let op = Op::Recurrent { cell, hidden, sequences: true, bidirectional };
        let result = self.emit.add_weighted(op, &[input], dtype)?;
        dims.pop();
        dims.push(self.emit.dims(result)[2]);
        let mut result = self.emit.view(result, &dims)?;
        if cell == Cell::Lstm && operator.input(16).is_some() {
            let ([projected, _], dtype) = self.weights(operator, 16)?;
            self.emit.warn("an LSTM's projection is counted as a dense layer after it".into());
            result = self.emit.dense(result, projected << u8::from(bidirectional), false, dtype)?;
        }
        if merged { Ok(vec![result]) } else { self.emit.split(result, -1, vec![1, 1]) }
    }

    fn sample_weights(&mut self, operator: &Operator) {
        self.emit.sample_weights(
            operator.input(1).map(|index| self.frame.graph.tensors[index].sample()).unwrap_or_default(),
        );
    }

    pub(super) fn weights<const N: usize>(
        &mut self,
        operator: &Operator,
        place: usize,
    ) -> ReadResult<([u64; N], Option<DType>)> {
        let id = self.input(operator, place)?;
        if !self.emit.tensor(id).is_constant() {
            self.emit.warn("weights that are computed at run time are counted as stored".into());
        }
        Ok((self.sizes_of(id)?, Some(self.emit.tensor(id).dtype)))
    }

    fn sizes_of<const N: usize>(&self, weights: TensorId) -> ReadResult<[u64; N]> {
        let dims = Shape(self.emit.dims(weights));
        dims[..].try_into().map_err(|_| corrupt(format!("weights of {dims} should have {N} axes")))
    }
}

/// Padding and strides lead the options of every operator with a window.
fn window(options: Table, kernel: [u64; 2]) -> ReadResult<Window> {
    let padding = if options.flag(0)? { Padding::NONE } else { Padding::Same };
    Ok(Window::new(kernel, pair(options, 1, 0)?, padding))
}

/// `[height, width]` from a width in `slot` and a height in the next.
fn pair(options: Table, slot: u16, default: i32) -> ReadResult<[u64; 2]> {
    Ok([size(options.int(slot + 1, default)?)?, size(options.int(slot, default)?)?])
}

fn wrong_depth(expected: u64, found: u64) -> ReadError {
    ReadError::new(format!("its weights are for {expected} input features, but it is given {found}"))
        .remedy("these weights tie the model to one input size: check --input-shape, which is NHWC for TFLite")
}
