//! Memories, and the links between them, as the file spells them. [`crate::Hierarchy`] is what they come to.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumCount, EnumIter};

use super::MemoryKind;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema, Display, EnumCount, EnumIter)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Content {
    Activations,
    Weights,
    PartialSums,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct MemorySpec {
    /// Capacity; with `per_column`, that of one column. [KiB]
    pub kib: u64,
    /// How far it is from the engines; data passes through each level on its way in. Unset, 1 for `sram` and `weights`
    /// and 2 for `cache`. A memory without a level is a store, where data rests. [levels]
    pub level: Option<u8>,
    /// Whether a store is off the chip. Unset, `dram` and `external_flash` are, and so is `flash` without the latter.
    pub external: Option<bool>,
    /// What it may hold, of `activations`, `weights` and `partial_sums`. Unset, only weights for `weights` and flash,
    /// only activations for `cache` and for `dram` beside flash, and otherwise all.
    pub holds: Option<Vec<Content>>,
    /// Whether it holds only copies in passing, so that no result stays in it. Unset, only `cache` does.
    pub cache: Option<bool>,
    /// Whether its contents last between frames, so that weights stay in whatever room the frame does not need.
    #[serde(default)]
    pub persistent: bool,
    /// Whether each column of the array has `kib` of its own, all of which the array shares.
    #[serde(default)]
    pub per_column: bool,
    /// Equal parts, each of which holds one value, or one command's incoming or outgoing tiles. [banks]
    pub banks: Option<u64>,
    /// The relative sizes of blocks that a buffer cannot span, such as `[1792, 1024]`. They share `kib`. [x]
    pub blocks: Option<Vec<f64>>,
    /// What a store is, which sets the energy of its traffic. Unset, `serial` for one that holds only weights, and
    /// otherwise `lpddr4`.
    pub kind: Option<MemoryKind>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct LinkSpec {
    /// Sustained bandwidth. [GB/s]
    pub gb_per_s: Option<f64>,
    /// Bandwidth that follows `clock_mhz`. With `gb_per_s` too, the lower holds. [bytes/cycle]
    pub bytes_per_cycle: Option<f64>,
    /// The two memories that it joins. `rdma`, `wdma`, `getw` and `bus` need none: they cross the chip's edge.
    pub ends: Option<[String; 2]>,
    /// Whether it carries data toward the engines or away. Unset, `in` for `rdma` and `getw`, `out` for `wdma`, and
    /// otherwise `both`.
    pub direction: Option<Direction>,
    /// What it carries. Unset, activations for `rdma` and `wdma`, weights for `getw`, and otherwise all.
    pub carries: Option<Vec<Content>>,
    /// Latency: the delay of each transfer. [µs]
    #[serde(default)]
    pub startup_us: f64,
    /// Whether data moves while its command computes. If not, the engine waits for the whole transfer. Unset, only
    /// `bus` streams.
    pub streams: Option<bool>,
    /// The first piece of a stream, which must arrive before work starts, and the last, which leaves after. [bytes]
    #[serde(default)]
    pub chunk_bytes: u64,
    /// The least that moves at once. A shorter run of neighbouring bytes takes a whole burst. [bytes]
    #[serde(default)]
    pub burst_bytes: f64,
    /// Bursts in flight. Each takes `startup_us`, which limits the bandwidth. Unset, any number. [requests]
    pub requests: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Direction {
    In,
    Out,
    Both,
}
