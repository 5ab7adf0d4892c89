//! `run --format trace`: Chrome's trace JSON, for Perfetto. A track per engine and route, and a counter per memory.

use std::io::{self, Write};

use serde_json::{Value, json};

use super::tracks::{Drawing, Slice, Track, to_whole_ns};
use crate::Run;
use crate::json::write_compact;

pub fn write(run: &Run, out: &mut dyn Write) -> io::Result<()> {
    let outcome = run.outcome;
    out.write_all(br#"{"displayTimeUnit":"ms","otherData":"#)?;
    write_compact(out, &json!({"made_by": run.made_by(), "likely": super::likely::json(run), "note": run.one_item()}))?;
    out.write_all(b",\"traceEvents\":[\n")?;
    let title = format!("{} on {}", run.model, run.profile.name());
    write_compact(out, &json!({"ph": "M", "pid": 1, "name": "process_name", "args": {"name": title}}))?;
    let mut event = |event: Value| {
        out.write_all(b",\n")?;
        write_compact(out, &event)
    };
    let drawing = Drawing::of(run);
    for (tid, (&track, slices)) in (1..).zip(&drawing.tracks) {
        for &Slice { command, span, busy_us, amount } in slices {
            let (start_us, end_us) = (to_whole_ns(span.start_us), to_whole_ns(span.end_us));
            let (name, dur) = (&outcome.commands[command].name, to_whole_ns(end_us - start_us));
            let args = match track {
                Track::Setup => json!({}),
                Track::Npu(_) | Track::Cpu => {
                    json!({"op": outcome.commands[command].op, "cycles": amount, "compute_us": busy_us})
                }
                Track::Route(..) => json!({"bytes": amount}),
            };
            if end_us > start_us {
                event(
                    json!({"ph": "X", "pid": 1, "tid": tid, "name": name, "ts": start_us, "dur": dur, "args": args}),
                )?;
            }
        }
        event(json!({"ph": "M", "pid": 1, "tid": tid, "name": "thread_name", "args": {"name": track.name(run)}}))?;
    }
    let hierarchy = &run.profile.chip().hierarchy;
    for memory in hierarchy.ids().filter(|&id| !hierarchy[id].is_store()) {
        let name = if memory == hierarchy.sram() { "SRAM" } else { &hierarchy[memory].name };
        let starts = drawing.jobs.iter().map(|job| job.span.start_us).zip(drawing.occupancy(run, memory));
        for (at_us, bytes) in starts.chain(drawing.jobs.last().map(|job| (job.span.end_us, 0))) {
            event(json!({"ph": "C", "pid": 1, "name": name, "ts": to_whole_ns(at_us), "args": {"bytes": bytes}}))?;
        }
    }
    out.write_all(b"\n]}\n")
}
