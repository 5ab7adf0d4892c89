//! What lowering one ONNX node needs: its operands and attributes, and a way to emit canonical nodes.

use std::rc::Rc;

use super::constant::{Constant, TRUNCATED_MOD, fold};
use super::importer::{Importer, Value, in_turn};
use super::proto;
use crate::infer::output_shapes;
use crate::limits::MAX_RANK;
use crate::read::{ReadError, ReadResult};
use crate::{DType, NodeSpec, Op, Origin, Shape, ShapeError, WeightSample};

pub enum Failure {
    /// Valid ONNX that has no canonical form, with the reason if the operator itself is known.
    Unsupported(Option<String>),
    Invalid(ReadError),
}

pub type Lowered<T> = Result<T, Failure>;

impl From<ShapeError> for Failure {
    fn from(error: ShapeError) -> Self {
        Self::Invalid(error.into())
    }
}

impl From<ReadError> for Failure {
    fn from(error: ReadError) -> Self {
        Self::Invalid(error)
    }
}

pub fn invalid<T>(cause: impl std::fmt::Display) -> Lowered<T> {
    Err(Failure::Invalid(ReadError::new(cause)))
}

pub fn unsupported<T>(reason: impl Into<String>) -> Lowered<T> {
    Err(Failure::Unsupported(Some(reason.into())))
}

pub struct Lowering<'i, 'a> {
    pub importer: &'i mut Importer<'a>,
    pub node: &'a proto::Node,
    /// The plain operator: a quantised form is lowered as its float one.
    pub op_type: &'a str,
    pub operands: Vec<Option<Value<'a>>>,
    /// Of the weights that were last asked for.
    weight_dtype: Option<DType>,
    sample: WeightSample,
    /// Nodes emitted so far under names of their own.
    extras: usize,
    name_taken: bool,
    /// How often the node has been lowered before, in a loop.
    turn: usize,
}

/// Lowers a node, or keeps it as it is if it has no canonical form.
pub fn add_node<'a>(importer: &mut Importer<'a>, node: &'a proto::Node) -> ReadResult<()> {
    let operands = node.inputs.iter().map(|name| importer.look_up(name)).collect::<ReadResult<Vec<_>>>()?;
    let (known_tensors, turn) = (importer.builder.graph().tensors().len(), importer.visit(node));
    let results = match Lowering::new(importer, node, operands.clone(), turn).lower() {
        Ok(results) => results,
        Err(Failure::Invalid(error)) => return Err(error),
        Err(Failure::Unsupported(reason)) => Lowering::new(importer, node, operands, turn).unknown(reason)?,
    };
    importer.define(node, results, known_tensors, turn);
    Ok(())
}

impl<'i, 'a> Lowering<'i, 'a> {
    fn new(
        importer: &'i mut Importer<'a>,
        node: &'a proto::Node,
        operands: Vec<Option<Value<'a>>>,
        turn: usize,
    ) -> Self {
        Self {
            importer,
            node,
            op_type: &node.op_type,
            operands,
            weight_dtype: None,
            sample: WeightSample::default(),
            extras: 0,
            name_taken: false,
            turn,
        }
    }

    pub fn optional(&self, position: usize) -> Option<Value<'a>> {
        self.operands.get(position).cloned().flatten()
    }

    pub fn operand(&self, position: usize) -> Lowered<Value<'a>> {
        self.optional(position).map_or_else(|| invalid(format!("its input {} is missing", position + 1)), Ok)
    }

    pub fn present(&self) -> Vec<Value<'a>> {
        self.operands.iter().flatten().cloned().collect()
    }

    pub fn constant(&self, position: usize) -> Option<&Constant> {
        match self.operands.get(position)? {
            Some(Value::Constant(_, constant)) => Some(constant),
            _ => None,
        }
    }

    pub fn shape(&self, value: &Value<'a>) -> Shape {
        match value {
            Value::Tensor(id) => self.importer.builder.shape(*id).clone(),
            Value::Constant(_, constant) => constant.shape.clone(),
            Value::Sequence(_) => Shape::default(),
        }
    }

    pub fn dtype(&self, value: &Value<'a>) -> DType {
        match value {
            Value::Tensor(id) => self.importer.builder.graph().tensor(*id).dtype,
            Value::Constant(_, constant) => constant.dtype,
            Value::Sequence(_) => DType::Fp32,
        }
    }

    /// The shape of the weights at `position`. Their type goes to the next node that is emitted.
    pub fn weights(&mut self, position: usize) -> Lowered<Shape> {
        let weights = self.operand(position)?;
        self.take_weights(&weights);
        Ok(self.shape(&weights))
    }

    pub fn take_weights(&mut self, weights: &Value<'a>) {
        self.weight_dtype = Some(self.dtype(weights));
        match weights {
            Value::Constant(_, constant) => self.sample = constant.sample,
            _ => self.warn("weights that are not in the file are counted as stored".into()),
        }
    }

    pub fn warn(&mut self, warning: String) {
        self.importer.warnings.entry(warning).or_insert((&self.node.name, 0)).1 += usize::from(self.turn == 0);
    }

    /// Whether anything reads the output at `place`.
    pub fn is_needed(&self, place: usize) -> bool {
        self.node
            .outputs
            .get(place)
            .is_some_and(|name| !name.is_empty() && self.importer.needed.contains(name.as_str()))
    }

    /// The size of an axis of the first output, where it depends on the data. `--dim` sets it by the file's name for
    /// that axis, or else by the node's.
    pub fn run_time_size(&mut self, axis: usize, bound: Option<u64>) -> u64 {
        let (size, symbol) = self.importer.declared_axis(self.node.outputs.first().map_or("", String::as_str), axis);
        let name = &self.node.name;
        size.unwrap_or_else(|| self.importer.open_sizes.at_run_time(name, symbol.unwrap_or(name), bound))
    }

    /// The number in the operand at `position`, which if it is computed decides the size of an axis of the first output.
    pub fn count(&mut self, position: usize, axis: usize, bound: Option<u64>) -> Lowered<u64> {
        self.operand(position)?;
        match self.constant(position).and_then(Constant::scalar) {
            Some(count) => Ok(sizes_of("count", &[count as i64])?[0]),
            None => Ok(self.run_time_size(axis, bound)),
        }
    }

    /// An attribute that must not be negative.
    pub fn size(&self, name: &str, default: i64) -> Lowered<u64> {
        Ok(sizes_of(name, &[self.node.int(name, default)])?[0])
    }

    /// Numbers that older opsets give as the attribute `name`, and newer ones as the operand at `position`.
    pub fn numbers(&self, name: &str, position: usize) -> Lowered<Option<Vec<f64>>> {
        if let Some(attribute) = self.node.attribute(name) {
            let floats = attribute.floats.iter().chain(&attribute.float).map(|&value| f64::from(value));
            return Ok(Some(attribute.ints.iter().map(|&value| value as f64).chain(floats).collect()));
        }
        match (self.optional(position), self.constant(position)) {
            (None, _) => Ok(None),
            (_, Some(Constant { values: Some(values), .. })) => Ok(Some(values.clone())),
            (_, Some(_)) => {
                unsupported(format!("the values of its '{name}' are not in the model file, or are too many"))
            }
            _ => unsupported(format!("its '{name}' is computed at run time")),
        }
    }

    pub fn integers(&self, name: &str, position: usize) -> Lowered<Option<Vec<i64>>> {
        Ok(self.numbers(name, position)?.map(|values| values.into_iter().map(|value| value as i64).collect()))
    }

    pub fn required(&self, name: &str, position: usize) -> Lowered<Vec<i64>> {
        self.integers(name, position)?.map_or_else(|| invalid(format!("its '{name}' is missing")), Ok)
    }

    /// The shape that the file gives for the first output.
    pub fn declared_shape(&self) -> Option<Shape> {
        Some(self.importer.declared(self.node.outputs.first()?)?.0)
    }

    pub fn stored(&self, constant: Constant) -> Value<'a> {
        Value::Constant(&self.node.name, Rc::new(constant))
    }

    pub fn integer(&self, value: u64) -> Value<'a> {
        self.stored(Constant::number(DType::Int32, value as f64))
    }

    pub fn origin(&self) -> Origin {
        let output = self.node.outputs.first().cloned().unwrap_or_default();
        Origin { name: self.node.name.clone(), op: self.node.op_type.clone(), output }
    }

    /// Emits a node that does the source node's work, or a part of it.
    pub fn emit(&mut self, op: Op, inputs: &[Value<'a>]) -> Lowered<Value<'a>> {
        Ok(self.emit_many(op, inputs)?.swap_remove(0))
    }

    pub fn emit_many(&mut self, op: Op, inputs: &[Value<'a>]) -> Lowered<Vec<Value<'a>>> {
        self.add(op, inputs, true)
    }

    /// Emits a node that only suits an operand or a result to the canonical operator.
    pub fn adapt(&mut self, op: Op, input: Value<'a>) -> Lowered<Value<'a>> {
        self.adapt_many(op, &[input])
    }

    pub fn adapt_many(&mut self, op: Op, inputs: &[Value<'a>]) -> Lowered<Value<'a>> {
        Ok(self.add(op, inputs, false)?.swap_remove(0))
    }

    /// A value without elements takes no work, so it is a constant.
    pub fn empty(&self, shape: &[u64], like: &Value<'a>) -> Lowered<Value<'a>> {
        Ok(self.stored(Constant::shaped(shape.into(), self.dtype(like))?))
    }

    pub fn view(&mut self, input: Value<'a>, shape: &[u64]) -> Lowered<Value<'a>> {
        match shape {
            _ if self.shape(&input)[..] == *shape => Ok(input),
            _ if shape.contains(&0) => self.empty(shape, &input),
            _ => self.adapt(Op::reshape_to(shape), input),
        }
    }

    /// Overrides the type of a result that was just emitted.
    pub fn typed(&mut self, value: Value<'a>, dtype: DType) -> Value<'a> {
        if let Value::Tensor(id) = value {
            self.importer.builder.set_dtype(id, dtype);
        }
        value
    }

    fn add(&mut self, op: Op, inputs: &[Value<'a>], is_work: bool) -> Lowered<Vec<Value<'a>>> {
        let constants = inputs.iter().map(|input| match input {
            Value::Constant(_, constant) => Some(&**constant),
            Value::Tensor(_) | Value::Sequence(_) => None,
        });
        if let Some(constants) = constants.collect::<Option<Vec<_>>>().filter(|_| !matches!(op, Op::Opaque { .. })) {
            let op_type = if self.node.flag("fmod") { TRUNCATED_MOD } else { self.op_type };
            let results = fold(&op, op_type, &constants)?.into_iter();
            return Ok(results.map(|constant| self.stored(constant)).collect());
        }
        if let Some(shape) = self.empty_result(&op, inputs) {
            return Ok(vec![self.empty(&shape, &inputs[0])?]);
        }
        let inputs = inputs.iter().map(|input| self.importer.tensor(input)).collect::<Result<Vec<_>, _>>()?;
        let mut spec = NodeSpec::new(in_turn(&self.node.name, self.turn), op, &inputs);
        self.extras += 1;
        spec.output_names.push(format!("{}/{}", in_turn(&self.origin().output, self.turn), self.extras));
        let is_first_work = is_work && !std::mem::replace(&mut self.name_taken, true);
        if !is_first_work {
            spec.name = format!("{}/{}_{}", spec.name, spec.op.name(), self.extras);
        }
        if is_work {
            (spec.weight_dtype, spec.sample) = (self.weight_dtype.take(), std::mem::take(&mut self.sample));
            spec.origins.push(self.origin());
        }
        spec.sample.is_shared = self.turn > 0;
        if is_first_work {
            spec.origins.extend(self.take_orphans());
        }
        Ok(self.importer.builder.add_many(spec)?.into_iter().map(Value::Tensor).collect())
    }

    fn empty_result(&self, op: &Op, inputs: &[Value<'a>]) -> Option<Shape> {
        if !matches!(op, Op::Slice(_) | Op::Binary(_) | Op::Gather { .. } | Op::MatMul | Op::Tile(_) | Op::Select) {
            return None;
        }
        let shapes: Vec<Shape> = inputs.iter().map(|input| self.shape(input)).collect();
        output_shapes(op, &Vec::from_iter(&shapes)).ok()?.pop().filter(|shape| shape.contains(&0))
    }

    pub fn take_orphans(&mut self) -> Vec<Origin> {
        let mut lists = self.node.inputs.iter().filter_map(|name| self.importer.orphans.remove(name.as_str()));
        let mut origins = lists.next().unwrap_or_default();
        origins.extend(lists.flatten());
        origins
    }

    /// Keeps a node that has no canonical form, if the file gives the shapes of the outputs that matter.
    fn unknown(mut self, reason: Option<String>) -> ReadResult<Vec<Value<'a>>> {
        let node = self.node;
        let needed = (0..node.outputs.len()).rfind(|&place| self.is_needed(place)).unwrap_or(0);
        let declared = node.outputs.iter().enumerate().take(needed + 1).map(|(place, name)| {
            self.importer.declared(name).or_else(|| (!self.is_needed(place)).then(|| (Shape::default(), DType::Fp32)))
        });
        let Some(declared) = declared.collect::<Option<Vec<_>>>() else { return Err(self.refusal(reason)) };
        let only_moves = reason.is_some() && matches!(self.op_type, "Pad" | "Tile" | "Split" | "CenterCropPad");
        let steps =
            only_moves.then(|| declared.iter().fold(0, |sum: u64, (shape, _)| sum.saturating_add(shape.elements())));
        let inputs: Vec<Value<'a>> = self.present().iter().flat_map(Value::items).cloned().collect();
        let results = self.opaque(&inputs, declared, steps).map_err(|failure| match failure {
            Failure::Invalid(error) => error,
            Failure::Unsupported(reason) => self.refusal(reason),
        })?;
        if !only_moves {
            let what = match reason {
                Some(reason) => format!("cannot model a {} where {reason}", node.op_type),
                None => format!("does not know the operator {}", node.op_type),
            };
            self.warn(format!("npusim {what}, so its arithmetic is not counted"));
        }
        Ok(results)
    }

    /// Emits the source node as it is, with those of these results that it has. With known `steps`, work on constants
    /// is done ahead of time.
    pub fn opaque(
        &mut self,
        inputs: &[Value<'a>],
        mut results: Vec<(Shape, DType)>,
        steps: Option<u64>,
    ) -> Lowered<Vec<Value<'a>>> {
        results.truncate(self.node.outputs.len());
        let inputs: Vec<Value<'a>> = inputs.iter().filter(|input| !self.shape(input).contains(&0)).cloned().collect();
        let is_fixed = steps.is_some()
            && !self.op_type.starts_with("Random")
            && inputs.iter().all(|input| matches!(input, Value::Constant(..)));
        let is_computed = |shape: &Shape| !is_fixed && !shape.contains(&0);
        let shapes: Vec<Shape> = results.iter().map(|(shape, _)| shape.clone()).filter(is_computed).collect();
        let op = (!shapes.is_empty()).then(|| Op::Opaque { op: self.node.op_type.clone(), shapes, steps });
        let mut computed = op.map(|op| self.emit_many(op, &inputs)).transpose()?.into_iter().flatten();
        let result = |(shape, dtype): (Shape, DType)| match is_computed(&shape).then(|| computed.next()).flatten() {
            Some(value) => Ok(self.typed(value, dtype)),
            None => Ok(self.stored(Constant::shaped(shape, dtype)?)),
        };
        results.into_iter().map(result).collect()
    }

    fn refusal(&self, reason: Option<String>) -> ReadError {
        let is_worked = self.importer.builder.graph().worked_tensors();
        let has_work = |value: &Option<Value<'a>>| matches!(value, Some(Value::Tensor(id)) if is_worked[id.index()]);
        // The names inside a body mean nothing to `--outputs`.
        let inputs = self.node.inputs.iter().zip(&self.operands).filter(|_| !self.importer.is_in_body(self.node));
        let error =
            ReadError::unknown_operator(&Vec::from_iter(inputs.filter(|it| has_work(it.1)).map(|it| it.0.as_str())));
        let error = match reason {
            Some(reason) => error.because(format!("{reason}, and the file does not give its output shape")),
            None => error,
        };
        if self.importer.resized { error.at("at the size given by --input-shape") } else { error }
    }
}

/// An axis that may count from the inside, as an index from the outside.
pub fn axis_of(axis: i64, rank: usize) -> Lowered<usize> {
    match usize::try_from(if axis < 0 { axis + rank as i64 } else { axis }) {
        Ok(index) if index < rank && rank <= MAX_RANK => Ok(index),
        _ => invalid(format!("a tensor of {rank} axes has no axis {axis}")),
    }
}

pub fn axes_of(axes: &[i64], rank: usize) -> Lowered<Vec<usize>> {
    axes.iter().map(|&axis| axis_of(axis, rank)).collect()
}

pub fn sizes_of(name: &str, values: &[i64]) -> Lowered<Vec<u64>> {
    let size = |&value: &i64| u64::try_from(value).or_else(|_| invalid(format!("its '{name}' holds {value}")));
    values.iter().map(size).collect()
}
