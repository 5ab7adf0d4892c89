//! The plan as text, for `--dump`.

use std::fmt::Write;

use npusim_hw::Chip;
use npusim_ir::Graph;
use npusim_timing::{Chain, Command, DEPTH, Member, Program};

use crate::plan::{Plan, Value, ValueId};

/// With a program, each chain has a heading, and each step its transfers.
pub(crate) fn describe(graph: &Graph, chip: &Chip, plan: &Plan, program: Option<&Program>) -> String {
    let value = |&id: &ValueId| {
        let Value { map: [rows, cols, channels], dtype, bytes, .. } = plan.values[id];
        let size = if bytes > 0 { format!(" {bytes} B") } else { String::new() };
        format!("%{id} {channels}x{rows}x{cols} {dtype}{size}")
    };
    let mut text = String::new();
    for (id, step) in plan.steps.iter().enumerate() {
        if let Some(program) = program.filter(|program| program.chain_of(id).commands.start == id) {
            let _ = writeln!(text, "{}", heading(program, program.chain_of(id)));
        }
        let members: Vec<String> = step.members.iter().map(|member| role(graph, member)).collect();
        let inputs: Vec<String> = step.inputs.iter().map(|operand| value(&operand.value)).collect();
        let outputs: Vec<String> = step.outputs.iter().map(value).collect();
        let (members, inputs, outputs) = (members.join(" + "), inputs.join(", "), outputs.join(", "));
        let (engine, kernel, weights) = (if step.on_cpu { "Cpu" } else { "Array" }, step.kernel(), step.weight_bytes);
        let _ = writeln!(text, "{id:5} {engine} {kernel} {members}: {inputs} -> {outputs}; weights {weights} B");
        for transfer in program.into_iter().flat_map(|program| program.transfers_of(id)) {
            let [from, to] = [transfer.from, transfer.to].map(|memory| &chip.hierarchy[memory].name);
            let _ = writeln!(text, "        {:?} {} B: {from} -> {to}", transfer.flow, transfer.bytes);
        }
    }
    text
}

fn heading(program: &Program, chain: &Chain) -> String {
    let Command { grid, cut, .. } = &program.commands[chain.commands.end - 1];
    let depth = Some(cut.0[DEPTH]).filter(|depth| depth.size < depth.total).map(|depth| (DEPTH, depth.size));
    let cuts = chain.loops.iter().map(|cut| (cut.axis, cut.size)).chain(depth);
    let cuts: Vec<String> = cuts.map(|(axis, size)| format!("{} {size}", grid.name(axis))).collect();
    if cuts.is_empty() { "Whole".into() } else { format!("Tiles: {}, by {}", chain.tiles, cuts.join(", ")) }
}

fn role(graph: &Graph, member: &Member) -> String {
    let role = match member {
        Member::Node(_) => "",
        Member::Folded(_) => "folded ",
        Member::Gate(_) => "gate of ",
        Member::Rescale(_) => "rescale for ",
        Member::Copy { .. } => "copy for ",
        Member::Reformat { .. } => "reformat for ",
    };
    format!("{role}{:?}", graph.node(member.serves()).name)
}
