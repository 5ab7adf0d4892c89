//! What makes a design acceptable, and what makes one better than another.

use std::fmt;
use std::str::FromStr;

use super::Metric;
use super::axis::split_list;
use super::expression::Expression;

/// A column to minimise or maximise.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Objective {
    pub column: String,
    pub maximise: bool,
}

impl Objective {
    /// A metric in its natural direction. A varied key is a cost, so less is better.
    pub(super) fn natural(column: &str) -> Self {
        Self { column: column_name(column), maximise: column.trim().parse().is_ok_and(Metric::higher_is_better) }
    }

    /// What makes its value a cost, of which less is better.
    pub(super) fn sign(&self) -> f64 {
        if self.maximise { -1.0 } else { 1.0 }
    }
}

impl FromStr for Objective {
    type Err = String;

    /// `COLUMN`, `min:COLUMN` or `max:COLUMN`.
    fn from_str(text: &str) -> Result<Self, String> {
        let Some((direction, column)) = text.split_once(':') else { return Ok(Self::natural(text)) };
        match direction.trim().to_lowercase().as_str() {
            direction @ ("min" | "max") => Ok(Self { column: column_name(column), maximise: direction == "max" }),
            _ => Err(format!("'{text}' is not COLUMN, min:COLUMN or max:COLUMN")),
        }
    }
}

impl fmt::Display for Objective {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", if self.maximise { "max" } else { "min" }, self.column)
    }
}

/// A condition on a row, such as `fps>=30`.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Constraint(pub(super) Expression);

impl Constraint {
    /// Those of a list with commas between them.
    pub fn parse_list(text: &str) -> Result<Vec<Self>, String> {
        split_list(text).map(str::parse).collect()
    }

    /// Whether it names a column.
    pub fn uses(&self, column: &str) -> bool {
        self.0.names.iter().any(|name| column_name(&name.text) == column)
    }
}

impl FromStr for Constraint {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        // Without quotes, a shell takes `>=30` for a file to write to.
        let unquoted = || format!("'{text}' compares nothing; write it in quotes, such as 'fps>=30'");
        Some(Expression::parse(text, &[])?).filter(Expression::is_condition).map(Self).ok_or_else(unquoted)
    }
}

impl TryFrom<String> for Constraint {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Constraint> for String {
    fn from(constraint: Constraint) -> Self {
        constraint.0.text
    }
}

impl fmt::Display for Constraint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.as_bound() {
            Some((column, relation, bound)) => write!(f, "{}{relation}{bound}", column_name(column)),
            None => self.0.text.fmt(f),
        }
    }
}

/// A metric's own spelling, whatever the letter case; any other name as typed.
fn column_name(text: &str) -> String {
    text.trim().parse().map_or(text.trim(), |metric: Metric| metric.name()).into()
}
