//! What each value of a program stands for, worked out from what the commands compute, and not from its own label.

use npusim_ir::{Graph, Node, NodeId, Op, TensorId};
use npusim_timing::{Command, Member, Program, ValueId};

use super::region::Path;

/// A command's product, and the way to its result.
type Product<'a> = (&'a Node, Path<'a>);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Symbol {
    /// A tensor, or any view of it.
    Tensor(TensorId),
    /// The `f(x)` of a node that is computed as `x * f(x)`.
    Gate(NodeId),
}

pub(super) struct Symbols<'a> {
    graph: &'a Graph,
    /// For each tensor, the one that it is a view of.
    roots: Vec<TensorId>,
    /// For each value, what it holds: two things, if they are interleaved.
    held: Vec<Vec<Symbol>>,
    /// The values that are the graph's inputs.
    pub given: Vec<ValueId>,
    /// For each value, the last command that reads it.
    pub last_readers: Vec<Option<usize>>,
}

/// One use of a value by a command.
pub(super) struct Reading<'a> {
    pub value: ValueId,
    pub path: Path<'a>,
    /// Its place among the operands of the command's product, if it is one.
    pub factor: Option<usize>,
}

impl<'a> Symbols<'a> {
    pub fn of(graph: &'a Graph, program: &Program) -> Result<Self, String> {
        let mut roots: Vec<TensorId> = (0..graph.tensors().len() as u32).map(TensorId).collect();
        let mut views: Vec<NodeId> = program.free_nodes.iter().map(|&(id, _)| id).collect();
        views.sort_unstable();
        views
            .iter()
            .map(|&id| graph.node(id))
            .for_each(|view| roots[view.outputs[0].index()] = roots[view.inputs[0].index()]);
        let values = program.values.len();
        let mut symbols =
            Self { graph, roots, held: vec![Vec::new(); values], given: Vec::new(), last_readers: vec![None; values] };
        // The scheduler numbers the inputs first. A later value with an input's label is a copy.
        for (value, &input) in graph.inputs().iter().enumerate() {
            ensure!(
                program.values.get(value).is_some_and(|value| value.tensor == Some(input)),
                "input {value} has no value"
            );
            symbols.held[value].push(Symbol::Tensor(input));
            symbols.given.push(value);
        }
        for (index, command) in program.commands.iter().enumerate() {
            for &input in &command.inputs {
                ensure!(!symbols.held[input].is_empty(), "command {index} runs before its input is made");
                symbols.last_readers[input] = Some(index);
            }
            for (position, &output) in command.outputs.iter().enumerate() {
                ensure!(symbols.held[output].is_empty(), "command {index} makes a value that exists");
                symbols.held[output] = symbols.made_by(command, position);
            }
        }
        Ok(symbols)
    }

    fn made_by(&self, command: &Command, position: usize) -> Vec<Symbol> {
        let own = command.members.iter().rev().find_map(|member| match *member {
            Member::Node(id) | Member::Folded(id) => Some(Symbol::Tensor(self.graph.node(id).outputs[position])),
            Member::Gate(id) => Some(Symbol::Gate(id)),
            Member::Rescale(_) | Member::Copy { .. } | Member::Reformat { .. } => None,
        });
        let own = own.map_or_else(|| self.held[command.inputs[0]].clone(), |symbol| vec![symbol]);
        own.into_iter().chain(command.interleaves.iter().flat_map(|&other| self.held[other].clone())).collect()
    }

    pub fn holds(&self, value: ValueId, tensor: TensorId) -> bool {
        self.held[value].contains(&Symbol::Tensor(self.roots[tensor.index()]))
    }

    pub fn is_constant(&self, tensor: TensorId) -> bool {
        self.graph.tensor(self.roots[tensor.index()]).is_constant()
    }

    /// The shape in which a value was made, and how many tensors of that size it holds.
    pub fn shape(&self, value: ValueId) -> (&'a npusim_ir::Shape, usize) {
        let tensor = match self.held[value][0] {
            Symbol::Tensor(tensor) => tensor,
            Symbol::Gate(node) => self.roots[self.graph.node(node).inputs[0].index()],
        };
        (self.graph.shape(tensor), self.held[value].len())
    }

    /// What a command reads, given the way to its result; and the way to the result of its product, if it has one.
    pub fn readings(
        &self,
        command: &Command,
        result: &Path<'a>,
    ) -> Result<(Vec<Reading<'a>>, Option<Product<'a>>), String> {
        let nodes: Vec<NodeId> = command.members.iter().filter_map(|member| member.node()).collect();
        let is_copy_first = command.members[0].node().is_none();
        let (mut readings, mut product, mut path) = (Vec::new(), None, result.clone());
        for (stage, &id) in nodes.iter().enumerate().rev() {
            let (node, own) = (self.graph.node(id), path.clone());
            let is_product = self.graph.node_macs(node) > 0;
            product = product.or(is_product.then(|| (node, own.seen_as(self.graph.shape(node.outputs[0])))));
            let earlier = stage.checked_sub(1).map(|earlier| self.graph.node(nodes[earlier]).outputs[0]);
            for (position, &input) in node.inputs.iter().enumerate().filter(|(_, input)| !self.is_constant(**input)) {
                if earlier == Some(self.roots[input.index()]) {
                    path = own.through(node, position);
                    continue;
                }
                let holders = command.inputs.iter().filter(|&&value| {
                    let is_read = self.holds(value, input) || self.held[value].contains(&Symbol::Gate(id));
                    is_read
                        && (command.interleaves != Some(value)
                            || command.inputs.iter().filter(|&&other| other == value).count() > 1)
                });
                // Copies of one tensor at two scales are read in the order of the nodes' inputs.
                let holders: Vec<ValueId> = holders.copied().collect();
                let is_gated = holders.iter().any(|&value| self.held[value].contains(&Symbol::Gate(id)));
                let twins = (nodes[..stage].iter().flat_map(|&before| &self.graph.node(before).inputs))
                    .chain(&node.inputs[..position])
                    .filter(|&&other| self.roots[other.index()] == self.roots[input.index()])
                    .count();
                let is_behind_copy = stage == 0 && is_copy_first;
                let found = if is_gated {
                    &holders[..]
                } else {
                    holders
                        .get(twins.min(holders.len().saturating_sub(1))..)
                        .map_or(&[][..], |rest| &rest[..rest.len().min(1)])
                };
                let found = if found.is_empty() && is_behind_copy { &command.inputs[..1] } else { found };
                ensure!(
                    !found.is_empty(),
                    "{} is given no value that holds {}",
                    node.name,
                    self.graph.tensor(input).name
                );
                // Attention sums over its keys, so every piece needs the whole of the queries.
                let is_query = position == 0 && matches!(node.op, Op::Attention(_));
                let factor = (product.is_some() && !is_query).then_some(position);
                readings.extend(found.iter().map(|&value| Reading {
                    value,
                    path: own.through(node, position),
                    factor,
                }));
            }
        }
        let copied = command.inputs.first().filter(|_| nodes.is_empty()).into_iter().chain(&command.interleaves);
        readings.extend(copied.map(|&value| Reading {
            value,
            path: result.seen_as(self.shape(value).0),
            factor: None,
        }));
        Ok((readings, product))
    }
}
