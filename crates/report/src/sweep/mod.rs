//! The rows of a sweep, or of several merged.

mod csv;
mod html;
mod json;
mod table;

use std::io::{self, Write};
use std::ops::Range;

use npusim_explore::FIRST_ORDER;
use npusim_explore::sweep::{Level, MODEL, Metric, PROFILE, Results, Target};
use rayon::prelude::*;

pub use self::csv::write_csv;
pub use self::html::write_html;
pub use self::json::write_json;
pub use self::table::write_table;
use crate::text::shell_word;

const OF_PROMPT: &str = "A language model's tokens a second are those just after its prompt. Its latency, utilisation, \
    traffic and energy are of the pass over that prompt.";

/// Results with what a reader must know of them.
#[derive(Clone, Debug, Default)]
pub struct SweepReport {
    pub results: Results,
    /// The `--set` and model options that all rows share, as typed in a shell. Not known for merged results.
    pub shared_arguments: String,
    /// The models behind rows that aggregate several; otherwise empty.
    pub aggregated_models: Vec<String>,
    /// The rows that were judged, of which `results` may have kept only the front.
    pub rows_judged: usize,
    /// Whether the sweep was stopped before its last row.
    pub interrupted: bool,
    /// How far to trust the profiles.
    pub trust: Vec<String>,
}

impl SweepReport {
    /// What must be said beside the figures.
    pub fn notes(&self) -> Vec<String> {
        let first_order = self.results.measures.iter().any(|measure| measure.metric.is_first_order());
        let at_least =
            |model| format!("{model} takes at least these times, since some of its arithmetic is not counted.");
        let incomplete = self.results.incomplete.iter().map(at_least);
        let of_prompt = self.results.measure(Metric::FirstTokenMs).map(|_| OF_PROMPT.into());
        incomplete
            .chain(of_prompt)
            .chain(self.trust.iter().cloned())
            .chain(first_order.then(|| FIRST_ORDER.into()))
            .collect()
    }

    /// The command that repeats a row; for an aggregate, that of its first model.
    fn command(&self, row: usize) -> String {
        let words = self.command_parts().into_iter().map(|part| match part {
            CommandPart::Shared(words) => words,
            CommandPart::Setting(index) => {
                let setting = &self.results.settings[index];
                shell_words(&setting.name, setting.level(row))
            }
        });
        words.filter(|words| !words.is_empty()).collect::<Vec<_>>().join(" ")
    }

    fn command_parts(&self) -> Vec<CommandPart> {
        let settings = &self.results.settings;
        let named = |name: &str| match settings.iter().position(|setting| setting.name == name) {
            Some(index) => CommandPart::Setting(index),
            None => CommandPart::Shared(shell_words(name, &Level::Text(name.to_uppercase().into()))),
        };
        let aggregated = self.aggregated_models.first().map(|model| CommandPart::Shared(shell_word(model).into()));
        let model = aggregated.unwrap_or_else(|| named(MODEL));
        let [program, shared] = ["npusim run", &self.shared_arguments].map(|words| CommandPart::Shared(words.into()));
        let varied = (0..settings.len()).filter(|&index| ![MODEL, PROFILE].contains(&&*settings[index].name));
        [program, model, named(PROFILE), shared].into_iter().chain(varied.map(CommandPart::Setting)).collect()
    }
}

/// A piece of the command that repeats a row.
#[derive(serde::Serialize)]
#[serde(untagged)]
enum CommandPart {
    Shared(String),
    /// The [`shell_words`] of the setting at this place.
    Setting(usize),
}

/// What gives a setting this level in a `run` command; nothing for a blank.
fn shell_words(key: &str, level: &Level) -> String {
    let (flag, value) = match Target::of(key) {
        _ if *level == Level::Text("".into()) => return String::new(),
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
        rayon::in_place_scope(|scope| {
            scope.spawn(|_| next = spell_batch(batch + BATCH_ROWS));
            pieces.iter().try_for_each(|piece| out.write_all(piece))
        })?;
    }
    Ok(())
}
