//! The designs of a sweep, each a number whose digits choose its profile and its varied values.

use std::collections::BTreeSet;
use std::sync::Arc;

use npusim_hw::{Profile, RateKey};
use npusim_scheduler::Lowered;
use npusim_sim::Error;

use super::axis::tidy;
use super::expression::{ZeroDivisor, point_at};
use super::formula::{Cells, Formula, Operand};
use super::results::MISSES;
use super::{Level, Link, Metric, Results, Setting, Target, link};

/// Designs at which one divisor is tried. A zero that these miss makes its row an invalid design.
const MAX_PROBES: u128 = 1 << 20;
const MAX_LINKS: usize = 64;

/// What must be done again when a value changes. Costlier stages change more slowly, whatever the order of the axes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Stage {
    Read,
    Schedule,
    Play,
}

/// One digit of a design's number: the choice of a profile, or of a value of an axis.
#[derive(Debug)]
pub(super) struct Digit {
    /// Its place among the results' settings.
    pub column: usize,
    /// The costliest of its own and of the links that follow it.
    pub stage: Stage,
    /// Whether the passes before the mapper depend on it.
    pub changes_steps: bool,
    pub levels: Vec<Level>,
    /// Designs from one of its values to the next.
    pub stride: u128,
}

impl Digit {
    pub fn radix(&self) -> u128 {
        self.levels.len() as u128
    }

    pub fn choice(&self, design: u128) -> usize {
        (design / self.stride % self.radix()) as usize
    }

    /// What its choice adds to a design's number.
    pub fn part_of(&self, design: u128) -> u128 {
        self.choice(design) as u128 * self.stride
    }
}

/// A varied or linked key.
#[derive(Debug)]
pub(super) struct Knob {
    pub name: String,
    pub stage: Stage,
    /// For each profile, the keys that it sets.
    pub keys: Vec<Vec<String>>,
}

#[derive(Debug)]
pub(super) struct Grid {
    pub size: u128,
    /// The profile's, then one for each axis.
    pub digits: Vec<Digit>,
    /// The axes, then the links, as the results' settings are.
    pub knobs: Vec<Knob>,
    links: Vec<Formula>,
    link_order: Vec<usize>,
    /// The conditions on settings alone, each with the reason of a row that misses it.
    filters: Vec<(Formula, Arc<str>)>,
}

/// The settings of one design.
pub(super) struct Point<'a> {
    grid: &'a Grid,
    design: u128,
    linked: Vec<Level>,
}

impl Cells for Point<'_> {
    fn level(&self, setting: usize) -> &Level {
        let digit = match setting.checked_sub(self.grid.axes()) {
            None => &self.grid.digits[1 + setting],
            Some(link) if link < self.linked.len() => return &self.linked[link],
            Some(_) => &self.grid.digits[0],
        };
        &digit.levels[digit.choice(self.design)]
    }

    fn profile(&self) -> usize {
        self.grid.digits[0].choice(self.design)
    }

    fn figure(&self, _: Metric) -> f64 {
        f64::NAN
    }
}

impl Point<'_> {
    /// The reason of the first condition on settings that it misses.
    pub fn missed(&self) -> Option<&Arc<str>> {
        self.grid.filters.iter().find(|(filter, _)| !filter.holds(self)).map(|(_, reason)| reason)
    }

    /// Why it is not to be simulated.
    pub fn obstacle(&self) -> Option<Arc<str>> {
        let unfit = |(knob, level): (&Knob, &Level)| {
            let is_rate = |value| knob.keys[self.profile()].iter().all(|key| RateKey::admits(key, value));
            let cause = match (level.number(), knob.stage) {
                (None, _) => "has no value",
                (Some(value), Stage::Read) if value.fract() != 0.0 || value < 1.0 => "must be a whole number from 1",
                (Some(value), Stage::Play) if !is_rate(value) => "is out of range",
                _ => return None,
            };
            Some(format!("invalid design: the linked {} {cause}", knob.name).into())
        };
        self.missed().cloned().or_else(|| self.grid.knobs[self.grid.axes()..].iter().zip(&self.linked).find_map(unfit))
    }
}

impl Grid {
    /// The results' settings are the axes, the links, the profile and the model.
    pub fn new(results: &Results, profiles: &[Profile], links: &[Link]) -> Result<Self, Error> {
        if links.len() > MAX_LINKS {
            return Err(Error::Request(format!("a sweep may have at most {MAX_LINKS} links")));
        }
        let (scope, settings) = (results.scope(profiles), &results.settings);
        let (profile_column, model) = (settings.len() - 2, Operand::Setting(settings.len() - 1));
        let axes = profile_column - links.len();
        let knobs = knobs(&settings[..profile_column], axes, profiles)?;
        let digit = |column: usize| Digit {
            column,
            stage: knobs.get(column).map_or(Stage::Schedule, |knob| knob.stage),
            changes_steps: knobs.get(column).is_none_or(Knob::changes_steps),
            levels: settings[column].levels.clone(),
            stride: 1,
        };
        let is_of_design = |operand: &Operand| !matches!(operand, Operand::Measure(_)) && *operand != model;
        let bind = |link: &Link| {
            let formula = scope.bind(&format!("--link {}", link.key), &link.expression)?;
            let Some(name) = formula.operands.iter().position(|operand| !is_of_design(operand)) else {
                return Ok(formula);
            };
            let cause = format!(
                "--link {}: this is not known until a design is simulated\n  help: bound it with --where",
                link.key
            );
            Err(Error::Request(point_at(&formula.expression.text, &formula.expression.names[name].place, &cause)))
        };
        let formulas = links.iter().map(bind).collect::<Result<Vec<_>, _>>()?;
        let filters = results.bounds.iter().zip(&results.constraints);
        let filters = filters.filter(|(bound, _)| bound.operands.iter().all(is_of_design));
        let mut grid = Self {
            size: 1,
            digits: [profile_column].into_iter().chain(0..axes).map(digit).collect(),
            link_order: link::order(links, &formulas, axes)?,
            links: formulas,
            filters: filters.map(|(bound, text)| (bound.clone(), format!("{MISSES}{text}").into())).collect(),
            knobs,
        };
        grid.number_designs()?;
        for &link in &grid.link_order {
            grid.check_divisors(&format!("--link {}", links[link].key), &grid.links[link])?;
        }
        let is_of_any_model = |bound: &&Formula| !bound.operands.contains(&model);
        results.bounds.iter().filter(is_of_any_model).try_for_each(|bound| grid.check_divisors("--where", bound))?;
        Ok(grid)
    }

    pub fn axes(&self) -> usize {
        self.digits.len() - 1
    }

    /// The conditions on settings alone.
    pub fn filters(&self) -> impl Iterator<Item = &Formula> {
        self.filters.iter().map(|(filter, _)| filter)
    }

    /// What the digits at these places add to a design's number in one of their combinations, the first changing fastest.
    pub fn combination(&self, digits: &[usize], mut index: u128) -> u128 {
        let take = |&digit: &usize| {
            let digit = &self.digits[digit];
            let choice = index % digit.radix();
            index /= digit.radix();
            choice * digit.stride
        };
        digits.iter().map(take).sum()
    }

    pub fn point(&self, design: u128) -> Point<'_> {
        let mut point = Point { grid: self, design, linked: vec![Level::Number(0.0); self.links.len()] };
        for &link in &self.link_order {
            let formula = &self.links[link];
            let value = formula.expression.value(&formula.on(&point)).ok().filter(|value| value.is_finite());
            // Adding zero turns -0 into 0.
            point.linked[link] = value.map_or(Level::Text("".into()), |value| Level::Number(tidy(value) + 0.0));
        }
        point
    }

    /// How many consecutive designs share the result of a stage.
    pub fn designs_sharing(&self, stage: Stage) -> u128 {
        self.digits.iter().filter(|digit| digit.stage > stage).map(Digit::radix).product()
    }

    /// The places of the digits that some operands depend on, through any links.
    pub fn digits_behind<'a>(&'a self, operands: impl Iterator<Item = &'a Operand>) -> BTreeSet<usize> {
        let (mut digits, mut seen, mut unvisited) = (BTreeSet::new(), BTreeSet::new(), Vec::from_iter(operands));
        while let Some(operand) = unvisited.pop() {
            match *operand {
                Operand::Measure(_) => {}
                Operand::Setting(column) if column < self.axes() => _ = digits.insert(1 + column),
                Operand::Setting(column) if column < self.knobs.len() => {
                    unvisited
                        .extend(self.links[column - self.axes()].operands.iter().filter(|_| !seen.contains(&column)));
                    seen.insert(column);
                }
                Operand::Setting(_) | Operand::Fixed(_) => _ = digits.insert(0),
            }
        }
        digits
    }

    fn number_designs(&mut self) -> Result<(), Error> {
        for link in 0..self.links.len() {
            let knob = &self.knobs[self.axes() + link];
            for digit in self.digits_behind(self.links[link].operands.iter()) {
                let digit = &mut self.digits[digit];
                digit.stage = digit.stage.min(knob.stage);
                digit.changes_steps |= knob.changes_steps();
            }
        }
        let mut slowest_first: Vec<&mut Digit> = self.digits.iter_mut().collect();
        slowest_first.sort_by_key(|digit| digit.stage);
        for digit in slowest_first.into_iter().rev() {
            digit.stride = self.size;
            let too_many =
                || Error::Request("this grid is past the limit of 10^38 designs\n  help: vary fewer keys".into());
            self.size = self.size.checked_mul(digit.radix()).ok_or_else(too_many)?;
        }
        Ok(())
    }

    /// Tries each divisor at every combination of the values that it depends on, but those that a condition rules out.
    fn check_divisors(&self, role: &str, formula: &Formula) -> Result<(), Error> {
        for names in formula.expression.divisors() {
            let behind = self.digits_behind(names.iter().map(|&name| &formula.operands[name]));
            let digits = || behind.iter().map(|&digit| &self.digits[digit]);
            let is_decided = |filter: &&Formula| self.digits_behind(filter.operands.iter()).is_subset(&behind);
            let guards: Vec<&Formula> = self.filters().filter(is_decided).collect();
            let places = Vec::from_iter(behind.iter().copied());
            for probe in 0..digits().map(Digit::radix).product::<u128>().min(MAX_PROBES) {
                let point = self.point(self.combination(&places, probe));
                let value = |formula: &Formula| formula.expression.value(&formula.on(&point));
                let Err(ZeroDivisor(place)) = value(formula) else { continue };
                if guards.iter().all(|guard| value(guard) != Ok(0.0)) {
                    let varied = digits().filter_map(|digit| Some((self.knobs.get(digit.column)?, digit.column)));
                    let at: String =
                        varied.map(|(knob, column)| format!(", {}={}", knob.name, point.level(column))).collect();
                    let cause = format!(
                        "{role}: division by zero{}\n  help: leave that value out, or rule it out with --where",
                        at.replacen(',', " at", 1)
                    );
                    return Err(Error::Request(point_at(&formula.expression.text, &place, &cause)));
                }
            }
        }
        Ok(())
    }
}

impl Knob {
    fn changes_steps(&self) -> bool {
        let is_of_workload = self.keys.iter().all(Vec::is_empty);
        self.stage != Stage::Play && (is_of_workload || !self.keys.iter().flatten().all(|key| Lowered::ignores(key)))
    }
}

/// One for each of these settings, of which the first `axes` are varied and the others linked.
fn knobs(settings: &[Setting], axes: usize, profiles: &[Profile]) -> Result<Vec<Knob>, Error> {
    let mut knobs: Vec<Knob> = Vec::new();
    for Setting { name, .. } in settings {
        let no_keys = vec![Vec::new(); profiles.len()];
        let (stage, keys) = match Target::of(name) {
            Target::Input | Target::Dim(_) | Target::PromptTokens | Target::NewTokens | Target::Batch => {
                (Stage::Read, no_keys)
            }
            Target::Dtype | Target::WeightDtype | Target::KvDtype => (Stage::Schedule, no_keys),
            Target::Hardware => {
                let keys = profiles.iter().map(|profile| profile.resolve(name)).collect::<Result<Vec<_>, _>>()?;
                let only_rates = keys.iter().flatten().all(|key| RateKey::is_rate(key));
                (if only_rates { Stage::Play } else { Stage::Schedule }, keys)
            }
        };
        for (place, earlier) in knobs.iter().enumerate() {
            let shared = keys.iter().flatten().find(|key| earlier.keys.iter().any(|keys| keys.contains(key)));
            let Some(key) = shared.or((earlier.name == *name).then_some(name)) else { continue };
            return Err(Error::Request(match (place < axes, knobs.len() < axes) {
                (true, true) => format!("`{key}` is varied twice\n  help: list its values in one place"),
                (true, false) => format!("`{key}` is both varied and linked\n  help: keep one"),
                _ => format!("`{key}` is linked twice\n  help: keep one"),
            }));
        }
        knobs.push(Knob { name: name.clone(), stage, keys });
    }
    Ok(knobs)
}
