//! What lowering one ONNX node needs: its operands and attributes, and a way to emit canonical nodes.

use std::rc::Rc;

use super::constant::{Constant, fold};
use super::import::{Importer, Value};
use super::proto;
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
}

impl<'i, 'a> Lowering<'i, 'a> {
    pub fn new(importer: &'i mut Importer<'a>, node: &'a proto::Node, operands: Vec<Option<Value<'a>>>) -> Self {
        Self {
            importer,
            node,
            op_type: &node.op_type,
            operands,
            weight_dtype: None,
            sample: WeightSample::default(),
            extras: 0,
            name_taken: false,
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
        }
    }

    pub fn dtype(&self, value: &Value<'a>) -> DType {
        match value {
            Value::Tensor(id) => self.importer.builder.graph().tensor(*id).dtype,
            Value::Constant(_, constant) => constant.dtype,
        }
    }

    /// The shape of a layer's stored weights. Their type goes to the next node that is emitted.
    pub fn weights(&mut self, value: &Value<'a>) -> Lowered<Shape> {
        let Value::Constant(_, constant) = value else { return unsupported("its weights are computed at run time") };
        (self.weight_dtype, self.sample) = (Some(constant.dtype), constant.sample);
        Ok(constant.shape.clone())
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
        Ok(self.add(op, &[input], false)?.swap_remove(0))
    }

    pub fn view(&mut self, input: Value<'a>, shape: &[u64]) -> Lowered<Value<'a>> {
        if self.shape(&input)[..] == *shape { Ok(input) } else { self.adapt(Op::reshape_to(shape), input) }
    }

    pub fn transposed(&mut self, input: Value<'a>, order: &[usize]) -> Lowered<Value<'a>> {
        if order.is_sorted() { Ok(input) } else { self.adapt(Op::Transpose(order.to_vec()), input) }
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
            Value::Tensor(_) => None,
        });
        if let Some(constants) = constants.collect::<Option<Vec<_>>>().filter(|_| !matches!(op, Op::Opaque { .. })) {
            let results = fold(&op, self.op_type, &constants)?.into_iter();
            return Ok(results.map(|constant| self.stored(constant)).collect());
        }
        let inputs = inputs.iter().map(|input| self.importer.tensor(input)).collect::<Result<Vec<_>, _>>()?;
        let mut spec = NodeSpec::new(&self.node.name, op, &inputs);
        self.extras += 1;
        spec.output_names.push(format!("{}/{}", self.origin().output, self.extras));
        let is_first_work = is_work && !std::mem::replace(&mut self.name_taken, true);
        if !is_first_work {
            spec.name = format!("{}/{}_{}", spec.name, spec.op.name(), self.extras);
        }
        if is_work {
            (spec.weight_dtype, spec.sample) = (self.weight_dtype.take(), std::mem::take(&mut self.sample));
            spec.origins.push(self.origin());
        }
        if is_first_work {
            spec.origins.extend(self.take_orphans());
        }
        Ok(self.importer.builder.add_many(spec)?.into_iter().map(Value::Tensor).collect())
    }

    pub fn take_orphans(&mut self) -> Vec<Origin> {
        let mut lists = self.node.inputs.iter().filter_map(|name| self.importer.orphans.remove(name.as_str()));
        let mut origins = lists.next().unwrap_or_default();
        origins.extend(lists.flatten());
        origins
    }

    /// Keeps a node that has no canonical form, if the file gives the shapes of the outputs that matter.
    pub fn opaque(mut self, reason: Option<String>) -> ReadResult<Vec<Value<'a>>> {
        let node = self.node;
        let needed = node.outputs.iter().rposition(|name| self.importer.needed.contains(name.as_str())).unwrap_or(0);
        let declared = node.outputs.iter().take(needed + 1).map(|name| {
            let unread = !self.importer.needed.contains(name.as_str());
            self.importer.declared(name).or_else(|| unread.then(|| (Shape::default(), DType::Fp32)))
        });
        let Some(declared) = declared.collect::<Option<Vec<_>>>() else { return Err(self.refusal(reason)) };
        let (shapes, dtypes): (Vec<Shape>, Vec<DType>) = declared.into_iter().unzip();
        let results = match self.on_host(shapes) {
            Ok(results) => results,
            Err(Failure::Invalid(error)) => return Err(error),
            Err(Failure::Unsupported(reason)) => return Err(self.refusal(reason)),
        };
        let reason = match reason {
            Some(reason) => format!("npusim cannot model a {} where {reason}", node.op_type),
            None => format!("npusim does not know the operator {}", node.op_type),
        };
        self.importer.opaque.entry(reason).or_insert((&node.name, 0)).1 += 1;
        Ok(results.into_iter().zip(dtypes).map(|(value, dtype)| self.typed(value, dtype)).collect())
    }

    /// Emits the source node as it is, with these output shapes.
    pub fn on_host(&mut self, shapes: Vec<Shape>) -> Lowered<Vec<Value<'a>>> {
        let mut inputs = self.present();
        inputs.retain(|input| !self.shape(input).contains(&0));
        self.emit_many(Op::Opaque { op: self.node.op_type.clone(), shapes }, &inputs)
    }

    fn refusal(&self, reason: Option<String>) -> ReadError {
        let computed = self.node.inputs.iter().zip(&self.operands);
        let computed = computed.filter(|(_, value)| matches!(value, Some(Value::Tensor(_))));
        let inputs: Vec<&str> = computed.map(|(name, _)| name.as_str()).collect();
        let error = ReadError::unknown_operator(&inputs);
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
