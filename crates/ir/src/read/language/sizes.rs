//! A model's settings under the names that `transformers` gives them, whichever file they come from.

use serde_json::{Map, Value};

use crate::limits::MAX_ELEMENTS;
use crate::read::{ReadError, ReadResult};

/// Keys that some architectures spell otherwise.
const ALIASES: [(&str, &str); 8] = [
    ("hidden_size", "n_embd"),
    ("intermediate_size", "n_inner"),
    ("num_hidden_layers", "n_layer"),
    ("num_attention_heads", "n_head"),
    ("max_position_embeddings", "n_positions"),
    ("hidden_act", "activation_function"),
    ("num_experts", "num_local_experts"),
    ("sliding_window_pattern", "_sliding_window_pattern"),
];

pub(super) struct Sizes<'a> {
    pub given: &'a Map<String, Value>,
    pub defaults: Value,
}

impl Sizes<'_> {
    /// What the file says, with the key as it spells it.
    pub fn own<'k>(&self, key: &'k str) -> Option<(&'k str, &Value)> {
        let alias = ALIASES.iter().find(|(name, _)| *name == key).map(|&(_, alias)| alias);
        [key].into_iter().chain(alias).find_map(|key| Some((key, self.given.get(key)?)))
    }

    /// A `null` in the file overrides a default. `expected` describes what `read` takes.
    pub fn get<'s, T>(
        &'s self,
        key: &str,
        expected: &str,
        read: impl Fn(&'s Value) -> Option<T>,
    ) -> ReadResult<Option<T>> {
        let (key, value) = self.own(key).unwrap_or((key, &self.defaults[key]));
        let wrong = || {
            let shown: String = value.to_string().chars().take(40).collect();
            ReadError::new(format!("it is {shown}")).remedy(format!("give {expected}")).at(format_args!("'{key}'"))
        };
        if value.is_null() { Ok(None) } else { read(value).map(Some).ok_or_else(wrong) }
    }

    pub fn size(&self, key: &str) -> ReadResult<Option<u64>> {
        let whole = |value: &Value| value.as_f64().filter(|size| size.fract() == 0.0).map(|size| size as u64);
        let expected = format!("a whole number from 1 to {MAX_ELEMENTS}");
        self.get(key, &expected, |value| whole(value).filter(|size| (1..=MAX_ELEMENTS).contains(size)))
    }

    pub fn require(&self, key: &str) -> ReadResult<u64> {
        self.size(key)?.ok_or_else(|| ReadError::new(format!("'{key}' has no value")).remedy("give a whole number"))
    }

    pub fn flag(&self, key: &str) -> ReadResult<bool> {
        Ok(self.get(key, "true or false", Value::as_bool)?.unwrap_or(false))
    }

    pub fn word(&self, key: &str) -> ReadResult<Option<&str>> {
        self.get(key, "a word in quotes", Value::as_str)
    }
}
