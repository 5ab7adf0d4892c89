//! How far a suite's simulated times are from its references, profile by profile.

use std::collections::HashMap;

use npusim_hw::Evidence;

use crate::{Suite, Trial};

/// The signed error of a time; above 0 where the simulation is slower.
pub fn error_pct(predicted: f64, reference: f64) -> f64 {
    100.0 * (predicted / reference - 1.0)
}

/// The size of some errors, whatever their sign.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Errors {
    pub cases: usize,
    pub mean_pct: f64,
    pub worst_pct: f64,
}

impl Errors {
    /// `None` if there are none.
    pub(crate) fn of(errors_pct: impl IntoIterator<Item = f64>) -> Option<Self> {
        let sizes: Vec<f64> = errors_pct.into_iter().map(f64::abs).collect();
        let worst_pct = sizes.iter().copied().reduce(f64::max)?;
        Some(Self { cases: sizes.len(), mean_pct: sizes.iter().sum::<f64>() / sizes.len() as f64, worst_pct })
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
    /// How many of those the profile was fitted to.
    pub fitted_cases: usize,
    pub evidence: Option<&'a Evidence>,
}

impl Trial {
    pub fn error_pct(&self) -> f64 {
        error_pct(self.predicted_ms, self.case.reference_ms)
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
    Score {
        profile: profile.name(),
        label: profile.label(),
        errors: Errors::of(trials.iter().filter(|trial| trial.case.scored).map(|trial| trial.error_pct())),
        fitted_cases: trials.iter().filter(|trial| trial.fitted).count(),
        evidence: profile.about().evidence.as_ref(),
    }
}
