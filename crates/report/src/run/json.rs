//! `run --format json`. Scripts rely on these names: fields may be added, never renamed.

use std::io::{self, Write};

use npusim_hw::{Profile, Vendor};
use npusim_sim::TimeSplit;
use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::Run;
use crate::inspect::json::reported_totals;
use crate::json::stamped;
use crate::layer::Layer;

pub fn write(run: &Run, out: &mut dyn Write) -> io::Result<()> {
    let commands = (0..run.outcome.commands.len()).map(|place| CommandJson::new(run, place)).collect();
    crate::json::write(out, &RunJson { overview: overview(run), commands })
}

#[derive(Serialize)]
struct RunJson<'a> {
    #[serde(flatten)]
    overview: Value,
    commands: Vec<CommandJson<'a>>,
}

/// Every field but `commands`.
pub(crate) fn overview(run: &Run) -> Value {
    stamped(json!({
        "model": run.model,
        "matched_report": run.settings.matched_report,
        "profile": run.profile.name(),
        "settings": settings(run),
        "evidence": evidence(run.profile),
        "warnings": run.document.warnings,
        "profile_notes": run.profile.notes(),
        "summary": summary(run),
        "partitions": super::partitions::json(run),
        "reported": super::reported::figures(run).map(reported_totals),
    }))
}

fn settings(run: &Run) -> Value {
    let Run { profile, settings, .. } = run;
    json!({
        "arguments": run.arguments(),
        "profile": profile.label(),
        "set": Map::from_iter(profile.overrides().iter().cloned()),
        "input_shapes": settings.input_shapes().collect::<Vec<_>>(),
        "dims": Value::from_iter(settings.read.dims.iter().cloned()),
        "outputs": settings.read.outputs,
        "partition": settings.partition,
        "dtype": settings.dtype.map(|dtype| dtype.to_string()),
        "weight_dtype": settings.weight_dtype.map(|dtype| dtype.to_string()),
        "kv_dtype": settings.kv_dtype.map(|dtype| dtype.to_string()),
        "prompt_tokens": settings.read.text.prompt_tokens,
        "new_tokens": settings.read.text.new_tokens,
        "batch": settings.read.text.batch,
        "phase": settings.read.text.phase.map(|phase| phase.to_string()),
    })
}

/// Null for a profile that was never validated.
pub(crate) fn evidence(profile: &Profile) -> Value {
    let mut evidence = json!(profile.about().evidence);
    if evidence.is_object() {
        evidence["extrapolated_keys"] = json!(profile.changed_since_evidence());
    }
    evidence
}

fn summary(run: &Run) -> Value {
    let (summary, program) = (&run.outcome.summary, &run.outcome.program);
    let hierarchy = &run.profile.chip().hierarchy;
    let host_nodes = summary.host_nodes.iter();
    let overflows = program.overflows.iter();
    json!({
        "latency_ms": summary.latency_ms,
        "itc_ms": summary.itc_ms,
        "fps": summary.fps,
        "inferences_per_s": summary.inferences_per_s(),
        "throughput": super::throughput::json(run),
        "likely": super::likely::json(run),
        "llm": super::language::json(run),
        "macs": summary.macs,
        "mac_cycles": summary.mac_cycles,
        "dtype": program.dtype.to_string(),
        "converted_from": program.converted_from.map(|dtype| dtype.to_string()),
        "peak_tops": summary.peak_tops,
        "utilisation": summary.utilisation,
        "first_order": super::first_order::json(run),
        "time_ms": time_parts(&summary.time),
        "weight_bytes": summary.weight_bytes,
        "stored_weight_bytes": program.stored_weight_bytes,
        "read_bytes": summary.read_bytes,
        "write_bytes": summary.write_bytes,
        "scale_bytes": summary.scale_bytes,
        "peak_activation_bytes": summary.peak_activation_bytes,
        "sram_used_bytes": summary.sram_used_bytes,
        "kept_weight_bytes": program.kept_weight_bytes(),
        "memories": Value::from_iter(hierarchy.memories.iter().zip(&program.peak_bytes).map(|(memory, used)| {
            json!({"name": memory.name, "capacity_bytes": memory.bytes, "used_bytes": used})
        })),
        "links": Value::from_iter(
            hierarchy.links.iter().zip(&summary.link_bytes).map(|(link, bytes)| json!({"name": link.name, "bytes": bytes}))
        ),
        "idle_macs": run.idle_macs().map(|(mode, macs)| json!({"mode": mode, "macs": macs})),
        "fits": summary.fits,
        "overflows": Value::from_iter(overflows.map(|overflow| json!({
            "memory": overflow.memory,
            "needed_bytes": overflow.needed_bytes,
            "capacity_bytes": overflow.capacity_bytes,
        }))),
        "uncounted_nodes": Value::from_iter(
            summary.uncounted_nodes.iter().map(|node| json!({"name": node.name, "op": node.op}))
        ),
        "host_nodes": Value::from_iter(
            host_nodes.map(|node| json!({"name": node.name, "op": node.op, "reason": node.reason}))
        ),
        "vendor": vendor(run),
    })
}

pub(crate) fn time_parts(time: &TimeSplit) -> Value {
    time.parts().into_iter().map(|(part, ms)| (part.name(), ms)).collect()
}

/// Figures counted the vendor's way.
fn vendor(run: &Run) -> Value {
    match run.profile.about().vendor {
        Some(Vendor::St) => json!(super::st::Totals::of(run.graph, run.outcome)),
        _ => json!({}),
    }
}

#[derive(Serialize)]
pub(crate) struct CommandJson<'a> {
    name: &'a str,
    op: &'a str,
    nodes: &'a [String],
    on_host: bool,
    tiles: u64,
    macs: u64,
    mac_cycles: u64,
    compute_ms: f64,
    dma_ms: f64,
    runtime_ms: f64,
    bound: String,
    utilisation: Option<f64>,
    weight_bytes: u64,
    read_bytes: u64,
    write_bytes: u64,
    in_layout: &'a str,
    out_layout: &'a str,
    cause: &'static str,
    #[serde(flatten)]
    layer: Layer<'a>,
}

impl<'a> CommandJson<'a> {
    pub(crate) fn new(run: &Run<'a>, place: usize) -> Self {
        let (outcome, command) = (&run.outcome.commands[place], &run.outcome.program.commands[place]);
        Self {
            name: &outcome.name,
            op: &outcome.op,
            nodes: &outcome.nodes,
            on_host: command.on_host,
            tiles: outcome.tiles,
            macs: outcome.macs,
            mac_cycles: outcome.mac_cycles,
            compute_ms: outcome.compute_ms,
            dma_ms: outcome.dma_ms(),
            runtime_ms: outcome.runtime_ms,
            bound: outcome.bound.to_string(),
            utilisation: outcome.utilisation,
            weight_bytes: outcome.weight_bytes,
            read_bytes: outcome.read_bytes,
            write_bytes: outcome.write_bytes,
            in_layout: &outcome.in_layout,
            out_layout: &outcome.out_layout,
            cause: outcome.cause().name(),
            layer: run.layer(place),
        }
    }
}
