//! The writers of one simulation. Each is a `write(&Run, &mut dyn Write)`.

pub(crate) mod answer;
pub(crate) mod causes;
pub mod csv;
mod first_order;
pub mod json;
pub mod kneron;
pub(crate) mod language;
pub(crate) mod likely;
mod partitions;
pub(crate) mod reported;
pub mod st;
pub mod table;
mod throughput;
pub mod trace;
pub mod tracks;

use npusim_hw::Profile;
use npusim_ir::Graph;
use npusim_ir::read::Document;
use npusim_sim::{Generation, Outcome};
use npusim_timing::Overflow;
use npusim_timing::precision_of;

use crate::layer::Layer;
use crate::number::{bytes, ms, share, significant};
use crate::provenance::{self, Settings};
use crate::text::{plural, shorten, shorten_node, some_of};

/// One simulation, with all that went into it.
#[derive(Clone, Copy)]
pub struct Run<'a> {
    /// The model's path or bundled name.
    pub model: &'a str,
    pub graph: &'a Graph,
    /// What else the reader found: format, facts, warnings and a vendor's figures. Its graph has been taken out.
    pub document: &'a Document,
    pub profile: &'a Profile,
    pub settings: &'a Settings,
    pub outcome: &'a Outcome,
}

impl<'a> Run<'a> {
    pub fn generation(&self) -> Option<&'a Generation> {
        self.outcome.generation.as_deref()
    }

    /// A language model's step after its prompt, as a run of its own.
    pub(crate) fn decode(&self) -> Option<Self> {
        self.generation().map(|Generation { graph, outcome, .. }| Self { graph, outcome, ..*self })
    }

    pub(crate) fn layer(&self, command: usize) -> Layer<'a> {
        Layer::of_command(self.graph, &self.outcome.program, &self.outcome.program.commands[command])
    }

    /// The options that repeat this run.
    pub(crate) fn arguments(&self) -> String {
        self.settings.arguments([self.profile])
    }

    /// The line that every format carries.
    pub(crate) fn made_by(&self) -> String {
        provenance::made_by(&self.source(), &self.arguments())
    }

    /// Everything to say beside this estimate: its likely range, and what that rests on.
    pub(crate) fn trust(&self) -> Vec<String> {
        let range = language::likely(self).into_iter().map(|range| format!("Likely {range}."));
        self.lower_bound().into_iter().chain(range).chain(self.grounds()).collect()
    }

    /// What the times leave out, if anything.
    pub fn uncounted(&self) -> Option<String> {
        let nodes = &self.outcome.summary.uncounted_nodes;
        let names: Vec<String> =
            nodes.iter().map(|node| format!("{} ({})", shorten_node(&node.name, 32), shorten(&node.op, 32))).collect();
        (!nodes.is_empty()).then(|| {
            format!("the arithmetic of {} is not counted: {}", plural(nodes.len(), "node"), some_of(&names, 3))
        })
    }

    pub(crate) fn lower_bound(&self) -> Option<String> {
        self.uncounted().map(|why| format!("A frame takes at least this long, since {why}."))
    }

    /// What follows a speed, for a model that the chip cannot hold.
    pub(crate) fn condition(&self) -> &'static str {
        if self.outcome.summary.fits { "" } else { ", if it fitted" }
    }

    /// The frame's time, as "at least" that where work is not counted.
    pub(crate) fn frame_time(&self) -> String {
        let summary = &self.outcome.summary;
        format!("{}{}", if summary.uncounted_nodes.is_empty() { "" } else { "at least " }, ms(summary.latency_ms))
    }

    pub(crate) fn frame_rate(&self) -> String {
        let summary = &self.outcome.summary;
        if summary.latency_ms == 0.0 {
            return "any frame rate".into();
        }
        format!(
            "{}{} FPS",
            if summary.uncounted_nodes.is_empty() { "" } else { "at most " },
            significant(summary.fps, 4)
        )
    }

    fn grounds(&self) -> Vec<String> {
        provenance::trust(self.profile).into_iter().chain(self.unpriced_type()).chain(self.one_item()).collect()
    }

    /// What to say wherever a batch's totals stand beside one item's mapping.
    pub(crate) fn one_item(&self) -> Option<String> {
        let items = Some(self.outcome.passes()).filter(|&passes| passes > 1)?;
        Some(format!(
            "The batch runs an item at a time: totals are of all {items}; buffers, transfers and timelines of one."
        ))
    }

    /// A warning where a CPU has no kernels for the type that it was asked to run.
    fn unpriced_type(&self) -> Option<String> {
        let (chip, dtype) = (self.profile.chip(), self.outcome.program.dtype);
        let (widest, _) = chip.host.kernels.last_key_value()?;
        (chip.array.is_none() && !chip.host.kernels.contains_key(&precision_of(dtype)))
            .then(|| format!("The profile has no {dtype} kernels, so this is timed as {widest}, which no case checks."))
    }

    /// The mode that loses the most multipliers to whole lanes on a resized engine, and how many.
    pub(crate) fn idle_macs(&self) -> Option<(&str, u64)> {
        self.profile.chip().engines().filter_map(|(_, engine)| engine.idle_macs()).max_by_key(|&(_, macs)| macs)
    }

    /// Each memory that is too small, and by how much.
    pub fn overflows(&self) -> String {
        let describe = |&Overflow { ref memory, needed_bytes, capacity_bytes }: &Overflow| {
            let [over, needed, capacity] =
                [needed_bytes.saturating_sub(capacity_bytes), needed_bytes, capacity_bytes].map(bytes);
            format!("{memory} overflows by {over} (needs {needed}, has {capacity})")
        };
        self.outcome.program.overflows.iter().map(describe).collect::<Vec<_>>().join("; ")
    }

    pub(crate) fn frame_share(&self, part_ms: f64) -> f64 {
        share(part_ms, self.outcome.summary.latency_ms)
    }

    /// The share of the frame in nodes that the accelerator leaves to its CPU.
    pub(crate) fn host_share(&self) -> f64 {
        self.frame_share(self.outcome.summary.time.host_ms)
    }

    /// The model, with the report that it stands in for.
    pub(crate) fn source(&self) -> String {
        match &self.settings.matched_report {
            Some(report) => format!("{} (matched to {report})", self.model),
            None => self.model.into(),
        }
    }
}
