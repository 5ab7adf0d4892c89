//! Whether the cases determine each fitted value.

use npusim_sim::Error;

use super::Parameter;
use super::sketch::{Sketch, inverse, spread};
use super::solver::{Problem, replaced};

/// A value has no effect if neither end of its range moves any time by this share.
const NO_EFFECT: f64 = 1e-3;
/// The cases determine a value if they shrink its spread to this share or less.
const DETERMINED: f64 = 0.5;
/// Two values whose errors correlate this closely stand in for each other.
const CONFOUNDED: f64 = 0.95;

#[derive(Clone, Debug, PartialEq, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Verdict {
    /// To within this many percent, at one standard deviation.
    Determined {
        within_pct: f64,
    },
    /// No case depends on it, so it is left as it was.
    NoEffect,
    /// The cases depend on it too little to settle it.
    Weak,
    /// The cases cannot tell it from the value of this key.
    Confounded {
        with: String,
    },
    AtLowerBound,
    AtUpperBound,
}

pub(super) fn judge(problem: &Problem<'_>, values: &[f64], sketch: &Sketch) -> Result<Vec<Verdict>, Error> {
    let parameters = problem.objective.parameters;
    // Only a value without a slope needs a look at the ends of its range.
    let is_flat = |&at: &usize| sketch.slopes.column(at).iter().all(|slope| slope.abs() < 10.0 * NO_EFFECT);
    let flat: Vec<usize> = (0..values.len()).filter(is_flat).collect();
    let ends: Vec<_> = flat.iter().flat_map(|&at| parameters[at].range.map(|end| replaced(values, at, end))).collect();
    let times = if ends.is_empty() { Vec::new() } else { problem.subjects.times_ms(values, &ends)? };
    let has_effect = |at: usize| {
        let Ok(place) = flat.binary_search(&at) else { return true };
        let moves = |ms: f64, end: &Option<f64>| end.is_none_or(|end_ms| (end_ms / ms - 1.0).abs() > NO_EFFECT);
        times.iter().any(|(ms, ends)| ends[2 * place..2 * place + 2].iter().any(|end| moves(*ms, end)))
    };

    let slopes = problem.objective.residual_slopes(&sketch.slopes);
    let curvature = slopes.t().dot(&slopes);
    let covariance = inverse(&curvature);
    let deviation = |at: usize| covariance[[at, at]].sqrt();
    let verdict = |(at, parameter): (usize, &Parameter)| {
        let enough = DETERMINED * spread(parameter);
        let determined_if_alone = curvature[[at, at]].sqrt().recip() <= enough;
        let others = (0..values.len()).filter(|&other| other != at);
        let correlations =
            others.map(|other| (other, covariance[[at, other]].abs() / deviation(at) / deviation(other)));
        match correlations.max_by(|a, b| a.1.total_cmp(&b.1)) {
            _ if !has_effect(at) => Verdict::NoEffect,
            _ if values[at] == parameter.range[0] => Verdict::AtLowerBound,
            _ if values[at] == parameter.range[1] => Verdict::AtUpperBound,
            _ if !determined_if_alone => Verdict::Weak,
            Some((other, correlation)) if deviation(at) > enough || correlation > CONFOUNDED => {
                Verdict::Confounded { with: parameters[other].key.clone() }
            }
            _ => Verdict::Determined { within_pct: 100.0 * deviation(at).exp_m1() },
        }
    };
    Ok(parameters.iter().enumerate().map(verdict).collect())
}
