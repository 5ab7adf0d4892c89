//! Damped Gauss-Newton on the logarithms of values and times, within bounds and drawn toward a centre.
//!
//! It minimises the sum of `(ln(time / reference) / NOISE)²` over cases and `(ln(value / centre) / spread)²` over
//! values, where a value's spread is a quarter of its range in logarithms.

use ndarray::{Array1, Array2, s};
use rayon::prelude::*;

use super::Parameter;
use super::subject::{Subject, Times};
use crate::Error;

/// The error expected of one case even with the right values. It sets how hard the cases pull against the centre.
const NOISE: f64 = 0.03;
/// Slopes are taken over this factor, which steps over most of the scheduler's discrete choices.
const SLOPE_FACTOR: f64 = 1.06;
/// No value changes by more than e to this power in one step, since times are far from linear in logarithms.
const MAX_LOG_STEP: f64 = 1.0;
const MAX_ITERATIONS: usize = 30;
/// Tried in turn until a step lowers the cost.
const DAMPINGS: [f64; 6] = [0.0, 0.01, 0.1, 1.0, 4.0, 20.0];
/// A step that gains less than this share of the cost is the last.
const SETTLED: f64 = 2e-3;

pub(super) struct Problem<'a> {
    pub parameters: &'a [Parameter],
    pub subjects: Vec<&'a Subject<'a>>,
    /// Where the fit starts, and what it is drawn toward.
    pub centre: &'a [f64],
}

struct Point {
    values: Vec<f64>,
    /// One for each case, then one for each value.
    residuals: Array1<f64>,
}

impl Point {
    fn cost(&self) -> f64 {
        self.residuals.dot(&self.residuals)
    }
}

/// The cost near a point, as a quadratic in the values' logarithms.
#[derive(Clone)]
struct Local {
    curvature: Array2<f64>,
    gradient: Array1<f64>,
}

impl Local {
    /// What moving one value alone should take off the cost.
    fn promise(&self, at: usize) -> f64 {
        self.gradient[at].powi(2) / self.curvature[[at, at]]
    }
}

impl Problem<'_> {
    pub fn solve(&self) -> Result<Vec<f64>, Error> {
        let mut point = self.point(self.parameters.iter().zip(self.centre).map(|(it, &at)| it.snap(at)).collect())?;
        let mut held = vec![false; self.parameters.len()];
        for _ in 0..MAX_ITERATIONS {
            let slopes = self.slopes(&point.values)?;
            let local = Local { curvature: slopes.t().dot(&slopes), gradient: slopes.t().dot(&point.residuals) };
            let enough = point.cost() * SETTLED;
            let mut steps = DAMPINGS.into_iter().map(|damping| self.step(&point.values, &local, &held, damping));
            let mut best = steps.find_map(|values| self.point(values).ok().filter(|next| next.cost() < point.cost()));
            let mut goes_on = best.as_ref().is_some_and(|best| best.cost() < point.cost() - enough);
            // A value at one of the scheduler's cliffs has a slope that misleads, and spoils every joint step. Where
            // the slopes still promise a gain, try each such value alone, and hold those that do not deliver.
            let promising: Vec<usize> =
                (0..held.len()).filter(|&at| !goes_on && !held[at] && local.promise(at) > enough).collect();
            for at in promising {
                let others: Vec<bool> = (0..held.len()).map(|other| other != at).collect();
                let alone = self.point(self.step(&point.values, &local, &others, 0.0)).ok();
                match alone.filter(|alone| alone.cost() < point.cost() - enough) {
                    Some(alone) if best.as_ref().is_none_or(|best| alone.cost() < best.cost()) => best = Some(alone),
                    Some(_) => {}
                    None => held[at] = true,
                }
                goes_on = true;
            }
            point = best.unwrap_or(point);
            if !goes_on {
                break;
            }
        }
        Ok(point.values)
    }

    /// [`Subject::times_ms`] of every case. Of several failures it gives the first, whatever the threads did.
    pub fn times_near(&self, values: &[f64], near: &[Vec<f64>]) -> Result<Vec<Times>, Error> {
        let times: Vec<_> = self.subjects.par_iter().map(|subject| subject.times_ms(values, near)).collect();
        times.into_iter().collect()
    }

    fn point(&self, values: Vec<f64>) -> Result<Point, Error> {
        let times = self.times_near(&values, &[])?.into_iter().zip(&self.subjects);
        let misses = times.map(|((ms, _), subject)| (ms / subject.trial.case.reference_ms).ln() / NOISE);
        let pulls = self.parameters.iter().enumerate().map(|(at, it)| (values[at] / self.centre[at]).ln() / spread(it));
        Ok(Point { residuals: misses.chain(pulls).collect(), values })
    }

    /// Of each residual (rows) by each value's logarithm (columns).
    pub fn slopes(&self, values: &[f64]) -> Result<Array2<f64>, Error> {
        let nudge = |(at, it): (usize, &Parameter)| replaced(values, at, it.nudged(values[at], SLOPE_FACTOR));
        let near: Vec<Vec<f64>> = self.parameters.iter().enumerate().map(nudge).collect();
        let times = self.times_near(values, &near)?;
        Ok(Array2::from_shape_fn((times.len() + values.len(), values.len()), |(row, at)| match times.get(row) {
            Some((ms, nudged)) => {
                let run = (near[at][at] / values[at]).ln();
                nudged[at].filter(|_| run != 0.0).map_or(0.0, |nudged_ms| (nudged_ms / ms).ln() / run / NOISE)
            }
            None if row - times.len() == at => 1.0 / spread(&self.parameters[at]),
            None => 0.0,
        }))
    }

    fn step(&self, values: &[f64], local: &Local, held: &[bool], damping: f64) -> Vec<f64> {
        let Local { mut curvature, mut gradient } = local.clone();
        curvature.diag_mut().mapv_inplace(|diagonal| diagonal * (1.0 + damping));
        for (at, parameter) in self.parameters.iter().enumerate() {
            // A value pressed against its bound stays there, and the others must not count on its moving.
            if held[at] || values[at] == parameter.range[usize::from(gradient[at] < 0.0)] {
                curvature.row_mut(at).fill(0.0);
                curvature.column_mut(at).fill(0.0);
                (curvature[[at, at]], gradient[at]) = (1.0, 0.0);
            }
        }
        let step = -inverse(&curvature).dot(&gradient);
        let scale = MAX_LOG_STEP / step.fold(MAX_LOG_STEP, |longest, part| longest.max(part.abs()));
        self.parameters.iter().enumerate().map(|(at, it)| it.snap(values[at] * (step[at] * scale).exp())).collect()
    }
}

/// The standard deviation of a value's logarithm before any case is seen.
pub(super) fn spread(parameter: &Parameter) -> f64 {
    (parameter.range[1] / parameter.range[0]).ln() / 4.0
}

pub(super) fn replaced(values: &[f64], at: usize, value: f64) -> Vec<f64> {
    let mut values = values.to_vec();
    values[at] = value;
    values
}

/// Gauss-Jordan elimination. The pull toward the centre makes the matrix positive definite, so it needs no pivoting.
pub(super) fn inverse(matrix: &Array2<f64>) -> Array2<f64> {
    let size = matrix.nrows();
    let mut both = ndarray::concatenate![ndarray::Axis(1), *matrix, Array2::eye(size)];
    for pivot in 0..size {
        let unit_row = &both.row(pivot) / both[[pivot, pivot]];
        for mut row in both.rows_mut() {
            let share = row[pivot];
            row.scaled_add(-share, &unit_row);
        }
        both.row_mut(pivot).assign(&unit_row);
    }
    both.slice(s![.., size..]).to_owned()
}
