//! The mapper's choice for one command, in words and as JSON.

use std::io::{self, Write};

use npusim_explain::{Decision, Operand, OperandKind, Outline, WayCycles};
use npusim_hw::MemoryId;
use npusim_timing::{Buffer, Data, Excess, Flow, Scope, Transfer};
use serde_json::{Value, json};

use crate::Run;
use crate::number::{bytes, count, figure, ms, signed_percent, significant};
use crate::table::{fields, labelled};
use crate::text::{plural, shorten_node, some_of};

const NAME_WIDTH: usize = 32;

pub(super) fn write(run: &Run, decision: &Decision, command: usize, out: &mut dyn Write) -> io::Result<()> {
    let mut lines = vec![("Engine", ways(&decision.ways))];
    lines.extend(
        decision
            .block
            .map(|[rows, cols, channels]| ("Blocks", format!("{rows} x {cols} positions of {channels} channels"))),
    );
    lines.push(("Mapping", outline(run, &decision.chosen, command)));
    let mut previous = None;
    for operand in &decision.operands {
        let label = if previous.replace(operand.kind) == Some(operand.kind) { "" } else { label(operand.kind) };
        lines.push((label, journey(run, operand, command)));
    }
    let again = decision.operands.iter().flat_map(|operand| {
        let causes = operand.transfers.iter().flat_map(|transfer| causes(run, transfer, command));
        causes.map(|(cause, factor)| {
            format!("{} x{}: {cause}", operand_name(run, operand), figure(&significant(factor, 4)))
        })
    });
    let again: Vec<String> = again.collect();
    lines.extend(labelled("Moved again", if again.is_empty() { vec!["nothing".into()] } else { again }));
    lines.push(("Runner-up", runner_up(run, decision, command)));
    writeln!(out)?;
    fields(out, &lines)
}

pub(super) fn json(run: &Run, decision: &Decision, command: usize) -> Value {
    let outline = |outline: &Outline| {
        let cuts =
            outline.cuts.iter().map(|(axis, size, extent)| json!({"axis": axis, "size": size, "extent": extent}));
        json!({
            "chain": Value::from_iter(outline.chain.clone().map(|command| run.outcome.commands[command].name.as_str())),
            "tiles": outline.tiles,
            "cuts": Value::from_iter(cuts),
            "keeps_halos": outline.keeps_halos,
            "result_memory": memory(run, outline.result_memory),
        })
    };
    let transfer = |transfer: &Transfer| {
        let again =
            causes(run, transfer, command).into_iter().map(|(cause, factor)| json!({"cause": cause, "factor": factor}));
        let [from, to] = [transfer.from, transfer.to].map(|id| memory(run, id));
        json!({"from": from, "to": to, "bytes": transfer.bytes as u64, "moved_again": Value::from_iter(again)})
    };
    let operands = decision.operands.iter().map(|operand| {
        let buffers =
            operand.buffers.iter().map(|buffer| json!({"memory": memory(run, buffer.memory), "bytes": buffer.bytes}));
        json!({
            "kind": operand.kind.to_string(),
            "tensor": tensor_name(run, operand.data),
            "buffers": Value::from_iter(buffers),
            "transfers": Value::from_iter(operand.transfers.iter().map(transfer)),
        })
    });
    let ways = decision.ways.iter().map(|way| json!({"engine": way.engine, "mode": way.mode, "cycles": way.cycles}));
    let mut mapping = outline(&decision.chosen);
    mapping["ways"] = ways.collect();
    mapping["block"] = json!(decision.block);
    mapping["operands"] = operands.collect();
    mapping["runner_up"] = Value::from(decision.runner_up.as_ref().map(|other| {
        let mut entry = outline(&other.outline);
        entry["latency_ms"] = other.latency_ms.into();
        entry
    }));
    mapping
}

fn memory<'a>(run: &Run<'a>, id: MemoryId) -> &'a str {
    &run.profile.chip().hierarchy[id].name
}

/// A memory in a sentence, where "weights" would read as what it holds.
fn place<'a>(run: &Run<'a>, id: MemoryId) -> &'a str {
    Some(memory(run, id)).filter(|&name| name != "weights").unwrap_or("their own buffer")
}

fn tensor_name<'a>(run: &Run<'a>, data: Data) -> Option<&'a str> {
    let Data::Value(value) = data else { return None };
    Some(&run.graph.tensor(run.outcome.program.values[value].tensor?).name)
}

fn label(kind: OperandKind) -> &'static str {
    match kind {
        OperandKind::Input => "Input",
        OperandKind::Weights => "Weights",
        OperandKind::Scales => "Scales",
        OperandKind::PartialSums => "Partial sums",
        OperandKind::Scratch => "Scratch",
        OperandKind::Result => "Result",
    }
}

fn operand_name(run: &Run, operand: &Operand) -> String {
    let name = tensor_name(run, operand.data).filter(|_| operand.kind == OperandKind::Input);
    name.map_or(label(operand.kind).to_lowercase(), |name| format!("'{}'", shorten_node(name, NAME_WIDTH)))
}

fn ways(ways: &[WayCycles]) -> String {
    let Some(WayCycles { engine, mode, cycles: Some(cycles) }) = ways.first() else { return "the CPU".into() };
    let next = ways.get(1).and_then(|next| {
        let place = if next.engine == *engine { String::new() } else { format!(" on {}", next.engine) };
        let [own, other] = [*cycles, next.cycles?].map(|cycles| count(cycles.ceil() as u64));
        Some(format!(": uncut, {own} cycles against {other} as '{}'{place}", next.mode))
    });
    format!("{engine}, as '{mode}'{}", next.unwrap_or_default())
}

fn outline(run: &Run, outline: &Outline, command: usize) -> String {
    let cuts: Vec<String> =
        outline.cuts.iter().map(|(axis, size, extent)| format!("{axis} {size} of {extent}")).collect();
    let mut text = if cuts.is_empty() {
        "whole".into()
    } else {
        format!("{}, by {}", plural(outline.tiles as usize, "tile"), cuts.join(", "))
    };
    let others = outline.chain.clone().filter(|&other| other != command);
    let others: Vec<String> = others.map(|other| shorten_node(&run.outcome.commands[other].name, NAME_WIDTH)).collect();
    if !others.is_empty() {
        text += &format!(", in a chain with {}", some_of(&others, 3));
    }
    text += outline.keeps_halos.map_or("", |kept| if kept { "; halos are kept" } else { "; halos are repeated" });
    let whose = if outline.chain.end == command + 1 { "the" } else { "the chain's" };
    format!("{text}; {whose} result is left in {}", memory(run, outline.result_memory))
}

/// Where an operand is, and the buffers that it passes through.
fn journey(run: &Run, operand: &Operand, command: usize) -> String {
    let name = if operand.kind == OperandKind::Input { operand_name(run, operand) + ", " } else { String::new() };
    let buffer = |buffer: &Buffer| format!("{} of {}", bytes(buffer.bytes), place(run, buffer.memory));
    let Some(far) = operand.transfers.last() else {
        let is_link =
            run.outcome.program.chain_of(command).commands.len() > 1 && operand.buffers[0].scope != Scope::WHOLE;
        let how = match operand.kind {
            OperandKind::Weights => ", kept from frame to frame",
            OperandKind::Input | OperandKind::Result if is_link => ", passed along the chain",
            _ => "",
        };
        return format!("{name}in {}{how}", buffer(&operand.buffers[0]));
    };
    let (size, home) = (bytes(far.excess.own_bytes as u64), far.from.max(far.to));
    let way = if far.flow == Flow::Write { "to" } else { "from" };
    let stops: Vec<String> = operand.buffers.iter().filter(|stop| stop.memory < home).map(buffer).collect();
    let through = match &stops[..] {
        _ if far.from == far.to => ", read in place".into(),
        [] => ", with no buffer".into(),
        stops => format!(", through {}", stops.join(" and ")),
    };
    format!("{name}{size} {way} {}{through}", memory(run, home))
}

/// Why a transfer moves more than its data, each cause with its factor.
fn causes(run: &Run, transfer: &Transfer, command: usize) -> Vec<(String, f64)> {
    let Excess { repeats, halos, bursts, .. } = transfer.excess;
    let (near, far) = (place(run, transfer.from.min(transfer.to)), memory(run, transfer.from.max(transfer.to)));
    let is_cut = run.outcome.program.chain_of(command).tiles > 1;
    let may_hold = run.profile.chip().compiler.tiling.as_ref().is_some_and(|policy| policy.hold_weights);
    let has_blocks = run.profile.chip().engines().any(|(_, engine)| engine.blocks.is_some());
    let repeated = match transfer.scope {
        Scope::Direct if has_blocks => {
            format!("no buffer holds it, so each block of results reads its part from {far}")
        }
        Scope::Direct if is_cut => format!("no buffer holds it, so each pass over each tile goes to {far}"),
        Scope::Direct => format!("no buffer holds it, so each pass of the engine goes to {far}"),
        _ if transfer.flow == Flow::Weights && !may_hold => "this compiler fetches them for each tile".into(),
        Scope::Piece | Scope::Loops(_) => format!("{near} holds only a part at a time, and other tiles need it too"),
    };
    let causes = [
        (repeated, repeats),
        ("tiles overlap by their halos".into(), halos),
        (format!("short runs waste part of each burst of {far}"), bursts),
    ];
    causes.into_iter().filter(|(_, factor)| *factor > 1.0).collect()
}

fn runner_up(run: &Run, decision: &Decision, command: usize) -> String {
    let Some(other) = &decision.runner_up else { return "none: the compiler has no other choice here".into() };
    let own_ms = run.outcome.summary.latency_ms;
    let change = signed_percent(other.latency_ms / own_ms - 1.0);
    format!("{}. The frame would take {} ({change}).", outline(run, &other.outline, command), ms(other.latency_ms))
}
