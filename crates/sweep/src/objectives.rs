//! What a front trades when the user does not say: speed against cost.

use npusim_hw::is_cost_key;

use super::{Metric, Objective, Setting};

const FRAMES_KEY: &str = "compiler.frames_in_flight";

/// What is known of all the designs of a sweep.
pub(super) struct Trade {
    /// The metrics that every one has.
    pub complete: Vec<Metric>,
    /// Whether each has a process, so that its area and energy follow its clock and its links too.
    pub prices_all: bool,
    /// Whether some have several frames in flight.
    pub overlaps: bool,
}

impl Trade {
    /// Speed, energy and area where known, and each varied number that those do not already price.
    pub fn objectives(&self, settings: &[Setting]) -> Vec<Objective> {
        let speeds: &[Metric] = match self.complete.contains(&Metric::DecodeTokensPerS) {
            true => &[Metric::DecodeTokensPerS, Metric::FirstTokenMs],
            false => &[Metric::LatencyMs],
        };
        let overlaps = self.overlaps || settings.iter().any(|setting| setting.name == FRAMES_KEY);
        let others = overlaps.then_some(Metric::InferencesPerS).into_iter().chain([Metric::EnergyMj, Metric::AreaMm2]);
        let metrics = speeds.iter().copied().chain(others.filter(|metric| self.complete.contains(metric)));
        let keys = settings.iter().filter(|key| key.is_numeric() && !key.is_workload() && !self.prices(&key.name));
        metrics
            .map(|metric| -> &str { metric.name() })
            .chain(keys.map(|key| key.name.as_str()))
            .map(Objective::natural)
            .collect()
    }

    fn prices(&self, key: &str) -> bool {
        let has_area = self.complete.contains(&Metric::AreaMm2);
        match key.split('.').collect::<Vec<_>>()[..] {
            [.., "count_per_frame"] => true,
            ["array", size] | ["engines", _, size] => has_area && ["rows", "cols", "count"].contains(&size),
            ["memory", name, "kib"] => has_area && !["dram", "flash", "external_flash"].contains(&name),
            ["dma", "prefetch_kib"] => has_area,
            ["clock_mhz"] | ["dma", _, "gb_per_s" | "bytes_per_cycle"] | [.., "local_kib"] | [.., "blocks", "kib"] => {
                self.prices_all
            }
            _ => is_cost_key(key),
        }
    }
}
