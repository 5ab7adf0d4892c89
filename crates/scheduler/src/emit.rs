//! Prices each job, totals the memories, and writes the program.

use npusim_hw::{Chip, DmaChannel};
use npusim_ir::TensorId;
use npusim_timing::{Command, CommandId, Engine, Job, Overflow, Program, Streaming};

use crate::allocate::Allocation;
use crate::plan::{Plan, Step, Uses, ValueId};
use crate::{Context, ScheduleError};

/// Cycles or bytes in one program, so that any sum of them fits 64 bits.
const MAX_TOTAL: f64 = (1u64 << 62) as f64;

pub(crate) fn run(context: &Context<'_>, plan: Plan, allocation: Allocation) -> Result<Program, ScheduleError> {
    let Allocation { mut jobs, buffers, external, uses, arena } = allocation;
    price(context, &plan, &uses, &mut jobs)?;

    let graph = context.graph;
    let stored_weight_bytes = plan.steps.iter().map(|step| step.stored_weight_bytes).sum();
    let peak_activation_bytes = arena.map_or_else(|| peak_bytes(&plan, &uses, |_| true), |arena| arena.whole_bytes);
    let peak_external_bytes =
        arena.map_or_else(|| peak_bytes(&plan, &uses, |value| external[value]), |arena| arena.external_bytes);
    let tensor_bytes = |&id: &TensorId| graph.shape(id).elements() * context.types.of(id).bytes();
    let Plan { steps, values, free_nodes, host_nodes, .. } = plan;
    let command = |step: Step| Command {
        engine: step.engine,
        on_host: step.on_host,
        in_layout: step.in_layout,
        out_layout: values[step.outputs[0]].layout.filter(|_| step.engine == Engine::Array),
        needs: step
            .distinct_inputs()
            .filter_map(|input| uses.producers[input.value])
            .map(|id| CommandId(id as u32))
            .collect(),
        members: step.members,
        works: step.works,
    };
    Ok(Program {
        commands: steps.into_iter().map(command).collect(),
        jobs,
        buffers,
        free_nodes,
        host_nodes,
        streaming: streaming(context.chip, stored_weight_bytes),
        dtype: context.types.main,
        converted_from: context.types.converted_from,
        stored_weight_bytes,
        peak_activation_bytes,
        io_bytes: graph.inputs().iter().chain(graph.outputs()).map(tensor_bytes).sum(),
        overflows: overflows(context.chip, stored_weight_bytes, peak_activation_bytes, peak_external_bytes),
    })
}

fn price(context: &Context<'_>, plan: &Plan, uses: &Uses, jobs: &mut [Job]) -> Result<(), ScheduleError> {
    let command_cycles = context.chip.array.as_ref().map_or(0.0, |array| array.command_cycles);
    let mut running: Option<&Step> = None;
    let (mut total_cycles, mut total_bytes) = (0.0, 0.0);
    for job in jobs {
        let step = &plan.steps[job.command.index()];
        let on_array = step.engine == Engine::Array;
        let setup_cycles =
            if on_array { command_cycles } else { handed_over(plan, uses, step) * context.chip.host.handover_cycles };
        let cycles = context.costs.cycles(step.engine, &step.works, job.rows);
        job.dispatch = on_array && !running.is_some_and(|before| context.same_partition(before, step));
        (job.setup_cycles, job.cycles) = (setup_cycles.ceil() as u64, cycles.ceil() as u64);
        running = on_array.then_some(step);
        total_cycles += setup_cycles + cycles;
        total_bytes += job.weight_bytes as f64 + job.read_bytes as f64 + job.write_bytes as f64;
    }
    [("cycles", total_cycles), ("bytes", total_bytes)]
        .into_iter()
        .try_for_each(|(what, total)| if total > MAX_TOTAL { Err(ScheduleError::TooLarge(what)) } else { Ok(()) })
}

/// Elements that a CPU step takes from the array or gives to it.
fn handed_over(plan: &Plan, uses: &Uses, step: &Step) -> f64 {
    let on_array = |id: usize| plan.steps[id].engine == Engine::Array;
    let taken =
        step.distinct_inputs().map(|input| input.value).filter(|&value| uses.producers[value].is_some_and(on_array));
    let given =
        step.outputs.iter().copied().filter(|&value| uses.readers(value).iter().any(|reader| on_array(reader.step)));
    taken.chain(given).map(|value| plan.values[value].map.iter().product::<u64>() as f64).sum()
}

/// The most bytes that the `counted` values take at one time.
fn peak_bytes(plan: &Plan, uses: &Uses, counted: impl Fn(ValueId) -> bool) -> u64 {
    let end = plan.steps.len();
    let mut changes = vec![0i64; end + 2];
    for (id, value) in plan.values.iter().enumerate().filter(|(id, _)| counted(*id)) {
        let last_reader = uses.readers(id).last().map(|reader| reader.step);
        let Some(made) = uses.producers[id].or(value.is_input.then_some(0)) else { continue };
        let in_place = uses.producers[id].and_then(|step| plan.steps[step].overwrites).is_some_and(&counted);
        let last = if value.is_output { end } else { last_reader.unwrap_or(made) };
        changes[made + usize::from(in_place)] += value.bytes as i64;
        changes[last + 1] -= value.bytes as i64;
    }
    let live = changes.iter().scan(0, |live, change| {
        *live += change;
        Some(*live)
    });
    live.max().unwrap_or(0) as u64
}

fn overflows(chip: &Chip, weight_bytes: u64, activation_bytes: u64, external_bytes: u64) -> Vec<Overflow> {
    let memory = &chip.memory;
    let weights_in_ram = if memory.flash.is_some() { 0 } else { weight_bytes };
    let ram = match &memory.dram {
        Some(dram) => ("dram", external_bytes + weights_in_ram, dram.kib),
        None => ("sram", activation_bytes + weights_in_ram, memory.sram.kib),
    };
    let flashes = [("flash", &memory.flash), ("external_flash", &memory.external_flash)].into_iter();
    let flash =
        flashes.filter_map(|(name, flash)| Some((name, weight_bytes, flash.as_ref()?.kib))).max_by_key(|flash| flash.2);
    let needs = [ram].into_iter().chain(flash);
    needs
        .map(|(memory, needed_bytes, kib)| Overflow { memory, needed_bytes, capacity_bytes: kib * 1024 })
        .filter(|need| need.needed_bytes > need.capacity_bytes)
        .collect()
}

fn streaming(chip: &Chip, weight_bytes: u64) -> Streaming {
    let streams = |channel: &Option<DmaChannel>| channel.as_ref().is_some_and(|channel| channel.streams);
    let (dma, memory) = (&chip.dma, &chip.memory);
    let fit_internal_flash = memory.flash.as_ref().is_some_and(|flash| weight_bytes <= flash.kib * 1024);
    Streaming {
        weights_in_place: memory.external_flash.is_some() && fit_internal_flash,
        reads: streams(&dma.rdma),
        writes: streams(&dma.wdma),
        weights: streams(&dma.getw),
        chunk_bytes: dma.chunk_bytes,
        prefetch_bytes: dma.prefetch_kib * 1024,
    }
}
