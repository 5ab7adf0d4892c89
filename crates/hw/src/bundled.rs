//! The names of the profiles that come with npusim.

use npusim_profiles::{ALIASES, PROFILES};

/// The bundled profiles that describe a whole chip.
pub fn bundled_names() -> impl Iterator<Item = &'static str> {
    PROFILES.iter().map(|(name, _)| *name)
}

/// The bundled name that an alias stands for; any other name as it is. Takes lower case.
pub fn unalias(name: &str) -> &str {
    ALIASES.iter().find(|(alias, _)| *alias == name).map_or(name, |(_, bundled)| bundled)
}
