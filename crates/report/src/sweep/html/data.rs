//! What the page's script draws. `web/data.d.ts` has the same shapes; they are no promise to other programs.

use std::collections::BTreeSet;

use npusim_sweep::{Measure, Setting};
use serde::Serialize;
use serde_json::{Value, json};

use crate::sweep::{CommandPart, SweepReport};

#[derive(Serialize)]
pub(super) struct SweepData<'a> {
    settings: Vec<SettingData<'a>>,
    measures: Vec<MeasureData>,
    objectives: Value,
    reasons: Vec<&'a str>,
    rows: Rows,
    command: Vec<CommandPart>,
}

#[derive(Serialize)]
struct SettingData<'a> {
    name: &'a str,
    is_workload: bool,
    levels: Vec<LevelData>,
    choices: Vec<u32>,
}

#[derive(Serialize)]
struct LevelData {
    text: String,
    number: Option<f64>,
    /// For each model that the level stands for, or once.
    words: Vec<String>,
}

#[derive(Serialize)]
struct MeasureData {
    name: &'static str,
    higher_is_better: bool,
    /// Single precision is more than the page shows, in half the text. NaN is written as null.
    values: Vec<f32>,
}

#[derive(Serialize)]
struct Rows {
    pareto: Vec<u8>,
    reason: Vec<u32>,
}

impl<'a> SweepData<'a> {
    /// Of these rows alone, and only the levels and reasons that they have.
    pub(super) fn new(report: &'a SweepReport, rows: &[usize]) -> Self {
        let results = &report.results;
        let (reasons, reason) = dictionary(rows.iter().map(|&row| results.reason(row).unwrap_or_default()));
        let objectives = results.objectives.iter();
        Self {
            settings: results.settings.iter().map(|setting| SettingData::new(report, setting, rows)).collect(),
            measures: results.measures.iter().map(|measure| MeasureData::new(measure, rows)).collect(),
            objectives: objectives.map(|goal| json!({"column": goal.column, "maximise": goal.maximise})).collect(),
            reasons,
            rows: Rows { pareto: rows.iter().map(|&row| results.pareto[row].into()).collect(), reason },
            command: report.command_parts(),
        }
    }
}

impl<'a> SettingData<'a> {
    fn new(report: &SweepReport, setting: &'a Setting, rows: &[usize]) -> Self {
        let (used, choices) = dictionary(rows.iter().map(|&row| setting.choices[row]));
        let level = |place: u32| {
            let level = &setting.levels[place as usize];
            LevelData {
                text: level.to_string(),
                number: level.number(),
                words: report.shell_words(&setting.name, level),
            }
        };
        let levels = used.into_iter().map(level).collect();
        Self { name: &setting.name, is_workload: setting.is_workload(), levels, choices }
    }
}

impl MeasureData {
    fn new(measure: &Measure, rows: &[usize]) -> Self {
        let values = rows.iter().map(|&row| measure.value(row).map_or(f32::NAN, |value| value as f32)).collect();
        Self { name: measure.metric.name(), higher_is_better: measure.metric.higher_is_better(), values }
    }
}

/// The distinct items in order, and each item's place among them.
fn dictionary<Item: Ord>(items: impl Iterator<Item = Item> + Clone) -> (Vec<Item>, Vec<u32>) {
    let distinct = Vec::from_iter(BTreeSet::from_iter(items.clone()));
    let places = items.map(|item| distinct.partition_point(|other| *other < item) as u32).collect();
    (distinct, places)
}
