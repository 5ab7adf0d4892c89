//! Where a result comes from and how far to trust it. The text is not yet safe for any output: writers escape it.

use npusim_hw::{EvidenceKind, Profile, Value};
use npusim_ir::DType;
use npusim_ir::read::ReadOptions;
use npusim_sim::own_doubt;

use crate::number::ms;
use crate::text::{plural, shell_word, some_of};

pub(crate) const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The user's choices beside the model and the profile. A profile keeps its own `--set` values.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub read: ReadOptions,
    pub dtype: Option<DType>,
    pub weight_dtype: Option<DType>,
    pub kv_dtype: Option<DType>,
    /// The `--set` options as they were typed, where there are several profiles.
    pub typed_set: Vec<(String, Value)>,
    /// The vendor's file that the user gave, if it holds no shapes and a bundled model with its nodes stands in.
    pub matched_report: Option<String>,
    /// The file whose partitions were followed.
    pub partition: Option<String>,
    /// Any further options that changed the result, as flag and value.
    pub other: Vec<(&'static str, String)>,
}

impl Settings {
    /// The options that would repeat a result on these profiles, as they are typed in a shell.
    pub fn arguments<'a>(&self, profiles: impl IntoIterator<Item = &'a Profile>) -> String {
        let profiles: Vec<&Profile> = profiles.into_iter().collect();
        let labels: Vec<&str> = profiles.iter().map(|profile| profile.label()).collect();
        let mut options = Vec::new();
        options.extend((!labels.is_empty()).then(|| ("--profile", labels.join(","))));
        options.extend(set_options(&profiles, &self.typed_set));
        options.extend(self.input_shapes().map(|shape| ("--input-shape", shape)));
        options.extend(self.read.dims.iter().map(|(name, size)| ("--dim", format!("{name}={size}"))));
        options.extend((!self.read.outputs.is_empty()).then(|| ("--outputs", self.read.outputs.join(","))));
        let types = [("--dtype", self.dtype), ("--weight-dtype", self.weight_dtype), ("--kv-dtype", self.kv_dtype)];
        options.extend(types.into_iter().filter_map(|(flag, dtype)| Some((flag, dtype?.to_string()))));
        options.extend(self.read.text.options());
        options.extend(self.partition.clone().map(|file| ("--partition", file)));
        options.extend(self.other.iter().cloned());
        options.iter().map(|(flag, value)| format!("{flag} {}", shell_word(value))).collect::<Vec<_>>().join(" ")
    }

    /// Each `--input-shape` value.
    pub(crate) fn input_shapes(&self) -> impl Iterator<Item = String> {
        self.read.input_shapes.iter().map(|(name, shape)| match name {
            Some(name) => format!("{name}={shape}"),
            None => shape.to_string(),
        })
    }
}

/// The `--set` options that give each profile its changes: its keys in full, or else what was `typed`. A pattern may
/// reach other keys in each profile, and a key in full would add its part to a chip that the pattern left without one.
pub fn set_options(profiles: &[&Profile], typed: &[(String, Value)]) -> Vec<(&'static str, String)> {
    let first = profiles.first().map_or(&[][..], |profile| profile.overrides());
    let shared = if profiles.iter().all(|profile| profile.overrides() == first) { first } else { typed };
    shared.iter().map(set_option).collect()
}

/// A changed profile value, as flag and value.
pub fn set_option((key, value): &(String, Value)) -> (&'static str, String) {
    ("--set", format!("{key}={}", value_text(value)))
}

/// A profile value as `--set` takes it.
pub(crate) fn value_text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), Into::into)
}

/// "made by npusim VERSION from MODEL with ARGUMENTS"
pub fn made_by(model: &str, arguments: &str) -> String {
    let with = if arguments.is_empty() { "" } else { " with " };
    format!("made by npusim {VERSION} from {model}{with}{arguments}")
}

/// What the profile was validated against, and with what error.
fn accuracy(profile: &Profile) -> String {
    let Some(evidence) = &profile.about().evidence else {
        return "Not validated against any board or evaluator.".into();
    };
    let reference = match evidence.kind {
        EvidenceKind::Board => "measurements on a board",
        EvidenceKind::Evaluator => "a vendor's evaluator, not a board",
    };
    let unit = if evidence.families.is_some_and(|families| families < evidence.cases) { "families" } else { "cases" };
    let left_out = evidence.leave_one_out_pct.map(|error| format!("{error:.1}% on {unit} left out of the fit"));
    let unseen = evidence.unseen_error_pct.map(|error| format!("{error:.1}% on unseen networks"));
    let errors = match Vec::from_iter(left_out.into_iter().chain(unseen)).join(", and ") {
        none if none.is_empty() => "Too few cases to leave any out".into(),
        errors => format!("Mean error {errors}"),
    };
    format!(
        "Validated against {reference} ({}). {errors}; on the {}, mean {:.1}% and worst {:.1}%.",
        evidence.source,
        plural(evidence.cases as usize, "fitted case"),
        evidence.mean_error_pct,
        evidence.worst_error_pct
    )
}

/// The likely range of a network like the profile's cases, for a table's cell.
pub(crate) fn narrowest_range(profile: &Profile) -> String {
    let range = |evidence| format!("±{:.0}%", 100.0 * own_doubt(evidence));
    profile.about().evidence.as_ref().map_or("unknown".into(), range)
}

/// "board", "evaluator" or "none", for a table's cell.
pub(crate) fn evidence_kind(profile: &Profile) -> String {
    profile.about().evidence.as_ref().map_or("none".into(), |evidence| evidence.kind.to_string())
}

/// The notice that the hardware is no longer what was validated.
pub(crate) fn extrapolation(profile: &Profile) -> Option<String> {
    profile.about().evidence.as_ref()?;
    let keys = profile.changed_since_evidence();
    (!keys.is_empty())
        .then(|| format!("This is an extrapolation: {} changed since that validation.", some_of(&keys, 4)))
}

/// Everything to say beside an estimate: its accuracy, the profile's caveat, and any extrapolation.
pub fn trust(profile: &Profile) -> Vec<String> {
    let caveat = profile.about().evidence.as_ref().and_then(|evidence| evidence.caveat.clone());
    [Some(accuracy(profile)), caveat, extrapolation(profile)].into_iter().flatten().collect()
}

/// What an estimate covers beyond the graph, what it leaves out, and how to add that.
pub(crate) fn scope(profile: &Profile) -> String {
    let rates = profile.rates();
    let link = rates.link_gb_per_s.map(|rate| format!("transfer to the device at {rate} GB/s"));
    let extra =
        (rates.extra_ms > 0.0).then(|| format!("{} for capture and work outside the graph", ms(rates.extra_ms)));
    match (link, extra) {
        (Some(link), Some(extra)) => format!("Included: {link}, and {extra}."),
        (Some(link), None) => format!(
            "Included: {link}. Not included: capture and work outside the graph. Add them with --set host.extra_ms=N."
        ),
        (None, Some(extra)) => {
            format!("Included: {extra}. Not included: transfer to the device. Add it with --set host.link_gb_per_s=N.")
        }
        (None, None) => "Not included: capture, transfer to the device, and work outside the graph. \
            Add them with --set host.link_gb_per_s=N and --set host.extra_ms=N."
            .into(),
    }
}
