//! The profile values that a fit may move.

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use npusim_hw::{Basis, KeyInfo, Profile};

use npusim_sim::Error;

/// Values in one fit.
const MAX_PARAMETERS: usize = 64;
/// A value that has no range of its own may go this many times lower or higher.
const DEFAULT_REACH: f64 = 4.0;
const SIGNIFICANT_DIGITS: usize = 4;

/// A key to fit, perhaps a pattern, with the range that the user gave it.
#[derive(Clone, Debug, PartialEq)]
pub struct FitKey {
    pub key: String,
    pub range: Option<[f64; 2]>,
}

impl FromStr for FitKey {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let Some((key, range)) = text.split_once('=') else { return Ok(Self { key: text.trim().into(), range: None }) };
        let ends =
            range.split_once(':').and_then(|(low, high)| Some([low.trim().parse().ok()?, high.trim().parse().ok()?]));
        let range = ends.ok_or_else(|| format!("'{range}' is not LOW:HIGH, such as 0.5:8"))?;
        Ok(Self { key: key.trim().into(), range: Some(range) })
    }
}

impl fmt::Display for FitKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.key)?;
        self.range.iter().try_for_each(|[low, high]| write!(f, "={low}:{high}"))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Parameter {
    pub key: String,
    pub unit: String,
    /// `None` where the profile leaves it unset.
    pub present: Option<f64>,
    pub range: [f64; 2],
    /// Whether the key takes only whole numbers.
    whole: bool,
    /// The profile that sets it; `None` for a default.
    set_by: Option<String>,
    was_fitted: bool,
}

impl Parameter {
    /// The `wanted` keys, or without any, those that the profile marks as fitted.
    pub fn choose(profile: &Profile, wanted: &[FitKey]) -> Result<Vec<Self>, Error> {
        let known = profile.keys();
        let mut chosen: Vec<Self> = Vec::new();
        for FitKey { key, range } in wanted {
            for key in profile.resolve(key)? {
                chosen.retain(|earlier| earlier.key != key);
                chosen.push(Self::new(profile, &key, known.iter().find(|info| info.key == key), *range)?);
            }
        }
        if wanted.is_empty() {
            for info in known.iter().filter(|info| is_fitted(info)) {
                chosen.push(Self::new(profile, &info.key, Some(info), None)?);
            }
        }
        match chosen.len() {
            0 => Err(Error::Request(format!(
                "{} marks no value as fitted\n  help: choose some with --fit KEY[=LOW:HIGH]; \
                 `npusim profiles show` lists the keys",
                profile.name()
            ))),
            1..=MAX_PARAMETERS => Ok(chosen),
            count => Err(Error::Request(format!(
                "{count} values are more than the limit of {MAX_PARAMETERS} for one fit\n  help: choose fewer with --fit"
            ))),
        }
    }

    fn new(profile: &Profile, key: &str, info: Option<&KeyInfo>, range: Option<[f64; 2]>) -> Result<Self, Error> {
        let refuse = |cause: String| Error::Request(format!("cannot fit `{key}`: {cause}"));
        if info.is_some_and(|info| info.set_by.as_deref() == Some("--set")) {
            return Err(refuse("--set fixes it\n  help: give it to either --set or --fit".into()));
        }
        let value = info.map(|info| &info.value).or(profile.value(key));
        if value.is_some_and(|value| !value.is_number() && !value.is_null()) {
            return Err(refuse("it is not a number".into()));
        }
        let present = value.and_then(|value| value.as_f64());
        let around_present = present.filter(|&value| value > 0.0).map(|it| [it / DEFAULT_REACH, it * DEFAULT_REACH]);
        let range = range.or_else(|| info?.origin.as_ref()?.range).or(around_present);
        let [low, high] = range.ok_or_else(|| {
            refuse(format!("it is 0 or unset, which suggests no range\n  help: give one with --fit {key}=LOW:HIGH"))
        })?;
        if !(0.0 < low && low < high && high.is_finite()) {
            return Err(refuse(format!("a range must rise, from above 0, and {low}:{high} does not")));
        }
        let middle = (low * high).sqrt();
        let whole = profile.with(&[(key, (middle.floor() + 0.5).into())]).is_err()
            && profile.with(&[(key, middle.ceil().into())]).is_ok();
        let range = if whole { [low.ceil(), high.floor()] } else { [low, high] };
        if range[0] >= range[1] {
            return Err(refuse(format!("it takes whole numbers, and {low}:{high} leaves no choice")));
        }
        Ok(Self {
            key: key.into(),
            unit: info.map(|info| info.unit.clone()).unwrap_or_default(),
            present,
            range,
            whole,
            set_by: info.and_then(|info| info.set_by.clone()),
            was_fitted: info.is_some_and(is_fitted),
        })
    }

    /// Whether another profile, given as its keys, takes this value from the same place.
    pub fn is_shared_with(&self, keys: &[KeyInfo]) -> bool {
        // By stem, so that a working copy of a bundled profile still has that profile's relatives.
        let stem = |label: &Option<String>| Some(Path::new(label.as_ref()?).file_stem()?.to_owned());
        self.set_by.is_some()
            && keys.iter().any(|info| info.key == self.key && stem(&info.set_by) == stem(&self.set_by))
    }

    /// Whether the present value comes from a fit in one of the user's files, whose cases we cannot know.
    pub(super) fn was_fitted_by_user(&self, profile: &Profile) -> bool {
        self.was_fitted && self.set_by.as_deref().is_some_and(|setter| is_file_of(profile, setter))
    }

    pub(super) fn middle(&self) -> f64 {
        (self.range[0] * self.range[1]).sqrt()
    }

    /// The present value, brought into the range.
    pub(super) fn start(&self) -> f64 {
        self.present.filter(|&value| value > 0.0).map_or(self.middle(), |it| it.clamp(self.range[0], self.range[1]))
    }

    /// The nearest value that a profile would hold.
    pub(super) fn snap(&self, value: f64) -> f64 {
        let digits = SIGNIFICANT_DIGITS - 1;
        let value = if self.whole { value.round() } else { format!("{value:.digits$e}").parse().unwrap_or(value) };
        value.clamp(self.range[0], self.range[1])
    }

    /// A value about `factor` times higher, or lower where the range ends; a whole number moves by at least 1.
    pub(super) fn nudged(&self, value: f64, factor: f64) -> f64 {
        let step = (value * (factor - 1.0)).max(if self.whole { 1.0 } else { 0.0 });
        let [low, high] = self.range;
        self.snap(if value + step <= high || high - value >= value - low { value + step } else { value - step })
    }
}

fn is_fitted(info: &KeyInfo) -> bool {
    info.origin.as_ref().is_some_and(|origin| origin.basis == Basis::Fitted)
}

fn is_file_of(profile: &Profile, label: &str) -> bool {
    profile.files().any(|file| file == Path::new(label))
}

/// Whether this chip has fitted values beside `parameters`. Those that it inherits from another chip were fitted to
/// that one's cases, and do not count.
pub(super) fn has_other_fitted_values(profile: &Profile, parameters: &[Parameter]) -> bool {
    let is_own = |setter: &str| is_file_of(profile, setter) || profile.bundled_base() == Some(setter);
    let is_other = |info: &KeyInfo| parameters.iter().all(|parameter| parameter.key != info.key);
    profile.keys().iter().any(|info| is_fitted(info) && is_other(info) && info.set_by.as_deref().is_some_and(is_own))
}
