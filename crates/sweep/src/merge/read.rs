//! Reads what `sweep` and `pareto` write as CSV or JSON.

use std::collections::BTreeMap;
use std::fmt;

use npusim_ir::read::table::{Header, Row, Table, unguarded};
use npusim_ir::read::{ReadError, ReadResult};
use npusim_sim::JSON_SCHEMA;
use serde::de::{self, DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

use super::rows::{Column, Rows};
use crate::{ARGUMENTS, FEASIBLE, MODEL, Metric, PARETO, PROFILE, REASON, RECORD, Record};

/// How the note starts that reports add by themselves, in any release.
const OWN_NOTE: &str = "Energy and area are first-order";

/// Adds a file's rows, and returns its records.
pub(super) fn file(name: &str, text: &str, rows: &mut Rows) -> ReadResult<Vec<Record>> {
    if text.trim_start().starts_with('{') {
        json(name, text, rows).map(|record| vec![record])
    } else {
        csv(name, text, rows)
    }
}

fn not_a_sweep() -> ReadError {
    ReadError::new("this is not the result of a sweep: it has no rows with `latency_ms` and `pareto`")
        .remedy("give what `npusim sweep` writes with --format csv or json")
}

fn csv(name: &str, text: &str, rows: &mut Rows) -> ReadResult<Vec<Record>> {
    let is_sweep = |header: &Header| [Metric::LatencyMs.name(), PARETO].iter().all(|n| header.column(n).is_some());
    let table = Table::find(text, is_sweep).ok_or_else(not_a_sweep)?;
    let header = table.header();
    let known = Metric::all().map(Metric::name).chain([ARGUMENTS, PROFILE, MODEL, FEASIBLE, PARETO, REASON, RECORD]);
    let known: BTreeMap<usize, &str> = known.filter_map(|name| Some((header.column(name)?, name))).collect();
    let [pareto, latency] = [PARETO, Metric::LatencyMs.name()].map(|name| header.column(name).unwrap_or_default());
    let (reason, recorded) = (header.column(REASON), header.column(RECORD));
    // Shards that were joined with `cat` repeat the header.
    let body = || table.rows().filter(|row| row.text(pareto) != header.names()[pareto]);
    let record_in = |row: &Row<'_>| {
        let at = recorded.filter(|&at| !row.text(at).is_empty())?;
        let spoiled =
            |error| ReadError::new(format!("this is not as it was written: {error}")).remedy("empty the cell");
        Some(serde_json::from_str::<Record>(row.text(at)).map_err(|error| row.locate(at, spoiled(error))))
    };
    // A record holds for the rows after it, and the first also for any that were sorted above it.
    let mut record = recorded.and_then(|_| body().find_map(|row| record_in(&row))).transpose()?.unwrap_or_default();
    let place = |name: &String| {
        let exact = header.names().iter().position(|own| own == name);
        exact.or(header.column(name)).ok_or_else(|| {
            ReadError::new(format!("the column '{name}' of this sweep is missing"))
                .remedy("put it back under that name, or write the file again")
        })
    };
    let settings = record.settings.iter().map(|name| Ok((place(name)?, name.as_str())));
    let ours: BTreeMap<usize, &str> = known.into_iter().map(Ok).chain(settings).collect::<ReadResult<_>>()?;
    // Without a record, nothing tells a setting from a column that the user added.
    let name_of = |(at, name): (usize, &'_ String)| {
        ours.get(&at).map(|it| it.to_string()).or(record.settings.is_empty().then(|| name.clone()))
    };
    let names = header.names().iter().enumerate().map(name_of);
    let columns: Vec<Column> = names.map(|name| name.map_or(Column::Other, |name| rows.column(&name))).collect();
    let mut records = Vec::new();
    for row in body() {
        if let Some(next) = record_in(&row) {
            record = next?;
            records.push(record.clone());
        }
        let marked = row.text(pareto).to_lowercase().parse().map_err(|_| {
            row.locate(pareto, ReadError::new("this must be true or false").remedy("is the file cut short?"))
        })?;
        let is_kept = rows.begin_row(reason.map_or("", |reason| row.text(reason)), !row.text(latency).is_empty());
        for (at, &column) in columns.iter().enumerate() {
            match column {
                Column::Measure(metric) if is_kept && !row.text(at).is_empty() => {
                    rows.put_figure(metric, row.number(at)?).map_err(|error| row.locate(at, error))?
                }
                Column::Setting(index) => {
                    // A spreadsheet may have respelled a number.
                    let respelled = row.text(at).contains([',', '.']).then(|| row.number(at).ok()).flatten();
                    let text = respelled.map_or(unguarded(row.text(at)).into(), |number| number.to_string());
                    rows.put_setting((name, &record), (index, &text), is_kept, |error| row.locate(at, error))?;
                }
                Column::Measure(_) | Column::Other => {}
            }
        }
        if is_kept {
            rows.end_row(&record, marked).map_err(|error| error.at(format_args!("row {}", row.line)))?;
        }
    }
    Ok(records)
}

fn json(name: &str, text: &str, rows: &mut Rows) -> ReadResult<Record> {
    /// Results without a record have some of its fields at the top.
    #[derive(serde::Deserialize)]
    struct Head {
        schema: Option<u64>,
        record: Option<Record>,
        #[serde(default)]
        arguments: String,
        #[serde(default)]
        objectives: Vec<String>,
        #[serde(default, rename = "where")]
        constraints: Vec<String>,
        #[serde(default)]
        interrupted: bool,
        #[serde(default)]
        notes: Vec<String>,
        rows: Option<IgnoredAny>,
    }
    let cut_short = |error: serde_json::Error| match error.is_eof() {
        true => ReadError::new(error).remedy("is the file cut short?"),
        false => ReadError::new(error),
    };
    let Head { schema, record, arguments, objectives, constraints, interrupted, mut notes, rows: listed } =
        serde_json::from_str(text).map_err(cut_short)?;
    if schema.is_some_and(|schema| schema != JSON_SCHEMA) {
        return Err(ReadError::new(format!("this npusim reads only schema {JSON_SCHEMA}")));
    }
    listed.ok_or_else(not_a_sweep)?;
    notes.retain(|note| !note.starts_with(OWN_NOTE));
    let record = record.unwrap_or(Record { notes, ..Record::default() });
    let record = Record { arguments, objectives, constraints, interrupted, ..record };
    let (first, mut keys) = (rows.read, Vec::new());
    let mut add = |row: Map<String, Value>| {
        let number = rows.read - first + 1;
        add_json_row((name, &record), &row, &mut keys, rows, number)
    };
    EachRow(&mut add).deserialize(&mut serde_json::Deserializer::from_str(text)).map_err(ReadError::new)?;
    Ok(record)
}

/// `keys` are those of the file's first row, which every later one must have.
fn add_json_row(
    source: (&str, &Record),
    row: &Map<String, Value>,
    keys: &mut Vec<String>,
    rows: &mut Rows,
    number: usize,
) -> ReadResult<()> {
    let marked = row.get(PARETO).and_then(Value::as_bool).ok_or_else(not_a_sweep)?;
    let reason = row.get(REASON).and_then(Value::as_str).unwrap_or_default();
    let is_kept = rows.begin_row(reason, row.get(Metric::LatencyMs.name()).is_some_and(|ms| !ms.is_null()));
    let absent = keys.iter().filter(|key| !row.contains_key(*key)).map(|key| (key, &Value::Null));
    for (name, value) in row.iter().chain(absent) {
        let locate = |error: ReadError| error.at(format_args!("row {number}, column '{name}'"));
        match (rows.column(name), value) {
            (Column::Setting(index), Value::Null) => rows.put_setting(source, (index, ""), is_kept, locate)?,
            (Column::Setting(index), Value::String(text)) => {
                rows.put_setting(source, (index, text), is_kept, locate)?
            }
            (Column::Setting(index), _) => rows.put_setting(source, (index, &value.to_string()), is_kept, locate)?,
            (Column::Measure(metric), _) if is_kept && !value.is_null() => rows
                .put_figure(metric, value.as_f64().ok_or_else(|| locate(ReadError::new("this is not a number")))?)
                .map_err(locate)?,
            (Column::Measure(_) | Column::Other, _) => {}
        }
    }
    if keys.is_empty() {
        keys.extend(row.keys().cloned());
    }
    if is_kept { rows.end_row(source.1, marked) } else { Ok(()) }
}

/// Reads JSON a row at a time, since a tree of a million rows would take gigabytes.
struct EachRow<'a>(&'a mut dyn FnMut(Map<String, Value>) -> ReadResult<()>);

impl<'de> DeserializeSeed<'de> for EachRow<'_> {
    type Value = ();

    fn deserialize<D: de::Deserializer<'de>>(self, json: D) -> Result<(), D::Error> {
        json.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for EachRow<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a sweep's rows")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<(), A::Error> {
        while let Some(name) = fields.next_key::<String>()? {
            match name.as_str() {
                "rows" => fields.next_value_seed(EachRow(self.0))?,
                _ => drop(fields.next_value::<IgnoredAny>()?),
            }
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        while let Some(row) = items.next_element()? {
            self.0(row).map_err(de::Error::custom)?;
        }
        Ok(())
    }
}
