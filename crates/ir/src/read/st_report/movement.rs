//! Rows that move data and compute nothing: joins, pads, slices, look-ups, reshapes and transposes.

use super::kind::Kind;
use super::layers::Layer;
use super::lower::{Lowering, Operation};
use crate::read::ReadResult;
use crate::tensor::TO_NHWC;
use crate::{DType, Op, Padding, Shape, SliceAxis};

impl Lowering<'_> {
    pub fn concat(&mut self, place: usize) -> ReadResult<Operation> {
        let layer = &self.layers[place];
        let source = &self.layers[layer.inputs[0]];
        let operands = self.aligned_operands(place)?;
        let stacks = source.dims.len() < layer.dims.len() && source.kind != Kind::Constant;
        if stacks {
            self.require_own_size(layer)?;
        }
        let axis = match self.rank(operands[0]) {
            2 if stacks => 1,
            _ if stacks || source.kind != Kind::Constant && source.batch() != layer.batch() => 0,
            4 if source.map()[0] != layer.map()[0] => 2,
            4 if source.map()[1] != layer.map()[1] => 3,
            3 if source.channels() != layer.channels() => 2,
            _ => 1,
        };
        Ok((Op::Concat { axis }, operands))
    }

    /// The report gives the total for each axis. The odd one goes after, as TensorFlow puts it.
    pub fn pad(&mut self, place: usize) -> ReadResult<Operation> {
        let layer = &self.layers[place];
        let source = &self.layers[layer.inputs[0]];
        let split = |to: u64, from: u64| Padding::halves(to.saturating_sub(from));
        let [height, width] = [0, 1].map(|axis| split(layer.map()[axis], source.map()[axis]));
        let pads = vec![[0, 0], split(layer.channels(), source.channels()), height, width];
        let zeros = !layer.operator().contains("mirror");
        Ok((Op::Pad { pads, zeros }, vec![self.view(place, layer.inputs[0], 4)?]))
    }

    /// A second or later output of a row: another part of a split, or a state, which is one step of the sequence.
    pub fn further_output(&mut self, place: usize) -> ReadResult<Operation> {
        let row = self.layers[place].inputs[0];
        match (self.layers[row].kind, self.operands(&self.layers[row], false).next()) {
            (Kind::Slice, Some(whole)) => self.part(place, whole),
            (Kind::Recurrent(_), _) => self.part(place, row),
            _ => self.opaque(place),
        }
    }

    /// The layer at `place` as a part of `whole`. Where a slice starts is not given, and does not change its cost.
    pub fn part(&mut self, place: usize, whole: usize) -> ReadResult<Operation> {
        let (layer, source) = (&self.layers[place], &self.layers[whole]);
        let rank = source.dims.len();
        let shorten = |(axis, from, to): (usize, u64, u64)| {
            // What is cut off stays the same when the input is resized, unless just one step is taken.
            SliceAxis { axis, start: 0, end: if to == 1 { 1 } else { to as i64 - from as i64 }, step: 1 }
        };
        let axes = if rank == layer.dims.len() && changed_axes(source, layer).all(|(_, from, to)| to < from) {
            changed_axes(source, layer).map(shorten).collect()
        } else if source.elements() == layer.elements() {
            return Ok((reshape(layer), vec![self.value(whole)?]));
        } else {
            let times = source.elements() / layer.elements();
            let is_exact = source.elements().is_multiple_of(layer.elements());
            let dividing = (0..rank).filter(|&axis| is_exact && source.dims[axis].is_multiple_of(times));
            let Some(axis) = dividing.min_by_key(|&axis| source.dims[axis]) else { return self.opaque(place) };
            if source.dims[axis] != times || axis == 0 || axis + 1 == rank {
                self.require_own_size(layer)?;
            }
            vec![shorten((our_axis(axis, rank), source.dims[axis], source.dims[axis] / times))]
        };
        Ok((Op::Slice(axes), vec![self.view(place, whole, rank)?]))
    }

    /// The table and the indices are each computed or stored. A Keras embedding holds its table as parameters.
    pub fn gather(&mut self, place: usize) -> ReadResult<Operation> {
        let layer = &self.layers[place];
        let is_constant = |at: usize| self.layers[at].kind == Kind::Constant;
        match layer.inputs[..] {
            [indices] if layer.parameters > 0 && layer.elements() > self.layers[indices].elements() => {
                self.look_up(place, place, indices)
            }
            [table, indices] if is_constant(table) => self.look_up(place, table, indices),
            [table, indices] if !is_constant(indices) || self.layers[indices].elements() > 1 => {
                self.pick(place, table, indices)
            }
            [table] | [table, _] => self.part(place, table),
            _ => self.opaque(place),
        }
    }

    /// Rows of a stored table, which is a constant or else the layer's own parameters.
    fn look_up(&mut self, place: usize, table: usize, indices: usize) -> ReadResult<Operation> {
        let (layer, holder, count) = (&self.layers[place], &self.layers[table], self.layers[indices].elements());
        let (stored, name) = match table == place {
            true => (layer.parameters, format!("{}_table", self.names[place])),
            false => (holder.elements(), self.names[table].clone()),
        };
        let width = layer.elements() / count;
        if !layer.elements().is_multiple_of(count) || !stored.is_multiple_of(width) {
            return self.opaque(place);
        }
        if layer.dims.len() > 3 || width != layer.channels() {
            self.require_own_size(layer)?;
        }
        let table = self.builder.constant(&name, [stored / width, width].into(), self.table_type(layer, holder))?;
        Ok((Op::Gather { axis: 0 }, vec![table, self.view(place, indices, 2)?]))
    }

    /// Positions along one axis of a computed tensor.
    fn pick(&mut self, place: usize, table: usize, indices: usize) -> ReadResult<Operation> {
        let (layer, source, count) = (&self.layers[place], &self.layers[table], self.layers[indices].elements());
        let fits = |&axis: &usize| (source.elements() / source.dims[axis]).checked_mul(count) == Some(layer.elements());
        let likeliest = (0..source.dims.len()).filter(fits).min_by_key(|&axis| layer.dims.get(axis) != Some(&count));
        let Some(axis) = likeliest else { return self.opaque(place) };
        self.require_own_size(layer)?;
        let list = match self.layers[indices].kind {
            Kind::Constant => self.builder.constant(&self.names[indices], [count].into(), DType::Int32)?,
            _ => self.reshaped(place, indices, Op::Reshape(vec![-1]))?,
        };
        let rank = source.dims.len();
        Ok((Op::Gather { axis: our_axis(axis, rank) }, vec![self.view(place, table, rank)?, list]))
    }
}

pub(super) fn reshape(layer: &Layer) -> Op {
    match layer.dims[..] {
        [1, _] | [1, 1, 1, _] => Op::Reshape(vec![0, -1]),
        _ => Op::reshape_to(&Shape::from_channels_last(&layer.dims)),
    }
}

/// Our axis for one of the report's.
fn our_axis(axis: usize, rank: usize) -> usize {
    if rank == 4 { TO_NHWC[axis] } else { axis }
}

/// Each axis whose size differs, with its size before and after.
pub(super) fn changed_axes<'a>(source: &'a Layer, layer: &'a Layer) -> impl Iterator<Item = (usize, u64, u64)> + 'a {
    let sizes = source.dims.iter().zip(&layer.dims).enumerate().filter(|(_, (from, to))| from != to);
    sizes.map(|(axis, (&from, &to))| (our_axis(axis, layer.dims.len()), from, to))
}

/// The order that moves axes least, since equal sizes cannot be told apart.
pub(super) fn transpose(source: &Layer, layer: &Layer) -> Option<Op> {
    let (from, to) = (Shape::from_channels_last(&source.dims), Shape::from_channels_last(&layer.dims));
    let mut unused: Vec<usize> = (0..from.len()).collect();
    let take = |size: &u64| Some(unused.remove(unused.iter().position(|&axis| from[axis] == *size)?));
    let order: Vec<usize> = to.iter().map(take).collect::<Option<_>>()?;
    unused.is_empty().then_some(Op::Transpose(order))
}
