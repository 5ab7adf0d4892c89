//! Cycles for a loop nest on each kind of engine, and the arithmetic behind them.

mod cpu;
mod modes;
mod systolic;

use npusim_hw::{ArrayKind, Chip, Kernel};

use crate::{Engine, Work, precision_of};

/// One product in the sum that makes a command's cycles.
#[derive(Clone, Debug, PartialEq)]
pub struct Term {
    /// What it pays for, and in which mode or kernel.
    pub label: String,
    pub factors: Vec<(&'static str, f64)>,
}

impl Term {
    pub fn cycles(&self) -> f64 {
        self.factors.iter().map(|(_, factor)| factor).product()
    }
}

/// Takes the terms of a cost. Engines state each formula once, so that what is explained is what was summed.
trait Tally {
    /// `source` names the mode or kernel, and `part` what the term pays for.
    fn add(&mut self, source: &dyn std::fmt::Display, part: &str, factors: &[(&'static str, f64)]);
}

impl Tally for f64 {
    fn add(&mut self, _: &dyn std::fmt::Display, _: &str, factors: &[(&'static str, f64)]) {
        *self += factors.iter().map(|(_, factor)| factor).product::<f64>();
    }
}

impl Tally for Vec<Term> {
    fn add(&mut self, source: &dyn std::fmt::Display, part: &str, factors: &[(&'static str, f64)]) {
        let term = Term { label: format!("{source}: {part}"), factors: factors.to_vec() };
        self.extend((term.cycles() > 0.0).then_some(term));
    }
}

/// A chip's engines, ready to be asked what work costs.
pub struct CostModel<'a> {
    chip: &'a Chip,
    modes: Option<modes::Modes<'a>>,
}

impl<'a> CostModel<'a> {
    pub fn new(chip: &'a Chip) -> Self {
        Self { chip, modes: chip.array.as_ref().map(modes::Modes::new) }
    }

    /// Cycles for the rows `[part, whole]` of a command: its head, then the stages fused after it.
    pub fn cycles(&self, engine: Engine, works: &[Work], rows: [u64; 2]) -> f64 {
        let mut cycles = 0.0;
        self.tally(engine, works, rows, &mut cycles);
        cycles
    }

    /// The terms whose sum is [`CostModel::cycles`].
    pub fn explain(&self, engine: Engine, works: &[Work], rows: [u64; 2]) -> Vec<Term> {
        let mut terms = Vec::new();
        self.tally(engine, works, rows, &mut terms);
        terms
    }

    fn tally(&self, engine: Engine, works: &[Work], [part, whole]: [u64; 2], tally: &mut impl Tally) {
        for (stage, work) in works.iter().enumerate() {
            let work = &work.share(part, whole);
            let (Engine::Array, Some(array), Some(modes)) = (engine, &self.chip.array, &self.modes) else {
                cpu::tally(&self.chip.host, work, stage == 0, tally);
                continue;
            };
            // Fused stages sit in the array's output path and keep pace with it, unless they evaluate a curve.
            if stage > 0 && work.kernel != Kernel::Lookup {
                continue;
            }
            let type_cost = array.dtypes.get(&precision_of(work.dtype)).copied().unwrap_or(1.0);
            match array.kind {
                ArrayKind::Systolic if work.kernel.is_product() => systolic::tally(array, work, type_cost, tally),
                _ => modes.tally(work, type_cost, tally),
            }
        }
    }
}
