//! Turns the HTML report into the text that copying it from a browser gives.

/// A line for each heading and table row, with tabs between cells.
pub(super) fn to_text(html: &str) -> String {
    let mut text = String::new();
    for piece in html.split('<') {
        let (tag, content) = piece.split_once('>').unwrap_or((piece, ""));
        match tag.split_whitespace().next().unwrap_or_default().to_ascii_lowercase().as_str() {
            "/td" | "/th" => text.push('\t'),
            "/tr" | "/h1" | "/h2" | "/h3" | "/p" | "table" => text.push('\n'),
            "script" | "style" => continue,
            _ => {}
        }
        text.push_str(&unescape(content.trim()).replace(['\t', '\r', '\n'], " "));
    }
    text
}

/// The entities that pandas writes, and the arrow as a browser may save it.
fn unescape(content: &str) -> String {
    const ENTITIES: [(&str, &str); 6] =
        [("&lt;", "<"), ("&gt;", ">"), ("&nbsp;", " "), ("&uarr;", "↑"), ("&#8593;", "↑"), ("&amp;", "&")];
    ENTITIES.iter().fold(content.into(), |text: String, (entity, meaning)| text.replace(entity, meaning))
}
