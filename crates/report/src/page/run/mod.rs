//! `run --format html`: the answer, then charts that the scripts in `web/` draw from `data`.

mod answer;
mod data;
mod findings;
mod resources;

use std::io::{self, Write};

use maud::{Markup, html};
use npusim_explain::Explanation;
use npusim_sim::Roofline;

use super::{choice, dock, paged_table, web_files, write_interactive, write_static};
use crate::Run;
use crate::explain::findings::{Findings, Pass};
use crate::explain::sentences::set_options;
use crate::number::percent;
use crate::provenance::scope;
use crate::text::{plural, safe};

const MODULES: [&str; 7] =
    web_files!["commands.js", "zoom.js", "slices.js", "timeline.js", "memories.js", "roofline.js", "run.js"];

pub fn write(run: &Run, explanation: &Explanation, out: &mut dyn Write) -> io::Result<()> {
    let (title, findings) = (format!("{} on {}", run.source(), run.profile.name()), Findings::new(run, explanation));
    if run.outcome.commands.is_empty() {
        let nothing = html! { section { p { "No node needs a command, so there is nothing to chart." } } };
        return write_static(out, &title, body(run, &findings, nothing));
    }
    let passes = &findings.passes;
    let rooflines: Vec<_> =
        passes.iter().map(|Pass { run, .. }| Roofline::of(run.graph, run.profile, run.outcome)).collect();
    let data: Vec<_> =
        passes.iter().zip(&rooflines).map(|(pass, roofline)| data::PassData::new(pass, roofline)).collect();
    let charts = html! {
        (findings::headline(&findings))
        @if passes.len() > 1 {
            nav #phases .bar {
                span.note { "Charts and tables of" }
                div.buttons { @for pass in passes { button { (pass.phase.unwrap_or_default()) } } }
                span.note { "Prefill reads the prompt; decode makes one token after it." }
            }
        }
        (timeline_section(run))
        div.pair {
            (roofline_section(passes, &rooflines))
            section #slowest {
                h2 { "Slowest nodes, and why" }
                (each_pass(passes, |place| findings::slowest(&passes[place], &data[place].labels)))
            }
        }
        (findings::remedies(&findings))
        (each_pass(passes, |place| resources::sections(&passes[place].run)))
        section {
            div.bar {
                h2 { "Nodes" }
                (choice("Cause", "cause"))
                input #filter type="search" autocomplete="off" placeholder="Filter by name, kind or operator" aria-label="Filter";
            }
            (paged_table())
        }
        (dock(html! { button #reveal { "Show in the timeline" } }))
    };
    write_interactive(out, &title, body(run, &findings, charts), &MODULES, &data)
}

fn body(run: &Run, findings: &Findings, charts: Markup) -> Markup {
    html! {
        header {
            h1 { (safe(&run.source())) span { " on " } (safe(run.profile.name())) }
            p {
                (safe(&run.profile.about().description))
                @if !run.profile.overrides().is_empty() { " — changed by " code { (safe(&set_options(run.profile.overrides()))) } }
            }
        }
        main { (answer::section(run, findings)) (charts) }
        footer {
            p { (scope(run.profile)) }
            p { (safe(&run.made_by())) }
        }
    }
}

/// The script shows the one that is chosen.
fn each_pass(passes: &[Pass], part: impl Fn(usize) -> Markup) -> Markup {
    html! { @for place in 0..passes.len() { div data-pass=(place) hidden[place > 0] { (part(place)) } } }
}

fn timeline_section(run: &Run) -> Markup {
    html! {
        section {
            div.bar {
                h2 { "Timeline" }
                div.buttons {
                    button #zoom-out aria-label="Zoom out" { "−" }
                    button #zoom-in aria-label="Zoom in" { "+" }
                    button #zoom-reset { "Reset" }
                }
            }
            div.legend { span.legend.causes {} span #view {} }
            canvas #timeline tabindex="0" role="img" aria-label="Engines and transfers over time" {}
            canvas #memories tabindex="0" role="img" aria-label="The chip's memories in use over time" {}
            p.note {
                "A command has the colour of its main cause, and the pale part of a bar is time spent waiting. "
                "+ and − or Ctrl + wheel zoom; dragging or ← and → move; ↑ and ↓ choose a command."
                @if run.outcome.summary.time.outside_ms > 0.0 { " Time outside the graph is not drawn." }
            }
        }
    }
}

fn roofline_section(passes: &[Pass], rooflines: &[Roofline]) -> Markup {
    html! {
        section {
            div.bar { h2 { "Roofline" } span.legend.causes {} }
            canvas #roofline tabindex="0" role="img" aria-label="Each command's rate against its MACs per byte" {}
            div #slopes .legend {}
            (each_pass(passes, |place| roofline_note(&passes[place].run, &rooflines[place])))
        }
    }
}

fn roofline_note(run: &Run, roofline: &Roofline) -> Markup {
    if roofline.points.is_empty() {
        return html! { p.note { "There is none, because no command is a convolution or a matrix product." } };
    }
    let without_macs: Vec<_> = run.outcome.commands.iter().filter(|command| command.macs == 0).collect();
    let their_ms = without_macs.iter().map(|command| command.runtime_ms).sum();
    html! {
        p.note {
            "A point for each command, larger with its share of the time. The lines are the most that the chip allows. "
            @if roofline.all_gb_per_s.is_some() {
                "Weights that are fetched ahead can lift a point above a slope. "
            } @else {
                "The roof has no slope, because nothing leaves the chip. "
            }
            @if !without_macs.is_empty() {
                "Left out for having no MACs: " (plural(without_macs.len(), "command")) ", "
                (percent(run.frame_share(their_ms))) " of the time."
            }
        }
    }
}
