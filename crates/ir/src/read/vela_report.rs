//! The two tables of Arm's Vela: its summary, and the per-layer table of `--verbose-performance`.

use super::table::{Header, Row, Table};
use super::{Document, ReadError, ReadOptions, ReadResult, Toolchain, VendorCommand, VendorFigures};

const EXTERNAL_MEMORIES: [&str; 2] = ["dram", "off_chip_flash"];
const AS_WRITTEN: &str = "give the table whole, as Vela wrote it";

pub(super) fn recognises(text: &str) -> bool {
    Table::find(text, |header| is_summary(header) || is_per_layer(header)).is_some()
}

fn is_summary(header: &Header) -> bool {
    ["accelerator_configuration", "inferences_per_second"].iter().any(|name| header.column(name).is_some())
}

fn is_per_layer(header: &Header) -> bool {
    ["NNG Operator", "Op Cycles"].iter().any(|name| header.column(name).is_some())
}

pub(super) fn read(text: &str, _: &str, _: &ReadOptions) -> ReadResult<Document> {
    let table = Table::find(text, |header| is_summary(header) || is_per_layer(header)).expect("it was recognised");
    let document = if is_summary(table.header()) { summary(&table) } else { per_layer(&table) }?;
    Ok(Document { toolchain: Some(Toolchain::Vela), ..document })
}

fn column(table: &Table<'_>, name: &str) -> ReadResult<usize> {
    let missing =
        || ReadError::new(format!("the header has no column '{name}'")).at(format_args!("row {}", table.header_line()));
    table.header().column(name).ok_or_else(|| missing().remedy(AS_WRITTEN))
}

fn no_rows(table: &Table<'_>) -> ReadError {
    ReadError::new("there are no rows below the header")
        .remedy(AS_WRITTEN)
        .at(format_args!("row {}", table.header_line()))
}

/// A figure that cannot be negative.
fn amount(table: &Table<'_>, row: &Row<'_>, name: &str) -> ReadResult<f64> {
    let column = column(table, name)?;
    let number = row.number(column)?;
    if number >= 0.0 {
        Ok(number)
    } else {
        Err(row.locate(column, ReadError::new("this is below 0").remedy(AS_WRITTEN)))
    }
}

fn summary(table: &Table<'_>) -> ReadResult<Document> {
    let mut rows = table.rows();
    let row = rows.next().ok_or_else(|| no_rows(table))?;
    if let Some(second) = rows.next() {
        let error =
            ReadError::new("a summary has one row, and this is a second").remedy("keep the one to compare with");
        return Err(error.at(format_args!("row {}", second.line)));
    }
    let external = |what: &str| -> ReadResult<_> {
        let each = EXTERNAL_MEMORIES.map(|memory| amount(table, &row, &format!("{memory}_{what}_bytes")));
        Ok(Some(each.into_iter().sum::<ReadResult<f64>>()? as u64))
    };
    let figures = VendorFigures {
        itc_ms: Some(amount(table, &row, "inference_time")? * 1e3),
        macs: Some(amount(table, &row, "nn_macs")? as u64),
        weight_bytes: external("weight_read")?,
        read_bytes: external("feature_map_read")?,
        write_bytes: external("feature_map_write")?,
        sram_used_bytes: Some((amount(table, &row, "sram_memory_used")? * 1024.0).round() as u64),
        ..VendorFigures::default()
    };
    let fact = |(label, name): (&str, &str)| Some((label.into(), row.text(table.header().column(name)?).into()));
    let facts = [("Network", "network"), ("System", "system_config"), ("Memory mode", "memory_mode")];
    Ok(Document {
        format: "Vela summary",
        chip: Some(row.text(column(table, "accelerator_configuration")?).to_lowercase().replace('_', "-")),
        facts: facts.into_iter().filter_map(fact).collect(),
        figures: Some(figures),
        ..Document::default()
    })
}

/// A row goes by the tensor that it makes. Those of one operator, such as a layer and its activation, are one command.
fn per_layer(table: &Table<'_>) -> ReadResult<Document> {
    let header = table.header();
    let (names, cycles) = (column(table, "Name")?, column(table, "Op Cycles")?);
    let (target, sram) = (header.column("Target"), header.column("Staging Usage").or(header.column("SRAM Usage")));
    let mut figures = VendorFigures::default();
    for row in table.rows() {
        let (name, cycles) = (operator_name(row.text(names)), row.count(cycles)?);
        if name.is_empty() {
            return Err(row.locate(names, ReadError::new("the row is cut short, or has no name").remedy(AS_WRITTEN)));
        }
        let on_host = target.is_some_and(|target| row.text(target).eq_ignore_ascii_case("CPU"));
        figures.host_nodes.extend(on_host.then(|| name.into()));
        figures.sram_used_bytes = figures.sram_used_bytes.max(sram.map(|column| row.count(column)).transpose()?);
        match figures.commands.last_mut().filter(|last| last.name == name) {
            Some(last) => last.cycles = last.cycles.map(|earlier| earlier.saturating_add(cycles)),
            None => figures.commands.push(VendorCommand {
                name: name.into(),
                nodes: vec![name.into()],
                on_host,
                cycles: (!on_host).then_some(cycles),
                ..VendorCommand::default()
            }),
        }
    }
    if figures.commands.is_empty() {
        return Err(no_rows(table));
    }
    Ok(Document {
        format: "Vela per-layer table",
        chip: Some("ethos".into()),
        figures: Some(figures),
        ..Document::default()
    })
}

/// A name without what Vela adds for each step that it breaks a mean, a softmax or a layer with its activation into.
fn operator_name(name: &str) -> &str {
    let name = name.trim_end_matches("_broadcasted").trim_end_matches("_intermediate").trim_end_matches("_act");
    name.rsplit_once("_softmax_").filter(|(_, step)| step.parse::<u32>().is_ok()).map_or(name, |(operator, _)| operator)
}
