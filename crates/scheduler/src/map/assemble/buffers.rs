//! The room that a chain's buffers take, and what of it an overwrite shares.

use npusim_hw::{Content, MemoryId};
use npusim_timing::{Buffer, CommandId, DEPTH, Data, SUM_BYTES, Scope, ValueId, Work};

use super::ends::End;
use super::{ChainBuilder, Detail};
use crate::attention::score_bytes;
use crate::map::nest::{Port, Role};
use crate::map::problem::Problem;
use crate::map::room::Room;
use crate::plan::StepId;

/// The buffers that one step needs only while it runs.
#[derive(Default)]
pub(super) struct Working {
    /// In the engine's memory, where each side has banks of its own.
    pub incoming_bytes: f64,
    pub outgoing_bytes: f64,
    pub elsewhere: Room,
    /// The buffer of the input that the result overwrites, if that is in the engine's memory.
    pub spent: Option<Spent>,
}

#[derive(Clone, Copy)]
pub(super) enum Spent {
    /// All of the value, which was there before.
    Resident,
    /// A tile that is loaded, or that the step before makes.
    Tile { bytes: f64, is_loaded: bool },
}

impl ChainBuilder<'_> {
    /// Takes the room for the buffer at one end of a transfer, and returns its size.
    pub(super) fn hold(&mut self, port: &Port, end: End, is_outgoing: bool) -> f64 {
        let bytes = if end.scope == Scope::Direct { return 0.0 } else { self.buffer_bytes(port, end) };
        if self.outlasts_tile(end.scope) {
            self.problem.space.add(&mut self.lasting, end.memory, bytes);
            self.record(port.data, end.scope, end.memory, [bytes, 0.0], self.steps());
        } else {
            let can_share = port.role == Role::Result && end.memory == self.nest.feed;
            let shared_bytes = if can_share { self.overwritten_by_tile(bytes) } else { 0.0 };
            self.add_working(end.memory, bytes - shared_bytes, is_outgoing);
            self.record(port.data, end.scope, end.memory, [bytes, shared_bytes], self.id..self.id + 1);
        }
        bytes
    }

    /// The room for weights that come early: those of the chain's own later steps, and those of the steps after it.
    ///
    /// In a shared memory, the first are held already. The second get what a whole step would leave if every live value
    /// were on the chip, which does not depend on earlier choices.
    pub(super) fn free_for_weights(&self, room: &Room) -> [f64; 2] {
        let Problem { space, stores, residency, .. } = self.problem;
        let free_bytes =
            |memory: MemoryId, taken: &Room| space.capacity.bytes[memory.index()] - taken.bytes[memory.index()];
        let Some(memory) = stores.shared_prefetch else {
            return [stores.weight_buffer.map_or(0.0, |buffer| free_bytes(buffer, &self.lasting).max(0.0)); 2];
        };
        let is_plain = self.loops.len() == 0 && !self.cuts_depth() && space.divisions[memory.index()].is_undivided();
        let after_bytes = free_bytes(memory, room) - residency.live_bytes[self.choice.first];
        [space.capacity.bytes[memory.index()], if is_plain { after_bytes.max(0.0).floor() } else { 0.0 }]
    }

    /// Whether a buffer stays from tile to tile.
    pub(super) fn outlasts_tile(&self, scope: Scope) -> bool {
        self.loops_around(scope) < self.loops.len()
    }

    /// How many of the chain's loops a buffer lies inside.
    pub(super) fn loops_around(&self, scope: Scope) -> usize {
        if let Scope::Loops(count) = scope { count.into() } else { self.loops.len() }
    }

    pub(super) fn hold_whole(&mut self, value: ValueId, memory: MemoryId, bytes: f64, shared_bytes: f64) {
        if bytes > shared_bytes {
            self.problem.space.add(&mut self.lasting, memory, bytes - shared_bytes);
        }
        self.record(Data::Value(value), Scope::WHOLE, memory, [bytes, shared_bytes], self.steps());
    }

    pub(super) fn hold_sums(&mut self) {
        let (problem, nest) = (self.problem, self.nest);
        let tile = nest.grid.part(&nest.works[0], &self.choice.tiling.sizes);
        // A transposed convolution's loops run over its input.
        let results: f64 = self.choice.tiling.sizes[..DEPTH].iter().map(|&size| size as f64).product();
        let bytes = results.max(tile.outputs() as f64) * SUM_BYTES as f64;
        let feed_holds_sums = self.hierarchy[nest.feed].holds(Content::PartialSums);
        let own = problem.stores.sum_buffer.filter(|&buffer| problem.space.takes(buffer, bytes) || !feed_holds_sums);
        let memory = own.unwrap_or(nest.feed);
        self.add_working(memory, bytes, true);
        let scope = Scope::Loops(self.loops.len() as u8);
        self.record(Data::PartialSums(CommandId(self.id as u32)), scope, memory, [bytes, 0.0], self.id..self.id + 1);
    }

    /// Those of one piece of one tile.
    pub(super) fn hold_scores(&mut self) {
        let (nest, sizes) = (self.nest, &self.choice.tiling.sizes);
        let bytes = score_bytes(&Work { in_channels: sizes[DEPTH], ..nest.grid.part(&nest.works[0], sizes) });
        self.add_working(nest.feed, bytes, true);
        self.record(
            Data::Scores(CommandId(self.id as u32)),
            Scope::Piece,
            nest.feed,
            [bytes, 0.0],
            self.id..self.id + 1,
        );
    }

    pub(super) fn buffer_bytes(&self, port: &Port, end: End) -> f64 {
        let is_refilled = end.share.fills > 1.0 || end.share.held < end.share.whole;
        let copies = if self.is_doubled && is_refilled { 2.0 } else { 1.0 };
        (port.bytes * end.share.held / end.share.whole).ceil() * copies
    }

    /// The bytes of a result's tile that go where its spent input was.
    pub(super) fn overwritten_by_tile(&self, bytes: f64) -> f64 {
        match (self.working.spent, self.nest.overwrites) {
            (_, Some(spent)) if spent.lead_bytes > 0 => 0.0,
            (Some(Spent::Resident), _) => bytes,
            (Some(Spent::Tile { bytes: spent_bytes, .. }), _) if spent_bytes >= bytes => bytes,
            _ => 0.0,
        }
    }

    /// The bytes that a whole result shares with its spent input. A tile that is loaded goes straight into the result.
    pub(super) fn overwritten_by_whole(&mut self, bytes: f64) -> f64 {
        let Some(overwrite) = self.nest.overwrites else { return 0.0 };
        let spent_bytes = self.problem.lowered.plan.values[overwrite.value].bytes as f64;
        match self.working.spent {
            Some(Spent::Resident) => (bytes - overwrite.lead_bytes as f64).clamp(0.0, spent_bytes),
            Some(Spent::Tile { bytes: tile_bytes, is_loaded: true })
                if spent_bytes == bytes && overwrite.lead_bytes == 0 =>
            {
                self.add_working(self.nest.feed, -tile_bytes, false);
                let mut buffers = self.parts.buffers.iter_mut().rev().filter(|_| self.detail == Detail::Program);
                buffers
                    .find(|buffer| buffer.data == Data::Value(overwrite.value))
                    .into_iter()
                    .for_each(|tile| tile.shared_bytes = tile.bytes);
                0.0
            }
            _ => 0.0,
        }
    }

    /// Negative bytes give a buffer back.
    pub(super) fn add_working(&mut self, memory: MemoryId, bytes: f64, is_outgoing: bool) {
        let (space, working) = (&self.problem.space, &mut self.working);
        if memory != self.nest.feed {
            return space.add(&mut working.elsewhere, memory, bytes);
        }
        *if is_outgoing { &mut working.outgoing_bytes } else { &mut working.incoming_bytes } += bytes;
        working.elsewhere.crowding += space.divisions[memory.index()].crowding(bytes.abs()).copysign(bytes);
    }

    pub(super) fn record(
        &mut self,
        data: Data,
        scope: Scope,
        memory: MemoryId,
        bytes: [f64; 2],
        commands: std::ops::Range<StepId>,
    ) {
        if self.detail == Detail::Program {
            let [bytes, shared_bytes] = bytes.map(|bytes| bytes as u64);
            self.parts.buffers.push(Buffer { data, scope, memory, bytes, shared_bytes, offset: None, commands });
        }
    }
}
