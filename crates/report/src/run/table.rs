//! `run --format table`: the answer, then the nodes.

use std::io::{self, Write};

use npusim_explore::CommandOutcome;

use super::answer;
use crate::Run;
use crate::number::{bytes, count, percent};
use crate::provenance::scope;
use crate::table::{Table, fields, paragraph};
use crate::text::{plural, safe, shorten};

const OPERATOR_WIDTH: usize = 16;

pub fn write(run: &Run, out: &mut dyn Write) -> io::Result<()> {
    paragraph(out, &format!("{} on {}", run.source(), run.profile.name()))?;
    writeln!(out)?;
    fields(out, &answer::lines(run))?;
    super::reported::write(run, out)?;
    super::partitions::write(run, out)?;
    write!(out, "\n{}", nodes(run))?;
    // A long table scrolls the answer away.
    writeln!(out, "\nTotal of {}: {}", plural(run.outcome.commands.len(), "command"), answer::speed(run))?;
    paragraph(out, &scope(run.profile))?;
    writeln!(out, "{}", safe(&run.made_by()))
}

fn nodes(run: &Run) -> Table {
    let outcome = run.outcome;
    let slowest_ms = outcome.commands.iter().map(|command| command.runtime_ms).fold(0.0, f64::max);
    // One number of decimals for the column, enough for four digits of the slowest command.
    let decimals = (3.0 - slowest_ms.log10().floor()).clamp(2.0, 6.0) as usize;
    let traffic = |amount: u64| if amount == 0 { "-".into() } else { bytes(amount) };
    let row = |command: &CommandOutcome| {
        [
            command.name.clone(),
            short_operators(&command.op),
            count(command.mac_cycles),
            format!("{:.decimals$}", command.runtime_ms),
            percent(run.frame_share(command.runtime_ms)),
            command.utilisation.map_or("-".into(), |utilisation| format!("{:.0}%", utilisation * 100.0)),
            traffic(command.weight_bytes),
            traffic(command.read_bytes + command.write_bytes),
            command.bound.to_string(),
        ]
    };
    let headings = ["Node", "Op", ">Cycles", ">ms", ">Share", ">Util", ">Weights", ">In+out", "Bound"];
    Table::of_nodes(headings, outcome.commands.iter().map(row).collect())
}

fn short_operators(operators: &str) -> String {
    let abbreviations = [("BatchNormalization", "BN"), ("Normalization", "Norm"), ("Average", "Avg")];
    let used = abbreviations.into_iter().filter(|(word, _)| operators.contains(word));
    let short = used.fold(operators.to_owned(), |text, (word, short)| text.replace(word, short));
    shorten(&short, OPERATOR_WIDTH)
}
