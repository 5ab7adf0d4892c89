//! All that lies behind an [`Estimate`], and what is read from that on demand.

use std::fmt;
use std::io::{self, Write};
use std::sync::Arc;

use npusim_explain::Baseline;
use npusim_report::{Run, run};
use npusim_sim::Outcome;

use super::graph::Loaded;
use crate::{Error, ErrorKind, Estimate, Explanation, Format, Graph, Profile, Report};

#[derive(Clone)]
pub(crate) struct Simulation {
    graph: Graph,
    profile: Profile,
    pub outcome: Arc<Outcome>,
}

// An estimate is its figures, whatever they were made from.
impl PartialEq for Simulation {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl fmt::Debug for Simulation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} on {}", self.graph.name(), self.profile.name())
    }
}

impl Simulation {
    pub fn run(graph: &Graph, profile: &Profile) -> Result<Self, Error> {
        graph.partitions_on(profile)?;
        let failed =
            |cause| Error::new(ErrorKind::Schedule, format!("{} on {}: {cause}", graph.name(), profile.name()));
        let outcome = npusim_sim::simulate(&graph.0.graph, &profile.0, &graph.0.options).map_err(failed)?;
        Ok(Self { graph: graph.clone(), profile: profile.clone(), outcome: Arc::new(outcome) })
    }

    /// What the writers take.
    pub fn as_run(&self) -> Run<'_> {
        let Loaded { graph, document, settings, .. } = &*self.graph.0;
        Run { model: self.graph.name(), graph, document, profile: &self.profile.0, settings, outcome: &self.outcome }
    }

    /// Reads the model's file again, for `work` to try alternatives on.
    pub fn with_baseline<T>(&self, work: impl FnOnce(Baseline<'_>) -> T) -> Result<T, Error> {
        let Loaded { model, graph, options, .. } = &*self.graph.0;
        Ok(work(Baseline { model: &model.open()?, graph, profile: &self.profile.0, options, outcome: &self.outcome }))
    }
}

/// A first-order figure, with its parts.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Breakdown {
    /// The sum of the parts.
    pub total: f64,
    /// `[low, high]`, with every part at one end of its doubt.
    pub range: [f64; 2],
    /// Such as `arithmetic` and `memory.sram`, the largest first.
    pub parts: Vec<(String, f64)>,
}

impl Breakdown {
    fn of(figure: &npusim_sim::Breakdown) -> Self {
        Self { total: figure.total, range: figure.range, parts: figure.parts() }
    }
}

/// A stretch of the timeline.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Interval {
    /// An engine, a route between memories, or set-up.
    pub track: String,
    /// Its place among [`Estimate::commands`].
    pub command: usize,
    /// From the start of the frame.
    pub start_us: f64,
    /// From the start of the frame.
    pub end_us: f64,
    /// The part of it that is not spent waiting.
    pub busy_us: f64,
}

impl Estimate {
    /// What the figures must be read with, beyond [`Graph::warnings`].
    pub fn warnings(&self) -> Vec<String> {
        let Simulation { graph, profile, .. } = &self.simulation;
        let uncounted = self.simulation.as_run().uncounted();
        let uncounted = uncounted.map(|why| format!("{} takes at least this long, since {why}", graph.name()));
        graph.partitions_on(profile).ok().flatten().into_iter().chain(uncounted).collect()
    }

    /// [`Estimate::energy_mj`] by part.
    pub fn energy_by_part(&self) -> Option<Breakdown> {
        self.simulation.outcome.summary.first_order.energy_mj.as_ref().map(Breakdown::of)
    }

    /// [`Estimate::area_mm2`] by part.
    pub fn area_by_part(&self) -> Option<Breakdown> {
        self.simulation.outcome.summary.first_order.area_mm2.as_ref().map(Breakdown::of)
    }

    /// When each engine and link works, track by track. A long loop's tiles come several to an interval, and a batch
    /// that runs an item at a time has its first item's.
    pub fn timeline(&self) -> Vec<Interval> {
        let public = |run::tracks::Interval { track, command, span, busy_us }| Interval {
            track,
            command,
            start_us: span.start_us,
            end_us: span.end_us,
            busy_us,
        };
        run::tracks::intervals(&self.simulation.as_run()).into_iter().map(public).collect()
    }

    /// Simulates changes to the model and to the chip, to find what would make it faster.
    pub fn explain(&self) -> Result<Explanation, Error> {
        Ok(Explanation::new(self.simulation.clone(), self.simulation.with_baseline(npusim_explain::explain)?))
    }
}

/// As `npusim run` writes it, in any format.
impl Report for Estimate {
    fn write(&self, format: Format, out: &mut dyn Write) -> io::Result<()> {
        let run = &self.simulation.as_run();
        match format {
            Format::Table => run::table::write(run, out),
            Format::Json => run::json::write(run, out),
            Format::Csv => run::csv::write(run, out),
            Format::Kneron => run::kneron::write(run, out),
            Format::St => run::st::write(run, out),
            Format::Html => self.explain().map_err(io::Error::other)?.write(format, out),
            Format::Trace => run::trace::write(run, out),
        }
    }
}
