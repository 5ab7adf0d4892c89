//! The subcommands. Each has a file with an `Args`, whose doc comment is its help, and an `execute(Args)`.

mod calibrate;
mod compare;
mod completions;
mod convert;
mod explain;
mod inspect;
mod models;
mod pareto;
mod profiles;
mod run;
mod share;
mod sweep;
mod validate;

use crate::cli::failure::Result;

macro_rules! subcommands {
    ($($variant:ident => $module:ident,)+) => {
        #[derive(clap::Subcommand)]
        pub enum Command {
            $($variant(Box<$module::Args>),)+
        }

        impl Command {
            pub fn execute(self) -> Result {
                match self {
                    $(Self::$variant(args) => $module::execute(*args),)+
                }
            }
        }
    };
}

// In the order of `--help`.
subcommands! {
    Run => run,
    Explain => explain,
    Compare => compare,
    Share => share,
    Sweep => sweep,
    Pareto => pareto,
    Validate => validate,
    Calibrate => calibrate,
    Inspect => inspect,
    Convert => convert,
    Models => models,
    Profiles => profiles,
    Completions => completions,
}
