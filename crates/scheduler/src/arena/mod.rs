//! One planned buffer for all activations and scratch space, as a microcontroller's compiler lays it out.
//!
//! The mapper decides by size what stays in the CPU's memory. Addresses are packed afterwards.

mod heap;
mod needs;
mod pack;

use npusim_hw::MemoryId;
use npusim_timing::{Buffer, Data, ValueId, peak_bytes};

use crate::context::Context;
use crate::error::{ScheduleError, check_total_bytes};
use crate::plan::{Overwrite, Plan, Value};
use pack::{Block, Packing, pack};

/// Gives each step its scratch space, and the spent input that its result may run on into. Returns the size of
/// the buffer with every value in it; `None` where the compiler plans none.
pub(crate) fn prepare(context: &Context<'_>, plan: &mut Plan) -> Result<Option<u64>, ScheduleError> {
    let Some(policy) = &context.chip.compiler.arena else { return Ok(None) };
    let (uses, mut total_scratch) = (plan.uses(), 0.0);
    for id in 0..plan.steps.len() {
        let step = &plan.steps[id];
        let may_overwrite = policy.overwrite_inputs && step.outputs.len() == 1;
        let lead_bytes = may_overwrite.then(|| needs::lead_bytes(context, plan, step)).flatten();
        let is_spent = |&value: &ValueId| uses.is_spent_by(&plan.values, value, id);
        let spent = step.inputs.iter().map(|operand| operand.value).filter(is_spent);
        let spent = spent.max_by_key(|&value| (plan.values[value].bytes, uses.producers[value]));
        let bytes = needs::scratch_bytes(policy, step);
        let scratch = Value { dtype: step.works[0].dtype, ..plan.values[step.outputs[0]].scratch(bytes as u64) };
        plan.steps[id].scratch = Vec::from_iter((bytes >= 1.0).then(|| plan.add_value(scratch)));
        plan.steps[id].overwrites = spent.zip(lead_bytes).map(|(value, lead_bytes)| Overwrite { value, lead_bytes });
        total_scratch += bytes;
    }
    check_total_bytes(total_scratch, "scratch bytes")?;
    Ok(Some(pack(&blocks(plan), plan.steps.len(), |_| true).bytes))
}

/// Gives buffers their addresses, and returns the bytes that this takes of each memory. `None` without a planned buffer.
pub(crate) fn place(context: &Context<'_>, plan: &Plan, buffers: &mut [Buffer]) -> Option<Vec<u64>> {
    context.chip.compiler.arena.as_ref()?;
    let blocks = blocks(plan);
    let place_in = |memory: MemoryId| {
        let (mut is_here, mut other_bytes) = (vec![false; blocks.len()], 0);
        for buffer in buffers.iter().filter(|buffer| buffer.memory == memory) {
            match buffer.data {
                Data::Value(value) if buffer.bytes == blocks[value].bytes => is_here[value] = true,
                _ => other_bytes += buffer.bytes,
            }
        }
        let Packing { bytes, offsets, unshared_bytes } = pack(&blocks, plan.steps.len(), |value| is_here[value]);
        for buffer in buffers.iter_mut().filter(|buffer| buffer.memory == memory) {
            let Data::Value(value) = buffer.data else { continue };
            buffer.offset = offsets[value];
            buffer.shared_bytes = unshared_bytes[value].map_or(0, |unshared| buffer.bytes.saturating_sub(unshared));
        }
        bytes + other_bytes
    };
    Some(context.chip.hierarchy.ids().map(place_in).collect())
}

/// `None` if these buffers pack into the CPU's memory. Otherwise just less room than they take by size, so that mappings
/// are tried from the best down, whatever the memory's size; and after many tries, a good deal less.
pub(crate) fn smaller_budget(
    context: &Context<'_>,
    plan: &Plan,
    mut buffers: Vec<Buffer>,
    retreats: u32,
) -> Option<u64> {
    const CAREFUL_RETREATS: u32 = 24;
    let (hierarchy, memory) = (&context.chip.hierarchy, context.chip.host_feed());
    let by_size = peak_bytes(&buffers, plan.steps.len(), hierarchy.memories.len())[memory.index()];
    let packed = place(context, plan, &mut buffers)?[memory.index()];
    let budget_bytes =
        if retreats < CAREFUL_RETREATS { by_size.checked_sub(1)? } else { by_size.checked_sub(1)? / 4 * 3 };
    (packed > hierarchy[memory].bytes && retreats < u64::BITS * CAREFUL_RETREATS).then_some(budget_bytes)
}

/// A block for each value. Unused ones have no bytes.
fn blocks(plan: &Plan) -> Vec<Block> {
    let (uses, mut blocks) = (plan.uses(), vec![Block::default(); plan.values.len()]);
    for (id, value) in plan.values.iter().enumerate() {
        let written_by = uses.producers[id];
        if written_by.is_some() || value.is_input {
            let last_job = if value.is_output { Some(plan.steps.len()) } else { uses.last_reader(id).or(written_by) };
            blocks[id] = Block { bytes: value.bytes, written_by, last_job: last_job.unwrap_or(0), ..Block::default() };
        }
    }
    for (id, step) in plan.steps.iter().enumerate() {
        if let (Some(Overwrite { lead_bytes, .. }), &[output]) = (step.overwrites, &step.outputs[..]) {
            let spent = |&input: &usize| blocks[input].last_job == id && blocks[input].bytes == blocks[output].bytes;
            let earliest_spent = step.inputs.iter().map(|operand| operand.value).filter(spent).min();
            blocks[output] = Block {
                lead_bytes: Some(lead_bytes),
                replaces: earliest_spent.filter(|_| lead_bytes == 0),
                ..blocks[output]
            };
        }
        for &scratch in &step.scratch {
            blocks[scratch] =
                Block { bytes: plan.values[scratch].bytes, written_by: Some(id), last_job: id, ..Block::default() };
        }
    }
    blocks
}
