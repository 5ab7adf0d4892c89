//! `npusim pareto`

use std::path::PathBuf;

use npusim_explore::sweep::{Merged, merge};
use npusim_ir::read::Source;
use npusim_report::sweep::SweepReport;

use crate::failure::Result;
use crate::front::{Format, GoalArgs, write};
use crate::output::OutputArgs;
use crate::stderr;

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
    crate::threads::start(None)?;
    let (format, output) = (args.output.format()?, args.output.open(&args.files)?);
    let files: Vec<Source> = args.files.iter().map(|path| Ok(Source::open(path)?)).collect::<Result<_>>()?;
    let Merged { results, record, warnings } = merge(&files, args.goals.objectives.clone(), args.goals.constraints())?;
    warnings.iter().for_each(stderr::warning);
    if results.is_empty() {
        stderr::warning("no row is feasible");
    }
    write(output, format, &SweepReport { results, record })
}
