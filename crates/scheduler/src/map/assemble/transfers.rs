//! The transfers that fill and empty a chain's buffers, and the stages on their way.

use npusim_hw::{Content, MemoryId};
use npusim_timing::{CommandId, DEPTH, Data, Excess, Flow, Scope, Transfer};

use super::ends::End;
use super::{ChainBuilder, Detail, UNCUT};
use crate::map::loops::Share;
use crate::map::nest::{Port, Role};
use crate::map::reach::PortReach;

impl ChainBuilder<'_> {
    pub(super) fn bring(&mut self, port: &Port, reach: &PortReach, source: MemoryId, end: End) {
        self.relay(port, reach, source, end, |far, near| [far, near]);
    }

    /// Moves data between `far` and `end`, through a stage if the choice has one. `way` orders each pair of memories.
    pub(super) fn relay(
        &mut self,
        port: &Port,
        reach: &PortReach,
        far: MemoryId,
        end: End,
        way: fn(MemoryId, MemoryId) -> [MemoryId; 2],
    ) {
        let Some(stage) = self.stage(port, reach, far, end) else {
            return self.transfer(port, reach, way(far, end.memory), end);
        };
        let first = self.parts.transfers.len();
        self.transfer(port, reach, way(far, stage.memory), stage);
        self.transfer(port, reach, way(stage.memory, end.memory), end);
        // An engine that waits for one leg waits for both.
        let legs = &mut self.parts.transfers[first..];
        let streams = legs.iter().all(|leg| leg.streams);
        legs.iter_mut().for_each(|leg| leg.streams = streams);
    }

    /// A buffer in the farthest memory on the way, from which data is read again instead of from `far`.
    fn stage(&mut self, port: &Port, reach: &PortReach, far: MemoryId, end: End) -> Option<End> {
        let side = match port.role {
            Role::Left | Role::Side => 0,
            Role::Right => 1,
            Role::Result | Role::Scratch => 2,
        };
        if !self.choice.tiling.staged[side] {
            return None;
        }
        let (content, levels) = (content_of(port), self.hierarchy[end.memory].level + 1..self.hierarchy[far].level);
        let memory = self.hierarchy.holding(content).rfind(|&id| levels.contains(&self.hierarchy[id].level))?;
        let inside = self.loops_around(end.scope);
        let count = self.loops.sparing(&reach.spans, inside);
        let stage = End { memory, scope: Scope::Loops(count as u8), share: self.loops.share(&reach.spans, count) };
        let burst_bytes = self.problem.stores.route(content, far, end.memory).burst_bytes;
        let traffic = |end: End| end.share.repeats * self.burst_waste(port, reach, end, burst_bytes);
        (traffic(stage) < traffic(end)).then(|| {
            self.hold(port, stage, false);
            let has_halos = end.scope == Scope::Direct && count == self.loops.len() && !port.is_written();
            port.value().filter(|_| has_halos).into_iter().for_each(|value| self.keep_halo(port, reach, value, stage));
            stage
        })
    }

    pub(super) fn transfer(&mut self, port: &Port, reach: &PortReach, [from, to]: [MemoryId; 2], end: End) {
        if self.detail == Detail::Room {
            return;
        }
        let stores = &self.problem.stores;
        let route = stores.route(content_of(port), from, to);
        let (flow, own_bytes) = match port.value() {
            None => (Flow::Weights, port.bytes),
            Some(_) if from > to => (Flow::Read, port.bytes),
            Some(value) if self.hierarchy[to].is_store() => {
                (Flow::Write, self.problem.lowered.plan.values[value].written_bytes as f64)
            }
            Some(_) => (Flow::Write, port.bytes),
        };
        let Share { moved, whole, repeats, fills, .. } = end.share;
        let excess = Excess {
            own_bytes,
            repeats,
            halos: moved / whole,
            bursts: self.burst_waste(port, reach, end, route.burst_bytes),
        };
        let bytes = (own_bytes * moved / whole * repeats * excess.bursts).ceil();
        let is_repeated = end.scope != Scope::WHOLE || flow == Flow::Write;
        let starts = match flow {
            _ if self.is_doubled && route.streams => 1.0,
            Flow::Write => self.loops.tiles as f64,
            Flow::Read | Flow::Weights => fills,
        };
        let is_prefetched = flow == Flow::Weights && !self.nest.on_host && route.links == stores.prefetch_links;
        // Weights that a whole step uses once have no buffer, and cutting it must not gain them one.
        let is_held_early = self.nest.reuses_right()
            && end.scope != Scope::Direct
            && (self.id == self.choice.first || self.outlasts_tile(end.scope));
        let prefetch_bytes = match stores.weight_buffer {
            Some(buffer) if is_prefetched => self.problem.space.capacity.bytes[buffer.index()],
            None if is_prefetched && is_held_early && stores.shared_prefetch == Some(to) => {
                self.buffer_bytes(port, end)
            }
            _ => 0.0,
        };
        // Weights that several blocks use come a block's channels at a time, and the first block waits for its own.
        let is_reused = end.scope != Scope::Direct || self.nest.reuses_right();
        let waits_for_piece = matches!(port.data, Data::Weights(..)) && is_reused && self.nest.appetite.walk.is_some();
        let first_piece_bytes = if waits_for_piece { own_bytes * self.nest.piece_share() } else { 0.0 };
        self.parts.transfers.push(Transfer {
            data: port.data,
            flow,
            from,
            to,
            scope: end.scope,
            links: route.links,
            streams: route.streams && !(flow == Flow::Weights && self.nest.appetite.weights_first),
            is_repeated,
            bytes,
            starts,
            first_bytes: (route.chunk_bytes as f64 * starts).max(first_piece_bytes).min(bytes),
            prefetch_bytes,
            excess,
        });
    }

    /// The first block's scales come with the weights.
    pub(super) fn refetch_scales(&mut self, source: MemoryId) {
        let (chip, nest, head) = (self.problem.context.chip, self.nest, &self.nest.works[0]);
        let blocks = self.problem.costs.array(nest.way).and_then(|array| array.blocks.as_ref());
        if self.detail == Detail::Room || !blocks.is_some_and(|blocks| blocks.refetch_scales) {
            return;
        }
        let own_bytes =
            head.kernel.find_in(&chip.kernels).map_or(0, |format| format.channel_bytes * head.out_channels) as f64;
        let channel_tiles =
            nest.grid.extents[nest.grid.channel_axis].div_ceil(self.cut().0[nest.grid.channel_axis].size);
        let blocks = self.over_tiles(|appetite| appetite.walk.map_or(0.0, |walk| walk.position_blocks));
        let repeats = blocks / channel_tiles as f64 - 1.0;
        if own_bytes * repeats >= 1.0 {
            let port = Port { data: Data::Scales(CommandId(self.id as u32)), role: Role::Right, bytes: own_bytes };
            let end = End::direct(nest.feed, Share { repeats, ..Share::ALL });
            self.transfer(&port, &UNCUT, [source, nest.feed], end);
        }
    }

    /// What whole bursts add to short runs of neighbouring bytes. Maps are stored position by position, and weights in the
    /// order of their use.
    fn burst_waste(&self, port: &Port, reach: &PortReach, end: End, burst_bytes: f64) -> f64 {
        let run_bytes = match port.role {
            Role::Left => self.nest.appetite.run_bytes[0],
            Role::Right => self.nest.appetite.run_bytes[1],
            Role::Result => self.nest.appetite.run_bytes[2],
            Role::Scratch => self.nest.appetite.sum_run_bytes,
            Role::Side => None,
        };
        if let Some(run_bytes) = run_bytes.filter(|&bytes| end.scope == Scope::Direct && bytes < port.bytes) {
            return (burst_bytes / run_bytes).max(1.0);
        }
        if burst_bytes == 0.0 || port.value().is_none() {
            return 1.0;
        }
        let (nest, spans, position_bytes) = (self.nest, &reach.spans, reach.position_bytes);
        let (head, channel_axis) = (&nest.works[0], nest.grid.channel_axis);
        let count = self.loops_around(end.scope);
        let piece = match end.scope {
            Scope::Piece if head.scores.is_some() => None,
            Scope::Piece if self.cuts_depth() => {
                (port.role == Role::Left).then(|| self.choice.tiling.sizes[DEPTH] as f64 / head.in_channels as f64)
            }
            Scope::Piece => Some(self.piece_channels() as f64 / nest.channels() as f64),
            _ => None,
        };
        let of_channels = piece.or_else(|| self.loops.cut_share(spans, count, channel_axis));
        let of_row = self.loops.cut_share(spans, count, 3).zip(spans[3]).filter(|_| channel_axis == 1);
        let narrow = nest.appetite.access_bytes.filter(|_| end.scope == Scope::Direct && port.role != Role::Side);
        let (run_bytes, pitch_bytes) = match (narrow, of_channels, of_row) {
            (Some(access_bytes), ..) => (access_bytes as f64, head.dtype.bytes_of(head.out_channels) as f64),
            (_, Some(share), _) => (position_bytes * share, position_bytes),
            (.., Some((share, cols))) => {
                (position_bytes * cols.extent as f64 * share, position_bytes * cols.extent as f64)
            }
            _ => return 1.0,
        };
        // Neighbouring runs share a burst when they are less than one apart.
        (burst_bytes.min(pitch_bytes) / run_bytes).max(1.0)
    }
}

fn content_of(port: &Port) -> Content {
    if port.value().is_some() { Content::Activations } else { Content::Weights }
}
