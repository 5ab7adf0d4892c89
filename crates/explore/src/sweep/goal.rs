//! What makes a design acceptable, and what makes one better than another.

use std::fmt;
use std::str::FromStr;

use super::{Level, Metric};

/// A column to minimise or maximise.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Objective {
    pub column: String,
    pub maximise: bool,
}

impl Objective {
    /// A metric in its natural direction. A varied key is a cost, so less is better.
    pub(super) fn natural(column: &str) -> Self {
        Self { column: column_name(column), maximise: column.trim().parse().is_ok_and(Metric::higher_is_better) }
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

/// A bound on a column, such as `fps>=30`.
#[derive(Clone, Debug, PartialEq)]
pub struct Constraint {
    pub column: String,
    relation: &'static str,
    bound: f64,
}

/// The longer first, so that `>=` is not read as `>`.
const RELATIONS: [&str; 7] = [">=", "<=", "==", "!=", ">", "<", "="];

impl Constraint {
    pub(super) fn holds(&self, value: f64) -> bool {
        value.partial_cmp(&self.bound).is_some_and(|order| match self.relation {
            ">=" => order.is_ge(),
            "<=" => order.is_le(),
            ">" => order.is_gt(),
            "<" => order.is_lt(),
            "!=" => order.is_ne(),
            _ => order.is_eq(),
        })
    }
}

impl FromStr for Constraint {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let read = |relation| {
            let (column, bound) = text.split_once(relation)?;
            Some(Self { column: column_name(column), relation, bound: Level::parse(bound).number()? })
        };
        RELATIONS.into_iter().find_map(read).ok_or_else(|| {
            format!("'{text}' is not one column compared with a number; write it in quotes, such as 'fps>=30'")
        })
    }
}

impl fmt::Display for Constraint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}{}", self.column, self.relation, self.bound)
    }
}

/// A metric's own spelling, whatever the letter case; any other name as typed.
fn column_name(text: &str) -> String {
    text.trim().parse().map_or(text.trim(), |metric: Metric| metric.name()).into()
}
