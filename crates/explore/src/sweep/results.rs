//! A sweep's rows, stored by column, and the judgement of them: constraints, then the front.

use std::cmp::Ordering;
use std::collections::HashMap;

use npusim_hw::Area;
use npusim_ir::read::nearest;
use rayon::prelude::*;

use super::{Constraint, Level, Metric, Objective, Target, front};
use crate::Error;

/// The columns that are neither a varied key nor a [`Metric`].
pub const PROFILE: &str = "profile";
pub const MODEL: &str = "model";
pub const FEASIBLE: &str = "feasible";
pub const PARETO: &str = "pareto";
pub const REASON: &str = "reason";

/// How the reason starts in a row whose only fault is a constraint.
pub(super) const MISSES: &str = "misses ";

#[derive(Clone, Debug, Default)]
pub struct Results {
    /// What the readers said of the models.
    pub warnings: Vec<String>,
    /// The models with work that is not counted, whose times are lower bounds.
    pub incomplete: Vec<String>,
    /// The varied keys, then [`PROFILE`] and [`MODEL`].
    pub settings: Vec<Setting>,
    /// The metrics that some profile has.
    pub measures: Vec<Measure>,
    /// Whether each row is on the front of its workload: its model, input size and type.
    pub pareto: Vec<bool>,
    pub objectives: Vec<Objective>,
    pub constraints: Vec<Constraint>,
    /// Why each row is infeasible; empty if it is not.
    pub(super) reasons: Texts,
}

/// A column of choices.
#[derive(Clone, Debug)]
pub struct Setting {
    pub name: String,
    pub levels: Vec<Level>,
    /// For each row, its place in `levels`.
    pub choices: Vec<u32>,
}

/// A column of figures.
#[derive(Clone, Debug)]
pub struct Measure {
    pub metric: Metric,
    /// NaN in a row that has none.
    pub(super) values: Vec<f64>,
}

/// A column of texts, each distinct one stored once.
#[derive(Clone, Debug, Default)]
pub(super) struct Texts {
    pub distinct: Vec<String>,
    pub choices: Vec<u32>,
    places: HashMap<String, u32>,
}

impl Texts {
    pub fn push(&mut self, text: &str) {
        let place = self.place(text);
        self.choices.push(place);
    }

    fn place(&mut self, text: &str) -> u32 {
        // Neighbouring rows mostly agree, which saves the hash.
        let last = self.choices.last().filter(|&&place| self.distinct[place as usize] == text);
        if let Some(&place) = last.or_else(|| self.places.get(text)) {
            return place;
        }
        let place = self.distinct.len() as u32;
        self.distinct.push(text.into());
        self.places.insert(text.into(), place);
        place
    }
}

impl Setting {
    pub fn level(&self, row: usize) -> &Level {
        &self.levels[self.choices[row] as usize]
    }

    pub fn is_numeric(&self) -> bool {
        self.levels.iter().all(|level| level.number().is_some())
    }

    /// Whether it chooses the work and not the hardware. Only rows with the same work compete.
    pub fn is_workload(&self) -> bool {
        self.name == MODEL || Target::of(&self.name) != Target::Hardware
    }
}

impl Measure {
    pub fn value(&self, row: usize) -> Option<f64> {
        Some(self.values[row]).filter(|value| !value.is_nan())
    }
}

/// A column read as numbers.
#[derive(Clone, Copy)]
enum Numbers {
    Setting(usize),
    Measure(usize),
}

impl Results {
    pub fn len(&self) -> usize {
        self.reasons.choices.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn setting(&self, name: &str) -> Option<&Setting> {
        self.settings.iter().find(|setting| setting.name == name)
    }

    pub fn measure(&self, metric: Metric) -> Option<&Measure> {
        self.measures.iter().find(|measure| measure.metric == metric)
    }

    /// Why a row is infeasible: it is no valid design, the model does not fit, or it misses a constraint.
    pub fn reason(&self, row: usize) -> Option<&str> {
        Some(self.reasons.distinct[self.reasons.choices[row] as usize].as_str()).filter(|reason| !reason.is_empty())
    }

    /// The rows that are on the front.
    pub fn front(&self) -> impl Iterator<Item = usize> {
        (0..self.len()).filter(|&row| self.pareto[row])
    }

    /// The front, each workload's rows together and the best in the first objective first.
    pub fn front_in_order(&self) -> Vec<usize> {
        let mut front: Vec<usize> = self.front().collect();
        if let Some(objective) = self.objectives.first() {
            let (by_workload, cost) = (self.by_workload(), self.cost(objective));
            front.sort_by(|&a, &b| by_workload(a, b).then(cost(a).total_cmp(&cost(b))));
        }
        front
    }

    /// Drops every row but these, which must be in order.
    pub fn keep(&mut self, rows: &[usize]) {
        fn pick<T: Copy>(column: &mut Vec<T>, rows: &[usize]) {
            *column = rows.iter().map(|&row| column[row]).collect();
        }
        self.settings.iter_mut().for_each(|setting| pick(&mut setting.choices, rows));
        self.measures.iter_mut().for_each(|measure| pick(&mut measure.values, rows));
        pick(&mut self.reasons.choices, rows);
        pick(&mut self.pareto, rows);
    }

    /// Takes the user's goals, or refuses one that names no column of numbers. It needs no rows.
    /// `is_complete` tells whether every design has a metric, which it must to be an objective by default.
    pub(super) fn aim(
        &mut self,
        objectives: Vec<Objective>,
        constraints: Vec<Constraint>,
        is_complete: impl Fn(Metric) -> bool,
    ) -> Result<(), Error> {
        let bounded = constraints.iter().map(|constraint| &constraint.column);
        for name in objectives.iter().map(|objective| &objective.column).chain(bounded) {
            self.numbers(name).ok_or_else(|| self.no_such_column(name))?;
        }
        self.objectives = if objectives.is_empty() { self.default_objectives(is_complete) } else { objectives };
        self.constraints = constraints;
        Ok(())
    }

    /// Speed against cost: energy and area where known, and each varied number that area does not already price.
    fn default_objectives(&self, is_complete: impl Fn(Metric) -> bool) -> Vec<Objective> {
        let costs = Metric::all().filter(|&metric| metric.is_first_order() && is_complete(metric));
        let priced = |key: &str| is_complete(Metric::AreaMm2) && Area::prices(key);
        let keys = self.settings.iter().filter(|key| key.is_numeric() && !key.is_workload() && !priced(&key.name));
        let speeds: &[Metric] = match is_complete(Metric::DecodeTokensPerS) {
            true => &[Metric::DecodeTokensPerS, Metric::FirstTokenMs],
            false => &[Metric::LatencyMs],
        };
        let metrics = speeds.iter().copied().chain(costs).map(|metric| Objective::natural(metric.name()));
        metrics.chain(keys.map(|key| Objective::natural(&key.name))).collect()
    }

    fn numbers(&self, name: &str) -> Option<Numbers> {
        let has_numbers = |setting: &Setting| setting.levels.iter().any(|level| level.number().is_some());
        let setting = self.settings.iter().position(|setting| setting.name == name && has_numbers(setting));
        let measure = self.measures.iter().position(|measure| measure.metric.name() == name);
        measure.map(Numbers::Measure).or(setting.map(Numbers::Setting))
    }

    fn number(&self, column: Numbers, row: usize) -> f64 {
        match column {
            Numbers::Setting(index) => self.settings[index].level(row).number().unwrap_or(f64::NAN),
            Numbers::Measure(index) => self.measures[index].values[row],
        }
    }

    fn no_such_column(&self, name: &str) -> Error {
        let metrics = self.measures.iter().map(|measure| measure.metric.name());
        let keys = self.settings.iter().filter(|setting| setting.is_numeric()).map(|setting| setting.name.as_str());
        let names: Vec<&str> = keys.chain(metrics).collect();
        let cause = match name.parse::<Metric>() {
            Ok(metric) if metric.is_first_order() => "it needs a profile with coefficients, such as systolic".into(),
            Ok(metric) if metric.is_of_language() => "it needs a language model".into(),
            Ok(_) => "no profile here has it".into(),
            Err(_) => format!("did you mean `{}`?", nearest(name, names.iter().copied()).unwrap_or_default()),
        };
        Error::Request(format!(
            "there is no column of numbers `{name}`; {cause}\n  help: choose from {}",
            names.join(", ")
        ))
    }

    /// Applies the goals that [`Results::aim`] took.
    pub(super) fn judge(&mut self) {
        for constraint in self.constraints.clone() {
            let column = self.numbers(&constraint.column).expect("checked by aim");
            let reason = self.reasons.place(&format!("{MISSES}{constraint}"));
            for row in 0..self.len() {
                if self.reason(row).is_none() && !constraint.holds(self.number(column, row)) {
                    self.reasons.choices[row] = reason;
                }
            }
        }
        self.pareto = self.mark_front();
    }

    fn mark_front(&self) -> Vec<bool> {
        let mut feasible: Vec<usize> = (0..self.len()).filter(|&row| self.reason(row).is_none()).collect();
        let by_workload = self.by_workload();
        feasible.sort_by(|&a, &b| by_workload(a, b));
        let mut pareto = vec![false; self.len()];
        for rivals in feasible.chunk_by(|&a, &b| by_workload(a, b).is_eq()) {
            let unbeaten = front::unbeaten(&self.costs(rivals), self.objectives.len());
            unbeaten.into_iter().for_each(|place| pareto[rivals[place as usize]] = true);
        }
        pareto
    }

    /// An order of rows in which those of one workload are equal.
    fn by_workload(&self) -> impl Fn(usize, usize) -> Ordering {
        let workloads: Vec<&Setting> = self.settings.iter().filter(|setting| setting.is_workload()).collect();
        move |a, b| {
            let choices = |row: usize| workloads.iter().map(move |setting| setting.choices[row]);
            choices(a).cmp(choices(b))
        }
    }

    /// A row's value in an objective, signed so that less is better.
    fn cost(&self, objective: &Objective) -> impl Fn(usize) -> f64 {
        let column = self.numbers(&objective.column).expect("checked by aim");
        let sign = if objective.maximise { -1.0 } else { 1.0 };
        move |row| sign * self.number(column, row)
    }

    /// The rank in each objective of each of these rows in turn.
    fn costs(&self, rows: &[usize]) -> Vec<u32> {
        let width = self.objectives.len();
        let mut costs = vec![0; rows.len() * width];
        for (axis, objective) in self.objectives.iter().enumerate() {
            let ranks = front::ranks(rows.par_iter().copied().map(self.cost(objective)));
            costs.par_chunks_mut(width).zip(ranks).for_each(|(point, rank)| point[axis] = rank);
        }
        costs
    }
}
