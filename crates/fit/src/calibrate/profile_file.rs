//! A calibration as a small profile that extends the one that was fitted.

use std::path::{Component, Path};

use npusim_hw::{Basis, Evidence, EvidenceKind, FORMAT_VERSION, Origin};
use serde::Serialize;

use super::{Calibration, range};

impl Calibration<'_> {
    fn evidence(&self) -> Evidence {
        let errors = self.errors();
        let tenths = |pct: f64| (pct * 10.0).round() / 10.0;
        // A mixed set is only as good as its weaker kind.
        let all_boards = self.own_cases().all(|case| case.trial.case.kind == EvidenceKind::Board);
        let cases: Vec<_> = self.own_cases().collect();
        let likely_pct = range::doubts(&cases).map(|doubts| doubts.map(|doubt| tenths(100.0 * doubt.exp_m1())));
        Evidence {
            kind: if all_boards { EvidenceKind::Board } else { EvidenceKind::Evaluator },
            source: self.suite.file_name.clone(),
            cases: errors.after.cases as u64,
            families: Some(errors.after.families as u64),
            mean_error_pct: tenths(errors.after.mean_pct),
            worst_error_pct: tenths(errors.after.worst_pct),
            unseen_error_pct: None,
            leave_one_out_pct: errors.left_out.map(|errors| tenths(errors.mean_pct)),
            likely_pct: likely_pct.map(|[own, _]| own),
            likely_spill_pct: likely_pct.map(|[_, spill]| spill),
            exercised: Some(range::exercised(&cases).iter().map(ToString::to_string).collect()),
            caveat: None,
        }
    }

    /// The text of the fitted profile, to be saved at `path`. It keeps what `--set` changed for the fit.
    pub fn profile_toml(&self, path: &Path) -> String {
        let parent = match self.profile.files().last() {
            Some(file) => {
                // What was chosen from Vela's file follows its path.
                let choice = self.profile.label().strip_prefix(&*file.to_string_lossy()).unwrap_or_default();
                path_from(path.parent().unwrap_or(Path::new("")), file) + choice
            }
            None => self.profile.label().to_owned(),
        };
        let mut lines = vec![
            format!("# Written by `npusim calibrate` {}.", env!("CARGO_PKG_VERSION")),
            format!("format = {FORMAT_VERSION}"),
            format!("extends = {}", inline(&parent)),
            String::new(),
        ];
        let fitted = || self.values.iter().filter_map(|fitted| Some((&fitted.parameter, fitted.value?)));
        lines
            .extend(self.profile.overrides().iter().map(|(key, value)| format!("{} = {}", dotted(key), inline(value))));
        lines.extend(fitted().map(|(parameter, value)| format!("{} = {value}", dotted(&parameter.key))));
        lines.push(format!("\n[evidence]\n{}", toml::to_string(&self.evidence()).expect("evidence is plain data")));
        lines.push("[origin]".into());
        lines.extend(fitted().map(|(parameter, _)| {
            let origin =
                Origin { basis: Basis::Fitted, from: self.suite.file_name.clone(), range: Some(parameter.range) };
            format!("{} = {}", inline(&parameter.key), inline(&origin))
        }));
        lines.join("\n") + "\n"
    }
}

fn inline(value: &impl Serialize) -> String {
    toml::Value::try_from(value).expect("profile values come from TOML").to_string()
}

/// A dotted key, with quotes around the parts that need them.
fn dotted(key: &str) -> String {
    let bare = |part: &str| part.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
    key.split('.').map(|part| if bare(part) { part.into() } else { inline(&part) }).collect::<Vec<_>>().join(".")
}

/// The way from a folder to a file, so that the two can be moved together. Absolute where they share no root.
fn path_from(folder: &Path, file: &Path) -> String {
    let real = |folder: &Path| Path::new(".").join(folder).canonicalize().unwrap_or_else(|_| folder.into());
    let folder = real(folder);
    let file = real(file.parent().unwrap_or(Path::new(""))).join(file.file_name().unwrap_or_default());
    let shared = folder.components().zip(file.components()).take_while(|(a, b)| a == b).count();
    if shared == 0 {
        return file.display().to_string();
    }
    let up = folder.components().skip(shared).map(|_| Component::ParentDir);
    let parts: Vec<_> = up.chain(file.components().skip(shared)).map(|it| it.as_os_str().to_string_lossy()).collect();
    // Without an extension, a bare file name could be taken for a bundled profile's.
    if parts.len() == 1 && file.extension().is_none() { format!("./{}", parts[0]) } else { parts.join("/") }
}
