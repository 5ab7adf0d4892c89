//! A model by bundled name or path, kept so that it can be read again at another size.

use std::path::Path;

use npusim_hw::{bundled_names, unalias};
use npusim_ir::names::nearest;
use npusim_ir::read::{Document, ReadError, ReadOptions, ReadResult, Source};
use npusim_ir::{DType, Graph};
use npusim_models::MODELS;
use npusim_platform::files;
use npusim_scheduler::{Options, Placement};

use crate::own_placement;

/// What describes the model in a Hugging Face folder.
const CONFIGURATION: &str = "config.json";

#[derive(Clone, Debug)]
pub struct Model {
    pub source: Source,
    pub options: ReadOptions,
    pub types: Types,
}

/// The types to simulate a model in, where they are not its own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Types {
    pub dtype: Option<DType>,
    pub weight_dtype: Option<DType>,
    pub kv_dtype: Option<DType>,
}

impl Model {
    pub fn new(source: Source, options: ReadOptions) -> Self {
        Self { source, options, types: Types::default() }
    }

    /// What the scheduler must know of it.
    pub fn schedule_options(&self, placement: Option<Placement>) -> Options {
        let Types { dtype, weight_dtype, kv_dtype } = self.types;
        Options { dtype, weight_dtype, kv_dtype, new_tokens: self.options.text.new_tokens, placement }
    }

    /// The file at `name` from `folder`, or else the bundled model of that name in any letter case.
    pub fn find(name: &str, folder: &Path, options: ReadOptions) -> ReadResult<Self> {
        let path = folder.join(name);
        let source = match MODELS.iter().find(|model| model.name.eq_ignore_ascii_case(name)) {
            Some(model) if !files::is_file(&path) => return Ok(Self::bundled(model, options)),
            _ if files::is_file(&path.join(CONFIGURATION)) => Source::open(&path.join(CONFIGURATION))?,
            _ if files::is_dir(&path) => {
                return Err(ReadError::new(format!("this folder has no {CONFIGURATION}"))
                    .remedy("give the path of the model's file in it, such as an .onnx or a .gguf")
                    .at(path.display()));
            }
            _ if files::exists(&path) => Source::open(&path)?,
            _ if bundled_names().any(|profile| profile == unalias(&name.to_lowercase())) => {
                return Err(ReadError::new("this is a profile, not a model")
                    .remedy(format!("give it as --profile {name}"))
                    .at(name));
            }
            _ => {
                let guess = nearest(name, MODELS.iter().map(|model| model.name)).unwrap_or_default();
                return Err(ReadError::new("there is no such file or bundled model")
                    .remedy(format!("check the path; the nearest bundled model is '{guess}' (see `npusim models`)"))
                    .at(path.display()));
            }
        };
        Ok(Self::new(source, options))
    }

    pub fn bundled(model: &npusim_models::Model, options: ReadOptions) -> Self {
        Self::new(Source::from_bytes(model.name, model.text), options)
    }

    pub fn read(&self) -> ReadResult<Document> {
        self.source.read(&self.options)
    }

    /// The graph alone; an error if the file has none.
    pub fn graph(&self) -> ReadResult<Graph> {
        self.take_graph(&mut self.read()?)
    }

    /// The graph, with the placement that its file carries.
    pub fn placed_graph(&self) -> ReadResult<(Graph, Option<Placement>)> {
        self.take_placed_graph(&mut self.read()?)
    }

    /// Takes the graph out of what was read from this model, and matches the file's own placement to it.
    pub fn take_placed_graph(&self, document: &mut Document) -> ReadResult<(Graph, Option<Placement>)> {
        let graph = self.take_graph(document)?;
        let placement = document.placement.as_ref().map(|file| own_placement(&graph, file));
        Ok((graph, placement))
    }

    fn take_graph(&self, document: &mut Document) -> ReadResult<Graph> {
        let format = document.format;
        if document.graph.as_ref().is_some_and(|graph| graph.inputs().is_empty()) {
            return Err(ReadError::no_work().at(&self.source.name));
        }
        document.graph.take().ok_or_else(|| {
            ReadError::new(format!("this {format} holds no layer shapes, so it cannot be simulated"))
                .remedy("give the model that it was made from")
                .at(&self.source.name)
        })
    }
}
