//! Follows one piece of data from the engine back to where it is whole, through buffers and transfers large enough.

use npusim_hw::{Content, MemoryId};
use npusim_timing::{Data, Flow, Loop, Scope, Transfer};

use super::{At, Replay, Use};
use crate::checker::region::Need;
use crate::checker::{Checked, at_most};

impl<'a> Replay<'a> {
    /// Proves that a memory has the data when a buffer of `wanted` scope, or the engine itself, asks for it.
    pub(super) fn supply(&mut self, at: At<'a>, used: &Use<'_>, memory: MemoryId, wanted: Scope) -> Checked {
        if self.is_whole_in(at, used, memory) {
            return Ok(());
        }
        let mut transfers = self.program.transfers_of(at.index).iter();
        let arrival = transfers.find(|moved| moved.data == used.data && moved.to == memory && moved.from > memory);
        let name = &self.chip.hierarchy[memory].name;
        let Some(arrival) = arrival else {
            return Err(format!("command {} reads {} in {name}, where it is not", at.index, used.name));
        };
        ensure!(
            nesting(arrival.scope) <= nesting(wanted),
            "{} arrives in {name} in smaller parts than it is taken",
            used.name
        );
        self.check_transfer(at, used, arrival, memory)?;
        self.supply(at, used, arrival.from, arrival.scope)?;
        let whole = self.buffer(used.data, memory, Scope::WHOLE, at.chain.commands.clone());
        let is_all = |buffer: usize| matches!(used.data, Data::Value(value) if self.program.buffers[buffer].bytes >= self.program.values[value].bytes);
        whole
            .filter(|&buffer| arrival.scope == Scope::WHOLE && is_all(buffer))
            .into_iter()
            .for_each(|buffer| self.filled[buffer] = true);
        Ok(())
    }

    fn is_whole_in(&self, at: At<'_>, used: &Use<'_>, memory: MemoryId) -> bool {
        match used.data {
            Data::Weights(_, home) if home == self.program.weight_store => memory == home,
            Data::Weights(_, home) => memory == home && self.chip.hierarchy[home].persistent,
            data => self
                .buffer(data, memory, Scope::WHOLE, at.chain.commands.clone())
                .is_some_and(|buffer| self.filled[buffer]),
        }
    }

    fn loops_of<'b>(at: At<'b>, scope: Scope) -> &'b [Loop] {
        &at.chain.loops[..nesting(scope).min(at.chain.loops.len())]
    }

    fn need(at: At<'_>, used: &Use<'_>, scope: Scope) -> Need {
        if at.chain.keeps_halos && scope == Scope::Direct {
            // Later commands keep their rows, but with no buffer, this one reads those that its own tiles share again.
            let need = (used.need)(&at.chain.loops, true);
            return Need { moved: need.moved + need.shared_in_all, ..need };
        }
        let keeps_rows = at.chain.keeps_halos && scope == Scope::Loops(at.chain.loops.len() as u8);
        (used.need)(Replay::loops_of(at, scope), keeps_rows)
    }

    /// A transfer carries all that the loops outside its buffer ask for, along its route, to or from a buffer in `near`.
    pub(super) fn check_transfer(&self, at: At<'a>, used: &Use<'_>, transfer: &Transfer, near: MemoryId) -> Checked {
        let content = if transfer.flow == Flow::Weights { Content::Weights } else { Content::Activations };
        let route = self.chip.hierarchy.route(content, transfer.from, transfer.to);
        ensure!(
            route.links == transfer.links && (route.streams || !transfer.streams),
            "{} takes a way that is not there",
            used.name
        );
        let needed_bytes = Self::need(at, used, transfer.scope).moved * used.element_bytes;
        ensure!(
            at_most(needed_bytes, transfer.bytes),
            "command {} moves {} B of {}, and needs {needed_bytes}",
            at.index,
            transfer.bytes,
            used.name
        );
        ensure!(
            transfer.is_repeated || transfer.scope == Scope::WHOLE,
            "{} comes in parts, all in the first round",
            used.name
        );
        if transfer.scope == Scope::Direct {
            ensure!(
                used.may_be_direct,
                "command {} works on {} with no buffer, which its engine cannot",
                at.index,
                used.name
            );
            return Ok(());
        }
        let outlasts_tile = Self::loops_of(at, transfer.scope).len() < at.chain.loops.len();
        let live = if outlasts_tile { at.chain.commands.clone() } else { at.index..at.index + 1 };
        self.check_buffer(at, used, near, transfer.scope, live)?;
        self.check_kept_rows(at, used, near, transfer.scope)
    }

    pub(super) fn check_buffer(
        &self,
        at: At<'_>,
        used: &Use<'_>,
        memory: MemoryId,
        scope: Scope,
        live: std::ops::Range<usize>,
    ) -> Checked {
        let share = if scope == Scope::Piece { used.piece_share } else { 1.0 };
        let needed_bytes = Self::need(at, used, scope).held * share * used.element_bytes;
        let bytes = self.buffer(used.data, memory, scope, live).map_or(0, |buffer| self.program.buffers[buffer].bytes);
        let name = &self.chip.hierarchy[memory].name;
        ensure!(
            at_most(needed_bytes, bytes as f64),
            "command {} needs {needed_bytes} B of {} in {name}, and has a buffer of {bytes}",
            at.index,
            used.name
        );
        Ok(())
    }

    /// Between two tiles, the other commands of a chain take the room of this one's buffers.
    pub(super) fn check_kept_rows(&self, at: At<'_>, used: &Use<'_>, memory: MemoryId, scope: Scope) -> Checked {
        let is_refilled = scope == Scope::Loops(at.chain.loops.len() as u8) && at.chain.commands.len() > 1;
        let (Data::Value(value), true) = (used.data, at.chain.keeps_halos && is_refilled) else { return Ok(()) };
        let needed_bytes = Self::need(at, used, scope).shared * used.element_bytes;
        let kept = self
            .buffers
            .get(&(Data::Halo(value), memory))
            .into_iter()
            .flatten()
            .map(|&index| &self.program.buffers[index]);
        let bytes =
            kept.filter(|buffer| buffer.commands == at.chain.commands).map(|buffer| buffer.bytes).max().unwrap_or(0);
        ensure!(
            at_most(needed_bytes, bytes as f64),
            "command {} keeps {bytes} B of {}, and needs {needed_bytes}",
            at.index,
            used.name
        );
        Ok(())
    }
}

/// How many loops a scope is inside; pieces are inside them all.
fn nesting(scope: Scope) -> usize {
    match scope {
        Scope::Loops(count) => count.into(),
        Scope::Piece => usize::MAX - 1,
        Scope::Direct => usize::MAX,
    }
}
