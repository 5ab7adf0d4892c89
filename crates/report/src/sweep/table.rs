//! A sweep for the terminal: every row of a small one, and the front of a large one.

use std::collections::BTreeMap;
use std::io::{self, Write};

use npusim_sweep::{Measure, Metric, Results, Setting};

use super::SweepReport;
use crate::number::{count, percent, significant};
use crate::provenance::VERSION;
use crate::table::{Table, WIDTH, fields, labelled, paragraph};
use crate::text::{plural, safe, shorten};

/// More rows than this are for a file.
const MAX_ROWS: usize = 64;
const MAX_REASONS: usize = 4;
const NAME_WIDTH: usize = 28;
const REASON_WIDTH: usize = 32;

pub fn write_table(report: &SweepReport, out: &mut dyn Write) -> io::Result<()> {
    let results = &report.results;
    let front = results.front_in_order();
    fields(out, &summary(report, front.len()))?;
    let (rows, remark) = choose_rows(results, &front);
    if !rows.is_empty() {
        let whole = grid(results, &rows, |key| key).to_string();
        let is_narrow = whole.lines().all(|line| line.chars().count() <= WIDTH);
        write!(
            out,
            "\n{}",
            if is_narrow { whole } else { grid(results, &rows, |key| brief(results, key)).to_string() }
        )?;
    }
    remark.iter().try_for_each(|remark| paragraph(out, remark))?;
    if let (Some(best), Some(objective)) = (results.best(), results.objectives.first()) {
        writeln!(out, "\nTo see the point with the best {}:", safe(&objective.column))?;
        report.commands(best).iter().try_for_each(|command| writeln!(out, "  {}", safe(command)))?;
    }
    writeln!(out)?;
    report.notes().iter().try_for_each(|note| paragraph(out, note))?;
    writeln!(out, "Made by npusim {VERSION}.")
}

pub(crate) fn summary(report: &SweepReport, on_front: usize) -> Vec<(&str, String)> {
    let results = &report.results;
    let stopped = if report.record.interrupted { " before the sweep was stopped" } else { "" };
    let points =
        format!("{}{stopped}, {} on the front (*)", count(report.record.rows_judged as u64), count(on_front as u64));
    let mut lines = vec![("points", points)];
    let fixed = results.settings.iter().filter(|setting| setting.levels.len() == 1);
    lines.extend(fixed.map(|setting| (setting.name.as_str(), setting.levels[0].to_string())));
    lines.extend((!report.record.arguments.is_empty()).then(|| ("with", report.record.arguments.clone())));
    lines.extend(labelled("linked", report.record.links.clone()));
    let objectives: Vec<String> = results.objectives.iter().map(ToString::to_string).collect();
    lines.push(("objectives", objectives.join(", ")));
    let constraints: Vec<String> = results.constraints.iter().map(ToString::to_string).collect();
    lines.extend((!constraints.is_empty()).then(|| ("where", constraints.join(", "))));

    let mut tally: BTreeMap<&str, usize> = BTreeMap::new();
    (0..results.len()).filter_map(|row| results.reason(row)).for_each(|reason| *tally.entry(reason).or_default() += 1);
    let mut reasons: Vec<(&str, usize)> = tally.into_iter().collect();
    reasons.sort_by_key(|&(_, rows)| std::cmp::Reverse(rows));
    let others: usize = reasons.iter().skip(MAX_REASONS).map(|(_, rows)| rows).sum();
    let listed = reasons.into_iter().take(MAX_REASONS).chain((others > 0).then_some(("other reasons", others)));
    lines.extend(labelled("infeasible", listed.map(|(reason, rows)| format!("{}: {reason}", plural(rows, "point")))));
    lines
}

/// The rows to show, and what to say if they are not all.
fn choose_rows(results: &Results, front: &[usize]) -> (Vec<usize>, Option<String>) {
    let all = "--output FILE.csv writes every row";
    match front.len() {
        on_front if on_front < results.len() && results.len() <= MAX_ROWS => ((0..results.len()).collect(), None),
        on_front if on_front == results.len() && on_front <= MAX_ROWS => (front.into(), None),
        0 => (Vec::new(), Some(format!("No point is feasible; {all}."))),
        1..=MAX_ROWS => (front.into(), Some(format!("This is the front alone; {all}."))),
        on_front => (
            (0..MAX_ROWS).map(|place| front[place * (on_front - 1) / (MAX_ROWS - 1)]).collect(),
            Some(format!("These are {MAX_ROWS} points spread over the front. --where narrows it; {all}.")),
        ),
    }
}

/// A key without its table, if no other column would then read the same.
fn brief<'a>(results: &Results, key: &'a str) -> &'a str {
    let rest = key.split_once('.').map_or(key, |(_, rest)| rest);
    if results.settings.iter().filter(|setting| setting.name.ends_with(rest)).count() == 1 { rest } else { key }
}

fn grid<'a>(results: &'a Results, rows: &[usize], label: impl Fn(&'a str) -> &'a str) -> Table {
    let settings: Vec<&Setting> = results.settings.iter().filter(|setting| setting.levels.len() > 1).collect();
    let measures: Vec<&Measure> =
        results.measures.iter().filter(|measure| is_shown(results, rows, measure.metric)).collect();
    let has_reasons = rows.iter().any(|&row| results.reason(row).is_some());
    let align = |setting: &Setting| if setting.is_numeric() { ">" } else { "" };
    let mut headings = vec![String::new()];
    headings.extend(settings.iter().map(|setting| format!("{}{}", align(setting), label(&setting.name))));
    headings.extend(measures.iter().map(|measure| format!(">{}", heading(measure.metric))));
    headings.extend(has_reasons.then(|| "infeasible".into()));
    let mut table = Table::new(headings);
    for &row in rows {
        let mut cells = vec![if results.pareto[row] { "*" } else { "" }.to_owned()];
        cells.extend(settings.iter().map(|setting| shorten(&setting.level(row).to_string(), NAME_WIDTH)));
        cells.extend(measures.iter().map(|measure| figure(measure, row)));
        // The summary above has the whole text.
        cells.extend(
            results.reason(row).map(|reason| shorten(reason.split(": ").next().unwrap_or(reason), REASON_WIDTH)),
        );
        table.row(cells);
    }
    table
}

/// Some columns make way for the others, unless a goal names them.
fn is_shown(results: &Results, rows: &[usize], metric: Metric) -> bool {
    let has = |metric, row| results.measures.iter().any(|it| it.metric == metric && it.value(row).is_some());
    let is_of_language = rows.iter().any(|&row| has(Metric::FirstTokenMs, row))
        && rows.iter().all(|&row| has(Metric::FirstTokenMs, row) || !has(Metric::LatencyMs, row));
    let makes_way = match metric {
        Metric::ItcMs | Metric::PeakActivationBytes | Metric::PrefillTokensPerS | Metric::KvCacheBytes => true,
        Metric::LatencyMs | Metric::Fps | Metric::DramGbPerS => is_of_language,
        Metric::InferencesPerS => {
            let value = |metric, row| results.measure(metric).and_then(|measure| measure.value(row));
            let differs =
                |row| value(metric, row).zip(value(Metric::Fps, row)).is_some_and(|(a, b)| (a / b - 1.0).abs() > 1e-9);
            is_of_language || !rows.iter().copied().any(differs)
        }
        _ => false,
    };
    !makes_way
        || results.objectives.iter().any(|objective| objective.column == metric.name())
        || results.constraints.iter().any(|constraint| constraint.uses(metric.name()))
}

fn heading(metric: Metric) -> &'static str {
    match metric {
        Metric::LatencyMs => "ms",
        Metric::Fps => "FPS",
        Metric::ItcMs => "ITC ms",
        Metric::PeakTops => "TOPS",
        Metric::Utilisation => "util",
        Metric::DramGbPerS => "DRAM GB/s",
        Metric::PeakActivationBytes => "activation bytes",
        Metric::EnergyMj => "mJ",
        Metric::AreaMm2 => "mm²",
        Metric::PowerW => "W",
        Metric::InferencesPerS => "infer/s",
        Metric::FirstTokenMs => "first ms",
        Metric::PrefillTokensPerS => "prompt tokens/s",
        Metric::DecodeTokensPerS => "tokens/s",
        Metric::KvCacheBytes => "cache bytes",
    }
}

fn figure(measure: &Measure, row: usize) -> String {
    measure.value(row).map_or("-".into(), |value| match measure.metric {
        Metric::Utilisation => percent(value),
        Metric::LatencyMs | Metric::ItcMs => significant(value, 4),
        _ => significant(value, 3),
    })
}
