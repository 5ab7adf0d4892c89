use npusim_ir::read::ReadOptions;
use npusim_ir::read::arguments::{parse_dtype, parse_input_shape, parse_phase, parse_stored_dtype, parse_tokens};
use npusim_load::Types;

use crate::Error;

/// The command line's model options. They are checked when the graph is loaded.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct GraphOptions {
    read: ReadOptions,
    dtype: Option<String>,
    weight_dtype: Option<String>,
    kv_dtype: Option<String>,
    phase: Option<String>,
    pub(crate) allows_stand_in: bool,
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

    /// With `decode`, a language model's step after its prompt is the frame. The default is `prefill`.
    pub fn phase(mut self, phase: &str) -> Self {
        self.phase = Some(phase.into());
        self
    }

    /// Takes a vendor's report that has no shapes for the bundled model with its nodes, and says so in
    /// [`Graph::notes`](crate::Graph::notes).
    pub fn allow_stand_in(mut self) -> Self {
        self.allows_stand_in = true;
        self
    }

    /// Holds each to what the command line takes.
    pub(crate) fn checked(&self) -> Result<(ReadOptions, Types), Error> {
        let check = || {
            let mut read = self.read.clone();
            read.input_shapes.iter().try_for_each(|(_, shape)| parse_input_shape(&shape.to_string()).map(drop))?;
            let counts = [read.text.prompt_tokens, read.text.new_tokens, read.text.batch];
            counts.iter().flatten().try_for_each(|count| parse_tokens(&count.to_string()).map(drop))?;
            read.text.phase = self.phase.as_deref().map(parse_phase).transpose()?;
            let stored = |dtype: &Option<String>| dtype.as_deref().map(parse_stored_dtype).transpose();
            let dtype = self.dtype.as_deref().map(parse_dtype).transpose()?;
            Ok((read, Types { dtype, weight_dtype: stored(&self.weight_dtype)?, kv_dtype: stored(&self.kv_dtype)? }))
        };
        check().map_err(|message: String| Error::request(message))
    }
}
