//! What the page's script draws. `web/data.d.ts` has the same shapes; they are no promise to other programs.

use std::collections::BTreeMap;

use npusim_explore::{Outcome, Roofline};
use npusim_timing::{Job, Span};
use serde::Serialize;
use serde_json::{Value, json};

use crate::Run;
use crate::run::json::CommandJson;
use crate::run::tracks::{Track, slices, to_whole_ns};
use crate::text::shorten_node;

#[derive(Serialize)]
pub(super) struct RunData<'a> {
    latency_ms: f64,
    commands: Vec<CommandJson<'a>>,
    short_names: Vec<String>,
    jobs: Vec<Slice>,
    tracks: Vec<Lane>,
    sram: Sram,
    roofline: Value,
}

/// Start, end and busy time in microseconds; the command; the bytes moved.
#[derive(Serialize)]
struct Slice(f64, f64, f64, u32, u64);

#[derive(Serialize)]
struct Lane {
    name: &'static str,
    colour: &'static str,
    slices: Vec<Slice>,
}

#[derive(Serialize)]
struct Sram {
    capacity_bytes: u64,
    bytes_per_job: Vec<u64>,
}

impl<'a> RunData<'a> {
    pub(super) fn new(run: &Run<'a>, roofline: &Roofline, bytes_per_job: Vec<u64>) -> Self {
        let Outcome { summary, commands, program, times, .. } = run.outcome;
        let jobs = program.jobs.iter().zip(times);
        Self {
            latency_ms: summary.latency_ms,
            commands: commands.iter().zip(&program.commands).map(CommandJson::new).collect(),
            short_names: commands.iter().map(|command| shorten_node(&command.name, super::NAME_WIDTH)).collect(),
            jobs: jobs.map(|(job, times)| Slice::new(job, times.whole, times.whole.duration_us(), 0)).collect(),
            tracks: lanes(run.outcome),
            sram: Sram { capacity_bytes: super::sram_capacity_bytes(run), bytes_per_job },
            roofline: roofline_json(roofline),
        }
    }
}

impl Slice {
    fn new(job: &Job, span: Span, busy_us: f64, bytes: u64) -> Self {
        Self(to_whole_ns(span.start_us), to_whole_ns(span.end_us), to_whole_ns(busy_us), job.command.0, bytes)
    }
}

/// The trace's tracks, without those that stay empty.
fn lanes(outcome: &Outcome) -> Vec<Lane> {
    let mut lanes = BTreeMap::new();
    for (job, times) in outcome.program.jobs.iter().zip(&outcome.times) {
        for (track, span, _) in slices(outcome, job, times).filter(|(_, span, _)| span.duration_us() > 0.0) {
            let (colour, busy_us, bytes) = match track {
                Track::Setup => ("setup", span.duration_us(), 0),
                Track::Cpu if outcome.summary.peak_tops.is_some() => ("host", times.compute_us, 0),
                Track::Array | Track::Cpu => ("compute", times.compute_us, 0),
                Track::Rdma => ("memory", span.duration_us(), job.read_bytes),
                Track::Wdma => ("memory", span.duration_us(), job.write_bytes),
                Track::Getw => ("weights", times.weights_us, job.weight_bytes),
            };
            let lane = lanes.entry(track).or_insert(Lane { name: track.name(), colour, slices: Vec::new() });
            lane.slices.push(Slice::new(job, span, busy_us, bytes));
        }
    }
    lanes.into_values().collect()
}

fn roofline_json(roofline: &Roofline) -> Value {
    let slopes = [("all channels", roofline.all_gb_per_s), ("weights", roofline.weights_gb_per_s)];
    let slopes = slopes.into_iter().filter_map(|(name, rate)| Some(json!({"name": name, "gb_per_s": rate?})));
    let points = roofline.points.iter();
    let bytes = if roofline.all_gb_per_s.is_some() { "DMA traffic" } else { "weights and activations" };
    json!({
        "peak_gmacs": roofline.peak_gmacs,
        "slopes": Value::from_iter(slopes),
        "x_title": format!("MACs per byte of {bytes}"),
        "points": Value::from_iter(points.map(|point| {
            json!({"command": point.command, "macs_per_byte": point.macs_per_byte, "gmacs": point.gmacs})
        })),
    })
}
