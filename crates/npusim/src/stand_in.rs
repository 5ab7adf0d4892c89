//! What npusim chooses when the user gives only a file: a model for a report without shapes, and the chips.

use npusim_explore::Model;
use npusim_explore::identify::{
    bundled_model, is_chip, is_variant, other_input_shapes, profiles_of, real_chips, toolchain,
};
use npusim_hw::{Profile, bundled_names};
use npusim_ir::read::Document;
use npusim_report::number::scaled;
use npusim_report::text::shell_word;

use crate::failure::{Failure, Result};
use crate::options::{ModelArgs, PartitionArgs};
use crate::simulation::{LoadedModel, read};
use crate::stderr;

/// How far a report's MAC count may be from the bundled model's; vendors count a little more than products.
const MAC_TOLERANCE: f64 = 0.05;

/// What `run` and `explain` simulate: the model or its stand-in, placed as `--partition` says.
pub fn load_model(name: &str, args: &ModelArgs, placement: &PartitionArgs) -> Result<LoadedModel> {
    let mut model = load_or_match(name, args)?;
    if let Some(path) = &placement.partition {
        model.follow_partitions(path)?;
    }
    Ok(model)
}

/// The model of that name, or for a file without shapes the bundled model that has its nodes.
fn load_or_match(name: &str, args: &ModelArgs) -> Result<LoadedModel> {
    let given = args.find(name)?;
    let mut document = read(&given)?;
    if document.graph.is_some() {
        return LoadedModel::new(given, document, args);
    }
    let (file, format) = (given.source.name, document.format);
    let Some((bundled, agreement)) = bundled_model(&document) else { return Err(unmatched(&file, &document)) };
    stderr::note(format_args!(
        "this {format} holds no layer shapes, so npusim simulates the bundled {}, which has {agreement}",
        bundled.name
    ));
    let mut model = Model::bundled(bundled, given.options);
    if model.options.input_shapes.is_empty() {
        model.options.input_shapes = other_input_shapes(&document, &model.graph()?);
    }
    document.graph = Some(model.graph()?);
    let mut loaded = LoadedModel::new(model, document, args)?;
    loaded.settings.read = loaded.model.options.clone();
    loaded.settings.matched_report = Some(file);
    warn_of_another_size(&loaded);
    Ok(loaded)
}

fn warn_of_another_size(loaded: &LoadedModel) {
    let ours = loaded.graph.macs();
    let reported = loaded.document.figures.as_ref().and_then(|figures| figures.macs);
    if let Some(theirs) = reported.filter(|&theirs| theirs.abs_diff(ours) as f64 > MAC_TOLERANCE * ours as f64) {
        stderr::warning(format_args!(
            "the report counts {} MACs and {} has {}, so their sizes differ\n  \
             help: set --input-shape, or give your own model to `npusim compare`",
            scaled(theirs),
            loaded.name(),
            scaled(ours)
        ));
    }
}

fn unmatched(file: &str, document: &Document) -> Failure {
    let chip = document.chip.as_deref().unwrap_or_default();
    let profile = bundled_names().find(|name| is_chip(chip, name)).unwrap_or("PROFILE");
    let (command, flag) = if document.placement.is_some() { ("run", "--partition") } else { ("compare", "--against") };
    let word = shell_word(file);
    let is_summary = document.figures.as_ref().is_some_and(|figures| figures.commands.is_empty());
    let why = if is_summary { "nor any nodes to know its model by" } else { "and no bundled model has its nodes" };
    Failure::Input(format!(
        "{file}: this {} holds no layer shapes, {why}\n  \
         help: give the model that it was made from:\n    \
         npusim {command} MODEL --profile {profile} {flag} {word}\n  \
         or see what it holds:\n    \
         npusim inspect {word}",
        document.format
    ))
}

/// The profiles of the chip or family that the file names, or else of its toolchain, or else of every real chip: with
/// `may_be_brief`, only the usual part of each product line. The flag says whether it came to that.
pub fn choose_profiles(document: &Document, may_be_brief: bool) -> Result<(Vec<Profile>, bool)> {
    let named = document.chip.as_deref().map(profiles_of).transpose()?.unwrap_or_default();
    let vendor = toolchain(document);
    let cause = match &document.chip {
        Some(chip) if named.is_empty() => format!("the file is for {chip}, which has no profile"),
        Some(chip) => format!("the file is for {chip}"),
        None if vendor.is_some() => format!("this {} names no chip", document.format),
        None => "no --profile was given".into(),
    };
    let is_brief = may_be_brief && named.is_empty() && vendor.is_none();
    let (profiles, which) = match vendor {
        _ if !named.is_empty() => (named, "each part of that family"),
        None if is_brief => {
            let usual = real_chips()?.into_iter().filter(|profile| profile.about().usual);
            (usual.collect(), "the usual part of each product line")
        }
        None => (real_chips()?, "every real chip"),
        Some(_) => {
            let chips = real_chips()?.into_iter().filter(|profile| profile.about().vendor == vendor);
            (chips.filter(|profile| !is_variant(profile.name())).collect(), "each of that vendor's chips")
        }
    };
    match &profiles[..] {
        [only] => stderr::note(format_args!("{cause}, so the profile is {}", only.name())),
        _ => stderr::note(format_args!("{cause}, so {which} gets a row")),
    }
    Ok((profiles, is_brief))
}
