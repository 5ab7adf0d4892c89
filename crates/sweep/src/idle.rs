//! Varied keys that changed nothing, found by comparing designs that differ in one key alone.

use npusim_hw::is_cost_key;

use super::evaluate::Carried;
use super::grid::Digit;
use super::metric::{NO_VALUES, has_figures};
use super::results::MISSES;
use super::row::Row;
use super::space::Space;
use super::{Metric, Results, Sweep};

/// A sample or a shard may have no such pairs, so up to this many of its designs are run again at each end of a key's values.
const PROBES: usize = 8;

/// The most that a key was seen to change.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Effect {
    Nothing,
    /// Such as area, but no time and no fit.
    OtherFigures,
    Speed,
}

impl Sweep {
    /// A sentence for each. `results` is not judged yet.
    pub(super) fn idle_keys(&self, results: &Results, carried: &mut Carried) -> Vec<String> {
        let per_design = self.rows_per_design();
        let stored = |row: usize| {
            let mut values = NO_VALUES;
            results.measures.iter().for_each(|measure| values[measure.metric as usize] = measure.values.get(row));
            Row { values, reason: results.reason(row).map(Into::into) }
        };
        let mut notes = Vec::new();
        for (digit, knob) in self.grid.digits[1..].iter().zip(&self.grid.knobs).filter(|(digit, _)| digit.radix() > 1) {
            let done = self.space.pairs(digit).filter(|pair| pair.iter().all(|at| at * per_design < results.len()));
            let rows = done.flat_map(|pair| (0..per_design).map(move |model| pair.map(|at| at * per_design + model)));
            let probes = if self.is_partial && !results.interrupted { PROBES.min(self.space.len()) } else { 0 };
            let probed = (0..probes).flat_map(|probe| self.probe(digit, probe * self.space.len() / probes, carried));
            let enough = if is_cost_key(&knob.name) { Effect::OtherFigures } else { Effect::Speed };
            let mut most = None;
            for effect in rows.map(|pair| pair.map(stored)).chain(probed).filter_map(|pair| effect(&pair)) {
                most = most.max(Some(effect));
                if effect >= enough {
                    break;
                }
            }
            let what = match most.filter(|&most| most < enough) {
                Some(Effect::Nothing) => "nothing",
                Some(_) => "no time",
                None => continue,
            };
            // Neighbours in a search say nothing of the rest of a key's range.
            let last = digit.levels.len() - 1;
            let spans = |pair: [usize; 2]| {
                pair.map(|at| digit.choice(self.space.design(at))).iter().min() == Some(&0)
                    && pair.iter().any(|&at| 2 * digit.choice(self.space.design(at)) >= last)
            };
            if self.budget.is_none() || self.space.pairs(digit).any(spans) {
                notes.push(format!("`{}` changed {what} between designs that differ in it alone.", knob.name));
            }
        }
        notes
    }

    /// Each row of a design, at the first value of a digit and at its last.
    fn probe(&self, digit: &Digit, position: usize, carried: &mut Carried) -> Vec<[Row; 2]> {
        let first = self.space.design(position) - digit.part_of(self.space.design(position));
        let ends = Space::listing(vec![first, first + (digit.radix() - 1) * digit.stride]);
        let mut rows: Vec<Row> = self.run_batch(&ends, 0..2, carried).collect();
        let at_last = rows.split_off(self.rows_per_design());
        rows.into_iter().zip(at_last).map(<[Row; 2]>::from).collect()
    }
}

/// `None` where the rows cannot tell.
fn effect([a, b]: &[Row; 2]) -> Option<Effect> {
    let was_skipped = |row: &Row| row.reason.as_ref().is_some_and(|reason| reason.starts_with(MISSES));
    if was_skipped(a) || was_skipped(b) || !has_figures(&a.values) && !has_figures(&b.values) {
        return None;
    }
    let differs = |&metric: &Metric| a.values[metric as usize].to_bits() != b.values[metric as usize].to_bits();
    let effects =
        Metric::all().filter(differs).map(|it| if it.is_speed() { Effect::Speed } else { Effect::OtherFigures });
    let fit = (a.reason.is_some() != b.reason.is_some()).then_some(Effect::Speed);
    Some(effects.chain(fit).max().unwrap_or(Effect::Nothing))
}
