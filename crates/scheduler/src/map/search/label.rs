//! The ways to have reached a boundary between two steps, less those that another beats.

use npusim_timing::Moment;

use crate::map::choice::{Choice, State};

/// What a microsecond of hidden transfer counts for. Of two mappings that are as fast, the one that moves less wins.
const TRANSFER_WEIGHT: f64 = 0.001;
/// Times that differ by less than this share are equal but for rounding.
const ROUNDING: f64 = 1e-12;

#[derive(Clone, Copy)]
pub(super) struct Label {
    pub state: State,
    pub at: Moment,
    /// The label before the last chain, and the choice for that chain. `None` at the start.
    pub via: Option<(u32, Choice)>,
}

pub(super) fn cost_us(at: &Moment) -> f64 {
    at.now_us + TRANSFER_WEIGHT * at.transfer_us
}

/// Whether all that can follow `other` ends no sooner than it would after `at`.
fn is_no_later(at: &Moment, other: &Moment) -> bool {
    cost_us(at) + (other.lead_us - at.lead_us).max(0.0) <= cost_us(other) * (1.0 + ROUNDING)
}

/// The labels at the boundary being reached.
#[derive(Default)]
pub(super) struct Frontier(pub Vec<Label>);

impl Frontier {
    pub fn beats(&self, state: State, at: &Moment) -> bool {
        self.0.iter().any(|known| known.state == state && is_no_later(&known.at, at))
    }

    pub fn offer(&mut self, label: Label) {
        if !self.beats(label.state, &label.at) {
            self.0.retain(|known| known.state != label.state || !is_no_later(&label.at, &known.at));
            self.0.push(label);
        }
    }
}
