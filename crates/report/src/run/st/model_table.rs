//! The model's own layers, and beside each what the C model adds to it or takes from it.

use std::io::{self, Write};

use npusim_ir::{Graph, Node, NodeId, Op, TensorId};

use super::c_model::{CModel, axes_of};
use super::count::{LayerCount, Totals, node_count};
use super::quoted_list;
use super::ruled::{Ruled, name};
use crate::Run;
use crate::number::count;

const HEADINGS: [&str; 10] =
    ["id", "layer (type,original)", "oshape", "param/size", "macc", "connected to", "|", "c_size", "c_macc", "c_type"];

pub(super) fn write(run: &Run, model: &CModel, totals: Totals, out: &mut dyn Write) -> io::Result<()> {
    let graph = run.graph;
    let (ending_at, is_inner) = layer_ends(run);
    let producers = graph.producers();
    let mut table = Ruled::new(&HEADINGS);
    for &id in graph.inputs() {
        let layer = format!("{} (Input, None)", name(&graph.tensor(id).name));
        let blank = String::new;
        table.row(&[blank(), layer, shape(graph, id), blank(), blank(), blank(), "|".into()]);
    }
    table.rule();
    let (mut model_macc, mut model_bytes, nothing) = (0u64, 0, LayerCount::default());
    for id in graph.node_ids() {
        let (node, c_layer) = (graph.node(id), ending_at[id.index()]);
        let (own, in_c) = (node_count(graph, node), c_layer.map_or(&nothing, |layer| &model.counts[layer]));
        let (parameters, bytes) = (own.parameters(), own.rom_bytes());
        let original = node.origins.first().map_or(node.op.name(), |origin| &origin.op);
        table.row(&[
            id.0.to_string(),
            format!("{} ({}, {})", name(&node.name), type_of(&node.op), name(original)),
            shape(graph, node.outputs[0]),
            if parameters > 0 { format!("{}/{}", count(parameters), count(bytes)) } else { String::new() },
            if own.macc > 0 { count(own.macc) } else { String::new() },
            sources(graph, &producers, node).next().unwrap_or_default(),
            "|".into(),
            change(bytes, in_c.rom_bytes()),
            change(own.macc, in_c.macc),
            c_layer.map(|layer| format!("{}[{layer}]", model.layers[layer].kind)).unwrap_or_default(),
        ]);
        for source in sources(graph, &producers, node).skip(1) {
            table.row(&[vec![String::new(); 5], vec![source, "|".into()]].concat());
        }
        if !is_inner[id.index()] {
            table.rule();
        }
        (model_macc, model_bytes) = (model_macc.saturating_add(own.macc), model_bytes + bytes);
    }
    let (inputs, outputs) = (name_list(run, graph.inputs()), name_list(run, graph.outputs()));
    table.write(&format!("Model name - {} {inputs} {outputs}", graph.name()), out)?;
    let [model_macc, macc, model_bytes, bytes, activations] =
        [model_macc, totals.macc, model_bytes, totals.weights_bytes, totals.activations_bytes].map(count);
    writeln!(
        out,
        "model/c-model: macc={model_macc}/{macc}  weights={model_bytes}/{bytes}  activations=--/{activations} io=--/0"
    )
}

/// For each node: the C layer that ends at it, whose figures stand beside it; and whether it is fused into a later node.
fn layer_ends(run: &Run) -> (Vec<Option<usize>>, Vec<bool>) {
    let mut ending_at = vec![None; run.graph.nodes().len()];
    let mut is_inner = vec![false; run.graph.nodes().len()];
    for (id, command) in run.outcome.program.commands.iter().enumerate() {
        let mut nodes = command.members.iter().filter_map(|member| member.node());
        nodes.next_back().inspect(|last| ending_at[last.index()] = Some(id));
        nodes.for_each(|node| is_inner[node.index()] = true);
    }
    (ending_at, is_inner)
}

fn name_list(run: &Run, tensors: &[TensorId]) -> String {
    quoted_list(tensors.iter().map(|&id| run.graph.tensor(id).name.as_str()))
}

fn sources<'a>(graph: &'a Graph, producers: &'a [Option<NodeId>], node: &'a Node) -> impl Iterator<Item = String> {
    let activations = node.inputs.iter().filter(|&&id| !graph.tensor(id).is_constant());
    activations.map(|&id| name(producers[id.index()].map_or(&graph.tensor(id).name, |node| &graph.node(node).name)))
}

fn shape(graph: &Graph, id: TensorId) -> String {
    let [batch, height, width, channels] = axes_of(graph.shape(id));
    format!("[b:{batch},h:{height},w:{width},c:{channels}]")
}

fn change(before: u64, after: u64) -> String {
    let (sign, difference) = (if after > before { '+' } else { '-' }, before.abs_diff(after));
    let pct = if before == 0 { 100.0 } else { 100.0 * difference as f64 / before as f64 };
    if difference == 0 { String::new() } else { format!("{sign}{}({sign}{pct:.1}%)", count(difference)) }
}

fn type_of(op: &Op) -> String {
    name(match op {
        Op::Conv(_) => "Conv2D",
        Op::Dense { .. } => "Dense",
        Op::Pool { .. } | Op::GlobalPool(_) => "Pool",
        Op::Unary(_) | Op::Softmax { .. } => "Nonlinearity",
        Op::Binary(_) => "Eltwise",
        Op::BatchNorm => "ScaleBias",
        Op::Convert(_) => "Conversion",
        _ => op.name(),
    })
}
