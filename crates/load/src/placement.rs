//! Matches the partitions in a vendor's file to the nodes of a graph.

use std::collections::{HashMap, HashSet};

use npusim_ir::read::{self, Partition, ReadError, ReadResult};
use npusim_ir::{Graph, Node, Op, Origin};
use npusim_scheduler::{GivenPartition, Placement};

/// A compiler folds and renames a few nodes before it partitions. Past this share, the file is for another model.
const MAX_UNKNOWN_SHARE: f64 = 0.1;
const NAMES_SHOWN: usize = 3;

/// The placement that came in one file with its graph.
pub fn own_placement(graph: &Graph, file: &read::Placement) -> Placement {
    let partitions: Vec<&Partition> = file.partitions.iter().filter(|partition| partition.on_accelerator).collect();
    let listed: HashMap<&str, usize> = (partitions.iter().enumerate())
        .flat_map(|(index, partition)| partition.nodes.iter().map(move |name| (name.as_str(), index)))
        .collect();
    let mut nodes: Vec<Option<usize>> = graph.nodes().iter().map(|node| listed_in(node, &listed)).collect();
    place_unnamed(graph, &mut nodes);

    let known = source_names(graph);
    let given = |partition: &&Partition| GivenPartition {
        name: partition.name.clone(),
        source_nodes: partition.nodes.iter().filter(|name| known.contains(name.as_str())).count(),
    };
    Placement {
        nodes,
        partitions: partitions.iter().map(given).collect(),
        precision: partitions.iter().find_map(|partition| partition.precision),
        requested: false,
    }
}

/// The placement in a file of its own, with a warning if a few of its nodes are not in the graph.
/// An error if it was made for another model, or for another size of this one.
pub fn given_placement(graph: &Graph, file: &read::Placement) -> ReadResult<(Placement, Option<String>)> {
    let known = source_names(graph);
    let names = file.partitions.iter().flat_map(|partition| &partition.nodes).map(String::as_str);
    let names: Vec<&str> = names.filter(|name| known.contains(name) || !is_added_by_runtime(name)).collect();
    if !file.partitions.iter().any(|partition| partition.on_accelerator) {
        let devices: Vec<&str> = file.partitions.iter().map(|partition| partition.device.as_str()).collect();
        let others = if devices.is_empty() { String::new() } else { format!(", only for {}", first_few(&devices)) };
        return Err(ReadError::new(format!("it holds no partition for the NPU{others}"))
            .remedy("leave --partition out to see what the profile's operator support gives"));
    }
    let unknown: Vec<&str> = names.iter().copied().filter(|name| !known.contains(name)).collect();
    let lacking = format!("{} of its {} nodes ({})", unknown.len(), names.len(), first_few(&unknown));
    if unknown.len() as f64 > MAX_UNKNOWN_SHARE * names.len() as f64 {
        let named: HashSet<&str> = names.into_iter().collect();
        let left: Vec<&str> = origins(graph).map(|origin| &*origin.output).filter(|it| !named.contains(it)).collect();
        let (count, all, examples) = (left.len(), origins(graph).count(), first_few(&left));
        let unplaced = format!(", and it does not name {count} of the model's {all} ({examples})");
        let unplaced = if left.is_empty() { "" } else { &unplaced };
        return Err(ReadError::new(format!("it was made for another model: this one lacks {lacking}{unplaced}"))
            .remedy("give the very file that was compiled, uncut: nodes are matched by their first output's name"));
    }
    check_sizes(graph, file)?;
    let warning = (!unknown.is_empty()).then(|| format!("the model lacks {lacking}, which are left out"));
    Ok((Placement { requested: true, ..own_placement(graph, file) }, warning))
}

fn origins(graph: &Graph) -> impl Iterator<Item = &Origin> {
    graph.nodes().iter().flat_map(|node| &node.origins)
}

fn source_names(graph: &Graph) -> HashSet<&str> {
    origins(graph).map(|origin| origin.output.as_str()).collect()
}

/// ONNX Runtime copies dequantisers, and reshapes around the products that it fuses, before a compiler sees the graph.
fn is_added_by_runtime(name: &str) -> bool {
    ["/duplicated", "_token_", "_reshape_arg"].iter().any(|mark| name.contains(mark))
}

fn first_few(names: &[&str]) -> String {
    let shown: Vec<String> = names.iter().take(NAMES_SHOWN).map(|name| format!("{name:?}")).collect();
    shown.join(", ") + if names.len() > NAMES_SHOWN { ", ..." } else { "" }
}

/// A node goes where any of its source nodes went, but for the quantisers around it, which a boundary may part from it.
fn listed_in(node: &Node, listed: &HashMap<&str, usize>) -> Option<usize> {
    let (own, absorbed) = node.origins.split_first()?;
    let absorbed = absorbed.iter().filter(|origin| !matches!(&*origin.op, "QuantizeLinear" | "DequantizeLinear"));
    [own].into_iter().chain(absorbed).find_map(|origin| listed.get(origin.output.as_str()).copied())
}

/// Nodes that no file can name go with a neighbour: those that the importer added, and those that ONNX Runtime merges
/// into their reader.
fn place_unnamed(graph: &Graph, nodes: &mut [Option<usize>]) {
    let (producers, consumers) = (graph.producers(), graph.consumers());
    for id in graph.node_ids().filter(|&id| graph.node(id).origins.is_empty()) {
        let producer = graph.node(id).inputs.iter().find_map(|input| producers[input.index()]);
        nodes[id.index()] = producer.and_then(|producer| nodes[producer.index()]);
    }
    for id in graph.node_ids().rev() {
        let node = graph.node(id);
        let [reader] = consumers[node.outputs[0].index()][..] else { continue };
        let is_merged = matches!(
            (&node.op, &graph.node(reader).op),
            (Op::Conv(_), Op::BatchNorm) | (Op::Pad { zeros: true, .. }, Op::Conv(_) | Op::Pool { .. })
        );
        if is_merged || node.origins.is_empty() {
            nodes[id.index()] = nodes[id.index()].or(nodes[reader.index()]);
        }
    }
}

/// Compares element counts, because a file may write a tensor's axes in another order.
fn check_sizes(graph: &Graph, file: &read::Placement) -> ReadResult<()> {
    let tensors: HashMap<&str, _> = graph.tensors().iter().map(|tensor| (tensor.name.as_str(), tensor)).collect();
    for (name, shape) in file.partitions.iter().flat_map(|partition| partition.inputs.iter().chain(&partition.outputs))
    {
        if let Some((theirs, ours)) = shape.as_ref().zip(tensors.get(name.as_str()))
            && theirs.elements() != ours.shape.elements()
        {
            let ours = ours.file_shape();
            let cause = format!("it was made for another size: {name:?} is {theirs} in it, and {ours} in the model");
            return Err(ReadError::new(cause).remedy("give the compiled size with --input-shape or --dim"));
        }
    }
    Ok(())
}
