//! How much of a port its buffer holds: a tile, a piece, or nothing.

use npusim_hw::MemoryId;
use npusim_timing::{DEPTH, Scope};

use super::ChainBuilder;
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
        let (nest, mut share) = (self.nest, self.loops.share(&reach.spans, self.loops.len()));
        let passes = |appetite: &npusim_timing::Appetite| match port.role {
            Role::Left => appetite.passes[0],
            Role::Right => appetite.passes[1],
            Role::Result => appetite.result_passes,
            Role::Side | Role::Scratch => 1,
        };
        let [mut tiles, mut all_passes] = [1.0, passes(&nest.appetite) as f64];
        if all_passes > 1.0 && self.loops.len() > 0 {
            [tiles, all_passes] = [0.0; 2];
            self.cut().for_each_tile(|count, sizes| {
                let appetite = self.problem.costs.appetite(nest.way, &nest.grid.part(&nest.works[0], sizes));
                [tiles, all_passes] = [tiles + count as f64, all_passes + count as f64 * passes(&appetite) as f64];
            });
        }
        share.repeats = share.repeats * all_passes / tiles;
        End { memory, scope: Scope::Direct, share }
    }
}
