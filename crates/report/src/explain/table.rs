//! `explain` for a terminal: the answer, then the evidence.

use std::io::{self, Write};

use npusim_explain::{Explanation, Hotspot, NEGLIGIBLE};

use super::sentences;
use crate::Run;
use crate::number::{ms, percent};
use crate::run::language;
use crate::run::table::folded_name;
use crate::table::{Table, WIDTH, paragraph};
use crate::text::{safe, shell_word, shorten, wrap};

/// What is left of a line beside a time and a share.
const NODE_WIDTH: usize = WIDTH - 24;

pub fn write(run: &Run, explanation: &Explanation, out: &mut dyn Write) -> io::Result<()> {
    sentences::headline(run, explanation).iter().try_for_each(|line| paragraph(out, line))?;
    let decode = run.decode();
    time(run, if decode.is_some() { "Prefill" } else { "Where the time goes" }, out)?;
    hotspots(run, &explanation.hotspots, "", out)?;
    if let Some(decode) = &decode {
        time(decode, "A step of decode", out)?;
        hotspots(decode, &explanation.decode_hotspots, "--phase decode ", out)?;
    }
    changes(run, explanation, out)?;
    upgrades(run, explanation, out)?;

    writeln!(out, "\nHow sure this is")?;
    match &explanation.range {
        Some(range) => paragraph(out, &sentences::range(range))?,
        None => paragraph(out, "The profile gives no bounds for the values that this result depends on.")?,
    }
    run.trust().iter().try_for_each(|line| paragraph(out, line))?;
    writeln!(out)?;
    paragraph(out, &run.made_by())
}

fn time(run: &Run, title: &str, out: &mut dyn Write) -> io::Result<()> {
    let parts = sentences::time_parts(run);
    if parts.is_empty() {
        return Ok(());
    }
    let mut table = Table::new([title, ">time", ">share", ""]);
    for (part, part_ms) in parts {
        let part_share = percent(run.frame_share(part_ms));
        table.row([part.name(), &ms(part_ms), &part_share, sentences::part_meaning(run, part)]);
    }
    write!(out, "\n{table}")
}

/// `phase` has the options that choose this pass.
fn hotspots(run: &Run, hotspots: &[Hotspot], phase: &str, out: &mut dyn Write) -> io::Result<()> {
    let Some(worst) = hotspots.first() else { return Ok(()) };
    let mut table = Table::new(["Slowest nodes, and why", ">time", ">share"]);
    for hotspot in hotspots {
        let command = &run.outcome.commands[hotspot.command];
        let frame_share = percent(run.frame_share(hotspot.runtime_ms));
        table.row([
            shorten(&folded_name(&command.name, hotspot.count), NODE_WIDTH),
            ms(hotspot.runtime_ms),
            frame_share,
        ]);
        for line in wrap(&sentences::hotspot_reason(run, hotspot), NODE_WIDTH - 2) {
            table.row([&format!("  {}", shorten(&line, NODE_WIDTH - 2)), "", ""]);
        }
    }
    let name = shell_word(&run.outcome.commands[worst.command].name);
    writeln!(out, "\n{table}For the arithmetic, add {phase}--node {}", safe(&name))
}

fn changes(run: &Run, explanation: &Explanation, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "\nChanges to the model, each simulated alone")?;
    if explanation.changes.is_empty() {
        return writeln!(out, "{}", sentences::no_changes(run, explanation));
    }
    for (index, change) in explanation.changes.iter().enumerate() {
        let (title, gain) = (sentences::change_title(change), sentences::gain(run, &change.prediction));
        paragraph(out, &format!("{}. {title}: {gain}", index + 1))?;
        for line in wrap(&safe(&sentences::change_detail(run, change)), WIDTH - 3) {
            writeln!(out, "   {line}")?;
        }
        // On one line however long, so that it can be pasted.
        if let Some(options) = sentences::change_options(change) {
            writeln!(out, "   {}", safe(&options))?;
        }
    }
    Ok(())
}

fn upgrades(run: &Run, explanation: &Explanation, out: &mut dyn Write) -> io::Result<()> {
    if explanation.upgrades.is_empty() {
        return writeln!(out, "\nDoubling no resource of the chip gains {:.0}%.", NEGLIGIBLE * 100.0);
    }
    let [first, second] = if run.generation().is_some() { [">first token", ">then"] } else { [">time", ">speed"] };
    let mut table = Table::new(["Doubling the chip's", first, second, "to reproduce"]);
    for upgrade in &explanation.upgrades {
        let prediction = &upgrade.prediction;
        let fit = if sentences::makes_fit(run, prediction) { " (then it fits)" } else { "" };
        let name = format!("{}{fit}", sentences::resource(upgrade));
        let speedup = sentences::speedup(prediction);
        let mut cells = match sentences::decoding(prediction) {
            Some(decode) => [name, format!("{} ({speedup})", language::time(prediction.latency_ms)), decode],
            None => [name, ms(prediction.latency_ms), speedup],
        };
        for setting in upgrade.settings.chunks(1) {
            table.row(std::mem::take(&mut cells).into_iter().chain([sentences::set_options(setting)]));
        }
    }
    write!(out, "\n{table}")
}
