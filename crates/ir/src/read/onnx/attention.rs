//! The fused operators of transformers, of the standard and of ONNX Runtime.

use super::importer::Value;
use super::lowering::{Lowered, Lowering, invalid, sizes_of, unsupported};
use crate::read::spell::{self, Speller};
use crate::{Binary, Conv, DType, Norm, Op, Padding, SliceAxis, Unary, Window};

impl<'a> Lowering<'_, 'a> {
    /// `[batch, heads, tokens, width]` from that, or from `[batch, tokens, features]`.
    fn by_head(&mut self, value: Value<'a>, heads: u64) -> Lowered<Value<'a>> {
        if self.shape(&value).len() == 4 { Ok(value) } else { spell::split_heads(self, value, heads) }
    }

    /// Returns the result, the keys and values with the past ones, and the scores.
    fn attend(
        &mut self,
        [query, key, value]: [Value<'a>; 3],
        [heads, groups]: [u64; 2],
        past: [Option<Value<'a>>; 2],
        mask: Option<Value<'a>>,
    ) -> Lowered<Vec<Value<'a>>> {
        let is_joined = self.shape(&query).len() == 3;
        let query = self.by_head(query, heads)?;
        let mut known = [self.by_head(key, groups)?, self.by_head(value, groups)?];
        for (new, past) in known.iter_mut().zip(past) {
            if let Some(past) = past.filter(|past| !self.shape(past).contains(&0)) {
                *new = self.emit(Op::Concat { axis: 2 }, &[past, new.clone()])?;
            }
        }
        let [key, value] = known;
        // A mask may be shorter than the keys, and is then padded.
        let mask = mask.filter(|mask| self.shape(mask).last() == self.shape(&key).get(2));
        let [result, scores] = spell::attention(self, [query, key.clone(), value.clone()], mask)?;
        let result = if is_joined { spell::join_heads(self, result)? } else { result };
        Ok(vec![result, key, value, scores])
    }

    fn three(&mut self, packed: Value<'a>, sizes: [u64; 3]) -> Lowered<[Value<'a>; 3]> {
        let parts = self.emit_many(Op::Split { axis: 2, sizes: sizes.into() }, &[packed])?;
        Ok([0, 1, 2].map(|place| parts[place].clone()))
    }

    /// `Attention` of the standard, and `FlexAttention`.
    pub fn attention(&mut self) -> Lowered<Vec<Value<'a>>> {
        let operands = [self.operand(0)?, self.operand(1)?, self.operand(2)?];
        let heads = [self.size("q_num_heads", 0)?, self.size("kv_num_heads", 0)?];
        if self.op_type == "FlexAttention" {
            return self.attend(operands, heads, [None, None], None);
        }
        self.attend(operands, heads, [self.optional(4), self.optional(5)], self.optional(3))
    }

    pub fn grouped_attention(&mut self) -> Lowered<Vec<Value<'a>>> {
        let [heads, groups] = [self.size("num_heads", 0)?, self.size("kv_num_heads", 0)?];
        let operands = match (self.optional(1), self.optional(2)) {
            (Some(key), Some(value)) => [self.operand(0)?, key, value],
            _ => self.three(self.operand(0)?, [heads, groups, groups])?,
        };
        self.attend(operands, [heads, groups], [self.optional(3), self.optional(4)], None)
    }

    pub fn multi_head_attention(&mut self) -> Lowered<Vec<Value<'a>>> {
        let (Some(key), Some(value)) = (self.optional(1), self.optional(2)) else {
            return unsupported("its keys and values are packed");
        };
        let (heads, past) = (self.size("num_heads", 0)?, [self.optional(6), self.optional(7)]);
        self.attend([self.operand(0)?, key, value], [heads; 2], past, self.optional(5))
    }

    /// `Attention` and `QAttention` of ONNX Runtime, which hold the three projections and pack the past in one value.
    pub fn projected_attention(&mut self) -> Lowered<Vec<Value<'a>>> {
        let is_quantised = self.node.op_type == "QAttention";
        let mut packed = self.multiply(self.operand(0)?, self.operand(1)?, self.optional(2))?;
        if is_quantised {
            packed = self.emit(Op::Convert(DType::Fp32), &[packed])?;
        }
        let sizes = sizes_of("qkv_hidden_sizes", self.node.ints("qkv_hidden_sizes"))?.try_into().unwrap_or([1; 3]);
        let (operands, heads) = (self.three(packed, sizes)?, self.size("num_heads", 0)?);
        let mut past = [None, None];
        if let Some(both) = self.optional(if is_quantised { 8 } else { 4 }).filter(|it| !self.shape(it).contains(&0)) {
            let halves = self.emit_many(Op::Split { axis: 0, sizes: vec![1, 1] }, std::slice::from_ref(&both))?;
            for (past, half) in past.iter_mut().zip(halves) {
                *past = Some(self.view(half, &self.shape(&both)[1..])?);
            }
        }
        let results = self.attend(operands, [heads; 2], past, self.optional(5).filter(|_| !is_quantised))?;
        let present = if self.is_needed(1) { Some(self.stack(&results[1..3], 0)?) } else { None };
        Ok([results[0].clone()].into_iter().chain(present).collect())
    }

    /// Each token adds an outer product to the state, and reads it with its query. A delta rule reads it once more.
    pub fn linear_attention(&mut self) -> Lowered<Vec<Value<'a>>> {
        let [heads, groups, own_value_heads] =
            ["q_num_heads", "kv_num_heads", "v_num_heads"].map(|name| self.size(name, 0));
        let (heads, groups, own_value_heads) = (heads?, groups?, own_value_heads?);
        let [value_heads, out_heads] = if own_value_heads > 0 { [own_value_heads; 2] } else { [groups, heads] };
        let query = spell::split_heads(self, self.operand(0)?, heads)?;
        let key = spell::split_heads(self, self.operand(1)?, groups)?;
        let value = spell::split_heads(self, self.operand(2)?, value_heads)?;
        let [query, key] = [(query, out_heads), (key, value_heads)].map(|(value, heads)| {
            let repeats = heads.div_ceil(self.shape(&value)[1]);
            if repeats > 1 { self.adapt(Op::Tile(vec![1, repeats, 1, 1]), value) } else { Ok(value) }
        });
        let (query, key) = (query?, key?);
        let columns = spell::transposed(self, key.clone(), &[0, 1, 3, 2])?;
        let mut state = self.emit(Op::MatMul, &[columns.clone(), value.clone()])?;
        if let Some(past) = self.optional(3) {
            state = self.emit(Op::Binary(Binary::Add), &[state, past])?;
        }
        let [batch, _, tokens, width] = self.shape(&query)[..] else { return invalid("its query has no tokens") };
        let rows = self.view(query, &[batch, value_heads, out_heads / value_heads * tokens, width])?;
        let read = self.emit(Op::MatMul, &[rows, state.clone()])?;
        let mut read = self.view(read, &[batch, out_heads, tokens, self.shape(&value)[3]])?;
        if self.node.text("update_rule").is_empty() || self.node.text("update_rule").ends_with("delta") {
            let recalled = self.emit(Op::MatMul, &[key, state.clone()])?;
            let recalled = self.adapt(Op::Tile(vec![1, out_heads / value_heads, 1, 1]), recalled)?;
            read = self.emit(Op::Binary(Binary::Sub), &[read, recalled])?;
        }
        let mut results = vec![spell::join_heads(self, read)?, state.clone()];
        if self.is_needed(2) {
            let each = self.view(state.clone(), &[&[batch, 1], &self.shape(&state)[1..]].concat())?;
            results.push(self.adapt(Op::Tile(vec![1, tokens, 1, 1, 1]), each)?);
        }
        Ok(results)
    }

    /// A depthwise convolution over the past state and the input. The new state is the end of those.
    pub fn causal_conv(&mut self) -> Lowered<Vec<Value<'a>>> {
        let input = self.operand(0)?;
        let (&[batch, channels, length], &[_, _, kernel @ (1..)]) = (&self.shape(&input)[..], &self.weights(1)?[..])
        else {
            return invalid("its input and weights need three axes");
        };
        let dilation = self.size("dilation", 1)?;
        let history = (kernel - 1).saturating_mul(dilation);
        let all = match self.optional(3).filter(|_| history > 0) {
            Some(past) if length == 0 => past,
            Some(past) => self.arrange(Op::Concat { axis: 2 }, &[past, input.clone()])?,
            None => self.adapt(Op::Pad { pads: vec![[0; 2], [0; 2], [history, 0]], zeros: true }, input.clone())?,
        };
        let last = SliceAxis { axis: 2, start: length as i64, end: i64::MAX, step: 1 };
        let state = self.adapt(Op::Slice(vec![last]), all.clone())?;
        if length == 0 {
            return Ok(vec![input, state]);
        }
        let window = Window { dilation: [1, dilation], ..Window::new([1, kernel], [1, 1], Padding::NONE) };
        let conv = Conv { out_channels: channels, window, groups: channels, bias: self.optional(2).is_some() };
        let map = self.view(all, &[batch, channels, 1, length + history])?;
        let mut result = self.emit(Op::Conv(conv), &[map])?;
        if matches!(self.node.text("activation"), "silu" | "swish") {
            result = self.emit(Op::Unary(Unary::Silu), &[result])?;
        }
        Ok(vec![self.view(result, &[batch, channels, length])?, state])
    }

    /// Word, position and segment embeddings, summed and normalised. Then come each item's length, and the sum.
    pub fn embed_and_norm(&mut self) -> Lowered<Vec<Value<'a>>> {
        let ids = self.operand(0)?;
        let tables: Vec<Value<'a>> = (2..5).filter_map(|position| self.optional(position)).collect();
        let rows = tables.into_iter().map(|table| self.emit(Op::Gather { axis: 0 }, &[table, ids.clone()]));
        let rows = rows.collect::<Lowered<Vec<_>>>()?;
        let Some((first, others)) = rows.split_first() else { return invalid("it has no table") };
        let parameters = self.parameters(5..7);
        let [result, sum] = spell::norm(self, Norm::Layer, (first.clone(), others), parameters)?;
        let batch = self.shape(&ids).first().copied().unwrap_or(1);
        Ok(vec![result, self.stored_operand(&[batch], DType::Int32)?, sum])
    }
}
