//! A model by bundled name or path, kept so that it can be read again at another size.

use std::path::Path;

use npusim_hw::{bundled_names, unalias};
use npusim_ir::Graph;
use npusim_ir::read::{Document, ReadError, ReadOptions, ReadResult, Source, nearest};
use npusim_models::MODELS;
use npusim_scheduler::Placement;

use crate::own_placement;

/// What describes the model in a Hugging Face folder.
const CONFIGURATION: &str = "config.json";

#[derive(Clone, Debug)]
pub struct Model {
    pub source: Source,
    pub options: ReadOptions,
}

impl Model {
    /// The file at `name` from `folder`, or else the bundled model of that name in any letter case.
    pub fn find(name: &str, folder: &Path, options: ReadOptions) -> ReadResult<Self> {
        let path = folder.join(name);
        let source = match MODELS.iter().find(|model| model.name.eq_ignore_ascii_case(name)) {
            Some(model) if !path.is_file() => return Ok(Self::bundled(model, options)),
            _ if path.join(CONFIGURATION).is_file() => Source::open(&path.join(CONFIGURATION))?,
            _ if path.is_dir() => {
                return Err(ReadError::new(format!("this folder has no {CONFIGURATION}"))
                    .remedy("give the path of the model's file in it, such as an .onnx or a .gguf")
                    .at(path.display()));
            }
            _ if path.exists() => Source::open(&path)?,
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
        Ok(Self { source, options })
    }

    pub fn bundled(model: &npusim_models::Model, options: ReadOptions) -> Self {
        Self { source: Source::from_bytes(model.name, model.text), options }
    }

    pub fn read(&self) -> ReadResult<Document> {
        self.source.read(&self.options)
    }

    /// The graph alone; an error if the file has none.
    pub fn graph(&self) -> ReadResult<Graph> {
        self.take_graph(&mut self.read()?)
    }

    /// The graph, with the placement that its file carries.
    pub(crate) fn placed_graph(&self) -> ReadResult<(Graph, Option<Placement>)> {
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
