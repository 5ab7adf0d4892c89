//! What is bundled: `models`, `profiles` and `profiles show`.

use std::io::{self, Write};

use npusim_hw::{KeyInfo, Profile, Value};
use npusim_ir::Graph;
use serde_json::json;

use crate::json::SCHEMA;
use crate::number::scaled;
use crate::provenance::{Settings, VERSION, error_band, evidence_kind, made_by, trust, value_text};
use crate::run::json::evidence;
use crate::table::{Table, WIDTH, fields, paragraph};
use crate::text::{safe, wrap};

/// Wider values, such as lists of operators, continue on further lines.
const VALUE_WIDTH: usize = 24;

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
    crate::json::write(out, &json!({"schema": SCHEMA, "npusim": VERSION, "models": Value::from_iter(models)}))
}

pub fn profiles_table(profiles: &[Profile], out: &mut dyn Write) -> io::Result<()> {
    let rows = profiles.iter().map(|profile| {
        [profile.name().into(), evidence_kind(profile), error_band(profile), profile.about().description.clone()]
    });
    write!(out, "{}", described(["Profile", "Evidence", ">Error band", "Description"], rows.collect()))?;
    writeln!(out, "\nThe error band is the mean leave-one-out error. `npusim profiles show NAME` lists every key.")
}

pub fn profiles_json(profiles: &[Profile], out: &mut dyn Write) -> io::Result<()> {
    let profiles = Value::from_iter(profiles.iter().map(about));
    crate::json::write(out, &json!({"schema": SCHEMA, "npusim": VERSION, "profiles": profiles}))
}

/// A table whose last column wraps at the terminal's edge.
fn described(headings: [&str; 4], rows: Vec<[String; 4]>) -> Table {
    let width = |at: usize| rows.iter().map(|row| row[at].chars().count()).fold(headings[at].len(), usize::max) + 2;
    let room = WIDTH.saturating_sub((0..3).map(width).sum());
    let mut table = Table::new(headings);
    rows.into_iter().for_each(|row| add_wrapped(&mut table, row, 3, room));
    table
}

fn add_wrapped(table: &mut Table, mut cells: [String; 4], column: usize, width: usize) {
    for line in wrap(&std::mem::take(&mut cells[column]), width) {
        cells[column] = line;
        table.row(std::mem::take(&mut cells));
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
    let whole = json!({"schema": SCHEMA, "npusim": VERSION, "profile": about(profile), "keys": Value::from_iter(keys)});
    crate::json::write(out, &whole)
}

/// Every key with its value, unit and origin. Many keys share a source, so sources are numbered notes.
pub fn keys_table(profile: &Profile, out: &mut dyn Write) -> io::Result<()> {
    paragraph(out, &format!("{}: {}", profile.name(), profile.about().description))?;
    trust(profile).iter().try_for_each(|sentence| paragraph(out, sentence))?;
    let mut sources = Vec::new();
    let mut table = Table::new(["Key", "Value", "Unit", "Origin"]);
    for info in profile.keys() {
        let origin = origin(&info, &mut sources);
        add_wrapped(&mut table, [info.key, shown(&info.value), info.unit, origin], 1, VALUE_WIDTH);
    }
    writeln!(out, "\n{table}")?;
    let notes: Vec<_> = sources.into_iter().enumerate().map(|(at, source)| (format!("[{}]", at + 1), source)).collect();
    fields(out, &notes)?;
    writeln!(out, "\nChange a value with --set KEY=VALUE. With --format json, each key comes with its meaning.")?;
    let overrides = Settings::default().arguments([profile]);
    writeln!(out, "{}", safe(&made_by(profile.name(), &overrides)))
}

/// A value with spaces in its lists, at which it can wrap.
fn shown(value: &Value) -> String {
    match value {
        Value::Null => "unset".into(),
        Value::Array(items) => format!("[{}]", items.iter().map(shown).collect::<Vec<_>>().join(", ")),
        other => value_text(other),
    }
}

fn origin(info: &KeyInfo, sources: &mut Vec<String>) -> String {
    let Some(set_by) = &info.set_by else { return "default".into() };
    let Some(origin) = &info.origin else { return set_by.clone() };
    let range = origin.range.map(|[low, high]| format!("; plausible from {low} to {high}")).unwrap_or_default();
    let source = format!("{set_by}: {}{range}", origin.from);
    let known = sources.iter().position(|known| *known == source).unwrap_or(sources.len());
    if known == sources.len() {
        sources.push(source);
    }
    format!("{} [{}]", origin.basis, known + 1)
}
