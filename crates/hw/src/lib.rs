//! Hardware profiles: parsing, `extends`, overrides and validation. Knows nothing of graphs.
//!
//! An internal crate: the stable interface is the `npusim` crate.

// A key's unit is written `[MHz]`, which is no link.
#![allow(rustdoc::broken_intra_doc_links, rustdoc::private_intra_doc_links)]

mod about;
mod bundled;
mod chip;
mod error;
mod idle;
mod ini;
mod keys;
mod layer;
mod prices;
mod profile;
mod rates;
mod retired;
mod scalesim;
mod schema;
mod settable;
mod technology;
#[cfg(test)]
mod tests;
mod tree;
mod validate;
mod vela;

pub use about::{About, Basis, Evidence, EvidenceKind, FORMAT_VERSION, MAX_EXTENDS_DEPTH, Origin, Vendor};
pub use bundled::{bundled_names, unalias};
pub use chip::*;
pub use error::ProfileError;
pub use keys::KeyInfo;
pub use layer::MAX_PROFILE_BYTES;
pub use prices::{Price, Prices};
pub use profile::{Profile, Variant};
pub use rates::{LinkPace, Pace, Planning, RateKey, Rates};
pub use retired::{RETIRED_KEYS, RetiredKey};
pub use schema::json_schema;
pub use serde_json::Value;
pub use tree::{parse_setting, parse_value};
pub use vela::split_name as split_vela_name;
