//! The figures of a row, and how those of several models become one.

use strum::{Display, EnumCount, EnumIter, EnumString, IntoEnumIterator, IntoStaticStr};

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    EnumCount,
    EnumIter,
    EnumString,
    IntoStaticStr,
    serde::Serialize,
    serde::Deserialize,
)]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum Metric {
    LatencyMs,
    Fps,
    ItcMs,
    PeakTops,
    Utilisation,
    /// Traffic to and from external memory, with frames following each other.
    DramGbPerS,
    PeakActivationBytes,
    EnergyMj,
    AreaMm2,
    PowerW,
    InferencesPerS,
    /// These are a language model's. The others are then of the pass over its prompt.
    FirstTokenMs,
    PrefillTokensPerS,
    DecodeTokensPerS,
    KvCacheBytes,
}

/// A value for each [`Metric`]; NaN where there is none.
pub(super) type Values = [f64; Metric::COUNT];
pub(super) const NO_VALUES: Values = [f64::NAN; Metric::COUNT];

/// Whether a row was simulated.
pub(super) fn has_figures(values: &Values) -> bool {
    !values[Metric::LatencyMs as usize].is_nan()
}

impl Metric {
    pub(super) fn all() -> impl Iterator<Item = Self> {
        Self::iter()
    }

    /// The name of its column.
    pub fn name(self) -> &'static str {
        self.into()
    }

    pub fn higher_is_better(self) -> bool {
        matches!(
            self,
            Self::Fps
                | Self::InferencesPerS
                | Self::PeakTops
                | Self::Utilisation
                | Self::PrefillTokensPerS
                | Self::DecodeTokensPerS
        )
    }

    pub fn is_of_language(self) -> bool {
        self >= Self::FirstTokenMs
    }

    /// Whether it comes from the profile's coefficients, and so must be labelled.
    pub fn is_first_order(self) -> bool {
        matches!(self, Self::EnergyMj | Self::AreaMm2 | Self::PowerW)
    }

    /// Whether it is a time or a rate of work.
    pub(super) fn is_speed(self) -> bool {
        use Metric::{DecodeTokensPerS, FirstTokenMs, Fps, InferencesPerS, LatencyMs, PrefillTokensPerS};
        matches!(self, LatencyMs | Fps | InferencesPerS | FirstTokenMs | PrefillTokensPerS | DecodeTokensPerS)
    }

    /// Whether work that is not counted would change it.
    pub(super) fn needs_all_work(self) -> bool {
        self.is_speed() || self == Self::EnergyMj
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
#[strum(parse_err_ty = String, parse_err_fn = unknown_aggregate)]
pub enum Aggregate {
    /// Each figure's worst value.
    Worst,
    Geomean,
    /// One frame that runs each model in turn.
    Sum,
}

fn unknown_aggregate(text: &str) -> String {
    format!("'{text}' is not one of worst, geomean and sum")
}

impl Aggregate {
    /// What stands in the model's column.
    pub(super) fn label(self, models: &[&str]) -> String {
        format!("{self} of {}", models.join(" + "))
    }

    /// The models behind such a label, for results that have no other record of them.
    pub(super) fn models_of(label: &str) -> Option<Vec<String>> {
        let (aggregate, models) = label.split_once(" of ")?;
        aggregate.parse::<Self>().ok().map(|_| models.split(" + ").map(Into::into).collect())
    }

    pub(super) fn combine(self, models: &[Values]) -> Values {
        let mut combined = NO_VALUES;
        for metric in Metric::all() {
            let of = |metric: Metric| models.iter().map(move |values| values[metric as usize]);
            let total = |metric| of(metric).sum::<f64>();
            let mean_over = |time| of(metric).zip(of(time)).map(|(value, ms)| value * ms).sum::<f64>() / total(time);
            let first = models[0][metric as usize];
            combined[metric as usize] = match (self, metric) {
                _ if of(metric).any(f64::is_nan) => f64::NAN,
                (
                    Self::Sum,
                    Metric::LatencyMs | Metric::ItcMs | Metric::EnergyMj | Metric::FirstTokenMs | Metric::KvCacheBytes,
                ) => total(metric),
                (
                    Self::Sum,
                    Metric::Fps | Metric::InferencesPerS | Metric::PrefillTokensPerS | Metric::DecodeTokensPerS,
                ) => 1.0 / of(metric).map(f64::recip).sum::<f64>(),
                // A property of the design, such as its area, stays exactly what it is.
                _ if of(metric).all(|value| value == first) => first,
                (Self::Sum, Metric::Utilisation) => mean_over(Metric::ItcMs),
                (Self::Sum, Metric::DramGbPerS) => mean_over(Metric::LatencyMs),
                (Self::Sum, Metric::PowerW) => {
                    let each_ms = of(Metric::EnergyMj).zip(of(metric)).map(|(mj, watts)| mj / watts);
                    total(Metric::EnergyMj) / each_ms.sum::<f64>()
                }
                (Self::Geomean, _) => (of(metric).map(f64::ln).sum::<f64>() / models.len() as f64).exp(),
                _ if metric.higher_is_better() => of(metric).fold(first, f64::min),
                _ => of(metric).fold(first, f64::max),
            };
        }
        combined
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_models_combine() {
        let models = [
            [2.0, 500.0, 1.0, 4.0, 0.8, 1.0, 100.0, 1.0, 7.0, 0.5, 500.0, 2.0, 40.0, 20.0, 1.0],
            [8.0, 125.0, 4.0, 4.0, 0.2, 4.0, 400.0, 9.0, 7.0, 1.125, 125.0, 8.0, 10.0, 5.0, 4.0],
        ];
        for (aggregate, expected) in [
            (Aggregate::Worst, [8.0, 125.0, 4.0, 4.0, 0.2, 4.0, 400.0, 9.0, 7.0, 1.125, 125.0, 8.0, 10.0, 5.0, 4.0]),
            (Aggregate::Geomean, [4.0, 250.0, 2.0, 4.0, 0.4, 2.0, 200.0, 3.0, 7.0, 0.75, 250.0, 4.0, 20.0, 10.0, 2.0]),
            (Aggregate::Sum, [10.0, 100.0, 5.0, 4.0, 0.32, 3.4, 400.0, 10.0, 7.0, 1.0, 100.0, 10.0, 8.0, 4.0, 5.0]),
        ] {
            let found = aggregate.combine(&models);
            assert!(found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-9), "{aggregate}: {found:?}");
            assert!(aggregate.combine(&[models[0], NO_VALUES]).iter().all(|value| value.is_nan()));
        }
    }
}
