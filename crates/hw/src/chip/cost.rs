//! The process, and a profile's own coefficients for energy and area. [`crate::Prices`] is what they come to.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Precision;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct Process {
    /// The process node. With it, the technology table prices every part that `[energy]` and `[area]` do not. [nm]
    pub node_nm: Option<f64>,
    /// The supply. A lower one saves energy, and lowers the clock that logic reaches. [V]
    pub supply_v: f64,
    /// The clock that logic of the usual size reaches at 0.9 V. Faster parts are larger and take more energy. [MHz]
    pub rated_mhz: f64,
    /// The node at which the values in `[energy]` and `[area]` hold, so that node, supply and clock scale them. Unset,
    /// they are taken as they are. [nm]
    pub given_at_nm: Option<f64>,
}

impl Process {
    pub const USUAL_SUPPLY_V: f64 = 0.9;
}

impl Default for Process {
    fn default() -> Self {
        Self { node_nm: None, supply_v: Self::USUAL_SUPPLY_V, rated_mhz: 1000.0, given_at_nm: None }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct Energy {
    /// One multiply-accumulate with its registers and wiring, by type. Without a process node, a type that is left out
    /// costs what the widest one listed does. [pJ]
    pub mac_pj: BTreeMap<Precision, f64>,
    /// The clock of one multiply-accumulate unit, busy or idle, in each cycle that the accelerator runs. [pJ]
    pub clock_pj_per_mac: Option<f64>,
    /// Arithmetic other than products, for each byte that goes into a result. [pJ/byte]
    pub lane_pj_per_byte: Option<f64>,
    /// An access to an SRAM of 1 MiB. For each memory it scales with the square root of the size. [pJ/byte]
    pub sram_pj_per_byte: Option<f64>,
    /// An access to external memory. Unset, it goes by the memory's `kind`. The process does not scale it. [pJ/byte]
    pub dram_pj_per_byte: Option<f64>,
    /// A link's wires and queues. [pJ/byte]
    pub link_pj_per_byte: Option<f64>,
    /// Control and its clock, in each cycle that the accelerator runs. [pJ]
    pub base_pj_per_cycle: Option<f64>,
    /// What external memory and its interface draw at all times, over what they do at full bandwidth. [x]
    pub standby_share: Option<f64>,
    /// Leakage. The kind of cell moves it a hundred times either way. Only the supply scales it. [mW/mm²]
    pub leakage_mw_per_mm2: Option<f64>,
    /// The measured power of the whole chip during inference. What the parts on the chip leave of it is a part of its
    /// own. [mW]
    pub board_mw: Option<f64>,
    /// The clock at which `board_mw` was measured; it is taken to follow `clock_mhz`. Unset, it does not. [MHz]
    pub board_at_mhz: Option<f64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct Area {
    /// One multiply-accumulate unit with its registers and wiring. Unset, it goes by the engine's `dtypes`. [µm²]
    pub mac_um2: Option<f64>,
    /// One lane of an engine's widest mode for other work than products. [µm²]
    pub lane_um2: Option<f64>,
    /// Every memory that has a level, and those inside engines. [µm²/byte]
    pub sram_um2_per_byte: Option<f64>,
    /// A link's wires and queues, for each byte that it carries in a cycle. [µm²/byte]
    pub link_um2_per_byte: Option<f64>,
    /// Pads, drivers and controller, for the bandwidth to external memory. The process does not scale it. [mm²/(GB/s)]
    pub interface_mm2_per_gb_per_s: Option<f64>,
    /// Control, and all else that an accelerator of any size has. [mm²]
    pub base_mm2: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum MemoryKind {
    Ddr3,
    Ddr4,
    Lpddr,
    Lpddr4,
    Lpddr5,
    Hbm2,
    Hbm3,
    Serial,
}

/// Whether a key changes only energy and area, and no time.
pub fn is_cost_key(key: &str) -> bool {
    matches!(key.split('.').collect::<Vec<_>>()[..], ["process" | "energy" | "area", ..] | ["memory", _, "kind"])
}
