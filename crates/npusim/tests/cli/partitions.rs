//! `run --partition`

use serde_json::json;

use crate::sandbox::{Sandbox, assert_has, each};

const MODEL: &str = "format = 1
inputs = [{ name = 'image', shape = [1, 8, 16, 16] }]
nodes = [{ op = 'conv', channels = 4, name = 'a' }, { op = 'softplus', name = 'b' }, { op = 'relu', name = 'c' }]";

#[test]
fn a_context_file_places_the_nodes() {
    let sandbox = Sandbox::new();
    let context = |nodes: &[&str]| json!({"metaDef": [{"id": "p0", "device": "DPU", "nodes": nodes}]}).to_string();
    sandbox.write("m.toml", MODEL);
    sandbox.write("own.json", context(&["a", "b"]));
    sandbox.write("other.json", context(&["a", "x"]));

    let run = sandbox.json("run m.toml -p amd-stx --partition own.json");
    let partition = &run["partitions"][0];
    assert_eq!(
        [&partition["name"], &partition["precision"], &partition["nodes"]],
        [&json!("p0"), &json!("int8"), &json!(2)]
    );
    assert_eq!(partition["outputs"], json!([{"name": "b", "shape": [1, 4, 16, 16]}]));
    assert_eq!(run["summary"]["host_nodes"][0]["name"], "c");

    assert_has(&sandbox.stdout("run m.toml -p amd-stx"), "2, by operator support, covering 2 of 3 source nodes");
    assert_has(&sandbox.stdout("run m.toml -p amd-stx --partition own.json"), "Inputs image 1x8x16x16");
    sandbox.check("run m.toml -p kdp720 --partition own.json", 0, "overrides what kdp720 supports");
    sandbox.check("run m.toml -p amd-stx --partition other.json", 1, "other.json: it was made for another model");
    sandbox.check("run m.toml -p amd-stx --partition m.toml", 1, "needs a compiler's partitions");
    sandbox.check("explain m.toml -p stm32h747 --partition own.json", 2, "has no accelerator");
}

#[test]
fn a_placed_model_is_not_said_to_have_had_changes_tried() {
    let sandbox = Sandbox::new();
    let graph = sandbox.json("inspect mobilenet-v2");
    let tensors: Vec<_> = each(&graph["nodes"], "outputs").iter().map(|outputs| &outputs[0]).collect();
    sandbox.write("context.json", json!({"metaDef": [{"id": "p", "device": "VAIML", "nodes": tensors}]}).to_string());
    for (model, remedy) in
        [("mobilenet-v2 --partition context.json", "leave --partition out"), ("context.json", "give the model alone")]
    {
        for command in ["explain", "run --format html"] {
            let report = sandbox.stdout(&format!("{command} {model} -p amd-stx"));
            assert_has(&report, &format!("The partitions hold only for this graph: {remedy} to try changes."));
        }
    }
}
