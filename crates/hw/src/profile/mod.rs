//! A whole profile: its files merged, overrides applied, and the result validated.

mod write;

use std::borrow::Cow;
use std::path::Path;
use std::sync::Arc;

use serde_json::{Map, Value};

use crate::error::{Fault, nearest};
use crate::layer::Layer;
use crate::{
    About, Basis, Chip, Origin, ProfileError, Rates, bundled_names, idle, is_cost_key, retired, settable, tree,
    validate, vela,
};

/// Whether a key describes what surrounds the chip or what it costs, so that setting it is no extrapolation of time.
fn is_beside_evidence(key: &str) -> bool {
    ["host.link_gb_per_s", "host.extra_ms", "compiler.frames_in_flight"].contains(&key) || is_cost_key(key)
}

#[derive(Clone, Debug)]
pub struct Profile {
    layers: Arc<[Layer]>,
    about: Arc<About>,
    hardware: Value,
    chip: Chip,
    overrides: Vec<(String, Value)>,
    /// Keys, each with the [`doublings`] of a change to it.
    changed_since_evidence: Vec<(String, f64)>,
}

impl Profile {
    /// A bundled profile by name or alias, in any letter case, or else the file at that path.
    pub fn load(name_or_path: &str) -> Result<Self, ProfileError> {
        Self::find(name_or_path, Path::new(""))
    }

    /// As [`Profile::load`], with a path taken from `folder`.
    pub fn find(name_or_path: &str, folder: &Path) -> Result<Self, ProfileError> {
        Self::merge(Layer::find(name_or_path, folder)?.with_ancestors()?)
    }

    /// A profile from its text; `label` names it in reports and errors.
    pub fn parse(label: &str, toml: &str) -> Result<Self, ProfileError> {
        Self::merge(Layer::parse(label, None, toml.into())?.with_ancestors()?)
    }

    /// The profile in a text that extends this one as it was loaded, whatever its `extends` says.
    pub fn extended(&self, label: &str, toml: &str) -> Result<Self, ProfileError> {
        Self::merge(self.layers.iter().cloned().chain([Layer::parse(label, None, toml.into())?]).collect())
    }

    pub fn named(&self, name: &str) -> Self {
        let text = format!("name = {}", toml::Value::from(name));
        let own = Layer::parse(name, None, text).expect("a name alone is a layer");
        let about = Arc::new(About { name: name.into(), ..About::clone(&self.about) });
        Self { layers: self.layers.iter().cloned().chain([own]).collect(), about, ..self.clone() }
    }

    /// All of it, the files that it extends too, for another process of this release.
    pub fn snapshot(&self) -> Vec<u8> {
        let parts = (&*self.layers, &self.hardware, &self.overrides, &self.changed_since_evidence);
        // Only a path that is not text can fail, and a profile is found by a text.
        serde_json::to_vec(&parts).expect("a profile is plain data")
    }

    pub fn restore(snapshot: &[u8]) -> Result<Self, ProfileError> {
        let spoiled = |cause: String| ProfileError(format!("this is no profile that this npusim saved: {cause}"));
        let (layers, hardware, overrides, changed_since_evidence): (Vec<Layer>, Value, _, _) =
            serde_json::from_slice(snapshot).map_err(|error| spoiled(error.to_string()))?;
        layers.first().ok_or_else(|| spoiled("it is empty".into()))?;
        let chip = build(&hardware).map_err(|fault| spoiled(fault.describe()))?;
        Ok(Self { hardware, chip, overrides, changed_since_evidence, ..Self::merge(layers)? })
    }

    fn merge(layers: Vec<Layer>) -> Result<Self, ProfileError> {
        let mut hardware = Value::from(Map::new());
        let mut about = About::default();
        let mut changed = Vec::new();
        for layer in &layers {
            for key in &layer.about.remove {
                // The table stands behind every coefficient, so a parent need not set one.
                if !remove(&mut hardware, key) && !is_cost_key(key) {
                    return Err(layer.error(&Fault::new("remove", format!("the parent has no `{key}`"))));
                }
                about.origin.retain(|described, _| !tree::is_within(described, key));
                changed.push((key.clone(), doublings(None, None)));
            }
            if layer.about.evidence.is_some() || about.evidence.is_none() {
                changed.clear();
            } else {
                let leaves = tree::leaves(&layer.hardware).into_iter();
                let moved = leaves.filter(|(key, new)| value_of(&hardware, key) != Some(new));
                changed.extend(moved.map(|(key, new)| (key.clone(), doublings(value_of(&hardware, &key), Some(new)))));
            }
            if !std::ptr::eq(layer, &layers[0]) {
                tree::leaves(&layer.hardware).iter().for_each(|(key, _)| retired::make_way_for(&mut hardware, key));
            }
            tree::merge(&mut hardware, &layer.hardware);
            inherit(&mut about, layer);
        }
        let chip = build(&hardware).map_err(|fault| blame(&layers, &fault.key).error(&fault))?;
        let (layers, about) = (layers.into(), Arc::new(about));
        let profile = Self { layers, about, hardware, chip, overrides: Vec::new(), changed_since_evidence: changed };
        profile.check_origins()?;
        Ok(profile)
    }

    fn check_origins(&self) -> Result<(), ProfileError> {
        for (key, origin) in &self.about.origin {
            let value = self.value(key);
            let problem = match origin.range {
                _ if value.is_none() && (retired::is_retired(key) || is_cost_key(key)) => continue,
                _ if value.is_none() => "this profile does not set that key",
                None if origin.basis == Basis::Fitted => "a fitted value needs `range = [lowest, highest]`",
                Some(_) if !value.is_some_and(Value::is_number) => "only a number can have a range",
                Some([low, high]) if !(0.0 < low && low < high) => "a range must rise, from above 0",
                _ => continue,
            };
            let layer = self.layers.iter().rfind(|layer| layer.about.origin.contains_key(key));
            return Err(layer.unwrap_or(&self.layers[0]).error(&Fault::new(format!("origin.{key}"), problem)));
        }
        Ok(())
    }

    /// A copy with these values set, as by `--set`. A `*` in a key stands for every name at that place.
    pub fn with(&self, settings: &[(impl AsRef<str>, Value)]) -> Result<Self, ProfileError> {
        let mut profile = self.clone();
        for (pattern, value) in settings {
            for key in self.resolve(pattern.as_ref())? {
                tree::check_numbers(&key, value).map_err(|fault| self.setting_error(&fault))?;
                let before = profile.value(&key).cloned();
                retired::make_way_for(&mut profile.hardware, &key);
                tree::set(&mut profile.hardware, &key, value);
                if before.as_ref() != profile.value(&key) {
                    profile.changed_since_evidence.push((key.clone(), doublings(before.as_ref(), Some(value))));
                }
                profile.overrides.retain(|(earlier, _)| *earlier != key);
                profile.overrides.push((key, value.clone()));
            }
        }
        profile.chip = build(&profile.hardware).map_err(|fault| self.setting_error(&fault))?;
        Ok(profile)
    }

    /// The keys that a pattern names. An unknown key is an error that suggests the nearest.
    pub fn resolve(&self, pattern: &str) -> Result<Vec<String>, ProfileError> {
        if tree::get(&self.hardware, pattern).is_some() || settable::is_open(&self.chip, pattern) {
            return Ok(vec![pattern.into()]);
        }
        let known = settable::keys(&self.chip);
        let mut found: Vec<String> = known.iter().filter(|key| tree::matches(pattern, key)).cloned().collect();
        // A pattern moves what the chip has; only a key in full adds a part.
        found.extend(
            settable::PARTS_OF_ONE_VALUE.into_iter().find(|key| found.is_empty() && *key == pattern).map(Into::into),
        );
        if found.is_empty() {
            let name = self.name();
            if let Some(table) = settable::missing_table(&known, pattern).filter(|table| self.value(table).is_none()) {
                return Err(ProfileError(format!(
                    "{name} has no `{table}`, so no `{pattern}`\n  help: a profile that extends it can add that table"
                )));
            }
            let guess = nearest(pattern, known.iter().map(String::as_str)).unwrap_or_default();
            return Err(ProfileError(format!(
                "{name} has no key `{pattern}`\n  help: did you mean `{guess}`? `npusim profiles show` lists every key"
            )));
        }
        Ok(found)
    }

    fn setting_error(&self, fault: &Fault) -> ProfileError {
        ProfileError(format!("cannot change {}: {}", self.name(), fault.describe()))
    }

    /// A scratch copy for making many chips that differ in a few values.
    pub fn variant(&self) -> Variant {
        Variant(self.hardware.clone())
    }

    pub fn name(&self) -> &str {
        &self.about.name
    }

    pub fn about(&self) -> &About {
        &self.about
    }

    /// The structure, which is all that the scheduler sees.
    pub fn chip(&self) -> &Chip {
        &self.chip
    }

    pub fn rates(&self) -> Rates {
        Rates::of(&self.chip)
    }

    /// The bundled name or the path that this profile was loaded by.
    pub fn label(&self) -> &str {
        &self.layers[self.layers.len() - 1].label
    }

    /// This profile, then each that it extends: a bundled one by its name, and a file by its real path.
    pub fn lineage(&self) -> impl Iterator<Item = String> {
        self.layers.iter().rev().map(|layer| match layer.path.as_ref().and_then(|path| path.canonicalize().ok()) {
            Some(path) => format!("{}{}", path.display(), vela::split_name(&layer.label).1),
            None => layer.label.clone(),
        })
    }

    /// The nearest bundled profile among this one and those that it extends: the chip that it is a variant of.
    pub fn bundled_base(&self) -> Option<&str> {
        let mut layers = self.layers.iter().rev();
        layers.find(|layer| is_bundled(layer)).map(|layer| layer.label.as_str())
    }

    /// The files that it was read from, the base first.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.layers.iter().filter_map(|layer| layer.path.as_deref())
    }

    /// What the user must be told: what reading another tool's format left out, and each value that changes nothing.
    pub fn notes(&self) -> Vec<String> {
        let idle =
            idle::notes(&self.chip, &self.translated()).into_iter().map(|note| format!("{}: {note}", self.name()));
        self.layers.iter().flat_map(|layer| layer.notes.iter().cloned()).chain(idle).collect()
    }

    /// The value of a key that the profile sets.
    pub fn value(&self, key: &str) -> Option<&Value> {
        value_of(&self.hardware, key)
    }

    /// Every value that the profile sets.
    pub fn values(&self) -> Vec<(String, &Value)> {
        let mut leaves = tree::leaves(&self.hardware);
        leaves.retain(|(key, _)| retired::in_place_of(&self.hardware, key).is_none());
        leaves
    }

    /// The hardware in today's keys alone.
    pub(crate) fn translated(&self) -> Cow<'_, Value> {
        retired::translate(&self.hardware).expect("it was translated to build the chip")
    }

    /// What [`Profile::with`] has set, with patterns expanded.
    pub fn overrides(&self) -> &[(String, Value)] {
        &self.overrides
    }

    /// Hardware keys that differ from the profile that was validated. Any makes a result an extrapolation.
    pub fn changed_since_evidence(&self) -> Vec<&str> {
        let changed = self.changed_since_evidence.iter().map(|(key, _)| key.as_str());
        let mut keys: Vec<&str> = changed.filter(|key| !is_beside_evidence(key)).collect();
        keys.sort_unstable();
        keys.dedup();
        keys
    }

    /// How often the value that changed most since the evidence was doubled or halved. `None` if none changed.
    pub fn doublings_since_evidence(&self) -> Option<f64> {
        let changed = self.changed_since_evidence.iter().filter(|(key, _)| !is_beside_evidence(key));
        changed.map(|(_, doublings)| *doublings).reduce(f64::max)
    }

    pub fn is_assumed(&self, key: &str) -> bool {
        self.provenance(key).1.is_some_and(|origin| origin.basis == Basis::Assumed)
    }

    /// The file or option that last set a key, or `None` for a default; and what is known of that value.
    pub(crate) fn provenance(&self, key: &str) -> (Option<&str>, Option<&Origin>) {
        let written = retired::in_place_of(&self.hardware, key);
        let key = written.as_deref().unwrap_or(key);
        if self.overrides.iter().any(|(set, _)| tree::is_within(key, set)) {
            return (Some("--set"), None);
        }
        let setter = self.layers.iter().rposition(|layer| tree::get(&layer.hardware, key).is_some());
        let Some(setter) = setter.filter(|_| self.value(key).is_some()) else { return (None, None) };
        // What a parent said of a value does not hold for the child's.
        let origins = self.layers[setter..].iter().flat_map(|layer| &layer.about.origin);
        let origin = origins.filter(|(table, _)| tree::is_within(key, table)).max_by_key(|(table, _)| table.len());
        (Some(&self.layers[setter].label), origin.map(|(_, origin)| origin))
    }
}

/// A profile's hardware values, open to change. It skips the bookkeeping of [`Profile::with`], for sweeps and fits.
#[derive(Clone, Debug)]
pub struct Variant(Value);

impl Variant {
    /// Sets a key that [`Profile::resolve`] returned.
    pub fn set(&mut self, key: &str, value: &Value) -> Result<(), ProfileError> {
        tree::check_numbers(key, value).map_err(|fault| ProfileError(fault.describe()))?;
        retired::make_way_for(&mut self.0, key);
        tree::set(&mut self.0, key, value);
        Ok(())
    }

    /// Whether each value is of its key's type, even if the values do not go together.
    pub fn check_types(&self) -> Result<(), ProfileError> {
        let checked = retired::translate(&self.0).and_then(|hardware| tree::deserialize::<Chip>(&hardware).map(drop));
        checked.map_err(|fault| ProfileError(retired::as_written(&self.0, fault).describe()))
    }

    pub fn build(&self) -> Result<(Chip, Rates), ProfileError> {
        let chip = build(&self.0).map_err(|fault| ProfileError(fault.describe()))?;
        let rates = Rates::of(&chip);
        Ok((chip, rates))
    }
}

fn is_bundled(layer: &Layer) -> bool {
    layer.path.is_none() && bundled_names().any(|name| name == layer.label)
}

/// How far apart two values are. A change that has no such measure counts as one doubling.
fn doublings(before: Option<&Value>, after: Option<&Value>) -> f64 {
    let numbers = before.and_then(Value::as_f64).zip(after.and_then(Value::as_f64));
    numbers.map(|(before, after)| (after / before).log2().abs()).filter(|count| count.is_finite()).unwrap_or(1.0)
}

fn build(hardware: &Value) -> Result<Chip, Fault> {
    let chip = retired::translate(hardware).and_then(|hardware| validate::complete(tree::deserialize(&hardware)?));
    chip.map_err(|fault| retired::as_written(hardware, fault))
}

/// A retired key and the key that took its place each have the other's value, where that is the one in force.
fn value_of<'a>(hardware: &'a Value, key: &str) -> Option<&'a Value> {
    let written = retired::in_place_of(hardware, key);
    tree::get(hardware, written.as_deref().unwrap_or(key))
        .or_else(|| tree::get(hardware, &retired::successor(key)?.replace('*', "rdma")))
}

/// Removes a key, or what took its place. Returns whether either was there.
fn remove(hardware: &mut Value, key: &str) -> bool {
    let mut keys = vec![key.to_owned()];
    if let Some(successor) = retired::successor(key) {
        let leaves = tree::leaves(hardware).into_iter().map(|(key, _)| key);
        keys.extend(leaves.filter(|key| tree::matches(&successor, key)));
        keys.push(successor);
    }
    keys.iter().filter(|key| tree::take(hardware, key).is_some()).count() > 0
}

fn inherit(about: &mut About, layer: &Layer) {
    let own = layer.about.clone();
    let stem = || Path::new(&layer.label).file_stem().unwrap_or_default().to_string_lossy().into_owned();
    about.name = if own.name.is_empty() { stem() } else { own.name };
    if !own.description.is_empty() {
        about.description = own.description;
    }
    (about.extends, about.usual) = (own.extends, own.usual);
    about.vendor = own.vendor.or(about.vendor);
    about.evidence = own.evidence.or(about.evidence.take());
    about.origin.extend(own.origin);
}

/// The last file that sets the key, or else the last file of all.
fn blame<'a>(layers: &'a [Layer], key: &str) -> &'a Layer {
    let last = &layers[layers.len() - 1];
    // A bundled profile is valid alone, so a conflict with it is the user's file's to mend.
    let setter = layers.iter().rfind(|layer| layer.path.is_some() && tree::get(&layer.hardware, key).is_some());
    setter.unwrap_or(last)
}
