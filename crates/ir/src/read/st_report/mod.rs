//! The analyze, generate and validate reports of X-CUBE-AI and ST Edge AI Core.
//!
//! The layer table gives the graph. The header and the generated C model give the vendor's figures, and settle what
//! the table leaves open: element types, kernel shapes, and which activation a layer is.

mod assumptions;
mod c_model;
mod convolution;
mod fit;
mod kind;
mod layers;
mod lower;
mod movement;
mod operators;
mod products;
mod recurrent;
mod rows;
mod summary;
mod types;
mod window;
mod wiring;

use super::{Document, ReadError, ReadOptions, ReadResult, Toolchain};
use assumptions::Assumptions;
use c_model::CModel;
use summary::Summary;

const SIGNATURES: [&str; 4] =
    ["Neural Network Tools for STM32", "ST Edge AI Core v", "Exec/report summary", "NEURAL ART COMPILER"];

pub(super) fn recognises(text: &str) -> bool {
    let head = &text[..text.floor_char_boundary(1 << 16)];
    SIGNATURES.iter().any(|signature| head.contains(signature)) || head.lines().any(rows::is_header)
}

pub(super) fn read(text: &str, name: &str, options: &ReadOptions) -> ReadResult<Document> {
    // Web pages keep a table's alignment with no-break spaces.
    let text = &text.replace('\u{a0}', " ");
    let summary = Summary::parse(text);
    let c_model = CModel::parse(text);
    let layers = rows::parse(text)?;
    let mut figures = summary.figures();
    figures.commands = c_model.commands(&layers);

    let mut document = Document {
        format: "ST report",
        toolchain: Some(Toolchain::StEdgeAi),
        chip: Some(summary.chip()),
        ..Document::default()
    };
    if !layers.is_empty() {
        let name = summary.model_name().unwrap_or(name);
        let mut assumptions = Assumptions::default();
        let layers = wiring::connect(layers, &mut assumptions)?;
        let (graph, warnings) = lower::graph(name, &layers, assumptions, &summary, &c_model, options)?;
        (document.graph, document.warnings) = (Some(graph), warnings);
    } else if !summary.is_neural_art || figures.latency_ms.is_none() && figures.weight_bytes.is_none() {
        return Err(ReadError::new("this ST report has no layer table, so it does not describe the network")
            .remedy("give the model itself, or the whole network_analyze_report.txt that the tool writes"));
    }
    Ok(Document { figures: Some(figures), facts: summary.facts(), ..document })
}

/// Lines, whichever way they end, numbered from 1.
fn numbered_lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    (1..).zip(text.lines().flat_map(|line| line.trim_end_matches('\r').split('\r')))
}

/// A count as the reports write it: `61,456`.
fn count(word: &str) -> Option<u64> {
    word.starts_with(|c: char| c.is_ascii_digit()).then(|| word.replace(',', "").parse().ok())?
}

/// How unusual a reading is: the weights of those oddities that apply to it.
fn total_oddity(oddities: &[(u32, bool)]) -> u32 {
    oddities.iter().filter(|(_, applies)| *applies).map(|(weight, _)| weight).sum()
}
