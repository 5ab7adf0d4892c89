//! One simulation: schedule, play, and sum the jobs into commands and a summary.

use npusim_hw::{Chip, Content, Profile};
use npusim_ir::{Graph, Node};
use npusim_scheduler::{Options, ScheduleError};
use npusim_timing::{
    Command, CostModel, Data, Flow, JobTimes, LayoutId, Member, Program, Totals, Trace, Transfer, trace,
};

use crate::first_order::Pricing;
use crate::footprint::{Footprint, ideal_cycles};
use crate::generation::{self, Generation};
use crate::likely::Makeup;
use crate::partitions::partitions;
use crate::throughput::{Batch, Best, Scheduled};
use crate::traffic::{Traffic, link_bytes};
use crate::{CommandOutcome, FirstOrder, HostNode, Likely, Metric, OneByOne, Outcome, Summary, Throughput, TimeSplit};

const US_PER_MS: f64 = 1e3;

/// One frame; or a language model's prompt, with the steps after it.
pub fn simulate(graph: &Graph, profile: &Profile, options: &Options) -> Result<Outcome, ScheduleError> {
    let mut outcome = one_pass(graph, profile, options)?;
    let step = |graph: Graph| one_pass(&graph, profile, options).map(|outcome| (graph, outcome));
    let steps = generation::steps(graph, options)?.into_iter().map(step).collect::<Result<_, _>>()?;
    Generation::attach(&mut outcome, graph, options, steps);
    if let Some((generation, (before, step))) = outcome.generation.as_mut().zip(generation::bend(graph, options)) {
        generation.figures.bend = Some((before, one_pass(&step, profile, options)?.summary.latency_ms));
    }
    Ok(outcome)
}

fn one_pass(graph: &Graph, profile: &Profile, options: &Options) -> Result<Outcome, ScheduleError> {
    let (chip, rates, batch) = (profile.chip(), profile.rates(), Batch::of(graph));
    let mut all = batch.schedule(graph, chip, &rates, options)?;
    let Best { alone, steady } = Best::of(&all[0], all[1..].iter(), &rates);
    let first_order = Pricing::of(chip).map(|pricing| FirstOrder::of(&pricing, &rates, steady.frame()));
    let steady =
        Steady { batch: batch.items, throughput: steady.throughput, first_order: first_order.unwrap_or_default() };
    let chosen = all.iter().position(|scheduled| std::ptr::eq(scheduled, alone.scheduled)).expect("it is one of them");
    let Scheduled { arrangement, program, footprint, .. } = all.swap_remove(chosen);
    let describe =
        |graph, program, passes| outcome(graph, profile, options, (program, passes), &footprint, steady.clone());
    let one_by_one = batch
        .item
        .as_ref()
        .filter(|_| arrangement.passes > 1)
        .map(|item| Box::new(OneByOne { graph: item.clone(), outcome: describe(item, program.clone(), 1) }));
    Ok(Outcome { one_by_one, ..describe(graph, program, arrangement.passes) })
}

/// The figures that are of frames one after another, and not of one alone.
#[derive(Clone)]
struct Steady {
    batch: u64,
    throughput: Throughput,
    first_order: FirstOrder,
}

/// Of a frame that takes so many passes of a program.
fn outcome(
    graph: &Graph,
    profile: &Profile,
    options: &Options,
    (program, passes): (Program, u64),
    footprint: &Footprint,
    steady: Steady,
) -> Outcome {
    let (chip, rates) = (profile.chip(), profile.rates());
    let (mut trace, costs) = (trace(&program, &rates), CostModel::new(chip));
    trace.totals = trace.totals.repeated(passes, &rates);
    let in_ms = |cycles: f64| passes as f64 * cycles / rates.clock_mhz / US_PER_MS;
    let in_all = |count: u64| count.saturating_mul(passes);
    let mut commands: Vec<_> = program.commands.iter().map(|command| describe(graph, chip, command)).collect();
    for (index, (sum, command)) in commands.iter_mut().zip(&program.commands).enumerate() {
        let Traffic { weight_bytes, read_bytes, write_bytes, .. } =
            Traffic::of(&chip.hierarchy, &program, program.transfers_of(index));
        [sum.weight_bytes, sum.read_bytes, sum.write_bytes] = [weight_bytes, read_bytes, write_bytes].map(in_all);
        [sum.macs, sum.tiles, sum.mac_cycles] =
            [command.works[0].macs(), program.chain_of(index).tiles, program.jobs[index].cycles as u64].map(in_all);
        if command.in_place {
            continue;
        }
        let cycles = costs.waiting_and_curve_cycles(command.way, &command.works, &command.grid, &command.cut);
        [sum.time.streams_ms, sum.time.vector_ms] = cycles.map(in_ms);
    }
    for times in &trace.jobs {
        add_times(&mut commands[times.command.index()], &program, &trace, times, passes);
    }
    for (index, (sum, command)) in commands.iter_mut().zip(&program.commands).enumerate() {
        let ideal_ms = ideal_cycles(chip, command).map(in_ms);
        sum.utilisation = ideal_ms.filter(|_| sum.runtime_ms > 0.0).map(|ideal_ms| ideal_ms / sum.runtime_ms);
        sum.time = split(command, sum, ideal_ms);
        if command.works[0].scores.is_some() {
            set_cache_apart(&mut sum.time, &program, index);
        }
        sum.bound = sum.time.bound();
    }
    let mut summary = summarise(graph, profile, (&program, passes), footprint, &commands, trace.totals, steady);
    let [whole, own] = [(Metric::Latency, summary.latency_ms), (Metric::Itc, summary.itc_ms)]
        .map(|(metric, ms)| Makeup::of(&program.commands, &commands, metric, ms));
    let at_peak_ms = summary.itc_ms * summary.utilisation.unwrap_or(0.0);
    summary.likely = Likely::of(profile, [(summary.latency_ms, &whole), (summary.itc_ms, &own)], at_peak_ms);
    let placement = options.placement_on(chip);
    let is_partitioned = placement.is_some() || chip.compiler.partitions || !program.host_nodes.is_empty();
    let partitions = if is_partitioned { partitions(graph, &program, &commands, placement) } else { Vec::new() };
    Outcome { summary, commands, partitions, program, trace, generation: None, one_by_one: None }
}

fn add_times(sum: &mut CommandOutcome, program: &Program, trace: &Trace, times: &JobTimes, passes: u64) {
    let in_all = |us: f64| us * times.repeats as f64 * passes as f64 / US_PER_MS;
    sum.compute_ms += in_all(times.compute_us);
    sum.runtime_ms += in_all(times.runtime_us);
    sum.time.setup_ms += in_all(times.setup_us);
    sum.time.weights_ms += in_all(times.weight_stall_us);
    for moving in &trace.transfers[times.transfers.clone()] {
        match program.transfers[moving.transfer].flow {
            Flow::Read => sum.read_ms += in_all(moving.busy_us),
            Flow::Write => sum.write_ms += in_all(moving.busy_us),
            Flow::Weights => {}
        }
    }
}

fn describe(graph: &Graph, chip: &Chip, command: &Command) -> CommandOutcome {
    let name = |id| graph.node(id).name.as_str();
    let layout = |id: Option<LayoutId>| id.and_then(|id| chip.layout.forms.keys().nth(id.0 as usize)).cloned();
    let op = |member: &Member| match *member {
        Member::Node(id) => Some(graph.node(id).op.name()),
        Member::Gate(_) => Some("Gate"),
        Member::Rescale(rescale) if !rescale.folded => Some("Rescale"),
        Member::Copy { .. } => Some("Copy"),
        Member::Reformat { .. } => Some("Reformat"),
        Member::Folded(_) | Member::Rescale(_) => None,
    };
    // A command goes by its first node, or failing that by what it was inserted for.
    let first_node = command.computed_nodes().next();
    let name = match first_node.map_or(command.members[command.members.len() - 1], Member::Node) {
        Member::Node(id) | Member::Folded(id) => name(id).to_owned(),
        Member::Gate(id) => format!("{}:gate", name(id)),
        Member::Rescale(rescale) if rescale.branch => format!("{}:branch{}", name(rescale.owner), rescale.index),
        Member::Rescale(rescale) => format!("{}:rescale{}", name(rescale.owner), rescale.index),
        Member::Copy { index, serves } => format!("{}:copy{index}", name(serves)),
        Member::Reformat { serves, .. } => format!("{}:reformat", name(serves)),
    };
    CommandOutcome {
        name,
        nodes: command
            .members
            .iter()
            .filter_map(|member| member.node())
            .map(|id| graph.node(id).name.clone())
            .collect(),
        op: command.members.iter().filter_map(op).collect::<Vec<_>>().join("+"),
        in_layout: layout(command.in_layout).unwrap_or_default(),
        out_layout: layout(command.out_layout).unwrap_or_default(),
        ..CommandOutcome::default()
    }
}

fn split(command: &Command, sum: &CommandOutcome, ideal_ms: Option<f64>) -> TimeSplit {
    if command.on_host {
        return TimeSplit { host_ms: sum.runtime_ms, ..TimeSplit::default() };
    }
    let mut time = sum.time;
    time.spill_ms = (sum.runtime_ms - sum.compute_ms - time.setup_ms - time.weights_ms).max(0.0);
    let working_ms = (sum.compute_ms - time.streams_ms - time.vector_ms).max(0.0);
    if sum.macs > 0 {
        time.compute_ms = ideal_ms.map_or(working_ms, |ideal_ms| ideal_ms.min(working_ms));
        time.padding_ms = working_ms - time.compute_ms;
    } else if command.members.iter().all(|member| matches!(member, Member::Rescale(_) | Member::Reformat { .. })) {
        time.reformat_ms = working_ms;
    } else {
        time.vector_ms += working_ms;
    }
    time
}

/// Attention's wait for its keys and values is neither a spill nor a limit of the streams.
fn set_cache_apart(time: &mut TimeSplit, program: &Program, command: usize) {
    let is_cache = |moved: &&Transfer| matches!(moved.data, Data::Value(value) if program.values[value].is_cache);
    let transfers = program.transfers_of(command).iter();
    let cache_bytes: f64 = transfers.clone().filter(is_cache).map(|moved| moved.bytes).sum();
    let reading_ms = time.spill_ms * cache_bytes / transfers.map(|moved| moved.bytes).sum::<f64>().max(1.0);
    *time = TimeSplit {
        cache_ms: reading_ms + time.streams_ms,
        spill_ms: time.spill_ms - reading_ms,
        streams_ms: 0.0,
        ..*time
    };
}

/// A memory for weights alone counts too, each at its own fullest.
pub(crate) fn sram_used_bytes(chip: &Chip, program: &Program) -> u64 {
    let memories = [Some(chip.hierarchy.sram()), chip.hierarchy.buffer_for(Content::Weights)];
    memories.into_iter().flatten().map(|memory| program.peak_bytes[memory.index()]).sum()
}

fn summarise(
    graph: &Graph,
    profile: &Profile,
    (program, passes): (&Program, u64),
    footprint: &Footprint,
    commands: &[CommandOutcome],
    totals: Totals,
    Steady { batch, throughput, first_order }: Steady,
) -> Summary {
    let (chip, rates) = (profile.chip(), &profile.rates());
    let total = |field: fn(&CommandOutcome) -> u64| commands.iter().map(field).sum();
    let outside = TimeSplit { outside_ms: totals.outside_us / US_PER_MS, ..TimeSplit::default() };
    let main_engine = commands.iter().zip(&program.commands).filter(|(_, command)| !command.on_host);
    let host_node = |(id, reason): &(_, String)| {
        let node = graph.node(*id);
        HostNode { name: node.name.clone(), op: node.op.name().into(), reason: reason.clone() }
    };
    let uncounted = |node: &Node| HostNode {
        name: node.name.clone(),
        op: node.op.name().into(),
        reason: "its arithmetic is not known".into(),
    };
    Summary {
        latency_ms: totals.latency_us / US_PER_MS,
        itc_ms: totals.itc_us / US_PER_MS,
        fps: totals.fps(),
        batch,
        throughput,
        likely: None,
        macs: graph.macs(),
        mac_cycles: main_engine.map(|(sum, _)| sum.mac_cycles).sum(),
        weight_bytes: total(|command| command.weight_bytes),
        read_bytes: total(|command| command.read_bytes),
        write_bytes: total(|command| command.write_bytes),
        scale_bytes: Traffic::of(&chip.hierarchy, program, &program.transfers).scale_bytes * passes,
        peak_activation_bytes: program.peak_activation_bytes,
        sram_used_bytes: sram_used_bytes(chip, program),
        link_bytes: link_bytes(&chip.hierarchy, program).into_iter().map(|bytes| bytes * passes).collect(),
        fits: program.overflows.is_empty(),
        peak_tops: footprint.peak_tops(rates),
        utilisation: footprint.utilisation(rates, &totals, passes),
        first_order,
        time: commands.iter().fold(outside, |sum, command| sum + command.time),
        host_nodes: program.host_nodes.iter().map(host_node).collect(),
        uncounted_nodes: graph.uncounted_nodes().map(uncounted).collect(),
    }
}
