//! Writes the program of a mapping, and totals its memories.

use npusim_hw::MemoryId;
use npusim_timing::{Command, Job, Overflow, Program, Transfer, Value};
use smallvec::SmallVec;

use crate::arena;
use crate::error::ScheduleError;
use crate::map::{Mapping, Problem, Realised, realise};
use crate::plan::Step;

/// Cycles or bytes in one program, so that any sum of them fits 64 bits.
const MAX_TOTAL: f64 = (1u64 << 62) as f64;

pub(crate) fn run(problem: &Problem<'_>, mapping: &Mapping) -> Result<Program, ScheduleError> {
    let (context, lowered, plan) = (&problem.context, problem.lowered, &problem.lowered.plan);
    let Realised { chains, jobs, transfers, mut buffers, cuts, weight_store, prefetch_links, shortfalls } =
        realise(problem, mapping);
    check_totals(&jobs, &transfers, chains.iter().flat_map(|chain| chain.commands.clone().map(|_| chain.rounds)))?;

    let (graph, hierarchy) = (context.graph, &context.chip.hierarchy);
    let packed_bytes = arena::place(context, plan, &mut buffers);
    let mut peak_bytes =
        packed_bytes.unwrap_or_else(|| npusim_timing::peak_bytes(&buffers, plan.steps.len(), hierarchy.memories.len()));
    peak_bytes[weight_store.index()] += lowered.stored_weight_bytes;
    let overflow = |id: MemoryId| {
        let shortfalls = shortfalls.iter().filter(|(memory, _)| *memory == id).map(|&(_, bytes)| bytes);
        let (memory, needed_bytes) = (&hierarchy[id], shortfalls.fold(peak_bytes[id.index()], u64::max));
        (needed_bytes > memory.bytes).then(|| Overflow {
            memory: memory.name.clone(),
            needed_bytes,
            capacity_bytes: memory.bytes,
        })
    };
    let command = |(step, (way, grid, cut, piece_channels)): (&Step, _)| Command {
        way,
        on_host: step.on_host,
        members: SmallVec::from_slice(&step.members),
        works: SmallVec::from_slice(&step.works),
        inputs: step.inputs.iter().map(|operand| operand.value).collect(),
        outputs: SmallVec::from_slice(&step.outputs),
        interleaves: step.interleaves,
        in_place: step.in_place,
        weight_bytes: step.weight_bytes,
        in_layout: step.in_layout,
        out_layout: plan.values[step.outputs[0]].layout.filter(|_| !step.on_cpu),
        grid,
        cut,
        piece_channels,
    };
    // Inputs are the first values. The cache never leaves the device.
    let given = graph.inputs().iter().zip(&plan.values).filter(|(_, value)| !value.is_cache).map(|(id, _)| id);
    Ok(Program {
        commands: plan.steps.iter().zip(cuts).map(command).collect(),
        jobs,
        chains,
        transfers,
        values: plan
            .values
            .iter()
            .map(|value| Value {
                tensor: value.tensor,
                dtype: value.dtype,
                bytes: value.bytes,
                is_cache: value.is_cache,
            })
            .collect(),
        buffers,
        weight_store,
        prefetch_links,
        free_nodes: plan.free_nodes.clone(),
        host_nodes: plan.host_nodes.clone(),
        dtype: context.types.main,
        converted_from: context.types.converted_from,
        stored_weight_bytes: lowered.stored_weight_bytes,
        peak_activation_bytes: lowered.peak_activation_bytes,
        io_bytes: given.chain(graph.outputs()).map(|&id| context.types.bytes_of(graph, id)).sum(),
        overflows: hierarchy.ids().filter_map(overflow).collect(),
        peak_bytes,
    })
}

fn check_totals(jobs: &[Job], transfers: &[Transfer], rounds: impl Iterator<Item = u64>) -> Result<(), ScheduleError> {
    let cycles = |(job, rounds): (&Job, u64)| job.cycles + job.all_setup_cycles(rounds);
    let totals: [(_, f64); 2] = [
        ("cycles", jobs.iter().zip(rounds).map(cycles).sum()),
        ("bytes", transfers.iter().map(|transfer| transfer.bytes).sum()),
    ];
    totals
        .into_iter()
        .try_for_each(|(what, total)| if total <= MAX_TOTAL { Ok(()) } else { Err(ScheduleError::TooLarge(what)) })
}
