//! One reader per file format, chosen by the file's content.

mod document;
mod emit;
mod error;
mod keras;
mod kneron_report;
mod ncnn;
mod onnx;
mod options;
pub mod order;
mod scalesim;
mod st_report;
pub mod table;
mod tflite;
mod toml_graph;
mod vela_report;
mod vitis;

use std::borrow::Cow;
use std::fs::File;
use std::path::Path;

use bytes::Bytes;

pub use document::{Document, Partition, Placement, Toolchain, VendorCommand, VendorFigures};
pub use error::{ReadError, ReadResult, nearest};
pub use options::{DeclaredInput, Dim, ReadOptions};
pub use toml_graph::to_toml;

use crate::canonicalise;
use crate::limits::{MAX_BINARY_BYTES, MAX_TEXT_BYTES, MAX_TEXT_ITEMS};

/// A file format whose content is `T`: bytes or text.
struct Format<T: ?Sized> {
    recognises: fn(&T) -> bool,
    /// Takes the content, a name for the graph, and the user's options.
    read: fn(&T, &str, &ReadOptions) -> ReadResult<Document>,
}

// In both lists the first match wins, so the formats with the weakest signature come last.
const BINARY_FORMATS: &[Format<Bytes>] = &[
    Format { recognises: tflite::recognises, read: tflite::read },
    Format { recognises: keras::recognises, read: keras::read },
    Format { recognises: onnx::recognises, read: onnx::read },
];

const TEXT_FORMATS: &[Format<str>] = &[
    Format { recognises: toml_graph::recognises, read: toml_graph::read },
    Format { recognises: vitis::recognises, read: vitis::read },
    Format { recognises: ncnn::recognises, read: ncnn::read },
    Format { recognises: st_report::recognises, read: st_report::read },
    Format { recognises: kneron_report::recognises, read: kneron_report::read },
    Format { recognises: vela_report::recognises, read: vela_report::read },
    Format { recognises: scalesim::recognises, read: scalesim::read },
];

/// A file's content, kept so that it can be read again with other options.
#[derive(Clone, Debug)]
pub struct Source {
    /// The path or bundled name, as messages and reports show it.
    pub name: String,
    bytes: Bytes,
}

impl Source {
    pub fn from_bytes(name: impl Into<String>, bytes: impl Into<Bytes>) -> Self {
        Self { name: name.into(), bytes: bytes.into() }
    }

    /// Maps the file, so that weights are never paged in.
    pub fn open(path: &Path) -> ReadResult<Self> {
        let name = path.display().to_string();
        let failed = |error: std::io::Error| ReadError::new(error).at(&name);
        let metadata = path.metadata().map_err(failed)?;
        if !metadata.is_file() {
            return Err(ReadError::new("this is not a regular file")
                .remedy("give the path of a file; save a pipe's content to one first")
                .at(&name));
        }
        if metadata.len() > MAX_BINARY_BYTES {
            return Err(too_large(MAX_BINARY_BYTES).at(&name));
        }
        let file = File::open(path).map_err(failed)?;
        // SAFETY: the map is only read. As with any mapped file, another process must not shorten it meanwhile.
        #[allow(unsafe_code)]
        let map = unsafe { memmap2::Mmap::map(&file) }.map_err(|error| {
            ReadError::new(format!("the file's {} MiB cannot be mapped: {error}", metadata.len() >> 20))
                .remedy("a mapped file takes address space, not memory: raise `ulimit -v`, or cap with `ulimit -d`")
                .at(&name)
        })?;
        Ok(Self::from_bytes(name, Bytes::from_owner(map)))
    }

    /// The content as text: UTF-8, or what a byte-order mark says.
    pub fn text(&self) -> ReadResult<Cow<'_, str>> {
        let text = self.text_within(MAX_TEXT_BYTES)?;
        let items = text.bytes().filter(|byte| matches!(byte, b'\n' | b',' | b'=' | b'[' | b'{')).count();
        if items > MAX_TEXT_ITEMS {
            let cause = format!("the file has about {items} lines and values; the limit is {MAX_TEXT_ITEMS}");
            return Err(ReadError::new(cause).remedy("give a graph this large as ONNX").at(&self.name));
        }
        Ok(text)
    }

    /// As [`Source::text`], for a kind of file with a limit of its own.
    pub fn text_within(&self, limit_bytes: u64) -> ReadResult<Cow<'_, str>> {
        if self.bytes.len() as u64 > limit_bytes {
            return Err(too_large(limit_bytes).at(&self.name));
        }
        Ok(encoding_rs::UTF_8.decode(&self.bytes).0)
    }

    pub fn read(&self, options: &ReadOptions) -> ReadResult<Document> {
        let document = self.read_as_written(options).or_else(|error| self.read_in_proportion(options, error))?;
        Ok(Document { graph: document.graph.map(canonicalise), ..document })
    }

    /// A model that refuses the given input shapes, read at its own and then resized.
    fn read_in_proportion(&self, options: &ReadOptions, refusal: ReadError) -> ReadResult<Document> {
        let own_size = ReadOptions { input_shapes: Vec::new(), ..options.clone() };
        let Some(mut document) = (*options != own_size).then(|| self.read_as_written(&own_size).ok()).flatten() else {
            return Err(refusal);
        };
        let resized = document.graph.and_then(|graph| graph.resized(&options.input_shapes));
        let remedy = "the model reads at its own size; another must suit its strides, often as a multiple of 32";
        document.graph = Some(resized.ok_or_else(|| refusal.remedy(remedy))?);
        document.warnings.push(
            "the file is fixed to another input size, so its reshapes, resizes and constant grids were scaled in \
             proportion; to deploy this size, export the model again"
                .into(),
        );
        Ok(document)
    }

    fn read_as_written(&self, options: &ReadOptions) -> ReadResult<Document> {
        let stem = Path::new(&self.name).file_stem().unwrap_or_default().to_string_lossy();
        let document = match BINARY_FORMATS.iter().find(|format| (format.recognises)(&self.bytes)) {
            Some(format) => (format.read)(&self.bytes, &stem, options),
            None => {
                let text = self.text()?;
                match TEXT_FORMATS.iter().find(|format| (format.recognises)(&text)) {
                    Some(format) => (format.read)(&text, &stem, options).map_err(|error| blame_encoding(error, &text)),
                    None => Err(unrecognised(&text)),
                }
            }
        };
        document.map_err(|error| error.at(&self.name))
    }
}

fn too_large(limit_bytes: u64) -> ReadError {
    ReadError::new(format!("the file is larger than the limit of {} MiB for its kind", limit_bytes >> 20))
        .remedy("npusim needs no weights: export the model without them")
}

/// A file saved in a legacy code page reads well until a character outside ASCII matters.
fn blame_encoding(error: ReadError, text: &str) -> ReadError {
    match text.lines().position(|line| line.contains(char::REPLACEMENT_CHARACTER)) {
        Some(index) => error.remedy_instead(format!("line {} is not UTF-8; save the file as UTF-8", index + 1)),
        None => error,
    }
}

fn unrecognised(text: &str) -> ReadError {
    ReadError::new(if text.trim().is_empty() { "the file is empty" } else { "this is no format that npusim reads" })
        .remedy(
            "give a model (ONNX, TFLite, Keras, ncnn .param, npusim TOML, SCALE-Sim CSV) \
             or a report from Kneron's, ST's, AMD's or Arm's tools",
        )
}
