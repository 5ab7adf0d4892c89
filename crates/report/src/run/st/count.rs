//! ST's way of counting. Its `macc` takes in biases, activations and pooling, which `macs` leaves out.

use npusim_ir::{Cell, DType, Graph, Node, Op, TensorId, Unary};
use npusim_sim::Outcome;
use npusim_timing::{Command, Member};
use serde::Serialize;

/// Each stored array begins on a word.
const ALIGN_BYTES: u64 = 4;

/// The figures at the head of ST's analyze report.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Totals {
    pub macc: u64,
    pub weights_bytes: u64,
    pub activations_bytes: u64,
}

impl Totals {
    pub fn of(graph: &Graph, outcome: &Outcome) -> Self {
        Self::sum(&layer_counts(graph, outcome), outcome)
    }

    pub(super) fn sum(layers: &[LayerCount], outcome: &Outcome) -> Self {
        Self {
            macc: layers.iter().fold(0, |total, layer| total.saturating_add(layer.macc)),
            weights_bytes: layers.iter().map(LayerCount::rom_bytes).sum(),
            activations_bytes: outcome.summary.peak_activation_bytes,
        }
    }
}

/// One C layer as ST counts it.
#[derive(Clone, Debug, Default)]
pub struct LayerCount {
    pub macc: u64,
    pub(super) arrays: Vec<Stored>,
}

impl LayerCount {
    pub fn rom_bytes(&self) -> u64 {
        self.arrays.iter().map(|array| array.bytes().next_multiple_of(ALIGN_BYTES)).sum()
    }

    pub(super) fn parameters(&self) -> u64 {
        self.arrays.iter().map(|array| array.items).sum()
    }
}

/// A read-only array.
#[derive(Clone, Copy, Debug)]
pub(super) struct Stored {
    pub role: &'static str,
    pub items: u64,
    pub dtype: DType,
}

impl Stored {
    pub fn bytes(&self) -> u64 {
        self.dtype.bytes_of(self.items)
    }
}

/// One for each command. A constant that several layers read counts with the first.
pub fn layer_counts(graph: &Graph, outcome: &Outcome) -> Vec<LayerCount> {
    let mut counted = vec![false; graph.tensors().len()];
    let count = |command: &Command| {
        let dtype = command.works[0].dtype;
        let folds_norm = |member: &Member| matches!(*member, Member::Folded(id) if graph.node(id).op == Op::BatchNorm);
        let mut layer = LayerCount::default();
        for (stage, node) in command.computed_nodes().map(|id| graph.node(id)).enumerate() {
            // A folded batch norm leaves a bias behind, even where the layer had none.
            let gains_bias = stage == 0 && command.members.iter().any(folds_norm);
            let biases = if gains_bias { command.works[0].out_channels } else { graph.node_biases(node) };
            layer.macc = layer.macc.saturating_add(macc(graph, node, dtype, biases, stage > 0));
            let is_new = |id: TensorId| !std::mem::replace(&mut counted[id.index()], true);
            layer.arrays.extend(stored(graph, node, dtype, biases, is_new));
        }
        layer
    };
    outcome.program.commands.iter().map(count).collect()
}

/// A node as the model has it, before any fusion.
pub(super) fn node_count(graph: &Graph, node: &Node) -> LayerCount {
    let (dtype, biases) = (graph.tensor(node.outputs[0]).dtype, graph.node_biases(node));
    LayerCount { macc: macc(graph, node, dtype, biases, false), arrays: stored(graph, node, dtype, biases, |_| true) }
}

fn macc(graph: &Graph, node: &Node, dtype: DType, biases: u64, fused: bool) -> u64 {
    let output = graph.shape(node.outputs[0]);
    let input = node.inputs.first().map_or(output, |&id| graph.shape(id));
    match &node.op {
        Op::Conv(_) | Op::ConvTranspose { .. } | Op::Dense { .. } | Op::MatMul => graph.node_macs(node) + biases,
        Op::Attention(_) | Op::Experts { .. } => graph.node_macs(node),
        Op::Recurrent { cell, .. } => {
            graph.node_macs(node) + input[0] * input[1] * (biases / cell.gates()) * (cell.gates() + 1)
        }
        Op::Pool { window, .. } => output.elements().saturating_mul(window.area()),
        Op::GlobalPool(_) | Op::Reduce { .. } | Op::Combine => input.elements(),
        Op::Unary(function) => output.elements() * macc_per_activation(*function, dtype, fused),
        Op::Softmax { .. } => output.elements() * 15,
        Op::BatchNorm | Op::Norm { .. } | Op::Convert(_) => output.elements() * 2,
        Op::Transpose(_) => output.elements() / 2,
        Op::Binary(_) | Op::Select | Op::Resize { .. } | Op::Opaque { .. } => output.elements(),
        Op::Concat { .. } | Op::Split { .. } | Op::Slice(_) | Op::Pad { .. } | Op::Reshape(_) | Op::Tile(_) => 0,
        Op::Gather { .. } | Op::Route { .. } | Op::DepthToSpace { .. } | Op::SpaceToDepth { .. } => 0,
    }
}

fn macc_per_activation(function: Unary, dtype: DType, fused: bool) -> u64 {
    use Unary::{Abs, Clip, HardSigmoid, HardSwish, LeakyRelu, Neg, Not, PRelu, Relu, Relu6, Round, Sign};
    match function {
        Relu | Relu6 | Clip if fused && !dtype.is_float() => 0,
        LeakyRelu => 3,
        PRelu => 2,
        // Any other function of an integer is a table.
        _ if !dtype.is_float() => 1,
        Relu | Neg | Abs | Sign | Round | Not => 1,
        Relu6 | Clip | HardSigmoid | HardSwish => 2,
        _ => 10,
    }
}

fn stored(
    graph: &Graph,
    node: &Node,
    dtype: DType,
    biases: u64,
    mut is_new: impl FnMut(TensorId) -> bool,
) -> Vec<Stored> {
    // The file's own storage types hold unless the simulation converted the layer.
    let as_in_file = dtype == graph.tensor(node.outputs[0]).dtype;
    let peepholes = if matches!(node.op, Op::Recurrent { cell: Cell::Lstm, .. }) { biases / 4 * 3 } else { 0 };
    let mut arrays = vec![
        Stored {
            role: "weights",
            items: graph.node_weights(node),
            dtype: node.weight_dtype.filter(|_| as_in_file).unwrap_or(dtype),
        },
        Stored { role: "bias", items: biases, dtype: if dtype.is_float() { dtype } else { DType::Int32 } },
        // ST stores these whether or not the model has them.
        Stored { role: "peephole", items: peepholes, dtype: DType::Fp32 },
    ];
    for &id in node.inputs.iter().filter(|&&id| graph.tensor(id).is_constant() && is_new(id)) {
        let own = graph.tensor(id).dtype;
        let dtype = if as_in_file || own == DType::Int32 { own } else { dtype };
        arrays.push(Stored { role: "const", items: graph.shape(id).elements(), dtype });
    }
    arrays.retain(|array| array.items > 0);
    arrays
}
