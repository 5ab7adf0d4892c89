//! `inspect --format table`

use std::io::{self, Write};

use npusim_ir::read::{Partition, Placement, VendorFigures};
use npusim_ir::{Graph, Node, Shape, Tensor};

use super::{Inspection, operator_totals};
use crate::layer::Layer;
use crate::number::{bytes, count, duration, ms, percent, scaled, share, significant};
use crate::provenance::made_by;
use crate::table::{NodeRow, Table, fields, labelled};
use crate::text::{safe, shorten, some_of};

type Fields<'a> = Vec<(&'a str, String)>;

pub fn write(inspection: &Inspection, out: &mut dyn Write) -> io::Result<()> {
    let Inspection { file, document, settings } = *inspection;
    let mut about = vec![("File", file.to_owned()), ("Format", document.format.into())];
    about.extend(document.chip.clone().map(|chip| ("Chip", chip)));
    about.extend(document.graph.iter().flat_map(|graph| graph_totals(graph, document.outputs())));
    about.extend(document.facts.iter().map(|(label, value)| (label.as_str(), value.clone())));
    fields(out, &about)?;
    if let Some(figures) = &document.figures {
        writeln!(out, "\nAs reported")?;
        fields(out, &reported(figures))?;
    }
    if let Some(placement) = &document.placement {
        write_placement(placement, out)?;
    }
    if let Some(graph) = &document.graph {
        write!(out, "\n{}\n{}", operators(graph), nodes(graph))?;
    }
    writeln!(out, "\n{}", safe(&made_by(file, &settings.arguments([]))))
}

fn graph_totals<'a>(graph: &Graph, outputs: Vec<&Tensor>) -> Fields<'a> {
    let tensor = |tensor: &Tensor| {
        let note = if tensor.is_constant() { ", constant" } else { "" };
        format!("{}  {} {}{note}", tensor.name, tensor.file_shape(), tensor.dtype)
    };
    let bound = if graph.uncounted_nodes().next().is_some() { "at least " } else { "" };
    let exact = |total: u64| if total < 1000 { count(total) } else { format!("{} ({})", count(total), scaled(total)) };
    let totals = [
        ("MACs", format!("{bound}{}", exact(graph.macs()))),
        ("Parameters", exact(graph.parameters())),
        ("Nodes", count(graph.nodes().len() as u64)),
    ];
    let inputs = labelled("Inputs", graph.inputs().iter().map(|&id| tensor(graph.tensor(id))));
    inputs.chain(labelled("Outputs", outputs.into_iter().map(tensor))).chain(totals).collect()
}

fn operators(graph: &Graph) -> Table {
    let all_macs = graph.macs() as f64;
    let mut table = Table::new(["Operator", ">Nodes", ">MACs", ">Share"]);
    for (op, total) in operator_totals(graph) {
        let of_all = if total.macs > 0 { percent(share(total.macs as f64, all_macs)) } else { "-".into() };
        table.row([shorten(op, 40), count(total.nodes), count_or_dash(total.macs), of_all]);
    }
    table
}

fn nodes(graph: &Graph) -> Table {
    let row = |node: &Node| {
        let [macs, parameters] = [graph.node_macs(node), graph.node_parameters(node)].map(count_or_dash);
        let cells = vec![node.name.clone(), shorten(node.op.name(), 20), macs, parameters];
        NodeRow { cells, count: 1, details: vec![Layer::of_node(graph, node).line()] }
    };
    Table::of_nodes(&["Node (maps are NCHW)", "Op", ">MACs", ">Parameters"], graph.nodes().iter().map(row).collect())
}

fn count_or_dash(value: u64) -> String {
    if value == 0 { "-".into() } else { count(value) }
}

fn reported(figures: &VendorFigures) -> Fields<'static> {
    let time = |time_ms: f64| format!("{} ({} FPS)", ms(time_ms), significant(1e3 / time_ms, 4));
    let size = |size: u64| if size < 1024 { bytes(size) } else { format!("{} B ({})", count(size), bytes(size)) };
    let lines = [
        ("Latency", figures.latency_ms.map(time)),
        ("NPU time (ITC)", figures.itc_ms.map(time)),
        ("MACs", figures.macs.map(count)),
        ("macc", figures.macc.map(count)),
        ("Weights", figures.weight_bytes.map(size)),
        ("Activations", figures.activation_bytes.map(size)),
        ("SRAM used", figures.sram_used_bytes.map(size)),
        ("Read", figures.read_bytes.map(size)),
        ("Written", figures.write_bytes.map(size)),
        ("Backend nodes", (!figures.commands.is_empty()).then(|| count(figures.commands.len() as u64))),
        ("CPU nodes", (!figures.host_nodes.is_empty()).then(|| some_of(&figures.host_nodes, 10))),
    ];
    lines.into_iter().filter_map(|(label, value)| Some((label, value?))).collect()
}

fn write_placement(placement: &Placement, out: &mut dyn Write) -> io::Result<()> {
    for (index, each) in placement.partitions.iter().enumerate() {
        writeln!(out, "\nPartition {} of {}: {}", index + 1, placement.partitions.len(), safe(&each.name))?;
        fields(out, &partition(each))?;
    }
    if placement.compile_phases.is_empty() {
        return Ok(());
    }
    let mut table = Table::new(["Compile phase", ">Time"]);
    placement.compile_phases.iter().for_each(|(phase, seconds)| table.row([shorten(phase, 70), duration(*seconds)]));
    write!(out, "\n{table}")
}

fn partition(partition: &Partition) -> Fields<'static> {
    let tensor = |(name, shape): &(String, Option<Shape>)| match shape {
        Some(shape) => format!("{name}  {shape}"),
        None => name.clone(),
    };
    let mut lines = vec![("Device", partition.device.clone())];
    lines.extend(partition.precision.map(|dtype| ("Precision", dtype.to_string())));
    lines.push(("Nodes", count(partition.nodes.len() as u64)));
    lines.push(("Constants", count(partition.constant_count as u64)));
    lines.extend(labelled("Inputs", partition.inputs.iter().map(tensor)));
    lines.extend(labelled("Outputs", partition.outputs.iter().map(tensor)));
    lines
}
