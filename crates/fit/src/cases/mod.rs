//! Cases files: measured or published times, one a row, for `validate` and `calibrate`.

mod args;
mod columns;
mod locate;
mod suite;

use std::collections::HashMap;
use std::hash::Hash;
use std::path::{Path, PathBuf};

use npusim_hw::EvidenceKind;
use npusim_ir::read::table::Table;
use npusim_ir::read::{ReadError, ReadResult, Source};
use npusim_sim::Metric;

use columns::{Columns, Field};
pub use suite::{Selection, Suite, Trial};

/// Rows in one cases file.
const MAX_CASES: usize = 10_000;

/// One row. Texts are empty where the file has no such column.
#[derive(Clone, Debug, PartialEq)]
pub struct Case {
    pub line: u64,
    pub profile: String,
    pub model: String,
    pub args: String,
    pub metric: Metric,
    pub reference_ms: f64,
    /// In lower case. Rows of one family count as one, and are left out of a fit together.
    pub family: String,
    /// A row that is not scored is context: shown, but neither counted nor fitted.
    pub scored: bool,
    pub kind: EvidenceKind,
    pub tool: String,
    pub source: String,
    /// Where the model's file can be had. Such a row is left out, not refused, while the file is absent.
    pub published: String,
}

/// A family's name, or the line of a row that names none.
pub(crate) type Family<'a> = Result<&'a str, u64>;

impl Case {
    pub(crate) fn family(&self) -> Family<'_> {
        if self.family.is_empty() { Err(self.line) } else { Ok(&self.family) }
    }
}

/// For each row, its share of its family.
pub(crate) fn family_weights<T: Eq + Hash>(families: impl Iterator<Item = T> + Clone) -> Vec<f64> {
    let mut sizes: HashMap<T, f64> = HashMap::new();
    families.clone().for_each(|family| *sizes.entry(family).or_default() += 1.0);
    families.map(|family| 1.0 / sizes[&family]).collect()
}

#[derive(Clone, Debug)]
pub struct Cases {
    /// The path, as messages show it.
    pub name: String,
    pub rows: Vec<Case>,
    pub warnings: Vec<String>,
    /// What paths in the rows start from.
    folder: PathBuf,
    columns: Columns,
}

impl Cases {
    /// The published figures that the bundled profiles are fitted to.
    pub fn published() -> Self {
        Self::parse("published cases", npusim_profiles::CASES).expect("the bundled cases are tested")
    }

    pub fn open(path: &Path) -> ReadResult<Self> {
        let source = Source::open(path)?;
        let cases = Self::parse(&source.name, &source.text("keep only the rows and columns that are cases")?)?;
        Ok(Self { folder: path.parent().unwrap_or(Path::new("")).into(), ..cases })
    }

    pub fn parse(name: &str, text: &str) -> ReadResult<Self> {
        Self::parse_rows(name, text).map_err(|error| error.at(name))
    }

    fn parse_rows(name: &str, text: &str) -> ReadResult<Self> {
        let table = Table::find(text, Columns::is_header).ok_or_else(|| Columns::no_header(text))?;
        let columns = Columns::of(table.header())?;
        let mut warnings = columns.ignored_options();
        let rows = table.rows().take(MAX_CASES + 1).map(|row| columns.case(&row, &mut warnings));
        let rows = rows.collect::<ReadResult<Vec<Case>>>()?;
        match rows.len() {
            0 => Err(ReadError::new("there are no cases below the header").remedy("add a row for each measured model")),
            1..=MAX_CASES => Ok(Self { name: name.into(), rows, warnings, folder: PathBuf::new(), columns }),
            _ => Err(ReadError::new(format!("there are more cases than the limit of {MAX_CASES}"))
                .remedy("give one row, the mean time, for each model")),
        }
    }

    /// The file's name without its folder, as a fitted profile's `[evidence]` records it.
    fn file_name(&self) -> String {
        Path::new(&self.name).file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    /// Gives a fault the place of one cell.
    fn fault(&self, case: &Case, field: Field, cause: impl std::fmt::Display) -> ReadError {
        let error = ReadError::new(cause);
        match self.columns.name(field) {
            Some(column) => error.at(format_args!("row {}, column '{column}'", case.line)),
            None => error.at(format_args!("row {}", case.line)),
        }
        .at(&self.name)
    }
}
