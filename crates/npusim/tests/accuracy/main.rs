//! `validate`, `calibrate` and `compare`, run as a user runs them.

mod calibrate;
mod compare;
mod validate;

use std::fs;
use std::process::{Command, Output};

use serde_json::Value;

/// A folder to work in.
struct Desk(tempfile::TempDir);

impl Desk {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn write(&self, name: &str, text: impl AsRef<[u8]>) -> &Self {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
        self
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_npusim"));
        command.args(line.split_whitespace()).current_dir(self.0.path());
        command
    }

    /// Standard output of a command that must succeed.
    #[track_caller]
    fn text(&self, line: &str) -> String {
        let Output { status, stdout, stderr } = self.command(line).output().unwrap();
        assert!(status.success(), "{line}: {}", String::from_utf8_lossy(&stderr));
        String::from_utf8(stdout).unwrap()
    }

    #[track_caller]
    fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.text(&format!("{line} --format json"))).unwrap()
    }

    #[track_caller]
    fn assert_refuses(&self, line: &str, message: &str) {
        let Output { status, stdout, stderr } = self.command(line).output().unwrap();
        let stderr = String::from_utf8_lossy(&stderr);
        assert!(status.code() == Some(1) && stdout.is_empty(), "{line}: {status}, {stderr}");
        assert!(stderr.contains(message), "{line}: expected \"{message}\" in: {stderr}");
    }

    fn latency_ms(&self, run: &str) -> f64 {
        number(&self.json(&format!("run {run}"))["summary"]["latency_ms"])
    }
}

#[track_caller]
fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is no number"))
}

/// One field of each item of a list.
fn column(list: &Value, field: &str) -> Value {
    list.as_array().unwrap().iter().map(|item| item[field].clone()).collect()
}

#[track_caller]
fn assert_near(value: &Value, expected: f64, within: f64) {
    assert!((number(value) - expected).abs() <= within, "{value} is not within {within} of {expected}");
}

/// A graph file of these nodes, on a square input of 16 channels.
fn graph(side: u64, nodes: &[&str]) -> String {
    let nodes: String = nodes.iter().map(|node| format!("{{ {node} }},\n")).collect();
    format!("format = 1\ninputs = [{{ name = 'x', shape = [1, 16, {side}, {side}] }}]\nnodes = [\n{nodes}]\n")
}

fn one_convolution(side: u64) -> String {
    graph(side, &["op = 'conv', channels = 32, kernel = 3"])
}
