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
    /// Every memory that has a level. [µm²/byte]
    pub sram_um2_per_byte: f64,
}

impl Area {
    /// Whether a key's cost is in [`Area::mm2`].
    pub fn prices(key: &str) -> bool {
        match key.split('.').collect::<Vec<_>>()[..] {
            ["array", size] | ["engines", _, size] => ["rows", "cols", "count"].contains(&size),
            ["memory", name, "kib"] => !["dram", "flash", "external_flash"].contains(&name),
            _ => key == "dma.prefetch_kib",
        }
    }

    pub fn mm2(&self, chip: &Chip) -> f64 {
        let units: f64 = chip.engines().map(|(_, engine)| engine.peak_macs_per_cycle()).sum();
        let on_chip = chip.hierarchy.memories.iter().filter(|memory| !memory.is_store());
        let bytes: f64 = on_chip.map(|memory| memory.bytes as f64).sum();
        (units * self.mac_um2 + bytes * self.sram_um2_per_byte) / 1e6
    }
}
