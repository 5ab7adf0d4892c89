//! A sweep as a page: its summary, then charts that the scripts in `web/` draw from `data`.

mod bands;
mod data;
mod thin;

use std::io::{self, Write};

use maud::{Markup, html};
use npusim_sweep::{MODEL, PROFILE};

use self::bands::Bands;
use self::thin::Thinned;
use super::{alert, choice, dock, facts, paged_table, web_files, write_interactive, write_static};
use crate::number::count;
use crate::provenance::VERSION;
use crate::sweep::SweepReport;
use crate::sweep::table::summary;
use crate::table::labelled;
use crate::text::{safe, some_of};

const WARNINGS_SHOWN: usize = 10;
const MODULES: [&str; 7] =
    web_files!["fields.js", "front.js", "points.js", "filters.js", "scatter.js", "heatmap.js", "sweep.js"];

/// A page gets passed on without what the command said while making it, so it carries the `warnings` too.
pub fn write(report: &SweepReport, warnings: &[String], out: &mut dyn Write) -> io::Result<()> {
    let [models, profiles] = [MODEL, PROFILE].map(|setting| names(report, setting));
    let title = format!("Sweep of {models} on {profiles}");
    let bands: Vec<Bands> = report.results.settings.iter().map(Bands::new).collect();
    let thinned = Thinned::of(&report.results, &bands);
    let body = html! {
        header { h1 { span { "Sweep of " } (safe(&models)) span { " on " } (safe(&profiles)) } }
        main { (overview(report, warnings, &bands, thinned.rows.len())) @if !thinned.rows.is_empty() { (charts()) } }
        footer { p { "Made by npusim " (VERSION) "." } }
    };
    if thinned.rows.is_empty() {
        return write_static(out, &title, body);
    }
    write_interactive(out, &title, body, &MODULES, &data::SweepData::new(report, &bands, &thinned))
}

/// The first few levels of a setting.
fn names(report: &SweepReport, setting: &str) -> String {
    let levels = report.results.setting(setting).into_iter().flat_map(|setting| &setting.levels);
    some_of(&levels.map(ToString::to_string).collect::<Vec<_>>(), 3)
}

fn overview(report: &SweepReport, warnings: &[String], bands: &[Bands], shown: usize) -> Markup {
    let (rows, on_front) = (report.results.len(), report.results.front().count());
    let mut lines = summary(report, on_front);
    // The title and the tiles have these.
    lines.retain(|(label, _)| !["points", MODEL, PROFILE].contains(label));
    // A key that was varied can have one value left in a front, and then has no column.
    let shared =
        report.results.settings.iter().zip(bands).filter(|(it, bands)| it.levels.len() > 1 && bands.labels.len() == 1);
    lines.splice(
        ..0,
        shared.map(|(setting, bands)| (setting.name.as_str(), format!("{} in every point", bands.labels[0]))),
    );
    lines.extend(labelled("accuracy", report.notes()));
    let [front, kept, others, judged] =
        [on_front, shown - on_front, rows - on_front, report.record.rows_judged].map(|rows| count(rows as u64));
    html! {
        section #answer {
            div #tiles .tiles {}
            @if report.record.interrupted { (alert(false, "Stopped early.", "The front is that of the finished points.")) }
            @if on_front == 0 { (alert(true, "No point is feasible.", "")) }
            @if shown < rows {
                (alert(false, "Thinned for display.", &format!(
                    "This page has all {front} points of the front, and {kept} of the other {others}: an even sample, \
                     and the best of the heat map's cells. Filters choose among these. --format csv writes every row."
                )))
            } @else if rows < report.record.rows_judged && on_front > 0 {
                (alert(false, "The front alone.", &format!("{judged} points were judged, and the beaten ones left out.")))
            }
            @for warning in warnings.iter().take(WARNINGS_SHOWN) {
                (alert(false, "Warning:", warning.lines().next().unwrap_or_default()))
            }
            (facts(&lines))
        }
    }
}

fn charts() -> Markup {
    html! {
        (filters())
        (scatter())
        (heat_map())
        section { h2 { "Points" } (paged_table()) }
        (dock(html! { button #copy { "Copy the command" } }))
    }
}

fn filters() -> Markup {
    html! {
        section {
            div.bar { h2 { "Show" } div #filters {} (choice("points", "show")) }
            div.bar {
                div.buttons {
                    (choice("Only where", "bound-field"))
                    select #bound-side aria-label="Side" autocomplete="off" { option { "at least" } option { "at most" } }
                    input #bound-value type="number" step="any" aria-label="Bound" autocomplete="off";
                    button #bound-add { "Add" }
                }
                div #bounds .buttons {}
                button #reset { "Show all" }
            }
        }
    }
}

fn scatter() -> Markup {
    html! {
        section {
            div.bar {
                h2 { "Trade-off" }
                @for axis in ["x", "y"] {
                    div.buttons {
                        (choice(axis, axis))
                        label { input id={ (axis) "-log" } type="checkbox" autocomplete="off"; "log" }
                    }
                }
                (choice("colour", "colour"))
            }
            canvas #scatter tabindex="0" role="img" aria-label="The points on two axes, with the Pareto front" {}
            div #scatter-legend .legend {}
            p.note {
                b #scatter-note {}
                "A point is on the front if no other that is shown beats it in every objective, for the same model, input "
                "size and type. The line joins the best in these two axes alone. Click a point, or use the arrow keys, for its figures and its command."
            }
        }
    }
}

fn heat_map() -> Markup {
    html! {
        section {
            div.bar {
                h2 { "Heat map" }
                (choice("for", "heat-workload"))
                (choice("x", "heat-x"))
                (choice("y", "heat-y"))
                (choice("figure", "heat-figure"))
            }
            canvas #heat tabindex="0" role="img" aria-label="One figure over two varied keys" {}
            div.legend { span #heat-worst {} span.heat-bar {} span #heat-best {} span #heat-note {} }
        }
    }
}
