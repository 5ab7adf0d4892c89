//! The findings of `explain`.

use maud::{Markup, html};
use npusim_explain::Explanation;

use super::NAME_WIDTH;
use crate::Run;
use crate::explain::sentences;
use crate::number::{ms, percent};
use crate::run::table::folded_name;
use crate::text::{safe, shorten_node};

/// The headline, and the slowest commands as links into the timeline.
pub(super) fn slowest(run: &Run, explanation: &Explanation) -> Markup {
    html! {
        section #findings {
            h2 { "Findings" }
            @for line in sentences::headline(run, explanation) { p { (safe(&line)) } }
            h3 { "Slowest nodes" }
            ul.findings {
                @for hotspot in &explanation.hotspots {
                    @let command = &run.outcome.commands[hotspot.command];
                    li {
                        div {
                            button.link data-command=(hotspot.command) { (shorten_node(&folded_name(&command.name, hotspot.count), NAME_WIDTH)) }
                            " " span.note { (safe(&sentences::hotspot_reason(run, hotspot))) }
                        }
                        b { (percent(run.frame_share(hotspot.runtime_ms))) }
                    }
                }
            }
        }
    }
}

/// The changes to the model and to the chip that would help.
pub(super) fn remedies(run: &Run, explanation: &Explanation) -> Markup {
    let changes = explanation.changes.iter().map(|change| {
        let how = html! {
            p.note { (safe(&sentences::change_detail(run, change))) }
            @if let Some(options) = sentences::change_options(change) { code { (safe(&options)) } }
        };
        (sentences::change_title(change), how, &change.prediction)
    });
    let upgrades = explanation.upgrades.iter().map(|upgrade| {
        let how = html! { code { (safe(&sentences::set_options(&upgrade.settings))) } };
        (sentences::resource(upgrade).to_owned(), how, &upgrade.prediction)
    });
    let lists: [(&str, Vec<_>, String); 2] = [
        ("Changes to the model", changes.collect(), sentences::no_changes(run, explanation)),
        ("Doubling a resource of the chip", upgrades.collect(), sentences::no_gain()),
    ];
    html! {
        div.pair {
            @for (heading, remedies, if_none) in lists {
                section {
                    div.bar { h2 { (heading) } span.note { "Each simulated alone" } }
                    @if remedies.is_empty() { p.note { (if_none) } }
                    ul.findings {
                        @for (title, how, prediction) in remedies {
                            li {
                                div { p.title { (safe(&title)) } (how) }
                                div.number {
                                    b { (sentences::speedup(prediction)) }
                                    p.note {
                                        (ms(prediction.latency_ms))
                                        @if let Some(decode) = sentences::decoding(prediction) { "; then " (decode) }
                                        @if sentences::makes_fit(run, prediction) { ", and it fits" }
                                    }
                                }
                            }
                        }
                    }
                }
            }
        }
    }
}
