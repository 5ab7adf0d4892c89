//! Generates the profile reference and the JSON Schema from the types, and fails if those in `docs/` are stale.

use std::path::Path;

use npusim_hw::{Kernel, KeyInfo, Operator, Profile, RETIRED_KEYS, Value, bundled_names, json_schema};
use serde::de::{Deserialize, DeserializeOwned};

const UPDATE: &str = "NPUSIM_UPDATE_DOCS";

fn check(name: &str, expected: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs").join(name);
    if std::env::var_os(UPDATE).is_some() {
        std::fs::write(&path, expected).unwrap();
    }
    let is_current = std::fs::read_to_string(&path).is_ok_and(|found| found.lines().eq(expected.lines()));
    assert!(is_current, "docs/{name} is stale; run `{UPDATE}=1 cargo test --workspace --test suite reference`");
}

#[test]
fn the_schema_is_current() {
    check("profile.schema.json", &format!("{:#}\n", json_schema()));
}

#[test]
fn the_reference_is_current() {
    let introduction = format!(
        "# Profile reference\n\n\
         A profile is the TOML file that describes a chip and its compiler, and this page lists every key of one. \
         [Describe your own NPU](own-npu.md) is the place to start. The [glossary](architecture.md#glossary) defines \
         the terms, and [the timing model](timing-model.md) shows how the keys act.\n\n\
         ```toml\nformat = 1\nextends = \"kdp720\"\nmemory.sram.kib = 2048\n```\n\n\
         `npusim profiles show NAME` \
         gives a chip's values with their origins. For checks and completion in an editor, start the file with \
         `#:schema profile.schema.json` and save `npusim profiles schema` under that name.\n\n\
         A key with no default is either needed by its table or, where it says *unset*, optional. `NAME` is a name of \
         your choice, `TYPE` a number format, `KERNEL` a [kernel class](#kernel-classes) and `OPERATOR` an \
         [operator](#operator-support).\n\n\
         This page is generated: `{UPDATE}=1 cargo test --workspace --test suite reference`.\n"
    );
    check(
        "profile-reference.md",
        &[introduction, keys(), retired_keys(), kernel_classes(), operator_support(), limits()].join("\n"),
    );
}

fn section(title: &str, text: &str, headings: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let line = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
    let text = if text.is_empty() { String::new() } else { format!("{text}\n\n") };
    let body: String = rows.into_iter().map(line).collect();
    if body.is_empty() {
        return format!("## {title}\n\n{}\n", text.trim_end());
    }
    format!("## {title}\n\n{text}| {} |\n{}|\n{body}", headings.join(" | "), "|---".repeat(headings.len()))
}

/// One section for the top level, and one for each table.
fn keys() -> String {
    let headings = ["Key", "Unit", "Default", "Meaning"];
    let (mut top, mut tables) = (Vec::new(), Vec::new());
    for (name, schema) in json_schema()["properties"].as_object().unwrap().iter().filter(is_current) {
        let mut rows = Vec::new();
        describe(name, schema, &mut rows);
        if children(schema).is_empty() {
            top.extend(rows);
        } else {
            let own = rows.extract_if(.., |row| row[0] == format!("`{name}`")).next();
            tables.push(section(&format!("`[{name}]`"), own.as_ref().map_or("", |row| &row[3]), &headings, rows));
        }
    }
    [vec![section("Top level", "", &headings, top)], tables].concat().join("\n")
}

fn is_current((_, schema): &(&String, &Value)) -> bool {
    schema["deprecated"] != true
}

fn retired_keys() -> String {
    let successor = |key: Option<&str>| key.map(|key| format!("`{key}`")).unwrap_or_default();
    let rows =
        RETIRED_KEYS.iter().map(|old| vec![format!("`{}`", old.key), successor(old.successor), old.meaning.into()]);
    let text = "These work in files, `--set` and `--vary`, and are translated as the profile loads. One that a profile \
        sets wins over its successor, unless that is set later: by a profile that extends it, or by `--set`.";
    section("Older keys", text, &["Key", "Successor", "Meaning"], rows)
}

/// A table's keys. Where they are open, or are all the variants of an enum, a placeholder stands for them.
fn children(schema: &Value) -> Vec<(&str, &Value)> {
    let properties = schema["properties"].as_object().into_iter().flatten().filter(is_current);
    let names = words(&schema["propertyNames"]["enum"]);
    let kinds = [("int8", "TYPE"), ("pointwise", "KERNEL"), ("Conv", "OPERATOR")];
    let placeholder = kinds.into_iter().find(|(variant, _)| names.contains(variant)).map_or("NAME", |(_, kind)| kind);
    let open = Some(&schema["additionalProperties"]).filter(|inner| inner.is_object());
    properties.map(|(name, inner)| (name.as_str(), inner)).chain(open.map(|inner| (placeholder, inner))).collect()
}

fn describe(key: &str, schema: &Value, rows: &mut Vec<Vec<String>>) {
    let children = children(schema);
    if let Some(description) = schema["description"].as_str() {
        let (mut meaning, unit) = KeyInfo::split_unit(description);
        let choices = words(&schema["enum"]);
        if !choices.is_empty() {
            meaning = format!("{meaning} One of `{}`.", choices.join("`, `"));
        }
        let is_optional = words(&schema["type"]).contains(&"null");
        let default = match &schema["default"] {
            Value::Null if is_optional => "*unset*".into(),
            Value::Null | Value::Object(_) => String::new(),
            value => format!("`{}`", value.to_string().trim_end_matches(".0")),
        };
        // A table of plain values is described once, on behalf of its entries.
        let entry = match children[..] {
            [(placeholder, inner)] if inner["type"] == "number" && inner["description"].is_null() => Some(placeholder),
            _ => None,
        };
        let key = entry.map_or_else(|| key.into(), |placeholder| format!("{key}.{placeholder}"));
        rows.push(vec![format!("`{key}`"), unit, default, meaning]);
    } else {
        assert!(!children.is_empty() || key.ends_with(char::is_uppercase), "`{key}` has no doc comment");
    }
    children.into_iter().for_each(|(name, inner)| describe(&format!("{key}.{name}"), inner, rows));
}

fn words(list: &Value) -> Vec<&str> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str).collect()
}

/// The variants of an enum, from the schema of a table that it is the key of.
fn variants<T: DeserializeOwned>(table: &Value) -> Vec<T> {
    Vec::deserialize(&table["propertyNames"]["enum"]).unwrap()
}

fn kernel_classes() -> String {
    let mut kernels: Vec<Kernel> = variants(&json_schema()["properties"]["kernels"]);
    kernels.sort_unstable();
    let fallback = |kernel: Kernel| kernel.fallback().map(|fallback| format!("`{fallback}`")).unwrap_or_default();
    let rows = kernels.into_iter().map(|kernel| vec![format!("`{kernel}`"), kernel.covers().into(), fallback(kernel)]);
    let text = "A profile describes the classes that it cares about. Each other class costs what its fallback does.";
    section("Kernel classes", text, &["Class", "Covers", "Falls back on"], rows)
}

fn accelerators() -> Vec<Profile> {
    bundled_names().map(|name| Profile::load(name).unwrap()).filter(|profile| profile.chip().array.is_some()).collect()
}

fn operator_support() -> String {
    let profiles = accelerators();
    let mut operators: Vec<Operator> = variants(&json_schema()["properties"]["operators"]["properties"]["limits"]);
    operators.sort_unstable();
    let support = |profile: &Profile, operator| match &profile.chip().operators {
        operators if !operators.supports(operator) => "host".into(),
        operators if operators.limits.contains_key(&operator) => "[limited](#operator-limits)".into(),
        _ => "yes".into(),
    };
    let row = |operator: Operator| {
        [operator.to_string()].into_iter().chain(profiles.iter().map(|chip| support(chip, operator))).collect()
    };
    let headings: Vec<&str> = ["Operator"].into_iter().chain(profiles.iter().map(Profile::label)).collect();
    let text = "What each bundled accelerator runs, and what it leaves to its host. A CPU profile runs everything.";
    section("Operator support", text, &headings, operators.into_iter().map(row))
}

fn limits() -> String {
    let mut rows = Vec::new();
    for profile in accelerators() {
        for (key, value) in profile.values() {
            if key.starts_with("operators.") && key != "operators.supported" {
                rows.push(vec![profile.label().into(), format!("`{key}`"), format!("`{value}`")]);
            }
        }
    }
    section("Operator limits", "A node past a limit runs on the host.", &["Profile", "Key", "Value"], rows)
}
