//! The groups of options that subcommands share; each takes them with `#[command(flatten)]`.

use std::path::{Path, PathBuf};

use clap::Args;
use npusim_hw::{Value, parse_setting};
use npusim_ir::read::arguments::{
    parse_dim, parse_dtype, parse_input_shape, parse_phase, parse_stored_dtype, parse_tokens,
};
use npusim_ir::read::{Phase, ReadOptions, Text};
use npusim_ir::{DType, Shape};
use npusim_load::Types;

use crate::Profile;
use crate::api::model::Model;
use crate::cli::failure::{Failure, Result};
use crate::cli::stderr;

/// How to read a model.
#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Model options")]
pub struct ModelArgs {
    /// Such as 1x3x224x224, in the file's own axis order
    #[arg(long, value_name = "[NAME=]SHAPE", value_parser = parse_input_shape)]
    input_shape: Vec<(Option<String>, Shape)>,
    /// Size of a symbolic dimension
    #[arg(long, value_name = "NAME=N", value_parser = parse_dim)]
    dim: Vec<(String, u64)>,
    /// Cut the graph at these tensors, or after these nodes
    #[arg(long, value_name = "T1,T2", value_delimiter = ',')]
    outputs: Vec<String>,
    /// Simulate as if converted to int8, int16, bf16, fp16 or fp32
    #[arg(long, value_name = "TYPE", value_parser = parse_dtype)]
    pub dtype: Option<DType>,
    /// Store the weights alone as int4, q4_0, q4_1, q8_0 or any --dtype
    #[arg(long, value_name = "TYPE", value_parser = parse_stored_dtype)]
    weight_dtype: Option<DType>,
    /// Length of the prompt [default: 512]
    #[arg(long, value_name = "N", value_parser = parse_tokens, help_heading = LANGUAGE)]
    prompt_tokens: Option<u64>,
    /// Length of the answer, for its time and its room in the cache
    #[arg(long, value_name = "N", value_parser = parse_tokens, help_heading = LANGUAGE)]
    new_tokens: Option<u64>,
    /// Texts that go through together [default: 1]
    #[arg(long, value_name = "N", value_parser = parse_tokens, help_heading = LANGUAGE)]
    batch: Option<u64>,
    /// Store keys and values as any --weight-dtype [default: as the activations]
    #[arg(long, value_name = "TYPE", value_parser = parse_stored_dtype, help_heading = LANGUAGE)]
    kv_dtype: Option<DType>,
    /// With decode, take the step after the prompt alone, as a frame
    #[arg(long, value_name = "prefill|decode", value_parser = parse_phase, help_heading = LANGUAGE)]
    phase: Option<Phase>,
}

const LANGUAGE: &str = "Language models";

impl ModelArgs {
    fn read_options(&self) -> ReadOptions {
        let outputs = self.outputs.iter().map(|name| name.trim().to_owned()).collect();
        ReadOptions {
            input_shapes: self.input_shape.clone(),
            dims: self.dim.clone(),
            outputs,
            text: Text {
                prompt_tokens: self.prompt_tokens,
                new_tokens: self.new_tokens,
                batch: self.batch,
                phase: self.phase,
            },
            ..ReadOptions::default()
        }
    }

    pub fn checked(&self) -> (ReadOptions, Types) {
        let Self { dtype, weight_dtype, kv_dtype, .. } = *self;
        (self.read_options(), Types { dtype, weight_dtype, kv_dtype })
    }

    /// For a command that shows a graph and simulates nothing.
    pub fn note_unused_dtype(&self) {
        let types = [("--dtype", self.dtype), ("--weight-dtype", self.weight_dtype), ("--kv-dtype", self.kv_dtype)];
        for (flag, _) in types.iter().filter(|(_, dtype)| dtype.is_some()) {
            stderr::note(format_args!("{flag} applies when a model is simulated; here it keeps its own types"));
        }
    }

    /// The file or bundled model of that name, to be read with these options.
    pub fn find(&self, name: &str) -> Result<Model> {
        Ok(Model::find(name, Path::new(""), self.checked())?)
    }
}

/// Where a vendor's compiler put the model's nodes.
#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Model options")]
pub struct PartitionArgs {
    /// Follow the placement and precision in AMD's context.json or vitisai_ep_report.json
    #[arg(long, value_name = "FILE")]
    pub partition: Option<PathBuf>,
}

/// Changes to a profile.
#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Hardware options")]
pub struct SetArgs {
    /// Override a profile value; `npusim profiles show NAME` lists the keys
    #[arg(long, value_name = "KEY=VALUE", value_parser = parse_setting)]
    pub set: Vec<(String, Value)>,
}

impl SetArgs {
    /// The bundled profile or file of that name, with these changes.
    pub fn load(&self, name: &str) -> Result<Profile> {
        self.apply(Profile::load(name.trim())?)
    }

    pub fn apply(&self, profile: Profile) -> Result<Profile> {
        let profile = if self.set.is_empty() { profile } else { Profile::new(profile.0.with(&self.set)?) };
        profile.notes().into_iter().for_each(crate::cli::stderr::note);
        Ok(profile)
    }
}

/// Which hardware.
#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Hardware options")]
pub struct ProfileArgs {
    /// Bundled profiles (see `npusim profiles`), TOML files, SCALE-Sim .cfg files, or vela.ini[:CORE:SYSTEM:MODE]
    #[arg(long, short, value_name = "NAME|FILE", value_delimiter = ',')]
    pub profile: Vec<String>,
    #[command(flatten)]
    pub changes: SetArgs,
}

impl ProfileArgs {
    /// Every profile named, as its file has it; none if there was no `--profile`. This prints nothing.
    pub fn read_all(&self) -> Result<Vec<Profile>> {
        self.profile.iter().map(|name| Ok(Profile::load(name.trim())?)).collect()
    }

    /// The profile of a command that takes exactly one.
    pub fn load_one(&self) -> Result<Profile> {
        match &self.profile[..] {
            [name] => self.changes.load(name),
            _ => Err(Failure::Usage("give one --profile\n  help: `npusim profiles` lists the bundled ones".into())),
        }
    }
}
