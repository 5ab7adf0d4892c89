//! `run --format table`: the answer, then the nodes.

use std::io::{self, Write};

use npusim_sim::Row;

use super::answer;
use crate::Run;
use crate::number::{bytes, count, percent};
use crate::provenance::scope;
use crate::table::{NodeRow, Table, fields, paragraph};
use crate::text::{plural, safe, shorten};

const OPERATOR_WIDTH: usize = 16;
const FOLDED: &str = "A row with xN stands for N commands that are alike, and has their sums.";

pub fn write(run: &Run, out: &mut dyn Write) -> io::Result<()> {
    paragraph(out, &format!("{} on {}", run.source(), run.profile.name()))?;
    writeln!(out)?;
    fields(out, &answer::lines(run))?;
    super::reported::write(run, out)?;
    super::partitions::write(run, out)?;
    match run.decode() {
        Some(decode) => write!(out, "\n{}\n{}\n{FOLDED}", nodes(run, "Prefill"), nodes(&decode, "Decode"))?,
        None => write!(out, "\n{}", nodes(run, "Node"))?,
    }
    // A long table scrolls the answer away.
    writeln!(out, "\nTotal of {}: {}", plural(run.outcome.commands.len(), "command"), answer::speed(run))?;
    paragraph(out, &scope(run.profile))?;
    writeln!(out, "{}", safe(&run.made_by()))
}

fn nodes(run: &Run, title: &str) -> Table {
    let rows = run.outcome.rows(run.graph);
    let slowest_ms = rows.iter().map(|row| row.runtime_ms).fold(0.0, f64::max);
    // One number of decimals for the column, enough for four digits of the slowest command.
    let decimals = (3.0 - slowest_ms.log10().floor()).clamp(2.0, 6.0) as usize;
    let describe = |row: Row| {
        let (command, times) = (&run.outcome.commands[row.command], row.count as u64);
        let traffic = |amount: u64| if amount == 0 { "-".into() } else { bytes(amount * times) };
        let cells = vec![
            command.name.clone(),
            short_operators(&command.op),
            count(command.mac_cycles * times),
            format!("{:.decimals$}", row.runtime_ms),
            percent(run.frame_share(row.runtime_ms)),
            command.utilisation.map_or("-".into(), |utilisation| format!("{:.0}%", utilisation * 100.0)),
            traffic(command.weight_bytes),
            traffic(command.read_bytes + command.write_bytes),
            command.cause().to_string(),
        ];
        NodeRow { cells, count: row.count, details: vec![run.layer(row.command).line()] }
    };
    let headings = [title, "Op", ">Cycles", ">ms", ">Share", ">Util", ">Weights", ">In+out", "Cause"];
    Table::of_nodes(&headings, rows.into_iter().map(describe).collect())
}

fn short_operators(operators: &str) -> String {
    let abbreviations =
        [("BatchNormalization", "BN"), ("Normalization", "Norm"), ("Average", "Avg"), ("Embedding", "")];
    let used = abbreviations.into_iter().filter(|(word, _)| operators.contains(word));
    let short = used.fold(operators.to_owned(), |text, (word, short)| text.replace(word, short));
    shorten(&short, OPERATOR_WIDTH)
}
