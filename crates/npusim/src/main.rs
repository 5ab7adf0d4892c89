//! The `npusim` command.

mod memory;

fn main() -> std::process::ExitCode {
    npusim::cli::main(std::env::args_os().collect()).into()
}
