//! Sweeps against single runs, and their fronts against comparing every pair.

use std::ops::ControlFlow;
use std::path::Path;

use npusim_hw::{Profile, bundled_names};
use npusim_ir::read::ReadOptions;
use npusim_ir::read::arguments::{parse_dtype, parse_input_shape};
use npusim_load::Model;
use npusim_sim::{Options, Summary, simulate};
use npusim_sweep::{MODEL, Metric, PROFILE, Request, Results, Sweep, Target};
use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::test_runner::RngSeed;

/// Rates, structure and workload, with values that some profiles or models cannot take.
const AXES: [&str; 17] = [
    "compiler.frames_in_flight=1,2,5",
    "array.count=1,4",
    "process.node_nm=7,40",
    "process.supply_v=0.7,1",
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
    "input=1x32x32x3,1x3x32x32,1x64x64x3,6x32x32x3",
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
            (Metric::EnergyMj, summary.and_then(Summary::energy_mj)),
            (Metric::AreaMm2, summary.and_then(Summary::area_mm2)),
            (Metric::PowerW, summary.and_then(Summary::power_w)),
            (Metric::InferencesPerS, summary.map(Summary::inferences_per_s)),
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
    request.constraints = vec!["area_mm2<=6".parse().unwrap()];
    request.objectives = ["fps", "energy_mj", "max:utilisation"].map(|text| text.parse().unwrap()).into();
    let results = sweep(request);
    let at = |metric, row| figure(&results, metric, row).unwrap();
    let costs = |row| [-at(Metric::Fps, row), at(Metric::EnergyMj, row), -at(Metric::Utilisation, row)];
    let feasible = |row| figure(&results, Metric::AreaMm2, row).is_some_and(|area| area <= 6.0);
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
    let request = request(&["resnet8"], &["stm32f401"], &["clock_mhz=1:100000:1"]);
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
    let mut request = request(&["resnet8"], &["stm32f401"], &[]);
    request.objectives = vec!["energy_mj".parse().unwrap()];
    assert!(Sweep::new(request).unwrap_err().to_string().contains("coefficients"));
}

fn linked(axes: &[&str], links: &[&str], conditions: &[&str]) -> Request {
    Request {
        links: links.iter().map(|link| link.parse().unwrap()).collect(),
        constraints: conditions.iter().map(|condition| condition.parse().unwrap()).collect(),
        ..request(&["resnet8"], &["systolic"], axes)
    }
}

fn column(results: &Results, name: &str) -> Vec<String> {
    (0..results.len()).map(|row| results.setting(name).unwrap().level(row).to_string()).collect()
}

#[test]
fn linked_keys_follow_varied_fixed_and_other_linked_ones() {
    // The SRAM follows a rate, so designs that differ in the clock cannot share a program.
    let links = [
        "dma.*.gb_per_s=memory.sram.kib/100",
        "memory.sram.kib=clock_mhz/array.rows",
        "array.cols=memory.weights.kib*4/array.rows",
    ];
    let results = sweep(linked(&["array.rows=8,16", "clock_mhz=160,800"], &links, &[]));
    assert_eq!(column(&results, "memory.sram.kib"), ["20", "100", "10", "50"]);
    assert_eq!(column(&results, "dma.*.gb_per_s"), ["0.2", "1", "0.1", "0.5"]);
    assert_eq!(column(&results, "array.cols"), ["32", "32", "16", "16"]);
    check_rows_equal_runs(&results);

    // A rate that is out of range spoils its own row, and no other of its group.
    let results = sweep(linked(&["clock_mhz=100,300"], &["dma.rdma.gb_per_s=clock_mhz/100-2"], &[]));
    assert!(results.reason(0).unwrap().contains("out of range"));
    check_rows_equal_runs(&results);

    let mut request = linked(&["array.rows=4,12"], &["dim.sequence_length=2*array.rows"], &[]);
    request.models = vec![model("transformer-encoder")];
    check_rows_equal_runs(&sweep(request));
}

#[test]
fn a_condition_on_settings_is_applied_before_simulating() {
    let axes = ["array.rows=0,8,16", "array.dataflow=os,ws"];
    let conditions = ["array.rows>0 and (array.dataflow=='ws' or array.cols<32)", "fps*area_mm2>1"];
    let results =
        sweep(linked(&axes, &["array.cols=256/array.rows"], &["array.rows!=0", conditions[0], conditions[1]]));
    let simulated: Vec<bool> = (0..6).map(|row| figure(&results, Metric::Fps, row).is_some()).collect();
    assert_eq!(simulated, [false, false, false, true, true, true]);
    assert_eq!([results.reason(0), results.reason(3)], [Some("misses array.rows!=0"), None]);

    // A sample is drawn from the designs that meet it, in a grid that can be listed and in one that cannot.
    for clocks in ["clock_mhz=1,2", "clock_mhz=1:9999:1"] {
        let axes = ["array.rows=1:99:1", "array.cols=1:99:1", clocks];
        let results = sweep(Request { samples: Some(9), ..linked(&axes, &[], &["array.rows==array.cols"]) });
        assert_eq!((results.len(), column(&results, "array.rows")), (9, column(&results, "array.cols")));
    }
}

#[test]
fn shards_of_a_grid_or_a_sample_join_up_to_it() {
    for (clocks, samples, expected) in
        [("1:10:1", None, 10), ("1:10:1", Some(7), 7), ("1:10:1", Some(99), 10), ("1:99999:1", Some(9), 9)]
    {
        let clocks = |shard: Option<String>| {
            let (shard, axis) = (shard.map(|shard| shard.parse().unwrap()), format!("clock_mhz={clocks}"));
            column(&sweep(Request { samples, shard, seed: 5, ..linked(&[&axis], &[], &[]) }), "clock_mhz")
        };
        let whole = clocks(None);
        assert!(whole.len() == expected && whole.is_sorted_by(|a, b| a.parse::<u32>().unwrap() < b.parse().unwrap()));
        for count in [3, 12] {
            assert_eq!(Vec::from_iter((1..=count).flat_map(|number| clocks(Some(format!("{number}/{count}"))))), whole);
        }
    }
}

#[test]
fn conditions_that_hardly_any_design_meets_still_get_their_sample_and_search() {
    let axes = ["array.rows=1:256:1", "array.cols=1:256:1", "clock_mhz=100:2000:1", "memory.sram.kib=1:4096:1"];
    let tight = linked(&axes, &[], &["array.rows*array.cols==1024", "memory.sram.kib==512"]);
    for request in [Request { samples: Some(80), ..tight.clone() }, Request { search: Some(80), ..tight }] {
        let results = sweep(request);
        assert!(results.len() == 80 && (0..80).all(|row| results.reason(row).is_none()));
        assert!(
            column(&results, "array.rows").contains(&"32".into())
                && column(&results, "array.rows").contains(&"16".into())
        );
    }
}

#[test]
fn a_bad_link_or_condition_is_refused_with_its_place() {
    for (links, conditions, message) in [
        (
            &["array.cols=64/(array.rows-8)"][..],
            &[][..],
            "division by zero at array.rows=8\n    64/(array.rows-8)\n       ^^^^^^^^^^^^^^",
        ),
        (&["array.cols=array.rows-4"], &["fps/array.cols>1"], "--where: division by zero at array.rows=4"),
        (
            &["array.cols=clock_mhz", "clock_mhz=1+array.cols"],
            &[],
            "array.cols -> clock_mhz -> array.cols\n    1+array.cols\n      ^",
        ),
        (&["clock_mhz=2*clock_mhz"], &[], "circle"),
        (&["array.cols=2*array.row"], &[], "did you mean `array.rows`?\n    2*array.row\n      ^^^^^^^^^"),
        (&["array.cols=fps"], &[], "not known until"),
        (&["array.rows=3"], &[], "both varied and linked"),
        (&["array.dataflow=1"], &[], "array.dataflow"),
        (&[], &["array.dataflow>1"], "is no number"),
    ] {
        let error = Sweep::new(linked(&["array.rows=4,8"], links, conditions)).unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
}

#[test]
fn a_key_that_changes_nothing_is_named() {
    let axes =
        ["memory.dram.kib=100000,200000", "memory.sram.kib=4096,8192", "clock_mhz=1:20:1", "process.node_nm=7,16"];
    let idle = |samples| sweep(Request { samples, ..request(&["resnet8"], &["systolic"], &axes) }).idle;
    assert_eq!(
        idle(None),
        [
            "`memory.dram.kib` changed nothing between designs that differ in it alone.",
            "`memory.sram.kib` changed no time between designs that differ in it alone."
        ]
    );
    assert!(matches!(&idle(Some(3))[..], [dram, _] if dram.starts_with("`memory.dram.kib` changed nothing")));
}

#[test]
fn a_search_of_a_fiftieth_matches_nine_tenths_of_the_front() {
    let axes = ["array.rows=8:64:8", "array.cols=8:64:8", "clock_mhz=100:1500:100", "dma.*.gb_per_s=0.5:8:0.5"];
    let mut all = linked(&axes, &[], &["fps>=4000", "array.rows<=2*array.cols"]);
    all.objectives = ["fps", "area_mm2"].map(|text| text.parse().unwrap()).into();
    let found = sweep(Request { search: Some(8 * 8 * 15 * 16 / 50), ..all.clone() });
    assert_eq!(found.len(), 307);
    assert!((0..found.len()).all(|row| figure(&found, Metric::Fps, row).is_some()));
    let front = |it: &Results| {
        Vec::from_iter(
            it.front().map(|row| [Metric::LatencyMs, Metric::AreaMm2].map(|of| figure(it, of, row).unwrap())),
        )
    };
    let (truth, found) = (front(&sweep(all)), front(&found));
    let matched =
        truth.iter().filter(|best| found.iter().any(|own| own[0] <= 1.03 * best[0] && own[1] <= 1.03 * best[1]));
    assert!(truth.len() > 30 && matched.count() * 10 >= truth.len() * 9);
}

#[test]
fn a_search_has_true_rows_and_lists_a_space_within_its_budget() {
    let axes = [
        "array.rows=1:999:1",
        "memory.sram.kib=0:999:1",
        "clock_mhz=1:999:1",
        "dma.*.gb_per_s=1:999:1",
        "dtype=int8,fp16",
    ];
    let results =
        sweep(Request { search: Some(20), ..request(&["resnet8", "autoencoder"], &["systolic", "nvdla"], &axes) });
    assert_eq!(results.len(), 40);
    check_rows_equal_runs(&results);
    let few = sweep(Request { search: Some(20), ..linked(&["array.rows=1:99:1"], &[], &["array.rows%10==0"]) });
    assert_eq!((few.len(), few.searched), (9, None));
}
