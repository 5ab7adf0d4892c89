use std::path::Path;
use std::sync::Arc;

use npusim_ir::read::{Document, ReadError, ReadOptions, Source, to_toml};
use npusim_load::given_placement;
use npusim_report::provenance::Settings;
use npusim_sim::Options;

use super::model::Model;
use super::stand_in;
use crate::{Error, GraphOptions, Profile};

/// A network with every shape known. It holds no weights of a file's, and is cheap to clone.
///
/// A sweep or an explanation reads the file again, to try other sizes, and fails if that has changed.
#[derive(Clone, Debug)]
pub struct Graph(pub(crate) Arc<Loaded>);

#[derive(Clone, Debug)]
pub(crate) struct Loaded {
    pub model: Model,
    pub graph: npusim_ir::Graph,
    /// What else its file holds.
    pub document: Document,
    pub options: Options,
    pub settings: Settings,
    pub notes: Vec<String>,
    /// The document's, and then any others.
    pub warnings: Vec<String>,
}

impl Graph {
    /// The model in a file, whose content tells its format, or else the bundled model of that name.
    pub fn load(name_or_path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::load_with(name_or_path, &GraphOptions::new())
    }

    /// As [`Graph::load`], with other sizes, outputs or type.
    pub fn load_with(name_or_path: impl AsRef<Path>, options: &GraphOptions) -> Result<Self, Error> {
        let model = Model::find(&name_or_path.as_ref().to_string_lossy(), Path::new(""), options.checked()?)?;
        Self::read(model, options.allows_stand_in)
    }

    /// The model in a file's content; `name` is for messages.
    pub fn from_bytes(name: &str, content: impl Into<Vec<u8>>, options: &GraphOptions) -> Result<Self, Error> {
        Self::read(Model::of(Source::from_bytes(name, content.into()), options.checked()?), options.allows_stand_in)
    }

    /// The names that [`Graph::load`] takes without a file.
    pub fn bundled() -> impl Iterator<Item = &'static str> {
        npusim_models::MODELS.iter().map(|model| model.name)
    }

    pub(crate) fn read(model: Model, allows_stand_in: bool) -> Result<Self, Error> {
        let opened = model.open()?;
        let document = opened.read().map_err(Error::read)?;
        let loaded = match document.graph {
            None if allows_stand_in => stand_in::load(opened, document),
            _ => Loaded::new(model, &opened, document),
        };
        loaded.map(|loaded| Self(Arc::new(loaded)))
    }

    /// The same network, placed as in the `context.json` or `vitisai_ep_report.json` of AMD's compiler. `name` is for
    /// messages.
    pub fn with_partitions(mut self, name: &str, content: impl Into<Vec<u8>>) -> Result<Self, Error> {
        self.follow(&Source::from_bytes(name, content.into()))?;
        Ok(self)
    }

    /// Also takes over the chip that the file names.
    pub(crate) fn follow(&mut self, source: &Source) -> Result<(), Error> {
        let file = source.read(&ReadOptions { placement_only: true, ..ReadOptions::default() }).map_err(Error::read)?;
        let no_partitions = || {
            ReadError::new(format!("--partition needs a compiler's partitions, and this {} has none", file.format))
                .remedy("give the context.json or vitisai_ep_report.json that compiling the model writes")
        };
        let loaded = Arc::make_mut(&mut self.0);
        let matched =
            file.placement.as_ref().ok_or_else(no_partitions).and_then(|it| given_placement(&loaded.graph, it));
        let (placement, warning) = matched.map_err(|error| Error::read(error.at(&source.name)))?;
        loaded.warnings.extend(warning.map(|warning| format!("{}: {warning}", source.name)));
        loaded.options.placement = Some(placement);
        loaded.settings.partition = Some(source.name.clone());
        loaded.document.chip = file.chip.or(loaded.document.chip.take());
        Ok(())
    }

    /// An error if it follows partitions and the chip is only a CPU; a warning if its compiler writes no such file.
    pub(crate) fn partitions_on(&self, profile: &Profile) -> Result<Option<String>, Error> {
        let Some(file) = &self.0.settings.partition else { return Ok(None) };
        let (chip, name) = (profile.0.chip(), profile.name());
        if chip.array.is_none() {
            let help = "help: leave --partition out, or give --profile amd-stx";
            return Err(Error::usage(format!("{name} has no accelerator to run partitions on\n  {help}")));
        }
        Ok((!chip.compiler.partitions)
            .then(|| format!("{file} is from another compiler, and overrides what {name} supports")))
    }

    /// The path, or the bundled or given name.
    pub fn name(&self) -> &str {
        self.0.model.name()
    }

    /// Multiply-accumulates of its convolutions and matrix products.
    pub fn macs(&self) -> u64 {
        self.0.graph.macs()
    }

    /// The number of its weights, biases and constants.
    pub fn parameters(&self) -> u64 {
        self.0.graph.parameters()
    }

    /// What the reader had to assume.
    pub fn warnings(&self) -> &[String] {
        &self.0.warnings
    }

    /// What was chosen for the caller, and options that change nothing.
    pub fn notes(&self) -> &[String] {
        &self.0.notes
    }

    /// In npusim's graph format, as `npusim convert` writes it.
    pub fn to_toml(&self) -> String {
        to_toml(&self.0.graph)
    }
}

impl Loaded {
    /// `document` is what was read of `opened`. It is an error if that holds no graph.
    pub fn new(model: Model, opened: &npusim_load::Model, mut document: Document) -> Result<Self, Error> {
        let (graph, placement) = opened.take_placed_graph(&mut document).map_err(Error::read)?;
        let has_idle_type = opened.types.kv_dtype.is_some() && graph.binding().is_none();
        let note =
            has_idle_type.then(|| "--kv-dtype changes nothing: this is no language model, so it has no cache".into());
        let (options, settings, warnings) =
            (opened.schedule_options(placement), model.settings(), document.warnings.clone());
        Ok(Self { model, graph, document, options, settings, notes: Vec::from_iter(note), warnings })
    }
}
