//! The rows of a sweep, or of several merged.

mod csv;
mod json;
pub(crate) mod table;

use std::io::{self, Write};
use std::ops::Range;

use npusim_platform::parallel::prelude::*;
use npusim_sim::FIRST_ORDER;
use npusim_sweep::{ARGUMENTS, Level, MODEL, Metric, PROFILE, Record, Results, Target};

pub use self::csv::write_csv;
pub use self::json::write_json;
pub use self::table::write_table;
use crate::number::count;
use crate::text::shell_word;

const OF_PROMPT: &str = "A language model's tokens a second are those just after its prompt. Its latency, utilisation, \
    traffic and energy are of the pass over that prompt.";

/// Results with what a reader must know of them.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct SweepReport {
    pub results: Results,
    pub record: Record,
}

impl SweepReport {
    /// Of a sweep that has just run. `record` has what was known before.
    pub fn new(results: Results, mut record: Record) -> Self {
        let at_least =
            |model| format!("{model} takes at least these times, since some of its arithmetic is not counted.");
        let of_prompt = results.measure(Metric::FirstTokenMs).map(|_| OF_PROMPT.into());
        let searched = results.searched.map(|designs| {
            let designs = u64::try_from(designs).map_or_else(|_| format!("{:.1e}", designs as f64), count);
            format!("A search chose these designs among {designs}, so one that it did not try may beat them.")
        });
        record.notes.splice(..0, results.incomplete.iter().map(at_least).chain(searched).chain(of_prompt));
        (record.rows_judged, record.interrupted, record.idle) =
            (results.len(), results.interrupted, results.idle.clone());
        Self { results, record }
    }

    /// What must be said beside the figures.
    pub fn notes(&self) -> Vec<String> {
        let Record { idle, notes, .. } = &self.record;
        let first_order = self.results.measures.iter().any(|measure| measure.metric.is_first_order());
        let partial = self.record.missing_shards().into_iter().map(|why| format!("This is part of a sweep: {why}."));
        partial.chain(idle.iter().chain(notes).cloned()).chain(first_order.then(|| FIRST_ORDER.into())).collect()
    }

    /// The commands that repeat a row: one for each of its models.
    fn commands(&self, row: usize) -> Vec<String> {
        let words = |part: &CommandPart, model: usize| match part {
            CommandPart::Shared(words) => words.clone(),
            CommandPart::Setting(index) => {
                let setting = &self.results.settings[*index];
                let mut each = self.shell_words(&setting.name, setting.level(row));
                each.swap_remove(model.min(each.len() - 1))
            }
        };
        let models = self.results.setting(MODEL).map_or(1, |models| self.shell_words(MODEL, models.level(row)).len());
        let command = |model| {
            let words = self.command_parts().into_iter().map(|part| words(&part, model));
            words.filter(|words| !words.is_empty()).collect::<Vec<_>>().join(" ")
        };
        (0..models).map(command).collect()
    }

    /// What gives a setting this level in a `run` command. A level that aggregates models has words for each.
    pub(crate) fn shell_words(&self, key: &str, level: &Level) -> Vec<String> {
        let with_own = |name: &str| {
            let words = shell_words(key, &Level::Text(name.into()));
            self.record.own_arguments.get(name).map_or(words.clone(), |own| format!("{words} {own}"))
        };
        match self.record.aggregates.get(&level.to_string()).filter(|models| key == MODEL && !models.is_empty()) {
            Some(models) => models.iter().map(|model| with_own(model)).collect(),
            None if [MODEL, PROFILE].contains(&key) => vec![with_own(&level.to_string())],
            None => vec![shell_words(key, level)],
        }
    }

    pub(crate) fn command_parts(&self) -> Vec<CommandPart> {
        let settings = &self.results.settings;
        let place = |name: &str| settings.iter().position(|setting| setting.name == name).map(CommandPart::Setting);
        let named = |name: &str| {
            place(name)
                .unwrap_or_else(|| CommandPart::Shared(shell_words(name, &Level::Text(name.to_uppercase().into()))))
        };
        let [program, shared] = ["npusim run", &self.record.arguments].map(|words| CommandPart::Shared(words.into()));
        let varied =
            (0..settings.len()).filter(|&index| ![ARGUMENTS, MODEL, PROFILE].contains(&&*settings[index].name));
        let fixed = [program, named(MODEL), named(PROFILE), place(ARGUMENTS).unwrap_or(shared)];
        fixed.into_iter().chain(varied.map(CommandPart::Setting)).collect()
    }
}

/// A piece of the command that repeats a row.
#[derive(serde::Serialize)]
#[serde(untagged)]
pub(crate) enum CommandPart {
    Shared(String),
    /// The [`shell_words`] of the setting at this place.
    Setting(usize),
}

/// What gives a setting this level in a `run` command; nothing for a blank.
fn shell_words(key: &str, level: &Level) -> String {
    let (flag, value) = match Target::of(key) {
        _ if level.is_blank() || key == ARGUMENTS => return level.to_string(),
        _ if key == MODEL => return shell_word(&level.to_string()).into(),
        _ if key == PROFILE => ("--profile", level.to_string()),
        Target::Input => ("--input-shape", level.to_string()),
        Target::Dim(name) => ("--dim", format!("{name}={level}")),
        Target::Dtype => ("--dtype", level.to_string()),
        Target::WeightDtype => ("--weight-dtype", level.to_string()),
        Target::KvDtype => ("--kv-dtype", level.to_string()),
        Target::PromptTokens => ("--prompt-tokens", level.to_string()),
        Target::NewTokens => ("--new-tokens", level.to_string()),
        Target::Batch => ("--batch", level.to_string()),
        Target::Hardware => ("--set", format!("{key}={level}")),
    };
    format!("{flag} {}", shell_word(&value))
}

/// Writes rows in order, spelled by all threads: for a sweep over rates, that costs as much as simulating them.
fn write_rows(
    out: &mut dyn Write,
    rows: usize,
    spell: impl Fn(Range<usize>) -> io::Result<Vec<u8>> + Sync,
) -> io::Result<()> {
    const PIECE_ROWS: usize = 256;
    const BATCH_ROWS: usize = 64 * PIECE_ROWS;
    let spell_batch = |first: usize| -> io::Result<Vec<Vec<u8>>> {
        let starts = (first..rows.min(first + BATCH_ROWS)).into_par_iter().step_by(PIECE_ROWS);
        starts.map(|start| spell(start..rows.min(start + PIECE_ROWS))).collect()
    };
    let mut next = spell_batch(0);
    for batch in (0..rows).step_by(BATCH_ROWS) {
        let pieces = std::mem::replace(&mut next, Ok(Vec::new()))?;
        // The other threads spell the next batch while this one writes.
        npusim_platform::parallel::in_place_scope(|scope| {
            scope.spawn(|_| next = spell_batch(batch + BATCH_ROWS));
            pieces.iter().try_for_each(|piece| out.write_all(piece))
        })?;
    }
    Ok(())
}
