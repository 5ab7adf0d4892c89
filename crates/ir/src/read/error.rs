//! The one error of all readers: the file, the place in it, the cause and the remedy.

use std::borrow::Cow;
use std::fmt;

use crate::ShapeError;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub struct ReadError {
    /// Outermost first: file, then line or node, then attribute.
    places: Vec<String>,
    cause: String,
    remedy: Option<String>,
    is_in_options: bool,
    /// Outputs that were asked for by a node's name or a shortened one, each with the tensor that it means.
    pub(super) aliases: Vec<[String; 2]>,
}

pub type ReadResult<T> = Result<T, ReadError>;

impl ReadError {
    pub fn new(cause: impl fmt::Display) -> Self {
        Self { places: Vec::new(), cause: cause.to_string(), remedy: None, is_in_options: false, aliases: Vec::new() }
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
        self.clone().without_file().within_text()
    }

    /// The places and the cause, to go into another message.
    pub(super) fn within_text(self) -> String {
        Self { remedy: None, ..self }.to_string()
    }

    pub(super) fn without_file(mut self) -> Self {
        self.places.drain(..self.places.len().min(1));
        self
    }

    /// Marks a fault of the user's options, which no other way of reading the file can mend.
    pub(super) fn in_options(self) -> Self {
        Self { is_in_options: true, ..self }
    }

    pub(super) fn is_in_options(&self) -> bool {
        self.is_in_options
    }

    /// A model with nothing to simulate.
    pub fn no_work() -> Self {
        Self::new("no output of the graph is computed from an input")
            .remedy("check that the file is whole, or name other tensors with --outputs")
    }

    /// A file whose layers are gone, since a tool turned them into its own code. `how` says which, and what it did.
    pub(super) fn compiled(how: &str) -> Self {
        Self::new(format!("this is a model that {how}, so its layers cannot be counted"))
            .remedy("give the original file, from before that step")
    }

    /// An operator that we do not know, and whose output shape the file does not give. `cut` names those of its inputs
    /// that take work to compute.
    pub(super) fn unknown_operator(cut: &[&str]) -> Self {
        Self::new("npusim does not know this operator, and the file does not give its output shape")
            .remedy(cut_or("export the model with its shapes, or with standard operators in its place", cut))
    }
}

/// A remedy, after the cut of the graph at these tensors if there are any.
pub(super) fn cut_or(other: &str, cut: &[&str]) -> String {
    match cut {
        [] => other.into(),
        names => format!("cut the graph before it with --outputs {} or {other}", shell_word(&names.join(","))),
    }
}

/// A word as a shell reads it back.
pub fn shell_word(word: &str) -> Cow<'_, str> {
    let is_plain = |c: char| c.is_alphanumeric() || "_-+=.,:/@%".contains(c);
    if !word.is_empty() && word.chars().all(is_plain) {
        word.into()
    } else {
        format!("'{}'", word.replace('\'', r"'\''")).into()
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
