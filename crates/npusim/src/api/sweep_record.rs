//! What a sweep's results say of its options and its profiles, which is known before it runs.

use std::collections::BTreeMap;

use npusim_hw::{Profile, Value};
use npusim_load::Model;
use npusim_report::provenance::{self, Settings};
use npusim_sweep::{Aggregate, Axis, Link, Record, Request, Target};

use crate::Error;

/// Those that change from one design to another.
pub(super) fn keys<'a>(axes: &'a [Axis], links: &'a [Link]) -> Vec<&'a str> {
    axes.iter().map(|axis| axis.key.as_str()).chain(links.iter().map(|link| link.key.as_str())).collect()
}

/// Whether these keys replace every value that a key or pattern sets.
pub(super) fn is_varied(pattern: &str, keys: &[&str], profiles: &[Profile]) -> bool {
    profiles.iter().all(|profile| {
        let varied: Vec<String> = keys.iter().flat_map(|key| profile.resolve(key).unwrap_or_default()).collect();
        profile.resolve(pattern).is_ok_and(|keys| keys.iter().all(|key| varied.contains(key)))
    })
}

/// `typed` is the settings that were made on every profile, where those are all that any has had.
pub(super) fn describe(request: &Request, typed: Option<&[(String, Value)]>) -> Result<Record, Error> {
    let (keys, profiles) = (keys(&request.axes, &request.links), &request.profiles);
    check_names(profiles, |profile| (profile.label(), profile.values()))?;
    check_names(&request.models, |model| {
        (&model.source.name, (&model.source, fixed_options(model, &keys).arguments([])))
    })?;
    let of_profile = |profile: &Profile| {
        let together = typed.map(|typed| provenance::set_options(&Vec::from_iter(profiles), typed));
        let mut other = together.unwrap_or_else(|| provenance::set_options(&[profile], &[]));
        other.retain(|(_, setting)| !setting.split_once('=').is_some_and(|(key, _)| is_varied(key, &keys, profiles)));
        (profile.label().to_owned(), Settings { other, ..Settings::default() }.arguments([]))
    };
    let of_model = |model: &Model| (model.source.name.clone(), fixed_options(model, &keys).arguments([]));
    let (mut shared, mut own_arguments) = (Vec::new(), BTreeMap::new());
    for each in [Vec::from_iter(profiles.iter().map(of_profile)), request.models.iter().map(of_model).collect()] {
        if each.iter().all(|(_, words)| *words == each[0].1) {
            shared.extend(Some(each[0].1.clone()).filter(|words| !words.is_empty()));
        } else {
            own_arguments.extend(each);
        }
    }
    own_arguments.retain(|_, words| !words.is_empty());

    let trust = |profile: &Profile| format!("{}: {}", profile.name(), provenance::trust(profile).join(" "));
    let mut notes: Vec<String> = profiles.iter().map(trust).collect();
    let changes_hardware = keys.iter().any(|key| Target::of(key) == Target::Hardware);
    if changes_hardware && profiles.iter().any(|profile| profile.about().evidence.is_some()) {
        notes.push("A point with other hardware than the validated profile is an extrapolation.".into());
    }
    if request.samples.is_some() {
        notes.push("These designs were drawn at random, so one that was not drawn may beat them.".into());
    }
    if request.aggregate == Some(Aggregate::Sum) && request.models.len() > 1 {
        notes.push(
            "A sum gives each model the chip's memories to itself. `npusim share` holds their weights together.".into(),
        );
    }
    if profiles.iter().any(|profile| profile.chip().is_priced()) {
        let partly =
            profiles.iter().filter(|it| !it.chip().is_priced() && (it.chip().has_energy() || it.chip().has_area()));
        notes.extend(partly.map(|profile| {
            format!(
                "{} has no process node, so its energy and area are not of the same parts as the others'.",
                profile.label()
            )
        }));
    }
    Ok(Record { notes, own_arguments, ..Record::of(request, shared.join(" ")) })
}

/// Rows know their model and their profile by name alone.
fn check_names<'a, T, Rest: PartialEq>(all: &'a [T], parts: impl Fn(&'a T) -> (&'a str, Rest)) -> Result<(), Error> {
    let mut firsts = BTreeMap::new();
    for (name, rest) in all.iter().map(parts) {
        if firsts.get(name).is_some_and(|first| *first != rest) {
            let help = "give each a name of its own, or vary what differs between them, which makes it a column";
            return Err(Error::request(format!("{name} is in this sweep twice, and the two differ\n  help: {help}")));
        }
        firsts.entry(name).or_insert(rest);
    }
    Ok(())
}

/// A model's options, but for those that these keys take the place of.
fn fixed_options(model: &Model, keys: &[&str]) -> Settings {
    let varies = |target: Target<'_>| keys.iter().any(|key| Target::of(key) == target);
    let mut read = model.options.clone();
    read.input_shapes.retain(|(name, _)| name.is_some() || !varies(Target::Input));
    read.dims.retain(|(name, _)| !varies(Target::Dim(name)));
    read.text.prompt_tokens.take_if(|_| varies(Target::PromptTokens));
    read.text.new_tokens.take_if(|_| varies(Target::NewTokens));
    read.text.batch.take_if(|_| varies(Target::Batch));
    Settings {
        read,
        dtype: model.types.dtype.filter(|_| !varies(Target::Dtype)),
        weight_dtype: model.types.weight_dtype.filter(|_| !varies(Target::WeightDtype)),
        kv_dtype: model.types.kv_dtype.filter(|_| !varies(Target::KvDtype)),
        ..Settings::default()
    }
}
