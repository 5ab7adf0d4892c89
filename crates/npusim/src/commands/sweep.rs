//! `npusim sweep`

use std::num::NonZeroUsize;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use indicatif::{ProgressBar, ProgressStyle};
use npusim_explore::Model;
use npusim_explore::sweep::{Aggregate, Axis, Link, Record, Request, Results, Shard, Sweep, SweepFile, Target};
use npusim_hw::Profile;
use npusim_ir::read::Source;
use npusim_report::provenance::{self, Settings};
use npusim_report::sweep::SweepReport;
use npusim_report::text::safe;
use npusim_report::text::shell_word;

use crate::failure::{Failure, Result};
use crate::front::{Format, GoalArgs, write};
use crate::options::{ModelArgs, ProfileArgs, SetArgs};
use crate::output::OutputArgs;
use crate::stderr;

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

/// The shell's status for a command that Ctrl-C ended.
const INTERRUPTED_STATUS: i32 = 130;

static STOP: AtomicBool = AtomicBool::new(false);

pub fn execute(args: Args) -> Result {
    let format = args.output.format()?;
    let explained = |failure| sweep_file_as_model(&args.models).unwrap_or(failure);
    let (request, changes) = request(&args).map_err(explained)?;
    let models = request.models.iter().map(|model| Path::new(&model.source.name));
    let output =
        args.output.open(models.chain(request.profiles.iter().flat_map(Profile::files)).chain(args.file.as_deref()))?;
    let record = describe(&request, &changes);
    crate::threads::start(args.jobs)?;

    let sweep = Sweep::new(request).map_err(|error| explained(error.into()))?;
    let planned = sweep.rows();
    let mut report = SweepReport::new(run(sweep), record);
    report.results.warnings.iter().for_each(|warning| stderr::warning(safe(warning)));
    let front: Vec<usize> = report.results.front().collect();
    if front.is_empty() && !report.results.is_empty() {
        stderr::warning(format!("no point is feasible; the first: {}", report.results.reason(0).unwrap_or_default()));
    }
    if args.front_only {
        report.results.keep(&front);
    }
    write(output, format, &report)?;
    if report.record.interrupted {
        stderr::warning(format!(
            "stopped after {} of {planned} rows; the front is that of those",
            report.record.rows_judged
        ));
        std::process::exit(INTERRUPTED_STATUS);
    }
    Ok(())
}

/// The file, if there is one, with the flags laid over it; and the changes that its profiles have had.
fn request(args: &Args) -> Result<(Request, SetArgs)> {
    let mut file = match &args.file {
        Some(path) => SweepFile::read(&Source::open(path)?)?,
        None => SweepFile::default(),
    };
    let beside_file = args.file.as_deref().and_then(Path::parent).unwrap_or(Path::new(""));
    let choose = |flags: &[String], written: Vec<String>| {
        if flags.is_empty() { (written, beside_file) } else { (flags.to_vec(), Path::new("")) }
    };
    let mut read_options = args.model.read_options();
    read_options.outputs = choose(&read_options.outputs, file.outputs).0;
    let (names, folder) = choose(&args.models, file.models);
    let models = names.iter().map(|name| Ok(Model::find(name, folder, read_options.clone())?));
    let models: Vec<Model> = models.collect::<Result<_>>()?;

    let set = &args.hardware.changes.set;
    let changes = SetArgs { set: [file.set.clone(), set.clone()].concat() };
    let (names, folder) = choose(&args.hardware.profile, file.profiles);
    let profiles = names.iter().map(|name| changes.apply(Profile::find(name.trim(), folder)?));
    let profiles: Vec<Profile> = profiles.collect::<Result<_>>()?;
    if models.is_empty() || profiles.is_empty() {
        let help = "name them in the command, or under `models` and `profiles` in the --file";
        return Err(Failure::Usage(format!("a sweep needs a MODEL and a --profile\n  help: {help}")));
    }

    let flagged = |key: &String| {
        let mut keys = keys(&args.vary, &args.link).into_iter().chain(set.iter().map(|(key, _)| key.as_str()));
        keys.any(|flagged| flagged == key)
    };
    file.axes.retain(|axis| !flagged(&axis.key));
    file.links.retain(|link| !flagged(&link.key));
    let (axes, links) = ([&file.axes[..], &args.vary].concat(), [&file.links[..], &args.link].concat());
    // A --vary or a --link may win over the file's `set`, as any flag does.
    for (settings, keys) in [(set, keys(&axes, &links)), (&file.set, keys(&file.axes, &file.links))] {
        if let Some((key, _)) = settings.iter().find(|(key, _)| is_varied(key, &keys, &profiles)) {
            let how = if links.iter().any(|link| link.key == *key) { "linked" } else { "varied" };
            let help = "keep one, or add the value to those that are varied";
            return Err(Failure::Usage(format!("`{key}` is both set and {how}\n  help: {help}")));
        }
    }
    let (constraints, objectives) = (args.goals.constraints(), args.goals.objectives.clone());
    let request = Request {
        models,
        profiles,
        options: args.model.options(),
        axes,
        links,
        samples: args.samples.or(file.samples.filter(|_| args.search.is_none())),
        search: args.search.or(file.search.filter(|_| args.samples.is_none())),
        seed: args.seed.or(file.seed).unwrap_or_default(),
        shard: args.shard,
        aggregate: args.aggregate.or(file.aggregate),
        constraints: [file.constraints, constraints].concat(),
        objectives: if objectives.is_empty() { file.objectives } else { objectives },
    };
    Ok((request, changes))
}

/// Those that change from one design to another.
fn keys<'a>(axes: &'a [Axis], links: &'a [Link]) -> Vec<&'a str> {
    axes.iter().map(|axis| axis.key.as_str()).chain(links.iter().map(|link| link.key.as_str())).collect()
}

/// Whether these keys replace every value that a key or pattern sets.
fn is_varied(pattern: &str, keys: &[&str], profiles: &[Profile]) -> bool {
    profiles.iter().all(|profile| {
        let varied: Vec<String> = keys.iter().flat_map(|key| profile.resolve(key).unwrap_or_default()).collect();
        profile.resolve(pattern).is_ok_and(|keys| keys.iter().all(|key| varied.contains(key)))
    })
}

/// The true cause of a failure, where a sweep file was given in a model's place.
fn sweep_file_as_model(models: &[String]) -> Option<Failure> {
    let is_sweep = |file: SweepFile| !(file.models.is_empty() && file.profiles.is_empty() && file.axes.is_empty());
    let read = |name: &str| SweepFile::read(&Source::open(Path::new(name))?);
    let name = models.iter().find(|name| read(name).is_ok_and(is_sweep))?;
    Some(Failure::Usage(format!("{name} is a sweep file, not a model\n  help: give it as --file {}", shell_word(name))))
}

/// All of the record that is known before the sweep runs.
fn describe(request: &Request, changes: &SetArgs) -> Record {
    let keys = keys(&request.axes, &request.links);
    let varies = |target| keys.iter().any(|key| Target::of(key) == target);
    let mut read = request.models[0].options.clone();
    read.input_shapes.retain(|(name, _)| name.is_some() || !varies(Target::Input));
    read.text.prompt_tokens.take_if(|_| varies(Target::PromptTokens));
    read.text.new_tokens.take_if(|_| varies(Target::NewTokens));
    read.text.batch.take_if(|_| varies(Target::Batch));
    let dtype = request.options.dtype.filter(|_| !varies(Target::Dtype));
    let weight_dtype = request.options.weight_dtype.filter(|_| !varies(Target::WeightDtype));
    let kv_dtype = request.options.kv_dtype.filter(|_| !varies(Target::KvDtype));
    let mut other = provenance::set_options(&Vec::from_iter(&request.profiles), &changes.set);
    other.retain(|(_, setting)| {
        !setting.split_once('=').is_some_and(|(key, _)| is_varied(key, &keys, &request.profiles))
    });

    let mut trust = Vec::new();
    for profile in &request.profiles {
        trust.push(format!("{}: {}", profile.name(), provenance::trust(profile).join(" ")));
    }
    if varies(Target::Hardware) && request.profiles.iter().any(|profile| profile.about().evidence.is_some()) {
        trust.push("A point with other hardware than the validated profile is an extrapolation.".into());
    }
    let arguments = Settings { read, dtype, weight_dtype, kv_dtype, other, ..Settings::default() }.arguments([]);
    Record { notes: trust, ..Record::of(request, arguments) }
}

/// Shows progress on a terminal. The first Ctrl-C ends the sweep with the rows so far; a second ends the process.
fn run(sweep: Sweep) -> Results {
    let handler = ctrlc::set_handler(|| {
        if STOP.swap(true, Ordering::Relaxed) {
            std::process::exit(INTERRUPTED_STATUS);
        }
    });
    if let Err(error) = handler {
        stderr::warning(format!("Ctrl-C will lose the finished rows: {error}"));
    }
    let style = ProgressStyle::with_template("{wide_bar} {human_pos}/{human_len} points, {eta} left");
    let bar = ProgressBar::new(sweep.rows() as u64).with_style(style.expect("the template is valid"));
    let results = sweep.run(|rows| {
        bar.set_position(rows as u64);
        if STOP.load(Ordering::Relaxed) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    bar.finish_and_clear();
    results
}
