//! What the accelerator runs from each start, and the tensors that cross its boundary.

use npusim_ir::{DType, Graph, NodeId, TensorId};
use npusim_scheduler::Placement;
use npusim_timing::Program;

use crate::CommandOutcome;

#[derive(Clone, Debug, PartialEq)]
pub struct PartitionOutcome {
    /// Its name in the vendor's file, where one was followed.
    pub name: Option<String>,
    /// The type of its largest product.
    pub precision: DType,
    /// The nodes of the model's file that it covers.
    pub source_nodes: usize,
    pub commands: usize,
    /// With its dispatch, but without the hand-over, which is the host's work.
    pub runtime_ms: f64,
    pub inputs: Vec<TensorId>,
    pub outputs: Vec<TensorId>,
}

/// In execution order.
pub(crate) fn partitions(
    graph: &Graph,
    program: &Program,
    commands: &[CommandOutcome],
    placement: Option<&Placement>,
) -> Vec<PartitionOutcome> {
    let mut partitions: Vec<PartitionOutcome> = Vec::new();
    let mut most_macs = Vec::new();
    // For each node, and for each partition of the file, its place in `partitions`.
    let mut homes = vec![None; graph.nodes().len()];
    let mut given_homes = vec![None; placement.map_or(0, |placement| placement.partitions.len())];
    let mut after_host = true;
    for (command, outcome) in program.commands.iter().zip(commands) {
        let starts = std::mem::replace(&mut after_host, command.on_cpu());
        if after_host {
            continue;
        }
        let given = placement.and_then(|placement| placement.nodes[command.members[0].serves().index()]);
        let home = match given {
            Some(given) => *given_homes[given].get_or_insert(partitions.len()),
            None => partitions.len() - usize::from(!starts),
        };
        if home == partitions.len() {
            let given = placement.zip(given).map(|(placement, given)| &placement.partitions[given]);
            partitions.push(PartitionOutcome {
                name: given.map(|given| given.name.clone()),
                precision: command.works[0].dtype,
                source_nodes: given.map_or(0, |given| given.source_nodes),
                commands: 0,
                runtime_ms: 0.0,
                inputs: Vec::new(),
                outputs: Vec::new(),
            });
            most_macs.push(0);
        }
        let partition = &mut partitions[home];
        partition.commands += 1;
        partition.runtime_ms += outcome.runtime_ms;
        if outcome.macs > most_macs[home] {
            (most_macs[home], partition.precision) = (outcome.macs, command.works[0].dtype);
        }
        command.members.iter().filter_map(|member| member.node()).for_each(|id| homes[id.index()] = Some(home));
    }

    let free_nodes = program.free_nodes.iter().map(|&(id, _)| id);
    if let Some(placement) = placement {
        free_nodes.for_each(|id| homes[id.index()] = placement.nodes[id.index()].and_then(|given| given_homes[given]));
    } else {
        join_neighbours(graph, free_nodes, &mut homes);
        for (node, home) in graph.nodes().iter().zip(&homes) {
            home.iter().for_each(|&home| partitions[home].source_nodes += node.origins.len());
        }
    }
    add_ports(graph, &homes, &mut partitions);
    partitions
}

/// A view belongs with what it is a view of, or else with its first reader.
fn join_neighbours(
    graph: &Graph,
    free_nodes: impl DoubleEndedIterator<Item = NodeId> + Clone,
    homes: &mut [Option<usize>],
) {
    let (producers, consumers) = (graph.producers(), graph.consumers());
    for id in free_nodes.clone() {
        homes[id.index()] = producers[graph.node(id).inputs[0].index()].and_then(|source| homes[source.index()]);
    }
    for id in free_nodes.rev() {
        let readers = consumers[graph.node(id).outputs[0].index()].iter().map(|reader| homes[reader.index()]);
        homes[id.index()] = homes[id.index()].or(readers.min().flatten());
    }
}

fn add_ports(graph: &Graph, homes: &[Option<usize>], partitions: &mut [PartitionOutcome]) {
    let producers = graph.producers();
    let made_in = |tensor: TensorId| producers[tensor.index()].and_then(|node| homes[node.index()]);
    let by_nodes =
        graph.nodes().iter().zip(homes).flat_map(|(node, &home)| node.inputs.iter().map(move |&id| (id, home)));
    for (tensor, read_in) in by_nodes.chain(graph.outputs().iter().map(|&id| (id, None))) {
        if made_in(tensor) != read_in && !graph.tensor(tensor).is_constant() {
            read_in.iter().for_each(|&home| partitions[home].inputs.push(tensor));
            made_in(tensor).iter().for_each(|&home| partitions[home].outputs.push(tensor));
        }
    }
    for ports in partitions.iter_mut().flat_map(|partition| [&mut partition.inputs, &mut partition.outputs]) {
        ports.sort_unstable();
        ports.dedup();
    }
}
