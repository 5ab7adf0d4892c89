//! Each mechanism on a toy chip with round numbers, against arithmetic done by hand.

use npusim_sim::{Options, ScheduleError, simulate};
use npusim_tests::small_graph;

use crate::toy::{CONV_3X3, POINTWISE, latency_us, run, toy};

#[test]
fn cycles_follow_the_loops_of_a_mode() {
    let strided = "op = 'conv', channels = 8, stride = 2";
    // An 8-channel map of 10x10 is 3 strips of 10 rows, in 2 x 2 channel blocks.
    let cases = [
        (POINTWISE, "", 3 * 4 * 10),
        (CONV_3X3, "", 3 * 4 * 9 * 10),
        (POINTWISE, "array.modes.conv.startup_cycles=5", 3 * 4 * 15),
        (POINTWISE, "array.modes.conv.startup_cycles=5 array.modes.conv.max_rows=4", 3 * 4 * (10 + 3 * 5)),
        (POINTWISE, "array.modes.conv.drain_cycles=7", 3 * 4 * 10 + 3 * 2 * 7),
        (CONV_3X3, "array.modes.conv.split_window_cost=2", 3 * 4 * 9 * 10 * 2),
        (CONV_3X3, "array.modes.conv.split_passes=2", 3 * 4 * (9 + 2) * 10),
        (POINTWISE, "array.cols=8", 2 * 4 * 10),
        (POINTWISE, "array.rows=32", 3 * 2 * 10),
        (POINTWISE, "array.rows=2", 3 * 16 * 2 * 10),
        (strided, "", 2 * 4 * 5),
        (strided, "array.modes.conv.stride=skip-rows", 3 * 4 * 5),
        (strided, "array.modes.conv.stride=compute-then-drop", 3 * 4 * 10),
        // Without a mode of its own, a depthwise layer takes a pass for each channel.
        ("op = 'depthwise', kernel = 3", "", 3 * 8 * 9 * 10),
        ("op = 'relu'", "", 100),
    ];
    for (node, settings, cycles) in cases {
        assert_eq!(run("[1, 8, 10, 10]", &[node], settings).summary.mac_cycles, cycles, "{node} with {settings}");
    }
}

/// SCALE-Sim 3.0.0 gives one cycle less for each: it counts from zero.
#[test]
fn systolic_dataflows_fold_a_product() {
    const NO_CONV_MODE: &str = "array.modes.conv.kernels=['depthwise']";
    // M = 36, N = 8 and K = 36, on 8x8.
    for (dataflow, cycles) in [("os", 5 * (36 + 14)), ("ws", 5 * (36 + 22)), ("is", 25 * (8 + 22))] {
        let settings =
            format!("array.kind=systolic array.rows=8 array.cols=8 array.dataflow={dataflow} {NO_CONV_MODE}");
        let outcome = run("[1, 4, 8, 8]", &["op = 'conv', channels = 8, kernel = 3, padding = 'valid'"], &settings);
        assert_eq!(outcome.summary.mac_cycles, cycles, "{dataflow}");
    }
}

#[test]
fn transfers_overlap_only_where_they_stream() {
    // 800 bytes in and out, 576 of weights, and 1,080 cycles. The read and the weights have a channel each.
    let cases = [
        ("", 800 + 1080 + 800),
        ("dma.rdma.streams=true", 576 + 1080 + 800),
        ("dma.*.streams=true dma.chunk_bytes=10", 10 + 1080 + 10),
        ("dma.*.streams=true dma.getw.gb_per_s=0.0001", 5760),
        ("dma.*.streams=true dma.bus.gb_per_s=0.001", 800 + 800 + 576),
        ("dma.rdma.startup_us=7 array.dispatch_us=20 array.command_cycles=300", 7 + 20 + 300 + 2680),
        ("host.link_gb_per_s=0.001 host.extra_ms=1", 2680 + 1600 + 1000),
    ];
    for (settings, time_us) in cases {
        assert_eq!(latency_us(&run("[1, 8, 10, 10]", &[CONV_3X3], settings)), time_us, "{settings}");
    }
}

#[test]
fn prefetch_hides_the_next_weights() {
    let serial = 800 + 1080 + 576 + 1080 + 800;
    assert_eq!(latency_us(&run("[1, 8, 10, 10]", &[CONV_3X3; 2], "")), serial);
    assert_eq!(latency_us(&run("[1, 8, 10, 10]", &[CONV_3X3; 2], "dma.prefetch_kib=1")), serial - 576);
}

#[test]
fn host_nodes_count_in_latency_but_not_in_itc() {
    let outcome = run("[1, 8, 10, 10]", &[POINTWISE, "op = 'tanh'"], "host.handover_cycles=2");
    assert_eq!((outcome.summary.itc_ms * 1e3).round(), 800.0 + 120.0 + 800.0);
    assert_eq!(latency_us(&outcome), 1720 + 800 * (2 + 3));
}

#[test]
fn a_vast_host_time_does_not_swallow_the_arrays() {
    let settings = "host.clock_mhz=0.000001 host.kernels.fp32.elementwise.per_output=1e9";
    let graph = small_graph("[1, 8, 10, 10]", &[POINTWISE, "op = 'tanh'"]);
    let summary = simulate(&graph, &toy(settings), &Options::default()).unwrap().summary;
    assert_eq!((summary.itc_ms * 1e3).round(), 800.0 + 120.0 + 800.0);
}

#[test]
fn too_little_memory_is_a_result() {
    let outcome = run("[1, 8, 40, 128]", &[CONV_3X3], "memory.dram.kib=80");
    let overflow = outcome.program.overflows[0].clone();
    assert!(!outcome.summary.fits);
    assert_eq!((&*overflow.memory, overflow.needed_bytes - overflow.capacity_bytes), ("dram", 576));
}

#[test]
fn counts_that_would_overflow_are_refused() {
    let graph = small_graph("[1, 4096, 1024, 1024]", &["op = 'conv', channels = 4096"]);
    let outcome = simulate(&graph, &toy("array.modes.conv.cycles_per_row=1e9"), &Options::default());
    assert_eq!(outcome.unwrap_err(), ScheduleError::TooLarge("cycles"));
}
