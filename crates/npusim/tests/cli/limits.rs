//! Input past a stated limit is refused by name, under a cap on memory.
#![cfg(target_os = "linux")]

use std::fs::File;
use std::process::Command;

use crate::sandbox::{Sandbox, assert_has};

const HEAP_CAP: &str = "-d 1048576";

#[track_caller]
fn check(sandbox: &Sandbox, cap: &str, arguments: &str, message: &str) {
    let script = format!("ulimit {cap}; exec \"$0\" {arguments}");
    let mut shell = Command::new("sh");
    let output = shell.args(["-c", &script, env!("CARGO_BIN_EXE_npusim")]).current_dir(sandbox.path("")).output();
    let output = output.unwrap();
    assert_has(&String::from_utf8_lossy(&output.stderr), message);
    assert_eq!(output.status.code(), Some(1), "npusim {arguments}");
}

fn sparse(sandbox: &Sandbox, name: &str, bytes: u64) {
    File::create(sandbox.path(name)).unwrap().set_len(bytes).unwrap();
}

#[test]
fn each_limit_is_named() {
    let sandbox = Sandbox::new();
    sparse(&sandbox, "binary", (1 << 40) + 1);
    sparse(&sandbox, "text", (64 << 20) + 1);
    sandbox.write("values.json", format!("{{\"metaDef\":[{}]}}", "{},".repeat(2_000_000)));
    sandbox.write("nodes.toml", format!("format = 1\nnodes = [{}]", "{op='relu'},".repeat(250_001)));
    sandbox.write("circle.toml", "extends = 'circle.toml'");
    for (arguments, message) in [
        ("inspect binary", "limit of 1048576 MiB"),
        ("inspect text", "limit of 64 MiB"),
        ("inspect values.json", "lines and values; the limit is 4000000"),
        ("inspect nodes.toml", "250001 nodes; the limit is 250000"),
        ("inspect net.toml --input-shape 1x3x1000000x1000000", "limit"),
        ("run net.toml --profile text", "limit of 1024 KiB"),
        ("run net.toml --profile circle.toml", "more than 16 deep"),
        ("run net.toml --profile /dev/null", "not a regular file"),
        ("inspect /dev/null", "not a regular file"),
    ] {
        check(&sandbox, HEAP_CAP, arguments, message);
    }
}

#[test]
fn a_cap_that_is_too_low_is_named() {
    let sandbox = Sandbox::new();
    sparse(&sandbox, "heavy.onnx", 1_500_000_000);
    sandbox.write("values.toml", format!("format = 1\nnodes = [{}]", "1,".repeat(1_000_000)));
    check(&sandbox, "-v 1048576", "inspect heavy.onnx", "raise `ulimit -v`");
    check(&sandbox, "-d 16384", "inspect values.toml", "out of memory");
}

#[test]
fn an_ncnn_layer_may_have_more_inputs_than_sixteen_bits_count() {
    let sandbox = Sandbox::new();
    let join = format!("Concat join 70000 1 {}y", "x ".repeat(70_000));
    sandbox.write("wide.param", format!("7767517\n2 2\nInput x 0 1 x 0=2 1=2 2=3\n{join}\n"));
    assert_has(&sandbox.stdout("inspect wide.param"), "1x210000x2x2");
}
