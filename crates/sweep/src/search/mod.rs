//! Chooses designs in rounds, to find the front of a grid that is too large to list.
//!
//! A surrogate learns the figures from the designs so far. Many children of the best designs are bred and put to it, and
//! those that it expects to push the front out furthest are simulated. Only the seed decides what is drawn, and
//! rounds have fixed sizes, so threads change nothing.

mod archive;
mod breed;
mod surrogate;

use std::collections::BTreeMap;

use foldhash::HashSet;
use npusim_platform::parallel::prelude::*;

use super::formula::{Cells, Operand};
use super::grid::Point;
use super::metric::{NO_VALUES, Values, has_figures};
use super::row::Row;
use super::{Level, Metric, Sweep};
use archive::{Archive, lead};
use breed::Breeder;
use surrogate::{Features, Surrogate};

/// A search has about this many rounds, unless they would then be outside these sizes.
const ROUNDS: usize = 64;
const ROUND_DESIGNS: [usize; 2] = [4, 128];
/// Children for each design of a round, in each generation; and the least in one.
const CHILDREN_PER_DESIGN: usize = 8;
const LEAST_CHILDREN: usize = 400;
const GENERATIONS: usize = 6;
/// The most designs that the surrogate learns from. Its cost grows with their cube.
const MAX_LESSONS: usize = 320;
/// One design in so many is a child that the surrogate did not choose, in case it is wrong about a whole region.
const UNGUIDED_ONE_IN: usize = 10;
/// How much better than expected a design far from all others is taken to be, at the start. It fades with the budget.
const BENEFIT_OF_DOUBT: f64 = 0.4;
/// Scores of what is expected to miss a condition start here, below that of anything on or near a front.
const MISS_SCORE: f64 = -100.0;

pub(super) struct Search<'a> {
    sweep: &'a Sweep,
    left: usize,
    round_designs: usize,
    breeder: Breeder<'a>,
    features: Features,
    /// Those that the goals name.
    metrics: Vec<Metric>,
    /// Drawn at random, and not yet tried.
    spare: Vec<u128>,
    seen: HashSet<u128>,
    trials: Vec<Trial>,
    /// For each workload, by its digits of a design's number and its model.
    archives: BTreeMap<(u128, usize), Archive>,
}

struct Trial {
    design: u128,
    /// For each row: its figures, and whether the model ran and fitted.
    rows: Vec<(Values, bool)>,
}

/// A design with figures, real or expected.
struct Figured<'a> {
    point: &'a Point<'a>,
    /// The model's column, and its value.
    model: (usize, &'a Level),
    values: &'a Values,
}

impl Cells for Figured<'_> {
    fn level(&self, setting: usize) -> &Level {
        if setting == self.model.0 { self.model.1 } else { self.point.level(setting) }
    }

    fn profile(&self) -> usize {
        self.point.profile()
    }

    fn figure(&self, metric: Metric) -> f64 {
        self.values[metric as usize]
    }
}

/// Where one row stands.
struct Standing {
    workload: (u128, usize),
    /// Logarithms of the objectives, signed so that less is better.
    costs: Vec<f64>,
    /// 0 if it is feasible.
    shortfall: f64,
}

/// A child, with each of its expected rows and how far that is ahead of its front.
struct Prospect {
    design: u128,
    rows: Vec<(Standing, f64)>,
}

impl Prospect {
    fn score(&self) -> f64 {
        let score =
            |(row, lead): &(Standing, f64)| if row.shortfall > 0.0 { MISS_SCORE - row.shortfall } else { *lead };
        self.rows.iter().map(score).fold(f64::NEG_INFINITY, f64::max)
    }

    /// Takes it that another prospect will be as expected.
    fn yield_to(&mut self, chosen: &Self) {
        for ((own, own_lead), (other, _)) in self.rows.iter_mut().zip(&chosen.rows) {
            if own.workload == other.workload && other.shortfall == 0.0 {
                *own_lead = own_lead.min(lead(&own.costs, &other.costs));
            }
        }
    }
}

impl<'a> Search<'a> {
    pub fn new(sweep: &'a Sweep, budget: usize) -> Self {
        let (results, admitted) = (&sweep.results, sweep.admitted.as_ref().expect("a search has them"));
        let mut breeder = Breeder::new(&sweep.grid, admitted, sweep.seed);
        let is_named = |&metric: &Metric| {
            let mut operands = results.aims.iter().chain(results.bounds.iter().flat_map(|bound| &bound.operands));
            operands.any(|operand| *operand == Operand::Measure(metric))
        };
        let mut spare: Vec<u128> = (0..sweep.space.len()).map(|position| sweep.space.design(position)).collect();
        breeder.random.shuffle(&mut spare);
        Self {
            sweep,
            left: budget,
            round_designs: (budget / ROUNDS).clamp(ROUND_DESIGNS[0], ROUND_DESIGNS[1]),
            breeder,
            features: Features::new(&sweep.grid),
            metrics: Metric::all().filter(is_named).collect(),
            spare,
            seen: HashSet::default(),
            trials: Vec::new(),
            archives: BTreeMap::new(),
        }
    }

    /// The designs to simulate next, in rising order. `None` when the budget is spent, or no new design is found.
    pub fn next_round(&mut self) -> Option<Vec<u128>> {
        let is_first = self.trials.is_empty();
        let wanted = if is_first { 3 * self.round_designs } else { self.round_designs }.min(self.left);
        let mut round = if is_first || wanted == 0 { Vec::new() } else { self.choose(wanted) };
        self.seen.extend(&round);
        while round.len() < wanted
            && let Some(design) = self.spare.pop()
        {
            round.extend(self.seen.insert(design).then_some(design));
        }
        round.sort_unstable();
        self.left -= round.len();
        Some(round).filter(|round| !round.is_empty())
    }

    pub fn learn(&mut self, designs: &[u128], rows: &[Row]) {
        for (&design, rows) in designs.iter().zip(rows.chunks(self.sweep.rows_per_design())) {
            let trial = Trial { design, rows: rows.iter().map(|row| (row.values, row.reason.is_none())).collect() };
            for standing in self.standings(design, &trial.rows) {
                let archive = self.archives.entry(standing.workload).or_default();
                archive.offer(self.trials.len(), standing.costs, standing.shortfall);
            }
            self.trials.push(trial);
        }
    }

    fn standings(&self, design: u128, rows: &[(Values, bool)]) -> Vec<Standing> {
        let (grid, results) = (&self.sweep.grid, &self.sweep.results);
        let (point, models) = (grid.point(design), results.settings.len() - 1);
        let of_workload = grid.digits.iter().filter(|digit| results.settings[digit.column].is_workload());
        let workload = of_workload.map(|digit| digit.part_of(design)).sum();
        let standing = |(model, (values, runs)): (usize, &(Values, bool))| {
            let cells = Figured { point: &point, model: (models, &results.settings[models].levels[model]), values };
            let costs = results.aims.iter().zip(&results.objectives).map(|(aim, objective)| {
                let cost = logarithm(cells.number(aim)) * objective.sign();
                if cost.is_nan() { logarithm(f64::MAX) } else { cost }
            });
            let missed: f64 = results.bounds.iter().map(|bound| bound.expression.shortfall(&bound.on(&cells))).sum();
            let unfit = if *runs { 0.0 } else { 1.0 + results.bounds.len() as f64 };
            Standing { workload: (workload, model), costs: costs.collect(), shortfall: missed + unfit }
        };
        rows.iter().enumerate().map(standing).collect()
    }

    fn choose(&mut self, wanted: usize) -> Vec<u128> {
        let mut best: Vec<usize> = self.archives.values().flat_map(Archive::trials).collect();
        self.breeder.random.shuffle(&mut best);
        let oracle = self.teach(&best);
        let elders: Vec<u128> = best.iter().map(|&trial| self.trials[trial].design).collect();
        let (mut parents, mut bred) = (elders.clone(), HashSet::default());
        let mut prospects: Vec<Prospect> = Vec::new();
        let mut unguided = Vec::new();
        for generation in 0..GENERATIONS {
            let count = (wanted * CHILDREN_PER_DESIGN).max(LEAST_CHILDREN);
            let mut children =
                self.breeder.children(&parents, count, |child| !self.seen.contains(&child) && bred.insert(child));
            if generation == 0 {
                let share = (wanted + self.breeder.random.usize(..UNGUIDED_ONE_IN)) / UNGUIDED_ONE_IN;
                unguided = children.split_off(children.len().saturating_sub(share));
            }
            prospects.par_extend(children.into_par_iter().map(|design| self.prospect(design, &oracle)));
            prospects.sort_by(|a, b| b.score().total_cmp(&a.score()));
            let leaders = prospects.iter().take(count / CHILDREN_PER_DESIGN).map(|prospect| prospect.design);
            parents = leaders.chain(elders.iter().copied().take(count / CHILDREN_PER_DESIGN)).collect();
        }
        let mut round = unguided;
        while round.len() < wanted
            && let Some(place) =
                (0..prospects.len()).max_by(|&a, &b| prospects[a].score().total_cmp(&prospects[b].score()))
        {
            let chosen = prospects.swap_remove(place);
            prospects.iter_mut().for_each(|other| other.yield_to(&chosen));
            round.push(chosen.design);
        }
        round
    }

    /// Fits surrogates to the latest designs, the `best` ones, and some others.
    fn teach(&mut self, best: &[usize]) -> Oracle {
        let count = self.trials.len();
        let latest = (0..count).rev();
        let anywhere: Vec<usize> = (0..MAX_LESSONS / 8).map(|_| self.breeder.random.usize(..count)).collect();
        let mut taken = HashSet::default();
        let lessons = latest.clone().take(MAX_LESSONS / 4).chain(anywhere).chain(best.iter().copied()).chain(latest);
        let lessons = lessons.filter(|&trial| taken.insert(trial)).take(MAX_LESSONS);
        let lessons: Vec<&Trial> = lessons.map(|trial| &self.trials[trial]).collect();
        let fit = |lessons: &[&Trial], target: &dyn Fn(&(Values, bool)) -> Vec<f64>| {
            let places = lessons.iter().map(|trial| self.features.of(trial.design)).collect();
            let targets: Vec<Vec<f64>> =
                lessons.iter().map(|trial| trial.rows.iter().flat_map(target).collect()).collect();
            Surrogate::fit(&self.features, places, &targets)
        };
        let is_figured = |trial: &&Trial| trial.rows.iter().any(|(values, _)| has_figures(values));
        let figured: Vec<&Trial> = lessons.iter().copied().filter(is_figured).collect();
        let some_fail = lessons.iter().flat_map(|trial| &trial.rows).any(|(_, runs)| !runs);
        Oracle {
            figures: fit(&figured, &|(values, _)| {
                self.metrics.iter().map(|&it| logarithm(values[it as usize])).collect()
            }),
            runs: some_fail.then(|| fit(&lessons, &|&(_, runs)| vec![runs.into()])),
        }
    }

    fn prospect(&self, design: u128, oracle: &Oracle) -> Prospect {
        let place = self.features.of(design);
        let mut figures = oracle.figures.predict(&self.features, &place).into_iter();
        let runs = oracle.runs.as_ref().map(|runs| runs.predict(&self.features, &place));
        let expected = |model: usize| {
            let mut values = NO_VALUES;
            self.metrics.iter().zip(&mut figures).for_each(|(&metric, log)| values[metric as usize] = log.exp());
            (values, runs.as_ref().is_none_or(|runs| runs[model] > 0.4))
        };
        let rows: Vec<_> = (0..self.sweep.rows_per_design()).map(expected).collect();
        let share_left = self.left as f64 / (self.left + self.trials.len()) as f64;
        let benefit = BENEFIT_OF_DOUBT * share_left * share_left * oracle.figures.novelty(&place);
        let with_lead = |mut standing: Standing| {
            standing.costs.iter_mut().for_each(|cost| *cost -= benefit);
            standing.shortfall = (standing.shortfall - benefit).max(0.0);
            let lead = self.archives.get(&standing.workload).map_or(archive::FULL_LEAD, |it| it.lead(&standing.costs));
            (standing, lead)
        };
        Prospect { design, rows: self.standings(design, &rows).into_iter().map(with_lead).collect() }
    }
}

/// What is expected of a design that has not been simulated.
struct Oracle {
    /// The logarithm of each named metric of each row.
    figures: Surrogate,
    /// For each row, near 1 if it is a valid design that the model fits. `None` while all are.
    runs: Option<Surrogate>,
}

/// Finite at zero, so that a figure which can vanish is merely very small.
fn logarithm(value: f64) -> f64 {
    (value + 1e-9).ln()
}
