//! The JSON files of AMD's Vitis AI execution provider: `context.json` and `vitisai_ep_report.json`.

mod attributes;
mod context;
mod report;

use serde::{Deserialize, Deserializer};

use super::{Document, ReadError, ReadOptions, ReadResult, Toolchain};

const PARTITION_KEYS: [&str; 4] = ["\"metaDef\"", "\"meta_def\"", "\"nodeStat\"", "\"node_stat\""];

pub(super) fn recognises(text: &str) -> bool {
    PARTITION_KEYS.iter().chain(&["\"vaip-pass_"]).any(|key| text.contains(key))
}

pub(super) fn read(text: &str, name: &str, options: &ReadOptions) -> ReadResult<Document> {
    let json = unwrap_paste(text);
    let file: File =
        serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(&json)).map_err(|error| {
            ReadError::new(format!("this JSON is truncated or damaged: {error}")).remedy("copy the whole file again")
        })?;
    if !file.node_stat.is_empty() {
        let stat = report::Stat { node_stat: file.node_stat, shape_info: file.shape_info };
        let mut document =
            Document { format: "Vitis AI report", toolchain: Some(Toolchain::VitisAi), ..Document::default() };
        document.placement = Some(report::add_graph(&mut document, &stat, name, options)?);
        return Ok(document);
    }
    if file.meta_def.is_empty() && file.config.is_none() {
        return Err(ReadError::new(
            "this is a Vitis AI configuration: it holds compiler settings, but no model or partition",
        )
        .remedy("give the ONNX model, or the context.json or vitisai_ep_report.json that compiling it writes"));
    }
    let mut document = context::read(file.meta_def, file.config.unwrap_or_default(), file.events);
    if !file.stat.node_stat.is_empty() {
        report::add_graph(&mut document, &file.stat, name, options)?;
    }
    Ok(document)
}

/// Both files are protobuf JSON: defaults are left out, and a key has two spellings.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct File {
    #[serde(alias = "meta_def")]
    meta_def: Vec<context::MetaDef>,
    config: Option<context::Config>,
    events: Vec<context::Event>,
    stat: report::Stat,
    #[serde(alias = "node_stat")]
    node_stat: Vec<report::NodeStat>,
    #[serde(alias = "shape_info")]
    shape_info: Vec<report::ShapeInfo>,
}

/// A 64-bit integer, which protobuf JSON writes as a string.
#[derive(Clone, Copy, Default)]
struct Integer(i64);

impl<'de> Deserialize<'de> for Integer {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = serde_json::Value::deserialize(deserializer)?;
        let number = value.as_i64().or_else(|| value.as_str()?.parse().ok());
        number.map(Self).ok_or_else(|| serde::de::Error::custom("expected a whole number"))
    }
}

fn is_accelerator(device: &str) -> bool {
    ["VAIML", "DPU", "NPU", "IPU"].iter().any(|name| name.eq_ignore_ascii_case(device.trim()))
}

/// Takes away what pasting from a web page adds: a title, and table bars around each line. Lines keep their numbers.
fn unwrap_paste(text: &str) -> String {
    let mut started = false;
    let cells = text.lines().map(|line| {
        let cell = line.trim_matches(|letter: char| letter == '|' || letter.is_whitespace());
        let is_rule = cell.chars().all(|letter| matches!(letter, '-' | ':' | '|' | ' '));
        started |= cell.starts_with('{');
        if started && !is_rule { cell } else { "" }
    });
    cells.collect::<Vec<_>>().join("\n")
}
