//! ST's way of counting, against its report of `cnn-gmp` and against its rules worked by hand.

use std::path::Path;

use npusim_hw::Profile;
use npusim_ir::Graph;
use npusim_ir::read::{Document, ReadOptions, Source};
use npusim_load::Model;
use npusim_sim::{Options, Outcome, simulate};

use crate::Run;
use crate::provenance::Settings;
use crate::run::st::{self, Totals};

fn bundled(name: &str) -> Graph {
    Model::find(name, Path::new(""), ReadOptions::default()).unwrap().graph().unwrap()
}

fn graph_in(text: String) -> Graph {
    Source::from_bytes("test", text).read(&ReadOptions::default()).unwrap().graph.unwrap()
}

fn simulated(graph: &Graph) -> (Profile, Outcome) {
    let profile = Profile::load("stm32u575").unwrap();
    let outcome = simulate(graph, &profile, &Options::default()).unwrap();
    (profile, outcome)
}

fn totals(graph: &Graph) -> Totals {
    Totals::of(graph, &simulated(graph).1)
}

fn report(graph: &Graph) -> String {
    let ((profile, outcome), mut text) = (simulated(graph), Vec::new());
    let (document, settings) = (&Document::default(), &Settings::default());
    st::write(&Run { model: "test", graph, document, profile: &profile, settings, outcome: &outcome }, &mut text)
        .unwrap();
    String::from_utf8(text).unwrap()
}

#[test]
fn cnn_gmp_has_the_figures_and_c_layers_of_sts_report() {
    let graph = bundled("cnn-gmp");
    assert_eq!(totals(&graph), Totals { macc: 68_928, weights_bytes: 5_908, activations_bytes: 6_976 });
    let text = report(&graph).split_whitespace().collect::<Vec<_>>().join(" ");
    let expected = [
        "params # : 1,477 items (5.77 KiB)",
        "C-Arrays (12)",
        "1 quantize_1_conv2d_output 960/3840",
        "11 quantize_2_conv2d_scratch0 768/3072",
        "C-Layers (4)",
        "conv2d 5776 384 I: input_0_output (1,24,3,1) (0) W: quantize_1_conv2d_weights (1,16,5,1) (5)",
        "optimized_conv2d 62992 5184 I: quantize_1_conv2d_output (1,20,3,16) (1) S: quantize_2_conv2d_scratch0",
        "dense 85 340 I: quantize_2_conv2d_output (1,1,1,16) (2) W: quantize_4_dense_weights (16,1,1,5) (9)",
        "nl 75 0 I: quantize_4_dense_output (1,1,1,5) (3) O: softmax_1_output (1,1,1,5) (4)",
        "smul_f32_f32 68,853 99.9%",
        "|| 8.4% || 6.5%",
        "|||||||||||||||| 91.4% |||||||||||||||| 87.7%",
    ];
    for part in expected {
        assert!(text.contains(part), "no '{part}' in {text}");
    }
}

#[test]
fn macc_and_weights_follow_sts_rules() {
    let check = |shape: &str, dtype: &str, nodes: &[&str], macc: u64, weights_bytes: u64| {
        let nodes = nodes.join(" }, { ");
        let toml = format!("format = 1\ninputs = [{{ shape = {shape}, dtype = '{dtype}' }}]\nnodes = [{{ {nodes} }}]");
        let counted = totals(&graph_in(toml));
        assert_eq!((counted.macc, counted.weights_bytes), (macc, weights_bytes), "{dtype} {nodes}");
    };
    // 80 outputs of depth 27, from 135 weights.
    let (map, conv) = ("[1, 3, 4, 4]", "op = 'conv', channels = 5, kernel = 3");
    check(map, "fp32", &[conv, "op = 'relu'"], 80 * 27 + 5 + 80, 4 * 140);
    check(map, "int8", &[conv, "op = 'relu'"], 80 * 27 + 5, 136 + 4 * 5);
    check(map, "fp32", &[&format!("{conv}, bias = false"), "op = 'batch_norm'"], 80 * 27 + 5, 4 * 140);
    check(map, "fp32", &["op = 'batch_norm'", "op = 'max_pool', kernel = 2"], 2 * 48 + 12 * 4, 4 * 6);
    check("[1, 7]", "fp32", &["op = 'tanh'", "op = 'leaky_relu'", "op = 'softmax'"], 7 * (10 + 3 + 15), 0);
    check("[1, 7]", "int8", &["op = 'sigmoid'", "op = 'convert', to = 'fp32'"], 7 * (1 + 2), 0);
    // Six steps, three features and eight units.
    check("[1, 6, 3]", "fp32", &["op = 'lstm', hidden = 8"], 6 * (32 * 11 + 5 * 8), 4 * (32 * 11 + 32 + 3 * 8));
}

#[test]
fn a_name_cannot_break_a_table() {
    let toml = "format = 1\ninputs = [{ shape = [1, 4] }]\nnodes = [{ op = 'relu', name = \"a\\u001b[2J\\nb\" }]";
    let text = report(&graph_in(toml.into()));
    assert!(text.contains(r"a\u{1b}[2J\nb") && !text.contains('\x1b'));
}
