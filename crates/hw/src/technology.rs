//! The table of costs that all profiles share, and how a process scales it.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;

use crate::chip::{Area, Energy, Process};
use crate::{MemoryKind, Origin, Precision};

/// The node at which the table's values hold.
pub(crate) const TABLE_NM: f64 = 45.0;

pub(crate) static TECHNOLOGY: LazyLock<Technology> =
    LazyLock::new(|| toml::from_str(npusim_profiles::TECHNOLOGY).expect("the bundled table is valid"));

/// `hw-profiles/technology.toml` explains each field.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Technology {
    energy_by_node: Vec<[f64; 4]>,
    area_by_node: Vec<[f64; 2]>,
    clock_by_supply_powers: [f64; 2],
    pub speed_share: f64,
    pub operator_um2: BTreeMap<Precision, f64>,
    pub dram_pj_per_byte: BTreeMap<MemoryKind, f64>,
    pub energy: Energy,
    pub area: Area,
    pub origin: BTreeMap<String, Origin>,
}

impl Technology {
    /// Energy in a process, over that at another node and the usual supply.
    pub fn energy_scale(&self, from_nm: f64, to_nm: f64, supply_v: f64) -> f64 {
        let at = |nm, v: f64| between(&self.energy_by_node, nm, |[_, a, b, c]| (a * v + b) * v + c);
        at(to_nm, supply_v) / at(from_nm, Process::USUAL_SUPPLY_V)
    }

    pub fn area_scale(&self, from_nm: f64, to_nm: f64) -> f64 {
        let at = |nm| between(&self.area_by_node, nm, |[_, area]| area);
        at(to_nm) / at(from_nm)
    }

    /// The clock of logic of the usual size, at the process's supply.
    pub fn reach_mhz(&self, process: &Process) -> f64 {
        let supply = process.supply_v / Process::USUAL_SUPPLY_V;
        process.rated_mhz * supply.powf(self.clock_by_supply_powers[usize::from(supply > 1.0)])
    }
}

/// A value on the line between two rows, which start with their nodes. Past either end it follows the node.
fn between<const N: usize>(rows: &[[f64; N]], nm: f64, value: impl Fn([f64; N]) -> f64) -> f64 {
    match rows.windows(2).find(|pair| (pair[0][0]..=pair[1][0]).contains(&nm)) {
        Some(&[low, high]) => value(low) + (value(high) - value(low)) * (nm - low[0]) / (high[0] - low[0]),
        _ => {
            let end = if nm < rows[0][0] { rows[0] } else { rows[rows.len() - 1] };
            value(end) * nm / end[0]
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Against the ratios that are quoted beside the polynomials.
    #[test]
    fn nodes_and_supplies_scale_as_published() {
        for (nm, energy) in [(65.0, 1.25), (32.0, 0.64), (28.0, 0.51), (22.0, 0.31), (16.0, 0.19), (7.0, 0.10)] {
            assert!((TECHNOLOGY.energy_scale(TABLE_NM, nm, 0.9) - energy).abs() < 0.007, "{nm} nm");
            assert!((0.54..0.73).contains(&TECHNOLOGY.energy_scale(nm, nm, 0.7)), "{nm} nm");
        }
        assert!((TECHNOLOGY.area_scale(28.0, 16.0) - 0.6).abs() < 1e-9);
        assert_eq!(TECHNOLOGY.area_scale(65.0, 130.0), 2.0);
    }
}
