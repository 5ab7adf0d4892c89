//! Coefficients for first-order energy and area. They rank designs; they do not predict a real chip.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Chip, Precision};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Energy {
    /// One multiply-accumulate, by type. A type that is left out costs what the widest one listed does. [pJ]
    pub mac_pj: BTreeMap<Precision, f64>,
    /// An access to an SRAM of 1 MiB. It scales with the square root of `memory.sram.kib`. [pJ/byte]
    pub sram_pj_per_byte: f64,
    /// An access to external memory. [pJ/byte]
    pub dram_pj_per_byte: f64,
}

impl Energy {
    pub fn mac_pj_in(&self, precision: Precision) -> f64 {
        self.mac_pj.get(&precision).or(self.mac_pj.values().next_back()).copied().unwrap_or_default()
    }

    /// Wires, and so their energy, grow with the side of the memory.
    pub fn sram_pj_per_byte_at(&self, kib: u64) -> f64 {
        self.sram_pj_per_byte * (kib as f64 / 1024.0).sqrt()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Area {
    /// One multiply-accumulate unit of the array. [µm²]
    pub mac_um2: f64,
    /// The SRAM and the buffer for prefetched weights. [µm²/byte]
    pub sram_um2_per_byte: f64,
}

impl Area {
    /// The keys whose cost is in [`Area::mm2`].
    pub const PRICES: [&str; 4] = ["array.rows", "array.cols", "memory.sram.kib", "dma.prefetch_kib"];

    pub fn mm2(&self, chip: &Chip) -> f64 {
        let units = chip.array.as_ref().map_or(0.0, |array| array.peak_macs_per_cycle());
        let bytes = (chip.memory.sram.kib + chip.dma.prefetch_kib) as f64 * 1024.0;
        (units * self.mac_um2 + bytes * self.sram_um2_per_byte) / 1e6
    }
}
