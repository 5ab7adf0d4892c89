//! `npusim share`

use npusim_report::share::{Shared, verdict, write_json, write_table};
use npusim_sim::share::{Tenant, share};

use crate::cli::failure::{Failure, Result};
use crate::cli::load;
use crate::cli::options::{ModelArgs, ProfileArgs};
use crate::cli::output::{OutputArgs, TableOrJson};

/// Say whether several models keep their frame rates on one chip, and their worst latency
#[derive(clap::Args)]
#[command(after_help = "\
The exit status is 3 if they do not.

Examples:
  npusim share mobilenet-v2 resnet50 --fps 60,15 --profile kdp720
  npusim share detector.onnx faces.onnx --fps 30,100 --profile systolic --set array.count=4")]
pub struct Args {
    /// Files or bundled models
    #[arg(value_name = "MODEL", required = true, num_args = 2..=16)]
    models: Vec<String>,
    /// The frames a second that arrive for each model, in the same order
    #[arg(long, value_name = "A,B", required = true, value_delimiter = ',', value_parser = parse_fps)]
    fps: Vec<f64>,
    #[command(flatten)]
    hardware: ProfileArgs,
    #[command(flatten)]
    model: ModelArgs,
    #[command(flatten)]
    output: OutputArgs<TableOrJson>,
}

fn parse_fps(text: &str) -> std::result::Result<f64, String> {
    let fps = text.trim().parse().ok().filter(|fps| (1e-6..=1e9).contains(fps));
    fps.ok_or_else(|| format!("'{text}' is not a rate from 0.000001 to 1000000000"))
}

pub fn execute(args: Args) -> Result {
    if args.fps.len() != args.models.len() {
        let (models, rates) = (args.models.len(), args.fps.len());
        return Err(Failure::Usage(format!(
            "there are {models} models, and --fps has {rates}\n  help: give a rate for each"
        )));
    }
    let (format, profile) = (args.output.format()?, args.hardware.load_one()?);
    let models = args.models.iter().map(|name| load::graph(name, &args.model)).collect::<Result<Vec<_>>>()?;
    let output = args.output.open(models.iter().flat_map(|model| load::inputs(model, [&profile])))?;
    let tenants =
        models.iter().zip(&args.fps).map(|(it, &fps)| Tenant { graph: &it.0.graph, options: &it.0.options, fps });
    let rates: Vec<String> = args.fps.iter().map(ToString::to_string).collect();
    let shared = Shared {
        models: models.iter().map(crate::Graph::name).collect(),
        profile: &profile.0,
        arguments: format!("--fps {} {}", rates.join(","), models[0].0.settings.arguments([&*profile.0])),
        sharings: share(&Vec::from_iter(tenants), &profile.0)?,
    };
    output.write(|out| match format {
        TableOrJson::Table => write_table(&shared, out),
        TableOrJson::Json => write_json(&shared, out),
    })?;
    match &shared.sharings[0] {
        best if best.holds() => Ok(()),
        best => Err(Failure::Budget(verdict(best).replacen("NO", "these rates do not hold", 1))),
    }
}
