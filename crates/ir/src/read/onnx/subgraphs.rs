//! Prepares the nodes of a graph and of its bodies, which read tensors of the graph around them without listing them.

use std::collections::HashSet;

use super::proto;
use crate::limits::MAX_ATTRIBUTES;
use crate::read::{ReadError, ReadResult};

/// Names each unnamed node, and adds to a node's inputs the outer tensors that its bodies read.
pub fn complete_nodes(graph: &mut proto::Graph) -> ReadResult<()> {
    for (index, node) in graph.nodes.iter_mut().enumerate() {
        check_attributes(index, node.attributes.len())?;
        if node.name.is_empty() {
            node.name = format!("{}_{index}", node.op_type);
        }
        if let Some(how) = compiled_by(node) {
            return Err(ReadError::compiled(how).at_node(&node.name, &node.op_type));
        }
        for body in node.attributes.iter_mut().filter_map(|attribute| attribute.graph.as_deref_mut()) {
            // The protobuf decoder bounds the depth.
            complete_nodes(body)?;
            node.inputs.extend(captured(body).map(String::from));
        }
    }
    Ok(())
}

pub fn check_attributes(index: usize, count: usize) -> ReadResult<()> {
    if count > MAX_ATTRIBUTES {
        return Err(ReadError::new(format!("node {index} has {count} attributes; the limit is {MAX_ATTRIBUTES}"))
            .remedy("check the model with onnx.checker"));
    }
    Ok(())
}

fn compiled_by(node: &proto::Node) -> Option<&'static str> {
    let has_other_layout = matches!(node.domain.as_str(), "com.microsoft.nchwc" | "com.ms.internal.nhwc")
        || node.op_type.starts_with("Nhwc")
        || node.op_type.starts_with("QLinear") && node.flag("channels_last");
    match node.op_type.as_str() {
        "EPContext" => Some("ONNX Runtime compiled for one device"),
        _ => has_other_layout.then_some("ONNX Runtime optimised for one machine's layout"),
    }
}

/// Every name that a graph's nodes and outputs read.
pub fn reads(body: &proto::Graph) -> impl Iterator<Item = &str> {
    let outputs = body.outputs.iter().map(|output| &output.name);
    body.nodes.iter().flat_map(|node| &node.inputs).chain(outputs).map(String::as_str)
}

fn captured(body: &proto::Graph) -> impl Iterator<Item = &str> {
    let given = body.inputs.iter().map(|input| &input.name).chain(body.initializers.iter().map(|tensor| &tensor.name));
    let written = body.nodes.iter().flat_map(|node| &node.outputs);
    let mut seen: HashSet<&str> = given.chain(written).map(String::as_str).collect();
    reads(body).filter(move |name| seen.insert(name))
}
