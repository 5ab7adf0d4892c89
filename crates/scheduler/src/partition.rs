//! Partitions: the stretches of a graph that the accelerator runs from one start.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};

use npusim_hw::Chip;
use npusim_ir::{DType, Graph, NodeId};

/// Where a vendor's compiler put each node of a graph. It takes the place of the profile's operator support.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Placement {
    /// For each node, its place among `partitions`; `None` is the host.
    pub nodes: Vec<Option<usize>>,
    pub partitions: Vec<GivenPartition>,
    /// The type that the compiler converted a float model to.
    pub precision: Option<DType>,
    /// Whether the user asked for it. One that only came with the model holds just where the compiler makes partitions.
    pub requested: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct GivenPartition {
    pub name: String,
    /// How many of the model's source nodes it names.
    pub source_nodes: usize,
}

impl Placement {
    pub fn holds_on(&self, chip: &Chip) -> bool {
        chip.array.is_some() && (self.requested || chip.compiler.partitions)
    }
}

/// An execution order with few changes of engine. `units` has a number for each node: 0 for the host, and one for each
/// partition. Within a unit, nodes keep the graph's order.
pub(crate) fn order(graph: &Graph, units: &[usize]) -> Vec<NodeId> {
    let (producers, consumers) = (graph.producers(), graph.consumers());
    let unit_count = units.iter().max().map_or(1, |last| last + 1);
    let mut queues = Queues {
        ready: vec![BinaryHeap::new(); unit_count],
        awaited: vec![0; unit_count],
        candidates: BTreeSet::new(),
    };
    let mut missing_inputs = vec![0; units.len()];
    for id in graph.node_ids() {
        let unit = units[id.index()];
        for producer in graph.node(id).inputs.iter().filter_map(|input| producers[input.index()]) {
            missing_inputs[id.index()] += 1;
            queues.awaited[unit] += usize::from(unit != 0 && units[producer.index()] != unit);
        }
    }
    graph.node_ids().filter(|id| missing_inputs[id.index()] == 0).for_each(|id| queues.offer(units[id.index()], id));

    let mut order = Vec::with_capacity(units.len());
    while let Some((_, unit)) = queues.candidates.pop_first() {
        while let Some(Reverse(id)) = queues.ready[unit].pop() {
            order.push(id);
            for &reader in graph.node(id).outputs.iter().flat_map(|output| &consumers[output.index()]) {
                let its_unit = units[reader.index()];
                queues.awaited[its_unit] -= usize::from(its_unit != 0 && its_unit != unit);
                missing_inputs[reader.index()] -= 1;
                if missing_inputs[reader.index()] == 0 {
                    queues.offer(its_unit, reader);
                }
            }
        }
    }
    order
}

struct Queues {
    /// For each unit, its nodes whose inputs are there.
    ready: Vec<BinaryHeap<Reverse<NodeId>>>,
    /// For each partition, the inputs that it still lacks from other units.
    awaited: Vec<usize>,
    /// Units that may have a ready node: the host first, then partitions that can run to their end, then the others.
    candidates: BTreeSet<(bool, usize)>,
}

impl Queues {
    fn offer(&mut self, unit: usize, node: NodeId) {
        self.ready[unit].push(Reverse(node));
        self.candidates.insert((self.awaited[unit] > 0, unit));
    }
}
