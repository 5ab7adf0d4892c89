//! A temporary folder to run the binary in, and the small inputs that tests share.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

/// A residual block, and a softmax that Kneron's chips leave to their CPU.
pub const NET: &str = r#"format = 1
inputs = [{ name = "image", shape = [1, 3, 32, 32] }]
nodes = [
  { op = "conv", channels = 16, kernel = 3, name = "stem" },
  { op = "relu", name = "act" },
  { op = "conv", channels = 16, name = "mix" },
  { op = "add", in = ["mix", "act"], name = "sum" },
  { op = "softmax", name = "scores" },
]
"#;
pub const NET_MACS: u64 = 32 * 32 * 16 * (3 * 3 * 3 + 16);

pub struct Sandbox(TempDir);

pub struct Finished {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Sandbox {
    /// Holds [`NET`] as `net.toml`.
    pub fn new() -> Self {
        let sandbox = Self(TempDir::new().unwrap());
        sandbox.write("net.toml", NET);
        sandbox
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Makes the file's folders too.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
        self
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn files(&self) -> Vec<String> {
        let entries = fs::read_dir(self.0.path()).unwrap();
        let mut names: Vec<String> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// `arguments` are split at spaces.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_npusim"));
        command.current_dir(self.0.path()).env_remove("CLICOLOR_FORCE").env_remove("NO_COLOR");
        command.args(arguments.split(' ').filter(|word| !word.is_empty()));
        command
    }

    pub fn run(&self, arguments: &str) -> Finished {
        let output = self.command(arguments).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Finished { status: output.status.code().unwrap(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    /// The standard output of a command that must succeed.
    #[track_caller]
    pub fn stdout(&self, arguments: &str) -> String {
        let finished = self.run(arguments);
        assert_eq!(finished.status, 0, "npusim {arguments}: {}", finished.stderr);
        finished.stdout
    }

    #[track_caller]
    pub fn json(&self, arguments: &str) -> Value {
        serde_json::from_str(&self.stdout(&format!("{arguments} --format json"))).unwrap()
    }

    /// Checks the exit status, and that standard error has `message`.
    #[track_caller]
    pub fn check(&self, arguments: &str, status: i32, message: &str) -> Finished {
        let finished = self.run(arguments);
        assert_eq!(finished.status, status, "npusim {arguments}: {}", finished.stderr);
        assert_has(&finished.stderr, message);
        finished
    }

    /// Checks that it is refused as bad input, with `message` and no result.
    #[track_caller]
    pub fn assert_refuses(&self, arguments: &str, message: &str) {
        assert_eq!(self.check(arguments, 1, message).stdout, "", "npusim {arguments}");
    }

    /// What `run` gives with these arguments.
    pub fn latency_ms(&self, arguments: &str) -> f64 {
        number(&self.json(&format!("run {arguments}"))["summary"]["latency_ms"])
    }
}

/// Line breaks and alignment aside.
#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    let flat = text.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(flat.contains(part), "no {part:?} in:\n{text}");
}

/// One field of every object in a JSON list.
pub fn each<'a>(list: &'a Value, field: &str) -> Vec<&'a Value> {
    list.as_array().unwrap().iter().map(|item| &item[field]).collect()
}

pub fn csv_column(text: &str, heading: &str) -> Vec<String> {
    let mut reader = csv::Reader::from_reader(text.as_bytes());
    let column = reader.headers().unwrap().iter().position(|name| name == heading).unwrap();
    reader.records().map(|record| record.unwrap()[column].into()).collect()
}

#[track_caller]
pub fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is no number"))
}

/// As [`each`], to compare with a `json!` list.
pub fn column(list: &Value, field: &str) -> Value {
    each(list, field).into_iter().cloned().collect()
}

#[track_caller]
pub fn assert_near(value: &Value, expected: f64, within: f64) {
    assert!((number(value) - expected).abs() <= within, "{value} is not within {within} of {expected}");
}

/// A graph file of these nodes, on a square input of 16 channels.
pub fn graph(side: u64, nodes: &[&str]) -> String {
    let nodes: String = nodes.iter().map(|node| format!("{{ {node} }},\n")).collect();
    format!("format = 1\ninputs = [{{ name = 'x', shape = [1, 16, {side}, {side}] }}]\nnodes = [\n{nodes}]\n")
}

pub fn one_convolution(side: u64) -> String {
    graph(side, &["op = 'conv', channels = 32, kernel = 3"])
}
