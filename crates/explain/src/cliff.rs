//! Layers that take far longer than their arithmetic warrants, and the rewrite that cures them.
//!
//! Each cure is tried on every layer that it suits, and then once more on just the layers that it helped.

use npusim_ir::{Conv, Graph, Node, NodeId, Op, Padding, PoolKind, SliceAxis, Tensor, Window};
use npusim_sim::{Outcome, Row};

use super::channels::{Rounding, multiples, rounded};
use super::{Baseline, CLIFF, Edit, Hotspot, ModelChange, hotspot};

/// The side of the window that accelerators are built for.
const SMALL: u64 = 3;
/// A pool that would take more stages than this is left alone.
const MAX_STAGES: u64 = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cure {
    /// A convolution's window cut down to 3x3.
    SmallWindow { depthwise: bool },
    /// A max pool of stride 1 as several of 3x3, which give the same result.
    PoolCascade,
    /// A convolution widened by channels of zeros, between a pad and a slice.
    ZeroChannels { multiple: u64 },
}

#[derive(Clone, Debug)]
pub struct Cliff {
    pub cure: Cure,
    /// The layers that are past it.
    pub nodes: Vec<NodeId>,
    /// The time of their commands.
    pub runtime_ms: f64,
    /// The slowest of those.
    pub slowest: Hotspot,
}

pub(super) fn changes(baseline: Baseline<'_>) -> Vec<ModelChange> {
    let windows = [Cure::SmallWindow { depthwise: false }, Cure::SmallWindow { depthwise: true }, Cure::PoolCascade];
    let paddings = multiples(baseline.profile.chip()).map(|multiple| Cure::ZeroChannels { multiple });
    let best_padding =
        paddings.filter_map(|cure| change(baseline, cure)).min_by(|a, b| a.prediction.rank(&b.prediction));
    windows.into_iter().filter_map(|cure| change(baseline, cure)).chain(best_padding).collect()
}

fn change(baseline: Baseline<'_>, cure: Cure) -> Option<ModelChange> {
    let Baseline { graph, outcome, .. } = baseline;
    let all: Vec<NodeId> = graph.node_ids().collect();
    let (trial, sources) = rewrite(graph, cure, &all)?;
    let before = costs(outcome, graph.nodes().len(), |node| node);
    let after = costs(&baseline.simulate(&trial)?, graph.nodes().len(), |node| sources[node.index()]);
    let is_cured = |id: &NodeId| {
        let (before, after) = (before[id.index()], after[id.index()]);
        let fewer_macs = (before.macs as f64 / after.macs as f64).max(1.0);
        before.ms > after.ms * fewer_macs * CLIFF && cure.apply(graph, graph.node(*id)).is_some()
    };
    let nodes: Vec<NodeId> = all.into_iter().filter(is_cured).collect();
    let prediction = baseline.predict(&baseline.simulate(&rewrite(graph, cure, &nodes)?.0)?);
    let own_costs = nodes.iter().map(|id| before[id.index()]);
    let command = own_costs.clone().max_by(|a, b| a.ms.total_cmp(&b.ms))?.command?;
    let slowest =
        hotspot(baseline.profile, outcome, Row { command, count: 1, runtime_ms: outcome.commands[command].runtime_ms });
    let runtime_ms = own_costs.map(|cost| cost.ms).sum();
    Some(ModelChange { edit: Edit::Cure(Cliff { cure, nodes, runtime_ms, slowest }), prediction })
}

/// Of the commands that a node heads.
#[derive(Clone, Copy, Default)]
struct Cost {
    ms: f64,
    macs: u64,
    /// The one that holds the node itself.
    command: Option<usize>,
}

/// By node of the baseline's graph. `source` says which of them a node of the outcome's graph comes from.
fn costs(outcome: &Outcome, nodes: usize, source: impl Fn(NodeId) -> NodeId) -> Vec<Cost> {
    let mut costs = vec![Cost::default(); nodes];
    for (place, (command, timed)) in outcome.program.commands.iter().zip(&outcome.commands).enumerate() {
        let Some(head) = command.members.iter().find_map(|member| member.node()) else { continue };
        let cost = &mut costs[source(head).index()];
        *cost = Cost { ms: cost.ms + timed.runtime_ms, macs: cost.macs + timed.macs, command: Some(place) };
    }
    costs
}

/// The graph with these nodes cured, and the node that each of its own comes from. `None` if the cure suits none.
fn rewrite(graph: &Graph, cure: Cure, sorted_nodes: &[NodeId]) -> Option<(Graph, Vec<NodeId>)> {
    let (mut draft, mut sources, mut is_changed) = (graph.edit(), Vec::new(), false);
    for (id, mut node) in graph.node_ids().zip(std::mem::take(&mut draft.nodes)) {
        let mut ops = sorted_nodes.binary_search(&id).ok().and_then(|_| cure.apply(graph, &node)).unwrap_or_default();
        is_changed |= !ops.is_empty();
        let last = ops.pop().unwrap_or_else(|| node.op.clone());
        for (stage, op) in ops.into_iter().enumerate() {
            let result = graph.tensor(node.outputs[0]);
            let between =
                draft.add_tensor(Tensor { name: format!("{} (stage {stage})", result.name), ..result.clone() });
            let name = format!("{} (stage {stage})", node.name);
            draft.nodes.push(Node { name, op, outputs: vec![between], ..node.clone() });
            node.inputs = vec![between];
        }
        draft.nodes.push(Node { op: last, ..node });
        sources.resize(draft.nodes.len(), id);
    }
    is_changed.then(|| draft.build().ok())?.map(|graph| (graph, sources))
}

impl Cure {
    /// The operators that take a node's place, in order. `None` if the cure does not suit it.
    fn apply(self, graph: &Graph, node: &Node) -> Option<Vec<Op>> {
        let (&[input], &[output]) = (&node.inputs[..], &node.outputs[..]) else { return None };
        let (input, output) = (graph.shape(input), graph.shape(output));
        match (self, &node.op) {
            (Self::SmallWindow { depthwise }, Op::Conv(conv)) if depthwise == (conv.groups > 1) => {
                Some(vec![Op::Conv(Conv { window: small_window(conv.window, output)?, ..*conv })])
            }
            (Self::PoolCascade, &Op::Pool { kind: kind @ PoolKind::Max, window, ceil }) if input == output => {
                let [side, width] = window.kernel;
                let is_plain = side == width && side % 2 == 1 && window.stride == [1, 1] && window.dilation == [1, 1];
                let stage = Op::Pool { kind, window: Window::new([SMALL; 2], [1, 1], Padding::Same), ceil };
                (is_plain && (2..=MAX_STAGES).contains(&(side / 2))).then(|| vec![stage; side as usize / 2])
            }
            (Self::ZeroChannels { multiple }, Op::Conv(conv)) if conv.groups == 1 => {
                let [taken, given] = [input[1], output[1]].map(|channels| rounded(channels, multiple, Rounding::Up));
                let pads = (0..input.len()).map(|axis| [0, if axis == 1 { taken - input[1] } else { 0 }]).collect();
                let kept = SliceAxis { axis: 1, start: 0, end: output[1].try_into().ok()?, step: 1 };
                let ops = [
                    (taken > input[1]).then_some(Op::Pad { pads, zeros: true }),
                    Some(Op::Conv(Conv { out_channels: given, ..*conv })),
                    (given > output[1]).then(|| Op::Slice(vec![kept])),
                ];
                Some(ops.into_iter().flatten().collect()).filter(|ops: &Vec<Op>| ops.len() > 1)
            }
            _ => None,
        }
    }
}

/// With less padding, so that the result keeps its size where it can. `None` for a window that is small already, or
/// that does not slide: one over patches, or over the whole map.
fn small_window(large: Window, output: &[u64]) -> Option<Window> {
    let slides = |axis: usize| large.stride[axis] <= SMALL && output.get(2 + axis).is_some_and(|&size| size > 1);
    let mut small = Window { kernel: large.kernel.map(|side| side.min(SMALL)), ..large };
    if small == large || (0..2).any(|axis| large.kernel[axis] > SMALL && !slides(axis)) {
        return None;
    }
    if let Padding::Explicit(pads) = large.padding {
        small.padding = Padding::Explicit([0, 1].map(|axis| {
            let spare = large.extent(axis) - small.extent(axis);
            [pads[axis][0].saturating_sub(spare / 2), pads[axis][1].saturating_sub(spare - spare / 2)]
        }));
    }
    Some(small)
}
