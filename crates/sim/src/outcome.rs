//! The result of one simulation, as plain data for reports.

use std::ops::Add;

use npusim_ir::Graph;
use npusim_timing::{Program, Trace};

use crate::{FirstOrder, Generation, Likely, PartitionOutcome, Throughput};

#[derive(Clone, Debug)]
pub struct Outcome {
    pub summary: Summary,
    /// One for each of `program.commands`.
    pub commands: Vec<CommandOutcome>,
    /// Empty unless the accelerator has a host boundary, or its compiler or a file makes partitions.
    pub partitions: Vec<PartitionOutcome>,
    pub program: Program,
    pub trace: Trace,
    /// For a language model, of whose prompt all else here is.
    pub generation: Option<Box<Generation>>,
    /// Where a batch runs an item at a time. `program` and the jobs of `trace` are then of one item, and all else of all.
    pub one_by_one: Option<Box<OneByOne>>,
}

/// One item of a batch, which a frame repeats.
#[derive(Clone, Debug)]
pub struct OneByOne {
    pub graph: Graph,
    pub outcome: Outcome,
}

impl Outcome {
    /// How often a frame runs `program`.
    pub fn passes(&self) -> u64 {
        if self.one_by_one.is_some() { self.summary.batch } else { 1 }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Summary {
    /// The whole frame.
    pub latency_ms: f64,
    /// Without host nodes and without what lies outside the graph.
    pub itc_ms: f64,
    pub fps: f64,
    /// The inferences in one frame.
    pub batch: u64,
    pub throughput: Throughput,
    /// `None` for a profile without evidence.
    pub likely: Option<Likely>,
    pub macs: u64,
    /// Cycles of the main engine's arithmetic.
    pub mac_cycles: u64,
    /// Weights fetched from their store in one frame, as often as they are.
    pub weight_bytes: u64,
    pub read_bytes: u64,
    pub write_bytes: u64,
    /// Biases and scales that blocks fetch again from the store of the weights.
    pub scale_bytes: u64,
    pub peak_activation_bytes: u64,
    /// The most SRAM in use at once, weight buffers included.
    pub sram_used_bytes: u64,
    /// For each link of the chip, what it carries in a frame.
    pub link_bytes: Vec<u64>,
    pub fits: bool,
    /// The array's peak in the simulated type, at two operations per MAC. `None` without an array.
    pub peak_tops: Option<f64>,
    /// MACs done on the array during `itc_ms`, over those it could do. `None` without an array.
    pub utilisation: Option<f64>,
    pub first_order: FirstOrder,
    /// Adds up to `latency_ms`.
    pub time: TimeSplit,
    pub host_nodes: Vec<HostNode>,
    /// Those whose arithmetic is not in the times, which are then a lower bound.
    pub uncounted_nodes: Vec<HostNode>,
}

impl Summary {
    pub fn inferences_per_s(&self) -> f64 {
        self.throughput.inferences_per_s(self.batch)
    }

    pub fn energy_mj(&self) -> Option<f64> {
        self.first_order.energy_mj.as_ref().map(|energy| energy.total)
    }

    pub fn power_w(&self) -> Option<f64> {
        self.first_order.power_w.as_ref().map(|power| power.total)
    }

    pub fn area_mm2(&self) -> Option<f64> {
        self.first_order.area_mm2.as_ref().map(|area| area.total)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct HostNode {
    pub name: String,
    pub op: String,
    pub reason: String,
}

/// One fused backend node, its tiles summed.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct CommandOutcome {
    pub name: String,
    /// The graph's nodes in it; none for a command that the compiler inserted.
    pub nodes: Vec<String>,
    /// Its operators, such as `Conv+Clip` or `Rescale`.
    pub op: String,
    pub tiles: u64,
    pub macs: u64,
    pub mac_cycles: u64,
    /// `mac_cycles` as time.
    pub compute_ms: f64,
    pub read_ms: f64,
    pub write_ms: f64,
    /// Its share of the frame: set-up, compute, and whatever transfers did not hide behind that.
    pub runtime_ms: f64,
    /// Adds up to `runtime_ms`.
    pub time: TimeSplit,
    pub bound: Bound,
    pub weight_bytes: u64,
    pub read_bytes: u64,
    pub write_bytes: u64,
    /// Empty where the profile names no layout.
    pub in_layout: String,
    pub out_layout: String,
    /// Its MACs over those that the array could do in `runtime_ms`. `None` off the array, or without MACs.
    pub utilisation: Option<f64>,
}

impl CommandOutcome {
    /// The time that its activation transfers take, hidden or not.
    pub fn dma_ms(&self) -> f64 {
        self.read_ms + self.write_ms
    }

    /// What takes most of its time.
    pub fn cause(&self) -> TimePart {
        self.time.largest().0
    }
}

/// What takes the largest share of a command's time, in the coarser terms of the released `bound` field.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Bound {
    #[default]
    Compute,
    Streams,
    Weights,
    Memory,
    Setup,
    Host,
}

/// One field of a [`TimeSplit`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum TimePart {
    Compute,
    Padding,
    Vector,
    Streams,
    Reformat,
    Weights,
    Spill,
    Cache,
    Setup,
    Host,
    Outside,
}

impl TimePart {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// Where time goes. The parts do not overlap: a transfer counts only while the engine waits for it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct TimeSplit {
    /// Convolutions and products at the array's peak rate; on a CPU, all their time.
    pub compute_ms: f64,
    /// The rest of their cycles: part-filled lanes, dropped stride positions, halos, start-up and slow kernels.
    pub padding_ms: f64,
    /// Other operators of the model on the main engine, and curves fused into a product.
    pub vector_ms: f64,
    /// The array waiting for its on-chip streams, or for its cores to be fed.
    pub streams_ms: f64,
    /// Rescales and reformats that the compiler inserted.
    pub reformat_ms: f64,
    pub weights_ms: f64,
    /// Activations going to and from external memory.
    pub spill_ms: f64,
    /// Attention waiting for a language model's keys and values.
    pub cache_ms: f64,
    /// Dispatch and command set-up.
    pub setup_ms: f64,
    pub host_ms: f64,
    /// The link to the device, and `host.extra_ms`.
    pub outside_ms: f64,
}

impl TimeSplit {
    pub fn parts(&self) -> [(TimePart, f64); 11] {
        [
            (TimePart::Compute, self.compute_ms),
            (TimePart::Padding, self.padding_ms),
            (TimePart::Vector, self.vector_ms),
            (TimePart::Streams, self.streams_ms),
            (TimePart::Reformat, self.reformat_ms),
            (TimePart::Weights, self.weights_ms),
            (TimePart::Spill, self.spill_ms),
            (TimePart::Cache, self.cache_ms),
            (TimePart::Setup, self.setup_ms),
            (TimePart::Host, self.host_ms),
            (TimePart::Outside, self.outside_ms),
        ]
    }

    pub fn largest(&self) -> (TimePart, f64) {
        self.parts().into_iter().fold((TimePart::Compute, 0.0), |most, part| if part.1 > most.1 { part } else { most })
    }

    pub(crate) fn bound(&self) -> Bound {
        let engine_ms = self.compute_ms + self.padding_ms + self.vector_ms + self.reformat_ms;
        let shares = [
            (Bound::Host, self.host_ms),
            (Bound::Setup, self.setup_ms),
            (Bound::Memory, self.spill_ms + self.cache_ms),
            (Bound::Weights, self.weights_ms),
            (Bound::Streams, self.streams_ms),
            (Bound::Compute, engine_ms),
        ];
        shares.into_iter().max_by(|a, b| a.1.total_cmp(&b.1)).map_or(Bound::Compute, |(bound, _)| bound)
    }
}

impl Add for TimeSplit {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            compute_ms: self.compute_ms + other.compute_ms,
            padding_ms: self.padding_ms + other.padding_ms,
            vector_ms: self.vector_ms + other.vector_ms,
            streams_ms: self.streams_ms + other.streams_ms,
            reformat_ms: self.reformat_ms + other.reformat_ms,
            weights_ms: self.weights_ms + other.weights_ms,
            spill_ms: self.spill_ms + other.spill_ms,
            cache_ms: self.cache_ms + other.cache_ms,
            setup_ms: self.setup_ms + other.setup_ms,
            host_ms: self.host_ms + other.host_ms,
            outside_ms: self.outside_ms + other.outside_ms,
        }
    }
}
