//! Seeded mutation: damaged files and extreme settings get an error or finite figures, and never a panic.
//!
//! `NPUSIM_FUZZ_CASES` sets the cases of each test, `NPUSIM_FUZZ_FIRST` the first one's seed, and
//! `NPUSIM_FUZZ_FOLDER` names a folder of more models and reports to damage.

mod mutate;
mod studies;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::{env, fs, io};

use fastrand::Rng;
use mutate::{damaged, pick, size, with_extremes};
use npusim_explain::{Arithmetic, Baseline, Decision, explain};
use npusim_hw::Profile;
use npusim_ir::read::{ReadOptions, Source};
use npusim_ir::{DType, Shape};
use npusim_load::{Model, own_placement};
use npusim_profiles::PROFILES;
use npusim_report::inspect::{self, Inspection};
use npusim_report::provenance::Settings;
use npusim_report::{Run, chips, explain as explained, run};
use npusim_sim::{Options, simulate};

const DEFAULT_CASES: u64 = 150;
const SEED_FOLDERS: [&str; 2] = ["fuzz/seeds", "../crates/ir/tests/fixtures"];
const SMALL_MODELS: [&str; 3] = ["autoencoder", "cnn-gmp", "resnet8"];
/// An explanation takes hundreds of simulations, so it is kept for short programs.
const MAX_EXPLAINED_JOBS: usize = 500;

struct Seed {
    name: String,
    content: Vec<u8>,
}

fn files_in(folder: &Path) -> Vec<Seed> {
    let mut paths: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    let read = |path: &Path| Seed { name: path.display().to_string(), content: fs::read(path).unwrap() };
    paths.iter().flat_map(|path| if path.is_dir() { files_in(path) } else { vec![read(path)] }).collect()
}

fn own_seeds() -> Vec<Seed> {
    let files = SEED_FOLDERS.iter().flat_map(|folder| files_in(Path::new(folder)));
    let models = npusim_models::MODELS.iter().filter(|model| SMALL_MODELS.contains(&model.name));
    files.chain(models.map(|model| Seed { name: model.name.into(), content: model.text.into() })).collect()
}

fn model(seed: &Seed, content: Vec<u8>) -> Model {
    Model::new(Source::from_bytes(&seed.name, content), ReadOptions::default())
}

/// Runs every case, each from its own seed, and fails with the seeds of those that panic.
fn fuzz(case: impl Fn(&mut Rng, &Seed, &Profile)) {
    let number = |name, default| env::var(name).map_or(default, |value: String| value.parse().unwrap());
    let (first, count) = (number("NPUSIM_FUZZ_FIRST", 0), number("NPUSIM_FUZZ_CASES", DEFAULT_CASES));
    let mut seeds = own_seeds();
    seeds.extend(env::var_os("NPUSIM_FUZZ_FOLDER").iter().flat_map(|folder| files_in(Path::new(folder))));
    let profiles: Vec<Profile> = PROFILES.iter().map(|(name, _)| Profile::load(name).unwrap()).collect();
    let panics = |&index: &u64| {
        let rng = &mut Rng::with_seed(index);
        let (seed, profile) = (pick(rng, &seeds), pick(rng, &profiles));
        let failed = catch_unwind(AssertUnwindSafe(|| case(rng, seed, profile))).is_err();
        if failed {
            eprintln!("case {index}: {} on {}", seed.name, profile.name());
        }
        failed
    };
    let failed: Vec<u64> = (first..first + count).filter(panics).collect();
    assert!(failed.is_empty(), "repeat one with NPUSIM_FUZZ_CASES=1 and NPUSIM_FUZZ_FIRST from {failed:?}");
}

/// Takes a model as far as it goes: through its reader, the scheduler, the timeline and every writer.
fn exercise(rng: &mut Rng, model: &Model, profile: &Profile) {
    let Ok(mut document) = model.read() else { return };
    let (name, settings) = (model.source.name.as_str(), &Settings::default());
    let inspection = Inspection { file: name, document: &document, settings };
    for write in [inspect::table::write, inspect::json::write] {
        write(&inspection, &mut io::sink()).unwrap();
    }
    let Some(graph) = &document.graph.take() else { return };
    _ = npusim_ir::read::to_toml(graph);
    let dtype = *pick(rng, &[None, None, None, Some(DType::Int8), Some(DType::Int16), Some(DType::Fp32)]);
    let placement = document.placement.as_ref().map(|file| own_placement(graph, file));
    let options = &Options { dtype, placement, ..Options::default() };
    let Ok(outcome) = &simulate(graph, profile, options) else { return };
    let run = Run { model: name, graph, document: &document, profile, settings, outcome };

    let out = &mut Vec::new();
    for write in [run::table::write, run::json::write, run::csv::write, run::st::write, run::trace::write] {
        write(&run, out).unwrap();
    }
    // Kneron's tables write an empty cell as NaN.
    run::kneron::write(&run, &mut io::sink()).unwrap();
    chips::write_table(&[run, run], false, out).unwrap();
    for write in [chips::write_json, chips::write_csv] {
        write(&[run, run], out).unwrap();
    }
    if !outcome.commands.is_empty() {
        let command = rng.usize(..outcome.commands.len());
        let decision = Decision::of(Baseline { model, graph, profile, options, outcome }, command);
        explained::node::write(&run, &Arithmetic::of(profile, outcome, command), &decision, out).unwrap();
    }
    if rng.u8(..16) == 0 && outcome.program.jobs.len() <= MAX_EXPLAINED_JOBS {
        let explanation = explain(Baseline { model, graph, profile, options, outcome });
        explained::table::write(&run, &explanation, out).unwrap();
        explained::json::write(&run, &explanation, out).unwrap();
        npusim_report::page::run::write(&run, &explanation, &mut io::sink()).unwrap();
    }
    if rng.u8(..4) == 0 {
        studies::compare(rng, &run, model, out);
    }
    assert_finite(&format!("{:?}", outcome.summary));
    assert_finite(std::str::from_utf8(out).unwrap());
}

fn assert_finite(text: &str) {
    let words = |line: &str| {
        line.split(|letter: char| !letter.is_ascii_alphanumeric()).any(|word| word == "NaN" || word == "inf")
    };
    assert_eq!(text.lines().find(|line| words(line)), None);
}

#[test]
fn the_seeds_cover_every_reader() {
    let mut formats: Vec<_> =
        own_seeds().iter().map(|seed| model(seed, seed.content.clone()).read().unwrap().format).collect();
    formats.sort_unstable();
    formats.dedup();
    for reader in ["ONNX", "TFLite", "Keras", "ncnn", "npusim", "SCALE-Sim", "ST", "Kneron", "Vitis AI"] {
        assert!(formats.iter().any(|format| format.starts_with(reader)), "no {reader} among {formats:?}");
    }
}

#[test]
fn damaged_models_and_reports() {
    fuzz(|rng, seed, profile| {
        let model = model(seed, damaged(rng, &seed.content));
        exercise(rng, &model, profile);
    });
}

#[test]
fn damaged_profiles() {
    const SCALE_SIM: &str = "[architecture_presets]\nArrayHeight: 16\nArrayWidth: 8\nIfmapSramSzkB: 64\n\
        FilterSramSzkB: 32\nOfmapSramSzkB: 48\nDataflow: ws\nBandwidth: 10\n[run_presets]\nInterfaceBandwidth: USER\n";
    let texts: Vec<&str> = PROFILES.iter().map(|(_, text)| *text).chain([SCALE_SIM]).collect();
    fuzz(|rng, seed, _| {
        let text = pick(rng, &texts);
        if let Ok(profile) = Profile::parse("damaged", &String::from_utf8_lossy(&damaged(rng, text.as_bytes()))) {
            exercise(rng, &model(seed, seed.content.clone()), &profile);
        }
    });
}

#[test]
fn extreme_settings_and_sizes() {
    fuzz(|rng, seed, profile| {
        let count = *pick(rng, &[0, 2, 8, 32]);
        let profile = with_extremes(rng, profile.clone(), count);
        let mut model = model(seed, seed.content.clone());
        let Ok(graph) = model.graph() else { return };
        let rank = graph.inputs().first().map_or(0, |&input| graph.tensor(input).shape.len());
        // Most sizes are refused, so try several.
        for _ in 0..rng.usize(..24) {
            let mut resized = model.clone();
            if rng.u8(..4) == 0 {
                resized.options.dims = vec![("side".into(), size(rng))];
            } else {
                let shape = (0..rank).map(|_| if rng.bool() { size(rng) } else { *pick(rng, &[1, 3, 8]) });
                resized.options.input_shapes = vec![(None, Shape(shape.collect()))];
            }
            if resized.read().is_ok() {
                model = resized;
                break;
            }
        }
        exercise(rng, &model, &profile);
    });
}
