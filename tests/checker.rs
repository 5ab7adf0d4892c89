//! Holds a result to the invariants. It reads only the graph, the profile and the outcome, and calls no scheduler code.

use npusim_explore::Outcome;
use npusim_hw::{Channel, Profile};
use npusim_ir::{Graph, Op};
use npusim_timing::{Buffer, Engine, Program, Span};

type Checked = Result<(), String>;

macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {{
        let holds: bool = $condition;
        if !holds {
            return Err(format!($($message)+));
        }
    }};
}

/// `a <= b`, but for rounding.
fn at_most(a: f64, b: f64) -> bool {
    a <= b + 1e-9 * b.abs().max(1.0)
}

fn about_equal(a: f64, b: f64) -> bool {
    at_most(a, b) && at_most(b, a)
}

pub fn check(graph: &Graph, profile: &Profile, outcome: &Outcome) -> Checked {
    let program = &outcome.program;
    let commands = check_coverage(graph, profile, program)?;
    check_order(graph, program, &commands)?;
    check_buffers(profile, program)?;
    check_times(outcome)?;
    check_roofline(graph, profile, outcome)?;
    check_sums(graph, outcome)
}

/// Every node is in one command, or free for a reason. Returns each node's command.
fn check_coverage(graph: &Graph, profile: &Profile, program: &Program) -> Result<Vec<Option<usize>>, String> {
    let mut commands = vec![None; graph.nodes().len()];
    let mut counts = vec![0; graph.nodes().len()];
    let mut reasons = vec![""; graph.nodes().len()];
    program.host_nodes.iter().for_each(|(id, reason)| reasons[id.index()] = reason);
    for (index, command) in program.commands.iter().enumerate() {
        for id in command.members.iter().filter_map(|member| member.node()) {
            let node = graph.node(id);
            counts[id.index()] += 1;
            commands[id.index()] = Some(index);
            ensure!(
                command.on_host != reasons[id.index()].is_empty(),
                "{}: host without a reason, or the reverse",
                node.name
            );
            ensure!(!matches!(node.op, Op::Opaque { .. }) || command.engine == Engine::Cpu, "{} is unknown", node.name);
        }
        let on_cpu = command.on_host || profile.chip().array.is_none();
        ensure!(on_cpu == (command.engine == Engine::Cpu), "command {index} is on the wrong engine");
    }
    for (id, _) in &program.free_nodes {
        let node = graph.node(*id);
        counts[id.index()] += 1;
        ensure!(graph.node_macs(node) == 0 && !matches!(node.op, Op::Opaque { .. }), "{} cannot be free", node.name);
    }
    for (node, count) in graph.nodes().iter().zip(counts) {
        ensure!(count == 1, "{} is accounted for {count} times", node.name);
    }
    Ok(commands)
}

/// Each command makes all its rows, and none runs before the commands that make its inputs.
fn check_order(graph: &Graph, program: &Program, commands: &[Option<usize>]) -> Checked {
    let mut jobs: Vec<Vec<usize>> = vec![Vec::new(); program.commands.len()];
    for (index, job) in program.jobs.iter().enumerate() {
        ensure!(job.cycles > 0 || program.commands[job.command.index()].works[0].macs() == 0, "job {index} is free");
        jobs[job.command.index()].push(index);
    }
    for (command, own) in jobs.iter().enumerate() {
        let [made, all] =
            own.iter().map(|&job| program.jobs[job].rows).fold([0, 1], |sum, rows| [sum[0] + rows[0], rows[1]]);
        ensure!(made >= all, "command {command} makes {made} of its {all} rows");
    }
    // Tiles of a chain alternate, so compare first with first and last with last.
    let precedes = |a: usize, b: usize| jobs[a].first() <= jobs[b].first() && jobs[a].last() <= jobs[b].last();
    let mut makers: Vec<Option<usize>> = vec![None; graph.tensors().len()];
    for (node, &command) in graph.nodes().iter().zip(commands) {
        let sources: Vec<usize> = node.inputs.iter().filter_map(|input| makers[input.index()]).collect();
        if let Some(command) = command {
            ensure!(sources.iter().all(|&source| precedes(source, command)), "{} runs before its input", node.name);
        }
        node.outputs.iter().for_each(|output| makers[output.index()] = command.or(sources.first().copied()));
    }
    for (index, command) in program.commands.iter().enumerate() {
        ensure!(command.needs.iter().all(|need| precedes(need.index(), index)), "command {index} runs too early");
    }
    Ok(())
}

fn check_buffers(profile: &Profile, program: &Program) -> Checked {
    let memory = &profile.chip().memory;
    let overflows = program.overflows.iter().any(|overflow| overflow.memory == "sram");
    let capacity = if overflows { u64::MAX } else { memory.sram.kib * 1024 };
    let mut live: Vec<Vec<&Buffer>> = vec![Vec::new(); program.jobs.len()];
    for buffer in &program.buffers {
        ensure!(buffer.jobs.end <= live.len(), "{buffer:?} outlives the program");
        buffer.jobs.clone().for_each(|job| live[job].push(buffer));
    }
    for (job, buffers) in live.iter().enumerate() {
        let used: u64 = buffers.iter().map(|buffer| buffer.bytes).sum();
        ensure!(used <= capacity, "job {job} has {used} bytes live in {capacity}");
        let mut extents: Vec<_> = buffers.iter().filter_map(|buffer| Some((buffer.offset?, buffer.bytes))).collect();
        extents.sort_unstable();
        ensure!(extents.windows(2).all(|pair| pair[0].0 + pair[0].1 <= pair[1].0), "buffers overlap in job {job}");
        ensure!(extents.last().is_none_or(|(offset, bytes)| offset + bytes <= capacity), "job {job} runs off the end");
    }
    for overflow in &program.overflows {
        ensure!(overflow.needed_bytes > overflow.capacity_bytes, "{overflow:?} is no overflow");
    }
    Ok(())
}

/// Each queue does one thing at a time, and work waits for its data or, if that streams, ends after it.
fn check_times(outcome: &Outcome) -> Checked {
    let streaming = outcome.program.streaming;
    let mut free_us = [0.0; 5];
    for (index, (job, at)) in outcome.program.jobs.iter().zip(&outcome.times).enumerate() {
        let queues: [(Span, u64); 5] = [
            (at.whole, 1),
            (at.engine, 1),
            (at.read, job.read_bytes),
            (at.weights, job.weight_bytes),
            (at.write, job.write_bytes),
        ];
        for ((span, _), free_us) in queues.into_iter().zip(&mut free_us).filter(|((_, amount), _)| *amount > 0) {
            ensure!(at_most(*free_us, span.start_us), "job {index} starts on a busy queue: {at:?}");
            ensure!(at_most(span.start_us, span.end_us), "job {index} runs backwards: {at:?}");
            ensure!(at_most(span.end_us, at.whole.end_us), "job {index} ends before its parts: {at:?}");
            *free_us = span.end_us;
        }
        for (span, bytes, streams) in
            [(at.read, job.read_bytes, streaming.reads), (at.weights, job.weight_bytes, streaming.weights)]
        {
            let needed_us = if streams { span.start_us } else { span.end_us };
            let fed = at_most(needed_us, at.engine.start_us) && at_most(span.end_us, at.engine.end_us);
            ensure!(bytes == 0 || fed, "job {index} computes ahead of its data: {at:?}");
        }
        let result_us = if streaming.writes { at.engine.start_us } else { at.engine.end_us };
        ensure!(at_most(result_us, at.write.start_us), "job {index} writes what it has not made: {at:?}");
        ensure!(at_most(at.whole.start_us, at.read.start_us), "job {index} reads too early: {at:?}");
        ensure!(
            at_most(at.engine.start_us + at.compute_us, at.engine.end_us),
            "job {index} has a negative stall: {at:?}"
        );
    }
    Ok(())
}

fn check_roofline(graph: &Graph, profile: &Profile, outcome: &Outcome) -> Checked {
    let (summary, rates) = (&outcome.summary, profile.rates());
    let latency_us = summary.latency_ms * 1e3;
    let traffic = [
        (Channel::Rdma, summary.read_bytes),
        (Channel::Wdma, summary.write_bytes),
        (Channel::Getw, if outcome.program.streaming.weights_in_place { 0 } else { summary.weight_bytes }),
    ];
    for (channel, bytes) in traffic {
        ensure!(
            at_most(bytes as f64 / rates.channel(channel).gb_per_s / 1e3, latency_us),
            "{channel} is above its peak"
        );
    }
    let all_bytes: u64 = traffic.iter().map(|(_, bytes)| bytes).sum();
    ensure!(
        rates.bus_gb_per_s.is_none_or(|bus| at_most(all_bytes as f64 / bus / 1e3, latency_us)),
        "the bus is above its peak"
    );
    ensure!(summary.utilisation.is_none_or(|share| share >= 0.0 && at_most(share, 1.0)), "utilisation is out of range");

    let Some(array) = &profile.chip().array else { return Ok(()) };
    for (command, sum) in outcome.program.commands.iter().zip(&outcome.commands).filter(|(command, _)| !command.on_host)
    {
        let macs: u64 = command.members.iter().filter_map(|m| m.node()).map(|id| graph.node_macs(graph.node(id))).sum();
        ensure!(
            at_most(macs as f64, sum.mac_cycles as f64 * array.peak_macs_per_cycle()),
            "{} beats the array's peak",
            sum.name
        );
    }
    Ok(())
}

fn check_sums(graph: &Graph, outcome: &Outcome) -> Checked {
    let (summary, commands, jobs) = (&outcome.summary, &outcome.commands, &outcome.program.jobs);
    let moved =
        jobs.iter().fold([0; 3], |[a, b, c], job| [a + job.weight_bytes, b + job.read_bytes, c + job.write_bytes]);
    ensure!(moved == [summary.weight_bytes, summary.read_bytes, summary.write_bytes], "bytes do not add up");
    ensure!(commands.iter().map(|command| command.macs).sum::<u64>() == graph.macs(), "MACs do not add up");
    let runtime_ms: f64 = commands.iter().map(|command| command.runtime_ms).sum();
    ensure!(about_equal(runtime_ms + summary.time.outside_ms, summary.latency_ms), "runtimes do not add up");
    let parts = summary.time.parts();
    ensure!(parts.iter().all(|&(_, ms)| at_most(0.0, ms)), "a share of the time is negative: {parts:?}");
    ensure!(about_equal(parts.iter().map(|(_, ms)| ms).sum(), summary.latency_ms), "shares do not add up: {parts:?}");
    ensure!(
        about_equal(summary.itc_ms + summary.time.host_ms + summary.time.outside_ms, summary.latency_ms),
        "ITC is off"
    );
    ensure!(summary.fits == outcome.program.overflows.is_empty(), "`fits` and the overflows disagree");
    Ok(())
}
