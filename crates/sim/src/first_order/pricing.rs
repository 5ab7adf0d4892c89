//! The sums behind area and energy. Each is a list of terms, which a sweep adds up and a run also keeps.

use npusim_hw::{Chip, LinkSet, MemoryId, Price, Prices, Rates};

use super::{Activity, Part, Term};

const UM2_PER_MM2: f64 = 1e6;
const PJ_PER_MJ: f64 = 1e9;
/// A milliwatt for a microsecond.
const PJ_PER_MW_US: f64 = 1e3;

/// A chip's prices, with the sizes that they apply to. None of it depends on a rate.
pub struct Pricing<'a> {
    chip: &'a Chip,
    prices: Prices,
    engines: Vec<EngineSize<'a>>,
    edge_links: [LinkSet; 2],
    external: Option<MemoryId>,
}

struct EngineSize<'a> {
    name: &'a str,
    macs: f64,
    lanes: f64,
    local_bytes: f64,
    local_pj_per_byte: Price,
}

/// One frame among others.
#[derive(Clone, Copy)]
pub struct Frame<'a> {
    pub activity: &'a Activity,
    /// How often the frame does all of `activity`.
    pub passes: u64,
    /// From one frame to the next, and the part of that in which the accelerator's clock runs.
    pub interval_us: f64,
    pub running_us: f64,
}

impl<'a> Pricing<'a> {
    /// `None` for a chip with neither energy nor area.
    pub fn of(chip: &'a Chip) -> Option<Self> {
        let prices = Prices::of(chip)?;
        let engines = chip.engines().map(|(name, engine)| {
            let (bytes, memories) = engine.local_memories().unwrap_or_default();
            EngineSize {
                name,
                macs: engine.peak_macs_per_cycle(),
                lanes: engine.vector_lanes(),
                local_bytes: bytes as f64 * memories,
                local_pj_per_byte: prices.sram_pj_per_byte.by_size(bytes),
            }
        });
        let (edge_links, external) = (chip.hierarchy.edge_links(), chip.hierarchy.main_external());
        Some(Self { chip, engines: engines.collect(), prices, edge_links, external })
    }

    /// `hear` is told each term, in mm².
    pub fn area_mm2(&self, rates: &Rates, mut hear: impl FnMut(Term<&'a str>)) -> Option<f64> {
        let (prices, hierarchy, effort) = (&self.prices, &self.chip.hierarchy, self.prices.effort(rates.clock_mhz));
        let mut total_mm2 = 0.0;
        let mut add = |part, name, (amount, unit): (f64, _), um2: f64| {
            let term = Term { part, name, amount, unit, price: um2 / UM2_PER_MM2 };
            total_mm2 += term.value();
            hear(term);
        };
        for (engine, mac_um2) in self.engines.iter().zip(&prices.mac_um2) {
            add(Part::Arithmetic, "", (engine.macs, "MAC units"), mac_um2.at(effort));
            add(Part::Vector, "", (engine.lanes, "lanes"), prices.lane_um2.at(effort));
            add(Part::Local, engine.name, (engine.local_bytes, "bytes"), prices.sram_um2_per_byte.of_memory_at(effort));
        }
        for memory in hierarchy.memories.iter().filter(|memory| !memory.is_store()) {
            add(
                Part::Memory,
                &memory.name,
                (memory.bytes as f64, "bytes"),
                prices.sram_um2_per_byte.of_memory_at(effort),
            );
        }
        for (index, link) in hierarchy.links.iter().enumerate() {
            let width = rates.gb_per_s(index) * 1e3 / rates.clock_mhz;
            add(Part::Link, &link.name, (width, "bytes a cycle"), prices.link_um2_per_byte.at(effort));
        }
        add(Part::Interface, "", (self.edge_gb_per_s(rates), "GB/s"), prices.interface_mm2_per_gb_per_s * UM2_PER_MM2);
        add(Part::Base, "", (1.0, "chip"), prices.base_mm2.at(effort) * UM2_PER_MM2);
        prices.has_area.then_some(total_mm2)
    }

    /// `hear` is told each term, in mJ.
    pub fn energy_mj(&self, rates: &Rates, frame: Frame<'_>, mut hear: impl FnMut(Term<&'a str>)) -> Option<f64> {
        let (prices, hierarchy, effort) = (&self.prices, &self.chip.hierarchy, self.prices.effort(rates.clock_mhz));
        let Frame { activity, passes, interval_us, running_us } = frame;
        let (mut total_mj, mut on_chip_mj) = (0.0, 0.0);
        let mut add = |part, name, (amount, unit): (f64, _), pj: f64| {
            let term = Term { part, name, amount, unit, price: pj / PJ_PER_MJ };
            total_mj += term.value();
            on_chip_mj += if matches!(part, Part::External | Part::Interface) { 0.0 } else { term.value() };
            hear(term);
            on_chip_mj
        };
        let bytes = |bytes: f64| (bytes * passes as f64, "bytes");
        for (macs, pj) in activity.macs.iter().zip(&prices.mac_pj) {
            add(Part::Arithmetic, "", (macs * passes as f64, "MACs"), pj.at(effort));
        }
        add(Part::Vector, "", bytes(activity.lane_bytes), prices.lane_pj_per_byte.at(effort));
        let cycles = running_us * rates.clock_mhz;
        for (engine, &local_bytes) in self.engines.iter().zip(&activity.local_bytes) {
            add(Part::Local, engine.name, bytes(local_bytes), engine.local_pj_per_byte.of_memory_at(effort));
            add(Part::Clock, "", (engine.macs * cycles, "cycles of a MAC unit"), prices.clock_pj_per_mac.at(effort));
        }
        for (index, memory) in hierarchy.memories.iter().enumerate() {
            let part = if memory.is_store() { Part::External } else { Part::Memory };
            add(
                part,
                &memory.name,
                bytes(activity.memory_bytes[index]),
                prices.memory_pj_per_byte[index].of_memory_at(effort),
            );
        }
        for (link, &moved) in hierarchy.links.iter().zip(&activity.link_bytes) {
            add(Part::Link, &link.name, bytes(moved), prices.link_pj_per_byte.at(effort));
        }
        let time = (interval_us, "µs");
        let pj_per_byte =
            self.external.map_or(0.0, |memory| prices.memory_pj_per_byte[memory.index()].of_memory_at(effort));
        add(Part::Interface, "", time, self.edge_gb_per_s(rates) * pj_per_byte * prices.standby_share * PJ_PER_MW_US);
        add(Part::Base, "", (cycles, "cycles"), prices.base_pj_per_cycle.at(effort));
        let mut leaking_mm2 = 0.0;
        self.area_mm2(rates, |term| leaking_mm2 += if term.part == Part::Interface { 0.0 } else { term.value() });
        let parts_mj = add(Part::Leakage, "", time, leaking_mm2 * prices.leakage_mw_per_mm2 * PJ_PER_MW_US);
        let unexplained = prices.board_mw(rates.clock_mhz) * PJ_PER_MW_US - parts_mj * PJ_PER_MJ / interval_us;
        add(Part::Board, "", time, unexplained.max(0.0));
        prices.has_energy.then_some(total_mj)
    }

    fn edge_gb_per_s(&self, rates: &Rates) -> f64 {
        self.external.map_or(0.0, |_| rates.edge_gb_per_s(self.edge_links))
    }
}
