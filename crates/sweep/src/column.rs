//! The columns of results, which take little room for a million rows.

use std::collections::HashMap;

use super::{Level, Metric, Target};

/// The columns that are neither a varied key nor a [`Metric`].
pub const PROFILE: &str = "profile";
pub const MODEL: &str = "model";
pub const FEASIBLE: &str = "feasible";
pub const PARETO: &str = "pareto";
pub const REASON: &str = "reason";
/// Holds a [`super::Record`] in the first row of a CSV file.
pub const RECORD: &str = "record";
/// The options of each row, where merged sweeps had different ones.
pub const ARGUMENTS: &str = "arguments";

/// A column of choices.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Setting {
    pub name: String,
    pub levels: Vec<Level>,
    /// For each row, its place in `levels`.
    pub choices: Vec<u32>,
}

/// A column of figures.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Measure {
    pub metric: Metric,
    /// NaN in a row that has none.
    pub(super) values: Figures,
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
    pub(super) fn new(metric: Metric) -> Self {
        Self { metric, values: Figures::default() }
    }

    pub fn value(&self, row: usize) -> Option<f64> {
        Some(self.values.get(row)).filter(|value| !value.is_nan())
    }
}

/// A column of texts, each distinct one stored once.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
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

    pub fn place(&mut self, text: &str) -> u32 {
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

/// A column of numbers, which stores one until a row has another.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub(super) struct Figures {
    stored: Vec<f64>,
    len: usize,
    /// The rows to make room for then.
    pub expected_rows: usize,
}

impl Figures {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn get(&self, row: usize) -> f64 {
        self.stored[row.min(self.stored.len() - 1)]
    }

    pub fn push(&mut self, value: f64) {
        self.len += 1;
        if let [only] = self.stored[..] {
            if only.to_bits() == value.to_bits() {
                return;
            }
            self.stored.reserve_exact(self.expected_rows.saturating_sub(1));
            self.stored.resize(self.len - 1, only);
        }
        self.stored.push(value);
    }

    /// Gives no value to the rows that it lacks of so many.
    pub fn fill_to(&mut self, rows: usize) {
        (self.len..rows).for_each(|_| self.push(f64::NAN));
    }

    pub fn is_whole(&self) -> bool {
        !self.stored.iter().any(|value| value.is_nan())
    }

    pub fn pick(&self, rows: &[usize]) -> Self {
        let mut picked = Self { expected_rows: rows.len(), ..Self::default() };
        rows.iter().for_each(|&row| picked.push(self.get(row)));
        picked
    }
}
