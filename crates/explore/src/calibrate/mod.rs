//! Fits profile values to a suite of cases, and says how well the fit should hold on others.

mod parameter;
mod profile_file;
mod solver;
mod subject;
mod verdict;

use npusim_hw::Profile;
use rayon::prelude::*;

pub use parameter::{FitKey, Parameter};
use solver::Problem;
use subject::Subject;
pub use verdict::Verdict;

use crate::{Error, Errors, Score, Suite, Trial, error_pct};

/// With fewer cases, leaving one out says nothing.
pub const MIN_CASES_TO_LEAVE_OUT: usize = 3;
/// With more cases than this, several are left out at a time, so that the work grows with the cases and no faster.
const MAX_FOLDS: usize = 40;

#[derive(Clone, Copy, Debug, Default)]
pub struct FitOptions {
    /// Start from, and be drawn toward, the geometric middle of each range instead of the present values.
    pub from_scratch: bool,
    pub skip_leave_one_out: bool,
}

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
    /// As predicted by a fit to the other cases.
    pub left_out_ms: Option<f64>,
}

/// How the cases were left out in turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum LeaveOneOut {
    /// Each fit went as the whole one did.
    AsFitted,
    /// Each fit started from scratch, because the present values may have been fitted to the case left out.
    FromScratch,
    /// It would flatter: values outside this fit were fitted to the same cases.
    Withheld,
    TooFewCases,
    Skipped,
}

impl LeaveOneOut {
    fn choose(profile: &Profile, trials: &[&Trial], parameters: &[Parameter], options: FitOptions) -> Self {
        let seen = trials.iter().any(|trial| trial.fitted);
        if options.skip_leave_one_out {
            Self::Skipped
        } else if trials.len() < MIN_CASES_TO_LEAVE_OUT {
            Self::TooFewCases
        } else if seen && parameter::has_other_fitted_values(profile, parameters) {
            Self::Withheld
        } else if !options.from_scratch && (seen || parameters.iter().any(|it| it.was_fitted_by_user(profile))) {
            Self::FromScratch
        } else {
            Self::AsFitted
        }
    }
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
    options: FitOptions,
) -> Result<Calibration<'a>, Error> {
    let trials: Vec<&Trial> = suite.trials.iter().filter(|trial| trial.case.scored).collect();
    if trials.is_empty() {
        let remedy =
            if suite.missing.is_empty() { "mark some rows `scored`" } else { "give their models with --models" };
        return Err(Error::Request(format!("{}: there is no scored case to fit\n  help: {remedy}", suite.name)));
    }
    let subjects: Vec<Subject<'_>> = trials.iter().map(|trial| Subject::new(trial, parameters)).collect();
    let middles: Vec<f64> = parameters.iter().map(Parameter::middle).collect();
    let present: Vec<f64> = parameters.iter().map(Parameter::start).collect();
    let centre = if options.from_scratch { &middles } else { &present };
    let problem = Problem { parameters, subjects: subjects.iter().collect(), centre };
    let fitted = problem.solve()?;
    let verdicts = verdict::judge(&problem, &fitted)?;

    let leave_one_out = LeaveOneOut::choose(profile, &trials, parameters, options);
    let fold_centre = match leave_one_out {
        LeaveOneOut::AsFitted => Some(centre),
        LeaveOneOut::FromScratch => Some(&middles),
        LeaveOneOut::Withheld | LeaveOneOut::TooFewCases | LeaveOneOut::Skipped => None,
    };
    let left_out_ms = fold_centre.map(|centre| leave_out(parameters, &subjects, centre)).transpose()?;

    let values = parameters.iter().zip(fitted).zip(verdicts).map(|((parameter, value), verdict)| FittedValue {
        parameter: parameter.clone(),
        value: (verdict != Verdict::NoEffect).then_some(value),
        verdict,
    });
    let values: Vec<FittedValue> = values.collect();
    // Timed with just the values that will be written, so that `validate` repeats these figures.
    let (moved, moved_to): (Vec<Parameter>, Vec<f64>) =
        values.iter().filter_map(|it| Some((it.parameter.clone(), it.value?))).unzip();
    let case = |(at, &trial): (usize, &&'a Trial)| {
        let (after_ms, _) = Subject::new(trial, &moved).times_ms(&moved_to, &[])?;
        Ok(FittedCase { trial, after_ms, left_out_ms: left_out_ms.as_ref().map(|times| times[at]) })
    };
    let cases = trials.iter().enumerate().map(case).collect::<Result<_, Error>>()?;
    Ok(Calibration { profile, suite, values, cases, leave_one_out })
}

/// Each case's time under a fit that never saw it.
fn leave_out(parameters: &[Parameter], subjects: &[Subject<'_>], centre: &[f64]) -> Result<Vec<f64>, Error> {
    let folds = subjects.len().min(MAX_FOLDS);
    let fit_without = |fold: usize| {
        let kept = subjects.iter().enumerate().filter(|(at, _)| at % folds != fold).map(|(_, subject)| subject);
        Problem { parameters, subjects: kept.collect(), centre }.solve()
    };
    let fits: Vec<_> = (0..folds).into_par_iter().map(fit_without).collect();
    let fits = fits.into_iter().collect::<Result<Vec<_>, Error>>()?;
    subjects.iter().enumerate().map(|(at, subject)| Ok(subject.times_ms(&fits[at % folds], &[])?.0)).collect()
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
            Errors::of(cases.iter().filter_map(|case| Some(error_pct(time_ms(case)?, case.trial.case.reference_ms))))
        };
        Some(Self {
            before: errors(|case| Some(case.trial.predicted_ms))?,
            after: errors(|case| Some(case.after_ms))?,
            left_out: errors(|case| case.left_out_ms),
        })
    }
}
