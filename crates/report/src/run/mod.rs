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
use npusim_hw::Profile;
use npusim_ir::Graph;
use npusim_ir::read::Document;

use crate::provenance::{self, Settings};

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

    /// The model, with the report that it stands in for.
    pub fn source(&self) -> String {
        match &self.settings.matched_report {
            Some(report) => format!("{} (matched to {report})", self.model),
            None => self.model.into(),
        }
    }
}
