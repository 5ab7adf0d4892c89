//! Cases made ready to run: the rows chosen, and each one's profile and graph loaded.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::sync::Arc;

use npusim_hw::{Profile, ProfileError, split_vela_name};
use npusim_ir::Graph;
use npusim_ir::read::{ReadError, ReadOptions, ReadResult, Source};
use npusim_load::Model;
use npusim_platform::files;
use npusim_scheduler::{Options, Placement};
use npusim_sim::simulate;
use serde_json::Value;

use super::args::CaseArgs;
use super::locate::FileIndex;
use super::{Case, Cases, Field};

/// Which rows to take.
#[derive(Clone, Copy, Default)]
pub struct Selection<'a> {
    /// Takes the rows of this profile and those that name none. Unset, every row runs on the profile that it names.
    pub profile: Option<&'a Profile>,
    /// Beside `profile`, also takes the rows of the other profiles that this accepts.
    pub others: Option<&'a dyn Fn(&Profile) -> bool>,
    /// Values to set on every row's profile, before the row's own.
    pub settings: &'a [(String, Value)],
    /// Models that rows may name, and that are no files.
    pub sources: &'a [Source],
}

/// A case with all that it takes to simulate it.
#[derive(Clone, Debug)]
pub struct Trial {
    pub case: Case,
    /// Where the model was found, or its bundled name.
    pub model_path: String,
    pub graph: Arc<Graph>,
    /// With the row's `--set` applied.
    pub profile: Profile,
    pub options: Options,
    /// Whether the row is there only because [`Selection::others`] accepted it.
    pub borrowed: bool,
    /// Whether the profile was fitted to this very figure, so that its error flatters.
    pub fitted: bool,
    pub predicted_ms: f64,
    pub likely_ms: Option<[f64; 2]>,
    /// As predicted by a fit without its family, once [`Suite::leave_out`] has run.
    pub left_out_ms: Option<f64>,
    pub fits_memory: bool,
}

#[derive(Clone, Debug)]
pub struct Suite {
    /// The cases file's path, and its name alone.
    pub name: String,
    pub file_name: String,
    pub trials: Vec<Trial>,
    /// Chosen rows whose model has to be downloaded first.
    pub missing: Vec<Case>,
    pub warnings: Vec<String>,
}

impl Suite {
    /// Loads and simulates the chosen rows. Model paths start from `models`, which is also searched by file name, or
    /// else from the cases file.
    pub fn load(cases: &Cases, models: Option<&Path>, selection: Selection<'_>) -> ReadResult<Self> {
        if let Some(folder) = models.filter(|folder| !files::is_dir(folder)) {
            return Err(ReadError::new("--models needs a folder, and this is none").at(folder.display()));
        }
        let mut warnings = cases.warnings.clone();
        let profiles = choose_profiles(cases, selection, &mut warnings)?;
        let mut loader = Loader {
            cases,
            models,
            sources: selection.sources,
            published: Cases::published(),
            index: None,
            graphs: HashMap::new(),
        };
        let (mut trials, mut missing) = (Vec::new(), Vec::new());
        for case in &cases.rows {
            let Some(chosen) = profiles.get(case.profile.as_str()) else { continue };
            match loader.trial(case, chosen)? {
                Some(trial) => trials.push(trial),
                None => missing.push(case.clone()),
            }
        }
        let is_incomplete = |trial: &&Trial| trial.graph.uncounted_nodes().next().is_some();
        let incomplete = BTreeSet::from_iter(trials.iter().filter(is_incomplete).map(|trial| &trial.model_path));
        warnings.extend(incomplete.into_iter().map(|model| {
            format!("{model} takes at least the time given, since some of its arithmetic is not counted; a fit to it misleads")
        }));
        Ok(Self { name: cases.name.clone(), file_name: cases.file_name(), trials, missing, warnings })
    }
}

/// The profile that the rows of one name run on.
struct Chosen {
    profile: Profile,
    borrowed: bool,
}

/// By the text of the profile cell. Rows of a name that is not there are left out.
fn choose_profiles<'a>(
    cases: &'a Cases,
    selection: Selection<'_>,
    warnings: &mut Vec<String>,
) -> ReadResult<HashMap<&'a str, Chosen>> {
    let mut names = BTreeSet::new();
    let first_rows = cases.rows.iter().filter(|case| names.insert(case.profile.as_str()));
    let named: Vec<_> = first_rows.map(|case| (case, load_profile(&case.profile, &cases.folder))).collect();
    // Rows that call the profile by its own name come before those of any that it extends.
    let is_unnamed = |profile: &&Profile| !names.iter().any(|name| name.eq_ignore_ascii_case(profile.name()));
    let owner = selection.profile.filter(is_unnamed).and_then(|profile| {
        let has_rows = |name: &String| named.iter().any(|(_, row)| row.as_ref().is_ok_and(|row| is(row, name)));
        own_lineage(profile).into_iter().find(has_rows)
    });
    let mut chosen = HashMap::new();
    for (case, loaded) in named {
        let name = case.profile.as_str();
        let is_owner = loaded.as_ref().is_ok_and(|row| owner.as_ref().is_some_and(|owner| is(row, owner)));
        let (profile, borrowed) = match (selection.profile, loaded) {
            (Some(given), _) if name.is_empty() || is_owner || name.eq_ignore_ascii_case(given.name()) => {
                (given.clone(), false)
            }
            (Some(_), Ok(other)) if selection.others.is_some_and(|accepts| accepts(&other)) => (other, true),
            (Some(_), Ok(_)) => continue,
            (Some(_), Err(_)) => {
                warnings.push(format!("rows for '{name}' are left out: no such profile could be loaded"));
                continue;
            }
            (None, _) if name.is_empty() => {
                let error = cases.fault(case, Field::Profile, "no profile is named");
                return Err(error.remedy("give --profile, or fill in a profile column"));
            }
            (None, loaded) => (loaded.map_err(|error| cases.fault(case, Field::Profile, error))?, false),
        };
        let profile = if borrowed { Ok(profile) } else { profile.with(selection.settings) };
        chosen.insert(name, Chosen { profile: profile.map_err(ReadError::new)?, borrowed });
    }
    match selection.profile {
        Some(profile) if chosen.is_empty() => Err(ReadError::new(format!("no row is for {}", profile.name()))
            .remedy(format!("the rows are for: {}", Vec::from_iter(names).join(", ")))
            .at(&cases.name)),
        _ => Ok(chosen),
    }
}

fn load_profile(name: &str, folder: &Path) -> Result<Profile, ProfileError> {
    let is_there = [name, split_vela_name(name).0].iter().any(|file| files::is_file(&folder.join(file)));
    if is_there { Profile::load(&folder.join(name).to_string_lossy()) } else { Profile::load(name) }
}

fn is(profile: &Profile, identity: &str) -> bool {
    profile.lineage().next().as_deref() == Some(identity)
}

/// A profile and the files that it extends, up to the first bundled one. What that extends is another chip.
fn own_lineage(profile: &Profile) -> Vec<String> {
    let mut lineage: Vec<String> = profile.lineage().collect();
    let first_bundled = lineage.iter().position(|name| Some(name.as_str()) == profile.bundled_base());
    lineage.truncate(first_bundled.map_or(lineage.len(), |place| place + 1));
    lineage
}

struct Loader<'a> {
    cases: &'a Cases,
    models: Option<&'a Path>,
    sources: &'a [Source],
    published: Cases,
    /// Made when the first model is not at its path.
    index: Option<FileIndex>,
    /// By model and args.
    graphs: HashMap<(String, String), Loaded>,
}

/// A model's path, its graph, and the placement that its file carries.
type Loaded = (String, Arc<Graph>, Option<Placement>);

/// The cell to blame for a model that cannot be read: the row's args, if it can be read without them.
fn culprit(model: &Model) -> Field {
    let as_saved = Model::new(model.source.clone(), ReadOptions::default());
    if model.options != as_saved.options && as_saved.graph().is_ok() { Field::Args } else { Field::Model }
}

impl Loader<'_> {
    /// `None` if the model is still to be downloaded.
    fn trial(&mut self, case: &Case, chosen: &Chosen) -> ReadResult<Option<Trial>> {
        let cases = self.cases;
        let mut args = CaseArgs::parse(&case.args).map_err(|error| cases.fault(case, Field::Args, error))?;
        let profile = chosen.profile.with(&args.settings).map_err(|error| cases.fault(case, Field::Args, error))?;
        let Some((model_path, graph, placement)) = self.graph(case, args.read)? else { return Ok(None) };
        args.schedule.placement = placement;
        let outcome = simulate(&graph, &profile, &args.schedule);
        let outcome = outcome.map_err(|error| cases.fault(case, Field::Model, error))?;
        Ok(Some(Trial {
            case: case.clone(),
            model_path,
            graph,
            options: args.schedule,
            borrowed: chosen.borrowed,
            fitted: self.was_fitted_to(&profile, case),
            predicted_ms: case.metric.ms(outcome.trace.totals),
            likely_ms: outcome.summary.likely.map(|likely| case.metric.range_ms(likely)),
            left_out_ms: None,
            fits_memory: outcome.summary.fits,
            profile,
        }))
    }

    fn graph(&mut self, case: &Case, options: ReadOptions) -> ReadResult<Option<Loaded>> {
        let key = (case.model.clone(), case.args.clone());
        if !self.graphs.contains_key(&key) {
            let cases = self.cases;
            let model = self.model(case, options).map_err(|error| cases.fault(case, Field::Model, error))?;
            let Some(model) = model else { return Ok(None) };
            let (graph, placement) = model.placed_graph().map_err(|error| cases.fault(case, culprit(&model), error))?;
            self.graphs.insert(key.clone(), (model.source.name.clone(), Arc::new(graph), placement));
        }
        Ok(self.graphs.get(&key).cloned())
    }

    fn model(&mut self, case: &Case, options: ReadOptions) -> ReadResult<Option<Model>> {
        if let Some(source) = self.sources.iter().find(|source| source.name == case.model) {
            return Ok(Some(Model::new(source.clone(), options)));
        }
        let folder = self.models.unwrap_or(&self.cases.folder);
        // A file written on Windows should work anywhere.
        let not_found = match Model::find(&case.model.replace('\\', "/"), folder, options.clone()) {
            Ok(model) => return Ok(Some(model)),
            Err(error) => error,
        };
        if let (Some(root), None) = (self.models, &self.index) {
            self.index = Some(FileIndex::below(root)?);
        }
        match self.index.as_ref().map(|index| index.find(case)).transpose()?.flatten() {
            Some(path) => Ok(Some(Model::new(Source::open(path)?, options))),
            None if !case.published.is_empty() => Ok(None),
            None if self.models.is_some() => Err(not_found),
            None => Err(ReadError::new(not_found).remedy("if the models are in another folder, give --models DIR")),
        }
    }

    fn was_fitted_to(&self, profile: &Profile, case: &Case) -> bool {
        let names: Vec<String> = profile.lineage().chain([profile.name().to_owned()]).collect();
        // A model's file may have any name, so the figure tells a case, unless it is so round that it could be chance.
        let stem = |case: &Case| Path::new(&case.model).file_stem().unwrap_or_default().display().to_string();
        let is_telling = |known: &Case| case.reference_ms.fract() != 0.0 || stem(known).starts_with(&stem(case));
        let same = |known: &Case| {
            known.reference_ms == case.reference_ms && names.contains(&known.profile) && is_telling(known)
        };
        let names_this_file = profile.about().evidence.as_ref().is_some_and(|it| it.source == self.cases.file_name());
        case.scored && (names_this_file || self.published.rows.iter().any(same))
    }
}
