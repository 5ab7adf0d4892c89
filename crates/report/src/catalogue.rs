//! What is bundled: `models`, `profiles` and `profiles show`.

use std::io::{self, Write};

use npusim_hw::{KeyInfo, Origin, Profile, Value};
use npusim_ir::Graph;
use serde_json::json;

use crate::json::stamped;
use crate::number::scaled;
use crate::provenance::{Settings, evidence_kind, made_by, narrowest_range, trust, value_text};
use crate::run::json::evidence;
use crate::table::{Table, WIDTH, fields, paragraph};
use crate::text::{safe, wrap};

/// Wider values, such as lists of operators, continue on further lines.
const VALUE_WIDTH: usize = 30;

pub struct ModelEntry {
    pub name: &'static str,
    pub description: &'static str,
    pub graph: Graph,
}

pub fn models_table(models: &[ModelEntry], out: &mut dyn Write) -> io::Result<()> {
    let rows = models.iter().map(|ModelEntry { name, description, graph }| {
        [(*name).into(), scaled(graph.macs()), scaled(graph.parameters()), (*description).into()]
    });
    write!(out, "{}", described(["Model", ">MACs", ">Params", "Description"], rows.collect()))
}

pub fn models_json(models: &[ModelEntry], out: &mut dyn Write) -> io::Result<()> {
    let models = models.iter().map(|ModelEntry { name, description, graph }| {
        json!({"name": name, "description": description, "macs": graph.macs(), "parameters": graph.parameters()})
    });
    crate::json::write(out, &stamped(json!({"models": Value::from_iter(models)})))
}

pub fn profiles_table(profiles: &[Profile], out: &mut dyn Write) -> io::Result<()> {
    let rows = profiles.iter().map(|profile| {
        [profile.name().into(), evidence_kind(profile), narrowest_range(profile), profile.about().description.clone()]
    });
    write!(out, "{}", described(["Profile", "Evidence", ">At best", "Description"], rows.collect()))?;
    writeln!(out, "\nAt best is the likely range for a network like the cases. `npusim profiles show NAME` has more.")
}

pub fn profiles_json(profiles: &[Profile], out: &mut dyn Write) -> io::Result<()> {
    let profiles = Value::from_iter(profiles.iter().map(about));
    crate::json::write(out, &stamped(json!({"profiles": profiles})))
}

/// A table whose last column wraps at the terminal's edge.
fn described(headings: [&str; 4], rows: Vec<[String; 4]>) -> Table {
    let width = |at: usize| rows.iter().map(|row| row[at].chars().count()).fold(headings[at].len(), usize::max) + 2;
    let room = WIDTH.saturating_sub((0..3).map(width).sum());
    let mut table = Table::new(headings);
    rows.into_iter().for_each(|row| add_wrapped(&mut table, row, 3, room));
    table
}

fn add_wrapped<const N: usize>(table: &mut Table, mut cells: [String; N], column: usize, width: usize) {
    for line in wrap(&std::mem::take(&mut cells[column]), width) {
        cells[column] = line;
        table.row(cells.each_mut().map(std::mem::take));
    }
}

fn about(profile: &Profile) -> Value {
    let about = profile.about();
    json!({"name": about.name, "description": about.description, "vendor": about.vendor, "evidence": evidence(profile)})
}

pub fn keys_json(profile: &Profile, out: &mut dyn Write) -> io::Result<()> {
    let keys = profile.keys().into_iter().map(|KeyInfo { key, value, unit, meaning, set_by, origin }| {
        json!({"key": key, "value": value, "unit": unit, "meaning": meaning, "set_by": set_by, "origin": origin})
    });
    let whole = stamped(json!({"profile": about(profile), "keys": Value::from_iter(keys)}));
    crate::json::write(out, &whole)
}

/// Every key with its value, unit and origin. Many keys share a source, so sources are numbered notes.
pub fn keys_table(profile: &Profile, out: &mut dyn Write) -> io::Result<()> {
    paragraph(out, &format!("{}: {}", profile.name(), profile.about().description))?;
    trust(profile).iter().try_for_each(|sentence| paragraph(out, sentence))?;
    let mut sources = Vec::new();
    let (mut set, mut defaults) = (Table::new(["Key", "Value", "Origin"]), Table::new(["Key not set", "Default"]));
    for KeyInfo { key, value, unit, set_by, origin, .. } in profile.keys() {
        let value = shown(&value, &unit);
        match set_by {
            Some(set_by) => {
                let origin = origin.map_or(set_by.clone(), |origin| cite(&origin, &set_by, &mut sources));
                add_wrapped(&mut set, [key, value, origin], 1, VALUE_WIDTH);
            }
            None => defaults.row([key, value]),
        }
    }
    writeln!(out, "\n{set}")?;
    let notes: Vec<_> = sources.into_iter().enumerate().map(|(at, source)| (format!("[{}]", at + 1), source)).collect();
    fields(out, &notes)?;
    writeln!(
        out,
        "\n{defaults}\nChange a value with --set KEY=VALUE. With --format json, each key comes with its meaning."
    )?;
    writeln!(out, "{}", safe(&made_by(profile.name(), &Settings::default().arguments([profile]))))
}

/// A value and its unit, with spaces in its lists at which it can wrap.
fn shown(value: &Value, unit: &str) -> String {
    let text = match value {
        Value::Null if unit.is_empty() => return "unset".into(),
        Value::Null => return format!("unset ({unit})"),
        Value::Array(items) => format!("[{}]", items.iter().map(|item| shown(item, "")).collect::<Vec<_>>().join(", ")),
        other => value_text(other),
    };
    if unit.is_empty() { text } else { format!("{text} {unit}") }
}

/// The basis and the number of its note, which is added to `sources` if it is new.
fn cite(origin: &Origin, set_by: &str, sources: &mut Vec<String>) -> String {
    let range = origin.range.map(|[low, high]| format!("; plausible from {low} to {high}")).unwrap_or_default();
    let source = format!("{set_by}: {}{range}", origin.from);
    let known = sources.iter().position(|known| *known == source).unwrap_or(sources.len());
    if known == sources.len() {
        sources.push(source);
    }
    format!("{} [{}]", origin.basis, known + 1)
}
