//! The layer table. Rows are read word by word, since pasting a report often changes its spacing.

use super::kind::Kind;
use super::layers::Layer;
use super::{count, numbered_lines};
use crate::limits::{MAX_ELEMENTS, MAX_NODES, MAX_RANK};
use crate::read::table::plain;
use crate::read::{ReadError, ReadResult};
use crate::tensor::product;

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
        let malformed = || {
            ReadError::new("this is no row of the layer table: expected a name, (type), shape and counts")
                .remedy("give the report as the tool wrote it, with no line wrapped or cut")
                .at(format_args!("line {number}"))
        };
        match layers.last_mut() {
            Some(last) if !cells.contains(char::is_whitespace) && !cells.starts_with(['[', '(']) => {
                last.sources.push(cells.into());
            }
            Some(last) if cells.starts_with(['[', '(']) => {
                let (shapes, sources) = shapes(cells).ok_or_else(malformed)?;
                for shape in shapes {
                    last.further_dims.push(dims(shape, last.kind, style).ok_or_else(malformed)?);
                }
                last.sources.extend(sources.split_whitespace().map(Into::into));
            }
            above => {
                let id = above.and_then(|layer| layer.id);
                layers.push(row(cells, number, id, style).ok_or_else(malformed)?);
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
    let (shapes, rest) = shapes(rest)?;
    let (st_type, original) = match types.split_once(',') {
        Some((st_type, original)) => (st_type.trim(), original.trim()),
        None if style.original_only => ("", types.trim()),
        None => (types.trim(), ""),
    };

    let mut layer = Layer {
        line,
        id,
        name: name.into(),
        original: if matches!(original, "" | "None") { st_type } else { original }.into(),
        macc_is_fused: style.totals_last,
        ..Layer::default()
    };
    counts(&mut layer, rest, style)?;
    layer.kind = kind(st_type, &layer);
    let mut outputs = shapes.into_iter().map(|shape| dims(shape, layer.kind, style));
    (layer.dims, layer.further_dims) = (outputs.next()??, outputs.collect::<Option<_>>()?);
    Some(layer)
}

fn kind(st_type: &str, layer: &Layer) -> Kind {
    let is_stored = st_type == "Placeholder" || layer.original.starts_with("Constant");
    if layer.sources.is_empty() && (is_stored || matches!(st_type, "" | "Input")) {
        return if is_stored || layer.parameters > 0 { Kind::Constant } else { Kind::Input };
    }
    match Kind::named(&plain(st_type)) {
        // Without ST's type, the rows into which one operator was split all bear that operator's name.
        _ if st_type.is_empty() && layer.name.ends_with("_reshape") && layer.macc.is_none() => Kind::Reshape,
        _ if st_type.is_empty() && layer.name.ends_with("_nl") => Kind::Activation,
        Kind::Unknown => Kind::named(&layer.operator()),
        kind => kind,
    }
}

/// The insides of the bracketed shapes with which `cells` starts, which may be in a list, and what follows them.
fn shapes(mut cells: &str) -> Option<(Vec<&str>, &str)> {
    let mut shapes = Vec::new();
    while let Some(opened) = cells.trim_start_matches([' ', '\t', ',']).strip_prefix(['[', '(']) {
        let (shape, rest) = opened.trim_start_matches(['[', '(']).split_once([']', ')'])?;
        shapes.push(shape);
        cells = rest.trim_start_matches([']', ')']);
    }
    Some((shapes, cells))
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

fn dims(shape: &str, kind: Kind, style: Style) -> Option<Vec<u64>> {
    let has_batch = shape.contains("b:") || !shape.contains(':') && !style.totals_last;
    let add_batch = !has_batch && kind != Kind::Constant;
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
