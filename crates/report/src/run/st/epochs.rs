//! Epochs: ST's name for the commands of its NPU, and for those that the NPU leaves to the CPU.

use std::collections::BTreeMap;
use std::io::{self, Write};

use npusim_hw::Vendor;
use npusim_timing::Member;

use super::ruled::{Ruled, name};
use crate::Run;
use crate::number::count;

/// How many epochs of each kind there are; `None` on a chip that does not work in epochs.
pub(crate) fn epoch_counts(run: &Run) -> Option<String> {
    let has_epochs = run.profile.about().vendor == Some(Vendor::St) && run.profile.chip().array.is_some();
    let commands = &run.outcome.program.commands;
    let software = commands.iter().filter(|command| command.on_host).count();
    let [all, hardware, software] = [commands.len(), commands.len() - software, software].map(|n| count(n as u64));
    has_epochs.then(|| format!("{all}, one per command: {hardware} in hardware and {software} in software"))
}

pub(super) fn write(run: &Run, out: &mut dyn Write) -> io::Result<()> {
    let Some(counts) = epoch_counts(run) else { return Ok(()) };
    let program = &run.outcome.program;
    let reasons: BTreeMap<_, _> = program.host_nodes.iter().map(|(node, reason)| (node, reason)).collect();
    let mut table = Ruled::new(&["epoch", "HW/SW", "name", "operators", ">ms", ">external B", "cause", "why software"]);
    for (id, (command, timed)) in program.commands.iter().zip(&run.outcome.commands).enumerate() {
        let reason = command.members.iter().copied().filter_map(Member::node).find_map(|node| reasons.get(&node));
        table.row(&[
            id.to_string(),
            if command.on_host { "SW" } else { "HW" }.into(),
            name(&timed.name),
            name(&timed.op),
            format!("{:.3}", timed.runtime_ms),
            count(timed.read_bytes + timed.write_bytes),
            timed.cause().to_string(),
            reason.map(ToString::to_string).unwrap_or_default(),
        ]);
    }
    table.write(&format!("Epochs ({counts})"), out)
}
