//! The chips that `run` takes when the user names none.

use npusim_hw::Profile;
use npusim_ir::read::Document;
use npusim_vendor::identify::{is_variant, profiles_of, real_chips, toolchain};

use crate::cli::failure::Result;
use crate::cli::stderr;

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
