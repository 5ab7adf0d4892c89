//! The timeline as the trace and the page draw it: a track per engine and channel, and the SRAM in use.

use npusim_explore::Outcome;
use npusim_timing::{Engine, Job, JobTimes, Span};
use serde_json::{Value, json};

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
