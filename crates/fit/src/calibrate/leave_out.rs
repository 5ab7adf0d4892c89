//! Predicts each family of cases by a fit to the others.

use std::collections::HashMap;

use npusim_hw::Profile;
use npusim_platform::parallel::prelude::*;
use npusim_sim::Error;

use super::sketch::{Objective, Sketch};
use super::subject::Subjects;
use super::{FitOptions, Parameter, Stop, calibrate, parameter};
use crate::{Suite, Trial};

/// With fewer families, leaving one out says nothing.
pub const MIN_CASES_TO_LEAVE_OUT: usize = 3;
/// With more families than this, several are left out at a time, so that the work grows with the cases and no faster.
const MAX_FOLDS: usize = 40;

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
    pub(super) fn choose(
        profile: &Profile,
        trials: &[&Trial],
        parameters: &[Parameter],
        options: FitOptions<'_>,
    ) -> Self {
        let seen = trials.iter().any(|trial| trial.fitted);
        if options.skip_leave_one_out {
            Self::Skipped
        } else if folds(trials).iter().max().is_none_or(|last| last + 1 < MIN_CASES_TO_LEAVE_OUT) {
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

impl Suite {
    /// Fits a profile's fitted values without each family in turn, and predicts that family's rows.
    pub fn leave_out(&mut self, profile: &Profile) -> Result<(), Error> {
        let is_own = |trial: &Trial| trial.profile.label() == profile.label() && trial.case.scored;
        let own = Self { trials: self.trials.iter().filter(|trial| is_own(trial)).cloned().collect(), ..self.clone() };
        // With nothing to fit, there is nothing to leave out.
        let Some(parameters) = Parameter::choose(profile, &[]).ok().filter(|_| !own.trials.is_empty()) else {
            return Ok(());
        };
        let from_scratch = own.trials.iter().any(|trial| trial.fitted);
        let fit = calibrate(profile, &own, &parameters, FitOptions { from_scratch, ..FitOptions::default() })?;
        let trials = self.trials.iter_mut().filter(|trial| is_own(trial));
        trials.zip(fit.cases).for_each(|(trial, case)| trial.left_out_ms = case.left_out_ms);
        Ok(())
    }
}

/// For each case, the turn in which it is left out with its family.
fn folds(trials: &[&Trial]) -> Vec<usize> {
    let mut turns = HashMap::new();
    let turn = |trial: &&'_ Trial| {
        let next = turns.len() % MAX_FOLDS;
        *turns.entry(trial.case.family().map(str::to_owned)).or_insert(next)
    };
    trials.iter().map(turn).collect()
}

/// Each case's time under a fit that gave its family no weight. Those fits use the sketch, and the times are simulated.
pub(super) fn times_ms(
    objective: Objective<'_>,
    trials: &[&Trial],
    sketch: &Sketch,
    stop: Option<Stop<'_>>,
) -> Result<Vec<f64>, Error> {
    let (folds, parameters) = (folds(trials), objective.parameters);
    let predict = |fold: usize| {
        let (mut objective, places) = (objective.clone(), (0..trials.len()).filter(|&at| folds[at] == fold));
        places.clone().for_each(|at| objective.weights[at] = 0.0);
        let values = objective.minimise(sketch, &vec![false; parameters.len()]);
        let left_out: Vec<&Trial> = places.clone().map(|at| trials[at]).collect();
        Ok(places.zip(Subjects::new(&left_out, parameters).stopped_by(stop).times_ms(&values, &[])?).collect())
    };
    let turns = folds.iter().max().map_or(0, |last| last + 1);
    let mut times_ms = vec![0.0; trials.len()];
    for predicted in (0..turns).into_par_iter().map(predict).collect::<Vec<Result<Vec<_>, Error>>>() {
        predicted?.into_iter().for_each(|(at, (ms, _))| times_ms[at] = ms);
    }
    Ok(times_ms)
}
