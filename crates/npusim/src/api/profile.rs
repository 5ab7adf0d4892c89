use std::fmt::Display;
use std::path::Path;

use npusim_hw::parse_value;

use crate::Error;

/// A chip: its engines, memories and compiler policy.
#[derive(Clone, Debug)]
pub struct Profile(pub(crate) npusim_hw::Profile);

impl Profile {
    /// A bundled profile by name, or else the TOML file at that path.
    pub fn load(name_or_path: impl AsRef<Path>) -> Result<Self, Error> {
        npusim_hw::Profile::load(&name_or_path.as_ref().to_string_lossy()).map(Self).map_err(Error::new)
    }

    /// A profile from its TOML text; `name` is for messages.
    pub fn parse(name: &str, toml: &str) -> Result<Self, Error> {
        npusim_hw::Profile::parse(name, toml).map(Self).map_err(Error::new)
    }

    /// A copy with one value changed, as by `--set KEY=VALUE`.
    pub fn with(&self, key: &str, value: impl Display) -> Result<Self, Error> {
        self.0.with(&[(key, parse_value(&value.to_string()))]).map(Self).map_err(Error::new)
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
