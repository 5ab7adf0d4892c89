mod work;

use flatbuffers::{FlatBufferBuilder, TableFinishedWIPOffset, WIPOffset, field_index_to_field_offset};

use super::*;
use crate::DType;
use crate::read::emit::testing::{assert_graph, assert_refused, cut_at, resized};

const FLOAT: u8 = 0;
const HALF: u8 = 1;
const INT32: u8 = 2;
const INT8: u8 = 9;

#[derive(Clone)]
enum Field {
    Byte(u8),
    Int(i32),
    Ints(Vec<i32>),
    Bytes(Vec<u8>),
    Table(Fields),
    Tables(Vec<Fields>),
}
use Field::{Byte, Int, Ints, Tables};

type Fields = Vec<(u16, Field)>;

fn write(builder: &mut FlatBufferBuilder, fields: &Fields) -> WIPOffset<TableFinishedWIPOffset> {
    let child = |(_, field): &(u16, Field)| match field {
        Byte(_) | Int(_) => None,
        Ints(values) => Some(builder.create_vector(values).as_union_value()),
        Field::Bytes(values) => Some(builder.create_vector(values).as_union_value()),
        Field::Table(fields) => Some(write(builder, fields).as_union_value()),
        Tables(tables) => {
            let tables: Vec<_> = tables.iter().map(|fields| write(builder, fields)).collect();
            Some(builder.create_vector(&tables).as_union_value())
        }
    };
    let children: Vec<_> = fields.iter().map(child).collect();
    let start = builder.start_table();
    for ((slot, field), child) in fields.iter().zip(children) {
        let slot = field_index_to_field_offset(*slot);
        match field {
            Byte(value) => builder.push_slot_always(slot, *value),
            Int(value) => builder.push_slot_always(slot, *value),
            _ => builder.push_slot_always(slot, child.unwrap()),
        }
    }
    builder.end_table(start)
}

/// A model whose input is tensor 0 and whose output is its last tensor.
#[derive(Default)]
struct Fixture {
    tensors: Vec<Fields>,
    buffers: Vec<Fields>,
    codes: Vec<Fields>,
    operators: Vec<Fields>,
    /// Those that are complete. The one being written goes before them.
    subgraphs: Vec<Fields>,
}

impl Fixture {
    fn new(input: &[i32], dtype: u8) -> Self {
        let mut fixture = Self { buffers: vec![vec![]], ..Self::default() };
        fixture.tensor(input, dtype);
        fixture
    }

    fn tensor(&mut self, shape: &[i32], dtype: u8) -> i32 {
        self.tensors.push(vec![(0, Ints(shape.into())), (1, Byte(dtype))]);
        self.tensors.len() as i32 - 1
    }

    fn ints(&mut self, values: &[i32]) -> i32 {
        let index = self.tensor(&[values.len() as i32], INT32);
        self.tensors[index as usize].push((2, Int(self.buffers.len() as i32)));
        self.buffers.push(vec![(0, Field::Bytes(values.iter().flat_map(|value| value.to_le_bytes()).collect()))]);
        index
    }

    fn op(&mut self, kind: &str, inputs: &[i32], options: Fields, stored_shape: &[i32]) -> i32 {
        let output = self.tensor(stored_shape, FLOAT);
        let code = (0..200).find(|&code| builtins::name(code) == kind).unwrap_or(32);
        let wiring = [(1, Ints(inputs.into())), (2, Ints(vec![output])), (4, Field::Table(options))];
        self.operators.push([&[(0, Int(self.codes.len() as i32))], &wiring[..]].concat());
        self.codes.push(vec![(1, Field::Bytes(kind.into())), (3, Int(code as i32))]);
        output
    }

    /// Ends a subgraph, and starts the next with an input like its first.
    fn subgraph(&mut self, inputs: &[i32], outputs: &[i32]) -> Fields {
        let next = self.tensors[..1].to_vec();
        let (tensors, operators) = (std::mem::replace(&mut self.tensors, next), std::mem::take(&mut self.operators));
        vec![(0, Tables(tensors)), (1, Ints(inputs.into())), (2, Ints(outputs.into())), (3, Tables(operators))]
    }

    fn bytes(mut self) -> Bytes {
        let main = self.subgraph(&[0], &[self.tensors.len() as i32 - 1]);
        let mut builder = FlatBufferBuilder::new();
        let model = vec![
            (1, Tables(self.codes)),
            (2, Tables([vec![main], self.subgraphs].concat())),
            (4, Tables(self.buffers)),
        ];
        let root = write(&mut builder, &model);
        builder.finish(root, Some("TFL3"));
        builder.finished_data().to_vec().into()
    }

    fn read(self) -> ReadResult<Document> {
        read(&self.bytes(), "test", &ReadOptions::default())
    }
}

/// One operator on a map of height 6, width 8 and 4 channels, with integer constants as its other inputs.
#[track_caller]
fn check(kind: &str, constants: &[&[i32]], options: Fields, expected: &str) {
    let mut model = Fixture::new(&[1, 6, 8, 4], FLOAT);
    let inputs: Vec<i32> = [0].into_iter().chain(constants.iter().map(|values| model.ints(values))).collect();
    model.op(kind, &inputs, options, &[]);
    assert_graph(model.read(), expected, 0);
}

/// A strided convolution with int8 weights and a ReLU6, flattened by shape arithmetic.
fn classifier() -> Bytes {
    let mut model = Fixture::new(&[1, 6, 8, 3], FLOAT);
    let (weights, bias) = (model.tensor(&[5, 3, 1, 3], INT8), model.tensor(&[5], FLOAT));
    let map = model.op("CONV_2D", &[0, weights, bias], vec![(1, Int(2)), (2, Int(1)), (3, Byte(3))], &[1, 6, 4, 5]);
    let shape = model.op("SHAPE", &[map], vec![], &[4]);
    let [zero, one, rest] = [0, 1, -1].map(|value| model.ints(&[value]));
    let batch = model.op("STRIDED_SLICE", &[shape, zero, one, one], vec![(4, Int(1))], &[]);
    let target = model.op("PACK", &[batch, rest], vec![], &[2]);
    model.op("RESHAPE", &[map, target], vec![], &[1, 120]);
    model.bytes()
}

#[test]
fn pruned_weights_are_told_from_dense_ones_and_placeholders() {
    let sparsity_pct = |zeros: usize| {
        let mut model = Fixture::new(&[1, 2, 2, 10], INT8);
        let weights = model.tensor(&[10, 1, 1, 10], INT8);
        model.tensors[weights as usize].push((2, Int(1)));
        model.buffers.push(vec![(0, Field::Bytes((0..100).map(|index| u8::from(index >= zeros)).collect()))]);
        model.op("CONV_2D", &[0, weights], vec![(1, Int(1)), (2, Int(1))], &[]);
        model.read().unwrap().graph.unwrap().nodes()[0].sample.sparsity_pct
    };
    assert_eq!([10, 50, 93, 100].map(sparsity_pct), [0, 50, 93, 0]);
}

#[test]
fn a_model_is_read_resized_and_cut() {
    let with = |options| read(&classifier(), "test", &options);
    assert_graph(with(ReadOptions::default()), "Conv 1x5x6x4, Clip 1x5x6x4, Reshape 1x120", 120 * 9);
    assert_graph(with(resized(&[2, 3, 10, 3])), "Conv 2x5x3x5, Clip 2x5x3x5, Reshape 2x75", 150 * 9);
    assert_graph(with(cut_at("tensor_3")), "Conv 1x5x6x4, Clip 1x5x6x4", 120 * 9);
    assert_refused(with(resized(&[1, 3, 6, 8])), &["wrong axis", "NHWC"]);
    assert_refused(with(resized(&[1, 6, 8, 5])), &["'conv_2d_0'", "NHWC"]);

    let graph = with(ReadOptions::default()).unwrap().graph.unwrap();
    assert_eq!(graph.tensor(graph.inputs()[0]).file_shape(), Shape::from([1, 6, 8, 3]));
    assert_eq!(graph.nodes()[0].weight_dtype, Some(DType::Int8));
    assert_eq!(graph.nodes()[1].origins[0].op, "CONV_2D");
}

#[test]
fn axes_are_mapped_to_channels_first() {
    check("MEAN", &[&[1]], vec![], "ReduceMean 1x4x8, Reshape 1x8x4");
    check("REDUCE_MAX", &[&[-1]], vec![(0, Byte(1))], "ReduceMax 1x1x6x8");
    check("PAD", &[&[0, 0, 1, 1, 0, 3, 2, 0]], vec![], "Pad 1x6x8x11");
    check("TRANSPOSE", &[&[0, 2, 1, 3]], vec![], "Transpose 1x4x8x6");
    check("RESHAPE", &[&[1, -1, 2, 3]], vec![], "Reshape 1x3x32x2");
    check("SLICE", &[&[0, 1, 2, 0], &[-1, 2, -1, 3]], vec![], "Slice 1x3x2x6");
    check(
        "STRIDED_SLICE",
        &[&[0, -1], &[0, 0], &[1, 1]],
        vec![(2, Int(1)), (4, Int(2))],
        "Slice 1x1x6x8, Reshape 1x6x8",
    );
    check("SPACE_TO_BATCH_ND", &[&[2, 2], &[2, 2, 0, 0]], vec![], "SPACE_TO_BATCH_ND 4x4x5x4");
    check("BATCH_TO_SPACE_ND", &[&[1, 1], &[2, 1, 0, 0]], vec![], "BATCH_TO_SPACE_ND 1x4x3x8");
    check("TILE", &[&[1, 2, 1, 3]], vec![], "Tile 1x12x12x8");
    check("GATHER", &[&[0, 2, 1]], vec![(0, Int(3))], "Gather 1x3x6x8");
    check("RESIZE_BILINEAR", &[&[12, 9]], vec![], "Resize 1x4x12x9");
    check("MUL", &[&[1, 2, 3, 4]], vec![(0, Byte(1))], "Mul 1x4x6x8, Relu 1x4x6x8");
    check(
        "MAX_POOL_2D",
        &[],
        vec![(0, Byte(1)), (1, Int(4)), (2, Int(2)), (3, Int(4)), (4, Int(2))],
        "MaxPool 1x4x3x2",
    );
}

#[test]
fn products_count_their_macs() {
    let mut model = Fixture::new(&[1, 2, 5, 3], FLOAT);
    model.op("BATCH_MATMUL", &[0, 0], vec![(1, Byte(1))], &[]);
    assert_eq!(model.read().unwrap().graph.unwrap().macs(), 2 * 5 * 5 * 3);

    let mut model = Fixture::new(&[1, 4, 4, 3], FLOAT);
    let inputs = [model.ints(&[1, 7, 8, 2]), model.tensor(&[2, 3, 3, 3], FLOAT), 0];
    model.op("TRANSPOSE_CONV", &inputs, vec![(1, Int(2)), (2, Int(2))], &[]);
    assert_graph(model.read(), "ConvTranspose 1x2x7x8", 48 * 18);

    let mut model = Fixture::new(&[1, 7, 3], FLOAT);
    let weights = model.tensor(&[5, 3], FLOAT);
    model.op("UNIDIRECTIONAL_SEQUENCE_LSTM", &[0, -1, weights], vec![], &[]);
    assert_graph(model.read(), "LSTM 1x7x5", 7 * 4 * 5 * (3 + 5));
}

#[test]
fn only_activations_are_converted() {
    let mut model = Fixture::new(&[1, 6], INT8);
    let stored = model.tensor(&[2, 6], HALF);
    let inputs = [0, stored].map(|tensor| model.op("DEQUANTIZE", &[tensor], vec![], &[]));
    model.op("FULLY_CONNECTED", &inputs, vec![], &[]);
    let document = model.read();
    assert_eq!(document.clone().unwrap().graph.unwrap().nodes()[1].weight_dtype, Some(DType::Fp16));
    assert_graph(document, "Cast 1x6, Gemm 1x2", 12);
}

#[test]
fn an_unknown_operator_needs_its_shape() {
    let custom = |shape| {
        let mut model = Fixture::new(&[1, 6, 8, 4], FLOAT);
        model.op("Warp", &[0], vec![], shape);
        model
    };
    assert_graph(custom(&[1, 2, 3, 4]).read(), "Warp 1x4x2x3", 0);
    assert_eq!(custom(&[1, 2]).read().unwrap().warnings.len(), 1);
    assert_refused(custom(&[]).read(), &["'warp_0' (Warp)", "export the model with its shapes"]);
    assert_refused(read(&custom(&[1, 2]).bytes(), "test", &resized(&[1, 2, 2, 4])), &["another input size"]);
}

#[test]
fn damage_is_an_error_and_never_a_panic() {
    let whole = classifier();
    for length in 8..whole.len() - 8 {
        assert_refused(read(&whole.slice(..length), "test", &ReadOptions::default()), &["corrupt", "supply"]);
    }
    let refusals =
        (0..whole.len()).flat_map(|place| [(place, 0), (place, 0x7f), (place, 0xff)]).filter(|&(place, value)| {
            let mut damaged = whole.to_vec();
            damaged[place] = value;
            read(&damaged.into(), "test", &ReadOptions::default()).is_err()
        });
    assert!(refusals.count() > 0);
}

#[test]
fn shape_arithmetic_rounds_down_as_python_does() {
    // In Python, 7 // -2 is -4 and 7 % -2 is -1, and -7 // 2 is -4 and -7 % 2 is 1. Each ends a slice of 8 values.
    for (kind, [a, b], kept) in
        [("FLOOR_DIV", [7, -2], 4), ("FLOOR_MOD", [7, -2], 7), ("FLOOR_DIV", [-7, 2], 4), ("FLOOR_MOD", [-7, 2], 1)]
    {
        let mut model = Fixture::new(&[8], FLOAT);
        let [a, b, zero, one] = [a, b, 0, 1].map(|value| model.ints(&[value]));
        let folded = model.op(kind, &[a, b], vec![], &[1]);
        model.op("STRIDED_SLICE", &[0, zero, folded, one], vec![], &[]);
        assert_graph(model.read(), &format!("Slice {kept}"), 0);
    }
}
