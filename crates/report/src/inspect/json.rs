//! `inspect --format json`. Scripts rely on these names: fields may be added, never renamed.

use std::io::{self, Write};

use npusim_ir::read::{Partition, Placement, VendorCommand, VendorFigures};
use npusim_ir::{Graph, Node, Shape, Tensor, TensorId};
use serde::Serialize;
use serde_json::{Value, json};

use super::{Inspection, operator_totals};
use crate::json::stamped;
use crate::layer::Layer;

pub fn write(inspection: &Inspection, out: &mut dyn Write) -> io::Result<()> {
    let Inspection { file, document, settings } = *inspection;
    let about = stamped(json!({
        "model": file,
        "settings": {"arguments": settings.arguments([])},
        "format": document.format,
        "chip": document.chip,
        "facts": Value::from_iter(document.facts.iter().cloned()),
        "warnings": document.warnings,
    }));
    let whole = InspectionJson {
        about,
        graph: document.graph.as_ref().map(|own| graph(own, &document.outputs())),
        placement: document.placement.as_ref().map(placement),
        reported: document.figures.as_ref().map(reported),
    };
    crate::json::write(out, &whole)
}

#[derive(Serialize)]
struct InspectionJson<'a> {
    #[serde(flatten)]
    about: Value,
    #[serde(flatten)]
    graph: Option<GraphJson<'a>>,
    #[serde(flatten)]
    placement: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reported: Option<Value>,
}

#[derive(Serialize)]
struct GraphJson<'a> {
    macs: u64,
    uncounted_nodes: Vec<&'a str>,
    parameters: u64,
    inputs: Value,
    outputs: Value,
    operators: Value,
    nodes: Vec<NodeJson<'a>>,
}

#[derive(Serialize)]
struct NodeJson<'a> {
    name: &'a str,
    op: &'a str,
    inputs: Vec<&'a str>,
    outputs: Vec<&'a str>,
    shape: &'a [u64],
    macs: u64,
    parameters: u64,
    #[serde(flatten)]
    layer: Layer<'a>,
}

fn graph<'a>(graph: &'a Graph, outputs: &[&Tensor]) -> GraphJson<'a> {
    let tensor = |tensor: &Tensor| {
        let (shape, dtype) = (tensor.file_shape().0, tensor.dtype.to_string());
        json!({"name": tensor.name, "shape": shape, "dtype": dtype, "constant": tensor.is_constant()})
    };
    GraphJson {
        macs: graph.macs(),
        uncounted_nodes: graph.uncounted_nodes().map(|node| &*node.name).collect(),
        parameters: graph.parameters(),
        inputs: graph.inputs().iter().map(|&id| tensor(graph.tensor(id))).collect(),
        outputs: outputs.iter().copied().map(tensor).collect(),
        operators: operator_totals(graph).into_iter().map(|(op, total)| (op, total.nodes)).collect(),
        nodes: graph.nodes().iter().map(|each| node(graph, each)).collect(),
    }
}

fn node<'a>(graph: &'a Graph, node: &'a Node) -> NodeJson<'a> {
    let names = |ids: &[TensorId]| ids.iter().map(|&id| graph.tensor(id).name.as_str()).collect();
    NodeJson {
        name: &node.name,
        op: node.op.name(),
        inputs: names(&node.inputs),
        outputs: names(&node.outputs),
        shape: graph.shape(node.outputs[0]),
        macs: graph.node_macs(node),
        parameters: graph.node_parameters(node),
        layer: Layer::of_node(graph, node),
    }
}

fn placement(placement: &Placement) -> Value {
    json!({
        "partitions": Value::from_iter(placement.partitions.iter().map(partition)),
        "compile_seconds": Value::from_iter(placement.compile_phases.iter().cloned()),
    })
}

fn partition(partition: &Partition) -> Value {
    let tensor = |(name, shape): &(String, Option<Shape>)| json!({"name": name, "shape": shape.as_deref()});
    json!({
        "name": partition.name,
        "device": partition.device,
        "on_accelerator": partition.on_accelerator,
        "precision": partition.precision.map(|dtype| dtype.to_string()),
        "inputs": Value::from_iter(partition.inputs.iter().map(tensor)),
        "outputs": Value::from_iter(partition.outputs.iter().map(tensor)),
        "node_count": partition.nodes.len(),
        "constant_count": partition.constant_count,
    })
}

/// A vendor's totals under the names of ours; those that the report does not give are null.
pub(crate) fn reported_totals(figures: &VendorFigures) -> Value {
    json!({
        "latency_ms": figures.latency_ms,
        "itc_ms": figures.itc_ms,
        "macs": figures.macs,
        "macc": figures.macc,
        "weight_bytes": figures.weight_bytes,
        "activation_bytes": figures.activation_bytes,
        "sram_used_bytes": figures.sram_used_bytes,
        "read_bytes": figures.read_bytes,
        "write_bytes": figures.write_bytes,
        "host_nodes": figures.host_nodes,
    })
}

fn reported(figures: &VendorFigures) -> Value {
    let mut reported = reported_totals(figures);
    reported["commands"] = figures.commands.iter().map(reported_command).collect();
    reported
}

fn reported_command(command: &VendorCommand) -> Value {
    json!({
        "name": command.name,
        "nodes": command.nodes,
        "on_host": command.on_host,
        "mac_cycles": command.mac_cycles,
        "runtime_ms": command.runtime_ms,
        "cycles": command.cycles,
        "macc": command.macc,
        "weight_bytes": command.weight_bytes,
        "read_bytes": command.read_bytes,
        "write_bytes": command.write_bytes,
        "in_layout": command.in_layout,
        "out_layout": command.out_layout,
    })
}
