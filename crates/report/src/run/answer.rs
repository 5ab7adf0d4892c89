//! A run's answer as labelled lines, for the top of the terminal's report and of the page.

use std::collections::BTreeMap;

use npusim_hw::Content;
use npusim_sim::{HostNode, Outcome, Summary};

use super::language;
use crate::Run;
use crate::number::{bytes, count, ms, percent, scaled, share, significant};
use crate::table::labelled;
use crate::text::{plural, shorten_node, some_of};

/// Reasons for CPU nodes that get a line each.
const REASONS_SHOWN: usize = 8;

pub(crate) fn lines(run: &Run) -> Vec<(&'static str, String)> {
    let Outcome { summary, program, .. } = run.outcome;
    let mut lines = match run.generation().zip(run.decode()) {
        Some((generation, decode)) => {
            [language::lines(run, &decode, &generation.figures), super::throughput::lines(run)].concat()
        }
        None => frame_lines(run),
    };
    let kept = Some(run.decode().map_or(program, |decode| &decode.outcome.program).kept_weight_bytes())
        .filter(|&kept| kept > 0);
    lines.extend(kept.map(|kept| {
        ("", format!("{} of weights stay on the chip, so only the first frame fetches them", bytes(kept)))
    }));
    lines.extend(inner_links(run).map(|links| ("", links)));
    lines.extend(run.idle_macs().map(|(mode, macs)| {
        let macs = plural(macs as usize, "MAC");
        ("Idle", format!("lanes are whole, so at this size mode '{mode}' leaves {macs} more idle"))
    }));
    lines.extend(super::first_order::lines(run));
    lines.extend(run.generation().is_none().then(|| ("Fits", fit(run))));
    let chip = run.profile.chip();
    let with_buffer = chip.hierarchy.buffer_for(Content::Weights).map_or("", |_| ", counting the buffer for weights");
    let sram = format!("{} in use at the peak{with_buffer}", bytes(summary.sram_used_bytes));
    lines.extend(chip.array.is_some().then_some(("SRAM", sram)));
    let converted = program.converted_from.map(|own| format!(", as if converted from {own}")).unwrap_or_default();
    lines.push(("Type", format!("{}{converted}", program.dtype)));
    lines.extend(super::st::epoch_counts(run).map(|counts| ("Epochs", counts)));
    lines.extend(super::partitions::headline(run).map(|line| ("Partitions", line)));
    if run.profile.chip().array.is_some() {
        lines.extend(labelled("CPU nodes", host_nodes(run)));
    }
    lines.extend(labelled("Accuracy", run.grounds()));
    lines
}

fn frame_lines(run: &Run) -> Vec<(&'static str, String)> {
    let summary = &run.outcome.summary;
    let mut lines = vec![("Speed", speed(run))];
    lines.extend(run.uncounted().map(|why| ("Incomplete", why)));
    lines.extend(super::likely::sentence(run).map(|range| ("Likely", range)));
    lines.extend(super::throughput::lines(run));
    lines.extend([work(summary), ("Time", time_split(summary)), ("Traffic", traffic(summary))]);
    let scales = Some(summary.scale_bytes).filter(|&scales| scales > 0);
    lines.extend(
        scales.map(|scales| ("", format!("{} of biases and scales are fetched again, block by block", bytes(scales)))),
    );
    lines
}

pub(super) fn work(summary: &Summary) -> (&'static str, String) {
    let macs = scaled(summary.macs);
    match summary.utilisation.zip(summary.peak_tops) {
        Some((share, tops)) => {
            ("Utilisation", format!("{} of {} TOPS, on {macs} MACs", percent(share), significant(tops, 3)))
        }
        None => ("Work", format!("{macs} MACs in {} cycles", scaled(summary.mac_cycles))),
    }
}

pub(super) fn traffic(summary: &Summary) -> String {
    let [weights, read, written] = [summary.weight_bytes, summary.read_bytes, summary.write_bytes].map(bytes);
    format!("{weights} of weights; {read} of activations read, {written} written")
}

pub(super) fn speed(run: &Run) -> String {
    if let Some(generation) = run.generation() {
        return language::speed(run, &generation.figures);
    }
    let condition = run.condition();
    format!("{}, {} a frame{condition}", run.frame_rate(), run.frame_time())
}

/// The parts that round to 1% or more, largest first.
pub(super) fn time_split(summary: &Summary) -> String {
    let mut parts = summary.time.parts().map(|(name, ms)| (name, share(ms, summary.latency_ms) * 100.0));
    parts.sort_by(|a, b| b.1.total_cmp(&a.1));
    let parts = parts.iter().filter(|part| part.1 > 0.5).map(|(name, percent)| format!("{name} {percent:.0}%"));
    parts.collect::<Vec<_>>().join(", ")
}

/// What the links between two memories on the chip carry, where there are any.
fn inner_links(run: &Run) -> Option<String> {
    let hierarchy = &run.profile.chip().hierarchy;
    let links = hierarchy.links.iter().zip(&run.outcome.summary.link_bytes);
    let inner = links.filter(|(link, _)| link.ends.is_some_and(|[outer, _]| !hierarchy[outer].is_store()));
    let loads: Vec<String> = inner.map(|(link, &moved)| format!("{} carries {}", link.name, bytes(moved))).collect();
    (!loads.is_empty()).then(|| format!("on the chip, {}", loads.join(", ")))
}

fn fit(run: &Run) -> String {
    let outcome = run.outcome;
    if !outcome.summary.fits {
        return format!("NO: {}", run.overflows());
    }
    let [weights, activations] =
        [outcome.program.stored_weight_bytes, outcome.summary.peak_activation_bytes].map(bytes);
    format!("yes: {weights} of weights, and {activations} of activations at the peak")
}

/// The total, then a line for each reason, the commonest first.
fn host_nodes(run: &Run) -> Vec<String> {
    let summary = &run.outcome.summary;
    if summary.host_nodes.is_empty() {
        return vec!["none".into()];
    }
    let mut groups: BTreeMap<(&str, &str), Vec<String>> = BTreeMap::new();
    for HostNode { name, op, reason } in &summary.host_nodes {
        groups.entry((op, reason)).or_default().push(shorten_node(name, 32));
    }
    let mut groups: Vec<_> = groups.into_iter().collect();
    groups.sort_by_key(|(_, names)| std::cmp::Reverse(names.len()));

    let (host_ms, nodes) = (summary.time.host_ms, count(summary.host_nodes.len() as u64));
    let of_frame = percent(run.host_share());
    let mut lines =
        vec![format!("{nodes}, taking {} ({of_frame}); the accelerator takes {}", ms(host_ms), ms(summary.itc_ms))];
    for ((op, reason), names) in groups.iter().take(REASONS_SHOWN) {
        let subject = if reason.contains(op) { String::new() } else { format!("{op}, ") };
        lines.push(format!("- {subject}{reason}: {}", some_of(names, 1)));
    }
    if let more @ 1.. = groups.len().saturating_sub(REASONS_SHOWN) {
        lines.push(format!("- and {}; --format json lists every node", plural(more, "other reason")));
    }
    lines
}
