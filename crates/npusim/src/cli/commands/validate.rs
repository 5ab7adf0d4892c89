//! `npusim validate`

use std::collections::BTreeSet;

use npusim_fit::Selection;
use npusim_hw::Profile;
use npusim_report::provenance::{Settings, set_option};
use npusim_report::validate::{self, Validation};

use crate::cli::cases::CasesArgs;
use crate::cli::failure::Result;
use crate::cli::options::SetArgs;
use crate::cli::output::OutputArgs;

/// Show the error against published figures, or against your own measurements
#[derive(clap::Args)]
#[command(after_help = "\
A cases file needs two columns:
  model,latency_ms
  detector.onnx,41.2

It may also have: profile, args (such as --dtype int8), metric (latency_ms or itc_ms), role (scored or context),
and family (rows of one count as one, and are left out together).

Examples:
  npusim validate                              the published figures for the bundled models
  npusim validate board.csv --profile kdp720   your own measurements")]
pub struct Args {
    #[command(flatten)]
    cases: CasesArgs,
    /// Run the rows of this profile, and those that name none
    #[arg(long, short, value_name = "NAME|FILE")]
    profile: Option<String>,
    /// Predict each family from a fit of the profile's fitted values to the other families
    #[arg(long)]
    leave_out: bool,
    #[command(flatten)]
    changes: SetArgs,
    #[command(flatten)]
    output: OutputArgs<Format>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    Table,
    Json,
    Csv,
}

pub fn execute(args: Args) -> Result {
    let format = args.output.format()?;
    let profile = args.profile.as_deref().map(|name| Profile::load(name.trim())).transpose()?;
    let settings = &args.changes.set;
    let mut suite = args.cases.load(Selection { profile: profile.as_ref(), settings, ..Selection::default() })?;
    let output = args.output.open(args.cases.inputs(&suite))?;
    if args.leave_out {
        let labels = BTreeSet::from_iter(suite.trials.iter().map(|trial| trial.profile.label().to_owned()));
        for label in labels {
            let profile = Profile::load(&label)?.with(settings)?;
            crate::with_threads(0, || suite.leave_out(&profile))??;
        }
    }

    let other = settings.iter().map(set_option).chain(args.cases.settings()).collect();
    let flag = if args.leave_out { " --leave-out" } else { "" };
    let arguments = Settings { other, ..Settings::default() }.arguments(&profile) + flag;
    let validation = Validation { suite: &suite, arguments: arguments.trim_start() };
    output.write(|out| match format {
        Format::Table => validate::write_table(validation, out),
        Format::Json => validate::write_json(validation, out),
        Format::Csv => validate::write_csv(validation, out),
    })
}
