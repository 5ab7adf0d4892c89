//! Several models on one chip.

use std::io::{self, Write};

use npusim_hw::Profile;
use npusim_sim::share::{Policy, Sharing, Stream};
use serde_json::{Value, json};

use crate::json::stamped;
use crate::number::{percent, significant};
use crate::provenance::{made_by, trust};
use crate::run::json::evidence;
use crate::table::{Table, fields, labelled, paragraph};
use crate::text::{safe, shorten};

const NAME_WIDTH: usize = 32;

pub struct Shared<'a> {
    pub models: Vec<&'a str>,
    pub profile: &'a Profile,
    /// The options that repeat this.
    pub arguments: String,
    /// The best first.
    pub sharings: Vec<Sharing>,
}

/// Whether the rates hold, and why.
pub fn verdict(sharing: &Sharing) -> String {
    let (load, worst_ms) =
        (percent(sharing.load), sharing.streams.iter().filter_map(|it| it.worst_ms).reduce(f64::max));
    let why = match (&sharing.obstacle, sharing.policy) {
        (Some(obstacle), _) => obstacle.clone(),
        (None, Policy::Turns) => format!("taking turns keeps the chip busy {load} of the time"),
        (None, Policy::Apart) => format!("on cores of their own, a frame may take {load} of its period"),
    };
    match worst_ms {
        Some(ms) => format!("yes: {why}, and the worst latency is {} ms", significant(ms, 4)),
        None => format!("NO: {why}"),
    }
}

pub fn write_table(shared: &Shared<'_>, out: &mut dyn Write) -> io::Result<()> {
    let (best, models) = (&shared.sharings[0], shared.models.join(" and "));
    paragraph(out, &format!("{models} on {}", shared.profile.name()))?;
    writeln!(out)?;
    let mut lines = vec![("Holds", verdict(best))];
    lines.extend(shared.sharings.get(1).map(|other| ("Otherwise", verdict(other))));
    let is_late = |stream: &Stream| stream.worst_ms.is_some_and(|ms| ms * stream.fps > 1e3);
    let late = shared.models.iter().zip(&best.streams).filter(|(_, stream)| is_late(stream));
    lines.extend(labelled(
        "Queues",
        late.map(|(model, _)| format!("a frame of {model} can still wait when its next arrives")),
    ));
    let overlaps = shared.profile.chip().compiler.frames_in_flight.0 > 1;
    lines.extend(overlaps.then(|| ("Not used", "frames in flight, with which higher rates may hold".into())));
    lines.extend(labelled("Accuracy", trust(shared.profile)));
    fields(out, &lines)?;
    let mut table = Table::new(["Model", ">FPS", ">Cores", ">Period ms", ">Frame ms", ">Worst ms"]);
    for (model, &Stream { fps, frame_ms, worst_ms, cores }) in shared.models.iter().zip(&best.streams) {
        let [period, frame, worst] =
            [Some(1e3 / fps), Some(frame_ms), worst_ms].map(|ms| ms.map_or("-".into(), |ms| significant(ms, 4)));
        table.row([shorten(model, NAME_WIDTH), fps.to_string(), cores.to_string(), period, frame, worst]);
    }
    writeln!(out, "\n{table}\n{}", safe(&made_by(&models, &shared.arguments)))
}

pub fn write_json(shared: &Shared<'_>, out: &mut dyn Write) -> io::Result<()> {
    let describe = |sharing: &Sharing| {
        let models = shared.models.iter().zip(&sharing.streams).map(|(model, stream)| {
            let Stream { fps, frame_ms, worst_ms, cores } = stream;
            json!({"model": model, "fps": fps, "cores": cores, "latency_ms": frame_ms, "worst_latency_ms": worst_ms})
        });
        json!({
            "holds": sharing.holds(),
            "policy": sharing.policy.to_string(),
            "load": sharing.load,
            "obstacle": sharing.obstacle,
            "models": Value::from_iter(models),
        })
    };
    let whole = json!({
        "profile": shared.profile.name(),
        "arguments": shared.arguments,
        "evidence": evidence(shared.profile),
        "summary": describe(&shared.sharings[0]),
        "otherwise": shared.sharings.get(1).map(describe),
    });
    crate::json::write(out, &stamped(whole))
}
