//! Memories, and the channels between them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Memories {
    /// On-chip memory for activations.
    pub sram: Sram,
    /// External memory. Without it, a model fits only if its activations fit the SRAM.
    pub dram: Option<Memory>,
    /// Where weights are stored. Without it, they share the external memory.
    pub flash: Option<Memory>,
    /// Takes all the weights when `flash` is too small for them. With it, `dma.getw` is the way to this memory alone.
    pub external_flash: Option<Memory>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Sram {
    /// Capacity; in a profile with `per_column`, that of one column. [KiB]
    pub kib: u64,
    /// Whether each column of the array has `kib` of its own, all of which the array shares.
    #[serde(default)]
    pub(crate) per_column: bool,
    /// Equal parts, each of which holds one buffer at a time. Unset, buffers of any size share the memory. [banks]
    pub banks: Option<u64>,
    /// The share of the capacity that its largest pool has; a buffer beyond that goes to external memory. Unset, 1. [x]
    pub largest_pool_share: Option<f64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Memory {
    /// Capacity. [KiB]
    pub kib: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Dma {
    /// Reads activations from external memory. A channel that is left out takes no time.
    pub rdma: Option<DmaChannel>,
    /// Writes activations to external memory.
    pub wdma: Option<DmaChannel>,
    /// Fetches weights.
    pub getw: Option<DmaChannel>,
    /// A bus that the three channels share.
    pub bus: Option<Bus>,
    /// Weights that can be fetched while earlier commands still run. [KiB]
    #[serde(default)]
    pub prefetch_kib: u64,
    /// The first piece of a stream, which must arrive before work starts, and the last, which leaves after. [bytes]
    #[serde(default)]
    pub chunk_bytes: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DmaChannel {
    /// Sustained bandwidth. [GB/s]
    pub(crate) gb_per_s: f64,
    /// Delay of each transfer. [µs]
    #[serde(default)]
    pub(crate) startup_us: f64,
    /// Whether data moves while its command computes. If not, the engine waits for the whole transfer.
    #[serde(default)]
    pub streams: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Bus {
    /// Bandwidth of all channels together. [GB/s]
    pub(crate) gb_per_s: f64,
}
