//! `validate`: each case's error, and each profile's.

use std::io::{self, Write};

use npusim_fit::{Case, Errors, Score, Suite, Trial};
use serde_json::{Value, json};

use crate::json::stamped;
use crate::number::{percent, signed_percent, significant};
use crate::provenance::made_by;
use crate::sheet::{self, Column, optional, text};
use crate::table::{Table, paragraph};
use crate::text::{plural, shorten};

const CASE_WIDTH: usize = 46;

/// A suite, with the options that it was run with.
#[derive(Clone, Copy)]
pub struct Validation<'a> {
    pub suite: &'a Suite,
    pub arguments: &'a str,
}

pub fn write_table(validation: Validation<'_>, out: &mut dyn Write) -> io::Result<()> {
    let suite = validation.suite;
    let scores = suite.scores();
    if !suite.trials.is_empty() {
        writeln!(out, "{}\n{}", case_table(suite), score_table(&scores))?;
    }
    let mut notes = Vec::new();
    if scores.iter().any(|score| score.fitted_cases > 0) {
        notes.push(
            "Errors on fitted cases flatter, since the profile was tuned to those very figures. For a new model, go \
             by the error when a family is left out of the fit, which --leave-out works out anew."
                .to_owned(),
        );
    }
    if suite.trials.iter().any(|trial| !trial.case.scored) {
        notes.push("Context cases are shown, and not counted.".into());
    }
    notes.extend(missing_note(suite));
    notes.push(made_by(&suite.name, validation.arguments));
    notes.iter().try_for_each(|note| paragraph(out, note))
}

fn case_table(suite: &Suite) -> Table {
    let has_left_out = suite.trials.iter().any(|trial| trial.left_out_ms.is_some());
    let error_heading = if has_left_out { ">Error, left out" } else { ">Error" };
    let mut table = Table::new(["Profile", "Model", ">Reference ms", ">npusim ms", error_heading, "Note"]);
    for trial in &suite.trials {
        let notes = [
            (!trial.case.scored, "context"),
            (trial.fitted && trial.left_out_ms.is_none(), "fitted"),
            (!trial.fits_memory, "does not fit"),
        ];
        let notes: Vec<&str> = notes.into_iter().filter_map(|(holds, note)| holds.then_some(note)).collect();
        let shown_ms = trial.left_out_ms.unwrap_or(trial.predicted_ms);
        table.row([
            trial.profile.name().into(),
            case_label(trial),
            significant(trial.case.reference_ms, 4),
            significant(shown_ms, 4),
            signed_percent(shown_ms / trial.case.reference_ms - 1.0),
            notes.join(", "),
        ]);
    }
    table
}

/// The model's file name and the row's options.
pub(crate) fn case_label(trial: &Trial) -> String {
    let name = trial.case.model.rsplit(['/', '\\']).next().unwrap_or_default();
    shorten(format!("{name} {}", trial.case.args).trim_end(), CASE_WIDTH)
}

fn score_table(scores: &[Score<'_>]) -> Table {
    let headings =
        ["Profile", ">Cases", ">Families", ">Fitted", ">Mean error", ">Worst", ">In range", "Error when left out"];
    let mut table = Table::new(headings);
    for score in scores {
        let figure = |of: fn(Errors) -> f64| score.errors.map_or("-".into(), |errors| percent(of(errors) / 100.0));
        let recorded = score.evidence.map_or("none: no evidence".into(), |evidence| {
            match (evidence.leave_one_out_pct, evidence.unseen_error_pct) {
                (Some(pct), _) => format!("{} as recorded", percent(pct / 100.0)),
                (None, Some(pct)) => format!("{} on unseen networks", percent(pct / 100.0)),
                (None, None) => "none: too few cases".into(),
            }
        });
        table.row([
            score.profile.into(),
            score.errors.map_or(0, |errors| errors.cases).to_string(),
            score.errors.map_or(0, |errors| errors.families).to_string(),
            score.fitted_cases.to_string(),
            figure(|errors| errors.mean_pct),
            figure(|errors| errors.worst_pct),
            score.cases_in_range.map_or("-".into(), |cases| cases.to_string()),
            score.left_out.map_or(recorded, |errors| percent(errors.mean_pct / 100.0)),
        ]);
    }
    table
}

/// How many rows were left out for want of their model, and how to run them.
pub fn missing_note(suite: &Suite) -> Option<String> {
    (!suite.missing.is_empty()).then(|| {
        format!(
            "Not run: {} whose model is not here. `npusim validate --format csv` says where each is published; add \
             --models FOLDER. In a clone of npusim, `--models cases` has those of the bundled profiles.",
            plural(suite.missing.len(), "case")
        )
    })
}

pub fn write_json(validation: Validation<'_>, out: &mut dyn Write) -> io::Result<()> {
    let suite = validation.suite;
    let case = |trial: &Trial| {
        json!({
            "row": trial.case.line,
            "profile": trial.profile.name(),
            "model": trial.case.model,
            "args": trial.case.args,
            "metric": trial.case.metric.to_string(),
            "reference_ms": trial.case.reference_ms,
            "predicted_ms": trial.predicted_ms,
            "error_pct": trial.error_pct(),
            "scored": trial.case.scored,
            "fitted": trial.fitted,
            "fits": trial.fits_memory,
            "source": trial.case.source,
            "family": trial.case.family,
            "likely_ms": trial.likely_ms,
            "left_out_ms": trial.left_out_ms,
        })
    };
    let score = |score: &Score<'_>| {
        json!({
            "profile": score.profile,
            "cases": score.errors.map_or(0, |errors| errors.cases),
            "fitted_cases": score.fitted_cases,
            "mean_error_pct": score.errors.map(|errors| errors.mean_pct),
            "worst_error_pct": score.errors.map(|errors| errors.worst_pct),
            "evidence": score.evidence,
            "families": score.errors.map_or(0, |errors| errors.families),
            "cases_in_range": score.cases_in_range,
            "left_out_error_pct": score.left_out.map(|errors| errors.mean_pct),
        })
    };
    let missing = suite.missing.iter().map(
        |case| json!({"row": case.line, "profile": case.profile, "model": case.model, "published": case.published}),
    );
    let report = stamped(json!({
        "cases_file": suite.name,
        "arguments": validation.arguments,
        "warnings": suite.warnings,
        "profiles": Value::from_iter(suite.scores().iter().map(score)),
        "cases": Value::from_iter(suite.trials.iter().map(case)),
        "missing": Value::from_iter(missing),
    }));
    crate::json::write(out, &report)
}

/// The columns of a cases file, with the results beside them. A case without its model has no result.
pub fn write_csv(validation: Validation<'_>, out: &mut dyn Write) -> io::Result<()> {
    let suite = validation.suite;
    let columns: [Column<(&Case, Option<&Trial>)>; _] = [
        ("profile", |(case, trial)| text(trial.map_or(&case.profile, |trial| trial.profile.label()))),
        ("model", |(case, _)| text(&case.model)),
        ("args", |(case, _)| text(&case.args)),
        ("metric", |(case, _)| case.metric.to_string()),
        ("reference_ms", |(case, _)| case.reference_ms.to_string()),
        ("predicted_ms", |(_, trial)| optional(trial.map(|trial| trial.predicted_ms))),
        ("error_pct", |(_, trial)| optional(trial.map(Trial::error_pct))),
        ("fitted", |(_, trial)| optional(trial.map(|trial| trial.fitted))),
        ("role", |(case, _)| if case.scored { "scored" } else { "context" }.into()),
        ("kind", |(case, _)| case.kind.to_string()),
        ("tool", |(case, _)| text(&case.tool)),
        ("source", |(case, _)| text(&case.source)),
        ("published", |(case, _)| text(&case.published)),
        ("family", |(case, _)| text(&case.family)),
        ("likely_low_ms", |(_, trial)| optional(trial.and_then(|trial| Some(trial.likely_ms?[0])))),
        ("likely_high_ms", |(_, trial)| optional(trial.and_then(|trial| Some(trial.likely_ms?[1])))),
        ("left_out_ms", |(_, trial)| optional(trial.and_then(|trial| trial.left_out_ms))),
    ];
    let run = suite.trials.iter().map(|trial| (&trial.case, Some(trial)));
    let rows = run.chain(suite.missing.iter().map(|case| (case, None)));
    sheet::write(out, &columns, rows, &made_by(&suite.name, validation.arguments))
}
