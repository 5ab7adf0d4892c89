//! ncnn layers that have weights or windows. The numbers are parameter ids.

use super::parse::Layer;
use super::{Import, UNSET, second};
use crate::infer::spread_size;
use crate::read::emit::{Attention, size};
use crate::read::{ReadError, ReadResult, spell};
use crate::tensor::product;
use crate::{Binary, Cell, Conv, DType, Op, Padding, PoolKind, Shape, TensorId, Unary, Window};

pub(super) const SAME_LOWER: i64 = -234;

impl Import<'_> {
    /// Plain, grouped and transposed convolutions in one or two dimensions.
    pub(super) fn convolution(&mut self, layer: &Layer, inputs: &[TensorId]) -> ReadResult<TensorId> {
        let transposed = layer.kind.starts_with("Deconv");
        let input = self.as_map(layer, inputs[0])?;
        let dims = self.emit.dims(input);
        let groups = if layer.kind.contains("DepthWise") { layer.size(7, 1)? } else { 1 };
        let window = window(layer)?;
        let mut conv = Conv { out_channels: layer.size(0, 0)?, window, groups, bias: layer.flag(5) };
        if layer.flag(if transposed { 28 } else { 19 }) {
            self.take_weights_from(second(inputs)?, &mut conv, transposed)?;
        } else {
            let per_channel = product(&[conv.out_channels / groups.max(1), window.area()]);
            self.check_weights(layer.size(6, 0)?, per_channel, dims[1])?;
        }
        let op = if transposed { transposed_convolution(layer, conv, [dims[2], dims[3]])? } else { Op::Conv(conv) };
        let result = self.emit.add_weighted(op, &[input], quantised(layer, 8))?;
        let result = self.emit.activate(fused_activation(layer), result)?;
        self.with_rank_of(inputs[0], result)
    }

    fn take_weights_from(&mut self, weights: TensorId, conv: &mut Conv, transposed: bool) -> ReadResult<()> {
        let (outer, inner, kernel) = match self.emit.dims(weights)[..] {
            [_, outer, inner, height, width] => (outer, inner, [height, width]),
            [_, outer, inner, width] => (outer, inner, [1, width]),
            _ => return Err(ReadError::new("its second input does not have the shape of weights")),
        };
        conv.out_channels = if transposed { inner.saturating_mul(conv.groups) } else { outer };
        conv.window.kernel = kernel;
        if !self.emit.tensor(weights).is_constant() {
            self.emit.warn("weights that are computed at run time are counted as stored".into());
        }
        Ok(())
    }

    /// The file stores no input width, but its weight count implies one.
    pub(super) fn check_weights(&self, stored: u64, per_feature: u64, features: u64) -> ReadResult<()> {
        if stored == 0 || per_feature == 0 || stored == per_feature.saturating_mul(features) {
            return Ok(());
        }
        let expected = stored as f64 / per_feature as f64;
        Err(ReadError::new(format!(
            "its {stored} weights are for {expected} input features, but it is given {features}"
        ))
        .remedy("check the input's size: --input-shape is batch x channels x height x width"))
    }

    pub(super) fn pooling(&mut self, layer: &Layer, blob: TensorId, kind: PoolKind) -> ReadResult<TensorId> {
        let input = self.as_map(layer, blob)?;
        let dims = self.emit.dims(input);
        let map = [dims[2], dims[3]];
        if layer.flag(4) {
            let pooled = self.emit.add(Op::GlobalPool(kind), &[input])?;
            return self.emit.view(pooled, &dims[..2]);
        }
        let op = if layer.flag(7) { adaptive_pool(layer, kind, map)? } else { sliding_pool(layer, kind, map)? };
        let pooled = self.emit.add(op, &[input])?;
        self.with_rank_of(blob, pooled)
    }

    /// The four-axis form in which a layer with a window sees a blob.
    fn as_map(&mut self, layer: &Layer, id: TensorId) -> ReadResult<TensorId> {
        match self.emit.dims(id)[..] {
            _ if layer.kind.ends_with("1D") => self.emit.sequence_as_map(id),
            [batch, channels] => self.emit.view(id, &[batch, channels, 1, 1]),
            [_, _, _, _] => Ok(id),
            ref dims => Err(ReadError::new(format!("it needs a feature map, not {}", Shape::from(dims)))
                .remedy("--input-shape is batch x channels x height x width")),
        }
    }

    /// The inverse of [`Self::as_map`].
    fn with_rank_of(&mut self, blob: TensorId, map: TensorId) -> ReadResult<TensorId> {
        match (self.emit.rank(blob), &self.emit.dims(map)[..]) {
            (2, &[batch, channels, 1, 1]) => self.emit.view(map, &[batch, channels]),
            (3, _) => self.emit.map_as_sequence(map),
            _ => Ok(map),
        }
    }

    pub(super) fn inner_product(&mut self, layer: &Layer, mut input: TensorId) -> ReadResult<TensorId> {
        let (width, stored, dims) = (layer.size(0, 0)?, layer.size(2, 0)?, self.emit.dims(input));
        let by_row = matches!(dims[..], [_, _, features] if features.saturating_mul(width) == stored);
        if !by_row {
            self.check_weights(stored, width, product(&dims[1..]))?;
            input = self.emit.view(input, &[dims[0], product(&dims[1..])])?;
        }
        let result = self.emit.dense(input, width, layer.flag(1), quantised(layer, 8))?;
        self.emit.activate(fused_activation(layer), result)
    }

    pub(super) fn gemm(&mut self, layer: &Layer, inputs: &[TensorId]) -> ReadResult<TensorId> {
        let [rows, columns, depth] = [layer.size(7, 0)?, layer.size(8, 0)?, layer.size(9, 0)?];
        let mut given = inputs.iter().copied();
        let mut matrix = |import: &mut Self, transposed: bool| {
            let id = given.next().ok_or_else(|| ReadError::new("it needs a second input"))?;
            let dims = import.emit.dims(id);
            let (batch, [leading @ .., last]) = (dims[0], &dims[1..]) else { return Ok(id) };
            let id = import.emit.view(id, &[batch, product(leading), *last])?;
            if transposed { import.emit.transpose_matrix(id) } else { Ok(id) }
        };
        let a =
            if layer.flag(4) { self.emit.operand(&[1, rows, depth], inputs[0])? } else { matrix(self, layer.flag(2))? };
        let stored_bias = layer.flag(6) && layer.int(10, 0) != -1;
        let mut result = if layer.flag(5) {
            self.check_weights(depth * columns, columns, self.emit.dims(a)[2])?;
            self.emit.dense(a, columns, stored_bias, quantised(layer, 18))?
        } else {
            let b = matrix(self, layer.flag(3))?;
            let result = self.emit.matmul(a, b)?;
            if stored_bias { self.emit.with_scalar(Binary::Add, result)? } else { result }
        };
        if let Some(addend) = given.next() {
            result = self.broadcast(Binary::Add, result, addend)?;
        }
        if layer.flag(14) {
            result = self.emit.transpose_matrix(result)?;
        }
        if layer.flag(11) { self.emit.view(result, &self.emit.expanded(result, 2)?) } else { Ok(result) }
    }

    pub(super) fn matmul(&mut self, layer: &Layer, a: TensorId, mut b: TensorId) -> ReadResult<TensorId> {
        let (a_is_vector, b_is_vector) = (self.emit.rank(a) == 2, self.emit.rank(b) == 2);
        if b_is_vector {
            b = self.emit.view(b, &self.emit.expanded(b, -1)?)?;
        } else if layer.flag(0) {
            b = self.emit.transpose_matrix(b)?;
        }
        let rank = self.emit.rank(a).max(self.emit.rank(b));
        let (a, b) = (self.align_inner(a, rank)?, self.align_inner(b, rank)?);
        let result = self.emit.matmul(a, b)?;
        let mut dims = self.emit.dims(result);
        if a_is_vector || b_is_vector {
            dims.remove(rank - if b_is_vector { 1 } else { 2 });
        }
        self.emit.view(result, &dims)
    }

    pub(super) fn attention(&mut self, layer: &Layer, inputs: &[TensorId]) -> ReadResult<TensorId> {
        // A mask and two cache blobs come last. Of the others, the last stands in for any that is missing.
        let extras = usize::from(layer.flag(5)) + 2 * usize::from(layer.flag(7));
        let last = inputs.len().saturating_sub(extras + 1);
        let (embedding, heads) = (layer.size(0, 0)?, layer.size(1, 1)?);
        if embedding == 0 || !embedding.is_multiple_of(heads) {
            return Err(ReadError::new(format!("{heads} heads do not divide an embedding of {embedding}")));
        }
        let out_features = self.emit.dims(inputs[0]).last().copied().unwrap_or(1);
        self.check_weights(layer.size(2, 0)?, embedding, out_features)?;
        let (width, weights) = (embedding / heads, quantised(layer, 18));
        let attention = Attention { heads, key_width: width, value_width: width, out_features, bias: true, weights };
        self.emit.attention(&attention, [0, 1, 2].map(|place| inputs[place.min(last)]))
    }

    /// The result, then the keys and values with any past ones, which follow the mask among the inputs.
    pub(super) fn scaled_attention(&mut self, layer: &Layer, inputs: &[TensorId]) -> ReadResult<Vec<TensorId>> {
        let &[query, mut key, mut value, ref rest @ ..] = inputs else {
            return Err(ReadError::new("it needs queries, keys and values"));
        };
        if let (true, &[.., past_key, past_value]) = (layer.flag(7), rest) {
            (key, value) = (self.emit.concat(&[past_key, key], 2)?, self.emit.concat(&[past_value, value], 2)?);
        }
        let mask = rest.first().filter(|_| layer.flag(5)).map(|&mask| self.align_inner(mask, 4)).transpose()?;
        let [result, _] = spell::attention(&mut self.emit, [query, key, value], mask)?;
        Ok(vec![result, key, value])
    }

    pub(super) fn einsum(&mut self, layer: &Layer, inputs: &[TensorId]) -> ReadResult<TensorId> {
        let equation: String = layer.ints(0).into_iter().map(|code| char::from(code as u8)).collect();
        // Each blob has a batch axis in front.
        let (operands, result) = equation.split_once("->").unwrap_or((&equation, ""));
        let result = self.emit.einsum(&format!("...{}->...{result}", operands.replace(',', ",...")), inputs)?;
        self.align_inner(result, 2)
    }

    pub(super) fn embed(&mut self, layer: &Layer, indices: TensorId) -> ReadResult<TensorId> {
        let dtype = quantised(layer, 18).unwrap_or(DType::Fp32);
        let table = self.emit.constant(layer.name, &[layer.size(1, 0)?, layer.size(0, 0)?], dtype)?;
        let dims = self.emit.dims(indices);
        let indices = self.emit.view(indices, &[dims[0], product(&dims[1..])])?;
        let rows = self.emit.gather(table, indices, 0)?;
        if dtype == DType::Fp32 { Ok(rows) } else { self.emit.add(Op::Convert(DType::Fp32), &[rows]) }
    }

    /// The sequence, then any final states, each of which is a step's worth of it.
    pub(super) fn recurrent(&mut self, layer: &Layer, input: TensorId) -> ReadResult<Vec<TensorId>> {
        let cell = layer.kind.parse().unwrap_or(Cell::Rnn);
        let (width, bidirectional) = (layer.size(0, 0)?, layer.int(2, 0) == 2);
        let (hidden, directions) = (layer.size(3, width as i64)?, 1 + u64::from(bidirectional));
        let op = Op::Recurrent { cell, hidden, sequences: true, bidirectional };
        let mut results = vec![self.emit.add_weighted(op, &[input], quantised(layer, 8))?];
        if hidden != width {
            self.emit.warn("an LSTM's projection is counted as a dense layer after it".into());
            results[0] = self.emit.dense(results[0], width * directions, false, None)?;
        }
        for _ in 1..layer.outputs.len().min(3) {
            let last = self.emit.last_step(results[0])?;
            results.push(self.emit.view(last, &[self.emit.dims(last)[0], directions, width])?);
        }
        Ok(results)
    }
}

fn quantised(layer: &Layer, id: u8) -> Option<DType> {
    layer.flag(id).then_some(DType::Int8)
}

pub(super) fn fused_activation(layer: &Layer) -> Option<Unary> {
    Some(match layer.int(9, 0) {
        1 => Unary::Relu,
        2 => Unary::LeakyRelu,
        3 if layer.float(10, 0.0) == 0.0 => Unary::Relu6,
        3 => Unary::Clip,
        4 => Unary::Sigmoid,
        5 => Unary::Mish,
        6 => Unary::HardSwish,
        _ => return None,
    })
}

pub(super) fn window(layer: &Layer) -> ReadResult<Window> {
    let is_same = [UNSET, SAME_LOWER].contains(&layer.int(4, 0));
    Ok(Window {
        kernel: pair(layer, 1, 11, 0)?,
        dilation: pair(layer, 2, 12, 1)?,
        stride: pair(layer, 3, 13, 1)?,
        padding: if is_same { Padding::Same } else { Padding::Explicit(explicit_pads(layer, [4, 15, 14, 16])?) },
    })
}

/// A kernel, stride or dilation. A 1-D layer has a width alone.
fn pair(layer: &Layer, width_id: u8, height_id: u8, default: i64) -> ReadResult<[u64; 2]> {
    let [height, width] = layer.pair(width_id, height_id, default)?;
    Ok([if layer.kind.ends_with("1D") { 1 } else { height }, width])
}

/// From the ids of left, right, top and bottom. Right and top default to left, and bottom to top.
fn explicit_pads(layer: &Layer, [left, right, top, bottom]: [u8; 4]) -> ReadResult<[[u64; 2]; 2]> {
    let default = layer.int(left, 0);
    let rows = [layer.size(top, default)?, layer.size(bottom, layer.int(top, default))?];
    Ok([if layer.kind.ends_with("1D") { [0; 2] } else { rows }, [layer.size(left, 0)?, layer.size(right, default)?]])
}

fn transposed_convolution(layer: &Layer, mut conv: Conv, map: [u64; 2]) -> ReadResult<Op> {
    let mut output_pad = layer.pair(18, 19, 0)?;
    let mut target = layer.pair(20, 21, 0)?;
    if layer.kind.ends_with("1D") {
        (output_pad[0], target[0]) = (0, 1);
    }
    // "Same" padding only says which side is cropped to an output size, if there is one.
    if conv.window.padding == Padding::Same {
        conv.window.padding = Padding::NONE;
    }
    if conv.window.padding == Padding::NONE && !target.contains(&0) {
        let Window { kernel, stride, dilation, .. } = conv.window;
        conv.window.padding = Padding::Explicit([0, 1].map(|axis| {
            let full = spread_size(map[axis], kernel[axis], stride[axis], dilation[axis]);
            Padding::halves(full.saturating_add(output_pad[axis]).saturating_sub(target[axis]))
        }));
    }
    Ok(Op::ConvTranspose { conv, output_pad })
}

fn sliding_pool(layer: &Layer, kind: PoolKind, map: [u64; 2]) -> ReadResult<Op> {
    let (kernel, stride, mode) = (pair(layer, 1, 11, 0)?, pair(layer, 2, 12, 1)?, layer.int(5, 0));
    if mode >= 2 {
        return Ok(Op::Pool { kind, window: Window::new(kernel, stride, Padding::Same), ceil: false });
    }
    let mut pads = explicit_pads(layer, [3, 14, 13, 15])?;
    let spare = [0, 1].map(|axis| (map[axis] + pads[axis][0] + pads[axis][1]).saturating_sub(kernel[axis]));
    let tail = [0, 1].map(|axis| to_whole_stride(spare[axis], stride[axis]));
    // Rounding up, ncnn keeps even a last window that lies wholly in the padding. Our `ceil` would drop it.
    let keeps_empty_window = mode == 0 && (0..2).any(|axis| spare[axis] + tail[axis] >= map[axis] + pads[axis][0]);
    if keeps_empty_window {
        (0..2).for_each(|axis| pads[axis][1] += tail[axis]);
    }
    let window = Window::new(kernel, stride, Padding::Explicit(pads));
    Ok(Op::Pool { kind, window, ceil: mode == 0 && !keeps_empty_window })
}

fn adaptive_pool(layer: &Layer, kind: PoolKind, map: [u64; 2]) -> ReadResult<Op> {
    let width = layer.int(8, 0);
    let wanted = [if layer.kind.ends_with("1D") { 1 } else { layer.int(18, width) }, width];
    if wanted == [1, 1] {
        return Ok(Op::GlobalPool(kind));
    }
    let mut window = Window::POINT;
    for axis in (0..2).filter(|&axis| wanted[axis] != UNSET) {
        let outputs = size(wanted[axis])?;
        if !(1..=map[axis]).contains(&outputs) {
            return Err(ReadError::new(format!("cannot pool a side of {} to {outputs}", map[axis])));
        }
        (window.kernel[axis], window.stride[axis]) = even_window(map[axis], outputs);
    }
    Ok(Op::Pool { kind, window, ceil: false })
}

/// The kernel and the stride that pool a side to so many outputs.
pub(super) fn even_window(side: u64, outputs: u64) -> (u64, u64) {
    let stride = side / outputs;
    (side - (outputs - 1) * stride, stride)
}

/// The padding that completes a last partial step.
pub(super) fn to_whole_stride(spare: u64, stride: u64) -> u64 {
    spare.checked_next_multiple_of(stride).map_or(0, |reach| reach - spare)
}
