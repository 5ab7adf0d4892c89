//! CSV with a header and nothing above it, so that any spreadsheet or data frame reads it.

use std::io::{self, Write};

use crate::text::csv_cell;

/// A heading, and how a row fills its cell.
pub type Column<Row> = (&'static str, fn(&Row) -> String);

/// Writes the rows, with `made_by` as a last column.
pub fn write<Row>(
    out: &mut dyn Write,
    columns: &[Column<Row>],
    rows: impl IntoIterator<Item = Row>,
    made_by: &str,
) -> io::Result<()> {
    let mut csv = csv::Writer::from_writer(out);
    csv.write_record(columns.iter().map(|(heading, _)| *heading).chain(["made_by"])).map_err(io_error)?;
    for row in rows {
        csv.write_record(columns.iter().map(|(_, cell)| cell(&row)).chain([text(made_by)])).map_err(io_error)?;
    }
    csv.flush()
}

/// The `csv` crate's own conversion loses the kind, by which a closed pipe is known.
pub fn io_error(error: csv::Error) -> io::Error {
    match error.kind() {
        csv::ErrorKind::Io(cause) => io::Error::new(cause.kind(), error),
        _ => error.into(),
    }
}

/// A cell of users' text.
pub fn text(text: &str) -> String {
    csv_cell(text).into_owned()
}

/// A figure, or an empty cell.
pub fn optional(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}
