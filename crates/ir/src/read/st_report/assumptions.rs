//! Collects what had to be assumed into one warning.

/// Layers named for each assumption.
const EXAMPLES: usize = 3;
/// Distinct assumptions spelled out.
const LISTED: usize = 12;

#[derive(Default)]
pub(super) struct Assumptions {
    /// What was assumed, of which layers first, and of how many in all.
    listed: Vec<(String, Vec<String>, usize)>,
    unlisted: usize,
}

impl Assumptions {
    pub fn note(&mut self, layer: &str, assumed: impl Into<String>) {
        let assumed = assumed.into();
        let place = self.listed.iter().position(|(known, ..)| *known == assumed).unwrap_or(self.listed.len());
        if place == LISTED {
            self.unlisted += 1;
            return;
        }
        if place == self.listed.len() {
            self.listed.push((assumed, Vec::new(), 0));
        }
        let (_, examples, total) = &mut self.listed[place];
        examples.extend((*total < EXAMPLES).then(|| layer.into()));
        *total += 1;
    }

    pub fn warning(&self) -> Option<String> {
        let describe = |(assumed, examples, total): &(String, Vec<String>, usize)| match total - examples.len() {
            0 => format!("{assumed} ({})", examples.join(", ")),
            more => format!("{assumed} ({} and {more} more)", examples.join(", ")),
        };
        let mut parts: Vec<String> = self.listed.iter().map(describe).collect();
        parts.extend((self.unlisted > 0).then(|| format!("and details of {} more layers", self.unlisted)));
        (!parts.is_empty()).then(|| {
            format!("the report leaves some layers open; the model file would not. Assumed: {}", parts.join("; "))
        })
    }
}
