//! What a program asks of a chip at any clock and bandwidth. A run and a sweep both take their figures from here.

use npusim_hw::{Chip, Rates};
use npusim_ir::DType;
use npusim_timing::{Command, Program, Totals, precision_of};

use crate::first_order::Activity;
use crate::traffic::Traffic;

#[derive(Clone, Debug)]
pub struct Footprint {
    peak_macs_per_cycle: Option<f64>,
    /// The cycles that the array's MACs would take at its peak.
    ideal_cycles: f64,
    /// Traffic in one pass of the program; `None` without external memory.
    pub dram_bytes: Option<f64>,
    pub activity: Activity,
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
        Self {
            peak_macs_per_cycle: peak_macs_per_cycle(chip, program.dtype),
            ideal_cycles: program.commands.iter().filter_map(|command| ideal_cycles(chip, command)).sum(),
            dram_bytes: hierarchy.has_external_ram().then_some(dram_bytes),
            activity: if chip.has_energy() { Activity::of(chip, program) } else { Activity::default() },
        }
    }

    pub fn peak_tops(&self, rates: &Rates) -> Option<f64> {
        self.peak_macs_per_cycle.map(|macs| 2.0 * macs * rates.clock_mhz / 1e6)
    }

    /// `totals` is of a frame that takes so many `passes` of the program.
    pub fn utilisation(&self, rates: &Rates, totals: &Totals, passes: u64) -> Option<f64> {
        let ideal_us = passes as f64 * self.ideal_cycles / rates.clock_mhz;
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
