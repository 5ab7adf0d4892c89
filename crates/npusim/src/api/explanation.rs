use std::io::{self, Write};

use npusim_explain::Prediction;
use npusim_report::explain::{json, sentences, table};

use super::simulation::Simulation;
use crate::{Format, Report};

/// Why a model takes its time on a chip, and what would help.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Explanation {
    /// The answer, in a few sentences.
    pub headline: Vec<String>,
    /// Changes to the model, the best first.
    pub model_changes: Vec<Finding>,
    /// What doubling each resource of the chip buys, the best first.
    pub upgrades: Vec<Finding>,
    simulation: Simulation,
    all: npusim_explain::Explanation,
}

/// One alternative, as it was simulated.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Finding {
    /// The change, or the resource that is doubled.
    pub title: String,
    /// The command's options that repeat it, where there are any.
    pub arguments: Option<String>,
    /// With the change.
    pub latency_ms: f64,
    /// The frame rate with the change, over that without.
    pub speedup: f64,
}

impl Explanation {
    pub(crate) fn new(simulation: Simulation, all: npusim_explain::Explanation) -> Self {
        let finding = |title, arguments, &Prediction { latency_ms, speedup, .. }| Finding {
            title,
            arguments,
            latency_ms,
            speedup,
        };
        let changes = all
            .changes
            .iter()
            .map(|it| finding(sentences::change_title(it), sentences::change_options(it), &it.prediction));
        let upgrades = all.upgrades.iter().map(|it| {
            finding(sentences::resource(it).into(), Some(sentences::set_options(&it.settings)), &it.prediction)
        });
        let headline = sentences::headline(&simulation.as_run(), &all);
        Self { headline, model_changes: changes.collect(), upgrades: upgrades.collect(), simulation, all }
    }
}

/// As `npusim explain` writes it: a table, or JSON. As HTML, it is the run's page.
impl Report for Explanation {
    fn write(&self, format: Format, out: &mut dyn Write) -> io::Result<()> {
        let run = &self.simulation.as_run();
        match format {
            Format::Table => table::write(run, &self.all, out),
            Format::Json => json::write(run, &self.all, out),
            Format::Html => npusim_report::page::run::write(run, &self.all, out),
            _ => Err(format.unsupported("an explanation", "table, json or html")),
        }
    }
}
