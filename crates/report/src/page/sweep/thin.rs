//! The rows that a page carries of a sweep that is too large for one.

use npusim_platform::parallel::prelude::*;
use npusim_sweep::{Measure, Results, Setting};

use super::bands::Bands;

/// Points off the front that are sampled.
const MAX_SAMPLED: usize = 20_000;
/// Further points that are kept for being the best of a cell of the heat map.
const MAX_BESTS: usize = 60_000;
/// Cells of one map over all workloads, and rows times maps, past which no more bests are looked for.
const MAX_CELLS: usize = 1 << 20;
const MAX_VISITS: usize = 2_000_000_000;

pub(super) struct Thinned {
    pub rows: Vec<usize>,
    /// For each measure, whether the rows have its best in each cell of every heat map.
    pub has_bests: Vec<bool>,
}

impl Thinned {
    /// `bands` has those of each setting.
    pub fn of(results: &Results, bands: &[Bands]) -> Self {
        let sampled = thin(&results.pareto, MAX_SAMPLED);
        let mut has_bests = vec![sampled.len() == results.len(); results.measures.len()];
        let Some(maps) = (sampled.len() < results.len()).then(|| Maps::of(results, bands)).flatten() else {
            return Self { rows: sampled, has_bests };
        };
        let mut order: Vec<usize> = (0..results.measures.len()).collect();
        let is_objective = |measure: &Measure| results.objectives.iter().any(|it| it.column == measure.metric.name());
        order.sort_by_key(|&place| !is_objective(&results.measures[place]));
        let (most, mut rows) = (sampled.len() + MAX_BESTS, sampled);
        for place in order.into_iter().take(MAX_VISITS / (results.len() * maps.pairs.len()).max(1)) {
            let mut more = [rows.clone(), maps.bests(results, &results.measures[place])].concat();
            more.sort_unstable();
            more.dedup();
            if more.len() <= most {
                (rows, has_bests[place]) = (more, true);
            }
        }
        Self { rows, has_bests }
    }
}

/// Every heat map that a reader can ask for.
struct Maps<'a> {
    pairs: Vec<[(&'a Setting, &'a Bands); 2]>,
    /// A number for each row's workload, and how many there can be.
    workloads: (Vec<u32>, usize),
}

impl<'a> Maps<'a> {
    fn of(results: &'a Results, bands: &'a [Bands]) -> Option<Self> {
        let keys: Vec<_> = results.settings.iter().zip(bands).filter(|(_, bands)| bands.labels.len() > 1).collect();
        let pairs: Vec<_> =
            (0..keys.len()).flat_map(|a| (0..a).map(move |b| [a, b])).map(|pair| pair.map(|it| keys[it])).collect();
        let settings: Vec<&Setting> = results.settings.iter().filter(|setting| setting.is_workload()).collect();
        let count = settings.iter().try_fold(1, |count: usize, setting| count.checked_mul(setting.levels.len()))?;
        let cells = pairs.iter().map(|[(_, a), (_, b)]| a.labels.len() * b.labels.len()).max().unwrap_or(1);
        let workload = |row| settings.iter().fold(0, |number, it| number * it.levels.len() as u32 + it.choices[row]);
        (count <= MAX_CELLS / cells)
            .then(|| Self { pairs, workloads: ((0..results.len()).map(workload).collect(), count) })
    }

    /// A row for each cell: the best feasible one, or failing that one which shows that there is none.
    fn bests(&self, results: &Results, measure: &Measure) -> Vec<usize> {
        let sign = if measure.metric.higher_is_better() { -1.0 } else { 1.0 };
        let cost = |row| match results.reason(row) {
            Some(_) => f64::INFINITY,
            None => measure.value(row).map_or(f64::MAX, |value| sign * value),
        };
        let costs: Vec<f64> = (0..results.len()).into_par_iter().map(cost).collect();
        let (workloads, count) = &self.workloads;
        let of_map = |pair: &[(&Setting, &Bands); 2]| {
            let mut bests = vec![None; pair.iter().fold(*count, |cells, (_, bands)| cells * bands.labels.len())];
            for (row, &cost) in costs.iter().enumerate() {
                let place =
                    |cell, (key, bands): &(&Setting, &Bands)| cell * bands.labels.len() + bands.of(key.choices[row]);
                let best = &mut bests[pair.iter().fold(workloads[row] as usize, place)];
                if best.is_none_or(|(least, _)| cost < least) {
                    *best = Some((cost, row));
                }
            }
            bests.into_iter().flatten().map(|(_, row)| row).collect::<Vec<_>>()
        };
        self.pairs.par_iter().map(of_map).collect::<Vec<_>>().concat()
    }
}

/// The whole front and at most `most` other rows, in order. Those are one from each of `most` equal runs, at a place in
/// it that the golden ratio scatters: a fixed stride would fall in step with an axis, and miss most of its values.
fn thin(pareto: &[bool], most: usize) -> Vec<usize> {
    let others = pareto.iter().filter(|&&on_front| !on_front).count();
    let runs = others.min(most);
    let mut picks = (0..runs)
        .map(|run| {
            let (start, end) = (run * others / runs, (run + 1) * others / runs);
            start + ((run as f64 * std::f64::consts::GOLDEN_RATIO).fract() * (end - start) as f64) as usize
        })
        .peekable();
    let mut places = 0..;
    let mut is_picked = || places.next().is_some_and(|place| picks.next_if_eq(&place).is_some());
    (0..pareto.len()).filter(|&row| pareto[row] || is_picked()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn thinning_keeps_the_front_and_as_many_others_as_allowed() {
        for (rows, every, most, expected) in
            [(0, 1, 5, 0), (10, 1, 0, 10), (10, 5, 8, 10), (10, 5, 7, 9), (9_000, 9, 100, 1_100)]
        {
            let pareto: Vec<bool> = (0..rows).map(|row| row % every == 0).collect();
            let kept = thin(&pareto, most);
            assert_eq!(kept.len(), expected);
            assert!((0..rows).step_by(every).all(|row| kept.contains(&row)));
        }
    }

    #[test]
    fn thinning_a_grid_reaches_every_value_of_its_fastest_axis() {
        let kept = thin(&[false; 10_000], 1_000);
        assert!((0..100).all(|value| kept.iter().any(|row| row % 100 == value)));
    }
}
