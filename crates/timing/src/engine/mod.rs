//! Cycles for a loop nest on each kind of engine, and the arithmetic behind them.

mod cpu;
mod modes;
mod streams;
mod systolic;
mod tile;

use npusim_hw::{ArrayKind, Chip, Kernel};

use crate::{Engine, MAX_TRANSFER_BYTES, Work, precision_of};
pub use streams::Crossing;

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
    streams: Option<streams::StreamCosts<'a>>,
    tiles: Option<tile::TileArray<'a>>,
}

impl<'a> CostModel<'a> {
    pub fn new(chip: &'a Chip) -> Self {
        let fed = chip.streams.as_ref().zip(chip.array.as_ref());
        let streams = fed.map(|(streams, array)| streams::StreamCosts::new(streams, array));
        Self { chip, modes: chip.array.as_ref().map(modes::Modes::new), streams, tiles: tile::TileArray::new(chip) }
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

    /// The part of [`CostModel::cycles`] in which the array waits for its streams.
    pub fn stream_wait_cycles(&self, engine: Engine, works: &[Work], rows: [u64; 2]) -> f64 {
        if let Some(tiles) = self.tiles.as_ref().filter(|_| engine == Engine::Array) {
            return tiles.wait_cycles(&works[0]);
        }
        if self.streams.is_none() {
            return 0.0;
        }
        let mut arithmetic_cycles = 0.0;
        self.tally_arithmetic(engine, works, rows, &mut arithmetic_cycles);
        self.cycles(engine, works, rows) - arithmetic_cycles
    }

    /// The part of [`CostModel::cycles`] that an array spends on the curves fused after a command's head.
    pub fn fused_curve_cycles(&self, engine: Engine, works: &[Work], rows: [u64; 2]) -> f64 {
        let mut cycles = 0.0;
        for curve in works[1..].iter().filter(|work| engine == Engine::Array && work.kernel == Kernel::Lookup) {
            self.tally_arithmetic(engine, &[*curve], rows, &mut cycles);
        }
        cycles
    }

    /// The traffic that a map of `bytes` in external memory causes, as a command's first input or as its result.
    pub fn external_bytes(&self, engine: Engine, head: &Work, bytes: u64, crossing: Crossing) -> u64 {
        // A compiler that tiles copies whole rows in and out, so its engine never walks external memory.
        let streams = self.streams.as_ref().filter(|_| engine == Engine::Array && self.chip.compiler.tiling.is_none());
        streams.map_or(bytes, |streams| {
            (streams.external_bytes(head, bytes, crossing).ceil() as u64).min(MAX_TRANSFER_BYTES)
        })
    }

    /// How often a command reads its left and its right operand from external memory. A layer's weights are its right.
    pub fn operand_reads(&self, engine: Engine, head: &Work) -> [u64; 2] {
        self.tiles.as_ref().filter(|_| engine == Engine::Array).map_or([1, 1], |tiles| tiles.operand_reads(head))
    }

    fn tally(&self, engine: Engine, works: &[Work], [part, whole]: [u64; 2], tally: &mut impl Tally) {
        let (Engine::Array, Some(streams)) = (engine, &self.streams) else {
            return self.tally_arithmetic(engine, works, [part, whole], tally);
        };
        let head = works[0].share(part, whole);
        let mut arithmetic_cycles = 0.0;
        self.tally_arithmetic(engine, works, [part, whole], &mut arithmetic_cycles);
        if !streams.tally_if_slower(&head, arithmetic_cycles, tally) {
            self.tally_arithmetic(engine, works, [part, whole], tally);
        }
        streams.tally_later_rounds(&head, tally);
    }

    fn tally_arithmetic(&self, engine: Engine, works: &[Work], [part, whole]: [u64; 2], tally: &mut impl Tally) {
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
            match (array.kind, &self.tiles) {
                (ArrayKind::Systolic, _) if work.kernel.is_product() => systolic::tally(array, work, type_cost, tally),
                (_, Some(tiles)) if tile::TileArray::blocks(work) => tiles.tally(work, tally),
                // Cores take any positions, not strips of a map, and a wider type fills their vectors sooner.
                (_, Some(_)) => {
                    let cost = if work.kernel.is_product() { type_cost } else { work.dtype.bytes() as f64 };
                    modes.tally(&Work { rows: work.positions(), cols: 1, ..*work }, cost, tally);
                }
                _ => modes.tally(work, type_cost, tally),
            }
        }
    }
}
