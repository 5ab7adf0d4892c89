//! A tile array: a matrix product dealt out over cores, each with a memory of its own.
//!
//! A patch of results stays in a core while the operands stream past. A large patch needs the operands fewer times, but
//! leaves less of the core's memory to them, so that partial sums are loaded and stored more often.

use npusim_hw::{Array, Cores, Kernel};

use super::{Appetite, Tally};
use crate::Work;

pub(super) struct TileArray<'a> {
    pub array: &'a Array,
    pub cores: &'a Cores,
}

/// How the results are dealt out. Pairs here and below are `[along M, along N]`, or `[left, right]`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Deal {
    /// The cores that share N. The others share M.
    across: u32,
    patch_blocks: [u32; 2],
    /// What the rest of a core's memory holds of the operands.
    depth_blocks: u32,
}

/// One group's product, of M x K by K x N.
struct Product {
    /// Blocks of results.
    blocks: [u64; 2],
    depth_blocks: u64,
    /// One row of the left operand, and one column of the right.
    line_bytes: [f64; 2],
    block_cycles: f64,
    /// Which of a core's two kernels runs it.
    kernel: &'static str,
}

impl TileArray<'_> {
    /// Rows of cores share M and columns share N, but columns may join the rows, as a narrow N needs.
    pub fn best_deal(&self, work: &Work, type_cost: f64) -> Deal {
        let product = self.product(work, type_cost);
        let mut best: Option<((f64, f64), Deal)> = None;
        for across in std::iter::successors(Some(self.array.cols), |&across| (across > 1).then_some(across / 2)) {
            let [m_blocks, n_blocks] = self.blocks_per_core(&product, across);
            for m in patch_sizes(m_blocks) {
                for deal in patch_sizes(n_blocks).map_while(|n| self.fit(work, across, [m, n])) {
                    let (busy, feed) = (self.busy_cycles(&product, deal), self.feed_cycles(&product, deal));
                    let cost = (busy.max(feed), feed);
                    if best.is_none_or(|(least, _)| cost < least) {
                        best = Some((cost, deal));
                    }
                }
            }
        }
        best.expect("a patch of one block always fits").1
    }

    pub fn tally(&self, deal: Deal, work: &Work, type_cost: f64, tally: &mut impl Tally) {
        let product = self.product(work, type_cost);
        self.tally_arithmetic(&product, deal, work.groups, tally);
        let waiting = [("groups", work.groups as f64), ("cycles", self.starved_per_group(&product, deal))];
        tally.add(&"cores", "waiting for operands", &waiting);
    }

    pub fn starved_cycles(&self, deal: Deal, work: &Work, type_cost: f64) -> f64 {
        work.groups as f64 * self.starved_per_group(&self.product(work, type_cost), deal)
    }

    pub fn appetite(&self, deal: Deal, work: &Work) -> Appetite {
        let [m_patches, n_patches] = self.patches(&self.product(work, 1.0), deal);
        let cores = self.cores_along(deal.across.into());
        let lines = |side: usize| cores[side].saturating_mul(self.cores.block[2 * side]);
        Appetite {
            positions: lines(0),
            channels: lines(1),
            depth: self.cores.block[1],
            held_channels: lines(1).saturating_mul(deal.patch_blocks[1].into()),
            passes: [n_patches, m_patches],
            ..Appetite::PLAIN
        }
    }

    fn product(&self, work: &Work, type_cost: f64) -> Product {
        let [block_m, block_k, block_n] = self.cores.block;
        let is_convolution = work.kernel == Kernel::Conv || !work.is_list;
        let (kernel, kernel_cost) =
            if is_convolution { ("convolution", self.cores.conv_cost) } else { ("product", 1.0) };
        Product {
            blocks: [work.positions().div_ceil(block_m), (work.out_channels / work.groups).div_ceil(block_n)],
            depth_blocks: work.in_channels.div_ceil(block_k) * work.window_area(),
            line_bytes: [
                // A core forms the windows itself, so it is sent each input once.
                work.dtype.bytes_of(work.in_channels * work.fresh_positions()) as f64,
                work.weight_dtype.bytes_of(work.depth()) as f64,
            ],
            block_cycles: type_cost * kernel_cost * self.cores.kernel_cost,
            kernel,
        }
    }

    /// The deal with this patch of results, if a core's memory holds it beside two parts of each operand.
    fn fit(&self, work: &Work, across: u64, patch_blocks: [u64; 2]) -> Option<Deal> {
        let [m, n] = [0, 1].map(|side| (patch_blocks[side] * self.cores.block[2 * side]) as f64);
        let [bits, weight_bits] = [work.dtype, work.weight_dtype].map(|dtype| dtype.bits());
        let free_bits = (self.cores.local_kib * 1024 * 8) as f64 - m * n * bits;
        let depth_blocks = (free_bits / (2.0 * (m * bits + n * weight_bits) * self.cores.block[1] as f64)) as u32;
        let patch_blocks = patch_blocks.map(|blocks| u32::try_from(blocks).unwrap_or(u32::MAX));
        (depth_blocks > 0 || patch_blocks == [1, 1]).then_some(Deal {
            across: across as u32,
            patch_blocks,
            depth_blocks: depth_blocks.max(1),
        })
    }

    fn cores_along(&self, across: u64) -> [u64; 2] {
        [self.array.rows * (self.array.cols / across), across]
    }

    fn blocks_per_core(&self, product: &Product, across: u64) -> [u64; 2] {
        let cores = self.cores_along(across);
        [0, 1].map(|side| product.blocks[side].div_ceil(cores[side]))
    }

    fn patches(&self, product: &Product, deal: Deal) -> [u64; 2] {
        let blocks = self.blocks_per_core(product, deal.across.into());
        [0, 1].map(|side| blocks[side].div_ceil(deal.patch_blocks[side].into()))
    }

    fn tally_arithmetic(&self, product: &Product, deal: Deal, groups: u64, tally: &mut impl Tally) {
        let [rows, cols] = self.blocks_per_core(product, deal.across.into());
        let groups = ("groups", groups as f64);
        let rows = ("row blocks per core", rows as f64);
        let cols = ("column blocks per core", cols as f64);
        let depth = ("depth blocks", product.depth_blocks as f64);
        let loads = ("loads of the operands", product.depth_blocks.div_ceil(deal.depth_blocks.into()) as f64);
        tally.add(&"cores", product.kernel, &[groups, rows, cols, depth, ("cycles per block", product.block_cycles)]);
        tally.add(&"cores", "partial sums", &[groups, rows, cols, loads, ("cycles", self.cores.accumulate_cycles)]);
    }

    fn busy_cycles(&self, product: &Product, deal: Deal) -> f64 {
        let mut cycles = 0.0;
        self.tally_arithmetic(product, deal, 1, &mut cycles);
        cycles
    }

    /// Each operand passes through a core once for each patch along the other side, on a stream of its own.
    fn feed_cycles(&self, product: &Product, deal: Deal) -> f64 {
        let (blocks, patches) = (self.blocks_per_core(product, deal.across.into()), self.patches(product, deal));
        let bytes = |side: usize| {
            (blocks[side] * self.cores.block[2 * side]) as f64 * product.line_bytes[side] * patches[1 - side] as f64
        };
        bytes(0).max(bytes(1)) / self.cores.stream_bytes_per_cycle
    }

    fn starved_per_group(&self, product: &Product, deal: Deal) -> f64 {
        (self.feed_cycles(product, deal) - self.busy_cycles(product, deal)).max(0.0)
    }
}

/// Sizes of a patch along a side of `blocks`, from one up in steps of about a quarter, each cutting it evenly.
fn patch_sizes(blocks: u64) -> impl Iterator<Item = u64> {
    let fewer = |&patches: &u64| (patches > 1).then(|| patches - (patches / 5).max(1));
    let mut last_size = 0;
    let sizes = std::iter::successors(Some(blocks), fewer).map(move |patches| blocks.div_ceil(patches));
    sizes.filter(move |&size| std::mem::replace(&mut last_size, size) != size)
}
