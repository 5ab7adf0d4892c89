//! The network graphs bundled with npusim, in its TOML graph format.

/// A bundled graph.
#[derive(Clone, Copy, Debug)]
pub struct Model {
    pub name: &'static str,
    pub description: &'static str,
    pub toml: &'static str,
}

pub const MODELS: &[Model] = &[];
