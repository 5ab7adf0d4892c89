//! An engine that makes a block of results at a time: the shape of the block, and what is read again for each.

use npusim_hw::{Blocks, Kernel, Operator};

use super::Appetite;
use crate::{SUM_BYTES, Work};

/// The search tries at most this many depths, and this many heights of each.
const MAX_STEPS: u64 = 32;

/// The shape that was chosen for a whole map. A tile too small for it takes a thinner and wider one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Block {
    rows: u32,
    cols: u32,
    channels: u32,
    /// The map's rows over its rows of blocks, so that tiles together count as many blocks as the whole does.
    row_pitch: f32,
}

/// How blocks cover a work.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Walk {
    /// The `[rows, columns, channels]` of one.
    pub size: [u64; 3],
    pub position_blocks: f64,
    pub channel_blocks: f64,
    /// Positions of the input that are read in all, each with all its channels.
    pub input_positions: f64,
    /// The neighbouring bytes that one read of the input takes.
    pub input_run_bytes: f64,
    /// The same for a write, where a block's channels are not just those of a packed result.
    pub result_run_bytes: Option<f64>,
}

/// A work as blocks see it. A list of positions is one long row.
pub(super) struct BlockPlanner<'a> {
    blocks: &'a Blocks,
    work: &'a Work,
    /// Each of these is for rows, then columns.
    extents: [u64; 2],
    units: [u64; 2],
    most: [u64; 2],
    strides: [u64; 2],
    /// Of the part of the window whose input is held.
    reaches: [u64; 2],
    inputs: [u64; 2],
    window_parts: u64,
    /// Of a product that sums over channels: those of its input that are held at once.
    in_channels: Option<u64>,
}

impl<'a> BlockPlanner<'a> {
    /// `None` for work that has no window and no sums, and so reads each value once whatever the block.
    pub fn new(blocks: &'a Blocks, work: &'a Work, lanes: &Appetite) -> Option<Self> {
        if !work.kernel.is_product() && work.kernel != Kernel::Pool {
            return None;
        }
        let [most_rows, most_cols, _] = blocks.max_size;
        let spans = [0, 1].map(|axis| (work.window[axis] - 1) * u64::from(work.dilation[axis]) + 1);
        let held = blocks.max_window.unwrap_or(spans);
        let is_summed = work.kernel.is_product() && work.kernel != Kernel::Depthwise;
        let turned = |[rows, cols]: [u64; 2]| if work.is_list { [cols, rows] } else { [rows, cols] };
        Some(Self {
            blocks,
            work,
            extents: turned([work.rows, work.cols]),
            units: if work.is_list { [1, lanes.patch[0] * lanes.patch[1]] } else { lanes.patch },
            most: if work.is_list { [1, most_rows * most_cols] } else { [most_rows, most_cols] },
            // The loops of a transposed convolution run over its input.
            strides: if work.operator == Some(Operator::ConvTranspose) { [1, 1] } else { turned(work.stride) },
            reaches: turned([spans[0].min(held[0]), spans[1].min(held[1])]),
            inputs: turned(work.input),
            window_parts: spans[0].div_ceil(held[0]) * spans[1].div_ceil(held[1]),
            in_channels: is_summed.then(|| lanes.depth.min(work.in_channels).next_multiple_of(blocks.pad_channels)),
        })
    }

    /// The block that fits and moves the fewest inputs and weights. The smallest, if none fits.
    pub fn choose(&self) -> Block {
        let (blocks, [rows, cols]) = (self.blocks, self.extents);
        let deepest = self.channels().min(blocks.max_size[2]);
        let depth_step = blocks.split_channels.max((deepest / MAX_STEPS).next_multiple_of(blocks.split_channels));
        let row_step = self.units[0].max((self.largest(0) / MAX_STEPS).next_multiple_of(self.units[0]));
        let depths = (1..).map(|count| count * depth_step).take_while(|&depth| depth < deepest).chain([deepest]);
        // Without sums over channels, a deeper block only leaves less room for positions.
        let depths = depths.take(if self.in_channels.is_some() { usize::MAX } else { 1 });
        let mut best = (f64::INFINITY, [self.units[0], self.units[1], deepest.min(depth_step)]);
        let input_rows = self.inputs[0].min((rows - 1) * self.strides[0] + self.reaches[0]);
        let input_values = input_rows as f64 * self.inputs[1] as f64 * self.work.input_channels() as f64;
        for depth in depths {
            let (input_cost, weight_cost) = self.costs(depth);
            for height in (1..).map(|count| count * row_step).take_while(|&height| height <= self.largest(0)) {
                let Some(width) = self.widest(height, depth) else { break };
                let held = self.input_size(0, height) * self.input_size(1, width);
                let cost = input_cost * held as f64 / (height * width) as f64
                    + weight_cost * rows.div_ceil(height) as f64 * cols.div_ceil(width) as f64;
                let holds_most = 2.0 * held as f64 * self.in_channels.unwrap_or(depth) as f64 > input_values;
                let cost = if blocks.favour_whole_input && holds_most { cost / 2.0 } else { cost };
                best = if cost < best.0 { (cost, [height, width, depth]) } else { best };
            }
        }
        let [height, width, channels] = best.1.map(|size| size.min(u32::MAX.into()) as u32);
        Block { rows: height, cols: width, channels, row_pitch: rows as f32 / rows.div_ceil(height.into()) as f32 }
    }

    /// A thin tile never reads less than its share of what the whole map does, so cutting alone gains nothing.
    pub fn walk(&self, block: Block) -> Walk {
        let [rows, cols, channels] = [block.rows, block.cols, block.channels].map(u64::from);
        let (channels, row_blocks) =
            (channels.min(self.channels()), f64::from(self.extents[0] as f32 / block.row_pitch));
        let height = rows.min(self.extents[0].next_multiple_of(self.units[0]));
        if height == rows {
            return self.cover([rows, cols, channels], row_blocks.max(1.0));
        }
        let share = self.cover([rows, cols, channels], row_blocks);
        let thin = self.cover([height, self.widest(height, channels).unwrap_or(cols), channels], 1.0);
        Walk {
            position_blocks: thin.position_blocks.max(share.position_blocks),
            input_positions: thin.input_positions.max(share.input_positions),
            input_run_bytes: thin.input_run_bytes.min(share.input_run_bytes),
            ..thin
        }
    }

    /// A block at the edge of the map is read whole.
    fn cover(&self, [height, width, channels]: [u64; 3], row_blocks: f64) -> Walk {
        let (work, [rows, cols]) = (self.work, self.extents);
        let position_blocks = row_blocks * cols.div_ceil(width) as f64;
        let channel_blocks = self.channels().div_ceil(channels) as f64;
        let [in_rows, in_cols] =
            [(0, height), (1, width)].map(|(axis, size)| self.input_size(axis, size).min(self.inputs[axis]));
        let readings = self.window_parts as f64 * if self.in_channels.is_some() { channel_blocks } else { 1.0 };
        let held_channels = self.in_channels.unwrap_or(channels);
        let run = match u64::from(work.entry_channels[0]) {
            1 if held_channels != work.input_channels() => held_channels,
            1 => in_cols * held_channels,
            entry => in_cols * entry,
        };
        let made_channels = channels.next_multiple_of(self.blocks.pad_channels);
        let size =
            if work.is_list { [width.min(cols), 1, channels] } else { [height.min(rows), width.min(cols), channels] };
        Walk {
            size,
            position_blocks,
            channel_blocks: channel_blocks * (work.out_channels / self.channels()) as f64,
            input_positions: position_blocks * (in_rows * in_cols) as f64 * readings,
            input_run_bytes: work.dtype.bytes_of(run) as f64,
            result_run_bytes: (work.entry_channels[1] == 1 && (work.writes_part || made_channels != work.out_channels))
                .then(|| work.dtype.bytes_of(made_channels) as f64),
        }
    }

    /// Those that a block may span: of one group, where a product sums over channels.
    fn channels(&self) -> u64 {
        self.work.out_channels / if self.in_channels.is_some() { self.work.groups } else { 1 }
    }

    /// What reading the input once for each result moves, and reading the weights once.
    fn costs(&self, depth: u64) -> (f64, f64) {
        let (work, channels) = (self.work, self.channels());
        let input_channels =
            if self.in_channels.is_some() { work.in_channels * channels.div_ceil(depth) } else { channels };
        let weights = if work.kernel.is_product() { work.depth() as f64 * channels as f64 } else { 0.0 };
        (work.positions() as f64 * input_channels as f64, weights)
    }

    fn largest(&self, axis: usize) -> u64 {
        self.extents[axis].min(self.most[axis]).next_multiple_of(self.units[axis])
    }

    fn input_size(&self, axis: usize, size: u64) -> u64 {
        let unit = if self.work.is_list { 1 } else { self.units[axis] };
        ((size - 1) * self.strides[axis] + self.reaches[axis]).next_multiple_of(unit)
    }

    /// The most columns that fit beside this many rows and channels.
    fn widest(&self, height: u64, depth: u64) -> Option<u64> {
        let Blocks { kib, bank_bytes: [sum_bank, input_bank], pad_channels, .. } = *self.blocks;
        let (depth, unit) = (depth.next_multiple_of(pad_channels), self.units[1]);
        let sum_bytes = (height * depth * SUM_BYTES) as f64;
        let input_bytes =
            self.input_size(0, height) as f64 * self.work.dtype.bytes_of(self.in_channels.unwrap_or(depth)) as f64;
        let in_banks = |bytes: f64, bank: u64| (bytes / bank as f64).ceil() * bank as f64;
        let room = (kib * 1024) as f64;
        let fits = |width: u64| {
            in_banks(sum_bytes * width as f64, sum_bank)
                + in_banks(input_bytes * self.input_size(1, width) as f64, input_bank)
                <= room
        };
        // The answer lies between those without banks, and with a whole bank lost on each side.
        let halo_bytes = input_bytes * (self.reaches[1] as f64 - self.strides[1] as f64);
        let units_in =
            |room: f64| ((room - halo_bytes) / (sum_bytes + input_bytes * self.strides[1] as f64) / unit as f64) as u64;
        let mut too_many = units_in(room).min(self.largest(1) / unit) + 1;
        let mut enough = units_in(room - (sum_bank + input_bank) as f64).min(too_many).saturating_sub(1);
        while enough + 1 < too_many {
            let middle = enough.midpoint(too_many);
            *if fits(middle * unit) { &mut enough } else { &mut too_many } = middle;
        }
        (enough > 0).then_some(enough * unit)
    }
}

/// The neighbouring bytes of one access to the input, a constant operand and the result, in work without a window.
///
/// Such a block takes rows and columns first, in powers of two, and channels with what is left of half the room.
pub(super) fn plain_run_bytes(blocks: &Blocks, work: &Work) -> [Option<f64>; 3] {
    let Blocks { kib, bank_bytes: [bank, _], max_size: [most_rows, most_cols, _], split_channels, .. } = *blocks;
    match work.kernel {
        Kernel::Scale => {
            let positions = 1 << (work.rows.min(most_rows).ilog2() + work.cols.min(most_cols).ilog2());
            let channels = (kib * 1024 / 2 / bank * bank / positions).max(split_channels);
            [None, (channels < work.out_channels).then(|| work.dtype.bytes_of(channels) as f64), None]
        }
        Kernel::Elementwise => [None; 3],
        Kernel::Transpose | Kernel::Shuffle => {
            let run_bytes = Some(work.dtype.bytes_of(blocks.pad_channels) as f64);
            [run_bytes, None, run_bytes]
        }
        _ => [blocks.copy_run_bytes.map(|bytes| bytes as f64), None, None],
    }
}
