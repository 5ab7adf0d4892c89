//! Keras models, as `.h5` or `.keras`, saved by Keras 2 or 3.

mod config;
mod container;
mod flatten;
mod functions;
mod layers;
mod spatial;
#[cfg(test)]
mod tests;

use std::collections::HashMap;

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
    let wanted = as_strs(if options.outputs.is_empty() { &model.outputs } else { &options.outputs });
    let wiring: Vec<Wiring> = (model.calls.iter())
        .map(|call| Wiring { name: &call.name, inputs: as_strs(&call.inputs), outputs: as_strs(&call.outputs) })
        .collect();
    let calls: Vec<&Call> = execution_order(&wiring, &wanted)?.into_iter().map(|index| &model.calls[index]).collect();

    let order = calls.iter().find_map(|call| spatial::axis_order(call.layer)).unwrap_or(AxisOrder::ChannelsLast);
    let mut import =
        Import { model: &model, order, emit: Emitter::new(name, order), tensors: HashMap::new(), resized: false };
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
        let shapes = options.resolve_inputs(&declared)?;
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
        let cut = as_strs(&call.inputs);
        let Some(shapes) = call.outputs.iter().map(shape).collect::<Option<Vec<_>>>() else {
            let function = call.layer.get("function").as_str().filter(|_| call.layer.class != "Lambda");
            let error = ReadError::unknown_operator(&cut);
            return Err(function
                .into_iter()
                .fold(error, |error, name| error.at(format_args!("function '{name:.80}'"))));
        };
        if self.resized {
            return Err(unknown_after_resize(&cut));
        }
        self.emit.opaque(inputs, &shapes)
    }
}
