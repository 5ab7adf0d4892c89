//! `compare` for a terminal: the totals, then the commands that differ most.

use std::collections::BTreeMap;
use std::io::{self, Write};

use npusim_ir::read::VendorCommand;
use npusim_vendor::compare::{Comparison, Difference, EpochKind, Measure, Mismatch, Pair, Unmatched};
use serde_json::Value;

use super::{Change, changes, layers};
use crate::Run;
use crate::number::{count, signed_percent, significant};
use crate::provenance::value_text;
use crate::table::{NodeRow, Table, paragraph};
use crate::text::{plural, shorten_node};

const NAME_WIDTH: usize = 34;
const UNMATCHED_NAME_WIDTH: usize = 44;
/// Rows of each list, unless all are asked for.
const SHOWN: usize = 15;

pub fn write_table(run: &Run, comparison: &Comparison<'_>, all: bool, out: &mut dyn Write) -> io::Result<()> {
    let reference = comparison.reference;
    let sides = if reference.run.is_some() { ["Earlier", "Now"] } else { ["Report", "npusim"] };
    let shown = if all { usize::MAX } else { SHOWN };
    paragraph(
        out,
        &format!("{} on {}, against {} ({})", run.model, run.profile.name(), reference.name, reference.format),
    )?;
    run.lower_bound().iter().try_for_each(|line| paragraph(out, line))?;
    if let Some(earlier) = &reference.run {
        write_changes(&changes(run, earlier), out)?;
    }
    let mut totals =
        Table::new(["Total".into(), format!(">{}", sides[0]), format!(">{}", sides[1]), ">Difference".into()]);
    for &total in &comparison.totals {
        let [theirs, ours] = [total.theirs, total.ours].map(|value| figure(total.measure, value));
        totals.row([title(total.measure).into(), theirs, ours, relative(total)]);
    }
    writeln!(out, "\n{totals}")?;
    if comparison.epochs.is_empty() {
        paragraph(out, &match_summary(comparison))?;
    } else {
        write_epochs(&comparison.epochs, out)?;
    }
    write_pairs(run, &comparison.pairs, sides, shown, out)?;
    write_unmatched(&comparison.unmatched, sides, shown, out)?;
    writeln!(out)?;
    run.trust().iter().chain([&run.made_by()]).try_for_each(|note| paragraph(out, note))
}

fn title(measure: Measure) -> &'static str {
    match measure {
        Measure::LatencyMs => "Latency ms",
        Measure::ItcMs => "ITC ms",
        Measure::DecodeTokensPerS => "Then tokens/s",
        Measure::RuntimeMs => "Time",
        Measure::Cycles => "Time in cycles",
        Measure::Macs => "MACs",
        Measure::Macc => "macc",
        Measure::MacCycles => "Cycles",
        Measure::WeightBytes => "Weight B",
        Measure::ActivationBytes => "Activation B",
        Measure::SramUsedBytes => "SRAM used B",
        Measure::ReadBytes => "Read B",
        Measure::WriteBytes => "Write B",
        Measure::Commands => "Commands",
        Measure::HostCommands => "Host commands",
    }
}

fn figure(measure: Measure, value: f64) -> String {
    match measure {
        Measure::LatencyMs | Measure::ItcMs | Measure::DecodeTokensPerS | Measure::RuntimeMs => significant(value, 4),
        _ => count(value as u64),
    }
}

fn relative(difference: Difference) -> String {
    match difference.relative() {
        Some(0.0) => "=".into(),
        Some(share) if share >= 9.0 => format!("{:.0}x", share + 1.0),
        Some(share) => signed_percent(share),
        None => "from 0".into(),
    }
}

fn match_summary(comparison: &Comparison<'_>) -> String {
    let Some(by) = comparison.matched_by else { return "The report names no nodes, so only totals compare.".into() };
    let matched: usize = comparison.pairs.iter().map(|pair| pair.theirs.len()).sum();
    let all = plural(comparison.reference.figures.commands.len(), "command");
    let regrouped = comparison.pairs.iter().filter(|pair| pair.ours.len() != pair.theirs.len()).count();
    let fused = if regrouped > 0 {
        format!(" Fused differently, and so summed: {}.", plural(regrouped, "group"))
    } else {
        String::new()
    };
    format!("Matched by {by}: {} of the {}'s {all}.{fused}", count(matched as u64), comparison.reference.format)
}

fn write_epochs(kinds: &[EpochKind<'_>], out: &mut dyn Write) -> io::Result<()> {
    let mut table = Table::new(["Epochs", ">Report", ">npusim", ">npusim ms"]);
    for &EpochKind { operator, theirs, ours, our_ms } in kinds {
        let kind = operator.map_or("Hardware".into(), |name| format!("Software: {}", shorten_node(name, NAME_WIDTH)));
        let ms = if ours > 0 { significant(our_ms, 3) } else { "-".into() };
        table.row([kind, count(theirs as u64), count(ours as u64), ms]);
    }
    writeln!(out, "{table}")?;
    paragraph(
        out,
        "The report's epochs name no nodes, so they compare by kind. Where ST runs an operator in float, the \
         conversions around it are epochs of their own; npusim counts their time in the operator's.",
    )
}

fn write_pairs(run: &Run, pairs: &[Pair<'_>], sides: [&str; 2], shown: usize, out: &mut dyn Write) -> io::Result<()> {
    let rows: Vec<_> = pairs.iter().map(|pair| (pair, pair.differences())).collect();
    let find = |differences: &[Difference], measure| differences.iter().copied().find(|it| it.measure == measure);
    let is_given = |&measure: &Measure| rows.iter().any(|(_, differences)| find(differences, measure).is_some());
    let measures: Vec<Measure> = Measure::OF_COMMANDS.into_iter().filter(is_given).collect();
    let differs = |(pair, differences): &&(&Pair<'_>, Vec<Difference>)| {
        pair.ours.len() != pair.theirs.len() || differences.iter().any(|it| !it.is_nil())
    };
    let listed: Vec<_> = rows.iter().filter(|row| shown == usize::MAX || differs(row)).collect();
    if listed.is_empty() {
        return if measures.is_empty() { Ok(()) } else { writeln!(out, "None of them differs.") };
    }
    // The first measure has its figures shown; the others only their differences.
    let unit = measures.first().map(|&first| if first == Measure::RuntimeMs { "ms" } else { title(first) });
    let figures = unit.into_iter().flat_map(|unit| sides.map(|side| format!(">{side} {unit}")));
    let differences = measures.iter().map(|&measure| format!(">{}", title(measure).trim_end_matches(" B")));
    let headings = ["Command, largest difference first".into()].into_iter().chain(figures).chain(differences);
    let (headings, layer_of, mut nodes) = (Vec::from_iter(headings), layers(run), Vec::new());
    for (pair, differences) in listed.iter().take(shown) {
        let cells: Vec<_> = measures.iter().map(|&measure| find(differences, measure)).collect();
        let figures = cells.first().into_iter().flat_map(|first| match first {
            Some(it) => [it.theirs, it.ours].map(|value| figure(it.measure, value)),
            None => ["-", "-"].map(String::from),
        });
        let differences = cells.iter().map(|cell| cell.map_or("-".into(), relative));
        let (name, layer) = layer_of(pair);
        let mut details = Vec::from_iter(layer.map(|layer| layer.line()));
        if pair.theirs.len() + pair.ours.len() > 2 {
            details.push(format!("the sums of {} against {}", plural(pair.theirs.len(), "command"), pair.ours.len()));
        }
        nodes.push(NodeRow {
            cells: [name].into_iter().chain(figures).chain(differences).collect(),
            count: 1,
            details,
        });
    }
    write!(out, "\n{}", Table::of_nodes(&headings, nodes))?;
    write_more(listed.len(), shown, out)
}

fn write_unmatched(unmatched: &[Unmatched<'_>], sides: [&str; 2], shown: usize, out: &mut dyn Write) -> io::Result<()> {
    if unmatched.is_empty() {
        return Ok(());
    }
    let mut kinds: BTreeMap<(bool, Mismatch), Vec<&VendorCommand>> = BTreeMap::new();
    unmatched.iter().for_each(|alone| kinds.entry((alone.ours, alone.why)).or_default().push(alone.command));
    // Every kind gets its share of the rows, so that a long one hides no other.
    let shown_of_kind = (shown / kinds.len()).max(1);
    let mut table = Table::new(["Not matched", "Only in", ">ms", "Why"]);
    for ((ours, why), mut commands) in kinds {
        commands.sort_by(|a, b| b.runtime_ms.unwrap_or(0.0).total_cmp(&a.runtime_ms.unwrap_or(0.0)));
        let (listed, rest) =
            commands.split_at(if commands.len() - 1 <= shown_of_kind { commands.len() } else { shown_of_kind });
        let mut row = |name: String, commands: &[&VendorCommand]| {
            let ms = commands.iter().filter_map(|command| command.runtime_ms).reduce(|sum, ms| sum + ms);
            let side = sides[usize::from(ours)].to_lowercase();
            table.row([name, side, ms.map_or("-".into(), |ms| significant(ms, 3)), reason(why).into()]);
        };
        listed.iter().for_each(|command| row(shorten_node(&command.name, UNMATCHED_NAME_WIDTH), &[command]));
        if !rest.is_empty() {
            row(format!("and {} more (--all)", rest.len()), rest);
        }
    }
    write!(out, "\n{table}")
}

fn reason(why: Mismatch) -> &'static str {
    match why {
        Mismatch::UnknownNode => "no such command on the other side",
        Mismatch::Free => "needs no command in this run",
        Mismatch::Rescale => "a rescale that the compiler added",
        Mismatch::Reformat => "a reformat that the compiler added",
        Mismatch::BnSep => "known difference: bn_sep",
    }
}

fn write_more(rows: usize, shown: usize, out: &mut dyn Write) -> io::Result<()> {
    if rows > shown { writeln!(out, "and {} more; --all lists them", rows - shown) } else { Ok(()) }
}

fn write_changes(changes: &[Change], out: &mut dyn Write) -> io::Result<()> {
    if changes.is_empty() {
        return paragraph(out, "No setting changed, so any difference comes from an edit to the model or the profile.");
    }
    let text = |value: &Value| match value {
        Value::Null => "not given".into(),
        Value::Array(items) => items.iter().map(value_text).collect::<Vec<_>>().join(", "),
        value => value_text(value),
    };
    let mut table = Table::new(["Changed setting", "Earlier", "Now"]);
    changes.iter().for_each(|change| table.row([change.name.clone(), text(&change.earlier), text(&change.now)]));
    write!(out, "\n{table}")
}
