//! The graph ended before the host operators of its tail, such as a detector's decoding.

use std::collections::BTreeSet;

use npusim_ir::{Graph, NodeId, TensorId};

use super::{Baseline, Edit, ModelChange};

/// A tail has at most this share of the graph's MACs. With more, it is the network itself.
const MAX_TAIL_SHARE: f64 = 0.01;

pub(super) fn change(baseline: Baseline<'_>) -> Option<ModelChange> {
    let graph = baseline.graph;
    let on_host = || baseline.outcome.program.host_nodes.iter().map(|(id, _)| *id);
    let in_tail = tail(graph, on_host())?;
    let names: Vec<String> = edge(graph, &in_tail)?.into_iter().map(|id| graph.tensor(id).name.clone()).collect();
    // `--outputs` could not name these.
    if names.iter().any(|name| name.contains(',')) {
        return None;
    }
    let cut = baseline.read_again(|options| options.outputs = names.clone()).ok()?;
    let operators: BTreeSet<&str> =
        on_host().filter(|id| in_tail[id.index()]).map(|id| graph.node(id).op.name()).collect();
    let edit = Edit::Cut {
        outputs: names,
        host_operators: operators.into_iter().map(Into::into).collect(),
        removed_nodes: graph.nodes().len().saturating_sub(cut.nodes().len()),
    };
    Some(ModelChange { edit, prediction: baseline.predict(&baseline.simulate(&cut)?) })
}

/// For each node, whether it is a host node with next to no MACs after it, or follows one. `None` without a tail.
fn tail(graph: &Graph, on_host: impl Iterator<Item = NodeId>) -> Option<Vec<bool>> {
    let most_macs = (graph.macs() as f64 * MAX_TAIL_SHARE) as u64;
    // Along the heaviest path to an output, which takes one pass where the sum of all that follows would take many.
    let mut macs_after = vec![0; graph.tensors().len()];
    let mut macs_from = vec![0; graph.nodes().len()];
    for (index, node) in graph.nodes().iter().enumerate().rev() {
        macs_from[index] = graph.node_macs(node) + node.outputs.iter().map(|id| macs_after[id.index()]).max()?;
        node.inputs.iter().for_each(|id| macs_after[id.index()] = macs_from[index].max(macs_after[id.index()]));
    }
    let mut in_tail = vec![false; graph.nodes().len()];
    on_host.for_each(|id| in_tail[id.index()] = macs_from[id.index()] <= most_macs);
    let producers = graph.producers();
    let mut tail_macs = 0;
    for (index, node) in graph.nodes().iter().enumerate() {
        in_tail[index] |= node.inputs.iter().filter_map(|id| producers[id.index()]).any(|id| in_tail[id.index()]);
        tail_macs += if in_tail[index] { graph.node_macs(node) } else { 0 };
    }
    (in_tail.contains(&true) && tail_macs <= most_macs).then_some(in_tail)
}

/// The tensors that the tail reads from the rest, and the outputs that do not pass through it.
fn edge(graph: &Graph, in_tail: &[bool]) -> Option<BTreeSet<TensorId>> {
    let producers = graph.producers();
    let read = graph.node_ids().filter(|id| in_tail[id.index()]).flat_map(|id| &graph.node(id).inputs);
    let kept = |id: &&TensorId| producers[id.index()].is_some_and(|producer| !in_tail[producer.index()]);
    // The file has no name for the result of a view that its reader added.
    let named = |mut id: TensorId| {
        while let Some(view) = producers[id.index()].map(|id| graph.node(id)).filter(|node| node.origins.is_empty()) {
            id = *view.inputs.first()?;
        }
        Some(id)
    };
    let edge: BTreeSet<TensorId> =
        read.chain(graph.outputs()).filter(kept).map(|&id| named(id)).collect::<Option<_>>()?;
    (!edge.is_empty()).then_some(edge)
}
