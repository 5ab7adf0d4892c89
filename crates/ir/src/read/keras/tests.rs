use std::io::{Cursor, Write};

use hdf5_pure::{AttrValue, FileBuilder};
use serde_json::json;
use zip::write::SimpleFileOptions;

use super::*;
use crate::read::emit::testing::{assert_at_least, assert_graph, assert_refused, assert_work, cut_at, resized};

fn h5(attribute: &str, text: &str) -> Bytes {
    let mut file = FileBuilder::new();
    file.set_attr(attribute, AttrValue::String(text.into()));
    file.finish().unwrap().into()
}

fn archive(entry: &str, text: &str) -> Bytes {
    let mut writer = zip::ZipWriter::new(Cursor::new(Vec::new()));
    writer.start_file(entry, SimpleFileOptions::default()).unwrap();
    writer.write_all(text.as_bytes()).unwrap();
    writer.finish().unwrap().into_inner().into()
}

fn load(model: &Value, options: &ReadOptions) -> ReadResult<Document> {
    read(&archive("config.json", &model.to_string()), "test", options)
}

fn layer(class: &str, config: Value) -> Value {
    json!({"class_name": class, "config": config})
}

fn sequential(shape: Value, layers: &[Value]) -> Value {
    let input = layer("InputLayer", json!({"batch_shape": shape}));
    layer("Sequential", json!({"layers": ([&[input], layers].concat())}))
}

/// The input is the layer "x".
fn functional(shape: Value, layers: &[(&str, Value, Value)], output: Value) -> Value {
    let input = ("x", layer("InputLayer", json!({"batch_input_shape": shape})), json!([]));
    let wire = |(name, layer, calls): &(&str, Value, Value)| {
        let mut layer = layer.clone();
        (layer["name"], layer["inbound_nodes"]) = (json!(name), calls.clone());
        layer
    };
    let layers: Vec<Value> = [&input].into_iter().chain(layers).map(wire).collect();
    layer("Functional", json!({"layers": layers, "input_layers": [["x", 0, 0]], "output_layers": output}))
}

#[track_caller]
fn check(shape: &Value, class: &str, config: Value, expected: &str, macs: u64) {
    assert_graph(load(&sequential(shape.clone(), &[layer(class, config)]), &ReadOptions::default()), expected, macs);
}

#[test]
fn layers_over_a_feature_map() {
    let map = &json!([null, 6, 8, 4]);
    let conv = json!({"filters": 2, "kernel_size": [3, 1], "strides": [1, 2], "activation": "relu"});
    check(map, "Conv2D", conv.clone(), "Conv 1x2x4x4, Relu 1x2x4x4", 32 * 12);
    check(map, "SeparableConv2D", conv.clone(), "Conv 1x4x4x4, Conv 1x2x4x4, Relu 1x2x4x4", 64 * 3 + 32 * 4);
    check(map, "Conv2DTranspose", conv, "ConvTranspose 1x2x8x16, Relu 1x2x8x16", 192 * 6);
    check(
        map,
        "Conv2D",
        json!({"filters": 2, "kernel_size": 3, "data_format": "channels_first"}),
        "Conv 1x2x6x2",
        24 * 54,
    );
    check(
        map,
        "DepthwiseConv2D",
        json!({"kernel_size": 3, "depth_multiplier": 2, "padding": "same"}),
        "Conv 1x8x6x8",
        384 * 9,
    );
    check(map, "Dense", json!({"units": 3}), "Conv 1x3x6x8", 144 * 4);
    check(map, "MaxPooling2D", json!({"pool_size": [2, 3]}), "MaxPool 1x4x3x2", 0);
    check(map, "ZeroPadding2D", json!({"padding": [[0, 1], [2, 3]]}), "Pad 1x4x7x13", 0);
    check(map, "Cropping2D", json!({"cropping": [[0, 1], [2, 0]]}), "Slice 1x4x5x6", 0);
    check(map, "UpSampling2D", json!({"size": [2, 1]}), "Resize 1x4x12x8", 0);
    check(map, "BatchNormalization", json!({"axis": [3]}), "BatchNormalization 1x4x6x8", 0);
    check(map, "Reshape", json!({"target_shape": [-1, 2, 3]}), "Reshape 1x3x32x2", 0);
}

#[test]
fn layers_over_a_sequence() {
    let steps = &json!([null, 7, 3]);
    let conv =
        json!({"filters": 2, "kernel_size": [3], "dilation_rate": [2], "padding": "causal", "activation": "tanh"});
    check(steps, "Conv1D", conv, "Reshape 1x3x1x7, Conv 1x2x1x7, Tanh 1x2x1x7, Reshape 1x7x2", 14 * 9);
    check(steps, "LSTM", json!({"units": 5}), "LSTM 1x5", 7 * 4 * 5 * 8);
    check(steps, "SimpleRNN", json!({"units": 5, "return_sequences": true}), "RNN 1x7x5", 7 * 5 * 8);
    let both = json!({"layer": layer("GRU", json!({"units": 5})), "merge_mode": "sum"});
    check(steps, "Bidirectional", both, "GRU 1x10, Split 1x5, Add 1x5", 2 * 7 * 3 * 5 * 8);
    let each = json!({"layer": layer("Conv2D", json!({"filters": 2, "kernel_size": 3}))});
    check(
        &json!([null, 5, 4, 4, 1]),
        "TimeDistributed",
        each,
        "Reshape 5x1x4x4, Conv 5x2x2x2, Reshape 1x5x2x2x2",
        40 * 9,
    );
}

#[test]
fn a_nested_model_is_unrolled_at_each_call() {
    let dense = ("dense", layer("Dense", json!({"units": 4})), json!([[["x", 0, 0, {}]]]));
    let inner = functional(json!([null, 4]), &[dense], json!([["dense", 0, 0]]));
    for first in [0, 1] {
        let block = ("block", inner.clone(), json!([[["x", 0, 0, {}]], [["block", first, 0, {}]]]));
        let add = layer("TFOpLambda", json!({"function": "__operators__.add"}));
        let sum = ("sum", add, json!([["block", first + 1, 0, {"y": ["x", 0, 0]}]]));
        let model = functional(json!([null, 4]), &[block, sum], json!([["sum", 0, 0]]));
        assert_graph(load(&model, &ReadOptions::default()), "Gemm 1x4, Gemm 1x4, Add 1x4", 32);
        assert_graph(load(&model, &resized(&[3, 4])), "Gemm 3x4, Gemm 3x4, Add 3x4", 96);
        assert_graph(load(&model, &cut_at("block/dense")), "Gemm 1x4", 16);
    }
}

#[test]
fn keras_3_gives_the_shape_of_an_unknown_layer() {
    let call = |name, shape| json!([{"args": [layer("__keras_tensor__", json!({"shape": shape, "keras_history": [name, 0, 0]}))]}]);
    let warp = ("warp", layer("Warp", json!({})), call("x", json!([null, 6, 8, 4])));
    let relu = ("relu", layer("ReLU", json!({"max_value": 6.0})), call("warp", json!([null, 2, 3, 5])));
    let model = functional(json!([null, 6, 8, 4]), &[warp, relu], json!(["relu", 0, 0]));
    assert_graph(load(&model, &ReadOptions::default()), "Warp 1x5x2x3, Clip 1x5x2x3", 0);
    assert_refused(load(&model, &resized(&[1, 12, 8, 4])), &["another input size"]);
}

#[test]
fn a_function_is_told_from_the_layer_of_its_name() {
    let call = json!([{"args": [layer("__keras_tensor__", json!({"keras_history": ["x", 0, 0]}))], "kwargs": {}}]);
    let as_function = json!({"name": "r", "newshape": [-1, 2]});
    let as_layer = json!({"name": "r", "trainable": true, "target_shape": [-1, 2]});
    for (config, expected) in [(as_function, "Reshape 3x2"), (as_layer, "Reshape 1x3x2")] {
        let model = functional(json!([null, 6]), &[("r", layer("Reshape", config), call.clone())], json!(["r", 0, 0]));
        assert_graph(load(&model, &ReadOptions::default()), expected, 0);
    }
}

fn tensor(name: &str) -> Value {
    layer("__keras_tensor__", json!({"keras_history": [name, 0, 0]}))
}

#[test]
fn arguments_may_be_named_or_be_arrays() {
    let short = ("short", layer("Cropping1D", json!({"cropping": [0, 4]})), json!([{"args": [tensor("x")]}]));
    let call = json!([{"args": [], "kwargs": {"value": tensor("x"), "query": tensor("short")}}]);
    let attend = ("y", layer("MultiHeadAttention", json!({"num_heads": 1, "key_dim": 4})), call);
    let model = functional(json!([null, 7, 4]), &[short, attend], json!(["y", 0, 0]));
    assert_work(load(&model, &ReadOptions::default()), "1x3x4", (3 + 7 + 7 + 3) * 16 + 2 * 3 * 7 * 4);

    let rows = layer("__numpy__", json!({"value": [[1, 2], [3, 4], [5, 6]]}));
    let product = ("y", layer("Matmul", json!({"name": "y"})), json!([{"args": [tensor("x"), rows], "kwargs": {}}]));
    assert_work(load(&functional(json!([null, 3]), &[product], json!(["y", 0, 0])), &ReadOptions::default()), "1x2", 6);
}

#[test]
fn rarer_layers_count_their_macs() {
    let one = |shape, class, config| load(&sequential(shape, &[layer(class, config)]), &ReadOptions::default());
    let [forward, backward] = [("GRU", 5), ("LSTM", 2)].map(|(cell, units)| layer(cell, json!({"units": units})));
    let both = json!({"layer": forward, "backward_layer": backward, "merge_mode": "concat"});
    assert_work(one(json!([null, 7, 3]), "Bidirectional", both), "1x7", 7 * (3 * 5 * 8 + 4 * 2 * 5));
    assert_work(
        one(json!([null, 5, 6, 7, 2]), "Conv3D", json!({"filters": 4, "kernel_size": 3})),
        "1x3x4x5x4",
        240 * 54,
    );
    assert_work(
        one(json!([null, 7, 3]), "EinsumDense", json!({"equation": "abc,cd->abd", "output_shape": [null, 5]})),
        "1x7x5",
        105,
    );
}

#[test]
fn a_transposed_volume_takes_its_output_padding() {
    // Keras gives each side (size - 1) x stride + kernel + output padding, less kernel / 2 at both ends if "same".
    for (padding, shape) in [("valid", "1x10x11x14x3"), ("same", "1x8x9x12x3")] {
        let config =
            json!({"filters": 3, "kernel_size": 3, "strides": 2, "padding": padding, "output_padding": [1, 0, 1]});
        let model = sequential(json!([null, 4, 5, 6, 2]), &[layer("Conv3DTranspose", config)]);
        assert_work(load(&model, &ReadOptions::default()), shape, 240 * 27 * 3);
    }
}

#[test]
fn an_unknown_layer_over_a_volume_is_not_taken_for_a_pool() {
    for class in ["DepthwiseConv3D", "AdaptiveAveragePooling3D", "ConvLSTM3D"] {
        let model = sequential(json!([null, 4, 5, 6, 2]), &[layer(class, json!({"kernel_size": 3}))]);
        assert_at_least(load(&model, &ReadOptions::default()), 0, &format!("does not know the operator {class}"));
    }
}

#[test]
fn a_quantised_layer_is_eight_bit() {
    let policy = layer("QuantizedDTypePolicy", json!({"mode": "int8", "source_name": "float32"}));
    let model = sequential(json!([null, 4]), &[layer("Dense", json!({"units": 2, "dtype": policy}))]);
    let graph = load(&model, &ReadOptions::default()).unwrap().graph.unwrap();
    let types = Vec::from_iter(graph.nodes().iter().map(|node| graph.tensor(node.outputs[0]).dtype.to_string()));
    assert_eq!(types, ["int8", "int8", "fp32"]);
}

#[test]
fn a_lambda_or_an_unknown_last_layer_leaves_a_lower_bound() {
    let dense = layer("Dense", json!({"units": 2}));
    for (layers, class) in
        [([layer("Lambda", json!({})), dense.clone()], "Lambda"), ([dense, layer("Decode", json!({}))], "Decode")]
    {
        assert_at_least(load(&sequential(json!([null, 4]), &layers), &ReadOptions::default()), 8, class);
    }
}

#[test]
fn an_early_sequential_h5_is_a_bare_list() {
    let model = layer("Sequential", json!([layer("Dense", json!({"units": 2, "batch_input_shape": [null, 5]}))]));
    assert_graph(read(&h5("model_config", &model.to_string()), "test", &ReadOptions::default()), "Gemm 1x2", 10);
}

#[test]
fn faults_are_named() {
    let refused = |bytes: Bytes, phrases| assert_refused(read(&bytes, "test", &ReadOptions::default()), phrases);
    refused(h5("layer_names", "dense"), &["only weights", "model.save()"]);
    refused(h5("model_config", "{}").slice(..60), &["corrupt"]);
    refused(archive("config.json", "{}").slice(..60), &["corrupt"]);
    refused(archive("config.json", "{"), &["corrupt"]);
    refused(archive("data.pkl", ""), &["no config.json"]);
    refused(archive("config.json", &" ".repeat(17 << 20)), &["limit of 16 MiB"]);

    let refused = |model: Value, phrases| assert_refused(load(&model, &ReadOptions::default()), phrases);
    let one = |class, config| sequential(json!([null, 4]), &[layer(class, config)]);
    refused(layer("MyNet", json!({})), &["defined by code"]);
    refused(one("Dense", json!({"units": "many"})), &["cannot size", "'units'"]);
    refused(sequential(json!([null, null, 3]), &[layer("LSTM", json!({"units": 2}))]), &["--input-shape"]);
    let nest = |inner, _| layer("Sequential", json!({"layers": [inner]}));
    refused(sequential(json!([null, 4]), &[(0..34).fold(layer("ReLU", json!({})), nest)]), &["nested deeper"]);
}
