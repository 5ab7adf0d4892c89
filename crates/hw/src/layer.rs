//! One profile file, and the chain of files that it extends.

use std::io::Read;
use std::ops::Range;
use std::path::{Path, PathBuf};

use npusim_platform::files;
use npusim_profiles::PROFILES;
use serde_json::{Map, Value};
use toml::de::{DeTable, DeValue};

use crate::about::ABOUT_KEYS;
use crate::error::{Fault, nearest};
use crate::{About, FORMAT_VERSION, MAX_EXTENDS_DEPTH, ProfileError, bundled_names, scalesim, tree, unalias, vela};

pub const MAX_PROFILE_BYTES: u64 = 1 << 20;

#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub(crate) struct Layer {
    /// The bundled name or the path.
    pub label: String,
    /// `None` for a bundled profile.
    pub path: Option<PathBuf>,
    text: String,
    pub about: About,
    pub hardware: Value,
    /// What was assumed or left out in reading another tool's format.
    pub notes: Vec<String>,
}

impl Layer {
    /// A bundled profile by name, or else the file at that path from `folder`.
    pub fn find(name: &str, folder: &Path) -> Result<Self, ProfileError> {
        let lower = name.to_lowercase();
        let wanted = unalias(&lower);
        if let Some((name, text)) = PROFILES.iter().find(|(name, _)| *name == wanted) {
            return Self::of_toml(name, None, (*text).to_owned(), Vec::new());
        }
        let (file, words) = if files::is_file(&folder.join(name)) { (name, "") } else { vela::split_name(name) };
        let path = folder.join(file);
        if files::is_file(&path) {
            return Self::parse(&format!("{}{words}", path.display()), Some(path.clone()), read_text(&path)?);
        }
        let family: Vec<&str> = bundled_names().filter(|bundled| bundled.starts_with(wanted)).collect();
        Err(ProfileError(if family.len() > 1 {
            format!("'{name}' is not one profile\n  help: choose from {}", family.join(", "))
        } else if files::exists(&path) {
            format!(
                "'{name}' is not a regular file\n  help: give the path of a file; save a pipe's content to one first"
            )
        } else {
            let guess = nearest(name, bundled_names()).unwrap_or_default();
            format!(
                "'{name}' is neither a bundled profile nor a file\n  \
                 help: the nearest bundled one is '{guess}'; `npusim profiles` lists them all"
            )
        }))
    }

    pub fn parse(label: &str, path: Option<PathBuf>, text: String) -> Result<Self, ProfileError> {
        let (file, words) = vela::split_name(label);
        let (text, notes) = match () {
            _ if scalesim::recognises(&text) => scalesim::translate(label, &text)?,
            _ if vela::recognises(&text) => vela::translate(file, &text, words)?,
            _ if words.is_empty() || path.as_ref().is_some_and(|path| path == Path::new(label)) => (text, Vec::new()),
            _ => {
                return Err(ProfileError(format!(
                    "{file}: this has none of Vela's sections to choose from\n  help: leave out `{words}`"
                )));
            }
        };
        Self::of_toml(label, path, text, notes)
    }

    fn of_toml(label: &str, path: Option<PathBuf>, text: String, notes: Vec<String>) -> Result<Self, ProfileError> {
        let table = DeTable::parse(&text).map_err(|error| {
            ProfileError::at_span(label, &text, error.span().unwrap_or_default(), error.message().trim())
        })?;
        let entries = table.into_inner().into_iter();
        let entries = entries.map(|(key, value)| (key.into_inner().into_owned(), tree::from_toml(value.into_inner())));
        let (about, hardware): (Map<_, _>, Map<_, _>) =
            entries.partition(|(key, _)| ABOUT_KEYS.contains(&key.as_str()));
        let mut layer =
            Self { label: label.into(), path, text, about: About::default(), hardware: hardware.into(), notes };
        layer.about = read_about(&about.into()).map_err(|fault| layer.error(&fault))?;
        for (key, value) in layer.hardware.as_object().into_iter().flatten() {
            tree::check_numbers(key, value).map_err(|fault| layer.error(&fault))?;
        }
        Ok(layer)
    }

    /// This layer and those it extends, the base first.
    pub fn with_ancestors(self) -> Result<Vec<Self>, ProfileError> {
        let mut layers = vec![self];
        while let Some((child, parent)) = layers.last().and_then(|child| Some((child, child.about.extends.as_ref()?))) {
            if layers.len() > MAX_EXTENDS_DEPTH {
                let message = format!("profiles extend each other in a circle, or more than {MAX_EXTENDS_DEPTH} deep");
                return Err(child.error(&Fault::new("extends", message)));
            }
            let folder = child.path.as_deref().and_then(Path::parent).unwrap_or(Path::new(""));
            let parent = Self::find(parent, folder)
                .map_err(|error| ProfileError(format!("{error}\n  note: {} extends it", child.label)))?;
            layers.push(parent);
        }
        layers.reverse();
        Ok(layers)
    }

    /// Shows a fault at its key's line, or at the nearest table that this file has.
    pub fn error(&self, fault: &Fault) -> ProfileError {
        let span = DeTable::parse(&self.text).ok().and_then(|table| span_of(table.get_ref(), &fault.key));
        match span {
            Some(span) => ProfileError::at_span(&self.label, &self.text, span, &fault.describe()),
            None => ProfileError(format!(
                "{}: {}\n  help: start from a whole profile with `extends = \"systolic\"`, or see `npusim profiles show`",
                self.label,
                fault.describe()
            )),
        }
    }
}

fn read_about(about: &Value) -> Result<About, Fault> {
    // Checked first: a newer file may be wrong in ways that would only mislead.
    if let Some(version) = about["format"].as_u64().filter(|version| !(1..=FORMAT_VERSION).contains(version)) {
        let message = format!("this npusim reads format {FORMAT_VERSION}, not {version}; upgrade npusim");
        return Err(Fault::new("format", message));
    }
    tree::deserialize(about)
}

fn read_text(path: &Path) -> Result<String, ProfileError> {
    let mut bytes = Vec::new();
    let read = std::fs::File::open(path).and_then(|file| file.take(MAX_PROFILE_BYTES + 1).read_to_end(&mut bytes));
    match read {
        Err(error) => Err(ProfileError(format!("{}: {error}", path.display()))),
        Ok(size) if size as u64 > MAX_PROFILE_BYTES => Err(ProfileError(format!(
            "{}: larger than the limit of {} KiB for a profile\n  help: is this a model, given as --profile?",
            path.display(),
            MAX_PROFILE_BYTES >> 10
        ))),
        Ok(_) => Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned()),
    }
}

/// The span of the longest part of a dotted key that the table has. Names may hold dots, as those in `[origin]` do.
fn span_of(table: &DeTable<'_>, key: &str) -> Option<Range<usize>> {
    let within = table.iter().filter(|(name, _)| tree::is_within(key, name.get_ref()));
    let (name, value) = within.max_by_key(|(name, _)| name.get_ref().len())?;
    let inner = match (value.get_ref(), key.get(name.get_ref().len() + 1..)) {
        (DeValue::Table(table), Some(rest)) => span_of(table, rest),
        _ => None,
    };
    inner.or(Some(name.span()))
}
