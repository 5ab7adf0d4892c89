//! Convolutions, pools, normalisations, reductions and recurrent layers.

use std::ops::Range;

use super::importer::Value;
use super::lowering::{Lowered, Lowering, axes_of, invalid, sizes_of, unsupported};
use crate::infer::spread_size;
use crate::limits::MAX_WINDOW;
use crate::read::spell::{self, Volume};
use crate::tensor::product;
use crate::{Binary, Cell, Conv, Norm, Op, PoolKind, Reduce};

impl<'a> Lowering<'_, 'a> {
    /// The first operand's channels, and its depth, height and width: 1 for those that it lacks.
    fn volume(&self) -> Lowered<(u64, [u64; 3])> {
        let shape = self.shape(&self.operand(0)?);
        match shape[..] {
            [_, _, _, _, _, _, ..] => unsupported("the input has more than three spatial axes"),
            [_, channels, ref sides @ ..] if !sides.is_empty() => Ok((channels, padded(sides, 1))),
            _ => invalid(format!("it needs batch, channel and spatial axes, not {shape}")),
        }
    }

    fn has_depth(&self) -> Lowered<bool> {
        Ok(self.shape(&self.operand(0)?).len() == 5)
    }

    /// Emits an operator on feature maps, between views if the operand is a sequence.
    pub fn emit_on_map(&mut self, op: Op) -> Lowered<Value<'a>> {
        let input = self.operand(0)?;
        let [batch, channels, length] = self.shape(&input)[..] else { return self.emit(op, &[input]) };
        let map = self.view(input, &[batch, channels, 1, length])?;
        let result = self.emit(op, &[map])?;
        self.adapt(Op::Reshape(vec![0, 0, -1]), result)
    }

    /// An attribute with a value per spatial axis.
    fn triple(&self, name: &str, default: u64) -> Lowered<[u64; 3]> {
        match self.node.ints(name) {
            values if values.len() + 2 > self.shape(&self.operand(0)?).len() => {
                invalid(format!("its '{name}' has more values than the input has spatial axes"))
            }
            values => Ok(padded(&sizes_of(name, values)?, default)),
        }
    }

    /// `None` for "same" padding. The side that takes the odd row does not change the cost.
    fn pads(&self) -> Lowered<Option<[[u64; 2]; 3]>> {
        let pads = sizes_of("pads", self.node.ints("pads"))?;
        let (before, after) = pads.split_at(pads.len() / 2);
        match self.node.text("auto_pad") {
            "SAME_UPPER" | "SAME_LOWER" => Ok(None),
            "VALID" => Ok(Some([[0; 2]; 3])),
            _ if before.len() != after.len() || before.len() > 3 => {
                invalid("its 'pads' needs two values per spatial axis")
            }
            _ => Ok(Some([0, 1, 2].map(|axis| [padded(before, 0)[axis], padded(after, 0)[axis]]))),
        }
    }

    pub fn conv(&mut self) -> Lowered<Value<'a>> {
        let result = self.convolve(2)?;
        match self.optional(3) {
            Some(residual) => self.emit(Op::Binary(Binary::Add), &[result, residual]),
            None => Ok(result),
        }
    }

    /// The host samples the input at each offset, and the rest is a plain convolution.
    pub fn deformed_conv(&mut self) -> Lowered<Value<'a>> {
        let (input, offsets, window) = (self.operand(0)?, self.operand(2)?, self.shape(&self.operand(1)?));
        let (shape, dtype) = (self.shape(&input), self.dtype(&input));
        let steps = shape.elements().saturating_mul(product(window.get(2..).unwrap_or_default())).saturating_mul(4);
        self.operands[0] = self.opaque(&[input, offsets], vec![(shape, dtype)], Some(steps))?.pop();
        self.convolve(3)
    }

    fn convolve(&mut self, bias_position: usize) -> Lowered<Value<'a>> {
        let ((channels, sides), weights) = (self.volume()?, self.weights(1)?);
        let (first, second, kernel) = match weights[..] {
            [first, second, ref kernel @ ..] if weights.len() == self.shape(&self.operand(0)?).len() => {
                (first, second, padded(kernel, 1))
            }
            _ => return invalid(format!("its weights ({weights}) do not suit its input")),
        };
        let groups = self.size("group", 1)?;
        let transposed = self.op_type == "ConvTranspose";
        let grouped = second.saturating_mul(groups);
        let (in_channels, out_channels) = if transposed { (first, grouped) } else { (grouped, first) };
        if in_channels != channels {
            return invalid(format!("its weights are for {in_channels} input channels, but it gets {channels}"));
        }
        let (stride, dilation) = (self.triple("strides", 1)?, self.triple("dilations", 1)?);
        if [kernel, stride, dilation].as_flattened().iter().any(|size| !(1..=MAX_WINDOW).contains(size)) {
            return invalid(format!("its kernel, strides and dilations must be from 1 to {MAX_WINDOW}"));
        }
        let (mut pads, mut output_pad) = (self.pads()?, self.triple("output_padding", 0)?);
        if transposed && self.node.attribute("output_shape").is_some() {
            let wanted = self.triple("output_shape", 1)?;
            pads = Some([0, 1, 2].map(|axis| {
                let full = spread_size(sides[axis], kernel[axis], stride[axis], dilation[axis]);
                output_pad[axis] = wanted[axis].saturating_sub(full);
                let excess = full.saturating_sub(wanted[axis]);
                [excess - excess / 2, excess / 2]
            }));
        }
        let volume = Volume::new(kernel, stride, dilation, pads);
        let conv = Conv { out_channels, window: volume.flat, groups, bias: self.optional(bias_position).is_some() };
        match (self.has_depth()?, transposed) {
            (true, true) => volume.spread(self, self.operand(0)?, conv, output_pad),
            (true, false) => volume.convolve(self, self.operand(0)?, conv),
            (false, true) => self.emit_on_map(Op::ConvTranspose { conv, output_pad: [output_pad[1], output_pad[2]] }),
            (false, false) => self.emit_on_map(Op::Conv(conv)),
        }
    }

    pub fn pool(&mut self, kind: PoolKind) -> Lowered<Value<'a>> {
        self.volume()?;
        let [kernel, stride, dilation] = ["kernel_shape", "strides", "dilations"].map(|name| self.triple(name, 1));
        let (volume, ceil) = (Volume::new(kernel?, stride?, dilation?, self.pads()?), self.node.flag("ceil_mode"));
        match self.has_depth()? {
            true => volume.pool(self, self.operand(0)?, kind, ceil),
            false => self.emit_on_map(Op::Pool { kind, window: volume.flat, ceil }),
        }
    }

    pub fn global_pool(&mut self, kind: PoolKind) -> Lowered<Value<'a>> {
        let input = self.operand(0)?;
        let mut dims = self.shape(&input).0;
        if dims.len() <= 4 {
            return self.emit_on_map(Op::GlobalPool(kind));
        }
        let pooled = spell::global_pool(self, input, kind)?;
        dims[2..].fill(1);
        self.view(pooled, &dims)
    }

    pub fn batch_norm(&mut self) -> Lowered<Value<'a>> {
        let input = self.operand(0)?;
        let shape = self.shape(&input);
        match shape[..] {
            [_, _, _] => self.emit_on_map(Op::BatchNorm),
            [batch, channels, depth, _, _, ..] => {
                let map = self.adapt(Op::Reshape(vec![batch as i64, channels as i64, depth as i64, -1]), input)?;
                let result = self.emit(Op::BatchNorm, &[map])?;
                self.view(result, &shape)
            }
            _ => self.emit(Op::BatchNorm, &[input]),
        }
    }

    /// Stored values among these operands.
    pub fn parameters(&self, positions: Range<usize>) -> u64 {
        positions.filter_map(|position| self.constant(position)).map(|constant| constant.shape.elements()).sum()
    }

    pub fn norm(&mut self, kind: Norm) -> Lowered<Value<'a>> {
        let [result, _] = spell::norm(self, kind, (self.operand(0)?, &[]), self.parameters(1..3))?;
        Ok(result)
    }

    /// A residual sum and its normalisation. The fourth output is the sum; the two between serve training.
    pub fn skip_norm(&mut self, kind: Norm) -> Lowered<Vec<Value<'a>>> {
        let [result, sum] = spell::norm(self, kind, (self.operand(0)?, &[self.operand(1)?]), self.parameters(2..5))?;
        Ok(vec![result.clone(), result.clone(), result, sum])
    }

    pub fn reduce(&mut self, kind: Reduce) -> Lowered<Value<'a>> {
        let input = self.operand(0)?;
        let shape = self.shape(&input);
        let axes = match kind {
            Reduce::ArgMax => vec![self.node.int("axis", 0)],
            _ => self.integers("axes", 1)?.unwrap_or_default(),
        };
        let mut axes = match axes[..] {
            [] if self.node.flag("noop_with_empty_axes") => return self.emit(Op::reshape_to(&shape), &[input]),
            [] => (0..shape.len()).collect(),
            _ => axes_of(&axes, shape.len())?,
        };
        axes.sort_unstable();
        axes.dedup();
        self.emit(Op::Reduce { kind, axes, keep_dims: self.node.int("keepdims", 1) != 0 }, &[input])
    }

    /// Returns the sequence, the last hidden state, and the last cell state, which has the same shape.
    pub fn recurrent(&mut self, cell: Cell) -> Lowered<Vec<Value<'a>>> {
        let batch_first = self.node.flag("layout");
        let swap: &[usize] = if batch_first { &[0, 1, 2] } else { &[1, 0, 2] };
        let input = spell::transposed(self, self.operand(0)?, swap)?;
        let recurrence = self.weights(2)?;
        let hidden = self.size("hidden_size", recurrence.last().map_or(0, |&size| size as i64))?;
        let bidirectional = self.node.text("direction") == "bidirectional";
        let directions = 1 + i64::from(bidirectional);
        let sequences = self.is_needed(0);
        let result = self.emit(Op::Recurrent { cell, hidden, sequences, bidirectional }, &[input])?;
        let (mut all, mut last) = (result.clone(), result);
        if sequences {
            all = self.adapt(Op::Reshape(vec![0, 0, directions, -1]), all)?;
            all = spell::transposed(self, all, if batch_first { &[0, 1, 2, 3] } else { &[1, 2, 0, 3] })?;
            last = self.adapt(Op::last_token(), last)?;
        }
        let mut results = vec![all];
        for _ in 1..self.node.outputs.len().min(3) {
            let state = self.adapt(Op::Reshape(vec![0, directions, -1]), last.clone())?;
            results.push(spell::transposed(self, state, swap)?);
        }
        Ok(results)
    }
}

/// Values for the last of three axes, with `default` for the others.
fn padded(values: &[u64], default: u64) -> [u64; 3] {
    std::array::from_fn(|axis| (axis + values.len()).checked_sub(3).map_or(default, |place| values[place]))
}
