//! Cliffs whose cause is in the model. Each cure is confirmed by editing the model and running it.

use serde_json::json;

use crate::sandbox::{Sandbox, assert_has};

fn model([channels, side]: [u64; 2], nodes: &str) -> String {
    format!("format = 1\ninputs = [{{ shape = [1, {channels}, {side}, {side}], dtype = 'int8' }}]\nnodes = [{nodes}]")
}

#[track_caller]
fn check(profile: &str, input: [u64; 2], [slow, cured]: [&str; 2], kind: &str, cause: &str) {
    let sandbox = Sandbox::new();
    sandbox.write("slow.toml", model(input, slow)).write("cured.toml", model(input, cured));
    let report = sandbox.json(&format!("explain slow.toml -p {profile}"));
    let changes = report["model_changes"].as_array().unwrap();
    let cure = changes.iter().find(|change| change["kind"] == kind).unwrap_or_else(|| panic!("{changes:?}"));
    assert_eq!(cure["edit"]["nodes"], json!(["culprit"]));
    assert_eq!(cure["latency_ms"], sandbox.latency_ms(&format!("cured.toml -p {profile}")));
    assert_has(&report["headline"].to_string(), cause);
}

#[test]
fn a_stem_whose_partial_sums_spill() {
    let stem = |side| format!("{{ op = 'conv', channels = 96, kernel = {side}, stride = 2, name = 'culprit' }}");
    let cause = "culprit, a 7x7 convolution (its window is split, and the partial sums outgrow the SRAM";
    check("stm32n6", [3, 224], [&stem(7), &stem(3)], "window", cause);
}

#[test]
fn a_depthwise_window_that_leaves_the_fast_path() {
    let layers =
        |side| format!("{{ op = 'depthwise', kernel = 3 }}, {{ op = 'depthwise', kernel = {side}, name = 'culprit' }}");
    check("kdp720", [64, 56], [&layers(5), &layers(3)], "window", "culprit, a 5x5 depthwise layer");
}

#[test]
fn a_large_pool() {
    let pool = |side| format!("{{ op = 'max_pool', kernel = {side}, stride = 1, padding = 'same' }},");
    let large = pool(7).replace(" },", ", name = 'culprit' }");
    check("kdp720", [64, 20], [&large, &pool(3).repeat(3)], "cascade", "culprit, a 7x7 max pool");
}

#[test]
fn a_channel_count_that_falls_to_the_cpu() {
    let conv = "{ op = 'conv', channels = 480, name = 'culprit' }";
    let sandbox = Sandbox::new();
    let report = sandbox.write("slow.toml", model([257, 16], conv)).json("explain slow.toml -p stm32n6");
    let multiple = report["model_changes"][0]["edit"]["multiple"].as_u64().unwrap();
    let added = 257_u64.next_multiple_of(multiple) - 257;
    let padded = format!("{{ op = 'pad', pads = [[0, 0], [0, {added}], [0, 0], [0, 0]] }}, {conv}");
    check("stm32n6", [257, 16], [conv, &padded], "pad", "257 input channels do not split");
}

#[test]
fn a_large_window_that_costs_only_its_macs_is_no_cliff() {
    let sandbox = Sandbox::new();
    sandbox.write("net.toml", model([64, 32], "{ op = 'conv', channels = 64, kernel = 5 }"));
    assert!(!sandbox.stdout("explain net.toml -p kdp530").contains("cut the window"));
}
