//! Files that users stored with a release must open in every later one. Add to these; never edit them.

use npusim_hw::Profile;
use npusim_sim::Options;
use npusim_tests::{assert_within, bundled_model, changed, checked, graph};

use crate::toy::{CONV_3X3, run, toy};

/// Each with the time in which commit 82eaad8 ran MobileNetV2 on it. Estimates may be corrected, but not lose a mechanism.
#[test]
fn profiles_of_format_1_open_and_run() {
    let profiles = [
        (include_str!("stored/amd-stx.format-1.toml"), 1800.0, 3.042),
        (include_str!("stored/kdp720.format-1.toml"), 700.0, 1.488),
        (include_str!("stored/stm32n6.format-1.toml"), 1000.0, 18.89),
        (include_str!("stored/stm32u575.format-1.toml"), 160.0, 16518.5),
        (include_str!("stored/systolic.format-1.toml"), 1000.0, 6.285),
    ];
    // The loader refuses any key that it does not know, so a profile that opens has opened whole.
    for (text, clock_mhz, released_ms) in profiles {
        let profile = Profile::parse("stored", text).unwrap();
        assert_eq!(profile.rates().clock_mhz, clock_mhz);
        let outcome = checked(&bundled_model("mobilenet-v2"), &profile, &Options::default());
        assert_within(outcome.summary.latency_ms, released_ms, 0.1);
    }
}

#[test]
fn a_retired_key_does_what_its_successor_does() {
    let pairs = [
        ("stm32n6", "streams.cache_kib=64", "memory.cache.kib=64"),
        ("stm32n6", "streams.burst_bytes=64", "dma.rdma.burst_bytes=64 dma.wdma.burst_bytes=64"),
        ("stm32n6", "streams.word_bytes=4", "array.streams.word_bytes=4"),
        ("stm32n6", "memory.sram.largest_pool_share=0.75", "memory.sram.blocks=[0.75,0.25]"),
        ("kdp720", "dma.prefetch_kib=0", "memory.weights.kib=0"),
        ("kdp720", "dma.chunk_bytes=64", "dma.*.chunk_bytes=64"),
        ("amd-stx", "array.cores.planning_bytes_per_cycle=3", "compiler.tiling.planning_bytes_per_cycle=3"),
    ];
    for (name, retired, current) in pairs {
        let base = Profile::load(name).unwrap();
        let [old, new] = [retired, current].map(|settings| changed(&base, settings).unwrap());
        assert!(old.chip() == new.chip() && old.chip() != base.chip(), "{retired}");
    }
}

#[test]
fn the_later_of_a_retired_key_and_its_successor_wins() {
    assert!(toy("dma.prefetch_kib=1 memory.weights.kib=2").chip() == toy("memory.weights.kib=2").chip());
    assert!(toy("memory.weights.kib=2 dma.prefetch_kib=1").chip() == toy("memory.weights.kib=1").chip());
    // No buffer and no room in the SRAM: each of three strips fetches the weights.
    let bare = run("[1, 8, 10, 10]", &[CONV_3X3], "memory.sram.holds=['activations'] dma.prefetch_kib=0");
    assert_eq!(bare.summary.weight_bytes, 3 * 576);
}

#[test]
fn a_graph_of_format_1_opens() {
    let stored = graph(
        r#"
        dims = { side = 8 }
        inputs = [{ name = "image", shape = [1, "side", "side", 3], dtype = "int8", layout = "nhwc" }]
        constants = [{ name = "gain", shape = [1] }]
        nodes = [
          { op = "conv", channels = 4, kernel = 3, stride = 2, activation = "relu", name = "stem", out = "map" },
          { op = "depthwise", kernel = 3, origins = [["dw", "Conv", "17"]] },
          { op = "mul", in = ["map", "gain"], name = "skip" },
          { op = "conv", channels = 4, name = "mix", in = "depthwise_1" },
          { op = "add", in = ["skip", "mix"] },
          { op = "dense", features = 10 },
        ]
        "#,
    );
    assert_eq!(stored.macs(), 16 * 4 * 27 + 16 * 4 * 9 + 16 * 4 * 4 + 64 * 10);
}
