//! The findings, worded once for the terminal and the page. The text is not yet safe for any output.

use npusim_explain::{Explanation, Hotspot, Prediction};

use super::reason::hotspot_reason;
use super::sentences;
use crate::Run;
use crate::number::{ms, percent};

pub(crate) struct Findings<'a> {
    pub headline: Vec<String>,
    /// The frame; or a language model's prompt, and a step after it.
    pub passes: Vec<Pass<'a>>,
    /// To the model, and to the chip.
    pub remedies: [Remedies; 2],
    /// What the profile's uncertain values leave open.
    pub doubt: String,
}

pub(crate) struct Pass<'a> {
    pub run: Run<'a>,
    /// `None` for a frame.
    pub phase: Option<&'static str>,
    pub slowest: Vec<Slow<'a>>,
}

pub(crate) struct Slow<'a> {
    /// The first of `count` commands that are alike.
    pub command: usize,
    pub count: usize,
    pub name: &'a str,
    pub time: String,
    pub share: String,
    pub layer: String,
    pub reason: String,
}

pub(crate) struct Remedies {
    pub heading: &'static str,
    /// The best first.
    pub list: Vec<Remedy>,
    pub if_none: String,
}

pub(crate) struct Remedy {
    /// The change and all that it comes to, whether the model then fits included.
    pub verdict: String,
    pub detail: Option<String>,
    pub options: Option<String>,
}

impl<'a> Findings<'a> {
    pub fn new(run: &Run<'a>, explanation: &Explanation) -> Self {
        let passes = match run.decode() {
            Some(decode) => vec![
                Pass::new(*run, Some("Prefill"), &explanation.hotspots),
                Pass::new(decode, Some("Decode"), &explanation.decode_hotspots),
            ],
            None => vec![Pass::new(*run, None, &explanation.hotspots)],
        };
        let verdict = |title: &str, prediction: &Prediction| format!("{title}: {}", sentences::gain(run, prediction));
        let changes = explanation.changes.iter().map(|change| Remedy {
            verdict: verdict(&sentences::change_title(change), &change.prediction),
            detail: Some(sentences::change_detail(run, change)),
            options: sentences::change_options(change),
        });
        let upgrades = explanation.upgrades.iter().map(|upgrade| Remedy {
            verdict: verdict(&format!("double the {}", sentences::resource(upgrade)), &upgrade.prediction),
            detail: None,
            options: Some(sentences::set_options(&upgrade.settings)),
        });
        let unbounded = || "The profile gives no bounds for the values that this result depends on.".into();
        Self {
            headline: sentences::headline(run, explanation),
            passes,
            remedies: [
                Remedies {
                    heading: "Changes to the model, each simulated alone",
                    list: changes.collect(),
                    if_none: sentences::no_changes(run, explanation),
                },
                Remedies {
                    heading: "Changes to the chip, each simulated alone",
                    list: upgrades.collect(),
                    if_none: sentences::no_gain(),
                },
            ],
            doubt: explanation.range.as_ref().map_or_else(unbounded, sentences::range),
        }
    }
}

impl<'a> Pass<'a> {
    fn new(run: Run<'a>, phase: Option<&'static str>, hotspots: &[Hotspot]) -> Self {
        let slow = |hotspot: &Hotspot| Slow {
            command: hotspot.command,
            count: hotspot.count,
            name: &run.outcome.commands[hotspot.command].name,
            time: ms(hotspot.runtime_ms),
            share: percent(run.frame_share(hotspot.runtime_ms)),
            layer: run.layer(hotspot.command).line(),
            reason: format!("{}: {}", hotspot.part, hotspot_reason(&run, hotspot)),
        };
        Self { run, phase, slowest: hotspots.iter().map(slow).collect() }
    }
}
