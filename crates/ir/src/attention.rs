//! Causal attention over a cache, and the counts that its mask gives.

use crate::{Shape, ShapeError};

/// Each token attends to itself and to those before it.
///
/// Its inputs are queries, keys and values, each `[batch, tokens, heads x width]`, and after the first token of a text
/// the keys and values of the past. The new ones are appended to those where they lie, so nothing is copied.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Attention {
    pub heads: u64,
    /// Heads of keys and values. Each serves an equal share of `heads`.
    pub kv_heads: u64,
    /// The most tokens that one attends to, itself included.
    pub window: Option<u64>,
}

/// The sizes of one attention node.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct AttentionSizes {
    pub batch: u64,
    pub tokens: u64,
    pub past_tokens: u64,
    /// Of one head.
    pub key_width: u64,
    pub value_width: u64,
    /// Pairs of a query and a key that the mask leaves, in one head of one text.
    pub pairs: u64,
}

impl Attention {
    /// The tokens of a text that the cache holds.
    pub fn cached(&self, tokens: u64) -> u64 {
        tokens.min(self.window.unwrap_or(u64::MAX))
    }

    /// The new keys that all tiles of `tile_tokens` queries need together. With tiles of one, these are the pairs.
    pub fn keys_read(&self, tokens: u64, tile_tokens: u64) -> u64 {
        let [tokens, size] = [tokens, tile_tokens].map(u128::from);
        let (tiles, reach) = (tokens.div_ceil(size), u128::from(self.window.unwrap_or(u64::MAX) - 1));
        let up_to_ends = size * tiles * (tiles - 1) / 2 + tokens;
        // From this tile on, the window has left the first keys behind.
        let first = (reach / size + 1).min(tiles);
        let behind = size * (first + tiles - 1) * (tiles - first) / 2 - reach * (tiles - first);
        u64::try_from(up_to_ends - behind).unwrap_or(u64::MAX)
    }

    /// Takes shapes that [`Attention::output_shape`] accepts.
    pub(crate) fn sizes(&self, inputs: &[&Shape]) -> AttentionSizes {
        let (batch, tokens) = (inputs[0][0], inputs[0][1]);
        let past_tokens = inputs.get(3).map_or(0, |past| past[1]);
        let of_text = |tokens| if tokens == 0 { 0 } else { self.keys_read(tokens, 1) };
        let pairs = match of_text(past_tokens + tokens) {
            u64::MAX => u64::MAX,
            all => all - of_text(past_tokens),
        };
        let [key_width, value_width] = [1, 2].map(|place| inputs[place][2] / self.kv_heads);
        AttentionSizes { batch, tokens, past_tokens, key_width, value_width, pairs }
    }

    pub(crate) fn output_shape(&self, inputs: &[&Shape]) -> Result<Shape, ShapeError> {
        let Self { heads, kv_heads, window } = *self;
        let refuse = |cause: String| Err(ShapeError(cause));
        if ![3, 5].contains(&inputs.len()) || inputs.iter().any(|shape| shape.len() != 3) {
            return refuse(
                "attention takes queries, keys, values and perhaps the past keys and values, each as batch x tokens x \
                 features"
                    .into(),
            );
        }
        let [query, key, value] = [inputs[0], inputs[1], inputs[2]];
        if heads == 0 || !heads.is_multiple_of(kv_heads) || window == Some(0) {
            return refuse(format!(
                "{kv_heads} heads of keys must divide {heads} of queries, and a window holds a token"
            ));
        }
        let divides = key[2].is_multiple_of(kv_heads) && value[2].is_multiple_of(kv_heads);
        let is_same_text = query[..2] == key[..2] && query[..2] == value[..2];
        if !(divides && is_same_text && (key[2] / kv_heads).checked_mul(heads) == Some(query[2])) {
            return refuse(format!("{query}, {key} and {value} do not suit {heads} heads and {kv_heads} of keys"));
        }
        if let [past_key, past_value] = inputs[3..]
            && [&past_key[..], &past_value[..]] != [[key[0], past_key[1], key[2]], [key[0], past_key[1], value[2]]]
        {
            return refuse(format!("{past_key} and {past_value} are not the past of {key} and {value}"));
        }
        Ok([query[0], query[1], (value[2] / kv_heads).saturating_mul(heads)].into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_read_equals_a_count_tile_by_tile() {
        for window in [None, Some(1), Some(2), Some(5), Some(40)] {
            let attention = Attention { heads: 1, kv_heads: 1, window };
            for (tokens, size) in (1..30).flat_map(|tokens| (1..=tokens).map(move |size| (tokens, size))) {
                let sees = |query: u64, key: u64| key <= query && query - key < window.unwrap_or(99);
                let of_tile = |start: u64| {
                    (0..tokens).filter(|&key| (start..tokens.min(start + size)).any(|query| sees(query, key))).count()
                };
                let counted: usize = (0..tokens).step_by(size as usize).map(of_tile).sum();
                assert_eq!(attention.keys_read(tokens, size), counted as u64, "{window:?} {tokens} {size}");
            }
        }
    }
}
