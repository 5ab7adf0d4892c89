//! From names on the command line to a simulation that a report can be written of.

use std::path::{Path, PathBuf};

use npusim_explore::explain::{Baseline, Explanation, explain};
use npusim_explore::{Model, Options, Outcome, given_placement, simulate};
use npusim_hw::Profile;
use npusim_ir::Graph;
use npusim_ir::read::{Document, ReadError, ReadOptions, Source};
use npusim_report::Run;
use npusim_report::provenance::Settings;
use npusim_report::text::safe;

use crate::failure::{Failure, Result};
use crate::options::ModelArgs;
use crate::stderr;

const WARNINGS_SHOWN: usize = 10;

/// A model that has been read, and can be simulated on any number of profiles.
pub struct LoadedModel {
    pub model: Model,
    pub graph: Graph,
    /// What else its file holds.
    pub document: Document,
    pub options: Options,
    pub settings: Settings,
}

impl LoadedModel {
    pub fn load(name: &str, args: &ModelArgs) -> Result<Self> {
        let model = args.find(name)?;
        let document = read(&model)?;
        Self::new(model, document, args)
    }

    /// From what [`read`] returned; an error if that holds no graph.
    pub fn new(model: Model, mut document: Document, args: &ModelArgs) -> Result<Self> {
        let (graph, placement) = model.take_placed_graph(&mut document)?;
        if args.options().kv_dtype.is_some() && graph.binding().is_none() {
            stderr::note("--kv-dtype changes nothing: this is no language model, so it has no cache");
        }
        Ok(Self { model, graph, document, options: Options { placement, ..args.options() }, settings: args.settings() })
    }

    /// Follows the partitions in a compiler's file, and takes over the chip that the file names.
    pub fn follow_partitions(&mut self, path: &Path) -> Result {
        let file = Source::open(path)?.read(&ReadOptions { placement_only: true, ..ReadOptions::default() })?;
        let no_partitions = || {
            ReadError::new(format!("--partition needs a compiler's partitions, and this {} has none", file.format))
                .remedy("give the context.json or vitisai_ep_report.json that compiling the model writes")
        };
        let matched = file.placement.as_ref().ok_or_else(no_partitions).and_then(|it| given_placement(&self.graph, it));
        let (placement, warning) = matched.map_err(|error| error.at(path.display()))?;
        if let Some(warning) = warning {
            stderr::warning(format_args!("{}: {warning}", path.display()));
        }
        self.options.placement = Some(placement);
        self.settings.partition = Some(path.display().to_string());
        self.document.chip = file.chip.or(self.document.chip.take());
        Ok(())
    }

    /// Refuses `--partition` on a chip that is only a CPU, and warns on one whose compiler writes no such file.
    pub fn check_partitions_suit(&self, profile: &Profile) -> Result {
        let Some(file) = &self.settings.partition else { return Ok(()) };
        let (chip, name) = (profile.chip(), profile.name());
        if chip.array.is_none() {
            let help = "help: leave --partition out, or give --profile amd-stx";
            return Err(Failure::Usage(format!("{name} has no accelerator to run partitions on\n  {help}")));
        }
        if !chip.compiler.partitions {
            stderr::warning(format_args!("{file} is from another compiler, and overrides what {name} supports"));
        }
        Ok(())
    }

    /// The path or bundled name.
    pub fn name(&self) -> &str {
        &self.model.source.name
    }

    pub fn simulate(&self, profile: &Profile) -> Result<Outcome> {
        Ok(simulate(&self.graph, profile, &self.options)?)
    }

    /// Simulates the alternatives to `outcome`.
    pub fn explain(&self, profile: &Profile, outcome: &Outcome) -> Explanation {
        explain(self.baseline(profile, outcome))
    }

    pub fn baseline<'a>(&'a self, profile: &'a Profile, outcome: &'a Outcome) -> Baseline<'a> {
        Baseline { model: &self.model, graph: &self.graph, profile, options: &self.options, outcome }
    }

    /// What the writers take.
    pub fn run<'a>(&'a self, profile: &'a Profile, outcome: &'a Outcome) -> Run<'a> {
        let Self { graph, document, settings, .. } = self;
        Run { model: self.name(), graph, document, profile, settings, outcome }
    }

    /// The files that an output must not replace: the model's, the profiles' and those that they extend.
    pub fn inputs<'a>(&self, profiles: impl IntoIterator<Item = &'a Profile>) -> Vec<PathBuf> {
        let profile_files = profiles.into_iter().flat_map(Profile::files).map(Path::to_path_buf);
        let report = self.settings.matched_report.iter().chain(&self.settings.partition).map(PathBuf::from);
        profile_files.chain([self.name().into()]).chain(report).collect()
    }
}

/// Reads any model or report, and passes on the reader's warnings.
pub fn read(model: &Model) -> Result<Document> {
    let document = model.read()?;
    let name = &model.source.name;
    for warning in document.warnings.iter().take(WARNINGS_SHOWN) {
        stderr::warning(format_args!("{name}: {}", safe(warning)));
    }
    if let more @ 1.. = document.warnings.len().saturating_sub(WARNINGS_SHOWN) {
        stderr::warning(format_args!("{name}: {more} more; `npusim inspect --format json` lists them all"));
    }
    Ok(document)
}
