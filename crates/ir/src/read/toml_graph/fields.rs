//! Takes values out of a TOML table one key at a time, so that every mistake is shown at its line.

use std::fmt::Display;

use serde::Deserialize;
use serde::de::{DeserializeOwned, IntoDeserializer};
use strum::IntoEnumIterator;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::DType;
use crate::names::nearest;
use crate::read::{ReadError, ReadResult};

/// A value that may stand for a list of one.
#[derive(Deserialize)]
#[serde(untagged)]
enum OneOrMany<T> {
    Many(Vec<T>),
    One(T),
}

pub struct Fields<'t> {
    text: &'t str,
    offset: usize,
    /// What has not been taken yet.
    table: DeTable<'t>,
    /// The keys asked for, with where each stood.
    asked: Vec<(&'static str, Option<usize>)>,
}

fn at_offset(error: ReadError, text: &str, offset: usize) -> ReadError {
    error.at(format_args!("line {}", text.bytes().take(offset).filter(|&byte| byte == b'\n').count() + 1))
}

impl<'t> Fields<'t> {
    pub fn parse(text: &'t str) -> ReadResult<Self> {
        let table = DeTable::parse(text).map_err(|error| {
            let cause = ReadError::new(format!("this is not valid TOML: {}", error.message()));
            at_offset(cause, text, error.span().map_or(0, |span| span.start))
        })?;
        Ok(Self { text, offset: 0, table: table.into_inner(), asked: Vec::new() })
    }

    /// Places an error at this table's line.
    pub fn locate(&self, error: ReadError) -> ReadError {
        at_offset(error, self.text, self.offset)
    }

    /// Places an error at the line of a key that was taken.
    pub fn locate_key(&self, key: &str, error: ReadError) -> ReadError {
        let offset = self.asked.iter().find(|(asked, _)| *asked == key).and_then(|(_, offset)| *offset);
        at_offset(error, self.text, offset.unwrap_or(self.offset))
    }

    pub fn wrong(&self, key: &str, expected: &str) -> ReadError {
        self.locate_key(key, ReadError::new(format!("'{key}' must be {expected}")))
    }

    pub fn has(&self, key: &str) -> bool {
        self.table.contains_key(key)
    }

    fn take(&mut self, key: &'static str) -> Option<Spanned<DeValue<'t>>> {
        let value = self.table.remove(key);
        self.asked.push((key, value.as_ref().map(|value| value.span().start)));
        value
    }

    /// `expected` describes a `T` to the user.
    pub fn get<T: DeserializeOwned>(&mut self, key: &'static str, expected: &str) -> ReadResult<Option<T>> {
        let value = self.take(key).map(|value| T::deserialize(value.into_deserializer()));
        value.transpose().map_err(|_| self.wrong(key, expected))
    }

    pub fn require<T: DeserializeOwned>(&mut self, key: &'static str, expected: &str) -> ReadResult<T> {
        self.get(key, expected)?.ok_or_else(|| self.missing(key))
    }

    /// The error for a key that must be there. A slip for it is the likelier mistake.
    pub fn missing(&self, key: &str) -> ReadError {
        match self.table.keys().find(|other| strsim::jaro_winkler(&other.get_ref().to_lowercase(), key) > 0.8) {
            Some(slip) => self.unknown_key(slip, key),
            None => self.locate(
                ReadError::new(format!("'{key}' is missing"))
                    .remedy(format!("add `{key} = ...`, or rename the key that stands for it")),
            ),
        }
    }

    pub fn list<T: DeserializeOwned>(&mut self, key: &'static str, expected: &str) -> ReadResult<Option<Vec<T>>> {
        Ok(self.get(key, expected)?.map(|value| match value {
            OneOrMany::Many(values) => values,
            OneOrMany::One(value) => vec![value],
        }))
    }

    /// Height and width, or one number for both.
    pub fn pair<T: DeserializeOwned + Copy>(&mut self, key: &'static str) -> ReadResult<Option<[T; 2]>> {
        const EXPECTED: &str = "a positive number or [height, width]";
        match self.list(key, EXPECTED)?.as_deref() {
            None => Ok(None),
            Some(&[both]) => Ok(Some([both; 2])),
            Some(&[height, width]) => Ok(Some([height, width])),
            Some(_) => Err(self.wrong(key, EXPECTED)),
        }
    }

    pub fn flag(&mut self, key: &'static str, default: bool) -> ReadResult<bool> {
        Ok(self.get(key, "true or false")?.unwrap_or(default))
    }

    pub fn choice<T: IntoEnumIterator + Display>(&mut self, key: &'static str) -> ReadResult<Option<T>> {
        let choices = self.words(key, |word| {
            T::iter().find(|choice| plain(&choice.to_string()) == plain(word)).ok_or_else(|| {
                format!("one of {}", Vec::from_iter(T::iter().map(|choice| choice.to_string())).join(", "))
            })
        })?;
        self.only(key, choices)
    }

    pub fn dtypes(&mut self, key: &'static str) -> ReadResult<Vec<DType>> {
        self.words(key, str::parse)
    }

    pub fn dtype(&mut self, key: &'static str) -> ReadResult<Option<DType>> {
        let dtypes = self.dtypes(key)?;
        self.only(key, dtypes)
    }

    /// `parse` fails with what a word should be.
    fn words<T>(&mut self, key: &'static str, parse: impl Fn(&str) -> Result<T, String>) -> ReadResult<Vec<T>> {
        let words: Vec<String> = self.list(key, "a word in quotes")?.unwrap_or_default();
        words.iter().map(|word| parse(word).map_err(|expected| self.wrong(key, &expected))).collect()
    }

    fn only<T>(&self, key: &str, mut words: Vec<T>) -> ReadResult<Option<T>> {
        if words.len() > 1 { Err(self.wrong(key, "one word")) } else { Ok(words.pop()) }
    }

    /// A list of tables, written inline or as `[[key]]`.
    pub fn tables(&mut self, key: &'static str) -> ReadResult<Vec<Fields<'t>>> {
        let items = match self.take(key).map(Spanned::into_inner) {
            None => return Ok(Vec::new()),
            Some(DeValue::Array(items)) => items,
            Some(_) => return Err(self.wrong(key, "a list of tables: [{ ... }, { ... }]")),
        };
        let table = |item: Spanned<DeValue<'t>>| match (item.span().start, item.into_inner()) {
            (offset, DeValue::Table(table)) => Ok(Fields { text: self.text, offset, table, asked: Vec::new() }),
            (offset, _) => Err(at_offset(ReadError::new(format!("'{key}' holds only tables")), self.text, offset)),
        };
        items.into_iter().map(table).collect()
    }

    /// Refuses any key that nobody asked for.
    pub fn finish(&self) -> ReadResult<()> {
        let Some(key) = self.table.keys().next() else { return Ok(()) };
        let hint = nearest(&key.get_ref().to_lowercase(), self.asked.iter().map(|(asked, _)| *asked));
        Err(self.unknown_key(key, hint.unwrap_or_default()))
    }

    fn unknown_key(&self, key: &Spanned<impl Display>, hint: &str) -> ReadError {
        let error = ReadError::new(format!("unknown key '{}'", key.get_ref()));
        at_offset(error.remedy(format!("the nearest that applies here is '{hint}'")), self.text, key.span().start)
    }
}

/// A word without its letter case and separators, so that `MaxPool` is `max_pool`.
pub fn plain(word: &str) -> String {
    word.chars().filter(|letter| !matches!(letter, '_' | '-')).map(|letter| letter.to_ascii_lowercase()).collect()
}
