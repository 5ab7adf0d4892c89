//! `run --format csv`: a row per command, with the JSON's names.

use std::io::{self, Write};

use npusim_sim::CommandOutcome;

use crate::Run;
use crate::sheet::{self, Column, optional, text};

type Row<'a> = (&'a CommandOutcome, bool);

pub fn write(run: &Run, out: &mut dyn Write) -> io::Result<()> {
    let columns: [Column<Row>; _] = [
        ("name", |(command, _)| text(&command.name)),
        ("op", |(command, _)| text(&command.op)),
        ("nodes", |(command, _)| text(&command.nodes.join(" "))),
        ("on_host", |(_, on_host)| on_host.to_string()),
        ("tiles", |(command, _)| command.tiles.to_string()),
        ("macs", |(command, _)| command.macs.to_string()),
        ("mac_cycles", |(command, _)| command.mac_cycles.to_string()),
        ("compute_ms", |(command, _)| command.compute_ms.to_string()),
        ("dma_ms", |(command, _)| command.dma_ms().to_string()),
        ("runtime_ms", |(command, _)| command.runtime_ms.to_string()),
        ("bound", |(command, _)| command.bound.to_string()),
        ("utilisation", |(command, _)| optional(command.utilisation)),
        ("weight_bytes", |(command, _)| command.weight_bytes.to_string()),
        ("read_bytes", |(command, _)| command.read_bytes.to_string()),
        ("write_bytes", |(command, _)| command.write_bytes.to_string()),
        ("in_layout", |(command, _)| text(&command.in_layout)),
        ("out_layout", |(command, _)| text(&command.out_layout)),
    ];
    let on_host = run.outcome.program.commands.iter().map(|command| command.on_host);
    sheet::write(out, &columns, run.outcome.commands.iter().zip(on_host), &run.made_by())
}
