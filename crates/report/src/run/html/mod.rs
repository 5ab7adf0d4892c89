//! `run --format html`: the answer, then charts that the scripts in `web/` draw from `data`.

mod answer;
mod data;
mod findings;

use std::io::{self, Write};

use maud::{Markup, html};
use npusim_explain::Explanation;
use npusim_sim::Roofline;

use super::table;
use super::tracks::Drawing;
use crate::Run;
use crate::html::{paged_table, web_files, write_interactive, write_static};
use crate::number::{bytes, percent};
use crate::provenance::scope;
use crate::text::{plural, safe};

const NAME_WIDTH: usize = 44;
const MODULES: [&str; 5] = web_files!["commands.js", "zoom.js", "timeline.js", "roofline.js", "run.js"];

pub fn write(run: &Run, explanation: &Explanation, out: &mut dyn Write) -> io::Result<()> {
    let title = format!("{} on {}", run.source(), run.profile.name());
    if run.outcome.commands.is_empty() {
        let nothing = html! { section { p { "No node needs a command, so there is nothing to chart." } } };
        return write_static(out, &title, body(run, explanation, nothing));
    }
    let roofline = Roofline::of(run.graph, run.profile, run.outcome);
    let drawing = Drawing::of(run);
    let sram_bytes = drawing.occupancy(run, run.profile.chip().hierarchy.sram());
    let charts = html! {
        @if let Some(decode) = run.decode() { (decode_section(&decode)) }
        (timeline_section(run, &sram_bytes))
        div.pair { (roofline_section(run, &roofline)) (findings::slowest(run, explanation)) }
        (findings::remedies(run, explanation))
        (table_section())
    };
    let data = data::RunData::new(run, &roofline, &drawing, sram_bytes);
    write_interactive(out, &title, body(run, explanation, charts), &MODULES, &data)
}

fn body(run: &Run, explanation: &Explanation, charts: Markup) -> Markup {
    html! {
        header {
            h1 { (safe(&run.source())) span { " on " } (safe(run.profile.name())) }
            p { (safe(&run.profile.about().description)) }
        }
        main { (answer::section(run, explanation)) (charts) }
        footer {
            p { (scope(run.profile)) }
            p { (safe(&run.made_by())) }
        }
    }
}

fn decode_section(decode: &Run) -> Markup {
    let class = |column: usize| table::HEADINGS[column].starts_with('>').then_some("number");
    html! {
        section #decode {
            div.bar { h2 { "A step of decode" } span.note { (table::FOLDED) " --phase decode charts it." } }
            div.scroll {
                table {
                    thead { tr { @for (column, heading) in table::HEADINGS.iter().enumerate() {
                        th class=[class(column)] { (heading.trim_start_matches('>')) }
                    } } }
                    tbody { @for cells in table::cells(decode) { tr { @for (column, cell) in cells.iter().enumerate() {
                        td class=[class(column)] { (safe(cell)) }
                    } } } }
                }
            }
        }
    }
}

fn timeline_section(run: &Run, sram_bytes: &[u64]) -> Markup {
    let peak = sram_bytes.iter().copied().max().unwrap_or_default();
    html! {
        section {
            div.bar {
                h2 { "Timeline" @if run.generation().is_some() { " of the prefill" } }
                span.legend.bounds { "Commands bound by" }
                div.buttons {
                    span #view .note {}
                    button #zoom-out aria-label="Zoom out" { "−" }
                    button #zoom-in aria-label="Zoom in" { "+" }
                    button #zoom-reset { "Reset" }
                }
            }
            canvas #timeline tabindex="0" role="img" aria-label="Engines and DMA channels over time" {}
            div.bar {
                h3 { "SRAM in use" }
                span.note { "Peak " (bytes(peak)) " of " (bytes(sram_capacity_bytes(run))) }
            }
            canvas #sram tabindex="0" role="img" aria-label="SRAM in use over time" {}
            p.note {
                "Ctrl + wheel or + and − to zoom; drag or ← and → to move. "
                "The pale part of a bar is time spent waiting."
                @if run.outcome.summary.time.outside_ms > 0.0 { " Time outside the graph is not drawn." }
            }
        }
    }
}

fn sram_capacity_bytes(run: &Run) -> u64 {
    let hierarchy = &run.profile.chip().hierarchy;
    hierarchy[hierarchy.sram()].bytes
}

fn roofline_section(run: &Run, roofline: &Roofline) -> Markup {
    let without_macs: Vec<_> = run.outcome.commands.iter().filter(|command| command.macs == 0).collect();
    let their_ms = without_macs.iter().map(|command| command.runtime_ms).sum();
    html! {
        section {
            div.bar { h2 { "Roofline" } span.legend.bounds {} }
            @if roofline.points.is_empty() {
                p.note { "There is none, because no command is a convolution or a matrix product." }
            } @else {
                canvas #roofline role="img" aria-label="Each command's rate against its MACs per byte" {}
                div #slopes .legend {}
                p.note {
                    "A point for each command, larger with its share of the time. "
                    @if roofline.all_gb_per_s.is_some() {
                        "Weights that are fetched ahead can lift a point above a slope. "
                    } @else {
                        "The roof has no slope, because nothing goes over a DMA channel. "
                    }
                    @if roofline.points.iter().any(|point| point.macs_per_byte.is_infinite()) {
                        "Points on the right edge move no bytes. "
                    }
                    @if !without_macs.is_empty() {
                        "Left out for having no MACs: " (plural(without_macs.len(), "command")) ", "
                        (percent(run.frame_share(their_ms))) " of the time."
                    }
                }
            }
        }
    }
}

fn table_section() -> Markup {
    html! {
        section {
            div.bar {
                h2 { "Nodes" }
                label { "Bound by" select #bound {} }
                input #filter type="search" placeholder="Filter by name or operator" aria-label="Filter";
            }
            (paged_table())
        }
    }
}
