//! One front from the CSV or JSON of several sweeps, and what keeps it from being the front of the whole.

mod accounts;
mod read;
mod rows;

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use npusim_ir::read::Source;
use npusim_sim::Error;

use super::objectives::Trade;
use super::{Constraint, Objective, Record, Results};
use accounts::{Account, doubts, joint_record, some_files};
use rows::Rows;

/// Room for the most rows that a sweep has.
const MAX_FILE_BYTES: u64 = 4 << 30;

#[derive(Clone, Debug)]
pub struct Merged {
    /// The front alone.
    pub results: Results,
    pub record: Record,
    pub warnings: Vec<String>,
}

/// Without `objectives`, those that the files state, or else the default. Any `constraints` replace the sweeps' own.
pub fn merge(files: &[Source], objectives: Vec<Objective>, constraints: Vec<Constraint>) -> Result<Merged, Error> {
    let mut rows = Rows::new(!constraints.is_empty());
    let mut accounts = Vec::new();
    for file in files {
        let text =
            file.text_within(MAX_FILE_BYTES, "write the sweep with --front-only, or in several --shard parts")?;
        let (before, mut hasher) = (rows.read, DefaultHasher::new());
        let records = read::file(&file.name, &text, &mut rows).map_err(|error| error.at(&file.name))?;
        text.hash(&mut hasher);
        accounts.push(Account { name: &file.name, records, rows: rows.read - before, hash: hasher.finish() });
    }
    let records = || accounts.iter().flat_map(|account| &account.records);
    let stated = if objectives.is_empty() { stated_objectives(records())? } else { Vec::new() };
    let is_default = objectives.is_empty() && constraints.is_empty();
    let (marked, unsimulated) = (std::mem::take(&mut rows.marked), rows.unsimulated);
    let mut results = rows.into_results()?;
    let complete = results.measures.iter().filter(|it| it.values.is_whole()).map(|it| it.metric).collect();
    let trade = Trade { complete, prices_all: false, overlaps: false };
    let mut record = joint_record(&accounts, &mut results);
    record.join_parts();
    let has_own_bounds = constraints.is_empty();
    results.aim(if objectives.is_empty() { stated } else { objectives }, constraints, &[], &trade)?;
    results.judge();

    let mut warnings = doubts(&accounts, &record);
    let used: Vec<String> = results.objectives.iter().map(ToString::to_string).collect();
    if is_default && results.front().any(|row| !marked[row]) {
        warnings.push(format!(
            "these rows were marked by other objectives than the {} used now\n  help: repeat the sweep's --objective",
            used.join(",")
        ));
    }
    if unsimulated > 0 {
        warnings.push(format!(
            "{unsimulated} rows missed a condition on their settings and were never simulated, so no --where brings them back"
        ));
    }
    if has_own_bounds && records().any(|it| it.constraints != record.constraints) {
        let help = "give --where, which holds all rows to the same";
        warnings.push(format!("these sweeps had different conditions, and each row met only its own\n  help: {help}"));
    }
    let was_cut = |account: &Account<'_>| account.records.iter().any(|it| it.rows_written < it.rows_judged);
    let is_judged_anew = !has_own_bounds || records().any(|it| it.objectives != used);
    warnings.extend(some_files(accounts.iter().filter(|it| is_judged_anew && was_cut(it))).map(|files| {
        format!(
            "only the front of the sweep's own goals is in {files}, so rows that would be on this front may be missing"
        )
    }));
    if has_own_bounds {
        // The rows that missed these were left out as they were read.
        results.constraints = record.constraints.iter().flat_map(|text| text.parse()).collect();
    }
    results.keep(&distinct_front(&results));
    Ok(Merged { results, record, warnings })
}

fn stated_objectives<'a>(records: impl Iterator<Item = &'a Record>) -> Result<Vec<Objective>, Error> {
    let mut stated = records.map(|record| &record.objectives).filter(|objectives| !objectives.is_empty());
    let Some(first) = stated.next() else { return Ok(Vec::new()) };
    if stated.any(|other| other != first) {
        return Err(Error::Request("these sweeps had different objectives\n  help: choose with --objective".into()));
    }
    first.iter().map(|text| text.parse().map_err(Error::Request)).collect()
}

/// The front without the repeats that overlapping sweeps bring.
fn distinct_front(results: &Results) -> Vec<usize> {
    let identity = |row: usize| {
        let choices = results.settings.iter().map(|setting| u64::from(setting.choices[row]));
        choices.chain(results.measures.iter().map(|measure| measure.values.get(row).to_bits())).collect::<Vec<_>>()
    };
    let mut seen = HashSet::new();
    results.front().filter(|&row| seen.insert(identity(row))).collect()
}
