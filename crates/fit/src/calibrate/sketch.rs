//! The cases' times near one point, as a formula that takes no simulation, and the best values by that formula.
//!
//! A time is a sum of parts, each of which grows with one cost or shrinks with one rate. A value's slope says how large
//! its part is, so the formula holds far from the point for as long as the schedule stays the same.

use ndarray::{Array1, Array2, ArrayView1, Axis, concatenate, s};

use super::Parameter;

/// The error expected of one family even with the right values. It sets how hard the cases pull against the centre.
const NOISE: f64 = 0.03;
const MAX_ITERATIONS: usize = 50;
/// Tried in turn until a step lowers the cost.
const DAMPINGS: [f64; 6] = [0.0, 0.01, 0.1, 1.0, 4.0, 20.0];
const SETTLED: f64 = 1e-6;

pub(super) struct Sketch {
    pub values: Vec<f64>,
    pub log_ms: Array1<f64>,
    /// Of each time's logarithm (rows) by each value's (columns).
    pub slopes: Array2<f64>,
}

impl Sketch {
    /// The logarithms of the times at other values, and their slopes there.
    fn at(&self, values: &[f64]) -> (Array1<f64>, Array2<f64>) {
        let moves: Array1<f64> = values.iter().zip(&self.values).map(|(new, old)| (new / old).ln()).collect();
        let (mut log_ms, mut slopes) = (self.log_ms.clone(), self.slopes.clone());
        for (log_ms, mut slopes) in log_ms.iter_mut().zip(slopes.rows_mut()) {
            // Parts cannot add up to more than the whole, so steeper slopes are powers.
            let power = slopes.fold(0.0, |sum, slope| sum + slope.abs()).max(1.0);
            let mut ratio = 1.0;
            for (slope, moved) in slopes.iter_mut().zip(&moves).filter(|(slope, _)| **slope != 0.0) {
                let growth = (power * slope.signum() * moved).clamp(-20.0, 20.0).exp();
                (ratio, *slope) = (ratio + slope.abs() / power * (growth - 1.0), *slope * growth);
            }
            slopes /= ratio;
            *log_ms += ratio.ln();
        }
        (log_ms, slopes)
    }
}

/// The sum of `weight x (ln(time / reference) / NOISE)²` over cases and `(ln(value / centre) / spread)²` over values.
#[derive(Clone)]
pub(super) struct Objective<'a> {
    pub parameters: &'a [Parameter],
    /// What the fit is drawn toward.
    pub centre: &'a [f64],
    pub log_reference_ms: Array1<f64>,
    /// 0 for a case that is left out.
    pub weights: Array1<f64>,
}

impl Objective<'_> {
    pub fn cost(&self, values: &[f64], log_ms: ArrayView1<'_, f64>) -> f64 {
        let residuals = self.residuals(values, log_ms);
        residuals.dot(&residuals)
    }

    pub fn sketched_cost(&self, sketch: &Sketch, values: &[f64]) -> f64 {
        self.cost(values, sketch.at(values).0.view())
    }

    /// One for each case, then one for each value.
    fn residuals(&self, values: &[f64], log_ms: ArrayView1<'_, f64>) -> Array1<f64> {
        let misses = (&log_ms - &self.log_reference_ms) * self.weights.sqrt() / NOISE;
        let pulls = self.parameters.iter().enumerate().map(|(at, it)| (values[at] / self.centre[at]).ln() / spread(it));
        misses.into_iter().chain(pulls).collect()
    }

    /// Of the residuals, given those of the times.
    pub fn residual_slopes(&self, slopes: &Array2<f64>) -> Array2<f64> {
        let misses = slopes * &(self.weights.sqrt() / NOISE).insert_axis(Axis(1));
        let pulls: Array1<f64> = self.parameters.iter().map(|it| 1.0 / spread(it)).collect();
        concatenate![Axis(0), misses, Array2::from_diag(&pulls)]
    }

    /// The best values by a sketch, in damped Gauss-Newton steps on their logarithms. Those that are `held` stay.
    pub fn minimise(&self, sketch: &Sketch, held: &[bool]) -> Vec<f64> {
        let mut values = sketch.values.clone();
        for _ in 0..MAX_ITERATIONS {
            let (log_ms, slopes) = sketch.at(&values);
            let (residuals, slopes) = (self.residuals(&values, log_ms.view()), self.residual_slopes(&slopes));
            let (curvature, gradient) = (slopes.t().dot(&slopes), slopes.t().dot(&residuals));
            let goal = residuals.dot(&residuals) * (1.0 - SETTLED);
            let step = |damping| self.step(&values, held, curvature.clone(), gradient.clone(), damping);
            let mut steps = DAMPINGS.into_iter().map(step);
            let Some(next) = steps.find(|next| self.sketched_cost(sketch, next) < goal) else { break };
            values = next;
        }
        self.parameters.iter().zip(values).map(|(parameter, value)| parameter.snap(value)).collect()
    }

    fn step(
        &self,
        values: &[f64],
        held: &[bool],
        mut curvature: Array2<f64>,
        mut gradient: Array1<f64>,
        damping: f64,
    ) -> Vec<f64> {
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
        let moved = |(at, it): (usize, &Parameter)| (values[at] * step[at].exp()).clamp(it.range[0], it.range[1]);
        self.parameters.iter().enumerate().map(moved).collect()
    }
}

/// The standard deviation of a value's logarithm before any case is seen: a quarter of its range.
pub(super) fn spread(parameter: &Parameter) -> f64 {
    (parameter.range[1] / parameter.range[0]).ln() / 4.0
}

/// Gauss-Jordan elimination. The pull toward the centre makes the matrix positive definite, so it needs no pivoting.
pub(super) fn inverse(matrix: &Array2<f64>) -> Array2<f64> {
    let size = matrix.nrows();
    let mut both = concatenate![Axis(1), *matrix, Array2::eye(size)];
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
