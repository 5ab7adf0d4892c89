use std::io::{self, Write};
use std::str::FromStr;

use crate::{Error, ErrorKind};

/// As the command's `--format`. It parses from those names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Format {
    /// Text for a terminal.
    Table,
    /// With fields that later releases keep.
    Json,
    /// For a spreadsheet.
    Csv,
    /// One self-contained page.
    Html,
    /// The text of Kneron's report.
    Kneron,
    /// The tables of ST's report.
    St,
    /// Chrome's trace JSON, for Perfetto.
    Trace,
}

const NAMES: [(&str, Format); 7] = [
    ("table", Format::Table),
    ("json", Format::Json),
    ("csv", Format::Csv),
    ("html", Format::Html),
    ("kneron", Format::Kneron),
    ("st", Format::St),
    ("trace", Format::Trace),
];

impl FromStr for Format {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let found = NAMES.iter().find(|(name, _)| name.eq_ignore_ascii_case(text.trim())).map(|&(_, format)| format);
        found
            .ok_or_else(|| Error::request(format!("'{text}' is not one of {}", NAMES.map(|(name, _)| name).join(", "))))
    }
}

impl Format {
    pub(crate) fn unsupported(self, subject: &str, choices: &str) -> io::Error {
        io::Error::other(Error::request(format!("{subject} has no format {self:?}\n  help: choose {choices}")))
    }
}

/// A result that can be written, byte for byte as the command writes it.
pub trait Report {
    /// Streams it. An error that is not the writer's, such as a format that this result lacks, wraps an [`Error`].
    fn write(&self, format: Format, out: &mut dyn Write) -> io::Result<()>;

    /// The same as a text.
    fn render(&self, format: Format) -> Result<String, Error> {
        let mut bytes = Vec::new();
        let own = |error: io::Error| error.downcast().unwrap_or_else(|other| Error::new(ErrorKind::System, other));
        self.write(format, &mut bytes).map_err(own)?;
        String::from_utf8(bytes).map_err(|error| Error::new(ErrorKind::System, error))
    }
}
