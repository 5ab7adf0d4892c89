//! `npusim models`

use npusim_ir::read::ReadOptions;
use npusim_load::Model;
use npusim_models::MODELS;
use npusim_report::catalogue::{self, ModelEntry};

use crate::cli::failure::Result;
use crate::cli::output::{NO_INPUTS, OutputArgs, TableOrJson};

/// List the bundled models
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  npusim models
  npusim models --format json")]
pub struct Args {
    #[command(flatten)]
    output: OutputArgs<TableOrJson>,
}

pub fn execute(args: Args) -> Result {
    let format = args.output.format()?;
    let entry = |model: &npusim_models::Model| {
        let graph = Model::bundled(model, ReadOptions::default()).graph()?;
        Ok(ModelEntry { name: model.name, description: model.description, graph })
    };
    let models = MODELS.iter().map(entry).collect::<Result<Vec<_>>>()?;
    args.output.open(NO_INPUTS)?.write(|out| match format {
        TableOrJson::Table => catalogue::models_table(&models, out),
        TableOrJson::Json => catalogue::models_json(&models, out),
    })
}
