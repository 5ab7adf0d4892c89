//! The one error of all readers: the file, the place in it, the cause and the remedy.

use std::fmt;

use crate::ShapeError;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub struct ReadError {
    /// Outermost first: file, then line or node, then attribute.
    places: Vec<String>,
    cause: String,
    remedy: Option<String>,
}

pub type ReadResult<T> = Result<T, ReadError>;

impl ReadError {
    pub fn new(cause: impl fmt::Display) -> Self {
        Self { places: Vec::new(), cause: cause.to_string(), remedy: None }
    }

    /// Says what to do about it, unless a more specific remedy is already there.
    pub fn remedy(mut self, remedy: impl Into<String>) -> Self {
        self.remedy.get_or_insert_with(|| remedy.into());
        self
    }

    /// Replaces the cause by a more exact one.
    pub(crate) fn because(self, cause: String) -> Self {
        Self { cause, ..self }
    }

    /// Says what to do about it, in place of any remedy so far: the root cause lies elsewhere.
    pub(super) fn remedy_instead(self, remedy: impl Into<String>) -> Self {
        Self { remedy: Some(remedy.into()), ..self }
    }

    /// Adds the enclosing place.
    pub fn at(mut self, place: impl fmt::Display) -> Self {
        self.places.insert(0, place.to_string());
        self
    }

    pub fn at_node(self, name: &str, op: &str) -> Self {
        self.at(format_args!("node '{name}' ({op})"))
    }

    /// The place and the cause, without the file and the remedy.
    pub fn within_file(&self) -> String {
        Self { places: self.places.iter().skip(1).cloned().collect(), cause: self.cause.clone(), remedy: None }
            .to_string()
    }

    /// An operator that we do not know, and whose output shape the file does not give.
    pub fn unknown_operator(inputs: &[&str]) -> Self {
        let cut = if inputs.is_empty() { "TENSOR".into() } else { inputs.join(",") };
        Self::new("npusim does not know this operator, and the file does not give its output shape")
            .remedy(format!("cut the graph before it with --outputs {cut}; if it comes first, replace it with standard operators, or export the model with its shapes"))
    }
}

impl From<ShapeError> for ReadError {
    fn from(error: ShapeError) -> Self {
        Self::new(error)
    }
}

impl fmt::Display for ReadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.places.iter().try_for_each(|place| write!(f, "{place}: "))?;
        f.write_str(&self.cause)?;
        self.remedy.iter().try_for_each(|remedy| write!(f, "\n  help: {remedy}"))
    }
}

/// The candidate that `name` is most likely a slip for.
pub fn nearest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let scored = candidates.into_iter().map(|candidate| (strsim::jaro_winkler(name, candidate), candidate));
    scored.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, candidate)| candidate)
}
