//! Lets the shared spellings add their nodes.

use super::constant::Constant;
use super::importer::Value;
use super::lowering::{Failure, Lowered, Lowering};
use crate::read::spell::Speller;
use crate::{DType, Op, Shape};

impl<'a> Speller for Lowering<'_, 'a> {
    type Value = Value<'a>;
    type Error = Failure;

    fn shape_of(&self, value: &Value<'a>) -> Shape {
        self.shape(value)
    }

    fn work(&mut self, op: Op, inputs: &[Value<'a>]) -> Lowered<Value<'a>> {
        self.emit(op, inputs)
    }

    fn arrange(&mut self, op: Op, inputs: &[Value<'a>]) -> Lowered<Value<'a>> {
        self.adapt_many(op, inputs)
    }

    fn view_of(&mut self, value: Value<'a>, shape: &[u64]) -> Lowered<Value<'a>> {
        self.view(value, shape)
    }

    fn product(&mut self, left: Value<'a>, right: Value<'a>) -> Lowered<Value<'a>> {
        self.multiply(left, right, None)
    }

    fn stored_operand(&mut self, shape: &[u64], dtype: DType) -> Lowered<Value<'a>> {
        Ok(self.stored(Constant::shaped(shape.into(), dtype)?))
    }
}
