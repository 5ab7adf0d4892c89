//! A sweep written down in TOML, with the same words as the flags.

use std::str::FromStr;

use npusim_hw::{Value, parse_value};
use npusim_ir::read::{ReadError, ReadResult, Source};
use serde::Deserialize;

use super::axis::split_list;
use super::{Aggregate, Axis, Constraint, Link, Objective};

/// The newest format that this release reads.
const FORMAT_VERSION: u64 = 1;

/// Models and profiles are names, or paths from the file's folder.
#[derive(Clone, Debug, Default)]
pub struct SweepFile {
    pub models: Vec<String>,
    pub profiles: Vec<String>,
    pub outputs: Vec<String>,
    pub set: Vec<(String, Value)>,
    pub axes: Vec<Axis>,
    pub links: Vec<Link>,
    pub samples: Option<u64>,
    pub search: Option<u64>,
    pub seed: Option<u64>,
    pub aggregate: Option<Aggregate>,
    pub constraints: Vec<Constraint>,
    pub objectives: Vec<Objective>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
struct Written {
    #[serde(rename = "format")]
    _format: Option<u64>,
    models: Vec<String>,
    profiles: Vec<String>,
    outputs: Vec<String>,
    samples: Option<u64>,
    search: Option<u64>,
    seed: Option<u64>,
    aggregate: Option<String>,
    #[serde(rename = "where")]
    constraints: Vec<String>,
    objectives: Vec<String>,
    set: toml::Table,
    vary: toml::Table,
    link: Links,
}

/// A table of keys and their expressions, or a list of `KEY=EXPRESSION` as the flag takes it.
#[derive(Deserialize)]
#[serde(untagged, expecting = "a table of keys and their expressions")]
enum Links {
    Table(toml::Table),
    List(Vec<String>),
}

impl Default for Links {
    fn default() -> Self {
        Self::List(Vec::new())
    }
}

impl Links {
    fn parse(&self) -> Result<Vec<Link>, String> {
        let link =
            |(key, value): (String, _)| Link::new(&key, &text(value)).map_err(|why| format!("link.{key}: {why}"));
        match self {
            Self::Table(table) => leaves(table).into_iter().map(link).collect(),
            Self::List(texts) => parse_each("link", texts),
        }
    }
}

#[derive(Deserialize)]
struct Version {
    format: Option<u64>,
}

impl SweepFile {
    pub fn read(source: &Source) -> ReadResult<Self> {
        Self::parse(&source.text("give long lists of values as ranges, such as \"1:1000:1\"")?)
            .map_err(|message| ReadError::new(message.trim_end()).at(&source.name))
    }

    fn parse(text: &str) -> Result<Self, String> {
        // Checked first: a newer file may be wrong in ways that would only mislead.
        let Version { format } = toml::from_str(text).map_err(|error| error.to_string())?;
        if let Some(version) = format.filter(|version| !(1..=FORMAT_VERSION).contains(version)) {
            return Err(format!("this npusim reads format {FORMAT_VERSION}, not {version}; upgrade npusim"));
        }
        let written: Written = toml::from_str(text).map_err(|error| error.to_string())?;
        let set = leaves(&written.set).into_iter().map(|(key, value)| (key, parse_value(&value.to_string())));
        let axes = leaves(&written.vary).into_iter().map(|(key, values)| axis(&key, values));
        Ok(Self {
            set: set.collect(),
            axes: axes.collect::<Result<_, _>>()?,
            links: written.link.parse()?,
            aggregate: parse_each("aggregate", written.aggregate.as_slice())?.pop(),
            constraints: parse_each("where", &written.constraints)?,
            objectives: parse_each("objectives", &written.objectives)?,
            models: written.models,
            profiles: written.profiles,
            outputs: written.outputs,
            samples: written.samples,
            search: written.search,
            seed: written.seed,
        })
    }
}

fn parse_each<T: FromStr<Err = String>>(key: &str, texts: &[String]) -> Result<Vec<T>, String> {
    texts.iter().map(|text| text.parse().map_err(|message| format!("{key}: {message}"))).collect()
}

/// Values under their dotted keys, whether those were quoted or not.
fn leaves(table: &toml::Table) -> Vec<(String, &toml::Value)> {
    let mut found = Vec::new();
    for (name, value) in table {
        match value.as_table() {
            Some(inner) => found.extend(leaves(inner).into_iter().map(|(key, leaf)| (format!("{name}.{key}"), leaf))),
            None => found.push((name.clone(), value)),
        }
    }
    found
}

/// From a list, or from one text as `--vary` takes it.
fn axis(key: &str, values: &toml::Value) -> Result<Axis, String> {
    let items: Vec<String> = match values.as_array() {
        Some(items) => items.iter().map(text).collect(),
        None => split_list(&text(values)).map(Into::into).collect(),
    };
    Axis::new(key, items.iter().map(String::as_str)).map_err(|message| format!("vary.{key}: {message}"))
}

fn text(value: &toml::Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), Into::into)
}
