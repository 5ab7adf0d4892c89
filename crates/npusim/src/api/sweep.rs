use std::fmt::Display;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use npusim_hw::Value;
use npusim_ir::read::{ReadOptions, Source};
use npusim_load::Types;
use npusim_sweep::{Aggregate, Axis, Constraint, Link, Objective, Record, Request, Shard, SweepFile};

use super::model::Model;
use super::sweep_record::{describe, is_varied, keys};
use crate::{Error, Graph, Profile, SweepResults};

/// Many designs, and the front among them. Texts are as `npusim sweep` takes them, and a mistake in one shows when the
/// sweep runs.
///
/// ```
/// use npusim::{Column, Graph, Profile, Sweep};
///
/// let results = Sweep::new()
///     .graph(&Graph::load("mobilenet-v2")?)
///     .profile(&Profile::load("kdp720")?)
///     .vary("array.rows", "16:256:16")
///     .vary("clock_mhz", "200:1500:10")
///     .link("memory.sram.kib", "16 * array.rows")
///     .require("fps >= 500")
///     .objective("area_mm2")
///     .search(60)
///     .run()?;
/// let Some(Column::Numbers(fps)) = results.column("fps") else { unreachable!() };
/// assert!(fps[results.front()[0]] >= 500.0);
/// # Ok::<(), npusim::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Sweep {
    pub(crate) file: Option<PathBuf>,
    /// For the models that the file names.
    pub(crate) model_options: (ReadOptions, Types),
    pub(crate) models: Vec<Model>,
    pub(crate) profiles: Vec<Profile>,
    /// For every profile.
    pub(crate) set: Vec<(String, Value)>,
    pub(crate) axes: Vec<Axis>,
    pub(crate) links: Vec<Link>,
    pub(crate) samples: Option<u64>,
    pub(crate) search: Option<u64>,
    pub(crate) seed: Option<u64>,
    pub(crate) shard: Option<Shard>,
    pub(crate) aggregate: Option<Aggregate>,
    pub(crate) constraints: Vec<Constraint>,
    pub(crate) objectives: Vec<Objective>,
    pub(crate) front_only: bool,
    pub(crate) mistake: Option<Error>,
}

/// A sweep with its file read and its models opened.
pub(crate) struct Plan {
    pub request: Request,
    record: Record,
    front_only: bool,
}

impl Sweep {
    /// It needs a graph and a profile.
    pub fn new() -> Self {
        Self::default()
    }

    /// Starts from a sweep file. What is given here adds to it, and wins over it.
    pub fn file(mut self, path: impl AsRef<Path>) -> Self {
        self.file = Some(path.as_ref().into());
        self
    }

    /// Adds a model.
    pub fn graph(mut self, graph: &Graph) -> Self {
        let placed = || Error::request(format!("{} follows partitions, which a sweep cannot", graph.name()));
        self.mistake = self.mistake.or(graph.0.settings.partition.as_ref().map(|_| placed()));
        self.models.push(graph.0.model.clone());
        self
    }

    /// Adds a chip.
    pub fn profile(mut self, profile: &Profile) -> Self {
        self.profiles.push(profile.clone());
        self
    }

    /// Varies a key over `1,2,4`, `START:STOP:STEP` or `START:STOP:x2`.
    pub fn vary(self, key: &str, values: &str) -> Self {
        self.parse(format_args!("{key}={values}"), |sweep, axis| sweep.axes.push(axis))
    }

    /// Makes a key follow the varied ones.
    pub fn link(self, key: &str, expression: &str) -> Self {
        self.parse(format_args!("{key}={expression}"), |sweep, link| sweep.links.push(link))
    }

    /// Adds a condition, as `--where` does.
    pub fn require(self, condition: &str) -> Self {
        self.take(Constraint::parse_list(condition), |sweep, conditions| sweep.constraints.extend(conditions))
    }

    /// Adds a column that the front trades, with `min:` or `max:` before it if need be.
    pub fn objective(self, column: &str) -> Self {
        self.parse(column, |sweep, objective| sweep.objectives.push(objective))
    }

    /// One row for each design, with the `worst`, `geomean` or `sum` over the models.
    pub fn aggregate(self, how: &str) -> Self {
        self.parse(how, |sweep, aggregate| sweep.aggregate = Some(aggregate))
    }

    /// Takes so many designs at random.
    pub fn samples(self, designs: u64) -> Self {
        Self { samples: Some(designs), ..self }
    }

    /// Simulates at most so many designs, chosen to find the front.
    pub fn search(self, designs: u64) -> Self {
        Self { search: Some(designs), ..self }
    }

    /// Of the sample or the search.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed: Some(seed), ..self }
    }

    /// Runs only part `number` of `count`, counted from 1. [`SweepResults::merge`] joins the parts.
    pub fn shard(self, number: u32, count: u32) -> Self {
        self.parse(format_args!("{number}/{count}"), |sweep, shard| sweep.shard = Some(shard))
    }

    /// Keeps only the rows on the front.
    pub fn front_only(self) -> Self {
        Self { front_only: true, ..self }
    }

    /// Simulates the designs, and marks the front.
    pub fn run(&self) -> Result<SweepResults, Error> {
        self.run_with(|_, _| ControlFlow::Continue(()))
    }

    /// `progress` hears the rows done and planned. If it breaks, the results are those so far.
    pub fn run_with(&self, progress: impl FnMut(usize, usize) -> ControlFlow<()>) -> Result<SweepResults, Error> {
        self.plan()?.run(progress)
    }

    fn parse<T: FromStr<Err = String>>(self, text: impl Display, put: fn(&mut Self, T)) -> Self {
        self.take(text.to_string().parse(), put)
    }

    fn take<T>(mut self, parsed: Result<T, String>, put: fn(&mut Self, T)) -> Self {
        match parsed {
            Ok(value) => put(&mut self, value),
            Err(message) => _ = self.mistake.get_or_insert(Error::request(message)),
        }
        self
    }

    /// The file, if there is one, with all else laid over it.
    pub(crate) fn plan(&self) -> Result<Plan, Error> {
        self.mistake.clone().map_or(Ok(()), Err)?;
        let read = |path| SweepFile::read(&Source::open(path)?);
        let mut file = self.file.as_deref().map(read).transpose().map_err(Error::read)?.unwrap_or_default();
        let folder = self.file.as_deref().and_then(Path::parent).unwrap_or(Path::new(""));
        let set = [&file.set[..], &self.set].concat();
        let (models, profiles) = (self.open_models(&file, folder)?, self.changed_profiles(&file, folder, &set)?);
        if models.is_empty() || profiles.is_empty() {
            let help = "name them in the command, or under `models` and `profiles` in the --file";
            return Err(Error::usage(format!("a sweep needs a MODEL and a --profile\n  help: {help}")));
        }

        let given = keys(&self.axes, &self.links);
        let is_given = |key: &str| given.contains(&key) || self.set.iter().any(|(set, _)| set == key);
        file.axes.retain(|axis| !is_given(&axis.key));
        file.links.retain(|link| !is_given(&link.key));
        let (axes, links) = ([&file.axes[..], &self.axes].concat(), [&file.links[..], &self.links].concat());
        // A key that is varied or linked here may win over the file's `set`, as anything does.
        for (settings, keys) in [(&self.set, keys(&axes, &links)), (&file.set, keys(&file.axes, &file.links))] {
            if let Some((key, _)) = settings.iter().find(|(key, _)| is_varied(key, &keys, &profiles)) {
                let how = if links.iter().any(|link| link.key == *key) { "linked" } else { "varied" };
                let help = "keep one, or add the value to those that are varied";
                return Err(Error::usage(format!("`{key}` is both set and {how}\n  help: {help}")));
            }
        }
        let request = Request {
            models,
            profiles,
            axes,
            links,
            samples: self.samples.or(file.samples.filter(|_| self.search.is_none())),
            search: self.search.or(file.search.filter(|_| self.samples.is_none())),
            seed: self.seed.or(file.seed).unwrap_or_default(),
            shard: self.shard,
            aggregate: self.aggregate.or(file.aggregate),
            constraints: [&file.constraints[..], &self.constraints].concat(),
            objectives: if self.objectives.is_empty() { file.objectives } else { self.objectives.clone() },
        };
        let typed = self.profiles.iter().all(|profile| profile.0.overrides().is_empty()).then_some(&set[..]);
        Ok(Plan { record: describe(&request, typed)?, request, front_only: self.front_only })
    }

    fn open_models(&self, file: &SweepFile, folder: &Path) -> Result<Vec<npusim_load::Model>, Error> {
        let named = file.models.iter().filter(|_| self.models.is_empty());
        let named = named.map(|name| Model::find(name, folder, self.model_options.clone()));
        let open = |model: Result<Model, Error>| {
            let mut model = model?.open()?;
            if model.options.outputs.is_empty() {
                model.options.outputs.clone_from(&file.outputs);
            }
            Ok(model)
        };
        self.models.iter().cloned().map(Ok).chain(named).map(open).collect()
    }

    fn changed_profiles(
        &self,
        file: &SweepFile,
        folder: &Path,
        set: &[(String, Value)],
    ) -> Result<Vec<npusim_hw::Profile>, Error> {
        let named = file.profiles.iter().filter(|_| self.profiles.is_empty());
        let named = named.map(|name| npusim_hw::Profile::find(name.trim(), folder)?.with(set));
        self.profiles
            .iter()
            .map(|profile| profile.0.with(set))
            .chain(named)
            .collect::<Result<_, _>>()
            .map_err(Error::profile)
    }
}

impl Plan {
    pub fn run(self, mut progress: impl FnMut(usize, usize) -> ControlFlow<()>) -> Result<SweepResults, Error> {
        let sweep = npusim_sweep::Sweep::new(self.request).map_err(Error::of_work)?;
        let planned = sweep.rows();
        let results = sweep.run(|done| progress(done, planned));
        // There is nothing left to stop.
        _ = progress(results.len(), planned);
        Ok(SweepResults::new(results, self.record, self.front_only))
    }
}
