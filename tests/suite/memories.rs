//! Memories and links, against arithmetic done by hand.

use npusim_hw::{Profile, bundled_names};

use crate::toy::{CONV_3X3, POINTWISE, latency_us, run, toy, traffic};

/// 800 bytes in three strips. With `CONV_3X3` it takes 1,080 cycles and 576 bytes of weights.
const SMALL: &str = "[1, 8, 10, 10]";
/// A second level, behind a link of 4 bytes a cycle.
const L2: &str = "memory.l2={kib=256,level=2} dma.noc={ends=['l2','sram'],bytes_per_cycle=4}";

#[test]
fn weights_that_no_memory_holds_are_read_for_each_strip() {
    let fetched = |settings: &str| run(SMALL, &[CONV_3X3], settings).summary.weight_bytes;
    assert_eq!(fetched(""), 576);
    assert_eq!(fetched("memory.sram.holds=['activations'] memory.weights.kib=1"), 576);
    assert_eq!(fetched("memory.sram.holds=['activations'] memory.weights.kib=0"), 3 * 576);
}

#[test]
fn a_persistent_memory_keeps_the_weights_that_fit_beside_a_frame() {
    let small = run(SMALL, &[CONV_3X3], "memory.sram.persistent=true dma.getw.gb_per_s=0.000001");
    assert_eq!((small.summary.weight_bytes, small.program.kept_weight_bytes()), (0, 576));
    assert_eq!(latency_us(&small), 800 + 1080 + 800);

    // 100 KiB of weights, and 1,124 bytes of activations in an SRAM of 64 KiB.
    let large = run("[1, 1024, 1, 1]", &["op = 'conv', channels = 100, bias = false"], "memory.sram.persistent=true");
    assert_eq!(large.program.kept_weight_bytes(), 64 * 1024 - 1124);
    assert_eq!(large.summary.weight_bytes, 36 * 1024 + 1124);
}

#[test]
fn a_second_level_holds_what_the_first_cannot() {
    // The map of 40 KiB between two unchained layers has no room in 16 KiB.
    let cramped = "memory.sram.kib=16 compiler.tiling.max_chain=1";
    assert_eq!(traffic(&run("[1, 8, 40, 128]", &[POINTWISE; 2], cramped))[..2], [80 * 1024; 2]);
    let outcome = run("[1, 8, 40, 128]", &[POINTWISE; 2], &format!("{cramped} {L2}"));
    assert_eq!(traffic(&outcome), [40 * 1024, 40 * 1024, 2 * 64]);
    // All that reaches the engine or leaves it crosses the inner link.
    let noc = toy(L2).chip().hierarchy.links.iter().position(|link| link.name == "noc").unwrap();
    assert_eq!(outcome.summary.link_bytes[noc], 4 * 40 * 1024 + 2 * 64);
}

#[test]
fn a_cache_spares_external_memory_the_second_reading() {
    // Four tiles of channels each need all 40 KiB of the input.
    let layer = ["op = 'conv', channels = 16, bias = false, name = 'wide'"];
    let pinned = "memory.sram.kib=16 pins.a.node=wide pins.a.tile.channels=4 pins.a.tile.rows=8";
    let read = |settings: &str| run("[1, 8, 40, 128]", &layer, &format!("{pinned} {settings}")).summary.read_bytes;
    assert_eq!(read(""), 4 * 40 * 1024);
    assert_eq!(read("memory.cache.kib=40"), 40 * 1024);
}

#[test]
fn a_route_is_as_fast_as_its_slowest_link() {
    let time_us = |settings: &str| latency_us(&run(SMALL, &["op = 'relu'"], settings));
    assert_eq!(time_us(L2), 800 + 100 + 800);
    assert_eq!(time_us(&L2.replace("cycle=4", "cycle=0.5")), 1600 + 100 + 1600);
}

#[test]
fn requests_in_flight_limit_a_link_with_latency() {
    // Two bursts of 16 bytes in every 64 µs are half a byte a cycle.
    let slow = "dma.rdma.startup_us=64 dma.rdma.burst_bytes=16";
    assert_eq!(latency_us(&run(SMALL, &["op = 'relu'"], slow)), 64 + 800 + 100 + 800);
    assert_eq!(
        latency_us(&run(SMALL, &["op = 'relu'"], &format!("{slow} dma.rdma.requests=2"))),
        64 + 1600 + 100 + 800
    );
}

#[test]
fn short_runs_take_whole_bursts() {
    // A tile has 4 of the 32 bytes of each position.
    let layer = ["op = 'conv', channels = 32, name = 'wide'"];
    let pinned = "pins.a.node=wide pins.a.tile.channels=4 compiler.tiling.results=external memory.sram.kib=2";
    let written = |burst| run(SMALL, &layer, &format!("{pinned} dma.wdma.burst_bytes={burst}")).summary.write_bytes;
    assert_eq!([4, 16, 64].map(written), [3200, 4 * 3200, 8 * 3200]);
}

#[test]
fn a_value_that_can_change_nothing_is_named() {
    let cases = [
        ("memory.dram.banks=4", "`memory.dram.banks` changes nothing"),
        ("dma.rdma.chunk_bytes=64", "no link streams"),
        ("memory.sram.holds=['activations'] memory.sram.persistent=true", "it holds no weights"),
        ("array.modes.vector.in_channels=4", "only products sum over input channels"),
        ("array.modes.conv.max_rows=4", "without `startup_cycles`"),
    ];
    for (settings, expected) in cases {
        let notes = toy(settings).notes();
        assert!(notes.len() == 1 && notes[0].contains(expected), "{settings}: {notes:?}");
    }
    for name in bundled_names() {
        assert_eq!(Profile::load(name).unwrap().notes(), [""; 0], "{name}");
    }
}
