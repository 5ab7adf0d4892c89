//! The `npusim` command.

mod budget;
mod cases;
mod commands;
mod failure;
mod front;
mod memory;
mod options;
mod output;
mod simulation;
mod stand_in;
mod stderr;
mod threads;

use std::process::ExitCode;

use clap::Parser;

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

Exit status: 0 done, 1 bad input or I/O failure, 2 usage, 3 a budget missed.";

fn main() -> ExitCode {
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(error) if error.use_stderr() => {
            stderr::usage(&error);
            return ExitCode::from(failure::USAGE_STATUS);
        }
        Err(help) => help.exit(),
    };
    match cli.command.execute() {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => {
            stderr::error(&failure);
            failure.exit_code()
        }
    }
}
