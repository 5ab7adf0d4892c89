//! A run's batch and its frames in flight.

use npusim_sim::{Arrangement, Limit, Throughput};
use serde_json::{Value, json};

use crate::Run;
use crate::number::{ms, significant};

/// Nothing for one inference at a time, whose throughput is its frame rate.
pub(super) fn lines(run: &Run) -> Vec<(&'static str, String)> {
    let (summary, chip) = (&run.outcome.summary, run.profile.chip());
    let throughput @ Throughput { arrangement: Arrangement { teams, residents, .. }, frames, .. } = summary.throughput;
    let mut details = Vec::new();
    if summary.batch > 1 && run.generation().is_none() {
        let how = if run.outcome.one_by_one.is_some() { "one item at a time" } else { "together" };
        details.push(format!("a frame is a batch of {}, run {how}", summary.batch));
    }
    let allowed = chip.compiler.frames_in_flight.0;
    let cores = chip
        .array
        .iter()
        .filter(|array| array.count > 1 && allowed == 1)
        .map(|array| ("Cores", format!("{} of {} share the one frame in flight", array.team(), array.count)));
    if allowed > 1 {
        let room = if frames < allowed { ", all that memory holds" } else { "" };
        details.push(format!("{frames} in flight{room}, each taking {}", ms(throughput.latency_ms())));
        details.extend(chip.array.iter().filter(|array| array.count > 1).map(|array| {
            format!("a frame has {} of the {} cores", array.count_per_frame.unwrap_or(array.count / teams), array.count)
        }));
        details.extend((residents > 1).then(|| format!("{residents} frames divide the memory on the chip")));
        details.push(format!("limited by {}", limit(run).1));
    }
    if details.is_empty() {
        return cores.collect();
    }
    let bound = if allowed > 1 || !summary.uncounted_nodes.is_empty() { "at most " } else { "" };
    let rate = significant(summary.inferences_per_s(), 4);
    let answer = format!("{bound}{rate} inferences a second{}", run.condition());
    [("Throughput", answer), ("", details.join("; "))].into_iter().chain(cores).collect()
}

/// For scripts, and in words.
fn limit(run: &Run) -> (String, String) {
    let chip = run.profile.chip();
    let fixed = |name: &str, words: &str| (name.into(), words.into());
    match run.outcome.summary.throughput.limit {
        Limit::Frames => fixed("frames", "the frames in flight"),
        Limit::Memory => fixed("memory", "room on the chip for another frame"),
        Limit::Host => fixed("host", "the CPU"),
        Limit::DeviceLink => fixed("device_link", "the link to the device"),
        Limit::Engine(0) => fixed("array", "the array"),
        Limit::Engine(place) => {
            let name = chip.engines().nth(place).map_or("", |(name, _)| name);
            (format!("engines.{name}"), format!("engine '{name}'"))
        }
        Limit::Link(place) => {
            let name = &chip.hierarchy.links[place].name;
            (format!("dma.{name}"), format!("link '{name}'"))
        }
    }
}

pub(super) fn json(run: &Run) -> Value {
    let summary = &run.outcome.summary;
    let Arrangement { passes, teams, residents } = summary.throughput.arrangement;
    json!({
        "batch": summary.batch,
        "one_by_one": passes > 1,
        "frames_in_flight": summary.throughput.frames,
        "frames_on_array": teams,
        "frames_in_memory": residents,
        "latency_ms": summary.throughput.latency_ms(),
        "limit": limit(run).0,
    })
}
