//! What every JSON output shares.

use std::io::{self, Write};

use npusim_sim::JSON_SCHEMA;
use serde::Serialize;
use serde_json::Value;

use crate::provenance::VERSION;
use crate::text::is_active;

/// The fields that every JSON output starts with, then those of `object`.
pub(crate) fn stamped(object: Value) -> Value {
    let Value::Object(fields) = object else { unreachable!("every JSON output is an object") };
    let stamp = [("schema".into(), JSON_SCHEMA.into()), ("npusim".into(), VERSION.into())];
    stamp.into_iter().chain(fields).collect()
}

/// Writes indented JSON that is also safe to show in a terminal or to place inside an HTML `<script>`.
pub fn write(out: &mut dyn Write, value: &impl Serialize) -> io::Result<()> {
    write_escaped(out, &serde_json::to_string_pretty(value)?)?;
    writeln!(out)
}

/// As [`write`], on one line and with no line end.
pub(crate) fn write_compact(out: &mut dyn Write, value: &impl Serialize) -> io::Result<()> {
    Ok(value.serialize(&mut serde_json::Serializer::with_formatter(out, Escaping))?)
}

/// Escapes strings as they pass, so that a large value is never held as text.
struct Escaping;

impl serde_json::ser::Formatter for Escaping {
    fn write_string_fragment<W: Write + ?Sized>(&mut self, mut out: &mut W, fragment: &str) -> io::Result<()> {
        write_escaped(&mut out, fragment)
    }
}

/// Writes JSON, or TOML with double-quoted strings, escaping what a terminal or an HTML parser would act on.
/// Those characters can only be inside strings, where an escape reads back as the same text.
pub fn write_escaped(out: &mut dyn Write, json: &str) -> io::Result<()> {
    let mut done = 0;
    for (at, character) in json.char_indices().filter(|&(_, c)| c == '<' || (c != '\n' && is_active(c))) {
        write!(out, "{}\\u{:04x}", &json[done..at], character as u32)?;
        done = at + character.len_utf8();
    }
    out.write_all(&json.as_bytes()[done..])
}
