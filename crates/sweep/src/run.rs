//! Takes a sweep through its designs, or lets a search choose them, and gathers the rows into results.

use std::ops::ControlFlow;
use std::time::Duration;

use npusim_platform::clock::Stopwatch;
use npusim_platform::parallel::prelude::*;

use super::evaluate::Carried;
use super::formula::Cells;
use super::row::Row;
use super::search::Search;
use super::space::Space;
use super::{Level, MODEL, Results, Sweep};

/// Long enough that threads seldom wait at a batch's end, short enough that progress shows and Ctrl-C acts.
const BATCH_TIME: Duration = Duration::from_millis(100);
const UNTIMED_BATCH_DESIGNS: usize = 256;
const MAX_BATCH_DESIGNS: usize = 1 << 15;

impl Sweep {
    /// Runs on rayon's current pool. `progress` hears how many rows are done, and may stop the sweep there.
    pub fn run(mut self, progress: impl FnMut(usize) -> ControlFlow<()>) -> Results {
        let (mut results, mut carried) = (self.results.clone(), Carried::default());
        results.measures.iter_mut().for_each(|measure| measure.values.expected_rows = self.rows());
        match self.budget {
            None => self.run_all(&mut results, &mut carried, progress),
            Some(budget) => self.space = self.run_search(budget, &mut results, &mut carried, progress),
        }
        results.idle = self.idle_keys(&results, &mut carried);
        drop(carried);
        self.fill_settings(&mut results);
        results.judge();
        if self.budget.is_some() {
            let mut order: Vec<usize> = (0..results.len()).collect();
            order.sort_by_key(|row| self.space.design(row / self.rows_per_design()));
            results.keep(&order);
            results.searched = Some(self.grid.size);
        }
        results.incomplete.extend(self.incomplete.into_inner().expect("nothing panics while it is locked"));
        results.warnings.extend(self.warnings.into_inner().expect("nothing panics while it is locked"));
        results
    }

    fn run_all(
        &self,
        results: &mut Results,
        carried: &mut Carried,
        mut progress: impl FnMut(usize) -> ControlFlow<()>,
    ) {
        let threads = npusim_platform::parallel::current_num_threads();
        let (mut done, mut batch_designs) = (0, threads);
        while done < self.space.len() && progress(results.len()).is_continue() {
            let (started, end) = (Stopwatch::start(), (done + batch_designs).min(self.space.len()));
            self.run_batch(&self.space, done..end, carried).for_each(|row| push(results, &row));
            done = end;
            let was_quick = started.elapsed().map_or(batch_designs < UNTIMED_BATCH_DESIGNS, |time| time < BATCH_TIME);
            let wanted = if was_quick { batch_designs * 2 } else { batch_designs * 3 / 4 };
            batch_designs = wanted.min(MAX_BATCH_DESIGNS / self.models.len()).max(threads);
        }
        results.interrupted = done < self.space.len();
    }

    /// Returns the designs of the rows.
    fn run_search(
        &self,
        budget: usize,
        results: &mut Results,
        carried: &mut Carried,
        mut progress: impl FnMut(usize) -> ControlFlow<()>,
    ) -> Space {
        let (mut search, mut designs) = (Search::new(self, budget), Vec::new());
        while let Some(round) = search.next_round() {
            if progress(results.len()).is_break() {
                results.interrupted = true;
                break;
            }
            let rows: Vec<Row> = self.run_batch(&Space::listing(round.clone()), 0..round.len(), carried).collect();
            rows.iter().for_each(|row| push(results, row));
            search.learn(&round, &rows);
            designs.extend(round);
        }
        Space::listing(designs)
    }

    /// Writes each finished row's settings, which follow from its design.
    fn fill_settings(&self, results: &mut Results) {
        let (rows, per_design) = (0..results.len(), self.rows_per_design());
        let design = |row: usize| self.space.design(row / per_design);
        for digit in &self.grid.digits {
            let choices = rows.clone().into_par_iter().map(|row| digit.choice(design(row)) as u32);
            results.settings[digit.column].choices = choices.collect();
        }
        for column in self.grid.axes()..self.grid.knobs.len() {
            // A link that has no value is infinite here, and so comes last.
            let value = |row| self.grid.point(design(row)).level(column).number().unwrap_or(f64::INFINITY);
            let values: Vec<f64> = rows.clone().into_par_iter().map(value).collect();
            let mut distinct = values.clone();
            distinct.par_sort_unstable_by(f64::total_cmp);
            distinct.dedup();
            let level = |value: f64| if value.is_finite() { Level::Number(value) } else { Level::Text("".into()) };
            let setting = &mut results.settings[column];
            setting.choices =
                values.iter().map(|value| distinct.partition_point(|other| other < value) as u32).collect();
            setting.levels = distinct.into_iter().map(level).collect();
        }
        if let Some(models) = results.settings.iter_mut().rfind(|setting| setting.name == MODEL) {
            models.choices = rows.map(|row| (row % per_design) as u32).collect();
        }
    }
}

fn push(results: &mut Results, row: &Row) {
    results.reasons.push(row.reason.as_deref().unwrap_or_default());
    results.measures.iter_mut().for_each(|measure| measure.values.push(row.values[measure.metric as usize]));
}
