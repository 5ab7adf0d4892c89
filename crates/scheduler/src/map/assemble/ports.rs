//! The way that each port of a step takes between its home and the engine.

use npusim_hw::{Content, MemoryId};
use npusim_timing::{DEPTH, Data, Scope, ValueId};

use super::ChainBuilder;
use super::buffers::Spent;
use super::ends::End;
use crate::map::choice::RightFeed;
use crate::map::loops::Share;
use crate::map::nest::{Port, Role};
use crate::map::reach::{PortReach, Reach};

impl ChainBuilder<'_> {
    pub(super) fn read(&mut self, port: &Port, reach: &PortReach, value: ValueId) {
        let (life, feed) = (&self.problem.residency.lives[value], self.nest.feed);
        let (homes, tiling) = (&self.choice.homes, &self.choice.tiling);
        let (source, is_spent) = (homes.source(life), self.nest.overwrites.is_some_and(|spent| spent.value == value));
        if source <= feed {
            self.working.spent = self.working.spent.or((is_spent && self.is_alone()).then_some(Spent::Resident));
            return;
        }
        if life.last > self.choice.last && homes.made(life).memory().is_some() {
            return self.load_whole(port, reach, value, source);
        }
        let end = match port.role {
            _ if tiling.direct[0] => self.direct_end(port, reach, feed),
            _ if self.cuts_depth() && reach.spans[DEPTH].is_some() => self.piece_end(reach, feed),
            Role::Right if tiling.right == RightFeed::Direct => self.direct_end(port, reach, feed),
            Role::Right if tiling.right == RightFeed::Pieces && reach.spans[3].is_some() => self.piece_end(reach, feed),
            _ => self.tile_end(reach, feed),
        };
        let bytes = self.hold(port, end, false);
        if is_spent && end.scope == Scope::Loops(self.loops.len() as u8) {
            self.working.spent = Some(Spent::Tile { bytes, is_loaded: true });
        }
        if end.scope != Scope::Direct {
            self.keep_halo(port, reach, value, end);
        }
        self.bring(port, reach, source, self.without_masked(reach, end));
    }

    /// Brings all of an input in before the first tile, to stay for later steps. Its first reader in the chain does so.
    fn load_whole(&mut self, port: &Port, reach: &PortReach, value: ValueId, source: MemoryId) {
        let earlier = &self.problem.nests[self.choice.first..self.id];
        if earlier.iter().flat_map(|nest| nest.values()).all(|other| other != value) {
            let end = End::whole(self.nest.feed);
            self.hold_whole(value, end.memory, port.bytes, 0.0);
            self.transfer(port, reach, [source, end.memory], end);
        }
    }

    pub(super) fn take_link(&mut self, port: &Port, reach: &PortReach, value: ValueId) {
        let end = End { scope: Scope::Loops(self.loops.len() as u8), ..self.tile_end(reach, self.nest.feed) };
        self.link_bytes = (port.bytes * end.share.held / end.share.whole).ceil();
        self.keep_halo(port, reach, value, end);
        if self.has_rings {
            // The tile that is made has no halo of its own.
            let made_bytes = self.link_bytes - (port.bytes * self.loops.kept_share(&reach.spans)).floor();
            self.link_bytes = (self.link_bytes + made_bytes.max(0.0)).min(port.bytes);
            self.problem.space.add(&mut self.lasting, end.memory, self.link_bytes);
            return self.record(Data::Value(value), end.scope, end.memory, [self.link_bytes, 0.0], self.steps());
        }
        self.add_working(self.nest.feed, self.link_bytes, false);
        if self.nest.overwrites.is_some_and(|spent| spent.value == value) {
            self.working.spent = Some(Spent::Tile { bytes: self.link_bytes, is_loaded: false });
        }
    }

    pub(super) fn pass_on(&mut self, value: ValueId, bytes: f64) {
        if self.has_rings {
            return;
        }
        let shared_bytes = self.overwritten_by_tile(bytes);
        self.add_working(self.nest.feed, bytes - shared_bytes, true);
        let scope = Scope::Loops(self.loops.len() as u8);
        self.record(Data::Value(value), scope, self.nest.feed, [bytes, shared_bytes], self.id..self.id + 2);
    }

    /// A step alone leaves the shared rows in the buffer of its own input.
    pub(super) fn keep_halo(&mut self, port: &Port, reach: &PortReach, value: ValueId, end: End) {
        let bytes = if self.is_alone() { 0.0 } else { (port.bytes * self.loops.kept_share(&reach.spans)).ceil() };
        if bytes > 0.0 {
            self.problem.space.add(&mut self.lasting, end.memory, bytes);
            self.record(Data::Halo(value), Scope::WHOLE, end.memory, [bytes, 0.0], self.steps());
        }
    }

    pub(super) fn fetch(&mut self, port: &Port, reach: &PortReach, source: MemoryId) {
        let (problem, feed) = (self.problem, self.nest.feed);
        let stores = &problem.stores;
        if stores.is_in_reach(self.hierarchy, source, feed) {
            if source == stores.weights {
                self.transfer(port, reach, [source; 2], End::direct(source, Share::ALL));
            }
            return;
        }
        let right = self.choice.tiling.right;
        let is_held = right == RightFeed::Held && !(self.cuts_depth() && reach.spans[DEPTH].is_some());
        let end = if is_held { self.tile_end(reach, feed) } else { self.piece_end(reach, feed) };
        // What other steps of the chain hold counts against the buffer for weights too.
        let taken =
            |buffer: MemoryId| self.lasting.bytes[buffer.index()] + self.working.elsewhere.bytes[buffer.index()];
        let needed_bytes = self.buffer_bytes(port, end) + stores.weight_buffer.map_or(0.0, taken);
        let memory = stores.piece_memory(self.hierarchy, &problem.space, feed, needed_bytes);
        let is_never_held =
            self.nest.appetite.rereads_broadcast || stores.shared_prefetch.is_some() && self.loops.len() == 0;
        let end = match memory {
            _ if !self.nest.reuses_right() && (right != RightFeed::Held || is_never_held) => None,
            Some(memory) if right != RightFeed::Direct || memory != feed => Some(End { memory, ..end }),
            _ => None,
        };
        let end = end.unwrap_or_else(|| self.direct_end(port, reach, stores.weight_buffer.unwrap_or(feed)));
        self.hold(port, end, false);
        self.bring(port, reach, source, end);
        if end.scope != Scope::Direct {
            self.refetch_scales(source);
        }
    }

    /// Takes the room for all of a result, and copies it to its floor if the choice has that.
    pub(super) fn make_home(&mut self, port: &Port, reach: &PortReach, value: ValueId, shared_bytes: f64) {
        let life = &self.problem.residency.lives[value];
        let home = self.choice.homes.home(life);
        self.hold_whole(value, home, port.bytes, shared_bytes);
        if home != life.floor && self.choice.homes.made(life).is_copied() {
            self.hold_whole(value, life.floor, port.bytes, 0.0);
            self.transfer(port, reach, [home, life.floor], End::whole(home));
        } else if home != life.floor {
            self.problem.space.add(&mut self.lasting, life.floor, port.bytes);
        }
    }

    pub(super) fn write(&mut self, port: &Port, reach: &PortReach, value: ValueId) {
        let (life, feed) = (&self.problem.residency.lives[value], self.nest.feed);
        let home = self.choice.homes.home(life);
        let shared_bytes =
            if home == feed && port.role == Role::Result { self.overwritten_by_whole(port.bytes) } else { 0.0 };
        self.make_home(port, reach, value, shared_bytes);
        if home == feed {
            return;
        }
        let end = match self.reach {
            _ if self.choice.tiling.direct[1] => self.direct_end(port, reach, feed),
            _ if self.cuts_depth() && reach.spans[DEPTH].is_some() => self.piece_end(reach, feed),
            Some(step) if self.leaves_in_pieces(step, home) => self.piece_end(reach, feed),
            _ => self.tile_end(reach, feed),
        };
        self.hold(port, end, true);
        self.relay(port, reach, home, end, |far, near| [near, far]);
        if port.role == Role::Scratch {
            self.transfer(port, reach, [home, feed], end);
        }
    }

    /// Whether a product's result can leave as each block of channels is done, at no cost in bursts.
    fn leaves_in_pieces(&self, step: &Reach, home: MemoryId) -> bool {
        let has_bursts = self.problem.stores.route(Content::Activations, self.nest.feed, home).burst_bytes > 0.0;
        let is_product = self.nest.works[0].kernel.is_product() && self.nest.overwrites.is_none();
        is_product && step.may_cut[self.nest.grid.channel_axis] && !has_bursts && !self.cuts_depth()
    }
}
