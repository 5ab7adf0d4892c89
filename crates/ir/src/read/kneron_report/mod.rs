//! Reports of Kneron's toolchain. They hold figures and node names, but no shapes, and so no graph.

mod html;
mod nodes;
mod summary;

use std::borrow::Cow;

use super::{Document, ReadError, ReadOptions, ReadResult, Toolchain};
use summary::Entry;

/// Words of which every form of the report has at least one, in lower case.
const SIGNATURES: [&str; 6] =
    ["/ip_eval/", "kneron/toolchain", "node backend", "gen fx model", "estimate fps float", "output_total_time"];

pub(super) fn recognises(text: &str) -> bool {
    let head = text[..text.floor_char_boundary(1 << 14)].to_lowercase();
    SIGNATURES.iter().any(|signature| head.contains(signature)) || nodes::find(text).is_some()
}

pub(super) fn read(text: &str, _name: &str, _options: &ReadOptions) -> ReadResult<Document> {
    let is_html = text.contains("<table") || text.contains("<TABLE");
    let text = if is_html { Cow::Owned(html::to_text(text)) } else { Cow::Borrowed(text) };
    let entries =
        if text.trim_start().starts_with('{') { summary::from_json(&text)? } else { summary::from_text(&text) };

    let mut document = Document { format: "Kneron report", toolchain: Some(Toolchain::Kneron), ..Document::default() };
    let chip = choose_chip(&entries, &mut document.warnings);
    let own = entries.iter().filter(|entry| entry.chip.is_none() || entry.chip == chip);
    let mut figures = summary::figures(own, &mut document.facts)?;
    figures.commands = nodes::commands(&text, chip.as_deref())?;
    if figures.itc_ms.is_none() && figures.commands.is_empty() {
        return Err(ReadError::new(
            "this Kneron report has no figures: the toolchain's evaluation failed or did not run",
        )
        .remedy("give the report of a run that finished, or the model itself"));
    }
    if figures.commands.is_empty() && text.contains("node backend") {
        document.warnings.push("the node table was not read: its cells must be separated by tabs or commas".into());
    }
    if figures.host_nodes.is_empty() {
        let on_host = figures.commands.iter().filter(|command| command.on_host);
        figures.host_nodes = on_host.flat_map(|command| command.nodes.clone()).collect();
    }
    Ok(Document { chip, figures: Some(figures), ..document })
}

/// The first chip with a time, or failing that the first named.
fn choose_chip(entries: &[Entry], warnings: &mut Vec<String>) -> Option<String> {
    let chips = || entries.iter().filter_map(|entry| entry.chip.as_deref());
    let timed = entries.iter().filter(|entry| entry.is_time()).find_map(|entry| entry.chip.as_deref());
    let chip = timed.or_else(|| chips().next())?;
    let others: std::collections::BTreeSet<&str> = chips().filter(|other| *other != chip).collect();
    if !others.is_empty() {
        let others = Vec::from_iter(others).join(", ");
        warnings.push(format!("the report also covers {others}; only the figures for {chip} are read"));
    }
    Some(chip.into())
}

/// `kdp720` for "KDP720" or "KL720"; nothing for a word that names no chip.
fn chip_name(word: &str) -> Option<String> {
    let word = word.to_lowercase();
    let number = word.strip_prefix("kdp").or_else(|| word.strip_prefix("kl"))?;
    number.parse::<u16>().ok().map(|number| format!("kdp{number}"))
}

/// Whether a cell stands for no value, as pandas or the toolchain writes that.
fn is_blank(cell: &str) -> bool {
    ["", "none", "nan", "n/a", "null", "-"].iter().any(|blank| cell.eq_ignore_ascii_case(blank))
}
