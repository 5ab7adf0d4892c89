//! The two times of a frame that a published or measured figure can be of.

use npusim_timing::Totals;

use crate::Likely;

/// Which of a run's times a case gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum Metric {
    #[strum(serialize = "latency_ms")]
    Latency,
    /// Without host nodes.
    #[strum(serialize = "itc_ms")]
    Itc,
}

impl Metric {
    pub fn ms(self, totals: Totals) -> f64 {
        let us = match self {
            Self::Latency => totals.latency_us,
            Self::Itc => totals.itc_us,
        };
        us / 1e3
    }

    pub fn range_ms(self, likely: Likely) -> [f64; 2] {
        match self {
            Self::Latency => likely.latency_ms,
            Self::Itc => likely.itc_ms,
        }
    }
}
