//! Simulates designs in batches. Within a batch, designs that differ only in rates form a group, which shares a few
//! programs: one for each way that the compiler maps the graph at their rates.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use npusim_hw::{Chip, ProfileError, RateKey, Rates, Variant};
use npusim_ir::Graph;
use npusim_platform::parallel::prelude::*;
use npusim_scheduler::{Lowered, Options, ScheduleError, Scheduler};
use npusim_sim::Arrangement;
use npusim_sim::first_order::Pricing;
use npusim_sim::throughput::Batch;

use super::Sweep;
use super::formula::Cells;
use super::grid::Stage;
use super::metric::Values;
use super::programs::{Compiler, Shelf, reason};
use super::row::{Latest, Passes, Row};
use super::space::Space;
use super::workload::{Graphs, Workload};

/// Designs of a group that one thread takes at a time.
const CHUNK_DESIGNS: usize = 64;
/// Input sizes whose graphs are kept for later batches. A search comes back to them.
const KEPT_SIZES: usize = 8;

/// Each pass of each model lowered, whole and then for one item of its batch. It serves the designs that agree on all
/// that this depends on.
type Lowerings = Vec<Vec<Vec<Result<Lowered, ScheduleError>>>>;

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
pub(super) struct Carried {
    graphs: BTreeMap<u128, Graphs>,
    /// Those not in use.
    scratches: Mutex<Vec<Scratch>>,
    /// The last group's number, and its programs.
    shelf: Option<(u128, Arc<Shelf>)>,
}

/// Designs that differ only in rates.
#[derive(Clone)]
struct Group<'a> {
    /// The first of all such in the grid.
    design: u128,
    space: &'a Space,
    members: Range<usize>,
}

impl Sweep {
    /// The rows of some designs of a space, which are in rising order.
    pub(super) fn run_batch(
        &self,
        space: &Space,
        positions: Range<usize>,
        carried: &mut Carried,
    ) -> impl Iterator<Item = Row> + use<> {
        let [per_size, per_group] = [Stage::Read, Stage::Schedule].map(|stage| self.grid.designs_sharing(stage));
        let sizes: Vec<u128> = runs(space, positions.clone(), per_size).into_iter().map(|(size, _)| size).collect();
        let may_keep_all = self.budget.is_some() && carried.graphs.len() <= KEPT_SIZES;
        carried.graphs.retain(|size, _| may_keep_all || sizes.first() == Some(size));
        let unread = sizes.into_par_iter().filter(|size| !carried.graphs.contains_key(size));
        let read: Vec<_> = unread.map(|size| (size, self.read_all(size * per_size))).collect();
        carried.graphs.extend(read);

        let run_group = |(number, members): (u128, Range<usize>)| {
            let (is_last, group) = (members.end == positions.end, Group { design: number * per_group, space, members });
            let shelf = match &carried.shelf {
                Some((earlier, shelf)) if *earlier == number => shelf.clone(),
                _ => Arc::default(),
            };
            let scratches = || carried.scratches.lock().expect("nothing panics while it is locked");
            let mut scratch = scratches().pop().unwrap_or_default();
            let rows = self.run_group(&group, &carried.graphs[&(group.design / per_size)], &shelf, &mut scratch);
            scratches().push(scratch);
            (rows, is_last.then_some((number, shelf)))
        };
        let groups = runs(space, positions.clone(), per_group).into_par_iter().with_max_len(4);
        let (rows, mut kept): (Vec<_>, Vec<_>) = groups.map(run_group).unzip();
        carried.shelf = kept.pop().flatten();
        rows.into_iter().flatten().flatten()
    }

    /// The rows of each chunk of a group.
    fn run_group(&self, group: &Group<'_>, graphs: &Graphs, shelf: &Shelf, scratch: &mut Scratch) -> Vec<Vec<Row>> {
        let is_ruled_out = |position| self.grid.point(group.space.design(position)).obstacle().is_some();
        if group.members.clone().all(is_ruled_out) {
            return vec![self.play_all(None, &[], group)];
        }
        let (chip, rates) = match self.chip(group.design, &mut scratch.variant).map_err(reason("invalid design")) {
            Ok(built) => built,
            Err(why) => {
                return vec![self.play_all(None, &Vec::from_iter(graphs.iter().map(|_| Err(why.clone()))), group)];
            }
        };
        let typed = |workload: &Workload| self.typed(&workload.options, group.design);
        let options: Vec<Options> = graphs.iter().map(|read| read.as_ref().map(typed).unwrap_or_default()).collect();
        let lower = |(read, options): (&Result<Workload, _>, _)| {
            let both = |(graph, batch): &(Graph, Batch)| {
                [graph].into_iter().chain(&batch.item).map(|graph| Lowered::new(graph, &chip, options)).collect()
            };
            read.iter().flat_map(|it| &it.passes).map(both).collect()
        };
        let first = self.first_lowered_alike(group.design);
        scratch.lowerings.take_if(|(earlier, _)| *earlier != first);
        let (_, lowerings) =
            &*scratch.lowerings.get_or_insert_with(|| (first, graphs.iter().zip(&options).map(lower).collect()));

        let parts = |(_, batch): &(Graph, Batch)| -> Vec<(Arrangement, Option<Chip>)> {
            batch.arrangements(&chip).into_iter().map(|it| (it, it.part_of(&chip))).collect()
        };
        let parts: Vec<Vec<_>> =
            graphs.iter().map(|read| read.iter().flat_map(|it| &it.passes).map(parts).collect()).collect();
        let (pricing, is_shared) = (Pricing::of(&chip), self.grid.designs_sharing(Stage::Schedule) > 1);
        let compilers = (0..graphs.len()).map(|model| {
            let (Workload { passes, .. }, options) = (graphs[model].as_ref().map_err(Arc::clone)?, &options[model]);
            let of_pass = |pass: usize| {
                let mut compilers = parts[model][pass].iter().enumerate().map(|(place, (arrangement, part))| {
                    let (chip, (whole, batch)) = (part.as_ref().unwrap_or(&chip), &passes[pass]);
                    let lowered = lowerings[model][pass][usize::from(arrangement.passes > 1)].as_ref();
                    let graph = batch.graph_for(whole, *arrangement);
                    let scheduler =
                        lowered.map_err(Clone::clone).and_then(|it| Scheduler::new(graph, chip, options, it));
                    let programs = is_shared.then(|| shelf.programs([model, pass, place]));
                    Compiler::new(scheduler, chip, *arrangement, programs, self.unproven(whole))
                });
                let plain = compilers.next().expect("there is a plain arrangement")?;
                Ok([plain].into_iter().chain(compilers.flatten()).collect())
            };
            let compilers = (0..passes.len()).map(of_pass).collect::<Result<_, Arc<str>>>()?;
            Ok(Passes { graph: &passes[0].0, items: passes[0].1.items, options, pricing: pricing.as_ref(), compilers })
        });
        let compilers: Vec<_> = compilers.collect();
        let chunk = |start: usize| Group { members: start..group.members.end.min(start + CHUNK_DESIGNS), ..*group };
        let starts = group.members.clone().into_par_iter().step_by(CHUNK_DESIGNS);
        starts.map(|start| self.play_all(Some((&chip, rates)), &compilers, &chunk(start))).collect()
    }

    fn first_lowered_alike(&self, design: u128) -> u128 {
        let ignored = self.grid.digits.iter().filter(|digit| !digit.changes_steps);
        design - ignored.map(|digit| digit.part_of(design)).sum::<u128>()
    }

    fn chip(&self, design: u128, latest: &mut Option<(usize, Variant)>) -> Result<(Chip, Rates), ProfileError> {
        let point = self.grid.point(design);
        let profile = point.profile();
        // Every design sets the same keys, so the last one's values are all overwritten.
        latest.take_if(|(earlier, _)| *earlier != profile);
        let (_, variant) = latest.get_or_insert_with(|| (profile, self.profiles[profile].variant()));
        for (column, knob) in self.grid.knobs.iter().enumerate() {
            // A rate may add its table, and with it a link, to the chip. Any valid value does that.
            let level =
                if knob.stage == Stage::Play { &self.results.settings[column].levels[0] } else { point.level(column) };
            knob.keys[profile].iter().try_for_each(|key| variant.set(key, &level.value()))?;
        }
        variant.build()
    }

    fn play_all(
        &self,
        built: Option<(&Chip, Rates)>,
        compilers: &[Result<Passes<'_>, Arc<str>>],
        Group { design, space, members }: &Group<'_>,
    ) -> Vec<Row> {
        let profile = self.grid.digits[0].choice(*design);
        let rate_knobs = self.grid.knobs.iter().enumerate().filter(|(_, knob)| knob.stage == Stage::Play);
        let rate_keys: Vec<_> = rate_knobs
            .flat_map(|(column, knob)| {
                knob.keys[profile].iter().filter_map(move |key| Some((column, RateKey::of(built?.0, key)?)))
            })
            .collect();
        let mut rates = built.map(|(_, rates)| rates);
        let mut latest = vec![Latest::default(); compilers.len()];
        let mut rows = Vec::with_capacity(members.len() * self.models.len());
        for point in members.clone().map(|position| self.grid.point(space.design(position))) {
            if let Some(why) = point.obstacle() {
                rows.extend((0..self.rows_per_design()).map(|_| Row::without_figures(why.clone())));
                continue;
            }
            let first = rows.len();
            for &(column, key) in &rate_keys {
                let value = point.level(column).number().expect("a rate was checked to be a number");
                rates.iter_mut().for_each(|rates| rates.set(key, value));
            }
            rows.extend(compilers.iter().zip(&mut latest).map(|(compiler, latest)| {
                let passes = compiler.as_ref().map_err(Arc::clone);
                let row = passes.and_then(|passes| passes.row(rates.as_ref().expect("a compiler has a chip"), latest));
                row.unwrap_or_else(Row::without_figures)
            }));
            if let Some(aggregate) = self.aggregate {
                let values: Vec<Values> = rows[first..].iter().map(|row| row.values).collect();
                let reason = rows.drain(first..).find_map(|row| row.reason);
                rows.push(Row { values: aggregate.combine(&values), reason });
            }
        }
        rows
    }
}

/// Splits positions into runs whose designs have the same number when divided by `span`.
fn runs(space: &Space, mut positions: Range<usize>, span: u128) -> Vec<(u128, Range<usize>)> {
    let mut runs = Vec::new();
    while !positions.is_empty() {
        let number = space.design(positions.start) / span;
        let end = space.position_of((number + 1) * span).min(positions.end);
        runs.push((number, positions.start..end));
        positions.start = end;
    }
    runs
}
