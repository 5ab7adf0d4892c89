//! A sweep as JSON. A row has the names of the CSV's columns, and a line to itself.

use std::io::{self, Write};

use npusim_sweep::{FEASIBLE, Level, PARETO, REASON, Results};
use serde::ser::{Serialize, SerializeMap, Serializer};
use serde_json::json;

use super::{SweepReport, write_rows};
use crate::json::{stamped, write_compact};

pub fn write_json(report: &SweepReport, out: &mut dyn Write) -> io::Result<()> {
    let (results, record) = (&report.results, report.record.beside(&report.results));
    let head = stamped(json!({
        "arguments": record.arguments,
        "objectives": record.objectives,
        "where": record.constraints,
        "interrupted": record.interrupted,
        "notes": report.notes(),
        "record": record,
    }));
    writeln!(out, "{{")?;
    for (name, value) in head.as_object().into_iter().flatten() {
        write!(out, "  \"{name}\": ")?;
        write_compact(out, value)?;
        writeln!(out, ",")?;
    }
    write!(out, "  \"rows\": [")?;
    write_rows(out, results.len(), |rows| {
        let mut text = Vec::new();
        for row in rows {
            write!(text, "{}\n    ", if row == 0 { "" } else { "," })?;
            write_compact(&mut text, &Row(results, row))?;
        }
        Ok(text)
    })?;
    writeln!(out, "\n  ]\n}}")
}

struct Row<'a>(&'a Results, usize);

impl Serialize for Row<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self(results, row) = *self;
        let mut map = serializer.serialize_map(None)?;
        for setting in &results.settings {
            match setting.level(row) {
                Level::Text(text) => map.serialize_entry(&setting.name, text)?,
                number => map.serialize_entry(&setting.name, &number.value())?,
            }
        }
        for measure in &results.measures {
            map.serialize_entry(measure.metric.name(), &measure.value(row).map(|value| Level::Number(value).value()))?;
        }
        map.serialize_entry(FEASIBLE, &results.reason(row).is_none())?;
        map.serialize_entry(PARETO, &results.pareto[row])?;
        map.serialize_entry(REASON, &results.reason(row))?;
        map.end()
    }
}
