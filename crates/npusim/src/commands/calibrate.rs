//! `npusim calibrate`

use std::path::PathBuf;

use npusim_explore::{FitKey, FitOptions, Parameter, Selection, calibrate};
use npusim_hw::Profile;
use npusim_report::provenance::Settings;
use npusim_report::text::shell_word;
use npusim_report::{calibrate as report, validate};

use crate::cases::CasesArgs;
use crate::failure::Result;
use crate::options::SetArgs;
use crate::output::{Output, TableOrJson};
use crate::stderr;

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
    crate::threads::start(None)?;
    let profile = args.changes.load(&args.profile)?;
    let parameters = Parameter::choose(&profile, &args.fit)?;
    let shares = |other: &Profile| {
        let keys = other.keys();
        parameters.iter().any(|parameter| parameter.is_shared_with(&keys))
    };
    let others: Option<&dyn Fn(&Profile) -> bool> = if args.shared { Some(&shares) } else { None };
    let suite = args.cases.load(Selection { profile: Some(&profile), others, settings: &[] })?;
    validate::missing_note(&suite).into_iter().for_each(stderr::warning);
    let file = Output::new(args.output.as_deref(), args.cases.inputs(&suite).chain(profile.files()))?;

    let options = FitOptions { from_scratch: args.from_scratch, skip_leave_one_out: args.quick };
    let fit = calibrate(&profile, &suite, &parameters, options)?;
    if let Some(path) = &args.output {
        file.write(|out| out.write_all(fit.profile_toml(path).as_bytes()))?;
        if path.as_os_str() == "-" {
            return Ok(());
        }
    }
    Output::new(None, profile.files())?.write(|out| match args.format {
        TableOrJson::Table => report::write_table(&fit, &arguments(&args, &profile), out),
        TableOrJson::Json => report::write_json(&fit, &arguments(&args, &profile), out),
    })?;
    stderr::note(match args.output.as_ref().map(|path| path.to_string_lossy()) {
        Some(path) => format!("wrote {path}; use it with --profile {}", shell_word(&path)),
        None => "nothing was saved; --output my.toml writes the fitted profile".into(),
    });
    Ok(())
}

/// The options that repeat the fit.
fn arguments(args: &Args, profile: &Profile) -> String {
    let other = args.fit.iter().map(|key| ("--fit", key.to_string())).chain(args.cases.settings()).collect();
    let flags = [(args.from_scratch, " --from-scratch"), (args.shared, " --shared"), (args.quick, " --quick")];
    let flags: String = flags.into_iter().filter_map(|(given, flag)| given.then_some(flag)).collect();
    Settings { other, ..Settings::default() }.arguments([profile]) + &flags
}
