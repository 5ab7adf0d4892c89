//! npusim's own graph format, described in `docs/graph-format.md`.

mod fields;
mod nodes;
mod ops;
mod sizes;
mod write;

pub use write::to_toml;

use super::order::{Wiring, check_node_count, cycle_member, execution_order, loose_ends};
use super::{Document, ReadError, ReadOptions, ReadResult};
use crate::GraphBuilder;
use fields::Fields;
use nodes::{Assembler, Entry};
use sizes::Inputs;

const VERSION: u64 = 1;
/// Keys that only a hardware profile has at its top.
const PROFILE_KEYS: [&str; 2] = ["clock_mhz", "extends"];

pub(super) fn recognises(text: &str) -> bool {
    text.lines().any(|line| {
        let key = line.split_once('=').map(|(key, _)| key.trim());
        key.is_some_and(|key| ["format", "nodes"].contains(&key) || PROFILE_KEYS.contains(&key))
            || line.trim() == "[[nodes]]"
    })
}

pub(super) fn read(text: &str, stem: &str, options: &ReadOptions) -> ReadResult<Document> {
    check_node_count(count_nodes(text))?;
    let mut file = Fields::parse(text)?;
    check_kind(&mut file)?;
    let mut builder = GraphBuilder::new(file.get("name", "text in quotes")?.unwrap_or_else(|| stem.to_string()));
    let inputs = Inputs::read(&mut file)?;
    let (constants, nodes) = (file.tables("constants")?, file.tables("nodes")?);
    let outputs: Option<Vec<String>> = file.list("outputs", "a list of tensor names")?;
    file.finish()?;
    if nodes.is_empty() && outputs.is_none() {
        return Err(file.missing("nodes").remedy(r#"add nodes = [{ op = "conv", channels = 16, kernel = 3 }]"#));
    }

    let symbols = inputs.add_to(&mut builder, options)?;
    let mut previous = builder.graph().tensors()[0].name.clone();
    let mut assembler = Assembler::new(builder, symbols, constants)?;
    let (mut entries, mut keys) = (Vec::new(), Vec::new());
    for (index, mut fields) in nodes.into_iter().enumerate() {
        let entry = Entry::read(&mut fields, index, previous)?;
        assembler.check_new(&entry).map_err(|error| fields.locate(error))?;
        previous = entry.outputs[0].clone();
        entries.push(entry);
        keys.push(fields);
    }

    let wiring: Vec<Wiring<'_>> = entries.iter().map(Entry::wiring).collect();
    for (entry, fields) in entries.iter().zip(&keys) {
        assembler.check_known(entry).map_err(|error| fields.locate_key("in", error))?;
    }
    let wanted = options.outputs_or(|| match &outputs {
        Some(listed) => listed.iter().map(String::as_str).collect(),
        None => loose_ends(&wiring),
    });
    let computed: Vec<&str> = wanted.iter().copied().filter(|name| !assembler.is_given(name)).collect();
    let order = execution_order(&wiring, &computed).map_err(|error| match cycle_member(&wiring) {
        Some(index) => keys[index].locate(error),
        None if outputs.is_some() && options.outputs.is_empty() => file.locate_key("outputs", error),
        None => error,
    })?;
    // Each node's keys are freed as the graph grows.
    let mut keys: Vec<_> = keys.into_iter().map(Some).collect();
    for index in order {
        if let Some(mut fields) = keys[index].take() {
            assembler.add(&entries[index], &mut fields)?;
        }
    }
    Ok(Document { format: "npusim graph", graph: Some(assembler.finish(&wanted)?), ..Document::default() })
}

/// The `op` keys, found without parsing, so that too many are refused at once.
fn count_nodes(text: &str) -> usize {
    let is_key =
        |before: &str| before.strip_suffix("op").is_some_and(|rest| rest.ends_with([' ', '\t', '\n', '{', ',']));
    text.split('=').filter(|before| is_key(before.trim_end())).count()
}

fn check_kind(file: &mut Fields<'_>) -> ReadResult<()> {
    if !file.has("nodes") && PROFILE_KEYS.iter().any(|key| file.has(key)) {
        return Err(ReadError::new("this is a hardware profile, not a model").remedy("give it with --profile"));
    }
    match file.get("format", "a whole number")? {
        Some(VERSION) => Ok(()),
        Some(other) => {
            let error =
                ReadError::new(format!("the file is in format {other}, and this npusim reads format {VERSION}"));
            Err(file.locate_key("format", error.remedy("use a newer npusim")))
        }
        None => Err(file.missing("format").remedy(format!("start the file with format = {VERSION}"))),
    }
}

fn name_taken(name: &str) -> ReadError {
    ReadError::new(format!("two tensors are named '{name}'")).remedy("give each a name of its own")
}
