//! Users' text (node and file names), kept as text in a terminal and in a spreadsheet.

use std::borrow::Cow;

pub use npusim_ir::read::shell_word;
/// Whether a terminal would act on a character, or reorder its neighbours for it, instead of showing it.
pub(crate) fn is_active(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// One line for a terminal: control characters, tabs and line ends are spelled as escapes.
pub fn safe(text: &str) -> Cow<'_, str> {
    if text.bytes().all(|byte| matches!(byte, b' '..=b'~')) || !text.contains(is_active) {
        return text.into();
    }
    let spell = |c: char| if is_active(c) { c.escape_default().to_string() } else { c.to_string() };
    text.chars().map(spell).collect()
}

/// As [`safe`], for a message that has several lines.
pub fn safe_lines(text: &str) -> String {
    text.lines().map(safe).collect::<Vec<_>>().join("\n")
}

/// A CSV cell that a spreadsheet shows and does not evaluate. For text only: it would spoil a negative number.
pub(crate) fn csv_cell(text: &str) -> Cow<'_, str> {
    let text = safe(text);
    if text.trim_start().starts_with(['=', '+', '-', '@']) { format!("'{text}").into() } else { text }
}

/// [`safe`] text of at most `width` characters. Most of the end stays, since that is where layer names differ.
pub(crate) fn shorten(text: &str, width: usize) -> String {
    let text = safe(text);
    let length = text.chars().count();
    if length <= width {
        return text.into_owned();
    }
    let head = width / 3;
    let tail = width.saturating_sub(head + 1);
    text.chars().take(head).chain(['…']).chain(text.chars().skip(length - tail)).collect()
}

/// As [`shorten`], after dropping what exporters repeat in a node's path:
/// `/features/features.2/conv/conv.0/Conv` is `features.2/conv.0`.
pub(crate) fn shorten_node(name: &str, width: usize) -> String {
    // TFLite joins the names of fused layers with semicolons; a colon starts the mark of an inserted command.
    let (path, mark) = name.split_at(name.rfind(':').filter(|&at| !name[at..].contains('/')).unwrap_or(name.len()));
    let path = path.split(';').next().unwrap_or(path);
    let parts: Vec<&str> = path.split('/').filter(|part| !part.is_empty()).collect();
    let is_repeated = |at: usize| {
        parts.get(at + 1).and_then(|next| next.strip_prefix(parts[at])).is_some_and(|rest| rest.starts_with('.'))
    };
    let mut kept: Vec<&str> = (0..parts.len()).filter(|&at| !is_repeated(at)).map(|at| parts[at]).collect();
    // PyTorch ends a path with the operator, which a table has a column for.
    if let [_, .., last] = kept[..] {
        let is_operator = last.starts_with(char::is_uppercase) && last.chars().all(char::is_alphabetic);
        if last == "Conv" || (is_operator && kept.join("/").len() + mark.len() > width) {
            kept.pop();
        }
    }
    shorten(&if kept.is_empty() { name.into() } else { kept.join("/") + mark }, width)
}

/// The first few of many names: "a, b, c and 4 more".
pub(crate) fn some_of(names: &[impl AsRef<str>], shown: usize) -> String {
    let first: Vec<&str> = names.iter().take(shown).map(AsRef::as_ref).collect();
    match names.len() - first.len() {
        0 => first.join(", "),
        more => format!("{} and {more} more", first.join(", ")),
    }
}

/// "1 node", "2 nodes".
pub(crate) fn plural(count: usize, noun: &str) -> String {
    format!("{} {noun}{}", crate::number::count(count as u64), if count == 1 { "" } else { "s" })
}

/// Breaks text at spaces into lines of at most `width` characters; a longer word gets a line to itself.
pub(crate) fn wrap(text: &str, width: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in text.split(' ') {
        match lines.last_mut() {
            Some(line) if line.chars().count() + 1 + word.chars().count() <= width => line.extend([" ", word]),
            _ => lines.push(word.into()),
        }
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hostile_text_stays_text() {
        assert_eq!(safe("a\x1b[2J\t\n\u{9b}\u{202e}é"), r"a\u{1b}[2J\t\n\u{9b}\u{202e}é");
        assert_eq!(["=1+1", " @x", "\t=1", "a=b"].map(csv_cell), ["'=1+1", "' @x", r"\t=1", "a=b"]);
        assert_eq!(["a/b.onnx", "it's $x", ""].map(shell_word), ["a/b.onnx", r"'it'\''s $x'", "''"]);
    }

    #[test]
    fn long_text_is_fitted() {
        assert_eq!(shorten("abcdefghijklmnop", 9), "abc…lmnop");
        assert_eq!(shorten_node("/features/features.2/conv/conv.0/Conv:branch1", 30), "features.2/conv.0:branch1");
        assert_eq!(shorten_node("net/relu/Relu6;net/conv/Conv2D", 30), "net/relu/Relu6");
        assert_eq!(shorten_node("/layer1/layer1.0/bn1/BatchNormalization", 20), "layer1.0/bn1");
        assert_eq!(some_of(&["a", "b", "c"], 2), "a, b and 1 more");
        assert_eq!(wrap("aa bb cc dddddd e", 5), ["aa bb", "cc", "dddddd", "e"]);
    }
}
