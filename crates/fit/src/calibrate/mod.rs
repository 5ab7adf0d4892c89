//! Fits profile values to a suite of cases, and says how well the fit should hold on others.

mod leave_out;
mod parameter;
mod profile_file;
mod range;
mod sketch;
mod solver;
mod subject;
mod verdict;

use npusim_hw::Profile;
use npusim_platform::parallel::prelude::*;

pub use leave_out::{LeaveOneOut, MIN_CASES_TO_LEAVE_OUT};
use npusim_sim::likely::Makeup;
use npusim_sim::{Error, simulate};
pub use parameter::{FitKey, Parameter};
use sketch::Objective;
use solver::Problem;
use subject::Subjects;
pub use verdict::Verdict;

use crate::cases::family_weights;
use crate::{Errors, Score, Suite, Trial};

#[derive(Clone, Copy, Default)]
pub struct FitOptions<'a> {
    /// Start from, and be drawn toward, the geometric middle of each range instead of the present values.
    pub from_scratch: bool,
    pub skip_leave_one_out: bool,
    /// Asked before each case is timed. The fit ends with [`Error::Stopped`] if it says so.
    pub should_stop: Option<Stop<'a>>,
}

pub type Stop<'a> = &'a (dyn Fn() -> bool + Sync);

#[derive(Clone, Debug)]
pub struct Calibration<'a> {
    pub profile: &'a Profile,
    pub suite: &'a Suite,
    pub values: Vec<FittedValue>,
    /// The suite's scored cases.
    pub cases: Vec<FittedCase<'a>>,
    pub leave_one_out: LeaveOneOut,
}

#[derive(Clone, Debug)]
pub struct FittedValue {
    pub parameter: Parameter,
    /// `None` where no case depends on it, so that it stays as it was.
    pub value: Option<f64>,
    pub verdict: Verdict,
}

#[derive(Clone, Debug)]
pub struct FittedCase<'a> {
    /// Its `predicted_ms` is the time before the fit.
    pub trial: &'a Trial,
    pub after_ms: f64,
    /// As predicted by a fit to the other families.
    pub left_out_ms: Option<f64>,
    makeup: Makeup,
}

/// Errors on one set of cases.
#[derive(Clone, Copy, Debug)]
pub struct FitErrors {
    pub before: Errors,
    pub after: Errors,
    pub left_out: Option<Errors>,
}

/// Fits `parameters`, which are `profile`'s, to the suite's scored cases.
pub fn calibrate<'a>(
    profile: &'a Profile,
    suite: &'a Suite,
    parameters: &[Parameter],
    options: FitOptions<'_>,
) -> Result<Calibration<'a>, Error> {
    let trials: Vec<&Trial> = suite.trials.iter().filter(|trial| trial.case.scored).collect();
    if trials.is_empty() {
        let remedy =
            if suite.missing.is_empty() { "mark some rows `scored`" } else { "give their models with --models" };
        return Err(Error::Request(format!("{}: there is no scored case to fit\n  help: {remedy}", suite.name)));
    }
    let subjects = Subjects::new(&trials, parameters).stopped_by(options.should_stop);
    let middles: Vec<f64> = parameters.iter().map(Parameter::middle).collect();
    let present: Vec<f64> = parameters.iter().map(Parameter::start).collect();
    let centre = if options.from_scratch { &middles } else { &present };
    let objective = Objective {
        parameters,
        centre,
        log_reference_ms: trials.iter().map(|trial| trial.case.reference_ms.ln()).collect(),
        weights: family_weights(trials.iter().map(|trial| (trial.profile.label(), trial.case.family()))).into(),
    };
    let problem = Problem { objective, subjects: &subjects };
    let (fitted, sketch) = problem.solve()?;
    let verdicts = verdict::judge(&problem, &fitted, &sketch)?;

    // The solver takes a point that cannot be timed for an invalid one, and goes on.
    subjects.check_stop()?;

    let leave_one_out = LeaveOneOut::choose(profile, &trials, parameters, options);
    let fold_centre = match leave_one_out {
        LeaveOneOut::AsFitted => Some(centre),
        LeaveOneOut::FromScratch => Some(&middles),
        LeaveOneOut::Withheld | LeaveOneOut::TooFewCases | LeaveOneOut::Skipped => None,
    };
    let left_out_ms = fold_centre
        .map(|centre| {
            leave_out::times_ms(
                Objective { centre, ..problem.objective.clone() },
                &trials,
                &sketch,
                options.should_stop,
            )
        })
        .transpose()?;

    let values = parameters.iter().zip(fitted).zip(verdicts).map(|((parameter, value), verdict)| FittedValue {
        parameter: parameter.clone(),
        value: (verdict != Verdict::NoEffect).then_some(value),
        verdict,
    });
    let values: Vec<FittedValue> = values.collect();
    // Timed with just the values that will be written, so that `validate` repeats these figures.
    let (moved, moved_to): (Vec<Parameter>, Vec<f64>) =
        values.iter().filter_map(|it| Some((it.parameter.clone(), it.value?))).unzip();
    let cases = fitted_cases(&Subjects::new(&trials, &moved), &moved_to)?;
    let case = |(at, (after_ms, makeup))| {
        let left_out_ms = left_out_ms.as_ref().map(|times: &Vec<f64>| times[at]);
        FittedCase { trial: trials[at], after_ms, left_out_ms, makeup }
    };
    Ok(Calibration { profile, suite, values, cases: cases.into_iter().enumerate().map(case).collect(), leave_one_out })
}

/// Each case's time at these values, and what it is made of.
fn fitted_cases(subjects: &Subjects<'_>, values: &[f64]) -> Result<Vec<(f64, Makeup)>, Error> {
    let case = |(at, trial): (usize, &&Trial)| {
        let outcome = simulate(&trial.graph, &subjects.profile(at, values)?, &trial.options)?;
        let (metric, ms) = (trial.case.metric, trial.case.metric.ms(outcome.trace.totals));
        Ok((ms, Makeup::of(&outcome.program.commands, &outcome.commands, metric, ms)))
    };
    subjects.trials.par_iter().enumerate().map(case).collect::<Vec<_>>().into_iter().collect()
}

impl<'a> Calibration<'a> {
    /// The profile's own cases, or all if it only lends its values to others.
    fn own_cases(&self) -> impl Iterator<Item = &FittedCase<'a>> {
        let has_own = self.cases.iter().any(|case| !case.trial.borrowed);
        self.cases.iter().filter(move |case| !(has_own && case.trial.borrowed))
    }

    /// On the profile's own cases, or on all if it has none.
    pub fn errors(&self) -> FitErrors {
        FitErrors::of(&self.own_cases().collect::<Vec<_>>()).expect("a calibration has cases")
    }

    /// On the cases of each profile that took part, in the order in which they first appear.
    pub fn errors_by_profile(&self) -> Vec<(&'a str, FitErrors)> {
        let of = |score: Score<'a>| {
            let cases: Vec<_> = self.cases.iter().filter(|case| case.trial.profile.label() == score.label).collect();
            Some((score.profile, FitErrors::of(&cases)?))
        };
        self.suite.scores().into_iter().filter_map(of).collect()
    }
}

impl FitErrors {
    fn of(cases: &[&FittedCase<'_>]) -> Option<Self> {
        let errors = |time_ms: fn(&FittedCase<'_>) -> Option<f64>| {
            Errors::of(cases.iter().filter_map(|case| Some((&case.trial.case, time_ms(case)?))))
        };
        Some(Self {
            before: errors(|case| Some(case.trial.predicted_ms))?,
            after: errors(|case| Some(case.after_ms))?,
            left_out: errors(|case| case.left_out_ms),
        })
    }
}
