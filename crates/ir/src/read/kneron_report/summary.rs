//! The report's summary: keys and values, in any of the forms that the toolchain has written.

use super::{chip_name, is_blank};
use crate::read::table::{parse_number, plain};
use crate::read::{ReadError, ReadResult, VendorFigures};

/// Keys that give the accelerator's time, as [`plain`] writes them.
const TIME_KEYS: [&str; 3] = ["itcms", "totaltime", "outputtotaltime"];
const RATE_KEYS: [&str; 3] = ["fps", "estimatefpsfloat", "outputfps"];
/// Names of the toolchain's output files, which say nothing of the run.
const FILE_KEYS: [&str; 5] = ["bie", "onnx", "nef", "genfxmodelreport", "genfxmodeljson"];

pub(super) struct Entry {
    pub chip: Option<String>,
    /// Without the chip and `ip_eval/`.
    key: String,
    value: String,
}

impl Entry {
    fn new(key: &str, value: &str) -> Self {
        let key = unquoted(key);
        let scoped = key.split_once('/').and_then(|(first, rest)| match rest.split_once('/') {
            // Whatever stands before `ip_eval` is a chip, a user's own profile included.
            Some((middle, key)) if middle.eq_ignore_ascii_case("ip_eval") => {
                Some((chip_name(first).unwrap_or_else(|| first.to_lowercase()), key))
            }
            _ => Some((chip_name(first)?, rest)),
        });
        let (chip, key) = scoped.map_or((None, key), |(chip, key)| (Some(chip), key));
        Self { chip, key: key.into(), value: unquoted(value).into() }
    }

    pub fn is_time(&self) -> bool {
        let key = plain(&self.key);
        TIME_KEYS.iter().chain(&RATE_KEYS).any(|known| *known == key) && !is_blank(&self.value)
    }

    /// The value without its unit.
    fn number(&self) -> ReadResult<f64> {
        let digits = self.value.trim_end_matches(|c: char| c.is_alphabetic() || c.is_whitespace() || c == '/');
        let number = parse_number(if digits.is_empty() { &self.value } else { digits }, None);
        let checked = number.and_then(|number| match number {
            0.0.. => Ok(number),
            _ => Err(ReadError::new(format!("'{}' is negative", self.value))),
        });
        checked.map_err(|error| error.at(format_args!("'{}'", self.key)))
    }

    fn count(&self, unit: f64) -> ReadResult<Option<u64>> {
        Ok(Some((self.number()? * unit).round() as u64))
    }
}

/// A spreadsheet quotes cells, and fills short rows with separators.
fn unquoted(text: &str) -> &str {
    text.trim_matches(|c: char| c.is_whitespace() || matches!(c, '"' | ',' | ';' | ':'))
}

pub(super) fn from_json(text: &str) -> ReadResult<Vec<Entry>> {
    let object: serde_json::Map<String, serde_json::Value> = serde_json::from_str(text)
        .map_err(|error| ReadError::new(error).remedy("give model_fx_report.json as the toolchain wrote it"))?;
    let entry = |(key, value): (&String, &serde_json::Value)| match value.as_str() {
        Some(text) => Entry::new(key, text),
        None => Entry::new(key, &value.to_string()),
    };
    Ok(object.iter().map(entry).collect())
}

/// The entries above the first node table.
pub(super) fn from_text(text: &str) -> Vec<Entry> {
    let lines = text.split(['\r', '\n']).take_while(|line| !plain(line).contains("nodebackend"));
    let entry = |line: &str| {
        let line = unquoted(line);
        let marks =
            ["\t", ":", "=", ";", ",", "  "].into_iter().filter_map(|mark| Some((line.find(mark)?, mark.len())));
        // A browser may leave a single space between a key and its value, both of which can hold spaces.
        let before_number = || line.match_indices(' ').find(|(at, _)| line[at + 1..].starts_with(char::is_numeric));
        let (at, length) = marks.min().or_else(|| before_number().map(|(at, _)| (at, 1)))?;
        Some(Entry::new(&line[..at], line[at + length..].trim_start_matches([' ', '='])))
    };
    lines.filter_map(entry).filter(|entry| !entry.key.is_empty()).collect()
}

/// The totals. Other entries go to `facts`.
pub(super) fn figures<'a>(
    entries: impl Iterator<Item = &'a Entry>,
    facts: &mut Vec<(String, String)>,
) -> ReadResult<VendorFigures> {
    let mut figures = VendorFigures::default();
    let mut fps = None;
    for entry in entries.filter(|entry| !is_blank(&entry.value)) {
        match plain(&entry.key).as_str() {
            key if TIME_KEYS.contains(&key) => figures.itc_ms = Some(entry.number()?),
            key if RATE_KEYS.contains(&key) => fps = Some(entry.number()?),
            key if FILE_KEYS.contains(&key) => {}
            "cgops" => figures.macs = entry.count(1.0)?,
            "rvmb" => figures.read_bytes = entry.count(1e6)?,
            "wvmb" => figures.write_bytes = entry.count(1e6)?,
            "outputtotalweightsize" => figures.weight_bytes = entry.count(1e3)?,
            "cpunode" => figures.host_nodes = host_nodes(&entry.value),
            "dockerversion" => facts.push(("tool".into(), entry.value.clone())),
            _ => facts.push((entry.key.clone(), entry.value.clone())),
        }
    }
    figures.itc_ms = figures.itc_ms.or(fps.filter(|&fps| fps > 0.0).map(|fps| 1000.0 / fps));
    Ok(figures)
}

/// Reads `Op: name, name//Op: name`.
fn host_nodes(list: &str) -> Vec<String> {
    let groups = list.split("//").map(|group| group.split_once(": ").map_or(group, |(_, names)| names));
    groups.flat_map(|names| names.split(',')).map(str::trim).filter(|name| !name.is_empty()).map(Into::into).collect()
}
