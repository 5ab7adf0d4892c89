//! One `--vary KEY=VALUES`: what it changes, and the values that it takes.

use std::fmt;
use std::str::FromStr;

use npusim_hw::{Value, parse_value};
use npusim_ir::read::arguments::{parse_dim, parse_dtype, parse_input_shape, parse_stored_dtype, parse_tokens};

use super::MAX_POINTS;

#[derive(Clone, Debug, PartialEq)]
pub struct Axis {
    /// As typed; it names the column.
    pub key: String,
    pub levels: Vec<Level>,
}

/// One value of an axis.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum Level {
    Number(f64),
    Text(Box<str>),
}

/// What a key changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target<'a> {
    Input,
    Dim(&'a str),
    Dtype,
    WeightDtype,
    KvDtype,
    PromptTokens,
    NewTokens,
    Batch,
    Hardware,
}

impl<'a> Target<'a> {
    pub fn of(key: &'a str) -> Self {
        match key {
            "input" => Self::Input,
            "dtype" => Self::Dtype,
            "weight_dtype" => Self::WeightDtype,
            "kv_dtype" => Self::KvDtype,
            "prompt_tokens" => Self::PromptTokens,
            "new_tokens" => Self::NewTokens,
            "batch" => Self::Batch,
            _ => key.strip_prefix("dim.").map_or(Self::Hardware, Self::Dim),
        }
    }

    /// Whether it is a size of a language model's text.
    pub fn is_text(self) -> bool {
        matches!(self, Self::PromptTokens | Self::NewTokens | Self::Batch)
    }
}

impl Level {
    /// A number if the text is one in a profile's notation.
    pub(super) fn parse(text: &str) -> Self {
        parse_value(text).as_f64().map_or_else(|| Self::Text(text.trim().into()), Self::Number)
    }

    pub fn number(&self) -> Option<f64> {
        match self {
            Self::Number(number) => Some(*number),
            Self::Text(_) => None,
        }
    }

    pub fn is_blank(&self) -> bool {
        matches!(self, Self::Text(text) if text.is_empty())
    }

    /// The value that `--set` would make of it.
    pub fn value(&self) -> Value {
        match self {
            Self::Number(number) if number.fract() == 0.0 && number.abs() < 1e15 => (*number as i64).into(),
            Self::Number(number) => (*number).into(),
            Self::Text(text) => parse_value(text),
        }
    }
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Text(text) => text.fmt(f),
        }
    }
}

impl Axis {
    /// An axis from values and ranges.
    pub(super) fn new<'a>(key: &str, items: impl IntoIterator<Item = &'a str>) -> Result<Self, String> {
        let key = key.trim();
        let mut levels = Vec::new();
        for item in items.into_iter().map(str::trim) {
            match Target::of(key) {
                _ if item.is_empty() => return Err(format!("a value of {key} is empty; write {key}=A,B,C")),
                Target::Input => levels.push(Level::Text(parse_input_shape(item).map(|_| item.into())?)),
                Target::Dtype => levels.push(Level::Text(parse_dtype(item)?.to_string().into())),
                Target::WeightDtype | Target::KvDtype => {
                    levels.push(Level::Text(parse_stored_dtype(item)?.to_string().into()))
                }
                _ if item.contains(':') => extend_by_range(&mut levels, item)?,
                _ => levels.push(Level::parse(item)),
            }
        }
        if let Target::Dim(name) = Target::of(key) {
            levels.iter().try_for_each(|level| parse_dim(&format!("{name}={level}")).map(drop))?;
        }
        if Target::of(key).is_text() {
            levels.iter().try_for_each(|level| parse_tokens(&level.to_string()).map(drop))?;
        }
        if levels.is_empty() { Err(format!("{key} has no values")) } else { Ok(Self { key: key.into(), levels }) }
    }

    pub fn target(&self) -> Target<'_> {
        Target::of(&self.key)
    }
}

impl FromStr for Axis {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.split_once('=') {
            Some((key, values)) if !key.trim().is_empty() => Self::new(key, split_list(values)),
            _ => Err("write KEY=VALUES, such as clock_mhz=400,800 or clock_mhz=200:1000:100".into()),
        }
    }
}

/// Splits at the commas that are outside brackets, so that a value may be a list.
pub(super) fn split_list(text: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0i64;
    text.split(move |character| {
        depth += i64::from("[({".contains(character)) - i64::from("])}".contains(character));
        character == ',' && depth == 0
    })
}

/// Adds `start:stop:step` or `start:stop:xFACTOR`, the stop included.
fn extend_by_range(levels: &mut Vec<Level>, range: &str) -> Result<(), String> {
    /// Keeps a stop that rounding would put just out of reach, as in 0.1:0.3:0.1.
    const SLACK: f64 = 1e-7;
    let malformed = || format!("'{range}' is not a range; write START:STOP:STEP, such as 1:8:0.5, or 16:256:x2");
    let number = |text: &str| Level::parse(text).number().ok_or_else(malformed);
    let [start, stop, step] = range.split(':').collect::<Vec<_>>()[..] else { return Err(malformed()) };
    let factor = step.trim().strip_prefix(['x', 'X']);
    let (start, stop, step) = (number(start)?, number(stop)?, number(factor.unwrap_or(step))?);
    let steps = match factor {
        _ if stop < start => return Err(format!("the range '{range}' runs backwards; put the lower end first")),
        None if step > 0.0 => (stop - start) / step,
        Some(_) if step > 1.0 && start > 0.0 => (stop / start).ln() / step.ln(),
        _ => return Err(format!("the range '{range}' never reaches its stop; it needs a step that makes it rise")),
    };
    let count = (steps + SLACK).floor() + 1.0;
    if count + levels.len() as f64 > MAX_POINTS as f64 {
        return Err(format!("the range '{range}' has more than the limit of {MAX_POINTS} values; take larger steps"));
    }
    let value = |index| if factor.is_some() { start * step.powi(index) } else { start + step * f64::from(index) };
    levels.extend((0..count as i32).map(|index| Level::Number(tidy(value(index)))));
    Ok(())
}

/// 0.3 for 0.30000000000000004: the value that the user would have typed.
pub(super) fn tidy(value: f64) -> f64 {
    if value.fract() == 0.0 { value } else { format!("{value:.13e}").parse().unwrap_or(value) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(text: &str, expected: Result<&str, &str>) {
        let levels = |axis: Axis| axis.levels.iter().map(Level::to_string).collect::<Vec<_>>().join(" | ");
        match (text.parse().map(levels), expected) {
            (Ok(levels), Ok(expected)) => assert_eq!(levels, expected, "{text}"),
            (Err(message), Err(part)) => assert!(message.contains(part), "{text}: {message}"),
            (found, _) => panic!("{text}: {found:?}"),
        }
    }

    #[test]
    fn lists_and_ranges() {
        check("a = 1, 2.5,1_000", Ok("1 | 2.5 | 1000"));
        check("a=1:2:0.5", Ok("1 | 1.5 | 2"));
        check("a=0.1:0.3:0.1", Ok("0.1 | 0.2 | 0.3"));
        check("a=1:10:4,20", Ok("1 | 5 | 9 | 20"));
        check("a=16:128:x2", Ok("16 | 32 | 64 | 128"));
        check("a=3:3:1", Ok("3"));
        check("a=[1,2],[3,4]", Ok("[1,2] | [3,4]"));
        check("input=in:0=1x3,(1,4)", Ok("in:0=1x3 | (1,4)"));
        check("dtype=INT8,float16", Ok("int8 | fp16"));
    }

    #[test]
    fn refusals() {
        check("a", Err("KEY=VALUES"));
        check("a=", Err("empty"));
        check("a=1,,2", Err("empty"));
        check("a=8:1:1", Err("backwards"));
        check("a=1:8:0", Err("never reaches"));
        check("a=0:8:x2", Err("never reaches"));
        check("a=1:8", Err("not a range"));
        check("a=1:inf:1", Err("not a range"));
        check("a=1:1e9:1e-9", Err("limit"));
        check("dim.n=1:2:0.5", Err("n=1.5"));
        check("input=1x0", Err("not a shape"));
    }
}
