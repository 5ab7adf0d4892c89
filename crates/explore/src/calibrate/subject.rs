//! One case's time as a function of the values being fitted.

use npusim_hw::{RateKey, Rates};
use npusim_scheduler::schedule;
use npusim_timing::{Program, play};

use super::Parameter;
use crate::{Error, Trial};

/// Keeps the logarithm finite for a graph that takes no time.
const SHORTEST_MS: f64 = 1e-9;

/// Milliseconds at one point, and at each of some points near it that is a valid chip.
pub(super) type Times = (f64, Vec<Option<f64>>);

pub(super) struct Subject<'a> {
    pub trial: &'a Trial,
    /// The places of the parameters that reach this case, each with its key and the rate that it is, if only that.
    reached_by: Vec<(usize, &'a str, Option<RateKey>)>,
}

impl<'a> Subject<'a> {
    pub fn new(trial: &'a Trial, parameters: &'a [Parameter]) -> Self {
        let borrowed_keys = trial.borrowed.then(|| trial.profile.keys());
        let reaches = |parameter: &Parameter| match &borrowed_keys {
            Some(keys) => parameter.is_shared_with(keys),
            None => trial.profile.overrides().iter().all(|(key, _)| *key != parameter.key),
        };
        let reaching = parameters.iter().enumerate().filter(|(_, parameter)| reaches(parameter));
        // A parameter that adds a link moves the others in the hierarchy.
        let adds_link = parameters
            .iter()
            .any(|it| RateKey::is_rate(&it.key) && RateKey::of(trial.profile.chip(), &it.key).is_none());
        let rate = |key: &str| RateKey::of(trial.profile.chip(), key).filter(|_| !adds_link);
        Self { trial, reached_by: reaching.map(|(place, it)| (place, it.key.as_str(), rate(&it.key))).collect() }
    }

    /// A point that differs from `values` only in rates replays the same program.
    pub fn times_ms(&self, values: &[f64], near: &[Vec<f64>]) -> Result<Times, Error> {
        let (program, rates) = self.compile(values)?;
        let time_near = |point: &Vec<f64>| {
            let mut rates = rates;
            for &(place, _, rate) in self.reached_by.iter().filter(|(place, ..)| point[*place] != values[*place]) {
                match rate {
                    Some(rate) => rates.set(rate, point[place]),
                    None => return self.compile(point).ok().map(|(program, rates)| self.time_ms(&program, &rates)),
                }
            }
            Some(self.time_ms(&program, &rates))
        };
        Ok((self.time_ms(&program, &rates), near.iter().map(time_near).collect()))
    }

    fn compile(&self, values: &[f64]) -> Result<(Program, Rates), Error> {
        let mut variant = self.trial.profile.variant();
        for &(place, key, _) in &self.reached_by {
            variant.set(key, &values[place].into())?;
        }
        let (chip, rates) = variant.build()?;
        Ok((schedule(&self.trial.graph, &chip, &rates.planning(), &self.trial.options)?, rates))
    }

    fn time_ms(&self, program: &Program, rates: &Rates) -> f64 {
        self.trial.case.metric.ms(play(program, rates)).max(SHORTEST_MS)
    }
}
