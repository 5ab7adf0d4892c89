//! ST's rows whose operands or attributes must be worked out: states, constants, shortened names, products, look-ups.

use npusim_ir::read::{Document, ReadOptions, Source};
use npusim_ir::{DType, Graph, Node, Op};

fn report(rows: &str) -> String {
    format!("id layer (type,original) oshape param/size macc connected to\n{rows}\nmodel: macc=1\n")
}

fn read_with(text: &str, options: &ReadOptions) -> Result<Document, String> {
    Source::from_bytes("report.txt", text.to_owned()).read(options).map_err(|error| error.to_string())
}

/// The graph of rows that need no assumption.
#[track_caller]
fn graph(rows: &str) -> Graph {
    let document = read_with(&report(rows), &ReadOptions::default()).unwrap();
    assert_eq!(document.warnings, [""; 0], "{rows}");
    document.graph.unwrap()
}

fn node<'a>(graph: &'a Graph, name: &str) -> &'a Node {
    graph.nodes().iter().find(|node| node.name == name).unwrap()
}

fn operand_names<'a>(graph: &'a Graph, name: &str) -> Vec<&'a str> {
    node(graph, name).inputs.iter().map(|&input| graph.tensor(input).name.as_str()).collect()
}

/// 6 steps of 4 gates, each 5 units over 3 features and 5 states.
const LSTM_MACS: u64 = 6 * 4 * 5 * (3 + 5);

#[test]
fn recurrent_rows_of_every_framework() {
    for (input, row, macs) in [
        ("b:1,h:6,c:3", "(LSTM, LSTM) [b:1,h:6,w:1,c:5][b:1,h:1,c:5][b:1,h:1,c:5] 200/800 x", LSTM_MACS),
        ("b:6,h:1,c:3", "(LSTM, LSTM) [b:6,h:1,w:1,c:5], [b:1,h:1,c:5] 200/800 x", LSTM_MACS),
        ("b:1,h:6,c:3", "(LSTM, LSTM) [b:1,c:5] 180/720 x\n [b:1,c:5]\n [b:1,c:5]", LSTM_MACS),
        ("b:1,h:6,c:3", "(LSTM, UNIDIRECTIONAL_SEQUENCE_LSTM) [b:1,h:6,c:5] 195/780 x", LSTM_MACS),
        ("b:1,h:6,c:3", "(LSTM, LSTM) [b:1,h:6,w:2,c:5][b:1,h:2,c:5] 400/1,600 x", 2 * LSTM_MACS),
        ("b:1,h:6,c:3", "(LSTM, Bidirectional) [b:1,c:10] 360/1,440 x", 2 * LSTM_MACS),
        ("b:1,h:6,c:3", "(GRU, GRU) [b:1,h:6,c:5][b:1,c:5] 150/600 x", 6 * 3 * 5 * 8),
    ] {
        let graph = graph(&format!("0 x (Input, ) [{input}]\n1 r {row}"));
        assert_eq!((graph.macs(), graph.outputs().len()), (macs, 1), "{row}");
    }
}

#[test]
fn a_reader_takes_the_output_that_fits_and_an_encoder_of_states_counts() {
    let encoder = "0 x (Input, ) [b:1,h:6,c:3]\n1 r (LSTM, LSTM) [b:1,h:6,c:5][b:1,c:5][b:1,c:5] 180/720 x";
    let classifier = graph(&format!("{encoder}\n2 d (Dense, Dense) [b:1,c:2] 12/48 12 r"));
    assert_eq!((classifier.macs(), classifier.outputs().len()), (LSTM_MACS + 10, 1));
    let decoder = "2 y (Input, ) [b:1,h:4,c:2]\n3 s (LSTM, LSTM) [b:1,h:4,c:5] 160/640 y\n r\n r";
    assert_eq!(graph(&format!("{encoder}\n{decoder}")).macs(), LSTM_MACS + 4 * 4 * 5 * (2 + 5));
    let given = "0 x (Input, ) [b:1,h:6,c:3]\n h (Input, ) [b:1,c:5]\n c (Placeholder, ) [b:1,c:5] 5/20\n\
                 1 r (LSTM, LSTM) [b:1,h:6,c:5] 180/720 x\n [b:1,c:5] h\n c";
    assert_eq!(graph(given).macs(), LSTM_MACS);
}

#[test]
fn each_part_of_a_split_finds_its_reader() {
    let graph = graph(
        "0 x (Input, ) [b:1,h:2,c:6]\n1 u (Unpack, UNPACK) [b:1,c:6][b:1,c:6] x\n\
         2 a (Dense, Dense) [b:1,c:3] 18/72 18 u\n3 b (Dense, Dense) [b:1,c:3] 18/72 18 u\n\
         4 p (Pack, PACK) [b:1,h:2,c:3] a\n b",
    );
    assert_ne!(node(&graph, "a").inputs, node(&graph, "b").inputs);
    assert_eq!((graph.macs(), &graph.shape(graph.outputs()[0])[..]), (36, &[1, 2, 3][..]));
}

#[test]
fn work_on_constants_is_no_work() {
    let text = "0 x (Input, ) [b:1,h:3,c:4]\n1 w (Placeholder, ) [b:4,c:2] 8/8\n\
                2 wt (Transpose, Transpose) [b:2,c:4] 4 w\n3 d (Gemm, MatMul) [b:1,h:3,c:2] 24 x\n wt\n\
                4 token (Placeholder, ) [b:1,h:1,c:2] 2/8\n5 j (Concat, Concat) [b:1,h:4,c:2] token\n d\n\
                6 grid (Placeholder, ) [b:1,h:9,c:4] 36/144\n7 boxes (Eltwise, Mul) [b:1,h:9,c:4] 36 grid\n grid";
    let text = format!("input 1/1 : 'x', f32(1x3x4)\n{}", report(text));
    let graph = read_with(&text, &ReadOptions::default()).unwrap().graph.unwrap();
    assert_eq!(Vec::from_iter(graph.nodes().iter().map(|node| node.op.name())), ["Gemm", "Concat"]);
    assert_eq!((graph.macs(), node(&graph, "d").weight_dtype), (24, Some(DType::Int8)));
}

#[test]
fn shapes_tell_shortened_names_apart() {
    // The shortcut's 8 weights for each channel could also be two groups of the 16 channels above it.
    let rows = "0 a..z (Input, ) [b:1,h:8,w:8,c:8]\n1 a..z (Conv2D, Conv) [b:1,h:4,w:4,c:16] 1,152/4,608 18,432 a..z\n\
                2 a..z (Conv2D, Conv) [b:1,h:4,w:4,c:16] 128/512 2,048 a..z\n\
                3 a..z (Pool, GlobalAveragePool) [b:1,h:1,w:1,c:16] 256 a..z\n\
                4 a..z (Nonlinearity, Sigmoid) [b:1,h:1,w:1,c:16] 160 a..z\n\
                5 gate (Eltwise, Mul) [b:1,h:4,w:4,c:16] 256 a..z\n a..z\n\
                6 join (Concat, Concat) [b:1,h:4,w:4,c:32] gate\n a..z";
    let document = read_with(&report(rows), &ReadOptions::default()).unwrap();
    let graph = document.graph.unwrap();
    assert_eq!((graph.macs(), operand_names(&graph, "a..z#3")), (18_432 + 2_048, vec!["a..z"]));
    assert_eq!(operand_names(&graph, "gate"), ["a..z#5", "a..z#2"]);
    assert!(document.warnings[0].contains("a shortened name"), "{:?}", document.warnings);
}

#[test]
fn a_pointwise_layer_without_bias_reads_the_pooled_map() {
    // Its counts also suit a depthwise window of 5 with a bias, over the whole sequence.
    let graph = graph(
        "0 a..z (Input, ) [b:1,h:12,c:6]\n1 a..z (Pool, GlobalAveragePool) [b:1,h:1,c:6] 72 a..z\n\
         2 c (Conv2D, Conv) [b:1,h:1,c:6] 36/144 36 a..z",
    );
    assert_eq!(graph.macs(), 36);
}

#[test]
fn pairs_of_parallel_branches_may_be_interleaved() {
    let row = |op: &str, name: &str, source: &str| format!("1 {name} (Conversion, {op}Linear) [b:1,c:4] 8 {source}\n");
    let rows = [
        "0 x (Input, ) [b:1,c:4]\n y (Input, ) [b:1,c:4]\n".into(),
        row("Quantize", "a..z", "x"),
        row("Quantize", "a..z", "y"),
        row("Dequantize", "a..z", "a..z").repeat(2),
        "2 sum (Eltwise, Add) [b:1,c:4] 4 a..z\n a..z".into(),
    ];
    let graph = graph(&rows.concat());
    assert_eq!(Vec::from_iter(graph.nodes().iter().map(|node| node.op.name())), ["Cast", "Cast", "Add"]);
}

#[test]
fn products_of_computed_tensors_in_any_layout() {
    // Each matrix is 5x3 by 3x7, which is 105 MACs.
    for (left, right, result, matrices, transposes) in [
        ("b:5,c:3", "b:3,c:7", "b:5,c:7", 1, 0),
        ("b:1,h:5,c:3", "b:1,h:7,c:3", "b:1,h:5,c:7", 1, 1),
        ("b:1,h:3,c:5", "b:1,h:7,c:3", "b:1,h:5,c:7", 1, 2),
        ("b:1,h:2,w:5,c:3", "b:1,h:2,w:3,c:7", "b:1,h:2,w:5,c:7", 2, 0),
        ("b:1,h:2,w:5,c:3", "b:1,h:7,c:3", "b:1,h:2,w:5,c:7", 2, 1),
        ("b:1,h:5,w:3,c:2", "b:1,h:3,w:7,c:2", "b:1,h:5,w:7,c:2", 2, 0),
        ("b:1,h:2,w:4,d:5,c:3", "b:1,h:2,w:1,d:3,c:7", "b:1,h:2,w:4,d:5,c:7", 8, 0),
    ] {
        let macs = 105 * matrices;
        let graph = graph(&format!(
            "0 a (Input, ) [{left}]\n b (Input, ) [{right}]\n1 p (Gemm, BATCH_MATMUL) [{result}] {macs} a\n b"
        ));
        let transposed = graph.nodes().iter().filter(|node| matches!(node.op, Op::Transpose(_))).count();
        assert_eq!((graph.macs(), transposed), (macs, transposes), "{left} by {right}");
    }
}

#[test]
fn products_with_a_stored_side() {
    let input = "0 x (Input, ) [b:1,h:3,c:7]";
    for (stored, row, macs) in [
        ("[b:5,c:3] 15/60", "[b:1,h:5,c:7] 105 w\n x", 105),
        ("[b:2,h:7,c:4] 56/224", "[b:2,h:3,c:4] 168 x\n w", 168),
        ("[b:4,c:7] 28/112", "[b:3,c:4] 84 x\n w", 84),
    ] {
        assert_eq!(
            graph(&format!("{input}\n w (Placeholder, ) {stored}\n1 p (Gemm, MatMul) {row}")).macs(),
            macs,
            "{row}"
        );
    }
}

#[test]
fn a_look_up_has_the_type_of_its_table() {
    for (rows, dtype) in [
        (" t (Placeholder, ) [b:9,c:4] 36/36\n1 g (Gather, GATHER) [b:1,h:6,c:4] t\n x", DType::Int8),
        (" t (Placeholder, ) [b:9,c:4] 36/144\n1 g (Gather, Gather) [b:1,h:6,w:1,c:4] t\n x", DType::Fp32),
        ("1 g (Gather, Embedding) [b:1,h:6,c:4] 36/144 x", DType::Fp32),
    ] {
        let text = format!("input 1/1 : 'x', int64(1x6)\n{}", report(&format!("0 x (Input, ) [b:1,c:6]\n{rows}")));
        let graph = read_with(&text, &ReadOptions::default()).unwrap().graph.unwrap();
        let types = [graph.inputs()[0], graph.outputs()[0]].map(|tensor| graph.tensor(tensor).dtype);
        assert_eq!(
            (types, graph.parameters(), &node(&graph, "g").op),
            ([DType::Int32, dtype], 36, &Op::Gather { axis: 0 })
        );
    }
}

#[test]
fn a_gather_of_a_computed_tensor_takes_steps() {
    for (indices, result, shape) in [("[c:1] 1/4", "b:1,c:4", &[1, 4][..]), ("[c:2] 2/8", "b:1,h:2,c:4", &[1, 2, 4])] {
        let graph = graph(&format!(
            "0 x (Input, ) [b:1,h:6,c:4]\n i (Placeholder, ) {indices}\n1 g (Gather, Gather) [{result}] x\n i"
        ));
        assert_eq!(graph.shape(graph.outputs()[0]).elements(), shape.iter().product::<u64>());
        assert!(matches!(node(&graph, "g").op, Op::Slice(_) | Op::Gather { axis: 1 }));
    }
}

const UNKNOWN: &str = "0 x (Input, ) [b:1,h:6,c:4]\n1 a..z (Nonlinearity, RELU) [b:1,h:6,c:4] 24 x\n\
                       2 a..z (Nonlinearity, TANH) [b:1,h:6,c:4] 240 a..z\n3 s (Odd, SVDF) [b:1,c:9] 1,200 a..z";

#[test]
fn work_that_is_not_counted_is_named() {
    let warnings = read_with(&report(UNKNOWN), &ReadOptions::default()).unwrap().warnings;
    assert_eq!(warnings[0], "1200 macc of the report are not counted, since their layers are not modelled (s)");
}

#[test]
fn the_cut_that_an_error_suggests_works() {
    let mut options = ReadOptions { input_shapes: vec![(None, [1, 8, 4].into())], ..ReadOptions::default() };
    let error = read_with(&report(UNKNOWN), &options).unwrap_err();
    options.outputs = vec![error.split_once("--outputs ").unwrap().1.into()];
    let graph = read_with(&report(UNKNOWN), &options).unwrap().graph.unwrap();
    assert_eq!((graph.nodes().len(), &graph.shape(graph.outputs()[0])[..]), (2, &[1, 8, 4][..]));
}
