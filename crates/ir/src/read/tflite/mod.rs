//! TensorFlow Lite (LiteRT) flatbuffers. Shapes are inferred from the inputs, so that a model can be resized.

mod builtins;
mod control;
mod custom;
mod flat;
mod fold;
mod host;
mod layers;
mod model;
mod operators;
#[cfg(test)]
mod tests;

use bytes::Bytes;
use foldhash::HashSet;

use super::emit::{Emitter, sizes};
use super::order::{Wiring, execution_order};
use super::{DeclaredInput, Dim, Document, ReadError, ReadOptions, ReadResult};
use crate::{AxisOrder, Shape, TensorId};
use flat::{Flatbuffer, corrupt};
use model::{FileTensor, Model, Operator, Subgraph};

pub(super) fn recognises(bytes: &Bytes) -> bool {
    bytes.get(4..8) == Some(b"TFL3")
}

pub(super) fn read(bytes: &Bytes, name: &str, options: &ReadOptions) -> ReadResult<Document> {
    let file = Flatbuffer::new(bytes);
    let model = Model::parse(&file)?;
    let main = &model.subgraphs[0];
    let written: HashSet<&usize> = main.operators.iter().flat_map(|operator| &operator.outputs).collect();
    // What a streaming model keeps for its next frame is a result too.
    let updates = main.operators.iter().filter(|operator| operator.kind == "ASSIGN_VARIABLE");
    let kept: Vec<usize> = updates.filter_map(|operator| operator.input(1)).collect();
    let wanted =
        options.outputs_or(|| main.names(main.outputs.iter().chain(&kept).filter(|index| written.contains(index))));
    let order = execution_order(&wiring(main), &wanted)?;

    let mut import = Import::new(&model, name, options)?;
    import.run(order.into_iter().map(|index| &main.operators[index]))?;
    let outputs = match &options.outputs[..] {
        [] => main.outputs.clone(),
        names => names.iter().filter_map(|name| main.tensors.iter().position(|tensor| tensor.name == *name)).collect(),
    };
    let outputs: Vec<TensorId> = outputs.into_iter().filter_map(|index| import.frame.known[index].id).collect();
    let mut document = import.emit.finish("TFLite", &outputs)?;
    document.facts.extend((!model.description.is_empty()).then(|| ("description".into(), model.description.clone())));
    Ok(document)
}

fn wiring<'a>(model: &'a Subgraph) -> Vec<Wiring<'a>> {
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
    frame: Frame<'a>,
    /// Whether an input's size differs from the file's, so that the shapes it stores no longer hold.
    resized: bool,
    /// The operators of other subgraphs that have been read.
    unrolled: usize,
    /// By subgraph.
    was_called: Vec<bool>,
}

/// One run of a subgraph.
struct Frame<'a> {
    graph: &'a Subgraph<'a>,
    /// By tensor.
    known: Vec<Known>,
    depth: usize,
    is_repeat: bool,
}

#[derive(Clone, Default)]
struct Known {
    /// Our tensor, once it is computed or used.
    id: Option<TensorId>,
    /// The result of shape arithmetic.
    values: Option<Vec<i64>>,
    /// A slice of nothing, which only a join can take.
    is_empty: bool,
}

impl<'a> Frame<'a> {
    fn new(graph: &'a Subgraph<'a>) -> Self {
        Self { graph, known: vec![Known::default(); graph.tensors.len()], depth: 0, is_repeat: false }
    }
}

impl Known {
    fn truth(&self) -> Option<bool> {
        Some(*self.values.as_ref()?.first()? != 0)
    }
}

impl<'a> Import<'a> {
    fn new(model: &'a Model<'a>, name: &str, options: &ReadOptions) -> ReadResult<Self> {
        let (emit, main) = (Emitter::new(name, AxisOrder::ChannelsLast), &model.subgraphs[0]);
        let was_called = vec![false; model.subgraphs.len()];
        let mut import = Self { model, emit, frame: Frame::new(main), resized: false, unrolled: 0, was_called };
        let declared: Vec<_> = main.inputs.iter().map(|&index| declared_input(&main.tensors[index])).collect();
        for (&index, shape) in main.inputs.iter().zip(import.emit.size_inputs(&declared, options)?) {
            let tensor = &main.tensors[index];
            import.resized |= sizes(&tensor.shape).ok().as_ref() != Some(&shape.0);
            import.frame.known[index].id = Some(import.emit.input(&tensor.name, &shape, tensor.dtype())?);
        }
        Ok(import)
    }

    fn run(&mut self, mut operators: impl Iterator<Item = &'a Operator<'a>>) -> ReadResult<()> {
        operators.try_for_each(|it| self.operator(it).map_err(|error| error.at_node(&it.name, &it.kind)))
    }

    fn operator(&mut self, operator: &'a Operator) -> ReadResult<()> {
        let (first, tensors) = (operator.outputs[0], &self.frame.graph.tensors);
        self.emit.begin(&operator.name, &operator.kind, &tensors[first].name);
        if self.frame.is_repeat {
            self.emit.repeats_layer();
        }
        if let Some(results) = self.control(operator)? {
            operator.outputs.iter().zip(results).for_each(|(&index, result)| self.frame.known[index] = result);
            return Ok(());
        }
        if let Some(values) = self.fold(operator)? {
            self.frame.known[first].values = Some(values);
            return Ok(());
        }
        if self.slices_nothing(operator)? {
            self.frame.known[first].is_empty = true;
            return Ok(());
        }
        let results = match self.lower(operator)? {
            Some(results) => results,
            None => self.hosted(operator)?,
        };
        if results.len() != operator.outputs.len() {
            return Err(corrupt(format!("the operator has {} outputs, not {}", results.len(), operator.outputs.len())));
        }
        for (&index, id) in operator.outputs.iter().zip(results) {
            let tensor = &tensors[index];
            self.emit.label(id, &tensor.name, Some(tensor.dtype()));
            self.frame.known[index].id = Some(id);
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

    /// Our tensor for the file's tensor `index`. What no operator computes is a constant.
    fn tensor(&mut self, index: usize) -> ReadResult<TensorId> {
        let (known, tensor) = (&self.frame.known[index], &self.frame.graph.tensors[index]);
        if let Some(id) = known.id {
            return Ok(id);
        }
        if known.is_empty {
            return Err(ReadError::new(format!("its input '{}' is an empty slice", tensor.name)));
        }
        let dims = match (&known.values, &tensor.shape[..]) {
            (Some(values), [_]) => vec![values.len() as u64],
            (_, stored) => sizes(stored)?,
        };
        let id = self.emit.constant(&tensor.name, &dims, tensor.dtype())?;
        Ok(*self.frame.known[index].id.insert(id))
    }

    /// All that is known of a tensor, to hand to another subgraph.
    fn known(&mut self, index: usize) -> ReadResult<Known> {
        match self.values(index) {
            Some(values) => Ok(Known { values: Some(values), ..Known::default() }),
            None => Ok(Known { id: Some(self.tensor(index)?), ..Known::default() }),
        }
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
