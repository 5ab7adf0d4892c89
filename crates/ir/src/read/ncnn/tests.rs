use super::*;
use crate::read::Source;
use crate::read::emit::testing::{assert_graph, assert_refused, assert_work, cut_at, resized};

const SMALL: &str = "7767517\n3 3\nInput data 0 1 data 0=8 1=6 2=3\n\
    Convolution conv 1 1 data a 0=4 1=3 4=1 5=1 6=108 9=1\nPooling pool 1 1 a out 0=1 4=1\n";
const SMALL_NODES: &str = "Conv 1x4x6x8, Relu 1x4x6x8, GlobalAveragePool 1x4x1x1, Reshape 1x4";

/// `layers` read the blob `x`, which has 4 channels, height 6 and width 8.
fn layers(layers: &str, options: &ReadOptions) -> ReadResult<Document> {
    read(&format!("Input x 0 1 x 0=8 1=6 2=4\n{layers}"), "test", options)
}

#[track_caller]
fn check(text: &str, expected: &str, macs: u64) {
    assert_graph(layers(text, &ReadOptions::default()), expected, macs);
}

#[test]
fn convolutions() {
    check("Convolution c 1 1 x y 0=2 1=3 11=1 3=2 13=1 6=24", "Conv 1x2x6x3", 36 * 12);
    check("Convolution c 1 1 x y 0=2 1=3 3=2 4=-233 9=3 -23310=2,0.0,6.0", "Conv 1x2x3x4, Clip 1x2x3x4", 24 * 36);
    // Right defaults to left, and bottom to top.
    check("Convolution c 1 1 x y 0=1 1=1 4=1 14=2", "Conv 1x1x10x10", 400);
    check("ConvolutionDepthWise c 1 1 x y 0=4 1=3 2=2 6=72 7=2", "Conv 1x4x2x4", 32 * 18);
    check("Deconvolution d 1 1 x y 0=2 1=3 3=2 4=1 18=1", "ConvTranspose 1x2x12x16", 192 * 18);
    check("Deconvolution d 1 1 x y 0=2 1=3 3=2 20=16 21=12", "ConvTranspose 1x2x12x16", 192 * 18);
    let one_dimensional = "Reshape r 1 1 x s 0=48 1=4\nConvolution1D c 1 1 s y 0=2 1=5 4=1 6=40";
    check(one_dimensional, "Reshape 1x4x48, Reshape 1x4x1x48, Conv 1x2x1x46, Reshape 1x2x46", 92 * 20);
}

#[test]
fn rarer_layers() {
    let check = |text: &str, shape, macs| assert_work(layers(text, &ReadOptions::default()), shape, macs);
    check("Deconvolution d 1 1 x y 0=2 1=3 3=2 4=-233 6=72", "1x2x13x17", 192 * 18);
    check("Deconvolution d 1 1 x y 0=2 1=3 3=2 4=-233 20=16 21=12 6=72", "1x2x12x16", 192 * 18);
    let rows = "Reshape r 1 1 x t 0=16 1=12\n";
    check(&format!("{rows}Interp i 1 1 t y 0=1 1=3.0 2=2.0"), "1x12x32", 0);
    check(&format!("{rows}Tile l 1 1 t y -23302=3,5,1,2"), "1x5x12x32", 0);
    let volume = "Reshape r 1 1 x v 0=8 1=3 11=4 2=2\n";
    check(&format!("{volume}Convolution3D c 1 1 v y 0=5 1=3 6=270"), "1x5x2x1x6", 60 * 54);
}

#[test]
fn pooling() {
    check("Pooling p 1 1 x y 1=3 2=2", "MaxPool 1x4x3x4", 0);
    check("Pooling p 1 1 x y 1=3 2=2 5=1", "MaxPool 1x4x2x3", 0);
    check("Pooling p 1 1 x y 1=3 2=4 5=2", "MaxPool 1x4x2x2", 0);
    check("Pooling p 1 1 x y 1=1 2=2", "MaxPool 1x4x4x5", 0);
    check("Pooling p 1 1 x y 0=1 7=1 8=3 18=-233", "AveragePool 1x4x6x3", 0);
}

#[test]
fn products() {
    check("InnerProduct f 1 1 x y 0=10 2=1920", "Reshape 1x192, Gemm 1x10", 1920);
    let tokens = "Reshape r 1 1 x t 0=16 1=-1\n";
    check(&format!("{tokens}InnerProduct f 1 1 t y 0=10 2=160"), "Reshape 1x12x16, Gemm 1x12x10", 1920);
    check(&format!("{tokens}Gemm g 1 1 t y 3=1 5=1 8=5 9=16"), "Reshape 1x12x16, Gemm 1x12x5", 960);
    check(&format!("{tokens}GRU g 1 1 t y 0=5 2=2"), "Reshape 1x12x16, GRU 1x12x10", 2 * 12 * 3 * 5 * 21);
    check("MatMul m 2 1 x x y 0=1", "Transpose 1x4x8x6, MatMul 1x4x6x6", 144 * 8);
    let attention = layers(&format!("{tokens}MultiHeadAttention a 1 1 t y 0=16 1=2 2=256"), &ReadOptions::default());
    assert_eq!(attention.unwrap().graph.unwrap().macs(), 4 * 12 * 16 * 16 + 2 * 12 * 12 * 16);
}

#[test]
fn data_movement() {
    for (order, shape) in ["4x6x8", "4x8x6", "6x4x8", "6x8x4", "8x4x6", "8x6x4"].iter().enumerate() {
        check(&format!("Permute p 1 1 x y 0={order}"), &format!("Transpose 1x{shape}"), 0);
    }
    check("Reshape r 1 1 x y 0=0 1=-1", "Reshape 1x24x8", 0);
    check("Reshape r 1 1 x y 6=\"-1, *(0h,2),//(0c,2)\"", "Reshape 1x2x12x8", 0);
    check("Slice s 1 2 x y z 0=3,-233 1=-1", "Split 1x4x6x3", 0);
    check("Slice s 1 2 x y z 2=-2, 1=1", "Split 1x4x4x8", 0);
    check("Crop c 1 1 x y -23309=1,1 -23310=1,-233 -23311=1,0", "Slice 1x3x6x8", 0);
    check("Crop c 1 1 x y 0=1 1=2 3=4 4=-233 7=1", "Slice 1x4x3x4", 0);
    check("Crop c 1 1 x y 19=\"0\" 20=\"/(0w,2)\" 21=\"2\"", "Slice 1x4x6x4", 0);
    check("Interp i 1 1 x y 0=1 1=2.0 2=1.5", "Resize 1x4x12x12", 0);
    check("Padding p 1 1 x y 0=1 3=2 8=3", "Pad 1x7x7x10", 0);
    check("Reduction r 1 1 x y 0=4 1=0 -23303=1,0 4=1 5=1", "ReduceMax 1x1x6x8", 0);
    check("ShuffleChannel s 1 1 x y 0=2", "Reshape 1x2x2x6x8, Transpose 1x2x2x6x8, Reshape 1x4x6x8", 0);
}

#[test]
fn an_operand_with_fewer_axes_aligns_with_the_outer_ones() {
    check("Pooling p 1 1 x g 4=1\nBinaryOp m 2 1 g x y 0=2", "GlobalMaxPool 1x4x1x1, Mul 1x4x6x8", 0);
    check("MemoryData w 0 1 w 0=8\nBinaryOp m 2 1 x w y", "Add 1x4x6x8", 0);
}

#[test]
fn results_are_gathered_and_spare_copies_are_not_results() {
    let text = "Split s 1 3 x a b c\nReLU r 1 1 a y\nTanH t 1 1 b z\nNoop n 2 1 y z out";
    let graph = layers(text, &ReadOptions::default()).unwrap().graph.unwrap();
    assert_eq!(graph.outputs().iter().map(|&id| &*graph.tensor(id).name).collect::<Vec<_>>(), ["y", "z"]);
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let numbered = |skip, gap| -> String {
        SMALL.lines().enumerate().skip(skip).map(|(index, line)| format!("{}{gap}{line}\n", index + 1)).collect()
    };
    let forms = [SMALL.into(), format!("\u{feff}{}", SMALL.replace('\n', "\r\n\r\n")), format!("My model\n{SMALL}")];
    for text in forms.into_iter().chain([numbered(0, "\n"), numbered(2, "\n"), numbered(0, "\t")]) {
        assert_graph(Source::from_bytes("small", text).read(&ReadOptions::default()), SMALL_NODES, 192 * 27);
    }
}

#[test]
fn a_split_off_activation_keeps_its_origin() {
    let graph = read(SMALL, "test", &cut_at("a")).unwrap().graph.unwrap();
    let described = graph.nodes().iter().map(|node| (&*node.name, &*node.origins[0].op, &*node.origins[0].output));
    assert_eq!(described.collect::<Vec<_>>(), [("conv", "Convolution", "a"), ("conv/Relu", "Convolution", "a")]);
    assert_eq!(graph.tensor(graph.outputs()[0]).name, "a");
}

#[test]
fn an_unknown_layer_needs_a_hint_for_this_input_size() {
    for hint in ["4,3,4,3,16", "5,3,4,3,1,16"] {
        let text = format!("Focus f 1 1 x y -23330={hint}");
        check(&text, "Focus 1x16x3x4", 0);
        assert_refused(layers(&text, &resized(&[1, 4, 12, 16])), &["another input size"]);
    }
    let text = "ReLU r 1 1 x y\nFocus f 1 1 y z";
    assert_refused(layers(text, &ReadOptions::default()), &["line 3: node 'f' (Focus)", "--outputs y"]);
    assert_graph(layers(text, &cut_at("y")), "Relu 1x4x6x8", 0);
}

#[test]
fn faults_are_named() {
    let refused = |text: &str, phrases| assert_refused(read(text, "test", &ReadOptions::default()), phrases);
    refused(&SMALL.replace("3 3", "4 4"), &["declares 4 layers"]);
    refused(&SMALL[..SMALL.len() - 14], &["line 5", "cut short"]);
    refused(&SMALL.replace(" 0=8 1=6 2=3", ""), &["--input-shape data="]);
    refused(&SMALL.replace("2=3", "2=1"), &["'conv'", "for 3 input features"]);
    refused(&SMALL.replace("9=1", "-23310=3,1.0"), &["line 4", "not a valid parameter"]);
    refused(&SMALL.replace("data a", "out a"), &["cycle"]);
    refused(&format!("{SMALL}Softmax s 1 1 out z 0=1"), &["old numbering"]);
    refused(&format!("{SMALL}Reshape r 1 1 out z 6=\"{}\"", "neg(".repeat(10_000)), &["cannot evaluate"]);
}
