//! The cores of a tile array, and the memories and streams that feed them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::unity;

/// Each core multiplies parts of a product in a memory of its own, which the engine's memory feeds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Cores {
    /// The `[m, k, n]` product that a core does in one cycle, in the fastest type. [elements]
    pub block: [u64; 3],
    /// Each core's own memory, for two parts of each operand and one of results. [KiB]
    pub local_kib: u64,
    /// Time to load and store a block of partial sums, for each part along k. [cycles]
    #[serde(default)]
    pub accumulate_cycles: f64,
    /// Cost of a convolution's arithmetic, over that of a matrix product of its size. [x]
    #[serde(default = "unity")]
    pub conv_cost: f64,
    /// Cost of all arithmetic in a compiler's general kernels, over that in a kernel written for the shape. [x]
    #[serde(default = "unity")]
    pub kernel_cost: f64,
    /// What one stream carries. A core has one for each operand, and a column one to external memory. [bytes/cycle]
    pub stream_bytes_per_cycle: f64,
}
