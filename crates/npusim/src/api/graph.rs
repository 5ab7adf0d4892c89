use std::path::Path;

use npusim_explore::arguments::{parse_dtype, parse_stored_dtype};
use npusim_explore::{Model, Options};
use npusim_ir::read::{ReadOptions, Source};

use crate::Error;

/// A network with every shape known. It holds no weights.
#[derive(Clone, Debug)]
pub struct Graph {
    pub(crate) graph: npusim_ir::Graph,
    pub(crate) options: Options,
    warnings: Vec<String>,
}

impl Graph {
    /// The model in a file, whose content tells its format, or else the bundled model of that name.
    pub fn load(name_or_path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::load_with(name_or_path, &GraphOptions::new())
    }

    /// As [`Graph::load`], with other sizes, outputs or type.
    pub fn load_with(name_or_path: impl AsRef<Path>, options: &GraphOptions) -> Result<Self, Error> {
        let name = name_or_path.as_ref().to_string_lossy();
        Self::read(&Model::find(&name, Path::new(""), options.read.clone()).map_err(Error::new)?, options)
    }

    /// The model in a file's content; `name` is for messages.
    pub fn from_bytes(name: &str, content: impl Into<Vec<u8>>, options: &GraphOptions) -> Result<Self, Error> {
        Self::read(&Model { source: Source::from_bytes(name, content.into()), options: options.read.clone() }, options)
    }

    fn read(model: &Model, options: &GraphOptions) -> Result<Self, Error> {
        let dtype = options.dtype.as_deref().map(parse_dtype).transpose().map_err(Error::new)?;
        let stored = |dtype: &Option<String>| dtype.as_deref().map(parse_stored_dtype).transpose().map_err(Error::new);
        let (weight_dtype, kv_dtype) = (stored(&options.weight_dtype)?, stored(&options.kv_dtype)?);
        let mut document = model.read().map_err(Error::new)?;
        let (graph, placement) = model.take_placed_graph(&mut document).map_err(Error::new)?;
        let options = Options { dtype, weight_dtype, kv_dtype, new_tokens: options.read.text.new_tokens, placement };
        Ok(Self { graph, options, warnings: document.warnings })
    }

    /// Multiply-accumulates of its convolutions and matrix products.
    pub fn macs(&self) -> u64 {
        self.graph.macs()
    }

    /// The number of its weights, biases and constants.
    pub fn parameters(&self) -> u64 {
        self.graph.parameters()
    }

    /// What the reader had to assume.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }
}

/// The command line's model options. They are checked when the graph is loaded.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct GraphOptions {
    read: ReadOptions,
    dtype: Option<String>,
    weight_dtype: Option<String>,
    kv_dtype: Option<String>,
}

impl GraphOptions {
    /// The model as its file has it.
    pub fn new() -> Self {
        Self::default()
    }

    /// The size of the first input, in the file's own axis order.
    pub fn input_shape(mut self, shape: &[u64]) -> Self {
        self.read.input_shapes.push((None, shape.into()));
        self
    }

    /// The size of the input of that name, in the file's own axis order.
    pub fn named_input_shape(mut self, name: &str, shape: &[u64]) -> Self {
        self.read.input_shapes.push((Some(name.into()), shape.into()));
        self
    }

    /// The size of a symbolic dimension.
    pub fn dim(mut self, name: &str, size: u64) -> Self {
        self.read.dims.push((name.into(), size));
        self
    }

    /// Cuts the graph at this tensor. Call it once for each output to keep.
    pub fn output(mut self, tensor: &str) -> Self {
        self.read.outputs.push(tensor.into());
        self
    }

    /// Simulates as if the model were converted to `int8`, `int16`, `bf16`, `fp16` or `fp32`.
    pub fn dtype(mut self, dtype: &str) -> Self {
        self.dtype = Some(dtype.into());
        self
    }

    /// Stores the weights alone as `int4`, `q4_0`, `q4_1`, `q8_0`, or any type that [`GraphOptions::dtype`] takes.
    pub fn weight_dtype(mut self, dtype: &str) -> Self {
        self.weight_dtype = Some(dtype.into());
        self
    }

    /// The same for a language model's keys and values.
    pub fn kv_dtype(mut self, dtype: &str) -> Self {
        self.kv_dtype = Some(dtype.into());
        self
    }

    /// The length of a language model's prompt, which is otherwise 512.
    pub fn prompt_tokens(mut self, tokens: u64) -> Self {
        self.read.text.prompt_tokens = Some(tokens);
        self
    }

    /// The length of its answer, for the time of that and its room in the cache.
    pub fn new_tokens(mut self, tokens: u64) -> Self {
        self.read.text.new_tokens = Some(tokens);
        self
    }

    /// The texts that go through it together.
    pub fn batch(mut self, texts: u64) -> Self {
        self.read.text.batch = Some(texts);
        self
    }
}
