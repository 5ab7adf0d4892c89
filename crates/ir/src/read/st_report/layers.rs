//! The layer table. Rows are read word by word, since pasting a report often changes its spacing.

use super::kind::Kind;
use super::{count, numbered_lines};
use crate::limits::{MAX_ELEMENTS, MAX_NODES, MAX_RANK};
use crate::read::{ReadError, ReadResult};
use crate::tensor::product;

pub(super) struct Layer {
    pub line: usize,
    /// Shared by the rows that come from one layer of the model.
    pub id: Option<u64>,
    pub name: String,
    pub kind: Kind,
    /// The operator as the model file spells it or, where the report omits that, ST's layer type.
    pub original: String,
    /// Channels last, with the batch first except in a constant.
    pub dims: Vec<u64>,
    pub parameters: u64,
    pub parameter_bytes: Option<u64>,
    /// The layer's own operations. X-CUBE-AI 5 adds those of the layers fused into it.
    pub macc: Option<u64>,
    pub macc_is_fused: bool,
    /// Names of the layers that feed it, and their places in the table once those are resolved.
    pub sources: Vec<String>,
    pub inputs: Vec<usize>,
}

impl Layer {
    pub fn elements(&self) -> u64 {
        product(&self.dims)
    }

    pub fn channels(&self) -> u64 {
        self.dims.last().copied().unwrap_or(1)
    }

    /// Height and width. A sequence is a map of height 1.
    pub fn map(&self) -> [u64; 2] {
        match self.dims[..] {
            [_, height, width, _] => [height, width],
            [_, steps, _] => [1, steps],
            _ => [1, 1],
        }
    }

    pub fn locate(&self, error: impl Into<ReadError>) -> ReadError {
        error.into().at_node(&self.name, &self.original).at(format_args!("line {}", self.line))
    }
}

/// What the table's header says of its rows.
#[derive(Clone, Copy)]
struct Style {
    /// X-CUBE-AI 5: operations and ROM come after the connection, and shapes have no batch.
    totals_last: bool,
    /// Neural-ART reports give the model's operator without ST's type.
    original_only: bool,
}

pub(super) fn is_header(line: &str) -> bool {
    line.contains("layer (") && line.contains("connected to")
}

/// The rows of the first layer table; none if there is no such table.
pub(super) fn parse(text: &str) -> ReadResult<Vec<Layer>> {
    let mut lines = numbered_lines(text).skip_while(|(_, line)| !is_header(line));
    let Some((_, header)) = lines.next() else { return Ok(Vec::new()) };
    let style = Style { totals_last: header.contains("param #"), original_only: header.contains("(original)") };
    let mut layers: Vec<Layer> = Vec::new();
    for (number, line) in lines {
        let cells = line.split('|').next().unwrap_or_default().trim();
        if cells.chars().all(|c| c == '-' || c == '=' || c.is_whitespace()) {
            continue;
        }
        if cells.contains("macc=") {
            return Ok(layers);
        }
        if layers.len() == MAX_NODES {
            return Err(ReadError::new(format!("the report has more than the limit of {MAX_NODES} layers")));
        }
        match layers.last_mut() {
            Some(last) if !cells.contains(char::is_whitespace) && !cells.starts_with(['[', '(']) => {
                last.sources.push(cells.into());
            }
            // A further output of the layer above.
            Some(_) if cells.starts_with(['[', '(']) => {}
            above => {
                let id = above.and_then(|layer| layer.id);
                layers.push(row(cells, number, id, style).ok_or_else(|| {
                    ReadError::new("this is no row of the layer table: expected a name, (type), shape and counts")
                        .remedy("give the report as the tool wrote it, with no line wrapped or cut")
                        .at(format_args!("line {number}"))
                })?);
            }
        }
    }
    Err(ReadError::new("the layer table stops before its closing 'macc=' line, so layers may be missing")
        .remedy("give the whole report"))
}

fn row(cells: &str, line: usize, id_above: Option<u64>, style: Style) -> Option<Layer> {
    let (label, rest) = cells.split_once('(')?;
    let (id, name) = match label.split_whitespace().collect::<Vec<_>>()[..] {
        [id, name] => (Some(count(id)?), name),
        [name] => (id_above, name),
        _ => return None,
    };
    let (types, rest) = rest.split_once(')')?;
    let (shape, rest) = rest.trim_start().strip_prefix(['[', '('])?.split_once([']', ')'])?;
    let (st_type, original) = match types.split_once(',') {
        Some((st_type, original)) => (st_type.trim(), original.trim()),
        None if style.original_only => ("", types.trim()),
        None => (types.trim(), ""),
    };

    let mut layer = Layer {
        line,
        id,
        name: name.into(),
        kind: Kind::Unknown,
        original: if matches!(original, "" | "None") { st_type } else { original }.into(),
        dims: Vec::new(),
        parameters: 0,
        parameter_bytes: None,
        macc: None,
        macc_is_fused: style.totals_last,
        sources: Vec::new(),
        inputs: Vec::new(),
    };
    counts(&mut layer, rest, style)?;
    layer.kind = Kind::of(st_type, &layer);
    let has_batch = shape.contains("b:") || !shape.contains(':') && !style.totals_last;
    layer.dims = dims(shape, !has_batch && layer.kind != Kind::Constant)?;
    Some(layer)
}

/// The cells after the shape, any of which may be empty.
fn counts(layer: &mut Layer, cells: &str, style: Style) -> Option<()> {
    let mut numbers = Vec::new();
    for word in cells.split_whitespace() {
        match (word.split_once('/').map(|(items, bytes)| (count(items), count(bytes))), count(word)) {
            (Some((Some(items), Some(bytes))), _) => (layer.parameters, layer.parameter_bytes) = (items, Some(bytes)),
            (_, Some(items)) if style.totals_last && layer.sources.is_empty() => layer.parameters = items,
            (_, Some(number)) => numbers.push(number),
            // X-CUBE-AI 5 marks the ROM of integer and of compressed weights.
            _ if word == "(i)" => layer.parameter_bytes = numbers.last().copied(),
            _ if word == "(c)" => {}
            _ => layer.sources.push(word.trim_end_matches(',').into()),
        }
    }
    layer.macc = numbers.first().copied();
    (layer.parameters <= MAX_ELEMENTS).then_some(())
}

fn dims(shape: &str, add_batch: bool) -> Option<Vec<u64>> {
    let mut items: Vec<&str> = shape.split(',').map(str::trim).filter(|item| !item.is_empty()).collect();
    // X-CUBE-AI 8.1 prints the height twice.
    items.dedup_by(|a, b| a == b && a.starts_with("h:"));
    let size = |item: &&str| match item.rsplit(':').next()?.trim() {
        "None" => Some(1),
        size => count(size).filter(|&size| size > 0),
    };
    let dims: Vec<u64> =
        add_batch.then_some(Some(1)).into_iter().chain(items.iter().map(size)).collect::<Option<_>>()?;
    (dims.len() <= MAX_RANK && product(&dims) <= MAX_ELEMENTS).then_some(dims)
}
