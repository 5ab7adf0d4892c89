//! Where a result goes: standard output, or a file that is replaced whole or not at all.

use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};

use crate::cli::failure::{Failure, Result};
use crate::cli::interrupt;
use crate::{Format, Report};

/// The inputs of a command that reads no file.
pub const NO_INPUTS: [&Path; 0] = [];

/// `--format` and `--output`, where `F` lists a subcommand's formats, the default first.
#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "Output options")]
pub struct OutputArgs<F: ValueEnum + Send + Sync + 'static> {
    /// Default: by the extension of --output, else the first
    #[arg(long, short, value_enum, ignore_case = true)]
    format: Option<F>,
    /// Write to this file instead of standard output
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
}

/// The formats of a subcommand that has only these two.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum TableOrJson {
    Table,
    Json,
}

impl<F: ValueEnum + Send + Sync + 'static> OutputArgs<F> {
    pub fn format(&self) -> Result<F> {
        if let Some(format) = &self.format {
            return Ok(format.clone());
        }
        let extension = self.output.as_deref().and_then(Path::extension).unwrap_or_default();
        match extension.to_string_lossy().to_lowercase().as_str() {
            "" | "txt" | "log" => Ok(F::value_variants()[0].clone()),
            extension => F::from_str(if extension == "htm" { "html" } else { extension }, true).map_err(|_| {
                let formats = F::value_variants().iter().filter_map(F::to_possible_value);
                let names: Vec<String> = formats.map(|format| format.get_name().into()).collect();
                Failure::Usage(format!(
                    "this command has no format for '.{extension}' files\n  help: add --format {}",
                    names.join("|")
                ))
            }),
        }
    }

    /// The destination, checked against the files that the command reads. Call it before any long work.
    pub fn open(&self, inputs: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<Output> {
        Output::new(self.output.as_deref(), inputs)
    }
}

#[derive(Debug)]
pub struct Output {
    /// `None` for standard output.
    path: Option<PathBuf>,
}

impl Output {
    /// Refuses a path that is one of `inputs`, however it is spelled. No path, or `-`, is standard output.
    pub fn new(path: Option<&Path>, inputs: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<Self> {
        let Some(path) = path.filter(|path| *path != Path::new("-")) else { return Ok(Self { path: None }) };
        let refuse = |why: &str| Failure::Input(format!("cannot write {}: {why}", path.display()));
        if path.is_dir() {
            return Err(refuse("it is a folder\n  help: give --output the name of a file"));
        }
        if !folder_of(path).is_dir() {
            return Err(refuse("its folder does not exist"));
        }
        // Following links here also means that a link is written through, not replaced.
        let real = path.canonicalize().unwrap_or_else(|_| path.into());
        if inputs.into_iter().any(|input| input.as_ref().canonicalize().is_ok_and(|input| input == real)) {
            return Err(refuse("it is an input of this command\n  help: give --output another name"));
        }
        Ok(Self { path: Some(real) })
    }

    /// `format` is one of a subcommand's, which have the library's names.
    pub fn report(self, format: impl ValueEnum, report: &dyn Report) -> Result {
        let format: Format = format.to_possible_value().expect("no format is hidden").get_name().parse()?;
        self.write(|out| report.write(format, out))
    }

    /// Streams what `produce` writes. A file takes its place only once `produce` has succeeded.
    /// A reader that stops reading, as `head` does, ends the writing and is no error.
    pub fn write(self, produce: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result {
        let stream = |sink: &mut dyn Write| {
            let mut buffered = BufWriter::with_capacity(1 << 16, sink);
            produce(&mut buffered)?;
            buffered.flush()
        };
        let written = match &self.path {
            None => stream(&mut io::stdout()),
            // A device or a pipe cannot be replaced.
            Some(path) if path.exists() && !path.is_file() => {
                File::create(path).and_then(|mut device| stream(&mut device))
            }
            Some(path) => replace(path, stream),
        };
        match written {
            Err(error) if error.kind() != ErrorKind::BrokenPipe => {
                let name = self.path.map_or("standard output".into(), |path| path.display().to_string());
                Err(Failure::Input(format!("cannot write {name}: {error}")))
            }
            _ => Ok(()),
        }
    }
}

fn replace(path: &Path, stream: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    // Made by `create_new`, so that it has a new file's usual permissions and not a temporary file's.
    let create = |at: &Path| interrupt::create_draft(at, || File::create_new(at));
    let mut draft = tempfile::Builder::new().prefix(".npusim-").make_in(folder_of(path), create)?;
    if let Ok(existing) = fs::metadata(path) {
        if existing.permissions().readonly() {
            return Err(io::Error::new(ErrorKind::PermissionDenied, "it is read-only"));
        }
        draft.as_file().set_permissions(existing.permissions())?;
    }
    stream(draft.as_file_mut())?;
    draft.persist(path).map_err(|failed| failed.error)?;
    Ok(())
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
