//! Operators that run other subgraphs: the branch that is taken, and a copy of a loop's body for each turn.

use super::flat::corrupt;
use super::model::Operator;
use super::{Frame, Import, Known};
use crate::TensorId;
use crate::limits::{MAX_NESTING, MAX_UNROLLED_NODES};
use crate::read::{ReadError, ReadResult};

impl<'a> Import<'a> {
    /// The operator's results, or `None` if it runs no subgraph.
    pub(super) fn control(&mut self, operator: &'a Operator) -> ReadResult<Option<Vec<Known>>> {
        let subgraph = |slot| operator.options.int(slot, 0);
        if !matches!(operator.kind.as_str(), "IF" | "WHILE" | "STABLEHLO_WHILE" | "CALL" | "STABLEHLO_COMPOSITE") {
            return Ok(None);
        }
        let arguments = operator.inputs.iter().flatten().map(|&index| self.known(index));
        let arguments = arguments.collect::<ReadResult<Vec<_>>>()?;
        match operator.kind.as_str() {
            "IF" => self.branch([subgraph(0)?, subgraph(1)?], &arguments),
            "CALL" => self.call(subgraph(0)?, &arguments),
            "STABLEHLO_COMPOSITE" => self.call(subgraph(1)?, &arguments),
            _ => self.repeat(operator, [subgraph(0)?, subgraph(1)?], arguments),
        }
        .map(Some)
    }

    fn call(&mut self, index: i64, arguments: &[Known]) -> ReadResult<Vec<Known>> {
        let place = usize::try_from(index).unwrap_or(usize::MAX);
        let graph = self.model.subgraphs.get(place).filter(|graph| graph.inputs.len() == arguments.len());
        let graph = graph.ok_or_else(|| corrupt(format!("no subgraph {index} takes {} inputs", arguments.len())))?;
        self.unrolled += 1 + graph.operators.len() + graph.tensors.len() / 8;
        if self.frame.depth >= MAX_NESTING || self.unrolled > 2 * MAX_UNROLLED_NODES {
            return Err(ReadError::new(format!(
                "its subgraphs nest deeper than {MAX_NESTING}, or unfold to more than {MAX_UNROLLED_NODES} operators"
            )));
        }
        let is_repeat = std::mem::replace(&mut self.was_called[place], true);
        let mut frame = Frame { depth: self.frame.depth + 1, is_repeat, ..Frame::new(graph) };
        graph.inputs.iter().zip(arguments).for_each(|(&index, argument)| frame.known[index] = argument.clone());
        let outer = std::mem::replace(&mut self.frame, frame);
        let results = self.run(graph.operators.iter().filter(|operator| !operator.outputs.is_empty()));
        let results = results.and_then(|()| graph.outputs.iter().map(|&index| self.known(index)).collect());
        self.frame = outer;
        results
    }

    /// A condition that is known only at run time is taken to choose the branch with more work.
    fn branch(&mut self, branches: [i64; 2], arguments: &[Known]) -> ReadResult<Vec<Known>> {
        let (condition, arguments) = arguments.split_first().ok_or_else(|| corrupt("it has no condition"))?;
        if let Some(holds) = condition.truth() {
            return self.call(branches[usize::from(!holds)], arguments);
        }
        self.emit.warn("an IF chooses its branch at run time, so the one with more work is counted".into());
        let [(first, first_nodes), (second, second_nodes)] = branches.map(|branch| {
            let start = self.emit.builder.graph().nodes().len();
            (self.call(branch, arguments), start..self.emit.builder.graph().nodes().len())
        });
        let (first, second) = (first?, second?);
        Ok(if self.emit.builder.keep_heavier([first_nodes, second_nodes]) { first } else { second })
    }

    fn repeat(
        &mut self,
        operator: &Operator,
        [test, body]: [i64; 2],
        mut carried: Vec<Known>,
    ) -> ReadResult<Vec<Known>> {
        self.start_states(body, &mut carried)?;
        for done in 0.. {
            let holds = self.call(test, &carried)?.first().and_then(Known::truth);
            let limit = if holds.is_none() { self.emit.open_sizes.turns(&operator.name, None) } else { None };
            if holds == Some(false) || limit.is_some_and(|limit| done >= limit) {
                return Ok(carried);
            }
            if done > 0 && (holds.is_none() && limit.is_none() || self.unrolled > MAX_UNROLLED_NODES) {
                break;
            }
            carried = self.call(body, &carried)?;
        }
        self.emit.begin(&operator.name, &operator.kind, &operator.name);
        if self.unrolled > MAX_UNROLLED_NODES {
            self.emit.warn(format!(
                "loops are unrolled to at most {MAX_UNROLLED_NODES} nodes, so later turns are not counted"
            ));
        }
        let inputs: Vec<TensorId> = carried.iter().filter_map(|known| known.id).collect();
        let shapes = Vec::from_iter(inputs.iter().map(|&id| self.emit.dims(id)));
        let mut results = self.emit.opaque(&inputs, &shapes, None)?.into_iter();
        for (id, result) in carried.iter_mut().filter_map(|known| known.id.as_mut()).zip(&mut results) {
            self.emit.builder.set_dtype(result, self.emit.tensor(*id).dtype);
            *id = result;
        }
        Ok(carried)
    }

    /// A stored first state is written out, or the first turn's work on it would pass for work on constants.
    fn start_states(&mut self, body: i64, carried: &mut [Known]) -> ReadResult<()> {
        let Some(body) = self.model.subgraphs.get(body as usize) else { return Ok(()) };
        let changes = body.inputs.iter().zip(&body.outputs).map(|(before, after)| before != after);
        for (known, _) in carried.iter_mut().zip(changes).filter(|(known, changes)| *changes && known.values.is_none())
        {
            known.id = known.id.map(|id| self.emit.state(id)).transpose()?;
        }
        Ok(())
    }
}
