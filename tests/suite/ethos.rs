//! The Ethos-U profiles, against the schedules and per-layer tables of Vela 5.2.0.

use npusim_hw::Profile;
use npusim_sim::{Options, Outcome};
use npusim_tests::{assert_within, bundled_model, changed, checked, small_graph};
use npusim_timing::CostModel;

const DEPTHWISE: &str = "op = 'depthwise', kernel = 3";

fn ethos(core: &str, settings: &str) -> Profile {
    changed(&Profile::load(&format!("ethos-{core}")).unwrap(), settings).unwrap()
}

/// Runs a layer between two others, so that its maps are in the engine's own layout. It is the second command.
fn inner_layer(profile: &Profile, [channels, side]: [u64; 2], layer: &str) -> Outcome {
    let nodes = [&format!("op = 'conv', channels = {channels}, name = 'x'"), layer, "op = 'conv', channels = 16"];
    checked(&small_graph(&format!("[1, 16, {side}, {side}]"), &nodes), profile, &Options::default())
}

#[test]
fn layers_take_velas_blocks_and_cycles() {
    for (core, input, layer, block, cycles) in [
        // Bound by arithmetic.
        ("u55-128", [16, 112], DEPTHWISE, [7, 12, 16], 151_684),
        ("u55-128", [128, 28], "op = 'conv', channels = 128", [3, 14, 48], 101_844),
        ("u55-128", [16, 96], "op = 'conv', channels = 16, kernel = 7", [8, 8, 16], 960_906),
        ("u65-512", [256, 14], DEPTHWISE, [14, 14, 16], 10_256),
        // By the rate of results.
        ("u55-128", [16, 112], "op = 'conv', channels = 32", [4, 16, 32], 201_664),
        ("u55-32", [32, 112], "op = 'conv', channels = 32", [2, 16, 32], 804_160),
        // By the SRAM's port.
        ("u55-128", [64, 56], "op = 'depthwise', kernel = 3, stride = 2", [6, 10, 16], 41_882),
        ("u65-512", [128, 28], "op = 'conv', channels = 128", [2, 28, 64], 31_752),
    ] {
        let profile = ethos(core, "memory.sram.kib=4096");
        let outcome = inner_layer(&profile, input, layer);
        let command = &outcome.program.commands[1];
        let walk = CostModel::new(profile.chip()).appetite(command.way, &command.works[0]).walk.unwrap();
        assert_eq!(walk.size, block, "{layer} on {core}");
        assert_within(outcome.commands[1].mac_cycles as f64, f64::from(cycles), 0.04);
    }
}

#[test]
fn sums_and_products_have_rates_of_their_own() {
    for (op, core, per_value) in [("add", "u55-32", 6.0), ("add", "u55-256", 0.75), ("mul", "u55-128", 0.75)] {
        let outcome = inner_layer(&ethos(core, ""), [32, 32], &format!("op = '{op}', in = ['x', 'x']"));
        assert_eq!(outcome.commands[1].mac_cycles as f64, per_value * 32.0 * 32.0 * 32.0, "{op} on {core}");
    }
}

#[test]
fn an_image_in_dram_is_gathered_in_short_runs() {
    let stem = small_graph("[1, 3, 224, 224]", &["op = 'conv', channels = 16, kernel = 3, stride = 2", DEPTHWISE]);
    let outcome = checked(&stem, &ethos("u65-512", "memory.sram.kib=2048"), &Options::default());
    // 98 blocks of 18 x 34 positions, whose 3 bytes come in runs of 8, each a burst of 128.
    assert_eq!(outcome.commands[0].read_bytes, 98 * 18 * 34 * 3 * 16);
    assert_within(outcome.commands[0].runtime_ms * 1e6, 771_874.0, 0.01);
}

#[test]
fn mobilenet_is_chained_to_fit_a_small_sram() {
    let model = bundled_model("mobilenet-v2");
    let [ample, small] = ["", "memory.sram.kib=512"]
        .map(|settings| checked(&model, &ethos("u55-128", settings), &Options::default()).summary);
    assert_within(ample.sram_used_bytes as f64, 1474.2 * 1024.0, 0.01);
    assert!(small.fits && small.sram_used_bytes <= 512 * 1024 && small.read_bytes == 0);
    // Vela's model is TensorFlow's, which begins with a conversion of 0.3 ms.
    assert_within(ample.itc_ms + 0.3, 15.721, 0.05);
    assert_within(small.itc_ms + 0.3, 15.894, 0.05);
}

#[test]
fn a_map_of_four_channels_is_read_at_the_pace_of_the_dram() {
    let layers =
        ["op = 'conv', channels = 4", "op = 'relu'", "op = 'conv', channels = 4, kernel = 3", "op = 'relu'", DEPTHWISE];
    for (gb_per_s, cycles) in [(3.75, 14_356.0), (1.0, 53_003.0)] {
        let profile = ethos("u65-512", &format!("dma.bus.gb_per_s={gb_per_s}"));
        let outcome = checked(&small_graph("[1, 16, 32, 32]", &layers), &profile, &Options::default());
        assert_eq!(outcome.commands[1].read_bytes, 0);
        assert_within(outcome.commands[1].runtime_ms * 1e6, cycles, 0.08);
    }
}

#[test]
fn an_output_with_a_part_of_a_block_of_channels_leaves_in_short_runs() {
    let head = small_graph("[1, 16, 32, 32]", &[DEPTHWISE, "op = 'conv', channels = 21"]);
    let outcome = checked(&head, &ethos("u65-512", ""), &Options::default());
    // Each run of 24 bytes takes a burst of 128.
    assert_eq!(outcome.summary.write_bytes, 32 * 32 * 21 * 128 / 24);
}
