//! Users' text (node and file names), kept as text in a terminal and in a spreadsheet.

use std::borrow::Cow;
use std::collections::HashMap;

use npusim_ir::names::{ELLIPSIS, short_forms};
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
    text.chars().take(head).chain([ELLIPSIS]).chain(text.chars().skip(length - tail)).collect()
}

/// As [`shorten`], of the longer of a node's [`short_forms`] that fits.
pub(crate) fn shorten_node(name: &str, width: usize) -> String {
    let [longer, shorter] = short_forms(name);
    shorten(if longer.len() <= width { &longer } else { &shorter }, width)
}

/// Each name shortened; `None` for one that would then read like another.
pub(crate) fn shorten_nodes<'a>(names: impl Iterator<Item = (&'a str, usize)>) -> Vec<Option<String>> {
    let short: Vec<(&str, String)> = names.map(|(name, width)| (name, shorten_node(name, width))).collect();
    let mut owners: HashMap<&str, Option<&str>> = HashMap::new();
    for (name, short) in &short {
        owners.entry(short).and_modify(|owner| *owner = owner.filter(|owner| owner == name)).or_insert(Some(name));
    }
    short.iter().map(|(_, short)| owners[short.as_str()].map(|_| short.clone())).collect()
}

/// What follows the name of the first of several commands that are alike.
pub(crate) fn count_mark(count: usize) -> String {
    if count > 1 { format!(" x{count}") } else { String::new() }
}

/// Three names and how many more, or all four: a name is no longer than "and 1 more".
pub(crate) fn a_few_of(names: &[String]) -> String {
    some_of(names, if names.len() == 4 { 4 } else { 3 })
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
