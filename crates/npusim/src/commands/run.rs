//! `npusim run`

use std::io::{self, Write};

use clap::builder::PossibleValuesParser;
use npusim_explore::{Outcome, PASSES, dump};
use npusim_hw::Profile;
use npusim_report::provenance::made_by;
use npusim_report::text::{safe, safe_lines};
use npusim_report::{Run, chips, run};

use crate::budget::Budget;
use crate::failure::{Failure, Result};
use crate::options::{ModelArgs, PartitionArgs, ProfileArgs};
use crate::output::{Output, OutputArgs};
use crate::simulation::LoadedModel;
use crate::{stand_in, stderr, threads};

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
    if format == Format::Html {
        threads::start(None)?;
    }
    if args.model.is_none() {
        stderr::note(format_args!("no model was given, so this is the bundled {DEFAULT_MODEL}"));
    }
    // Reading a profile takes half as long as reading a model does.
    let (named, model) = threads::beside(
        || args.hardware.read_all(),
        || stand_in::load_model(args.model.as_deref().unwrap_or(DEFAULT_MODEL), &args.model_args, &args.partition),
    );
    let (named, mut model) = (named?, model?);
    args.budget.check_suits(&model.graph)?;
    model.settings.typed_set = args.hardware.changes.set.clone();
    let may_be_brief = format == Format::Table && !args.all_chips;
    let (profiles, is_brief) =
        if named.is_empty() { stand_in::choose_profiles(&model.document, may_be_brief)? } else { (named, false) };
    let profiles =
        profiles.into_iter().map(|profile| args.hardware.changes.apply(profile)).collect::<Result<Vec<_>>>()?;
    profiles.iter().try_for_each(|profile| model.check_partitions_suit(profile))?;
    let output = args.output.open(model.inputs(&profiles))?;
    if let Some(pass) = &args.dump {
        return write_dump(&model, &profiles, pass, output);
    }

    let outcomes = profiles.iter().map(|profile| simulate(&model, profile)).collect::<Result<Vec<_>>>()?;
    let runs: Vec<Run> = profiles.iter().zip(&outcomes).map(|(profile, outcome)| model.run(profile, outcome)).collect();
    match (&runs[..], format) {
        ([run], _) => output.write(|out| write_one(&model, run, format, out)),
        (_, Format::Table) => output.write(|out| chips::write_table(&runs, is_brief, out)),
        (_, Format::Json) => output.write(|out| chips::write_json(&runs, out)),
        (_, Format::Csv) => output.write(|out| chips::write_csv(&runs, out)),
        _ => Err(needs_one_chip("this format")),
    }?;
    args.budget.check(&runs)?;
    // The process ends here, and freeing these piece by piece would only delay that.
    std::mem::forget((model, profiles, outcomes));
    Ok(())
}

fn simulate(model: &LoadedModel, profile: &Profile) -> Result<Outcome> {
    model.simulate(profile).map_err(|error| Failure::Input(format!("{} on {}: {error}", model.name(), profile.name())))
}

fn write_one(model: &LoadedModel, run: &Run, format: Format, out: &mut dyn Write) -> io::Result<()> {
    match format {
        Format::Table => run::table::write(run, out),
        Format::Json => run::json::write(run, out),
        Format::Csv => run::csv::write(run, out),
        Format::Kneron => run::kneron::write(run, out),
        Format::St => run::st::write(run, out),
        Format::Html => run::html::write(run, &model.explain(run.profile, run.outcome), out),
        Format::Trace => run::trace::write(run, out),
    }
}

fn write_dump(model: &LoadedModel, profiles: &[Profile], pass: &str, output: Output) -> Result {
    let [profile] = profiles else { return Err(needs_one_chip("--dump")) };
    let plan = dump(&model.graph, profile.chip(), &profile.rates().planning(), &model.options, pass)?;
    let made_by = made_by(model.name(), &format!("{} --dump {pass}", model.settings.arguments([profile])));
    output.write(|out| writeln!(out, "{}\n{}", safe_lines(&plan), safe(&made_by)))
}

fn needs_one_chip(what: &str) -> Failure {
    Failure::Usage(format!("{what} shows one chip\n  help: give one --profile; table, json and csv can show several"))
}
