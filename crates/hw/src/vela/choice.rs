//! Which core, system and memory mode of a `vela.ini` a user means: `vela.ini:CORE:SYSTEM:MODE`, in any order.

use crate::{ProfileError, bundled_names, ini};

const SYSTEM: &str = "System_Config.";
const MODE: &str = "Memory_Mode.";
/// For a system whose name says which kind of core it is for.
const USUAL_CORES: [(&str, &str); 2] = [("u55", "ethos-u55-128"), ("u65", "ethos-u65-256")];

pub(super) struct Choice<'a> {
    /// A bundled profile.
    pub core: &'static str,
    pub is_core_assumed: bool,
    /// Sections, by their full names.
    pub system: &'a str,
    pub mode: &'a str,
}

pub(crate) fn recognises(text: &str) -> bool {
    [SYSTEM, MODE].iter().any(|kind| !sections_of(text, kind).is_empty())
}

/// A profile's name as the path of a file, and the words that follow its `.ini`, each after a colon.
pub fn split_name(name: &str) -> (&str, &str) {
    name.to_ascii_lowercase().rfind(".ini:").map_or((name, ""), |at| name.split_at(at + ".ini".len()))
}

/// A section's name without its kind.
pub(super) fn short(section: &str) -> &str {
    section.split_once('.').map_or(section, |(_, name)| name)
}

fn sections_of<'a>(text: &'a str, kind: &str) -> Vec<&'a str> {
    let is_kind = |name: &&str| name.get(..kind.len()).is_some_and(|start| start.eq_ignore_ascii_case(kind));
    ini::sections(text).filter(is_kind).collect()
}

pub(super) fn choose<'a>(file: &str, text: &'a str, words: &str) -> Result<Choice<'a>, ProfileError> {
    let cores: Vec<&'static str> = bundled_names().filter(|name| name.starts_with("ethos-")).collect();
    let (systems, modes) = (sections_of(text, SYSTEM), sections_of(text, MODE));
    let refuse = |cause: String| {
        let names = |sections: &[&str]| sections.iter().map(|name| short(name)).collect::<Vec<_>>().join(", ");
        ProfileError(format!(
            "{file}: {cause}\n  help: give the profile as {file}:CORE:SYSTEM:MODE\n    cores: {}\n    systems: {}\n    modes: {}",
            cores.join(", "),
            names(&systems),
            names(&modes)
        ))
    };
    let words: Vec<&str> = words.split(':').map(str::trim).filter(|word| !word.is_empty()).collect();
    let names = |word: &str, choice: &str| [choice, short(choice)].iter().any(|name| name.eq_ignore_ascii_case(word));
    let is_known = |word: &&&str| cores.iter().chain(&systems).chain(&modes).any(|choice| names(word, choice));
    if let Some(word) = words.iter().find(|word| !is_known(word)) {
        return Err(refuse(format!("'{word}' is no core that npusim has, nor a system or memory mode of this file")));
    }
    let named = |choices: &[&str], what: &str| {
        let mut places = (0..choices.len()).filter(|&place| words.iter().any(|word| names(word, choices[place])));
        match (places.next(), places.next()) {
            (_, Some(_)) => Err(refuse(format!("more than one {what} has been named, or has that name"))),
            (first, None) => Ok(first),
        }
    };
    let section = |sections: &[&'a str], kind: &str, what: &str| match (named(sections, what)?, sections) {
        (Some(place), _) => Ok(sections[place]),
        (None, [only]) => Ok(*only),
        (None, []) => Err(ProfileError(format!("{file}: there is no {what}\n  help: add a section [{kind}NAME]"))),
        (None, _) => Err(refuse(format!("name one {what} of its {}", sections.len()))),
    };
    let (system, mode) = (section(&systems, SYSTEM, "system")?, section(&modes, MODE, "memory mode")?);
    let usual = USUAL_CORES.iter().find(|(kind, _)| system.to_lowercase().contains(kind)).map(|&(_, core)| core);
    let core = named(&cores, "core")?.map(|place| cores[place]);
    let is_core_assumed = core.is_none();
    let core =
        core.or(usual).ok_or_else(|| refuse(format!("name the core, since '{}' does not say", short(system))))?;
    Ok(Choice { core, is_core_assumed, system, mode })
}
