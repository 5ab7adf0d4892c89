//! Engines state each formula once, as terms, so that what is explained is what was summed.

use std::fmt::Display;

type Factor = (&'static str, f64);

/// One product in the sum that makes a command's cycles.
#[derive(Clone, Debug, PartialEq)]
pub struct Term {
    /// What it pays for, and in which mode or kernel.
    pub label: String,
    pub factors: Vec<Factor>,
}

impl Term {
    pub fn cycles(&self) -> f64 {
        product(&self.factors)
    }
}

/// Takes the terms of a cost. A number sums them, and a list keeps them.
pub(super) trait Tally {
    /// `source` names the mode or kernel, and `part` what the term pays for.
    fn add(&mut self, source: &dyn Display, part: &str, factors: &[Factor]) {
        self.add_times(source, part, ("", 1.0), factors);
    }

    fn add_times(&mut self, source: &dyn Display, part: &str, times: Factor, factors: &[Factor]);
}

impl Tally for f64 {
    fn add_times(&mut self, _: &dyn Display, _: &str, times: Factor, factors: &[Factor]) {
        *self += times.1 * product(factors);
    }
}

impl Tally for Vec<Term> {
    fn add_times(&mut self, source: &dyn Display, part: &str, times: Factor, factors: &[Factor]) {
        let factors = Some(times).filter(|times| times.1 != 1.0).into_iter().chain(factors.iter().copied()).collect();
        let term = Term { label: format!("{source}: {part}"), factors };
        self.extend((term.cycles() > 0.0).then_some(term));
    }
}

/// Both take every term.
impl<A: Tally, B: Tally> Tally for (&mut A, &mut B) {
    fn add_times(&mut self, source: &dyn Display, part: &str, times: Factor, factors: &[Factor]) {
        self.0.add_times(source, part, times, factors);
        self.1.add_times(source, part, times, factors);
    }
}

/// Gives every term one more factor.
pub(super) struct Repeated<'a, T> {
    pub tally: &'a mut T,
    pub times: Factor,
}

impl<T: Tally> Tally for Repeated<'_, T> {
    fn add_times(&mut self, source: &dyn Display, part: &str, times: Factor, factors: &[Factor]) {
        self.tally.add_times(source, part, (self.times.0, self.times.1 * times.1), factors);
    }
}

fn product(factors: &[Factor]) -> f64 {
    factors.iter().map(|(_, factor)| factor).product()
}
