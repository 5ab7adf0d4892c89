//! What an engine reads and writes in the memories next to it, which is where most energy on a chip goes.

use super::npu::Method;
use super::{CostModel, Tile, Way};
use crate::{Cut, Grid, SUM_BYTES, Work};

/// In bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Accesses {
    /// Inputs read and results written.
    pub activations: f64,
    /// Weights, or a product's second operand.
    pub weights: f64,
    pub partial_sums: f64,
    /// In a core's own memory, or the one for blocks.
    pub local: f64,
    /// What goes into the results of other work than products.
    pub through_lanes: f64,
}

impl CostModel<'_> {
    pub fn accesses(&self, way: Way, works: &[Work], grid: &Grid, cut: &Cut) -> Accesses {
        let mut sum = Accesses::default();
        cut.for_each_tile(|count, sizes| {
            let tile = Tile { works, grid, sizes };
            let times = count as f64 * self.visited_share(&works[0]);
            let mut result_passes = 0.0;
            for (pieces, head) in tile.pieces() {
                match head.attention_parts() {
                    Some(parts) => parts.iter().for_each(|part| {
                        self.add_reads(way, part, times * pieces, &mut sum);
                        sum.activations += times * pieces * bytes(part, part.outputs() as f64);
                    }),
                    None => result_passes += pieces * self.add_reads(way, &head, times * pieces, &mut sum),
                }
            }
            if works[0].scores.is_none() {
                let head = tile.part(0);
                // Each pass but the last writes its sums, and the next reads them.
                sum.partial_sums += times * (result_passes - 1.0) * head.outputs() as f64 * 2.0 * SUM_BYTES as f64;
                let last = tile.part(works.len() - 1);
                sum.activations += times * bytes(&last, last.outputs() as f64);
            }
            for stage in (1..works.len()).map(|stage| tile.part(stage)) {
                sum.through_lanes += times * bytes(&stage, stage.outputs() as f64 * stage.depth() as f64);
            }
        });
        sum
    }

    /// Adds what a plain work reads, and returns how often it passes over its results.
    fn add_reads(&self, way: Way, work: &Work, times: f64, sum: &mut Accesses) -> f64 {
        let steps = work.outputs() as f64 * work.depth() as f64;
        if !work.kernel.is_product() {
            sum.activations += times * bytes(work, steps);
            sum.through_lanes += times * bytes(work, steps);
            return 1.0;
        }
        let weight_bytes = work.weight_dtype.bits() / 8.0;
        let (Some(on_npu), Some(array)) = (way.0, self.array(way)) else {
            // A CPU loads both operands of each multiplication.
            sum.activations += times * bytes(work, steps);
            sum.weights += times * steps * weight_bytes;
            return 1.0;
        };
        let appetite = self.appetite(way, work);
        // A systolic array is fed each window whole. Other engines form windows from inputs that they read once.
        let per_position = if on_npu.method == Method::Systolic { work.window_area() } else { work.fresh_positions() };
        let each_pass = work.positions() as f64 * per_position as f64;
        let positions = appetite.walk.map_or(each_pass * appetite.passes[0] as f64, |walk| walk.input_positions);
        sum.activations += times * bytes(work, positions * work.input_channels() as f64);
        sum.weights += times * (work.depth() * work.out_channels) as f64 * appetite.passes[1] as f64 * weight_bytes;
        let reads_per_mac = match (&array.cores, &array.blocks) {
            (Some(cores), _) => 1.0 / cores.block[0] as f64 + 1.0 / cores.block[2] as f64,
            (None, Some(_)) => 1.0 / appetite.channels as f64,
            (None, None) => 0.0,
        };
        sum.local += times * bytes(work, steps * reads_per_mac);
        appetite.result_passes as f64
    }
}

fn bytes(work: &Work, elements: f64) -> f64 {
    elements * work.dtype.bits() / 8.0
}
