//! Operators that become several nodes, and quantised products.

use super::*;
use crate::DType;
use crate::read::emit::testing::assert_work;

#[track_caller]
fn check_work(input: &[i64], statements: &str, shape: &str, macs: u64) {
    assert_work(read(model(input, statements), &ReadOptions::default()), shape, macs);
}

#[test]
fn volumes() {
    let volume = &[1, 2, 5, 6, 7];
    check_work(volume, "y Conv x f:4,2,3,3,3", "1x4x3x4x5", 240 * 2 * 27);
    check_work(volume, "y Conv x f:2,1,3,1,1 group=2 strides=[2,1,1] pads=[1,0,0,1,0,0]", "1x2x3x6x7", 252 * 3);
    check_work(volume, "y ConvTranspose x f:2,3,2,2,2 strides=[2,2,2]", "1x3x10x12x14", 420 * 3 * 8);
    check_work(volume, "y MaxPool x kernel_shape=[2,2,2] strides=[2,2,2]", "1x2x2x3x3", 0);
}

#[test]
fn attention_counts_its_two_products() {
    let (tokens, two_products) = (&[1, 5, 8], 2 * 5 * 5 * 8);
    check_work(tokens, "y Attention x x x q_num_heads=2 kv_num_heads=2", "1x5x8", two_products);
    check_work(tokens, "y com.microsoft.MultiHeadAttention x x x num_heads=4", "1x5x8", two_products);
    check_work(tokens, "y com.microsoft.Attention x f:8,24 f:24 num_heads=2", "1x5x8", 5 * 8 * 24 + two_products);
    let grouped = "k MatMul x f:8,4; y com.microsoft.GroupQueryAttention x k k num_heads=4 kv_num_heads=2";
    check_work(tokens, grouped, "1x5x8", 5 * 8 * 4 + two_products);
}

#[test]
fn a_fused_product_may_have_its_steps_first() {
    check_work(
        &[10, 1, 4, 8],
        "y com.microsoft.FusedMatMul x x transBatchA=1 transBatchB=1 transB=1",
        "1x4x10x10",
        3200,
    );
}

#[test]
fn host_operators_have_shapes() {
    check_work(MAP, "v,i TopK x [3] axis=2", "1x4x3x8", 0);
    check_work(MAP, "y GridSample x f:1,5,6,2", "1x4x5x6", 0);
    check_work(&[1, 64], "y STFT x [8] f:16", "1x7x9x2", 0);
}

fn product(input: &[i64], statements: &str) -> (DType, Option<DType>) {
    let graph = graph(input, statements);
    let node = graph.nodes().iter().find(|node| graph.node_macs(node) > 0).unwrap();
    (graph.tensor(node.inputs[0]).dtype, node.weight_dtype)
}

#[test]
fn a_dynamically_quantised_product_is_eight_bit() {
    let dense = "a,s,z DynamicQuantizeLinear x; b MatMulInteger a q:8,3 z; c Cast b to=1; y Mul c s";
    let conv = "a,s,z DynamicQuantizeLinear x; b ConvInteger a q:2,4,1,1 z; c Cast b to=1; y Mul c s";
    for (input, statements) in [(&[1, 8][..], dense), (MAP, conv)] {
        let graph = graph(input, statements);
        let node = graph.nodes().iter().find(|node| graph.node_macs(node) > 0).unwrap();
        assert_eq!([node.inputs[0], node.outputs[0]].map(|id| graph.tensor(id).dtype), [DType::Int8; 2]);
    }
}

#[test]
fn four_bit_weights_stay_so() {
    let packed = "y com.microsoft.MatMulNBits x q:3,1,16 f:3 K=32 N=3 bits=4 block_size=32";
    // With a 32-bit scale for each 32.
    assert_eq!(product(&[1, 32], packed), (DType::Fp32, DType::packed(5.0)));
    assert_eq!(product(&[1, 32], "w DQ n:32,3 0.5; y MatMul x w"), (DType::Fp32, Some(DType::Int4)));
}
