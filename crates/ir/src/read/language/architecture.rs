//! What a family and its settings come to: the sizes of a decoder, and what each of its layers has.

use serde_json::Value;

use super::families::{Biases, Family, Windows};
use super::sizes::Sizes;
use crate::limits::MAX_LAYERS;
use crate::read::{ReadError, ReadResult};
use crate::{Attention, Unary};

/// Without a window, and with one.
pub(super) const LAYER_TYPES: [&str; 2] = ["full_attention", "sliding_attention"];

pub(super) struct Architecture {
    pub family: Family,
    pub vocabulary: u64,
    pub hidden: u64,
    pub head_width: u64,
    pub context_tokens: u64,
    pub activation: Unary,
    pub input_biases: bool,
    pub output_bias: bool,
    pub mlp_biases: bool,
    pub is_tied: bool,
    /// Whether its logits pass through a tanh.
    pub caps_logits: bool,
    pub layers: Vec<Layer>,
}

#[derive(Clone, Copy)]
pub(super) struct Layer {
    pub attention: Attention,
    /// The width of its feed-forward layers, or of each expert's.
    pub intermediate: u64,
    pub experts: Option<Experts>,
}

#[derive(Clone, Copy)]
pub(super) struct Experts {
    pub count: u64,
    /// By each token.
    pub chosen: u64,
}

impl Architecture {
    pub fn new(family: Family, sizes: &Sizes<'_>) -> ReadResult<Self> {
        let (hidden, heads) = (sizes.require("hidden_size")?, sizes.require("num_attention_heads")?);
        let head_width = match sizes.size("head_dim")? {
            Some(width) => width,
            None if hidden.is_multiple_of(heads) => hidden / heads,
            None => {
                return Err(ReadError::new(format!("{heads} heads do not divide a hidden size of {hidden}"))
                    .remedy("correct one of them, or give head_dim"));
            }
        };
        let is_listed = matches!(family.biases, Biases::Attention | Biases::AttentionAndMlp);
        let output_bias = family.biases == Biases::All || is_listed && sizes.flag("attention_bias")?;
        Ok(Self {
            family,
            vocabulary: sizes.require("vocab_size")?,
            hidden,
            head_width,
            context_tokens: sizes.require("max_position_embeddings")?,
            activation: activation(sizes)?,
            input_biases: output_bias || family.biases == Biases::QueriesKeysAndValues,
            output_bias,
            mlp_biases: family.biases == Biases::All
                || family.biases == Biases::AttentionAndMlp && sizes.flag("mlp_bias")?,
            is_tied: sizes.flag("tie_word_embeddings")?,
            caps_logits: sizes.get("final_logit_softcapping", "a number", Value::as_f64)?.is_some(),
            layers: layers(family, sizes, [hidden, heads])?,
        })
    }

    /// For `inspect`.
    pub fn facts(&self) -> Vec<(String, String)> {
        let Attention { heads, kv_heads, .. } = self.layers[0].attention;
        let windows: Vec<u64> = self.layers.iter().filter_map(|layer| layer.attention.window).collect();
        let experts = self.layers.iter().find_map(|layer| layer.experts);
        let facts = [
            ("architecture", Some(format!("{}, {} layers of {}", self.family.name, self.layers.len(), self.hidden))),
            ("heads", Some(format!("{heads} of {}, with {kv_heads} of keys and values", self.head_width))),
            ("window", windows.first().map(|tokens| format!("{tokens} tokens, in {} layers", windows.len()))),
            ("experts", experts.map(|Experts { count, chosen }| format!("{chosen} of {count} for each token"))),
            ("context", Some(format!("up to {} tokens", self.context_tokens))),
        ];
        facts.into_iter().filter_map(|(label, fact)| Some((label.into(), fact?))).collect()
    }
}

fn activation(sizes: &Sizes<'_>) -> ReadResult<Unary> {
    let key = if sizes.word("hidden_activation")?.is_some() { "hidden_activation" } else { "hidden_act" };
    let function = |value: &Value| match value.as_str()?.to_lowercase().as_str() {
        "silu" | "swish" => Some(Unary::Silu),
        "relu" => Some(Unary::Relu),
        name => name.contains("gelu").then_some(Unary::Gelu),
    };
    Ok(sizes.get(key, "silu, relu or a kind of gelu", function)?.unwrap_or(Unary::Silu))
}

fn layers(family: Family, sizes: &Sizes<'_>, [hidden, heads]: [u64; 2]) -> ReadResult<Vec<Layer>> {
    let count = sizes.require("num_hidden_layers")?;
    if count > MAX_LAYERS {
        return Err(ReadError::new(format!("{count} layers are past the limit of {MAX_LAYERS}")));
    }
    let kv_heads = sizes.size("num_key_value_heads")?.unwrap_or(heads);
    if !heads.is_multiple_of(kv_heads) {
        return Err(ReadError::new(format!("{kv_heads} heads of keys and values do not divide {heads} of queries"))
            .remedy("correct num_key_value_heads"));
    }
    let dense = sizes.size("intermediate_size")?.unwrap_or(4 * hidden);
    let experts = match sizes.size("num_experts")? {
        Some(count) => Some(Experts { count, chosen: sizes.require("num_experts_per_tok")? }),
        None => None,
    };
    let (sparse, step) = (sizes.size("moe_intermediate_size")?, sizes.size("decoder_sparse_step")?.unwrap_or(1));
    let numbers = |list: &Value| list.as_array()?.iter().map(Value::as_u64).collect::<Option<Vec<u64>>>();
    let plain_layers = sizes.get("mlp_only_layers", "a list of layers, from 0", numbers)?.unwrap_or_default();
    let layer = |(index, window): (u64, Option<u64>)| {
        let experts = experts.filter(|_| (index + 1).is_multiple_of(step) && !plain_layers.contains(&index));
        let intermediate = experts.and(sparse).unwrap_or(dense);
        Layer { attention: Attention { heads, kv_heads, window }, intermediate, experts }
    };
    Ok((0..).zip(windows(family, sizes, count)?).map(layer).collect())
}

/// For each layer.
fn windows(family: Family, sizes: &Sizes<'_>, count: u64) -> ReadResult<Vec<Option<u64>>> {
    let is_used = match family.windows {
        Windows::None => false,
        Windows::AllIfUsed | Windows::LaterIfUsed => sizes.flag("use_sliding_window")?,
        Windows::All | Windows::Pattern(_) => true,
    };
    // Some files write 0 for none.
    let window = sizes.get("sliding_window", "a number of tokens", Value::as_u64)?.filter(|&size| is_used && size > 0);
    let slides = |kind: &Value| LAYER_TYPES.iter().position(|known| kind == known);
    let listed = |list: &Value| {
        let kinds = list.as_array().filter(|kinds| kinds.len() as u64 == count)?;
        kinds.iter().map(|kind| slides(kind).map(|place| window.filter(|_| place == 1))).collect()
    };
    let expected = format!("full_attention or sliding_attention for each of the {count} layers");
    if let Some(windows) = sizes.get("layer_types", &expected, listed)? {
        return Ok(windows);
    }
    let (first, period) = match family.windows {
        Windows::LaterIfUsed => {
            (sizes.get("max_window_layers", "a number of layers", Value::as_u64)?.unwrap_or(0), None)
        }
        Windows::Pattern(period) => (0, sizes.size("sliding_window_pattern")?.or(Some(period))),
        Windows::None | Windows::All | Windows::AllIfUsed => (0, None),
    };
    let slides = |index: u64| index >= first && period.is_none_or(|period| !(index + 1).is_multiple_of(period));
    Ok((0..count).map(|index| window.filter(|_| slides(index))).collect())
}
