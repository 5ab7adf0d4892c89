//! The findings of `explain`, in its words.

use maud::{Markup, html};

use crate::explain::findings::{Findings, Pass};
use crate::text::{count_mark, safe};

pub(super) fn headline(findings: &Findings) -> Markup {
    html! { section #findings { h2 { "Findings" } @for line in &findings.headline { p { (safe(line)) } } } }
}

/// As links into the timeline. `labels` has one for each command.
pub(super) fn slowest(pass: &Pass, labels: &[String]) -> Markup {
    html! {
        ul.findings {
            @for slow in &pass.slowest {
                li {
                    div {
                        button.link data-command=(slow.command) { (labels[slow.command]) (count_mark(slow.count)) }
                        p.note { (slow.layer) }
                        p { (safe(&slow.reason)) }
                    }
                    div.number { b { (slow.share) } p.note { (slow.time) } }
                }
            }
        }
    }
}

pub(super) fn remedies(findings: &Findings) -> Markup {
    html! {
        div #remedies .pair {
            @for remedies in &findings.remedies {
                section {
                    h2 { (remedies.heading) }
                    @if remedies.list.is_empty() { p.note { (remedies.if_none) } }
                    ul.findings {
                        @for remedy in &remedies.list {
                            li { div {
                                p.title { (safe(&remedy.verdict)) }
                                @if let Some(detail) = &remedy.detail { p.note { (safe(detail)) } }
                                @if let Some(options) = &remedy.options { code { (safe(options)) } }
                            } }
                        }
                    }
                }
            }
        }
    }
}
