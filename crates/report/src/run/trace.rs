//! `run --format trace`: Chrome's trace JSON, for Perfetto. A track per engine and channel, and a counter for SRAM.

use std::io::{self, Write};

use npusim_explore::Outcome;
use serde_json::{Value, json};

use super::tracks::{slices, sram_bytes_per_job, to_whole_ns};
use crate::Run;
use crate::json::write_compact;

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

/// The bytes in use from each job's start on, and none at the end.
fn sram_steps(outcome: &Outcome) -> impl Iterator<Item = (f64, u64)> {
    let starts = outcome.times.iter().map(|times| times.whole.start_us);
    let end = outcome.times.last().map(|times| (times.whole.end_us, 0));
    starts.zip(sram_bytes_per_job(outcome)).chain(end)
}
