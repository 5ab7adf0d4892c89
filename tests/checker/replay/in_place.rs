//! A join or a split that no engine works on: each part is in the memory of its whole, or is moved there.

use npusim_hw::{Content, MemoryId};
use npusim_ir::Op;
use npusim_timing::{Data, Member, Scope, ValueId};

use super::{At, Replay};
use crate::checker::Checked;

impl<'a> Replay<'a> {
    pub(super) fn share_in_place(&mut self, at: At<'a>) -> Checked {
        let (index, command) = (at.index, at.command);
        let [Member::Node(id)] = command.members[..] else { return Err(format!("command {index} does work in place")) };
        let is_join = match &self.graph.node(id).op {
            Op::Concat { .. } | Op::Pad { .. } => true,
            Op::Slice(slices) if slices.iter().all(|slice| slice.step == 1) => false,
            Op::Split { .. } => false,
            _ => return Err(format!("command {index} does work in place")),
        };
        ensure!(
            !self.chip.compiler.in_place.is_empty() && at.chain.commands.len() == 1,
            "command {index} cannot be in place"
        );
        for &part in command.inputs.iter().filter(|_| is_join) {
            let uses = self.program.commands.iter().flat_map(|reader| &reader.inputs).filter(|&&value| value == part);
            let is_private = uses.count() == 1 && !self.symbols.given.contains(&part);
            ensure!(is_private, "command {index} takes in a part that must also be elsewhere");
        }
        for &result in &command.outputs {
            let homes: Vec<_> = self.homes(result, index).collect();
            let Some(&(home, _)) = homes.first() else {
                return Err(format!("a result of command {index} goes nowhere"));
            };
            for &input in &command.inputs {
                let part = if command.inputs.len() > 1 { input } else { result };
                let mut sources = self.homes(input, index).filter(|&(_, buffer)| self.filled[buffer]);
                let arrives = sources.any(|(source, _)| source == home || self.is_moved(index, part, [source, home]));
                ensure!(arrives, "command {index} reads a part where it is not");
            }
            for (memory, buffer) in homes {
                self.filled[buffer] = memory == home || self.is_moved(index, result, [home, memory]);
            }
        }
        Ok(())
    }

    /// The memories with room for all of a value during a command, the nearest first, each with that buffer.
    fn homes(&self, value: ValueId, command: usize) -> impl Iterator<Item = (MemoryId, usize)> {
        let home =
            move |memory| Some((memory, self.buffer(Data::Value(value), memory, Scope::WHOLE, command..command + 1)?));
        self.chip.hierarchy.ids().filter_map(home)
    }

    fn is_moved(&self, command: usize, value: ValueId, [from, to]: [MemoryId; 2]) -> bool {
        let (shape, _) = self.symbols.shape(value);
        let bytes = self.program.values[value].dtype.bytes_of(shape.elements()) as f64;
        let links = self.chip.hierarchy.route(Content::Activations, from, to).links;
        let mut transfers = self.program.transfers_of(command).iter();
        transfers.any(|moved| {
            (moved.data, moved.from, moved.to, moved.links) == (Data::Value(value), from, to, links)
                && moved.bytes >= bytes
        })
    }
}
