//! `explain --format json`. Scripts rely on these names: fields may be added, never renamed.

use std::io::{self, Write};

use npusim_explain::{
    Arithmetic, Cure, Decision, Edit, Explanation, Hotspot, ModelChange, Prediction, Range, SizePoint, Sizing,
};
use npusim_timing::Term;
use serde_json::{Value, json};

use super::reason::hotspot_reason;
use super::{cliff, sentences};
use crate::Run;
use crate::run::json::{overview, time_parts};

pub fn write(run: &Run, explanation: &Explanation, out: &mut dyn Write) -> io::Result<()> {
    let upgrades = explanation.upgrades.iter().map(|upgrade| {
        let mut entry = with_settings(&upgrade.prediction, &upgrade.settings);
        entry["resource"] = sentences::resource(upgrade).into();
        entry
    });
    let mut report = overview(run);
    report["headline"] = sentences::headline(run, explanation).into();
    report["slowest"] = explanation.hotspots.iter().map(|slow| hotspot(run, slow)).collect();
    if let Some(decode) = run.decode() {
        report["slowest_in_decode"] = explanation.decode_hotspots.iter().map(|slow| hotspot(&decode, slow)).collect();
    }
    report["model_changes"] = explanation.changes.iter().map(|change| model_change(run, change)).collect();
    report["upgrades"] = upgrades.collect();
    report["input_size"] = sizing(&explanation.sizing);
    report["range"] = explanation.range.as_ref().map(range).into();
    crate::json::write(out, &report)
}

/// `explain --node`
pub fn write_node(run: &Run, arithmetic: &Arithmetic, decision: &Decision, out: &mut dyn Write) -> io::Result<()> {
    let command = &run.outcome.commands[arithmetic.command];
    let term = |term: &Term| {
        let factors = term.factors.iter().map(|(name, value)| json!({"name": name, "value": value}));
        json!({"label": term.label, "factors": Value::from_iter(factors), "cycles": term.cycles()})
    };
    let tiles = arithmetic.tiles.iter().map(|tiles| {
        let terms = Value::from_iter(tiles.terms.iter().map(term));
        let sizes = Value::from_iter(tiles.sizes.iter().map(|(axis, size, _)| (axis.to_string(), *size)));
        let [rows, of_rows] = tiles.rows;
        json!({"count": tiles.count, "sizes": sizes, "rows": rows, "of_rows": of_rows, "terms": terms, "cycles": tiles.cycles})
    });
    let mut report = overview(run);
    let entry = json!({
        "name": command.name,
        "op": command.op,
        "nodes": command.nodes,
        "macs": command.macs,
        "mapping": super::decision::json(run, decision, arithmetic.command),
        "tiles": Value::from_iter(tiles),
        "mac_cycles": command.mac_cycles,
        "setup_cycles": arithmetic.setup_cycles,
        "clock_mhz": arithmetic.clock_mhz,
        "weight_bytes": command.weight_bytes,
        "read_bytes": command.read_bytes,
        "write_bytes": command.write_bytes,
        "time_ms": time_parts(&command.time),
        "runtime_ms": command.runtime_ms,
    });
    report["command"] = with_layer(entry, run, arithmetic.command);
    crate::json::write(out, &report)
}

fn hotspot(run: &Run, hotspot: &Hotspot) -> Value {
    let command = &run.outcome.commands[hotspot.command];
    let entry = json!({
        "name": command.name,
        "op": command.op,
        "runtime_ms": command.runtime_ms,
        "count": hotspot.count,
        "part": hotspot.part.name(),
        "part_ms": hotspot.part_ms,
        "reason": hotspot_reason(run, hotspot),
    });
    with_layer(entry, run, hotspot.command)
}

fn with_layer(mut entry: Value, run: &Run, command: usize) -> Value {
    for (field, value) in json!(run.layer(command)).as_object().into_iter().flatten() {
        entry[field] = value.clone();
    }
    entry
}

/// A prediction, with the options that reproduce it.
fn finding(prediction: &Prediction, arguments: Option<String>) -> Value {
    let Prediction { latency_ms, fps, speedup, macs, fits, decode } = prediction;
    let mut entry = json!({"latency_ms": latency_ms, "fps": fps, "speedup": speedup, "macs": macs, "fits": fits, "arguments": arguments});
    if let Some(decode) = decode {
        (entry["decode_tokens_per_s"], entry["decode_speedup"]) = (decode.tokens_per_s.into(), decode.speedup.into());
    }
    entry
}

fn with_settings(prediction: &Prediction, settings: &[(String, Value)]) -> Value {
    let mut entry = finding(prediction, Some(sentences::set_options(settings)));
    entry["set"] = settings.iter().cloned().collect();
    entry
}

fn model_change(run: &Run, change: &ModelChange) -> Value {
    let (kind, edit) = match &change.edit {
        Edit::Replace { nodes, substitute } => {
            ("replace", json!({"nodes": nodes, "from": substitute.from, "to": substitute.to}))
        }
        Edit::Cut { outputs, .. } => ("cut", json!({"outputs": outputs})),
        Edit::Align { multiple, rounding, layers } => {
            let layers = layers.iter().map(|layer| json!({"node": layer.node, "from": layer.from, "to": layer.to}));
            (
                "align",
                json!({"multiple": multiple, "rounding": rounding.to_string(), "layers": Value::from_iter(layers)}),
            )
        }
        Edit::Cure(found) => {
            let (nodes, cause) = (cliff::node_names(run, found), cliff::cause(run, found));
            let mut edit = json!({"nodes": nodes, "runtime_ms": found.runtime_ms, "cause": cause});
            let kind = match found.cure {
                Cure::SmallWindow { .. } => "window",
                Cure::PoolCascade => "cascade",
                Cure::ZeroChannels { multiple } => {
                    edit["multiple"] = multiple.into();
                    "pad"
                }
            };
            (kind, edit)
        }
        Edit::Quantise { from } => ("quantise", json!({"from": from.to_string(), "to": "int8"})),
        Edit::PackWeights(dtype) => ("weight_dtype", json!({"to": dtype.to_string()})),
        Edit::PackCache(dtype) => ("kv_dtype", json!({"to": dtype.to_string()})),
        Edit::Resize(point) => ("resize", json!({"height": point.size[0], "width": point.size[1]})),
    };
    let mut entry = finding(&change.prediction, sentences::change_options(change));
    entry["kind"] = kind.into();
    entry["title"] = sentences::change_title(change).into();
    entry["detail"] = sentences::change_detail(run, change).into();
    entry["edit"] = edit;
    entry
}

fn sizing(sizing: &Sizing) -> Value {
    let point = |point: &SizePoint| {
        let mut entry = finding(&point.prediction, Some(sentences::size_options(point)));
        entry["height"] = point.size[0].into();
        entry["width"] = point.size[1].into();
        entry["spill_ms"] = point.spill_ms.into();
        entry
    };
    let (now, below, above, fixed) = match sizing {
        Sizing::NoSpill => return Value::Null,
        Sizing::Fixed { now, reason } => (now, None, None, Some(reason)),
        Sizing::AlwaysSpills { now, smallest } => (now, None, Some(smallest), None),
        Sizing::Limit { now, below, above } => (now, Some(below), Some(above), None),
    };
    json!({
        "spills": now.spills,
        "spill_ms": now.spill_ms,
        "largest_without_spill": below.map(point),
        "smallest_with_spill": above.map(point),
        "cannot_resize": fixed,
    })
}

fn range(range: &Range) -> Value {
    let causes = range.causes.iter().map(|cause| {
        let end = |(value, prediction): &(Value, Prediction)| json!({"value": value, "fps": prediction.fps});
        json!({"key": cause.key, "basis": cause.basis, "slowest": end(&cause.slowest), "fastest": end(&cause.fastest)})
    });
    json!({
        "slowest": with_settings(&range.slowest, &range.slowest_settings),
        "fastest": with_settings(&range.fastest, &range.fastest_settings),
        "causes": Value::from_iter(causes),
    })
}
