use std::fmt::Display;
use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;

use npusim_hw::parse_value;
use npusim_report::catalogue;

use crate::{Error, Format, Report};

/// A chip: its engines, memories and compiler policy. It is cheap to clone.
#[derive(Clone, Debug)]
pub struct Profile(pub(crate) Arc<npusim_hw::Profile>);

impl Profile {
    pub(crate) fn new(profile: npusim_hw::Profile) -> Self {
        Self(Arc::new(profile))
    }

    /// The names that [`Profile::load`] takes without a file.
    pub fn bundled() -> impl Iterator<Item = &'static str> {
        npusim_hw::bundled_names()
    }

    /// A bundled profile by name, or else the TOML file at that path.
    pub fn load(name_or_path: impl AsRef<Path>) -> Result<Self, Error> {
        npusim_hw::Profile::load(&name_or_path.as_ref().to_string_lossy()).map(Self::new).map_err(Error::profile)
    }

    /// A profile from its TOML text; `name` is for messages.
    pub fn parse(name: &str, toml: &str) -> Result<Self, Error> {
        npusim_hw::Profile::parse(name, toml).map(Self::new).map_err(Error::profile)
    }

    /// A copy with one value changed, as by `--set KEY=VALUE`.
    pub fn with(&self, key: &str, value: impl Display) -> Result<Self, Error> {
        self.with_all([(key, value)])
    }

    /// A copy with several values changed, which need only be valid together.
    pub fn with_all<'a>(&self, settings: impl IntoIterator<Item = (&'a str, impl Display)>) -> Result<Self, Error> {
        let settings = settings.into_iter().map(|(key, value)| (key, parse_value(&value.to_string())));
        self.0.with(&Vec::from_iter(settings)).map(Self::new).map_err(Error::profile)
    }

    /// A copy that reports and sweeps call by this name.
    #[must_use]
    pub fn named(&self, name: &str) -> Self {
        Self::new(self.0.named(name))
    }

    /// The text of a file that gives this profile, with all its changes. It extends the nearest profile that has a
    /// file or is bundled.
    pub fn to_toml(&self) -> String {
        self.0.to_toml()
    }

    /// What the user should be told: each value that changes nothing, and what reading another tool's file left out.
    pub fn notes(&self) -> Vec<String> {
        self.0.notes()
    }

    /// All of it, the files that it extends too, for another process. Only this release of npusim need read it.
    pub fn snapshot(&self) -> Vec<u8> {
        self.0.snapshot()
    }

    /// From a [`Profile::snapshot`].
    pub fn restore(snapshot: &[u8]) -> Result<Self, Error> {
        npusim_hw::Profile::restore(snapshot).map(Self::new).map_err(Error::profile)
    }

    /// The name that reports show.
    pub fn name(&self) -> &str {
        self.0.name()
    }

    /// How far to trust an estimate, in words: what the profile was validated against, and what has changed since.
    pub fn accuracy(&self) -> String {
        npusim_report::provenance::trust(&self.0).join(" ")
    }
}

/// Every key, as `npusim profiles show` has them: a table, or JSON.
impl Report for Profile {
    fn write(&self, format: Format, out: &mut dyn Write) -> io::Result<()> {
        match format {
            Format::Table => catalogue::keys_table(&self.0, out),
            Format::Json => catalogue::keys_json(&self.0, out),
            _ => Err(format.unsupported("a profile", "table or json")),
        }
    }
}
