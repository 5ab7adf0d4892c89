//! The text of a `.param` file as a list of layers. As in ncnn, tokens matter and line breaks do not.

use std::iter::Peekable;

use crate::limits::MAX_NODES;
use crate::read::emit::size;
use crate::read::{ReadError, ReadResult};

const MAGIC: &str = "7767517";
/// An old-style array's key is this minus its id.
const ARRAY_KEY_BASE: i64 = -23300;
const PARAMETER_IDS: i64 = 32;
/// How far down a title or pasted page furniture may push the start.
const MAX_PREAMBLE_LINES: usize = 40;
/// Blob names and parameter values in one file.
const MAX_ITEMS: usize = 16 * MAX_NODES;

pub(super) struct Layer<'a> {
    pub line: usize,
    pub kind: &'a str,
    pub name: &'a str,
    pub inputs: Vec<&'a str>,
    pub outputs: Vec<&'a str>,
    parameters: Vec<(u8, Value<'a>)>,
}

enum Value<'a> {
    /// A lone number is a list of one.
    Numbers(Vec<f64>),
    Text(&'a str),
}

impl<'a> Layer<'a> {
    pub fn numbers(&self, id: u8) -> &[f64] {
        match self.value(id) {
            Some(Value::Numbers(numbers)) => numbers,
            _ => &[],
        }
    }

    pub fn text(&self, id: u8) -> Option<&'a str> {
        match self.value(id) {
            Some(&Value::Text(text)) if !text.is_empty() => Some(text),
            _ => None,
        }
    }

    pub fn float(&self, id: u8, default: f64) -> f64 {
        self.numbers(id).first().copied().unwrap_or(default)
    }

    /// ncnn's integers have 32 bits, so a few of them add up safely in 64.
    pub fn int(&self, id: u8, default: i64) -> i64 {
        self.numbers(id).first().map_or(default, |&number| (number as i32).into())
    }

    pub fn ints(&self, id: u8) -> Vec<i64> {
        self.numbers(id).iter().map(|&number| (number as i32).into()).collect()
    }

    pub fn flag(&self, id: u8) -> bool {
        self.int(id, 0) != 0
    }

    pub fn size(&self, id: u8, default: i64) -> ReadResult<u64> {
        size(self.int(id, default)).map_err(|error| error.at(format_args!("parameter {id}")))
    }

    /// `[height, width]`, where the height defaults to the width.
    pub fn pair(&self, width_id: u8, height_id: u8, default: i64) -> ReadResult<[u64; 2]> {
        Ok([self.size(height_id, self.int(width_id, default))?, self.size(width_id, default)?])
    }

    fn value(&self, id: u8) -> Option<&Value<'a>> {
        self.parameters.iter().find(|(known, _)| *known == id).map(|(_, value)| value)
    }
}

pub(super) struct ParamFile<'a> {
    pub layers: Vec<Layer<'a>>,
    /// The header's count, if there is a header.
    pub declared_layers: Option<usize>,
}

/// The index of the line that holds the magic number or, in an excerpt without one, the first Input layer.
pub(super) fn first_line(text: &str) -> Option<usize> {
    text.lines().take(MAX_PREAMBLE_LINES).position(|line| {
        let words: Vec<&str> = line.split_whitespace().take(6).collect();
        let has_magic =
            words.iter().take(2).any(|word| *word == MAGIC) && words.first().is_some_and(|word| is_count(word));
        let words = &words[usize::from(words.first().is_some_and(|word| is_count(word)))..];
        has_magic || matches!(words, ["Input", _, "0", outputs, _, ..] if is_count(outputs))
    })
}

pub(super) fn parse(text: &str) -> ReadResult<ParamFile<'_>> {
    let lines = (1..).zip(text.lines()).skip(first_line(text).unwrap_or(0));
    let lines = lines.filter(|(_, line)| !["#", "```"].iter().any(|mark| line.trim_start().starts_with(mark)));
    let mut tokens = lines.flat_map(|(number, line)| words(line).map(move |word| (number, word))).peekable();

    // The header's counts are the last two numbers of a line: any others are pasted line numbers.
    let header: Vec<_> = std::iter::from_fn(|| tokens.next_if(|(_, word)| is_count(word))).take(8).collect();
    let after_magic = header.iter().position(|(_, word)| *word == MAGIC).map_or(&[][..], |place| &header[place + 1..]);
    let counts = after_magic.chunk_by(|a, b| a.0 == b.0).find(|line| line.len() >= 2);
    let first_layer_line = tokens.peek().map(|&(line, _)| line);
    let counts = counts.filter(|counts| counts.len() == 2 || Some(counts[0].0) != first_layer_line);
    let declared_layers = counts.and_then(|counts| counts[counts.len() - 2].1.parse().ok());

    let (mut layers, mut items_left) = (Vec::new(), MAX_ITEMS);
    while let Some((line, kind)) = tokens.find(|(_, word)| !is_count(word)) {
        if layers.len() == MAX_NODES {
            return Err(ReadError::new(format!("the file has more than the limit of {MAX_NODES} layers")));
        }
        layers.push(
            layer(line, kind, &mut tokens, &mut items_left).map_err(|error| error.at(format_args!("line {line}")))?,
        );
    }
    Ok(ParamFile { layers, declared_layers })
}

fn layer<'a>(
    line: usize,
    kind: &'a str,
    tokens: &mut Peekable<impl Iterator<Item = (usize, &'a str)>>,
    items_left: &mut usize,
) -> ReadResult<Layer<'a>> {
    let malformed = || {
        ReadError::new(format!("the layer that starts with '{kind:.60}' is malformed or cut short"))
            .remedy("a layer is: type, name, input count, output count, that many blob names, then id=value pairs")
    };
    let mut spend = |items: usize| {
        *items_left = items_left.checked_sub(items).ok_or_else(|| {
            ReadError::new(format!("the file has more than the limit of {MAX_ITEMS} blobs and values"))
        })?;
        ReadResult::Ok(())
    };
    let mut next = || tokens.next().map(|(_, word)| word).ok_or_else(malformed);
    let name = next()?;
    let mut count = || next()?.parse::<u32>().map(|count| count as usize).map_err(|_| malformed());
    let (input_count, output_count) = (count()?, count()?);
    spend(input_count + output_count)?;
    let mut blobs = |count| (0..count).map(|_| next()).collect::<ReadResult<Vec<_>>>();
    let (inputs, outputs) = (blobs(input_count)?, blobs(output_count)?);

    let mut parameters = Vec::new();
    while let Some((_, word)) = tokens.next_if(|(_, word)| word.contains('=')) {
        spend(word.split(',').count())?;
        let (id, value) = parameter(word).ok_or_else(|| {
            ReadError::new(format!("'{word:.60}' is not a valid parameter"))
                .remedy(
                    "write id=value with an id from 0 to 31; an array with a key from -23300 starts with its length",
                )
                .at_node(name, kind)
        })?;
        parameters.retain(|(known, _)| *known != id);
        parameters.push((id, value));
    }
    Ok(Layer { line, kind, name, inputs, outputs, parameters })
}

fn parameter(word: &str) -> Option<(u8, Value<'_>)> {
    let (key, text) = word.split_once('=')?;
    let key = i64::from(key.parse::<i32>().ok()?);
    let has_length = key <= ARRAY_KEY_BASE;
    let id =
        Some(if has_length { ARRAY_KEY_BASE - key } else { key }).filter(|id| (0..PARAMETER_IDS).contains(id))? as u8;
    if !has_length && text.starts_with(|first: char| first == '"' || first.is_alphabetic()) {
        return Some((id, Value::Text(text.trim_matches('"'))));
    }
    let items = text.strip_suffix(',').unwrap_or(text).split(',');
    let mut numbers: Vec<f64> = items.map(|item| item.parse().ok()).collect::<Option<_>>()?;
    if has_length && numbers.remove(0) != numbers.len() as f64 {
        return None;
    }
    Some((id, Value::Numbers(numbers)))
}

/// Splits at white space, except inside a quoted value.
fn words(mut rest: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        rest = rest.trim_start();
        let mut end = rest.find(char::is_whitespace).unwrap_or(rest.len());
        if let Some(open) = rest[..end].find("=\"").map(|place| place + 2) {
            end = rest[open..].find('"').map_or(rest.len(), |close| open + close + 1);
        }
        let word;
        (word, rest) = rest.split_at(end);
        (!word.is_empty()).then_some(word)
    })
}

fn is_count(word: &str) -> bool {
    word.bytes().all(|byte| byte.is_ascii_digit())
}
