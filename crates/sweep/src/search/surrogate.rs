//! A Gaussian process's mean over the designs of a grid.
//!
//! Its kernel is the sum of three ideas: figures are near powers of the settings; what is left changes smoothly; and a
//! value can be good or bad in itself, as a width that divides the layers is.

use crate::Level;
use crate::grid::Grid;

/// Variances of the three, and of what none explains, in squared logarithms.
const TREND: f64 = 10.0;
const SMOOTH: f64 = 1.0;
const OWN_VALUE: f64 = 3e-4;
const NOISE: f64 = 3e-4;
/// The distance over which the smooth part changes, where each key's values span 1.
const REACH: f64 = 1.5;

/// Where each design lies.
pub(super) struct Features {
    keys: Vec<Key>,
}

struct Key {
    stride: u128,
    /// For each value, from -0.5 to 0.5; or its place, for a text.
    positions: Vec<f64>,
    is_ordered: bool,
}

impl Features {
    pub fn new(grid: &Grid) -> Self {
        let keys = grid.digits.iter().filter(|digit| digit.radix() > 1).map(|digit| {
            let numbers: Option<Vec<f64>> = digit.levels.iter().map(Level::number).collect();
            let is_ordered = numbers.is_some();
            let positions = numbers.map_or_else(|| (0..digit.levels.len()).map(|place| place as f64).collect(), spread);
            Key { stride: digit.stride, positions, is_ordered }
        });
        Self { keys: keys.collect() }
    }

    pub fn of(&self, design: u128) -> Vec<f64> {
        self.keys
            .iter()
            .map(|key| key.positions[(design / key.stride % key.positions.len() as u128) as usize])
            .collect()
    }

    fn kernel(&self, a: &[f64], b: &[f64]) -> f64 {
        let (mut trend, mut squared, mut equal) = (1.0, 0.0, 0.0);
        for ((key, a), b) in self.keys.iter().zip(a).zip(b) {
            let same = f64::from(a == b);
            equal += same;
            trend += if key.is_ordered { a * b } else { 0.25 * same };
            squared += if key.is_ordered { (a - b) * (a - b) } else { 0.5 * (1.0 - same) };
        }
        // Matérn 3/2, which allows the kinks where one limit takes over from another.
        let distance = (3.0 * squared).sqrt() / REACH;
        TREND * trend + SMOOTH * (1.0 + distance) * (-distance).exp() + OWN_VALUE * equal
    }
}

/// Numbers by their logarithms, as positions that span 1.
fn spread(numbers: Vec<f64>) -> Vec<f64> {
    let least_above_zero = numbers.iter().copied().filter(|&number| number > 0.0).fold(f64::MAX, f64::min);
    let logs: Vec<f64> = numbers.iter().map(|number| number.max(least_above_zero / 2.0).ln()).collect();
    let [low, high] = [f64::min, f64::max].map(|pick| logs.iter().copied().fold(logs[0], pick));
    logs.iter().map(|log| (log - low) / (high - low).max(f64::MIN_POSITIVE) - 0.5).collect()
}

pub(super) struct Surrogate {
    places: Vec<Vec<f64>>,
    /// For each output, its mean and a weight for each place.
    outputs: Vec<(f64, Vec<f64>)>,
}

impl Surrogate {
    /// `targets` has each place's outputs. One that is NaN is taken to be that output's mean.
    pub fn fit(features: &Features, places: Vec<Vec<f64>>, targets: &[Vec<f64>]) -> Self {
        // The rows of the kernel matrix's Cholesky factor.
        let mut factor: Vec<Vec<f64>> = Vec::new();
        for place in &places {
            let mut row = solve(&factor, places.iter().map(|other| features.kernel(place, other)));
            row.push((features.kernel(place, place) + NOISE - dot(&row, &row)).max(NOISE).sqrt());
            factor.push(row);
        }
        let output = |output: usize| {
            let known = || targets.iter().map(|values| values[output]).filter(|value| !value.is_nan());
            let mean = known().sum::<f64>() / known().count() as f64;
            let centred =
                targets.iter().map(|values| if values[output].is_nan() { 0.0 } else { values[output] - mean });
            let mut weights = solve(&factor, centred);
            for (place, row) in factor.iter().enumerate().rev() {
                let weight = weights[place] / row[place];
                weights.iter_mut().zip(row).for_each(|(earlier, share)| *earlier -= share * weight);
                weights[place] = weight;
            }
            (mean, weights)
        };
        Self { outputs: (0..targets.first().map_or(0, Vec::len)).map(output).collect(), places }
    }

    /// The distance to the nearest place that it has learned from, up to 1.
    pub fn novelty(&self, place: &[f64]) -> f64 {
        let squared = |other: &Vec<f64>| place.iter().zip(other).map(|(a, b)| (a - b) * (a - b)).sum();
        self.places.iter().map(squared).fold(1.0, f64::min).sqrt()
    }

    pub fn predict(&self, features: &Features, place: &[f64]) -> Vec<f64> {
        let likeness: Vec<f64> = self.places.iter().map(|other| features.kernel(place, other)).collect();
        self.outputs.iter().map(|(mean, weights)| mean + dot(weights, &likeness)).collect()
    }
}

/// Forward substitution, for as many unknowns as the factor has rows.
fn solve(factor: &[Vec<f64>], right: impl Iterator<Item = f64>) -> Vec<f64> {
    let mut solution = Vec::with_capacity(factor.len() + 1);
    for (row, value) in factor.iter().zip(right) {
        solution.push((value - dot(row, &solution)) / row[solution.len()]);
    }
    solution
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}
