//! A sweep as CSV: the varied keys, the profile and model, the figures, the verdict, and in the first row the record.

use std::io::{self, Write};

use npusim_sweep::{FEASIBLE, Level, PARETO, REASON, RECORD};

use super::{SweepReport, write_rows};
use crate::json::write_compact;
use crate::text::csv_cell;

pub fn write_csv(report: &SweepReport, out: &mut dyn Write) -> io::Result<()> {
    let results = &report.results;
    let settings = results.settings.iter().map(|setting| setting.name.as_str());
    let metrics = results.measures.iter().map(|measure| measure.metric.name() as &str);
    let mut header = csv::Writer::from_writer(Vec::new());
    header.write_record(
        settings.chain(metrics).chain([FEASIBLE, PARETO, REASON, RECORD]).map(|n| csv_cell(n).into_owned()),
    )?;
    out.write_all(&finish(header)?)?;

    let mut record = Vec::new();
    write_compact(&mut record, &report.record.beside(results))?;
    write_rows(out, results.len(), |rows| {
        let mut csv = csv::Writer::from_writer(Vec::new());
        // Most columns repeat the row above, and spelling a number is slow.
        let mut above = vec![(None, Vec::new()); results.settings.len() + results.measures.len()];
        for row in rows {
            let mut above = above.iter_mut();
            let mut number = |csv: &mut csv::Writer<_>, value: Option<f64>| {
                let (bits, digits) = above.next().expect("there is one for each column");
                if std::mem::replace(bits, value.map(f64::to_bits)) != *bits {
                    digits.clear();
                    value.into_iter().try_for_each(|value| spell(value, digits))?;
                }
                csv.write_field(digits)
            };
            for setting in &results.settings {
                match setting.level(row) {
                    Level::Number(value) => number(&mut csv, Some(*value))?,
                    Level::Text(text) => csv.write_field(&*csv_cell(text))?,
                }
            }
            results.measures.iter().try_for_each(|measure| number(&mut csv, measure.value(row)))?;
            let (reason, word) = (results.reason(row), |flag| if flag { "true" } else { "false" });
            let verdict = [word(reason.is_none()), word(results.pareto[row]), &csv_cell(reason.unwrap_or(""))];
            csv.write_record(verdict.map(str::as_bytes).into_iter().chain([if row == 0 { &record[..] } else { b"" }]))?;
        }
        finish(csv)
    })
}

/// As `Display` does, in a third of the time where no exponent would be needed.
fn spell(value: f64, digits: &mut Vec<u8>) -> io::Result<()> {
    if !(1e-4..1e15).contains(&value) {
        return write!(digits, "{value}");
    }
    digits.write_all(zmij::Buffer::new().format_finite(value).trim_end_matches(".0").as_bytes())
}

fn finish(csv: csv::Writer<Vec<u8>>) -> io::Result<Vec<u8>> {
    csv.into_inner().map_err(csv::IntoInnerError::into_error)
}

#[cfg(test)]
mod tests {
    #[test]
    fn numbers_are_spelled_as_by_display() {
        for value in [0.0, -1.5, 1e-7, 1e-4, 0.1 + 0.2, 10.0, 100.01, 671.7, 999_999_999_999_999.0, 1e21] {
            let mut digits = Vec::new();
            super::spell(value, &mut digits).unwrap();
            assert_eq!(digits, value.to_string().as_bytes());
        }
    }
}
