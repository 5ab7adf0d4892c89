//! An engine fed by streams, which are often slower than its arithmetic.

use npusim_hw::{Array, Kernel, Streams};

use super::Tally;
use crate::Work;

pub(super) struct StreamCosts<'a> {
    streams: &'a Streams,
    array: &'a Array,
    /// The largest window that one unit takes.
    native_window: [u64; 2],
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
        let (passes, access_cycles) = (self.passes(head) as f64, self.streams.cycles_per_access);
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

    /// What one access carries, for a kernel class that walks a map channel by channel.
    pub fn access_bytes(&self, head: &Work) -> Option<u64> {
        self.is_narrow(head).then(|| head.dtype.bytes_of(head.stride[1]).min(self.streams.word_bytes))
    }

    fn window_parts(&self, work: &Work) -> u64 {
        let along = |axis: usize| work.window[axis].div_ceil(self.native_window[axis]);
        if work.kernel.is_product() { along(0) * along(1) } else { 1 }
    }

    fn rounds(&self, work: &Work) -> f64 {
        self.window_parts(work).div_ceil(self.array.rows) as f64
    }

    /// How often the input is read: by each part of the window, for each block of output channels.
    pub fn passes(&self, work: &Work) -> u64 {
        let channels = if work.kernel.is_product() { work.out_channels / work.groups } else { 1 };
        self.window_parts(work).saturating_mul(channels.div_ceil(self.streams.channels_per_pass))
    }

    fn is_narrow(&self, work: &Work) -> bool {
        self.streams.narrow.contains(&work.kernel)
    }

    fn elements_per_access(&self, work: &Work) -> f64 {
        let per_word = (self.streams.word_bytes * 8) as f64 / work.dtype.bits() as f64;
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
