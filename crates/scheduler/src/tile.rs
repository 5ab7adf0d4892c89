//! Splits steps that do not fit the SRAM into tiles of rows, and chains them depth-first where that pays.

use std::ops::Range;

use npusim_hw::{Chip, Tiling};
use npusim_timing::Engine;

use crate::plan::{Group, Operand, Part, Plan, Run, Step, StepId, Uses, Value};
use crate::rows::scale_up;
use crate::{Context, ScheduleError};

/// Past this, a step streams instead: the cost of a simulation must not grow with the size of a map.
const MAX_TILES: u64 = 1024;

/// The SRAM as an allocator sees it.
#[derive(Clone, Copy)]
pub(crate) struct Space {
    pub capacity_bytes: u64,
    bank_bytes: Option<u64>,
    largest_pool_bytes: u64,
}

impl Space {
    pub const UNBOUNDED: Self = Self { capacity_bytes: u64::MAX, bank_bytes: None, largest_pool_bytes: u64::MAX };

    pub fn of(chip: &Chip) -> Self {
        let capacity_bytes = chip.memory.sram.kib * 1024 - chip.staging_bytes();
        let largest_pool_bytes = (capacity_bytes as f64 * chip.memory.sram.largest_pool_share.unwrap_or(1.0)) as u64;
        Self {
            capacity_bytes,
            bank_bytes: chip.memory.sram.banks.map(|banks| capacity_bytes / banks),
            largest_pool_bytes,
        }
    }

    /// The room that a buffer takes: more than there is, if it is larger than a bank or than every pool.
    pub fn room_for(&self, bytes: u64) -> u64 {
        match self.bank_bytes {
            Some(bank) if bytes <= bank => bank,
            None if bytes <= self.largest_pool_bytes => bytes,
            _ => bytes.max(self.capacity_bytes + 1),
        }
    }

    /// The room that a step needs to make `out_rows` from `in_rows`.
    pub fn room_for_tile(&self, values: &[Value], step: &Step, in_rows: u64, out_rows: u64) -> u64 {
        let inputs = step.distinct_inputs().map(|operand| operand_bytes(values, step, operand, in_rows, out_rows));
        let outputs = step.outputs.iter().filter(|_| step.overwrites.is_none());
        let outputs = outputs.map(|&value| scale_up(values[value].bytes, out_rows, step.rows.output));
        inputs.chain(outputs).map(|bytes| self.room_for(bytes)).sum()
    }
}

/// The part of an operand that one tile reads.
pub(crate) fn operand_bytes(values: &[Value], step: &Step, operand: Operand, in_rows: u64, out_rows: u64) -> u64 {
    let bytes = values[operand.value].bytes;
    match operand.part {
        Part::InputRows => scale_up(bytes, in_rows, step.rows.input),
        Part::OutputRows => scale_up(bytes, out_rows, step.rows.output),
        Part::Whole => bytes,
    }
}

pub(crate) fn run(context: &Context<'_>, plan: &mut Plan) -> Result<(), ScheduleError> {
    let streamed = |id: StepId| Group { steps: id..id + 1, run: Run::Streamed { weight_passes: 1 } };
    let Some(policy) = &context.chip.compiler.tiling else {
        plan.groups = (0..plan.steps.len()).map(streamed).collect();
        return Ok(());
    };
    let tiler = Tiler { context, plan, policy, uses: plan.uses(), space: Space::of(context.chip) };
    let mut groups: Vec<Group> = Vec::with_capacity(plan.steps.len());
    let mut next = 0;
    while next < plan.steps.len() {
        let group = if plan.steps[next].engine == Engine::Cpu { streamed(next) } else { tiler.group_from(next) };
        next = group.steps.end;
        groups.push(group);
    }
    plan.groups = groups;
    Ok(())
}

struct Tiler<'a> {
    context: &'a Context<'a>,
    plan: &'a Plan,
    policy: &'a Tiling,
    uses: Uses,
    space: Space,
}

/// A way to run a chain, and its cost at the rates that the compiler plans with.
struct Choice {
    tiles: u64,
    cycles: f64,
}

impl Tiler<'_> {
    fn whole_room(&self, id: StepId) -> u64 {
        let step = &self.plan.steps[id];
        self.space.room_for_tile(&self.plan.values, step, step.rows.input, step.rows.output)
    }

    fn fits_whole(&self, id: StepId) -> bool {
        self.whole_room(id) <= self.space.capacity_bytes
    }

    fn group_from(&self, first: StepId) -> Group {
        let mut steps = first..first + 1;
        if self.fits_whole(first) {
            return Group { steps, run: Run::Resident };
        }
        let Some(mut best) = self.choose(steps.clone()) else {
            // Not even a row fits. The engine takes the operands in pieces, and needs its weights for each.
            let pieces = self.whole_room(first).div_ceil(self.space.capacity_bytes).min(MAX_TILES);
            let step = &self.plan.steps[first];
            let reuses_weights = step.kernel().is_product() && step.works[0].positions() > 1;
            return Group { steps, run: Run::Streamed { weight_passes: if reuses_weights { pieces } else { 1 } } };
        };
        // A chain ends on a step that does not fit; steps that do fit join only on the way to the next such.
        while let Some(last) = self.next_oversized(&steps)
            && let (Some(joined), Some(rest)) = (self.choose(first..last + 1), self.choose(steps.end..last + 1))
            && joined.cycles <= best.cycles + rest.cycles
        {
            (steps.end, best) = (last + 1, joined);
        }
        Group { steps, run: Run::Tiled { tiles: best.tiles } }
    }

    fn next_oversized(&self, chain: &Range<StepId>) -> Option<StepId> {
        let limit = self.plan.steps.len().min(chain.start + self.policy.max_chain as usize);
        (chain.end..limit).take_while(|&id| self.follows(id)).find(|&id| !self.fits_whole(id))
    }

    /// Whether a step can take its input tile by tile from the step just before it.
    fn follows(&self, id: StepId) -> bool {
        let (before, step) = (&self.plan.steps[id - 1], &self.plan.steps[id]);
        let [link] = before.outputs[..] else { return false };
        step.engine == Engine::Array
            && self.uses.private_producer(&self.plan.values, link).is_some()
            && step.inputs.iter().any(|operand| operand.value == link && operand.part == Part::InputRows)
            && step.rows.input == before.rows.output
    }

    /// Each step of a chain, last first, with the most rows it reads and writes for a tile of `rows` results.
    fn largest_tile(&self, chain: Range<StepId>, rows: u64) -> impl Iterator<Item = (&Step, u64, u64)> {
        self.plan.steps[chain].iter().rev().scan(rows, |rows, step| {
            let out_rows = std::mem::replace(rows, step.rows.most_input_rows(*rows));
            Some((step, *rows, out_rows))
        })
    }

    /// The fewest tiles that fit.
    fn choose(&self, chain: Range<StepId>) -> Option<Choice> {
        let fits = |rows| {
            self.largest_tile(chain.clone(), rows).all(|(step, in_rows, out_rows)| {
                self.space.room_for_tile(&self.plan.values, step, in_rows, out_rows) <= self.space.capacity_bytes
            })
        };
        let all_rows = self.plan.steps[chain.end - 1].rows.output;
        let (mut fitting, mut too_many) = (0, all_rows + 1);
        while too_many - fitting > 1 {
            let middle = fitting.midpoint(too_many);
            if fits(middle) { fitting = middle } else { too_many = middle }
        }
        let tiles = (fitting > 0).then(|| all_rows.div_ceil(fitting)).filter(|&tiles| tiles <= MAX_TILES)?;
        Some(Choice { tiles, cycles: tiles as f64 * self.tile_cycles(chain, all_rows.div_ceil(tiles)) })
    }

    fn tile_cycles(&self, chain: Range<StepId>, rows: u64) -> f64 {
        let values = &self.plan.values;
        let moving = |bytes: u64| bytes as f64 / self.policy.planning_bytes_per_cycle;
        let setup_cycles = self.context.chip.array.as_ref().map_or(0.0, |array| array.command_cycles);
        let last = &self.plan.steps[chain.end - 1];
        let written = last.outputs.iter().map(|&value| scale_up(values[value].bytes, rows, last.rows.output)).sum();
        let step_cycles = |(step, in_rows, out_rows): (&Step, u64, u64)| {
            let from_outside = |operand: &Operand| self.uses.producers[operand.value].is_none_or(|id| id < chain.start);
            let read = step.distinct_inputs().filter(from_outside);
            let read = read.map(|operand| operand_bytes(values, step, operand, in_rows, out_rows)).sum();
            let compute = self.context.costs.cycles(step.engine, &step.works, [out_rows, step.rows.output]);
            setup_cycles + moving(read) + compute.max(moving(step.weight_bytes))
        };
        moving(written) + self.largest_tile(chain.clone(), rows).map(step_cycles).sum::<f64>()
    }
}
