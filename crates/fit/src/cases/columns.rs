//! What the columns of a cases file may be called, and what their cells may say.

use npusim_hw::EvidenceKind;
use npusim_ir::read::table::{Header, Row, Table, plain, unguarded};
use npusim_ir::read::{ReadError, ReadResult};

use super::args::FLAGS;
use super::{Case, Metric};

/// From a nanosecond to eleven days: wide enough for any real time, and safe to divide by.
const TIMES_MS: std::ops::RangeInclusive<f64> = 1e-6..=1e9;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Field {
    Model,
    Profile,
    Args,
    Metric,
    Family,
    Role,
    Kind,
    Tool,
    Source,
    Published,
}

/// Each field's names, the preferred one first.
const FIELDS: [(Field, &[&str]); 10] = [
    (Field::Model, &["model", "model file", "model path", "file", "path", "network", "model name"]),
    (Field::Profile, &["profile", "chip"]),
    (Field::Args, &["args", "arguments", "options", "flags"]),
    (Field::Metric, &["metric"]),
    (Field::Family, &["family", "model family", "network family"]),
    (Field::Role, &["role"]),
    (Field::Kind, &["kind"]),
    (Field::Tool, &["tool"]),
    (Field::Source, &["source"]),
    (Field::Published, &["published"]),
];

/// A time column's name is one or more of these words, then perhaps a unit.
const TIME_WORDS: [&str; 14] = [
    "reference",
    "measured",
    "mean",
    "average",
    "avg",
    "median",
    "inference",
    "runtime",
    "time",
    "latency",
    "duration",
    "itc",
    "actual",
    "in",
];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Unit {
    /// So many milliseconds.
    Time(f64),
    Fps,
}

impl Unit {
    fn named(plain_name: &str) -> Option<Self> {
        Some(match plain_name {
            "ms" | "msec" | "millisecond" | "milliseconds" => Self::Time(1.0),
            "us" | "µs" | "μs" | "usec" | "microsecond" | "microseconds" => Self::Time(1e-3),
            "ns" => Self::Time(1e-6),
            "s" | "sec" | "second" | "seconds" => Self::Time(1e3),
            "fps" => Self::Fps,
            _ => return None,
        })
    }

    fn to_ms(self, number: f64) -> f64 {
        match self {
            Self::Time(ms) => number * ms,
            Self::Fps => 1e3 / number,
        }
    }
}

#[derive(Clone, Debug)]
struct TimeColumn {
    index: usize,
    unit: Option<Unit>,
    metric: Metric,
}

impl TimeColumn {
    fn named(index: usize, name: &str) -> Option<Self> {
        let name = plain(name);
        let mut rest = name.as_str();
        while let Some(after) = TIME_WORDS.iter().find_map(|word| rest.strip_prefix(word)) {
            rest = after;
        }
        let unit = Unit::named(rest);
        let metric = if name.contains("itc") { Metric::Itc } else { Metric::Latency };
        (unit.is_some() || rest.is_empty() && !name.is_empty()).then_some(Self { index, unit, metric })
    }

    fn all(header: &Header) -> impl Iterator<Item = Self> {
        header.names().iter().enumerate().filter_map(|(index, name)| Self::named(index, name))
    }

    /// Among several, `reference_ms` says what it is, and a time is more exact than a frame rate.
    fn rank(&self, header: &Header) -> u8 {
        match self.unit {
            Some(_) if plain(&header.names()[self.index]).starts_with("reference") => 0,
            Some(Unit::Time(_)) => 1,
            None => 2,
            Some(Unit::Fps) => 3,
        }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Columns {
    header: Header,
    fields: Vec<(Field, usize)>,
    time: TimeColumn,
}

fn find(header: &Header, names: &[&str]) -> Option<usize> {
    names.iter().find_map(|name| header.column(name))
}

fn two_times(first: &str, second: &str) -> ReadError {
    ReadError::new(format!("columns '{first}' and '{second}' could both be the time"))
        .remedy("keep one, or call the one to use reference_ms")
}

/// The columns that seem to hold times, by a word or a unit anywhere in their names.
fn time_like(header: &Header) -> Vec<&String> {
    let is_telling = |word: &str| Unit::named(word).is_some() || ["time", "latency", "duration"].contains(&word);
    let has_such_word = |name: &&String| name.to_lowercase().split(|c: char| !c.is_alphanumeric()).any(is_telling);
    header.names().iter().filter(has_such_word).collect()
}

/// A µ that was saved in a legacy encoding is lost, and what is left of `µs` would pass for seconds.
fn check_unit_is_legible(text: &str) -> ReadResult<()> {
    if text.contains(char::REPLACEMENT_CHARACTER) || text.contains("?s") {
        return Err(ReadError::new(format!("the unit in '{text}' has a character that was lost in saving"))
            .remedy("save the file as UTF-8, or write us for microseconds"));
    }
    Ok(())
}

impl Columns {
    /// Why no row of a text passes [`Columns::is_header`].
    pub fn no_header(text: &str) -> ReadError {
        let table = Table::find(text, |header| find(header, FIELDS[0].1).is_some() && !time_like(header).is_empty());
        match table.as_ref().map(|table| time_like(table.header())).as_deref() {
            Some([first, second, ..]) => two_times(first, second),
            Some([only]) => ReadError::new(format!("column '{only}' is not a known name and unit for the time"))
                .remedy("call it latency_ms, latency_us, latency_s or fps, as its unit is"),
            _ => ReadError::new("no row names both a model column and a time column")
                .remedy("save it as CSV, starting with a header such as: model,latency_ms"),
        }
    }

    pub fn is_header(header: &Header) -> bool {
        find(header, FIELDS[0].1).is_some() && TimeColumn::all(header).next().is_some()
    }

    /// Takes a header that [`Columns::is_header`] accepts.
    pub fn of(header: &Header) -> ReadResult<Self> {
        let names = header.names();
        let mut times: Vec<TimeColumn> = TimeColumn::all(header).collect();
        times.sort_by_key(|time| time.rank(header));
        if let [first, second, ..] = &times[..]
            && first.rank(header) == second.rank(header)
        {
            return Err(two_times(&names[first.index], &names[second.index]));
        }
        check_unit_is_legible(&names[times[0].index])?;
        let fields: Vec<_> = FIELDS.iter().filter_map(|(field, names)| Some((*field, find(header, names)?))).collect();
        for &(_, index) in &fields {
            if names[index + 1..].iter().any(|later| plain(later) == plain(&names[index])) {
                return Err(ReadError::new(format!("two columns are called '{}'", names[index])).remedy("keep one"));
            }
        }
        Ok(Self { header: header.clone(), fields, time: times.swap_remove(0) })
    }

    /// A warning for each column that its author may expect to change the simulation.
    pub fn ignored_options(&self) -> Vec<String> {
        let warning = |option: &str| {
            let name = &self.header.names()[self.header.column(option)?];
            Some(format!("column '{name}' is ignored; to apply it, write --{option} VALUE in a column called args"))
        };
        FLAGS.into_iter().filter_map(warning).collect()
    }

    fn index(&self, field: Field) -> Option<usize> {
        self.fields.iter().find(|(known, _)| *known == field).map(|&(_, index)| index)
    }

    /// The column's name as the file spells it.
    pub fn name(&self, field: Field) -> Option<&str> {
        self.index(field).map(|index| self.header.names()[index].as_str())
    }

    pub fn case(&self, row: &Row<'_>, warnings: &mut Vec<String>) -> ReadResult<Case> {
        let width = self.header.names().len();
        if let Some(extra) = row.cells().skip(width).position(|cell| !cell.is_empty()) {
            let error = ReadError::new("this cell has no header")
                .remedy("put quotes around a cell that holds the separator, such as a number with a decimal comma");
            return Err(row.locate(width + extra, error));
        }
        let text = |field| self.index(field).map_or("", |index| unguarded(row.text(index))).to_owned();
        if let Some(index) = self.index(Field::Model).filter(|&index| row.text(index).is_empty()) {
            let error = ReadError::new("the model is missing").remedy("give a file or a bundled model's name");
            return Err(row.locate(index, error));
        }
        let (latency, itc) = (Metric::Latency, Metric::Itc);
        let metrics = [("latency_ms", latency), ("itc_ms", itc), ("latency", latency), ("itc", itc)];
        let (board, evaluator) = (EvidenceKind::Board, EvidenceKind::Evaluator);
        let kinds = [("device", board), ("board", board), ("evaluator", evaluator)];
        Ok(Case {
            line: row.line,
            profile: text(Field::Profile),
            model: text(Field::Model),
            args: text(Field::Args),
            metric: self.choice(row, Field::Metric, &metrics)?.unwrap_or(self.time.metric),
            reference_ms: self.time_ms(row, warnings)?,
            family: text(Field::Family).to_lowercase(),
            scored: self.choice(row, Field::Role, &[("scored", true), ("context", false)])?.unwrap_or(true),
            kind: self.choice(row, Field::Kind, &kinds)?.unwrap_or(board),
            tool: text(Field::Tool),
            source: text(Field::Source),
            published: text(Field::Published),
        })
    }

    /// One of a few words, or `None` for an empty cell.
    fn choice<T: Copy>(&self, row: &Row<'_>, field: Field, choices: &[(&str, T)]) -> ReadResult<Option<T>> {
        let Some(index) = self.index(field).filter(|&index| !row.text(index).is_empty()) else { return Ok(None) };
        let cell = row.text(index);
        let chosen = choices.iter().find(|(word, _)| plain(word) == plain(cell));
        chosen.map(|&(_, value)| Some(value)).ok_or_else(|| {
            let words: Vec<&str> = choices.iter().map(|&(word, _)| word).collect();
            row.locate(index, ReadError::new(format!("'{cell}' is not one of: {}", words.join(", "))))
        })
    }

    fn time_ms(&self, row: &Row<'_>, warnings: &mut Vec<String>) -> ReadResult<f64> {
        let index = self.time.index;
        let refuse = |cause: &str| row.locate(index, ReadError::new(format!("'{}' {cause}", row.text(index))));
        check_unit_is_legible(row.text(index)).map_err(|error| row.locate(index, error))?;
        let (number, unit) = row.quantity(index)?;
        let unit = match (unit, self.time.unit) {
            ("", Some(unit)) => unit,
            ("", None) => {
                let name = &self.header.names()[index];
                let warning = format!("column '{name}' names no unit, so its times are taken as milliseconds");
                if !warnings.contains(&warning) {
                    warnings.push(warning);
                }
                Unit::Time(1.0)
            }
            (unit, _) => Unit::named(&plain(unit)).ok_or_else(|| refuse("is not in ms, us, s or fps"))?,
        };
        let ms = unit.to_ms(number);
        if number <= 0.0 {
            Err(refuse("is not above 0"))
        } else if TIMES_MS.contains(&ms) {
            Ok(ms)
        } else {
            Err(refuse("is no plausible time for one inference"))
        }
    }
}
