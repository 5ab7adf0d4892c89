//! From a request to a sweep that can run. Everything that is refused is refused here, before any work.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Mutex;

use npusim_hw::{Profile, RateKey};
use npusim_ir::Graph;
use npusim_ir::read::ReadResult;

use super::space::Space;
use super::{Aggregate, Axis, Constraint, Level, MODEL, Measure, Metric, Objective, PROFILE, Results, Setting};
use super::{Shard, Target};
use crate::arguments::parse_input_shape;
use crate::{Error, Model, Options};
use npusim_scheduler::Lowered;

#[derive(Clone, Debug, Default)]
pub struct Request {
    pub models: Vec<Model>,
    pub profiles: Vec<Profile>,
    pub options: Options,
    pub axes: Vec<Axis>,
    /// So many designs drawn from the grid, instead of all.
    pub samples: Option<u64>,
    pub seed: u64,
    pub shard: Option<Shard>,
    /// One row for each design, instead of one for each design and model.
    pub aggregate: Option<Aggregate>,
    pub constraints: Vec<Constraint>,
    /// Empty for the default: speed against cost.
    pub objectives: Vec<Objective>,
}

/// What must be done again when a value changes. Costlier stages change more slowly, whatever the order of the axes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Stage {
    Read,
    Schedule,
    Play,
}

/// One digit of a design's number: the choice of a profile, or of a value of an axis.
#[derive(Debug)]
pub(super) struct Digit {
    /// Its place among the results' settings.
    pub column: usize,
    pub stage: Stage,
    /// Whether the passes before the mapper depend on it.
    pub changes_steps: bool,
    /// For each profile, the keys that it sets.
    pub keys: Vec<Vec<String>>,
    radix: u128,
    /// Designs from one of its values to the next.
    stride: u128,
}

impl Digit {
    pub fn choice(&self, design: u128) -> usize {
        (design / self.stride % self.radix) as usize
    }

    /// What its choice adds to a design's number.
    pub fn part_of(&self, design: u128) -> u128 {
        self.choice(design) as u128 * self.stride
    }
}

const MAX_WARNINGS: usize = 10;

#[derive(Debug)]
pub struct Sweep {
    pub(super) models: Vec<Model>,
    pub(super) profiles: Vec<Profile>,
    pub(super) options: Options,
    pub(super) aggregate: Option<Aggregate>,
    /// The profile's, then one for each axis.
    pub(super) digits: Vec<Digit>,
    pub(super) space: Space,
    /// The columns and the goals, with no rows yet.
    pub(super) results: Results,
    /// What the readers have said, at any size.
    pub(super) warnings: Mutex<BTreeSet<String>>,
    /// The models with work that is not counted, at any size.
    pub(super) incomplete: Mutex<BTreeSet<String>>,
}

impl Sweep {
    pub fn new(request: Request) -> Result<Self, Error> {
        let Request { models, profiles, options, axes, samples, seed, shard, aggregate, constraints, objectives } =
            request;
        if models.is_empty() || profiles.is_empty() {
            return Err(Error::Request("a sweep needs a model and a profile".into()));
        }
        let (digits, grid) = number_designs(&axes, &profiles)?;
        let space = Space::new(grid, samples, seed, shard, models.len())?;
        let has_text = axes.iter().any(|axis| axis.target().is_text());
        let generates = |model: &Model| model.graph().is_ok_and(|graph| graph.prompt().is_some());
        let generating: Vec<bool> = models.iter().map(|model| has_text || generates(model)).collect();
        let is_there = |metric: Metric| match metric.is_of_language() {
            true => generating.clone(),
            false => profiles.iter().map(|profile| has(profile, metric)).collect(),
        };
        let mut results = columns(axes, &profiles, &models, aggregate, |metric| is_there(metric).contains(&true));
        results.aim(objectives, constraints, |metric| !is_there(metric).contains(&false))?;
        let (warnings, incomplete) = Default::default();
        let sweep = Self { models, profiles, options, aggregate, digits, space, results, warnings, incomplete };
        (0..sweep.profiles.len()).try_for_each(|profile| sweep.check_values(profile))?;
        sweep.check_models()?;
        Ok(sweep)
    }

    /// The rows that this process will make.
    pub fn rows(&self) -> usize {
        self.space.len() * self.rows_per_design()
    }

    /// Why a graph can meet none of the bounds on its time, if there are any.
    pub(super) fn unproven(&self, graph: &Graph) -> Option<String> {
        let times = [
            Metric::LatencyMs,
            Metric::Fps,
            Metric::EnergyMj,
            Metric::FirstTokenMs,
            Metric::PrefillTokensPerS,
            Metric::DecodeTokensPerS,
        ]
        .map(Metric::name);
        self.results.constraints.iter().find(|bound| times.contains(&bound.column.as_str())).and_then(|bound| {
            let node = graph.nodes().iter().find(|node| node.op.is_uncounted())?;
            Some(format!("cannot show {bound}: the arithmetic of node '{}' is not counted", node.name))
        })
    }

    pub(super) fn rows_per_design(&self) -> usize {
        if self.aggregate.is_some() { 1 } else { self.models.len() }
    }

    /// How many consecutive designs share the result of a stage.
    pub(super) fn designs_sharing(&self, stage: Stage) -> u128 {
        self.digits.iter().filter(|digit| digit.stage > stage).map(|digit| digit.radix).product()
    }

    pub(super) fn setting(&self, digit: &Digit) -> &Setting {
        &self.results.settings[digit.column]
    }

    pub(super) fn level(&self, digit: &Digit, design: u128) -> &Level {
        &self.setting(digit).levels[digit.choice(design)]
    }

    /// A model at a design's input size, and the options that it is scheduled with.
    pub(super) fn read(&self, model: &Model, design: u128) -> ReadResult<(Graph, Options)> {
        let mut model = model.clone();
        let options = &mut model.options;
        for digit in self.digits.iter().filter(|digit| digit.stage == Stage::Read) {
            let level = self.level(digit, design);
            let number = level.number().map(|number| number as u64);
            match Target::of(&self.setting(digit).name) {
                Target::Dim(name) => options.dims.push((name.into(), number.unwrap_or_default())),
                Target::PromptTokens => options.text.prompt_tokens = number,
                Target::NewTokens => options.text.new_tokens = number,
                Target::Batch => options.text.batch = number,
                _ => {
                    let Ok((name, shape)) = parse_input_shape(&level.to_string()) else { continue };
                    options.input_shapes.retain(|(given, _)| *given != name);
                    options.input_shapes.push((name, shape));
                }
            }
        }
        let mut document = model.read()?;
        let (graph, placement) = model.take_placed_graph(&mut document)?;
        if graph.nodes().iter().any(|node| node.op.is_uncounted()) {
            self.incomplete.lock().expect("nothing panics while it is locked").insert(model.source.name.clone());
        }
        let mut warnings = self.warnings.lock().expect("nothing panics while it is locked");
        for warning in document.warnings {
            warnings.insert(format!("{}: {warning}", model.source.name));
            // The first in order stay, whichever thread comes first.
            if warnings.len() > MAX_WARNINGS {
                warnings.pop_last();
            }
        }
        Ok((graph, Options { placement, new_tokens: model.options.text.new_tokens, ..self.options.clone() }))
    }

    /// The same options with a design's types.
    pub(super) fn typed(&self, options: &Options, design: u128) -> Options {
        let mut options = options.clone();
        for digit in self.digits.iter().filter(|digit| digit.stage == Stage::Schedule) {
            let dtype = match Target::of(&self.setting(digit).name) {
                Target::Dtype => &mut options.dtype,
                Target::WeightDtype => &mut options.weight_dtype,
                Target::KvDtype => &mut options.kv_dtype,
                _ => continue,
            };
            *dtype = self.level(digit, design).to_string().parse().ok();
        }
        options
    }

    /// Refuses values that no design could have. One that only conflicts with others gets a row with its reason.
    fn check_values(&self, profile: usize) -> Result<(), Error> {
        let mut first = self.profiles[profile].variant();
        for digit in &self.digits {
            digit.keys[profile].iter().try_for_each(|key| first.set(key, &self.level(digit, 0).value()))?;
        }
        for digit in self.digits.iter().filter(|digit| !digit.keys[profile].is_empty()) {
            for level in telling_levels(&self.setting(digit).levels) {
                // Rates are set without validation later, so they get all of it now.
                let is_rate = digit.stage == Stage::Play;
                let mut variant = if is_rate { self.profiles[profile].variant() } else { first.clone() };
                digit.keys[profile].iter().try_for_each(|key| variant.set(key, &level.value()))?;
                if is_rate { variant.build().map(drop)? } else { variant.check_types()? }
            }
        }
        Ok(())
    }

    /// Refuses a model that is unreadable for another cause than its size, and sizes that no model takes.
    fn check_models(&self) -> Result<(), Error> {
        const PROBES: u128 = 16;
        let step = self.designs_sharing(Stage::Read);
        let sizes: u128 =
            self.digits.iter().filter(|digit| digit.stage == Stage::Read).map(|size| size.radix).product();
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

/// The digits of a design's number, and how many designs there are.
fn number_designs(axes: &[Axis], profiles: &[Profile]) -> Result<(Vec<Digit>, u128), Error> {
    let no_keys = vec![Vec::new(); profiles.len()];
    let digit = |column, stage, keys: Vec<Vec<String>>, radix: usize| {
        let changes_steps = keys.iter().all(Vec::is_empty) || !keys.iter().flatten().all(|key| Lowered::ignores(key));
        Digit { column, stage, changes_steps, keys, radix: radix as u128, stride: 1 }
    };
    let mut digits = vec![digit(axes.len(), Stage::Schedule, no_keys.clone(), profiles.len())];
    for (column, axis) in axes.iter().enumerate() {
        let (stage, keys) = match axis.target() {
            Target::Input | Target::Dim(_) | Target::PromptTokens | Target::NewTokens | Target::Batch => {
                (Stage::Read, no_keys.clone())
            }
            Target::Dtype | Target::WeightDtype | Target::KvDtype => (Stage::Schedule, no_keys.clone()),
            Target::Hardware => {
                let keys = profiles.iter().map(|profile| profile.resolve(&axis.key)).collect::<Result<Vec<_>, _>>()?;
                let only_rates = keys.iter().flatten().all(|key| RateKey::is_rate(key));
                (if only_rates { Stage::Play } else { Stage::Schedule }, keys)
            }
        };
        for (earlier, digit) in axes.iter().zip(&digits[1..]) {
            let shared = keys.iter().flatten().find(|key| digit.keys.iter().any(|keys| keys.contains(key)));
            if let Some(key) = shared.or((earlier.key == axis.key).then_some(&axis.key)) {
                return Err(Error::Request(format!("`{key}` is varied twice\n  help: list its values in one place")));
            }
        }
        digits.push(digit(column, stage, keys, axis.levels.len()));
    }
    let mut slowest_first: Vec<&mut Digit> = digits.iter_mut().collect();
    slowest_first.sort_by_key(|digit| digit.stage);
    let mut grid: u128 = 1;
    for digit in slowest_first.into_iter().rev() {
        digit.stride = grid;
        let too_many =
            || Error::Request("this grid is past the limit of 10^38 designs\n  help: vary fewer keys".into());
        grid = grid.checked_mul(digit.radix).ok_or_else(too_many)?;
    }
    Ok((digits, grid))
}

fn columns(
    axes: Vec<Axis>,
    profiles: &[Profile],
    models: &[Model],
    aggregate: Option<Aggregate>,
    has_column: impl Fn(Metric) -> bool,
) -> Results {
    let named = |key: &str, names: Vec<&str>| Axis {
        key: key.into(),
        levels: names.into_iter().map(|name| Level::Text(name.into())).collect(),
    };
    let models: Vec<&str> = models.iter().map(|model| model.source.name.as_str()).collect();
    let together = aggregate.map(|aggregate| format!("{aggregate} of {}", models.join(" + ")));
    let fixed = [
        named(PROFILE, profiles.iter().map(Profile::label).collect()),
        named(MODEL, together.as_deref().map_or(models, |together| vec![together])),
    ];
    let setting = |Axis { key, levels }| Setting { name: key, levels, choices: Vec::new() };
    let metrics = Metric::all().filter(|&metric| has_column(metric));
    Results {
        settings: axes.into_iter().chain(fixed).map(setting).collect(),
        measures: metrics.map(|metric| Measure { metric, values: Vec::new() }).collect(),
        ..Results::default()
    }
}

fn has(profile: &Profile, metric: Metric) -> bool {
    let chip = profile.chip();
    match metric {
        Metric::PeakTops | Metric::Utilisation => chip.array.is_some(),
        Metric::DramGbPerS => chip.hierarchy.has_external_ram(),
        Metric::EnergyMj => chip.energy.is_some(),
        Metric::AreaMm2 => chip.area.is_some(),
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
