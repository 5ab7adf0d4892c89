//! `npusim inspect`

use npusim_report::inspect::{self, Inspection};

use crate::cli::failure::Result;
use crate::cli::load;
use crate::cli::options::ModelArgs;
use crate::cli::output::{OutputArgs, TableOrJson};

/// Show what a model or a vendor's report holds
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  npusim inspect mobilenet-v2
  npusim inspect model.onnx --dim sequence=128 --format json
  npusim inspect context.json")]
pub struct Args {
    /// A model, a report from Kneron's, ST's or AMD's tools, or a bundled model's name
    file: String,
    #[command(flatten)]
    model_args: ModelArgs,
    #[command(flatten)]
    output: OutputArgs<TableOrJson>,
}

pub fn execute(args: Args) -> Result {
    let format = args.output.format()?;
    let model = args.model_args.find(&args.file)?;
    let output = args.output.open([model.name()])?;
    args.model_args.note_unused_dtype();
    let document = model.open()?.read()?;
    load::warn(model.name(), &document.warnings);
    let inspection = Inspection { file: model.name(), document: &document, settings: &model.settings() };
    output.write(|out| match format {
        TableOrJson::Table => inspect::table::write(&inspection, out),
        TableOrJson::Json => inspect::json::write(&inspection, out),
    })
}
