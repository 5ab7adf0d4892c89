//! How far a suite's simulated times are from its references, profile by profile.

use std::collections::HashMap;

use npusim_hw::Evidence;

use crate::cases::family_weights;
use crate::{Case, Suite, Trial};

/// The signed error of a time; above 0 where the simulation is slower.
pub fn error_pct(predicted: f64, reference: f64) -> f64 {
    100.0 * (predicted / reference - 1.0)
}

/// The size of some errors, whatever their sign.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Errors {
    pub cases: usize,
    pub families: usize,
    /// The mean over families, of the mean over each one's cases.
    pub mean_pct: f64,
    /// Of one case.
    pub worst_pct: f64,
}

impl Errors {
    /// Of a time for each of some cases. `None` if there are none.
    pub(crate) fn of<'a>(times_ms: impl IntoIterator<Item = (&'a Case, f64)>) -> Option<Self> {
        let size = |(case, ms): (&'a Case, f64)| (case.family(), error_pct(ms, case.reference_ms).abs());
        let sizes: Vec<_> = times_ms.into_iter().map(size).collect();
        let worst_pct = sizes.iter().map(|(_, size)| *size).reduce(f64::max)?;
        let weights = family_weights(sizes.iter().map(|(family, _)| family));
        let families = weights.iter().sum::<f64>().round();
        let sum: f64 = sizes.iter().zip(weights).map(|((_, size), weight)| size * weight).sum();
        Some(Self { cases: sizes.len(), families: families as usize, mean_pct: sum / families, worst_pct })
    }
}

/// One profile's result.
#[derive(Clone, Debug)]
pub struct Score<'a> {
    pub profile: &'a str,
    /// Its path or bundled name, which tells apart two files that are called the same.
    pub(crate) label: &'a str,
    /// Over its scored cases; `None` if all are context.
    pub errors: Option<Errors>,
    /// The same with each family left out of a fit, once [`Suite::leave_out`] has run.
    pub left_out: Option<Errors>,
    /// How many of those are inside their likely range; `None` without evidence.
    pub cases_in_range: Option<usize>,
    /// How many of those the profile was fitted to.
    pub fitted_cases: usize,
    pub evidence: Option<&'a Evidence>,
}

impl Trial {
    pub fn error_pct(&self) -> f64 {
        error_pct(self.predicted_ms, self.case.reference_ms)
    }

    pub fn is_in_range(&self) -> Option<bool> {
        self.likely_ms.map(|[low, high]| (low..=high).contains(&self.case.reference_ms))
    }
}

impl Suite {
    /// In the order in which the profiles first appear.
    pub fn scores(&self) -> Vec<Score<'_>> {
        let mut groups: Vec<Vec<&Trial>> = Vec::new();
        let mut places = HashMap::new();
        for trial in &self.trials {
            let place = *places.entry(trial.profile.label()).or_insert(groups.len());
            groups.resize_with(groups.len().max(place + 1), Vec::new);
            groups[place].push(trial);
        }
        groups.iter().map(|trials| score(trials)).collect()
    }
}

fn score<'a>(trials: &[&'a Trial]) -> Score<'a> {
    let profile = &trials[0].profile;
    let scored = || trials.iter().filter(|trial| trial.case.scored);
    Score {
        profile: profile.name(),
        label: profile.label(),
        errors: Errors::of(scored().map(|trial| (&trial.case, trial.predicted_ms))),
        left_out: Errors::of(scored().filter_map(|trial| Some((&trial.case, trial.left_out_ms?)))),
        cases_in_range: scored().map(|trial| trial.is_in_range().map(usize::from)).sum(),
        fitted_cases: trials.iter().filter(|trial| trial.fitted).count(),
        evidence: profile.about().evidence.as_ref(),
    }
}
