//! Decoders with past keys and values. One is imported for a short prompt, and its graph is then rebuilt as that of a
//! language model, which holds for any tokens.

mod lift;

use foldhash::HashMap;

use super::proto;
use crate::read::language::{DEFAULT_BINDING, check_no_shapes};
use crate::read::{Document, ReadError, ReadOptions, ReadResult};
use crate::{DType, Shape, canonicalise};

/// No usual count of heads or features, so that an axis of this size is the tokens'.
const PROBE_TOKENS: u64 = 23;

pub enum Reading {
    Decoder(Box<Document>),
    /// The file is to be read as one pass. If it has a past, this says why it is no language model.
    Plain(Option<String>),
}

/// `import` reads the file as it is written, with some options.
pub fn read(
    source: &proto::Graph,
    options: &ReadOptions,
    import: impl FnOnce(&ReadOptions) -> ReadResult<Document>,
) -> ReadResult<Reading> {
    let pasts = || source.inputs.iter().filter(|input| is_past(input));
    let has_open_past =
        pasts().any(|past| past.dims().into_iter().flatten().skip(1).any(|dim| own_size(dim).is_none()));
    let is_asked = options.text.is_given() && pasts().next().is_some();
    if is_asked {
        check_no_shapes(options)?;
    } else if !has_open_past || *options != ReadOptions::default() {
        return Ok(Reading::Plain(None));
    }
    let cause = |error: ReadError| format!("it cannot be read as a language model: {}", error.within_text());
    match lift(source, import) {
        Ok(document) => Ok(Reading::Decoder(Box::new(document))),
        Err(error) if is_asked => Err(ReadError::new(cause(error))
            .remedy("give the model's config.json, or time one pass of this file by its own sizes, with --dim")),
        Err(error) => Ok(Reading::Plain(Some(cause(error)))),
    }
}

fn lift(source: &proto::Graph, import: impl FnOnce(&ReadOptions) -> ReadResult<Document>) -> ReadResult<Document> {
    let weights: foldhash::HashSet<&str> = source.initializers.iter().map(|tensor| tensor.name.as_str()).collect();
    let inputs = || source.inputs.iter().filter(|input| !weights.contains(input.name.as_str()));
    let input_shapes = inputs().filter_map(|input| Some((Some(input.name.clone()), probe_shape(input)?))).collect();
    let document = import(&ReadOptions { input_shapes, ..ReadOptions::default() })?;
    let graph = canonicalise(document.graph.unwrap_or_default());
    let is_text = |input: &&proto::ValueInfo| {
        let is_side = ["mask", "pos", "len"].iter().any(|word| input.name.to_lowercase().contains(word));
        let rank = if input.dtype() == DType::Int32 { 2 } else { 3 };
        !is_side && !is_past(input) && input.dims().is_some_and(|dims| dims.len() == rank)
    };
    let texts: Vec<&str> = inputs().filter(is_text).map(|input| input.name.as_str()).collect();
    let graph = lift::lift(&graph, &texts, &Sources::of(source))?.bound(DEFAULT_BINDING)?;
    // What the import had to assume was of masks and positions, which are gone.
    Ok(Document { format: "ONNX", graph: Some(graph), ..Document::default() })
}

fn is_past(input: &proto::ValueInfo) -> bool {
    let is_named = ["past", "cache", "key", "kv"].iter().any(|word| input.name.to_lowercase().contains(word));
    is_named && input.dims().is_some_and(|dims| (4..=5).contains(&dims.len()))
}

fn own_size(dim: &proto::Dimension) -> Option<u64> {
    dim.size.filter(|&size| size > 0).map(|size| size as u64)
}

/// One text of a few tokens, with no past.
fn probe_shape(input: &proto::ValueInfo) -> Option<Shape> {
    let dims = input.dims()?;
    let open_size = |axis: usize| match dims.len() {
        // A fifth axis holds the keys and the values.
        rank if is_past(input) => u64::from(axis != rank - 2),
        1 if input.name.to_lowercase().contains("pos") => PROBE_TOKENS,
        4 if axis == 1 => 1,
        _ if axis == 0 => 1,
        _ => PROBE_TOKENS,
    };
    Some(Shape(dims.iter().enumerate().map(|(axis, dim)| own_size(dim).unwrap_or(open_size(axis))).collect()))
}

/// The file's nodes, for what their spelling in a graph leaves out.
struct Sources<'a> {
    by_output: HashMap<&'a str, &'a proto::Node>,
    readers: HashMap<&'a str, usize>,
}

impl<'a> Sources<'a> {
    fn of(source: &'a proto::Graph) -> Self {
        let by_output = source.nodes.iter().filter_map(|node| Some((node.outputs.first()?.as_str(), node))).collect();
        let mut readers = HashMap::default();
        source.nodes.iter().flat_map(|node| &node.inputs).for_each(|name| *readers.entry(&**name).or_default() += 1);
        Self { by_output, readers }
    }

    fn behind(&self, node: &crate::Node) -> Option<&'a proto::Node> {
        self.by_output.get(node.origins.first()?.output.as_str()).copied()
    }

    /// Whether another node reads a gather's table, or what that is a view of.
    fn shares_table(&self, gather: &crate::Node) -> bool {
        let first_input = |node: &'a proto::Node| node.inputs.first().map(String::as_str);
        let table = self.behind(gather).and_then(first_input);
        let viewed = table.and_then(|name| first_input(self.by_output.get(name)?));
        table.into_iter().chain(viewed).any(|name| self.readers[name] > 1)
    }
}
