//! A user's choice of engine, mode or tile for one node.

use npusim_sim::{Options, Outcome, simulate};
use npusim_tests::small_graph;
use npusim_timing::Data;

use crate::toy::{PLAIN_TILES, run, toy, traffic};

/// A row is 1 KiB.
const MAP: &str = "[1, 8, 40, 128]";
const NODES: [&str; 1] = ["op = 'conv', channels = 8, kernel = 3, bias = false, name = 'stem'"];

fn pinned(settings: &str) -> Outcome {
    run(MAP, &NODES, &format!("pins.mine.node=stem {settings}"))
}

#[test]
fn a_pinned_tile_is_used() {
    let outcome = pinned(&format!("{PLAIN_TILES} memory.sram.kib=32 pins.mine.tile.rows=8"));
    assert_eq!(outcome.commands[0].tiles, 5);
    // Four seams, with two rows read twice at each.
    assert_eq!(traffic(&outcome), [48 * 1024, 40 * 1024, 5 * 576]);
}

#[test]
fn a_cut_in_depth_keeps_wide_sums() {
    let program = pinned("pins.mine.tile.rows=4 pins.mine.tile.depth=4").program;
    let sums = program.buffers.iter().find(|buffer| matches!(buffer.data, Data::PartialSums(_))).unwrap();
    assert_eq!(sums.bytes, 4 * 4 * 1024);
}

#[test]
fn a_pinned_mode_is_used_though_another_is_faster() {
    let slow = "array.modes.slow={kernels=['conv'],pixels=4}";
    assert_eq!(pinned(&format!("{slow} pins.mine.engine=array")).summary.mac_cycles, 32 * 2 * 2 * 9 * 40);
    assert_eq!(pinned(&format!("{slow} pins.mine.mode=slow")).summary.mac_cycles, 32 * 8 * 8 * 9 * 40);
}

#[test]
fn a_node_pinned_to_the_host_has_that_as_its_reason() {
    let summary = pinned("pins.mine.engine=host").summary;
    assert!(summary.itc_ms == 0.0 && summary.host_nodes[0].reason.contains("pin"), "{summary:?}");
}

#[test]
fn an_impossible_pin_says_what_does_not_fit() {
    let cases = [
        // 34 rows in and 32 out, which leave with all their channels since the link has bursts.
        (
            "pins.mine.tile.rows=32 memory.weights.kib=1 dma.wdma.burst_bytes=8",
            "needs 66 KiB of sram, which has 64 KiB",
        ),
        ("pins.mine.tile.heads=2", "cannot be cut along its heads"),
        ("pins.mine.mode=vector", "it can run as conv on array"),
        ("pins.mine.tile.depth=4 memory.sram.holds=['activations']", "no memory holds the partial sums"),
        ("pins.mine.engine=array pins.mine.node=stern", "did you mean 'stem'?"),
        ("pins.mine.engine=array pins.other.node=stem pins.other.engine=host", "is for the same command"),
    ];
    for (settings, expected) in cases {
        let profile = toy(&format!("pins.mine.node=stem {settings}"));
        let message = simulate(&small_graph(MAP, &NODES), &profile, &Options::default()).unwrap_err().to_string();
        assert!(message.contains(expected) && message.contains("pins.mine"), "{settings}: {message}");
    }
}
