//! `compare`: one run beside a vendor's report or an earlier run.

mod json;
mod table;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use npusim_ir::read::{Toolchain, VendorFigures};
use npusim_timing::ValueId;
use npusim_vendor::compare::{Pair, Reference};
use serde_json::Value;

pub use self::json::write_json;
pub use self::table::write_table;
use crate::Run;
use crate::layer::Layer;
use crate::run::json::overview;
use crate::run::st;

/// The run's figures, counted as the reference counts them.
pub fn our_figures(run: &Run, reference: &Reference) -> VendorFigures {
    let mut figures = npusim_vendor::compare::figures_of(run.outcome, run.graph);
    if reference.run.is_none() && reference.chip.as_ref().is_some_and(|chip| chip.starts_with("stm32")) {
        let totals = st::Totals::of(run.graph, run.outcome);
        figures.macc = Some(totals.macc);
        figures.weight_bytes = Some(totals.weights_bytes);
        figures.activation_bytes = Some(totals.activations_bytes);
        for (command, layer) in figures.commands.iter_mut().zip(st::layer_counts(run.graph, run.outcome)) {
            (command.macc, command.weight_bytes) = (Some(layer.macc), Some(layer.rom_bytes()));
        }
    }
    if reference.toolchain == Some(Toolchain::Vela) {
        count_as_vela(run, &mut figures);
    }
    figures
}

/// Vela gives times in cycles, and names a layer that writes into a join after that join.
fn count_as_vela(run: &Run, figures: &mut VendorFigures) {
    let (program, cycles_per_ms) = (&run.outcome.program, run.profile.rates().clock_mhz * 1e3);
    let mut joins: HashMap<ValueId, &[String]> = HashMap::new();
    for (index, command) in program.commands.iter().enumerate().rev() {
        let ours = &mut figures.commands[index];
        ours.cycles = ours.runtime_ms.filter(|_| !ours.on_host).map(|ms| (ms * cycles_per_ms).round() as u64);
        ours.nodes.extend(joins.get(&command.outputs[0]).into_iter().flat_map(|nodes| nodes.iter().cloned()));
        if command.in_place && command.inputs.len() > 1 {
            joins.extend(command.inputs.iter().map(|&part| (part, &run.outcome.commands[index].nodes[..])));
        }
    }
}

/// For a pair, the command of ours that it goes by, and what that is.
fn layers<'a>(run: &'a Run<'a>) -> impl Fn(&Pair<'_>) -> (String, Option<Layer<'a>>) {
    let places: HashMap<&str, usize> = run.outcome.commands.iter().map(|it| it.name.as_str()).zip(0..).collect();
    move |pair| {
        let named = pair.ours.iter().find(|command| !command.nodes.is_empty()).unwrap_or(&pair.ours[0]);
        (named.name.clone(), places.get(named.name.as_str()).map(|&place| run.layer(place)))
    }
}

/// A setting that differs between two runs. Null is a setting left alone.
struct Change {
    name: String,
    earlier: Value,
    now: Value,
}

fn changes(run: &Run, earlier: &Value) -> Vec<Change> {
    let settings = |json: &Value| {
        let mut settings = BTreeMap::from(["npusim", "model"].map(|name| (name.to_owned(), json[name].clone())));
        for (name, value) in json["settings"].as_object().into_iter().flatten() {
            match (name.as_str(), value) {
                ("arguments", _) => {}
                ("set" | "dims", Value::Object(table)) => settings.extend(table.clone()),
                (_, Value::Array(items)) if items.is_empty() => {}
                _ => settings.extend([(name.clone(), value.clone())]),
            }
        }
        settings
    };
    let (earlier, now) = (settings(earlier), settings(&overview(run)));
    let names: BTreeSet<&String> = earlier.keys().chain(now.keys()).collect();
    let change = |name: &String| {
        let [earlier, now] = [&earlier, &now].map(|settings| settings.get(name).cloned().unwrap_or_default());
        (earlier != now).then(|| Change { name: name.clone(), earlier, now })
    };
    names.into_iter().filter_map(change).collect()
}
