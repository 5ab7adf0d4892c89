//! The `config.json` of a Hugging Face model.

use serde_json::{Map, Value};

use super::architecture::{Architecture, LAYER_TYPES};
use super::check_no_shapes;
use super::families::{FAMILIES, Family, unknown};
use super::sizes::Sizes;
use crate::DType;
use crate::read::{Document, ReadError, ReadOptions, ReadResult};

/// Keys that bring layers which no known family has. The last ones do so unless the family has experts.
const FOREIGN_KEYS: [&str; 12] = [
    "add_cross_attention",
    "is_encoder_decoder",
    "use_bidirectional_attention",
    "cross_attention_layers",
    "kv_lora_rank",
    "n_routed_experts",
    "shared_expert_intermediate_size",
    "num_kv_shared_layers",
    "attention_chunk_size",
    "block_configs",
    "num_experts",
    "num_local_experts",
];
const EXPERT_KEYS: usize = 2;

/// A slip in the name of one of these would otherwise pass in silence.
const MAIN_KEYS: [&str; 6] = [
    "vocab_size",
    "hidden_size",
    "intermediate_size",
    "num_hidden_layers",
    "num_attention_heads",
    "num_key_value_heads",
];

pub(in crate::read) fn recognises(text: &str) -> bool {
    let keys = ["\"model_type\"", "\"architectures\"", "\"num_hidden_layers\""];
    // A comment or a fence before it is damage that the parser can place.
    ["{", "//", "/*", "```"].iter().any(|start| text.trim_start().starts_with(start))
        && keys.iter().any(|key| text.contains(key))
}

pub(in crate::read) fn read(text: &str, name: &str, options: &ReadOptions) -> ReadResult<Document> {
    let whole: Map<String, Value> = serde_json::from_str(text).map_err(|error| {
        ReadError::new(format!("this JSON is truncated or damaged: {error}")).remedy("correct it, or copy it again")
    })?;
    check_no_shapes(options)?;
    let nested = whole.get("text_config").and_then(Value::as_object);
    let mut given = nested.unwrap_or(&whole).clone();
    for key in ["tie_word_embeddings", "dtype", "torch_dtype", "quantization_config", "quantization"] {
        whole.get(key).into_iter().for_each(|outer| _ = given.entry(key).or_insert_with(|| outer.clone()));
    }
    let family = family(&given, &whole)?;
    let sizes = Sizes { given: &given, defaults: (family.defaults)() };
    check_layers(family, &sizes)?;

    let mut warnings =
        Vec::from_iter(nested.map(|_| "only its text model is counted, not what it has for images or sound".into()));
    warnings.extend(defaults_taken(&sizes));
    let packed = quantised_type(&given, &mut warnings);
    // Quantisers leave the embeddings, the head and a router as they are.
    let stored = |layer: Option<usize>, part: &str| packed.filter(|_| layer.is_some() && part != "router");
    let document = Architecture::new(family, &sizes)?.document(name, own_type(&sizes)?, &stored)?;
    Ok(Document { format: "Hugging Face configuration", warnings, ..document })
}

fn family(given: &Map<String, Value>, whole: &Map<String, Value>) -> ReadResult<Family> {
    let unknown = |cause: String| unknown(cause, |family| family.name);
    let Some(name) = [given, whole].iter().find_map(|keys| keys.get("model_type")?.as_str()) else {
        return Err(unknown("there is no 'model_type' to name its architecture".into()));
    };
    let is_named =
        |family: &&Family| [family.name, family.class].iter().any(|own| name.trim().eq_ignore_ascii_case(own));
    let family = FAMILIES.iter().find(is_named);
    let family = family.ok_or_else(|| unknown(format!("npusim does not know the architecture '{name}'")))?;
    // A model of another kind often borrows a known type, and tells only by its class.
    let generates = |class: &str| {
        let class = class.to_lowercase();
        let stem = class.strip_suffix("forcausallm").or(class.strip_suffix("lmheadmodel"));
        FAMILIES.iter().any(|family| stem == Some(family.class))
    };
    let classes = given.get("architectures").and_then(Value::as_array).into_iter().flatten();
    match classes.filter_map(Value::as_str).find(|class| !generates(class)) {
        Some(class) => {
            Err(unknown(format!("'{class}' is not a class of {name} that generates text as npusim knows it")))
        }
        None => Ok(*family),
    }
}

fn check_layers(family: Family, sizes: &Sizes<'_>) -> ReadResult<()> {
    let has_experts = !sizes.defaults["num_experts"].is_null();
    let foreign = &FOREIGN_KEYS[..FOREIGN_KEYS.len() - if has_experts { EXPERT_KEYS } else { 0 }];
    let is_on = |value: &Value| !(value.is_null() || value == false || value == 0);
    let key = foreign.iter().find(|key| sizes.given.get(**key).is_some_and(is_on)).map(|key| format!("'{key}'"));
    let kinds = sizes.given.get("layer_types").and_then(Value::as_array).into_iter().flatten();
    let kind = kinds.filter_map(Value::as_str).find(|kind| !LAYER_TYPES.contains(kind));
    key.or(kind.map(|kind| format!("'{kind}' in layer_types"))).map_or(Ok(()), |what| {
        Err(unknown(format!("{what} gives this {} layers that npusim does not model", family.name), |it| it.name))
    })
}

fn defaults_taken(sizes: &Sizes<'_>) -> Option<String> {
    let default = |key: &str| match &sizes.defaults[key] {
        // Only an architecture that spells its heads so can group them.
        Value::Null if key == "num_key_value_heads" && sizes.given.contains_key("num_attention_heads") => {
            Some(format!("{key} = num_attention_heads"))
        }
        Value::Null => None,
        value => Some(format!("{key} = {value}")),
    };
    let taken: Vec<String> = MAIN_KEYS.into_iter().filter(|key| sizes.own(key).is_none()).filter_map(default).collect();
    (!taken.is_empty())
        .then(|| format!("sizes that it leaves out are taken as transformers does: {}", taken.join(", ")))
}

fn own_type(sizes: &Sizes<'_>) -> ReadResult<DType> {
    let dtype = |value: &Value| match value.as_str()?.to_lowercase().trim_start_matches("torch.") {
        "bfloat16" => Some(DType::Bf16),
        "float16" => Some(DType::Fp16),
        "float32" | "auto" => Some(DType::Fp32),
        _ => None,
    };
    let of = |key| sizes.get(key, "bfloat16, float16 or float32", dtype);
    Ok(of("dtype")?.or(of("torch_dtype")?).unwrap_or(DType::Fp32))
}

/// GPTQ and AWQ keep a 16-bit scale and a zero point for each group, and MLX a scale and an offset.
fn quantised_type(given: &Map<String, Value>, warnings: &mut Vec<String>) -> Option<DType> {
    let scheme =
        ["quantization_config", "quantization"].iter().find_map(|key| given.get(*key).filter(|it| it.is_object()))?;
    let (method, bits) = (scheme["quant_method"].as_str(), scheme["bits"].as_f64());
    let per_value = |group_bits: f64| scheme["group_size"].as_u64().map_or(0.0, |size| group_bits / size as f64);
    let dtype = match method.map(str::to_lowercase).as_deref() {
        Some("gptq" | "awq") => bits.and_then(|bits| DType::packed(bits + per_value(16.0 + bits))),
        Some("fp8") => DType::packed(8.0),
        None => bits.and_then(|bits| DType::packed(bits + per_value(32.0))),
        Some(_) => None,
    };
    warnings.extend(dtype.is_none().then(|| {
        let method = method.unwrap_or("unnamed");
        format!("its {method} quantisation is not read, so weights have their full size unless --weight-dtype is given")
    }));
    let mut spared = scheme["modules_to_not_convert"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let is_counted_whole = |name: &str| ["lm_head", "embed_tokens", "gate", "norm"].iter().any(|it| name.ends_with(it));
    warnings.extend(spared.find(|name| dtype.is_some() && !is_counted_whole(name)).map(|name| {
        format!("modules_to_not_convert names '{name}', but all its layers' matrices are counted as quantised")
    }));
    dtype
}
