//! Shape arithmetic: operators on short integer vectors that are known before the model runs.

use super::Import;
use super::model::{MAX_INTEGERS, Operator};
use crate::read::ReadResult;
use crate::read::emit::{Index, position};

impl Import<'_> {
    /// The values of an operator's input, if they are integers known ahead of time.
    pub(super) fn integers(&self, operator: &Operator, place: usize) -> Option<Vec<i64>> {
        self.values(operator.input(place)?)
    }

    pub(super) fn values(&self, index: usize) -> Option<Vec<i64>> {
        self.frame.known[index].values.clone().or_else(|| self.frame.graph.tensors[index].integers())
    }

    /// The operator's result, if it is shape arithmetic.
    pub(super) fn fold(&mut self, operator: &Operator) -> ReadResult<Option<Vec<i64>>> {
        if let "SHAPE" | "RANK" = operator.kind.as_str() {
            let input = self.input(operator, 0)?;
            let dims: Vec<i64> = self.emit.dims(input).into_iter().map(|size| size as i64).collect();
            return Ok(Some(if operator.kind == "RANK" { vec![dims.len() as i64] } else { dims }));
        }
        if operator.inputs.len() > MAX_INTEGERS || operator.outputs.len() > 1 {
            return Ok(None);
        }
        let operands: Option<Vec<_>> = (0..operator.inputs.len()).map(|place| self.integers(operator, place)).collect();
        let Some(operands) = operands else { return Ok(None) };
        let is_vector = |&index: &usize| self.frame.graph.tensors[index].shape.len() <= 1;
        let vectors = operator.inputs.iter().flatten().all(is_vector);
        let values = match (operator.kind.as_str(), &operands[..]) {
            ("CAST" | "RESHAPE" | "SQUEEZE" | "EXPAND_DIMS", [values, ..]) => Some(values.clone()),
            ("PACK", _) if operator.options.int(1, 0)? == 0 || operands.iter().all(|part| part.len() == 1) => {
                Some(operands.concat())
            }
            ("CONCATENATION", _) if vectors || operator.options.int(0, 0)? == 0 => Some(operands.concat()),
            ("STRIDED_SLICE" | "SLICE", [values, ..]) if vectors => {
                self.subscript(operator)?.and_then(|items| slice(values, *items.first()?))
            }
            ("GATHER", [values, indices]) if vectors => {
                indices.iter().map(|&index| Some(values[position(index, values.len()).ok()?])).collect()
            }
            ("REDUCE_PROD", [values, _]) if vectors => {
                values.iter().try_fold(1, |total: i64, &value| total.checked_mul(value)).map(|total| vec![total])
            }
            ("RANGE", [start, end, step]) => range([start, end, step].map(|values| values.first().copied())),
            ("LOGICAL_NOT", [values]) if vectors => Some(values.iter().map(|&value| i64::from(value == 0)).collect()),
            (kind, [a, b]) if vectors => arithmetic(kind, a, b),
            _ => None,
        };
        Ok(values.filter(|values| values.len() <= MAX_INTEGERS))
    }

    /// What a SLICE or STRIDED_SLICE takes, if that is known ahead of time.
    pub(super) fn subscript(&self, operator: &Operator) -> ReadResult<Option<Vec<Index>>> {
        let (Some(starts), Some(ends)) = (self.integers(operator, 1), self.integers(operator, 2)) else {
            return Ok(None);
        };
        let bounds = starts.into_iter().zip(ends);
        if operator.kind == "SLICE" {
            let item =
                |(start, size): (i64, i64)| Index::between(start, (size >= 0).then(|| start.saturating_add(size)));
            return Ok(Some(bounds.map(item).collect()));
        }
        let Some(steps) = self.integers(operator, 3) else { return Ok(None) };
        let [open_start, open_end, ellipsis, new_axis, shrink] =
            [0, 1, 2, 3, 4].map(|slot| operator.options.int(slot, 0));
        let (masks, end_is_offset) =
            ([open_start?, open_end?, ellipsis?, new_axis?, shrink?], operator.options.flag(5)?);
        let item = |(bit, ((start, end), step)): (u32, ((i64, i64), i64))| match masks.map(|mask| mask >> bit & 1 == 1)
        {
            [_, _, true, _, _] => Index::Ellipsis,
            [_, _, _, true, _] => Index::NewAxis,
            [_, _, _, _, true] => Index::At(start),
            [open_start, open_end, ..] => {
                let end = if end_is_offset { start.saturating_add(end) } else { end };
                Index::Range { start: (!open_start).then_some(start), end: (!open_end).then_some(end), step }
            }
        };
        Ok(Some((0..i32::BITS).zip(bounds.zip(steps)).map(item).collect()))
    }
}

fn slice(values: &[i64], item: Index) -> Option<Vec<i64>> {
    let slice = item.slice(0)?;
    let (start, count) = slice.span(values.len() as u64);
    (0..count as i64).map(|taken| values.get((start + taken * slice.step) as usize).copied()).collect()
}

fn range([start, end, step]: [Option<i64>; 3]) -> Option<Vec<i64>> {
    let (end, step) = (end?, step.filter(|&step| step != 0)?);
    let values = std::iter::successors(start, |value| value.checked_add(step));
    Some(values.take_while(|&value| if step > 0 { value < end } else { value > end }).take(MAX_INTEGERS + 1).collect())
}

/// Euclid's division would round up where the divisor is negative.
fn floor_div(a: i64, b: i64) -> Option<i64> {
    Some(a.checked_div(b)? - i64::from(a % b != 0 && (a < 0) != (b < 0)))
}

fn arithmetic(kind: &str, a: &[i64], b: &[i64]) -> Option<Vec<i64>> {
    let function: fn(i64, i64) -> Option<i64> = match kind {
        "ADD" => i64::checked_add,
        "SUB" => i64::checked_sub,
        "MUL" => i64::checked_mul,
        "DIV" => i64::checked_div,
        "FLOOR_DIV" => floor_div,
        "FLOOR_MOD" => |a, b| a.checked_sub(floor_div(a, b)?.checked_mul(b)?),
        "MAXIMUM" | "LOGICAL_OR" => |a, b| Some(a.max(b)),
        "MINIMUM" | "LOGICAL_AND" => |a, b| Some(a.min(b)),
        "LESS" => |a, b| Some((a < b).into()),
        "LESS_EQUAL" => |a, b| Some((a <= b).into()),
        "GREATER" => |a, b| Some((a > b).into()),
        "GREATER_EQUAL" => |a, b| Some((a >= b).into()),
        "EQUAL" => |a, b| Some((a == b).into()),
        "NOT_EQUAL" => |a, b| Some((a != b).into()),
        _ => return None,
    };
    let pairs = a.iter().cycle().zip(b.iter().cycle()).take(a.len().max(b.len()));
    pairs.map(|(&a, &b)| function(a, b)).collect()
}
