//! TensorFlow Lite (LiteRT) flatbuffers. Shapes are inferred from the inputs, so that a model can be resized.

mod builtins;
mod flat;
mod fold;
mod layers;
mod model;
mod operators;
#[cfg(test)]
mod tests;

use bytes::Bytes;
use foldhash::HashSet;

use super::emit::{Emitter, sizes, unknown_after_resize};
use super::order::{Wiring, execution_order};
use super::{DeclaredInput, Dim, Document, ReadError, ReadOptions, ReadResult};
use crate::{AxisOrder, Shape, TensorId};
use flat::{Flatbuffer, corrupt};
use model::{FileTensor, Model, Operator};

pub(super) fn recognises(bytes: &Bytes) -> bool {
    bytes.get(4..8) == Some(b"TFL3")
}

pub(super) fn read(bytes: &Bytes, name: &str, options: &ReadOptions) -> ReadResult<Document> {
    let file = Flatbuffer::new(bytes);
    let model = Model::parse(&file)?;
    let written: HashSet<&usize> = model.operators.iter().flat_map(|operator| &operator.outputs).collect();
    let wanted = match &options.outputs[..] {
        [] => model.names(model.outputs.iter().filter(|index| written.contains(index))),
        names => names.iter().map(String::as_str).collect(),
    };
    let order = execution_order(&wiring(&model), &wanted)?;

    let mut import = Import::new(&model, name, options)?;
    for operator in order.into_iter().map(|index| &model.operators[index]) {
        import.operator(operator).map_err(|error| error.at_node(&operator.name, &operator.kind))?;
    }
    let outputs = match &options.outputs[..] {
        [] => model.outputs.clone(),
        names => names.iter().filter_map(|name| model.tensors.iter().position(|tensor| tensor.name == *name)).collect(),
    };
    let outputs: Vec<TensorId> = outputs.into_iter().filter_map(|index| import.ids[index]).collect();
    let mut document = import.emit.finish("TFLite", &outputs)?;
    if model.operators.iter().any(|operator| operator.kind == "ASSIGN_VARIABLE") {
        document.warnings.push("work that only updates variables for the next inference is left out".into());
    }
    document.facts.extend((!model.description.is_empty()).then(|| ("description".into(), model.description.clone())));
    Ok(document)
}

fn wiring<'a>(model: &'a Model) -> Vec<Wiring<'a>> {
    let wire = |operator: &'a Operator| Wiring {
        name: &operator.name,
        inputs: model.names(operator.inputs.iter().flatten()),
        outputs: model.names(&operator.outputs),
    };
    model.operators.iter().map(wire).collect()
}

fn declared_input(tensor: &FileTensor) -> DeclaredInput {
    // An open size is stored as 1, unless the converter was given an example.
    let dim = |(axis, &size): (usize, &i64)| match size {
        ..=0 => Dim::Unknown,
        1 if tensor.signature.get(axis) == Some(&-1) => Dim::Unknown,
        _ => Dim::Fixed(size as u64),
    };
    let dims = tensor.shape.iter().enumerate().map(dim);
    DeclaredInput { name: tensor.name.clone(), dims: (tensor.has_rank || dims.len() > 0).then(|| dims.collect()) }
}

struct Import<'a> {
    model: &'a Model<'a>,
    emit: Emitter,
    /// Our tensor for each of the file's, once it is computed or used.
    ids: Vec<Option<TensorId>>,
    /// The results of shape arithmetic.
    folded: Vec<Option<Vec<i64>>>,
    /// Whether an input's size differs from the file's, so that the shapes it stores no longer hold.
    resized: bool,
}

impl<'a> Import<'a> {
    fn new(model: &'a Model<'a>, name: &str, options: &ReadOptions) -> ReadResult<Self> {
        let (emit, count) = (Emitter::new(name, AxisOrder::ChannelsLast), model.tensors.len());
        let mut import = Self { model, emit, ids: vec![None; count], folded: vec![None; count], resized: false };
        let declared: Vec<_> = model.inputs.iter().map(|&index| declared_input(&model.tensors[index])).collect();
        for (&index, shape) in model.inputs.iter().zip(options.resolve_inputs(&declared)?) {
            let tensor = &model.tensors[index];
            import.resized |= sizes(&tensor.shape).ok().as_ref() != Some(&shape.0);
            import.ids[index] = Some(import.emit.input(&tensor.name, &shape, tensor.dtype())?);
        }
        Ok(import)
    }

    fn operator(&mut self, operator: &Operator) -> ReadResult<()> {
        let first = operator.outputs[0];
        self.emit.begin(&operator.name, &operator.kind, &self.model.tensors[first].name);
        if let Some(values) = self.fold(operator)? {
            self.folded[first] = Some(values);
            return Ok(());
        }
        let results = match self.lower(operator)? {
            Some(results) => results,
            None => self.opaque(operator)?,
        };
        if results.len() != operator.outputs.len() {
            return Err(corrupt(format!("the operator has {} outputs, not {}", results.len(), operator.outputs.len())));
        }
        for (&index, id) in operator.outputs.iter().zip(results) {
            let tensor = &self.model.tensors[index];
            self.emit.label(id, &tensor.name, Some(tensor.dtype()));
            self.ids[index] = Some(id);
            self.compare_with_stored(id, tensor);
        }
        Ok(())
    }

    fn compare_with_stored(&mut self, id: TensorId, tensor: &FileTensor) {
        let fixed = !self.resized && !tensor.shape.is_empty() && !tensor.signature.contains(&-1);
        let (ours, Ok(stored)) = (Shape(self.emit.dims(id)), sizes(&tensor.shape)) else { return };
        if fixed && ours.0 != stored {
            self.emit.warn(format!("the file stores the shape {}, but the operator gives {ours}", Shape(stored)));
        }
    }

    fn opaque(&mut self, operator: &Operator) -> ReadResult<Vec<TensorId>> {
        let inputs = self.all_inputs(operator)?;
        let outputs = || operator.outputs.iter().map(|&index| &self.model.tensors[index]);
        let computed =
            operator.inputs.iter().flatten().zip(&inputs).filter(|(_, id)| !self.emit.tensor(**id).is_constant());
        let cut = self.model.names(computed.map(|(index, _)| index));
        // Converters leave the few detections of the post-process without shapes; they count as one value each.
        if operator.kind != "TFLite_Detection_PostProcess" {
            if outputs().all(|tensor| tensor.shape.is_empty() && !tensor.has_rank) {
                return Err(ReadError::unknown_operator(&cut));
            }
            if self.resized && !cut.is_empty() {
                return Err(unknown_after_resize(&cut));
            }
        }
        if outputs().any(|tensor| tensor.signature.iter().skip(1).any(|&size| size == -1)) {
            self.emit.warn(format!("the size of {}'s result is open; the smallest is assumed", operator.kind));
        }
        let shapes = outputs().map(|tensor| tensor.shape.iter().map(|&size| size.max(1) as u64).collect());
        self.emit.opaque(&inputs, &shapes.collect::<Vec<_>>())
    }

    /// Our tensor for the file's tensor `index`. What no operator computes is a constant.
    fn tensor(&mut self, index: usize) -> ReadResult<TensorId> {
        if let Some(id) = self.ids[index] {
            return Ok(id);
        }
        let tensor = &self.model.tensors[index];
        let id = self.emit.constant(&tensor.name, &sizes(&tensor.shape)?, tensor.dtype())?;
        Ok(*self.ids[index].insert(id))
    }

    fn input(&mut self, operator: &Operator, place: usize) -> ReadResult<TensorId> {
        self.tensor(operator.input(place).ok_or_else(|| corrupt(format!("input {place} is missing")))?)
    }

    fn all_inputs(&mut self, operator: &Operator) -> ReadResult<Vec<TensorId>> {
        operator.inputs.iter().flatten().map(|&index| self.tensor(index)).collect()
    }
}

impl Operator<'_> {
    fn input(&self, place: usize) -> Option<usize> {
        self.inputs.get(place).copied().flatten()
    }
}
