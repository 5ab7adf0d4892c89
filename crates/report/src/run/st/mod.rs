//! `run --format st`: the tables of ST's analyze report, with an estimated time for each C layer.

mod c_model;
mod c_tables;
mod count;
mod epochs;
mod model_table;
mod ruled;
#[cfg(test)]
mod tests;

use std::io::{self, Write};

use npusim_ir::DType;

use count::LayerCount;
pub(crate) use count::{Totals, layer_counts};
pub(super) use epochs::epoch_counts;

use crate::number::{count, ms, percent, share, significant};
use crate::provenance::scope;
use crate::text::safe;
use crate::{Run, table};
use c_model::{Array, CModel};

const SUMMARY_RULE_WIDTH: usize = 120;

pub fn write(run: &Run, out: &mut dyn Write) -> io::Result<()> {
    let model = CModel::of(run);
    let totals = Totals::sum(&model.counts, run.outcome);
    writeln!(out, "Estimate in the layout of ST's analyze report, {}", safe(&run.made_by()))?;
    summary(out, "Exec/report summary (analyze)", &model_summary(run, &model, totals))?;
    writeln!(out, "\n(*) input/output buffers can be used from the activations buffer")?;
    model_table::write(run, &model, totals, out)?;
    summary(out, "Generated C-graph summary", &c_summary(run, &model, totals))?;
    c_tables::write(run, &model, totals, out)?;
    epochs::write(run, out)?;
    writeln!(out)?;
    for note in run.trust().into_iter().chain([scope(run.profile)]) {
        table::paragraph(out, &note)?;
    }
    Ok(())
}

/// A label and its value. An empty label continues the one before.
type Field = (String, String);

fn field(label: &str, value: impl ToString) -> Field {
    (label.into(), value.to_string())
}

fn summary(out: &mut dyn Write, title: &str, fields: &[Field]) -> io::Result<()> {
    writeln!(out, "\n{title}\n{}", "-".repeat(SUMMARY_RULE_WIDTH))?;
    for (label, value) in fields {
        writeln!(out, "{label:22}{} {}", if label.is_empty() { ' ' } else { ':' }, safe(value))?;
    }
    Ok(())
}

fn model_summary(run: &Run, model: &CModel, totals: Totals) -> Vec<Field> {
    let Run { graph, outcome, .. } = run;
    let Totals { macc, weights_bytes, activations_bytes } = totals;
    let mut fields = vec![
        field("model file", run.model),
        field("type", run.document.format),
        field("target", format!("{} at {} MHz", run.profile.name(), run.profile.rates().clock_mhz)),
        field("compression", "none"),
        field("allocator strategy", "['allocate-inputs', 'allocate-outputs']"),
        field("model_name", graph.name()),
    ];
    for role in ["input", "output"] {
        let all = marked(model, role).count();
        for (place, array) in (1..).zip(marked(model, role)) {
            let Array { name, items, dtype, shape, pool, .. } = array;
            let (bytes, (c_type, format)) = (count(dtype.bytes_of(*items)), type_names(*dtype));
            fields.push(field(
                &format!("{role} {place}/{all}"),
                format!("'{}'", name.strip_suffix("_output").unwrap_or(name)),
            ));
            fields.push(field(
                "",
                format!("{} items, {bytes} B, {c_type}, {format}, {shape}, domain:activations/{pool}", count(*items)),
            ));
        }
    }
    let parameters = model.counts.iter().map(LayerCount::parameters).sum();
    fields.extend([
        field("params #", format!("{} items ({})", count(parameters), rounded(weights_bytes))),
        field("macc", count(macc)),
        field("weights (ro)", format!("{} (1 segment)", size(weights_bytes))),
        field("activations (rw)", format!("{} (1 segment) *", size(activations_bytes))),
        field("ram (total)", format!("{} = {} + 0 + 0", size(activations_bytes), count(activations_bytes))),
        field("estimated time", time(run, macc)),
        field("fits", if outcome.summary.fits { "yes" } else { "no" }),
    ]);
    fields.extend(memory_use(run, totals).into_iter().map(|line| field("", line)));
    fields
}

/// The arrays that are the graph's inputs, or its outputs.
fn marked<'a>(model: &'a CModel, role: &'a str) -> impl Iterator<Item = &'a Array> {
    model.arrays.iter().filter(move |array| array.comment.strip_prefix('/') == Some(role))
}

fn time(run: &Run, macc: u64) -> String {
    let latency_ms = run.outcome.summary.latency_ms;
    let cycles = latency_ms * run.profile.rates().clock_mhz * 1e3;
    format!("{} ({} cycles/macc)", ms(latency_ms), significant(share(cycles, macc as f64), 3))
}

fn memory_use(run: &Run, totals: Totals) -> Vec<String> {
    let hierarchy = &run.profile.chip().hierarchy;
    let sram = &hierarchy[hierarchy.sram()];
    let of = |what: &str, bytes: u64, kib: u64, name: &str| {
        format!("{what}: {} of the {} KiB {name}", percent(share(bytes as f64, (kib * 1024) as f64)), count(kib))
    };
    let beyond = |outside: bool, rest: &str| if outside { format!("; {rest}") } else { String::new() };
    // A map that is larger than every pool spills even when the total fits.
    let outgrows = totals.activations_bytes > sram.bytes || run.outcome.summary.write_bytes > 0;
    let spills = hierarchy.has_external_ram() && outgrows;
    let mut lines = vec![
        of("activations", totals.activations_bytes, sram.bytes / 1024, "RAM")
            + &beyond(spills, "the largest go to external RAM"),
    ];
    if let Some(flash) = hierarchy.find("flash") {
        let outside = run.outcome.program.weight_store != flash;
        lines.push(
            of("weights", totals.weights_bytes, hierarchy[flash].bytes / 1024, "flash")
                + &beyond(outside, "they go to external flash"),
        );
    }
    let overflows = run.outcome.program.overflows.iter();
    lines.extend(overflows.map(|overflow| {
        format!("{} is too small by {}", overflow.memory, size(overflow.needed_bytes - overflow.capacity_bytes))
    }));
    lines
}

fn c_summary(run: &Run, model: &CModel, totals: Totals) -> Vec<Field> {
    let names = |role| quoted_list(marked(model, role).map(|array| array.name.as_str()));
    vec![
        field("model name", run.graph.name()),
        field("c-node #", model.layers.len()),
        field("c-array #", model.arrays.len()),
        field("activations size", format!("{} (1 segments)", totals.activations_bytes)),
        field("weights size", format!("{} (1 segments)", totals.weights_bytes)),
        field("macc", totals.macc),
        field("inputs", names("input")),
        field("outputs", names("output")),
    ]
}

fn quoted_list<'a>(names: impl Iterator<Item = &'a str>) -> String {
    format!("[{}]", names.map(|name| format!("'{name}'")).collect::<Vec<_>>().join(", "))
}

/// With two decimals, as ST prints it.
fn rounded(bytes: u64) -> String {
    let kib = bytes as f64 / 1024.0;
    if kib < 1024.0 { format!("{kib:.2} KiB") } else { format!("{:.2} MiB", kib / 1024.0) }
}

fn size(bytes: u64) -> String {
    format!("{} B ({})", count(bytes), rounded(bytes))
}

/// A type in C, and in ST's `fmt` column.
fn type_names(dtype: DType) -> (&'static str, &'static str) {
    match dtype {
        DType::Int4 | DType::Q4_0 | DType::Q4_1 => ("int8_t", "int4"),
        DType::Int8 | DType::Q8_0 | DType::Packed(_) => ("int8_t", "int8"),
        DType::Int16 => ("int16_t", "int16"),
        DType::Int32 => ("int32_t", "int32"),
        DType::Bf16 => ("bfloat16_t", "bfloat16"),
        DType::Fp16 => ("float16_t", "float16"),
        DType::Fp32 => ("float", "float"),
    }
}
