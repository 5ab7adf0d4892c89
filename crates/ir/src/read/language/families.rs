//! The architectures that are known: how their layers differ, and what `transformers` takes for a size that is left out.

use serde_json::{Value, json};

use crate::read::ReadError;

#[derive(Clone, Copy)]
pub(super) struct Family {
    /// `model_type` in a configuration.
    pub name: &'static str,
    /// How the names of its classes begin, in lower case.
    pub class: &'static str,
    /// `general.architecture` in a GGUF file.
    pub gguf_name: &'static str,
    pub defaults: fn() -> Value,
    pub biases: Biases,
    pub windows: Windows,
    /// Whether each head of queries and keys is normalised.
    pub norms_heads: bool,
    /// Whether attention and the feed-forward layers are also followed by a norm.
    pub norms_results: bool,
    /// Whether it has layer norms, an embedding of positions, and no gate; not RMS norms and rotary positions.
    pub is_classic: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Biases {
    None,
    All,
    QueriesKeysAndValues,
    /// As `attention_bias` says.
    Attention,
    /// As that and `mlp_bias` say.
    AttentionAndMlp,
}

/// The layers that have a sliding window, where `layer_types` does not list them.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Windows {
    None,
    All,
    /// With `use_sliding_window`: all, or those from `max_window_layers` on.
    AllIfUsed,
    LaterIfUsed,
    /// All but the last of every so many.
    Pattern(u64),
}

/// Vocabulary, hidden size, intermediate size, layers, heads and positions, with any other defaults.
fn sizes([vocabulary, hidden, intermediate, layers, heads, positions]: [u64; 6], mut others: Value) -> Value {
    others["vocab_size"] = vocabulary.into();
    others["hidden_size"] = hidden.into();
    others["intermediate_size"] = intermediate.into();
    others["num_hidden_layers"] = layers.into();
    others["num_attention_heads"] = heads.into();
    others["max_position_embeddings"] = positions.into();
    others
}

fn gemma(vocabulary: u64, positions: u64, softcap: Option<f64>) -> Value {
    let others = json!({"num_key_value_heads": 4, "head_dim": 256, "hidden_activation": "gelu_pytorch_tanh",
        "tie_word_embeddings": true, "sliding_window": 4096, "final_logit_softcapping": softcap});
    sizes([vocabulary, 2304, 9216, 26, 8, positions], others)
}

const LLAMA: Family = Family {
    name: "llama",
    class: "llama",
    gguf_name: "llama",
    defaults: || sizes([32000, 4096, 11008, 32, 32, 2048], json!({})),
    biases: Biases::AttentionAndMlp,
    windows: Windows::None,
    norms_heads: false,
    norms_results: false,
    is_classic: false,
};

const MISTRAL: Family = Family {
    name: "mistral",
    class: "mistral",
    defaults: || {
        sizes([32000, 4096, 14336, 32, 32, 131_072], json!({"num_key_value_heads": 8, "sliding_window": 4096}))
    },
    biases: Biases::None,
    windows: Windows::All,
    ..LLAMA
};

const QWEN3: Family = Family {
    name: "qwen3",
    class: "qwen3",
    gguf_name: "qwen3",
    defaults: || {
        let others =
            json!({"num_key_value_heads": 32, "head_dim": 128, "sliding_window": 4096, "max_window_layers": 28});
        sizes([151_936, 4096, 22016, 32, 32, 32768], others)
    },
    biases: Biases::Attention,
    windows: Windows::LaterIfUsed,
    norms_heads: true,
    ..LLAMA
};

const GEMMA2: Family = Family {
    name: "gemma2",
    class: "gemma2",
    gguf_name: "gemma2",
    defaults: || gemma(256_000, 8192, Some(30.0)),
    biases: Biases::Attention,
    windows: Windows::Pattern(2),
    norms_results: true,
    ..LLAMA
};

pub(super) const MIXTRAL: Family = Family {
    name: "mixtral",
    class: "mixtral",
    defaults: || {
        let others = json!({"num_key_value_heads": 8, "num_experts": 8, "num_experts_per_tok": 2});
        sizes([32000, 4096, 14336, 32, 32, 131_072], others)
    },
    ..MISTRAL
};

pub(super) const FAMILIES: [Family; 10] = [
    LLAMA,
    MISTRAL,
    MIXTRAL,
    Family {
        name: "qwen2",
        class: "qwen2",
        gguf_name: "qwen2",
        defaults: || {
            let others = json!({"num_key_value_heads": 32, "sliding_window": 4096, "max_window_layers": 28});
            sizes([151_936, 4096, 22016, 32, 32, 32768], others)
        },
        biases: Biases::QueriesKeysAndValues,
        windows: Windows::LaterIfUsed,
        ..LLAMA
    },
    QWEN3,
    Family {
        name: "qwen3_moe",
        class: "qwen3moe",
        gguf_name: "qwen3moe",
        defaults: || {
            let others = json!({"num_key_value_heads": 4, "sliding_window": 4096, "num_experts": 128,
                "num_experts_per_tok": 8, "moe_intermediate_size": 768});
            sizes([151_936, 2048, 6144, 24, 32, 32768], others)
        },
        windows: Windows::AllIfUsed,
        ..QWEN3
    },
    // Phi-4 is of this type too.
    Family {
        name: "phi3",
        class: "phi3",
        gguf_name: "phi3",
        defaults: || sizes([32064, 3072, 8192, 32, 32, 4096], json!({})),
        ..MISTRAL
    },
    GEMMA2,
    Family {
        name: "gemma3_text",
        class: "gemma3",
        gguf_name: "gemma3",
        defaults: || gemma(262_208, 131_072, None),
        windows: Windows::Pattern(6),
        norms_heads: true,
        ..GEMMA2
    },
    Family {
        name: "gpt2",
        class: "gpt2",
        gguf_name: "gpt2",
        defaults: || {
            json!({"vocab_size": 50257, "hidden_size": 768, "num_hidden_layers": 12, "num_attention_heads": 12,
                "max_position_embeddings": 1024, "hidden_act": "gelu_new", "tie_word_embeddings": true})
        },
        biases: Biases::All,
        is_classic: true,
        ..LLAMA
    },
];

/// The error for a model that is none of these, which it lists by `name`.
pub(super) fn unknown(cause: String, name: fn(&Family) -> &'static str) -> ReadError {
    let mut names: Vec<&str> = FAMILIES.iter().map(name).collect();
    names.dedup();
    ReadError::new(cause).remedy(format!(
        "the known architectures are {}; export another as ONNX with its past keys and values",
        names.join(", ")
    ))
}
