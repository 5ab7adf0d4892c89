//! Unrolls sequential, functional and nested models into one list of layer calls over named tensors.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::config::{Layer, Reference, plain, references};
use super::container::corrupt;
use crate::limits::{MAX_NESTING, MAX_NODES};
use crate::read::{ReadError, ReadResult};

const MAX_PATH_BYTES: usize = 512;
/// JSON values in the unrolled model. A call is as slow to read as its settings are long.
const MAX_UNROLLED_VALUES: usize = 1 << 24;

pub(super) struct Call<'a> {
    pub name: String,
    pub kind: CallKind,
    pub layer: Layer<'a>,
    pub arguments: &'a Value,
    pub inputs: Vec<String>,
    pub outputs: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum CallKind {
    /// An input of the whole model, with a shape if its layer declares one.
    Input,
    Layer,
    /// Passes tensors into or out of a nested model.
    Alias,
    /// Before the layer that TimeDistributed wraps: steps become part of the batch.
    MergeSteps,
    /// After it. The second input is the tensor from before the merge.
    SplitSteps,
}

#[derive(Default)]
pub(super) struct FlatModel<'a> {
    pub calls: Vec<Call<'a>>,
    pub outputs: Vec<String>,
    /// The shapes that the file stores, by tensor.
    pub shapes: HashMap<String, &'a [Value]>,
    /// Calls, tensors and references so far. A shared model is unrolled at each use, so they can outgrow the file.
    size: usize,
    unrolled_values: usize,
}

/// Where in the nest a model is used.
struct Scope {
    prefix: String,
    depth: usize,
}

impl<'a> FlatModel<'a> {
    pub fn new(json: &'a Value) -> ReadResult<Self> {
        let (mut flat, model) = (Self::default(), Layer::new(json));
        let Some(layers) = model.layers() else {
            return Err(ReadError::new(format!(
                "the model '{:.80}' is defined by code, so the file lists no layers",
                model.class
            ))
            .remedy("supply it as TFLite or ONNX, or rebuild it as a Sequential or functional model"));
        };
        let mut inputs = None;
        if is_sequential(model) {
            let mut first = Layer::new(layers.first().ok_or_else(|| corrupt("its model has no layers"))?);
            let name = if first.class == "InputLayer" { first.get("name").as_str() } else { None }.unwrap_or("input");
            while let Some(inner) = first.layers().and_then(<[_]>::first) {
                first = Layer::new(inner);
            }
            let built = [model.get("build_input_shape"), plain(&json["build_config"]["input_shape"])];
            let shape = first.input_shape().or_else(|| built.into_iter().find_map(Value::as_array).map(Vec::as_slice));
            flat.input(name.into(), first, shape)?;
            inputs = Some(vec![name.into()]);
        }
        flat.outputs = flat.model(model, &Scope { prefix: String::new(), depth: 0 }, inputs)?;
        Ok(flat)
    }

    /// Returns the model's outputs. Without `inputs`, its input layers are those of the whole graph.
    fn model(&mut self, model: Layer<'a>, scope: &Scope, inputs: Option<Vec<String>>) -> ReadResult<Vec<String>> {
        let layers = model.layers().unwrap_or_default();
        self.grow(layers.len())?;
        if !is_sequential(model) {
            return self.functional(model, scope, inputs);
        }
        let mut tensors = inputs.unwrap_or_default();
        for (place, json) in layers.iter().enumerate().filter(|(_, json)| json["class_name"] != "InputLayer") {
            let layer = Layer::new(json);
            let name =
                scope.path(&layer.get("name").as_str().map_or_else(|| format!("layer_{place}"), String::from))?;
            // A layer keeps the shape that it was built for, which is that of the result before it.
            if let ([before], Some(shape)) = (&tensors[..], plain(&json["build_config"]["input_shape"]).as_array()) {
                self.shapes.entry(before.clone()).or_insert(shape);
            }
            let call = Call::new(name.clone(), CallKind::Layer, layer, tensors, vec![name.clone()]);
            self.call(call, scope.depth)?;
            tensors = vec![name];
        }
        Ok(tensors)
    }

    fn functional(&mut self, model: Layer<'a>, scope: &Scope, inputs: Option<Vec<String>>) -> ReadResult<Vec<String>> {
        let layers = model.layers().unwrap_or_default();
        let uses = Uses::new(model);
        self.grow(uses.references)?;
        let mut given = HashMap::new();
        if let Some(inputs) = inputs {
            given.extend(references(model.get("input_layers")).iter().map(|input| input.layer).zip(inputs));
        }
        for json in layers {
            let (layer, name) = (Layer::new(json), layer_name(json));
            if layer.class == "InputLayer" {
                let path = scope.path(name)?;
                match given.remove(name) {
                    Some(outer) => {
                        self.push(Call::new(path.clone(), CallKind::Alias, layer, vec![outer], vec![path]))?
                    }
                    None => self.input(path, layer, layer.input_shape())?,
                }
                continue;
            }
            for (call, arguments) in (0..).zip(json["inbound_nodes"].as_array().into_iter().flatten()) {
                let inputs = self.tensors(arguments, scope, &uses)?;
                let last_output = uses.last_output.get(name).copied().unwrap_or(0);
                self.grow(usize::try_from(last_output).unwrap_or(usize::MAX))?;
                let outputs =
                    (0..=last_output).map(|output| scope.tensor(name, call, output)).collect::<ReadResult<_>>()?;
                let call = Call::new(scope.tensor(name, call, 0)?, CallKind::Layer, layer, inputs, outputs);
                self.call(Call { arguments, ..call }, scope.depth)?;
            }
        }
        self.tensors(model.get("output_layers"), scope, &uses)
    }

    fn tensors(&mut self, arguments: &'a Value, scope: &Scope, uses: &Uses) -> ReadResult<Vec<String>> {
        let name = |Reference { layer, call, output, shape }| {
            let name = scope.tensor(layer, call - u64::from(uses.counted_from_one.contains(layer)), output)?;
            self.shapes.extend(shape.map(|shape| (name.clone(), shape)));
            Ok(name)
        };
        references(arguments).into_iter().map(name).collect()
    }

    /// Adds a call, or what is inside it if it is of a model or a wrapper.
    fn call(&mut self, mut call: Call<'a>, depth: usize) -> ReadResult<()> {
        if depth > MAX_NESTING {
            return Err(ReadError::new(format!("models are nested deeper than the limit of {MAX_NESTING}")));
        }
        let (layer, name) = (call.layer, call.name.clone());
        self.unrolled_values += count_values(layer.config) + count_values(call.arguments);
        if self.unrolled_values > MAX_UNROLLED_VALUES {
            return Err(ReadError::new(format!(
                "the model unrolls to more than the limit of {MAX_UNROLLED_VALUES} settings"
            )));
        }
        match layer.class {
            _ if layer.layers().is_some() => {
                let scope = Scope { prefix: format!("{name}/"), depth: depth + 1 };
                let results = self.model(layer, &scope, Some(call.inputs))?;
                self.push(Call::new(name, CallKind::Alias, layer, results, call.outputs))
            }
            // These wrappers leave the layer's work as it is.
            "QuantizeWrapper"
            | "QuantizeWrapperV2"
            | "PruneLowMagnitude"
            | "ClusterWeights"
            | "SpectralNormalization" => self.call(Call { layer: layer.inner(), ..call }, depth + 1),
            "TimeDistributed" if layer.inner().class == "Dense" => self.push(Call { layer: layer.inner(), ..call }),
            "TimeDistributed" => {
                call.inputs.truncate(1);
                let (merged, each) = (format!("{name}/steps"), format!("{name}/each"));
                self.push(Call::new(
                    name.clone(),
                    CallKind::MergeSteps,
                    layer,
                    call.inputs.clone(),
                    vec![merged.clone()],
                ))?;
                self.call(
                    Call::new(name.clone(), CallKind::Layer, layer.inner(), vec![merged], vec![each.clone()]),
                    depth + 1,
                )?;
                self.push(Call::new(
                    name,
                    CallKind::SplitSteps,
                    layer,
                    [vec![each], call.inputs].concat(),
                    call.outputs,
                ))
            }
            _ => self.push(call),
        }
    }

    fn input(&mut self, name: String, layer: Layer<'a>, shape: Option<&'a [Value]>) -> ReadResult<()> {
        self.shapes.extend(shape.map(|shape| (name.clone(), shape)));
        self.push(Call::new(name.clone(), CallKind::Input, layer, Vec::new(), vec![name]))
    }

    fn push(&mut self, call: Call<'a>) -> ReadResult<()> {
        self.calls.push(call);
        self.grow(1)
    }

    fn grow(&mut self, items: usize) -> ReadResult<()> {
        self.size = self.size.saturating_add(items);
        if self.size > MAX_NODES {
            return Err(ReadError::new(format!(
                "the model unrolls to more than the limit of {MAX_NODES} layers and tensors"
            )));
        }
        Ok(())
    }
}

impl<'a> Call<'a> {
    /// Whether it calls a function of `keras.ops`. Several share a layer's name, but only layers are trainable or not.
    pub fn is_op(&self) -> bool {
        self.arguments.is_object() && self.layer.get("name").is_string() && self.layer.get("trainable").is_null()
    }

    fn new(name: String, kind: CallKind, layer: Layer<'a>, inputs: Vec<String>, outputs: Vec<String>) -> Self {
        Self { name, kind, layer, arguments: &Value::Null, inputs, outputs }
    }
}

impl Scope {
    fn path(&self, name: &str) -> ReadResult<String> {
        if self.prefix.len() + name.len() > MAX_PATH_BYTES {
            return Err(ReadError::new(format!(
                "the name '{name:.60}' is longer than the limit of {MAX_PATH_BYTES} bytes"
            )));
        }
        Ok(format!("{}{name}", self.prefix))
    }

    /// `layer`, `layer@1` for its second call, `layer:1` for its second output.
    fn tensor(&self, layer: &str, call: u64, output: u64) -> ReadResult<String> {
        let suffix = |mark: char, index: u64| if index == 0 { String::new() } else { format!("{mark}{index}") };
        Ok(self.path(layer)? + &suffix('@', call) + &suffix(':', output))
    }
}

/// What the references within one functional model tell about its layers.
struct Uses<'a> {
    references: usize,
    last_output: HashMap<&'a str, u64>,
    /// Nested models whose own construction counts as call 0. Whether it does depends on the version of Keras.
    counted_from_one: HashSet<&'a str>,
}

impl<'a> Uses<'a> {
    fn new(model: Layer<'a>) -> Self {
        let layers = model.layers().unwrap_or_default();
        let nested = layers.iter().filter(|json| Layer::new(json).layers().is_some());
        let mut uses =
            Self { references: 0, last_output: HashMap::new(), counted_from_one: nested.map(layer_name).collect() };
        let arguments = layers.iter().map(|json| &json["inbound_nodes"]).chain([model.get("output_layers")]);
        for reference in arguments.flat_map(references) {
            uses.references += 1;
            let last = uses.last_output.entry(reference.layer).or_default();
            *last = reference.output.max(*last);
            if reference.call == 0 {
                uses.counted_from_one.remove(reference.layer);
            }
        }
        uses
    }
}

fn count_values(json: &Value) -> usize {
    1 + match json {
        Value::Array(items) => items.iter().map(count_values).sum(),
        Value::Object(fields) => fields.values().map(count_values).sum(),
        _ => 0,
    }
}

fn is_sequential(model: Layer) -> bool {
    model.get("output_layers").is_null()
}

fn layer_name(json: &Value) -> &str {
    json["name"].as_str().or_else(|| json["config"]["name"].as_str()).unwrap_or_default()
}
