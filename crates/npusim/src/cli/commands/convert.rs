//! `npusim convert`

use std::path::{Path, PathBuf};

use npusim_report::json::write_escaped;
use npusim_report::provenance::{Settings, made_by};
use npusim_report::text::safe;

use crate::cli::failure::{Failure, Result};
use crate::cli::load;
use crate::cli::options::ModelArgs;
use crate::cli::output::Output;

/// Write a model's graph as TOML, to edit by hand
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  npusim convert model.onnx --output model.toml
  npusim convert yolov3-tiny --input-shape 1x3x320x320 --output small.toml")]
pub struct Args {
    /// A model, a report that gives its layers, or a bundled model's name
    model: String,
    /// Write to this file instead of standard output
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    model_args: ModelArgs,
}

pub fn execute(args: Args) -> Result {
    let model = load::graph(&args.model, &args.model_args)?;
    let output = Output::new(args.output.as_deref(), load::inputs(&model, []))?;
    let extension = args.output.as_deref().and_then(Path::extension);
    if extension.is_some_and(|given| !["toml", "txt"].iter().any(|text| given.eq_ignore_ascii_case(text))) {
        return Err(Failure::Usage("convert writes only TOML\n  help: end the name of --output in .toml".into()));
    }
    args.model_args.note_unused_dtype();
    let made_by = made_by(
        model.name(),
        &Settings { dtype: None, weight_dtype: None, kv_dtype: None, ..model.0.settings.clone() }.arguments([]),
    );
    output.write(|out| write_escaped(out, &format!("# {}\n{}", safe(&made_by), model.to_toml())))
}
