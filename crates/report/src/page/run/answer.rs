//! The top of the page: the figures, what qualifies them, and where the time goes.

use maud::{Markup, html};
use npusim_sim::{Generation, Outcome, TimePart};

use crate::Run;
use crate::explain::findings::Findings;
use crate::number::{bytes, ms, percent, scaled, significant};
use crate::page::{alert, facts, tile};
use crate::provenance::{evidence_kind, extrapolation};
use crate::run::causes::{part_meaning, time_parts};
use crate::run::{answer, language, likely};
use crate::text::plural;

/// Lines of the terminal's answer that the tiles, the alerts and the bar show here.
const SHOWN_OTHERWISE: [&str; 7] = ["First token", "Then", "Speed", "Incomplete", "Utilisation", "Work", "Time"];

/// A share of the frame on the host from which that is the first thing to know.
const NOTABLE_HOST_SHARE: f64 = 0.1;

pub(super) fn section(run: &Run, findings: &Findings) -> Markup {
    let notice = extrapolation(run.profile);
    let mut lines = answer::lines(run);
    lines.retain(|(label, text)| !SHOWN_OTHERWISE.contains(label) && Some(text) != notice.as_ref());
    lines.retain(|(label, _)| run.outcome.summary.fits || *label != "Fits");
    lines.retain(|(label, _)| {
        *label != "Likely"
            || run.generation().is_some()
            || run.outcome.summary.likely.is_some_and(|it| it.reason.is_some())
    });
    lines.push(("", findings.doubt.clone()));
    let host_share = run.host_share();
    html! {
        section #answer {
            @if let Some(generation) = run.generation() { (language_tiles(run, generation)) } @else { (tiles(run)) }
            @if !run.outcome.summary.fits {
                (alert(true, "Does not fit.", &format!("{}. The times are those that it would take if it fitted.", run.overflows())))
            }
            @if let Some(bound) = run.lower_bound() { (alert(true, "Incomplete.", &bound)) }
            @if let Some(notice) = &notice { (alert(false, "Not the validated chip.", notice)) }
            @if host_share >= NOTABLE_HOST_SHARE {
                (alert(false, "Partly on the host.", &format!("CPU nodes take {} of the frame.", percent(host_share))))
            }
            @for warning in &run.document.warnings { (alert(false, "Warning:", warning)) }
            @for pass in &findings.passes {
                @if let Some(phase) = pass.phase { h3 { (phase) } }
                (time_bar(&pass.run))
            }
            (facts(&lines))
        }
    }
}

fn tiles(run: &Run) -> Markup {
    let Outcome { summary, program, commands, .. } = run.outcome;
    let (range, basis) = match summary.likely {
        None => ("unknown".into(), "not validated".into()),
        Some(it) => (
            likely::span(it.latency_ms).replace(" to ", "–") + " ms",
            format!("four times in five; {}", evidence_kind(run.profile)),
        ),
    };
    let during = if summary.itc_ms < 0.99 * summary.latency_ms { ", while it runs" } else { "" };
    html! {
        div.tiles {
            (tile("Latency", &run.frame_time(), &format!("a frame{}", run.condition())))
            (tile("Likely", &range, &basis))
            (tile("Speed", &run.frame_rate(), &plural(commands.len(), "command")))
            @if summary.batch > 1 || summary.throughput.frames > 1 {
                @let bound = if summary.throughput.frames > 1 { ", at most" } else { "" };
                (tile("Throughput", &significant(summary.inferences_per_s(), 4), &format!("inferences a second{bound}")))
            }
            (tile("Work", &scaled(summary.macs), &format!("MACs, in {}", program.dtype)))
            @if let (Some(utilisation), Some(tops)) = (summary.utilisation, summary.peak_tops) {
                (tile("Utilisation", &percent(utilisation), &format!("of {} TOPS{during}", significant(tops, 3))))
            }
            (tile("Activations", &bytes(summary.peak_activation_bytes), "at the peak"))
        }
    }
}

fn language_tiles(run: &Run, Generation { figures: llm, .. }: &Generation) -> Markup {
    let condition = run.condition();
    html! {
        div.tiles {
            (tile("First token", &language::time(llm.first_token_ms), &format!("on {}{condition}", language::prompt(llm))))
            (tile("Then", &language::rate(llm.decode_tokens_per_s()), "just after the prompt"))
            (tile("Weights", &bytes(run.outcome.program.stored_weight_bytes), "as stored"))
            (tile("Cache", &bytes(llm.kv_cache_bytes), &format!("keys and values, in {}", llm.kv_dtype)))
        }
    }
}

fn time_bar(run: &Run) -> Markup {
    let parts = time_parts(run);
    let hint = |part: TimePart, part_ms: f64| format!("{}: {}", ms(part_ms), part_meaning(run, part));
    html! {
        div.split {
            @for &(part, part_ms) in &parts {
                @let style = format!("flex:{:.4};background:var(--{part})", run.frame_share(part_ms));
                i style=(style) title=(hint(part, part_ms)) {}
            }
        }
        div.legend {
            @for &(part, part_ms) in &parts {
                span.swatch title=(hint(part, part_ms)) {
                    i style={ "background:var(--" (part) ")" } {}
                    (part) " " (percent(run.frame_share(part_ms)))
                }
            }
        }
    }
}
