//! Runs a sweep in batches. Within a batch, designs that differ only in rates form a group, which shares a few
//! programs: one for each way that the compiler maps the graph at their rates.

use std::collections::BTreeMap;
use std::ops::{ControlFlow, Range};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use npusim_hw::{Chip, RateKey, Rates, Variant};
use npusim_ir::Graph;
use npusim_scheduler::{Lowered, Options, ScheduleError, Scheduler};
use rayon::prelude::*;

use super::metric::{NO_VALUES, Values};
use super::plan::Stage;
use super::programs::{Compiler, Programs, reason, unscheduled};
use super::row::{Latest, MAX_PASSES, Passes, Row};
use super::{MODEL, Results, Sweep};
use crate::generation;

/// Long enough that threads seldom wait at a batch's end, short enough that progress shows and Ctrl-C acts.
const BATCH_TIME: Duration = Duration::from_millis(100);
const MAX_BATCH_DESIGNS: usize = 1 << 16;
/// Designs of a group that one thread takes at a time.
const CHUNK_DESIGNS: usize = 64;

/// Each model at one input size, or why it cannot take that size.
type Graphs = Vec<Result<Workload, Arc<str>>>;

struct Workload {
    /// A frame; or a language model's prompt, and then its steps.
    passes: Vec<Graph>,
    options: Options,
}

/// Each pass of each model lowered, for the designs that agree on all that this depends on.
type Lowerings = Arc<[Vec<Result<Lowered, ScheduleError>>]>;

/// What one group leaves to the next that a thread takes.
#[derive(Default)]
struct Scratch {
    /// A profile's number, and its values as last set.
    variant: Option<(usize, Variant)>,
    /// The first design of those that lower alike.
    lowerings: Option<(u128, Lowerings)>,
}

/// What one batch leaves to the next, which may go on with the same size or group.
#[derive(Default)]
struct Carried {
    graphs: BTreeMap<u128, Graphs>,
    /// Those not in use.
    scratches: Mutex<Vec<Scratch>>,
    /// The last group's number, and each model's programs in it.
    programs: Option<(u128, Arc<[[Programs; MAX_PASSES]]>)>,
}

impl Sweep {
    /// Runs on rayon's current pool. `progress` hears how many rows are done, and may stop the sweep there.
    pub fn run(mut self, mut progress: impl FnMut(usize) -> ControlFlow<()>) -> Results {
        let (threads, rows) = (rayon::current_num_threads(), self.rows());
        self.results.measures.iter_mut().for_each(|measure| measure.values.reserve_exact(rows));
        let (mut done, mut batch_designs, mut carried) = (0, threads, Carried::default());
        while done < self.space.len() && progress(self.results.len()).is_continue() {
            let (started, end) = (Instant::now(), (done + batch_designs).min(self.space.len()));
            for row in self.run_batch(done..end, &mut carried).into_iter().flatten().flatten() {
                self.results.reasons.push(row.reason.as_deref().unwrap_or_default());
                for measure in &mut self.results.measures {
                    measure.values.push(row.values[measure.metric as usize]);
                }
            }
            done = end;
            let wanted = if started.elapsed() < BATCH_TIME { batch_designs * 2 } else { batch_designs * 3 / 4 };
            batch_designs = wanted.min(MAX_BATCH_DESIGNS / self.models.len()).max(threads);
        }
        self.fill_settings();
        self.results.judge();
        self.results.incomplete.extend(self.incomplete.into_inner().expect("nothing panics while it is locked"));
        self.results.warnings.extend(self.warnings.into_inner().expect("nothing panics while it is locked"));
        self.results
    }

    /// The rows of each chunk of each group.
    fn run_batch(&self, positions: Range<usize>, carried: &mut Carried) -> Vec<Vec<Vec<Row>>> {
        let (per_size, per_group) = (self.designs_sharing(Stage::Read), self.designs_sharing(Stage::Schedule));
        let sizes: Vec<u128> = self.runs(positions.clone(), per_size).into_iter().map(|(size, _)| size).collect();
        carried.graphs.retain(|size, _| *size == sizes[0]);
        let unread = sizes.into_par_iter().filter(|size| !carried.graphs.contains_key(size));
        let read: Vec<_> = unread.map(|size| (size, self.read_all(size * per_size))).collect();
        carried.graphs.extend(read);

        let run_group = |(group, members): (u128, Range<usize>)| {
            let design = group * per_group;
            let programs = match &carried.programs {
                Some((earlier, programs)) if *earlier == group => programs.clone(),
                _ => self.models.iter().map(|_| Default::default()).collect(),
            };
            let scratches = || carried.scratches.lock().expect("nothing panics while it is locked");
            let mut scratch = scratches().pop().unwrap_or_default();
            let rows =
                self.run_group(design, &carried.graphs[&(design / per_size)], &programs, members.clone(), &mut scratch);
            scratches().push(scratch);
            (rows, (members.end == positions.end).then_some((group, programs)))
        };
        let groups = self.runs(positions.clone(), per_group).into_par_iter().with_max_len(4);
        let (rows, mut kept): (Vec<_>, Vec<_>) = groups.map(run_group).unzip();
        carried.programs = kept.pop().flatten();
        rows
    }

    /// Splits positions into runs whose designs have the same number when divided by `span`.
    fn runs(&self, mut positions: Range<usize>, span: u128) -> Vec<(u128, Range<usize>)> {
        let mut runs = Vec::new();
        while !positions.is_empty() {
            let number = self.space.design(positions.start) / span;
            let end = self.space.position_of((number + 1) * span).min(positions.end);
            runs.push((number, positions.start..end));
            positions.start = end;
        }
        runs
    }

    fn read_all(&self, design: u128) -> Graphs {
        let workload = |model| {
            let (graph, options) = self.read(model, design).map_err(reason("impossible size"))?;
            let steps = generation::steps(&graph, &options).map_err(unscheduled)?;
            Ok(Workload { passes: [graph].into_iter().chain(steps).collect(), options })
        };
        self.models.iter().map(workload).collect()
    }

    /// The rows of each chunk of a group's `members`.
    fn run_group(
        &self,
        design: u128,
        graphs: &Graphs,
        programs: &[[Programs; MAX_PASSES]],
        members: Range<usize>,
        scratch: &mut Scratch,
    ) -> Vec<Vec<Row>> {
        let built = self.chip(design, &mut scratch.variant).map_err(reason("invalid design"));
        let typed = |workload: &Workload| self.typed(&workload.options, design);
        let options: Vec<Options> = graphs.iter().map(|read| read.as_ref().map(typed).unwrap_or_default()).collect();
        let lowerings = built.as_ref().ok().map(|(chip, _)| {
            let lower = |(read, options): (&Result<Workload, _>, _)| {
                read.iter().flat_map(|it| &it.passes).map(|graph| Lowered::new(graph, chip, options)).collect()
            };
            let first = self.first_lowered_alike(design);
            scratch.lowerings.take_if(|(earlier, _)| *earlier != first);
            &*scratch.lowerings.get_or_insert_with(|| (first, graphs.iter().zip(&options).map(lower).collect())).1
        });
        let compilers = (0..graphs.len()).map(|model| {
            let ((chip, _), Workload { passes, .. }) =
                (built.as_ref().map_err(Arc::clone)?, graphs[model].as_ref().map_err(Arc::clone)?);
            let (is_shared, options) = (self.designs_sharing(Stage::Schedule) > 1, &options[model]);
            let compiler = |pass: usize| {
                let (graph, lowered) = (&passes[pass], &lowerings.expect("it has a chip")[model][pass]);
                let scheduler =
                    lowered.as_ref().map_err(Clone::clone).and_then(|it| Scheduler::new(graph, chip, options, it));
                Compiler::new(scheduler, chip, is_shared.then_some(&programs[model][pass]), self.unproven(graph))
            };
            Ok(Passes {
                graph: &passes[0],
                options,
                compilers: (0..passes.len()).map(compiler).collect::<Result<_, _>>()?,
            })
        });
        let compilers: Vec<_> = compilers.collect();
        let chunks = members.clone().into_par_iter().step_by(CHUNK_DESIGNS);
        chunks
            .map(|start| self.play_all(built.as_ref().ok(), &compilers, start..members.end.min(start + CHUNK_DESIGNS)))
            .collect()
    }

    fn first_lowered_alike(&self, design: u128) -> u128 {
        let ignored = self.digits.iter().filter(|digit| digit.stage == Stage::Play || !digit.changes_steps);
        design - ignored.map(|digit| digit.part_of(design)).sum::<u128>()
    }

    /// Rates are set here too, since one may add its table, and with it a link, to the chip.
    fn chip(
        &self,
        design: u128,
        latest: &mut Option<(usize, Variant)>,
    ) -> Result<(Chip, Rates), npusim_hw::ProfileError> {
        let profile = self.digits[0].choice(design);
        // Every design sets the same keys, so the last one's values are all overwritten.
        latest.take_if(|(earlier, _)| *earlier != profile);
        let (_, variant) = latest.get_or_insert_with(|| (profile, self.profiles[profile].variant()));
        for digit in &self.digits {
            digit.keys[profile].iter().try_for_each(|key| variant.set(key, &self.level(digit, design).value()))?;
        }
        variant.build()
    }

    fn play_all(
        &self,
        built: Option<&(Chip, Rates)>,
        compilers: &[Result<Passes<'_>, Arc<str>>],
        positions: Range<usize>,
    ) -> Vec<Row> {
        let profile = self.digits[0].choice(self.space.design(positions.start));
        let rate_digits = self.digits.iter().filter(|digit| digit.stage == Stage::Play);
        let rate_keys: Vec<_> = rate_digits
            .flat_map(|digit| {
                digit.keys[profile].iter().filter_map(move |key| Some((digit, RateKey::of(&built?.0, key)?)))
            })
            .collect();
        let mut rates = built.map(|&(_, rates)| rates);
        let mut latest = vec![Latest::default(); compilers.len()];
        let mut rows = Vec::with_capacity(positions.len() * self.models.len());
        for design in positions.map(|position| self.space.design(position)) {
            let first = rows.len();
            for &(digit, key) in &rate_keys {
                let value = self.level(digit, design).number().expect("a rate was checked to be a number");
                rates.iter_mut().for_each(|rates| rates.set(key, value));
            }
            rows.extend(compilers.iter().zip(&mut latest).map(|(compiler, latest)| {
                let passes = compiler.as_ref().map_err(Arc::clone);
                let row = passes.and_then(|passes| passes.row(rates.as_ref().expect("a compiler has a chip"), latest));
                row.unwrap_or_else(|reason| Row { values: NO_VALUES, reason: Some(reason) })
            }));
            if let Some(aggregate) = self.aggregate {
                let values: Vec<Values> = rows[first..].iter().map(|row| row.values).collect();
                let reason = rows.drain(first..).find_map(|row| row.reason);
                rows.push(Row { values: aggregate.combine(&values), reason });
            }
        }
        rows
    }

    /// Writes each finished row's choices, which follow from its place.
    fn fill_settings(&mut self) {
        let (rows, per_design) = (0..self.results.len(), self.rows_per_design());
        for digit in &self.digits {
            let choice = |row: usize| digit.choice(self.space.design(row / per_design)) as u32;
            self.results.settings[digit.column].choices = rows.clone().into_par_iter().map(choice).collect();
        }
        if let Some(models) = self.results.settings.iter_mut().rfind(|setting| setting.name == MODEL) {
            models.choices = rows.map(|row| (row % per_design) as u32).collect();
        }
    }
}
