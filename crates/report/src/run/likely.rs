//! An estimate's likely range, in words and as JSON.

use npusim_sim::{Likely, Reason};
use serde_json::{Value, json};

use crate::Run;
use crate::number::significant;

/// "1.39 to 1.57", in milliseconds.
pub(crate) fn span(range_ms: [f64; 2]) -> String {
    range_ms.map(|ms| significant(ms, 3)).join(" to ")
}

/// The range of the frame's time, and why it is wide if it is.
pub(crate) fn sentence(run: &Run) -> Option<String> {
    let likely = run.outcome.summary.likely?;
    let scope = if run.outcome.summary.uncounted_nodes.is_empty() { "" } else { ", for the counted work alone" };
    Some(with_reason(likely.latency_ms, reason(likely)) + scope)
}

/// The same without host nodes. The reason is the frame's, so it holds only where there are none.
pub(crate) fn itc_sentence(run: &Run) -> Option<String> {
    let likely = run.outcome.summary.likely?;
    Some(with_reason(likely.itc_ms, reason(likely).filter(|_| run.host_share() == 0.0)))
}

fn with_reason(range_ms: [f64; 2], reason: Option<String>) -> String {
    format!("{} ms, four times in five{}", span(range_ms), because(reason))
}

/// The end of a sentence about a range; empty without a reason.
pub(super) fn because(reason: Option<String>) -> String {
    reason.map(|reason| format!("; wide because {reason}")).unwrap_or_default()
}

pub(crate) fn reason(likely: Likely) -> Option<String> {
    let of_time = |share: f64| format!("{:.0}% of the time is", share * 100.0);
    Some(match likely.reason? {
        Reason::Unexercised { kind, share, all_share } if all_share > 1.5 * share => {
            format!("{} work that no case exercises, such as {kind}", of_time(all_share))
        }
        Reason::Unexercised { kind, share, .. } => format!("{} {kind}, which no case exercises", of_time(share)),
        Reason::NoLanguageModel => "no language model is among this chip's cases".into(),
        Reason::Spill { share } => {
            format!("{} in spills, which turn on where a compiler puts each map", of_time(share))
        }
        Reason::Host { share } => format!("{} on the host", of_time(share)),
        Reason::ChangedHardware => "the hardware is not what was validated".into(),
    })
}

/// Null for a design with no evidence.
pub(crate) fn json(run: &Run) -> Value {
    let ranges = |it: Likely| json!({"latency_ms": it.latency_ms, "itc_ms": it.itc_ms, "reason": reason(it)});
    run.outcome.summary.likely.map_or(Value::Null, ranges)
}
