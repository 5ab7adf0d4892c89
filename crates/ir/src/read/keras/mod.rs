//! Keras models, as `.h5` or `.keras`, saved by Keras 2 or 3.

mod config;
mod container;
mod flatten;
mod functions;
mod layers;
mod spatial;
#[cfg(test)]
mod tests;
mod volume;

use std::collections::{HashMap, HashSet};

use bytes::Bytes;
use serde_json::Value;

use super::emit::{Emitter, unknown_after_resize};
use super::order::{Wiring, execution_order};
use super::{DeclaredInput, Dim, Document, ReadError, ReadOptions, ReadResult};
use crate::{AxisOrder, DType, Op, Shape, TensorId};
use config::cannot_size;
use container::{HDF5_SIGNATURE, ZIP_SIGNATURE, corrupt};
use flatten::{Call, CallKind, FlatModel};

pub(super) fn recognises(bytes: &Bytes) -> bool {
    bytes.starts_with(HDF5_SIGNATURE) || bytes.starts_with(ZIP_SIGNATURE)
}

pub(super) fn read(bytes: &Bytes, name: &str, options: &ReadOptions) -> ReadResult<Document> {
    let config = without_python_numbers(&container::model_config(bytes)?);
    let json: Value = serde_json::from_str(&config).map_err(|error| corrupt(format!("its description has {error}")))?;
    let model = FlatModel::new(&json)?;
    let wanted = options.outputs_or(|| as_strs(&model.outputs));
    let wiring: Vec<Wiring> =
        model.calls.iter().map(|call| Wiring::of(&call.name, &call.inputs, &call.outputs)).collect();
    let calls: Vec<&Call> = execution_order(&wiring, &wanted)?.into_iter().map(|index| &model.calls[index]).collect();

    let order = calls.iter().find_map(|call| spatial::axis_order(call.layer)).unwrap_or(AxisOrder::ChannelsLast);
    let (emit, read) = (Emitter::new(name, order), calls.iter().flat_map(|call| as_strs(&call.inputs)).collect());
    let mut import =
        Import { model: &model, order, emit, tensors: HashMap::new(), read, called: HashSet::new(), resized: false };
    import.add_inputs(&calls, options)?;
    for call in calls.into_iter().filter(|call| call.kind != CallKind::Input) {
        import.call(call).map_err(|error| error.at_node(&call.name, call.layer.class))?;
    }
    let outputs: Vec<TensorId> = wanted.iter().map(|name| import.tensors[name]).collect();
    import.emit.finish("Keras", &outputs)
}

fn as_strs(names: &[String]) -> Vec<&str> {
    names.iter().map(String::as_str).collect()
}

/// Python writes infinities and NaN into JSON, which has no such numbers.
fn without_python_numbers(config: &str) -> String {
    config.replace(": -Infinity", ": -1e308").replace(": Infinity", ": 1e308").replace(": NaN", ": null")
}

struct Import<'a> {
    model: &'a FlatModel<'a>,
    order: AxisOrder,
    emit: Emitter,
    tensors: HashMap<&'a str, TensorId>,
    /// The tensors that some layer reads.
    read: HashSet<&'a str>,
    /// The settings of the layers that have been called, by address.
    called: HashSet<*const Value>,
    /// Whether an input's size differs from the file's, so that the shapes it stores no longer hold.
    resized: bool,
}

impl<'a> Import<'a> {
    fn add_inputs(&mut self, calls: &[&'a Call], options: &ReadOptions) -> ReadResult<()> {
        let inputs = || calls.iter().filter(|call| call.kind == CallKind::Input);
        let dim = |size: &Value| size.as_u64().map_or(Dim::Unknown, Dim::Fixed);
        let declare = |call: &&Call| DeclaredInput {
            name: call.name.clone(),
            dims: self.model.shapes.get(&call.name).map(|shape| shape.iter().map(dim).collect()),
        };
        let declared: Vec<DeclaredInput> = inputs().map(declare).collect();
        let shapes = self.emit.size_inputs(&declared, options)?;
        for ((call, declared), shape) in inputs().zip(declared).zip(shapes) {
            let differs = |(dim, &size): (&Dim, &u64)| matches!(*dim, Dim::Fixed(stored) if stored != size);
            self.resized |= declared.dims.iter().flatten().zip(shape.iter()).any(differs);
            let id = self.emit.input(&call.name, &shape, call.layer.dtype().unwrap_or(DType::Fp32))?;
            self.tensors.insert(&call.name, id);
        }
        Ok(())
    }

    fn call(&mut self, call: &'a Call) -> ReadResult<()> {
        self.emit.begin(&call.name, call.layer.class, &call.outputs[0]);
        if call.kind == CallKind::Layer && !self.called.insert(call.layer.config) {
            self.emit.repeats_layer();
        }
        let find = |name: &String| {
            self.tensors.get(name.as_str()).copied().ok_or_else(|| corrupt(format!("no layer gives '{name}'")))
        };
        let inputs = call.inputs.iter().map(find).collect::<ReadResult<Vec<_>>>()?;
        let results = match (call.kind, &inputs[..]) {
            (_, []) => return Err(cannot_size("it has no input")),
            (CallKind::Layer, _) => self.layer(call, inputs)?,
            (CallKind::MergeSteps, &[sequence]) => vec![self.merge_steps(sequence)?],
            (CallKind::SplitSteps, &[each, sequence]) => {
                let (steps, each_dims) = (self.emit.dims(sequence), self.emit.dims(each));
                vec![self.emit.view_as(each, &[&steps[..2], each_dims.get(1..).unwrap_or_default()].concat())?]
            }
            _ => inputs,
        };
        if results.len() < call.outputs.len() {
            return Err(cannot_size(&format!(
                "{} of its results are used, but it has {}",
                call.outputs.len(),
                results.len()
            )));
        }
        for (name, id) in call.outputs.iter().zip(results) {
            self.emit.label(id, name, None);
            self.tensors.insert(name, id);
        }
        Ok(())
    }

    fn layer(&mut self, call: &Call, mut inputs: Vec<TensorId>) -> ReadResult<Vec<TensorId>> {
        let layer = call.layer;
        let results = if call.is_op() || matches!(layer.class, "TFOpLambda" | "SlicingOpLambda" | "TensorFlowOpLayer") {
            self.function(call, &inputs)?
        } else {
            // A layer casts what it is given to the type that it computes in.
            let dtype =
                layer.dtype().filter(|dtype| dtype.is_float() && !matches!(layer.class, "Embedding" | "Lambda"));
            if let Some(dtype) = dtype.filter(|&dtype| dtype != self.emit.tensor(inputs[0]).dtype) {
                inputs[0] = self.emit.add(Op::Convert(dtype), &[inputs[0]])?;
            }
            self.lower(call, &inputs)?
        };
        results.map_or_else(|| self.opaque(call, &inputs), Ok)
    }

    fn merge_steps(&mut self, sequence: TensorId) -> ReadResult<TensorId> {
        match &self.emit.dims(sequence)[..] {
            [batch, steps, rest @ ..] => self.emit.view_as(sequence, &[&[batch * steps], rest].concat()),
            dims => Err(cannot_size(&format!("its input {} has no steps", Shape::from(dims)))),
        }
    }

    /// Keras 3 stores the shape of each tensor that a layer reads, and a Lambda may declare its own.
    fn opaque(&mut self, call: &Call, inputs: &[TensorId]) -> ReadResult<Vec<TensorId>> {
        let batch = self.emit.dims(inputs[0]).first().copied().unwrap_or(1);
        let shape = |name: &String| -> Option<Vec<u64>> {
            let (leading, sizes) = match self.model.shapes.get(name) {
                Some(stored) => (stored.first()?.as_u64().unwrap_or(batch), &stored[1..]),
                None => (batch, call.layer.get("output_shape").as_array()?.as_slice()),
            };
            std::iter::once(Some(leading)).chain(sizes.iter().map(Value::as_u64)).collect()
        };
        let cut = || self.emit.cut(as_strs(&call.inputs).into_iter().zip(inputs.iter().copied()));
        let is_last = !call.outputs.iter().any(|name| self.read.contains(name.as_str()));
        let shapes = match call.outputs.iter().map(shape).collect::<Option<Vec<_>>>() {
            Some(_) if self.resized && !is_last => return Err(unknown_after_resize(&cut())),
            Some(shapes) => shapes,
            // No work depends on the last layer's size, and most Lambdas only scale their input.
            None if is_last || call.layer.class == "Lambda" => {
                let class = call.layer.class;
                self.emit
                    .warn(format!("the file does not give the shape of a {class}'s result, so its input's is assumed"));
                vec![self.emit.dims(inputs[0]); call.outputs.len()]
            }
            None => {
                let function = call.layer.get("function").as_str().into_iter();
                let at_function = |error: ReadError, name| error.at(format_args!("function '{name:.80}'"));
                return Err(function.fold(ReadError::unknown_operator(&cut()), at_function));
            }
        };
        self.emit.unknown(inputs, &shapes)
    }

    /// A call's tensors, and then its arrays of numbers.
    fn operands(&mut self, call: &Call, inputs: &[TensorId]) -> ReadResult<Vec<TensorId>> {
        let stored = config::constants(call.arguments).into_iter().map(|dims| self.emit.operand(&dims, inputs[0]));
        inputs.iter().copied().map(Ok).chain(stored).collect()
    }
}
