//! Channel counts rounded to the array's blocks.
//!
//! Tensors that must keep equal channels, as across a residual join or a depthwise layer, form a bundle and are
//! rounded together. A bundle that touches an input, an output or an operator that counts on its size is left alone.

use std::collections::BTreeSet;

use npusim_hw::{ArrayKind, Chip};
use npusim_ir::{Conv, Graph, Node, Op, TensorId};
use petgraph::unionfind::UnionFind;

use super::{Baseline, Edit, ModelChange, NEGLIGIBLE};

/// Block sizes that are tried, the largest first.
const MAX_MULTIPLES: usize = 5;

/// A layer is left alone if rounding would change its channels by more than this share.
const MAX_CHANGE: f64 = 1.0 / 3.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Rounding {
    Down,
    Up,
}

/// A layer whose output channels change. Depthwise layers and joins follow their inputs, and are not listed.
#[derive(Clone, Debug, PartialEq)]
pub struct ChannelEdit {
    pub node: String,
    pub from: u64,
    pub to: u64,
}

/// For each way of rounding, the multiple at which the chip does the most MACs a second.
pub(super) fn changes(baseline: Baseline<'_>) -> Vec<ModelChange> {
    let bundles = Bundles::of(baseline.graph);
    let summary = &baseline.outcome.summary;
    let rate = |change: &ModelChange| change.prediction.macs as f64 * change.prediction.fps;
    let best = |rounding| {
        let trial = |multiple| {
            let (graph, layers) = bundles.round(multiple, rounding)?;
            let prediction = baseline.predict(&baseline.simulate(&graph)?);
            Some(ModelChange { edit: Edit::Align { multiple, rounding, layers }, prediction })
        };
        // Any smaller network is faster. Alignment shows as time that falls by more than the MACs do.
        let helps = |change: &ModelChange| {
            baseline.is_improved_by(&change.prediction)
                && rate(change) >= summary.macs as f64 * summary.fps * (1.0 + NEGLIGIBLE)
        };
        multiples(baseline.profile.chip()).filter_map(trial).filter(helps).max_by(|a, b| rate(a).total_cmp(&rate(b)))
    };
    [Rounding::Down, Rounding::Up].into_iter().filter_map(best).collect()
}

/// The numbers of channels that the chip handles at a time.
pub(super) fn multiples(chip: &Chip) -> impl Iterator<Item = u64> {
    let mut sizes: BTreeSet<u64> = chip.layout.forms.values().map(|layout| layout.channels).collect();
    for (_, array) in chip.engines() {
        for lanes in array.modes.values().map(|mode| array.lanes(mode)) {
            sizes.extend([lanes.in_channels, lanes.out_channels]);
        }
        if let Some(cores) = &array.cores {
            let [_, depth, width] = cores.block;
            sizes.extend([depth, width, width.saturating_mul(array.cols)]);
        }
        if array.kind == ArrayKind::Systolic {
            sizes.extend([array.rows, array.cols]);
        }
    }
    sizes.into_iter().rev().filter(|&size| size > 1).take(MAX_MULTIPLES)
}

/// What a node does with channels.
#[derive(Clone, Copy, PartialEq)]
enum Flow {
    /// It takes any number, and its weights decide how many it gives.
    Sets,
    /// It gives as many as it takes.
    Keeps,
    /// It gives the sum of what it takes.
    Sums,
    Fixed,
}

fn flow(graph: &Graph, node: &Node) -> Flow {
    if !node.inputs.iter().all(|&id| graph.shape(id).elements() == 1 || channels(graph, id).is_some()) {
        return Flow::Fixed;
    }
    let (Some(&first), Some(given)) = (node.inputs.first(), channels(graph, node.outputs[0])) else {
        return Flow::Fixed;
    };
    let (input, output) = (graph.shape(first), graph.shape(node.outputs[0]));
    let same = channels(graph, first) == Some(given);
    let is_vector = |shape: &[u64]| shape.iter().skip(2).all(|&size| size == 1);
    match &node.op {
        Op::Conv(conv) | Op::ConvTranspose { conv, .. } if conv.groups == 1 => Flow::Sets,
        Op::Conv(conv) | Op::ConvTranspose { conv, .. } if conv.groups == given && same => Flow::Keeps,
        Op::Dense { .. } if output.len() == 2 => Flow::Sets,
        Op::Concat { axis: 1 } => Flow::Sums,
        Op::Binary(_)
            if node
                .inputs
                .iter()
                .all(|&id| graph.shape(id).len() == output.len() || graph.shape(id).elements() == 1) =>
        {
            Flow::Keeps
        }
        Op::Reshape(_) if same && is_vector(input) && is_vector(output) => Flow::Keeps,
        Op::Unary(_) | Op::BatchNorm | Op::Convert(_) | Op::Pool { .. } | Op::GlobalPool(_) | Op::Resize { .. } => {
            Flow::Keeps
        }
        Op::Pad { .. } | Op::Concat { .. } if same => Flow::Keeps,
        _ => Flow::Fixed,
    }
}

/// Of a feature map or a batch of vectors.
fn channels(graph: &Graph, id: TensorId) -> Option<u64> {
    match graph.shape(id)[..] {
        [_, channels] | [_, channels, _, _] => Some(channels),
        _ => None,
    }
}

struct Bundles<'a> {
    graph: &'a Graph,
    /// For each tensor, the one that stands for its bundle.
    leaders: Vec<usize>,
    /// By leader.
    fixed: Vec<bool>,
}

impl<'a> Bundles<'a> {
    fn of(graph: &'a Graph) -> Self {
        let mut sets = UnionFind::<usize>::new(graph.tensors().len());
        let with_flow = |wanted: Flow| graph.nodes().iter().filter(move |node| flow(graph, node) == wanted);
        for node in with_flow(Flow::Keeps) {
            let output = node.outputs[0];
            for input in node.inputs.iter().filter(|&&id| channels(graph, id) == channels(graph, output)) {
                sets.union(input.index(), output.index());
            }
        }
        let leaders = sets.into_labeling();
        let (mut fixed, mut sources) = (vec![false; leaders.len()], vec![0; leaders.len()]);
        let operands = with_flow(Flow::Fixed).flat_map(|node| node.inputs.iter().chain(&node.outputs));
        operands.chain(graph.inputs()).chain(graph.outputs()).for_each(|id| fixed[leaders[id.index()]] = true);
        with_flow(Flow::Sets)
            .chain(with_flow(Flow::Sums))
            .for_each(|node| sources[leaders[node.outputs[0].index()]] += 1);
        // A sum that must match something else holds its parts still.
        for node in with_flow(Flow::Sums).rev() {
            let sum = leaders[node.outputs[0].index()];
            if fixed[sum] || sources[sum] > 1 {
                node.inputs.iter().chain(&node.outputs).for_each(|id| fixed[leaders[id.index()]] = true);
            }
        }
        Self { graph, leaders, fixed }
    }

    /// `None` if no layer changes.
    fn round(&self, multiple: u64, rounding: Rounding) -> Option<(Graph, Vec<ChannelEdit>)> {
        let graph = self.graph;
        let mut draft = graph.edit();
        let mut widths: Vec<Option<u64>> = vec![None; self.leaders.len()];
        let mut layers = Vec::new();
        for node in &mut draft.nodes {
            let (output, flow) = (node.outputs[0], flow(graph, node));
            let leader = self.leaders[output.index()];
            let Some(from) = channels(graph, output).filter(|_| !self.fixed[leader]) else { continue };
            let width = |id: &TensorId| widths[self.leaders[id.index()]].or(channels(graph, *id));
            let to = match flow {
                Flow::Sets => rounded(from, multiple, rounding),
                Flow::Sums => node.inputs.iter().filter_map(width).sum(),
                Flow::Keeps | Flow::Fixed => width(&output)?,
            };
            widths[leader] = Some(to);
            if flow == Flow::Sets && to != from {
                layers.push(ChannelEdit { node: node.name.clone(), from, to });
            }
            set_channels(&mut node.op, graph.shape(output), to);
        }
        for (tensor, &leader) in draft.tensors.iter_mut().zip(&self.leaders) {
            if let Some(width) = widths[leader].filter(|_| tensor.is_constant()) {
                tensor.shape.0[1] = width;
            }
        }
        if layers.is_empty() { None } else { Some((draft.build().ok()?, layers)) }
    }
}

pub(super) fn rounded(channels: u64, multiple: u64, rounding: Rounding) -> u64 {
    let to = match rounding {
        Rounding::Down => channels - channels % multiple,
        Rounding::Up => channels.next_multiple_of(multiple),
    };
    if to.abs_diff(channels) as f64 <= channels as f64 * MAX_CHANGE { to } else { channels }
}

fn set_channels(op: &mut Op, result: &[u64], channels: u64) {
    match op {
        Op::Conv(conv) | Op::ConvTranspose { conv, .. } => {
            *conv = Conv { out_channels: channels, groups: if conv.groups == 1 { 1 } else { channels }, ..*conv };
        }
        Op::Dense { out_features, .. } => *out_features = channels,
        Op::Reshape(_) => *op = Op::reshape_to(&[&[result[0], channels], &result[2..]].concat()),
        _ => {}
    }
}
