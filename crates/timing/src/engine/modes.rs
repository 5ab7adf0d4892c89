//! An array that unrolls some loops of a kernel and walks down the map in strips.

use npusim_hw::{Array, Kernel, Mode, Stride};
use strum::{EnumCount, IntoEnumIterator};

use super::Tally;
use crate::Work;

pub(super) struct Modes<'a> {
    /// For each kernel class, the modes that serve it or else its nearest fallback.
    by_kernel: [Vec<(&'a str, &'a Mode)>; Kernel::COUNT],
    pixel_scale: f64,
    channel_scale: f64,
}

impl<'a> Modes<'a> {
    pub fn new(array: &'a Array) -> Self {
        let mut by_kernel: [Vec<_>; Kernel::COUNT] = Default::default();
        for (name, mode) in &array.modes {
            mode.kernels.iter().for_each(|&kernel| by_kernel[kernel as usize].push((name.as_str(), mode)));
        }
        for kernel in Kernel::iter() {
            let served = kernel.lineage().find(|&class| !by_kernel[class as usize].is_empty());
            if let Some(class) = served.filter(|&class| class != kernel) {
                by_kernel[kernel as usize] = by_kernel[class as usize].clone();
            }
        }
        let [rows, cols] = array.modes_at;
        Self { by_kernel, pixel_scale: array.cols as f64 / cols as f64, channel_scale: array.rows as f64 / rows as f64 }
    }

    /// Tallies the work in its fastest mode.
    pub fn tally(&self, work: &Work, type_cost: f64, tally: &mut impl Tally) {
        let timed = self.by_kernel[work.kernel as usize].iter().map(|&(name, mode)| {
            let mut cycles = 0.0;
            self.tally_in(name, mode, work, type_cost, &mut cycles);
            (cycles, name, mode)
        });
        if let Some((_, name, mode)) = timed.min_by(|a, b| a.0.total_cmp(&b.0)) {
            self.tally_in(name, mode, work, type_cost, tally);
        }
    }

    fn tally_in(&self, name: &str, mode: &Mode, work: &Work, type_cost: f64, tally: &mut impl Tally) {
        let (strips, rows) = self.strips(mode, work);
        // A mode built for channels apart spreads groups over its lanes; any other takes them one by one.
        let channelwise = work.in_channels == 1 && mode.kernels.contains(&work.kernel);
        let groups = if channelwise { 1 } else { work.groups };
        let out_lanes = mode.out_channels as f64 * self.channel_scale;
        let out_blocks = groups as f64 * blocks(work.out_channels / groups, out_lanes);
        let in_blocks = blocks(work.in_channels, mode.in_channels as f64);
        let strips = ("strips", strips);
        let out_blocks = ("output channel blocks", out_blocks);
        let in_blocks = ("input channel blocks", in_blocks);
        let parts = window_parts(mode, work);
        let windows = ("window parts", parts as f64);
        let split_cost = if parts > 1 { mode.split_window_cost } else { 1.0 };
        let starts = ("starts per pass", mode.max_rows.map_or(1.0, |most| (rows / most as f64).ceil()));
        let row_cycles = ("cycles per row", mode.cycles_per_row * split_cost * type_cost);

        tally.add(&name, "rows", &[strips, out_blocks, in_blocks, windows, ("rows", rows), row_cycles]);
        tally.add(
            &name,
            "start-up",
            &[strips, out_blocks, in_blocks, windows, starts, ("cycles", mode.startup_cycles)],
        );
        tally.add(&name, "drain", &[strips, out_blocks, ("cycles", mode.drain_cycles)]);
    }

    /// How many strips cover the map, and the rows in each.
    fn strips(&self, mode: &Mode, work: &Work) -> (f64, f64) {
        let [rows, cols] = match mode.stride {
            Stride::Skip => [work.rows, work.cols],
            Stride::SkipRows => [work.rows, work.cols * work.stride[1]],
            Stride::ComputeThenDrop => [work.rows * work.stride[0], work.cols * work.stride[1]],
        };
        let pixels = mode.pixels as f64 * self.pixel_scale;
        if cols == 1 { (1.0, blocks(rows, pixels)) } else { (blocks(cols, pixels), rows as f64) }
    }
}

/// Passes over `count` items with `lanes` at a time. A scaled-down array may have a fraction of a lane.
fn blocks(count: u64, lanes: f64) -> f64 {
    // The margin keeps an exact fit from rounding up when `lanes` is not a binary fraction.
    (count as f64 / lanes * (1.0 - 1e-12)).ceil()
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
