//! An engine fed by streams, which are often slower than its arithmetic.

use npusim_hw::{Array, Kernel, Streams};

use super::Tally;
use super::blocks::Walk;
use crate::Work;

pub(super) struct StreamCosts<'a> {
    streams: &'a Streams,
    array: &'a Array,
    /// The largest window that one unit takes.
    native_window: [u64; 2],
}

/// What passes between an engine and its memory for one tile.
pub(super) struct Flow<'a> {
    pub head: &'a Work,
    pub walk: Option<Walk>,
    /// The output channels of a pass, if its mode sets them.
    pub pass_channels: Option<u64>,
    /// Whether results pass through the table of a curve.
    pub has_curve: bool,
}

impl<'a> StreamCosts<'a> {
    pub fn new(streams: &'a Streams, array: &'a Array) -> Self {
        let windows = array.modes.values().filter(|mode| mode.kernels.contains(&Kernel::Conv)).map(|mode| mode.window);
        let native_window = windows.max_by_key(|[height, width]| height * width).unwrap_or([1, 1]);
        Self { streams, array, native_window }
    }

    pub fn tally_results(&self, flow: &Flow<'_>, tally: &mut impl Tally) {
        let rate =
            self.streams.curve_results_per_cycle.filter(|_| flow.has_curve).unwrap_or(self.streams.results_per_cycle);
        let (rounds, results) = (self.rounds(flow.head), flow.head.outputs() as f64);
        tally.add(&"streams", "results", &[("rounds", rounds), ("results", results), ("cycles", 1.0 / rate)]);
    }

    pub fn tally_accesses(&self, Flow { head, walk, pass_channels, .. }: &Flow<'_>, tally: &mut impl Tally) {
        let (cycles, per_access) = (("cycles", self.streams.cycles_per_access), self.elements_per_access(head));
        let Some(walk) = walk else {
            let evenly = pass_channels.map_or(f64::INFINITY, |_| f64::from(head.in_channels.trailing_zeros()).exp2());
            let reads = input_elements(head) / per_access.min(evenly);
            let passes = self.passes(head, *pass_channels) as f64;
            tally.add(&"streams", "SRAM reads", &[("passes", passes), ("accesses", reads), cycles]);
            return tally.add(&"streams", "SRAM writes", &[("accesses", head.outputs() as f64 / per_access), cycles]);
        };
        let waste = |run_bytes: f64| ("for short runs", (self.streams.least_run_bytes as f64 / run_bytes).max(1.0));
        let [read, written] = [(head.input_channels(), 0), (head.out_channels, 1)]
            .map(|(channels, side)| channels.next_multiple_of(head.entry_channels[side].into()) as f64 / per_access);
        let (positions, read_waste) = (("positions", walk.input_positions), waste(walk.input_run_bytes));
        tally.add_times(&"streams", "SRAM reads", read_waste, &[positions, ("accesses", read), cycles]);
        // Weights that are used once go straight to the engine.
        if head.kernel.is_product() && walk.position_blocks > 1.0 {
            let bits = head.depth() as f64 * head.out_channels as f64 * f64::from(head.stored_weight_bits);
            let accesses = ("accesses", bits / (self.streams.word_bytes * 8) as f64);
            tally.add(&"streams", "SRAM weights", &[("blocks", walk.position_blocks), accesses, cycles]);
        }
        let writes = [("positions", head.positions() as f64), ("accesses", written), cycles];
        tally.add_times(&"streams", "SRAM writes", waste(walk.result_run_bytes.unwrap_or(f64::INFINITY)), &writes);
    }

    /// The bursts of external memory whose time a work takes, because it reads a packed map in short runs.
    pub fn gather_bursts(&self, head: &Work, walk: &Walk) -> f64 {
        let is_gathered = head.entry_channels[0] == 1 && walk.input_run_bytes < self.streams.least_run_bytes as f64;
        let Some(share) = self.streams.gather_share.filter(|_| is_gathered) else { return 0.0 };
        let bursts = walk.input_positions * head.dtype.bytes_of(head.input_channels()) as f64 / walk.input_run_bytes;
        bursts * (share + 1.0 / (walk.position_blocks * walk.channel_blocks))
    }

    /// The first round's set-up is the command's own.
    pub fn tally_later_rounds(&self, head: &Work, tally: &mut impl Tally) {
        let later = ("later rounds", self.rounds(head) - 1.0);
        tally.add(&"streams", "set-up", &[later, ("cycles", self.array.command_cycles)]);
    }

    pub fn tally_dilation(&self, head: &Work, tally: &mut impl Tally) {
        if head.dilation != [1, 1] && head.kernel.is_product() {
            let elements = ("elements", input_elements(head) + head.outputs() as f64);
            tally.add(&"streams", "dilation", &[elements, ("cycles", self.streams.dilation_cycles)]);
        }
    }

    /// [`super::Appetite::run_bytes`], and the run of partial sums, for passes of this many output channels.
    pub fn run_bytes(&self, work: &Work, channels: u64) -> ([Option<f64>; 3], Option<f64>) {
        let is_cut = self.streams.channel_runs && work.kernel.is_product() && channels < work.out_channels;
        let run_bytes = is_cut.then(|| work.dtype.bytes_of(channels) as f64);
        let sum_run_bytes = self.streams.split_sum_bytes.filter(|_| is_cut).map(|bytes| bytes as f64 * channels as f64);
        ([run_bytes.filter(|_| work.kernel == Kernel::Depthwise), None, run_bytes], sum_run_bytes)
    }

    pub fn window_bands(&self, work: &Work) -> u64 {
        if self.window_parts(work) > 1 { work.window[0].div_ceil(self.native_window[0]) } else { 1 }
    }

    pub fn fuses_curves(&self) -> bool {
        self.streams.curve_results_per_cycle.is_some()
    }

    /// What one access carries, for a kernel class that walks a map channel by channel.
    pub fn access_bytes(&self, head: &Work) -> Option<u64> {
        self.is_narrow(head).then(|| head.dtype.bytes_of(head.stride[1]).min(self.streams.word_bytes))
    }

    /// A block keeps its sums from one part of a window to the next.
    fn window_parts(&self, work: &Work) -> u64 {
        let along = |axis: usize| work.window[axis].div_ceil(self.native_window[axis]);
        if work.kernel.is_product() && self.array.blocks.is_none() { along(0) * along(1) } else { 1 }
    }

    fn rounds(&self, work: &Work) -> f64 {
        self.window_parts(work).div_ceil(self.array.rows) as f64
    }

    /// How often the input is read: by each part of the window, for each block of output channels.
    pub fn passes(&self, work: &Work, pass_channels: Option<u64>) -> u64 {
        let channels = if work.kernel.is_product() { work.out_channels / work.groups } else { 1 };
        let per_pass = pass_channels.or(self.streams.channels_per_pass);
        self.window_parts(work).saturating_mul(per_pass.map_or(1, |most| channels.div_ceil(most)))
    }

    fn is_narrow(&self, work: &Work) -> bool {
        self.streams.narrow.contains(&work.kernel)
    }

    fn elements_per_access(&self, work: &Work) -> f64 {
        let per_word = (self.streams.word_bytes * 8) as f64 / work.dtype.bits();
        if self.is_narrow(work) { per_word.min(work.stride[1] as f64) } else { per_word }
    }
}

fn input_elements(work: &Work) -> f64 {
    let operands = if work.kernel == Kernel::Elementwise { 2.0 } else { 1.0 };
    work.positions() as f64 * work.stride[0] as f64 * work.stride[1] as f64 * operands * work.input_channels() as f64
}
