//! What a program asks of a chip at any clock and bandwidth. A run and a sweep both take their figures from here.

use npusim_hw::{Array, Chip, Dataflow, Energy, MemoryId, Rates};
use npusim_ir::DType;
use npusim_timing::{Command, CostModel, Program, Totals, Work, precision_of};

use crate::traffic::Traffic;

/// What to say wherever energy or area is shown.
pub const FIRST_ORDER: &str = "Energy and area are first-order, from the profile's coefficients: \
    they rank designs, and do not predict a real chip.";

const PJ_PER_MJ: f64 = 1e9;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Footprint {
    peak_macs_per_cycle: Option<f64>,
    /// The cycles that the array's MACs would take at its peak.
    ideal_cycles: f64,
    /// Traffic in one frame; `None` without external memory.
    pub dram_bytes: Option<f64>,
    pub energy_mj: Option<f64>,
    pub area_mm2: Option<f64>,
}

impl Footprint {
    pub fn of(chip: &Chip, program: &Program) -> Self {
        let hierarchy = &chip.hierarchy;
        let Traffic { weight_bytes, read_bytes, write_bytes, scale_bytes } =
            Traffic::of(hierarchy, program, &program.transfers);
        let (activation_bytes, weight_bytes) =
            (read_bytes as f64 + write_bytes as f64, weight_bytes as f64 + scale_bytes as f64);
        let dram_bytes =
            activation_bytes + if program.weight_store == hierarchy.activation_store() { weight_bytes } else { 0.0 };
        let energy_mj = |energy| energy_pj(energy, chip, program, activation_bytes + weight_bytes) / PJ_PER_MJ;
        Self {
            peak_macs_per_cycle: peak_macs_per_cycle(chip, program.dtype),
            ideal_cycles: program.commands.iter().filter_map(|command| ideal_cycles(chip, command)).sum(),
            dram_bytes: hierarchy.has_external_ram().then_some(dram_bytes),
            energy_mj: chip.energy.as_ref().map(energy_mj),
            area_mm2: chip.area.as_ref().map(|area| area.mm2(chip)),
        }
    }

    pub fn peak_tops(&self, rates: &Rates) -> Option<f64> {
        self.peak_macs_per_cycle.map(|macs| 2.0 * macs * rates.clock_mhz / 1e6)
    }

    pub fn utilisation(&self, rates: &Rates, totals: &Totals) -> Option<f64> {
        let ideal_us = self.ideal_cycles / rates.clock_mhz;
        self.peak_macs_per_cycle.map(|_| if ideal_us > 0.0 { ideal_us / totals.itc_us } else { 0.0 })
    }
}

/// The accelerator's MACs per cycle in a type, with every unit busy.
fn peak_macs_per_cycle(chip: &Chip, dtype: DType) -> Option<f64> {
    chip.array.as_ref().map(|_| chip.peak_macs_per_cycle(precision_of(dtype)))
}

/// The cycles that a command's MACs would take at the array's peak; `None` off the array, or without MACs.
pub(crate) fn ideal_cycles(chip: &Chip, command: &Command) -> Option<f64> {
    let work = &command.works[0];
    let macs = Some(work.macs()).filter(|&macs| macs > 0 && !command.on_cpu())?;
    Some(macs as f64 / peak_macs_per_cycle(chip, work.dtype)?)
}

/// The main engine's arithmetic and SRAM accesses, and all traffic. A host's own work is left out.
fn energy_pj(energy: &Energy, chip: &Chip, program: &Program, external_bytes: f64) -> f64 {
    let (hierarchy, costs) = (&chip.hierarchy, CostModel::new(chip));
    let pj_per_byte = |memory: MemoryId| energy.sram_pj_per_byte_at(hierarchy[memory].bytes / 1024);
    let mut pj = external_bytes * (energy.dram_pj_per_byte + pj_per_byte(hierarchy.sram()));
    for command in program.commands.iter().filter(|command| !command.on_host && !command.in_place) {
        let engine = costs.array(command.way);
        let feed = engine.map_or(chip.host_feed(), |engine| chip.feed(engine));
        command.cut.for_each_tile(|count, sizes| {
            let work = command.grid.part(&command.works[0], sizes);
            let accesses = match work.attention_parts() {
                Some(parts) => {
                    parts.iter().map(|part| sram_accesses(engine, part)).sum::<f64>() * costs.visited_share(&work)
                }
                None => sram_accesses(engine, &work),
            };
            let sram_bytes = accesses * work.dtype.bits() / 8.0;
            pj += count as f64
                * (work.macs() as f64 * energy.mac_pj_in(precision_of(work.dtype)) + sram_bytes * pj_per_byte(feed));
        });
    }
    let within_chip = program
        .transfers
        .iter()
        .filter(|moved| moved.from != moved.to && !hierarchy[moved.from.max(moved.to)].is_store());
    pj + within_chip.map(|moved| moved.bytes * (pj_per_byte(moved.from) + pj_per_byte(moved.to))).sum::<f64>()
}

/// Elements read and written. A product passes each operand through the array once for each fold of the loop that
/// the operand does not have, unless it is the one that stays. Other work reads each window once.
fn sram_accesses(array: Option<&Array>, work: &Work) -> f64 {
    if !work.kernel.is_product() {
        return work.outputs() as f64 * (work.depth() + 1) as f64;
    }
    let (rows, cols, dataflow) = array.map_or((1, 1, None), |array| (array.rows, array.cols, array.dataflow));
    let (m, n, k) = (work.positions(), work.out_channels / work.groups, work.depth());
    let (inputs, weights, outputs) = match dataflow {
        Some(Dataflow::WeightStationary) => (n.div_ceil(cols), 1, k.div_ceil(rows)),
        Some(Dataflow::InputStationary) => (1, m.div_ceil(cols), k.div_ceil(rows)),
        Some(Dataflow::OutputStationary) | None => (n.div_ceil(cols), m.div_ceil(rows), 1),
    };
    work.groups as f64 * (m * k * inputs + k * n * weights + m * n * outputs) as f64
}
