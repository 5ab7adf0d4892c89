//! `npusim pareto`, and the goals and formats that it shares with `npusim sweep`.

use std::path::PathBuf;

use npusim_explore::FIRST_ORDER;
use npusim_explore::sweep::{Constraint, Merged, Objective, merge};
use npusim_ir::read::Source;
use npusim_report::sweep::{SweepReport, write_csv, write_html, write_json, write_table};

use crate::failure::Result;
use crate::output::{Output, OutputArgs};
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
  npusim pareto all.csv --where 'fps>=60' --objective area_mm2,energy_mj";

#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Front options")]
pub struct GoalArgs {
    /// A bound on a column, such as 'fps>=30'; a row that misses it is infeasible
    #[arg(long = "where", value_name = "BOUND", value_delimiter = ',')]
    pub constraints: Vec<Constraint>,
    /// The columns that the front trades [default: latency against energy, area and the varied numbers]
    #[arg(long = "objective", alias = "objectives", value_name = "[min:|max:]COLUMN", value_delimiter = ',')]
    pub objectives: Vec<Objective>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Format {
    Table,
    Csv,
    Json,
    Html,
}

pub fn execute(args: Args) -> Result {
    let (format, output) = (args.output.format()?, args.output.open(&args.files)?);
    let files: Vec<Source> = args.files.iter().map(|path| Ok(Source::open(path)?)).collect::<Result<_>>()?;
    let Merged { results, rows_read, objectives_differ } =
        merge(&files, args.goals.objectives, args.goals.constraints)?;
    if objectives_differ {
        let used: Vec<String> = results.objectives.iter().map(ToString::to_string).collect();
        stderr::warning(format!(
            "these rows were marked by other objectives than the {} used now\n  help: repeat the sweep's --objective",
            used.join(",")
        ));
    }
    if results.is_empty() {
        stderr::warning("no row is feasible");
    }
    write(output, format, &SweepReport { results, rows_judged: rows_read, ..SweepReport::default() })
}

pub fn write(output: Output, format: Format, report: &SweepReport) -> Result {
    // CSV has no place for the label.
    if format == Format::Csv && report.notes().contains(&FIRST_ORDER) {
        stderr::note(FIRST_ORDER);
    }
    output.write(|out| match format {
        Format::Table => write_table(out, report),
        Format::Csv => write_csv(out, report),
        Format::Json => write_json(out, report),
        Format::Html => write_html(out, report),
    })
}
