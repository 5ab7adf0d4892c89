//! What the tests share: an independent checker of results, and random graphs and profiles to run it on.

pub mod checker;
pub mod designs;
pub mod random;

use std::path::Path;

use npusim_hw::{Profile, ProfileError, parse_value};
use npusim_ir::Graph;
use npusim_ir::read::{ReadOptions, Source, Text};
use npusim_load::Model;
use npusim_sim::{Options, Outcome, simulate};

pub fn bundled_model(name: &str) -> Graph {
    Model::find(name, Path::new(""), ReadOptions::default()).and_then(|model| model.graph()).unwrap()
}

/// An int8 graph from its input's shape and its nodes, each written as in the TOML graph format.
pub fn small_graph(shape: &str, nodes: &[&str]) -> Graph {
    let nodes = nodes.join(" }, { ");
    graph(&format!("inputs = [{{ shape = {shape}, dtype = 'int8' }}]\nnodes = [{{ {nodes} }}]"))
}

/// A graph from text in the TOML graph format, less its `format` line.
pub fn graph(toml: &str) -> Graph {
    let toml = format!("format = 1\n{toml}");
    Source::from_bytes("test.toml", toml).read(&ReadOptions::default()).unwrap().graph.unwrap()
}

/// A language model on a prompt, from the keys of its configuration.
pub fn decoder(keys: &str, batch: u64, tokens: u64) -> Graph {
    let text = Text { batch: Some(batch), prompt_tokens: Some(tokens), ..Text::default() };
    let source = Source::from_bytes("config.json", format!("{{{keys}}}"));
    source.read(&ReadOptions { text, ..ReadOptions::default() }).unwrap().graph.unwrap()
}

/// Simulates, and panics if the result breaks an invariant.
pub fn checked(graph: &Graph, profile: &Profile, options: &Options) -> Outcome {
    let outcome = simulate(graph, profile, options).unwrap();
    if let Err(fault) = checker::check(graph, profile, &outcome) {
        panic!("{fault}\n{} on {} with {:?}", graph.name(), profile.name(), profile.overrides());
    }
    outcome
}

/// A profile with `settings` applied: `KEY=VALUE` pairs, with spaces between them.
pub fn changed(profile: &Profile, settings: &str) -> Result<Profile, ProfileError> {
    let pairs = settings.split_whitespace().map(|setting| setting.split_once('=').expect("a setting is KEY=VALUE"));
    profile.with(&Vec::from_iter(pairs.map(|(key, value)| (key, parse_value(value)))))
}

/// `tolerance` is a share of `theirs`.
#[track_caller]
pub fn assert_within(ours: f64, theirs: f64, tolerance: f64) {
    assert!((ours / theirs - 1.0).abs() <= tolerance, "{ours} against {theirs}");
}
