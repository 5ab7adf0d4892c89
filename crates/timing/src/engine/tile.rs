//! A tile array: a matrix product blocked over cores, with two levels of local memory.
//!
//! Results stay in a core while the operands stream past. A large tile of results needs the operands fewer times, but
//! leaves less of the core's memory to them, so that partial sums are loaded and stored more often.

use npusim_hw::{Array, Chip, Cores, Kernel};

use super::Tally;
use crate::{Work, precision_of};

pub(super) struct TileArray<'a> {
    array: &'a Array,
    cores: &'a Cores,
    staging_bytes: f64,
}

/// One group's product, of M x K by K x N. Pairs here and below are `[along M, along N]`, or `[left, right]`.
struct Product {
    /// Blocks of results.
    blocks: [u64; 2],
    depth_blocks: u64,
    /// One row of the left operand, and one column of the right.
    line_bytes: [f64; 2],
    operand_bytes: [f64; 2],
    element_bytes: f64,
    block_cycles: f64,
    /// Which of a core's two kernels runs it.
    kernel: &'static str,
}

/// How one side of the results is dealt out.
#[derive(Clone, Copy)]
struct Side {
    cores: u64,
    blocks_per_core: u64,
    tile_blocks: u64,
    tiles: u64,
}

#[derive(Clone, Copy)]
struct Blocking {
    sides: [Side; 2],
    depth_tiles: u64,
    /// How often each operand comes from external memory, if that is where it lies.
    reads: [u64; 2],
}

impl<'a> TileArray<'a> {
    pub fn new(chip: &'a Chip) -> Option<Self> {
        let array = chip.array.as_ref()?;
        Some(Self { array, cores: array.cores.as_ref()?, staging_bytes: chip.staging_bytes() as f64 })
    }

    /// A depthwise convolution sums nothing across channels, so it is vector work.
    pub fn blocks(work: &Work) -> bool {
        work.kernel.is_product() && work.kernel != Kernel::Depthwise
    }

    pub fn tally(&self, work: &Work, tally: &mut impl Tally) {
        let product = self.product(work);
        let blocking = self.cheapest(&product);
        self.tally_arithmetic(&product, &blocking, work.groups, tally);
        let waiting = [("groups", work.groups as f64), ("cycles", self.starved_cycles(&product, &blocking))];
        tally.add(&"cores", "waiting for operands", &waiting);
    }

    /// The cycles in which the cores wait for the SRAM to feed them.
    pub fn wait_cycles(&self, work: &Work) -> f64 {
        if !Self::blocks(work) {
            return 0.0;
        }
        let product = self.product(work);
        work.groups as f64 * self.starved_cycles(&product, &self.cheapest(&product))
    }

    /// How often the left and the right operand are read from external memory.
    pub fn operand_reads(&self, work: &Work) -> [u64; 2] {
        if Self::blocks(work) { self.cheapest(&self.product(work)).reads } else { [1, 1] }
    }

    fn product(&self, work: &Work) -> Product {
        let [block_m, block_k, block_n] = self.cores.block;
        let (m, n) = (work.positions(), work.out_channels / work.groups);
        let element_bytes = work.dtype.bytes() as f64;
        // A core forms the windows itself, so it is sent each input once.
        let fresh_positions: u64 = (0..2).map(|axis| work.stride[axis].min(work.window[axis])).product();
        let line_bytes = [work.in_channels * fresh_positions, work.depth()].map(|count| count as f64 * element_bytes);
        let is_convolution = work.kernel == Kernel::Conv || work.cols > 1;
        let (kernel, kernel_cost) =
            if is_convolution { ("convolution", self.cores.conv_cost) } else { ("product", 1.0) };
        // A given partition may hold a layer in a type that the array lacks, which its compiler converts.
        let dtypes = &self.array.dtypes;
        let type_cost = dtypes.get(&precision_of(work.dtype)).unwrap_or(&dtypes[&self.array.default_dtype]);
        Product {
            blocks: [m.div_ceil(block_m), n.div_ceil(block_n)],
            depth_blocks: work.in_channels.div_ceil(block_k) * work.window_area(),
            line_bytes,
            operand_bytes: [m as f64 * line_bytes[0], n as f64 * line_bytes[1]],
            element_bytes,
            block_cycles: type_cost * kernel_cost,
            kernel,
        }
    }

    fn tally_arithmetic(&self, product: &Product, blocking: &Blocking, groups: u64, tally: &mut impl Tally) {
        let groups = ("groups", groups as f64);
        let rows = ("row blocks per core", blocking.sides[0].blocks_per_core as f64);
        let cols = ("column blocks per core", blocking.sides[1].blocks_per_core as f64);
        let depth = ("depth blocks", product.depth_blocks as f64);
        let depth_tiles = ("depth tiles", blocking.depth_tiles as f64);
        tally.add(&"cores", product.kernel, &[groups, rows, cols, depth, ("cycles per block", product.block_cycles)]);
        tally.add(
            &"cores",
            "partial sums",
            &[groups, rows, cols, depth_tiles, ("cycles", self.cores.accumulate_cycles)],
        );
    }

    fn busy_cycles(&self, product: &Product, blocking: &Blocking) -> f64 {
        let mut cycles = 0.0;
        self.tally_arithmetic(product, blocking, 1, &mut cycles);
        cycles
    }

    /// Each operand passes through a core once for each tile along the other side, on a stream of its own.
    fn feed_cycles(&self, product: &Product, blocking: &Blocking) -> f64 {
        let bytes = |side: usize| {
            let lines = blocking.sides[side].blocks_per_core as f64 * self.block_lines(side);
            lines * product.line_bytes[side] * blocking.sides[1 - side].tiles as f64
        };
        bytes(0).max(bytes(1)) / self.cores.stream_bytes_per_cycle
    }

    fn starved_cycles(&self, product: &Product, blocking: &Blocking) -> f64 {
        (self.feed_cycles(product, blocking) - self.busy_cycles(product, blocking)).max(0.0)
    }

    /// Rows of cores share M and columns share N, but columns may join the rows, as a narrow N needs.
    fn cheapest(&self, product: &Product) -> Blocking {
        let (rows, cols) = (self.array.rows, self.array.cols);
        let port_bytes_per_cycle = cols as f64 * self.cores.stream_bytes_per_cycle;
        let bytes_per_cycle = self.cores.planning_bytes_per_cycle.min(port_bytes_per_cycle);
        let mut best: Option<((f64, f64), Blocking)> = None;
        for across in std::iter::successors(Some(cols), |&across| (across > 1).then_some(across / 2)) {
            for m in sides(product.blocks[0], rows * (cols / across)) {
                for blocking in sides(product.blocks[1], across).map_while(|n| self.fit(product, [m, n])) {
                    let cycles = self.busy_cycles(product, &blocking).max(self.feed_cycles(product, &blocking));
                    let read = |side: usize| product.operand_bytes[side] * blocking.reads[side] as f64;
                    let dram_cycles = (read(0) + read(1)) / bytes_per_cycle;
                    let cost = (cycles.max(dram_cycles), cycles + dram_cycles);
                    if best.is_none_or(|(least, _)| cost < least) {
                        best = Some((cost, blocking));
                    }
                }
            }
        }
        best.expect("a tile of one block always fits").1
    }

    /// The blocking with this tile of results, if both memories hold it.
    fn fit(&self, product: &Product, sides: [Side; 2]) -> Option<Blocking> {
        let [m, n] = [0, 1].map(|side| sides[side].tile_blocks as f64 * self.block_lines(side));
        let local_elements = (self.cores.local_kib * 1024) as f64 / product.element_bytes;
        let tile_depth_blocks = ((local_elements - m * n) / (2.0 * (m + n) * self.cores.block[1] as f64)) as u64;
        // The SRAM gathers the results of all cores.
        let spans = [m * sides[0].cores as f64, n * sides[1].cores as f64];
        let room_bytes = self.staging_bytes - spans[0] * spans[1] * product.element_bytes;
        let is_least = sides.iter().all(|side| side.tile_blocks == 1);
        if !is_least && (tile_depth_blocks == 0 || room_bytes < 0.0) {
            return None;
        }

        // A panel is what all cores need of an operand for one tile each. One that is staged serves all its tiles.
        let whole = product.operand_bytes;
        let panel = [0, 1].map(|side| (spans[side] * product.line_bytes[side]).min(whole[side]));
        let again = [sides[1].tiles, sides[0].tiles];
        let stagings = [
            ((panel[0] + whole[1]).min(whole[0] + panel[1]), [1, 1]),
            (panel[0], [1, again[1]]),
            (panel[1], [again[0], 1]),
        ];
        let traffic = |reads: &[u64; 2]| whole[0] * reads[0] as f64 + whole[1] * reads[1] as f64;
        let possible = stagings.into_iter().filter(|&(bytes, _)| bytes <= room_bytes).map(|(_, reads)| reads);
        let reads = possible.min_by(|a, b| traffic(a).total_cmp(&traffic(b))).unwrap_or(again);
        Some(Blocking { sides, depth_tiles: product.depth_blocks.div_ceil(tile_depth_blocks.max(1)), reads })
    }

    fn block_lines(&self, side: usize) -> f64 {
        self.cores.block[2 * side] as f64
    }
}

/// Ways to deal `blocks` out to `cores`, from the smallest tile up in steps of about a quarter.
fn sides(blocks: u64, cores: u64) -> impl Iterator<Item = Side> {
    let blocks_per_core = blocks.div_ceil(cores);
    let fewer = |&tiles: &u64| (tiles > 1).then(|| tiles - (tiles / 5).max(1));
    let mut last_size = 0;
    std::iter::successors(Some(blocks_per_core), fewer).filter_map(move |most_tiles| {
        let tile_blocks = blocks_per_core.div_ceil(most_tiles);
        let is_new = std::mem::replace(&mut last_size, tile_blocks) != tile_blocks;
        is_new.then(|| Side { cores, blocks_per_core, tile_blocks, tiles: blocks_per_core.div_ceil(tile_blocks) })
    })
}
