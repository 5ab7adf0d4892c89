//! `npusim profiles`

use npusim_hw::{Profile, bundled_names};
use npusim_report::catalogue;

use crate::failure::Result;
use crate::options::SetArgs;
use crate::output::{NO_INPUTS, OutputArgs, TableOrJson};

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
}

pub fn execute(args: Args) -> Result {
    match args.action {
        None => list(&args.output),
        Some(Action::Show { profile, changes, output }) => show(&changes.load(&profile)?, &output),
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

fn show(profile: &Profile, output: &OutputArgs<TableOrJson>) -> Result {
    let format = output.format()?;
    output.open(profile.files())?.write(|out| match format {
        TableOrJson::Table => catalogue::keys_table(profile, out),
        TableOrJson::Json => catalogue::keys_json(profile, out),
    })
}
