//! One model on several chips, a row for each. Every writer takes at least one run.

use std::io::{self, Write};

use npusim_sim::Llm;
use serde_json::{Value, json};

use crate::Run;
use crate::json::stamped;
use crate::number::{bytes, percent, significant};
use crate::provenance::{self, evidence_kind, extrapolation, scope};
use crate::run::{json::overview, language, likely, reported};
use crate::sheet::{self, Column, optional, text};
use crate::table::{Table, fields, paragraph};
use crate::text::{plural, safe, shorten};

fn made_by(runs: &[Run]) -> String {
    provenance::made_by(&runs[0].source(), &runs[0].settings.arguments(runs.iter().map(|run| run.profile)))
}

/// With `is_brief`, the table is a first look that fits one screen, and points to the caveats.
pub fn write_table(runs: &[Run], is_brief: bool, out: &mut dyn Write) -> io::Result<()> {
    paragraph(out, &format!("{} on {} chips", runs[0].source(), runs.len()))?;
    runs[0]
        .uncounted()
        .iter()
        .try_for_each(|why| paragraph(out, &format!("Each takes at least this long, since {why}.")))?;
    let speeds = match runs[0].generation() {
        Some(generation) => {
            paragraph(
                out,
                &format!("First is the time to the first token, on {}.", language::prompt(&generation.figures)),
            )?;
            [">First", ">Tokens/s", ">Likely"]
        }
        None => [">FPS", ">ms", ">Likely ms"],
    };
    let mut table =
        Table::new(["Chip", "Type", "Fits"].into_iter().chain(speeds).chain([">Host", ">Peak RAM", "Evidence"]));
    for run in runs {
        let summary = &run.outcome.summary;
        let (first, second, range) = match run.generation() {
            Some(it) => (
                language::time(summary.latency_ms),
                significant(it.figures.decode_tokens_per_s(), 3),
                language::decode_range(it),
            ),
            None => (
                if summary.latency_ms > 0.0 { significant(summary.fps, 3) } else { "any".into() },
                significant(summary.latency_ms, 3),
                summary.likely.map(|it| it.latency_ms),
            ),
        };
        let has_host = run.profile.chip().array.is_some();
        table.row([
            shorten(run.profile.name(), 20),
            run.outcome.program.dtype.to_string(),
            if summary.fits { "yes" } else { "NO" }.into(),
            first,
            second,
            range.map_or("unknown".into(), likely::span),
            if has_host { percent(run.host_share()) } else { "-".into() },
            bytes(summary.peak_activation_bytes),
            evidence_kind(run.profile),
        ]);
    }
    write!(out, "\n{table}")?;
    write_notes(runs, "Does not fit", |run| (!run.outcome.summary.fits).then(|| run.overflows()), out)?;
    // A report that names only a family counts for a plain CPU core; one that names no chip belongs to no row.
    let reported = runs.iter().filter(|run| run.document.chip.is_some() && reported::figures(run).is_some());
    if let Some(run) = reported.min_by_key(|run| run.profile.chip().array.is_some()) {
        reported::write(run, out)?;
    }
    if !is_brief {
        write_notes(runs, "Caveats", caveats, out)?;
    }
    let shared_scope = Some(scope(runs[0].profile)).filter(|first| runs.iter().all(|run| scope(run.profile) == *first));
    if shared_scope.is_none() {
        write_notes(runs, "Beyond the graph", |run| Some(scope(run.profile)), out)?;
    }
    writeln!(out)?;
    paragraph(out, LEGEND)?;
    shared_scope.iter().try_for_each(|scope| paragraph(out, scope))?;
    let too_large_in_float = |run: &Run| !run.outcome.summary.fits && run.outcome.program.dtype.is_float();
    if runs.iter().any(too_large_in_float) {
        writeln!(out, "To see whether the model would fit once quantised, add --dtype int8.")?;
    }
    let more = if is_brief {
        " and caveats, give it as --profile. --all-chips adds the other parts"
    } else {
        ", give it alone as --profile"
    };
    writeln!(out, "For one chip's nodes{more}.")?;
    writeln!(out, "{}", safe(&made_by(runs)))
}

const LEGEND: &str = "Four times in five, a board or the vendor's evaluator gives a time in the likely range. Host is \
    the share of time in nodes that the accelerator leaves to its CPU.";

/// A titled list of the chips that have a note; nothing if none has.
fn write_notes(runs: &[Run], title: &str, note: fn(&Run) -> Option<String>, out: &mut dyn Write) -> io::Result<()> {
    let notes: Vec<_> = runs.iter().filter_map(|run| Some((format!("  {}", run.profile.name()), note(run)?))).collect();
    if notes.is_empty() {
        return Ok(());
    }
    writeln!(out, "\n{title}")?;
    fields(out, &notes)
}

fn caveats(run: &Run) -> Option<String> {
    let evidence = run.profile.about().evidence.as_ref()?;
    let wide = run.outcome.summary.likely.and_then(likely::reason).map(|why| format!("The range is wide: {why}."));
    let caveats: Vec<String> =
        evidence.caveat.clone().into_iter().chain(extrapolation(run.profile)).chain(wide).collect();
    let cases = plural(evidence.cases as usize, "case");
    (!caveats.is_empty()).then(|| format!("{cases} ({}). {}", evidence.source, caveats.join(" ")))
}

/// Each entry of `runs` is that chip's own `run --format json`, without `commands`.
pub fn write_json(runs: &[Run], out: &mut dyn Write) -> io::Result<()> {
    let whole = stamped(json!({
        "model": runs[0].model,
        "runs": Value::from_iter(runs.iter().map(overview)),
    }));
    crate::json::write(out, &whole)
}

pub fn write_csv(runs: &[Run], out: &mut dyn Write) -> io::Result<()> {
    let columns: [Column<&Run>; _] = [
        ("profile", |run| text(run.profile.name())),
        ("dtype", |run| run.outcome.program.dtype.to_string()),
        ("fits", |run| run.outcome.summary.fits.to_string()),
        ("fps", |run| run.outcome.summary.fps.to_string()),
        ("latency_ms", |run| run.outcome.summary.latency_ms.to_string()),
        ("itc_ms", |run| run.outcome.summary.itc_ms.to_string()),
        ("host_share", |run| run.host_share().to_string()),
        ("utilisation", |run| optional(run.outcome.summary.utilisation)),
        ("stored_weight_bytes", |run| run.outcome.program.stored_weight_bytes.to_string()),
        ("peak_activation_bytes", |run| run.outcome.summary.peak_activation_bytes.to_string()),
        ("evidence", |run| evidence_kind(run.profile)),
        ("leave_one_out_pct", |run| {
            optional(run.profile.about().evidence.as_ref().and_then(|evidence| evidence.leave_one_out_pct))
        }),
        ("extrapolated", |run| extrapolation(run.profile).is_some().to_string()),
        ("sram_used_bytes", |run| run.outcome.summary.sram_used_bytes.to_string()),
        ("likely_low_ms", |run| optional(run.outcome.summary.likely.map(|it| it.latency_ms[0]))),
        ("likely_high_ms", |run| optional(run.outcome.summary.likely.map(|it| it.latency_ms[1]))),
        ("uncounted_nodes", |run| run.outcome.summary.uncounted_nodes.len().to_string()),
        ("inferences_per_s", |run| run.outcome.summary.inferences_per_s().to_string()),
        ("energy_mj", |run| optional(run.outcome.summary.energy_mj())),
        ("power_w", |run| optional(run.outcome.summary.power_w())),
        ("area_mm2", |run| optional(run.outcome.summary.area_mm2())),
    ];
    fn figure(run: &Run, of: fn(&Llm) -> f64) -> String {
        optional(run.generation().map(|generation| of(&generation.figures)))
    }
    let of_language: [Column<&Run>; _] = [
        ("first_token_ms", |run| figure(run, |llm| llm.first_token_ms)),
        ("prefill_tokens_per_s", |run| figure(run, Llm::prefill_tokens_per_s)),
        ("decode_tokens_per_s", |run| figure(run, Llm::decode_tokens_per_s)),
        ("kv_cache_bytes", |run| figure(run, |llm| llm.kv_cache_bytes as f64)),
    ];
    let columns =
        Vec::from_iter(columns.into_iter().chain(of_language.into_iter().filter(|_| runs[0].generation().is_some())));
    sheet::write(out, &columns, runs, &made_by(runs))
}
