//! A profile that was made or changed in memory, as the text of a file.

use serde_json::{Map, Value, json};

use super::{Profile, is_bundled};
use crate::{FORMAT_VERSION, tree};

impl Profile {
    /// The layers that another file can reach through `extends`.
    fn stored_layers(&self) -> usize {
        let is_stored = |(place, layer): &(usize, &crate::layer::Layer)| {
            // A text in memory may have taken a bundled profile's name.
            layer.path.is_some()
                || (is_bundled(layer) && Self::load(&layer.label).is_ok_and(|it| it.layers.len() == place + 1))
        };
        self.layers.iter().enumerate().take_while(is_stored).count()
    }

    /// Whether another file can extend it.
    pub fn is_stored(&self) -> bool {
        self.stored_layers() == self.layers.len()
    }

    /// What differs from the nearest profile that is stored.
    pub fn to_toml(&self) -> String {
        let (stored, nothing) = (&self.layers[..self.stored_layers()], Value::from(Map::new()));
        let parent = (!stored.is_empty()).then(|| Self::merge(stored.into()).ok()).flatten();
        let (inherited, about) = (parent.as_ref().map_or(&nothing, |parent| &parent.hardware), &self.about);
        let mut file = json!({"format": FORMAT_VERSION});
        let mut put = |key: &str, value: Value| {
            if !value.is_null() && ![json!(""), json!([]), json!({})].contains(&value) {
                file[key] = value;
            }
        };
        put("extends", json!(parent.as_ref().and_then(|parent| parent.lineage().next())));
        put("description", json!(about.description));
        put("vendor", json!(about.vendor));
        put("remove", json!(removed(inherited, &self.hardware)));
        // In one file, evidence would vouch for the changes that were made after it too.
        let own = &self.layers[stored.len()..];
        let is_vouched = own.iter().any(|it| it.about.evidence.is_some()) && self.changed_since_evidence().is_empty();
        put("evidence", json!(about.evidence.as_ref().filter(|_| is_vouched)));
        let origins = own.iter().flat_map(|layer| &layer.about.origin);
        let holding =
            origins.filter(|(key, origin)| self.provenance(key).1.is_some_and(|it| std::ptr::eq(it, *origin)));
        put("origin", holding.map(|(key, origin)| (key.clone(), json!(origin))).collect());
        if let Some(Value::Object(tables)) = changed(Some(inherited), &self.hardware) {
            file.as_object_mut().expect("it is a table").extend(tables);
        }
        toml::to_string(&without_nulls(file)).expect("a profile's values come from TOML")
    }
}

/// `None` if nothing is new.
fn changed(before: Option<&Value>, now: &Value) -> Option<Value> {
    let (Some(Value::Object(before)), Value::Object(now)) = (before, now) else {
        return (before != Some(now)).then(|| now.clone());
    };
    let entries = now.iter().filter_map(|(key, value)| Some((key.clone(), changed(before.get(key), value)?)));
    Some(Map::from_iter(entries)).filter(|entries| !entries.is_empty()).map(Value::from)
}

/// The outermost keys that are gone.
fn removed(before: &Value, now: &Value) -> Vec<String> {
    let gone = |(key, value): (&String, &Value)| match tree::get(now, key) {
        None => vec![key.clone()],
        Some(kept) => removed(value, kept).into_iter().map(|inner| format!("{key}.{inner}")).collect(),
    };
    before.as_object().into_iter().flatten().flat_map(gone).collect()
}

fn without_nulls(value: Value) -> Value {
    let Value::Object(table) = value else { return value };
    table.into_iter().filter(|(_, value)| !value.is_null()).map(|(key, value)| (key, without_nulls(value))).collect()
}
