//! What `sweep` and `pareto` share: the goals that make a front, and its formats.

use npusim_explore::FIRST_ORDER;
use npusim_explore::sweep::{Constraint, Objective};
use npusim_report::sweep::{SweepReport, write_csv, write_html, write_json, write_table};
use npusim_report::text::safe;

use crate::failure::Result;
use crate::output::Output;
use crate::stderr;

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

pub fn write(output: Output, format: Format, report: &SweepReport) -> Result {
    // CSV has no place for the label.
    if format == Format::Csv && report.notes().iter().any(|note| note == FIRST_ORDER) {
        stderr::note(FIRST_ORDER);
    }
    // A table has these under it.
    report.record.idle.iter().filter(|_| format != Format::Table).for_each(|note| stderr::note(safe(note)));
    output.write(|out| match format {
        Format::Table => write_table(report, out),
        Format::Csv => write_csv(report, out),
        Format::Json => write_json(report, out),
        Format::Html => write_html(report, out),
    })
}
