//! Tells a topology from other tables, and finds its columns.

use crate::read::table::{Header, Row, Table, plain};

/// How the names of the size columns start, in SCALE-Sim's order.
const CONV_NAMES: [&str; 7] = ["ifmaph", "ifmapw", "filterh", "filterw", "channel", "numfilt", "stride"];
const GEMM_NAMES: [&str; 3] = ["m", "n", "k"];
/// Rows looked at for a first layer, where the header alone does not show a topology.
const SAMPLE_ROWS: usize = 32;

/// Where a topology's values are.
pub(super) struct Columns {
    /// As many as `CONV_NAMES` or `GEMM_NAMES`, and in that order.
    pub sizes: Vec<usize>,
    pub name: Option<usize>,
    pub batch: Option<usize>,
    /// A stride across, if it has a column of its own.
    pub across: Option<usize>,
    /// How many of the sizes the header names, anywhere.
    named: usize,
    /// Whether it names them all, in an order that SCALE-Sim does not follow.
    is_reordered: bool,
}

impl Columns {
    /// SCALE-Sim skips the header and goes by position, so published topologies head their columns freely.
    fn of(header: &Header, wanted: &[&str]) -> Self {
        let names: Vec<String> = header.names().iter().map(|name| plain(name)).collect();
        let is_named = |name: &str, start: &str| if start.len() == 1 { name == start } else { name.starts_with(start) };
        let found: Vec<usize> =
            wanted.iter().filter_map(|start| names.iter().position(|name| is_named(name, start))).collect();
        let batch = names.iter().position(|name| matches!(name.as_str(), "batch" | "batchsize"));
        let labelled = names.iter().position(|name| name.starts_with("layer") || name == "name");
        let first_found = found.iter().copied().min();
        let start = match (found.len() == wanted.len(), labelled) {
            (true, _) => first_found.unwrap_or(1),
            (false, Some(name)) => name + 1,
            (false, None) => first_found.map_or(1, |first| first.min(1)),
        };
        let in_order: Vec<usize> = (start..).filter(|&column| Some(column) != batch).take(wanted.len()).collect();
        // SCALE-Sim could not read a table with the name after the sizes, or other columns among them.
        let is_displaced = labelled > Some(start) || found.iter().any(|column| !in_order.contains(column));
        let is_scattered = found.len() == wanted.len() && is_displaced;
        let (named, is_reordered) = (found.len(), found.len() == wanted.len() && !is_scattered && found != in_order);
        let sizes = if is_scattered { found } else { in_order };
        let across = names
            .iter()
            .rposition(|name| name.starts_with("stride"))
            .filter(|column| sizes.iter().all(|size| size < column));
        let name = labelled.or(start.checked_sub(1).map(|_| 0)).filter(|column| !sizes.contains(column));
        Self { sizes, name, batch, across, named, is_reordered }
    }

    pub fn order_warning(&self) -> Option<String> {
        let order = if self.sizes.len() == GEMM_NAMES.len() {
            "M, N, K"
        } else {
            "input height and width, filter height and width, channels, filters, stride"
        };
        self.is_reordered.then(|| format!("the header's order is ignored: as in SCALE-Sim, the columns are {order}"))
    }

    /// Whether the row has a number where a size belongs. Titles, notes and a repeated header have none.
    pub fn has_sizes(&self, row: &Row<'_>) -> bool {
        let filled = row.cells().filter(|cell| !cell.is_empty()).count();
        let numbers = |text: &str| text.split([',', ';', '\t']).filter(|word| is_numeric(word.trim())).count();
        // A row with another separator is one cell, and must not pass for a title.
        self.sizes.iter().any(|&column| is_numeric(row.text(column)))
            || filled <= 2 && row.cells().any(|cell| numbers(cell) >= 3)
    }

    /// Whether the first row of numbers has a name and just these sizes.
    fn suits_rows(&self, table: &Table<'_>) -> bool {
        table.rows().take(SAMPLE_ROWS).find(|row| self.has_sizes(row)).is_some_and(|row| {
            let next = (self.sizes[self.sizes.len() - 1] + 1..)
                .find(|&column| ![self.batch, self.across].contains(&Some(column)));
            self.sizes.iter().all(|&column| row.count(column).is_ok())
                && next.is_none_or(|next| row.count(next).is_err())
        })
    }
}

pub(super) fn is_numeric(text: &str) -> bool {
    text.contains(|c: char| c.is_ascii_digit())
        && !text.contains(|c: char| c.is_alphabetic() && !matches!(c, 'e' | 'E'))
}

pub(super) fn topology(text: &str) -> Option<(Table<'_>, Columns)> {
    let find = |wanted: &[&str], is_header: fn(&Header, &Columns) -> bool| {
        let table = Table::find(text, |header| is_header(header, &Columns::of(header, wanted)))?;
        let columns = Columns::of(table.header(), wanted);
        Some((table, columns))
    };
    let kinds = [&CONV_NAMES[..], &GEMM_NAMES];
    let by_header = kinds.into_iter().find_map(|wanted| find(wanted, names_a_topology));
    let by_rows = |wanted| find(wanted, hints_at_a_topology).filter(|(table, columns)| columns.suits_rows(table));
    by_header.or_else(|| kinds.into_iter().find_map(by_rows))
}

/// SCALE-Sim's layout files have the same names, each followed by `Intraline Factor` or the like.
fn is_layout(header: &Header) -> bool {
    header.names().iter().any(|name| plain(name).contains("intraline"))
}

fn names_a_topology(header: &Header, columns: &Columns) -> bool {
    let has_input = || header.names().iter().any(|name| plain(name).starts_with("ifmap"));
    (columns.named == columns.sizes.len() || columns.named >= 3 && has_input()) && !is_layout(header)
}

/// A header that names few sizes or none, which only its rows can confirm.
fn hints_at_a_topology(header: &Header, columns: &Columns) -> bool {
    let names = header.names();
    let lists_layers =
        columns.name.and_then(|column| names.get(column)).is_some_and(|name| plain(name).starts_with("layer"));
    let is_bare = names.iter().filter(|name| !name.is_empty()).count() == 1;
    !is_layout(header) && (columns.named >= 2 || lists_layers && (columns.named == 1 || is_bare))
}
