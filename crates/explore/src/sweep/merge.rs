//! One front from the CSV or JSON of several sweeps.

use std::collections::{BTreeMap, HashSet};
use std::fmt;

use npusim_ir::read::table::{Header, Table};
use npusim_ir::read::{ReadError, ReadResult, Source};
use serde::de::{self, DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

use super::results::{MISSES, Texts};
use super::{Constraint, FEASIBLE, Level, MAX_POINTS, MODEL, Measure, Metric, Objective, PARETO, PROFILE, REASON};
use super::{Results, Setting};
use crate::cell::unguarded;
use crate::{Error, JSON_SCHEMA};

/// Room for [`MAX_POINTS`] rows.
const MAX_FILE_BYTES: u64 = 4 << 30;

#[derive(Clone, Debug)]
pub struct Merged {
    /// The front alone.
    pub results: Results,
    pub rows_read: usize,
    /// Whether default objectives put a row on the front that its own sweep left off, which then had other ones.
    pub objectives_differ: bool,
    /// The options that all of a file's rows shared, for each file that states them: JSON does, and CSV does not.
    pub arguments: Vec<String>,
}

/// Without `objectives`, those that the JSON files state, or else the default. Any `constraints` replace the sweeps' own.
pub fn merge(files: &[Source], objectives: Vec<Objective>, constraints: Vec<Constraint>) -> Result<Merged, Error> {
    let mut rows = Rows { has_new_bounds: !constraints.is_empty(), ..Rows::default() };
    for file in files {
        let text = file.text_within(MAX_FILE_BYTES)?;
        let read = if text.trim_start().starts_with('{') { rows.read_json(&text) } else { rows.read_csv(&text) };
        read.map_err(|error| error.at(&file.name))?;
    }
    let is_default = objectives.is_empty();
    if is_default && rows.stated_objectives.iter().any(|stated| *stated != rows.stated_objectives[0]) {
        return Err(Error::Request("these sweeps had different objectives\n  help: choose with --objective".into()));
    }
    let objectives = if is_default { rows.stated_objectives.pop().unwrap_or_default() } else { objectives };
    let (rows_read, marked) = (rows.read, std::mem::take(&mut rows.marked));
    let arguments = std::mem::take(&mut rows.stated_arguments);
    let mut results = rows.into_results();
    results.settings.iter().try_for_each(check_one_kind)?;
    let is_whole = |measure: &&Measure| !measure.values.iter().any(|value| value.is_nan());
    let complete: Vec<Metric> = results.measures.iter().filter(is_whole).map(|measure| measure.metric).collect();
    let unconstrained = constraints.is_empty();
    results.aim(objectives, constraints, |metric| complete.contains(&metric))?;
    results.judge();
    let objectives_differ = is_default && unconstrained && results.front().any(|row| !marked[row]);
    results.keep(&distinct_front(&results));
    Ok(Merged { results, rows_read, objectives_differ, arguments })
}

/// One spoiled cell would take its key out of the default objectives, and so change the front in silence.
fn check_one_kind(Setting { name, levels, .. }: &Setting) -> Result<(), Error> {
    let text = levels.iter().find(|level| matches!(level, Level::Text(text) if !text.is_empty()));
    match text.filter(|_| levels.iter().any(|level| level.number().is_some())) {
        Some(text) => {
            Err(Error::Request(format!("column '{name}' has '{text}' among its numbers\n  help: mend that cell")))
        }
        None => Ok(()),
    }
}

/// The front without the repeats that overlapping sweeps bring.
fn distinct_front(results: &Results) -> Vec<usize> {
    let identity = |row: usize| {
        let choices = results.settings.iter().map(|setting| u64::from(setting.choices[row]));
        choices.chain(results.measures.iter().map(|measure| measure.values[row].to_bits())).collect::<Vec<_>>()
    };
    let mut seen = HashSet::new();
    results.front().filter(|&row| seen.insert(identity(row))).collect()
}

/// The feasible rows so far, under every column that any file has.
#[derive(Default)]
struct Rows {
    settings: Vec<(String, Texts)>,
    measures: BTreeMap<Metric, Vec<f64>>,
    /// Whether each was on the front of its own sweep.
    marked: Vec<bool>,
    read: usize,
    stated_objectives: Vec<Vec<Objective>>,
    stated_arguments: Vec<String>,
    /// Whether rows that missed their own sweep's constraints are to be judged again.
    has_new_bounds: bool,
}

#[derive(Clone, Copy)]
enum Column {
    Setting(usize),
    Measure(Metric),
    Other,
}

impl Rows {
    fn admits(&self, reason: &str) -> bool {
        reason.is_empty() || self.has_new_bounds && reason.starts_with(MISSES)
    }

    fn read_csv(&mut self, text: &str) -> ReadResult<()> {
        let is_sweep = |header: &Header| [Metric::LatencyMs.name(), PARETO].iter().all(|n| header.column(n).is_some());
        let table = Table::find(text, is_sweep).ok_or_else(not_a_sweep)?;
        let header = table.header();
        let known = Metric::all().map(Metric::name).chain([PROFILE, MODEL, FEASIBLE, PARETO, REASON]);
        let known: BTreeMap<usize, &str> = known.filter_map(|name| Some((header.column(name)?, name))).collect();
        let names = header.names().iter().enumerate().map(|(at, name)| known.get(&at).copied().unwrap_or(name));
        let columns: Vec<Column> = names.map(|name| self.column(name)).collect();
        let (pareto, reason) = (header.column(PARETO).unwrap_or_default(), header.column(REASON));
        let pareto_name = &header.names()[pareto];
        // Shards that were joined with `cat` repeat the header.
        for row in table.rows().filter(|row| row.text(pareto) != pareto_name) {
            let marked = row.text(pareto).to_lowercase().parse().map_err(|_| {
                row.locate(pareto, ReadError::new("this must be true or false").remedy("is the file cut short?"))
            })?;
            self.read += 1;
            if reason.is_some_and(|reason| !self.admits(row.text(reason))) {
                continue;
            }
            for (at, &column) in columns.iter().enumerate().filter(|&(at, _)| !row.text(at).is_empty()) {
                match column {
                    Column::Measure(metric) => self.measures.entry(metric).or_default().push(row.number(at)?),
                    Column::Setting(index) => {
                        // A spreadsheet may have respelled a number.
                        let respelled = row.text(at).contains([',', '.']).then(|| row.number(at).ok()).flatten();
                        self.settings[index]
                            .1
                            .push(&respelled.map_or(unguarded(row.text(at)).into(), |n| n.to_string()));
                    }
                    Column::Other => {}
                }
            }
            self.end_row(marked).map_err(|error| error.at(format_args!("row {}", row.line)))?;
        }
        Ok(())
    }

    fn read_json(&mut self, text: &str) -> ReadResult<()> {
        let mut json = serde_json::Deserializer::from_str(text);
        let has_rows = Part::Document(self).deserialize(&mut json).and_then(|has_rows| json.end().map(|()| has_rows));
        if has_rows.map_err(ReadError::new)? { Ok(()) } else { Err(not_a_sweep()) }
    }

    fn add_json_row(&mut self, row: &Map<String, Value>) -> ReadResult<()> {
        let marked = row.get(PARETO).and_then(Value::as_bool).ok_or_else(not_a_sweep)?;
        self.read += 1;
        let is_feasible =
            row.get(REASON).is_none_or(|reason| reason.is_null() || reason.as_str().is_some_and(|it| self.admits(it)));
        for (name, value) in row {
            match (self.column(name), value) {
                _ if !is_feasible => {}
                (Column::Other, _) | (_, Value::Null) => {}
                (Column::Setting(index), Value::String(text)) => self.settings[index].1.push(text),
                (Column::Setting(index), _) => self.settings[index].1.push(&value.to_string()),
                (Column::Measure(metric), _) => {
                    let number = value.as_f64().ok_or_else(|| ReadError::new(format!("{name} is not a number")))?;
                    self.measures.entry(metric).or_default().push(number);
                }
            }
        }
        if is_feasible { self.end_row(marked) } else { Ok(()) }
    }

    /// The column of that name. A new one is blank in the rows so far.
    fn column(&mut self, name: &str) -> Column {
        if let Ok(metric) = name.parse() {
            self.measures.entry(metric).or_insert_with(|| vec![f64::NAN; self.marked.len()]);
            return Column::Measure(metric);
        }
        if [FEASIBLE, PARETO, REASON, ""].contains(&name) {
            return Column::Other;
        }
        Column::Setting(self.settings.iter().position(|(known, _)| known == name).unwrap_or_else(|| {
            let mut texts = Texts::default();
            self.marked.iter().for_each(|_| texts.push(""));
            self.settings.push((name.into(), texts));
            self.settings.len() - 1
        }))
    }

    /// Leaves a blank in each column that the row did not fill.
    fn end_row(&mut self, marked: bool) -> ReadResult<()> {
        self.marked.push(marked);
        let rows = self.marked.len();
        if self.measures.get(&Metric::LatencyMs).is_none_or(|latencies| latencies.len() < rows) {
            return Err(ReadError::new("a row has neither a latency nor a reason"));
        }
        let lengths = self.settings.iter().map(|(_, texts)| texts.choices.len());
        if lengths.chain(self.measures.values().map(Vec::len)).any(|length| length > rows) {
            return Err(ReadError::new("two columns have the same name").remedy("remove or rename one"));
        }
        if rows > MAX_POINTS {
            return Err(ReadError::new(format!("more than the limit of {MAX_POINTS} feasible rows in all"))
                .remedy("run the shards with --front-only, or merge a few at a time"));
        }
        self.measures.values_mut().for_each(|values| values.resize(rows, f64::NAN));
        self.settings.iter_mut().filter(|(_, texts)| texts.choices.len() < rows).for_each(|(_, texts)| texts.push(""));
        Ok(())
    }

    fn into_results(mut self) -> Results {
        self.column(Metric::LatencyMs.name());
        self.settings.sort_by_key(|(name, _)| [PROFILE, MODEL].iter().position(|fixed| fixed == name));
        let setting = |(name, texts): (String, Texts)| {
            let is_name = name == PROFILE || name == MODEL;
            let level = |text: &String| if is_name { Level::Text(text.as_str().into()) } else { Level::parse(text) };
            Setting { levels: texts.distinct.iter().map(level).collect(), choices: texts.choices, name }
        };
        let mut results = Results {
            settings: self.settings.into_iter().map(setting).collect(),
            measures: self.measures.into_iter().map(|(metric, values)| Measure { metric, values }).collect(),
            ..Results::default()
        };
        (0..results.measures[0].values.len()).for_each(|_| results.reasons.push(""));
        results
    }
}

fn not_a_sweep() -> ReadError {
    ReadError::new("this is not the result of a sweep: it has no rows with `latency_ms` and `pareto`")
        .remedy("give what `npusim sweep` writes with --format csv or json")
}

/// Reads JSON a row at a time, since a tree of a million rows would take gigabytes. It tells whether it found rows.
enum Part<'a> {
    Document(&'a mut Rows),
    Rows(&'a mut Rows),
}

impl<'de> DeserializeSeed<'de> for Part<'_> {
    type Value = bool;

    fn deserialize<D: de::Deserializer<'de>>(self, json: D) -> Result<bool, D::Error> {
        match self {
            Self::Document(_) => json.deserialize_map(self),
            Self::Rows(_) => json.deserialize_seq(self),
        }
    }
}

impl<'de> Visitor<'de> for Part<'_> {
    type Value = bool;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a sweep's rows")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<bool, A::Error> {
        let (Self::Document(rows) | Self::Rows(rows)) = self;
        let mut has_rows = false;
        while let Some(name) = fields.next_key::<String>()? {
            match name.as_str() {
                "rows" => has_rows = fields.next_value_seed(Part::Rows(rows))?,
                "objectives" => {
                    let stated = fields.next_value::<Vec<String>>()?.iter().map(|text| text.parse()).collect();
                    rows.stated_objectives.push(Result::map_err(stated, de::Error::custom::<String>)?);
                }
                "arguments" => rows.stated_arguments.push(fields.next_value()?),
                "schema" => {
                    if fields.next_value::<u64>()? != JSON_SCHEMA {
                        return Err(de::Error::custom(format!("this npusim reads only schema {JSON_SCHEMA}")));
                    }
                }
                _ => drop(fields.next_value::<IgnoredAny>()?),
            }
        }
        Ok(has_rows)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<bool, A::Error> {
        let (Self::Document(rows) | Self::Rows(rows)) = self;
        while let Some(row) = items.next_element()? {
            rows.add_json_row(&row).map_err(de::Error::custom)?;
        }
        Ok(true)
    }
}
