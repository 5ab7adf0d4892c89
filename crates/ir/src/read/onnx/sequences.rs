//! Sequences and optional values. Their lengths are known on import, so they are only lists of values.

use super::constant::Constant;
use super::importer::Value;
use super::lowering::{Lowered, Lowering, axis_of, invalid, sizes_of, unsupported};
use crate::Op;
use crate::limits::MAX_UNROLLED_NODES;

/// Copying a list counts toward the limit on unrolling, as one node for this many items.
const ITEMS_PER_NODE: usize = 64;

impl<'a> Lowering<'_, 'a> {
    /// `None` for an operator of another kind.
    pub fn on_sequences(&mut self) -> Lowered<Option<Value<'a>>> {
        let first = self.optional(0);
        let items = || first.as_ref().map(Value::items).unwrap_or_default().to_vec();
        let list = match self.op_type {
            "SequenceEmpty" | "SequenceConstruct" => self.present(),
            "Optional" if first.is_none() => Vec::new(),
            "Optional" | "OptionalGetElement" => return self.identity().map(Some),
            "OptionalHasElement" => return Ok(Some(self.integer(u64::from(!items().is_empty())))),
            "SequenceLength" => return Ok(Some(self.integer(items().len() as u64))),
            "SequenceAt" => {
                let items = self.operand(0)?;
                return Ok(Some(items.items()[self.place(1, items.items().len(), 0)?].clone()));
            }
            "SequenceInsert" => {
                let mut items = items();
                items.insert(self.place(2, items.len(), 1)?, self.operand(1)?);
                items
            }
            "SequenceErase" => {
                let mut items = items();
                items.remove(self.place(1, items.len(), 0)?);
                items
            }
            "SplitToSequence" => self.split_to_list()?,
            "ConcatFromSequence" => return self.join_list(&items()).map(Some),
            _ => return Ok(None),
        };
        self.importer.unrolled += list.len() / ITEMS_PER_NODE;
        if list.len() >= ITEMS_PER_NODE && self.importer.unrolled > 2 * MAX_UNROLLED_NODES {
            return invalid(format!("its sequences outgrow the limit of {MAX_UNROLLED_NODES} unrolled nodes"));
        }
        Ok(Some(Value::Sequence(list.into())))
    }

    /// The place that an operand names in a list, or else the last. `beyond` places follow the list's end.
    fn place(&self, position: usize, length: usize, beyond: usize) -> Lowered<usize> {
        let last = (length + beyond) as i64 - 1;
        // Items are nearly always alike, so one chosen at run time is taken to be the last.
        let place = self.constant(position).and_then(Constant::scalar).map_or(last, |place| place as i64);
        match if place < 0 { place.saturating_add(length as i64) } else { place } {
            place if (0..=last).contains(&place) => Ok(place as usize),
            _ => invalid(format!("a sequence of {length} has no place {place}")),
        }
    }

    fn split_to_list(&mut self) -> Lowered<Vec<Value<'a>>> {
        let (input, axis) = (self.operand(0)?, self.axis(0)?);
        let mut dims = self.shape(&input).0;
        let length = dims.remove(axis);
        let given = self.integers("split", 1)?.map(|sizes| sizes_of("split", &sizes)).transpose()?;
        let sizes = match given.as_deref().unwrap_or(&[1]) {
            &[size @ (1..)] if length / size > MAX_UNROLLED_NODES as u64 => {
                return unsupported("it has too many parts");
            }
            &[size @ (1..)] => (0..length.div_ceil(size)).map(|part| size.min(length - part * size)).collect(),
            sizes => sizes.to_vec(),
        };
        let parts = self.split_into(input, axis, sizes)?;
        if given.is_some() || self.node.int("keepdims", 1) != 0 {
            return Ok(parts);
        }
        parts.into_iter().map(|part| self.view(part, &dims)).collect()
    }

    fn join_list(&mut self, parts: &[Value<'a>]) -> Lowered<Value<'a>> {
        let Some(first) = parts.first() else { return invalid("its sequence is empty") };
        let is_new = self.node.flag("new_axis");
        let axis = axis_of(self.node.int("axis", 0), self.shape(first).len() + usize::from(is_new))?;
        if is_new { self.stack(parts, axis) } else { self.emit(Op::Concat { axis }, parts) }
    }

    /// Joins values along a new axis.
    pub fn stack(&mut self, parts: &[Value<'a>], axis: usize) -> Lowered<Value<'a>> {
        let expand = |part: &Value<'a>| {
            let mut dims = self.shape(part).0;
            dims.insert(axis.min(dims.len()), 1);
            self.view(part.clone(), &dims)
        };
        let parts = parts.iter().map(expand).collect::<Lowered<Vec<_>>>()?;
        self.emit(Op::Concat { axis }, &parts)
    }
}
