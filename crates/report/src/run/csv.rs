//! `run --format csv`: a row per command, with the JSON's names.

use std::io::{self, Write};

use npusim_sim::CommandOutcome;

use crate::Run;
use crate::layer::{Layer, sizes};
use crate::sheet::{self, Column, optional, text};

type Row<'a> = (&'a CommandOutcome, bool, Layer<'a>);

pub fn write(run: &Run, out: &mut dyn Write) -> io::Result<()> {
    let columns: [Column<Row>; _] = [
        ("name", |(command, ..)| text(&command.name)),
        ("op", |(command, ..)| text(&command.op)),
        ("nodes", |(command, ..)| text(&command.nodes.join(" "))),
        ("on_host", |(_, on_host, _)| on_host.to_string()),
        ("tiles", |(command, ..)| command.tiles.to_string()),
        ("macs", |(command, ..)| command.macs.to_string()),
        ("mac_cycles", |(command, ..)| command.mac_cycles.to_string()),
        ("compute_ms", |(command, ..)| command.compute_ms.to_string()),
        ("dma_ms", |(command, ..)| command.dma_ms().to_string()),
        ("runtime_ms", |(command, ..)| command.runtime_ms.to_string()),
        ("bound", |(command, ..)| command.bound.to_string()),
        ("utilisation", |(command, ..)| optional(command.utilisation)),
        ("weight_bytes", |(command, ..)| command.weight_bytes.to_string()),
        ("read_bytes", |(command, ..)| command.read_bytes.to_string()),
        ("write_bytes", |(command, ..)| command.write_bytes.to_string()),
        ("in_layout", |(command, ..)| text(&command.in_layout)),
        ("out_layout", |(command, ..)| text(&command.out_layout)),
        ("cause", |(command, ..)| command.cause().to_string()),
        ("kind", |(.., layer)| layer.kind.into()),
        ("kernel", |(.., layer)| optional(layer.kernel.map(|pair| sizes(&pair)))),
        ("stride", |(.., layer)| optional(layer.stride.map(|pair| sizes(&pair)))),
        ("dilation", |(.., layer)| optional(layer.dilation.map(|pair| sizes(&pair)))),
        ("input_shapes", |(.., layer)| {
            layer.input_shapes.iter().map(|shape| sizes(shape)).collect::<Vec<_>>().join(" ")
        }),
        ("output_shape", |(.., layer)| sizes(layer.output_shape)),
    ];
    let row = |(place, command): (usize, _)| (command, run.outcome.program.commands[place].on_host, run.layer(place));
    sheet::write(out, &columns, run.outcome.commands.iter().enumerate().map(row), &run.made_by())
}
