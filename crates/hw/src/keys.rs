//! Every key with its meaning and unit, taken from the types: for `profiles show`, the reference and editors.

use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};

use crate::technology::TECHNOLOGY;
use crate::{About, Chip, Origin, Prices, Profile, RETIRED_KEYS, retired, tree};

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

/// The JSON Schema of a profile file. Nothing is required in it, since a parent may supply any key.
pub fn json_schema() -> Value {
    fn relax(schema: &mut Value) {
        match schema {
            Value::Object(table) => {
                table.shift_remove("required");
                state_entries_once(table);
                table.values_mut().for_each(relax);
            }
            Value::Array(items) => items.iter_mut().for_each(relax),
            _ => {}
        }
    }
    let mut schema = schema_of::<About>();
    tree::merge(&mut schema, &schema_of::<Chip>());
    relax(&mut schema);
    for retired in &RETIRED_KEYS {
        let mut parts: Vec<&str> = retired.key.split('.').collect();
        let name = parts.pop().unwrap_or_default();
        // A table that is retired itself has no schema, and takes any key.
        if let Some(table) = parts.into_iter().try_fold(&mut schema, entry_schema) {
            table["properties"][name] = json!({"deprecated": true, "description": retired.meaning});
        }
    }
    schema["title"] = "npusim hardware profile".into();
    schema
}

/// The schema of one entry of a table, whether the table names its entries or takes any.
fn entry_schema<'a>(table: &'a mut Value, name: &str) -> Option<&'a mut Value> {
    let pointer = if table["properties"].get(name).is_some() {
        format!("/properties/{name}")
    } else {
        "/additionalProperties".into()
    };
    table.pointer_mut(&pointer).filter(|schema| schema.is_object())
}

/// Keys that are enough to give a chip a part that it lacks.
pub(crate) const PARTS_OF_ONE_VALUE: [&str; 6] = [
    "dma.bus.gb_per_s",
    "dma.getw.gb_per_s",
    "memory.dram.kib",
    "memory.flash.kib",
    "memory.weights.kib",
    "memory.cache.kib",
];

/// Whether a key may be set though the chip does not list it: a pin, a whole memory, link, engine or mode, or a retired key.
pub(crate) fn is_open(chip: &Chip, key: &str) -> bool {
    let has_cores = chip.array.as_ref().is_some_and(|array| array.cores.is_some());
    match key.split('.').collect::<Vec<_>>()[..] {
        _ if key.contains('*') => false,
        ["pins", _, ..] | ["memory" | "dma" | "engines", _] | ["array", "modes", _] => true,
        ["process" | "energy" | "area"] | ["energy", "mac_pj"] | ["energy", "mac_pj", _] => true,
        ["streams", _, ..] => chip.array.as_ref().is_some_and(|array| array.streams.is_some()),
        ["array", "cores", _] => has_cores && retired::is_retired(key),
        _ => retired::is_retired(key),
    }
}

/// The table, absent from this chip, that a key would be in.
pub(crate) fn missing_table<'a>(known: &'a [String], key: &'a str) -> Option<&'a str> {
    let named = match key.split('.').collect::<Vec<_>>()[..] {
        ["streams", _, ..] => Some("streams"),
        ["memory" | "dma" | "engines", name, _, ..] if name != "*" => {
            key.match_indices('.').nth(1).map(|(end, _)| &key[..end])
        }
        _ => None,
    };
    known.iter().map(String::as_str).find(|table| tree::is_within(key, table)).or(named)
}

/// A table keyed by an enum repeats its entry's schema for each variant, which would fill most of the file.
fn state_entries_once(schema: &mut Map<String, Value>) {
    let Some(entries) = schema.get("properties").and_then(Value::as_object) else { return };
    let mut schemas = entries.values();
    if let Some(first) = schemas.next().filter(|&first| entries.len() > 3 && schemas.all(|other| other == first)) {
        let (names, entry) = (json!({"enum": entries.keys().collect::<Vec<_>>()}), first.clone());
        schema.shift_remove("properties");
        schema.insert("propertyNames".into(), names);
        schema.insert("additionalProperties".into(), entry);
    }
}

/// The keys that `--set` may name on this chip.
pub(crate) fn settable(chip: &Chip) -> Vec<String> {
    tree::leaves(&with_defaults(chip)).into_iter().map(|(key, _)| key).collect()
}

fn with_defaults(chip: &Chip) -> Value {
    let mut values = serde_json::to_value(chip).expect("a chip is plain data");
    for precision in chip.engines().flat_map(|(_, engine)| engine.dtypes.keys()) {
        // Indexing adds a null for a type that the profile gives no price.
        let _: &mut Value = &mut values["energy"]["mac_pj"][precision.to_string()];
    }
    values
}

fn schema_of<T: schemars::JsonSchema>() -> Value {
    let settings = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true);
    settings.into_generator().into_root_schema_for::<T>().to_value()
}

/// The innermost description on the way to a key.
fn description<'a>(mut schema: &'a Value, key: &str) -> &'a str {
    let mut found = RETIRED_KEYS.iter().find(|retired| retired.key == key).map_or("", |retired| retired.meaning);
    let key = match (retired::successor(key), key.strip_prefix("engines.").and_then(|rest| rest.split_once('.'))) {
        (Some(successor), _) => successor,
        (None, Some((_, engine_key))) => format!("array.{engine_key}"),
        (None, None) if found.is_empty() => key.into(),
        (None, None) => return found,
    };
    for part in key.split('.') {
        schema = schema["properties"].get(part).unwrap_or(&schema["additionalProperties"]);
        found = schema["description"].as_str().unwrap_or(found);
    }
    found
}
