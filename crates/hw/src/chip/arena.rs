//! The activation buffer that a microcontroller's compiler plans ahead of time.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Kernel, Precision};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Arena {
    /// Whether a layer may write over the part of its input that it has finished with.
    pub overwrite_inputs: bool,
    /// Working space of each kernel class, by type. Rows that wait for a fused pool come on top.
    pub scratch: BTreeMap<Precision, BTreeMap<Kernel, Scratch>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Scratch {
    /// For each input value that one output is made from. [bytes]
    pub per_depth: u64,
    /// For each output channel. [bytes]
    pub per_channel: u64,
    /// For each weight, in a copy that is arranged for the multiplier. [bytes]
    pub per_weight: u64,
    /// The most that this copy takes. Unset, no limit. [bytes]
    pub max_weight_bytes: Option<u64>,
}
