//! The Kneron profiles against figures from Kneron's own reports.

use npusim_hw::Profile;
use npusim_sim::{CommandOutcome, Options, Outcome};
use npusim_tests::{assert_within, bundled_model, checked, graph, small_graph};

fn run(model: &str, profile: &str) -> Outcome {
    checked(&bundled_model(model), &Profile::load(profile).unwrap(), &Options::default())
}

/// Toolchain v0.25.1.
#[test]
fn mobilenet_v2_on_the_kdp720() {
    let Outcome { summary, commands, .. } = run("mobilenet-v2", "kdp720");
    assert_eq!(commands.len(), 84);
    assert_eq!((summary.read_bytes, summary.write_bytes), (702_464, 517_760));
    assert_within(summary.itc_ms, 1.48943, 0.02);
    assert_within(summary.mac_cycles as f64, 811_923.0, 0.02);

    // Position, operators, weight bytes, bytes read, bytes written, layout written.
    let rows = [
        (0, "Conv+Clip", 1024, 200_704, 0, "1W16C8B"),
        (3, "Conv+Clip", 6144, 0, 0, "1W16C8B"),
        (4, "Conv+Clip", 6144, 0, 301_056, "1W16C8B"),
        (5, "Conv", 4608, 301_056, 0, "1W16C8B"),
        (6, "Rescale", 1024, 0, 200_704, "1W16C8B_INTLV"),
        (9, "Conv", 6912, 200_704, 0, "1W16C8B_INTLV"),
        (10, "Add", 512, 0, 0, "1W16C8B"),
        (83, "Gemm", 1_440_000, 0, 16_000, "1W16C8B"),
    ];
    for (position, op, weights, read, written, layout) in rows {
        let ours = &commands[position];
        let ours = (&*ours.op, ours.weight_bytes, ours.read_bytes, ours.write_bytes, &*ours.out_layout);
        assert_eq!(ours, (op, weights, read, written, layout), "command {position}");
    }
    let tiled: Vec<usize> = (0..84).filter(|&position| commands[position].tiles == 2).collect();
    assert_eq!(tiled, [3, 4]);
}

/// Toolchain v0.29.0, whose report also splits one batch norm in two.
#[test]
fn iresnet18_on_the_kdp520_has_the_reported_fusion_groups() {
    let Outcome { summary, commands, .. } = run("iresnet18", "kdp520");
    assert_within(summary.itc_ms, 73.7554, 0.05);
    let count = |op: &str| commands.iter().filter(|command| command.op == op).count();
    let groups = [
        ("Conv+PRelu", 9),
        ("Conv", 8),
        ("Conv+Rescale", 4),
        ("Add", 7),
        ("Add+BatchNormalization", 1),
        ("Rescale", 7),
        ("BatchNormalization", 9),
        ("Gemm", 1),
    ];
    assert_eq!(groups.map(|(op, _)| (op, count(op))), groups);
    assert_eq!(commands.len() - count("Reformat"), 46);
}

/// A compiled command stream, of a build with two classes where ours has 1,000.
#[test]
fn resnet50_on_the_kdp520_moves_the_bytes_of_the_real_command_stream() {
    let Outcome { summary, commands, .. } = run("resnet50", "kdp520");
    let classifier = &commands[commands.len() - 1];
    assert_eq!(classifier.weight_bytes, 1000 * (2048 + 16));
    assert_within((summary.weight_bytes - classifier.weight_bytes) as f64, 29.28e6, 0.15);
    assert_within(summary.read_bytes as f64, 17.63e6, 0.15);
    assert_within(summary.write_bytes as f64, 12.70e6, 0.15);
}

/// From a report on YOLOv8n by toolchain v0.32.1.
#[test]
fn single_layers_on_the_kdp530() {
    let cases = [
        ("[1, 64, 40, 40]", "channels = 64, kernel = 3", 118_656.0, 38_656),
        ("[1, 128, 40, 40]", "channels = 256, kernel = 3, stride = 2", 233_856.0, 302_080),
        ("[1, 256, 20, 20]", "channels = 256, kernel = 1", 51_284.0, 68_608),
    ];
    for (shape, layer, cycles, weight_bytes) in cases {
        let conv = single(shape, &format!("op = 'conv', {layer}"), "kdp530");
        assert_within(conv.mac_cycles as f64, cycles, 0.02);
        assert_eq!(conv.weight_bytes, weight_bytes);
    }
}

#[test]
fn a_broken_limit_is_the_reason_for_the_host() {
    let cases = [
        (
            "kdp720",
            "op = 'conv', channels = 8, kernel = 8, stride = 8",
            "stride 8x8; the accelerator takes at most 4x16",
        ),
        ("kdp520", "op = 'conv', channels = 8, kernel = 13", "window 13x13; the accelerator takes at most 12x12"),
        ("kdp520", "op = 'global_average_pool'", "1024 input positions; the accelerator takes at most 256"),
        ("kdp520", "op = 'sigmoid'", "the accelerator has no Sigmoid"),
        ("kdp720", "op = 'clip'", "the accelerator clips only from a minimum of 0"),
    ];
    for (profile, node, reason) in cases {
        let summary = run_one("[1, 8, 32, 32]", node, profile).summary;
        assert_eq!(summary.host_nodes[0].reason, reason);
        assert!(summary.itc_ms == 0.0 && summary.latency_ms > 0.0);
    }
}

#[test]
fn scaling_by_a_constant_is_a_batch_norm() {
    let model = |shape: &str| {
        let constants = format!("constants = [{{ name = 'factor', shape = {shape} }}]");
        graph(&format!(
            "inputs = [{{ shape = [1, 8, 4, 4] }}]\n{constants}\nnodes = [{{ op = 'div', in = ['input', 'factor'] }}]"
        ))
    };
    let kdp720 = Profile::load("kdp720").unwrap();
    let host_nodes = |shape| checked(&model(shape), &kdp720, &Options::default()).summary.host_nodes.len();
    assert_eq!(["[1]", "[8, 1, 1]", "[8, 4, 4]"].map(host_nodes), [0, 0, 1]);
}

fn run_one(shape: &str, node: &str, profile: &str) -> Outcome {
    let graph = small_graph(shape, &[node]);
    checked(&graph, &Profile::load(profile).unwrap(), &Options::default())
}

fn single(shape: &str, node: &str, profile: &str) -> CommandOutcome {
    run_one(shape, node, profile).commands.remove(0)
}
