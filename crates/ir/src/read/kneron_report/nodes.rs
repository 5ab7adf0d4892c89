//! The report's node table: a row per node, grouped here by the backend node that runs it.

use std::collections::{HashMap, HashSet};

use super::{chip_name, is_blank};
use crate::read::table::{Row, Table};
use crate::read::{ReadResult, VendorCommand};

/// Stands for the cell above.
const DITTO: &str = "↑";

pub(super) fn find(text: &str) -> Option<Table<'_>> {
    Table::find(text, |header| header.column("node").is_some() && header.column("node backend").is_some())
}

/// The commands of the table under `chip`'s heading, or of the first table where there are no such headings.
pub(super) fn commands(text: &str, chip: Option<&str>) -> ReadResult<Vec<VendorCommand>> {
    let Some(section) = section(text, chip) else { return Ok(Vec::new()) };
    let Some(table) = find(section) else { return Ok(Vec::new()) };
    let lines_above = text[..text.len() - section.len()].matches('\n').count() as u64;
    let columns = Columns::of(&table);

    let mut commands: Vec<VendorCommand> = Vec::new();
    let (mut by_name, mut listed_origins) = (HashMap::new(), HashSet::new());
    let (mut backend, mut origin, mut kind) = (String::new(), String::new(), String::new());
    for mut row in table.rows().take_while(|row| heading(row.text(0)).is_none() && !is_header(row, &table)) {
        row.line += lines_above;
        for (above, column) in
            [(&mut backend, columns.backend), (&mut origin, columns.origin), (&mut kind, columns.kind)]
        {
            if row.text(column) != DITTO {
                *above = row.text(column).into();
            }
        }
        if is_blank(&backend) {
            continue;
        }
        let place = *by_name.entry(backend.clone()).or_insert(commands.len());
        if place == commands.len() {
            commands.push(VendorCommand { name: backend.clone(), ..VendorCommand::default() });
        }
        let command = &mut commands[place];
        command.nodes.push(row.text(columns.node).into());
        if !is_blank(&origin) && listed_origins.insert((place, origin.clone())) {
            command.origins.push(origin.clone());
        }
        command.on_host |= kind.eq_ignore_ascii_case("cpu");
        columns.fill(command, &row)?;
    }
    Ok(commands)
}

fn is_header(row: &Row<'_>, table: &Table<'_>) -> bool {
    row.cells().take(3).eq(table.header().names().iter().take(3))
}

fn heading(line: &str) -> Option<String> {
    chip_name(line.trim_matches(|c: char| !c.is_alphanumeric()))
}

/// The text from `chip`'s heading on. Nothing if only other chips have one.
fn section<'a>(text: &'a str, chip: Option<&str>) -> Option<&'a str> {
    let (mut offset, mut others) = (0, false);
    for line in text.split_inclusive(['\r', '\n']) {
        match heading(line) {
            Some(name) if chip.is_none_or(|chip| chip == name) => return Some(&text[offset..]),
            name => others |= name.is_some(),
        }
        offset += line.len();
    }
    (!others).then_some(text)
}

/// Column indices. One that the table lacks lies past every row's end, and so reads as empty.
struct Columns {
    node: usize,
    origin: usize,
    kind: usize,
    backend: usize,
    runtime: usize,
    counts: [usize; 5],
    layouts: [usize; 2],
}

impl Columns {
    fn of(table: &Table<'_>) -> Self {
        let column = |name| table.header().column(name).unwrap_or(usize::MAX);
        Self {
            node: column("node"),
            origin: column("node origin"),
            kind: column("type"),
            backend: column("node backend"),
            runtime: column("runtime(ms)"),
            counts: ["CMD_node_idx", "MAC_cycle", "Weight_amount(Byte)", "RDMA_amount(Byte)", "WDMA_amount(Byte)"]
                .map(column),
            layouts: ["in_fmt", "out_fmt"].map(column),
        }
    }

    /// Figures belong to the backend node: its other rows leave them out or repeat them.
    fn fill(&self, command: &mut VendorCommand, row: &Row<'_>) -> ReadResult<()> {
        let given = |column: usize| !is_blank(row.text(column)) && row.text(column) != DITTO;
        let VendorCommand { index, mac_cycles, weight_bytes, read_bytes, write_bytes, in_layout, out_layout, .. } =
            command;
        for (count, column) in [index, mac_cycles, weight_bytes, read_bytes, write_bytes].into_iter().zip(self.counts) {
            if given(column) {
                count.get_or_insert(row.count(column)?);
            }
        }
        for (layout, column) in [in_layout, out_layout].into_iter().zip(self.layouts) {
            if given(column) {
                layout.get_or_insert_with(|| row.text(column).into());
            }
        }
        if given(self.runtime) {
            command.runtime_ms.get_or_insert(row.number(self.runtime)?);
        }
        Ok(())
    }
}
