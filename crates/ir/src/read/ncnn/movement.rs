//! ncnn layers that rearrange data. The numbers are parameter ids.

use super::expression::evaluate;
use super::parse::Layer;
use super::{Import, UNSET, outermost_first, second};
use crate::read::emit::{Index, size, sizes};
use crate::read::{ReadError, ReadResult};
use crate::{Op, ResizeMode, ResizeTo, TensorId};

impl Import<'_> {
    pub(super) fn movement(&mut self, layer: &Layer, inputs: &[TensorId]) -> ReadResult<Option<TensorId>> {
        let input = inputs[0];
        match layer.kind {
            "Concat" => self.concat(layer, inputs),
            "Reshape" => self.reshape(layer, inputs),
            "Flatten" => self.emit.reshape(input, &[0, -1]),
            "Squeeze" => self.squeeze(layer, input),
            "ExpandDims" => self.expand_dims(layer, input),
            "Permute" => self.emit.transpose(input, &permutation(layer.int(0, 0), self.emit.rank(input) - 1)?),
            "ShuffleChannel" => self.shuffle_channels(layer, input),
            "PixelShuffle" => self.emit.add(Op::DepthToSpace { block: layer.size(0, 1)? }, &[input]),
            "Reorg" => self.reorg(layer.size(0, 1)?, input),
            "Flip" => self.emit.reverse(input, &self.axes(input, &layer.ints(0))?),
            "Crop" => self.crop(layer, inputs),
            "Padding" => self.pad(layer, input),
            "Interp" => self.interp(layer, inputs),
            "Tile" => self.tile(layer, input),
            _ => return Ok(None),
        }
        .map(Some)
    }

    fn expression(&self, layer: &Layer, id: u8, inputs: &[TensorId]) -> ReadResult<Option<Vec<i64>>> {
        let sizes = || Vec::from_iter(inputs.iter().map(|&id| self.named_sizes(id)));
        layer.text(id).map(|text| evaluate(text, &sizes())).transpose()
    }

    fn concat(&mut self, layer: &Layer, inputs: &[TensorId]) -> ReadResult<TensorId> {
        let batch = inputs.iter().map(|&id| self.emit.dims(id)[0]).max().unwrap_or(1);
        let mut parts = inputs.to_vec();
        for part in &mut parts {
            // A stored blob, such as a class token, joins every item of the batch.
            let dims = self.emit.dims(*part);
            if self.emit.tensor(*part).is_constant() && dims[0] != batch {
                *part = self.emit.operand(&[&[batch], &dims[1..]].concat(), *part)?;
            }
        }
        self.emit.concat(&parts, self.axis(inputs[0], layer.int(0, 0))? as i64)
    }

    fn reshape(&mut self, layer: &Layer, inputs: &[TensorId]) -> ReadResult<TensorId> {
        if layer.numbers(12).iter().chain(layer.numbers(13)).any(|axis| axis.abs() != -UNSET as f64) {
            self.emit.warn("its batch-axis settings are ignored".into());
        }
        let mut target = match self.expression(layer, 6, inputs)? {
            Some(innermost_first) => innermost_first.into_iter().rev().collect(),
            None => layer.blob_sizes(UNSET).ok_or_else(|| ReadError::new("it gives no shape"))?,
        };
        // 0 copies the input's axis of the same name.
        let copies = outermost_first(self.named_sizes(inputs[0]), target.len());
        target.iter_mut().zip(copies).filter(|(size, _)| **size == 0).for_each(|(size, copy)| *size = copy as i64);
        self.emit.reshape(inputs[0], &[vec![0], target].concat())
    }

    /// `[w, h, d, c]`, with 1 for an axis that the blob lacks.
    fn named_sizes(&self, id: TensorId) -> [u64; 4] {
        match self.emit.dims(id)[1..] {
            [w] => [w, 1, 1, 1],
            [h, w] => [w, h, 1, 1],
            [c, h, w] => [w, h, 1, c],
            [c, .., d, h, w] => [w, h, d, c],
            [] => [1; 4],
        }
    }

    /// Values for `[w, h, d, c]`, as a list for the blob's own axes after the batch.
    fn per_axis<T: Copy>(&self, id: TensorId, named: [T; 4]) -> Vec<T> {
        outermost_first(named, self.emit.rank(id) - 1)
    }

    fn squeeze(&mut self, layer: &Layer, input: TensorId) -> ReadResult<TensorId> {
        let mut axes = layer.ints(3);
        if axes.is_empty() {
            let flags = self.per_axis(input, [0, 1, 11, 2].map(|id| layer.flag(id)));
            axes = (0..).zip(flags).filter(|&(_, flag)| flag).map(|(axis, _)| axis).collect();
        }
        let squeezed = self.emit.squeeze(input, &self.axes(input, &axes)?)?;
        self.align_inner(squeezed, 2)
    }

    fn expand_dims(&mut self, layer: &Layer, input: TensorId) -> ReadResult<TensorId> {
        let (mut dims, mut axes) = (self.emit.dims(input), layer.ints(3));
        if axes.is_empty() {
            let flags = [0, 1, 11, 2].map(|id| layer.flag(id));
            let flags = outermost_first(flags, dims.len() - 1 + flags.iter().filter(|&&flag| flag).count());
            axes = (0..).zip(flags).filter(|&(_, flag)| flag).map(|(axis, _)| axis).collect();
        }
        let rank = (dims.len() - 1 + axes.len()) as i64;
        axes.iter_mut().filter(|axis| **axis < 0).for_each(|axis| *axis += rank);
        axes.sort_unstable();
        for axis in axes {
            if rank > 4 || !(0..dims.len() as i64).contains(&axis) {
                return Err(ReadError::new(format!("cannot add axis {axis} to make {rank} axes")));
            }
            dims.insert(axis as usize + 1, 1);
        }
        self.emit.reshape_to(input, &dims)
    }

    /// Rows and columns that fill no block are dropped.
    fn reorg(&mut self, block: u64, mut input: TensorId) -> ReadResult<TensorId> {
        let dims = self.emit.dims(input);
        if block > 0 && dims[2..].iter().any(|size| size % block != 0) {
            let whole = dims[2..].iter().map(|size| Index::between(0, Some((size - size % block) as i64)));
            input = self.emit.subscript(input, &Vec::from_iter([Index::Ellipsis].into_iter().chain(whole)))?;
        }
        self.emit.add(Op::SpaceToDepth { block }, &[input])
    }

    fn shuffle_channels(&mut self, layer: &Layer, input: TensorId) -> ReadResult<TensorId> {
        let (dims, group) = (self.emit.dims(input), layer.size(0, 1)?);
        if !dims[1].is_multiple_of(group) {
            return Err(ReadError::new(format!("{group} groups do not divide {} channels", dims[1])));
        }
        let grid = if layer.flag(1) { [dims[1] / group, group] } else { [group, dims[1] / group] };
        let grouped = self.emit.view(input, &[&dims[..1], &grid, &dims[2..]].concat())?;
        let order: Vec<i64> = [0, 2, 1].into_iter().chain(3..=dims.len() as i64).collect();
        let shuffled = self.emit.transpose(grouped, &order)?;
        self.emit.view(shuffled, &dims)
    }

    pub(super) fn slice(&mut self, layer: &Layer, input: TensorId) -> ReadResult<Vec<TensorId>> {
        let axis = self.axis(input, layer.int(1, 0))?;
        let (length, parts) = (self.emit.dims(input)[axis] as i64, layer.outputs.len());
        let (given, cuts) = (layer.ints(0), layer.ints(2));
        let (mut lengths, mut taken) = (Vec::new(), 0);
        for part in 0..parts {
            let next = match (cuts.get(part), given.get(part)) {
                (Some(&cut), _) => cut + if cut < 0 { length } else { 0 } - taken,
                (None, Some(&size)) if size != UNSET => size,
                _ => (length - taken) / (parts - part) as i64,
            };
            lengths.push(next);
            taken += next;
        }
        if taken > length {
            return Err(ReadError::new(format!("its parts add up to {taken}, but the axis has only {length}"))
                .remedy("fixed parts tie a model to one input size: check --input-shape"));
        }
        lengths.extend((taken < length).then_some(length - taken));
        self.emit.split(input, axis as i64, sizes(&lengths)?)
    }

    fn crop(&mut self, layer: &Layer, inputs: &[TensorId]) -> ReadResult<TensorId> {
        let input = inputs[0];
        let list = |expression_id, array_id| -> ReadResult<_> {
            Ok(self.expression(layer, expression_id, inputs)?.unwrap_or_else(|| layer.ints(array_id)))
        };
        let (starts, ends, axes) = (list(19, 9)?, list(20, 10)?, list(21, 11)?);
        let mut items = vec![Index::ALL; self.emit.rank(input)];
        if starts.is_empty() || ends.is_empty() {
            items.splice(1.., self.per_axis(input, self.crop_by_offsets(layer, inputs)));
        }
        for (place, (start, end)) in starts.into_iter().zip(ends).enumerate() {
            let axis = self.axis(input, axes.get(place).copied().unwrap_or(place as i64))?;
            items[axis] =
                Index::between(if start == UNSET { 0 } else { start }, (end != UNSET && end != 0).then_some(end));
        }
        self.emit.subscript(input, &items)
    }

    /// For `[w, h, d, c]`: an offset at each end, and a size that is stored or is that of a second input.
    fn crop_by_offsets(&self, layer: &Layer, inputs: &[TensorId]) -> [Index; 4] {
        let whole = self.named_sizes(inputs[0]);
        let ids = [(0, 3, 6), (1, 4, 7), (13, 14, 15), (2, 5, 8)];
        std::array::from_fn(|axis| {
            let (offset_id, size_id, end_offset_id) = ids[axis];
            let start = layer.int(offset_id, 0).max(0);
            let end = match (inputs.get(1), layer.int(size_id, 0)) {
                (Some(&like), _) if axis < 2 || self.emit.rank(like) >= 4 => {
                    start + self.named_sizes(like)[axis] as i64
                }
                (None, size @ 1..) => (start + size).min(whole[axis] as i64 - layer.int(end_offset_id, 0)),
                _ => whole[axis] as i64 - layer.int(end_offset_id, 0),
            };
            Index::between(start, Some(end.max(0)))
        })
    }

    fn pad(&mut self, layer: &Layer, input: TensorId) -> ReadResult<TensorId> {
        let sides = |before, after| Ok::<_, ReadError>([layer.size(before, 0)?, layer.size(after, 0)?]);
        // Front and behind are channels in three dimensions, and depth in four.
        let outer = sides(7, 8)?;
        let channels = if self.emit.rank(input) == 4 { outer } else { [0; 2] };
        let pads = self.per_axis(input, [sides(2, 3)?, sides(0, 1)?, outer, channels]);
        let zeros = !layer.flag(4) && layer.float(5, 0.0) == 0.0 && !layer.flag(6);
        self.emit.pad(input, &[vec![[0; 2]], pads].concat(), zeros)
    }

    fn interp(&mut self, layer: &Layer, inputs: &[TensorId]) -> ReadResult<TensorId> {
        let mode = match layer.int(0, 0) {
            2 => ResizeMode::Linear,
            3 => ResizeMode::Cubic,
            _ => ResizeMode::Nearest,
        };
        let dims = self.emit.dims(inputs[0]);
        let target = match self.expression(layer, 9, inputs)?.as_deref() {
            Some(&[width]) => [self.named_sizes(inputs[0])[1], size(width)?],
            Some(&[width, height, ..]) => [size(height)?, size(width)?],
            _ if layer.flag(5) => second(inputs).map(|like| [1, 0].map(|axis| self.named_sizes(like)[axis]))?,
            _ => [layer.size(3, 0)?, layer.size(4, 0)?],
        };
        // A 1-D blob is spread over a map, and a 2-D blob is resized along its width alone.
        let by_row = dims.len() == 3;
        let to = match target {
            [(1..), width @ (1..)] if by_row => ResizeTo::Size([1, width]),
            [(1..), (1..)] => ResizeTo::Size(target),
            _ => ResizeTo::Scale([if by_row { 1.0 } else { layer.float(1, 1.0) }, layer.float(2, 1.0)]),
        };
        let map = match dims[..] {
            [batch, channels] => self.emit.view(inputs[0], &[batch, channels, 1, 1])?,
            [_, _, _] => self.emit.sequence_as_map(inputs[0])?,
            _ => inputs[0],
        };
        let resized = self.emit.add(Op::Resize { mode, to }, &[map])?;
        if by_row { self.emit.map_as_sequence(resized) } else { Ok(resized) }
    }

    fn tile(&mut self, layer: &Layer, input: TensorId) -> ReadResult<TensorId> {
        let listed = sizes(&layer.ints(2))?;
        // The axis that a map gains is its depth, inside the channels.
        let input = match (self.emit.rank(input), listed.len()) {
            (4, 4) => self.emit.view(input, &self.emit.expanded(input, 2)?)?,
            _ => self.align_inner(input, listed.len() + 1)?,
        };
        let mut repeats = [vec![1; self.emit.rank(input) - listed.len()], listed].concat();
        if layer.numbers(2).is_empty() {
            repeats[self.axis(input, layer.int(0, 0))?] = layer.size(1, 1)?;
        }
        self.emit.tile(input, &repeats)
    }
}

/// ncnn numbers the orders of a blob's axes as a dictionary would, with the outermost axis as the first letter.
fn permutation(order_type: i64, rank: usize) -> ReadResult<Vec<i64>> {
    let mut orders: i64 = (1..=rank as i64).product();
    if !(0..orders).contains(&order_type) {
        return Err(ReadError::new(format!("a blob of {rank} axes has no order {order_type}")));
    }
    let mut unused: Vec<i64> = (1..=rank as i64).collect();
    let mut order = vec![0];
    while !unused.is_empty() {
        let block = orders / unused.len() as i64;
        order.push(unused.remove((order_type % orders / block) as usize));
        orders = block;
    }
    Ok(order)
}
