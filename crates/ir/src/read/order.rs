//! Puts a file's nodes in execution order, and cuts them at the wanted outputs before any shape is inferred.

use foldhash::HashMap;
use petgraph::algo::toposort;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::{Dfs, Reversed};

use super::{ReadError, ReadResult};
use crate::limits::MAX_NODES;
use crate::names::{Miss, Names};

/// How one node of a file is wired.
pub struct Wiring<'a> {
    pub name: &'a str,
    pub inputs: Vec<&'a str>,
    pub outputs: Vec<&'a str>,
}

impl<'a> Wiring<'a> {
    pub fn of(name: &'a str, inputs: &'a [String], outputs: &'a [String]) -> Self {
        let [inputs, outputs] = [inputs, outputs].map(|names| names.iter().map(String::as_str).collect());
        Self { name, inputs, outputs }
    }
}

/// Indices of the nodes that the tensors `wanted` depend on, producers first, in the file's order if that is valid.
///
/// Names that no node writes (graph inputs, weights) are the reader's to resolve.
pub fn execution_order(nodes: &[Wiring<'_>], wanted: &[&str]) -> ReadResult<Vec<usize>> {
    check_node_count(nodes.len())?;
    let (flow, writers) = connect(nodes)?;
    let mut search = Dfs::empty(Reversed(&flow));
    let unwritten: Vec<&str> = wanted.iter().copied().filter(|name| !writers.contains_key(name)).collect();
    if !unwritten.is_empty() {
        return Err(no_writer(nodes, &unwritten));
    }
    search.stack.extend(wanted.iter().map(|name| writers[name]));
    while search.next(Reversed(&flow)).is_some() {}

    let in_file_order = flow.raw_edges().iter().all(|edge| edge.source() < edge.target());
    let order = if in_file_order {
        flow.node_indices().collect()
    } else {
        toposort(&flow, None).map_err(|cycle| {
            ReadError::new(format!("the graph has a cycle through node '{}'", nodes[cycle.node_id().index()].name))
                .remedy("make the fed-back tensor an input and an output")
        })?
    };
    Ok(order.into_iter().map(NodeIndex::index).filter(|&index| search.discovered.contains(index)).collect())
}

fn no_writer(nodes: &[Wiring<'_>], outputs: &[&str]) -> ReadError {
    let tensors = nodes.iter().flat_map(|node| &node.outputs).map(|&tensor| (tensor, tensor));
    let names = Names::new(nodes.iter().filter_map(|node| Some((node.name, *node.outputs.first()?)))).then(tensors);
    let refusal =
        |name: &str, remedy: String| ReadError::new(format!("no node writes the output '{name}'")).remedy(remedy);
    let mut aliases = Vec::new();
    for &name in outputs {
        match names.find(name) {
            Ok(tensor) => aliases.push([name.to_owned(), tensor.into()]),
            Err(Miss::Unknown { nearest: None }) => return refusal(name, "check that the file is whole".into()),
            Err(Miss::Unknown { nearest: Some(hint) }) => return refusal(name, format!("the nearest is '{hint}'")),
            Err(several) => return refusal(name, several.of_node(name).1),
        }
    }
    let mut error = refusal(outputs[0], format!("the nearest is '{}'", aliases[0][1]));
    error.aliases = aliases;
    error
}

/// Refuses a file with too many nodes. A reader that can count them cheaply calls this before it parses them.
pub fn check_node_count(count: usize) -> ReadResult<()> {
    if count > MAX_NODES {
        return Err(ReadError::new(format!("the file has {count} nodes; the limit is {MAX_NODES}")));
    }
    Ok(())
}

/// The node that [`execution_order`] names when it finds a cycle.
pub fn cycle_member(nodes: &[Wiring<'_>]) -> Option<usize> {
    toposort(&connect(nodes).ok()?.0, None).err().map(|cycle| cycle.node_id().index())
}

/// An edge for each tensor that one node passes to another.
type Flow = DiGraph<(), ()>;

/// Also returns the writer of each tensor.
fn connect<'a>(nodes: &[Wiring<'a>]) -> ReadResult<(Flow, HashMap<&'a str, NodeIndex>)> {
    let mut writers: HashMap<&str, NodeIndex> = HashMap::default();
    let mut flow = Flow::with_capacity(nodes.len(), nodes.len());
    for node in nodes {
        let index = flow.add_node(());
        for &output in node.outputs.iter().filter(|name| !name.is_empty()) {
            if let Some(first) = writers.insert(output, index) {
                let first = nodes[first.index()].name;
                return Err(ReadError::new(format!("nodes '{first}' and '{}' both write '{output}'", node.name))
                    .remedy("give each tensor a name of its own"));
            }
        }
    }
    for (index, node) in nodes.iter().enumerate() {
        for &writer in node.inputs.iter().filter_map(|input| writers.get(input)) {
            flow.add_edge(writer, NodeIndex::new(index), ());
        }
    }
    Ok((flow, writers))
}

/// Tensors that a node writes and none reads: the outputs of a file that does not list them.
pub fn loose_ends<'a>(nodes: &[Wiring<'a>]) -> Vec<&'a str> {
    let read: std::collections::HashSet<&str> = nodes.iter().flat_map(|node| node.inputs.iter().copied()).collect();
    nodes.iter().flat_map(|node| node.outputs.iter().copied()).filter(|name| !read.contains(name)).collect()
}
