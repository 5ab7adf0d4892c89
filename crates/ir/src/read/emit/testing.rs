//! What the tests of the TFLite, Keras and ncnn readers share.

use crate::read::{Document, ReadOptions, ReadResult};

pub fn resized(dims: &[u64]) -> ReadOptions {
    ReadOptions { input_shapes: vec![(None, dims.into())], ..ReadOptions::default() }
}

pub fn cut_at(output: &str) -> ReadOptions {
    ReadOptions { outputs: vec![output.into()], ..ReadOptions::default() }
}

/// `expected` lists each node's operator and first output shape: "Conv 1x8x4x4, Relu 1x8x4x4".
#[track_caller]
pub fn assert_graph(result: ReadResult<Document>, expected: &str, macs: u64) {
    let graph = result.unwrap_or_else(|error| panic!("expected {expected}: {error}")).graph.unwrap();
    let nodes = graph.nodes().iter().map(|node| format!("{} {}", node.op.name(), graph.shape(node.outputs[0])));
    assert_eq!((nodes.collect::<Vec<_>>().join(", ").as_str(), graph.macs()), (expected, macs));
}

#[track_caller]
pub fn assert_refused(result: ReadResult<Document>, phrases: &[&str]) {
    let message = result.expect_err(phrases[0]).to_string();
    assert!(phrases.iter().all(|phrase| message.contains(phrase)), "{phrases:?} not in: {message}");
}
