//! `npusim explain`

use npusim_explain::{Arithmetic, Decision};
use npusim_report::explain::{json, node};

use crate::cli::failure::Result;
use crate::cli::load;
use crate::cli::options::{ModelArgs, PartitionArgs, ProfileArgs};
use crate::cli::output::{OutputArgs, TableOrJson};
use crate::{simulate, with_threads};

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
    let format = args.output.format()?;
    let profile = args.hardware.load_one()?;
    let graph = load::placed_graph(&args.model, &args.model_args, &args.partition)?;
    load::check_partitions_suit(&graph, &profile)?;
    let output = args.output.open(load::inputs(&graph, [&profile]))?;
    let estimate = simulate(&graph, &profile)?;
    let Some(name) = &args.node else { return output.report(format, &with_threads(0, || estimate.explain())??) };
    let run = estimate.simulation.as_run();
    let command = run.outcome.find_command(run.graph, name)?;
    let arithmetic = Arithmetic::of(run.profile, run.outcome, command);
    let decision = estimate.simulation.with_baseline(|baseline| Decision::of(baseline, command))?;
    output.write(|out| match format {
        TableOrJson::Table => node::write(&run, &arithmetic, &decision, out),
        TableOrJson::Json => json::write_node(&run, &arithmetic, &decision, out),
    })
}
