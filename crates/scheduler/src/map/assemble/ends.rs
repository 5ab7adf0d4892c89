//! How much of a port its buffer holds: a tile, a piece, or nothing.

use npusim_hw::MemoryId;
use npusim_timing::{Appetite, DEPTH, ROWS, Scope};

use super::{ChainBuilder, Detail};
use crate::map::loops::Share;
use crate::map::nest::{Port, Role};
use crate::map::reach::PortReach;

/// One end of a transfer, the nearer to the engine.
#[derive(Clone, Copy)]
pub(super) struct End {
    pub memory: MemoryId,
    pub scope: Scope,
    pub share: Share,
}

impl End {
    pub fn whole(memory: MemoryId) -> Self {
        Self { memory, scope: Scope::WHOLE, share: Share::ALL }
    }

    pub fn direct(memory: MemoryId, share: Share) -> Self {
        Self { memory, scope: Scope::Direct, share }
    }
}

impl ChainBuilder<'_> {
    /// A buffer that is filled no more often than what it holds changes.
    pub(super) fn tile_end(&self, reach: &PortReach, memory: MemoryId) -> End {
        let count = self.loops.needed_within(&reach.spans, self.loops.len());
        End { memory, scope: Scope::Loops(count as u8), share: self.loops.share(&reach.spans, count) }
    }

    /// A buffer for one piece: of the depth if that is cut, and otherwise of the channels.
    pub(super) fn piece_end(&self, reach: &PortReach, memory: MemoryId) -> End {
        let share = self.loops.share(&reach.spans, self.loops.len());
        let share = match self.nest {
            nest if self.cuts_depth() => share.in_pieces(self.choice.tiling.sizes[DEPTH], nest.grid.extents[DEPTH]),
            _ if self.cuts_channels() => share,
            nest => share.in_pieces(self.piece_channels(), nest.channels()),
        };
        End { memory, scope: Scope::Piece, share }
    }

    /// No buffer: the data moves for each of the engine's passes over each tile.
    pub(super) fn direct_end(&self, port: &Port, reach: &PortReach, memory: MemoryId) -> End {
        let (nest, mut share) = (self.nest, self.loops.share_with_halos(&reach.spans));
        let head = &nest.works[0];
        if self.detail == Detail::Room {
            return End::direct(memory, share);
        }
        if let (Role::Left, Some(value), Some(_)) = (port.role, port.value(), nest.appetite.walk) {
            let [rows, cols, _] = self.problem.lowered.plan.values[value].map;
            let positions = self.over_tiles(|appetite| appetite.walk.map_or(0.0, |walk| walk.input_positions));
            let by_tile = (rows * cols) as f64 * share.moved / share.whole;
            // A tile with only some of the groups reads only their channels.
            let of_channels =
                self.loops.cut_share(&reach.spans, self.loops.len(), nest.grid.channel_axis).unwrap_or(1.0);
            share.repeats = share.repeats.max(positions * of_channels / by_tile);
            return End::direct(memory, share);
        }
        if nest.appetite.rereads_broadcast && !port.is_written() && port.bytes >= head.out_channels as f64 {
            share.repeats = share.repeats.max(head.dtype.bytes_of(head.outputs()) as f64 / port.bytes);
            return End::direct(memory, share);
        }
        let passes = |appetite: &Appetite| match port.role {
            Role::Left => appetite.passes[0],
            Role::Right => appetite.passes[1],
            Role::Result => appetite.result_passes,
            Role::Side | Role::Scratch => 1,
        };
        let [mut tiles, mut all_passes] = [1.0, passes(&nest.appetite) as f64];
        if all_passes > 1.0 && self.loops.len() > 0 {
            tiles = 0.0;
            all_passes = self.over_tiles(|appetite| passes(appetite) as f64);
            self.cut().for_each_tile(|count, _| tiles += count as f64);
        }
        share.repeats = share.repeats * all_passes / tiles;
        End::direct(memory, share)
    }

    /// The same end, less the keys or values that each tile of queries cannot see.
    pub(super) fn without_masked(&self, reach: &PortReach, mut end: End) -> End {
        let count = self.loops_around(end.scope);
        if let Some((mask, size)) = reach.mask.and_then(|mask| Some((mask, self.loops.size_along(count, ROWS)?))) {
            let tokens = self.nest.grid.extents[ROWS];
            end.share.repeats *= mask.keys_read(tokens, size) as f64 / (tokens.div_ceil(size) as f64 * tokens as f64);
        }
        end
    }

    /// The sum of some figure of each tile's appetite.
    pub(super) fn over_tiles(&self, figure: impl Fn(&Appetite) -> f64) -> f64 {
        let nest = self.nest;
        if self.loops.len() == 0 {
            return figure(&nest.appetite);
        }
        let mut sum = 0.0;
        self.cut().for_each_tile(|count, sizes| {
            sum +=
                count as f64 * figure(&self.problem.costs.appetite(nest.way, &nest.grid.part(&nest.works[0], sizes)));
        });
        sum
    }
}
