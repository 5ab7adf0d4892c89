//! Decoders with a past, in several spellings, against the configuration of the same model.

use super::{encode, model};
use crate::read::onnx::proto::{self, ValueInfo};
use crate::read::{ReadOptions, ReadResult, Source, Text};
use crate::{Graph, Op};

const CONFIG: &str = r#"{"model_type": "mistral", "vocab_size": 50, "hidden_size": 16, "intermediate_size": 24,
    "num_hidden_layers": 1, "num_attention_heads": 4, "num_key_value_heads": 2, "sliding_window": WINDOW}"#;

const APART: &str = "q MatMul n f:16,16; k MatMul n f:16,8; v MatMul n f:16,8";

const SPELLED: &str = "qh Reshape q [1,-1,4,4]; qt Transpose qh perm=[0,2,1,3]; kh Reshape k [1,-1,2,4];
    kt Transpose kh perm=[0,2,1,3]; vh Reshape v [1,-1,2,4]; vt Transpose vh perm=[0,2,1,3];
    q1,q2 Split qt [2,2] axis=3; qn Neg q2; qj Concat qn q1 axis=3; qs Mul qj angles; qc Mul qt angles; qr Add qc qs;
    k1,k2 Split kt [2,2] axis=3; kn Neg k2; kj Concat kn k1 axis=3; ks Mul kj angles; kc Mul kt angles; kr Add kc ks;
    ka Concat past_key kr axis=2; va Concat past_value vt axis=2; kw Tile ka [1,2,1,1]; vw Tile va [1,2,1,1];
    kx Transpose kw perm=[0,1,3,2]; s MatMul qr kx; sc Mul s 0.5; p Softmax sc axis=3; m MatMul p vw;
    mt Transpose m perm=[0,2,1,3]; a Reshape mt [1,-1,16]";

/// `attention` makes `a` of `n`. The feed-forward layers are in another order than a configuration's.
fn decoder(attention: &str, prompt_tokens: Option<u64>) -> ReadResult<Graph> {
    let statements = format!(
        "e Gather f:50,16 ids; n RMSNormalization e f:16; {attention}; o MatMul a f:16,16; r Add e o;
        rn RMSNormalization r f:16; up MatMul rn f:16,24; g MatMul rn f:16,24; gs Sigmoid g; ga Mul g gs; w Mul up ga;
        d MatMul w f:24,16; h Add r d; hn RMSNormalization h f:16; y MatMul hn f:16,50"
    );
    let open = |name| ValueInfo::new(name, proto::FLOAT, &[-1, 2, -1, 4]);
    let ids = ValueInfo::new("ids", proto::INT64, &[-1, -1]);
    let inputs =
        vec![ids, ValueInfo::new("angles", proto::FLOAT, &[1, 1, -1, 4]), open("past_key"), open("past_value")];
    read(encode(proto::Graph { inputs, ..model(&[], &statements) }), prompt_tokens)
}

fn read(file: Vec<u8>, prompt_tokens: Option<u64>) -> ReadResult<Graph> {
    let options = ReadOptions { text: Text { prompt_tokens, ..Text::default() }, ..ReadOptions::default() };
    Ok(Source::from_bytes("model", file).read(&options)?.graph.unwrap())
}

fn work(graph: &Graph) -> Vec<(Op, u64)> {
    graph.nodes().iter().map(|node| (node.op.clone(), graph.shape(node.outputs[0]).elements())).collect()
}

#[test]
fn every_spelling_gives_the_graph_of_the_configuration() {
    let grouped = "com.microsoft.GroupQueryAttention";
    let heads = "past_key past_value num_heads=4 kv_num_heads=2";
    let spellings = [
        (format!("{APART}; {SPELLED}"), "null"),
        (format!("qkv MatMul n f:16,32; q,k,v Split qkv [16,8,8] axis=2; {SPELLED}"), "null"),
        (format!("{APART}; a {grouped} q k v {heads} do_rotary=1 local_window_size=9"), "9"),
        (
            format!("{APART}; qr RotaryEmbedding q angles; kr RotaryEmbedding k angles; a {grouped} qr kr v {heads}"),
            "null",
        ),
    ];
    for (attention, window) in spellings {
        for tokens in [None, Some(1), Some(40)] {
            let own = read(CONFIG.replace("WINDOW", window).into(), tokens).unwrap();
            assert_eq!(work(&decoder(&attention, tokens).unwrap()), work(&own), "{attention}");
        }
    }
}

#[test]
fn a_layer_that_is_not_understood_is_named_and_not_dropped() {
    let attention = format!("{APART}; {}", SPELLED.replace("vt Transpose vh", "vc CumSum vh [1]; vt Transpose vc"));
    for tokens in [None, Some(8)] {
        let error = decoder(&attention, tokens).unwrap_err().to_string();
        assert!(error.contains("(CumSum): npusim does not model this in a decoder") && error.contains("--"), "{error}");
    }
}
