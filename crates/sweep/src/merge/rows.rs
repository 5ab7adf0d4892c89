//! The feasible rows of the files so far, under every column that any of them has.

use std::collections::BTreeMap;

use npusim_ir::read::{ReadError, ReadResult};

use crate::column::{Figures, Texts};
use crate::results::MISSES;
use crate::{ARGUMENTS, FEASIBLE, Level, MAX_POINTS, MODEL, Measure, Metric, PARETO, PROFILE, REASON, RECORD};
use crate::{Record, Results, Setting};

/// Columns of settings that hold names, whatever those look like.
const OF_NAMES: [&str; 3] = [ARGUMENTS, PROFILE, MODEL];
const MEND: &str = "mend that cell, or write the file again";

#[derive(Default)]
pub(super) struct Rows {
    settings: Vec<SettingColumn>,
    measures: BTreeMap<Metric, Figures>,
    /// Whether each was on the front of its own sweep.
    pub marked: Vec<bool>,
    /// All rows, feasible or not.
    pub read: usize,
    /// Those that a looser condition would bring back, had they figures.
    pub unsimulated: usize,
    /// Whether rows that missed their own sweep's constraints are to be judged again.
    has_new_bounds: bool,
}

#[derive(Default)]
struct SettingColumn {
    name: String,
    texts: Texts,
    has_number: bool,
    /// What to say of its first cell that is no number, should another be one.
    first_text: Option<ReadError>,
}

#[derive(Clone, Copy)]
pub(super) enum Column {
    Setting(usize),
    Measure(Metric),
    Other,
}

impl Rows {
    pub fn new(has_new_bounds: bool) -> Self {
        Self { has_new_bounds, ..Self::default() }
    }

    /// Counts a row, and tells whether it is to be kept.
    pub fn begin_row(&mut self, reason: &str, has_figures: bool) -> bool {
        let is_judged_again = self.has_new_bounds && reason.starts_with(MISSES);
        self.read += 1;
        self.unsimulated += usize::from(is_judged_again && !has_figures);
        reason.is_empty() || is_judged_again && has_figures
    }

    /// The column of that name. A new one is blank in the rows so far.
    pub fn column(&mut self, name: &str) -> Column {
        if let Ok(metric) = name.parse() {
            self.measures.entry(metric).or_default().fill_to(self.marked.len());
            return Column::Measure(metric);
        }
        if [FEASIBLE, PARETO, REASON, RECORD, ""].contains(&name) {
            return Column::Other;
        }
        Column::Setting(self.settings.iter().position(|known| known.name == name).unwrap_or_else(|| {
            let mut texts = Texts::default();
            self.marked.iter().for_each(|_| texts.push(""));
            self.settings.push(SettingColumn { name: name.into(), texts, ..SettingColumn::default() });
            self.settings.len() - 1
        }))
    }

    pub fn put_figure(&mut self, metric: Metric, value: f64) -> ReadResult<()> {
        self.measures.entry(metric).or_default().push(value);
        if value < 0.0 { Err(ReadError::new("no figure is below zero").remedy(MEND)) } else { Ok(()) }
    }

    /// Checks a setting's cell, and stores it if the row `is_kept`. A spoiled one would change the front in silence.
    /// `locate` gives an error the cell's place in the file.
    pub fn put_setting(
        &mut self,
        (file, record): (&str, &Record),
        (column, text): (usize, &str),
        is_kept: bool,
        locate: impl Fn(ReadError) -> ReadError,
    ) -> ReadResult<()> {
        let column = &mut self.settings[column];
        let refuse = |cause: String| locate(ReadError::new(cause).remedy(MEND));
        match text {
            "" if column.name == ARGUMENTS || record.blank_columns.contains(&column.name) => {}
            "" => return Err(refuse("this cell is empty".into())),
            _ if OF_NAMES.contains(&&*column.name) => {}
            _ if text.starts_with('#') => return Err(refuse(format!("'{text}' is a spreadsheet's error"))),
            _ if text.parse().is_ok_and(f64::is_finite) => column.has_number = true,
            _ => _ = column.first_text.get_or_insert_with(|| refuse(format!("'{text}' stands among numbers")).at(file)),
        }
        if is_kept {
            column.texts.push(text);
        }
        Ok(())
    }

    /// Ends a row that is kept, with a blank in each column that it did not fill.
    pub fn end_row(&mut self, record: &Record, marked: bool) -> ReadResult<()> {
        if let Column::Setting(options) = self.column(ARGUMENTS)
            && self.settings[options].texts.choices.len() == self.marked.len()
        {
            self.settings[options].texts.push(&record.arguments);
        }
        self.marked.push(marked);
        let rows = self.marked.len();
        if self.measures.get(&Metric::LatencyMs).is_none_or(|latencies| latencies.len() < rows) {
            return Err(ReadError::new("a row has neither a latency nor a reason"));
        }
        let lengths = self.settings.iter().map(|column| column.texts.choices.len());
        if lengths.chain(self.measures.values().map(Figures::len)).any(|length| length > rows) {
            return Err(ReadError::new("two columns have the same name").remedy("remove or rename one"));
        }
        if rows > MAX_POINTS {
            return Err(ReadError::new(format!("more than the limit of {MAX_POINTS} feasible rows in all"))
                .remedy("run the shards with --front-only, or merge a few at a time"));
        }
        self.measures.values_mut().for_each(|values| values.fill_to(rows));
        let short = self.settings.iter_mut().filter(|column| column.texts.choices.len() < rows);
        short.for_each(|column| column.texts.push(""));
        Ok(())
    }

    pub fn into_results(mut self) -> ReadResult<Results> {
        if let Some(error) = self.settings.iter_mut().filter(|it| it.has_number).find_map(|it| it.first_text.take()) {
            return Err(error);
        }
        self.column(Metric::LatencyMs.name());
        self.settings.sort_by_key(|column| OF_NAMES.iter().position(|&name| name == column.name));
        let setting = |SettingColumn { name, texts, .. }| {
            let is_name = OF_NAMES.contains(&&*name);
            let level = |text: &String| if is_name { Level::Text(text.as_str().into()) } else { Level::parse(text) };
            Setting { levels: texts.distinct.iter().map(level).collect(), choices: texts.choices, name }
        };
        let mut results = Results {
            settings: self.settings.into_iter().map(setting).collect(),
            measures: self.measures.into_iter().map(|(metric, values)| Measure { metric, values }).collect(),
            ..Results::default()
        };
        (0..results.measures[0].values.len()).for_each(|_| results.reasons.push(""));
        Ok(results)
    }
}
