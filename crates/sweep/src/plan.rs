//! From a request to a sweep that can run. Everything that is refused is refused here, before any work.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Mutex;

use npusim_hw::Profile;
use npusim_load::Model;
use npusim_sim::Error;

use super::admitted::Admitted;
use super::grid::{Grid, Stage};
use super::objectives::Trade;
use super::space::Space;
use super::{Aggregate, Axis, Constraint, Level, Link, MODEL, Measure, Metric, Objective, PROFILE, Results, Setting};
use super::{MAX_POINTS, Shard};

#[derive(Clone, Debug, Default)]
pub struct Request {
    pub models: Vec<Model>,
    pub profiles: Vec<Profile>,
    pub axes: Vec<Axis>,
    pub links: Vec<Link>,
    /// So many designs drawn from the grid, instead of all.
    pub samples: Option<u64>,
    /// At most so many designs, each chosen by what the earlier ones showed.
    pub search: Option<u64>,
    pub seed: u64,
    pub shard: Option<Shard>,
    /// One row for each design, instead of one for each design and model.
    pub aggregate: Option<Aggregate>,
    pub constraints: Vec<Constraint>,
    /// Empty for the default: speed against cost.
    pub objectives: Vec<Objective>,
}

/// With it, any chip has energy and area.
const NODE_KEY: &str = "process.node_nm";

#[derive(Debug)]
pub struct Sweep {
    pub(super) models: Vec<Model>,
    pub(super) profiles: Vec<Profile>,
    pub(super) aggregate: Option<Aggregate>,
    pub(super) grid: Grid,
    /// For a search, the designs that it may start from.
    pub(super) space: Space,
    /// The designs that a search may simulate; `None` if the space is all there is to do.
    pub(super) budget: Option<usize>,
    pub(super) seed: u64,
    /// Whether it has a sample or a shard of the grid.
    pub(super) is_partial: bool,
    /// For a sample or a search.
    pub(super) admitted: Option<Admitted>,
    /// The columns and the goals, with no rows yet.
    pub(super) results: Results,
    /// What the readers have said, at any size.
    pub(super) warnings: Mutex<BTreeSet<String>>,
    /// The models with work that is not counted, at any size.
    pub(super) incomplete: Mutex<BTreeSet<String>>,
}

impl Sweep {
    pub fn new(request: Request) -> Result<Self, Error> {
        let Request { models, profiles, axes, links, samples, search, seed, shard, aggregate, .. } = request;
        if models.is_empty() || profiles.is_empty() {
            return Err(Error::Request("a sweep needs a model and a profile".into()));
        }
        check_search(search, samples, shard, models.len())?;
        // A link's values are known only with its rows.
        let linked = links.iter().map(|link| Axis { key: link.key.clone(), levels: vec![Level::Number(1.0)] });
        let keys: Vec<Axis> = axes.into_iter().chain(linked).collect();
        let has_text = keys.iter().any(|axis| axis.target().is_text());
        let generates = |model: &Model| model.graph().is_ok_and(|graph| graph.prompt().is_some());
        let generating: Vec<bool> = models.iter().map(|model| has_text || generates(model)).collect();
        let is_there = |metric: Metric| match metric.is_of_language() {
            true => generating.clone(),
            false => profiles.iter().map(|profile| has(profile, &keys, metric)).collect(),
        };
        let complete: Vec<Metric> = Metric::all().filter(|&metric| !is_there(metric).contains(&false)).collect();
        let shown: Vec<Metric> = Metric::all().filter(|&metric| is_there(metric).contains(&true)).collect();
        let has_node = keys.iter().any(|axis| axis.key == NODE_KEY);
        let trade = Trade {
            complete,
            prices_all: has_node || profiles.iter().all(|profile| profile.chip().is_priced()),
            overlaps: profiles.iter().any(|profile| profile.chip().compiler.frames_in_flight.0 > 1),
        };
        let mut results = columns(keys, &profiles, &models, aggregate, shown);
        results.aim(request.objectives, request.constraints, &profiles, &trade)?;
        let grid = Grid::new(&results, &profiles, &links)?;
        let admitted = samples.or(search).map(|_| Admitted::of(&grid));
        let space = Space::new(&grid, samples.or(search).zip(admitted.as_ref()), seed, shard, models.len())?;
        let budget = search.map(|budget| budget as usize).filter(|_| !space.is_all);
        let is_partial = samples.is_some() && !space.is_all || shard.is_some();
        let (warnings, incomplete) = (Mutex::new(space.shortfall.iter().cloned().collect()), Mutex::default());
        let sweep = Self {
            models,
            profiles,
            aggregate,
            grid,
            space,
            budget,
            seed,
            is_partial,
            admitted,
            results,
            warnings,
            incomplete,
        };
        (0..sweep.profiles.len()).try_for_each(|profile| sweep.check_values(profile))?;
        sweep.check_models()?;
        Ok(sweep)
    }

    /// The most rows that this process will make.
    pub fn rows(&self) -> usize {
        self.budget.unwrap_or(self.space.len()) * self.rows_per_design()
    }

    pub(super) fn rows_per_design(&self) -> usize {
        if self.aggregate.is_some() { 1 } else { self.models.len() }
    }

    /// Refuses values that no design could have. One that only conflicts with others gets a row with its reason.
    fn check_values(&self, profile: usize) -> Result<(), Error> {
        let mut first = self.profiles[profile].variant();
        let knobs = || self.grid.knobs.iter().zip(&self.results.settings);
        for (knob, setting) in knobs() {
            knob.keys[profile].iter().try_for_each(|key| first.set(key, &setting.levels[0].value()))?;
        }
        for (knob, setting) in knobs().filter(|(knob, _)| !knob.keys[profile].is_empty()) {
            for level in telling_levels(&setting.levels) {
                // Rates are set without validation later, so they get all of it now.
                let is_rate = knob.stage == Stage::Play;
                let mut variant = if is_rate { self.profiles[profile].variant() } else { first.clone() };
                knob.keys[profile].iter().try_for_each(|key| variant.set(key, &level.value()))?;
                if is_rate { variant.build().map(drop)? } else { variant.check_types()? }
            }
        }
        Ok(())
    }

    /// Refuses a model that is unreadable for another cause than its size, and sizes that no model takes.
    fn check_models(&self) -> Result<(), Error> {
        const PROBES: u128 = 16;
        let step = self.grid.designs_sharing(Stage::Read);
        let sizes = self.grid.size / step;
        let probes: Range<u128> = 0..sizes.min(PROBES);
        let mut errors = Vec::new();
        for model in &self.models {
            let read = |probe: u128| self.read(model, (sizes - 1 - probe * (sizes / probes.end)) * step).err();
            if let Some(mut failures) = probes.clone().map(read).collect::<Option<Vec<_>>>() {
                let error = failures.swap_remove(0);
                if model.graph().is_err_and(|unsized_error| unsized_error == error) {
                    return Err(error.into());
                }
                errors.push(error);
            }
        }
        if errors.len() == self.models.len() { Err(errors.swap_remove(0).into()) } else { Ok(()) }
    }
}

fn check_search(search: Option<u64>, samples: Option<u64>, shard: Option<Shard>, models: usize) -> Result<(), Error> {
    let most = (MAX_POINTS / models) as u64;
    Err(Error::Request(match search {
        Some(_) if samples.is_some() => "--search chooses its own designs\n  help: leave --samples out".into(),
        Some(_) if shard.is_some() => "a search cannot be split, since each design follows from the earlier ones\n  \
            help: give each process a --seed of its own, and merge them with `npusim pareto`"
            .into(),
        Some(designs) if !(1..=most).contains(&designs) => format!("a search takes from 1 to {most} designs"),
        _ => return Ok(()),
    }))
}

fn columns(
    axes: Vec<Axis>,
    profiles: &[Profile],
    models: &[Model],
    aggregate: Option<Aggregate>,
    metrics: Vec<Metric>,
) -> Results {
    let named = |key: &str, names: Vec<&str>| Axis {
        key: key.into(),
        levels: names.into_iter().map(|name| Level::Text(name.into())).collect(),
    };
    let models: Vec<&str> = models.iter().map(|model| model.source.name.as_str()).collect();
    let together = aggregate.map(|aggregate| aggregate.label(&models));
    let fixed = [
        named(PROFILE, profiles.iter().map(Profile::label).collect()),
        named(MODEL, together.as_deref().map_or(models, |together| vec![together])),
    ];
    let setting = |Axis { key, levels }| Setting { name: key, levels, choices: Vec::new() };
    Results {
        settings: axes.into_iter().chain(fixed).map(setting).collect(),
        measures: metrics.into_iter().map(Measure::new).collect(),
        ..Results::default()
    }
}

/// Whether a profile has a metric, with these keys set.
fn has(profile: &Profile, keys: &[Axis], metric: Metric) -> bool {
    let chip = profile.chip();
    let sets = |table: &str| keys.iter().any(|axis| axis.key == NODE_KEY || axis.key.starts_with(table));
    match metric {
        Metric::PeakTops | Metric::Utilisation => chip.array.is_some(),
        Metric::DramGbPerS => chip.hierarchy.has_external_ram(),
        Metric::EnergyMj | Metric::PowerW => chip.has_energy() || sets("energy."),
        Metric::AreaMm2 => chip.has_area() || sets("area."),
        _ => true,
    }
}

/// The values that stand for all: the lowest and highest number, a fraction, and every text.
fn telling_levels(levels: &[Level]) -> Vec<Level> {
    let numbers = || levels.iter().filter_map(Level::number);
    let extremes = [numbers().reduce(f64::min), numbers().reduce(f64::max), numbers().find(|n| n.fract() != 0.0)];
    let texts = levels.iter().filter(|level| level.number().is_none()).cloned();
    extremes.into_iter().flatten().map(Level::Number).chain(texts).collect()
}
