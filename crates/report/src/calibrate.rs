//! `calibrate`: the fitted values, what the cases could tell of each, and the errors before and after.

use std::io::{self, Write};

use npusim_fit::{
    Calibration, Errors, FitErrors, FittedCase, FittedValue, LeaveOneOut, MIN_CASES_TO_LEAVE_OUT, Verdict, error_pct,
};
use serde_json::{Value, json};

use crate::json::stamped;
use crate::number::{percent, signed_percent, significant};
use crate::provenance::made_by;
use crate::table::{Table, paragraph};
use crate::text::plural;
use crate::validate::case_label;

/// A mean error above this, on the fitted cases themselves, has a cause that is not being fitted.
const POOR_FIT_PCT: f64 = 15.0;

pub fn write_table(fit: &Calibration<'_>, arguments: &str, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "{}\n{}\n{}", value_table(fit), case_table(fit), error_table(fit))?;
    let open = fit.values.iter().filter(|value| !matches!(value.verdict, Verdict::Determined { .. })).count();
    let undetermined = (open > 0).then(|| {
        format!(
            "The cases do not settle {open} of {}. Add models of other kinds and sizes, or choose fewer values with \
             --fit. A value at its bound suggests a wider range, or a cause that is not being fitted.",
            plural(fit.values.len(), "value")
        )
    });
    let poor = (fit.errors().after.mean_pct > POOR_FIT_PCT).then(|| {
        "These values do not explain the times. A board often differs in its clock (--set clock_mhz=N), its \
         bandwidth (--fit 'dma.*.gb_per_s') or a fixed cost outside the graph (--fit host.extra_ms=0.1:20)."
            .to_owned()
    });
    let notes = [Some(leave_one_out_note(fit)), poor.or(undetermined), Some(made_by(&fit.suite.name, arguments))];
    notes.iter().flatten().try_for_each(|note| paragraph(out, note))
}

fn value_table(fit: &Calibration<'_>) -> Table {
    let mut table = Table::new(["Value", ">Before", ">After", ">Range", "Determined by the cases?"]);
    for FittedValue { parameter, value, verdict } in &fit.values {
        let verdict = match verdict {
            Verdict::Determined { within_pct } => format!("yes, to about {}%", within_pct.ceil()),
            Verdict::NoEffect => "no: no case depends on it".into(),
            Verdict::Weak => "no: they barely depend on it".into(),
            Verdict::Confounded { with } => format!("no: confounded with {with}"),
            Verdict::AtLowerBound => "no: at its lower bound".into(),
            Verdict::AtUpperBound => "no: at its upper bound".into(),
        };
        table.row([
            parameter.key.clone(),
            parameter.present.map_or("unset".into(), |value| value.to_string()),
            value.map_or("same".into(), |value| value.to_string()),
            format!("{}:{}", parameter.range[0], parameter.range[1]),
            verdict,
        ]);
    }
    table
}

fn case_table(fit: &Calibration<'_>) -> Table {
    let mut table = Table::new(["Profile", "Model", ">Reference ms", ">Before", ">After", ">Left out"]);
    for FittedCase { trial, after_ms, left_out_ms, .. } in &fit.cases {
        let error = |ms: f64| signed_percent(error_pct(ms, trial.case.reference_ms) / 100.0);
        table.row([
            trial.profile.name().into(),
            case_label(trial),
            significant(trial.case.reference_ms, 4),
            error(trial.predicted_ms),
            error(*after_ms),
            left_out_ms.map_or("-".into(), error),
        ]);
    }
    table
}

fn error_table(fit: &Calibration<'_>) -> Table {
    let mut table =
        Table::new(["Mean (worst) error", ">Cases", ">Families", ">Before", ">After, on fitted cases", ">Left out"]);
    let both = |errors: Errors| format!("{} ({})", percent(errors.mean_pct / 100.0), percent(errors.worst_pct / 100.0));
    for (profile, FitErrors { before, after, left_out }) in fit.errors_by_profile() {
        table.row([
            profile.into(),
            after.cases.to_string(),
            after.families.to_string(),
            both(before),
            both(after),
            left_out.map_or("-".into(), both),
        ]);
    }
    table
}

fn leave_one_out_note(fit: &Calibration<'_>) -> String {
    let meaning = "The left-out error is what to expect on a new model: each family is predicted by a fit to the \
        others. A row with no family is one of its own.";
    match fit.leave_one_out {
        LeaveOneOut::AsFitted => meaning.into(),
        LeaveOneOut::FromScratch => format!(
            "{meaning} Those fits started from the middle of each range, since the present values may already have \
             been fitted to these cases."
        ),
        LeaveOneOut::Withheld => {
            "There is no leave-one-out error: values outside this fit were already fitted to these \
             cases, so it would flatter. Fit those too, or use new measurements."
                .into()
        }
        LeaveOneOut::TooFewCases => format!(
            "There are too few cases for a leave-one-out error, which takes {MIN_CASES_TO_LEAVE_OUT} families. The error after \
             the fit says little about other models."
        ),
        LeaveOneOut::Skipped => "The leave-one-out error was skipped; the error after the fit flatters.".into(),
    }
}

pub fn write_json(fit: &Calibration<'_>, arguments: &str, out: &mut dyn Write) -> io::Result<()> {
    let case = |FittedCase { trial, after_ms, left_out_ms, .. }: &FittedCase<'_>| {
        json!({
            "row": trial.case.line,
            "profile": trial.profile.name(),
            "model": trial.case.model,
            "args": trial.case.args,
            "family": trial.case.family,
            "reference_ms": trial.case.reference_ms,
            "before_ms": trial.predicted_ms,
            "after_ms": after_ms,
            "left_out_ms": left_out_ms,
        })
    };
    let sizes = |errors: Errors| json!({"mean_error_pct": errors.mean_pct, "worst_error_pct": errors.worst_pct});
    let profile = |(profile, errors): (&str, FitErrors)| {
        json!({
            "profile": profile,
            "cases": errors.after.cases,
            "families": errors.after.families,
            "before": sizes(errors.before),
            "after": sizes(errors.after),
            "leave_one_out": errors.left_out.map(sizes),
        })
    };
    let report = stamped(json!({
        "cases_file": fit.suite.name,
        "arguments": arguments,
        "warnings": fit.suite.warnings,
        "leave_one_out": fit.leave_one_out.to_string(),
        "values": Value::from_iter(fit.values.iter().map(value_json)),
        "profiles": Value::from_iter(fit.errors_by_profile().into_iter().map(profile)),
        "cases": Value::from_iter(fit.cases.iter().map(case)),
    }));
    crate::json::write(out, &report)
}

fn value_json(FittedValue { parameter, value, verdict }: &FittedValue) -> Value {
    let mut json = json!({
        "key": parameter.key,
        "unit": parameter.unit,
        "before": parameter.present,
        "after": value.or(parameter.present),
        "range": parameter.range,
        "verdict": verdict.to_string(),
    });
    match verdict {
        Verdict::Determined { within_pct } => json["within_pct"] = json!(within_pct),
        Verdict::Confounded { with } => json["confounded_with"] = json!(with),
        _ => {}
    }
    json
}
