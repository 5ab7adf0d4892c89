//! The half of a profile that describes it: its name, its parent, where its values come from and how far they hold.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::Display;

/// The profile format that this release writes, and the newest that it reads.
pub const FORMAT_VERSION: u64 = 1;
pub const MAX_EXTENDS_DEPTH: usize = 16;

/// The top-level keys of [`About`]; all others are hardware.
pub(crate) const ABOUT_KEYS: [&str; 9] =
    ["format", "extends", "remove", "name", "description", "vendor", "usual", "evidence", "origin"];

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct About {
    /// Version of the profile format. Unset, 1.
    pub format: Option<u64>,
    /// A bundled profile, or a path from this file, whose values this one starts from.
    pub extends: Option<String>,
    /// Dotted keys or tables of the parent to leave out.
    pub remove: Vec<String>,
    /// The name that reports show. Unset, the file's.
    pub name: String,
    /// One line on what the chip is.
    pub description: String,
    /// Whose way of counting and naming the reports follow.
    pub vendor: Option<Vendor>,
    /// Whether a bundled profile is the usual part of its product line, which `run` shows when given no chip. It is not
    /// inherited.
    pub usual: bool,
    /// What the profile was validated against. Hardware changed after this table makes a result an extrapolation.
    pub evidence: Option<Evidence>,
    /// Where values come from, by dotted key. An entry for a table covers its keys.
    pub origin: BTreeMap<String, Origin>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Vendor {
    Kneron,
    St,
    Amd,
    Arm,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Evidence {
    /// What produced the reference figures.
    pub kind: EvidenceKind,
    /// Which figures, in a few words.
    pub source: String,
    /// How many. [cases]
    pub cases: u64,
    /// The families of networks that they fall into. Means weigh these equally. Unset, each case is one. [families]
    pub families: Option<u64>,
    /// Mean error on those cases, to which the profile was fitted. [%]
    pub mean_error_pct: f64,
    /// Worst error on those cases. [%]
    pub worst_error_pct: f64,
    /// Mean error on each family when fitted to the others. Unset where there are too few. [%]
    pub leave_one_out_pct: Option<f64>,
    /// Mean error on networks that were first looked at after the mechanisms were chosen, and were then in no fit. [%]
    pub unseen_error_pct: Option<f64>,
    /// How far the likely range reaches above the estimate, for a network like the cases. Unset, 1.6 times the mean
    /// error on those unseen or left out. [%]
    pub likely_pct: Option<f64>,
    /// The same for the time in spills, which adds to it. Unset, 10.5. [%]
    pub likely_spill_pct: Option<f64>,
    /// The kinds of work that take 5% or more of some case's time. Time in any other widens the range. Unset, all but
    /// the host's and attention.
    pub exercised: Option<Vec<String>>,
    /// A warning to show with every estimate.
    pub caveat: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum EvidenceKind {
    Board,
    Evaluator,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Origin {
    /// How well the value is known. `calibrate` fits the values marked `fitted`.
    pub basis: Basis,
    /// The source or the reasoning.
    #[serde(default)]
    pub from: String,
    /// The `[lowest, highest]` plausible value. A fitted value needs one.
    pub range: Option<[f64; 2]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Basis {
    Documented,
    Inferred,
    Fitted,
    Assumed,
}
