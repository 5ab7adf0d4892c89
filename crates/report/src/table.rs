//! The plain style of everything printed for a terminal. All text that goes through here is made [`safe`].

use std::fmt;
use std::io::{self, Write};

use comfy_table::{CellAlignment, presets};

use crate::text::{safe, shorten_node, wrap};

/// The terminal width that reports are laid out for.
pub const WIDTH: usize = 100;

/// Columns two spaces apart, with a rule under the header and no borders.
pub struct Table(comfy_table::Table);

impl Table {
    /// A heading that starts with `>` is that of a column of figures, which is aligned to the right.
    pub fn new(headings: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let headings: Vec<_> = headings.into_iter().collect();
        let mut table = comfy_table::Table::new();
        table.load_style(presets::NOTHING);
        table.set_header(headings.iter().map(|heading| safe(heading.as_ref().trim_start_matches('>'))));
        for (column, heading) in table.column_iter_mut().zip(&headings) {
            column.set_padding((0, 2));
            if heading.as_ref().starts_with('>') {
                column.set_cell_alignment(CellAlignment::Right);
            }
        }
        Self(table)
    }

    /// A table whose first column is of node names, shortened as far as it takes to fit [`WIDTH`].
    pub fn of_nodes<const N: usize>(headings: [&str; N], mut rows: Vec<[String; N]>) -> Self {
        const LEAST_NAME_WIDTH: usize = 20;
        let width = |column: usize| {
            let cells = rows.iter().map(|row| safe(&row[column]).chars().count());
            cells.fold(headings[column].trim_start_matches('>').len(), usize::max)
        };
        let room = WIDTH.saturating_sub((1..N).map(|column| width(column) + 2).sum()).max(LEAST_NAME_WIDTH);
        if width(0) > room {
            rows.iter_mut().for_each(|row| row[0] = shorten_node(&row[0], room));
        }
        let mut table = Self::new(headings);
        rows.into_iter().for_each(|row| table.row(row));
        table
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = impl AsRef<str>>) {
        self.0.add_row(cells.into_iter().map(|cell| safe(cell.as_ref()).into_owned()));
    }
}

impl fmt::Display for Table {
    /// Ends with a line end, so print it with `write!`.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, line) in self.0.lines().enumerate() {
            writeln!(f, "{}", line.trim_end())?;
            if index == 0 {
                writeln!(f, "{}", "-".repeat(line.chars().count().saturating_sub(2)))?;
            }
        }
        Ok(())
    }
}

/// Labelled values, one under the other, wrapped to [`WIDTH`]. An empty label continues the one before.
pub fn fields(out: &mut dyn Write, fields: &[(impl AsRef<str>, String)]) -> io::Result<()> {
    let indent = fields.iter().map(|(label, _)| safe(label.as_ref()).chars().count() + 2).max().unwrap_or(0);
    let indent = indent.min(WIDTH / 2);
    for (label, value) in fields {
        let mut label = format!("{}  ", safe(label.as_ref()));
        for line in wrap(&safe(value), WIDTH - indent) {
            writeln!(out, "{:indent$}{line}", std::mem::take(&mut label))?;
        }
    }
    Ok(())
}

/// Running text, wrapped to [`WIDTH`].
pub fn paragraph(out: &mut dyn Write, text: &str) -> io::Result<()> {
    wrap(&safe(text), WIDTH).iter().try_for_each(|line| writeln!(out, "{line}"))
}

/// One of [`fields`] that has several lines.
pub fn labelled(label: &str, lines: impl IntoIterator<Item = String>) -> impl Iterator<Item = (&str, String)> {
    [label].into_iter().chain(std::iter::repeat("")).zip(lines)
}
