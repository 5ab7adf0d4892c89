//! Operators with shapes and axes as the file writes them. In a channels-last file, four-axis tensors are mapped to
//! NCHW and others stay as they are. The mapping is notation, so it adds views and never a transpose.

use super::Emitter;
use crate::infer::{broadcast, reshape};
use crate::read::{ReadError, ReadResult, spell};
use crate::tensor::{TO_NCHW, TO_NHWC, product};
use crate::{AxisOrder, Binary, Op, Reduce, Shape, SliceAxis, TensorId};

/// One item of a Python subscript.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::read) enum Index {
    Range { start: Option<i64>, end: Option<i64>, step: i64 },
    At(i64),
    NewAxis,
    Ellipsis,
}

impl Index {
    pub const ALL: Self = Self::Range { start: Some(0), end: None, step: 1 };

    pub fn between(start: i64, end: Option<i64>) -> Self {
        Self::Range { start: Some(start), end, step: 1 }
    }

    /// All but so many at each end.
    pub fn cropped([before, after]: [u64; 2]) -> Self {
        Self::between(before as i64, (after > 0).then(|| -(after as i64)))
    }

    /// What this item takes from `axis`, if it takes anything.
    pub fn slice(self, axis: usize) -> Option<SliceAxis> {
        match self {
            Self::Range { start, end, step } => {
                let (first, last) = if step > 0 { (0, i64::MAX) } else { (-1, i64::MIN) };
                (step != 0).then(|| SliceAxis { axis, start: start.unwrap_or(first), end: end.unwrap_or(last), step })
            }
            Self::At(start) => {
                let end = if start == -1 { i64::MAX } else { start.saturating_add(1) };
                Some(SliceAxis { axis, start, end, step: 1 })
            }
            Self::NewAxis | Self::Ellipsis => None,
        }
    }
}

/// An axis counted from the front; a negative one counts from the back.
pub(in crate::read) fn position(axis: i64, rank: usize) -> ReadResult<usize> {
    let from_front = usize::try_from(if axis < 0 { axis + rank as i64 } else { axis }).ok();
    from_front
        .filter(|&axis| axis < rank)
        .ok_or_else(|| ReadError::new(format!("axis {axis} is not one of {rank} axes")))
}

impl Emitter {
    pub(super) fn is_mapped(&self, rank: usize) -> bool {
        rank == 4 && self.order == AxisOrder::ChannelsLast
    }

    /// Per-axis values in canonical order.
    pub fn canonical<T: Copy>(&self, values: &[T]) -> Vec<T> {
        if self.is_mapped(values.len()) { TO_NCHW.map(|axis| values[axis]).to_vec() } else { values.to_vec() }
    }

    /// A tensor's sizes as the file writes them.
    pub fn dims(&self, id: TensorId) -> Vec<u64> {
        let shape = &self.tensor(id).shape;
        if self.is_mapped(shape.len()) { shape.to_channels_last() } else { shape.to_vec() }
    }

    pub fn rank(&self, id: TensorId) -> usize {
        self.tensor(id).shape.len()
    }

    /// The canonical place of one of the file's axes.
    pub fn axis(&self, id: TensorId, axis: i64) -> ReadResult<usize> {
        let axis = position(axis, self.rank(id))?;
        Ok(if self.is_mapped(self.rank(id)) { TO_NHWC[axis] } else { axis })
    }

    pub fn view_as(&mut self, id: TensorId, dims: &[u64]) -> ReadResult<TensorId> {
        self.view(id, &self.canonical(dims))
    }

    /// A reshape that the file asks for. 0 copies a size, and -1 takes what is left.
    pub fn reshape(&mut self, id: TensorId, target: &[i64]) -> ReadResult<TensorId> {
        let dims = reshape(&Shape(self.dims(id)), target)?;
        self.reshape_to(id, &dims)
    }

    pub fn reshape_to(&mut self, id: TensorId, dims: &[u64]) -> ReadResult<TensorId> {
        self.add(Op::reshape_to(&self.canonical(dims)), &[self.behind_view(id)])
    }

    /// Drops those of `axes` that have size 1.
    pub fn squeeze(&mut self, id: TensorId, axes: &[i64]) -> ReadResult<TensorId> {
        let mut dims = self.dims(id);
        for &axis in axes {
            let axis = position(axis, dims.len())?;
            dims[axis] *= u64::from(dims[axis] != 1);
        }
        dims.retain(|&size| size != 0);
        self.reshape_to(id, &dims)
    }

    /// The tensor's sizes with a new axis of size 1.
    pub fn expanded(&self, id: TensorId, axis: i64) -> ReadResult<Vec<u64>> {
        let mut dims = self.dims(id);
        dims.insert(position(axis, dims.len() + 1)?, 1);
        Ok(dims)
    }

    pub fn transpose(&mut self, id: TensorId, order: &[i64]) -> ReadResult<TensorId> {
        let order = order.iter().map(|&axis| self.axis(id, axis)).collect::<ReadResult<Vec<_>>>()?;
        self.add(Op::Transpose(self.canonical(&order)), &[id])
    }

    /// Exchanges the last two axes.
    pub fn transpose_matrix(&mut self, id: TensorId) -> ReadResult<TensorId> {
        let order: Vec<i64> = (0..self.rank(id) as i64 - 2).chain([-1, -2]).collect();
        self.transpose(id, &order)
    }

    pub fn binary(&mut self, function: Binary, a: TensorId, b: TensorId) -> ReadResult<TensorId> {
        self.broadcasting(Op::Binary(function), &[a, b])
    }

    /// Combines any number of operands, two at a time.
    pub fn combine(&mut self, function: Binary, operands: &[TensorId]) -> ReadResult<TensorId> {
        let (&first, rest) = operands.split_first().ok_or_else(|| ReadError::new("it has no input"))?;
        rest.iter().try_fold(first, |total, &next| self.binary(function, total, next))
    }

    /// An element-wise operator whose operands align from the inside in the file's notation.
    pub fn broadcasting(&mut self, op: Op, operands: &[TensorId]) -> ReadResult<TensorId> {
        let rank = operands.iter().map(|&id| self.rank(id)).max().unwrap_or(0);
        let mut aligned = operands.to_vec();
        if operands.iter().any(|&id| self.is_mapped(self.rank(id))) {
            for id in &mut aligned {
                if self.rank(*id) > 0 {
                    *id = self.view_as(*id, &[vec![1; rank - self.rank(*id)], self.dims(*id)].concat())?;
                }
            }
        }
        self.add(op, &aligned)
    }

    pub fn softmax(&mut self, id: TensorId, axis: i64) -> ReadResult<TensorId> {
        self.add(Op::Softmax { axis: self.axis(id, axis)? }, &[id])
    }

    pub fn log_softmax(&mut self, id: TensorId, axis: i64) -> ReadResult<TensorId> {
        spell::log_softmax(self, id, self.axis(id, axis)?)
    }

    pub fn einsum(&mut self, equation: &str, operands: &[TensorId]) -> ReadResult<TensorId> {
        let operands = operands.iter().map(|&id| self.view(id, &self.dims(id))).collect::<ReadResult<Vec<_>>>()?;
        let result = spell::einsum(self, equation, &operands)?;
        self.view_as(result, &self.tensor(result).shape.clone())
    }

    /// Applies `layer`, which takes and gives `[batch, channels, depth, height, width]`.
    pub fn on_volume(
        &mut self,
        id: TensorId,
        layer: impl FnOnce(&mut Self, TensorId) -> ReadResult<TensorId>,
    ) -> ReadResult<TensorId> {
        if self.order == AxisOrder::ChannelsFirst || self.rank(id) != 5 {
            return layer(self, id);
        }
        let mut dims = self.dims(id);
        dims[1..].rotate_right(1);
        let volume = self.view(id, &dims)?;
        let result = layer(self, volume)?;
        let mut dims = self.dims(result);
        dims[1..].rotate_left(1);
        self.view(result, &dims)
    }

    pub fn reduce(&mut self, kind: Reduce, id: TensorId, axes: &[i64], keep_dims: bool) -> ReadResult<TensorId> {
        let mut dims = self.dims(id);
        let mut canonical = Vec::new();
        for &axis in axes {
            dims[position(axis, self.rank(id))?] = u64::from(keep_dims);
            canonical.push(self.axis(id, axis)?);
        }
        dims.retain(|&size| size != 0);
        canonical.sort_unstable();
        canonical.dedup();
        let reduced = self.add(Op::Reduce { kind, axes: canonical, keep_dims }, &[id])?;
        self.view_as(reduced, &dims)
    }

    pub fn concat(&mut self, parts: &[TensorId], axis: i64) -> ReadResult<TensorId> {
        let &first = parts.first().ok_or_else(|| ReadError::new("it has no input"))?;
        self.add(Op::Concat { axis: self.axis(first, axis)? }, parts)
    }

    /// Joins tensors along a new axis.
    pub fn stack(&mut self, parts: &[TensorId], axis: i64) -> ReadResult<TensorId> {
        let expand = |&id: &TensorId| self.view_as(id, &self.expanded(id, axis)?);
        let parts = parts.iter().map(expand).collect::<ReadResult<Vec<_>>>()?;
        self.concat(&parts, axis)
    }

    pub fn split(&mut self, id: TensorId, axis: i64, sizes: Vec<u64>) -> ReadResult<Vec<TensorId>> {
        self.add_many(Op::Split { axis: self.axis(id, axis)?, sizes }, &[id])
    }

    /// `[before, after]` for each of the file's axes.
    pub fn pad(&mut self, id: TensorId, pads: &[[u64; 2]], zeros: bool) -> ReadResult<TensorId> {
        self.add(Op::Pad { pads: self.canonical(pads), zeros }, &[id])
    }

    pub fn tile(&mut self, id: TensorId, repeats: &[u64]) -> ReadResult<TensorId> {
        self.add(Op::Tile(self.canonical(repeats)), &[id])
    }

    /// `id[items]`, as in Python.
    pub fn subscript(&mut self, id: TensorId, items: &[Index]) -> ReadResult<TensorId> {
        let (dims, slices) = self.subscripted(id, items)?;
        if slices.is_empty() {
            return self.reshape_to(id, &dims);
        }
        let sliced = self.add(Op::Slice(slices), &[id])?;
        self.view_as(sliced, &dims)
    }

    pub fn reverse(&mut self, id: TensorId, axes: &[i64]) -> ReadResult<TensorId> {
        let mut items = vec![Index::ALL; self.rank(id)];
        for &axis in axes {
            items[position(axis, self.rank(id))?] = Index::Range { start: None, end: None, step: -1 };
        }
        self.subscript(id, &items)
    }

    /// The sizes of `id[items]`, and the slices that give it.
    pub fn subscripted(&self, id: TensorId, items: &[Index]) -> ReadResult<(Vec<u64>, Vec<SliceAxis>)> {
        let input = self.dims(id);
        let addressed = items.iter().filter(|item| !matches!(item, Index::NewAxis | Index::Ellipsis)).count();
        let unsuitable = || ReadError::new(format!("its slice does not suit the input {}", Shape::from(&input[..])));
        let mut skipped = input.len().checked_sub(addressed).ok_or_else(unsuitable)?;
        let (mut axis, mut dims, mut slices) = (0, Vec::new(), Vec::new());
        for &item in items {
            match item {
                Index::NewAxis => dims.push(1),
                Index::Ellipsis => {
                    dims.extend(&input[axis..axis + skipped]);
                    axis += std::mem::take(&mut skipped);
                }
                Index::Range { .. } | Index::At(_) => {
                    let slice = item.slice(self.axis(id, axis as i64)?).ok_or_else(unsuitable)?;
                    let taken = slice.span(input[axis]).1;
                    dims.extend(matches!(item, Index::Range { .. }).then_some(taken));
                    slices.extend((taken != input[axis] || slice.step < 0).then_some(slice));
                    axis += 1;
                }
            }
        }
        dims.extend(&input[axis..]);
        Ok((dims, slices))
    }

    pub fn gather(&mut self, data: TensorId, indices: TensorId, axis: i64) -> ReadResult<TensorId> {
        let mut dims = self.dims(data);
        let place = position(axis, dims.len())?;
        dims.splice(place..=place, self.dims(indices));
        let gathered = self.add(Op::Gather { axis: self.axis(data, axis)? }, &[data, indices])?;
        self.view_as(gathered, &dims)
    }

    /// A product over the file's last two axes.
    pub fn matmul(&mut self, a: TensorId, b: TensorId) -> ReadResult<TensorId> {
        let (left, right) = (self.dims(a), self.dims(b));
        let mapped = self.is_mapped(left.len()) || self.is_mapped(right.len());
        let (true, [left_batch @ .., m, k], [right_batch @ .., depth, n]) = (mapped, &left[..], &right[..]) else {
            return self.add(Op::MatMul, &[a, b]);
        };
        // With four axes the matrices would not be innermost, so the product is taken with three, or else five.
        let batch = broadcast(left_batch, right_batch)?;
        let merges = [left_batch, right_batch].iter().all(|own| [1, batch.elements()].contains(&product(own)));
        let leading = |own: &[u64]| match merges {
            true => vec![product(own)],
            false => [&vec![1; 3_usize.saturating_sub(own.len())], own].concat(),
        };
        let a = self.view(a, &[leading(left_batch), vec![*m, *k]].concat())?;
        let b = self.view(b, &[leading(right_batch), vec![*depth, *n]].concat())?;
        let result = self.add(Op::MatMul, &[a, b])?;
        self.view_as(result, &[&batch[..], &[*m, *n]].concat())
    }
}
