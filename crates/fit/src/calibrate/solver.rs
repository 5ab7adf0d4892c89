//! Fits values by turns: sketch the times from a few simulations, move to the sketch's best, and simulate to check.

use ndarray::{Array1, Array2};
use npusim_sim::Error;

use super::Parameter;
use super::sketch::{Objective, Sketch};
use super::subject::Subjects;

/// Slopes are taken over this factor, which steps over most of the scheduler's discrete choices.
const SLOPE_FACTOR: f64 = 1.06;
const MAX_SKETCHES: usize = 20;
/// Parts of the way to a sketch's best, tried in turn until one lowers the cost.
const STRIDES: [f64; 3] = [1.0, 0.4, 0.15];
/// A gain of less than this share of the cost is not worth another turn.
const SETTLED: f64 = 0.01;

pub(super) struct Problem<'a> {
    pub objective: Objective<'a>,
    pub subjects: &'a Subjects<'a>,
}

struct Point {
    values: Vec<f64>,
    cost: f64,
}

impl Problem<'_> {
    /// The fitted values, and a sketch from near them. The fit starts at the objective's centre.
    pub fn solve(&self) -> Result<(Vec<f64>, Sketch), Error> {
        let Objective { parameters, centre, .. } = self.objective;
        let mut sketch = self.sketch(parameters.iter().zip(centre).map(|(it, &at)| it.snap(at)).collect())?;
        let mut held = vec![false; parameters.len()];
        for _ in 0..MAX_SKETCHES {
            let cost = self.objective.cost(&sketch.values, sketch.log_ms.view());
            let goal = self.objective.minimise(&sketch, &held);
            let promised = self.objective.sketched_cost(&sketch, &goal);
            let is_close = promised > cost * (1.0 - SETTLED);
            let strides = STRIDES.into_iter().take(if is_close { 1 } else { usize::MAX });
            let mut points = strides.filter_map(|stride| self.point(self.between(&sketch.values, &goal, stride)));
            let joint = points.find(|point| point.cost < cost * if is_close { 1.0 } else { 1.0 - SETTLED });
            let was_held = held.clone();
            match joint.or_else(|| if is_close { None } else { self.best_alone(&sketch, cost, &mut held) }) {
                Some(point) if is_close || (point.cost / promised - 1.0).abs() < SETTLED && point.values == goal => {
                    return Ok((point.values, sketch));
                }
                Some(point) => sketch = self.sketch(point.values)?,
                None if held == was_held => break,
                None => {}
            }
        }
        Ok((sketch.values.clone(), sketch))
    }

    /// A value at one of the scheduler's cliffs has a slope that misleads, and spoils every joint step. This tries each
    /// value that promises a gain alone, and holds those that do not deliver.
    fn best_alone(&self, sketch: &Sketch, cost: f64, held: &mut [bool]) -> Option<Point> {
        let (count, enough) = (held.len(), cost * (1.0 - SETTLED));
        let mut best: Option<Point> = None;
        for (at, is_held) in held.iter_mut().enumerate().filter(|(_, is_held)| !**is_held) {
            let goal = self.objective.minimise(sketch, &Vec::from_iter((0..count).map(|other| other != at)));
            if self.objective.sketched_cost(sketch, &goal) < enough {
                let alone = self.point(goal).filter(|alone| alone.cost < enough);
                *is_held = alone.is_none();
                best = best.into_iter().chain(alone).min_by(|a, b| a.cost.total_cmp(&b.cost));
            }
        }
        best
    }

    fn between(&self, from: &[f64], to: &[f64], stride: f64) -> Vec<f64> {
        let moved = |(at, it): (usize, &Parameter)| it.snap(from[at] * (to[at] / from[at]).powf(stride));
        self.objective.parameters.iter().enumerate().map(moved).collect()
    }

    /// `None` where the values make no valid chip.
    fn point(&self, values: Vec<f64>) -> Option<Point> {
        let log_ms: Array1<f64> = self.subjects.times_ms(&values, &[]).ok()?.iter().map(|(ms, _)| ms.ln()).collect();
        Some(Point { cost: self.objective.cost(&values, log_ms.view()), values })
    }

    fn sketch(&self, values: Vec<f64>) -> Result<Sketch, Error> {
        let nudge = |(at, it): (usize, &Parameter)| replaced(&values, at, it.nudged(values[at], SLOPE_FACTOR));
        let near: Vec<Vec<f64>> = self.objective.parameters.iter().enumerate().map(nudge).collect();
        let times = self.subjects.times_ms(&values, &near)?;
        let slopes = Array2::from_shape_fn((times.len(), values.len()), |(case, at)| {
            let ((ms, nudged), run) = (&times[case], (near[at][at] / values[at]).ln());
            nudged[at].filter(|_| run != 0.0).map_or(0.0, |nudged_ms| (nudged_ms / ms).ln() / run)
        });
        Ok(Sketch { log_ms: times.iter().map(|(ms, _)| ms.ln()).collect(), slopes, values })
    }
}

pub(super) fn replaced(values: &[f64], at: usize, value: f64) -> Vec<f64> {
    let mut values = values.to_vec();
    values[at] = value;
    values
}
