//! `npusim sweep`

use std::num::NonZeroUsize;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use indicatif::{ProgressBar, ProgressStyle};
use npusim_ir::read::Source;
use npusim_report::text::shell_word;
use npusim_sweep::{Aggregate, Axis, Link, Shard, SweepFile};

use crate::api::sweep::Plan;
use crate::cli::failure::{Failure, Result};
use crate::cli::front::{Format, GoalArgs, write};
use crate::cli::options::{ModelArgs, ProfileArgs};
use crate::cli::output::OutputArgs;
use crate::cli::{interrupt, stderr};
use crate::{Sweep, SweepResults, with_threads};

/// Simulate many designs, and mark those that no other beats
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Files or bundled models
    #[arg(value_name = "MODEL", required_unless_present = "file")]
    models: Vec<String>,
    /// A profile key, input, dim.NAME, dtype, prompt_tokens and the like, with values: 1,2,4 or START:STOP:STEP or START:STOP:x2
    #[arg(long, value_name = "KEY=VALUES")]
    vary: Vec<Axis>,
    /// A key that follows the varied ones, such as array.cols=1024/array.rows
    #[arg(long, value_name = "KEY=EXPRESSION")]
    link: Vec<Link>,
    /// Read the sweep from a TOML file; flags add to it, and win over it
    #[arg(long, value_name = "SWEEP.toml")]
    file: Option<PathBuf>,
    /// Take so many designs at random, instead of the whole grid
    #[arg(long, value_name = "N")]
    samples: Option<u64>,
    /// Simulate at most so many designs, chosen to find the front
    #[arg(long, value_name = "N", conflicts_with = "samples")]
    search: Option<u64>,
    /// The seed of the sample or the search [default: 0]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// One row for each design, over all models
    #[arg(long, value_name = "worst|geomean|sum")]
    aggregate: Option<Aggregate>,
    /// Run only part I of N, counted from 1; `npusim pareto` merges the parts
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    /// Threads [default: RAYON_NUM_THREADS, or every core]
    #[arg(long, short, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Write only the rows on the front
    #[arg(long)]
    front_only: bool,
    #[command(flatten)]
    goals: GoalArgs,
    #[command(flatten)]
    hardware: ProfileArgs,
    #[command(flatten)]
    model: ModelArgs,
    #[command(flatten)]
    output: OutputArgs<Format>,
}

const EXAMPLES: &str = "\
Examples:
  npusim sweep mobilenet-v2 -p kdp720 --vary clock_mhz=300:900:200 --vary 'dma.*.gb_per_s=2,4,8'
  npusim sweep yolov8n -p systolic --vary array.rows=8:128:x2 --vary memory.sram.kib=256:4096:x2 --where 'fps>=30'
  npusim sweep resnet50 -p nvdla --vary array.rows=8:64:x2 --link array.cols=1024/array.rows
  npusim sweep yolov8n -p systolic --vary array.rows=4:128:1 --vary array.cols=4:128:1 --vary clock_mhz=100:1500:10 \\
      --where 'fps>=60' --objective area_mm2,energy_mj --search 1000
  npusim sweep --file sweep.toml --shard 3/8 --output part3.csv";

pub fn execute(args: Args) -> Result {
    let format = args.output.format()?;
    let explained = |failure| sweep_file_as_model(&args.models).unwrap_or(failure);
    let plan = sweep(&args).and_then(|sweep| Ok(sweep.plan()?)).map_err(explained)?;
    let (models, profiles) = (&plan.request.models, &plan.request.profiles);
    profiles.iter().flat_map(|profile| profile.notes()).for_each(stderr::note);
    let models = models.iter().map(|model| Path::new(&model.source.name));
    let output =
        args.output.open(models.chain(profiles.iter().flat_map(|it| it.files())).chain(args.file.as_deref()))?;
    with_threads(args.jobs.map_or(0, NonZeroUsize::get), || {
        let (results, planned) = run(plan).map_err(explained)?;
        write(output, format, &results)?;
        if results.is_interrupted() {
            let done = results.report.record.rows_judged;
            stderr::warning(format!("stopped after {done} of {planned} rows, so the front is of those alone"));
            std::process::exit(interrupt::STATUS);
        }
        Ok(())
    })?
}

fn sweep(args: &Args) -> Result<Sweep> {
    Ok(Sweep {
        file: args.file.clone(),
        model_options: args.model.checked(),
        models: args.models.iter().map(|name| args.model.find(name)).collect::<Result<_>>()?,
        profiles: args.hardware.read_all()?,
        set: args.hardware.changes.set.clone(),
        axes: args.vary.clone(),
        links: args.link.clone(),
        samples: args.samples,
        search: args.search,
        seed: args.seed,
        shard: args.shard,
        aggregate: args.aggregate,
        constraints: args.goals.constraints(),
        objectives: args.goals.objectives.clone(),
        front_only: args.front_only,
        mistake: None,
    })
}

/// The true cause of a failure, where a sweep file was given in a model's place.
fn sweep_file_as_model(models: &[String]) -> Option<Failure> {
    let is_sweep = |file: SweepFile| !(file.models.is_empty() && file.profiles.is_empty() && file.axes.is_empty());
    let read = |name: &str| SweepFile::read(&Source::open(Path::new(name))?);
    let name = models.iter().find(|name| read(name).is_ok_and(is_sweep))?;
    Some(Failure::Usage(format!("{name} is a sweep file, not a model\n  help: give it as --file {}", shell_word(name))))
}

/// Shows progress on a terminal. The first Ctrl-C ends the sweep with the rows so far; a second ends the process.
/// Also returns the rows that were planned.
fn run(plan: Plan) -> Result<(SweepResults, u64)> {
    interrupt::spare_one();
    let style = ProgressStyle::with_template("{wide_bar} {human_pos}/{human_len} points, {eta} left");
    let bar = ProgressBar::no_length().with_style(style.expect("the template is valid"));
    let results = plan.run(|done, planned| {
        bar.set_length(planned as u64);
        bar.set_position(done as u64);
        if interrupt::was_asked_to_stop() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    bar.finish_and_clear();
    Ok((results?, bar.length().unwrap_or_default()))
}
