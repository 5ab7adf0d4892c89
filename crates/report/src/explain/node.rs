//! `explain --node` for a terminal: one command's cycles and time, as sums to redo by hand.

use std::io::{self, Write};

use npusim_explain::{Arithmetic, Decision, Tiles};
use npusim_timing::{Flow, Term, Transfer, Work};

use super::reason::host_reason;
use crate::Run;
use crate::number::{count, figure, percent, significant};
use crate::table::{Table, fields, paragraph};
use crate::text::{plural, wrap};

/// Leaves room for a label and a result on the same line.
const SUM_WIDTH: usize = 54;

pub fn write(run: &Run, arithmetic: &Arithmetic, decision: &Decision, out: &mut dyn Write) -> io::Result<()> {
    let (sum, command) = (&run.outcome.commands[arithmetic.command], &run.outcome.program.commands[arithmetic.command]);
    let (time, frame_share) = (us(sum.runtime_ms), percent(run.frame_share(sum.runtime_ms)));
    let place = if command.on_host { "the host of " } else { "" };
    let (name, chip, cycles) = (&sum.name, run.profile.name(), count(sum.mac_cycles));
    paragraph(out, &format!("{name} takes {cycles} cycles and {time} on {place}{chip}, {frame_share} of the frame."))?;

    let mut facts = vec![("Operators", sum.op.clone())];
    facts.extend((!sum.nodes.is_empty()).then(|| ("Nodes", sum.nodes.join(", "))));
    facts.push(("Layer", run.layer(arithmetic.command).line()));
    facts.push(("Work", work(&command.works[0])));
    facts.extend(run.one_item().map(|note| ("", note)));
    facts.extend(host_reason(run, command).map(|reason| ("On the host", reason.into())));
    writeln!(out)?;
    fields(out, &facts)?;
    super::decision::write(run, decision, arithmetic.command, out)?;

    let mut table = Table::new(["Cycles", "", ">"]);
    arithmetic.tiles.iter().for_each(|tiles| tile_rows(&mut table, tiles, sum.tiles > 1));
    table.row(["mac_cycles", if sum.tiles > 1 { "all tiles" } else { "the sum, rounded up" }, &cycles]);
    write!(out, "\n{table}")?;
    transfers(run, arithmetic, out)?;
    times(run, arithmetic, out)?;
    writeln!(out)?;
    paragraph(out, &run.made_by())
}

fn work(work: &Work) -> String {
    let Work { kernel, dtype, rows, cols, in_channels, out_channels, groups, window, stride, .. } = work;
    let mut text = format!("{dtype} {kernel}: {rows} rows x {cols} columns x {out_channels} channels");
    if work.depth() > 1 {
        let from = plural(*in_channels as usize, "input channel");
        text += &format!(", each from {from} x a {}x{} window", window[0], window[1]);
    }
    if *stride != [1, 1] {
        text += &format!(", stride {}x{}", stride[0], stride[1]);
    }
    if *groups > 1 {
        text += &format!(", in {groups} groups");
    }
    if work.macs() > 0 {
        text += &format!("; {} MACs", count(work.macs()));
    }
    text
}

fn tile_rows(table: &mut Table, tiles: &Tiles, is_tiled: bool) {
    if is_tiled {
        let sizes: Vec<String> =
            tiles.sizes.iter().map(|(axis, size, extent)| format!("{size} of the {extent} {axis}")).collect();
        let each = format!(
            "of {}, halo included; each:",
            if sizes.is_empty() { "the whole".into() } else { sizes.join(" x ") }
        );
        wrapped_row(table, plural(tiles.count as usize, "tile"), &each, String::new());
    }
    for term in &tiles.terms {
        let indent = if is_tiled { "  " } else { "" };
        wrapped_row(table, format!("{indent}{}", term.label), &product(term), figure(&format!("{:.2}", term.cycles())));
    }
    if is_tiled {
        let sum = format!("{} x {} (the sum, rounded up)", count(tiles.count), count(tiles.cycles));
        table.row(["  together".into(), sum, count(tiles.count * tiles.cycles)]);
    }
}

/// Factors of one are left out, unless nothing else remains.
fn product(term: &Term) -> String {
    let mut factors: Vec<_> = term.factors.iter().filter(|(_, value)| *value != 1.0).collect();
    if factors.is_empty() {
        factors.extend(term.factors.last());
    }
    // No-break spaces keep each factor on one line.
    let factor =
        |(name, value): &(&str, f64)| format!("{} {name}", figure(&significant(*value, 9))).replace(' ', "\u{a0}");
    factors.into_iter().map(factor).collect::<Vec<_>>().join(" x ")
}

fn transfers(run: &Run, arithmetic: &Arithmetic, out: &mut dyn Write) -> io::Result<()> {
    let (rates, links) = (run.profile.rates(), &run.profile.chip().hierarchy.links);
    let mut table = Table::new(["Transfers", "", ">"]);
    let mut routes: Vec<Transfer> = Vec::new();
    for transfer in run.outcome.program.transfers_of(arithmetic.command).iter().filter(|moved| !moved.links.is_empty())
    {
        match routes.iter_mut().find(|route| (route.flow, route.links) == (transfer.flow, transfer.links)) {
            Some(route) => {
                (route.bytes, route.starts) = (route.bytes + transfer.bytes, route.starts.max(transfer.starts))
            }
            None => routes.push(*transfer),
        }
    }
    routes.sort_by_key(|route| route.flow);
    for &Transfer { flow, links, streams, bytes, starts, prefetch_bytes, .. } in &routes {
        let (gb_per_s, startup_us) = (rates.route_gb_per_s(links), rates.route_startup_us(links));
        let mut text = format!("{} B / {} GB/s", count(bytes as u64), figure(&significant(gb_per_s, 6)));
        if startup_us > 0.0 {
            text += &format!(" + {} x {startup_us} µs", count(starts as u64));
        }
        text += if streams { ", during compute" } else { ", while the engine waits" };
        if prefetch_bytes > 0.0 {
            text += &format!("; up to {} B may come earlier", count(prefetch_bytes as u64));
        }
        let name = match flow {
            Flow::Read => "read",
            Flow::Write => "write",
            Flow::Weights => "weights",
        };
        wrapped_row(&mut table, name.into(), &text, us(bytes / gb_per_s / 1e6 + starts * startup_us / 1e3));
    }
    for (index, link) in links.iter().enumerate() {
        let users = || routes.iter().filter(|route| route.links.contains(index));
        let (bytes, gb_per_s) = (users().map(|route| route.bytes).sum::<f64>(), rates.gb_per_s(index));
        if users().count() > 1 {
            let text =
                format!("{} B / {} GB/s, which these share", count(bytes as u64), figure(&significant(gb_per_s, 6)));
            table.row([link.name.clone(), text, us(bytes / gb_per_s / 1e6)]);
        }
    }
    if routes.is_empty() { Ok(()) } else { write!(out, "\n{table}") }
}

fn times(run: &Run, arithmetic: &Arithmetic, out: &mut dyn Write) -> io::Result<()> {
    let sum = &run.outcome.commands[arithmetic.command];
    let at_clock = |cycles: u64| format!("{} cycles / {} MHz", count(cycles), arithmetic.clock_mhz);
    let setup_ms = arithmetic.setup_cycles as f64 / arithmetic.clock_mhz / 1e3;
    let dispatch_ms = arithmetic.dispatch_us / 1e3;
    let waiting_ms = sum.runtime_ms - dispatch_ms - setup_ms - sum.compute_ms - sum.time.weights_ms;
    let on_host = run.outcome.program.commands[arithmetic.command].on_host;
    let parts = [
        ("dispatch", "starting the accelerator".into(), dispatch_ms),
        (if on_host { "hand-over" } else { "set-up" }, at_clock(arithmetic.setup_cycles), setup_ms),
        ("compute", at_clock(sum.mac_cycles), sum.compute_ms),
        ("activations", "the part of reads and writes that compute does not hide".into(), waiting_ms),
        ("weights", "the part of their fetch that nothing hides".into(), sum.time.weights_ms),
    ];
    let mut table = Table::new(["Time", "", ">"]);
    for (name, text, time_ms) in parts.into_iter().filter(|part| part.2 > sum.runtime_ms * 1e-9) {
        table.row([name.into(), text, us(time_ms)]);
    }
    table.row(["runtime", "", &us(sum.runtime_ms)]);
    write!(out, "\n{table}")
}

/// A row whose middle cell takes as many lines as it needs, with the result on the last.
fn wrapped_row(table: &mut Table, mut label: String, text: &str, mut result: String) {
    let lines = wrap(text, SUM_WIDTH);
    for (index, line) in lines.iter().enumerate() {
        let result = if index + 1 == lines.len() { std::mem::take(&mut result) } else { String::new() };
        table.row([std::mem::take(&mut label), line.replace('\u{a0}', " "), result]);
    }
}

fn us(milliseconds: f64) -> String {
    format!("{} µs", figure(&format!("{:.3}", milliseconds * 1e3)))
}
