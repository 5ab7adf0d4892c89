//! `run --format trace`: Chrome's trace JSON, for Perfetto. A track per engine and channel, and a counter for SRAM.

use std::io::{self, Write};

use npusim_explore::Outcome;
use npusim_timing::{Engine, Job, JobTimes, Span};
use serde_json::{Value, json};

use crate::Run;
use crate::json::write_compact;

/// In the order that the viewer shows them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Track {
    Setup = 1,
    Array,
    Cpu,
    Rdma,
    Wdma,
    Getw,
}

impl Track {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Setup => "Set-up",
            Self::Array => "Array",
            Self::Cpu => "CPU",
            Self::Rdma => "RDMA (activations in)",
            Self::Wdma => "WDMA (activations out)",
            Self::Getw => "GETW (weights)",
        }
    }
}

pub fn write(run: &Run, out: &mut dyn Write) -> io::Result<()> {
    let outcome = run.outcome;
    out.write_all(br#"{"displayTimeUnit":"ms","otherData":"#)?;
    write_compact(out, &json!({"made_by": run.made_by()}))?;
    out.write_all(b",\"traceEvents\":[\n")?;
    let title = format!("{} on {}", run.model, run.profile.name());
    write_compact(out, &json!({"ph": "M", "pid": 1, "name": "process_name", "args": {"name": title}}))?;
    let mut event = |event: Value| {
        out.write_all(b",\n")?;
        write_compact(out, &event)
    };
    let mut used = std::collections::BTreeSet::new();
    for (job, times) in outcome.program.jobs.iter().zip(&outcome.times) {
        let name = &outcome.commands[job.command.index()].name;
        for (track, span, args) in slices(outcome, job, times) {
            let (start_us, end_us) = (to_whole_ns(span.start_us), to_whole_ns(span.end_us));
            if end_us > start_us {
                used.insert(track);
                let (tid, dur) = (track as u8, to_whole_ns(end_us - start_us));
                event(
                    json!({"ph": "X", "pid": 1, "tid": tid, "name": name, "ts": start_us, "dur": dur, "args": args}),
                )?;
            }
        }
    }
    for (at_us, bytes) in sram_steps(outcome) {
        event(json!({"ph": "C", "pid": 1, "name": "SRAM", "ts": to_whole_ns(at_us), "args": {"bytes": bytes}}))?;
    }
    for track in used {
        event(json!({"ph": "M", "pid": 1, "tid": track as u8, "name": "thread_name", "args": {"name": track.name()}}))?;
    }
    out.write_all(b"\n]}\n")
}

/// Perfetto counts nanoseconds, and drops a slice that rounding makes overlap its neighbour.
pub(super) fn to_whole_ns(microseconds: f64) -> f64 {
    (microseconds * 1e3).round() / 1e3
}

pub(super) fn slices(outcome: &Outcome, job: &Job, times: &JobTimes) -> impl Iterator<Item = (Track, Span, Value)> {
    let command = job.command.index();
    let engine = if outcome.program.commands[command].engine == Engine::Cpu { Track::Cpu } else { Track::Array };
    let work = json!({"op": outcome.commands[command].op, "cycles": job.cycles, "compute_us": times.compute_us});
    let transfers = [
        (Track::Rdma, times.read, job.read_bytes),
        (Track::Wdma, times.write, job.write_bytes),
        (Track::Getw, times.weights, job.weight_bytes),
    ];
    let transfers = transfers.into_iter().filter(|&(.., bytes)| bytes > 0);
    let transfers = transfers.map(|(track, span, bytes)| (track, span, json!({"bytes": bytes})));
    [(Track::Setup, times.setup, json!({})), (engine, times.engine, work)].into_iter().chain(transfers)
}

/// The bytes in use from each job's start on, and none at the end.
fn sram_steps(outcome: &Outcome) -> impl Iterator<Item = (f64, u64)> {
    let starts = outcome.times.iter().map(|times| times.whole.start_us);
    let end = outcome.times.last().map(|times| (times.whole.end_us, 0));
    starts.zip(sram_bytes_per_job(outcome)).chain(end)
}

pub(super) fn sram_bytes_per_job(outcome: &Outcome) -> Vec<u64> {
    let mut changes = vec![(0, 0); outcome.times.len() + 1];
    for buffer in &outcome.program.buffers {
        changes[buffer.jobs.start].0 += buffer.bytes;
        changes[buffer.jobs.end].1 += buffer.bytes;
    }
    let levels = changes.iter().scan(0, |live, (taken, freed)| {
        *live = *live + taken - freed;
        Some(*live)
    });
    levels.collect()
}
