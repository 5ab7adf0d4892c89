//! `npusim run`

use std::sync::Arc;

use clap::builder::PossibleValuesParser;
use npusim_report::provenance::made_by;
use npusim_report::text::{safe, safe_lines};
use npusim_report::{Run, chips};
use npusim_sim::{PASSES, dump};

use crate::api::graph::Loaded;
use crate::cli::budget::Budget;
use crate::cli::chips::choose_profiles;
use crate::cli::failure::{Failure, Result};
use crate::cli::options::{ModelArgs, PartitionArgs, ProfileArgs};
use crate::cli::output::{Output, OutputArgs};
use crate::cli::{load, stderr, threads};
use crate::{Graph, Profile, simulate, with_threads};

const DEFAULT_MODEL: &str = "mobilenet-v2";

/// Estimate a model's speed and memory on one chip or several
#[derive(clap::Args)]
#[command(after_help = "\
Without --profile, the chip is the one that the file names, or else the usual part of each product line gets a row.

Examples:
  npusim run --profile kdp720
  npusim run model.onnx --profile kdp720,stm32n6,amd-stx
  npusim run model.onnx --profile kdp720 --input-shape 1x3x320x320 --set memory.sram.kib=2048
  npusim run model.tflite --profile stm32h747 --max-latency-ms 50 --max-ram-kib 256
  npusim run model.onnx --profile amd-stx --partition context.json
  npusim run config.json --profile amd-stx-tuned --weight-dtype q4_1 --prompt-tokens 1024
  npusim run resnet50 --profile kdp520 --output report.html")]
pub struct Args {
    /// A model, a Hugging Face folder, a vendor's report, or a bundled model's name [default: mobilenet-v2]
    model: Option<String>,
    #[command(flatten)]
    hardware: ProfileArgs,
    /// Without --profile, give every real chip a row in the table, as JSON and CSV always do
    #[arg(long, conflicts_with = "profile", help_heading = "Hardware options")]
    all_chips: bool,
    #[command(flatten)]
    model_args: ModelArgs,
    #[command(flatten)]
    partition: PartitionArgs,
    #[command(flatten)]
    output: OutputArgs<Format>,
    /// Show the scheduler's plan after this pass, instead of a report
    #[arg(long, value_name = "PASS", value_parser = PossibleValuesParser::new(PASSES))]
    #[arg(conflicts_with_all = ["format", "max_latency_ms", "max_ram_kib", "max_first_token_ms", "min_tokens_per_s"])]
    dump: Option<String>,
    #[command(flatten)]
    budget: Budget,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    Table,
    Json,
    Csv,
    Kneron,
    St,
    Html,
    Trace,
}

pub fn execute(args: Args) -> Result {
    let format = args.output.format()?;
    if args.model.is_none() {
        stderr::note(format_args!("no model was given, so this is the bundled {DEFAULT_MODEL}"));
    }
    // Reading a profile takes half as long as reading a model does.
    let (named, graph) = threads::beside(
        || args.hardware.read_all(),
        || load::placed_graph(args.model.as_deref().unwrap_or(DEFAULT_MODEL), &args.model_args, &args.partition),
    );
    let (mut profiles, mut graph, mut is_brief) = (named?, graph?, false);
    args.budget.check_suits(&graph.0.graph)?;
    Arc::make_mut(&mut graph.0).settings.typed_set = args.hardware.changes.set.clone();
    if profiles.is_empty() {
        let chosen;
        (chosen, is_brief) = choose_profiles(&graph.0.document, format == Format::Table && !args.all_chips)?;
        profiles.extend(chosen.into_iter().map(Profile::new));
    }
    let profiles =
        profiles.into_iter().map(|profile| args.hardware.changes.apply(profile)).collect::<Result<Vec<_>>>()?;
    profiles.iter().try_for_each(|profile| load::check_partitions_suit(&graph, profile))?;
    let output = args.output.open(load::inputs(&graph, &profiles))?;
    if let Some(pass) = &args.dump {
        return write_dump(&graph, &profiles, pass, output);
    }

    let estimates = profiles.iter().map(|profile| Ok(simulate(&graph, profile)?)).collect::<Result<Vec<_>>>()?;
    let runs: Vec<Run> = estimates.iter().map(|estimate| estimate.simulation.as_run()).collect();
    match (&estimates[..], format) {
        ([estimate], Format::Html) => with_threads(0, || output.report(format, estimate))?,
        ([estimate], _) => output.report(format, estimate),
        (_, Format::Table) => output.write(|out| chips::write_table(&runs, is_brief, out)),
        (_, Format::Json) => output.write(|out| chips::write_json(&runs, out)),
        (_, Format::Csv) => output.write(|out| chips::write_csv(&runs, out)),
        _ => Err(needs_one_chip("this format")),
    }?;
    args.budget.check(&runs)?;
    // The process ends here, and freeing these piece by piece would only delay that.
    std::mem::forget(estimates);
    Ok(())
}

fn write_dump(graph: &Graph, profiles: &[Profile], pass: &str, output: Output) -> Result {
    let [Profile(profile)] = profiles else { return Err(needs_one_chip("--dump")) };
    let Loaded { graph: nodes, options, settings, .. } = &*graph.0;
    let plan = dump(nodes, profile.chip(), &profile.rates().planning(), options, pass)?;
    let made_by = made_by(graph.name(), &format!("{} --dump {pass}", settings.arguments([&**profile])));
    output.write(|out| writeln!(out, "{}\n{}", safe_lines(&plan), safe(&made_by)))
}

fn needs_one_chip(what: &str) -> Failure {
    Failure::Usage(format!("{what} shows one chip\n  help: give one --profile; table, json and csv can show several"))
}
