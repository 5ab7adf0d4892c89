//! The profile's types as a JSON Schema: for editors, and for the meaning of each key.

use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};

use crate::{About, Chip, RETIRED_KEYS, retired, tree};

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

pub(crate) fn schema_of<T: schemars::JsonSchema>() -> Value {
    let settings = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true);
    settings.into_generator().into_root_schema_for::<T>().to_value()
}

/// The innermost description on the way to a key.
pub(crate) fn description<'a>(mut schema: &'a Value, key: &str) -> &'a str {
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
