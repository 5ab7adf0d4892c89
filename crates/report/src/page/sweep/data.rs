//! What the page's script draws. `web/data.d.ts` has the same shapes; they are no promise to other programs.

use std::collections::BTreeSet;

use npusim_sweep::{Measure, Setting};
use serde::Serialize;
use serde_json::{Value, json};

use super::bands::Bands;
use super::thin::Thinned;
use crate::sweep::{CommandPart, SweepReport};

#[derive(Serialize)]
pub(super) struct SweepData<'a> {
    settings: Vec<SettingData<'a>>,
    measures: Vec<MeasureData>,
    objectives: Value,
    reasons: Vec<&'a str>,
    rows: Rows,
    command: Vec<CommandPart>,
    lacks: Option<&'static str>,
}

#[derive(Serialize)]
struct SettingData<'a> {
    name: &'a str,
    is_workload: bool,
    /// In rising order.
    levels: Vec<LevelData>,
    bands: &'a [String],
    choices: Vec<u32>,
}

#[derive(Serialize)]
struct LevelData {
    text: String,
    number: Option<f64>,
    band: usize,
    /// For each model that the level stands for, or once.
    words: Vec<String>,
}

#[derive(Serialize)]
struct MeasureData {
    name: &'static str,
    higher_is_better: bool,
    has_bests: bool,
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
    pub(super) fn new(report: &'a SweepReport, bands: &'a [Bands], Thinned { rows, has_bests }: &Thinned) -> Self {
        let results = &report.results;
        let (reasons, reason) = dictionary(rows.iter().map(|&row| results.reason(row).unwrap_or_default()));
        let objectives = results.objectives.iter();
        Self {
            settings: results
                .settings
                .iter()
                .zip(bands)
                .map(|(it, bands)| SettingData::new(report, it, bands, rows))
                .collect(),
            measures: results
                .measures
                .iter()
                .zip(has_bests)
                .map(|(it, &has)| MeasureData::new(it, has, rows))
                .collect(),
            objectives: objectives.map(|goal| json!({"column": goal.column, "maximise": goal.maximise})).collect(),
            reasons,
            rows: Rows { pareto: rows.iter().map(|&row| results.pareto[row].into()).collect(), reason },
            command: report.command_parts(),
            lacks: (rows.len() < results.len())
                .then_some("some")
                .or((rows.len() < report.record.rows_judged).then_some("beaten")),
        }
    }
}

impl<'a> SettingData<'a> {
    fn new(report: &SweepReport, setting: &'a Setting, bands: &'a Bands, rows: &[usize]) -> Self {
        let (used, choices) =
            dictionary(rows.iter().map(|&row| setting.choices[row]).map(|it| (bands.ranks[it as usize], it)));
        let level = |(_, place): (u32, u32)| {
            let level = &setting.levels[place as usize];
            LevelData {
                text: level.to_string(),
                number: level.number(),
                band: bands.of(place),
                words: report.shell_words(&setting.name, level),
            }
        };
        let levels = used.into_iter().map(level).collect();
        Self { name: &setting.name, is_workload: setting.is_workload(), levels, bands: &bands.labels, choices }
    }
}

impl MeasureData {
    fn new(measure: &Measure, has_bests: bool, rows: &[usize]) -> Self {
        let values = rows.iter().map(|&row| measure.value(row).map_or(f32::NAN, |value| value as f32)).collect();
        Self { name: measure.metric.name(), higher_is_better: measure.metric.higher_is_better(), has_bests, values }
    }
}

/// The distinct items in order, and each item's place among them.
fn dictionary<Item: Ord>(items: impl Iterator<Item = Item> + Clone) -> (Vec<Item>, Vec<u32>) {
    let distinct = Vec::from_iter(BTreeSet::from_iter(items.clone()));
    let places = items.map(|item| distinct.partition_point(|other| *other < item) as u32).collect();
    (distinct, places)
}
