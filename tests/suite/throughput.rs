//! Batches, frames in flight, several cores, and models that share a chip.

use npusim_hw::{Profile, bundled_names};
use npusim_ir::Graph;
use npusim_ir::read::ReadOptions;
use npusim_load::Model;
use npusim_sim::share::{Policy, Sharing, Tenant, share};
use npusim_sim::{Limit, Options, Summary};
use npusim_tests::{assert_within, bundled_model, changed, checked, small_graph};

fn chip(name: &str, settings: &str) -> Profile {
    changed(&Profile::load(name).unwrap(), settings).unwrap()
}

fn run(graph: &Graph, name: &str, settings: &str) -> Summary {
    checked(graph, &chip(name, settings), &Options::default()).summary
}

#[test]
fn a_batch_costs_no_more_than_its_items_in_turn() {
    let layers =
        ["op = 'conv', channels = 48, kernel = 3", "op = 'depthwise', kernel = 3", "op = 'conv', channels = 8"];
    let [one, sixteen] = [1, 16].map(|items| small_graph(&format!("[{items}, 8, 48, 48]"), &layers));
    for name in bundled_names() {
        let (one, all) = (run(&one, name, ""), run(&sixteen, name, ""));
        assert!(!one.fits || all.fits && all.latency_ms <= 16.02 * one.latency_ms, "{name}");
        assert_within(all.inferences_per_s(), 16.0 * all.fps, 1e-12);
        assert_eq!((one.batch, all.batch), (1, 16));
    }
}

#[test]
fn a_batch_is_followed_through_the_reshapes_of_real_networks() {
    for (name, shape) in [
        ("yolov8n", [4, 3, 640, 640]),
        ("../cases/vit_b_16.toml", [4, 3, 224, 224]),
        ("../cases/ssd_mobilenet_v1_c2.toml", [6, 3, 300, 300]),
    ] {
        let options = ReadOptions { input_shapes: vec![(None, shape.into())], ..ReadOptions::default() };
        let (items, item) = Model::find(name, "".as_ref(), options).unwrap().graph().unwrap().one_item().expect(name);
        assert_eq!((items, item.macs()), (shape[0], bundled_model(name).macs()));
    }
}

#[test]
fn an_axis_whose_entries_mix_is_no_batch() {
    for (shape, layer, items) in [
        ("[4, 9]", "op = 'dense', features = 3", Some(4)),
        ("[4, 9]", "op = 'softmax', axis = 1", Some(4)),
        ("[4, 9]", "op = 'softmax', axis = 0", None),
        ("[4, 9]", "op = 'reduce_sum', axes = [0]", None),
        ("[4, 5, 9]", "op = 'lstm', hidden = 3", Some(4)),
        ("[4, 1, 9]", "op = 'transpose', order = [1, 0, 2] }, { op = 'lstm', hidden = 3, sequences = true", None),
    ] {
        assert_eq!(small_graph(shape, &[layer]).one_item().map(|batch| batch.0), items, "{layer}");
    }
}

#[test]
fn frames_in_flight_overlap_the_host_and_the_array() {
    let graph = bundled_model("mobilenet-v2");
    let with = |frames: u64, extra_ms: f64| {
        run(&graph, "kdp720", &format!("compiler.frames_in_flight={frames} host.extra_ms={extra_ms}"))
    };
    let alone = with(1, 5.0);
    assert_within(alone.inferences_per_s(), alone.fps, 1e-12);
    let behind_host = with(2, 5.0);
    assert_eq!((behind_host.throughput.limit, behind_host.latency_ms), (Limit::Host, alone.latency_ms));
    assert_within(behind_host.inferences_per_s(), 1e3 / (5.0 + alone.time.host_ms), 1e-9);
    assert!(with(2, 1.0).inferences_per_s() >= 1e3 / alone.itc_ms * 0.999);
}

#[test]
fn cores_take_a_frame_each_until_a_link_limits_them() {
    // So small that sharing it gains a core little.
    let graph = small_graph("[1, 32, 4, 8]", &["op = 'conv', channels = 32, kernel = 3"; 4]);
    let with = |settings: &str| run(&graph, "systolic", &format!("memory.sram.kib=4096 {settings}"));
    let (single, each) = (with("dma.*.gb_per_s=1e6"), "array.count=4 compiler.frames_in_flight=4");
    let ample = with(&format!("{each} dma.*.gb_per_s=1e6"));
    assert_eq!(ample.throughput.arrangement.teams, 4);
    assert_within(ample.inferences_per_s(), 4.0 * single.fps, 0.001);
    // A kilobyte comes in and one goes out, at 0.1 GB/s.
    let starved = with(&format!("{each} dma.bus.gb_per_s=0.1"));
    assert!(matches!(starved.throughput.limit, Limit::Link(_)));
    assert_within(starved.inferences_per_s(), 1e8 / 2048.0, 1e-9);
    assert_eq!(with("array.count=4 array.count_per_frame=1 dma.*.gb_per_s=1e6").latency_ms, single.latency_ms);
}

#[test]
fn more_frames_in_flight_are_never_slower() {
    let graph = bundled_model("mobilenet-vww");
    for (name, cores) in
        [("kdp720", "array.count=6"), ("stm32n6", "array.count=2"), ("ethos-u55-128", ""), ("stm32h747", "")]
    {
        let rate =
            |frames| run(&graph, name, &format!("{cores} compiler.frames_in_flight={frames}")).inferences_per_s();
        let rates: Vec<f64> = (1..=8).map(rate).collect();
        assert!(rates.windows(2).all(|pair| pair[1] >= pair[0] * 0.998), "{name}: {rates:?}");
    }
}

fn shared(models: [&Graph; 2], fps: [f64; 2], name: &str, settings: &str) -> Sharing {
    let options = &Options::default();
    share(&[0, 1].map(|at| Tenant { graph: models[at], options, fps: fps[at] }), &chip(name, settings))
        .unwrap()
        .remove(0)
}

/// The longest time from arrival to end, when frames are served in order for a second.
fn worst_in_a_queue(frame_ms: [f64; 2], fps: [f64; 2]) -> f64 {
    let arrivals = |at: usize| (0..fps[at] as u32).map(move |frame| (f64::from(frame) * 1e3 / fps[at], frame_ms[at]));
    let mut frames: Vec<(f64, f64)> = arrivals(0).chain(arrivals(1)).collect();
    frames.sort_by(|a, b| a.0.total_cmp(&b.0));
    let serve = |(free_ms, worst_ms): (f64, f64), (arrival_ms, ms): (f64, f64)| {
        let end_ms = free_ms.max(arrival_ms) + ms;
        (end_ms, worst_ms.max(end_ms - arrival_ms))
    };
    frames.into_iter().fold((0.0, 0.0), serve).1
}

#[test]
fn models_in_turns_wait_as_a_queue_does() {
    let (small, large) = (bundled_model("mobilenet-v2"), bundled_model("resnet50"));
    let frame_ms = [&small, &large].map(|graph| run(graph, "kdp720", "").latency_ms);
    let most_fps = (1e3 - 200.0 * frame_ms[0]) / frame_ms[1];
    let (holding, overloaded) = ([200.0, most_fps.floor()], [200.0, most_fps.ceil()]);
    let sharing = shared([&small, &large], holding, "kdp720", "");
    assert_within(sharing.streams[0].worst_ms.unwrap(), worst_in_a_queue(frame_ms, holding), 1e-9);
    assert!(!shared([&small, &large], overloaded, "kdp720", "").holds());

    // With cores of its own, the small model no longer waits for the large one.
    let apart = shared([&small, &large], [100.0, 5.0], "kdp720", "array.count=2");
    assert!(apart.policy == Policy::Apart && apart.streams[0].worst_ms.unwrap() < frame_ms[1]);
}

#[test]
fn models_that_share_a_chip_share_its_room_for_weights() {
    // Each has 4 MiB of weights, and the chip keeps 7.
    let graph = small_graph("[1, 2048]", &["op = 'dense', features = 2048"]);
    let alone_ms = run(&graph, "edge-tpu", "").latency_ms;
    assert!(shared([&graph, &graph], [1.0; 2], "edge-tpu", "").streams[0].frame_ms > 1.5 * alone_ms);
    let crowded = shared([&graph, &graph], [0.1; 2], "stm32u575", "memory.flash.kib=6000");
    assert!(run(&graph, "stm32u575", "memory.flash.kib=6000").fits && crowded.obstacle.unwrap().contains("flash"));
}
