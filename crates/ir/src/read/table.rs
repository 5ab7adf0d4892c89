//! Delimited text as spreadsheets save it: any common separator, titles above the header, local number formats.

use csv::{ReaderBuilder, StringRecord};

use super::{ReadError, ReadResult};

const SEPARATORS: [u8; 3] = *b",;\t";
/// How far into a file its header may start.
const HEADER_SEARCH_BYTES: usize = 1 << 16;
/// Rows looked at to learn whether a table's decimal mark is a point or a comma.
const SAMPLE_ROWS: usize = 200;

/// A table within a text. Its rows are parsed as they are asked for.
#[derive(Clone, Debug)]
pub struct Table<'a> {
    header: Header,
    separator: u8,
    /// The text below the header, and the line on which the header ends.
    body: (&'a str, u64),
    decimal_mark: Option<char>,
}

#[derive(Clone, Debug)]
pub struct Header {
    names: Vec<String>,
}

impl Header {
    /// The cells as written.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// The first column of this name, whatever its letter case, spacing and punctuation.
    pub fn column(&self, name: &str) -> Option<usize> {
        let wanted = plain(name);
        self.names.iter().position(|name| plain(name) == wanted)
    }
}

/// Without the `'` that keeps a spreadsheet from taking the text for a formula. npusim writes it, and users type it.
pub fn unguarded(cell: &str) -> &str {
    cell.strip_prefix('\'').filter(|rest| rest.trim_start().starts_with(['=', '+', '-', '@'])).unwrap_or(cell)
}

/// Letters and digits only, in lower case.
pub fn plain(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

impl<'a> Table<'a> {
    /// The table below the first row that `is_header` accepts. Rows above it, Excel's `sep=` among them, are skipped.
    pub fn find(text: &'a str, is_header: impl Fn(&Header) -> bool) -> Option<Self> {
        let head = &text[..text.floor_char_boundary(HEADER_SEARCH_BYTES)];
        let declared = match head.trim_start_matches('"').as_bytes() {
            [b's' | b'S', b'e' | b'E', b'p' | b'P', b'=', separator, ..] if separator.is_ascii() => Some(*separator),
            _ => None,
        };
        let with_separator = |separator| {
            let mut records = Records::new(head, separator, 1);
            let mut headers =
                records.by_ref().map(|(_, cells)| Header { names: cells.iter().map(Into::into).collect() });
            let header = headers.find(&is_header)?;
            let end = records.reader.position().byte() as usize;
            let end = head.get(..end)?.trim_end_matches(['\r', '\n']).len();
            Some(Self { header, separator, body: (&text[end..], 1 + line_breaks(&text[..end])), decimal_mark: None })
        };
        let candidates = declared.into_iter().chain(SEPARATORS).filter_map(with_separator);
        let mut table = candidates.min_by_key(|table| std::cmp::Reverse(table.header.names.len()))?;
        table.decimal_mark = table.evident_decimal_mark();
        Some(table)
    }

    fn parse_number(&self, text: &str) -> ReadResult<f64> {
        // Spreadsheets that separate cells with semicolons mostly group thousands with points.
        if self.separator == b';' && self.decimal_mark.is_none() && grouped(text, '.') && text.matches('.').count() == 1
        {
            let joined = text.replace('.', "");
            return Err(ReadError::new(format!("'{text}' could be {joined} or a decimal"))
                .remedy(format!("write {joined}, or {text}0 for the decimal")));
        }
        parse_number(text, self.decimal_mark)
    }

    pub fn header(&self) -> &Header {
        &self.header
    }

    /// The line on which the header ends.
    pub fn header_line(&self) -> u64 {
        self.body.1
    }

    /// The rows below the header that are not empty.
    pub fn rows(&self) -> impl Iterator<Item = Row<'_>> {
        Records::new(self.body.0, self.separator, self.body.1).map(|(line, cells)| Row { table: self, line, cells })
    }

    /// The mark that all plain fractions near the top use, if they agree.
    fn evident_decimal_mark(&self) -> Option<char> {
        let shows = |mark: char| {
            let is_fraction = |cell: &str| {
                cell.split_once(mark).is_some_and(|(whole, part)| digits(whole) && digits(part)) && !grouped(cell, mark)
            };
            self.rows().take(SAMPLE_ROWS).any(|row| row.cells().any(is_fraction))
        };
        match (shows('.'), shows(',')) {
            (true, false) => Some('.'),
            (false, true) => Some(','),
            _ => None,
        }
    }
}

/// Records that are not empty, each with the line it starts on.
struct Records<'a> {
    text: &'a str,
    reader: csv::Reader<&'a [u8]>,
    /// A byte offset and its line. The csv crate's own count is off after CRLF and blank lines.
    counted: (usize, u64),
}

impl<'a> Records<'a> {
    fn new(text: &'a str, separator: u8, line: u64) -> Self {
        let mut builder = ReaderBuilder::new();
        builder.delimiter(separator).has_headers(false).flexible(true).trim(csv::Trim::All);
        Self { text, reader: builder.from_reader(text.as_bytes()), counted: (0, line) }
    }
}

impl Iterator for Records<'_> {
    type Item = (u64, StringRecord);

    fn next(&mut self) -> Option<Self::Item> {
        let mut cells = StringRecord::new();
        // Reading cannot fail: the text is in memory, valid UTF-8, and rows may have any length.
        while self.reader.read_record(&mut cells).ok()? {
            if cells.iter().any(|cell| !cell.is_empty()) {
                let rest = self.text.get(cells.position()?.byte() as usize..)?;
                let start = self.text.len() - rest.trim_start_matches(['\r', '\n']).len();
                self.counted = (start, self.counted.1 + line_breaks(&self.text[self.counted.0..start]));
                return Some((self.counted.1, cells));
            }
        }
        None
    }
}

fn line_breaks(text: &str) -> u64 {
    (text.matches(['\r', '\n']).count() - text.matches("\r\n").count()) as u64
}

#[derive(Clone, Debug)]
pub struct Row<'a> {
    table: &'a Table<'a>,
    /// Counted from 1, as an editor does.
    pub line: u64,
    cells: StringRecord,
}

impl Row<'_> {
    pub fn cells(&self) -> impl Iterator<Item = &str> {
        self.cells.iter()
    }

    /// A cell without surrounding space; empty past the end of a short row.
    pub fn text(&self, column: usize) -> &str {
        self.cells.get(column).unwrap_or_default()
    }

    /// A finite number. `1,234` is refused unless the table shows elsewhere what its comma means.
    pub fn number(&self, column: usize) -> ReadResult<f64> {
        self.table.parse_number(self.text(column)).map_err(|error| self.locate(column, error))
    }

    /// As [`Row::number`], with the letters that follow the number, such as the `ms` of `1.5 ms`.
    pub fn quantity(&self, column: usize) -> ReadResult<(f64, &str)> {
        let text = self.text(column);
        let (number, unit) = match text.trim_end_matches(char::is_alphabetic) {
            number if number.contains(|c: char| c.is_ascii_digit()) => text.split_at(number.len()),
            _ => (text, ""),
        };
        let number = self.table.parse_number(number.trim_end());
        Ok((number.map_err(|error| self.locate(column, error))?, unit))
    }

    /// A whole number that is not negative.
    pub fn count(&self, column: usize) -> ReadResult<u64> {
        let text = self.text(column);
        // In a whole number `1,234` and `1.234` can only be thousands; `1,000` could still be 1.
        let thousands = [',', '.'].into_iter().any(|mark| grouped(text, mark)) && !text.ends_with("000");
        let number = if thousands { text.replace([',', '.'], "").parse().ok() } else { Some(self.number(column)?) };
        number.and_then(whole).ok_or_else(|| {
            self.locate(column, ReadError::new(format!("'{text}' is not a whole number from 0 to 2^53")))
        })
    }

    /// Gives an error the place of one of this row's cells.
    pub fn locate(&self, column: usize, error: ReadError) -> ReadError {
        match self.table.header.names.get(column).filter(|name| !name.is_empty()) {
            Some(name) => error.at(format_args!("row {}, column '{name}'", self.line)),
            None => error.at(format_args!("row {}, column {}", self.line, column + 1)),
        }
    }
}

fn whole(number: f64) -> Option<u64> {
    (number.fract() == 0.0 && (0.0..=(1u64 << 53) as f64).contains(&number)).then_some(number as u64)
}

fn digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Whether `text` reads as a whole number with `mark` between its thousands.
fn grouped(text: &str, mark: char) -> bool {
    text.trim_start_matches(['-', '+']).split_once(mark).is_some_and(|(first, rest)| {
        let leads = digits(first) && first.len() <= 3 && !first.starts_with('0');
        leads && rest.split(mark).all(|group| digits(group) && group.len() == 3)
    })
}

/// Reads `1234.5`, `1,234.5`, `1.234,5`, `1 234,5` or `1.2e3`. `decimal_mark` settles `1,234` and `1.234`.
pub(super) fn parse_number(text: &str, decimal_mark: Option<char>) -> ReadResult<f64> {
    let invalid = || match text {
        "" => ReadError::new("a number is missing"),
        _ => ReadError::new(format!("'{text}' is not a number")),
    };
    let spacer = [' ', '\u{a0}', '\u{202f}', '\'', '’'];
    let last_mark = text.chars().rev().find(|c| matches!(c, '.' | ','));
    let decimal = match last_mark {
        Some(mark) if grouped(text, mark) => match decimal_mark {
            _ if text.matches(mark).count() > 1 => None,
            Some(known) => (known == mark).then_some(mark),
            None if mark == '.' => Some(mark),
            None => {
                let (joined, pointed) = (text.replace(',', ""), text.replace(',', "."));
                return Err(ReadError::new(format!("'{text}' could be {joined} or {pointed}"))
                    .remedy("write it without a comma"));
            }
        },
        mark => mark,
    };
    let (integer, fraction) = decimal.and_then(|mark| text.rsplit_once(mark)).unwrap_or((text, ""));
    let mut group_marks = spacer.into_iter().chain(['.', ',']).filter(|&mark| Some(mark) != decimal);
    let integer = match group_marks.find(|&mark| grouped(integer, mark)) {
        Some(mark) => integer.replace(mark, ""),
        None => integer.into(),
    };
    let plain = if decimal.is_some() { format!("{integer}.{fraction}") } else { integer };
    plain.parse().ok().filter(|number: &f64| number.is_finite()).ok_or_else(invalid)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn times(text: &str) -> ReadResult<Vec<(u64, f64)>> {
        let table = Table::find(text, |header| header.column("time_ms").is_some()).expect("a header");
        let column = table.header().column("time_ms").expect("the column");
        table.rows().map(|row| Ok((row.line, row.number(column)?))).collect()
    }

    #[test]
    fn saved_forms_give_the_same_values_on_their_own_lines() {
        for (text, lines) in [
            ("model,time_ms\na,1.5\nb,1234\n", [2, 3]),
            ("Results\r\n\r\nModel;Time (ms)\r\n;\r\na;1,5\r\n\r\nb;1.234\r\n", [5, 7]),
            ("sep=|\nmodel|TIME MS\n\"a\n|\"| 1.5 \nb|1,234", [3, 5]),
            ("model\ttime_ms\ra\t15e-1\rb\t1 234,0\r", [2, 3]),
        ] {
            assert_eq!(times(text), Ok(vec![(lines[0], 1.5), (lines[1], 1234.0)]), "{text:?}");
        }
    }

    #[test]
    fn bad_numbers_name_their_row_and_column() {
        for (cell, cause) in [
            ("1,234", "'1,234' could be 1234 or 1.234"),
            ("1,2,3", "'1,2,3' is not a number"),
            ("inf", "'inf' is not a number"),
            ("", "a number is missing"),
        ] {
            let error = times(&format!("model;time_ms\na;{cell}")).unwrap_err().to_string();
            assert!(error.starts_with(&format!("row 2, column 'time_ms': {cause}")), "{error}");
        }
    }
}
