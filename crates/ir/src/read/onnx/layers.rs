//! Convolutions, pools, normalisations, reductions and recurrent layers.

use super::import::Value;
use super::lowering::{Lowered, Lowering, axes_of, invalid, sizes_of, unsupported};
use crate::limits::MAX_WINDOW;
use crate::{Binary, Cell, Conv, Norm, Op, Padding, PoolKind, Reduce, SliceAxis, Window};

impl<'a> Lowering<'_, 'a> {
    /// The first operand as a feature map: a sequence becomes one row.
    fn map_shape(&self) -> Lowered<[u64; 4]> {
        let shape = self.shape(&self.operand(0)?);
        match shape[..] {
            [batch, channels, length] => Ok([batch, channels, 1, length]),
            [batch, channels, height, width] => Ok([batch, channels, height, width]),
            [_, _, _, _, ..] => unsupported("the input has more than two spatial axes"),
            _ => invalid(format!("it needs batch, channel and spatial axes, not {shape}")),
        }
    }

    /// Emits an operator on feature maps, between views if the operand is a sequence.
    pub fn emit_on_map(&mut self, op: Op) -> Lowered<Value<'a>> {
        let input = self.operand(0)?;
        let is_sequence = self.shape(&input).len() == 3;
        let map = self.view(input, &self.map_shape()?)?;
        let result = self.emit(op, &[map])?;
        if is_sequence { self.adapt(Op::Reshape(vec![0, 0, -1]), result) } else { Ok(result) }
    }

    /// An attribute with a value per spatial axis.
    fn pair(&self, name: &str, default: u64) -> Lowered<[u64; 2]> {
        let values = self.node.attribute(name).map_or(&[][..], |attribute| &attribute.ints);
        match sizes_of(name, values)?[..] {
            [] => Ok([default; 2]),
            [width] => Ok([default, width]),
            [height, width] => Ok([height, width]),
            _ => invalid(format!("its '{name}' has more values than the input has spatial axes")),
        }
    }

    fn window(&self, kernel: [u64; 2]) -> Lowered<Window> {
        let pads = self.node.attribute("pads").map_or(&[][..], |attribute| &attribute.ints);
        let padding = match (self.node.text("auto_pad"), &sizes_of("pads", pads)?[..]) {
            // The side that takes the odd row does not change the cost.
            ("SAME_UPPER" | "SAME_LOWER", _) => Padding::Same,
            ("VALID", _) | (_, []) => Padding::NONE,
            (_, &[left, right]) => Padding::Explicit([[0, 0], [left, right]]),
            (_, &[top, left, bottom, right]) => Padding::Explicit([[top, bottom], [left, right]]),
            _ => return invalid("its 'pads' needs two values per spatial axis"),
        };
        Ok(Window { kernel, stride: self.pair("strides", 1)?, dilation: self.pair("dilations", 1)?, padding })
    }

    pub fn conv(&mut self) -> Lowered<Value<'a>> {
        let map = self.map_shape()?;
        let weights = self.weights(&self.operand(1)?)?;
        let (first, second, kernel) = match weights[..] {
            [first, second, width] => (first, second, [1, width]),
            [first, second, height, width] => (first, second, [height, width]),
            _ => return invalid(format!("its weights ({weights}) do not suit its input")),
        };
        let groups = sizes_of("group", &[self.node.int("group", 1)])?[0];
        let transposed = self.op_type == "ConvTranspose";
        let grouped = second.saturating_mul(groups);
        let (in_channels, out_channels) = if transposed { (first, grouped) } else { (grouped, first) };
        if in_channels != map[1] {
            return invalid(format!("its weights are for {in_channels} input channels, but it gets {}", map[1]));
        }
        let conv = Conv { out_channels, window: self.window(kernel)?, groups, bias: self.optional(2).is_some() };
        let result = self.emit_on_map(if transposed { self.conv_transpose(conv, map)? } else { Op::Conv(conv) })?;
        match self.optional(3) {
            Some(residual) => self.emit(Op::Binary(Binary::Add), &[result, residual]),
            None => Ok(result),
        }
    }

    fn conv_transpose(&self, mut conv: Conv, map: [u64; 4]) -> Lowered<Op> {
        let mut output_pad = self.pair("output_padding", 0)?;
        if self.node.attribute("output_shape").is_some() {
            let Window { kernel, stride, dilation, .. } = conv.window;
            if [kernel, stride, dilation].as_flattened().iter().any(|size| !(1..=MAX_WINDOW).contains(size)) {
                return invalid(format!("its kernel, strides and dilations must be from 1 to {MAX_WINDOW}"));
            }
            let wanted = self.pair("output_shape", 1)?;
            conv.window.padding = Padding::Explicit([0, 1].map(|axis| {
                let full = map[2 + axis].saturating_sub(1) * stride[axis] + conv.window.extent(axis);
                output_pad[axis] = wanted[axis].saturating_sub(full);
                let excess = full.saturating_sub(wanted[axis]);
                [excess - excess / 2, excess / 2]
            }));
        }
        Ok(Op::ConvTranspose { conv, output_pad })
    }

    pub fn pool(&mut self, kind: PoolKind) -> Lowered<Value<'a>> {
        self.map_shape()?;
        if self.node.outputs.get(1).is_some_and(|name| self.importer.needed.contains(name.as_str())) {
            return unsupported("its indices are used");
        }
        let window = self.window(self.pair("kernel_shape", 1)?)?;
        self.emit_on_map(Op::Pool { kind, window, ceil: self.node.flag("ceil_mode") })
    }

    pub fn global_pool(&mut self, kind: PoolKind) -> Lowered<Value<'a>> {
        self.emit_on_map(Op::GlobalPool(kind))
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

    /// Stored values among the operands from `first` on.
    fn parameters(&self, first: usize) -> u64 {
        (first..self.operands.len()).filter_map(|position| self.constant(position)).map(|c| c.shape.elements()).sum()
    }

    pub fn norm(&mut self, kind: Norm) -> Lowered<Value<'a>> {
        self.emit(Op::Norm { kind, parameters: self.parameters(1) }, &[self.operand(0)?])
    }

    /// A residual sum and its normalisation. The fourth output is the sum; the two between serve training.
    pub fn skip_norm(&mut self, kind: Norm) -> Lowered<Vec<Value<'a>>> {
        let sum = self.emit(Op::Binary(Binary::Add), &[self.operand(0)?, self.operand(1)?])?;
        let result = self.emit(Op::Norm { kind, parameters: self.parameters(2) }, std::slice::from_ref(&sum))?;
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
        let input = self.transposed(self.operand(0)?, swap)?;
        let recurrence = self.weights(&self.operand(2)?)?;
        let hidden = self.node.int("hidden_size", recurrence.last().map_or(0, |&size| size as i64));
        let hidden = sizes_of("hidden_size", &[hidden])?[0];
        let bidirectional = self.node.text("direction") == "bidirectional";
        let directions = 1 + i64::from(bidirectional);
        let sequences = self.node.outputs.first().is_some_and(|name| self.importer.needed.contains(name.as_str()));
        let result = self.emit(Op::Recurrent { cell, hidden, sequences, bidirectional }, &[input])?;
        let (mut all, mut last) = (result.clone(), result);
        if sequences {
            all = self.adapt(Op::Reshape(vec![0, 0, directions, -1]), all)?;
            all = self.transposed(all, if batch_first { &[0, 1, 2, 3] } else { &[1, 2, 0, 3] })?;
            last = self.adapt(Op::Slice(vec![SliceAxis { axis: 1, start: -1, end: i64::MAX, step: 1 }]), last)?;
        }
        let mut results = vec![all];
        for _ in 1..self.node.outputs.len().min(3) {
            let state = self.adapt(Op::Reshape(vec![0, directions, -1]), last.clone())?;
            results.push(self.transposed(state, swap)?);
        }
        Ok(results)
    }
}
