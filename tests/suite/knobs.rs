//! A value that changes nothing is a bug.

use npusim_hw::{Profile, Value, bundled_names};
use npusim_ir::{DType, Graph};
use npusim_sim::{CommandOutcome, Options, Summary, simulate};
use npusim_tests::{bundled_model, random, small_graph};

/// Small graphs that reach every kernel class and limit, then real ones that fill memories.
fn probes() -> Vec<Graph> {
    let every_class = [
        "op = 'conv', channels = 21, kernel = 3, stride = 2, activation = 'relu'",
        "op = 'max_pool', kernel = 2",
        "op = 'conv', channels = 37, kernel = 5, name = 'fork'",
        "op = 'depthwise', kernel = 3",
        "op = 'conv', channels = 37, name = 'branch'",
        "op = 'add', in = ['fork', 'branch']",
        "op = 'conv_transpose', channels = 7, kernel = 2, stride = 2",
        "op = 'average_pool', kernel = 3, stride = 1",
        "op = 'batch_norm'",
        "op = 'resize', scale = 2",
        "op = 'pad', pads = [[0, 0], [1, 1], [2, 2], [2, 2]]",
        "op = 'leaky_relu'",
        "op = 'transpose', order = [0, 3, 1, 2]",
        "op = 'sigmoid'",
        "op = 'convert', to = 'fp32'",
        "op = 'convert', to = 'int8'",
        "op = 'opaque', kind = 'Custom', shapes = [[1, 9, 5, 5]]",
        "op = 'global_average_pool'",
        "op = 'dense', features = 45",
        "op = 'reshape', shape = [1, 5, 9]",
        "op = 'lstm', hidden = 11",
        "op = 'layer_norm', name = 'rows'",
        "op = 'transpose', order = [0, 2, 1], name = 'columns'",
        "op = 'matmul', in = ['rows', 'columns']",
        "op = 'softmax'",
    ];
    let mut probes: Vec<Graph> =
        [22, 150].map(|side| small_graph(&format!("[1, 3, {side}, {side}]"), &every_class)).into();
    probes.push(small_graph("[1, 64, 1024, 1024]", &["op = 'conv', channels = 64", "op = 'conv', channels = 64"]));
    probes.push(small_graph("[1, 64, 32, 32]", &["op = 'batch_norm'"]));
    probes.push(small_graph("[1, 8192]", &["op = 'dense', features = 1024"]));
    probes.push(small_graph("[1, 4, 4]", &["op = 'lstm', hidden = 64"]));
    let often_on_the_host = [
        "op = 'resize', scale = 2, mode = 'linear'",
        "op = 'tile', repeats = [1, 2, 1, 1]",
        "op = 'space_to_depth', block = 2",
    ];
    probes.push(small_graph("[1, 8, 16, 16]", &often_on_the_host));
    probes.push(small_graph("[1, 16, 20, 20]", &["op = 'depth_to_space', block = 2"]));
    let alone = ["op = 'softmax'", "op = 'convert', to = 'int8'", "op = 'prelu'"];
    probes.extend(alone.map(|node| small_graph("[1, 64]", &[node])));
    probes.push(small_graph("[4000, 4000]", &["op = 'dense', features = 4000"]));
    probes.extend((0..12).map(random::graph));
    probes
        .extend(["mobilenet-vww", "mobilenet-v2", "yolov3-tiny", "resnet50", "transformer-encoder"].map(bundled_model));
    probes
}

fn result(graph: &Graph, profile: &Profile, dtype: Option<DType>) -> (Summary, Vec<CommandOutcome>) {
    let options = Options { dtype, ..Options::default() };
    let outcome = simulate(graph, profile, &options).unwrap();
    (outcome.summary, outcome.commands)
}

/// For each number in a value, some versions of the value with only that number changed.
fn changes(value: &Value) -> Vec<Vec<Value>> {
    match value {
        Value::Number(number) => {
            let near = [0.5, 2.0].map(|factor| random::scaled(value, factor));
            let far = [1.into(), random::scaled(value, 64.0), (number.as_f64().unwrap() + 1.0).into()];
            vec![near.into_iter().chain(far).collect()]
        }
        Value::Array(items) => (0..items.len())
            .flat_map(|index| changes(&items[index]).into_iter().map(move |versions| (index, versions)))
            .map(|(index, versions)| {
                let in_place = |version| {
                    let mut whole = value.clone();
                    whole[index] = version;
                    whole
                };
                versions.into_iter().map(in_place).collect()
            })
            .collect(),
        _ => Vec::new(),
    }
}

#[test]
fn every_number_of_every_bundled_profile_changes_some_result() {
    let probes = probes();
    let dtypes = [None, Some(DType::Fp32), Some(DType::Bf16), Some(DType::Int16), Some(DType::Fp16), Some(DType::Int8)];
    let mut idle = Vec::new();
    for name in bundled_names() {
        let base = Profile::load(name).unwrap();
        // The numbers that have not yet moved a result, each with the profiles that try it.
        let mut waiting: Vec<(String, Vec<Profile>)> = Vec::new();
        for (key, value) in base.values() {
            for versions in changes(value) {
                waiting.push((
                    key.clone(),
                    versions.into_iter().filter_map(|new| base.with(&[(&key, new)]).ok()).collect(),
                ));
            }
        }
        for (graph, dtype) in probes.iter().flat_map(|graph| dtypes.map(|dtype| (graph, dtype))) {
            if !waiting.is_empty() {
                let before = result(graph, &base, dtype);
                waiting.retain(|(_, trials)| trials.iter().all(|trial| result(graph, trial, dtype) == before));
            }
        }
        idle.extend(waiting.into_iter().map(|(key, _)| format!("{name}: {key}")));
    }
    assert!(idle.is_empty(), "these change nothing: {idle:#?}");
}
