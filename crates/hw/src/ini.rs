//! Files in the syntax of Python's `configparser`, in which other tools describe hardware.

use std::ops::Range;

use crate::ProfileError;

/// A line without its comment.
fn content(line: &str) -> &str {
    line.split(['#', ';']).next().unwrap_or_default().trim()
}

fn section(content: &str) -> Option<&str> {
    Some(content.strip_prefix('[')?.strip_suffix(']')?.trim())
}

pub(crate) fn sections(text: &str) -> impl Iterator<Item = &str> {
    text.lines().filter_map(|line| section(content(line)))
}

pub(crate) struct Ini<'a> {
    pub label: &'a str,
    text: &'a str,
    /// Those that have not been taken yet.
    pub entries: Vec<Entry<'a>>,
}

pub(crate) struct Entry<'a> {
    pub section: &'a str,
    pub key: &'a str,
    pub value: &'a str,
    span: Range<usize>,
}

impl<'a> Ini<'a> {
    pub fn parse(label: &'a str, text: &'a str) -> Result<Self, ProfileError> {
        let (mut entries, mut current, mut start) = (Vec::new(), "", 0);
        for line in text.split_inclusive('\n') {
            let span = start..start + line.trim_end().len();
            start += line.len();
            match (content(line), section(content(line))) {
                ("", _) => {}
                (_, Some(name)) => current = name,
                (line, None) => {
                    let malformed = || {
                        ProfileError::at_span(
                            label,
                            text,
                            span.clone(),
                            "expected `Key: value`, `key = value` or `[section]`",
                        )
                    };
                    let (key, value) = line.split_once([':', '=']).ok_or_else(malformed)?;
                    let value = value.trim().trim_matches(['"', '\'']);
                    entries.push(Entry { section: current, key: key.trim(), value, span });
                }
            }
        }
        Ok(Self { label, text, entries })
    }

    /// The entry of a section under one of these names, in any letter case.
    pub fn take(&mut self, section: &str, names: &[&str]) -> Result<Option<Entry<'a>>, ProfileError> {
        let is_wanted = |entry: &mut Entry<'_>| {
            entry.section.eq_ignore_ascii_case(section) && names.iter().any(|name| name.eq_ignore_ascii_case(entry.key))
        };
        let mut found: Vec<_> = self.entries.extract_if(.., is_wanted).collect();
        match found.get(1) {
            Some(second) => Err(self.error(second, "is given twice")),
            None => Ok(found.pop()),
        }
    }

    /// The one of `choices` that an entry's value is, in any letter case.
    pub fn word<'c>(&self, entry: &Entry<'_>, choices: &[&'c str]) -> Result<&'c str, ProfileError> {
        let choice = choices.iter().copied().find(|choice| choice.eq_ignore_ascii_case(entry.value));
        choice.ok_or_else(|| self.error(entry, &format!("must be one of {}", choices.join(", "))))
    }

    pub fn error(&self, entry: &Entry<'_>, problem: &str) -> ProfileError {
        ProfileError::at_span(self.label, self.text, entry.span.clone(), &format!("{} {problem}", entry.key))
    }

    /// An error at the line that begins a section.
    pub fn section_error(&self, name: &str, problem: &str) -> ProfileError {
        let is_its = |line: &&str| section(content(line)).is_some_and(|own| own.eq_ignore_ascii_case(name));
        let start: usize = self.text.split_inclusive('\n').take_while(|line| !is_its(line)).map(str::len).sum();
        let length = self.text[start..].lines().next().map_or(0, |line| line.trim_end().len());
        ProfileError::at_span(self.label, self.text, start..start + length, &format!("[{name}] {problem}"))
    }
}
