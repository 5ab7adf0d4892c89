//! Operators that the accelerator lacks, replaced by the nearest that it has.

use std::collections::{BTreeMap, BTreeSet};

use npusim_ir::{Binary, Graph, Node, NodeId, Op, PoolKind, ResizeMode, Unary};
use npusim_sim::Outcome;
use npusim_timing::Member;

use super::{Baseline, Edit, ModelChange};

/// Kinds of operator that are tried, the most costly first.
const MAX_KINDS: usize = 6;

/// An operator and its stand-in, as people name them.
#[derive(Clone, Debug, PartialEq)]
pub struct Substitute {
    pub from: String,
    pub to: String,
}

pub(super) fn changes(baseline: Baseline<'_>) -> Vec<ModelChange> {
    let mut kinds: BTreeMap<String, (f64, BTreeSet<NodeId>)> = BTreeMap::new();
    for (id, runtime_ms) in unsupported(baseline.outcome) {
        let node = baseline.graph.node(id);
        if !stand_ins(baseline.graph, node).is_empty() {
            let kind = kinds.entry(label(&node.op)).or_default();
            kind.0 += runtime_ms;
            kind.1.insert(id);
        }
    }
    let mut kinds: Vec<_> = kinds.into_values().collect();
    kinds.sort_by(|a, b| b.0.total_cmp(&a.0));
    kinds.iter().take(MAX_KINDS).filter_map(|(_, nodes)| replace(baseline, nodes)).collect()
}

/// Nodes that run on the host, or that the compiler spells out in several commands; each with a command's time.
fn unsupported(outcome: &Outcome) -> impl Iterator<Item = (NodeId, f64)> {
    outcome.program.commands.iter().zip(&outcome.commands).flat_map(|(command, sum)| {
        let lacking = command.members.iter().filter(|member| command.on_host || matches!(member, Member::Gate(_)));
        lacking.map(|member| (member.serves(), sum.runtime_ms))
    })
}

/// Tries the stand-ins of one kind of node in turn, until the accelerator takes them all.
fn replace(baseline: Baseline<'_>, nodes: &BTreeSet<NodeId>) -> Option<ModelChange> {
    let graph = baseline.graph;
    let first = graph.node(*nodes.first()?);
    stand_ins(graph, first).iter().enumerate().find_map(|(choice, stand_in)| {
        let mut draft = graph.edit();
        for &id in nodes {
            draft.nodes[id.index()].op = stand_ins(graph, graph.node(id)).swap_remove(choice);
        }
        let outcome = baseline.simulate(&draft.build().ok()?)?;
        if unsupported(&outcome).any(|(id, _)| nodes.contains(&id)) {
            return None;
        }
        let substitute = Substitute { from: label(&first.op), to: label(stand_in) };
        let nodes = nodes.iter().map(|&id| graph.node(id).name.clone()).collect();
        Some(ModelChange { edit: Edit::Replace { nodes, substitute }, prediction: baseline.predict(&outcome) })
    })
}

/// Operators that play the same part in a network and give the same shape, the nearest first.
fn stand_ins(graph: &Graph, node: &Node) -> Vec<Op> {
    let other = |kind| if kind == PoolKind::Max { PoolKind::Average } else { PoolKind::Max };
    match node.op.clone() {
        Op::Unary(function) => similar_functions(function).iter().copied().map(Op::Unary).collect(),
        Op::Resize { mode, to } if mode != ResizeMode::Nearest => {
            [ResizeMode::Linear, ResizeMode::Nearest].map(|mode| Op::Resize { mode, to }).into()
        }
        Op::Norm { .. } => vec![Op::BatchNorm],
        Op::Pad { pads, zeros: false } => vec![Op::Pad { pads, zeros: true }],
        Op::Pool { kind, window, ceil } => vec![Op::Pool { kind: other(kind), window, ceil }],
        Op::GlobalPool(kind) => vec![Op::GlobalPool(other(kind))],
        Op::Binary(Binary::Div) if graph.tensor(node.inputs[1]).is_constant() => vec![Op::Binary(Binary::Mul)],
        _ => Vec::new(),
    }
}

fn similar_functions(function: Unary) -> &'static [Unary] {
    use Unary::*;
    match function {
        Gelu | Mish => &[Silu, HardSwish, Relu],
        Silu => &[HardSwish, Relu],
        HardSwish => &[Silu, Relu6, Relu],
        Elu | PRelu => &[LeakyRelu, Relu],
        LeakyRelu => &[PRelu, Relu],
        Softplus | Relu6 => &[Relu],
        Clip => &[Relu6, Relu],
        Sigmoid => &[HardSigmoid],
        HardSigmoid => &[Sigmoid, Relu6],
        Softsign => &[Tanh, Clip],
        Tanh => &[Clip],
        _ => &[],
    }
}

/// Tells apart the operators that have different stand-ins.
fn label(op: &Op) -> String {
    match op {
        Op::Unary(function) => function.onnx_name().into(),
        Op::Resize { mode, .. } => format!("{mode} Resize"),
        Op::Pad { zeros: true, .. } => "Pad with zeros".into(),
        op => op.name().into(),
    }
}
