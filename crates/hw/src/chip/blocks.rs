//! The blocks in which an engine works through a map.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::one;

/// The engine makes a block of results at a time, in a small memory of its own. It reads the input again for each
/// block of channels, with a halo for each block of positions, and the weights again for each block of positions.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Blocks {
    /// Room for one block's 32-bit sums and its input. Each command takes the shape that moves least. [KiB]
    pub kib: u64,
    /// The sums take a multiple of the first of these, and the input of the second. [bytes]
    #[serde(default = "any_size")]
    pub bank_bytes: [u64; 2],
    /// The largest `[rows, columns, channels]`. [elements]
    pub max_size: [u64; 3],
    /// The largest `[height, width]` of a window whose input is held at once; a larger one is read in parts. Unset,
    /// any. [positions]
    pub max_window: Option<[u64; 2]>,
    /// Channels take room in multiples of this. [channels]
    #[serde(default = "one")]
    pub pad_channels: u64,
    /// A block with only some of the channels has a multiple of this. [channels]
    #[serde(default = "one")]
    pub split_channels: u64,
    /// The run of neighbouring bytes in which work on one operand alone, such as a copy, reads it. Unset, a long one.
    /// [bytes]
    pub copy_run_bytes: Option<u64>,
    /// Whether the compiler counts half the traffic for a shape with room for over half of all the input.
    #[serde(default)]
    pub favour_whole_input: bool,
    /// Whether each block fetches its `channel_bytes` from where the weights rest, even if a buffer holds those.
    #[serde(default)]
    pub refetch_scales: bool,
}

fn any_size() -> [u64; 2] {
    [1, 1]
}
