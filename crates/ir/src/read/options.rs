//! What the user may change while a model is read: input sizes, symbolic dimensions, outputs and tokens.

use strum::{Display, EnumString};

use crate::Shape;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ReadOptions {
    /// In the file's own axis order. Without a name, a shape is for the first input.
    pub input_shapes: Vec<(Option<String>, Shape)>,
    pub dims: Vec<(String, u64)>,
    /// Tensors at which to cut the graph; empty for the file's own outputs.
    pub outputs: Vec<String>,
    pub text: Text,
    /// Only a compiler's partitions are wanted of the file, so its sizes may stay open.
    pub placement_only: bool,
}

/// What the user asks of a language model.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Text {
    pub prompt_tokens: Option<u64>,
    /// Of the answer.
    pub new_tokens: Option<u64>,
    pub batch: Option<u64>,
    pub phase: Option<Phase>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Phase {
    /// The whole prompt, which gives the first token.
    Prefill,
    /// The step after that.
    Decode,
}

impl ReadOptions {
    /// The tensors at which the user cuts the graph, or else the file's `own` outputs.
    pub(super) fn outputs_or<'a>(&'a self, own: impl FnOnce() -> Vec<&'a str>) -> Vec<&'a str> {
        if self.outputs.is_empty() { own() } else { self.outputs.iter().map(String::as_str).collect() }
    }
}

impl Text {
    /// The options that were given, as flag and value.
    pub fn options(&self) -> Vec<(&'static str, String)> {
        let counts = self.counts().into_iter().filter_map(|(flag, count)| Some((flag, count?.to_string())));
        counts.chain(self.phase.map(|phase| ("--phase", phase.to_string()))).collect()
    }

    pub(super) fn counts(&self) -> [(&'static str, Option<u64>); 3] {
        [("--prompt-tokens", self.prompt_tokens), ("--new-tokens", self.new_tokens), ("--batch", self.batch)]
    }

    pub(super) fn is_given(&self) -> bool {
        *self != Self::default()
    }
}
