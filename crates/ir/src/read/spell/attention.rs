//! Attention, as two matrix products around a softmax.

use super::{Speller, Spelt, refuse, transposed};
use crate::{Binary, Op};

/// `[batch, tokens, features]` as `[batch, heads, tokens, width]`.
pub fn split_heads<S: Speller>(reader: &mut S, value: S::Value, heads: u64) -> Spelt<S> {
    let shape = reader.shape_of(&value);
    let [batch, tokens, features] = shape[..] else {
        return refuse(format!("attention needs batch x tokens x features, not {shape}"));
    };
    if heads == 0 || !features.is_multiple_of(heads) {
        return refuse(format!("{heads} heads do not divide {features} features"));
    }
    let by_token = reader.view_of(value, &[batch, tokens, heads, features / heads])?;
    transposed(reader, by_token, &[0, 2, 1, 3])
}

/// The inverse of [`split_heads`].
pub fn join_heads<S: Speller>(reader: &mut S, value: S::Value) -> Spelt<S> {
    let by_token = transposed(reader, value, &[0, 2, 1, 3])?;
    let shape = reader.shape_of(&by_token);
    reader.view_of(by_token, &[shape[0], shape[1], shape[2] * shape[3]])
}

/// The result and the scores. Each operand is `[batch, heads, tokens, width]`, and keys and values may have fewer heads.
pub fn attention<S: Speller>(
    reader: &mut S,
    [query, key, value]: [S::Value; 3],
    mask: Option<S::Value>,
) -> Result<[S::Value; 2], S::Error> {
    let shapes = [&query, &key, &value].map(|operand| reader.shape_of(operand));
    let (&[batch, heads, tokens, width], &[_, groups @ (1..), known, _], &[_, _, _, value_width]) =
        (&shapes[0][..], &shapes[1][..], &shapes[2][..])
    else {
        let [query, key, value] = shapes;
        return refuse(format!("attention needs batch x heads x tokens x width, not {query}, {key} and {value}"));
    };
    if !heads.is_multiple_of(groups) {
        return refuse(format!("{groups} heads of keys do not divide {heads} of queries"));
    }
    // Heads that share their keys are one tall product.
    let rows = (heads / groups).saturating_mul(tokens);
    let query = reader.view_of(query, &[batch, groups, rows, width])?;
    let key = transposed(reader, key, &[0, 1, 3, 2])?;
    let scores = reader.work(Op::MatMul, &[query, key])?;
    let mut scores = reader.view_of(scores, &[batch, heads, tokens, known])?;
    if let Some(mask) = mask {
        scores = reader.work(Op::Binary(Binary::Add), &[scores, mask])?;
    }
    let shares = reader.work(Op::Softmax { axis: 3 }, std::slice::from_ref(&scores))?;
    let shares = reader.view_of(shares, &[batch, groups, rows, known])?;
    let mixed = reader.work(Op::MatMul, &[shares, value])?;
    Ok([reader.view_of(mixed, &[batch, heads, tokens, value_width])?, scores])
}
