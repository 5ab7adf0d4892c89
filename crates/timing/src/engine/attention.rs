//! Attention: two products around a softmax, for each piece of the keys that its mask does not let it skip.

use super::tally::{Repeated, Tally};
use super::{Appetite, CostModel, Tile, Way};
use crate::{Grid, Work, WorkLoop};

impl CostModel<'_> {
    /// Returns the cycles in which the engine waits for keys and values, and those of the softmax.
    pub(super) fn tally_attention(&self, way: Way, tile: &Tile<'_>, tally: &mut impl Tally) -> [f64; 2] {
        let head = tile.part(0);
        let (share, mut cycles) = (self.visited_share(&head), [0.0; 3]);
        for (pieces, piece) in tile.pieces() {
            for (place, part) in piece.attention_parts().into_iter().flatten().enumerate() {
                let is_own = part.kernel.is_product() || way == Way::CPU;
                let way = if is_own { way } else { self.fastest_without_blocks(&part, |_| true).unwrap_or(way) };
                let times = (["pieces of scores", "pieces of softmax", "pieces of values"][place], pieces * share);
                self.tally_alone(way, &part, &mut Repeated { tally: &mut (&mut cycles[place], &mut *tally), times });
            }
        }
        let waiting = (self.head_cycles(way, &head) * share - cycles.iter().sum::<f64>()).max(0.0);
        tally.add(&"attention", "waiting for keys and values", &[("cycles", waiting)]);
        [waiting, cycles[1]]
    }

    /// The share of all pairs of a query and a key that the engine works on.
    pub(super) fn visited_share(&self, work: &Work) -> f64 {
        let scores = work.scores.filter(|_| self.chip.compiler.attention.skip_masked);
        scores.map_or(1.0, |scores| scores.pairs as f64 / (scores.tokens.get() as f64 * work.in_channels as f64))
    }

    fn tally_alone(&self, way: Way, work: &Work, tally: &mut impl Tally) {
        let grid = Grid { extents: [1, 1, 1, 1, work.in_channels], channel_axis: 3, loops: [WorkLoop::Rows; 4] };
        self.tally_plain(way, &Tile { works: std::slice::from_ref(work), grid: &grid, sizes: &grid.extents }, tally);
    }

    /// The time for all keys and values to pass, where each column takes one head at a time.
    fn head_cycles(&self, way: Way, work: &Work) -> f64 {
        let (Some(array), Some(scores)) = (self.array(way), work.scores) else { return 0.0 };
        let elements = work.in_channels as f64 * (scores.key_width + work.out_channels / work.groups) as f64;
        let turns = work.groups.div_ceil(array.cols.saturating_mul(array.team())) as f64;
        array.head_bytes_per_cycle.map_or(0.0, |rate| turns * elements * work.weight_dtype.bits() / 8.0 / rate)
    }

    /// Queries pass as in the first product, and keys and values as in the second. Heads are never split.
    pub(super) fn attention_appetite(&self, way: Way, [scores, _, mix]: [Work; 3]) -> Appetite {
        let [first, second] = [&scores, &mix].map(|part| self.appetite(way, part));
        Appetite {
            positions: second.positions,
            depth: second.depth.max(first.held_channels.min(first.channels)),
            held_channels: mix.out_channels,
            passes: [first.passes[0], second.passes[1]],
            ..Appetite::PLAIN
        }
    }
}
