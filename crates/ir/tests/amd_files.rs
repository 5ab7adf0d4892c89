//! AMD's context files and reports.

use npusim_ir::read::{Document, Partition, ReadOptions, ReadResult, Source};
use npusim_ir::{DType, Op, Padding, Window};
use serde_json::{Value, json};

fn read(text: String) -> ReadResult<Document> {
    Source::from_bytes("file.json", text).read(&ReadOptions::default())
}

fn context() -> String {
    let file = json!({
        "metaDef": [{
            "id": "par_0", "device": "VAIML", "inputs": ["x"], "outputs": ["y"], "nodes": ["y", "a"],
            "constantInitializers": ["w", "b"],
            "vaimlParam": { "deviceName": "STX", "inputShapes": [{ "shapes": ["1", "8"] }] },
        }],
        "config": { "passes": [{ "vaimlConfig": { "enableF32ToBf16Conversion": true } }] },
        "events": [
            { "name": "partition", "ph": "X", "ts": "10", "dur": "2500000" },
            { "name": "everything", "ph": "X", "dur": "3000000" },
        ],
    });
    format!("{file:#}")
}

#[test]
fn a_context_is_a_placement_however_it_was_pasted() {
    let expected = Partition {
        name: "par_0".into(),
        device: "VAIML".into(),
        on_accelerator: true,
        precision: Some(DType::Bf16),
        inputs: vec![("x".into(), Some([1, 8].into()))],
        outputs: vec![("y".into(), None)],
        nodes: vec!["y".into(), "a".into()],
        constant_count: 2,
    };
    let barred: String = context().lines().map(|line| format!("| {line} | |\r\n")).collect();
    for text in [context(), format!("context.json\n|---|---|\n{barred}")] {
        let document = read(text).unwrap();
        let placement = document.placement.unwrap();
        assert_eq!(document.chip.as_deref(), Some("stx"));
        assert_eq!(placement.partitions, std::slice::from_ref(&expected));
        assert_eq!(placement.compile_phases, [("partition".to_string(), 2.5)]);
    }
}

/// A report's node, from its output and then its operands, each as `name:sizes`.
fn node(op: &str, device: &str, tensors: &[&str]) -> Value {
    let (names, sizes): (Vec<&str>, Vec<&str>) = tensors.iter().map(|tensor| tensor.split_once(':').unwrap()).unzip();
    let typed: Vec<String> =
        names.iter().zip(sizes).map(|(name, sizes)| format!("{name}:(ty=1,shape=[{sizes}])")).collect();
    let comment = format!("@0 [{}] {op} [{}]", typed[0], typed[1..].join(","));
    json!({ "opType": op, "device": device, "output": names[..1], "input": names[1..], "comment": comment })
}

#[test]
fn a_report_is_a_graph_and_a_placement() {
    let nodes = [
        node("Transpose", "NPU", &["y:1,8,8,6", "s:1,6,8,8"]),
        node("Conv", "NPU", &["c:1,6,8,8", "x:1,4,16,16", "w:6,2,3,3"]),
        node("Softmax", "CPU", &["s:1,6,8,8", "c:1,6,8,8"]),
    ];
    let document = read(json!({ "nodeStat": nodes }).to_string()).unwrap();
    let graph = document.graph.unwrap();
    let Op::Conv(conv) = graph.nodes()[0].op else { panic!("the first node is a convolution") };
    assert_eq!((conv.groups, conv.window), (2, Window::new([3, 3], [2, 2], Padding::Explicit([[1, 1]; 2]))));
    assert_eq!(graph.nodes()[2].op, Op::Transpose(vec![0, 2, 3, 1]));
    assert_eq!((graph.inputs().len(), document.warnings.len()), (1, 1));
    let members: Vec<Vec<String>> = document.placement.unwrap().partitions.into_iter().map(|part| part.nodes).collect();
    assert_eq!(members, [["c"], ["y"]]);
}

#[test]
fn other_files_get_a_message() {
    let settings = json!({ "passes": [{ "name": "init", "plugin": "vaip-pass_init" }] }).to_string();
    for (text, expected) in [(settings, "a Vitis AI configuration"), (context()[..200].into(), "truncated")] {
        let error = read(text).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}

fn report(nodes: &[Value], options: &ReadOptions) -> ReadResult<Document> {
    Source::from_bytes("file.json", json!({ "nodeStat": nodes }).to_string()).read(options)
}

fn sized(shape: &[u64]) -> ReadOptions {
    ReadOptions { input_shapes: vec![(None, shape.into())], ..ReadOptions::default() }
}

#[test]
fn an_open_batch_hides_no_attribute() {
    let nodes = [
        node("Sub", "NPU", &["s:-1,4,12,12", "x:-1,4,12,12", "mean:1,4,1,1"]),
        node("Conv", "NPU", &["d:-1,4,6,6", "s:-1,4,12,12", "w:4,1,3,3"]),
        node("MaxPool", "NPU", &["p:-1,4,3,3", "d:-1,4,6,6"]),
        node("Concat", "NPU", &["j:-1,6,3,3", "p:-1,4,3,3", "extra:-1,2,3,3"]),
        node("Odd", "CPU", &["o:-1,6,3,3", "j:-1,6,3,3"]),
        node("Flatten", "NPU", &["f:-1,54", "o:-1,6,3,3"]),
        node("Gemm", "NPU", &["y:-1,5", "f:-1,54", "v:5,54"]),
    ];
    let per_frame = 4 * 6 * 6 * 9 + 54 * 5;
    let graph = report(&nodes, &ReadOptions::default()).unwrap().graph.unwrap();
    assert_eq!((graph.macs(), graph.inputs().len()), (per_frame, 2));
    let three = ReadOptions { dims: vec![("batch".into(), 3)], ..ReadOptions::default() };
    assert_eq!(report(&nodes, &three).unwrap().graph.unwrap().macs(), 3 * per_frame);
}

#[test]
fn an_open_length_passes_through_heads() {
    let nodes = [
        node("MatMul", "NPU", &["q:-1,-1,8", "x:-1,-1,6", "w:6,8"]),
        node("Reshape", "NPU", &["h:-1,-1,2,4", "q:-1,-1,8", "shape:4"]),
        node("Transpose", "NPU", &["t:-1,2,-1,4", "h:-1,-1,2,4"]),
    ];
    let graph = report(&nodes, &sized(&[1, 5, 6])).unwrap().graph.unwrap();
    assert_eq!((graph.macs(), &graph.shape(graph.outputs()[0])[..]), (5 * 6 * 8, &[1, 2, 5, 4][..]));
    let partitions_alone = ReadOptions { placement_only: true, ..ReadOptions::default() };
    assert_eq!(report(&nodes, &partitions_alone).unwrap().placement.unwrap().partitions.len(), 1);
}

#[test]
fn an_open_width_takes_the_stride_of_the_height() {
    let nodes = [node("Conv", "NPU", &["y:1,5,4,-1", "x:1,2,8,-1", "w:5,2,3,3"])];
    assert_eq!(report(&nodes, &sized(&[1, 2, 8, 20])).unwrap().graph.unwrap().macs(), 5 * 4 * 10 * 18);
}

#[test]
fn an_open_map_gives_a_placement_and_no_guessed_graph() {
    let nodes = [node("Conv", "NPU", &["y:1,5,-1,-1", "x:1,2,-1,-1", "w:5,2,3,3"])];
    let document = report(&nodes, &ReadOptions::default()).unwrap();
    assert_eq!((document.graph, &document.placement.unwrap().partitions[0].nodes[..]), (None, &["y".to_owned()][..]));
    let error = report(&nodes, &sized(&[1, 2, 8, 8])).unwrap_err().to_string();
    for message in [&document.warnings[0], &error] {
        assert!(message.contains("node 'y' (Conv)") && message.contains("--partition"), "{message}");
    }
}
