//! The commands that simulate nothing.

use serde_json::json;

use crate::sandbox::{NET_MACS, Sandbox, assert_has, each};

#[test]
fn inspect_counts_a_graph() {
    let sandbox = Sandbox::new();
    let graph = sandbox.json("inspect net.toml");
    assert_eq!(graph["macs"], NET_MACS);
    assert_eq!(graph["parameters"], 16 * (27 + 1) + 16 * (16 + 1));
    assert_eq!(graph["operators"], json!({"Conv": 2, "Add": 1, "Relu": 1, "Softmax": 1}));
    assert_eq!(sandbox.json("inspect net.toml --outputs act")["macs"], 32 * 32 * 16 * 27);
    assert_has(&sandbox.stdout("inspect net.toml"), "Inputs image 1x3x32x32 fp32 Outputs scores 1x16x32x32 fp32");
}

#[test]
fn a_converted_model_keeps_its_options_and_its_estimate() {
    let sandbox = Sandbox::new();
    sandbox.stdout("convert mobilenet-v2 --input-shape 1x3x96x96 --output small.toml");
    let [converted, original] = ["small.toml", "mobilenet-v2 --input-shape 1x3x96x96"]
        .map(|model| sandbox.json(&format!("run {model} --profile kdp720")));
    assert_eq!(converted["commands"], original["commands"]);
}

#[test]
fn everything_listed_can_be_named() {
    let sandbox = Sandbox::new();
    assert!(each(&sandbox.json("models")["models"], "name").contains(&&json!("mobilenet-v2")));
    let table = sandbox.stdout("profiles");
    for name in each(&sandbox.json("profiles")["profiles"], "name") {
        let name = name.as_str().unwrap();
        assert_has(&table, name);
        assert_has(&sandbox.stdout(&format!("profiles show {name}")), "memory.sram.kib");
    }
}

#[test]
fn profiles_show_says_where_each_value_comes_from() {
    let sandbox = Sandbox::new();
    let origin = "[origin]\n'memory.sram.kib' = { basis = 'documented', from = 'the data sheet' }";
    sandbox.write("my.toml", format!("extends = 'systolic'\nmemory.sram.kib = 96\n{origin}"));
    let table = sandbox.stdout("profiles show my.toml --set clock_mhz=123");
    for part in ["clock_mhz 123 MHz --set", "memory.sram.kib 96 KiB documented [", "my.toml: the data sheet"] {
        assert_has(&table, part);
    }
    let shown = sandbox.json("profiles show my.toml");
    let sram = shown["keys"].as_array().unwrap().iter().find(|key| key["key"] == "memory.sram.kib").unwrap();
    assert_eq!([&sram["value"], &sram["unit"], &sram["set_by"]], [&json!(96), &json!("KiB"), &json!("my.toml")]);
}

#[test]
fn every_command_has_examples_and_completes() {
    let sandbox = Sandbox::new();
    let (help, completions) = (sandbox.stdout("--help"), sandbox.stdout("completions bash"));
    let lines = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let commands: Vec<&str> = lines.filter_map(|line| line.split_whitespace().next()).collect();
    assert!(commands.contains(&"run"));
    for command in commands.into_iter().filter(|&command| command != "help") {
        assert_has(&sandbox.stdout(&format!("{command} --help")), &format!("Examples: npusim {command}"));
        assert_has(&completions, command);
    }
}
