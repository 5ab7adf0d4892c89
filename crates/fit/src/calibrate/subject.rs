//! The cases' times as a function of the values being fitted.

use std::collections::HashMap;

use npusim_hw::{Chip, Profile, RateKey, Rates};
use npusim_platform::parallel::prelude::*;
use npusim_scheduler::{Lowered, Scheduler};
use npusim_sim::Error;
use npusim_timing::{Program, play};

use super::{Parameter, Stop};
use crate::Trial;

/// Keeps the logarithm finite for a graph that takes no time.
const SHORTEST_MS: f64 = 1e-9;

/// Milliseconds at one point, and at each of some points near it that is a valid chip.
pub(super) type Times = (f64, Vec<Option<f64>>);

pub(super) struct Subjects<'a> {
    pub trials: Vec<&'a Trial>,
    designs: Vec<Design<'a>>,
    /// For each trial, its place among `designs`.
    design_of: Vec<usize>,
    should_stop: Option<Stop<'a>>,
}

/// A profile with the settings of some rows, which share the chips that are built from it.
struct Design<'a> {
    profile: &'a Profile,
    /// The places of the parameters that reach it, each with its key and the rate that it is, if only that.
    reached_by: Vec<(usize, &'a str, Option<RateKey>)>,
}

/// How a point differs from another.
enum Change {
    Rates(Rates),
    Chip { chip: Box<Chip>, rates: Rates, lowers_alike: bool },
    Invalid,
}

impl<'a> Subjects<'a> {
    pub fn new(trials: &[&'a Trial], parameters: &'a [Parameter]) -> Self {
        let (mut places, mut designs) = (HashMap::new(), Vec::new());
        let place_of = |trial: &&'a Trial| {
            *places.entry((trial.profile.label(), trial.profile.overrides())).or_insert_with(|| {
                designs.push(Design::new(trial, parameters));
                designs.len() - 1
            })
        };
        let design_of = trials.iter().map(place_of).collect();
        Self { trials: trials.to_vec(), designs, design_of, should_stop: None }
    }

    pub fn stopped_by(self, should_stop: Option<Stop<'a>>) -> Self {
        Self { should_stop, ..self }
    }

    pub fn check_stop(&self) -> Result<(), Error> {
        if self.should_stop.is_some_and(|should_stop| should_stop()) { Err(Error::Stopped) } else { Ok(()) }
    }

    /// For each case. Of several failures it gives the first, whatever the threads did.
    pub fn times_ms(&self, values: &[f64], near: &[Vec<f64>]) -> Result<Vec<Times>, Error> {
        let build = |design: &Design<'_>| {
            let (chip, rates) = design.build(values)?;
            Ok((chip, rates, near.par_iter().map(|point| design.change(values, rates, point)).collect::<Vec<_>>()))
        };
        let built = self.designs.iter().map(build).collect::<Result<Vec<_>, Error>>()?;
        let times = self.trials.par_iter().zip(&self.design_of).with_max_len(1).map(|(trial, &design)| {
            self.check_stop()?;
            let (chip, rates, changes) = &built[design];
            times_of(trial, chip, rates, changes)
        });
        times.collect::<Vec<_>>().into_iter().collect()
    }

    /// A case's profile with these values set.
    pub fn profile(&self, case: usize, values: &[f64]) -> Result<Profile, Error> {
        let Design { profile, reached_by } = &self.designs[self.design_of[case]];
        let settings: Vec<_> = reached_by.iter().map(|&(place, key, _)| (key, values[place].into())).collect();
        Ok(profile.with(&settings)?)
    }
}

fn times_of(trial: &Trial, chip: &Chip, rates: &Rates, changes: &[Change]) -> Result<Times, Error> {
    let lower = |chip| Lowered::new(&trial.graph, chip, &trial.options);
    let compile = |chip, rates: &Rates, lowered: &Lowered| {
        Scheduler::new(&trial.graph, chip, &trial.options, lowered)?.program(&rates.planning())
    };
    let time_ms = |program: &Program, rates| trial.case.metric.ms(play(program, rates)).max(SHORTEST_MS);
    let lowered = lower(chip)?;
    let program = compile(chip, rates, &lowered)?;
    let near = changes.iter().map(|change| match change {
        Change::Rates(rates) => Some(time_ms(&program, rates)),
        Change::Chip { chip, rates, lowers_alike } => {
            let own = if *lowers_alike { None } else { Some(lower(chip).ok()?) };
            Some(time_ms(&compile(chip, rates, own.as_ref().unwrap_or(&lowered)).ok()?, rates))
        }
        Change::Invalid => None,
    });
    Ok((time_ms(&program, rates), near.collect()))
}

impl<'a> Design<'a> {
    fn new(Trial { profile, borrowed, .. }: &'a Trial, parameters: &'a [Parameter]) -> Self {
        let borrowed_keys = borrowed.then(|| profile.keys());
        let reaches = |parameter: &Parameter| match &borrowed_keys {
            Some(keys) => parameter.is_shared_with(keys),
            None => profile.overrides().iter().all(|(key, _)| *key != parameter.key),
        };
        let reaching = parameters.iter().enumerate().filter(|(_, parameter)| reaches(parameter));
        // A parameter that adds a link moves the others in the hierarchy.
        let adds_link =
            parameters.iter().any(|it| RateKey::is_rate(&it.key) && RateKey::of(profile.chip(), &it.key).is_none());
        let rate = |key: &str| RateKey::of(profile.chip(), key).filter(|_| !adds_link);
        Self { profile, reached_by: reaching.map(|(place, it)| (place, it.key.as_str(), rate(&it.key))).collect() }
    }

    fn build(&self, values: &[f64]) -> Result<(Chip, Rates), Error> {
        let mut variant = self.profile.variant();
        for &(place, key, _) in &self.reached_by {
            variant.set(key, &values[place].into())?;
        }
        Ok(variant.build()?)
    }

    /// A point that differs from `values` only in rates replays the same program.
    fn change(&self, values: &[f64], mut rates: Rates, point: &[f64]) -> Change {
        let moved = || self.reached_by.iter().filter(|(place, ..)| point[*place] != values[*place]);
        for &(place, _, rate) in moved() {
            let Some(rate) = rate else {
                let lowers_alike = moved().all(|(_, key, _)| Lowered::ignores(key));
                let change = |(chip, rates)| Change::Chip { chip: Box::new(chip), rates, lowers_alike };
                return self.build(point).map_or(Change::Invalid, change);
            };
            rates.set(rate, point[place]);
        }
        Change::Rates(rates)
    }
}
