//! Sweeps against single runs, and their fronts against comparing every pair.

use std::ops::ControlFlow;
use std::path::Path;

use npusim_explore::arguments::{parse_dtype, parse_input_shape};
use npusim_explore::sweep::{MODEL, Metric, PROFILE, Request, Results, Sweep, Target};
use npusim_explore::{Model, Options, Summary, simulate};
use npusim_hw::{Profile, bundled_names};
use npusim_ir::read::ReadOptions;
use npusim_tests::small_graph;
use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::test_runner::RngSeed;

/// Rates, structure and workload, with values that some profiles or models cannot take.
const AXES: [&str; 13] = [
    "clock_mhz=90,733.3",
    "dma.*.gb_per_s=0.3,11",
    "dma.bus.gb_per_s=0.5:1.5:0.5",
    "host.clock_mhz=50,400",
    "host.link_gb_per_s=0.04,1",
    "host.extra_ms=0,2.5",
    "array.dispatch_us=0,9",
    "memory.sram.kib=0,16,700",
    "array.rows=8,48",
    "array.dataflow=ws,is",
    "dma.prefetch_kib=0,32",
    "input=1x32x32x3,1x3x32x32,1x64x64x3",
    "dtype=int8,bf16",
];

fn model(name: &str) -> Model {
    Model::find(name, Path::new(""), ReadOptions::default()).unwrap()
}

fn request(models: &[&str], profiles: &[&str], axes: &[&str]) -> Request {
    Request {
        models: models.iter().map(|name| model(name)).collect(),
        profiles: profiles.iter().map(|name| Profile::load(name).unwrap()).collect(),
        axes: axes.iter().map(|axis| axis.parse().unwrap()).collect(),
        ..Request::default()
    }
}

fn sweep(request: Request) -> Results {
    Sweep::new(request).unwrap().run(|_| ControlFlow::Continue(()))
}

fn figure(results: &Results, metric: Metric, row: usize) -> Option<f64> {
    results.measure(metric)?.value(row)
}

/// What `npusim run` does with a row's settings; `None` if it would refuse.
fn run(results: &Results, row: usize) -> Option<Summary> {
    let name = |column| results.setting(column).unwrap().level(row).to_string();
    let (mut model, mut options, mut set) = (model(&name(MODEL)), Options::default(), Vec::new());
    for setting in results.settings.iter().filter(|setting| setting.name != MODEL && setting.name != PROFILE) {
        let level = setting.level(row);
        match Target::of(&setting.name) {
            Target::Input => model.options.input_shapes.push(parse_input_shape(&level.to_string()).unwrap()),
            Target::Dim(dim) => model.options.dims.push((dim.into(), level.number().unwrap() as u64)),
            Target::Dtype => options.dtype = parse_dtype(&level.to_string()).ok(),
            Target::WeightDtype => options.weight_dtype = level.to_string().parse().ok(),
            Target::KvDtype => options.kv_dtype = level.to_string().parse().ok(),
            Target::PromptTokens => model.options.text.prompt_tokens = level.to_string().parse().ok(),
            Target::NewTokens => options.new_tokens = level.to_string().parse().ok(),
            Target::Batch => model.options.text.batch = level.to_string().parse().ok(),
            Target::Hardware => set.push((&setting.name, level.value())),
        }
    }
    let profile = Profile::load(&name(PROFILE)).unwrap().with(&set).ok()?;
    Some(simulate(&model.graph().ok()?, &profile, &options).ok()?.summary)
}

fn check_rows_equal_runs(results: &Results) {
    assert!(!results.is_empty());
    for row in 0..results.len() {
        let summary = run(results, row);
        assert_eq!(results.reason(row).is_none(), summary.as_ref().is_some_and(|summary| summary.fits));
        let summary = summary.as_ref();
        for (metric, expected) in [
            (Metric::LatencyMs, summary.map(|summary| summary.latency_ms)),
            (Metric::Fps, summary.map(|summary| summary.fps)),
            (Metric::ItcMs, summary.map(|summary| summary.itc_ms)),
            (Metric::PeakTops, summary.and_then(|summary| summary.peak_tops)),
            (Metric::Utilisation, summary.and_then(|summary| summary.utilisation)),
            (Metric::PeakActivationBytes, summary.map(|summary| summary.peak_activation_bytes as f64)),
            (Metric::EnergyMj, summary.and_then(|summary| summary.energy_mj)),
            (Metric::AreaMm2, summary.and_then(|summary| summary.area_mm2)),
        ] {
            assert_eq!(figure(results, metric, row), expected, "{metric:?} of row {row}");
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 32,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_row_equals_a_run_with_its_settings(
        profile in select(bundled_names().collect::<Vec<_>>()),
        mut axes in subsequence(AXES.to_vec(), 1..6).prop_shuffle(),
        seed: u64,
    ) {
        // An axis that this profile refuses, mostly for a key that it lacks or that is varied already, is left out.
        let mut taken: Vec<&str> = Vec::new();
        axes.retain(|&axis| {
            let is_taken = Sweep::new(request(&["resnet8"], &[profile], &[&taken[..], &[axis]].concat())).is_ok();
            taken.extend(is_taken.then_some(axis));
            is_taken
        });
        check_rows_equal_runs(&sweep(Request { samples: Some(6), seed, ..request(&["resnet8"], &[profile], &axes) }));
    }
}

#[test]
fn several_models_profiles_and_dimensions_equal_runs_too() {
    let axes = ["clock_mhz=100,200,300", "memory.sram.kib=64,512"];
    let results = sweep(request(&["resnet8", "autoencoder"], &["kdp720", "systolic"], &axes));
    assert_eq!(results.len(), 24);
    check_rows_equal_runs(&results);
    check_rows_equal_runs(&sweep(request(&["transformer-encoder"], &["systolic"], &["dim.sequence_length=8,24"])));
}

#[test]
fn the_front_is_each_models_unbeaten_feasible_rows() {
    let axes = ["array.rows=4:64:x2", "array.cols=4:64:x2", "memory.sram.kib=0,16,64,256"];
    let mut request = request(&["resnet8", "autoencoder"], &["systolic"], &axes);
    request.constraints = vec!["area_mm2<=3".parse().unwrap()];
    request.objectives = ["fps", "energy_mj", "max:utilisation"].map(|text| text.parse().unwrap()).into();
    let results = sweep(request);
    let at = |metric, row| figure(&results, metric, row).unwrap();
    let costs = |row| [-at(Metric::Fps, row), at(Metric::EnergyMj, row), -at(Metric::Utilisation, row)];
    let feasible = |row| figure(&results, Metric::AreaMm2, row).is_some_and(|area| area <= 3.0);
    let beats = |a, b| costs(a) != costs(b) && costs(a).iter().zip(costs(b)).all(|(a, b)| *a <= b);
    for row in 0..results.len() {
        let mut rivals = (row % 2..results.len()).step_by(2).filter(|&rival| feasible(rival));
        assert_eq!(results.reason(row).is_none(), feasible(row));
        assert_eq!(results.pareto[row], feasible(row) && !rivals.any(|rival| beats(rival, row)), "row {row}");
    }
    assert!(results.front().count() > 4);
}

#[test]
fn a_stopped_sweep_has_the_first_rows_and_their_front() {
    let request = request(&["resnet8"], &["systolic"], &["clock_mhz=1:100000:1"]);
    let stop_soon = |rows| if rows < 10 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) };
    let results = Sweep::new(request).unwrap().run(stop_soon);
    assert!((10..100_000).contains(&results.len()));
    // Each faster clock gives a shorter frame, so every row is on the front.
    assert_eq!(results.front().count(), results.len());
    assert!((0..results.len()).all(|row| results.settings[0].level(row).number() == Some(row as f64 + 1.0)));
}

#[test]
fn mistakes_are_refused_before_any_work() {
    for (axes, message) in [
        (&["clock_mz=1,2"][..], "did you mean `clock_mhz`"),
        (&["clock_mhz=0,100"], "at least"),
        (&["clock_mhz=100,fast"], "a number"),
        (&["array.rows=1:4:0.5"], "a whole number"),
        (&["array.dataflow=os,xs"], "unknown name `xs`"),
        (&["dma.*.gb_per_s=1,2", "dma.rdma.gb_per_s=3"], "varied twice"),
        (&["dim.width=1,2"], "no symbolic dimension 'width'"),
        (&["clock_mhz=1:10000:1", "memory.sram.kib=1:10000:1"], "limit"),
    ] {
        let error = Sweep::new(request(&["resnet8"], &["systolic"], axes)).unwrap_err().to_string();
        assert!(error.contains(message), "{axes:?}: {error}");
    }
    let mut request = request(&["resnet8"], &["kdp720"], &[]);
    request.objectives = vec!["energy_mj".parse().unwrap()];
    assert!(Sweep::new(request).unwrap_err().to_string().contains("coefficients"));
}

#[test]
fn energy_and_area_are_the_sums_of_their_parts() {
    // 64 x 96 times 96 x 40 on 32 x 32, output-stationary: inputs are read twice, and so are weights.
    let graph = small_graph("[1, 96, 8, 8]", &["op = 'conv', channels = 40, kernel = 1"]);
    let profile = Profile::load("systolic").unwrap().with(&[("memory.sram.kib", 256.into())]).unwrap();
    let summary = simulate(&graph, &profile, &Options::default()).unwrap().summary;
    let external_bytes = (summary.read_bytes + summary.write_bytes + summary.weight_bytes) as f64;
    let sram_bytes = f64::from(2 * 64 * 96 + 2 * 96 * 40 + 64 * 40) + external_bytes;
    let pj = f64::from(64 * 96 * 40) * 0.3 + sram_bytes * 6.25 + external_bytes * 244.0;
    assert!((summary.energy_mj.unwrap() * 1e9 / pj - 1.0).abs() < 1e-12);
    // 1,024 units of 419 µm², and 256 + 64 KiB at 9.6 µm² a byte.
    assert!((summary.area_mm2.unwrap() - 3.574_784).abs() < 1e-9);

    let real_chip = simulate(&graph, &Profile::load("kdp720").unwrap(), &Options::default()).unwrap().summary;
    assert_eq!((real_chip.energy_mj, real_chip.area_mm2), (None, None));
}
