//! The writers of one simulation. Each is a `write(&Run, &mut dyn Write)`.

pub mod csv;
pub mod html;
pub mod json;
pub mod kneron;
mod partitions;
pub(crate) mod reported;
pub mod st;
pub mod table;
pub mod trace;

use npusim_explore::Outcome;
use npusim_hw::{Basis, Profile};
use npusim_ir::Graph;
use npusim_ir::read::Document;

use crate::number::{percent, share};
use crate::provenance::{self, Settings};

const NOTABLE_HOST_SHARE: f64 = 0.05;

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

impl Run<'_> {
    /// The options that repeat this run.
    pub fn arguments(&self) -> String {
        self.settings.arguments([self.profile])
    }

    /// The line that every format carries.
    pub fn made_by(&self) -> String {
        provenance::made_by(&self.source(), &self.arguments())
    }

    /// Everything to say beside this estimate: [`provenance::trust`], and how much of it no evidence covers.
    pub fn trust(&self) -> Vec<String> {
        provenance::trust(self.profile).into_iter().chain(self.unvalidated_host()).collect()
    }

    /// The share of the frame in nodes that the accelerator leaves to its CPU.
    pub(crate) fn host_share(&self) -> f64 {
        share(self.outcome.summary.time.host_ms, self.outcome.summary.latency_ms)
    }

    /// A warning where the host takes much of the time, and none of its costs was fitted to the evidence.
    pub(crate) fn unvalidated_host(&self) -> Option<String> {
        let about = self.profile.about();
        let fitted = about.origin.iter().any(|(key, origin)| key.starts_with("host.") && origin.basis == Basis::Fitted);
        (about.evidence.is_some() && !fitted && self.host_share() >= NOTABLE_HOST_SHARE).then(|| {
            format!(
                "The error does not cover the {} of the time on the CPU, whose costs are assumed.",
                percent(self.host_share())
            )
        })
    }

    /// The model, with the report that it stands in for.
    pub fn source(&self) -> String {
        match &self.settings.matched_report {
            Some(report) => format!("{} (matched to {report})", self.model),
            None => self.model.into(),
        }
    }
}
