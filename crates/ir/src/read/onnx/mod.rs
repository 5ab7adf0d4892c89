//! ONNX models. Nodes are lowered one by one, with constants folded; two passes then take out notation.

mod attention;
mod channels_last;
mod constant;
mod control;
mod decoder;
mod functions;
mod host;
mod importer;
mod layers;
mod lowering;
mod movement;
mod operators;
mod products;
pub(super) mod proto;
mod quantised;
mod sequences;
mod speller;
mod subgraphs;
#[cfg(test)]
mod tests;

use bytes::Bytes;
use foldhash::HashSet;
use prost::Message;

use self::decoder::Reading;
use self::importer::Importer;
use super::order::{Wiring, check_node_count, execution_order};
use super::{Document, ReadError, ReadOptions, ReadResult};

/// ONNX has no signature, but writers start with the IR version (field 1, a small number) or the graph (field 7).
pub(super) fn recognises(bytes: &Bytes) -> bool {
    match bytes[..] {
        [0x08, version, ..] => version < 0x40,
        [0x12 | 0x3a, ..] => proto::Outline::decode(bytes.clone()).is_ok_and(|model| model.graph.is_some()),
        _ => false,
    }
}

pub(super) fn read(bytes: &Bytes, name: &str, options: &ReadOptions) -> ReadResult<Document> {
    let damaged = |cause: String| {
        ReadError::new(format!("this ONNX file is truncated or damaged ({cause})")).remedy("copy or export it again")
    };
    let outline = proto::Outline::decode(bytes.clone()).map_err(|error| damaged(error.to_string()))?;
    check_node_count(outline.graph.map_or(0, |graph| graph.nodes.len()))?;
    let outline = proto::NodesOutline::decode(bytes.clone()).map_err(|error| damaged(error.to_string()))?;
    let counts = outline.graph.into_iter().flat_map(|graph| graph.nodes).map(|node| node.attributes.len());
    counts.enumerate().try_for_each(|(index, count)| subgraphs::check_attributes(index, count))?;
    let model = proto::Model::decode(bytes.clone()).map_err(|error| damaged(error.to_string()))?;
    let mut source = model.graph.ok_or_else(|| damaged("it holds no graph".into()))?;
    functions::inline(&mut source, &model.functions)?;
    let opset = model.opsets.iter().find(|opset| matches!(opset.domain.as_str(), "" | "ai.onnx"));
    let opset = opset.map(|opset| opset.version);
    let document = convert(source, opset, name, options)?;
    let producer = format!("{} {}", model.producer_name, model.producer_version);
    let facts = [("opset", opset.map(|version| version.to_string()).unwrap_or_default()), ("producer", producer)];
    let facts = facts.iter().map(|(label, value)| (label.to_string(), value.trim().to_string()));
    let facts = facts.filter(|(_, value)| !value.is_empty()).collect();
    Ok(Document { facts, ..document })
}

/// Without an opset, operators have their newest meaning.
pub(super) fn convert(
    mut source: proto::Graph,
    opset: Option<i64>,
    name: &str,
    options: &ReadOptions,
) -> ReadResult<Document> {
    subgraphs::complete_nodes(&mut source)?;
    let opset = opset.unwrap_or(i64::MAX);
    let lifted = decoder::read(&source, options, |probe| without_notation(import(&source, opset, name, probe)?))?;
    let refusal = match lifted {
        Reading::Decoder(document) => return Ok(*document),
        Reading::Plain(refusal) => refusal,
    };
    let document = import(&source, opset, name, options);
    drop(source);
    without_notation(document.map_err(|error| match refusal {
        Some(cause) => error.because(cause),
        None => error,
    })?)
}

/// The graph as it is written: the nodes that the outputs need, in execution order.
fn import(source: &proto::Graph, opset: i64, name: &str, options: &ReadOptions) -> ReadResult<Document> {
    let wiring = Vec::from_iter(source.nodes.iter().map(|node| Wiring::of(&node.name, &node.inputs, &node.outputs)));
    let mut wanted = options.outputs_or(|| source.outputs.iter().map(|output| output.name.as_str()).collect());
    let mut importer = Importer::new(source, opset, name);
    importer.needed.extend(&wanted);
    // An output may be an input or a weight that is passed straight through, at no cost.
    let inputs: HashSet<&str> = source.inputs.iter().map(|input| input.name.as_str()).collect();
    wanted.retain(|name| !inputs.contains(name) && !importer.is_weight(name));
    let order = execution_order(&wiring, &wanted)?;
    importer.needed.extend(order.iter().flat_map(|&index| &wiring[index].inputs));
    importer.add_inputs(source, options)?;
    for (node, wiring) in order.into_iter().map(|index| (&source.nodes[index], &wiring[index])) {
        lowering::add_node(&mut importer, node).map_err(|error| {
            importer.cut_before_body(error, node, &wiring.inputs).at_node(&node.name, &node.op_type)
        })?;
    }
    importer.finish(&wanted)
}

fn without_notation(mut document: Document) -> ReadResult<Document> {
    if let Some(graph) = document.graph.as_mut().filter(|graph| !graph.outputs().is_empty()) {
        *graph = quantised::read_as_types(graph)?;
        *graph = channels_last::unwrap(std::mem::take(graph))?;
    }
    Ok(document)
}
