//! `If`, `Loop` and `Scan`: the branch that is taken, and a copy of the body for each turn.

use std::rc::Rc;

use super::constant::Constant;
use super::importer::{Importer, Value};
use super::lowering::{Failure, Lowered, Lowering, add_node, axis_of, invalid};
use super::proto;
use crate::limits::MAX_UNROLLED_NODES;
use crate::read::ReadResult;
use crate::{DType, Op, Shape, SliceAxis};

impl<'a> Importer<'a> {
    /// Adds a body's nodes, and returns its results.
    fn run_body(&mut self, body: &'a proto::Graph, arguments: &[Value<'a>]) -> ReadResult<Vec<Value<'a>>> {
        self.enter(body, arguments);
        for node in &body.nodes {
            add_node(self, node).map_err(|error| error.at_node(&node.name, &node.op_type))?;
        }
        let results = body.outputs.iter().filter_map(|result| self.look_up(&result.name).transpose());
        results.collect()
    }

    fn may_unroll(&self) -> bool {
        self.unrolled <= MAX_UNROLLED_NODES
    }
}

/// A loop's values between two turns.
struct Turns<'a> {
    done: u64,
    carried: Vec<Value<'a>>,
    /// For each stacked result, its part from each turn.
    parts: Vec<Vec<Value<'a>>>,
}

impl<'a> Turns<'a> {
    fn record(&mut self, mut results: Vec<Value<'a>>) -> Lowered<()> {
        if results.len() < self.carried.len() {
            return invalid("its body gives fewer results than the loop carries");
        }
        let parts = results.split_off(self.carried.len());
        self.parts.resize(parts.len(), Vec::new());
        self.parts.iter_mut().zip(parts).for_each(|(all, part)| all.push(part));
        (self.done, self.carried) = (self.done + 1, results);
        Ok(())
    }
}

impl<'a> Lowering<'_, 'a> {
    fn body(&self, name: &str) -> Lowered<&'a proto::Graph> {
        let body = self.node.attribute(name).and_then(|attribute| attribute.graph.as_deref());
        body.map_or_else(|| invalid(format!("its '{name}' is missing")), Ok)
    }

    /// A condition that is known only at run time is taken to choose the branch with more work.
    pub fn branch(&mut self) -> Lowered<Vec<Value<'a>>> {
        let bodies = [self.body("then_branch")?, self.body("else_branch")?];
        if let Some(condition) = self.constant(0).and_then(Constant::scalar) {
            return Ok(self.importer.run_body(bodies[usize::from(condition == 0.0)], &[])?);
        }
        let [(first, first_nodes), (second, second_nodes)] = bodies.map(|body| {
            let start = self.importer.builder.graph().nodes().len();
            (self.importer.run_body(body, &[]), start..self.importer.builder.graph().nodes().len())
        });
        let (results, counted) = match (first, second) {
            (Ok(first), Ok(second)) => {
                let is_first = self.importer.builder.keep_heavier([first_nodes, second_nodes]);
                (if is_first { first } else { second }, "the one with more work")
            }
            (Ok(results), Err(_)) => {
                self.importer.builder.abandon(second_nodes);
                (results, "the only one that suits this input")
            }
            (Err(error), second) => {
                self.importer.builder.abandon(first_nodes);
                (second.map_err(|_| error)?, "the only one that suits this input")
            }
        };
        self.warn(format!("an If chooses its branch at run time, so {counted} is counted"));
        Ok(results)
    }

    /// A stored state is written out, or the first turn's work on it would pass for work on constants.
    fn first_state(&mut self, position: usize) -> Lowered<Value<'a>> {
        let state = self.operand(position)?;
        let (shape, dtype) = (self.shape(&state), self.dtype(&state));
        if !(matches!(state, Value::Constant(..)) && dtype.is_float() && shape.elements() > 1) {
            return Ok(state);
        }
        let written = self.adapt_many(Op::state(shape), &[])?;
        Ok(self.typed(written, dtype))
    }

    pub fn repeat(&mut self) -> Lowered<Vec<Value<'a>>> {
        let body = self.body("body")?;
        let carried = (2..body.inputs.len()).map(|position| self.first_state(position)).collect::<Lowered<_>>()?;
        let mut turns = Turns { done: 0, carried, parts: Vec::new() };
        // Exporters write a `while` loop with the largest count that there is.
        let count = self.constant(0).and_then(Constant::scalar).map(|count| count as u64);
        let bound = count.filter(|&count| count < i32::MAX as u64);
        let mut is_open = self.optional(0).is_some() && count.is_none();
        let (mut condition, mut limit) = (self.optional(1), bound);
        let is_whole = loop {
            let holds = match &condition {
                Some(Value::Constant(_, known)) => known.scalar().map(|value| value != 0.0),
                other => other.is_none().then_some(true),
            };
            if holds == Some(false) {
                break true;
            }
            is_open |= holds.is_none();
            if is_open {
                limit = self.importer.open_sizes.turns(&self.node.name, bound);
            }
            if limit.is_some_and(|limit| turns.done >= limit) {
                break true;
            }
            if turns.done > 0 && (is_open && limit.is_none() || !self.importer.may_unroll()) {
                break false;
            }
            let turn_and_condition = [turns.done, 1].map(|value| self.integer(value));
            let arguments = [&turn_and_condition, &turns.carried[..]].concat();
            let mut results = self.importer.run_body(body, &arguments)?;
            let next = results.drain(..results.len().min(1)).next();
            condition = condition.and(next);
            turns.record(results)?;
        };
        self.end_loop(turns, is_whole, limit, |_| 0)
    }

    pub fn scan(&mut self) -> Lowered<Vec<Value<'a>>> {
        if self.importer.opset < 9 {
            return Err(Failure::Unsupported(Some("it has the batch axis of opset 8".into())));
        }
        let body = self.body("body")?;
        let mut carried =
            (0..body.inputs.len()).map(|position| self.first_state(position)).collect::<Lowered<Vec<_>>>()?;
        let scanned = self.size("num_scan_inputs", 1)? as usize;
        let Some(first) = carried.len().checked_sub(scanned).filter(|_| scanned > 0) else {
            return invalid("its 'num_scan_inputs' does not suit its body");
        };
        let node = self.node;
        let axis = |name: &str, place: usize| node.ints(name).get(place).copied().unwrap_or(0);
        let sequences = carried.split_off(first).into_iter().enumerate().map(|(place, sequence)| {
            Ok((axis_of(axis("scan_input_axes", place), self.shape(&sequence).len())?, sequence))
        });
        let sequences = sequences.collect::<Lowered<Vec<_>>>()?;
        let length = self.shape(&sequences[0].1)[sequences[0].0];
        let mut turns = Turns { done: 0, carried, parts: Vec::new() };
        while turns.done < length && (turns.done == 0 || self.importer.may_unroll()) {
            let mut arguments = turns.carried.clone();
            for (axis, sequence) in &sequences {
                let (start, mut dims) = (turns.done as i64, self.shape(sequence).0);
                let slice = Op::Slice(vec![SliceAxis { axis: *axis, start, end: start + 1, step: 1 }]);
                let item = self.adapt(slice, sequence.clone())?;
                dims.remove(*axis);
                arguments.push(self.view(item, &dims)?);
            }
            turns.record(self.importer.run_body(body, &arguments)?)?;
        }
        let is_whole = turns.done == length;
        self.end_loop(turns, is_whole, Some(length), |place| axis("scan_output_axes", place))
    }

    /// The carried values, and then the stacked ones. Turns that were not unrolled become one uncounted node.
    fn end_loop(
        &mut self,
        Turns { done, mut carried, parts }: Turns<'a>,
        is_whole: bool,
        turns: Option<u64>,
        stacking_axis: impl Fn(usize) -> i64,
    ) -> Lowered<Vec<Value<'a>>> {
        let mut shapes: Vec<Shape> = carried.iter().map(|value| self.shape(value)).collect();
        for (place, parts) in parts.into_iter().enumerate() {
            let axis = axis_of(stacking_axis(place), self.shape(&parts[0]).len() + 1)?;
            let stacked = self.stack(&parts, axis)?;
            let mut shape = self.shape(&stacked);
            shape.0[axis] = turns.unwrap_or(done);
            shapes.push(shape);
            carried.push(stacked);
        }
        if is_whole {
            let empty = Value::Constant("", Rc::new(Constant::shaped([0].into(), DType::Fp32)?));
            carried.resize(carried.len().max(self.node.outputs.len()), empty);
            return Ok(carried);
        }
        if !self.importer.may_unroll() {
            self.warn(format!(
                "loops are unrolled to at most {MAX_UNROLLED_NODES} nodes, so later turns are not counted"
            ));
        }
        let dtypes: Vec<DType> = carried.iter().map(|value| self.dtype(value)).collect();
        let inputs: Vec<Value<'a>> = carried.iter().chain(&self.present()).flat_map(Value::items).cloned().collect();
        let results = self.opaque(&inputs, shapes.into_iter().zip(dtypes).collect(), None)?;
        let chosen = |(last, result)| if matches!(last, Value::Sequence(_)) { last } else { result };
        Ok(carried.into_iter().zip(results).map(chosen).collect())
    }
}
