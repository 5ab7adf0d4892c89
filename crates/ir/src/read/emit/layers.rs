//! Layers that several formats have, spelled in our operators.

use super::{Emitter, Index, position};
use crate::read::{ReadError, ReadResult, spell};
use crate::tensor::product;
use crate::{AxisOrder, Binary, Conv, DType, Norm, Op, Shape, TensorId, Unary, Window};

/// Multi-head attention with its four projections.
pub(in crate::read) struct Attention {
    pub heads: u64,
    /// Features of one head's queries and keys, and of its values.
    pub key_width: u64,
    pub value_width: u64,
    pub out_features: u64,
    pub bias: bool,
    pub weights: Option<DType>,
}

impl Emitter {
    /// Goes behind a view, so that it stays next to the layer with which it may fuse.
    pub fn unary(&mut self, function: Unary, id: TensorId) -> ReadResult<TensorId> {
        let shape = self.tensor(id).shape.clone();
        let result = self.add(Op::Unary(function), &[self.behind_view(id)])?;
        self.view(result, &shape)
    }

    pub fn activate(&mut self, function: Option<Unary>, id: TensorId) -> ReadResult<TensorId> {
        function.map_or(Ok(id), |function| self.unary(function, id))
    }

    /// A binary operator whose second operand is a stored number.
    pub fn with_scalar(&mut self, function: Binary, id: TensorId) -> ReadResult<TensorId> {
        let scalar = self.operand(&[], id)?;
        self.binary(function, id, scalar)
    }

    /// An operator that stores values for each position along the file's `axis`.
    pub fn per_channel(&mut self, op: Op, id: TensorId, axis: i64) -> ReadResult<TensorId> {
        let (shape, axis) = (self.tensor(id).shape.clone(), self.axis(id, axis)?);
        let root = self.behind_view(id);
        let input = if self.rank(root) == 4 && self.tensor(root).shape[1] == shape[axis] {
            root
        } else if shape.len() != 4 && axis == shape.len() - 1 {
            id
        } else {
            self.view(id, &[product(&shape[..axis]), shape[axis], 1, product(&shape[axis + 1..])])?
        };
        let result = self.add(op, &[input])?;
        self.view(result, &shape)
    }

    /// A product of the file's last axis with stored weights. Over the channels of a map it is a 1x1 convolution.
    pub fn dense(&mut self, id: TensorId, width: u64, bias: bool, weights: Option<DType>) -> ReadResult<TensorId> {
        let op = if self.is_mapped(self.rank(id)) {
            Op::Conv(Conv { out_channels: width, window: Window::POINT, groups: 1, bias })
        } else {
            Op::Dense { out_features: width, bias }
        };
        self.add_weighted(op, &[id], weights)
    }

    /// A three-axis tensor as a feature map of height 1, for 1-D convolution and pooling.
    pub fn sequence_as_map(&mut self, id: TensorId) -> ReadResult<TensorId> {
        match (&self.dims(id)[..], self.order) {
            (&[batch, length, channels], AxisOrder::ChannelsLast)
            | (&[batch, channels, length], AxisOrder::ChannelsFirst) => self.view(id, &[batch, channels, 1, length]),
            (dims, _) => Err(ReadError::new(format!("a 1-D layer needs three axes, not {}", Shape::from(dims)))),
        }
    }

    /// The inverse of [`Self::sequence_as_map`].
    pub fn map_as_sequence(&mut self, id: TensorId) -> ReadResult<TensorId> {
        let mut dims = self.dims(id);
        dims.remove(position(if self.order == AxisOrder::ChannelsLast { 1 } else { 2 }, dims.len())?);
        self.view(id, &dims)
    }

    /// The last step of `[batch, steps, features]`, which also stands for a recurrent layer's final state.
    pub fn last_step(&mut self, sequence: TensorId) -> ReadResult<TensorId> {
        self.subscript(sequence, &[Index::ALL, Index::At(-1)])
    }

    pub fn norm(&mut self, kind: Norm, id: TensorId, parameters: u64) -> ReadResult<TensorId> {
        Ok(spell::norm(self, kind, (id, &[]), parameters)?[0])
    }

    /// Query, key and value are `[batch, tokens, features]`.
    pub fn attention(&mut self, layer: &Attention, operands: [TensorId; 3]) -> ReadResult<TensorId> {
        let mut heads = operands;
        for (id, width) in heads.iter_mut().zip([layer.key_width, layer.key_width, layer.value_width]) {
            let projected = self.dense(*id, layer.heads.saturating_mul(width), layer.bias, layer.weights)?;
            *id = spell::split_heads(self, projected, layer.heads)?;
        }
        let [mixed, _] = spell::attention(self, heads, None)?;
        let joined = spell::join_heads(self, mixed)?;
        self.dense(joined, layer.out_features, layer.bias, layer.weights)
    }
}
