//! What the files say of their sweeps, and what keeps them from being the whole of one.

use std::collections::{BTreeMap, HashSet};

use crate::record::Part;
use crate::{ARGUMENTS, Aggregate, MODEL, Record, Results};

/// Files that one warning names.
const FILES_SHOWN: usize = 3;

/// One file, apart from its rows.
pub(super) struct Account<'a> {
    pub name: &'a str,
    /// Several where files were joined; none in a CSV file that has no record.
    pub records: Vec<Record>,
    pub rows: usize,
    /// Of its text, which tells a repeat among files that do not record their sweep.
    pub hash: u64,
}

impl Account<'_> {
    fn is_unrecorded(&self) -> bool {
        self.records.iter().all(|record| record.parts.is_empty())
    }

    fn total(&self, count: fn(&Record) -> usize) -> usize {
        self.records.iter().map(count).fold(0, usize::saturating_add)
    }

    /// Its parts; or without a record, its text as a sweep of its own.
    fn parts(&self) -> Vec<Part> {
        let unrecorded = self.is_unrecorded().then(|| Part { sweep: self.hash.to_string(), shard: None });
        self.records.iter().flat_map(|record| record.parts.clone()).chain(unrecorded).collect()
    }
}

/// Also takes the column of options out of the results, if all rows have the same.
pub(super) fn joint_record(accounts: &[Account<'_>], results: &mut Results) -> Record {
    let records: Vec<&Record> = accounts.iter().flat_map(|account| &account.records).collect();
    let in_any = |list: fn(&Record) -> &Vec<String>| {
        let mut seen = HashSet::new();
        records.iter().flat_map(|record| list(record)).filter(|text| seen.insert(*text)).cloned().collect::<Vec<_>>()
    };
    let in_all = |list: fn(&Record) -> &Vec<String>| {
        in_any(list).into_iter().filter(|text| records.iter().all(|record| list(record).contains(text))).collect()
    };
    let mut aggregates: BTreeMap<_, _> = records.iter().flat_map(|record| record.aggregates.clone()).collect();
    if accounts.iter().any(Account::is_unrecorded) {
        let labels = results.setting(MODEL).into_iter().flat_map(|models| &models.levels).map(ToString::to_string);
        for (models, label) in labels.filter_map(|label| Some((Aggregate::models_of(&label)?, label))) {
            aggregates.entry(label).or_insert(models);
        }
    }
    let shared = results.settings.iter().position(|setting| setting.name == ARGUMENTS && setting.levels.len() <= 1);
    let arguments = shared.and_then(|column| results.settings.remove(column).levels.pop());
    let distinct =
        accounts.iter().enumerate().filter(|&(place, _)| repeats(accounts, place).is_none()).map(|(_, it)| it);
    Record {
        parts: records.iter().flat_map(|record| record.parts.clone()).collect(),
        arguments: arguments.map(|words| words.to_string()).unwrap_or_default(),
        own_arguments: records.iter().flat_map(|record| record.own_arguments.clone()).collect(),
        links: in_all(|record| &record.links),
        constraints: in_all(|record| &record.constraints),
        aggregates,
        interrupted: records.iter().any(|record| record.interrupted),
        rows_judged: distinct
            .map(|account| account.rows.max(account.total(|it| it.rows_judged)))
            .fold(0, usize::saturating_add),
        notes: in_any(|record| &record.notes),
        idle: in_all(|record| &record.idle),
        ..Record::default()
    }
}

/// What the file at this place has that another has too, and that other file. A shard repeats its whole sweep.
fn repeats<'a>(accounts: &'a [Account<'_>], place: usize) -> Option<(String, &'a str)> {
    let own = accounts[place].parts();
    let twice = own.iter().enumerate().find(|(at, part)| own[..*at].contains(part)).map(|(_, part)| (part, place));
    let in_other = |(at, other): (usize, &Account<'_>)| {
        let covers = |theirs: &Part, part: &Part| {
            theirs.sweep == part.sweep && if theirs.shard == part.shard { at < place } else { theirs.shard.is_none() }
        };
        let theirs = || other.records.iter().flat_map(|record| &record.parts);
        let is_same_text = at < place && other.hash == accounts[place].hash;
        own.iter().find(|part| is_same_text || theirs().any(|theirs| covers(theirs, part))).map(|part| (part, at))
    };
    let (part, at) = twice.or_else(|| accounts.iter().enumerate().find_map(in_other))?;
    Some((part.shard.map_or("the shard or sweep".into(), |shard| format!("shard {shard}")), accounts[at].name))
}

/// Why these files may not be the whole of one study.
pub(super) fn doubts(accounts: &[Account<'_>], record: &Record) -> Vec<String> {
    const PARTIAL: &str = "so this is the front of a part of the sweep";
    let mut warnings: Vec<String> =
        record.missing_shards().iter().map(|missing| format!("{missing}, {PARTIAL}")).collect();
    for (place, account) in accounts.iter().enumerate() {
        let name = account.name;
        let repeated = repeats(accounts, place);
        warnings.extend(
            repeated.map(|(part, other)| format!("{name} repeats {part} that is in {other}; its rows count once")),
        );
        if account.records.iter().any(|record| record.interrupted) {
            warnings.push(format!("{name} is from a sweep that was interrupted, {PARTIAL}"));
        }
        let written = account.total(|record| record.rows_written);
        if account.rows < written {
            warnings
                .push(format!("{name} has {} of the {written} rows that were written to it, {PARTIAL}", account.rows));
        }
    }
    warnings.extend(
        some_files(accounts.iter().filter(|account| account.is_unrecorded()))
            .map(|files| format!("there is no record of the sweep in {files}, so a missing shard would go unnoticed")),
    );
    let mut options = accounts.iter().flat_map(|it| it.records.iter().map(|record| (it.name, &record.arguments)));
    if let Some((first, own)) = options.next()
        && let Some((second, other)) = options.find(|(_, other)| *other != own)
    {
        warnings.push(format!(
            "these sweeps had different options, '{own}' in {first} and '{other}' in {second}, and their rows compete \
             as if alike\n  help: give what differs to --vary, which makes it a column"
        ));
    }
    warnings
}

/// The names of the first few; `None` if there are none.
pub(super) fn some_files<'a>(accounts: impl Iterator<Item = &'a Account<'a>>) -> Option<String> {
    let names: Vec<&str> = accounts.map(|account| account.name).collect();
    let shown = names[..names.len().min(FILES_SHOWN)].join(", ");
    match names.len() {
        0 => None,
        1..=FILES_SHOWN => Some(shown),
        count => Some(format!("{shown} and {} more", count - FILES_SHOWN)),
    }
}
