//! The HTML reports. Each is one file with its style, script and data inside, that asks for nothing else.

pub mod run;
pub mod sweep;

use std::io::{self, Write};

use maud::{DOCTYPE, Markup, PreEscaped, html};
use serde::Serialize;

use crate::json::write_compact;
use crate::provenance::VERSION;
use crate::text::safe;

/// The text of these files of `web/`.
macro_rules! web_files {
    ($($name:literal),+) => {
        [$(include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/web/", $name))),+]
    };
}
use web_files;

const STYLES: [&str; 3] = web_files!["theme.css", "page.css", "controls.css"];
const SHARED_MODULES: [&str; 7] =
    web_files!["state.js", "dom.js", "format.js", "scale.js", "chart.js", "pointer.js", "table.js"];

/// The browser then refuses any request, and any attempt of the script to treat text as markup.
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:; \
    require-trusted-types-for 'script'";

/// A page whose `modules`, each listed after those that it imports, draw `data`.
fn write_interactive(
    out: &mut dyn Write,
    title: &str,
    body: Markup,
    modules: &[&str],
    data: &impl Serialize,
) -> io::Result<()> {
    write_static(out, title, body)?;
    out.write_all(br#"<script id="data" type="application/json">"#)?;
    write_compact(out, data)?;
    let script: String = SHARED_MODULES.iter().chain(modules).map(|module| after_imports(module)).collect();
    writeln!(out, "</script>\n<script type=\"module\">{script}</script>")
}

/// The optional end tags of `body` and `html` are left out, so that scripts can follow.
fn write_static(out: &mut dyn Write, title: &str, body: Markup) -> io::Result<()> {
    let page = html! {
        (DOCTYPE)
        html lang="en";
        head {
            meta charset="utf-8";
            meta name="viewport" content="width=device-width, initial-scale=1";
            meta http-equiv="Content-Security-Policy" content=(POLICY);
            meta name="generator" content={ "npusim " (VERSION) };
            link rel="icon" href="data:,";
            title { (safe(title)) }
            style { (PreEscaped(STYLES.concat())) }
        }
        body;
        noscript { p.alert { "The charts and the table need JavaScript." } }
        (body)
        div #tooltip role="tooltip" hidden {}
    };
    writeln!(out, "{}", page.0)
}

/// A page's modules are joined into one, so they share their top-level names and have nothing left to import.
fn after_imports(module: &str) -> &str {
    module.rsplit_once(".js\";").map_or(module, |(_, rest)| rest)
}

/// Labelled lines, as [`crate::table::fields`] takes them: an empty label continues the one before.
fn facts(lines: &[(&str, String)]) -> Markup {
    html! { dl { @for (label, text) in lines { dt { (safe(label)) } dd { (safe(text)) } } } }
}

/// A headline figure.
fn tile(label: &str, figure: &str, detail: &str) -> Markup {
    html! { div.tile { span { (label) } b { (figure) } span { (safe(detail)) } } }
}

fn alert(is_bad: bool, lead: &str, text: &str) -> Markup {
    html! { p.alert.bad[is_bad] { strong { (lead) } " " (safe(text)) } }
}

/// What `web/table.js` fills.
fn paged_table() -> Markup {
    html! {
        div #table-box .scroll { table #table {} }
        div.buttons {
            button #previous-page { "Previous" }
            button #next-page { "Next" }
            span #page .note {}
        }
    }
}

/// The selected item's facts and `actions`. It stays at the foot of the window, so that choosing moves nothing.
fn dock(actions: Markup) -> Markup {
    html! {
        aside #dock aria-label="Selection" aria-live="polite" hidden {
            div.bar { strong #dock-title {} div.buttons { (actions) button #clear { "Clear" } } }
            dl #dock-facts {}
            code #command {}
        }
    }
}

/// Browsers would otherwise put a control back as it was, behind the back of the page's state.
fn choice(label: &str, id: &str) -> Markup {
    html! { label { (label) select id=(id) autocomplete="off" {} } }
}
