//! `npusim run`

use npusim_report::run;

use crate::failure::Result;
use crate::options::{ModelArgs, ProfileArgs};
use crate::output::OutputArgs;
use crate::simulation::LoadedModel;
use crate::stderr;

const DEFAULT_MODEL: &str = "mobilenet-v2";

/// Estimate a model's speed and memory on one chip or several
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  npusim run --profile kdp720")]
pub struct Args {
    /// A model, a vendor's report, or a bundled model's name [default: mobilenet-v2]
    model: Option<String>,
    #[command(flatten)]
    hardware: ProfileArgs,
    #[command(flatten)]
    model_args: ModelArgs,
    #[command(flatten)]
    output: OutputArgs<Format>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    Json,
    /// The tables of ST's analyze report
    St,
}

pub fn execute(args: Args) -> Result {
    let format = args.output.format()?;
    let profile = args.hardware.load_one()?;
    if args.model.is_none() {
        stderr::note(format_args!("no model was given, so this is the bundled {DEFAULT_MODEL}"));
    }
    let model = LoadedModel::load(args.model.as_deref().unwrap_or(DEFAULT_MODEL), &args.model_args)?;
    let output = args.output.open(model.inputs([&profile]))?;
    let outcome = model.simulate(&profile)?;
    let run = model.run(&profile, &outcome);
    output.write(|out| match format {
        Format::Json => run::json::write(&run, out),
        Format::St => run::st::write(&run, out),
    })
}
