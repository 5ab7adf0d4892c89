//! Why one command is slow, in a user's words. The text is not yet safe for any output.

use npusim_explain::Hotspot;
use npusim_sim::TimePart;
use npusim_timing::Command;

use crate::Run;
use crate::number::{bytes, percent, scaled, share};
use crate::text::plural;

pub(super) fn hotspot_reason(run: &Run, hotspot: &Hotspot) -> String {
    let (sum, command) = (&run.outcome.commands[hotspot.command], &run.outcome.program.commands[hotspot.command]);
    let work = &command.works[0];
    let term = hotspot.main_term.rsplit(": ").next().unwrap_or_default();
    let usage = || {
        let macs = scaled(sum.macs);
        sum.utilisation.map_or(format!("{macs} MACs"), |used| format!("{macs} MACs use {} of the array", percent(used)))
    };
    match hotspot.part {
        TimePart::Compute if command.on_cpu() => {
            format!("{} MACs at {:.1} cycles each", scaled(sum.macs), share(sum.mac_cycles as f64, sum.macs as f64))
        }
        TimePart::Compute => usage(),
        TimePart::Padding => format!("{}, since {}", usage(), why_idle(term)),
        TimePart::Streams => format!("the array waits for {}", awaited(term)),
        TimePart::Weights => format!("waits for {} of weights", bytes(sum.weight_bytes)),
        TimePart::Cache => format!("waits for the keys and values of {}", plural(work.in_channels as usize, "token")),
        TimePart::Spill => {
            let moves =
                [("reads", sum.read_bytes), ("writes", sum.write_bytes)].into_iter().filter(|moved| moved.1 > 0);
            let moves: Vec<String> = moves.map(|(verb, moved)| format!("{verb} {}", bytes(moved))).collect();
            format!("{} off chip", moves.join(", "))
        }
        TimePart::Setup => "starting it takes longer than its work".into(),
        TimePart::Host => host_reason(run, command).unwrap_or("it serves a node that runs there").into(),
        TimePart::Reformat => format!("the compiler adds this {} of {} values", sum.op, scaled(work.outputs())),
        TimePart::Vector | TimePart::Outside => format!("{} makes {} values", sum.op, scaled(work.outputs())),
    }
}

/// From the largest term of its cycles, as `explain --node` lists them.
fn why_idle(term: &str) -> &'static str {
    match term {
        "load" | "loading weights" => "weights take longer to load than to use",
        "start-up" | "drain" | "fill and drain" | "latency" | "one block alone" => "the array mostly starts and drains",
        "joining the parts" | "partial sums" => "its sums are made in parts and joined",
        _ => "its shape leaves multipliers idle",
    }
}

fn awaited(term: &str) -> &'static str {
    match term {
        "results" | "SRAM writes" => "its results to be stored",
        "SRAM weights" => "weights from the SRAM",
        "set-up" => "each of its passes to be set up",
        "dilation" => "the scattered inputs of a dilated window",
        _ => "its operands to cross the chip",
    }
}

/// Why the accelerator left a command to its host.
pub(super) fn host_reason<'a>(run: &Run<'a>, command: &Command) -> Option<&'a str> {
    let mut nodes = command.members.iter().filter_map(|member| member.node());
    let (_, reason) = nodes.find_map(|node| run.outcome.program.host_nodes.iter().find(|(id, _)| *id == node))?;
    Some(reason)
}
