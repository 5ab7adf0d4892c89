//! `compare`, against vendors' reports and earlier runs.

use serde_json::{Value, json};

use crate::sandbox::{Sandbox, assert_near, column, graph, number};

const NODES: [&str; 3] = [
    "op = 'conv', channels = 16, kernel = 3, name = 'stem'",
    "op = 'relu', name = 'stem_act'",
    "op = 'conv', channels = 32, kernel = 1, name = 'wide'",
];

/// A Kneron report for the KDP720. Each row is a node, its backend node and its time.
fn kneron_report(rows: &[(&str, &str, f64)]) -> String {
    let rows =
        rows.iter().enumerate().map(|(index, (node, backend, ms))| format!("{index}\t{node}\t{backend}\t{ms}\n"));
    format!("kdp720/ip_eval/ITC(ms)\t2 ms\n\n\tnode\tnode backend\truntime(ms)\n{}", rows.collect::<String>())
}

fn against(rows: &[(&str, &str, f64)], nodes: &[&str], profile: &str) -> Value {
    let sandbox = Sandbox::new();
    sandbox.write("m.toml", graph(16, nodes)).write("r.txt", kneron_report(rows));
    sandbox.json(&format!("compare m.toml -p {profile} --against r.txt"))
}

/// Each pair's commands, as "theirs = ours".
fn pairs(report: &Value) -> Vec<String> {
    let names = |list: &Value| list.as_array().unwrap().iter().filter_map(Value::as_str).collect::<Vec<_>>().join("+");
    let pairs = report["pairs"].as_array().unwrap().iter();
    pairs.map(|pair| format!("{} = {}", names(&pair["reference"]), names(&pair["ours"]))).collect()
}

#[test]
fn commands_match_by_name_with_the_largest_difference_first() {
    let report = against(&[("stem", "a", 1.0), ("stem_act", "a", 1.0), ("wide", "b", 5.0)], &NODES, "kdp720");
    assert_eq!((&report["matched_by"], &report["warnings"]), (&json!("name"), &json!([])));
    assert_eq!(pairs(&report), ["b = wide", "a = stem"]);
    let itc = &report["totals"]["itc_ms"];
    assert_near(&itc["difference_pct"], 100.0 * (number(&itc["ours"]) - 2.0) / 2.0, 1e-9);
}

#[test]
fn other_names_match_by_kind_and_number_whatever_the_order_of_rows() {
    let report = against(&[("Conv_10", "b", 2.0), ("Conv_2", "a", 1.0), ("Relu_3", "a", 1.0)], &NODES, "kdp720");
    assert_eq!(report["matched_by"], "structure");
    assert_eq!(pairs(&report), ["b = wide", "a = stem"]);
}

#[test]
fn commands_that_one_side_splits_are_summed() {
    let rows = [("stem_KNX_1", "a", 1.0), ("stem_KNX_2", "b", 2.0), ("stem_act", "c", 4.0)];
    let report = against(&rows, &NODES[..2], "kdp720");
    assert_eq!(pairs(&report), ["a+b+c = stem"]);
    assert_near(&report["pairs"][0]["figures"]["runtime_ms"]["reference"], 7.0, 0.0);
}

#[test]
fn inserted_commands_pair_with_their_like_and_the_rest_say_why_not() {
    let rows = [
        ("stem_KNOPT_bn_sep_1", "a", 9.0),
        ("stem_KNOPT_bn_sep_2", "half", 1.0),
        ("wide", "b", 8.0),
        ("wide_split_KNOPT_dummy_bn_1", "fork", 7.0),
        ("sum", "c", 6.0),
        ("stem_KNOPT_dummy_bn_0", "spare", 1.0),
        ("stranger", "odd", 1.0),
    ];
    let nodes = [
        NODES[0],
        NODES[1],
        NODES[2],
        "op = 'sigmoid', name = 'gate'",
        "op = 'add', in = ['wide', 'gate'], name = 'sum'",
    ];
    let report = against(&rows, &nodes, "kdp720");
    assert_eq!(pairs(&report), ["a = stem", "b = wide", "fork = wide:branch1", "c = sum"]);
    let theirs: Value =
        report["unmatched"].as_array().unwrap().iter().filter(|it| it["side"] == "reference").cloned().collect();
    assert_eq!(column(&theirs, "name"), json!(["odd", "spare", "half"]));
    assert_eq!(column(&theirs, "why"), json!(["unknown-node", "rescale", "bn-sep"]));
}

#[test]
fn another_chip_or_model_is_warned_of() {
    let report = against(&[("stem", "a", 1.0)], &NODES[..1], "kdp530");
    assert_eq!(report["warnings"], json!(["the report is for kdp720, and the profile for kdp530"]));
    let report = against(&[("Conv_0", "a", 1.0), ("Conv_1", "b", 1.0), ("Conv_2", "c", 1.0)], &NODES, "kdp720");
    assert!(pairs(&report).is_empty() && report["warnings"][0].as_str().unwrap().contains("another model"));
}

#[test]
fn an_st_report_is_compared_in_its_own_counts() {
    // 8 inputs by 4 outputs in floats, with biases: 36 macc, and 36 weights of 4 bytes.
    let report = "\
ST Edge AI Core v2.2.0-1
Exec/report summary (analyze)
type               :   keras
model_name         :   tiny
input 1/1          :   'x', f32(1x8), 32 Bytes, activations
macc               :   36
weights (ro)       :   144 B (144 B) (1 segment)

m_id  layer (type,original)   oshape      param/size  macc  connected to  | c_size
----------------------------------------------------------------------------------
0     x (Input, )             [b:1,c:8]                                   |
1     head (Dense, Dense)     [b:1,c:4]   36/144      36    x             |
----------------------------------------------------------------------------------
model/c-model: macc=36/36

C-Layers (1)
c_id  name (*_layer)  id  layer_type  macc  rom  tensors      shape (array id)
0     head_dense      1   Dense       36    144  I: x_output  f32(1x8) (0)
";
    let model = "format = 1\ninputs = [{ name = 'x', shape = [1, 8] }]\nnodes = [{ op = 'dense', features = 4, name = 'head' }]";
    let sandbox = Sandbox::new();
    let report =
        sandbox.write("r.txt", report).write("m.toml", model).json("compare m.toml -p stm32u575 --against r.txt");
    assert_eq!((pairs(&report), &report["warnings"]), (vec!["head_dense = head".into()], &json!([])));
    // The report has a graph of its own, so its layers need not be named after their kinds.
    sandbox.write("renamed.toml", model.replace("head", "logits"));
    assert_eq!(pairs(&sandbox.json("compare renamed.toml -p stm32u575 --against r.txt")), ["head_dense = logits"]);
    for figures in [&report["totals"], &report["pairs"][0]["figures"]] {
        assert_near(&figures["macc"]["ours"], 36.0, 0.0);
        assert_near(&figures["weight_bytes"]["ours"], 144.0, 0.0);
    }
}

#[test]
fn an_earlier_run_shows_what_changed() {
    let sandbox = Sandbox::new();
    sandbox.stdout("run yolov8n -p kdp720 --output before.json");
    let same = sandbox.json("compare yolov8n -p kdp720 --against before.json");
    assert_eq!((&same["changed_settings"], &same["unmatched"]), (&json!([]), &json!([])));
    assert!(sandbox.stdout("compare yolov8n -p kdp720 --against before.json").contains("None of them differs"));

    let slower = sandbox.json("compare yolov8n -p kdp720 --set host.extra_ms=3 --against before.json");
    assert_eq!(slower["changed_settings"], json!([{"name": "host.extra_ms", "earlier": null, "now": 3}]));
    let latency = &slower["totals"]["latency_ms"];
    assert_near(&latency["ours"], number(&latency["reference"]) + 3.0, 1e-9);
}

#[test]
fn what_is_no_reference_is_refused() {
    let sandbox = Sandbox::new();
    let run = sandbox.stdout("run autoencoder -p kdp720 --format json");
    for (text, message) in [
        (&run[..run.len() / 2], "r.json: EOF while parsing"),
        (&run.replace("\"schema\": 1", "\"schema\": 2"), "upgrade npusim"),
        (&run.replace("\"runtime_ms\"", "\"time\""), "commands: missing field `runtime_ms`"),
        (&sandbox.stdout("inspect autoencoder --format json"), "not the JSON of one run"),
        (&graph(8, &NODES[..1]), "has no figures to compare with"),
    ] {
        sandbox.write("r.json", text).assert_refuses("compare autoencoder -p kdp720 --against r.json", message);
    }
}

#[test]
fn every_command_of_our_own_kneron_report_is_paired_with_itself() {
    let sandbox = Sandbox::new();
    sandbox.stdout("run resnet50 -p kdp520 -f kneron -o k.txt");
    assert!(sandbox.read("k.txt").contains("_KNERON_REFORMAT"));
    let report = sandbox.json("compare resnet50 -p kdp520 --against k.txt");
    assert_eq!(report["unmatched"], json!([]));
    for pair in report["pairs"].as_array().unwrap() {
        let runtime = &pair["figures"]["runtime_ms"];
        assert_near(&runtime["ours"], number(&runtime["reference"]), 1e-5);
    }
}
