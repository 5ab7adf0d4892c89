//! `npusim explain`

use npusim_explore::explain::{Arithmetic, Decision, find_command};
use npusim_report::explain::{json, node, table};

use crate::failure::Result;
use crate::options::{ModelArgs, PartitionArgs, ProfileArgs};
use crate::output::{OutputArgs, TableOrJson};
use crate::stand_in;

/// Say where a model's time goes, and what a change to it or to the chip would gain
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  npusim explain mobilenet-v2 --profile kdp720
  npusim explain resnet8 --profile stm32n6 --node stem")]
pub struct Args {
    /// A model, a vendor's report, or a bundled model's name
    model: String,
    /// Show the mapping and the arithmetic behind the command that has this name or holds this node
    #[arg(long, value_name = "NAME")]
    node: Option<String>,
    #[command(flatten)]
    hardware: ProfileArgs,
    #[command(flatten)]
    model_args: ModelArgs,
    #[command(flatten)]
    partition: PartitionArgs,
    #[command(flatten)]
    output: OutputArgs<TableOrJson>,
}

pub fn execute(args: Args) -> Result {
    crate::threads::start(None)?;
    let format = args.output.format()?;
    let profile = args.hardware.load_one()?;
    let model = stand_in::load_model(&args.model, &args.model_args, &args.partition)?;
    model.check_partitions_suit(&profile)?;
    let output = args.output.open(model.inputs([&profile]))?;
    let outcome = model.simulate(&profile)?;
    let run = model.run(&profile, &outcome);
    if let Some(name) = &args.node {
        let command = find_command(&model.graph, &outcome, name)?;
        let arithmetic = Arithmetic::of(&profile, &outcome, command);
        let decision = Decision::of(model.baseline(&profile, &outcome), command);
        return output.write(|out| match format {
            TableOrJson::Table => node::write(&run, &arithmetic, &decision, out),
            TableOrJson::Json => json::write_node(&run, &arithmetic, &decision, out),
        });
    }
    let explanation = model.explain(&profile, &outcome);
    output.write(|out| match format {
        TableOrJson::Table => table::write(&run, &explanation, out),
        TableOrJson::Json => json::write(&run, &explanation, out),
    })
}
