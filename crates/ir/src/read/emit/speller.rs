//! Lets the shared spellings add their nodes.

use super::Emitter;
use crate::read::spell::Speller;
use crate::read::{ReadError, ReadResult};
use crate::{DType, Op, Shape, TensorId};

impl Speller for Emitter {
    type Value = TensorId;
    type Error = ReadError;

    fn shape_of(&self, id: &TensorId) -> Shape {
        self.tensor(*id).shape.clone()
    }

    fn work(&mut self, op: Op, inputs: &[TensorId]) -> ReadResult<TensorId> {
        self.add(op, inputs)
    }

    fn arrange(&mut self, op: Op, inputs: &[TensorId]) -> ReadResult<TensorId> {
        if self.all_constant(inputs) {
            return Ok(self.fold(&op, inputs)?[0]);
        }
        let mut spec = self.spec(op, inputs, false);
        spec.sample.is_shared = self.is_repeat;
        Ok(self.builder.add(spec)?)
    }

    fn view_of(&mut self, id: TensorId, shape: &[u64]) -> ReadResult<TensorId> {
        self.view(id, shape)
    }

    fn product(&mut self, left: TensorId, right: TensorId) -> ReadResult<TensorId> {
        let stored = self.tensor(right);
        match stored.shape[..] {
            [depth, out_features] if stored.is_constant() && self.tensor(left).shape.last() == Some(&depth) => {
                self.add_weighted(Op::Dense { out_features, bias: false }, &[left], Some(stored.dtype))
            }
            _ => self.add(Op::MatMul, &[left, right]),
        }
    }

    fn stored_operand(&mut self, shape: &[u64], dtype: DType) -> ReadResult<TensorId> {
        let name = self.tensor_names.claim(&format!("{}/constant", self.layer.name));
        Ok(self.builder.constant(&name, shape.into(), dtype)?)
    }
}
