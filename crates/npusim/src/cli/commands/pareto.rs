//! `npusim pareto`

use std::path::PathBuf;

use npusim_ir::read::Source;

use crate::cli::failure::Result;
use crate::cli::front::{Format, GoalArgs, write};
use crate::cli::output::OutputArgs;
use crate::{SweepResults, with_threads};

/// Merge the results of sweeps into one front
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// What `npusim sweep` wrote as CSV or JSON
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    #[command(flatten)]
    goals: GoalArgs,
    #[command(flatten)]
    output: OutputArgs<Format>,
}

const EXAMPLES: &str = "\
Examples:
  npusim pareto part*.csv --output front.csv
  npusim pareto all.csv --where 'fps>=60' --objective area_mm2,energy_mj

A --where replaces the bounds that the sweeps had.";

pub fn execute(args: Args) -> Result {
    let (format, output) = (args.output.format()?, args.output.open(&args.files)?);
    let files: Vec<Source> = args.files.iter().map(|path| Ok(Source::open(path)?)).collect::<Result<_>>()?;
    let merge = || SweepResults::merge_files(&files, args.goals.objectives.clone(), args.goals.constraints());
    with_threads(0, || write(output, format, &merge()?))?
}
