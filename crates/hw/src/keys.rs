//! Every key with its meaning and unit, taken from the types, and where its value comes from.

use serde_json::Value;

use crate::schema::{description, schema_of};
use crate::settable::with_defaults;
use crate::technology::TECHNOLOGY;
use crate::{Chip, Origin, Prices, Profile, retired, tree};

/// One hardware key.
#[derive(Clone, Debug, PartialEq)]
pub struct KeyInfo {
    pub key: String,
    /// Null where an optional value is unset.
    pub value: Value,
    /// Empty for names, flags and lists of names.
    pub unit: String,
    pub meaning: String,
    /// The profile or option that set it; `None` for a default.
    pub set_by: Option<String>,
    pub origin: Option<Origin>,
}

impl Profile {
    /// Every key of this chip, defaults included, and then the retired keys that the profile sets.
    pub fn keys(&self) -> Vec<KeyInfo> {
        let (schema, translated) = (schema_of::<Chip>(), self.translated());
        let prices = Prices::of(self.chip()).filter(|_| self.chip().is_priced());
        let describe = |(key, value): (String, &Value)| {
            let (meaning, unit) = KeyInfo::split_unit(description(&schema, &key));
            let (set_by, origin) = self.provenance(&key);
            let value = tree::get(&translated, &key).unwrap_or(value).clone();
            let listed = prices.as_ref().filter(|_| value.is_null()).and_then(|it| it.in_force(self.chip(), &key));
            let (value, set_by, origin) = match listed {
                Some(price) => {
                    let origin = TECHNOLOGY.origin.iter().find(|(table, _)| tree::is_within(&key, table));
                    let rounded = tree::parse_value(&format!("{price:.3e}"));
                    (rounded, Some("technology"), origin.map(|(_, origin)| origin))
                }
                None => (value, set_by, origin),
            };
            KeyInfo { value, unit, meaning, set_by: set_by.map(Into::into), origin: origin.cloned(), key }
        };
        let (current, written) = (with_defaults(self.chip()), self.values());
        let retired = written.into_iter().filter(|(key, _)| retired::is_retired(key));
        tree::leaves(&current).into_iter().chain(retired).map(describe).collect()
    }
}

impl KeyInfo {
    /// Parts a schema description into its meaning, on one line, and its unit.
    pub fn split_unit(description: &str) -> (String, String) {
        let line = description.replace('\n', " ");
        match line.strip_suffix(']').and_then(|rest| rest.rsplit_once(" [")) {
            Some((meaning, unit)) => (meaning.into(), unit.into()),
            None => (line, String::new()),
        }
    }
}
