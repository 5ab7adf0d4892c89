//! `compare --format json`. Scripts rely on these names: fields may be added, never renamed.

use std::io::{self, Write};

use npusim_ir::read::VendorCommand;
use npusim_vendor::compare::{Comparison, Difference, EpochKind, Pair, Unmatched};
use serde_json::{Value, json};

use super::{changes, layers};
use crate::Run;
use crate::json::stamped;

pub fn write_json(run: &Run, comparison: &Comparison<'_>, out: &mut dyn Write) -> io::Result<()> {
    let reference = comparison.reference;
    let figures = |differences: &[Difference]| {
        let figure = |it: &Difference| {
            let difference_pct = it.relative().map(|share| share * 100.0);
            (it.measure.to_string(), json!({"reference": it.theirs, "ours": it.ours, "difference_pct": difference_pct}))
        };
        Value::from_iter(differences.iter().map(figure))
    };
    let names = |commands: &[&VendorCommand]| Value::from_iter(commands.iter().map(|command| command.name.as_str()));
    let layer_of = layers(run);
    let pair = |pair: &Pair<'_>| {
        let (theirs, ours, figures) = (names(&pair.theirs), names(&pair.ours), figures(&pair.differences()));
        json!({"reference": theirs, "ours": ours, "figures": figures, "layer": layer_of(pair).1})
    };
    let unmatched = |Unmatched { command, ours, why }: &Unmatched<'_>| {
        let side = if *ours { "ours" } else { "reference" };
        json!({"name": command.name, "side": side, "why": why.to_string(), "runtime_ms": command.runtime_ms})
    };
    let epochs = |EpochKind { operator, theirs, ours, our_ms }: &EpochKind<'_>| {
        let software = operator.is_some();
        json!({"software": software, "operator": operator, "reference": theirs, "ours": ours, "runtime_ms": our_ms})
    };
    let changes = reference.run.iter().flat_map(|earlier| changes(run, earlier));
    let changes = changes.map(|change| json!({"name": change.name, "earlier": change.earlier, "now": change.now}));
    let report = stamped(json!({
        "model": run.model,
        "profile": run.profile.name(),
        "arguments": run.arguments(),
        "against": {"file": reference.name, "format": reference.format, "chip": reference.chip},
        "warnings": Value::from_iter(comparison.warnings.iter().cloned().chain(run.lower_bound())),
        "changed_settings": Value::from_iter(changes),
        "totals": figures(&comparison.totals),
        "matched_by": comparison.matched_by.map(|by| by.to_string()),
        "pairs": Value::from_iter(comparison.pairs.iter().map(pair)),
        "unmatched": Value::from_iter(comparison.unmatched.iter().map(unmatched)),
        "epochs": Value::from_iter(comparison.epochs.iter().map(epochs)),
    }));
    crate::json::write(out, &report)
}
