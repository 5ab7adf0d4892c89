//! Decides what lives in SRAM, and so what each job reads from and writes to external memory.
//!
//! When room runs out, the value needed latest leaves. Its write is charged to the job that made it, which is when a
//! compiler that plans ahead would issue it.

use std::collections::BTreeSet;
use std::ops::Range;

use npusim_hw::Kernel;
use npusim_timing::{Buffer, CommandId, CostModel, Crossing, Engine, Job, MAX_TRANSFER_BYTES};

use crate::arena::Footprint;
use crate::plan::{Operand, Plan, Run, Step, StepId, Uses, ValueId};
use crate::rows::{scale, scale_up};
use crate::tile::{Space, operand_bytes};
use crate::{Context, MAX_JOBS, ScheduleError};

pub(crate) struct Allocation {
    /// With their bytes, but not yet their cycles.
    pub jobs: Vec<Job>,
    pub buffers: Vec<Buffer>,
    /// For each value, whether external memory holds it.
    pub external: Vec<bool>,
    pub uses: Uses,
    /// Sizes of the activation buffer, where the compiler plans one.
    pub arena: Option<Footprint>,
}

pub(crate) fn run(context: &Context<'_>, plan: &Plan) -> Result<Allocation, ScheduleError> {
    let chip = context.chip;
    let mut space = Space::of(chip);
    if chip.memory.dram.is_none() {
        // Nothing can leave, so everything stays, and the overflow is reported.
        space = Space::UNBOUNDED;
    }
    let count = plan.values.len();
    let mut allocator = Allocator {
        plan,
        costs: &context.costs,
        space,
        host_shares_sram: chip.host.shares_sram || chip.array.is_none() || chip.memory.dram.is_none(),
        used_bytes: 0,
        stays: vec![None; count],
        by_next_use: BTreeSet::new(),
        result: Allocation {
            jobs: Vec::new(),
            buffers: Vec::new(),
            external: vec![false; count],
            uses: plan.uses(),
            arena: None,
        },
    };
    allocator.place_inputs();
    for group in &plan.groups {
        let id = group.steps.start;
        // A partition starts with nothing of the one before it.
        if id > 0 && !allocator.host_shares_sram && !context.same_partition(&plan.steps[id - 1], &plan.steps[id]) {
            while allocator.evict_latest(0) {}
        }
        match group.run {
            _ if plan.steps[id].engine == Engine::Cpu && !allocator.host_shares_sram => allocator.run_apart(id),
            Run::Resident => allocator.run_whole(id, true, 1),
            Run::Streamed { weight_passes } => allocator.run_whole(id, false, weight_passes),
            Run::Tiled { tiles } => allocator.run_tiled(group.steps.clone(), tiles),
        }
        if allocator.result.jobs.len() > MAX_JOBS {
            return Err(ScheduleError::TooManyJobs);
        }
    }
    Ok(allocator.finish())
}

/// A value's time in SRAM.
#[derive(Clone)]
struct Stay {
    /// From its arrival to its last use so far.
    jobs: Range<usize>,
    /// The job that made it here, unless it was loaded or was there from the start.
    made_by: Option<usize>,
    next_use: StepId,
}

struct Allocator<'a> {
    plan: &'a Plan,
    costs: &'a CostModel<'a>,
    space: Space,
    host_shares_sram: bool,
    used_bytes: u64,
    stays: Vec<Option<Stay>>,
    by_next_use: BTreeSet<(StepId, ValueId)>,
    result: Allocation,
}

impl Allocator<'_> {
    fn place_inputs(&mut self) {
        for (id, _) in self.plan.values.iter().enumerate().filter(|(_, value)| value.is_input) {
            if self.host_shares_sram && self.has_room(self.room(id)) {
                self.admit(id, 0..0, None, 0);
            } else {
                self.result.external[id] = true;
            }
        }
    }

    /// A host with a memory of its own. The accelerator stops, and keeps nothing.
    fn run_apart(&mut self, id: StepId) {
        while self.evict_latest(0) {}
        self.plan.steps[id].outputs.iter().for_each(|&value| self.result.external[value] = true);
        self.result.jobs.push(job(id, [1, 1], 0));
    }

    /// With `loads`, inputs are brought into SRAM and stay; without, those outside stream past the engine.
    fn run_whole(&mut self, id: StepId, loads: bool, weight_passes: u64) {
        let (step, now) = (&self.plan.steps[id], self.result.jobs.len());
        let [left_reads, right_reads] = self.costs.operand_reads(step.engine, &step.works[0]);
        self.result.jobs.push(job(id, [1, 1], repeated(step.weight_bytes * weight_passes, right_reads)));
        for (position, value) in step.distinct_inputs().map(|operand| operand.value).enumerate() {
            if self.stays[value].is_none() {
                let reads = match position {
                    0 => left_reads,
                    1 if step.kernel() == Kernel::Matmul => right_reads,
                    _ => 1,
                };
                let bytes = repeated(self.plan.values[value].bytes, reads);
                self.result.jobs[now].read_bytes +=
                    if position == 0 { self.traffic(now, bytes, Crossing::Read) } else { bytes };
                if loads && self.make_room(self.room(value), id + 1) {
                    self.admit(value, now..now, None, id);
                }
            }
        }
        let in_place = step.overwrites.is_some_and(|value| self.stays[value].is_some());
        // Streaming a result out costs no more than evicting another value, unless that value is needed later.
        let evict_from =
            |this: &Self, value| if loads { id + 1 } else { this.next_use(value, id + 1).unwrap_or(id).max(id) + 1 };
        for &value in step.outputs.iter().filter(|_| !in_place) {
            if self.make_room(self.room(value), evict_from(self, value)) {
                self.admit(value, now..now + 1, Some(now), id);
            } else {
                self.write_out(value, now);
            }
        }
        step.inputs.iter().for_each(|operand| self.note_use(operand.value, id + 1));
        for &value in &step.outputs {
            if in_place {
                self.admit(value, now + 1..now + 1, Some(now), id);
            }
            if self.plan.values[value].is_output && !self.host_shares_sram {
                self.write_out(value, now);
            }
            self.note_use(value, id + 1);
        }
    }

    fn run_tiled(&mut self, chain: Range<StepId>, tiles: u64) {
        let (steps, values) = (&self.plan.steps[chain.clone()], &self.plan.values);
        let rows = tile_rows(steps, tiles);
        let rooms = self.make_room_for_tiles(chain.clone(), &rows);

        for ((&[in_rows, out_rows], room), id) in rows.iter().zip(rooms).zip(chain.clone().cycle()) {
            let (step, now) = (&self.plan.steps[id], self.result.jobs.len());
            let mut job = job(id, [out_rows, step.rows.output], step.weight_bytes);
            for operand in step.distinct_inputs() {
                if self.result.external[operand.value] && self.stays[operand.value].is_none() {
                    job.read_bytes += operand_bytes(values, step, operand, in_rows, out_rows);
                }
            }
            if id + 1 == chain.end {
                let share = |&value: &ValueId| scale_up(values[value].written_bytes, out_rows, step.rows.output);
                job.write_bytes = step.outputs.iter().map(share).sum();
            }
            self.result.jobs.push(job);
            let tensor = Some(values[step.outputs[0]].tensor);
            self.result.buffers.push(Buffer { tensor, bytes: room, offset: None, jobs: now..now + 1 });
        }
        steps.iter().flat_map(|step| &step.inputs).for_each(|operand| self.note_use(operand.value, chain.end));
        steps[steps.len() - 1].outputs.iter().for_each(|&value| self.result.external[value] = true);
    }

    /// The room that each job of a chain takes. Inputs that are in SRAM stay there and need no copy, if that can be.
    fn make_room_for_tiles(&mut self, chain: Range<StepId>, rows: &[[u64; 2]]) -> Vec<u64> {
        let (steps, values) = (&self.plan.steps[chain.clone()], &self.plan.values);
        let rooms = |(&[in_rows, out_rows], step): (&[u64; 2], &Step)| {
            let room = self.space.room_for_tile(values, step, in_rows, out_rows);
            let in_place =
                |operand: &Operand| self.stays[operand.value].is_some() && step.overwrites != Some(operand.value);
            let copies = step.distinct_inputs().filter(in_place);
            let copies =
                copies.map(|operand| self.space.room_for(operand_bytes(values, step, operand, in_rows, out_rows)));
            (room, room - copies.sum::<u64>())
        };
        let (with_copies, without): (Vec<u64>, Vec<u64>) = rows.iter().zip(steps.iter().cycle()).map(rooms).unzip();
        let peak = |rooms: &[u64]| rooms.iter().copied().max().unwrap_or(0);
        if self.make_room(peak(&without), chain.end) {
            return without;
        }
        let needed_bytes = peak(&with_copies);
        while !self.has_room(needed_bytes) && self.evict_latest(0) {}
        with_copies
    }

    fn finish(mut self) -> Allocation {
        let end = self.result.jobs.len();
        while let Some(&(_, value)) = self.by_next_use.last() {
            self.stays[value].iter_mut().for_each(|stay| stay.jobs.end = end);
            self.release(value);
        }
        self.result
    }

    fn room(&self, value: ValueId) -> u64 {
        self.space.room_for(self.plan.values[value].bytes)
    }

    fn has_room(&self, bytes: u64) -> bool {
        self.used_bytes + bytes <= self.space.capacity_bytes
    }

    /// The first step from `step` on that needs a value in SRAM. A host that shares it reads outputs at the end.
    fn next_use(&self, value: ValueId, step: StepId) -> Option<StepId> {
        let kept = self.host_shares_sram && self.plan.values[value].is_output;
        self.result.uses.next_reader(value, step).or(kept.then_some(self.plan.steps.len()))
    }

    /// Evicts values next needed at `from` or later until `bytes` are free. If that cannot be, it evicts none.
    fn make_room(&mut self, bytes: u64, from: StepId) -> bool {
        let lacking = (self.used_bytes + bytes).saturating_sub(self.space.capacity_bytes);
        let mut freed = 0;
        let enough = |&(_, value): &(StepId, ValueId)| {
            freed += self.room(value);
            freed >= lacking
        };
        let possible =
            lacking == 0 || bytes <= self.space.capacity_bytes && self.by_next_use.range((from, 0)..).rev().any(enough);
        while possible && !self.has_room(bytes) && self.evict_latest(from) {}
        possible
    }

    fn evict_latest(&mut self, from: StepId) -> bool {
        let Some(&(_, value)) = self.by_next_use.last().filter(|(next_use, _)| *next_use >= from) else { return false };
        if let Some(job) = self.release(value).and_then(|stay| stay.made_by) {
            self.write_out(value, job);
        }
        self.result.external[value] = true;
        true
    }

    fn write_out(&mut self, value: ValueId, job: usize) {
        if !std::mem::replace(&mut self.result.external[value], true) {
            let bytes = self.traffic(job, self.plan.values[value].written_bytes, Crossing::Write);
            self.result.jobs[job].write_bytes = self.result.jobs[job].write_bytes.saturating_add(bytes);
        }
    }

    /// The bytes that move when a job's engine walks a map in external memory.
    fn traffic(&self, job: usize, bytes: u64, crossing: Crossing) -> u64 {
        let step = &self.plan.steps[self.result.jobs[job].command.index()];
        self.costs.external_bytes(step.engine, &step.works[0], bytes, crossing)
    }

    fn admit(&mut self, value: ValueId, jobs: Range<usize>, made_by: Option<usize>, step: StepId) {
        // A value that the running step makes or loads counts as needed now, so that nothing evicts it meanwhile.
        let next_use = if self.result.jobs.is_empty() { self.next_use(value, step).unwrap_or(step) } else { step };
        self.used_bytes += self.room(value);
        self.by_next_use.insert((next_use, value));
        self.stays[value] = Some(Stay { jobs, made_by, next_use });
    }

    /// Records that the jobs so far used a value, and frees it unless a step from `step` on needs it.
    fn note_use(&mut self, value: ValueId, step: StepId) {
        let next_use = self.next_use(value, step);
        let Some(stay) = &mut self.stays[value] else { return };
        stay.jobs.end = self.result.jobs.len();
        match next_use {
            Some(next_use) => {
                self.by_next_use.remove(&(std::mem::replace(&mut stay.next_use, next_use), value));
                self.by_next_use.insert((next_use, value));
            }
            None => drop(self.release(value)),
        }
    }

    fn release(&mut self, value: ValueId) -> Option<Stay> {
        let stay = self.stays[value].take()?;
        let bytes = self.room(value);
        self.by_next_use.remove(&(stay.next_use, value));
        self.used_bytes -= bytes;
        if !stay.jobs.is_empty() {
            let tensor = Some(self.plan.values[value].tensor);
            self.result.buffers.push(Buffer { tensor, bytes, offset: None, jobs: stay.jobs.clone() });
        }
        Some(stay)
    }
}

fn repeated(bytes: u64, times: u64) -> u64 {
    bytes.saturating_mul(times).min(MAX_TRANSFER_BYTES)
}

pub(crate) fn job(step: StepId, rows: [u64; 2], weight_bytes: u64) -> Job {
    let command = CommandId(step as u32);
    Job { command, rows, dispatch: false, setup_cycles: 0, cycles: 0, weight_bytes, read_bytes: 0, write_bytes: 0 }
}

/// The rows that each step reads and writes, tile after tile.
fn tile_rows(steps: &[Step], tiles: u64) -> Vec<[u64; 2]> {
    let all_rows = steps[steps.len() - 1].rows.output;
    let mut counts = vec![[0; 2]; tiles as usize * steps.len()];
    for (tile, counts) in (0..).zip(counts.chunks_mut(steps.len())) {
        let mut rows = scale(tile, all_rows, tiles)..scale(tile + 1, all_rows, tiles);
        for (step, counts) in steps.iter().zip(counts).rev() {
            let needed = step.rows.input_rows(&rows);
            *counts = [needed.end - needed.start, rows.end - rows.start];
            rows = needed;
        }
    }
    counts
}
