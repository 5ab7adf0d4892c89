//! The size expressions of Reshape, Crop and Interp, such as `-1,*(0h,2),+(1c,2)`.

use crate::limits::MAX_NESTING;
use crate::read::{ReadError, ReadResult};

/// Evaluates a comma-separated list. `inputs` holds `[w, h, d, c]` of each of the layer's inputs.
pub(super) fn evaluate(text: &str, inputs: &[[u64; 4]]) -> ReadResult<Vec<i64>> {
    let mut parser = Parser { rest: text, inputs };
    match parser.list(0) {
        Some(values) if parser.rest.is_empty() => Ok(values.into_iter().map(|value| (value as i32).into()).collect()),
        _ => Err(ReadError::new(format!("cannot evaluate the expression \"{text:.80}\""))
            .remedy("export the model for a fixed input size, so that it needs no expression")),
    }
}

struct Parser<'a> {
    rest: &'a str,
    inputs: &'a [[u64; 4]],
}

impl Parser<'_> {
    fn list(&mut self, depth: usize) -> Option<Vec<f64>> {
        let mut values = vec![self.term(depth)?];
        while self.take(',') {
            values.push(self.term(depth)?);
        }
        Some(values)
    }

    fn term(&mut self, depth: usize) -> Option<f64> {
        let word;
        (word, self.rest) = self.rest.split_at(self.rest.find(['(', ')', ',']).unwrap_or(self.rest.len()));
        let word = word.trim();
        let value = if depth < MAX_NESTING && self.take('(') {
            let arguments = self.list(depth + 1)?;
            self.take(')').then(|| apply(word, &arguments))?
        } else {
            word.parse().ok().or_else(|| self.input_size(word))
        };
        value.filter(|value| value.is_finite())
    }

    fn take(&mut self, mark: char) -> bool {
        self.rest.trim_start().strip_prefix(mark).map(|rest| self.rest = rest).is_some()
    }

    /// `1c` is the channels of input 1.
    fn input_size(&self, word: &str) -> Option<f64> {
        let &[input @ b'0'..=b'9', axis] = word.as_bytes() else { return None };
        let place = b"whdc".iter().position(|&name| name == axis)?;
        Some(self.inputs.get(usize::from(input - b'0'))?[place] as f64)
    }
}

fn apply(function: &str, arguments: &[f64]) -> Option<f64> {
    Some(match (function, arguments) {
        ("+", &[a, b]) => a + b,
        ("-", &[a, b]) => a - b,
        ("*", &[a, b]) => a * b,
        ("/", &[a, b]) => a / b,
        ("//", &[a, b]) => (a / b).floor(),
        ("max", &[a, b]) => a.max(b),
        ("min", &[a, b]) => a.min(b),
        ("pow", &[a, b]) => a.powf(b),
        ("fmod", &[a, b]) => a % b,
        ("remainder", &[a, b]) => a - b * (a / b).floor(),
        ("floor", &[a]) => a.floor(),
        ("ceil", &[a]) => a.ceil(),
        ("round", &[a]) => a.round(),
        ("trunc", &[a]) => a.trunc(),
        ("abs", &[a]) => a.abs(),
        ("neg", &[a]) => -a,
        ("square", &[a]) => a * a,
        ("sqrt", &[a]) => a.sqrt(),
        ("rsqrt", &[a]) => a.sqrt().recip(),
        ("reciprocal", &[a]) => a.recip(),
        ("exp", &[a]) => a.exp(),
        ("log", &[a]) => a.ln(),
        ("log10", &[a]) => a.log10(),
        _ => return None,
    })
}
