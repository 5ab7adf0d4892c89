//! Each stage of a simulation, and a sweep's cost for one point. `regress.py` compares these with a baseline.

use std::hint::black_box;
use std::ops::ControlFlow;
use std::path::Path;
use std::time::Duration;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use npusim_hw::Profile;
use npusim_ir::read::ReadOptions;
use npusim_load::Model;
use npusim_scheduler::schedule;
use npusim_sim::Options;
use npusim_sweep::{Request, Sweep};
use npusim_timing::play;

/// Names a model file of any format, whose import is then measured too.
const OWN_MODEL: &str = "NPUSIM_BENCH_MODEL";
/// A model and a profile for each kind of engine and memory planner.
const CASES: [(&str, &str); 5] = [
    ("mobilenet-v2", "kdp720"),
    ("yolov8n", "systolic"),
    ("mobilenet-v2", "stm32n6"),
    ("mobilenet-vww", "stm32h747"),
    ("resnet50", "amd-stx"),
];

fn model(name: &str) -> Model {
    Model::find(name, Path::new(""), ReadOptions::default()).unwrap()
}

fn import(criterion: &mut Criterion) {
    let own = std::env::var(OWN_MODEL).ok();
    for name in ["mobilenet-v2", "yolov8n"].into_iter().chain(own.as_deref()) {
        let (model, file) = (model(name), Path::new(name).file_name().unwrap().display());
        criterion.bench_function(&format!("import/{file}"), |bencher| bencher.iter(|| model.graph().unwrap()));
    }
    criterion.bench_function("import/kdp720", |bencher| bencher.iter(|| Profile::load("kdp720").unwrap()));
}

fn schedule_and_timing(criterion: &mut Criterion) {
    for (name, chip) in CASES {
        let (graph, profile) = (model(name).graph().unwrap(), Profile::load(chip).unwrap());
        let planning = profile.rates().planning();
        let compile = || schedule(&graph, profile.chip(), &planning, &Options::default()).unwrap();
        criterion.bench_function(&format!("schedule/{name} on {chip}"), |bencher| bencher.iter(compile));
        let (program, rates) = (compile(), profile.rates());
        criterion.bench_function(&format!("timing/{name} on {chip}"), |bencher| {
            bencher.iter(|| play(black_box(&program), black_box(&rates)));
        });
    }
}

/// On one thread, with the front found and nothing written.
fn sweep(criterion: &mut Criterion) {
    let one_thread = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
    let mut group = criterion.benchmark_group("sweep");
    for (name, axes) in [
        ("rates only", ["clock_mhz=200:1190:10", "dma.rdma.gb_per_s=1:10:1", "dma.getw.gb_per_s=1:10:1"]),
        ("rescheduled", ["memory.sram.kib=256:2048:128", "array.rows=16:128:x2", "array.cols=8:64:x2"]),
    ] {
        let request = Request {
            models: vec![model("mobilenet-v2")],
            profiles: vec![Profile::load("kdp720").unwrap()],
            axes: axes.map(|axis| axis.parse().unwrap()).into(),
            ..Request::default()
        };
        let plan = || Sweep::new(request.clone()).unwrap();
        group.throughput(Throughput::Elements(plan().rows() as u64));
        group.bench_function(name, |bencher| {
            bencher.iter(|| one_thread.install(|| plan().run(|_| ControlFlow::Continue(()))));
        });
    }
    group.finish();
}

criterion_group! {
    name = stages;
    config = Criterion::default().sample_size(20).warm_up_time(Duration::from_secs(1)).measurement_time(Duration::from_secs(2));
    targets = import, schedule_and_timing, sweep
}
criterion_main!(stages);
