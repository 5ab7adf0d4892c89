//! The best rows of one workload so far, which are the search's parents and what a new row must beat.

/// The lead of a row where there is no front yet.
pub(super) const FULL_LEAD: f64 = 10.0;
/// Past this, close neighbours on the front stand for each other, so that a round's cost has a bound.
const MAX_FRONT: usize = 1024;
/// Rows that miss a condition by the least, which show where its edge is.
const NEAR_MISSES: usize = 8;

#[derive(Default)]
pub(super) struct Archive {
    /// Each with its place among the trials.
    front: Vec<(usize, Vec<f64>)>,
    near_misses: Vec<(usize, f64)>,
    /// The lead that a row needs to join the front.
    coarseness: f64,
}

/// The most by which some costs are lower than others in any one objective. It is above 0 unless the others beat them.
pub(super) fn lead(costs: &[f64], others: &[f64]) -> f64 {
    others.iter().zip(costs).map(|(other, own)| other - own).fold(f64::NEG_INFINITY, f64::max)
}

impl Archive {
    /// Over the row of the front that comes nearest to beating these costs.
    pub fn lead(&self, costs: &[f64]) -> f64 {
        self.front.iter().map(|(_, other)| lead(costs, other)).fold(FULL_LEAD, f64::min)
    }

    pub fn trials(&self) -> impl Iterator<Item = usize> {
        self.front.iter().map(|(trial, _)| *trial).chain(self.near_misses.iter().map(|(trial, _)| *trial))
    }

    pub fn offer(&mut self, trial: usize, costs: Vec<f64>, shortfall: f64) {
        let own_lead = self.lead(&costs);
        if shortfall > 0.0 && own_lead > 0.0 {
            self.near_misses
                .insert(self.near_misses.partition_point(|(_, other)| *other < shortfall), (trial, shortfall));
            self.near_misses.truncate(NEAR_MISSES);
        }
        if shortfall > 0.0 || own_lead <= 0.0 {
            return;
        }
        let before = self.front.len();
        self.front.retain(|(_, other)| lead(other, &costs) > 0.0);
        if own_lead > self.coarseness || self.front.len() < before {
            self.front.push((trial, costs));
        }
        while self.front.len() > MAX_FRONT {
            self.coarseness = (2.0 * self.coarseness).max(1e-4);
            for (trial, costs) in std::mem::take(&mut self.front) {
                if self.lead(&costs) > self.coarseness || self.front.is_empty() {
                    self.front.push((trial, costs));
                }
            }
        }
    }
}
