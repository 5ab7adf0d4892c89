//! Sizes that a model leaves open, and that `--dim` sets: those of its inputs, and those known only at run time.

use std::collections::BTreeSet;

use super::{ReadError, ReadResult, shell_word};

/// A size with no bound in the file is taken to be this. A bound far above it is seldom reached, and is cut down.
const UNBOUNDED_SIZE: u64 = 100;
const LARGEST_BOUND: u64 = 1000;

#[derive(Default)]
pub(super) struct OpenSizes {
    given: Vec<(String, u64)>,
    known: BTreeSet<String>,
    warnings: Vec<String>,
    /// Warnings of sizes that the file bounds. They matter least and can be many, so they come last.
    bounded: Vec<String>,
}

impl OpenSizes {
    /// `given` is what `--dim` says, and `of_inputs` the names in the inputs' shapes.
    pub fn new<'a>(given: &[(String, u64)], of_inputs: impl Iterator<Item = &'a String>) -> Self {
        Self { given: given.into(), known: of_inputs.cloned().collect(), ..Self::default() }
    }

    /// What the user gave for `name`. Otherwise `None`, and the first time a warning of what is done `instead`.
    fn given(&mut self, name: &str, instead: impl FnOnce() -> String) -> Option<u64> {
        let size = self.given.iter().rev().find(|(given, _)| given == name).map(|&(_, size)| size);
        if !self.known.contains(name) {
            self.known.insert(name.into());
            self.warnings.extend(size.is_none().then(instead));
        }
        size
    }

    /// A size of a node's result that depends on the data, and is at most `bound`.
    pub fn at_run_time(&mut self, node: &str, name: &str, bound: Option<u64>) -> u64 {
        let assumed = bound.map_or(UNBOUNDED_SIZE, |bound| bound.min(LARGEST_BOUND));
        let source = if Some(assumed) == bound { "its bound" } else { "a default" };
        let warning = || {
            let option = Self::option(name, assumed);
            format!(
                "node '{node}': a size is known only at run time, so {source} of {assumed} is assumed; {option} sets it"
            )
        };
        let earlier = self.warnings.len();
        let size = self.given(name, warning).unwrap_or(assumed);
        if Some(assumed) == bound {
            self.bounded.extend(self.warnings.drain(earlier..));
        }
        size
    }

    /// The turns of a loop that ends at run time, and at the latest after `bound`. `None` if nothing says how many.
    pub fn turns(&mut self, name: &str, bound: Option<u64>) -> Option<u64> {
        let warning = || {
            let counted = bound.map_or("only the first is".into(), |bound| format!("its bound of {bound} is"));
            let option = Self::option(name, bound.unwrap_or(10));
            format!("node '{name}': its turns are known only at run time, so {counted} counted; {option} sets them")
        };
        self.given(name, warning).or(bound)
    }

    pub fn option(name: &str, size: u64) -> String {
        format!("--dim {}", shell_word(&format!("{name}={size}")))
    }

    /// The warnings. A `--dim` that named nothing is an error.
    pub fn finish(self) -> ReadResult<Vec<String>> {
        let Some((name, _)) = self.given.iter().find(|(name, _)| !self.known.contains(name)) else {
            return Ok([self.warnings, self.bounded].concat());
        };
        Err(ReadError::new(format!("there is no symbolic dimension '{name}'")).remedy(if self.known.is_empty() {
            "this model's sizes are fixed; change them with --input-shape".into()
        } else {
            format!("--dim takes one of: {}", Vec::from_iter(self.known).join(", "))
        }))
    }
}
