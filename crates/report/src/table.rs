//! The plain style of everything printed for a terminal. All text that goes through here is made [`safe`].

use std::fmt;
use std::io::{self, Write};
use std::iter::repeat_n;

use unicode_width::UnicodeWidthStr;

use crate::text::{count_mark, safe, shorten, shorten_nodes, wrap};

/// The terminal width that reports are laid out for.
pub const WIDTH: usize = 100;

/// Columns two spaces apart, with a rule under the header and no borders.
pub struct Table {
    columns: Vec<Column>,
    /// A line per row, with a tab after each cell: [`safe`] text has neither. Rows can number 500,000.
    rows: String,
}

struct Column {
    width: usize,
    is_figures: bool,
}

/// A node's name and figures, and the lines under them that say what it is.
pub struct NodeRow {
    pub cells: Vec<String>,
    /// The commands that it stands for.
    pub count: usize,
    pub details: Vec<String>,
}

const GAP: usize = 2;

impl Table {
    /// A heading that starts with `>` is that of a column of figures, which is aligned to the right.
    pub fn new(headings: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let headings: Vec<_> = headings.into_iter().collect();
        let columns = headings.iter().map(|heading| Column { width: 1, is_figures: heading.as_ref().starts_with('>') });
        let mut table = Self { columns: columns.collect(), rows: String::new() };
        table.row(headings.iter().map(|heading| heading.as_ref().trim_start_matches('>')));
        table
    }

    /// A table whose first column is of node names, shortened as far as it takes to fit [`WIDTH`].
    pub fn of_nodes(headings: &[impl AsRef<str>], rows: Vec<NodeRow>) -> Self {
        const LEAST_NAME_WIDTH: usize = 20;
        let width = |column: usize| {
            let cells = rows.iter().map(|row| shown_width(&safe(&row.cells[column])));
            cells.fold(headings[column].as_ref().trim_start_matches('>').len(), usize::max)
        };
        let room =
            WIDTH.saturating_sub((1..headings.len()).map(|column| width(column) + GAP).sum()).max(LEAST_NAME_WIDTH);
        let own_room = |row: &NodeRow| room - count_mark(row.count).len();
        let names = match rows.iter().all(|row| shown_width(&safe(&row.cells[0])) <= own_room(row)) {
            true => rows.iter().map(|row| Some(row.cells[0].clone())).collect(),
            false => shorten_nodes(rows.iter().map(|row| (row.cells[0].as_str(), own_room(row)))),
        };
        let mut table = Self::new(headings);
        for (NodeRow { mut cells, count, details }, name) in rows.into_iter().zip(names) {
            let mark = count_mark(count);
            // A name that only its whole tells from another gets a line to itself.
            if name.is_none() {
                table.line(&(shorten(&cells[0], WIDTH - mark.len()) + &mark));
            }
            cells[0] = name.map(|name| name + &mark).unwrap_or_default();
            table.row(cells);
            for line in details.iter().flat_map(|detail| wrap(&safe(detail), WIDTH - GAP)) {
                table.line(&format!("  {}", shorten(&line, WIDTH - GAP)));
            }
        }
        table
    }

    /// [`safe`] text across all the columns.
    fn line(&mut self, text: &str) {
        self.rows.extend([text, "\n"]);
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = impl AsRef<str>>) {
        for (column, cell) in self.columns.iter_mut().zip(cells) {
            let cell = safe(cell.as_ref());
            column.width = column.width.max(shown_width(&cell));
            self.rows.extend([&cell, "\t"]);
        }
        self.rows.push('\n');
    }
}

/// The columns that [`safe`] text takes in a terminal.
fn shown_width(text: &str) -> usize {
    if text.is_ascii() { text.len() } else { text.width() }
}

impl fmt::Display for Table {
    /// Ends with a line end, so print it with `write!`.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut line = String::new();
        for (index, row) in self.rows.lines().enumerate() {
            if !row.contains('\t') {
                writeln!(f, "{row}")?;
                continue;
            }
            line.clear();
            for (column, cell) in self.columns.iter().zip(row.split('\t')) {
                let spare = column.width - shown_width(cell);
                let before = if column.is_figures { spare } else { 0 };
                line.extend(repeat_n(' ', before));
                line.push_str(cell);
                line.extend(repeat_n(' ', spare - before + GAP));
            }
            writeln!(f, "{}", line.trim_end())?;
            if index == 0 {
                writeln!(f, "{}", "-".repeat(line.width().saturating_sub(GAP)))?;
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
