//! The TOML graph format, shape inference through it, and the bundled models.

use npusim_ir::read::{ReadOptions, ReadResult, Source};
use npusim_ir::{Graph, Op, to_toml};
use npusim_models::MODELS;

fn read_with(text: &str, options: &ReadOptions) -> ReadResult<Graph> {
    Ok(Source::from_bytes("g.toml", text.to_string()).read(options)?.graph.unwrap())
}

fn read(text: &str) -> ReadResult<Graph> {
    read_with(text, &ReadOptions::default())
}

/// A file whose nodes start on line 5.
fn file(nodes: &str) -> String {
    let constants = r#"constants = [{ name = "three", shape = [3] }]"#;
    format!("format = 1\ninputs = [{{ name = \"x\", shape = [1, 4, 9, 12] }}]\n{constants}\nnodes = [\n{nodes}\n]")
}

fn output_shapes(graph: &Graph) -> String {
    graph.outputs().iter().map(|&id| graph.shape(id).to_string()).collect::<Vec<_>>().join(" ")
}

fn bundled(name: &str) -> &'static str {
    MODELS.iter().find(|model| model.name == name).unwrap().text
}

#[test]
fn host_steps_shared_weights_and_four_bits_round_trip() {
    let nodes = r#"{ op = "conv", channels = 4, weight_dtype = "int4" },
        { op = "conv", channels = 4, shared_weights = true },
        { op = "opaque", kind = "Sort", shapes = [[1, 7]], steps = 90 },
        { op = "opaque", kind = "Mystery", shapes = [[1, 7]] }"#;
    let graph = read(&to_toml(&read(&file(nodes)).unwrap())).unwrap();
    let [packed, shared, counted, uncounted] = graph.nodes() else { panic!("{graph:?}") };
    assert_eq!(packed.weight_dtype, Some(npusim_ir::DType::Int4));
    assert!(shared.sample.is_shared && !packed.sample.is_shared);
    assert!(matches!(counted.op, Op::Opaque { steps: Some(90), .. }) && uncounted.op.is_uncounted());
}

#[test]
fn every_operator_infers_its_shape_and_round_trips() {
    for (node, expected) in [
        (r#"op = "Conv", channels = 8, kernel = 3, stride = 2"#, "1x8x5x6"),
        (r#"op = "conv", channels = 8, kernel = [3, 1], dilation = 2, padding = "valid", groups = 2"#, "1x8x5x12"),
        (r#"op = "depthwise", kernel = 2, padding = [1, 0, 0, 3], activation = "ReLU6", bias = false"#, "1x4x9x14"),
        (
            r#"op = "conv_transpose", channels = 2, kernel = 3, stride = 2, padding = 1, output_padding = 1"#,
            "1x2x18x24",
        ),
        (r#"op = "dense", features = 5, weight_dtype = "int8""#, "1x5"),
        (r#"op = "Gemm", features = 5, flatten = false"#, "1x4x9x5"),
        (r#"op = "transpose", order = [0, 1, 3, 2], name = "t" }, { op = "matmul", in = ["x", "t"]"#, "1x4x9x9"),
        (r#"op = "MaxPool", kernel = 2"#, "1x4x4x6"),
        (r#"op = "average_pool", kernel = 2, ceil = true"#, "1x4x5x6"),
        (r#"op = "global_max_pool", name = "p" }, { op = "mul", in = ["p", "x"]"#, "1x4x9x12"),
        (r#"op = "select", in = ["x", "x", "x"] }, { op = "batch_norm" }, { op = "layer_norm""#, "1x4x9x12"),
        (r#"op = "softmax", axis = -1 }, { op = "convert", to = "bf16" }, { op = "prelu", dtype = "int8""#, "1x4x9x12"),
        (r#"op = "reduce_sum", axes = [1, -1], keep_dims = false"#, "1x9"),
        (r#"op = "concat", in = ["x", "x"], axis = 2"#, "1x4x18x12"),
        (r#"op = "split", axis = 3, sizes = [1, 2], out = ["a", "b"]"#, "1x4x9x4 1x4x9x8"),
        (r#"op = "slice", axes = [2, 3], starts = [1, -1], ends = [99, 0], steps = [3, -2]"#, "1x4x3x6"),
        (r#"op = "pad", pads = [[0, 0], [0, 4], [1, 1], [0, 0]], zeros = false"#, "1x8x11x12"),
        (r#"op = "resize", scale = 1.5, mode = "linear" }, { op = "resize", size = [7, 7]"#, "1x4x7x7"),
        (r#"op = "depth_to_space", block = 2 }, { op = "space_to_depth", block = 3"#, "1x9x6x8"),
        (r#"op = "gather", in = ["x", "three"], axis = 2"#, "1x4x3x12"),
        (r#"op = "tile", repeats = [2, 1, 1, 3]"#, "2x4x9x36"),
        (r#"op = "reshape", shape = [0, 0, -1] }, { op = "gru", hidden = 5, bidirectional = true"#, "1x4x10"),
        (r#"op = "opaque", kind = "Nms", shapes = [[7, 3]], name = "\"\n\u007f", origins = [["a", "b", "c"]]"#, "7x3"),
    ] {
        let graph = read(&file(&format!("{{ {node} }}"))).unwrap();
        assert_eq!(output_shapes(&graph), expected, "{node}");
        assert_eq!(read(&to_toml(&graph)).unwrap(), graph, "{node}");
    }
}

#[test]
fn mistakes_are_shown_at_their_line() {
    for (node, expected) in [
        (r#"op = "covn""#, "the nearest is 'conv'"),
        (r#"op = "conv", chanels = 8"#, "unknown key 'chanels'"),
        (r#"op = "conv", channels = 8, strides = 2"#, "applies here is 'stride'"),
        (r#"op = "conv""#, "'channels' is missing"),
        (r#"op = "conv", channels = 8, kernel = "3""#, "'kernel' must be a positive number"),
        (r#"op = "conv", channels = 8, stride = 0"#, "stride 0x0 must be from 1"),
        (r#"op = "conv", channels = 9, groups = 3"#, "3 groups do not divide 4"),
        (r#"op = "conv", channels = 0"#, "would be empty"),
        (r#"op = "conv", channels = 9223372036854775807"#, "exceeds the limit"),
        (r#"op = "conv", channels = 100000, kernel = 60000"#, "its weights exceed the limit"),
        (r#"op = "max_pool", kernel = 10"#, "the input's height is only 9"),
        (r#"op = "add""#, "takes 2 input(s), not 1"),
        (r#"op = "add", in = ["x", "three"]"#, "do not broadcast"),
        (r#"op = "reshape", shape = [5, -1]"#, "cannot reshape"),
        (r#"op = "reshape", shape = [1, 1, 1, 1, 1, 1, 1, 1, -1]"#, "has 9 axes"),
        (r#"op = "relu", in = "thre""#, "the nearest is 'three'"),
        (r#"op = "relu", name = "x""#, "two tensors are named 'x'"),
        (r#"op = "relu", name = "a", in = "b" }, { op = "relu", name = "b""#, "a cycle"),
        (r#"op = relu"#, "not valid TOML"),
    ] {
        let error = read(&file(&format!("{{ {node} }}"))).unwrap_err().to_string();
        assert!(error.starts_with("g.toml: line 5: ") && error.contains(expected), "{error}");
    }
    assert!(read("# new\nformat = 2").unwrap_err().to_string().contains("line 2: the file is in format 2"));
    assert!(read("format = 1\nclock_mhz = 700").unwrap_err().to_string().contains("a hardware profile"));
}

#[test]
fn nodes_are_ordered_and_cut() {
    let text = file(r#"{ op = "tanh", name = "b", in = "a" }, { op = "relu", name = "a", in = "x" }"#);
    let names = |graph: Graph| graph.nodes().iter().map(|node| node.name.clone()).collect::<Vec<_>>();
    assert_eq!(names(read(&text).unwrap()), ["a", "b"]);
    assert_eq!(names(read(&format!("\u{feff}{}", text.replace('\n', "\r\n"))).unwrap()), ["a", "b"]);
    let cut = |name: &str| read_with(&text, &ReadOptions { outputs: vec![name.into()], ..Default::default() });
    assert_eq!(names(cut("a").unwrap()), ["a"]);
    assert!(cut("aa").unwrap_err().to_string().contains("the nearest is 'a'"));
}

#[test]
fn options_set_symbolic_sizes() {
    let text = r#"format = 1
        inputs = [{ shape = ["batch", "length", 8] }]
        nodes = [{ op = "reshape", shape = ["batch", "length", 2, 4] }]"#;
    let with_default = format!("dims = {{ length = 5 }}\n{text}");
    let dim = |name: &str| ReadOptions { dims: vec![(name.into(), 7)], ..Default::default() };
    let shape = |sizes: &[u64]| ReadOptions { input_shapes: vec![(None, sizes.into())], ..Default::default() };
    for (text, options, expected) in [
        (text, ReadOptions::default(), "--dim length=128"),
        (&with_default, ReadOptions::default(), "1x5x2x4"),
        (&with_default, dim("length"), "1x7x2x4"),
        (&with_default, shape(&[3, 9, 8]), "3x9x2x4"),
        (text, dim("size"), "--dim takes one of: batch, length"),
        (text, shape(&[9, 8]), "has 3 axes, not 2"),
    ] {
        let outcome = read_with(text, &options).map_or_else(|error| error.to_string(), |graph| output_shapes(&graph));
        assert!(outcome.contains(expected), "{outcome}");
    }
}

#[test]
fn an_edited_graph_has_its_shapes_inferred_again() {
    let mut draft = read(&file(r#"{ op = "conv", channels = 5 }, { op = "dense", features = 2 }"#)).unwrap().edit();
    let Op::Conv(conv) = &mut draft.nodes[0].op else { panic!("the first node is a convolution") };
    conv.out_channels = 8;
    assert_eq!(draft.build().unwrap().macs(), 108 * 8 * 4 + 108 * 8 * 2);
}

#[test]
fn the_manual_examples_load() {
    let page = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/graph-format.md")).unwrap();
    let examples = page.split("```").filter_map(|block| block.strip_prefix("toml"));
    let shapes: Vec<String> = examples.map(|text| output_shapes(&read(text).unwrap())).collect();
    assert_eq!(shapes, ["1x10", "1x128x4x64"]);
}

/// Counted from the models' source files, without npusim.
const MACS: &[(&str, u64)] = &[
    ("mobilenet-v2", 300_774_272),
    ("mnasnet", 314_415_872),
    ("resnet50", 4_089_184_256),
    ("inception-v3", 2_837_921_120),
    ("iresnet18", 2_609_954_816),
    ("yolov3-tiny", 2_782_480_896),
    ("yolov3", 32_932_037_632),
    ("yolov8n", 4_046_208_000),
    ("rvm-mobilenet-v3", 1_788_131_520),
    ("transformer-encoder", 6 * 128 * 384 * (4 * 384 + 2 * 1536 + 2 * 128)),
    ("resnet8", 12_501_632),
    ("mobilenet-vww", 7_489_664),
    ("autoencoder", 264_192),
    ("cnn-gmp", 960 * 5 + 768 * 80 + 80),
    ("smollm2-135m", prompt_macs(30, 576, 192, 1536, 49_152)),
    ("llama-3.2-1b", prompt_macs(16, 2048, 512, 8192, 128_256)),
];

/// Of 512 tokens, each attending to itself and those before it, and of the last one's logits.
const fn prompt_macs(layers: u64, width: u64, kv_width: u64, hidden: u64, vocabulary: u64) -> u64 {
    let products = 512 * width * (2 * width + 2 * kv_width + 3 * hidden);
    let attention = 2 * width * (512 * 513 / 2);
    layers * (products + attention) + width * vocabulary
}

#[test]
fn bundled_models_have_their_mac_counts_and_round_trip() {
    assert_eq!(MODELS.len(), MACS.len());
    for &(name, macs) in MACS {
        let graph = read(bundled(name)).unwrap();
        // A configuration is named after its file.
        let own_name = if bundled(name).starts_with('{') { "g" } else { name };
        assert_eq!((graph.name(), graph.macs()), (own_name, macs), "{name}");
        assert_eq!(read(&to_toml(&graph)).unwrap(), graph, "{name}");
    }
}

#[test]
fn bundled_cnns_resize() {
    let options = ReadOptions { input_shapes: vec![(None, [2, 3, 320, 352].into())], ..Default::default() };
    for (name, expected) in [
        ("mobilenet-v2", "2x1000"),
        ("mnasnet", "2x1000"),
        ("resnet50", "2x1000"),
        ("inception-v3", "2x1000"),
        ("iresnet18", "2x512"),
        ("yolov3-tiny", "2x255x10x11 2x255x20x22"),
        ("yolov8n", "2x14x2310"),
    ] {
        assert_eq!(output_shapes(&read_with(bundled(name), &options).unwrap()), expected, "{name}");
    }
}
