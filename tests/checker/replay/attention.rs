//! Attention has room for its scores or moves them, and leaves its keys and values where the next token finds them.

use npusim_hw::MemoryId;
use npusim_ir::Node;
use npusim_timing::{Buffer, CommandId, Data, Flow, Scope, ValueId};

use super::{At, Replay};
use crate::checker::region::Path;
use crate::checker::{Checked, at_most};

impl<'a> Replay<'a> {
    /// Whether a value is keys or values, in a memory on the chip that keeps them from one start to the next.
    pub(super) fn lasts(&self, value: ValueId, memory: MemoryId) -> bool {
        let is_cached = || self.graph.cache().iter().any(|&(tensor, _)| self.symbols.holds(value, tensor));
        self.chip.hierarchy[memory].persistent && self.program.values[value].is_cache && is_cached()
    }

    pub(super) fn check_cache(&self) -> Checked {
        let (graph, last) = (self.graph, self.program.commands.len().saturating_sub(1));
        let at_end = self
            .program
            .buffers
            .iter()
            .zip(&self.filled)
            .filter(|(it, filled)| **filled && it.commands.contains(&last));
        let staying = at_end.filter_map(|(buffer, _)| match buffer.data {
            Data::Value(value) if buffer.memory >= self.chip.host_feed() || self.lasts(value, buffer.memory) => {
                Some(value)
            }
            _ => None,
        });
        let staying: Vec<ValueId> = staying.collect();
        for (tensor, attention) in graph.cache() {
            let is_needed = attention.window.is_none_or(|window| graph.shape(tensor)[1] <= window);
            let stays = staying.iter().any(|&value| self.symbols.holds(value, tensor));
            ensure!(
                stays || !is_needed || self.symbols.is_constant(tensor),
                "{} is not kept for the next token",
                graph.tensor(tensor).name
            );
        }
        Ok(())
    }

    pub(super) fn scores(&self, at: At<'a>, node: &Node, result: &Path<'a>) -> Checked {
        let Some((attention, sizes)) = self.graph.attention(node).filter(|_| !at.command.on_cpu()) else {
            return Ok(());
        };
        let keys = (sizes.past_tokens + sizes.tokens) as f64;
        let of_queries = |queries: f64| queries * keys * at.command.works[0].dtype.bits() / 8.0;
        let of_tile = of_queries(result.need(&at.chain.loops, false).held / sizes.value_width as f64);
        let (piece_bytes, all_bytes) =
            (of_tile * self.depth_share(at), of_queries((sizes.batch * attention.heads) as f64 * sizes.tokens as f64));
        if self.chip.compiler.attention.fused {
            let room =
                self.buffer(Data::Scores(CommandId(at.index as u32)), at.feed, Scope::Piece, at.index..at.index + 1);
            let bytes = room.map_or(0, |buffer| self.program.buffers[buffer].bytes);
            ensure!(at_most(piece_bytes, bytes as f64), "{} has {bytes} B for {piece_bytes} B of scores", node.name);
            return Ok(());
        }
        let is_scratch = |data: Data| matches!(data, Data::Value(value) if self.program.values[value].tensor.is_none());
        let crosses = |data: Data, flow: Flow| {
            let mut transfers = self.program.transfers_of(at.index).iter();
            transfers.any(|moved| (moved.data, moved.flow) == (data, flow) && at_most(all_bytes, moved.bytes))
        };
        let is_whole = |it: &&Buffer| {
            let is_used = it.memory == at.feed || crosses(it.data, Flow::Write) && crosses(it.data, Flow::Read);
            it.commands.contains(&at.index) && is_scratch(it.data) && at_most(all_bytes, it.bytes as f64) && is_used
        };
        let homes = self.program.buffers.iter().filter(is_whole).count();
        ensure!(homes >= 2, "{} is not fused, yet its scores are not whole before the softmax and after it", node.name);
        Ok(())
    }
}
