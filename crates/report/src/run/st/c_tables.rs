//! The tables of the C model: arrays, layers, operations, time and complexity.

use std::collections::BTreeMap;
use std::io::{self, Write};

use npusim_ir::DType;

use super::c_model::{CModel, Layer};
use super::count::{LayerCount, Totals};
use super::ruled::{Ruled, name};
use super::type_names;
use crate::Run;
use crate::number::{count, percent, share};

/// The bar of the largest layer.
const BAR_WIDTH: usize = 16;

pub(super) fn write(run: &Run, model: &CModel, totals: Totals, out: &mut dyn Write) -> io::Result<()> {
    arrays(model, out)?;
    layers(model, out)?;
    operations(model, totals, out)?;
    times(run, model, out)?;
    complexity(run, model, out)?;
    let [macc, weights, activations] = [totals.macc, totals.weights_bytes, totals.activations_bytes].map(count);
    writeln!(out, "macc={macc} weights={weights} act={activations} ram_io=0")
}

fn arrays(model: &CModel, out: &mut dyn Write) -> io::Result<()> {
    let mut table = Ruled::new(&["c_id", "name (*_array)", "item/size", "domain/mem-pool", "c-type", "fmt", "comment"]);
    for (id, array) in model.arrays.iter().enumerate() {
        let (c_type, format) = type_names(array.dtype);
        let (domain, qualifier) = if array.is_stored { ("weights", "const ") } else { ("activations", "") };
        table.row(&[
            id.to_string(),
            name(&array.name),
            format!("{}/{}", array.items, array.dtype.bytes_of(array.items)),
            format!("{domain}/{}", array.pool),
            format!("{qualifier}{c_type}"),
            format.into(),
            array.comment.into(),
        ]);
    }
    table.write(&format!("C-Arrays ({})", model.arrays.len()), out)
}

fn layers(model: &CModel, out: &mut dyn Write) -> io::Result<()> {
    let mut table =
        Ruled::new(&["c_id", "name (*_layer)", "id", "layer_type", "macc", "rom", "tensors", "shape (array id)"]);
    for (id, (layer, counted)) in model.layers.iter().zip(&model.counts).enumerate() {
        let mut lead = [
            id.to_string(),
            name(&layer.name),
            layer.node.0.to_string(),
            layer.kind.into(),
            counted.macc.to_string(),
            counted.rom_bytes().to_string(),
        ];
        for &(role, place) in &layer.tensors {
            let array = &model.arrays[place];
            let shape = if array.shape.is_empty() { String::new() } else { format!("{} ({place})", array.shape) };
            table.row(&[&std::mem::take(&mut lead)[..], &[format!("{role}: {}", name(&array.name)), shape]].concat());
        }
        if layer.tensors.is_empty() {
            table.row(&lead);
        }
        table.rule();
    }
    table.write(&format!("C-Layers ({})", model.layers.len()), out)
}

fn operations(model: &CModel, totals: Totals, out: &mut dyn Write) -> io::Result<()> {
    let mut table = Ruled::new(&["c_id", "m_id", "name (type)", ">#op (type)", ">#param"]);
    let mut by_type: BTreeMap<String, u64> = BTreeMap::new();
    for (id, (layer, counted)) in model.layers.iter().zip(&model.counts).enumerate() {
        let operation = operation_type(model, layer);
        table.row(&[
            id.to_string(),
            layer.node.0.to_string(),
            format!("{} ({})", name(&layer.name), layer.kind),
            format!("{} ({operation})", count(counted.macc)),
            if counted.arrays.is_empty() { String::new() } else { count(counted.parameters()) },
        ]);
        let sum = by_type.entry(operation).or_default();
        *sum = sum.saturating_add(counted.macc);
    }
    table.rule();
    let parameters = model.counts.iter().map(LayerCount::parameters).sum();
    table.row(&["total".into(), String::new(), String::new(), count(totals.macc), count(parameters)]);
    table.write("Number of operations per c-layer", out)?;

    let mut by_type: Vec<_> = by_type.into_iter().filter(|&(_, macc)| macc > 0).collect();
    by_type.sort_by_key(|&(_, macc)| std::cmp::Reverse(macc));
    let mut table = Ruled::new(&["operation type", ">#", ">%"]);
    for (operation, macc) in by_type {
        table.row(&[operation, count(macc), percent(share(macc as f64, totals.macc as f64))]);
    }
    table.write("Number of operation types", out)
}

/// `smul` with the types of data and weights, or for a layer without weights `op` with those of input and output.
fn operation_type(model: &CModel, layer: &Layer) -> String {
    let first = |wanted| layer.tensors.iter().find(|&&(role, _)| role == wanted).map(|&(_, id)| model.arrays[id].dtype);
    let short = |dtype: Option<DType>| match dtype {
        Some(dtype) => format!("_{}{}", if dtype.is_float() { 'f' } else { 's' }, dtype.bits()),
        None => String::new(),
    };
    let operation = if first('W').is_some() { "smul" } else { "op" };
    format!("{operation}{}{}", short(first('I')), short(first('W').or(first('O'))))
}

fn times(run: &Run, model: &CModel, out: &mut dyn Write) -> io::Result<()> {
    let mut table = Ruled::new(&["c_id", "m_id", "type", ">dur (ms)", ">%", ">cumul", ">cycles", "cause", "name"]);
    let total_ms: f64 = run.outcome.commands.iter().map(|command| command.runtime_ms).sum();
    let cycles = |ms: f64| count((ms * run.profile.rates().clock_mhz * 1e3).round() as u64);
    let mut so_far_ms = 0.0;
    for (id, (layer, command)) in model.layers.iter().zip(&run.outcome.commands).enumerate() {
        so_far_ms += command.runtime_ms;
        table.row(&[
            id.to_string(),
            layer.node.0.to_string(),
            layer.kind.into(),
            format!("{:.3}", command.runtime_ms),
            percent(share(command.runtime_ms, total_ms)),
            percent(share(so_far_ms, total_ms)),
            cycles(command.runtime_ms),
            command.cause().to_string(),
            name(&layer.name),
        ]);
    }
    table.rule();
    let blank = String::new;
    table.row(&["total".into(), blank(), blank(), format!("{total_ms:.3}"), blank(), blank(), cycles(total_ms)]);
    table.write("Estimated time per c-layer", out)
}

fn complexity(run: &Run, model: &CModel, out: &mut dyn Write) -> io::Result<()> {
    let macc = bars(model.counts.iter().map(|layer| layer.macc as f64));
    let rom = bars(model.counts.iter().map(|layer| layer.rom_bytes() as f64));
    let time = bars(run.outcome.commands.iter().map(|command| command.runtime_ms));
    let mut table = Ruled::new(&["m_id", "name", "c_macc", "c_rom", "c_dur", "c_id"]);
    for (id, (layer, ((macc, rom), time))) in model.layers.iter().zip(macc.zip(rom).zip(time)).enumerate() {
        table.row(&[layer.node.0.to_string(), name(&layer.name), macc, rom, time, format!("[{id}]")]);
    }
    table.write("Complexity report (model)", out)
}

/// Each value as a bar beside the largest, and as a share of all.
fn bars(values: impl Iterator<Item = f64> + Clone) -> impl Iterator<Item = String> {
    let (total, largest) = (values.clone().sum(), values.clone().fold(0.0, f64::max));
    values.map(move |value| {
        let bar = "|".repeat(1 + (share(value, largest) * (BAR_WIDTH - 1) as f64) as usize);
        format!("{bar:BAR_WIDTH$} {:>6}", percent(share(value, total)))
    })
}
