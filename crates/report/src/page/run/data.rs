//! What the page's script draws. `web/data.d.ts` has the same shapes; they are no promise to other programs.

use npusim_ir::names::short_forms;
use npusim_sim::Roofline;
use npusim_timing::Flow;
use serde::Serialize;
use serde_json::{Value, json};

use crate::Run;
use crate::explain::findings::Pass;
use crate::run::causes::{part_meaning, time_parts};
use crate::run::json::CommandJson;
use crate::run::tracks::{self, Drawing, Track, to_whole_ns};
use crate::text::{safe, shorten_nodes};

const NAME_WIDTH: usize = 44;

#[derive(Serialize)]
pub(super) struct PassData<'a> {
    latency_ms: f64,
    commands: Vec<CommandData<'a>>,
    /// A short name for each command, that reads like no other's.
    pub labels: Vec<String>,
    /// Each cause of any time, with its meaning.
    causes: Vec<(&'static str, &'static str)>,
    jobs: Vec<Slice>,
    tracks: Vec<Lane>,
    memories: Vec<MemoryData<'a>>,
    roofline: Value,
}

#[derive(Serialize)]
struct CommandData<'a> {
    #[serde(flatten)]
    figures: CommandJson<'a>,
    what: String,
    shapes: String,
    /// Its nodes' names as reports shorten them, for the filter.
    aliases: String,
}

/// Start, end and busy time in microseconds; the command; the bytes moved.
#[derive(Serialize)]
struct Slice(f64, f64, f64, u32, u64);

#[derive(Serialize)]
struct Lane {
    name: String,
    brief: String,
    colour: &'static str,
    slices: Vec<Slice>,
}

#[derive(Serialize)]
struct MemoryData<'a> {
    name: &'a str,
    capacity_bytes: u64,
    bytes_per_job: Vec<u64>,
}

impl<'a> PassData<'a> {
    pub(super) fn new(Pass { run, .. }: &Pass<'a>, roofline: &Roofline) -> Self {
        let (commands, hierarchy, drawing) = (&run.outcome.commands, &run.profile.chip().hierarchy, Drawing::of(run));
        let labels = shorten_nodes(commands.iter().map(|command| (command.name.as_str(), NAME_WIDTH)));
        let labels = labels.into_iter().zip(commands).map(|(label, it)| label.unwrap_or_else(|| safe(&it.name).into()));
        let memory = |id| MemoryData {
            name: &hierarchy[id].name,
            capacity_bytes: hierarchy[id].bytes,
            bytes_per_job: drawing.occupancy(run, id),
        };
        let on_chip = hierarchy.ids().filter(|&id| !hierarchy[id].is_store()).map(memory);
        Self {
            latency_ms: run.outcome.summary.latency_ms,
            commands: (0..commands.len()).map(|place| CommandData::new(run, place)).collect(),
            labels: labels.collect(),
            causes: time_parts(run).into_iter().map(|(part, _)| (part.name(), part_meaning(run, part))).collect(),
            jobs: drawing.jobs.iter().map(|job| Slice::new(job, 0)).collect(),
            tracks: drawing.tracks.iter().map(|(&track, slices)| lane(run, track, slices)).collect(),
            memories: on_chip.filter(|memory| memory.bytes_per_job.iter().any(|&bytes| bytes > 0)).collect(),
            roofline: roofline_json(roofline),
        }
    }
}

impl<'a> CommandData<'a> {
    fn new(run: &Run<'a>, place: usize) -> Self {
        let (command, layer) = (&run.outcome.commands[place], run.layer(place));
        let names = command.nodes.iter().chain([&command.name]);
        let mut aliases: Vec<String> = names.flat_map(|name| short_forms(name)).collect();
        aliases.dedup();
        let figures = CommandJson::new(run, place);
        Self { figures, what: layer.what(), shapes: layer.shapes(), aliases: aliases.join(" ") }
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
        Track::Npu(_) | Track::Cpu => "plain",
        Track::Route(Flow::Read | Flow::Write, _) => "spill",
        Track::Route(Flow::Weights, _) => "weights",
    };
    let bytes = |slice: &tracks::Slice| if matches!(track, Track::Route(..)) { slice.amount } else { 0 };
    let cores = run.profile.chip().array.as_ref().map(|array| array.team());
    let cores = cores.filter(|&cores| cores > 1 && track == Track::Npu(0)).map(|cores| format!(" ({cores} cores)"));
    Lane {
        name: track.name(run) + &cores.unwrap_or_default(),
        brief: track.brief(run),
        colour,
        slices: slices.iter().map(|slice| Slice::new(slice, bytes(slice))).collect(),
    }
}

fn roofline_json(roofline: &Roofline) -> Value {
    let slopes = [("all links", roofline.all_gb_per_s), ("weights", roofline.weights_gb_per_s)];
    let slopes = slopes.into_iter().filter_map(|(name, rate)| Some(json!({"name": name, "gb_per_s": rate?})));
    let points = roofline.points.iter();
    let bytes = if roofline.all_gb_per_s.is_some() { "traffic off the chip" } else { "weights and activations" };
    json!({
        "peak_gmacs": roofline.peak_gmacs,
        "slopes": Value::from_iter(slopes),
        "x_title": format!("MACs per byte of {bytes}"),
        "points": Value::from_iter(points.map(|point| {
            json!({"command": point.command, "macs_per_byte": point.macs_per_byte, "gmacs": point.gmacs})
        })),
    })
}
