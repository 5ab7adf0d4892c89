//! Changes to the profile: each resource doubled, and each uncertain value at its bounds.

use npusim_hw::{Basis, KeyInfo, Value};
use npusim_platform::parallel::prelude::*;

use super::{Baseline, NEGLIGIBLE, Prediction};

type Settings = Vec<(String, Value)>;

#[derive(Clone, Debug)]
pub struct Upgrade {
    /// The doubled values: one, or every bandwidth together.
    pub settings: Settings,
    pub prediction: Prediction,
}

/// The result when every value that has an `[origin]` range goes to its worse end, and to its better end.
#[derive(Clone, Debug)]
pub struct Range {
    pub slowest: Prediction,
    pub slowest_settings: Settings,
    pub fastest: Prediction,
    pub fastest_settings: Settings,
    /// The values that move the result, the one that moves it most first. Never empty.
    pub causes: Vec<Cause>,
}

/// One value at each of its bounds, with the others as they are.
#[derive(Clone, Debug)]
pub struct Cause {
    pub key: String,
    pub basis: Basis,
    pub slowest: (Value, Prediction),
    pub fastest: (Value, Prediction),
}

impl Cause {
    /// The rate at its better bound over that at its worse.
    fn spread(&self) -> f64 {
        self.fastest.1.rate() / self.slowest.1.rate()
    }
}

pub(super) fn upgrades(baseline: Baseline<'_>) -> Vec<Upgrade> {
    let resources = baseline.profile.values().into_iter().filter(|(key, _)| is_resource(key));
    let doubled: Settings = resources.filter_map(|(key, value)| Some((key, number(2.0 * value.as_f64()?)))).collect();
    let is_bandwidth = |(key, _): &(String, Value)| key.starts_with("dma.") && key.ends_with(".gb_per_s");
    let bandwidths: Settings = doubled.iter().filter(|setting| is_bandwidth(setting)).cloned().collect();
    let trial = |settings: Settings| {
        let prediction = baseline.with_settings(&settings).filter(|prediction| baseline.is_improved_by(prediction))?;
        Some(Upgrade { settings, prediction })
    };
    let mut upgrades: Vec<Upgrade> = doubled.into_par_iter().filter_map(|setting| trial(vec![setting])).collect();
    // All together is news only where it beats each link alone.
    let alone = upgrades.iter().filter(|upgrade| is_bandwidth(&upgrade.settings[0]));
    let best_alone = alone.map(|upgrade| upgrade.prediction.best_speedup()).fold(1.0, f64::max);
    upgrades.extend(trial(bandwidths).filter(|all| all.prediction.best_speedup() >= best_alone * (1.0 + NEGLIGIBLE)));
    upgrades.sort_by(|a, b| a.prediction.rank(&b.prediction));
    upgrades
}

/// Whether a key sizes a part of the chip. Keys end in their units, so this holds for mechanisms yet to come.
fn is_resource(key: &str) -> bool {
    let is_capacity = ["clock_mhz", "kib", "gb_per_s", "_per_cycle"].iter().any(|unit| key.ends_with(unit));
    let is_policy = key.starts_with("compiler.") || key.contains("planning");
    let is_of_engine = ["array.", "engines.", "streams."].iter().any(|table| key.starts_with(table));
    let is_size = is_of_engine && [".rows", ".cols", ".count", ".word_bytes"].iter().any(|name| key.ends_with(name));
    is_size || (is_capacity && !is_policy)
}

pub(super) fn range(baseline: Baseline<'_>) -> Option<Range> {
    let mut causes: Vec<Cause> =
        baseline.profile.keys().into_par_iter().filter_map(|key| cause(baseline, key)).collect();
    causes.sort_by(|a, b| b.spread().total_cmp(&a.spread()));
    let corner = |end: fn(&Cause) -> &(Value, Prediction)| {
        let settings: Settings = causes.iter().map(|cause| (cause.key.clone(), end(cause).0.clone())).collect();
        Some((baseline.with_settings(&settings)?, settings))
    };
    let (slowest, slowest_settings) = corner(|cause| &cause.slowest)?;
    let (fastest, fastest_settings) = corner(|cause| &cause.fastest)?;
    (!causes.is_empty()).then_some(Range { slowest, slowest_settings, fastest, fastest_settings, causes })
}

/// `None` for a value without a range, or one that this model does not feel.
fn cause(baseline: Baseline<'_>, KeyInfo { key, origin, .. }: KeyInfo) -> Option<Cause> {
    let origin = origin?;
    let at = |bound: f64| Some((number(bound), baseline.with_settings(&[(key.clone(), number(bound))])?));
    let [low, high] = origin.range?;
    let (low, high) = (at(low)?, at(high)?);
    let (slowest, fastest) = if low.1.rate() < high.1.rate() { (low, high) } else { (high, low) };
    (slowest.1.rate() < fastest.1.rate()).then_some(Cause { key, basis: origin.basis, slowest, fastest })
}

/// Whole numbers stay whole, since keys that count take no others.
fn number(value: f64) -> Value {
    if value.fract() == 0.0 { (value as u64).into() } else { value.into() }
}
