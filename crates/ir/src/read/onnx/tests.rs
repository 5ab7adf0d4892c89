mod control;
mod decoder;
mod sizes;
mod spelled;

use prost::Message;

use super::proto::{self, Attribute, ValueInfo};
use crate::read::{Document, ReadOptions, ReadResult, Source};
use crate::{Graph, Shape};

fn numbers(text: &str) -> Vec<i64> {
    text.split_terminator(',').map(|number| number.parse().unwrap()).collect()
}

/// An operand is a name, a list of integers `[1,2]`, a float `6.0`, or weights without values: `f:8,3`,
/// `q:8,3` for int8, or `n:8,3` for int4.
fn literal(word: &str) -> Option<proto::Tensor> {
    let (data_type, dims, raw_data): (_, _, Vec<u8>) = match word.split_at(1) {
        ("[", rest) => {
            let values = numbers(rest.trim_end_matches(']'));
            (proto::INT64, vec![values.len() as i64], values.iter().flat_map(|value| value.to_le_bytes()).collect())
        }
        ("f", rest) if rest.starts_with(':') => (proto::FLOAT, numbers(&rest[1..]), Vec::new()),
        ("q", rest) if rest.starts_with(':') => (proto::INT8, numbers(&rest[1..]), Vec::new()),
        ("n", rest) if rest.starts_with(':') => (22, numbers(&rest[1..]), Vec::new()),
        _ => (proto::FLOAT, Vec::new(), word.parse::<f32>().ok()?.to_le_bytes().into()),
    };
    Some(proto::Tensor { name: word.into(), data_type, dims, raw_data: raw_data.into(), ..Default::default() })
}

fn attribute(name: &str, value: &str) -> Attribute {
    match value.strip_prefix('[') {
        Some(list) => Attribute::of_ints(name, &numbers(list.trim_end_matches(']'))),
        None => Attribute {
            name: name.into(),
            int: value.parse().ok(),
            text: value.to_string().into(),
            ..Default::default()
        },
    }
}

/// A model with the input `x`, from statements `OUTPUTS OPERATOR OPERAND... ATTRIBUTE=VALUE...`.
fn model(input: &[i64], statements: &str) -> proto::Graph {
    let mut graph = proto::Graph { inputs: vec![ValueInfo::new("x", proto::FLOAT, input)], ..Default::default() };
    for statement in statements.split(';') {
        let words: Vec<&str> = statement.split_whitespace().collect();
        let outputs: Vec<String> = words[0].split(',').map(String::from).collect();
        graph.outputs = vec![ValueInfo { name: outputs[outputs.len() - 1].clone(), kind: None }];
        let op_type = match words[1] {
            "Q" => "QuantizeLinear",
            "DQ" => "DequantizeLinear",
            other => other,
        };
        let (domain, op_type) = op_type.rsplit_once('.').unwrap_or(("", op_type));
        let mut node = proto::Node { outputs, op_type: op_type.into(), domain: domain.into(), ..Default::default() };
        for word in &words[2..] {
            match word.split_once('=') {
                Some((name, value)) => node.attributes.push(attribute(name, value)),
                None => {
                    graph.initializers.extend(literal(word));
                    node.inputs.push(word.to_string());
                }
            }
        }
        graph.nodes.push(node);
    }
    graph
}

fn encode(graph: proto::Graph) -> Vec<u8> {
    let ir_version = [0x08, 8];
    [&ir_version[..], &proto::Model { graph: Some(graph), ..Default::default() }.encode_to_vec()].concat()
}

fn read(graph: proto::Graph, options: &ReadOptions) -> ReadResult<Document> {
    Source::from_bytes("m.onnx", encode(graph)).read(options)
}

fn graph(input: &[i64], statements: &str) -> Graph {
    read(model(input, statements), &ReadOptions::default()).unwrap().graph.unwrap()
}

#[track_caller]
fn check(input: &[i64], statements: &str, expected: &str, macs: u64) {
    let graph = graph(input, statements);
    let describe = |node: &crate::Node| {
        let output = graph.tensor(node.outputs[0]);
        let dtype = if output.dtype.is_float() { String::new() } else { format!(" {}", output.dtype) };
        format!("{} {}{dtype}", node.op.name(), output.shape)
    };
    assert_eq!(graph.nodes().iter().map(describe).collect::<Vec<_>>().join("; "), expected);
    assert_eq!(graph.macs(), macs);
}

const MAP: &[i64] = &[1, 4, 8, 8];

#[test]
fn folded_sizes_keep_their_operators_signs() {
    check(&[6], "n Mod [7] [-3] fmod=1; y Slice x [0] n", "Slice 1", 0);
    check(&[6], "n Mod [7] [-3]; y Slice x [0] n", "Slice 4", 0);
    check(&[6], "n ReduceL1 [4,-1]; y Slice x [0] n", "Slice 5", 0);
}

#[test]
fn layers() {
    check(MAP, "y Conv x f:6,2,3,3 group=2 strides=[2,2] pads=[0,0,1,1]", "Conv 1x6x4x4", 96 * 2 * 9);
    check(MAP, "y ConvTranspose x f:4,2,3,3 strides=[2,2] output_shape=[16,16]", "ConvTranspose 1x2x16x16", 256 * 18);
    check(MAP, "y MaxPool x kernel_shape=[3,3] strides=[2,2] ceil_mode=1", "MaxPool 1x4x4x4", 0);
    check(MAP, "a Pad x [0,0,1,-2,0,0,1,0]; y Dropout a", "Pad 1x4x10x8; Slice 1x4x10x6", 0);
    check(&[1, 5, 8], "a MatMul x f:8,3; y Add f:3 a", "Gemm 1x5x3", 15 * 8);
    check(MAP, "y Resize x [] [] [4,6] axes=[2,3] keep_aspect_ratio_policy=not_larger", "Resize 1x4x4x4", 0);
    check(&[2, 8], "y Gemm x f:3,8 f:3 transB=1", "Gemm 2x3", 6 * 8);
    check(&[2, 5, 8], "y Einsum x x equation=...id,...jd->...ij", "Transpose 2x8x5; MatMul 2x5x5", 50 * 8);
    check(&[7, 1, 8], "y,h LSTM x f:1,16,8 f:1,16,4", "Reshape 1x7x8; LSTM 1x4; Reshape 1x1x4", 7 * 16 * (8 + 4));
    check(
        &[1, 2, 10],
        "a Conv x f:4,2,3; b Relu a; y MaxPool b kernel_shape=[2] strides=[2]",
        "Reshape 1x2x1x10; Conv 1x4x1x8; Relu 1x4x1x8; MaxPool 1x4x1x4; Reshape 1x4x4",
        32 * 6,
    );
}

#[test]
fn shape_arithmetic_is_folded() {
    let statements =
        "s Shape x; c Gather s [1]; h Div c [2]; n Slice s [0] [1]; t Concat n h [-1] axis=0; y Reshape x t";
    check(MAP, statements, "Reshape 1x2x128", 0);
}

#[test]
fn quantisation_is_a_type() {
    let conv = "a Q x 0.5; b DQ a 0.5; w DQ q:4,4,1,1 0.5; c Conv b w; d Relu c; e Q d 0.5; g DQ e 0.5";
    check(MAP, conv, "Conv 1x4x8x8 int8; Relu 1x4x8x8 int8", 1024);
    let mut outputs: Vec<String> =
        graph(MAP, conv).nodes().iter().flat_map(|node| &node.origins).map(|origin| origin.output.clone()).collect();
    outputs.sort();
    assert_eq!(outputs, ["a", "b", "c", "d", "e", "g", "w"]);
    check(
        MAP,
        &format!("{conv}; h Conv g f:2,4,1,1; i Q h 0.5"),
        "Conv 1x4x8x8 int8; Relu 1x4x8x8 int8; Cast 1x4x8x8; Conv 1x2x8x8; Cast 1x2x8x8 int8",
        1024 + 512,
    );
    check(MAP, "a Q x 0.5; b DQ a 0.5; c Conv b f:4,4,1,1; y Q c 0.5", "Conv 1x4x8x8 int8", 1024);
    check(MAP, "a Q x 0.5; y QLinearConv a 0.5 q: q:2,4,1,1 0.5 q: 0.5 q:", "Conv 1x2x8x8 int8", 512);
}

#[test]
fn transposes_around_an_nhwc_export_are_notation() {
    let conv = "a Transpose x perm=[0,3,1,2]; b Conv a f:2,3,1,1; c Transpose b perm=[0,2,3,1]";
    check(&[1, 8, 6, 3], conv, "Conv 1x2x8x6", 288);
    check(
        &[1, 8, 6, 3],
        &format!("{conv}; d Flatten c; y MatMul d f:96,5"),
        "Conv 1x2x8x6; Reshape 1x96; Gemm 1x5",
        288 + 480,
    );
    let graph = graph(&[1, 8, 6, 3], conv);
    assert_eq!(graph.tensor(graph.inputs()[0]).file_shape(), Shape::from([1, 8, 6, 3]));
}

#[test]
fn an_unknown_operator_needs_a_shape_that_is_not_stale() {
    let mut source = model(MAP, "a Relu x; y Mystery a");
    let refusal = read(source.clone(), &ReadOptions::default()).unwrap_err().to_string();
    assert!(refusal.contains("node 'Mystery_1'") && refusal.contains("--outputs a"), "{refusal}");
    let cut = ReadOptions { outputs: vec!["a".into()], ..Default::default() };
    assert_eq!(read(source.clone(), &cut).unwrap().graph.unwrap().nodes().len(), 1);

    source.value_info.push(ValueInfo::new("y", proto::FLOAT, &[1, 7]));
    let document = read(source.clone(), &ReadOptions::default()).unwrap();
    let graph = document.graph.unwrap();
    assert_eq!(*graph.shape(graph.outputs()[0]), Shape::from([1, 7]));
    assert!(document.warnings[0].contains("Mystery"));
    let resized = ReadOptions { input_shapes: vec![(None, [1, 4, 16, 16].into())], ..Default::default() };
    assert!(read(source, &resized).unwrap_err().to_string().contains("--input-shape"));
}

#[test]
fn weights_may_be_listed_as_inputs() {
    let mut source = model(MAP, "y Conv x w");
    source.inputs.push(ValueInfo::new("w", proto::FLOAT, &[2, 4, 1, 1]));
    let graph = read(source, &ReadOptions::default()).unwrap().graph.unwrap();
    assert_eq!((graph.inputs().len(), graph.macs()), (1, 512));
}

#[test]
fn faults_are_named() {
    for (statements, cause) in [
        ("y Conv x f:2,3,1,1", "for 3 input channels, but it gets 4"),
        ("y Reshape x [1,100]", "cannot reshape 1x4x8x8"),
        ("y Softmax x axis=9", "no axis 9"),
        ("y com.microsoft.EPContext x", "give the original"),
        ("y com.microsoft.nchwc.Conv x f:4,4,1,1", "give the original"),
        (&format!("y Relu x{}", " a=1".repeat(65)), "64"),
        ("y Add x z", "it reads 'z'"),
        ("a Relu y; y Relu a", "cycle"),
        ("c ConstantOfShape [4294967296,4294967296]; y Add x c", "exceeds the limit"),
    ] {
        let error = read(model(MAP, statements), &ReadOptions::default()).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
    let mut bytes = encode(model(MAP, "y Relu x"));
    bytes.pop();
    let error = Source::from_bytes("m.onnx", bytes).read(&ReadOptions::default()).unwrap_err();
    assert!(error.to_string().contains("truncated"));
}

#[track_caller]
fn check_canonical(statements: &str, expected: &str) {
    check(MAP, statements, expected, 0);
    let origins: usize = graph(MAP, statements).nodes().iter().map(|node| node.origins.len()).sum();
    assert_eq!(origins, statements.split(';').count());
}

#[test]
fn spelled_out_functions_are_recognised() {
    let variance = "p Pow d 2.0; v ReduceMean p [-1]; e Add v 0.1; s Sqrt e";
    for (statements, name) in [
        ("a Sigmoid x; y Mul a x", "Silu"),
        ("a Softplus x; b Tanh a; y Mul x b", "Mish"),
        ("a Add x 3.0; b Clip a 0.0 6.0; y Div b 6.0", "HardSigmoid"),
        ("a Add x 3.0; b Clip a 0.0 6.0; c Div b 6.0; y Mul x c", "HardSwish"),
        ("a Add x 3.0; b Clip a 0.0 6.0; c Mul x b; y Div c 6.0", "HardSwish"),
        ("a Div x 1.4; b Erf a; c Add b 1.0; d Mul x c; y Mul d 0.5", "Gelu"),
        ("a Pow x 3.0; b Mul a 0.04; c Add x b; d Mul c 0.8; e Tanh d; g Add e 1.0; h Mul x 0.5; y Mul h g", "Gelu"),
        (
            &format!("m ReduceMean x [-1]; d Sub x m; {variance}; n Div d s; g Mul n f:8; y Add g f:8"),
            "LayerNormalization",
        ),
        (&format!("d Identity x; {variance}; r Div 1.0 s; n Mul d r; y Mul f:8 n"), "RMSNormalization"),
    ] {
        check_canonical(statements, &format!("{name} 1x4x8x8"));
    }
    check_canonical("a Sigmoid x; b Mul a x; y Add a b", "Sigmoid 1x4x8x8; Mul 1x4x8x8; Add 1x4x8x8");
}

#[test]
fn pools_and_views_have_one_form() {
    check_canonical("y ReduceMean x [-1,-2]", "GlobalAveragePool 1x4x1x1");
    check_canonical("y ReduceMax x [2,3] keepdims=0", "GlobalMaxPool 1x4x1x1; Reshape 1x4");
    check_canonical("y AveragePool x kernel_shape=[8,8]", "GlobalAveragePool 1x4x1x1");
    check_canonical("a Flatten x; b Unsqueeze a [0]; y Reshape b [4,64]", "Reshape 4x64");
    check_canonical("a Transpose x perm=[0,1,3,2]; y Transpose a perm=[0,2,1,3]", "Transpose 1x8x4x8");
    check_canonical("a Transpose x perm=[0,2,3,1]; b Relu a; y Transpose b perm=[0,3,1,2]", "Relu 1x4x8x8");
    check_canonical("a Identity x; b Relu a; c Slice b [0] [99] [1]; y Identity c", "Relu 1x4x8x8");
}
