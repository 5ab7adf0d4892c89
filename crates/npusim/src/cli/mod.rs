//! The `npusim` command: its arguments, its messages and its files. The work is the library's.

mod budget;
mod cases;
mod chips;
mod commands;
mod failure;
mod front;
mod interrupt;
mod load;
mod options;
mod output;
mod stderr;
mod threads;

use std::ffi::OsString;

use clap::Parser;

pub use interrupt::abandon;

/// A fast, cycle-approximate NPU performance simulator
#[derive(Parser)]
#[command(name = "npusim", bin_name = "npusim", version, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
}

const EXAMPLES: &str = "\
Examples:
  npusim run --profile kdp720             MobileNetV2 on a Kneron KDP720
  npusim run model.onnx                   your model on a part of each product line
  npusim inspect model.onnx               what a model or a vendor's report holds
  npusim help run                         the options of a command

Exit status: 0 done, 1 bad input or I/O failure, 2 usage, 3 a budget missed, 130 interrupted.";

/// Runs the command on these arguments, the program's name first, and returns its exit status.
///
/// It is for a process that does nothing else: it handles Ctrl-C, and may end the process itself.
pub fn main(arguments: Vec<OsString>) -> u8 {
    let cli = match Cli::try_parse_from(&arguments) {
        Ok(cli) => cli,
        Err(error) if error.use_stderr() => {
            stderr::usage(&error, &arguments);
            return failure::USAGE_STATUS;
        }
        Err(help) => help.exit(),
    };
    cli.command.execute().map_or_else(
        |failure| {
            stderr::error(&failure);
            failure.status()
        },
        |()| 0,
    )
}
