//! The bodies of `If`, `Loop` and `Scan`, which read tensors of the graph around them without listing them.

use std::collections::HashSet;

use super::proto;

/// Names each unnamed node, and adds to a node's inputs the outer tensors that its bodies read.
pub fn complete_nodes(graph: &mut proto::Graph) {
    for (index, node) in graph.nodes.iter_mut().enumerate() {
        if node.name.is_empty() {
            node.name = format!("{}_{index}", node.op_type);
        }
        for body in node.attributes.iter_mut().filter_map(|attribute| attribute.graph.as_deref_mut()) {
            // The protobuf decoder bounds the depth.
            complete_nodes(body);
            node.inputs.extend(captured(body).map(String::from));
        }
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
