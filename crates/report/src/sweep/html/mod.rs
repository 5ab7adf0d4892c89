//! A sweep as a page: its summary, then charts that the scripts in `web/` draw from [`data`].

mod data;

use std::io::{self, Write};

use maud::{Markup, html};
use npusim_sweep::{MODEL, Metric, PROFILE};

use super::SweepReport;
use super::table::summary;
use crate::html::{alert, facts, paged_table, tile, web_files, write_interactive, write_static};
use crate::number::{count, significant};
use crate::provenance::VERSION;
use crate::table::labelled;
use crate::text::{safe, some_of};

const MODULES: [&str; 4] = web_files!["points.js", "scatter.js", "heatmap.js", "sweep.js"];
/// Points off the front that a page carries.
const MAX_OFF_FRONT: usize = 20_000;

pub fn write_html(report: &SweepReport, out: &mut dyn Write) -> io::Result<()> {
    let [models, profiles] = [MODEL, PROFILE].map(|setting| names(report, setting));
    let title = format!("Sweep of {models} on {profiles}");
    let rows = thin(&report.results.pareto, MAX_OFF_FRONT);
    let body = html! {
        header { h1 { span { "Sweep of " } (safe(&models)) span { " on " } (safe(&profiles)) } }
        main { (overview(report, rows.len())) @if !rows.is_empty() { (charts(report)) } }
        footer { p { "Made by npusim " (VERSION) "." } }
    };
    if rows.is_empty() {
        return write_static(out, &title, body);
    }
    write_interactive(out, &title, body, &MODULES, &data::SweepData::new(report, &rows))
}

/// The first few levels of a setting.
fn names(report: &SweepReport, setting: &str) -> String {
    let levels = report.results.setting(setting).into_iter().flat_map(|setting| &setting.levels);
    some_of(&levels.map(ToString::to_string).collect::<Vec<_>>(), 3)
}

/// The whole front and at most `most` other rows, in order. Those are one from each of `most` equal runs, at a place in
/// it that the golden ratio scatters: a fixed stride would fall in step with an axis, and miss most of its values.
fn thin(pareto: &[bool], most: usize) -> Vec<usize> {
    let others = pareto.iter().filter(|&&on_front| !on_front).count();
    let runs = others.min(most);
    let mut picks = (0..runs)
        .map(|run| {
            let (start, end) = (run * others / runs, (run + 1) * others / runs);
            start + ((run as f64 * std::f64::consts::GOLDEN_RATIO).fract() * (end - start) as f64) as usize
        })
        .peekable();
    let mut places = 0..;
    let mut is_picked = || places.next().is_some_and(|place| picks.next_if_eq(&place).is_some());
    (0..pareto.len()).filter(|&row| pareto[row] || is_picked()).collect()
}

fn overview(report: &SweepReport, shown: usize) -> Markup {
    let (rows, on_front) = (report.results.len(), report.results.front().count());
    let mut lines = summary(report, on_front);
    // The title and the tiles have these.
    lines.retain(|(label, _)| !["points", MODEL, PROFILE].contains(label));
    lines.extend(labelled("accuracy", report.notes()));
    let [front, kept, others] = [on_front, shown - on_front, rows - on_front].map(|rows| count(rows as u64));
    html! {
        section #answer {
            (tiles(report, on_front))
            @if report.record.interrupted { (alert(false, "Stopped early.", "The front is that of the finished points.")) }
            @if on_front == 0 { (alert(true, "No point is feasible.", "")) }
            @if shown < rows {
                (alert(false, "Thinned for display.", &format!(
                    "This page has all {front} points of the front, and an even sample of {kept} of the other \
                     {others}. --format csv writes every row."
                )))
            } @else if rows < report.record.rows_judged && on_front > 0 {
                (alert(false, "The front alone.", "The other points were judged and left out."))
            }
            (facts(&lines))
        }
    }
}

fn tiles(report: &SweepReport, on_front: usize) -> Markup {
    let results = &report.results;
    let best = |metric: Metric| {
        let measure = results.measure(metric)?;
        let better = if metric.higher_is_better() { f64::max } else { f64::min };
        // A figure that only some profiles have would pass for the best of all.
        results.front().map(|row| measure.value(row)).reduce(|a, b| Some(better(a?, b?)))?
    };
    let bests = [
        ("Fastest", Metric::LatencyMs, "ms"),
        ("Fastest decode", Metric::DecodeTokensPerS, "tokens/s"),
        ("Least energy", Metric::EnergyMj, "mJ"),
        ("Smallest", Metric::AreaMm2, "mm²"),
    ];
    html! {
        div.tiles {
            (tile("Points", &count(report.record.rows_judged as u64), "judged"))
            (tile("On the front", &count(on_front as u64), "that no other beats"))
            @for (label, metric, unit) in bests {
                @if let Some(value) = best(metric) {
                    (tile(label, &format!("{} {unit}", significant(value, 4)), "on the front"))
                }
            }
        }
    }
}

fn charts(report: &SweepReport) -> Markup {
    html! {
        section {
            div.bar {
                h2 { "Show" }
                div #filters {}
                label { input #front-only type="checkbox"; "front only" }
                span #tally .note {}
            }
        }
        div.pair.aside { (scatter()) (selected_point(report)) }
        (heat_map())
        section { h2 { "Points" } (paged_table()) }
    }
}

fn scatter() -> Markup {
    html! {
        section {
            div.bar {
                h2 { "Trade-off" }
                @for axis in ["x", "y"] {
                    div.buttons {
                        label { (axis) select id=(axis) {} }
                        label { input id={ (axis) "-log" } type="checkbox"; "log" }
                    }
                }
                label { "colour" select #colour {} }
            }
            canvas #scatter role="img" aria-label="The points on two axes, with the Pareto front" {}
            div #scatter-legend .legend {}
            p.note {
                "The front is judged on all objectives, within each model, input size and type. "
                "Where both axes are objectives, a line joins the points that are best in those two."
            }
        }
    }
}

fn selected_point(report: &SweepReport) -> Markup {
    html! {
        section {
            div.bar { h2 { "Selected point" } span.note { "Click any point" } }
            div #point {}
            div.bar { h3 { "To run it" } button #copy { "Copy" } }
            code #command {}
            @if !report.record.aggregates.is_empty() { p.note { "The figures are over these commands' models." } }
        }
    }
}

fn heat_map() -> Markup {
    html! {
        section {
            div.bar {
                h2 { "Heat map" }
                label { "x" select #heat-x {} }
                label { "y" select #heat-y {} }
                label { "figure" select #heat-figure {} }
            }
            canvas #heat role="img" aria-label="One figure over two varied keys" {}
            div.legend {
                span #heat-worst {} span.heat-bar {} span #heat-best {}
                span { "Grey is infeasible; where there is room, a dot marks the front. " span #heat-note {} }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn thinning_keeps_the_front_and_as_many_others_as_allowed() {
        for (rows, every, most, expected) in
            [(0, 1, 5, 0), (10, 1, 0, 10), (10, 5, 8, 10), (10, 5, 7, 9), (9_000, 9, 100, 1_100)]
        {
            let pareto: Vec<bool> = (0..rows).map(|row| row % every == 0).collect();
            let kept = thin(&pareto, most);
            assert_eq!(kept.len(), expected);
            assert!((0..rows).step_by(every).all(|row| kept.contains(&row)));
        }
    }

    #[test]
    fn thinning_a_grid_reaches_every_value_of_its_fastest_axis() {
        let kept = thin(&[false; 10_000], 1_000);
        assert!((0..100).all(|value| kept.iter().any(|row| row % 100 == value)));
    }
}
