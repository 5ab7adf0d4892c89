//! One reader per file format, chosen by the file's content.

pub mod arguments;
mod document;
mod emit;
mod error;
mod inputs;
mod keras;
mod kneron_report;
mod language;
mod ncnn;
mod onnx;
mod open_sizes;
mod options;
mod order;
mod other_size;
mod scalesim;
mod spell;
mod st_report;
pub mod table;
mod tflite;
mod toml_graph;
mod vela_report;
mod vitis;

use std::borrow::Cow;
use std::path::Path;

use bytes::Bytes;
use npusim_platform::files;

pub use document::{Document, Partition, Placement, Toolchain, VendorCommand, VendorFigures};
pub use error::{ReadError, ReadResult, shell_word};
pub use inputs::{DeclaredInput, Dim};
pub use language::DEFAULT_PROMPT_TOKENS;
pub use options::{Phase, ReadOptions, Text};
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
    Format { recognises: language::gguf::recognises, read: language::gguf::read },
    Format { recognises: keras::recognises, read: keras::read },
    Format { recognises: onnx::recognises, read: onnx::read },
];

const TEXT_FORMATS: &[Format<str>] = &[
    Format { recognises: toml_graph::recognises, read: toml_graph::read },
    Format { recognises: vitis::recognises, read: vitis::read },
    Format { recognises: language::config::recognises, read: language::config::read },
    Format { recognises: ncnn::recognises, read: ncnn::read },
    Format { recognises: st_report::recognises, read: st_report::read },
    Format { recognises: kneron_report::recognises, read: kneron_report::read },
    Format { recognises: vela_report::recognises, read: vela_report::read },
    Format { recognises: scalesim::recognises, read: scalesim::read },
];

/// A file's content, kept so that it can be read again with other options.
#[derive(Clone, Debug, PartialEq)]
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
        let metadata = files::metadata(path).map_err(failed)?;
        if !metadata.is_file() {
            return Err(ReadError::new("this is not a regular file")
                .remedy("give the path of a file; save a pipe's content to one first")
                .at(&name));
        }
        if metadata.len() > MAX_BINARY_BYTES {
            return Err(too_large(MAX_BINARY_BYTES).remedy("split it; of a model, npusim needs no weights").at(&name));
        }
        let map = files::map(path).map_err(failed)?.map_err(|error| {
            ReadError::new(format!("the file's {} MiB cannot be mapped: {error}", metadata.len() >> 20))
                .remedy("a mapped file takes address space, not memory: raise `ulimit -v`, or cap with `ulimit -d`")
                .at(&name)
        })?;
        Ok(Self::from_bytes(name, Bytes::from_owner(map)))
    }

    /// The content as text: UTF-8, or what a byte-order mark says. `if_too_large` is the remedy for this kind of file.
    pub fn text(&self, if_too_large: &str) -> ReadResult<Cow<'_, str>> {
        let text = self.text_within(MAX_TEXT_BYTES, if_too_large)?;
        let items = text.bytes().filter(|byte| matches!(byte, b'\n' | b',' | b'=' | b'[' | b'{')).count();
        if items > MAX_TEXT_ITEMS {
            let cause = format!("the file has about {items} lines and values; the limit is {MAX_TEXT_ITEMS}");
            return Err(ReadError::new(cause).remedy(if_too_large).at(&self.name));
        }
        Ok(text)
    }

    /// As [`Source::text`], for a kind of file with a limit of its own.
    pub fn text_within(&self, limit_bytes: u64, if_too_large: &str) -> ReadResult<Cow<'_, str>> {
        if self.bytes.len() as u64 > limit_bytes {
            return Err(too_large(limit_bytes).remedy(if_too_large).at(&self.name));
        }
        Ok(encoding_rs::UTF_8.decode(&self.bytes).0)
    }

    pub fn read(&self, options: &ReadOptions) -> ReadResult<Document> {
        let mut document = self.read_as_written(options);
        if !options.input_shapes.is_empty()
            && !document.as_ref().is_err_and(ReadError::is_in_options)
            && let Ok(own) = self.read_as_written(&ReadOptions { input_shapes: Vec::new(), ..options.clone() })
        {
            document = other_size::reconcile(document, own, options);
        }
        let document = document.map_err(|error| error.at(&self.name))?;
        let document = Document { graph: document.graph.map(canonicalise), ..document };
        language::bind(document, options.text).map_err(|error| error.at(&self.name))
    }

    fn read_as_written(&self, options: &ReadOptions) -> ReadResult<Document> {
        // Only a reader knows its file's names, and it takes tensors' alone.
        self.read_by_format(options).or_else(|error| {
            let tensor =
                |name| error.aliases.iter().find(|[alias, _]| alias == name).map_or(name, |[_, tensor]| tensor);
            let outputs: Vec<String> = options.outputs.iter().map(tensor).cloned().collect();
            if outputs == options.outputs {
                Err(error)
            } else {
                self.read_by_format(&ReadOptions { outputs, ..options.clone() })
            }
        })
    }

    fn read_by_format(&self, options: &ReadOptions) -> ReadResult<Document> {
        let stem = Path::new(&self.name).file_stem().unwrap_or_default().to_string_lossy();
        match BINARY_FORMATS.iter().find(|format| (format.recognises)(&self.bytes)) {
            Some(format) => (format.read)(&self.bytes, &stem, options),
            None => {
                let remedy =
                    "it is no ONNX, TFLite, Keras or GGUF file, so it counts as text; give a graph this large as ONNX";
                let text = self.text(remedy).map_err(ReadError::without_file)?;
                match TEXT_FORMATS.iter().find(|format| (format.recognises)(&text)) {
                    Some(format) => (format.read)(&text, &stem, options).map_err(|error| blame_encoding(error, &text)),
                    None => Err(unrecognised(&text)),
                }
            }
        }
    }
}

fn too_large(limit_bytes: u64) -> ReadError {
    ReadError::new(format!("the file is larger than the limit of {} MiB for its kind", limit_bytes >> 20))
}

/// A file saved in a legacy code page reads well until a character outside ASCII matters.
fn blame_encoding(error: ReadError, text: &str) -> ReadError {
    match text.lines().position(|line| line.contains(char::REPLACEMENT_CHARACTER)) {
        Some(index) => error.remedy_instead(format!("line {} is not UTF-8; save the file as UTF-8", index + 1)),
        None => error,
    }
}

fn unrecognised(text: &str) -> ReadError {
    if text.trim_start().starts_with("version https://git-lfs") {
        return ReadError::new("this is a Git LFS pointer, not the file that it stands for")
            .remedy("run `git lfs pull` in its repository, or download the file itself");
    }
    if text.contains("made by npusim") || text.contains("feasible,pareto,reason") || text.contains("\"npusim\"") {
        return ReadError::new("this is a result that npusim wrote, not a model")
            .remedy("`pareto` reads a sweep's CSV or JSON, and `compare --against` a run's JSON");
    }
    if text.chars().take(8).collect::<String>().contains("ORTM") {
        return ReadError::compiled("ONNX Runtime optimised and saved in its own format");
    }
    ReadError::new(if text.trim().is_empty() { "the file is empty" } else { "this is no format that npusim reads" })
        .remedy(
            "give a model (ONNX, TFLite, Keras, ncnn .param, npusim TOML, SCALE-Sim CSV, GGUF, a Hugging Face config.json) \
             or a report from Kneron's, ST's, AMD's or Arm's tools",
        )
}
