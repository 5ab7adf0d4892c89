//! Plans one buffer for all activations and scratch space, in place of [`crate::allocate`].
//!
//! Each step is one job. If the buffer outgrows the SRAM, its largest blocks move to external memory.

mod heap;
mod needs;
mod pack;

use npusim_hw::Arena;
use npusim_timing::{Buffer, Job};

use crate::allocate::{Allocation, job};
use crate::plan::{Plan, Uses};
use crate::{Context, ScheduleError};
use pack::{Block, Packing, pack};

/// All scratch space together; as for activations, low enough that any sum of sizes fits 64 bits.
const MAX_SCRATCH_BYTES: f64 = (1u64 << 50) as f64;

#[derive(Clone, Copy)]
pub(crate) struct Footprint {
    /// The buffer in one piece, as on a chip with SRAM enough.
    pub whole_bytes: u64,
    /// The buffer of the blocks that moved to external memory.
    pub external_bytes: u64,
}

pub(crate) fn run(context: &Context<'_>, plan: &Plan, policy: &Arena) -> Result<Allocation, ScheduleError> {
    let uses = plan.uses();
    let blocks = blocks(context, plan, &uses, policy)?;
    let pack_where = |wanted: &dyn Fn(u64) -> bool| pack(&blocks, plan.steps.len(), |block| wanted(block.bytes));
    let mut internal = pack_where(&|_| true);
    let mut footprint = Footprint { whole_bytes: internal.bytes, external_bytes: 0 };

    let memory = &context.chip.memory;
    let sram_bytes = memory.sram.kib * 1024;
    if memory.dram.is_some() && internal.bytes > sram_bytes {
        let mut sizes: Vec<u64> = blocks.iter().map(|block| block.bytes).chain([0]).collect();
        sizes.sort_unstable();
        sizes.dedup();
        let fitting = sizes.partition_point(|&most| pack_where(&|bytes| bytes <= most).bytes <= sram_bytes);
        let most = sizes[fitting.saturating_sub(1)];
        internal = pack_where(&|bytes| bytes <= most);
        footprint.external_bytes = pack_where(&|bytes| bytes > most).bytes;
    }

    let outside: Vec<bool> =
        blocks.iter().zip(&internal.offsets).map(|(block, offset)| block.bytes > 0 && offset.is_none()).collect();
    Ok(Allocation {
        jobs: jobs(plan, &blocks, &outside),
        buffers: buffers(plan, &blocks, &internal),
        external: outside[..plan.values.len()].to_vec(),
        uses,
        arena: Some(footprint),
    })
}

/// A block for each value, by its id, and then one for each step's scratch space. Unused ones have no bytes.
fn blocks(context: &Context<'_>, plan: &Plan, uses: &Uses, policy: &Arena) -> Result<Vec<Block>, ScheduleError> {
    let mut blocks = vec![Block::default(); plan.values.len()];
    for (id, value) in plan.values.iter().enumerate() {
        let written_by = uses.producers[id];
        if written_by.is_some() || value.is_input {
            let last_reader = uses.readers(id).last().map(|reader| reader.step);
            let last_job = if value.is_output { Some(plan.steps.len()) } else { last_reader.or(written_by) };
            blocks[id] = Block { bytes: value.bytes, written_by, last_job: last_job.unwrap_or(0), ..Block::default() };
        }
    }
    let mut total_scratch = 0.0;
    for (id, step) in plan.steps.iter().enumerate() {
        if let [output] = step.outputs[..]
            && policy.overwrite_inputs
        {
            let lead_bytes = needs::lead_bytes(context, plan, step);
            let spent = |&input: &usize| blocks[input].last_job == id && blocks[input].bytes == blocks[output].bytes;
            let earliest_spent = step.inputs.iter().map(|operand| operand.value).filter(spent).min();
            let replaces = earliest_spent.filter(|_| lead_bytes == Some(0));
            blocks[output] = Block { lead_bytes, replaces, ..blocks[output] };
        }
        let bytes = needs::scratch_bytes(policy, step);
        blocks.push(Block { bytes: bytes as u64, written_by: Some(id), last_job: id, ..Block::default() });
        total_scratch += bytes;
    }
    if total_scratch > MAX_SCRATCH_BYTES { Err(ScheduleError::TooLarge("scratch bytes")) } else { Ok(blocks) }
}

/// The data cache is taken to hold a kernel's working set, so each external byte moves once.
fn jobs(plan: &Plan, blocks: &[Block], outside: &[bool]) -> Vec<Job> {
    let moved = |block: usize| if outside[block] { blocks[block].bytes } else { 0 };
    let jobs = plan.steps.iter().enumerate().map(|(id, step)| {
        let scratch_bytes = moved(plan.values.len() + id);
        Job {
            read_bytes: step.distinct_inputs().map(|operand| moved(operand.value)).sum::<u64>() + scratch_bytes,
            write_bytes: step.outputs.iter().copied().map(moved).sum::<u64>() + scratch_bytes,
            ..job(id, [1, 1], step.weight_bytes)
        }
    });
    jobs.collect()
}

/// While a job writes over its input, the shared bytes count as the input's. The output is whole from the next job on.
fn buffers(plan: &Plan, blocks: &[Block], packing: &Packing) -> Vec<Buffer> {
    let mut buffers = Vec::with_capacity(blocks.len());
    for (id, (block, &offset)) in blocks.iter().zip(&packing.offsets).enumerate().filter(|(_, (_, at))| at.is_some()) {
        let tensor = plan.values.get(id).map(|value| value.tensor);
        let mut jobs = block.written_by.unwrap_or(0)..plan.steps.len().min(block.last_job + 1);
        if let Some(bytes) = packing.unshared_bytes[id] {
            buffers.push(Buffer { tensor, bytes, offset, jobs: jobs.start..jobs.start + 1 });
            jobs.start += 1;
        }
        buffers.push(Buffer { tensor, bytes: block.bytes, offset, jobs });
    }
    buffers.retain(|buffer| buffer.bytes > 0 && !buffer.jobs.is_empty());
    buffers
}
