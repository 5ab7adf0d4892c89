//! Collects what had to be assumed into one warning, and the work that could not be counted into another.

/// Layers named for each assumption.
const EXAMPLES: usize = 3;
/// Distinct assumptions spelled out.
const LISTED: usize = 12;

#[derive(Default)]
pub(super) struct Assumptions {
    /// What was assumed, of which layers first, and of how many in all.
    listed: Vec<(String, Vec<String>, usize)>,
    unlisted: usize,
    /// Layers that have an operation count but no operator here, and that count.
    uncounted: Vec<(String, u64)>,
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

    pub fn note_uncounted(&mut self, layer: &str, macc: u64) {
        self.uncounted.push((layer.into(), macc));
    }

    pub fn warnings(&self) -> Vec<String> {
        self.uncounted_warning().into_iter().chain(self.assumed_warning()).collect()
    }

    fn uncounted_warning(&self) -> Option<String> {
        let examples: Vec<String> = self.uncounted.iter().take(EXAMPLES).map(|(layer, _)| layer.clone()).collect();
        let macc = self.uncounted.iter().fold(0_u64, |total, (_, macc)| total.saturating_add(*macc));
        let layers = some_of(&examples, self.uncounted.len());
        (macc > 0).then(|| {
            format!("{macc} macc of the report are not counted, since their layers are not modelled ({layers})")
        })
    }

    fn assumed_warning(&self) -> Option<String> {
        let describe = |(assumed, examples, total): &(String, Vec<String>, usize)| {
            format!("{assumed} ({})", some_of(examples, *total))
        };
        let mut parts: Vec<String> = self.listed.iter().map(describe).collect();
        parts.extend((self.unlisted > 0).then(|| format!("and details of {} more layers", self.unlisted)));
        (!parts.is_empty()).then(|| {
            format!("the report leaves some layers open; the model file would not. Assumed: {}", parts.join("; "))
        })
    }
}

fn some_of(examples: &[String], total: usize) -> String {
    match total - examples.len() {
        0 => examples.join(", "),
        more => format!("{} and {more} more", examples.join(", ")),
    }
}
