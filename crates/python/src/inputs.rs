//! Models and profiles.

use npusim::{GraphOptions, Report};
use pyo3::prelude::*;

use crate::error::{ReadError, raise};

#[pyclass(frozen, module = "npusim._native")]
pub struct Graph(pub npusim::Graph);

/// The attributes of `npusim._model.Options`.
#[derive(FromPyObject)]
struct Options {
    input_shapes: Vec<(Option<String>, Vec<u64>)>,
    dims: Vec<(String, u64)>,
    outputs: Vec<String>,
    dtype: Option<String>,
    weight_dtype: Option<String>,
    kv_dtype: Option<String>,
    phase: Option<String>,
    prompt_tokens: Option<u64>,
    new_tokens: Option<u64>,
    batch: Option<u64>,
    partition: Option<(String, Vec<u8>)>,
}

impl Options {
    fn for_graph(&self) -> GraphOptions {
        let shape = |options: GraphOptions, (name, shape): &(Option<String>, Vec<u64>)| match name {
            Some(name) => options.named_input_shape(name, shape),
            None => options.input_shape(shape),
        };
        let mut options = self.input_shapes.iter().fold(GraphOptions::new().allow_stand_in(), shape);
        options = self.dims.iter().fold(options, |options, (name, size)| options.dim(name, *size));
        options = self.outputs.iter().map(String::as_str).fold(options, GraphOptions::output);
        options = self.dtype.as_deref().into_iter().fold(options, GraphOptions::dtype);
        options = self.weight_dtype.as_deref().into_iter().fold(options, GraphOptions::weight_dtype);
        options = self.kv_dtype.as_deref().into_iter().fold(options, GraphOptions::kv_dtype);
        options = self.phase.as_deref().into_iter().fold(options, GraphOptions::phase);
        options = self.prompt_tokens.into_iter().fold(options, GraphOptions::prompt_tokens);
        options = self.new_tokens.into_iter().fold(options, GraphOptions::new_tokens);
        self.batch.into_iter().fold(options, GraphOptions::batch)
    }
}

#[pymethods]
impl Graph {
    /// Without `content`, `name` is a path or a bundled model's.
    #[new]
    fn new(py: Python<'_>, name: &str, content: Option<&[u8]>, options: Options) -> PyResult<Self> {
        let read = || {
            let graph = match content {
                Some(content) => npusim::Graph::from_bytes(name, content, &options.for_graph())?,
                None => npusim::Graph::load_with(name, &options.for_graph())?,
            };
            options
                .partition
                .into_iter()
                .try_fold(graph, |graph, (name, content)| graph.with_partitions(&name, content))
        };
        py.detach(read).map(Self).map_err(raise)
    }

    #[staticmethod]
    fn bundled() -> Vec<&'static str> {
        npusim::Graph::bundled().collect()
    }

    fn name(&self) -> &str {
        self.0.name()
    }

    fn macs(&self) -> u64 {
        self.0.macs()
    }

    fn parameters(&self) -> u64 {
        self.0.parameters()
    }

    fn remarks(&self) -> Vec<String> {
        [self.0.notes(), self.0.warnings()].concat()
    }

    fn to_toml(&self) -> String {
        self.0.to_toml()
    }
}

/// A graph file, from its tables as JSON.
#[pyfunction]
pub fn graph_toml(json: &str) -> PyResult<String> {
    let tables: serde_json::Value =
        serde_json::from_str(json).map_err(|cause| ReadError::new_err(cause.to_string()))?;
    toml::to_string(&tables).map_err(|cause| ReadError::new_err(format!("this is no graph: {cause}")))
}

#[pyclass(frozen, module = "npusim._native")]
pub struct Profile(pub npusim::Profile);

#[pymethods]
impl Profile {
    /// Without `toml`, `name` is a path or a bundled profile's.
    #[new]
    fn new(name: &str, toml: Option<&str>) -> PyResult<Self> {
        toml.map_or_else(|| npusim::Profile::load(name), |toml| npusim::Profile::parse(name, toml))
            .map(Self)
            .map_err(raise)
    }

    #[staticmethod]
    fn bundled() -> Vec<&'static str> {
        npusim::Profile::bundled().collect()
    }

    #[staticmethod]
    fn restore(snapshot: &[u8]) -> PyResult<Self> {
        npusim::Profile::restore(snapshot).map(Self).map_err(raise)
    }

    fn snapshot(&self) -> Vec<u8> {
        self.0.snapshot()
    }

    fn with_all(&self, py: Python<'_>, settings: Vec<(String, String)>) -> PyResult<Self> {
        py.detach(|| self.0.with_all(settings.iter().map(|(key, value)| (key.as_str(), value))))
            .map(Self)
            .map_err(raise)
    }

    fn name(&self) -> &str {
        self.0.name()
    }

    fn named(&self, name: &str) -> Self {
        Self(self.0.named(name))
    }

    fn to_toml(&self) -> String {
        self.0.to_toml()
    }

    fn accuracy(&self) -> String {
        self.0.accuracy()
    }

    fn notes(&self) -> Vec<String> {
        self.0.notes()
    }

    fn render(&self, format: &str) -> PyResult<String> {
        format.parse().and_then(|format| self.0.render(format)).map_err(raise)
    }
}
