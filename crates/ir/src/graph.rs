//! The graph: nodes in execution order over tensors whose shapes are all known.

use crate::tensor::product;
use crate::{Attention, AttentionSizes, DType, Op, Reduce, Shape, Tensor, TensorId, Unary, WeightSample};

/// Index of a node in its graph, and its place in execution order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId(pub u32);

impl NodeId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// A node of the source file that a canonical node stands for. Partitions and vendor reports name these.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Origin {
    pub name: String,
    /// The operator as the file spells it.
    pub op: String,
    /// Its first output tensor.
    pub output: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    pub name: String,
    pub op: Op,
    pub inputs: Vec<TensorId>,
    pub outputs: Vec<TensorId>,
    /// The type of stored weights, where the file gives one that differs from the first input's.
    pub weight_dtype: Option<DType>,
    /// What the file shows of the values of its weights.
    pub sample: WeightSample,
    /// Its own first, then those that it absorbed. Empty for a node that the importer added, such as a view.
    pub origins: Vec<Origin>,
}

impl Node {
    /// One that the file does not have, and so has no origin.
    pub(crate) fn added(name: String, op: Op, inputs: &[TensorId], outputs: &[TensorId]) -> Self {
        let (inputs, outputs) = (inputs.into(), outputs.into());
        Self { name, op, inputs, outputs, weight_dtype: None, sample: WeightSample::default(), origins: Vec::new() }
    }
}

/// A network. Only [`crate::GraphBuilder`] makes one, so its shapes are consistent and within the limits.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Graph {
    pub(crate) name: String,
    pub(crate) tensors: Vec<Tensor>,
    pub(crate) nodes: Vec<Node>,
    pub(crate) inputs: Vec<TensorId>,
    pub(crate) outputs: Vec<TensorId>,
}

impl Graph {
    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn tensors(&self) -> &[Tensor] {
        &self.tensors
    }

    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    pub fn inputs(&self) -> &[TensorId] {
        &self.inputs
    }

    pub fn outputs(&self) -> &[TensorId] {
        &self.outputs
    }

    pub fn tensor(&self, id: TensorId) -> &Tensor {
        &self.tensors[id.index()]
    }

    pub fn shape(&self, id: TensorId) -> &Shape {
        &self.tensor(id).shape
    }

    pub fn node(&self, id: NodeId) -> &Node {
        &self.nodes[id.index()]
    }

    pub fn node_ids(&self) -> impl DoubleEndedIterator<Item = NodeId> + use<> {
        (0..self.nodes.len() as u32).map(NodeId)
    }

    /// For each tensor, the node that writes it.
    pub fn producers(&self) -> Vec<Option<NodeId>> {
        let mut producers = vec![None; self.tensors.len()];
        for id in self.node_ids() {
            for output in &self.node(id).outputs {
                producers[output.index()] = Some(id);
            }
        }
        producers
    }

    /// For each tensor, the nodes that read it, once per use.
    pub fn consumers(&self) -> Vec<Vec<NodeId>> {
        let mut consumers = vec![Vec::new(); self.tensors.len()];
        for id in self.node_ids() {
            for input in &self.node(id).inputs {
                consumers[input.index()].push(id);
            }
        }
        consumers
    }

    /// For each tensor, whether anything but views leads to it from the inputs.
    pub(crate) fn worked_tensors(&self) -> Vec<bool> {
        let mut is_worked = vec![false; self.tensors.len()];
        for node in &self.nodes {
            let works = !matches!(node.op, Op::Reshape(_)) || is_worked[node.inputs[0].index()];
            node.outputs.iter().for_each(|id| is_worked[id.index()] = works);
        }
        is_worked
    }

    /// The type of the results of `op`, unless a file says otherwise.
    pub(crate) fn inherited_dtype(&self, op: &Op, inputs: &[TensorId]) -> DType {
        let data = match op {
            Op::Convert(dtype) => return *dtype,
            Op::Reduce { kind: Reduce::ArgMax, .. } => return DType::Int32,
            Op::Gather { .. } => &inputs[..1],
            Op::Select => &inputs[1..],
            _ => inputs,
        };
        let tensors = data.iter().map(|&id| self.tensor(id));
        tensors.min_by_key(|tensor| tensor.is_constant()).map_or(DType::Fp32, |tensor| tensor.dtype)
    }

    /// `None` for any other operator.
    pub fn attention(&self, node: &Node) -> Option<(Attention, AttentionSizes)> {
        let Op::Attention(attention) = node.op else { return None };
        let shapes: Vec<&Shape> = node.inputs.iter().map(|&id| self.shape(id)).collect();
        Some((attention, attention.sizes(&shapes)))
    }

    /// Multiply-accumulates of all convolutions and matrix products.
    pub fn macs(&self) -> u64 {
        self.nodes.iter().map(|node| self.node_macs(node)).sum()
    }

    /// The nodes whose arithmetic is unknown. With any, a time is only a lower bound.
    pub fn uncounted_nodes(&self) -> impl Iterator<Item = &Node> {
        self.nodes.iter().filter(|node| node.op.is_uncounted())
    }

    /// Stored values: weights, biases and constant operands.
    pub fn parameters(&self) -> u64 {
        let owners = || self.nodes.iter().filter(|node| !node.sample.is_shared);
        let mut is_counted = vec![false; self.tensors.len()];
        let operands = owners().flat_map(|node| &node.inputs).filter(|id| self.tensor(**id).is_constant());
        let constants = operands.filter(|id| !std::mem::replace(&mut is_counted[id.index()], true));
        let constants = constants.map(|&id| self.shape(id).elements());
        owners().map(|node| self.node_parameters(node)).chain(constants).sum()
    }

    pub fn node_macs(&self, node: &Node) -> u64 {
        let Some(&first) = node.inputs.first() else { return 0 };
        let (input, output) = (self.shape(first), self.shape(node.outputs[0]));
        match &node.op {
            Op::Conv(conv) => product(&[output.elements(), input[1] / conv.groups, conv.window.area()]),
            Op::ConvTranspose { conv, .. } => {
                product(&[input.elements(), conv.out_channels / conv.groups, conv.window.area()])
            }
            Op::Dense { .. } | Op::MatMul | Op::Experts { .. } => product(&[output.elements(), input[input.len() - 1]]),
            Op::Attention(_) => self.attention(node).map_or(0, |(attention, sizes)| {
                product(&[sizes.batch, attention.heads, sizes.pairs, sizes.key_width + sizes.value_width])
            }),
            Op::Recurrent { .. } => product(&[input[0], input[1], self.node_weights(node)]),
            _ => 0,
        }
    }

    /// Elements of the stored weights that a node reads, without biases and constant operands.
    pub fn node_weights(&self, node: &Node) -> u64 {
        let Some(&first) = node.inputs.first() else { return 0 };
        let input = self.shape(first);
        match &node.op {
            Op::Conv(conv) | Op::ConvTranspose { conv, .. } => {
                product(&[conv.out_channels, input[1] / conv.groups, conv.window.area()])
            }
            Op::Dense { out_features, .. } => product(&[*out_features, input[input.len() - 1]]),
            Op::Recurrent { cell, hidden, bidirectional, .. } => {
                product(&[cell.gates(), *hidden, input[2].saturating_add(*hidden), 1 + u64::from(*bidirectional)])
            }
            Op::Experts { out_features, .. } => product(&[input[0], input[2], *out_features]),
            Op::BatchNorm | Op::Unary(Unary::PRelu) => channels(input),
            Op::Norm { parameters, .. } => *parameters,
            _ => 0,
        }
    }

    /// All of a node's stored weights and biases, without constant operands.
    pub fn node_parameters(&self, node: &Node) -> u64 {
        self.node_weights(node) + self.node_idle_weights(node) + self.node_biases(node)
    }

    /// Elements of the weights of experts that no token chooses.
    pub fn node_idle_weights(&self, node: &Node) -> u64 {
        let Op::Experts { experts, out_features } = node.op else { return 0 };
        let input = self.shape(node.inputs[0]);
        product(&[experts - input[0], input[2], out_features])
    }

    /// Elements of a node's stored biases.
    pub fn node_biases(&self, node: &Node) -> u64 {
        match &node.op {
            Op::Conv(conv) | Op::ConvTranspose { conv, .. } if conv.bias => conv.out_channels,
            Op::Dense { out_features, bias: true } => *out_features,
            Op::Recurrent { cell, hidden, bidirectional, .. } => {
                cell.gates() * hidden * (1 + u64::from(*bidirectional))
            }
            Op::BatchNorm => self.node_weights(node),
            _ => 0,
        }
    }
}

fn channels(shape: &Shape) -> u64 {
    match shape[..] {
        [_, channels, _, _] | [.., channels] => channels,
        [] => 1,
    }
}
