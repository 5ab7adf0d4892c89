use serde::Serialize;
use toml::{Table, Value};

use crate::{Error, Graph, GraphOptions};

/// A network written in code, with the operators and keys of npusim's graph format. Maps are NCHW.
///
/// ```
/// use npusim::{GraphBuilder, GraphOptions, Layer};
///
/// let mut net = GraphBuilder::new("block");
/// let image = net.input("image", &[1, 16, 32, 32], "int8");
/// let wide = net.add(Layer::new("conv").with("channels", 64).with("kernel", 3).with("activation", "relu"), &[&image]);
/// let narrow = net.add(Layer::new("conv").with("channels", 16), &[&wide]);
/// net.add(Layer::new("add"), &[&image, &narrow]);
/// let graph = net.build(&GraphOptions::new())?;
/// assert_eq!(graph.macs(), 32 * 32 * (16 * 9 * 64 + 64 * 16));
/// # Ok::<(), npusim::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct GraphBuilder {
    name: String,
    inputs: Vec<Layer>,
    constants: Vec<Layer>,
    nodes: Vec<Layer>,
    outputs: Vec<String>,
}

/// An operator with its keys. Mistakes in it show when the graph is built.
#[derive(Clone, Debug)]
#[must_use]
pub struct Layer(Result<Table, Error>);

/// An input, a constant, or the result of a layer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tensor(String);

impl Tensor {
    /// The tensor of that name, such as one of several that a layer's `out` lists.
    pub fn named(name: &str) -> Self {
        Self(name.into())
    }
}

impl Layer {
    /// Such as `conv`, `depthwise`, `dense`, `max_pool` or `add`.
    pub fn new(op: &str) -> Self {
        Self(Ok(Table::new())).with("op", op)
    }

    /// Sets a key to a number, a text, a flag or a list of these.
    pub fn with(self, key: &str, value: impl Serialize) -> Self {
        Self(self.0.and_then(|mut table| {
            table.insert(
                key.into(),
                Value::try_from(value).map_err(|cause| Error::request(format!("`{key}`: {cause}")))?,
            );
            Ok(table)
        }))
    }

    /// The text under a key, or the first of a list.
    fn text(&self, key: &str) -> Option<String> {
        let value = self.0.as_ref().ok()?.get(key)?;
        value.get(0).unwrap_or(value).as_str().map(Into::into)
    }

    fn stored(name: &str, shape: &[u64], dtype: &str) -> Self {
        Self(Ok(Table::new())).with("name", name).with("shape", shape).with("dtype", dtype)
    }
}

impl GraphBuilder {
    /// `name` is for reports and messages.
    pub fn new(name: &str) -> Self {
        Self { name: name.into(), inputs: Vec::new(), constants: Vec::new(), nodes: Vec::new(), outputs: Vec::new() }
    }

    /// `dtype` is `int8`, `int16`, `int32`, `bf16`, `fp16` or `fp32`.
    pub fn input(&mut self, name: &str, shape: &[u64], dtype: &str) -> Tensor {
        self.inputs.push(Layer::stored(name, shape, dtype));
        Tensor::named(name)
    }

    /// A stored operand. The weights of layers need none.
    pub fn constant(&mut self, name: &str, shape: &[u64], dtype: &str) -> Tensor {
        self.constants.push(Layer::stored(name, shape, dtype));
        Tensor::named(name)
    }

    /// Adds a layer that reads these tensors, and returns its first result.
    pub fn add(&mut self, layer: Layer, inputs: &[&Tensor]) -> Tensor {
        let numbered = || format!("{}_{}", layer.text("op").unwrap_or_default(), self.nodes.len());
        let name = layer.text("name").unwrap_or_else(numbered);
        let result = layer.text("out").unwrap_or_else(|| name.clone());
        self.nodes.push(layer.with("name", name).with("in", Vec::from_iter(inputs.iter().map(|tensor| &tensor.0))));
        Tensor(result)
    }

    /// Makes a tensor an output. Without any, the outputs are the tensors that nothing reads.
    pub fn output(&mut self, tensor: &Tensor) {
        self.outputs.push(tensor.0.clone());
    }

    /// Works out every shape.
    pub fn build(&self, options: &GraphOptions) -> Result<Graph, Error> {
        let mut text = String::from("format = 1\n");
        for (key, entries) in [("inputs", &self.inputs), ("constants", &self.constants), ("nodes", &self.nodes)] {
            let lines = entries.iter().map(|entry| Ok(format!("{},\n", Value::Table(entry.0.clone()?))));
            text += &format!("{key} = [\n{}]\n", lines.collect::<Result<String, Error>>()?);
        }
        if !self.outputs.is_empty() {
            text += &format!("outputs = {}\n", Value::from(self.outputs.clone()));
        }
        Graph::from_bytes(&self.name, text, options)
    }
}
