//! ST's style of table: rules above, below and between groups of rows.

use std::io::{self, Write};

use crate::table::Table;
use crate::text::{safe, shorten};

/// Longer names would push the figures off the screen.
const NAME_WIDTH: usize = 48;

pub(super) fn name(text: &str) -> String {
    shorten(text, NAME_WIDTH)
}

pub(super) struct Ruled {
    table: Table,
    /// For each row, whether a rule follows it.
    ends_group: Vec<bool>,
}

impl Ruled {
    pub fn new(headings: &[&str]) -> Self {
        Self { table: Table::new(headings), ends_group: Vec::new() }
    }

    pub fn row(&mut self, cells: &[String]) {
        self.table.row(cells);
        self.ends_group.push(false);
    }

    pub fn rule(&mut self) {
        if let Some(last) = self.ends_group.last_mut() {
            *last = true;
        }
    }

    pub fn write(mut self, title: &str, out: &mut dyn Write) -> io::Result<()> {
        self.rule();
        let text = self.table.to_string();
        let mut lines = text.lines();
        let (heading, rule) = (lines.next().unwrap_or_default(), lines.next().unwrap_or_default());
        writeln!(out, "\n{}\n{rule}\n{heading}\n{rule}", safe(title))?;
        for (line, ends_group) in lines.zip(self.ends_group) {
            writeln!(out, "{line}")?;
            if ends_group {
                writeln!(out, "{rule}")?;
            }
        }
        Ok(())
    }
}
