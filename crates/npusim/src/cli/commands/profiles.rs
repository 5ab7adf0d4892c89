//! `npusim profiles`

use std::path::PathBuf;

use npusim_hw::{Profile, bundled_names, json_schema};
use npusim_report::{catalogue, json};

use crate::cli::failure::Result;
use crate::cli::options::SetArgs;
use crate::cli::output::{NO_INPUTS, Output, OutputArgs, TableOrJson};

const EXAMPLES: &str = "\
Examples:
  npusim profiles
  npusim profiles show kdp720
  npusim profiles show my-npu.toml --set clock_mhz=800 --format json";

/// List the bundled hardware profiles, or show one
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, args_conflicts_with_subcommands = true)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    output: OutputArgs<TableOrJson>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show every key of a profile: its value, its unit and where it comes from
    #[command(after_help = EXAMPLES)]
    Show {
        /// A bundled profile or a TOML file
        #[arg(value_name = "NAME|FILE")]
        profile: String,
        #[command(flatten)]
        changes: SetArgs,
        #[command(flatten)]
        output: OutputArgs<TableOrJson>,
    },
    /// Print the JSON Schema of a profile file, for an editor to check and complete keys with
    Schema {
        /// Write to this file instead of standard output
        #[arg(long, short, value_name = "FILE")]
        output: Option<PathBuf>,
    },
}

pub fn execute(args: Args) -> Result {
    match args.action {
        None => list(&args.output),
        Some(Action::Show { profile, changes, output }) => {
            let (profile, format) = (changes.load(&profile)?, output.format()?);
            output.open(profile.0.files())?.report(format, &profile)
        }
        Some(Action::Schema { output }) => {
            Output::new(output.as_deref(), NO_INPUTS)?.write(|out| json::write(out, &json_schema()))
        }
    }
}

fn list(output: &OutputArgs<TableOrJson>) -> Result {
    let format = output.format()?;
    let profiles = bundled_names().map(|name| Ok(Profile::load(name)?)).collect::<Result<Vec<_>>>()?;
    output.open(NO_INPUTS)?.write(|out| match format {
        TableOrJson::Table => catalogue::profiles_table(&profiles, out),
        TableOrJson::Json => catalogue::profiles_json(&profiles, out),
    })
}
