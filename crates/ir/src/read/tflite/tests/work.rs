//! Work that is easy to miss: in other subgraphs, in custom operators, and in compiled files.

use super::*;
use crate::read::emit::testing::{assert_at_least, assert_work, with_dim};

impl Fixture {
    fn dense(&mut self, features: i32) -> i32 {
        let weights = self.tensor(&[features, 8], FLOAT);
        self.op("FULLY_CONNECTED", &[0, weights], vec![], &[])
    }

    fn end(&mut self, inputs: &[i32], outputs: &[i32]) {
        let subgraph = self.subgraph(inputs, outputs);
        self.subgraphs.push(subgraph);
    }
}

#[test]
fn a_compiled_file_is_refused() {
    for kind in ["ethos-u", "edgetpu-custom-op"] {
        let mut model = Fixture::new(&[1, 8], INT8);
        model.op(kind, &[0], vec![], &[1, 2]);
        assert_refused(model.read(), &["compiled", "give the original"]);
    }
}

#[test]
fn the_heavier_branch_counts() {
    let mut model = Fixture::new(&[1, 8], FLOAT);
    for features in [3, 5] {
        let result = model.dense(features);
        model.end(&[0], &[result]);
    }
    model.op("IF", &[0, 0], vec![(0, Int(1)), (1, Int(2))], &[]);
    assert_work(model.read(), "1x5", 40);
}

/// A dense layer, repeated while a counter is below 4 or while its result says so.
fn repeated(is_counted: bool) -> Bytes {
    let mut model = Fixture::new(&[1, 8], FLOAT);
    let (counter, four) = (model.tensor(&[1], INT32), model.ints(&[4]));
    let holds = model.op("LESS", &[if is_counted { counter } else { 0 }, four], vec![], &[]);
    model.end(&[counter, 0], &[holds]);
    let (counter, one) = (model.tensor(&[1], INT32), model.ints(&[1]));
    let results = [model.op("ADD", &[counter, one], vec![], &[]), model.dense(8)];
    model.end(&[counter, 0], &results);
    let (zero, turns) = (model.ints(&[0]), model.tensor(&[1], INT32));
    let result = model.op("WHILE", &[zero, 0], vec![(0, Int(1)), (1, Int(2))], &[]);
    model.operators[0][2].1 = Ints(vec![turns, result]);
    model.bytes()
}

#[test]
fn a_loop_counts_every_turn_that_is_known() {
    assert_work(read(&repeated(true), "test", &ReadOptions::default()), "1x8", 4 * 64);
    assert_at_least(read(&repeated(false), "test", &ReadOptions::default()), 64, "--dim while_0=10");
    assert_work(read(&repeated(false), "test", &with_dim("while_0", 7)), "1x8", 7 * 64);
}

#[test]
fn an_empty_slice_adds_nothing_to_a_join() {
    let mut model = Fixture::new(&[3, 8], FLOAT);
    let inputs = [0, model.ints(&[0, 0]), model.ints(&[0, -1])];
    let nothing = model.op("SLICE", &inputs, vec![], &[]);
    model.op("CONCATENATION", &[nothing, 0, 0], vec![], &[]);
    assert_graph(model.read(), "Concat 6x8", 0);
}

#[test]
fn rarer_products_count_their_macs() {
    let mut model = Fixture::new(&[1, 5, 6, 7, 2], FLOAT);
    let weights = model.tensor(&[3, 3, 3, 2, 4], FLOAT);
    model.op("CONV_3D", &[0, weights], vec![(0, Byte(1)), (1, Int(1)), (2, Int(1)), (3, Int(1))], &[]);
    assert_work(model.read(), "1x3x4x5x4", 240 * 54);

    let mut model = Fixture::new(&[1, 8], FLOAT);
    let inputs = [0, model.tensor(&[6, 8], FLOAT), model.tensor(&[6, 10], FLOAT)];
    model.op("SVDF", &inputs, vec![(0, Int(2))], &[]);
    assert_work(model.read(), "1x3", 6 * 8 + 6 * 10);

    let mut model = Fixture::new(&[1, 4, 5, 3], FLOAT);
    let weights = model.tensor(&[2, 2, 2, 3], FLOAT);
    model.op("Convolution2DTransposeBias", &[0, weights], vec![], &[]);
    model.operators[0].push((5, Field::Bytes([1, 2, 2].into_iter().flat_map(i32::to_le_bytes).collect())));
    assert_work(model.read(), "1x2x8x10", 60 * 8);
}
