//! Damped Gauss-Newton on the logarithms of values and times, within bounds and drawn toward a centre.
//!
//! It minimises the sum of `(ln(time / reference) / NOISE)²` over cases and `(ln(value / centre) / spread)²` over
//! values, where a value's spread is a quarter of its range in logarithms.

use ndarray::{Array1, Array2, s};
use rayon::prelude::*;

use super::Parameter;
use super::subject::Subject;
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

impl Problem<'_> {
    pub fn solve(&self) -> Result<Vec<f64>, Error> {
        let mut values: Vec<f64> = self.parameters.iter().zip(self.centre).map(|(it, &at)| it.snap(at)).collect();
        let mut residuals = self.residuals(&values)?;
        for _ in 0..MAX_ITERATIONS {
            let cost = residuals.dot(&residuals);
            let slopes = self.slopes(&values)?;
            let (curvature, gradient) = (slopes.t().dot(&slopes), slopes.t().dot(&residuals));
            let better = DAMPINGS.into_iter().find_map(|damping| {
                let next = self.step(&values, &curvature, &gradient, damping);
                let residuals = self.residuals(&next).ok()?;
                (residuals.dot(&residuals) < cost).then_some((next, residuals))
            });
            let Some(better) = better else { break };
            (values, residuals) = better;
            if residuals.dot(&residuals) > cost * (1.0 - SETTLED) {
                break;
            }
        }
        Ok(values)
    }

    pub fn times_ms(&self, values: &[f64]) -> Result<Vec<f64>, Error> {
        Ok(self.times_near(values, &[])?.into_iter().map(|(ms, _)| ms).collect())
    }

    /// [`Subject::times_ms`] of every case. Of several failures it gives the first, whatever the threads did.
    pub fn times_near(&self, values: &[f64], near: &[Vec<f64>]) -> Result<Vec<(f64, Vec<Option<f64>>)>, Error> {
        let times: Vec<_> = self.subjects.par_iter().map(|subject| subject.times_ms(values, near)).collect();
        times.into_iter().collect()
    }

    /// One for each case, then one for each value.
    fn residuals(&self, values: &[f64]) -> Result<Array1<f64>, Error> {
        let times = self.times_ms(values)?.into_iter().zip(&self.subjects);
        let misses = times.map(|(ms, subject)| (ms / subject.trial.case.reference_ms).ln() / NOISE);
        let pulls = self.parameters.iter().enumerate().map(|(at, it)| (values[at] / self.centre[at]).ln() / spread(it));
        Ok(misses.chain(pulls).collect())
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

    fn step(&self, values: &[f64], curvature: &Array2<f64>, gradient: &Array1<f64>, damping: f64) -> Vec<f64> {
        let (mut curvature, mut gradient) = (curvature.clone(), gradient.clone());
        curvature.diag_mut().mapv_inplace(|diagonal| diagonal * (1.0 + damping));
        for (at, parameter) in self.parameters.iter().enumerate() {
            // A value pressed against its bound stays there, and the others must not count on its moving.
            if values[at] == parameter.range[usize::from(gradient[at] < 0.0)] {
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
