//! Hardware profiles: parsing, `extends`, overrides and validation. Knows nothing of graphs.
//!
//! An internal crate: the stable interface is the `npusim` crate.

// A key's unit is written `[MHz]`, which is no link.
#![allow(rustdoc::broken_intra_doc_links)]

mod about;
mod chip;
mod error;
mod hierarchy;
mod idle;
mod ini;
mod keys;
mod layer;
mod prices;
mod profile;
mod rates;
mod retired;
mod scalesim;
mod technology;
#[cfg(test)]
mod tests;
mod tree;
mod validate;
mod vela;

pub use about::{About, Basis, Evidence, EvidenceKind, FORMAT_VERSION, Origin, Vendor};
pub use chip::*;
pub use error::ProfileError;
pub use hierarchy::{Hierarchy, Link, LinkSet, MAX_LINKS, MAX_MEMORIES, Memory, MemoryId, Route};
pub use keys::{KeyInfo, json_schema};
pub use layer::{MAX_EXTENDS_DEPTH, MAX_PROFILE_BYTES, bundled_names, unalias};
pub use prices::{Price, Prices};
pub use profile::{Profile, Variant};
pub use rates::{LinkPace, Pace, Planning, RateKey, Rates};
pub use retired::{RETIRED_KEYS, RetiredKey};
pub use serde_json::Value;
pub use tree::{parse_setting, parse_value};
