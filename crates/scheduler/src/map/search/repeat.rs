//! Layers that repeat are searched once.
//!
//! No chain crosses the ends of a stretch, so all that the search knows on entering one is its first labels. A stretch
//! of the same steps as an earlier one, entered in the same way, comes to the same labels a little later.

use std::ops::Range;

use npusim_timing::{Data, Moment, ValueId};

use super::label::{Label, cost_us};
use super::{Boundary, Search};
use crate::map::choice::Choice;
use crate::map::nest::Port;
use crate::map::problem::Problem;
use crate::plan::StepId;

/// Of the time so far. Sums of the same times differ by less, whatever they start from.
const ROUNDING: f64 = 1e-13;

impl Search<'_> {
    /// Takes the labels of a stretch from an earlier one, if there is one like it. Otherwise it remembers this one.
    pub(super) fn repeats(&mut self, stretch: Range<StepId>) -> bool {
        let problem = self.problem;
        let is_costly = problem.residency.is_contested[stretch.clone()].contains(&true);
        if !is_costly || problem.avoided.is_some() || !problem.pinned_tiles.is_empty() {
            return false;
        }
        let cycles: f64 = problem.nests[stretch.clone()].iter().map(|nest| nest.whole_cycles).sum();
        let key = (stretch.len(), cycles.to_bits());
        let is_alike = |&&earlier: &&StepId| {
            let starts = [earlier, stretch.start];
            self.is_entered_alike(starts) && (0..stretch.len()).all(|offset| is_same_step(problem, starts, offset))
        };
        // A few are enough for the kinds of layer that take turns, and keep the search linear.
        let earlier = self.stretches.get(&key).and_then(|starts| starts.iter().rev().take(8).find(is_alike)).copied();
        match earlier {
            Some(earlier) => self.copy(earlier, stretch),
            None => self.stretches.entry(key).or_default().push(stretch.start),
        }
        earlier.is_some()
    }

    fn is_entered_alike(&self, starts: [StepId; 2]) -> bool {
        let [old, new] = starts.map(|start| &self.labels[self.boundaries[start].labels.clone()]);
        let is_same = |(a, b): (&Label, &Label)| {
            let behind_us = (cost_us(&a.at) - cost_us(&old[0].at)) - (cost_us(&b.at) - cost_us(&new[0].at));
            a.state == b.state && a.at.lead_us == b.at.lead_us && behind_us.abs() <= ROUNDING * cost_us(&b.at)
        };
        let held = |start: StepId| self.boundaries[start].holders.map(|it| it.map(|it| facts(self.problem, it, start)));
        !old.is_empty()
            && old.len() == new.len()
            && old.iter().zip(new).all(is_same)
            && held(starts[0]) == held(starts[1])
    }

    fn copy(&mut self, earlier: StepId, stretch: Range<StepId>) {
        let [old, new] = [earlier, stretch.start].map(|start| self.boundaries[start].labels.start);
        let (then, now, steps) = (self.labels[old].at, self.labels[new].at, stretch.start - earlier);
        let later = |label: Label| Label {
            at: Moment {
                now_us: now.now_us + (label.at.now_us - then.now_us),
                transfer_us: now.transfer_us + (label.at.transfer_us - then.transfer_us),
                ..label.at
            },
            via: label.via.map(|(from, choice)| {
                (from + (new - old) as u32, Choice { first: choice.first + steps, last: choice.last + steps, ..choice })
            }),
            ..label
        };
        for step in stretch {
            let (start, holders) = (self.labels.len(), self.holders_after(step));
            self.labels.extend_from_within(self.boundaries[step + 1 - steps].labels.clone());
            self.labels[start..].iter_mut().for_each(|label| *label = later(*label));
            self.boundaries.push(Boundary { labels: start..self.labels.len(), holders });
        }
    }
}

/// Whether two steps, each this far into its stretch, are the same in all that the search reads.
fn is_same_step(problem: &Problem<'_>, starts: [StepId; 2], offset: usize) -> bool {
    let residency = &problem.residency;
    let [old, new] = starts.map(|start| {
        let (id, nest) = (start + offset, &problem.nests[start + offset]);
        let place = |value: ValueId| nest.ports.iter().position(|port| port.value() == Some(value));
        let wiring = (nest.link.map(place), nest.overwrites.map(|spent| (place(spent.value), spent.lead_bytes)));
        let work = (nest.works, nest.way, nest.grid, nest.setup_cycles, nest.ports.len(), &problem.reaches[id]);
        let flags =
            [nest.in_place, nest.on_host, nest.dispatch, residency.is_contested[id], residency.is_near_contest[id]];
        let room = (residency.settled[id], residency.live_bytes.get(id));
        (wiring, work, flags, room, problem.nests.get(id + 1).map(|next| next.is_barrier))
    });
    let ports = |start: StepId| {
        problem.nests[start + offset].ports.iter().map(move |&Port { data, role, bytes }| {
            let home = if let Data::Weights(_, memory) = data { Some(memory) } else { None };
            let value = if let Data::Value(value) = data { Some(facts(problem, value, start)) } else { None };
            (role, bytes, home, value)
        })
    };
    old == new && ports(starts[0]).eq(ports(starts[1]))
}

/// A value, as seen from the start of a stretch.
fn facts(problem: &Problem<'_>, id: ValueId, start: StepId) -> impl PartialEq + use<> {
    let (life, value) = (&problem.residency.lives[id], &problem.lowered.plan.values[id]);
    let uses = (!life.is_fixed).then(|| [life.last_but_one, life.last].map(|step| step.checked_sub(start)));
    let homes = (life.slot, life.nearest, life.floor, life.needs_copy);
    (uses, homes, value.map, value.bytes, value.written_bytes, value.is_output)
}
