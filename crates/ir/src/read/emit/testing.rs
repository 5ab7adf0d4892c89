//! What the tests of the model readers share.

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

/// For a layer that is spelled as many nodes: the first output's shape, and the MACs, with all work counted.
#[track_caller]
pub fn assert_work(result: ReadResult<Document>, shape: &str, macs: u64) {
    let graph = result.unwrap_or_else(|error| panic!("expected {shape}: {error}")).graph.unwrap();
    assert_eq!((graph.shape(graph.outputs()[0]).to_string().as_str(), graph.macs()), (shape, macs));
    assert!(!graph.nodes().iter().any(|node| node.op.is_uncounted()));
}

/// The MACs that are counted, of a graph that has work besides.
#[track_caller]
pub fn assert_at_least(result: ReadResult<Document>, macs: u64, warning: &str) {
    let Document { graph, warnings, .. } = result.unwrap();
    assert!(graph.iter().flat_map(|graph| graph.nodes()).any(|node| node.op.is_uncounted()));
    assert!(warnings.concat().contains(warning), "no {warning:?} in {warnings:?}");
    assert_eq!(graph.unwrap().macs(), macs);
}

pub fn with_dim(name: &str, size: u64) -> ReadOptions {
    ReadOptions { dims: vec![(name.into(), size)], ..ReadOptions::default() }
}

#[track_caller]
pub fn assert_refused(result: ReadResult<Document>, phrases: &[&str]) {
    let message = result.expect_err(phrases[0]).to_string();
    assert!(phrases.iter().all(|phrase| message.contains(phrase)), "{phrases:?} not in: {message}");
}
