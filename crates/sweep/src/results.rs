//! A sweep's rows, stored by column, and the judgement of them: constraints, then the front.

use std::cmp::Ordering;

use npusim_hw::Profile;
use npusim_platform::parallel::prelude::*;
use npusim_sim::Error;

use super::column::Texts;
use super::formula::{Cells, Formula, Operand, Scope};
use super::objectives::Trade;
use super::{Constraint, Level, Measure, Metric, Objective, PROFILE, Setting, front};

/// How the reason starts in a row whose only fault is a constraint.
pub(super) const MISSES: &str = "misses ";

#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct Results {
    /// What the readers said of the models.
    pub warnings: Vec<String>,
    /// The models with work that is not counted, whose times are lower bounds.
    pub incomplete: Vec<String>,
    /// A sentence for each varied key that changed nothing, or no time.
    pub idle: Vec<String>,
    /// Where a search chose the rows, the designs that it chose them from.
    pub searched: Option<u128>,
    /// Whether the sweep was stopped before its last row.
    pub interrupted: bool,
    /// The varied keys, the linked ones, then [`PROFILE`] and [`super::MODEL`].
    pub settings: Vec<Setting>,
    /// The metrics that some profile has.
    pub measures: Vec<Measure>,
    /// Whether each row is on the front of its workload: its model, input size and type.
    pub pareto: Vec<bool>,
    pub objectives: Vec<Objective>,
    pub constraints: Vec<Constraint>,
    /// What the objectives and the constraints stand for.
    pub(super) aims: Vec<Operand>,
    #[serde(skip)]
    pub(super) bounds: Vec<Formula>,
    /// Why each row is infeasible; empty if it is not.
    pub(super) reasons: Texts,
}

/// One row, for a formula to read.
struct RowCells<'a>(&'a Results, usize);

impl Cells for RowCells<'_> {
    fn level(&self, setting: usize) -> &Level {
        self.0.settings[setting].level(self.1)
    }

    fn profile(&self) -> usize {
        self.0.setting(PROFILE).map_or(0, |profiles| profiles.choices[self.1] as usize)
    }

    fn figure(&self, metric: Metric) -> f64 {
        self.0.measure(metric).map_or(f64::NAN, |measure| measure.values.get(self.1))
    }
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

    /// The distinct reasons, of which the empty one is a feasible row's, and each row's place among them.
    pub fn reasons(&self) -> (&[String], &[u32]) {
        (&self.reasons.distinct, &self.reasons.choices)
    }

    /// The rows that are on the front.
    pub fn front(&self) -> impl Iterator<Item = usize> {
        (0..self.len()).filter(|&row| self.pareto[row])
    }

    /// The front, each workload's rows together and the best in the first objective first.
    pub fn front_in_order(&self) -> Vec<usize> {
        let mut front: Vec<usize> = self.front().collect();
        if !self.objectives.is_empty() {
            let (by_workload, cost) = (self.by_workload(), self.cost(0));
            front.sort_by(|&a, &b| by_workload(a, b).then(cost(a).total_cmp(&cost(b))));
        }
        front
    }

    /// The row of the front that is best in the first objective, of any workload.
    pub fn best(&self) -> Option<usize> {
        let cost = self.objectives.first().map(|_| self.cost(0))?;
        self.front().min_by(|&a, &b| cost(a).total_cmp(&cost(b)))
    }

    /// Keeps only these rows, in this order.
    pub fn keep(&mut self, rows: &[usize]) {
        fn pick<T: Copy>(column: &mut Vec<T>, rows: &[usize]) {
            *column = rows.iter().map(|&row| column[row]).collect();
        }
        self.settings.iter_mut().for_each(|setting| pick(&mut setting.choices, rows));
        self.measures.iter_mut().for_each(|measure| measure.values = measure.values.pick(rows));
        pick(&mut self.reasons.choices, rows);
        pick(&mut self.pareto, rows);
    }

    pub(super) fn scope<'a>(&'a self, profiles: &'a [Profile]) -> Scope<'a> {
        Scope { settings: &self.settings, measures: &self.measures, profiles }
    }

    /// Takes the user's goals, or refuses one that names no column of numbers. It needs no rows.
    pub(super) fn aim(
        &mut self,
        objectives: Vec<Objective>,
        constraints: Vec<Constraint>,
        profiles: &[Profile],
        trade: &Trade,
    ) -> Result<(), Error> {
        let scope = self.scope(profiles);
        let objectives = if objectives.is_empty() { trade.objectives(&self.settings) } else { objectives };
        let aims =
            objectives.iter().map(|objective| Scope { profiles: &[], ..scope }.operand(&objective.column, false));
        let aims = aims.collect::<Result<_, _>>().map_err(Error::Request)?;
        let bounds = constraints.iter().map(|constraint| scope.bind("--where", &constraint.0));
        self.bounds = bounds.collect::<Result<_, _>>()?;
        (self.aims, self.objectives, self.constraints) = (aims, objectives, constraints);
        Ok(())
    }

    /// Applies the goals that [`Results::aim`] took.
    pub(super) fn judge(&mut self) {
        for (bound, constraint) in self.bounds.iter().zip(&self.constraints) {
            let reason = self.reasons.place(&format!("{MISSES}{constraint}"));
            for row in 0..self.reasons.choices.len() {
                if self.reason(row).is_none() && !bound.holds(&RowCells(self, row)) {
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
    fn cost(&self, objective: usize) -> impl Fn(usize) -> f64 {
        let sign = self.objectives[objective].sign();
        move |row| sign * RowCells(self, row).number(&self.aims[objective])
    }

    /// The rank in each objective of each of these rows in turn.
    fn costs(&self, rows: &[usize]) -> Vec<u32> {
        let width = self.objectives.len();
        let mut costs = vec![0; rows.len() * width];
        for axis in 0..width {
            let ranks = front::ranks(rows.par_iter().copied().map(self.cost(axis)));
            costs.par_chunks_mut(width).zip(ranks).for_each(|(point, rank)| point[axis] = rank);
        }
        costs
    }
}
