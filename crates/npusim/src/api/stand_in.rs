//! The bundled model that stands in for a vendor's report without shapes.

use npusim_hw::bundled_names;
use npusim_ir::read::Document;
use npusim_report::number::scaled;
use npusim_report::text::shell_word;
use npusim_vendor::identify::{bundled_model, is_chip, other_input_shapes};

use super::graph::Loaded;
use super::model::Model;
use crate::{Error, ErrorKind};

/// How far a report's MAC count may be from the bundled model's; vendors count a little more than products.
const MAC_TOLERANCE: f64 = 0.05;

/// `document` is what was read of `report`.
pub(super) fn load(report: npusim_load::Model, mut document: Document) -> Result<Loaded, Error> {
    let (file, format) = (report.source.name, document.format);
    let Some((bundled, agreement)) = bundled_model(&document) else { return Err(unmatched(&file, &document)) };
    let mut model = npusim_load::Model { types: report.types, ..npusim_load::Model::bundled(bundled, report.options) };
    if model.options.input_shapes.is_empty() {
        model.options.input_shapes = other_input_shapes(&document, &model.graph().map_err(Error::read)?);
    }
    document.graph = Some(model.graph().map_err(Error::read)?);
    let mut loaded =
        Loaded::new(Model::of(model.source.clone(), (model.options.clone(), model.types)), &model, document)?;
    loaded.notes.push(format!(
        "this {format} holds no layer shapes, so npusim simulates the bundled {}, which has {agreement}",
        bundled.name
    ));
    loaded.settings.matched_report = Some(file);
    loaded.warnings.extend(other_size(&loaded));
    Ok(loaded)
}

fn other_size(loaded: &Loaded) -> Option<String> {
    let (ours, theirs) = (loaded.graph.macs(), loaded.document.figures.as_ref()?.macs?);
    (theirs.abs_diff(ours) as f64 > MAC_TOLERANCE * ours as f64).then(|| {
        format!(
            "the report counts {} MACs and {} has {}, so their sizes differ\n  \
             help: set --input-shape, or give your own model to `npusim compare`",
            scaled(theirs),
            loaded.model.name(),
            scaled(ours)
        )
    })
}

fn unmatched(file: &str, document: &Document) -> Error {
    let chip = document.chip.as_deref().unwrap_or_default();
    let profile = bundled_names().find(|name| is_chip(chip, name)).unwrap_or("PROFILE");
    let (command, flag) = if document.placement.is_some() { ("run", "--partition") } else { ("compare", "--against") };
    let word = shell_word(file);
    let is_summary = document.figures.as_ref().is_some_and(|figures| figures.commands.is_empty());
    let why = if is_summary { "nor any nodes to know its model by" } else { "and no bundled model has its nodes" };
    Error::new(
        ErrorKind::Read,
        format!(
            "{file}: this {} holds no layer shapes, {why}\n  \
         help: give the model that it was made from:\n    \
         npusim {command} MODEL --profile {profile} {flag} {word}\n  \
         or see what it holds:\n    \
         npusim inspect {word}",
            document.format
        ),
    )
}
