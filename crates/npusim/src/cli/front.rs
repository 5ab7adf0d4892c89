//! What `sweep` and `pareto` share: the goals that make a front, and its formats.

use npusim_report::text::safe;
use npusim_sim::FIRST_ORDER;
use npusim_sweep::{Constraint, Objective};

use crate::SweepResults;
use crate::cli::failure::Result;
use crate::cli::output::Output;
use crate::cli::stderr;

#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Front options")]
pub struct GoalArgs {
    /// A condition, such as 'fps>=30' or 'array.rows*array.cols<=4096'; a row that misses it is infeasible
    #[arg(long = "where", value_name = "CONDITION", value_parser = Constraint::parse_list)]
    constraints: Vec<Conditions>,
    /// The columns that the front trades [default: latency against energy, area and the varied numbers]
    #[arg(long = "objective", alias = "objectives", value_name = "[min:|max:]COLUMN", value_delimiter = ',')]
    pub objectives: Vec<Objective>,
}

/// Those of one flag.
type Conditions = Vec<Constraint>;

impl GoalArgs {
    pub fn constraints(&self) -> Vec<Constraint> {
        self.constraints.concat()
    }
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Format {
    Table,
    Csv,
    Json,
    Html,
}

pub fn write(output: Output, format: Format, results: &SweepResults) -> Result {
    results.warnings().iter().for_each(stderr::warning);
    // CSV has no place for the label.
    if format == Format::Csv && results.notes().iter().any(|note| note == FIRST_ORDER) {
        stderr::note(FIRST_ORDER);
    }
    // A table has these under it.
    results.report.record.idle.iter().filter(|_| format != Format::Table).for_each(|note| stderr::note(safe(note)));
    output.report(format, results)
}
