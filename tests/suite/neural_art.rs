//! The `stm32n6` profile against board measurements, and its streams and pools against arithmetic done by hand.

use npusim_explore::{Bound, Options, Outcome};
use npusim_hw::{Profile, ProfileError};
use npusim_tests::{changed, checked, graph};

/// Round figures, so that a new fit leaves the arithmetic below as it is.
const ROUND: &str = "array.command_cycles=10000 streams.cycles_per_access=2 streams.burst_bytes=32";

fn profile(settings: &str) -> Result<Profile, ProfileError> {
    changed(&Profile::load("stm32n6")?, settings)
}

/// Runs `nodes` on a square int8 map.
fn run([channels, side]: [u64; 2], nodes: &str, settings: &str) -> Outcome {
    let input = format!("{{ shape = [1, {channels}, {side}, {side}], dtype = 'int8' }}");
    checked(&graph(&format!("inputs = [{input}]\nnodes = [{nodes}]")), &profile(settings).unwrap(), &Options::default())
}

fn conv(channels: u64, kernel: u64, stride: u64) -> String {
    format!("{{ op = 'conv', channels = {channels}, kernel = {kernel}, stride = {stride}, activation = 'relu' }},")
}

fn depthwise(kernel: u64, stride: u64) -> String {
    format!("{{ op = 'depthwise', kernel = {kernel}, stride = {stride}, activation = 'relu' }},")
}

const MEAN: &str = "{ op = 'global_average_pool' },";

fn check_board(input: [u64; 2], nodes: &str, board_ms: f64) {
    let ours_ms = run(input, nodes, "").summary.latency_ms;
    assert!((ours_ms / board_ms - 1.0).abs() < 0.08, "{nodes}: {ours_ms} ms against {board_ms}");
}

/// Times from github.com/Magnus3327/stm32n6-edge-ai-benchmarks.
#[test]
fn single_layers_take_what_the_board_does() {
    let layers = [
        (conv(16, 3, 1), 0.079),
        (conv(32, 1, 1), 0.146),
        (conv(32, 3, 1), 0.147),
        (conv(32, 5, 1), 0.154),
        (conv(32, 7, 1), 0.462),
        (conv(64, 3, 1), 0.284),
        (conv(16, 3, 1) + "{ op = 'max_pool', kernel = 2, stride = 2 },", 0.080),
        (depthwise(3, 1), 0.042),
    ];
    for (layer, board_ms) in layers {
        check_board([3, 64], &(layer + MEAN), board_ms);
    }
}

/// Times from ST's model zoo, for Food-101 at widths 0.25 and 0.5.
#[test]
fn mobilenet_v1_takes_what_the_board_does() {
    let widths = [2, 4, 4, 8, 8, 16, 16, 16, 16, 16, 16, 32, 32];
    let strides = [1, 2, 1, 2, 1, 2, 1, 1, 1, 1, 1, 2, 1];
    for (stem, board_ms) in [(8, 2.83), (16, 6.06)] {
        let block = |(width, stride)| depthwise(3, stride) + &conv(stem * width, 1, 1);
        let blocks: String = widths.into_iter().zip(strides).map(block).collect();
        check_board([3, 224], &(conv(stem, 3, 2) + &blocks + MEAN + "{ op = 'dense', features = 101 }"), board_ms);
    }
}

#[test]
fn an_epoch_lasts_as_long_as_its_slowest_part() {
    let cases = [
        // Results: 32 x 32 x 48, one a cycle.
        ([8, 32], conv(48, 1, 1), 49_152),
        // Nine window parts on four units: three rounds of 32 x 32 x 16 results, and two more set-ups.
        ([3, 32], conv(16, 7, 1), 3 * 16_384 + 2 * 10_000),
        // Arithmetic: 100 positions x 32 blocks of inputs x 16 blocks of outputs, at 1.33 cycles.
        ([128, 10], conv(128, 3, 1), 68_096),
        // Words: 32 x 32 x 480 bytes read for each of two blocks of 24 channels, and 32 x 32 x 48 written.
        ([480, 32], conv(48, 1, 1), (2 * 61_440 + 6_144) * 2),
        // Single bytes: 16,384 read and as many written.
        ([16, 32], depthwise(3, 1), (16_384 + 16_384) * 2),
        // Pairs of bytes: 16,384 read and 4,096 written.
        ([16, 32], depthwise(3, 2), (8_192 + 2_048) * 2),
        // Each of four window parts reads the map.
        ([16, 32], depthwise(5, 1), (4 * 16_384 + 16_384) * 2),
    ];
    for (input, layer, cycles) in cases {
        assert_eq!(run(input, &layer, ROUND).summary.mac_cycles, cycles, "{layer}");
    }
}

#[test]
fn waiting_for_streams_is_not_called_padding() {
    // 24 inputs by 48 outputs fill the units for 4 cycles a position, and the 48 results take 48 to leave.
    let outcome = run([24, 100], &conv(48, 1, 1), "");
    let time = outcome.summary.time;
    for (ours_ms, expected_ms) in [(time.compute_ms, 0.04), (time.padding_ms, 0.0), (time.streams_ms, 0.44)] {
        assert!((ours_ms - expected_ms).abs() < 1e-9, "{time:?}");
    }
    assert_eq!(outcome.commands[0].bound, Bound::Streams);
}

/// The widest block of ST's SSD. Its 48-channel map is 768 KiB for a 256 input, and 2,028 KiB for 416.
#[test]
fn a_map_larger_than_every_pool_spills() {
    let block = conv(48, 1, 1) + &depthwise(3, 2);
    let traffic = |outcome: &Outcome| [outcome.summary.write_bytes, outcome.summary.read_bytes];
    assert_eq!(traffic(&run([8, 128], &block, ROUND)), [0, 0]);

    // Written once, then read two bytes to a burst of 32.
    let spilled = run([8, 208], &block, ROUND);
    assert_eq!(traffic(&spilled), [2_076_672, 16 * 2_076_672]);
    assert_eq!(spilled.commands[1].bound, Bound::Memory);
    assert!(spilled.summary.fits && spilled.summary.time.spill_ms > 0.9 * spilled.summary.latency_ms);

    for remedy in ["memory.sram.kib=5632", "memory.sram.largest_pool_share=1"] {
        assert_eq!(traffic(&run([8, 208], &block, remedy)), [0, 0], "{remedy:?}");
    }
}

#[test]
fn an_external_map_is_read_for_each_pass_unless_the_cache_holds_it() {
    let reads = |side| run([16, side], &conv(72, 1, 1), "memory.sram.kib=64").summary.read_bytes;
    assert_eq!(reads(128), 16 * 128 * 128);
    assert_eq!(reads(129), 3 * 16 * 129 * 129);
}

#[test]
fn software_epochs_give_their_reasons() {
    let nodes = conv(8, 3, 1)
        + "{ op = 'resize', mode = 'nearest', scale = 2 }, { op = 'resize', mode = 'linear', scale = 2 },
           { op = 'softmax', axis = 1 }, { op = 'convert', to = 'fp32' }";
    let outcome = run([3, 16], &nodes, "");
    let reasons: Vec<&str> = outcome.summary.host_nodes.iter().map(|node| node.reason.as_str()).collect();
    assert_eq!(
        reasons,
        ["linear resize", "Softmax", "fp32 arithmetic"].map(|what| format!("the accelerator has no {what}"))
    );
    assert_eq!(outcome.commands.len(), 5);
}

#[test]
fn unusable_stream_and_pool_values_are_refused_by_key() {
    let faults = [
        ("streams.results_per_cycle", "0"),
        ("streams.word_bytes", "0"),
        ("streams.channels_per_pass", "0"),
        ("streams.cycles_per_access", "-1"),
        ("memory.sram.largest_pool_share", "0"),
        ("memory.sram.largest_pool_share", "1.5"),
    ];
    for (key, value) in faults {
        let message = profile(&format!("{key}={value}")).map(drop).unwrap_err().to_string();
        assert!(message.contains(key), "{message}");
    }
}
