//! How long work took. No result depends on it: it only paces reports of progress.

use std::time::{Duration, Instant};

pub struct Stopwatch(Option<Instant>);

impl Stopwatch {
    pub fn start() -> Self {
        Self(cfg!(feature = "clock").then(Instant::now))
    }

    /// `None` in a build without a clock.
    pub fn elapsed(&self) -> Option<Duration> {
        self.0.map(|started| started.elapsed())
    }
}
