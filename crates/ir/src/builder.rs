//! Builds a graph node by node, inferring shapes and holding the limits.

use std::ops::Range;

use crate::infer::output_shapes;
use crate::limits::{MAX_ELEMENTS, MAX_MACS, MAX_NODES, MAX_RANK};
use crate::{AxisOrder, DType, Graph, Node, Op, Origin, Role, Shape, ShapeError, Tensor, TensorId, WeightSample};

/// A node to add.
#[derive(Clone, Debug)]
pub struct NodeSpec {
    pub name: String,
    pub op: Op,
    pub inputs: Vec<TensorId>,
    /// Outputs without a name here are named after the node.
    pub output_names: Vec<String>,
    pub weight_dtype: Option<DType>,
    pub sample: WeightSample,
    pub origins: Vec<Origin>,
}

impl NodeSpec {
    pub fn new(name: impl Into<String>, op: Op, inputs: &[TensorId]) -> Self {
        let inputs = inputs.to_vec();
        Self {
            name: name.into(),
            op,
            inputs,
            output_names: Vec::new(),
            weight_dtype: None,
            sample: WeightSample::default(),
            origins: Vec::new(),
        }
    }

    /// Records that this node is the file's operator `op`, which writes the tensor `output`.
    pub fn from_source(mut self, op: &str, output: &str) -> Self {
        self.origins.push(Origin { name: self.name.clone(), op: op.into(), output: output.into() });
        self.output_names = vec![output.into()];
        self
    }
}

#[derive(Debug)]
pub struct GraphBuilder {
    graph: Graph,
    steps: u64,
    /// Nodes of branches that are not taken.
    abandoned: Vec<Range<usize>>,
}

impl GraphBuilder {
    pub fn new(name: impl Into<String>) -> Self {
        Self { graph: Graph { name: name.into(), ..Graph::default() }, steps: 0, abandoned: Vec::new() }
    }

    /// What has been built so far.
    pub fn graph(&self) -> &Graph {
        &self.graph
    }

    pub fn shape(&self, id: TensorId) -> &Shape {
        self.graph.shape(id)
    }

    /// Adds an input. `shape` is canonical; `order` only records the file's notation.
    pub fn input(&mut self, name: &str, shape: Shape, dtype: DType, order: AxisOrder) -> Result<TensorId, ShapeError> {
        let id = self.tensor(name.into(), shape, dtype, Role::Input(order))?;
        self.graph.inputs.push(id);
        Ok(id)
    }

    pub fn constant(&mut self, name: &str, shape: Shape, dtype: DType) -> Result<TensorId, ShapeError> {
        self.tensor(name.into(), shape, dtype, Role::Constant)
    }

    /// Overrides the type that a tensor inherited. Call it before adding the tensor's consumers.
    pub fn set_dtype(&mut self, id: TensorId, dtype: DType) {
        let tensor = &mut self.graph.tensors[id.index()];
        tensor.dtype = if tensor.is_constant() { dtype } else { dtype.computed() };
    }

    pub(crate) fn rename(&mut self, id: TensorId, name: &str) {
        self.graph.tensors[id.index()].name = name.into();
    }

    /// Records a source node that was absorbed into node number `node`.
    pub fn add_origin(&mut self, node: usize, origin: Origin) {
        self.graph.nodes[node].origins.push(origin);
    }

    /// Adds a node and returns its first output.
    pub fn add(&mut self, spec: NodeSpec) -> Result<TensorId, ShapeError> {
        self.add_many(spec).map(|outputs| outputs[0])
    }

    /// Adds a node and returns all its outputs, of which there is at least one.
    pub fn add_many(&mut self, spec: NodeSpec) -> Result<Vec<TensorId>, ShapeError> {
        if self.graph.nodes.len() >= MAX_NODES {
            return Err(ShapeError(format!("the graph has more than the limit of {MAX_NODES} nodes")));
        }
        let NodeSpec { name, op, inputs, output_names, weight_dtype, sample, origins } = spec;
        let shapes: Vec<&Shape> = inputs.iter().map(|&id| self.shape(id)).collect();
        let shapes = output_shapes(&op, &shapes)?;
        let dtype = self.graph.inherited_dtype(&op, &inputs);
        let mut names = output_names.into_iter();
        let mut outputs = Vec::with_capacity(shapes.len());
        for (position, shape) in shapes.into_iter().enumerate() {
            let fallback = || if position == 0 { name.clone() } else { format!("{name}:{position}") };
            outputs.push(self.tensor(names.next().unwrap_or_else(fallback), shape, dtype, Role::Activation)?);
        }
        let node = Node { name, op, inputs, outputs: outputs.clone(), weight_dtype, sample, origins };
        self.count_work(&node)?;
        self.graph.nodes.push(node);
        Ok(outputs)
    }

    /// Of two branches, each the nodes that were added for it, gives up the one with less work. True if the first stays.
    pub(crate) fn keep_heavier(&mut self, [first, second]: [Range<usize>; 2]) -> bool {
        let work = |branch: &Range<usize>| {
            let nodes = &self.graph.nodes[branch.clone()];
            let macs: u64 = nodes.iter().map(|node| self.graph.node_macs(node)).sum();
            (nodes.iter().any(|node| node.op.is_uncounted()), macs, nodes.len())
        };
        let keeps_first = work(&first) >= work(&second);
        self.abandon(if keeps_first { second } else { first });
        keeps_first
    }

    pub(crate) fn abandon(&mut self, nodes: Range<usize>) {
        self.abandoned.push(nodes);
    }

    /// As [`Self::finish`], for a file all of whose nodes run. An operand that steers a node without being one of its
    /// inputs here, such as an initial state or a condition, becomes an output if products lead to it.
    pub(crate) fn finish_with_all_work(self, outputs: &[TensorId]) -> Result<Graph, ShapeError> {
        let Graph { tensors, nodes, .. } = &self.graph;
        let mut is_abandoned = vec![false; nodes.len()];
        self.abandoned.iter().for_each(|branch| is_abandoned[branch.clone()].fill(true));
        let mut needed = vec![false; tensors.len()];
        let mark = |flags: &mut [bool], ids: &[TensorId]| ids.iter().for_each(|id| flags[id.index()] = true);
        let any = |flags: &[bool], ids: &[TensorId]| ids.iter().any(|id| flags[id.index()]);
        mark(&mut needed, outputs);
        for node in nodes.iter().rev() {
            if any(&needed, &node.outputs) {
                mark(&mut needed, &node.inputs);
            }
        }
        let (mut follows_work, mut is_read) = (vec![false; tensors.len()], vec![false; tensors.len()]);
        let loose = || nodes.iter().zip(&is_abandoned).filter(|(node, gone)| !**gone && !any(&needed, &node.outputs));
        for (node, _) in loose() {
            if self.graph.node_macs(node) > 0 || node.op.is_uncounted() || any(&follows_work, &node.inputs) {
                mark(&mut follows_work, &node.outputs);
                mark(&mut is_read, &node.inputs);
            }
        }
        let ends = loose().filter(|(node, _)| any(&follows_work, &node.outputs) && !any(&is_read, &node.outputs));
        let outputs: Vec<TensorId> = outputs.iter().copied().chain(ends.map(|(node, _)| node.outputs[0])).collect();
        self.finish(&outputs)
    }

    /// Ends the graph at `outputs`, and drops whatever they do not need.
    pub fn finish(self, outputs: &[TensorId]) -> Result<Graph, ShapeError> {
        let Graph { name, tensors, mut nodes, inputs, .. } = self.graph;
        if outputs.is_empty() {
            return Err(ShapeError("the graph has no output".into()));
        }
        let mut needed = vec![false; tensors.len()];
        let mut outputs = outputs.to_vec();
        outputs.retain(|id| !std::mem::replace(&mut needed[id.index()], true));
        nodes.reverse();
        nodes.retain(|node| {
            let live = node.outputs.iter().any(|id| needed[id.index()]);
            if live {
                node.inputs.iter().chain(&node.outputs).for_each(|id| needed[id.index()] = true);
            }
            live
        });
        nodes.reverse();

        let mut kept = Vec::new();
        let mut new_ids = Vec::with_capacity(tensors.len());
        for (tensor, &keep) in tensors.into_iter().zip(&needed) {
            new_ids.push(TensorId(kept.len() as u32));
            kept.extend(keep.then_some(tensor));
        }
        let mut inputs: Vec<TensorId> = inputs.into_iter().filter(|id| needed[id.index()]).collect();
        let operands = nodes.iter_mut().flat_map(|node| node.inputs.iter_mut().chain(&mut node.outputs));
        for id in operands.chain(&mut inputs).chain(&mut outputs) {
            *id = new_ids[id.index()];
        }
        Ok(Graph { name, tensors: kept, nodes, inputs, outputs })
    }

    fn count_work(&mut self, node: &Node) -> Result<(), ShapeError> {
        if self.graph.node_weights(node).saturating_add(self.graph.node_idle_weights(node)) > MAX_ELEMENTS {
            return Err(ShapeError(format!("its weights exceed the limit of {MAX_ELEMENTS} elements")));
        }
        let steps = match &node.op {
            Op::Pool { window, .. } => self.shape(node.outputs[0]).elements().saturating_mul(window.area()),
            Op::Opaque { steps, .. } => steps.unwrap_or(0),
            _ => self.graph.node_macs(node),
        };
        self.steps = self.steps.saturating_add(steps);
        // Not every chip skips what a mask hides.
        let unmasked = self.graph.attention(node).map_or(0, |(_, sizes)| {
            let per_key = self.shape(node.inputs[0]).elements() + self.shape(node.outputs[0]).elements();
            per_key.saturating_mul(sizes.past_tokens + sizes.tokens)
        });
        if self.steps.max(unmasked) > MAX_MACS {
            return Err(ShapeError(format!("the graph exceeds the limit of {MAX_MACS} multiply-accumulates")));
        }
        Ok(())
    }

    fn tensor(&mut self, name: String, shape: Shape, dtype: DType, role: Role) -> Result<TensorId, ShapeError> {
        if shape.len() > MAX_RANK {
            return Err(ShapeError(format!("tensor '{name}' has {} axes; the limit is {MAX_RANK}", shape.len())));
        }
        if shape.contains(&0) {
            return Err(ShapeError(format!("tensor '{name}' would be empty ({shape})")));
        }
        if shape.elements() > MAX_ELEMENTS {
            return Err(ShapeError(format!("tensor '{name}' ({shape}) exceeds the limit of {MAX_ELEMENTS} elements")));
        }
        let dtype = if role == Role::Constant { dtype } else { dtype.computed() };
        self.graph.tensors.push(Tensor { name, shape, dtype, role });
        Ok(TensorId(self.graph.tensors.len() as u32 - 1))
    }
}
