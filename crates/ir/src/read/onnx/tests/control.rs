//! Branches, loops and functions.

use super::*;
use crate::read::emit::testing::{assert_at_least, assert_refused, assert_work, cut_at, with_dim};

/// Gives the last node a body, with these inputs and outputs.
fn with_body(mut source: proto::Graph, name: &str, [inputs, outputs]: [&str; 2], statements: &str) -> proto::Graph {
    let listed =
        |names: &str| names.split_whitespace().map(|name| ValueInfo { name: name.into(), kind: None }).collect();
    let graph =
        Some(Box::new(proto::Graph { inputs: listed(inputs), outputs: listed(outputs), ..model(MAP, statements) }));
    source.nodes.last_mut().unwrap().attributes.push(Attribute { name: name.into(), graph, ..Default::default() });
    source
}

#[test]
fn a_branch_counts_as_taken_or_else_as_the_heavier() {
    let with_condition = |condition: &str| {
        let source = model(&[1, 8], &format!("a Relu x; {condition}; y If c"));
        let source = with_body(source, "then_branch", ["", "t"], "t MatMul a f:8,3");
        read(with_body(source, "else_branch", ["", "e"], "e MatMul a f:8,5"), &ReadOptions::default())
    };
    assert_work(with_condition("c Equal [2] [2]"), "1x3", 24);
    assert_work(with_condition("c ReduceMax x"), "1x5", 40);
    assert!(with_condition("c ReduceMax x").unwrap().warnings[0].contains("more work"));
}

#[test]
fn a_loop_counts_every_turn_and_stores_its_weights_once() {
    let source = with_body(model(&[1, 8], "last,all Loop [6] [1] x"), "body", ["i c s", "c t t"], "t MatMul s f:8,8");
    let document = read(source, &ReadOptions::default());
    let graph = document.clone().unwrap().graph.unwrap();
    assert_eq!(graph.nodes().iter().filter(|node| node.sample.is_shared).count(), 5);
    assert_work(document, "6x1x8", 6 * 64);
}

#[test]
fn a_loop_of_unknown_length_is_a_lower_bound_until_it_is_given() {
    let source = model(&[1, 8], "y Loop [9223372036854775807] [1] x");
    let source = with_body(source, "body", ["i c s", "more t"], "t MatMul s f:8,8; more ReduceMax t");
    assert_at_least(read(source.clone(), &ReadOptions::default()), 64, "--dim Loop_0=10");
    assert_work(read(source, &with_dim("Loop_0", 10)), "1x8", 640);
}

#[test]
fn a_fault_in_a_body_names_a_cut_before_it() {
    let source = model(&[1, 8], "a MatMul x f:8,8; y Loop [6] [1] a");
    let source = with_body(source, "body", ["i c s", "c t"], "t Mystery s");
    assert_refused(read(source.clone(), &ReadOptions::default()), &["Mystery", "--outputs a "]);
    assert_work(read(source, &cut_at("a")), "1x8", 64);
}

#[test]
fn a_scan_counts_every_item() {
    let source = model(&[5, 1, 8], "last,all Scan f:1,4 x num_scan_inputs=1");
    let body = "a MatMul item f:8,4; b MatMul state f:4,4; t Add a b";
    let source = with_body(source, "body", ["state item", "t t"], body);
    assert_work(read(source, &ReadOptions::default()), "5x1x4", 5 * (32 + 16));
}

#[test]
fn a_function_is_inlined_and_may_not_call_itself() {
    let with_function = |statements| {
        let function = proto::Function {
            name: "Block".into(),
            domain: "own".into(),
            inputs: vec!["a".into(), "w".into()],
            outputs: vec!["b".into()],
            nodes: model(MAP, statements).nodes,
            ..Default::default()
        };
        let graph = Some(model(&[1, 8], "h own.Block x f:8,4; y own.Block h f:4,2"));
        let encoded = proto::Model { graph, functions: vec![function], ..Default::default() }.encode_to_vec();
        Source::from_bytes("m.onnx", [&[0x08, 8][..], &encoded].concat()).read(&ReadOptions::default())
    };
    assert_work(with_function("p MatMul a w; b Relu p"), "1x2", 32 + 8);
    assert!(with_function("b own.Block a w").is_err());
}
