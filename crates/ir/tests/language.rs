//! Configurations and GGUF headers. Counts of parameters are those that `transformers` 5.27 gives.

use npusim_ir::read::{Document, Phase, ReadOptions, ReadResult, Source, Text, to_toml};
use npusim_ir::{DType, Graph, Op};

fn read_with(file: impl Into<Vec<u8>>, text: Text) -> ReadResult<Document> {
    Source::from_bytes("file", file.into()).read(&ReadOptions { text, ..ReadOptions::default() })
}

fn graph(file: impl Into<Vec<u8>>) -> Graph {
    read_with(file, Text::default()).unwrap().graph.unwrap()
}

#[track_caller]
fn assert_refused(file: impl Into<Vec<u8>>, words: &[&str]) {
    let error = read_with(file, Text::default()).unwrap_err().to_string();
    assert!(words.iter().all(|word| error.contains(word)), "{error}");
}

fn config(family: &str, more: &str) -> String {
    format!(r#"{{"model_type": "{family}"{}{more}}}"#, if more.is_empty() { "" } else { ", " })
}

fn windows(graph: &Graph) -> Vec<u64> {
    graph.nodes().iter().filter_map(|node| Some(graph.attention(node)?.0.window.unwrap_or(0))).collect()
}

#[test]
fn every_family_has_the_parameters_of_transformers() {
    let counts = [
        ("llama", "", 6_738_415_616),
        ("mistral", "", 7_241_732_096),
        ("mixtral", "", 46_702_792_704),
        ("qwen2", "", 12_049_846_272),
        ("qwen3", "", 12_049_461_248),
        ("qwen3_moe", "", 15_350_731_776),
        ("phi3", "", 3_821_079_552),
        ("gemma2", "", 2_614_341_888),
        ("gemma3_text", "", 2_628_658_432),
        ("gpt2", "", 124_439_808),
        ("gpt2", r#""n_inner": 1000, "tie_word_embeddings": false"#, 124_821_216),
        (
            "llama",
            r#""attention_bias": true, "mlp_bias": true, "head_dim": 48, "tie_word_embeddings": true"#,
            5_266_280_448,
        ),
        ("qwen3_moe", r#""decoder_sparse_step": 2, "mlp_only_layers": [1], "head_dim": 128"#, 8_212_815_872),
    ];
    for (family, more, parameters) in counts {
        for phase in [None, Some(Phase::Decode)] {
            let graph = read_with(config(family, more), Text { phase, ..Text::default() }).unwrap().graph.unwrap();
            assert_eq!(graph.parameters(), parameters, "{family} {more}");
            assert_eq!(self::graph(to_toml(&graph)).nodes(), graph.edit().build().unwrap().nodes(), "{family}");
        }
    }
}

#[test]
fn windows_are_where_transformers_puts_them() {
    let of = |family, more: &str| windows(&graph(config(family, &format!(r#""num_hidden_layers": 7{more}"#))));
    assert_eq!(of("gemma2", r#", "sliding_window": 9"#), [9, 0, 9, 0, 9, 0, 9]);
    assert_eq!(of("gemma3_text", r#", "sliding_window": 9"#), [9, 9, 9, 9, 9, 0, 9]);
    assert_eq!(of("mistral", ""), [4096; 7]);
    assert_eq!(of("mistral", r#", "sliding_window": null"#), [0; 7]);
    assert_eq!(of("qwen2", r#", "sliding_window": 9, "max_window_layers": 5"#), [0; 7]);
    let used = r#", "sliding_window": 9, "max_window_layers": 5, "use_sliding_window": true"#;
    assert_eq!(of("qwen2", used), [0, 0, 0, 0, 0, 9, 9]);
}

#[test]
fn a_nested_text_model_is_read_and_said_to_be_alone() {
    let nested = format!(r#""text_config": {}, "vision_config": {{}}"#, config("gemma3_text", ""));
    let document = read_with(format!("\u{feff}{}\r\n", config("gemma3", &nested)), Text::default()).unwrap();
    assert_eq!(document.graph.unwrap().parameters(), 2_628_658_432);
    assert!(
        document.warnings[0].contains("only its text model") && document.warnings[1].contains("hidden_size = 2304")
    );
}

#[test]
fn nothing_is_a_llama_in_disguise() {
    assert_refused(config("mamba", ""), &["'mamba'", "llama, mistral, mixtral", "gpt2"]);
    assert_refused(config("llama", r#""architectures": ["InternLM2ForCausalLM"]"#), &["InternLM2", "known"]);
    assert_refused(config("qwen3", r#""architectures": ["Qwen3ForSequenceClassification"]"#), &["Classification"]);
    assert_refused(config("llama", r#""num_local_experts": 8"#), &["num_local_experts", "known"]);
    assert_refused(config("llama", r#""kv_lora_rank": 512"#), &["kv_lora_rank"]);
    assert_refused(config("qwen3", r#""layer_types": ["linear_attention"]"#), &["linear_attention"]);
    assert_refused(r#"{"num_hidden_layers": 2}"#, &["model_type"]);
}

#[test]
fn a_bad_size_is_named() {
    assert_refused(config("llama", r#""hidden_size": "4096""#), &["'hidden_size'", "whole number"]);
    assert_refused(config("gpt2", r#""n_head": 0"#), &["'n_head'"]);
    assert_refused(config("llama", r#""num_key_value_heads": 5"#), &["do not divide"]);
    assert_refused(config("llama", r#""num_hidden_layers": 100000"#), &["limit of 1024"]);
    assert_refused(config("mixtral", r#""num_experts_per_tok": 9"#), &["9 of 8"]);
    assert_refused(r#"{"model_type": "llama", "#, &["truncated", "line 1"]);
    assert_refused(format!("// mine\n{}", config("llama", "")), &["JSON", "line 1"]);
    assert_eq!(graph(config("gpt2", r#""n_embd": 96.0"#)), graph(config("gpt2", r#""n_embd": 96"#)));
}

#[test]
fn what_a_configuration_leaves_in_doubt_is_a_warning() {
    let warns = |keys: &str, words: &str| {
        read_with(config("llama", keys), Text::default()).unwrap().warnings.iter().any(|it| it.contains(words))
    };
    assert!(warns(r#""num_attention_heads": 32, "num_kv_heads": 8"#, "num_key_value_heads = num_attention_heads"));
    let sparing = |name| {
        format!(r#""quantization_config": {{"quant_method": "awq", "bits": 4, "modules_to_not_convert": ["{name}"]}}"#)
    };
    assert!(warns(&sparing("mlp"), "names 'mlp'") && !warns(&sparing("lm_head"), "names"));
}

#[test]
fn a_context_past_the_limit_is_a_warning() {
    let warns = |prompt, new_tokens| {
        let text = Text { prompt_tokens: Some(prompt), new_tokens, ..Text::default() };
        read_with(config("gpt2", ""), text).unwrap().warnings.iter().any(|it| it.contains("limit of 1024"))
    };
    assert_eq!([warns(1024, None), warns(1025, None), warns(1000, Some(25))], [false, true, true]);
}

#[test]
fn a_quantised_checkpoint_has_its_groups() {
    let gptq = r#""quantization_config": {"quant_method": "gptq", "bits": 4, "group_size": 128}"#;
    let types = matrix_types(&graph(config("llama", gptq)));
    assert_eq!((types[0], types[types.len() - 1]), (DType::packed(4.0 + 20.0 / 128.0), None));
}

fn matrix_types(graph: &Graph) -> Vec<Option<DType>> {
    graph.nodes().iter().filter(|node| matches!(node.op, Op::Dense { .. })).map(|node| node.weight_dtype).collect()
}

/// One layer of 256 features, as the GGUF specification lays it out.
fn gguf(architecture: &str, more_tensors: &[(&str, &[u64], u32)]) -> Vec<u8> {
    const Q4_0: u32 = 2;
    const Q6_K: u32 = 14;
    let string = |text: &str| [&(text.len() as u64).to_le_bytes(), text.as_bytes()].concat();
    let sizes = [("embedding_length", 256), ("feed_forward_length", 512), ("block_count", 1), ("context_length", 999)];
    let sizes = sizes.into_iter().chain([("attention.head_count", 4), ("attention.head_count_kv", 1u32)]);
    let mut keys: Vec<Vec<u8>> = sizes
        .map(|(key, size)| {
            [string(&format!("{architecture}.{key}")), [4, size].map(u32::to_le_bytes).concat()].concat()
        })
        .collect();
    keys.push([string("general.architecture"), 8u32.to_le_bytes().into(), string(architecture)].concat());
    let array_of_two_strings = [&[9u32, 8].map(u32::to_le_bytes).concat()[..], &2u64.to_le_bytes()].concat();
    keys.push([string("tokenizer.ggml.tokens"), array_of_two_strings, string("a"), string("bc")].concat());
    let own: [(&str, &[u64], u32); 11] = [
        ("token_embd", &[256, 100], Q6_K),
        ("output_norm", &[256], 0),
        ("blk.0.attn_norm", &[256], 0),
        ("blk.0.ffn_norm", &[256], 0),
        ("blk.0.attn_q", &[256, 256], Q4_0),
        ("blk.0.attn_k", &[256, 64], 8),
        ("blk.0.attn_v", &[256, 64], 1),
        ("blk.0.attn_output", &[256, 256], Q4_0),
        ("blk.0.ffn_gate", &[256, 512], Q4_0),
        ("blk.0.ffn_up", &[256, 512], 3),
        ("blk.0.ffn_down", &[512, 256], Q6_K),
    ];
    let tensor = |&(name, sizes, kind): &(&str, &[u64], u32)| {
        let axes = sizes.iter().flat_map(|size| size.to_le_bytes()).collect();
        let [rank, kind] = [sizes.len() as u32, kind].map(|number| number.to_le_bytes().into());
        [string(&format!("{name}.weight")), rank, axes, kind, vec![0; 8]].concat()
    };
    let tensors: Vec<Vec<u8>> = own.iter().chain(more_tensors).map(tensor).collect();
    let counts = [tensors.len() as u64, keys.len() as u64].map(u64::to_le_bytes).concat();
    [b"GGUF\x03\0\0\0".to_vec(), counts, keys.concat(), tensors.concat()].concat()
}

#[test]
fn a_gguf_header_gives_each_tensor_its_own_type() {
    let graph = graph(gguf("llama", &[("rope_freqs", &[32], 0)]));
    assert_eq!(graph.parameters(), 256 * (100 + 3 + 2 * 256 + 2 * 64 + 3 * 512));
    let (q4, q6) = (Some(DType::Q4_0), DType::packed(210.0 * 8.0 / 256.0));
    assert_eq!(matrix_types(&graph), [q4, Some(DType::Q8_0), None, q4, q4, Some(DType::Q4_1), q6, q6]);
}

#[test]
fn a_gguf_file_with_other_layers_or_cut_short_is_refused() {
    assert_refused(gguf("rwkv6", &[]), &["'rwkv6'", "qwen3moe"]);
    assert_refused(gguf("llama", &[("blk.0.ssm_in", &[256, 8], 0)]), &["layers differ"]);
    assert_refused(gguf("llama", &[("output", &[256, 100], 999)]), &["'output.weight'", "type 999"]);
    let whole = gguf("llama", &[]);
    (4..whole.len()).for_each(|length| assert_refused(&whole[..length], &["truncated"]));
}

#[test]
fn attention_is_within_the_limit_even_without_its_mask() {
    let keys =
        r#""hidden_size": 64, "head_dim": 2, "intermediate_size": 8, "num_hidden_layers": 1, "sliding_window": 4"#;
    let read =
        |batch| read_with(config("mistral", keys), Text { prompt_tokens: Some(1 << 24), batch, ..Text::default() });
    // Each pair of tokens takes 2 x 64 MACs: 2^55 for a text.
    assert!(read(Some(32)).is_ok());
    assert!(read(Some(33)).unwrap_err().to_string().contains("multiply-accumulates"));
}
