//! Work waits for its data, nothing beats an engine or a link, and the parts add up to the summary.

use npusim_hw::Profile;
use npusim_ir::Graph;
use npusim_sim::{Outcome, Summary};
use npusim_timing::{Flow, JobTimes, Transfer};

use super::{Checked, at_most};

pub(super) fn check(graph: &Graph, profile: &Profile, outcome: &Outcome) -> Checked {
    check_order(profile, outcome)?;
    check_links(profile, outcome)?;
    check_sums(graph, profile, outcome)
}

/// A batch that runs an item at a time is that item so many times over.
pub(super) fn check_repeats(graph: &Graph, profile: &Profile, whole: &Outcome, item: &Outcome) -> Checked {
    let (all, one, items) = (&whole.summary, &item.summary, graph.shape(graph.inputs()[0])[0]);
    let counts = |it: &Summary| [it.macs, it.mac_cycles, it.weight_bytes, it.read_bytes, it.write_bytes];
    ensure!(all.macs == graph.macs() && counts(all) == counts(one).map(|count| count * items), "an item is missing");
    let graph_ms = |it: &Summary| it.latency_ms - profile.rates().extra_ms;
    ensure!(about_equal(graph_ms(all), graph_ms(one) * items as f64), "the items' times do not add up");
    ensure!(about_equal(all.time.parts().iter().map(|(_, ms)| ms).sum(), all.latency_ms), "shares do not add up");
    Ok(())
}

/// Frames in flight are no slower than one at a time, and do not beat the array.
pub(super) fn check_throughput(profile: &Profile, outcome: &Outcome) -> Checked {
    let (summary, interval_ms) = (&outcome.summary, outcome.summary.throughput.interval_us / 1e3);
    ensure!(!summary.fits || at_most(interval_ms * 0.998, summary.latency_ms.max(1e-6)), "frames in flight are slower");
    let at_peak_ms = summary.utilisation.unwrap_or(0.0) * summary.itc_ms;
    ensure!(at_most(at_peak_ms, interval_ms), "frames in flight beat the array");
    let is_alone = profile.chip().compiler.frames_in_flight.0 == 1;
    ensure!(!is_alone || about_equal(interval_ms, summary.latency_ms.max(1e-6)), "a lone frame overlaps another");
    Ok(())
}

fn about_equal(a: f64, b: f64) -> bool {
    at_most(a, b) && at_most(b, a)
}

fn check_order(profile: &Profile, outcome: &Outcome) -> Checked {
    let (program, rates) = (&outcome.program, profile.rates());
    let (mut now_us, mut rounds) = (0.0, vec![0; program.commands.len()]);
    for at in &outcome.trace.jobs {
        let (index, job) = (at.command.index(), &program.jobs[at.command.index()]);
        let chain = program.chain_of(index);
        let clock_mhz = if job.on_cpu { rates.host_mhz() } else { rates.clock_mhz };
        let compute_us = job.cycles / chain.rounds as f64 / clock_mhz;
        let marks = [now_us, at.whole.start_us, at.setup.end_us, at.engine.start_us, at.engine.end_us, at.whole.end_us];
        ensure!(marks.windows(2).all(|pair| at_most(pair[0], pair[1])), "command {index} runs out of order: {at:?}");
        ensure!(at_most(at.engine.start_us + compute_us, at.engine.end_us), "command {index} beats its clock: {at:?}");
        check_transfers(outcome, at)?;
        rounds[index] += at.repeats;
        now_us = at.whole.end_us
            + if index + 1 == chain.commands.end { (at.repeats - 1) as f64 * at.period_us } else { 0.0 };
    }
    ensure!((0..rounds.len()).all(|index| rounds[index] == program.chain_of(index).rounds), "a round is missing");
    let totals = outcome.trace.totals;
    ensure!(about_equal(now_us + totals.outside_us, totals.latency_us), "the frame does not end with its last job");
    Ok(())
}

/// An engine waits for a whole transfer, or if that streams, neither starts before it nor ends before it.
fn check_transfers(outcome: &Outcome, at: &JobTimes) -> Checked {
    let index = at.command.index();
    for times in &outcome.trace.transfers[at.transfers.clone()] {
        let (Transfer { flow, streams, prefetch_bytes, .. }, span) =
            (outcome.program.transfers[times.transfer], times.span);
        ensure!(at_most(span.start_us + times.busy_us, span.end_us), "command {index} moves data too fast: {times:?}");
        ensure!(at_most(span.end_us, at.whole.end_us), "command {index} ends before its transfers: {at:?}");
        let earliest_us = if flow == Flow::Weights && prefetch_bytes > 0.0 { 0.0 } else { at.whole.start_us };
        ensure!(
            at_most(earliest_us, span.start_us + 1e-9 * at.whole.end_us),
            "command {index} moves data too early: {times:?}"
        );
        if flow == Flow::Write {
            let made_us = if streams { at.engine.start_us } else { at.engine.end_us };
            let waits = at_most(made_us, span.start_us) && at_most(at.engine.end_us, span.end_us);
            ensure!(waits, "command {index} writes what it has not made: {at:?}");
        } else {
            let needed_us = if streams { span.start_us } else { span.end_us };
            let is_fed = at_most(needed_us, at.engine.start_us) && at_most(span.end_us, at.engine.end_us);
            ensure!(is_fed, "command {index} computes ahead of its data: {at:?}");
        }
    }
    Ok(())
}

/// By the end of each chain, a link has carried no more than it can; and in a chain, no more than that and the weights
/// that a buffer can take early.
fn check_links(profile: &Profile, outcome: &Outcome) -> Checked {
    let (program, rates, hierarchy) = (&outcome.program, profile.rates(), &profile.chip().hierarchy);
    let buffer = hierarchy.buffer_for(npusim_hw::Content::Weights);
    for (place, link) in hierarchy.links.iter().enumerate() {
        let (mut all_bytes, mut elapsed_ms) = (0.0, 0.0);
        let can_carry = |ms: f64| ms * rates.gb_per_s(place) * 1e6;
        for chain in &program.chains {
            let transfers = chain.commands.clone().flat_map(|command| program.transfers_of(command));
            let bytes: f64 =
                transfers.filter(|transfer| transfer.links.contains(place)).map(|transfer| transfer.bytes).sum();
            let runtime_ms: f64 =
                outcome.commands[chain.commands.clone()].iter().map(|command| command.runtime_ms).sum();
            let early: f64 = program.transfers_of(chain.commands.start).iter().map(|moved| moved.prefetch_bytes).sum();
            let early_bytes = buffer.map_or(early, |buffer| hierarchy[buffer].bytes as f64);
            (all_bytes, elapsed_ms) = (all_bytes + bytes, elapsed_ms + runtime_ms);
            let keeps_pace =
                at_most(all_bytes, can_carry(elapsed_ms)) && at_most(bytes, can_carry(runtime_ms) + early_bytes);
            ensure!(keeps_pace, "{} is above its peak in command {}", link.name, chain.commands.start);
        }
        ensure!(
            about_equal(all_bytes, outcome.summary.link_bytes[place] as f64),
            "the bytes of {} do not add up",
            link.name
        );
    }
    Ok(())
}

fn check_sums(graph: &Graph, profile: &Profile, outcome: &Outcome) -> Checked {
    let (summary, commands, program) = (&outcome.summary, &outcome.commands, &outcome.program);
    let is_store = |memory| profile.chip().hierarchy[memory].is_store();
    let total = |counts: &dyn Fn(&Transfer) -> bool| {
        program.transfers.iter().filter(|&moved| counts(moved)).map(|moved| moved.bytes as u64).sum()
    };
    let moved: [u64; 4] = [
        total(&|moved| matches!(moved.data, npusim_timing::Data::Weights(..)) && moved.from == program.weight_store),
        total(&|moved| matches!(moved.data, npusim_timing::Data::Value(_)) && is_store(moved.from)),
        total(&|moved| matches!(moved.data, npusim_timing::Data::Value(_)) && is_store(moved.to)),
        total(&|moved| matches!(moved.data, npusim_timing::Data::Scales(_))),
    ];
    ensure!(
        moved == [summary.weight_bytes, summary.read_bytes, summary.write_bytes, summary.scale_bytes],
        "bytes do not add up"
    );
    ensure!(commands.iter().map(|command| command.macs).sum::<u64>() == graph.macs(), "MACs do not add up");
    ensure!(
        commands.iter().zip(&program.jobs).all(|(sum, job)| sum.mac_cycles as f64 == job.cycles),
        "cycles do not add up"
    );
    ensure!(summary.utilisation.is_none_or(|share| share >= 0.0 && at_most(share, 1.0)), "utilisation is out of range");
    let runtime_ms: f64 = commands.iter().map(|command| command.runtime_ms).sum();
    ensure!(about_equal(runtime_ms + summary.time.outside_ms, summary.latency_ms), "runtimes do not add up");
    let parts = summary.time.parts();
    ensure!(parts.iter().all(|&(_, ms)| at_most(0.0, ms)), "a share of the time is negative: {parts:?}");
    ensure!(about_equal(parts.iter().map(|(_, ms)| ms).sum(), summary.latency_ms), "shares do not add up: {parts:?}");
    ensure!(
        about_equal(summary.itc_ms + summary.time.host_ms + summary.time.outside_ms, summary.latency_ms),
        "ITC is off"
    );
    ensure!(summary.fits == program.overflows.is_empty(), "`fits` and the overflows disagree");
    Ok(())
}
