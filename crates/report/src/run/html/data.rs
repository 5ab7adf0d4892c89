//! What the page's script draws. `web/data.d.ts` has the same shapes; they are no promise to other programs.

use npusim_sim::{Outcome, Roofline};
use npusim_timing::Flow;
use serde::Serialize;
use serde_json::{Value, json};

use crate::Run;
use crate::run::json::CommandJson;
use crate::run::tracks::{self, Drawing, Track, to_whole_ns};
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
    name: String,
    colour: &'static str,
    slices: Vec<Slice>,
}

#[derive(Serialize)]
struct Sram {
    capacity_bytes: u64,
    bytes_per_job: Vec<u64>,
}

impl<'a> RunData<'a> {
    pub(super) fn new(run: &Run<'a>, roofline: &Roofline, drawing: &Drawing, bytes_per_job: Vec<u64>) -> Self {
        let Outcome { summary, commands, program, .. } = run.outcome;
        Self {
            latency_ms: summary.latency_ms,
            commands: commands.iter().zip(&program.commands).map(CommandJson::new).collect(),
            short_names: commands.iter().map(|command| shorten_node(&command.name, super::NAME_WIDTH)).collect(),
            jobs: drawing.jobs.iter().map(|job| Slice::new(job, 0)).collect(),
            tracks: drawing.tracks.iter().map(|(&track, slices)| lane(run, track, slices)).collect(),
            sram: Sram { capacity_bytes: super::sram_capacity_bytes(run), bytes_per_job },
            roofline: roofline_json(roofline),
        }
    }
}

impl Slice {
    fn new(&tracks::Slice { command, span, busy_us, .. }: &tracks::Slice, bytes: u64) -> Self {
        Self(to_whole_ns(span.start_us), to_whole_ns(span.end_us), to_whole_ns(busy_us), command as u32, bytes)
    }
}

fn lane(run: &Run, track: Track, slices: &[tracks::Slice]) -> Lane {
    let colour = match track {
        Track::Setup => "setup",
        Track::Cpu if run.outcome.summary.peak_tops.is_some() => "host",
        Track::Npu(_) | Track::Cpu => "compute",
        Track::Route(Flow::Read | Flow::Write, _) => "memory",
        Track::Route(Flow::Weights, _) => "weights",
    };
    let bytes = |slice: &tracks::Slice| if matches!(track, Track::Route(..)) { slice.amount } else { 0 };
    Lane { name: track.name(run), colour, slices: slices.iter().map(|slice| Slice::new(slice, bytes(slice))).collect() }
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
