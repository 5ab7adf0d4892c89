//! An engine that unrolls some loops of a kernel and walks down the map in strips.

use std::ops::Range;

use npusim_hw::{Array, Kernel, Lanes, Mode, Stride};
use strum::{EnumCount, IntoEnumIterator};

use super::{Appetite, Tally};
use crate::Work;

pub(super) struct Modes<'a> {
    modes: Vec<(&'a str, &'a Mode, Lanes)>,
    /// For each kernel class, where `places` lists the modes that serve it or else its nearest fallback.
    by_kernel: [Range<u32>; Kernel::COUNT],
    places: Vec<u32>,
}

/// The counts whose product is a work's passes in one mode.
struct Passes {
    strips: u64,
    rows: u64,
    /// How often a pass starts again because the accumulators are full.
    starts: u64,
    /// Groups that are taken one by one.
    groups: u64,
    out_blocks: u64,
    in_blocks: u64,
    window_parts: u64,
}

impl<'a> Modes<'a> {
    pub fn new(array: &'a Array) -> Self {
        let modes: Vec<_> = array.modes.iter().map(|(name, mode)| (name.as_str(), mode, array.lanes(mode))).collect();
        let mut listed: Vec<(Kernel, u32)> = (0..)
            .zip(&modes)
            .flat_map(|(place, (_, mode, _))| mode.kernels.iter().map(move |&kernel| (kernel, place)))
            .collect();
        listed.sort_unstable();
        let mut own: [Range<u32>; Kernel::COUNT] = Default::default();
        for (end, &(kernel, _)) in (1..).zip(&listed) {
            let range = &mut own[kernel as usize];
            *range = if range.end == 0 { end - 1..end } else { range.start..end };
        }
        let mut by_kernel: [Range<u32>; Kernel::COUNT] = Default::default();
        for kernel in Kernel::iter() {
            let served = kernel.lineage().map(|class| &own[class as usize]).find(|range| range.end > 0);
            by_kernel[kernel as usize] = served.cloned().unwrap_or_default();
        }
        Self { modes, by_kernel, places: listed.into_iter().map(|(_, place)| place).collect() }
    }

    pub fn serving(&self, kernel: Kernel) -> &[u32] {
        let Range { start, end } = self.by_kernel[kernel as usize];
        &self.places[start as usize..end as usize]
    }

    pub fn name(&self, place: u32) -> &'a str {
        self.modes[place as usize].0
    }

    pub fn tally(&self, place: u32, work: &Work, type_cost: f64, tally: &mut impl Tally) {
        let (name, mode, lanes) = &self.modes[place as usize];
        let passes = Passes::of(mode, lanes, work);
        let strips = ("strips", passes.strips as f64);
        let out_blocks = ("output channel blocks", passes.groups as f64 * passes.out_blocks as f64);
        let in_blocks = ("input channel blocks", passes.in_blocks as f64);
        let windows = ("window parts", passes.window_parts as f64);
        let split_cost = if passes.window_parts > 1 { mode.split_window_cost } else { 1.0 };
        let (rows, starts) = (("rows", passes.rows as f64), ("starts per pass", passes.starts as f64));
        let row_cycles = ("cycles per row", mode.cycles_per_row * split_cost * type_cost * lanes.turns as f64);

        tally.add(name, "rows", &[strips, out_blocks, in_blocks, windows, rows, row_cycles]);
        tally.add(name, "start-up", &[strips, out_blocks, in_blocks, windows, starts, ("cycles", mode.startup_cycles)]);
        tally.add(name, "drain", &[strips, out_blocks, ("cycles", mode.drain_cycles)]);
    }

    /// A block of output channels is finished, strip by strip, before the next begins.
    pub fn appetite(&self, place: u32, work: &Work) -> Appetite {
        let (_, mode, lanes) = &self.modes[place as usize];
        let passes = Passes::of(mode, lanes, work);
        let input_reads = if work.kernel.is_product() && work.in_channels > 1 { passes.out_blocks } else { 1 };
        let max_rows = mode.max_rows.unwrap_or(1);
        let is_list = work.is_list;
        Appetite {
            positions: if is_list { lanes.pixels.saturating_mul(max_rows) } else { 1 },
            rows: if is_list { 1 } else { max_rows },
            cols: if is_list { 1 } else { lanes.pixels },
            channels: lanes.out_channels,
            depth: lanes.in_channels,
            held_channels: lanes.out_channels,
            passes: [input_reads.saturating_mul(passes.window_parts), passes.strips.saturating_mul(passes.starts)],
            ..Appetite::PLAIN
        }
    }
}

impl Passes {
    fn of(mode: &Mode, lanes: &Lanes, work: &Work) -> Self {
        let [rows, cols] = match mode.stride {
            Stride::Skip => [work.rows, work.cols],
            Stride::SkipRows => [work.rows, work.cols * work.stride[1]],
            Stride::ComputeThenDrop => [work.rows * work.stride[0], work.cols * work.stride[1]],
        };
        let (strips, rows) = if work.is_list && cols == 1 {
            (1, rows.div_ceil(lanes.pixels))
        } else {
            (cols.div_ceil(lanes.pixels), rows)
        };
        // A mode built for channels apart spreads groups over its lanes; any other takes them one by one.
        let channelwise = work.in_channels == 1 && mode.kernels.contains(&work.kernel);
        let groups = if channelwise { 1 } else { work.groups };
        Self {
            strips,
            rows,
            starts: mode.max_rows.map_or(1, |most| rows.div_ceil(most)),
            groups,
            out_blocks: (work.out_channels / groups).div_ceil(lanes.out_channels),
            in_blocks: work.in_channels.div_ceil(lanes.in_channels),
            window_parts: window_parts(mode, work),
        }
    }
}

fn window_parts(mode: &Mode, work: &Work) -> u64 {
    let [(height, native_height), (width, native_width)] = [0, 1].map(|axis| (work.window[axis], mode.window[axis]));
    if work.kernel == Kernel::Pool && native_height > 1 && native_width > 1 {
        // A large pooling window is a cascade of native ones, each of which widens the reach.
        return (height - 1).div_ceil(native_height - 1).max((width - 1).div_ceil(native_width - 1)).max(1);
    }
    if mode.line_windows && height.min(width) == 1 {
        return (height * width).div_ceil(native_height * native_width);
    }
    height.div_ceil(native_height) * width.div_ceil(native_width)
}
