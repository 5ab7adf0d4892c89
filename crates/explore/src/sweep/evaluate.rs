//! Runs a sweep in batches. Within a batch, designs that differ only in rates form a group, which shares its programs.

use std::collections::BTreeMap;
use std::ops::{ControlFlow, Range};
use std::sync::Arc;
use std::time::{Duration, Instant};

use npusim_hw::{Chip, RateKey, Rates};
use npusim_ir::Graph;
use npusim_scheduler::{Options, schedule};
use npusim_timing::{Overflow, Program, play};
use rayon::prelude::*;

use super::metric::{NO_VALUES, Values};
use super::plan::Stage;
use super::{Level, MODEL, Metric, Results, Sweep, Target};
use crate::arguments::parse_dtype;
use crate::footprint::Footprint;

/// Long enough that threads seldom wait at a batch's end, short enough that progress shows and Ctrl-C acts.
const BATCH_TIME: Duration = Duration::from_millis(100);
const MAX_BATCH_DESIGNS: usize = 1 << 16;
/// Designs of a group that one thread takes at a time.
const CHUNK_DESIGNS: usize = 64;

/// Each model at one input size, or why it cannot take that size.
type Graphs = Vec<Result<(Graph, Options), Arc<str>>>;

/// What the designs of a group share: for each model its program, or why there is none.
type Programs = Vec<Result<Scheduled, Arc<str>>>;

struct Scheduled {
    program: Program,
    footprint: Footprint,
    rates: Rates,
    misfit: Option<Arc<str>>,
}

struct Row {
    values: Values,
    reason: Option<Arc<str>>,
}

/// What one batch leaves to the next, which may go on with the same size or group.
#[derive(Default)]
struct Carried {
    graphs: BTreeMap<u128, Graphs>,
    programs: Option<(u128, Arc<Programs>)>,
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
                _ => Arc::new(self.schedule_all(design, &carried.graphs[&(design / per_size)])),
            };
            let chunks = members.clone().into_par_iter().step_by(CHUNK_DESIGNS);
            let rows = chunks.map(|start| self.play_all(&programs, start..members.end.min(start + CHUNK_DESIGNS)));
            let rows: Vec<_> = rows.collect();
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
        self.models.iter().map(|model| self.read(model, design).map_err(reason("impossible size"))).collect()
    }

    fn schedule_all(&self, design: u128, graphs: &Graphs) -> Programs {
        let chip = self.chip(design).map_err(reason("invalid design"));
        let dtypes = self.digits.iter().find(|digit| Target::of(&self.setting(digit).name) == Target::Dtype);
        let dtype = dtypes.and_then(|digit| parse_dtype(&self.level(digit, design).to_string()).ok());
        let scheduled = |read: &Result<(Graph, Options), Arc<str>>| {
            let (chip, (graph, options)) = (chip.as_ref().map_err(Arc::clone)?, read.as_ref().map_err(Arc::clone)?);
            let options = Options { dtype: dtype.or(options.dtype), ..options.clone() };
            let program = schedule(graph, chip, &options).map_err(reason("past a limit"))?;
            let misfit = program.overflows.first().map(misfit);
            Ok(Scheduled { footprint: Footprint::of(chip, &program), rates: Rates::of(chip), misfit, program })
        };
        graphs.iter().map(scheduled).collect()
    }

    /// Rates are set here too, since one may add its table, and with it a channel, to the chip.
    fn chip(&self, design: u128) -> Result<Chip, npusim_hw::ProfileError> {
        let profile = self.digits[0].choice(design);
        let mut variant = self.profiles[profile].variant();
        for digit in &self.digits {
            digit.keys[profile].iter().try_for_each(|key| variant.set(key, &self.level(digit, design).value()))?;
        }
        variant.chip()
    }

    fn play_all(&self, programs: &Programs, positions: Range<usize>) -> Vec<Row> {
        let profile = self.digits[0].choice(self.space.design(positions.start));
        let rate_digits = self.digits.iter().filter(|digit| digit.stage == Stage::Play);
        let rate_keys: Vec<_> = rate_digits
            .flat_map(|digit| digit.keys[profile].iter().filter_map(move |key| Some((digit, RateKey::of(key)?))))
            .collect();
        let mut rows = Vec::with_capacity(positions.len() * self.models.len());
        for design in positions.map(|position| self.space.design(position)) {
            let first = rows.len();
            rows.extend(programs.iter().map(|scheduled| match scheduled {
                Err(reason) => Row { values: NO_VALUES, reason: Some(reason.clone()) },
                Ok(scheduled) => scheduled.play(rate_keys.iter().map(|&(digit, key)| (key, self.level(digit, design)))),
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

impl Scheduled {
    fn play<'a>(&self, changes: impl Iterator<Item = (RateKey, &'a Level)>) -> Row {
        let (mut rates, footprint) = (self.rates, &self.footprint);
        changes.for_each(|(key, level)| rates.set(key, level.number().expect("a rate was checked to be a number")));
        let totals = play(&self.program, &rates, |_, _| {});
        let mut values = NO_VALUES;
        for metric in Metric::all() {
            let value = match metric {
                Metric::LatencyMs => Some(totals.latency_us / 1e3),
                Metric::Fps => Some(totals.fps()),
                Metric::ItcMs => Some(totals.itc_us / 1e3),
                Metric::PeakTops => footprint.peak_tops(&rates),
                Metric::Utilisation => footprint.utilisation(&rates, &totals),
                Metric::DramGbPerS => footprint.dram_bytes.map(|bytes| bytes * totals.fps() / 1e9),
                Metric::PeakActivationBytes => Some(self.program.peak_activation_bytes as f64),
                Metric::EnergyMj => footprint.energy_mj,
                Metric::AreaMm2 => footprint.area_mm2,
            };
            values[metric as usize] = value.unwrap_or(f64::NAN);
        }
        Row { values, reason: self.misfit.clone() }
    }
}

/// Words an error as a row's reason: its kind, then its cause without the advice, which is for a single run.
fn reason<E: ToString>(kind: &str) -> impl Fn(E) -> Arc<str> {
    move |error| format!("{kind}: {}", error.to_string().lines().next().unwrap_or_default()).into()
}

fn misfit(Overflow { memory, needed_bytes, capacity_bytes }: &Overflow) -> Arc<str> {
    let (needed, capacity) = (needed_bytes.div_ceil(1024), capacity_bytes / 1024);
    format!("does not fit: needs {needed} KiB of {memory}, which has {capacity} KiB").into()
}
