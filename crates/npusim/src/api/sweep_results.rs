use std::io::{self, Write};

use npusim_ir::read::Source;
use npusim_report::sweep::{SweepReport, write_csv, write_json, write_table};
use npusim_sweep::{Constraint, FEASIBLE, Level, Merged, Objective, PARETO, REASON, Record, Results, merge};

use crate::{Error, ErrorKind, Format, Report};

/// The rows of a sweep, by column.
#[derive(Clone, Debug)]
pub struct SweepResults {
    pub(crate) report: SweepReport,
    warnings: Vec<String>,
}

/// A value for each row.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Column {
    /// NaN in a row that has none.
    Numbers(Vec<f64>),
    /// The texts that occur, and each row's place among them.
    Texts(Vec<String>, Vec<u32>),
    /// Such as `feasible` and `pareto`.
    Flags(Vec<bool>),
}

impl SweepResults {
    pub(crate) fn new(mut results: Results, record: Record, front_only: bool) -> Self {
        let mut warnings = std::mem::take(&mut results.warnings);
        let mut report = SweepReport::new(results, record);
        let results = &mut report.results;
        if !results.is_empty() && results.front().next().is_none() {
            warnings.push(format!("no point is feasible; the first: {}", results.reason(0).unwrap_or_default()));
        }
        if front_only {
            results.keep(&Vec::from_iter(results.front()));
        }
        Self { report, warnings }
    }

    /// One front from several sweeps, as `npusim pareto` gives it. Each part is a name for messages, and the CSV or JSON
    /// of a sweep. Any `objectives` and `conditions` replace the sweeps' own.
    pub fn merge(parts: Vec<(String, Vec<u8>)>, objectives: &[&str], conditions: &[&str]) -> Result<Self, Error> {
        let files: Vec<Source> = parts.into_iter().map(|(name, content)| Source::from_bytes(name, content)).collect();
        let objectives = objectives.iter().map(|text| text.parse()).collect::<Result<_, String>>();
        let conditions = conditions.iter().map(|text| Constraint::parse_list(text)).collect::<Result<Vec<_>, _>>();
        Self::merge_files(&files, objectives.map_err(Error::request)?, conditions.map_err(Error::request)?.concat())
    }

    pub(crate) fn merge_files(
        files: &[Source],
        objectives: Vec<Objective>,
        conditions: Vec<Constraint>,
    ) -> Result<Self, Error> {
        let Merged { results, record, mut warnings } = merge(files, objectives, conditions).map_err(Error::of_work)?;
        warnings.extend(results.is_empty().then(|| "no row is feasible".into()));
        Ok(Self { report: SweepReport { results, record }, warnings })
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.report.results.len()
    }

    /// Whether there is no row.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Those of the CSV, but for its `record`.
    pub fn column_names(&self) -> Vec<&str> {
        let results = &self.report.results;
        let metrics = results.measures.iter().map(|measure| -> &str { measure.metric.name() });
        results
            .settings
            .iter()
            .map(|setting| setting.name.as_str())
            .chain(metrics)
            .chain([FEASIBLE, PARETO, REASON])
            .collect()
    }

    /// `None` if there is none of that name. A feasible row's `reason` is empty.
    pub fn column(&self, name: &str) -> Option<Column> {
        let (results, rows) = (&self.report.results, 0..self.len());
        if let Some(setting) = results.setting(name) {
            let flags: Option<Vec<bool>> = setting.levels.iter().map(|level| level.to_string().parse().ok()).collect();
            if let Some(flags) = flags.filter(|flags| !flags.is_empty()) {
                return Some(Column::Flags(setting.choices.iter().map(|&level| flags[level as usize]).collect()));
            }
            let is_numeric = setting.levels.iter().all(|level| level.number().is_some() || level.is_blank());
            return Some(match is_numeric {
                true => Column::Numbers(rows.map(|row| setting.level(row).number().unwrap_or(f64::NAN)).collect()),
                false => Column::Texts(setting.levels.iter().map(Level::to_string).collect(), setting.choices.clone()),
            });
        }
        Some(match name {
            FEASIBLE => Column::Flags(rows.map(|row| results.reason(row).is_none()).collect()),
            PARETO => Column::Flags(results.pareto.clone()),
            REASON => Column::Texts(results.reasons().0.into(), results.reasons().1.into()),
            _ => {
                let measure = results.measures.iter().find(|measure| measure.metric.name() == name)?;
                Column::Numbers(rows.map(|row| measure.value(row).unwrap_or(f64::NAN)).collect())
            }
        })
    }

    /// The rows on the front: each workload's together, and the best in the first objective first.
    pub fn front(&self) -> Vec<usize> {
        self.report.results.front_in_order()
    }

    /// Whether it was stopped before its last row.
    pub fn is_interrupted(&self) -> bool {
        self.report.record.interrupted
    }

    /// What must be said beside the figures, such as how far to trust them.
    pub fn notes(&self) -> Vec<String> {
        self.report.notes()
    }

    /// What the readers had to assume, and why a merged front may not be that of the whole.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// All of it in little room, for another process. Only this release of npusim need read it.
    pub fn snapshot(&self) -> Vec<u8> {
        postcard::to_stdvec(&(RELEASE, &self.report, &self.warnings)).expect("results are plain data")
    }

    /// From a [`SweepResults::snapshot`].
    pub fn restore(snapshot: &[u8]) -> Result<Self, Error> {
        match postcard::from_bytes(snapshot) {
            Ok((RELEASE, report, warnings)) => Ok(Self { report, warnings }),
            _ => Err(Error::new(
                ErrorKind::Read,
                "these are no results that this npusim saved\n  help: keep results as JSON or CSV",
            )),
        }
    }
}

const RELEASE: &str = env!("CARGO_PKG_VERSION");

/// As `npusim sweep` writes it: a table, CSV, JSON or HTML.
impl Report for SweepResults {
    fn write(&self, format: Format, out: &mut dyn Write) -> io::Result<()> {
        match format {
            Format::Table => write_table(&self.report, out),
            Format::Csv => write_csv(&self.report, out),
            Format::Json => write_json(&self.report, out),
            Format::Html => npusim_report::page::sweep::write(&self.report, &self.warnings, out),
            _ => Err(format.unsupported("a sweep", "table, csv, json or html")),
        }
    }
}
