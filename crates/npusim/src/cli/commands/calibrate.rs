//! `npusim calibrate`

use std::path::{Path, PathBuf};

use npusim_fit::FitKey;
use npusim_report::text::shell_word;

use crate::cli::cases::CasesArgs;
use crate::cli::failure::Result;
use crate::cli::options::SetArgs;
use crate::cli::output::{Output, TableOrJson};
use crate::cli::stderr;
use crate::{Calibrate, with_threads};

/// Fit a profile to measured times, and write one that extends it
#[derive(clap::Args)]
#[command(after_help = "\
`npusim help validate` describes the cases file.

Examples:
  npusim calibrate board.csv --profile kdp720 --output my.toml
  npusim calibrate board.csv --profile kdp720 --fit 'dma.*.gb_per_s' --fit host.extra_ms=0.1:10
  npusim calibrate --profile kdp720 --from-scratch      repeat a bundled profile's fit")]
pub struct Args {
    #[command(flatten)]
    cases: CasesArgs,
    /// The profile to fit: a bundled one or a TOML file
    #[arg(long, short, value_name = "NAME|FILE")]
    profile: String,
    /// Write the fitted profile to this file
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Fit this value instead of those that the profile marks as fitted; may be repeated
    #[arg(long, value_name = "KEY[=LOW:HIGH]", value_delimiter = ',')]
    fit: Vec<FitKey>,
    /// Start from the middle of each range, not from the present values
    #[arg(long)]
    from_scratch: bool,
    /// Also fit to the rows of other profiles that inherit these values
    #[arg(long)]
    shared: bool,
    /// Skip the fits that leave out a family
    #[arg(long, conflicts_with = "output")]
    quick: bool,
    /// Of the report on standard output
    #[arg(long, short, value_enum, ignore_case = true, default_value = "table")]
    format: TableOrJson,
    #[command(flatten)]
    changes: SetArgs,
}

pub fn execute(args: Args) -> Result {
    let profile = args.changes.load(&args.profile)?;
    let mut request = Calibrate::new(&profile);
    (request.file, request.models) = (args.cases.cases.clone(), args.cases.models.clone());
    (request.from_scratch, request.is_quick, request.is_shared) = (args.from_scratch, args.quick, args.shared);
    request.keys = args.fit.iter().map(ToString::to_string).collect();
    let prepared = request.prepare()?;
    prepared.warnings().iter().for_each(stderr::warning);
    let file = Output::new(args.output.as_deref(), args.cases.inputs(&prepared.suite).chain(profile.0.files()))?;

    let fit = with_threads(0, || prepared.run(args.output.as_deref().unwrap_or(Path::new("-")), &|| false))??;
    if let Some(path) = &args.output {
        file.write(|out| out.write_all(fit.toml.as_bytes()))?;
        if path.as_os_str() == "-" {
            return Ok(());
        }
    }
    Output::new(None, profile.0.files())?.report(args.format, &fit)?;
    stderr::note(match args.output.as_ref().map(|path| path.to_string_lossy()) {
        Some(path) => format!("wrote {path}; use it with --profile {}", shell_word(&path)),
        None => "nothing was saved; --output my.toml writes the fitted profile".into(),
    });
    Ok(())
}
