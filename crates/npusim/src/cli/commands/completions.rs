//! `npusim completions`

use clap::CommandFactory;
use clap_complete::Shell;

use crate::cli::Cli;
use crate::cli::failure::Result;
use crate::cli::output::{NO_INPUTS, Output};

/// Print a script that completes npusim's commands and options in a shell
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  npusim completions bash > ~/.local/share/bash-completion/completions/npusim
  npusim completions fish > ~/.config/fish/completions/npusim.fish
  npusim completions powershell >> $PROFILE")]
pub struct Args {
    #[arg(ignore_case = true)]
    shell: Shell,
}

pub fn execute(args: Args) -> Result {
    // Into memory first, since the generator panics if a write fails.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "npusim", &mut script);
    Output::new(None, NO_INPUTS)?.write(|out| out.write_all(&script))
}
