//! The accelerator's partitions, in `run`'s table and JSON.

use std::io::{self, Write};

use npusim_ir::TensorId;
use npusim_sim::PartitionOutcome;
use serde_json::{Value, json};

use crate::Run;
use crate::number::{count, ms};
use crate::table::{fields, labelled, paragraph};
use crate::text::{plural, safe, shorten};

const PARTITIONS_SHOWN: usize = 4;
const PORTS_SHOWN: usize = 8;
const NAME_WIDTH: usize = 64;

/// One line for the summary, unless there are no partitions.
pub(super) fn headline(run: &Run) -> Option<String> {
    let partitions = &run.outcome.partitions;
    let source = if partitions.first()?.name.is_some() { "as compiled" } else { "by operator support" };
    let covered: usize = partitions.iter().map(|partition| partition.source_nodes).sum();
    let all: usize = run.graph.nodes().iter().map(|node| node.origins.len()).sum();
    let share = if covered == all { "all".into() } else { format!("{} of", count(covered as u64)) };
    Some(format!("{}, {source}, covering {share} {}", count(partitions.len() as u64), plural(all, "source node")))
}

pub(super) fn write(run: &Run, out: &mut dyn Write) -> io::Result<()> {
    let partitions = &run.outcome.partitions;
    for (index, partition) in partitions.iter().enumerate().take(PARTITIONS_SHOWN) {
        let PartitionOutcome { name, precision, source_nodes, commands, runtime_ms, inputs, outputs } = partition;
        let name = name.as_ref().map(|name| format!(" ({})", shorten(name, NAME_WIDTH / 2))).unwrap_or_default();
        let (nodes, commands) = (plural(*source_nodes, "node"), plural(*commands, "command"));
        let heading = format!("Partition {}{name}: {precision}, {nodes} in {commands}, {}", index + 1, ms(*runtime_ms));
        writeln!(out, "\n{}", safe(&heading))?;
        fields(out, &[ports(run, "  Inputs", inputs), ports(run, "  Outputs", outputs)].concat())?;
    }
    if let more @ 1.. = partitions.len().saturating_sub(PARTITIONS_SHOWN) {
        writeln!(out)?;
        paragraph(out, &format!("And {}; --format json lists them all.", plural(more, "more partition")))?;
    }
    Ok(())
}

fn ports(run: &Run, label: &'static str, ids: &[TensorId]) -> Vec<(&'static str, String)> {
    let tensors = ids.iter().take(PORTS_SHOWN).map(|&id| run.graph.tensor(id));
    let mut lines: Vec<String> =
        tensors.map(|tensor| format!("{}  {}", shorten(&tensor.name, NAME_WIDTH), tensor.file_shape())).collect();
    lines.extend((ids.len() > PORTS_SHOWN).then(|| format!("and {} more", ids.len() - PORTS_SHOWN)));
    labelled(label, lines).collect()
}

pub(super) fn json(run: &Run) -> Value {
    let ports = |ids: &[TensorId]| {
        let tensors = ids.iter().map(|&id| run.graph.tensor(id));
        Value::from_iter(tensors.map(|tensor| json!({"name": tensor.name, "shape": tensor.file_shape().0})))
    };
    Value::from_iter(run.outcome.partitions.iter().map(|partition| {
        json!({
            "name": partition.name,
            "precision": partition.precision.to_string(),
            "nodes": partition.source_nodes,
            "commands": partition.commands,
            "runtime_ms": partition.runtime_ms,
            "inputs": ports(&partition.inputs),
            "outputs": ports(&partition.outputs),
        })
    }))
}
