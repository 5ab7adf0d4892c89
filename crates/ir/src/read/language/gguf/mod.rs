//! GGUF files, as llama.cpp writes them. Only the header is read: its keys give the sizes, and each tensor its own type.

mod header;

use bytes::Bytes;
use foldhash::HashMap;
use serde_json::{Map, Value, json};

use self::header::{Header, MAGIC, Tensor};
use super::architecture::Architecture;
use super::check_no_shapes;
use super::families::{FAMILIES, Family, MIXTRAL, unknown};
use super::sizes::Sizes;
use crate::DType;
use crate::read::{Document, ReadError, ReadOptions, ReadResult};

/// A configuration's keys, each with the file's own after the architecture's name.
const KEYS: [(&str, &str); 12] = [
    ("hidden_size", "embedding_length"),
    ("intermediate_size", "feed_forward_length"),
    ("num_hidden_layers", "block_count"),
    ("num_attention_heads", "attention.head_count"),
    ("num_key_value_heads", "attention.head_count_kv"),
    ("head_dim", "attention.key_length"),
    ("max_position_embeddings", "context_length"),
    ("sliding_window", "attention.sliding_window"),
    ("num_experts", "expert_count"),
    ("num_experts_per_tok", "expert_used_count"),
    ("moe_intermediate_size", "expert_feed_forward_length"),
    ("final_logit_softcapping", "final_logit_softcapping"),
];

/// The graph's matrices, each with the tensors that may hold it, fused or not.
const MATRICES: [(&str, &[&str]); 11] = [
    ("embed_tokens", &["token_embd"]),
    ("embed_positions", &["position_embd"]),
    ("lm_head", &["output", "token_embd"]),
    ("q_proj", &["attn_q", "attn_qkv"]),
    ("k_proj", &["attn_k", "attn_qkv"]),
    ("v_proj", &["attn_v", "attn_qkv"]),
    ("o_proj", &["attn_output"]),
    ("router", &["ffn_gate_inp"]),
    ("gate_proj", &["ffn_gate", "ffn_gate_exps", "ffn_gate.0", "ffn_gate_up_exps", "ffn_up"]),
    ("up_proj", &["ffn_up", "ffn_up_exps", "ffn_up.0", "ffn_gate_up_exps"]),
    ("down_proj", &["ffn_down", "ffn_down_exps", "ffn_down.0"]),
];

/// The file gives its activations no type.
const ACTIVATIONS: DType = DType::Fp16;

pub(in crate::read) fn recognises(bytes: &Bytes) -> bool {
    bytes.starts_with(MAGIC)
}

pub(in crate::read) fn read(bytes: &Bytes, name: &str, options: &ReadOptions) -> ReadResult<Document> {
    let header = Header::parse(bytes)?;
    check_no_shapes(options)?;
    if let Some(parts @ 2..) = header.keys.get("split.count").and_then(Value::as_u64) {
        return Err(ReadError::new(format!("this is one of {parts} parts, and lists only its own tensors"))
            .remedy("join them with `llama-gguf-split --merge`, or give the model's config.json with --weight-dtype"));
    }
    let tensors: HashMap<&str, &Tensor> = header.tensors.iter().map(|tensor| (tensor.name.as_str(), tensor)).collect();
    let (family, given) = settings(&header, &tensors)?;
    let model = Architecture::new(family, &Sizes { given: &given, defaults: (family.defaults)() })?;
    let stored = |layer: Option<usize>, part: &str| {
        let (_, stems) = MATRICES.iter().find(|(matrix, _)| *matrix == part)?;
        let block = layer.map(|index| format!("blk.{index}.")).unwrap_or_default();
        stems.iter().find_map(|stem| Some(tensors.get(format!("{block}{stem}.weight").as_str())?.dtype))
    };
    let document = model.document(name, ACTIVATIONS, &stored)?;

    // Tables of rotary frequencies are no parameters.
    let parameters = header.tensors.iter().filter(|tensor| !tensor.name.contains("rope_"));
    let theirs = parameters.fold(0, |sum: u64, tensor| sum.saturating_add(tensor.elements()));
    match document.graph.as_ref().map(|graph| graph.parameters()).filter(|&ours| ours != theirs) {
        Some(ours) => Err(unknown(
            format!(
                "its tensors hold {theirs} parameters, and a {} of its sizes has {ours}: its layers differ",
                family.name
            ),
            |family| family.gguf_name,
        )),
        None => Ok(Document { format: "GGUF", ..document }),
    }
}

/// The configuration that the file was made from.
fn settings(header: &Header, tensors: &HashMap<&str, &Tensor>) -> ReadResult<(Family, Map<String, Value>)> {
    let name = header.keys.get("general.architecture").and_then(Value::as_str).unwrap_or_default();
    let unknown = |cause: String| unknown(cause, |family| family.gguf_name);
    let family = FAMILIES.iter().find(|family| family.gguf_name == name);
    let family = *family.ok_or_else(|| unknown(format!("npusim does not know the architecture '{name}'")))?;
    let own = |key: &str| header.keys.get(&format!("{name}.{key}")).filter(|value| **value != 0);
    if own("attention.causal") == Some(&json!(false)) {
        return Err(unknown(format!("this {name} is an encoder: its attention is not causal")));
    }
    let mut given = Map::new();
    for (ours, theirs) in KEYS {
        if own(theirs).is_some_and(Value::is_array) {
            return Err(unknown(format!("'{name}.{theirs}' differs from layer to layer, which npusim does not model")));
        }
        given.insert(ours.into(), own(theirs).cloned().into());
    }
    let embedding = tensors.get("token_embd.weight").and_then(|table| table.sizes.get(1));
    let no_embedding =
        || ReadError::new("it has no tensor 'token_embd.weight'").remedy("give the file of the whole model");
    given.insert("vocab_size".into(), (*embedding.ok_or_else(no_embedding)?).into());
    let has = |tensor: &str| tensors.contains_key(tensor);
    given.insert("tie_word_embeddings".into(), (!has("output.weight")).into());
    given.insert("attention_bias".into(), has("blk.0.attn_output.bias").into());
    given.insert("mlp_bias".into(), has("blk.0.ffn_down.bias").into());
    let is_mixtral = family.gguf_name == MIXTRAL.gguf_name && own("expert_count").is_some();
    Ok((if is_mixtral { MIXTRAL } else { family }, given))
}
