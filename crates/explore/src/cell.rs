//! Text read back from a spreadsheet's cell.

/// Without the `'` that keeps a spreadsheet from taking the text for a formula. npusim writes it, and users type it.
pub(crate) fn unguarded(cell: &str) -> &str {
    cell.strip_prefix('\'').filter(|rest| rest.trim_start().starts_with(['=', '+', '-', '@'])).unwrap_or(cell)
}
