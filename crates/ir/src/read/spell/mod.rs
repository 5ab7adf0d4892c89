//! Operators that are spelled as several of ours. Every reader lowers them here, so one network gives one graph.
//!
//! Shapes and axes are taken as they stand, whatever order the file writes.

mod attention;
mod einsum;
mod volume;

pub(super) use attention::{attention, join_heads, split_heads};
pub(super) use einsum::einsum;
pub(super) use volume::{Volume, global_pool, resize_axes};

use crate::{Binary, DType, Norm, Op, Shape, ShapeError, Unary};

/// A reader's way to add nodes for the layer that it is reading.
pub(super) trait Speller {
    type Value: Clone;
    type Error: From<ShapeError>;

    fn shape_of(&self, value: &Self::Value) -> Shape;

    /// Adds a node that does the layer's work, or a part of it. The first bears the layer's name.
    fn work(&mut self, op: Op, inputs: &[Self::Value]) -> Spelt<Self>;

    /// Adds a node that only brings an operand or a result into shape.
    fn arrange(&mut self, op: Op, inputs: &[Self::Value]) -> Spelt<Self>;

    fn view_of(&mut self, value: Self::Value, shape: &[u64]) -> Spelt<Self>;

    /// A matrix product, which is a dense layer if the right side is a stored matrix.
    fn product(&mut self, left: Self::Value, right: Self::Value) -> Spelt<Self>;

    fn stored_operand(&mut self, shape: &[u64], dtype: DType) -> Spelt<Self>;
}

pub(super) type Spelt<S> = Result<<S as Speller>::Value, <S as Speller>::Error>;

fn refuse<T, E: From<ShapeError>>(cause: String) -> Result<T, E> {
    Err(ShapeError(cause).into())
}

pub(super) fn transposed<S: Speller>(reader: &mut S, value: S::Value, order: &[usize]) -> Spelt<S> {
    if order.is_sorted() { Ok(value) } else { reader.arrange(Op::Transpose(order.to_vec()), &[value]) }
}

pub(super) fn log_softmax<S: Speller>(reader: &mut S, input: S::Value, axis: usize) -> Spelt<S> {
    let shares = reader.work(Op::Softmax { axis }, &[input])?;
    reader.work(Op::Unary(Unary::Log), &[shares])
}

/// `function(gate) x value`: GLU, SwiGLU and their kin.
pub(super) fn gated<S: Speller>(reader: &mut S, function: Unary, gate: S::Value, value: S::Value) -> Spelt<S> {
    let gate = reader.work(Op::Unary(function), &[gate])?;
    reader.work(Op::Binary(Binary::Mul), &[value, gate])
}

/// The norm of a sum of terms, and that sum. `parameters` counts the stored scales and shifts.
pub(super) fn norm<S: Speller>(
    reader: &mut S,
    kind: Norm,
    (first, others): (S::Value, &[S::Value]),
    parameters: u64,
) -> Result<[S::Value; 2], S::Error> {
    let add = |sum, term: &S::Value| reader.work(Op::Binary(Binary::Add), &[sum, term.clone()]);
    let sum = others.iter().try_fold(first, add)?;
    Ok([reader.work(Op::Norm { kind, parameters }, std::slice::from_ref(&sum))?, sum])
}

/// The result's shape where the last axis of `indices` addresses axes of `data`, after `batch_axes` that they share.
pub(super) fn gathered_shape(data: &[u64], indices: &[u64], batch_axes: usize) -> Result<Vec<u64>, ShapeError> {
    let parts = indices.split_last().and_then(|(&depth, leading)| {
        Some([leading, data.get(batch_axes.checked_add(depth.try_into().ok()?)?..)?].concat())
    });
    parts.ok_or_else(|| ShapeError(format!("indices of {} do not suit {}", Shape::from(indices), Shape::from(data))))
}

/// Steps of a fast Fourier transform, or of a sort, for each value of a sequence of this length.
pub(super) fn log_steps(length: u64) -> u64 {
    u64::from(length.max(2).ilog2())
}
