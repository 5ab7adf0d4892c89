//! A profile as a tree of values under dotted keys: what `extends` merges and `--set` edits.

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use toml::de::DeValue;

use crate::error::{Fault, nearest};

/// Above any real clock, size or cost, and low enough that the product of two values fits 64 bits.
pub(crate) const MAX_NUMBER: f64 = 1e9;

/// A value as typed on the command line: TOML if it parses as that, else a bare word.
pub fn parse_value(text: &str) -> Value {
    let text = text.trim();
    match DeValue::parse(text) {
        Ok(value) => from_toml(value.into_inner()),
        Err(_) => text.parse::<f64>().map_or_else(|_| text.into(), number),
    }
}

/// `KEY=VALUE`, for [`crate::Profile::with`].
pub fn parse_setting(text: &str) -> Result<(String, Value), String> {
    match text.split_once('=').map(|(key, value)| (key.trim(), value.trim())) {
        Some((key, value)) if !key.is_empty() && !value.is_empty() => Ok((key.into(), parse_value(value))),
        _ => Err(format!("'{text}' is not KEY=VALUE, such as clock_mhz=500")),
    }
}

/// Whole numbers become integers, so that `512.0` is a valid size.
fn number(value: f64) -> Value {
    if value.fract() == 0.0 && value.abs() <= MAX_NUMBER {
        (value as i64).into()
    } else if value.is_finite() {
        value.into()
    } else {
        value.to_string().into()
    }
}

pub(crate) fn from_toml(value: DeValue<'_>) -> Value {
    match value {
        DeValue::String(text) => text.into(),
        // One past 64 bits is past `MAX_NUMBER` too, and is refused as that.
        DeValue::Integer(integer) => i64::from_str_radix(integer.as_str(), integer.radix()).unwrap_or(i64::MAX).into(),
        DeValue::Float(float) => float.as_str().parse().map_or_else(|_| float.as_str().into(), number),
        DeValue::Boolean(flag) => flag.into(),
        DeValue::Datetime(date) => date.to_string().into(),
        DeValue::Array(items) => items.into_iter().map(|item| from_toml(item.into_inner())).collect(),
        DeValue::Table(table) => {
            let mut map = Map::with_capacity(table.len());
            map.extend(table.into_iter().map(|(key, value)| (key.into_inner().into(), from_toml(value.into_inner()))));
            map.into()
        }
    }
}

pub(crate) fn get<'a>(tree: &'a Value, key: &str) -> Option<&'a Value> {
    key.split('.').try_fold(tree, |table, part| table.get(part))
}

/// Sets a key, making the tables on the way.
pub(crate) fn set(tree: &mut Value, key: &str, value: &Value) {
    let mut slot = tree;
    for part in key.split('.') {
        if !slot.is_object() {
            *slot = Map::new().into();
        }
        slot = &mut slot[part];
    }
    *slot = value.as_f64().map_or_else(|| value.clone(), number);
}

/// Removes a key, and returns its value if it was there.
pub(crate) fn take(tree: &mut Value, key: &str) -> Option<Value> {
    let mut parts = key.split('.');
    let last = parts.next_back().unwrap_or_default();
    parts.try_fold(tree, |table, part| table.get_mut(part))?.as_object_mut()?.shift_remove(last)
}

/// Tables merge key by key; anything else is replaced.
pub(crate) fn merge(base: &mut Value, over: &Value) {
    match (base, over) {
        (Value::Object(base), Value::Object(over)) => {
            over.iter().for_each(|(key, value)| merge(base.entry(key).or_insert(Value::Null), value));
        }
        (base, over) => *base = over.clone(),
    }
}

/// Every value that is not a table, under its dotted key.
pub(crate) fn leaves(tree: &Value) -> Vec<(String, &Value)> {
    fn walk<'a>(prefix: &str, tree: &'a Value, found: &mut Vec<(String, &'a Value)>) {
        for (name, value) in tree.as_object().into_iter().flatten() {
            let key = if prefix.is_empty() { name.clone() } else { format!("{prefix}.{name}") };
            if value.is_object() { walk(&key, value, found) } else { found.push((key, value)) }
        }
    }
    let mut found = Vec::new();
    walk("", tree, &mut found);
    found
}

/// Whether `key` is `table` or lies inside it.
pub(crate) fn is_within(key: &str, table: &str) -> bool {
    key.strip_prefix(table).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

/// Whether a dotted key fits a pattern in which `*` stands for one part.
pub(crate) fn matches(pattern: &str, key: &str) -> bool {
    let mut parts = key.split('.');
    pattern.split('.').all(|wanted| parts.next().is_some_and(|part| wanted == "*" || wanted == part))
        && parts.next().is_none()
}

pub(crate) fn check_numbers(key: &str, value: &Value) -> Result<(), Fault> {
    match value {
        Value::Array(items) => items.iter().try_for_each(|item| check_numbers(key, item)),
        Value::Object(table) => table
            .iter()
            .try_for_each(|(name, item)| check_numbers(name, item))
            .map_err(|fault| Fault { key: format!("{key}.{}", fault.key), ..fault }),
        _ if value.as_f64().is_none_or(|number| (0.0..=MAX_NUMBER).contains(&number)) => Ok(()),
        _ => Err(Fault::new(key, format!("must be from 0 to {MAX_NUMBER}, not {value}"))),
    }
}

/// Reads the typed form, and names the key at fault if that fails.
pub(crate) fn deserialize<T: DeserializeOwned>(tree: &Value) -> Result<T, Fault> {
    // Tracking the path doubles the cost, which a sweep would feel, so it is done only after a failure.
    T::deserialize(tree).or_else(|_| serde_path_to_error::deserialize(tree)).map_err(|error| {
        let parts = error.path().iter().filter_map(|part| match part {
            serde_path_to_error::Segment::Map { key } => Some(key.as_str()),
            _ => None,
        });
        Fault::new(parts.collect::<Vec<_>>().join("."), in_plain_words(&error.inner().to_string()))
    })
}

/// Serde's message in a profile's terms. It quotes an unknown name, then the known ones, in backticks.
fn in_plain_words(message: &str) -> String {
    let mut quoted = message.split('`').skip(1).step_by(2);
    if message.starts_with("unknown")
        && let Some(name) = quoted.next()
        && let Some(guess) = nearest(name, quoted)
    {
        let kind = if message.starts_with("unknown field") { "key" } else { "name" };
        if strsim::jaro_winkler(&name.to_lowercase(), &guess.to_lowercase()) < 0.75 {
            return message.replacen("unknown field", "unknown key", 1).replacen("unknown variant", "unknown name", 1);
        }
        return format!("unknown {kind} `{name}`; did you mean `{guess}`?");
    }
    let words =
        [("missing field", "missing key"), ("u64", "a whole number"), ("f64", "a number"), ("struct", "a table:")];
    words.iter().fold(message.to_owned(), |message, (rust, plain)| message.replace(rust, plain))
}
