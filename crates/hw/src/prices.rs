//! What each part of one chip costs: the profile's own coefficients, or else the technology table's in its process.

use strum::IntoEnumIterator;

use crate::chip::{Area, Energy, Process};
use crate::technology::{TABLE_NM, TECHNOLOGY};
use crate::{Array, Chip, Content, Memory, MemoryKind, Precision};

const MIB: f64 = 1_048_576.0;

/// One coefficient; zero where nothing gives it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Price {
    value: f64,
    /// Whether it is of a part that is sized for its clock.
    follows_clock: bool,
}

impl Price {
    /// `effort` is [`Prices::effort`].
    pub fn at(self, effort: f64) -> f64 {
        if self.follows_clock { self.value * effort } else { self.value }
    }

    /// A memory must be split into more banks for a fast clock, and is no smaller for a slow one.
    pub fn of_memory_at(self, effort: f64) -> f64 {
        self.at(effort.max(1.0))
    }

    /// Wires, and so their energy, grow with the side of a memory. This is the price at 1 MiB.
    pub fn by_size(self, bytes: u64) -> Self {
        Self { value: self.value * (bytes as f64 / MIB).sqrt(), ..self }
    }
}

/// Fields are as the keys of `[energy]` and `[area]`.
#[derive(Clone, Debug, PartialEq)]
pub struct Prices {
    pub has_energy: bool,
    pub has_area: bool,
    /// The clock of logic of the usual size, at this supply.
    pub reach_mhz: f64,
    /// By [`Precision`].
    pub mac_pj: Vec<Price>,
    pub clock_pj_per_mac: Price,
    pub lane_pj_per_byte: Price,
    pub sram_pj_per_byte: Price,
    /// For each memory of the hierarchy.
    pub memory_pj_per_byte: Vec<Price>,
    pub link_pj_per_byte: Price,
    pub base_pj_per_cycle: Price,
    pub standby_share: f64,
    pub leakage_mw_per_mm2: f64,
    board_mw: f64,
    board_at_mhz: Option<f64>,
    /// For each engine.
    pub mac_um2: Vec<Price>,
    pub lane_um2: Price,
    pub sram_um2_per_byte: Price,
    pub link_um2_per_byte: Price,
    pub interface_mm2_per_gb_per_s: f64,
    pub base_mm2: Price,
}

/// What a process makes of one kind of coefficient.
#[derive(Clone, Copy)]
struct Scale {
    /// `None` where the profile's own are taken as they are.
    given: Option<f64>,
    /// `None` where the table is not used.
    table: Option<f64>,
}

impl Scale {
    fn price(self, given: Option<f64>, table: Option<f64>) -> Price {
        let (value, scale) = given.map_or((self.table.and(table).unwrap_or(0.0), self.table), |own| (own, self.given));
        Price { value: value * scale.unwrap_or(1.0), follows_clock: scale.is_some() }
    }
}

impl Chip {
    /// Whether it has a process node, so that every part has a price.
    pub fn is_priced(&self) -> bool {
        self.process.node_nm.is_some()
    }

    pub fn has_energy(&self) -> bool {
        self.is_priced() || self.energy != Energy::default()
    }

    pub fn has_area(&self) -> bool {
        self.is_priced() || self.area != Area::default()
    }
}

impl Prices {
    /// `None` for a chip with neither energy nor area.
    pub fn of(chip: &Chip) -> Option<Self> {
        (chip.has_energy() || chip.has_area()).then(|| Self::new(chip))
    }

    fn new(chip: &Chip) -> Self {
        let (table, process) = (&*TECHNOLOGY, &chip.process);
        let scale = |ratio: &dyn Fn(f64, f64) -> f64| Scale {
            given: process.given_at_nm.zip(process.node_nm).map(|(from_nm, to_nm)| ratio(from_nm, to_nm)),
            table: process.node_nm.map(|to_nm| ratio(TABLE_NM, to_nm)),
        };
        let energy_scale = scale(&|from_nm, to_nm| table.energy_scale(from_nm, to_nm, process.supply_v));
        let area_scale = scale(&|from_nm, to_nm| table.area_scale(from_nm, to_nm));
        let (by_supply, unscaled) = (scale(&|_, _| process.supply_v / Process::USUAL_SUPPLY_V), scale(&|_, _| 1.0));
        let energy = |scale: Scale, key: fn(&Energy) -> Option<f64>| scale.price(key(&chip.energy), key(&table.energy));
        let area = |scale: Scale, key: fn(&Area) -> Option<f64>| scale.price(key(&chip.area), key(&table.area));

        let mac_pj = |precision| {
            let widest = chip.energy.mac_pj.values().next_back().filter(|_| !chip.is_priced());
            let given = chip.energy.mac_pj.get(&precision).or(widest);
            energy_scale.price(given.copied(), table.energy.mac_pj.get(&precision).copied())
        };
        let mac_um2 = |(_, engine): (&str, &Array)| {
            // A type that takes several cycles shares its operator among as many units.
            let operators = engine.dtypes.iter().map(|(precision, cost)| table.operator_um2[precision] / cost.max(1.0));
            let operator_um2 = operators.fold(0.0, f64::max);
            area_scale.price(chip.area.mac_um2, table.area.mac_um2.map(|rest_um2| rest_um2 + operator_um2))
        };
        let sram_pj_per_byte = energy(energy_scale, |it| it.sram_pj_per_byte);
        let memory_pj_per_byte = |memory: &Memory| {
            if !memory.is_store() {
                return sram_pj_per_byte.by_size(memory.bytes);
            }
            let usual = if memory.holds_only(Content::Weights) { MemoryKind::Serial } else { MemoryKind::Lpddr4 };
            let kind = chip.memory[&memory.name].kind.unwrap_or(usual);
            let price = unscaled.price(chip.energy.dram_pj_per_byte, table.dram_pj_per_byte.get(&kind).copied());
            Price { follows_clock: false, ..price }
        };
        Self {
            has_energy: chip.has_energy(),
            has_area: chip.has_area(),
            reach_mhz: table.reach_mhz(process),
            mac_pj: Precision::iter().map(mac_pj).collect(),
            clock_pj_per_mac: energy(energy_scale, |it| it.clock_pj_per_mac),
            lane_pj_per_byte: energy(energy_scale, |it| it.lane_pj_per_byte),
            sram_pj_per_byte,
            memory_pj_per_byte: chip.hierarchy.memories.iter().map(memory_pj_per_byte).collect(),
            link_pj_per_byte: energy(energy_scale, |it| it.link_pj_per_byte),
            base_pj_per_cycle: energy(energy_scale, |it| it.base_pj_per_cycle),
            standby_share: energy(unscaled, |it| it.standby_share).value,
            leakage_mw_per_mm2: energy(by_supply, |it| it.leakage_mw_per_mm2).value,
            board_mw: energy(energy_scale, |it| it.board_mw).value,
            board_at_mhz: chip.energy.board_at_mhz,
            mac_um2: chip.engines().map(mac_um2).collect(),
            lane_um2: area(area_scale, |it| it.lane_um2),
            sram_um2_per_byte: area(area_scale, |it| it.sram_um2_per_byte),
            link_um2_per_byte: area(area_scale, |it| it.link_um2_per_byte),
            interface_mm2_per_gb_per_s: area(unscaled, |it| it.interface_mm2_per_gb_per_s).value,
            base_mm2: area(area_scale, |it| it.base_mm2),
        }
    }

    /// The area and energy of logic that is made for a clock, over those of logic at the clock that it reaches.
    pub fn effort(&self, clock_mhz: f64) -> f64 {
        1.0 + TECHNOLOGY.speed_share * ((clock_mhz / self.reach_mhz).powi(3) - 1.0)
    }

    pub fn board_mw(&self, clock_mhz: f64) -> f64 {
        self.board_mw * self.board_at_mhz.map_or(1.0, |measured_mhz| clock_mhz / measured_mhz)
    }

    /// What a key of `[energy]` or `[area]` comes to on this chip, where it has one value.
    pub(crate) fn in_force(&self, chip: &Chip, key: &str) -> Option<f64> {
        let effort = self.effort(chip.clock_mhz);
        let price = |price: Price| price.at(effort);
        let mac_pj = |name: &str| Precision::iter().position(|precision| precision.to_string() == name);
        Some(match key {
            "energy.clock_pj_per_mac" => price(self.clock_pj_per_mac),
            "energy.lane_pj_per_byte" => price(self.lane_pj_per_byte),
            "energy.sram_pj_per_byte" => self.sram_pj_per_byte.of_memory_at(effort),
            "energy.dram_pj_per_byte" => self.memory_pj_per_byte[chip.hierarchy.main_external()?.index()].value,
            "energy.link_pj_per_byte" => price(self.link_pj_per_byte),
            "energy.base_pj_per_cycle" => price(self.base_pj_per_cycle),
            "energy.standby_share" => self.standby_share,
            "energy.leakage_mw_per_mm2" => self.leakage_mw_per_mm2,
            "area.mac_um2" => price(*self.mac_um2.first()?),
            "area.lane_um2" => price(self.lane_um2),
            "area.sram_um2_per_byte" => self.sram_um2_per_byte.of_memory_at(effort),
            "area.link_um2_per_byte" => price(self.link_um2_per_byte),
            "area.interface_mm2_per_gb_per_s" => self.interface_mm2_per_gb_per_s,
            "area.base_mm2" => price(self.base_mm2),
            _ => price(self.mac_pj[mac_pj(key.strip_prefix("energy.mac_pj.")?)?]),
        })
    }
}
