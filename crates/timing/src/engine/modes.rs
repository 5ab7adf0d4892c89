//! An engine that unrolls some loops of a kernel and walks down the map in strips.

use std::ops::Range;

use npusim_hw::{Array, Kernel, Lanes, Mode, Stride};
use strum::{EnumCount, IntoEnumIterator};

use super::{Appetite, Tally};
use crate::Work;

pub(super) struct Modes<'a> {
    /// With its lanes, and the rows and columns of its pixels.
    modes: Vec<(&'a str, &'a Mode, Lanes, [u64; 2])>,
    /// For each kernel class, where `places` lists the general modes that serve it or else its nearest fallback.
    by_kernel: [Range<u32>; Kernel::COUNT],
    places: Vec<u32>,
    /// The modes that serve only some work of their classes.
    special: Vec<u32>,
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
        let modes = array.modes.iter().map(|(name, mode)| (name.as_str(), mode, array.lanes(mode)));
        let modes: Vec<_> = modes.map(|(name, mode, lanes)| (name, mode, lanes, array.patch(lanes))).collect();
        let special = (0..).zip(&modes).filter(|(_, mode)| !mode.1.is_general()).map(|(place, _)| place).collect();
        let mut listed: Vec<(Kernel, u32)> = (0..)
            .zip(&modes)
            .filter(|(_, (_, mode, ..))| mode.is_general())
            .flat_map(|(place, (_, mode, ..))| mode.kernels.iter().map(move |&kernel| (kernel, place)))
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
        Self { modes, by_kernel, special, places: listed.into_iter().map(|(_, place)| place).collect() }
    }

    pub fn serving(&self, work: &Work) -> impl Iterator<Item = u32> {
        let Range { start, end } = self.by_kernel[work.kernel as usize];
        let mode = |place: u32| self.modes[place as usize].1;
        let suits = move |&place: &u32| {
            let Mode { kernels, operators, max_in_channels, max_window, .. } = mode(place);
            operators.as_ref().is_none_or(|names| work.operator.is_some_and(|name| names.contains(&name)))
                && max_in_channels.is_none_or(|most| work.in_channels <= most)
                && max_window.is_none_or(|[height, width]| work.window[0] <= height && work.window[1] <= width)
                && kernels.contains(&work.kernel)
        };
        let special = self.special.iter().copied().filter(suits);
        let is_named = special.clone().any(|place| mode(place).operators.is_some());
        let all = self.places[start as usize..end as usize].iter().copied().chain(special);
        all.filter(move |&place| !is_named || mode(place).operators.is_some())
    }

    pub fn latency_cycles(&self, place: u32) -> f64 {
        self.modes[place as usize].1.latency_cycles
    }

    pub fn has_even_passes(&self, place: u32) -> bool {
        self.modes[place as usize].1.even_passes
    }

    pub fn name(&self, place: u32) -> &'a str {
        self.modes[place as usize].0
    }

    /// `blocks` is the number of blocks of positions, on an engine that has them.
    pub fn tally(&self, place: u32, work: &Work, type_cost: f64, blocks: Option<f64>, tally: &mut impl Tally) {
        let (name, mode, lanes, patch) = &self.modes[place as usize];
        let passes = Passes::of(mode, lanes, *patch, work);
        let strips = ("strips", passes.strips as f64);
        let out_blocks = ("output channel blocks", passes.groups as f64 * passes.out_blocks as f64);
        let in_blocks = ("input channel blocks", passes.in_blocks as f64);
        let windows = ("window parts", passes.window_parts as f64);
        let split_cost = if passes.window_parts > 1 { mode.split_window_cost } else { 1.0 };
        let (rows, starts) = (("rows", passes.rows as f64), ("starts per pass", passes.starts as f64));
        let row_cycles = ("cycles per row", mode.cycles_per_row * split_cost * type_cost * lanes.turns as f64);

        let loads = ("loads", blocks.unwrap_or(strips.1 * starts.1));
        if loads.1 * mode.load_cycles > strips.1 * rows.1 * row_cycles.1 {
            tally.add(name, "loading weights", &[out_blocks, in_blocks, windows, loads, ("cycles", mode.load_cycles)]);
        } else {
            tally.add(name, "rows", &[strips, out_blocks, in_blocks, windows, rows, row_cycles]);
        }
        if passes.window_parts > 1 {
            let extra = ("passes", mode.split_passes);
            tally.add(name, "joining the parts", &[strips, out_blocks, in_blocks, extra, rows, row_cycles]);
        }
        tally.add(name, "start-up", &[strips, out_blocks, in_blocks, windows, starts, ("cycles", mode.startup_cycles)]);
        tally.add(name, "drain", &[strips, out_blocks, ("cycles", mode.drain_cycles)]);
    }

    /// A block of output channels is finished, strip by strip, before the next begins.
    pub fn appetite(&self, place: u32, work: &Work) -> Appetite {
        let (_, mode, lanes, patch) = &self.modes[place as usize];
        let passes = Passes::of(mode, lanes, *patch, work);
        let input_reads = if work.kernel.is_product() && work.in_channels > 1 { passes.out_blocks } else { 1 };
        let max_rows = mode.max_rows.unwrap_or(1);
        let is_list = work.is_list;
        Appetite {
            positions: if is_list { lanes.pixels.saturating_mul(max_rows) } else { 1 },
            rows: if is_list { 1 } else { max_rows * patch[0] },
            cols: if is_list { 1 } else { patch[1] },
            patch: *patch,
            channels: pass_channels(mode, lanes.out_channels, work.out_channels / passes.groups),
            depth: lanes.in_channels,
            held_channels: lanes.out_channels,
            passes: [input_reads.saturating_mul(passes.window_parts), passes.strips.saturating_mul(passes.starts)],
            weights_first: mode.weights_first,
            ..Appetite::PLAIN
        }
    }
}

impl Passes {
    fn of(mode: &Mode, lanes: &Lanes, patch: [u64; 2], work: &Work) -> Self {
        if mode.flat_maps && work.entry_channels[0] == 1 && !work.kernel.is_product() && work.window_area() == 1 {
            let rows = work.outputs().div_ceil(lanes.pixels.saturating_mul(lanes.out_channels));
            return Self { strips: 1, rows, starts: 1, groups: 1, out_blocks: 1, in_blocks: 1, window_parts: 1 };
        }
        let [rows, cols] = match mode.stride {
            Stride::Skip => [work.rows, work.cols],
            Stride::SkipRows => [work.rows, work.cols * work.stride[1]],
            Stride::ComputeThenDrop => [work.rows * work.stride[0], work.cols * work.stride[1]],
        };
        let (strips, rows) = if work.is_list && cols == 1 {
            (1, rows.div_ceil(lanes.pixels))
        } else if work.input[0] == 1 {
            (cols.div_ceil(lanes.pixels), rows)
        } else {
            (cols.div_ceil(patch[1]), rows.div_ceil(patch[0]))
        };
        // A mode built for channels apart spreads groups over its lanes; any other takes them one by one.
        let channelwise = work.in_channels == 1 && mode.kernels.contains(&work.kernel);
        let groups = if channelwise { 1 } else { work.groups };
        let channels = work.out_channels / groups;
        Self {
            strips,
            rows,
            starts: mode.max_rows.map_or(1, |most| rows.div_ceil(most)),
            groups,
            out_blocks: channels.div_ceil(pass_channels(mode, lanes.out_channels, channels)),
            in_blocks: work.in_channels.div_ceil(lanes.in_channels),
            window_parts: window_parts(mode, work),
        }
    }
}

/// How many of a group's output channels one pass takes.
fn pass_channels(mode: &Mode, lanes: u64, channels: u64) -> u64 {
    /// Keeps the search short on a huge array.
    const MAX_TRIES: usize = 4096;
    if !mode.even_passes || channels <= lanes {
        return lanes;
    }
    (1..=lanes).rev().take(MAX_TRIES).find(|&size| channels.is_multiple_of(size)).unwrap_or(lanes)
}

fn window_parts(mode: &Mode, work: &Work) -> u64 {
    let [(height, native_height), (width, native_width)] = [0, 1].map(|axis| (work.window[axis], mode.window[axis]));
    if work.kernel == Kernel::Pool && native_height > 1 && native_width > 1 {
        // A large pooling window is a cascade of native ones, each of which widens the reach.
        return (height - 1).div_ceil(native_height - 1).max((width - 1).div_ceil(native_width - 1)).max(1);
    }
    if mode.flat_windows || mode.line_windows && height.min(width) == 1 {
        return (height * width).div_ceil(native_height * native_width);
    }
    height.div_ceil(native_height) * width.div_ceil(native_width)
}
