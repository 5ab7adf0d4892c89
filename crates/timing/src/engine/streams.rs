//! An array fed by streams, which are often slower than its arithmetic.

use npusim_hw::{Array, Kernel, Streams};

use super::Tally;
use crate::Work;

pub(super) struct StreamCosts<'a> {
    streams: &'a Streams,
    array: &'a Array,
    /// The largest window that one unit takes.
    native_window: [u64; 2],
}

/// Which way a command's map crosses the boundary of the chip.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Crossing {
    Read,
    Write,
}

impl<'a> StreamCosts<'a> {
    pub fn new(streams: &'a Streams, array: &'a Array) -> Self {
        let windows = array.modes.values().filter(|mode| mode.kernels.contains(&Kernel::Conv)).map(|mode| mode.window);
        let native_window = windows.max_by_key(|[height, width]| height * width).unwrap_or([1, 1]);
        Self { streams, array, native_window }
    }

    /// Tallies the slower of the two streams if it outlasts the arithmetic, and says whether it does.
    pub fn tally_if_slower(&self, head: &Work, arithmetic_cycles: f64, tally: &mut impl Tally) -> bool {
        let (rounds, results) = (self.rounds(head), head.outputs() as f64);
        let result_cycles = 1.0 / self.streams.results_per_cycle;
        let (passes, access_cycles) = (self.passes(head), self.streams.cycles_per_access);
        let reads = input_elements(head) / self.elements_per_access(head);
        let writes = results / self.elements_per_access(head);

        let (leaving, accessing) = (rounds * results * result_cycles, (passes * reads + writes) * access_cycles);
        if arithmetic_cycles >= leaving.max(accessing) {
            return false;
        }
        if leaving >= accessing {
            tally.add(&"streams", "results", &[("rounds", rounds), ("results", results), ("cycles", result_cycles)]);
        } else {
            tally.add(&"streams", "SRAM reads", &[("passes", passes), ("accesses", reads), ("cycles", access_cycles)]);
            tally.add(&"streams", "SRAM writes", &[("accesses", writes), ("cycles", access_cycles)]);
        }
        true
    }

    /// The first round's set-up is the command's own.
    pub fn tally_later_rounds(&self, head: &Work, tally: &mut impl Tally) {
        let later = ("later rounds", self.rounds(head) - 1.0);
        tally.add(&"streams", "set-up", &[later, ("cycles", self.array.command_cycles)]);
    }

    /// The traffic that a map of `bytes` in external memory causes, as the first input or the result of `head`.
    pub fn external_bytes(&self, head: &Work, bytes: u64, crossing: Crossing) -> f64 {
        if bytes <= self.streams.cache_kib.saturating_mul(1024) {
            return bytes as f64;
        }
        let passes = if crossing == Crossing::Read { self.passes(head) } else { 1.0 };
        let element_bytes = head.dtype.bytes() as f64;
        // Neighbouring pixels share a burst when a pixel is smaller than one.
        let burst_bytes = self.streams.burst_bytes.min(head.out_channels as f64 * element_bytes);
        let waste =
            if self.is_narrow(head) { burst_bytes / (self.elements_per_access(head) * element_bytes) } else { 1.0 };
        bytes as f64 * passes * waste.max(1.0)
    }

    fn window_parts(&self, work: &Work) -> u64 {
        let along = |axis: usize| work.window[axis].div_ceil(self.native_window[axis]);
        if work.kernel.is_product() { along(0) * along(1) } else { 1 }
    }

    fn rounds(&self, work: &Work) -> f64 {
        self.window_parts(work).div_ceil(self.array.rows) as f64
    }

    /// How often the input is read: by each part of the window, for each block of output channels.
    fn passes(&self, work: &Work) -> f64 {
        let channels = if work.kernel.is_product() { work.out_channels / work.groups } else { 1 };
        self.window_parts(work) as f64 * channels.div_ceil(self.streams.channels_per_pass) as f64
    }

    fn is_narrow(&self, work: &Work) -> bool {
        self.streams.narrow.contains(&work.kernel)
    }

    fn elements_per_access(&self, work: &Work) -> f64 {
        let per_word = self.streams.word_bytes as f64 / work.dtype.bytes() as f64;
        if self.is_narrow(work) { per_word.min(work.stride[1] as f64) } else { per_word }
    }
}

fn input_elements(work: &Work) -> f64 {
    let channels = match work.kernel {
        kernel if kernel.is_product() => work.in_channels as f64 * work.groups as f64,
        Kernel::Elementwise => 2.0 * work.out_channels as f64,
        _ => work.out_channels as f64,
    };
    work.positions() as f64 * work.stride[0] as f64 * work.stride[1] as f64 * channels
}
