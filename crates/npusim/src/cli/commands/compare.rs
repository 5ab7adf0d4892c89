//! `npusim compare`

use std::path::PathBuf;

use npusim_ir::read::Source;
use npusim_report::compare as report;
use npusim_vendor::compare::{Reference, compare};

use crate::cli::failure::Result;
use crate::cli::load;
use crate::cli::options::{ModelArgs, ProfileArgs};
use crate::cli::output::{OutputArgs, TableOrJson};
use crate::cli::stderr;

/// Set an estimate beside a vendor's report or an earlier run, node by node
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  npusim compare model.onnx --profile kdp720 --against model_fx_report.html
  npusim run resnet50 --profile kdp720 --output before.json
  npusim compare resnet50 --profile kdp720 --set memory.sram.kib=2048 --against before.json")]
pub struct Args {
    /// A model, or a bundled model's name
    model: String,
    /// A report of Kneron's or ST's tools, a table of Arm's Vela, or the JSON of an earlier `npusim run`
    #[arg(long, short, value_name = "REPORT")]
    against: PathBuf,
    /// List every command, not only those that differ most
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    hardware: ProfileArgs,
    #[command(flatten)]
    model_args: ModelArgs,
    #[command(flatten)]
    output: OutputArgs<TableOrJson>,
}

pub fn execute(args: Args) -> Result {
    let format = args.output.format()?;
    let profile = args.hardware.load_one()?;
    let model = load::graph(&args.model, &args.model_args)?;
    let reference = Reference::read(&Source::open(&args.against)?)?;
    let output = args.output.open(load::inputs(&model, [&profile]).iter().chain([&args.against]))?;

    let estimate = crate::simulate(&model, &profile)?;
    let run = estimate.simulation.as_run();
    let ours = report::our_figures(&run, &reference);
    let comparison = compare(run.graph, run.profile, &ours, &reference);
    let unsaid = reference.warnings.iter().filter(|warning| !run.document.warnings.contains(warning));
    for warning in unsaid.chain(&comparison.warnings) {
        stderr::warning(format_args!("{}: {warning}", reference.name));
    }
    output.write(|out| match format {
        TableOrJson::Table => report::write_table(&run, &comparison, args.all, out),
        TableOrJson::Json => report::write_json(&run, &comparison, out),
    })
}
