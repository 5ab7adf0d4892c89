//! Kneron's and ST's reports and SCALE-Sim's topologies, on fixtures written for these tests.

use npusim_ir::read::{Document, ReadOptions, Source};
use npusim_ir::{DType, Graph, Op};

const KNERON: &str = include_str!("fixtures/kneron.txt");
const ST_INT8: &str = include_str!("fixtures/st_int8.txt");
const CONV_HEADER: &str =
    "Layer name, IFMAP Height, IFMAP Width, Filter Height, Filter Width, Channels, Num Filter, Strides,\n";

fn read_with(text: &str, options: &ReadOptions) -> Result<Document, String> {
    Source::from_bytes("given.txt", text.to_owned()).read(options).map_err(|error| error.to_string())
}

fn read(text: &str) -> Document {
    read_with(text, &ReadOptions::default()).unwrap()
}

/// A line per node: operator, window, output shape and type, and stored values.
fn outline(graph: &Graph) -> Vec<String> {
    let line = |node: &npusim_ir::Node| {
        let window = match &node.op {
            Op::Conv(conv) | Op::ConvTranspose { conv, .. } => Some(conv.window),
            Op::Pool { window, .. } => Some(*window),
            _ => None,
        };
        let window = window.map_or(String::new(), |w| format!(" {}x{}/{}", w.kernel[0], w.kernel[1], w.stride[0]));
        let output = graph.tensor(node.outputs[0]);
        let stored = match (graph.node_weights(node), graph.node_biases(node)) {
            (0, _) => String::new(),
            (weights, biases) => format!(" {weights}+{biases}"),
        };
        format!("{}{window} {} {}{stored}", node.op.name(), output.shape, output.dtype)
    };
    graph.nodes().iter().map(line).collect()
}

#[track_caller]
fn check(text: &str, expected: &[&str]) -> Document {
    let document = read(text);
    assert_eq!(outline(document.graph.as_ref().unwrap()), expected);
    document
}

fn st_table(columns: &str, rows: &str) -> String {
    format!("id layer ({columns}\n{rows}\nmodel: macc=1\n")
}

const TYPED: &str = "type,original) oshape param/size macc connected to";

#[test]
fn st_int8_report_gives_graph_figures_and_options() {
    let document = check(
        ST_INT8,
        &[
            "Cast 1x3x12x10 int8",
            "Pad 1x3x13x11 int8",
            "Conv 3x3/2 1x8x6x5 int8 216+8",
            "Relu 1x8x6x5 int8",
            "Conv 1x3/1 1x8x6x5 int8 24+8",
            "Add 1x8x6x5 int8",
            "GlobalAveragePool 1x8x1x1 int8",
            "Reshape 1x8 int8",
            "Gemm 1x5 int8 40+0",
            "Softmax 1x5 int8",
            "Cast 1x5 fp32",
        ],
    );
    assert_eq!((document.chip.as_deref(), &document.warnings[..]), (Some("stm32"), &[][..]));
    for fact in [("tool", "ST Edge AI Core 2.2.0"), ("allocate-inputs", "no"), ("allocate-outputs", "yes")] {
        assert!(document.facts.contains(&(fact.0.into(), fact.1.into())), "{fact:?}");
    }
    let figures = document.figures.unwrap();
    assert_eq!([figures.macc, figures.weight_bytes, figures.activation_bytes], [5432, 572, 1204].map(Some));
    assert_eq!([figures.latency_ms, figures.commands[1].runtime_ms], [0.25, 0.05].map(Some));
    assert_eq!(figures.commands[0].nodes, ["conv2d_2", "nl_2_nl"]);
}

#[test]
fn st_report_reads_the_same_however_it_was_pasted() {
    let collapsed: Vec<String> =
        ST_INT8.lines().map(|line| Vec::from_iter(line.split_whitespace()).join(" ")).collect();
    for text in [ST_INT8.replace('\n', "\r\n"), ST_INT8.replace("  ", " \u{a0}"), collapsed.join("\n\n")] {
        let (pasted, clean) = (read(&text), read(ST_INT8));
        assert_eq!((pasted.graph, pasted.figures), (clean.graph, clean.figures));
    }
}

#[test]
fn st_input_type_may_be_on_the_next_line() {
    let table = st_table(TYPED, "0 x (Input, ) [b:1,c:4]\n1 y (Nonlinearity, RELU) [b:1,c:4] 4 x");
    check(&format!("input 1/1 : 'x'\n  4 items, 4 B, ai_u8, (1,4), domain:user/\n{table}"), &["Relu 1x4 int8"]);
}

#[test]
fn st_version_5_has_fused_counts_and_one_grouped_warning() {
    let rows = "0 in (Input) (20, 20, 2)\n conv (Conv2D) (16, 16, 4) 204 in 53,252 816\n\
                1 pool_1 (Pool) (8, 8, 4) conv\n2 pool_2 (Pool) (4, 4, 4) pool_1\n\
                3 out (Dense) (3,) 195 pool_2 192 780\n out_nl (Nonlinearity) (3,) out 45";
    let document = check(
        &st_table("type) output shape param # connected to macc rom", rows),
        &[
            "Conv 5x5/1 1x4x16x16 fp32 200+4",
            "MaxPool 2x2/2 1x4x8x8 fp32",
            "MaxPool 2x2/2 1x4x4x4 fp32",
            "Reshape 1x64 fp32",
            "Gemm 1x3 fp32 192+3",
            "Softmax 1x3 fp32",
        ],
    );
    assert!(matches!(&document.warnings[..], [warning] if warning.contains("max pooling (pool_1, pool_2)")));
}

#[test]
fn st_sequences_slide_as_maps_and_recur_as_sequences() {
    let rows = "0 x (Input, None) [b:None,h:10,h:10,c:2]\n1 c (Conv2D, Conv1D) [b:None,h:7,h:7,c:4] 32/128 224 x\n\
                2 r (LSTM, LSTM) [b:None,c:3] 96/384 693 c";
    let expected =
        ["Reshape 1x2x1x10 fp32", "Conv 1x4/1 1x4x1x7 fp32 32+0", "Reshape 1x7x4 fp32", "LSTM 1x3 fp32 84+12"];
    check(&st_table(TYPED, rows), &expected);
}

#[test]
fn st_shape_operators_and_constants() {
    let rows = "0 x (Input, ) [b:1,h:4,w:6,c:2]\n1 k (Placeholder, ) [c:2] 2/8\n\
                m (Eltwise, MUL) [b:1,h:4,w:6,c:2] 48 x\n k\n2 j (Concat, CONCATENATION) [b:1,h:4,w:6,c:4] x\n m\n\
                3 u (Resize, RESIZE_BILINEAR) [b:1,h:8,w:12,c:4] j\n4 s (Slice, STRIDED_SLICE) [b:1,h:8,w:10,c:4] u\n\
                5 t (Conv2D, TRANSPOSE_CONV) [b:1,h:16,w:20,c:1] 17/68 s\n6 p (Transpose, TRANSPOSE) [b:1,h:20,w:16,c:1] t\n\
                7 z (Odd, CUSTOM) [b:1,c:9] p";
    let expected = [
        "Mul 1x2x4x6 fp32",
        "Concat 1x4x4x6 fp32",
        "Resize 1x4x8x12 fp32",
        "Slice 1x4x8x10 fp32",
        "ConvTranspose 2x2/2 1x1x16x20 fp32 16+1",
        "Transpose 1x1x20x16 fp32",
        "CUSTOM 1x9 fp32",
    ];
    check(&st_table(TYPED, rows), &expected);
}

#[test]
fn neural_art_pairs_are_types_and_shortened_names_still_connect() {
    let pair = |source| {
        format!(
            "0 a..b (QuantizeLinear) [b:1,h:4,w:4,c:2] 64 {source}\n0 a..b (DequantizeLinear) [b:1,h:4,w:4,c:2] 64 a..b"
        )
    };
    let rows = format!(
        "0 x () [b:1,h:4,w:4,c:2]\n{}\n3 c (Conv) [b:1,h:4,w:4,c:2] 38/152 578 a..b\n{}\n6 s (Add) [b:1,h:4,w:4,c:2] 32 a..b\n a..b",
        pair("x"),
        pair("c")
    );
    let table = st_table("original) oshape param/size macc connected to", &rows);
    let text =
        format!("{table}Total: 3 kB -- weights: 2.500 kB activations: 512 B\nEpochs details\nepoch 1 EC\nepoch 2 -SW-");
    let document = check(&text, &["Cast 1x2x4x4 int8", "Conv 3x3/1 1x2x4x4 int8 36+2", "Add 1x2x4x4 int8"]);
    let (graph, figures) = (document.graph.unwrap(), document.figures.unwrap());
    assert_eq!(graph.nodes()[2].inputs, [graph.nodes()[1].outputs[0], graph.nodes()[0].outputs[0]]);
    assert_eq!((document.chip.as_deref(), figures.weight_bytes), (Some("stm32n6"), Some(2560)));
    assert_eq!(Vec::from_iter(figures.commands.iter().map(|epoch| epoch.on_host)), [false, true]);
}

#[test]
fn st_report_can_be_resized_and_cut() {
    let input_shapes = vec![(None, [1, 24, 20, 3].into())];
    let options = ReadOptions { input_shapes, outputs: vec!["conv2d_3".into()], ..ReadOptions::default() };
    let graph = read_with(ST_INT8, &options).unwrap().graph.unwrap();
    assert_eq!(graph.macs(), 12 * 10 * 8 * (27 + 3));
    assert_eq!(graph.tensor(graph.outputs()[0]).dtype, DType::Int8);
}

#[test]
fn kneron_forms_give_the_same_figures() {
    let figures = read(KNERON).figures.unwrap();
    assert_eq!([figures.macs, figures.read_bytes, figures.write_bytes], [1_500_000, 250_000, 12_500].map(Some));
    assert_eq!((figures.itc_ms, &figures.host_nodes[..]), (Some(2.5), &["up".to_owned()][..]));
    let [fused, host] = &figures.commands[..] else { panic!("{:?}", figures.commands) };
    assert_eq!([fused.nodes.join(" "), fused.origins.join(" ")], ["conv conv_bn relu", "conv relu"]);
    assert_eq!((fused.mac_cycles, fused.runtime_ms, host.on_host), (Some(1234), Some(0.75), true));

    let rows = KNERON.lines().map(|line| format!("<tr>\n <td>{}</td>\n</tr>", line.replace('\t', "</td>\n <td>")));
    let html = format!("<table>{}</table>", rows.collect::<String>());
    let ours = KNERON
        .replace("comments", "generated by\tnpusim 0.1.0, model: a, b")
        .replace("docker_version\tkneron/toolchain:v0.30.0\n", "");
    for text in [html, ours, KNERON.replace('\t', ", "), KNERON.replace('\n', "\r\n")] {
        let document = read(&text);
        assert_eq!((document.chip.as_deref(), document.figures.as_ref()), (Some("kdp720"), Some(&figures)), "{text}");
    }
}

#[test]
fn kneron_summaries_give_the_time() {
    for text in [
        r#"{"kdp530/ip_eval/ITC(ms)": "12.5 ms", "kdp530/ip_eval/RV(mb)": 1.5}"#,
        "kdp520/ip_eval/fps: 80",
        "[Evaluation Result]\nestimate FPS float = 79.9\ntotal time = 12.5 ms",
        "output_total_time = 12.5 ms\noutput_total_time_no_Sync = 13 ms",
    ] {
        assert_eq!(read(text).figures.unwrap().itc_ms, Some(12.5), "{text}");
    }
}

#[test]
fn kneron_report_of_several_chips_gives_the_first_with_figures() {
    let table = |chip| format!("{chip}\n\tnode\tnode backend\n0\tother\tother\n");
    let text =
        KNERON.replace("comments", "kdp520/input bitwidth\tint8").replace("kdp720\n", &(table("kdp520") + "kdp720\n"));
    let document = read(&(text + &table("kdp530")));
    assert_eq!(document.figures, read(KNERON).figures);
    assert_eq!(document.warnings, ["the report also covers kdp520; only the figures for kdp720 are read"]);
}

#[test]
fn scalesim_layers_round_up_and_stand_alone() {
    let text = format!("{CONV_HEADER}a,16,15,3,3,8,4,2,\n\nb_DP,6,6,3,3,5,1,1,\n");
    let graph = check(&text, &["Conv 3x3/2 1x4x8x7 int8 288+0", "Conv 3x3/1 1x5x4x4 int8 45+0"]).graph.unwrap();
    assert_eq!((graph.inputs().len(), graph.outputs().len(), &graph.nodes()[1].name[..]), (2, 2, "b_DP"));
    check("Products\nlayer;m;n;k\ng;2;3;7", &["Gemm 2x3 int8 21+0"]);
}

#[test]
fn bad_files_say_what_is_wrong() {
    let cut = &ST_INT8[..ST_INT8.find("5     pool_5").unwrap()];
    for (text, message) in [
        (r#"{"docker_version": "kneron/toolchain:v0.32.0"}"#, "has no figures"),
        (&KNERON.replace("1234", "many"), "row 18, column 'MAC_cycle': 'many' is not a number"),
        ("ST Edge AI Core v2.0.0\nmacc : 12", "has no layer table"),
        (cut, "layers may be missing"),
        (&ST_INT8.replace("224/248", "223/248"), "line 19: node 'conv2d_2' (CONV_2D): no convolution with 223"),
        (&ST_INT8.replace("720    image", "720    photo"), "connected to 'photo'"),
        ("Layer,M,N,K\na,1,2,3\nTotal,1,2,3", "row 3: 'Total' looks like a spreadsheet's sum"),
        ("[general]\n[architecture_presets]\nArrayHeight: 8", "pass it as --profile"),
        (&format!("{CONV_HEADER}a,8,8,3,3,4,8,0"), "row 2, column 'Strides': a size must be at least 1"),
        (&format!("{CONV_HEADER}a,2,8,3,3,4,8,1"), "row 2: its window spans 3"),
    ] {
        let error = read_with(text, &ReadOptions::default()).unwrap_err();
        assert!(error.contains(message), "{error}");
    }
}
