//! The streams that carry activations between memory and the array.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Kernel;

/// A command lasts as long as the slowest of its arithmetic, its stream of results and its SRAM accesses.
///
/// Without `blocks`, each row of the array is a unit that takes one native window. A window with more parts than there are rows runs in
/// several rounds, each of which is set up like a command and streams every partial sum.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Streams {
    /// Results that leave the array. [elements/cycle]
    pub results_per_cycle: f64,
    /// Results that leave through a table, as with any fused activation but a clamp. Unset, a curve such as a sigmoid is
    /// work of its own. [elements/cycle]
    pub curve_results_per_cycle: Option<f64>,
    /// What one SRAM access carries. [bytes]
    pub word_bytes: u64,
    /// Time for one SRAM access, read or write. [cycles]
    pub cycles_per_access: f64,
    /// Output channels that a convolution or product makes from one reading of its input. Unset, all of
    /// them, or those of a block. [channels]
    pub channels_per_pass: Option<u64>,
    /// A shorter run of neighbouring bytes that a block reads or writes takes as long as this many. [bytes]
    #[serde(default)]
    pub least_run_bytes: u64,
    /// Reading a packed map in such short runs takes at least as long as its first block and this share of the whole
    /// would in bursts on the link that brings weights early, wherever the map is. Unset, no such limit. [x]
    pub gather_share: Option<f64>,
    /// Whether a product's pass takes only its own channels of each position, so that beyond the engine's memory it
    /// writes in runs of that many, and a depthwise one reads so too.
    #[serde(default)]
    pub channel_runs: bool,
    /// What each result takes in the maps of partial sums that a window taller than a unit's leaves: one map for two
    /// parts, and three for more. Unset, they pass from unit to unit. [bytes]
    pub split_sum_bytes: Option<u64>,
    /// Time to sort each input of a dilated window into plain maps, and each result back. [cycles]
    #[serde(default)]
    pub dilation_cycles: f64,
    /// Kernel classes that walk a map channel by channel, so that an access brings one element, or one per step of the
    /// stride, instead of a word.
    #[serde(default)]
    pub narrow: Vec<Kernel>,
}
