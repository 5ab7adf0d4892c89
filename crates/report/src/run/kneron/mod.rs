//! `run --format kneron`: the text of Kneron's `model_fx_report`, a summary and then a tab-separated node table.

mod rows;

use std::collections::BTreeMap;
use std::io::{self, Write};

use npusim_hw::{Content, Kernel};
use npusim_sim::{CommandOutcome, Summary};
use npusim_timing::Program;

use crate::Run;
use crate::number::significant;
use crate::provenance::{VERSION, trust};
use crate::sheet::{io_error, text};
use rows::Backend;

const NODE_COLUMNS: [&str; 8] = ["", "node", "node origin", "type", "bw in", "bw out", "bw weight", "node backend"];
const TIMING_COLUMNS: [&str; 14] = [
    "CFUNC_runtime(ms)",
    "CMD_node_idx",
    "MAC_cycle",
    "MAC_runtime(ms)",
    "PFUNC_runtime(ms)",
    "RDMA_amount(Byte)",
    "RDMA_runtime(ms)",
    "SYNC_runtime(ms)",
    "WDMA_amount(Byte)",
    "WDMA_runtime(ms)",
    "Weight_amount(Byte)",
    "runtime(ms)",
    "in_fmt",
    "out_fmt",
];

pub fn write(run: &Run, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "Summary\n")?;
    write_cells(out, summary(run).into_iter().map(Vec::from))?;
    writeln!(out, "\n{}\n", text(run.profile.name()))?;
    let header = NODE_COLUMNS.into_iter().chain(TIMING_COLUMNS).map(String::from).collect();
    let first_jobs = first_jobs(&run.outcome.program);
    let untimed = || vec!["NaN".to_owned(); TIMING_COLUMNS.len()];
    let lines = rows::of(run).into_iter().enumerate().map(|(index, row)| {
        let (backend, timing) = match row.backend {
            Backend::None => ("None".into(), untimed()),
            Backend::Above => ("↑".into(), Vec::new()),
            // As in Kneron's reports, CPU nodes are listed and not timed.
            Backend::Command(id, name) if run.outcome.program.commands[id].on_host => (name, untimed()),
            Backend::Command(id, name) => {
                let kernel = run.outcome.program.commands[id].works[0].kernel;
                (name, timing(&run.outcome.commands[id], kernel, first_jobs[id]).into())
            }
        };
        let (unit, [bits_in, bits_out, bits_weight]) = (row.unit.into(), row.bits);
        let cells = [index.to_string(), row.node, row.origin, unit, bits_in, bits_out, bits_weight, backend];
        cells.into_iter().chain(timing).collect()
    });
    write_cells(out, [header].into_iter().chain(lines))
}

fn write_cells(out: &mut dyn Write, lines: impl Iterator<Item = Vec<String>>) -> io::Result<()> {
    let mut tsv = csv::WriterBuilder::new().delimiter(b'\t').flexible(true).from_writer(out);
    for cells in lines {
        tsv.write_record(cells.iter().map(|cell| text(cell))).map_err(io_error)?;
    }
    tsv.flush()
}

fn summary(run: &Run) -> Vec<[String; 2]> {
    let (chip, summary) = (run.profile.name(), &run.outcome.summary);
    let mut comments = vec![format!("An estimate {}.", run.made_by())];
    comments.extend((!summary.fits).then(|| format!("It does not fit: {}.", run.overflows())));
    comments.extend(run.lower_bound());
    comments.extend(super::likely::itc_sentence(run).map(|range| format!("The ITC is likely {range}.")));
    comments.extend(trust(run.profile));
    let mut lines = vec![
        [String::new(), "info".into()],
        ["docker_version".into(), format!("npusim {VERSION}")],
        ["comments".into(), comments.join(" ")],
    ];
    for part in ["input", "output", "cpu", "datapath", "weight"] {
        lines.push([format!("{chip}/{part} bitwidth"), run.outcome.program.dtype.to_string()]);
    }
    let mut evaluated = |key: &str, value| lines.push([format!("{chip}/ip_eval/{key}"), value]);
    // Kneron's FPS leaves the CPU out, so it has none where the CPU does everything.
    evaluated("fps", if summary.itc_ms > 0.0 { general(1e3 / summary.itc_ms) } else { "N/A".into() });
    evaluated("ITC(ms)", format!("{} ms", general(summary.itc_ms)));
    evaluated("C(GOPs)", general(summary.macs as f64));
    evaluated("RV(mb)", general(summary.read_bytes as f64 / 1e6));
    evaluated("WV(mb)", general(summary.write_bytes as f64 / 1e6));
    let hierarchy = &run.profile.chip().hierarchy;
    let (store, sram) = (hierarchy.activation_store(), hierarchy.sram());
    let weights = (Content::Weights, run.outcome.program.weight_store, sram);
    for (channel, (content, from, to)) in [
        ("RDMA", (Content::Activations, store, sram)),
        ("WDMA", (Content::Activations, sram, store)),
        ("GETW", weights),
    ] {
        let rate = run.profile.rates().route_gb_per_s(hierarchy.route(content, from, to).links);
        if rate.is_finite() {
            evaluated(&format!("{channel} bandwidth GB/s"), general(rate));
        }
    }
    evaluated("cpu_node", cpu_nodes(summary));
    // The files that the toolchain would write, and npusim does not.
    let files = ["bie", "onnx", "nef"].map(|file| format!("{chip}/{file}"));
    let files = files.into_iter().chain(["gen fx model report".into(), "gen fx model json".into()]);
    lines.extend(files.map(|key| [key, "N/A".into()]));
    lines
}

/// `Op: name, name//Op: name`
fn cpu_nodes(summary: &Summary) -> String {
    let mut by_operator: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    summary.host_nodes.iter().for_each(|node| by_operator.entry(&node.op).or_default().push(&node.name));
    let groups: Vec<String> = by_operator.iter().map(|(op, names)| format!("{op}: {}", names.join(", "))).collect();
    if groups.is_empty() { "N/A".into() } else { groups.join("//") }
}

/// Each command's place in the stream, in which every tile counts.
fn first_jobs(program: &Program) -> Vec<u64> {
    let (mut first, mut before) = (Vec::with_capacity(program.commands.len()), 0u64);
    for chain in &program.chains {
        let commands = chain.commands.len() as u64;
        first.extend((0..commands).map(|place| before.saturating_add(place)));
        before = before.saturating_add(chain.tiles.saturating_mul(commands));
    }
    first
}

fn timing(command: &CommandOutcome, kernel: Kernel, first_job: u64) -> [String; TIMING_COLUMNS.len()] {
    // PFUNC is Kneron's pooling and layout unit, and CFUNC its arithmetic.
    let on_pfunc =
        matches!(kernel, Kernel::Pool | Kernel::Copy | Kernel::Resize | Kernel::Transpose | Kernel::Reformat);
    let (cfunc_ms, pfunc_ms) = if on_pfunc { (0.0, command.compute_ms) } else { (command.compute_ms, 0.0) };
    let ms = |value: f64| without_trailing_zeros(&format!("{value:.6}"));
    let layout = |name: &str| if name.is_empty() { "NaN".into() } else { name.to_owned() };
    [
        ms(cfunc_ms),
        first_job.to_string(),
        command.mac_cycles.to_string(),
        ms(command.compute_ms),
        ms(pfunc_ms),
        command.read_bytes.to_string(),
        ms(command.read_ms),
        ms(command.time.setup_ms),
        command.write_bytes.to_string(),
        ms(command.write_ms),
        command.weight_bytes.to_string(),
        ms(command.runtime_ms),
        layout(&command.in_layout),
        layout(&command.out_layout),
    ]
}

/// Six significant digits, with an exponent from a million up, as C's `%g` has it.
fn general(value: f64) -> String {
    match format!("{value:.5e}").split_once('e') {
        Some((digits, exponent)) if value >= 1e6 => format!("{}e+{exponent:0>2}", without_trailing_zeros(digits)),
        _ => without_trailing_zeros(&significant(value, 6)),
    }
}

fn without_trailing_zeros(number: &str) -> String {
    if number.contains('.') { number.trim_end_matches('0').trim_end_matches('.') } else { number }.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_written_as_printf_would() {
        let values = [301_422_848.0, 1.5e6, 671.398_8, 0.517_76, 1200.0, 0.0];
        assert_eq!(values.map(general), ["3.01423e+08", "1.5e+06", "671.399", "0.51776", "1200", "0"]);
    }
}
