//! The `stm32n6` profile's streams, pools and software epochs, against arithmetic done by hand.

use npusim_hw::{Profile, ProfileError};
use npusim_sim::{Bound, Options, Outcome};
use npusim_tests::{changed, checked, graph};

/// Round figures, so that a new fit leaves the arithmetic below as it is.
const ROUND: &str = "array.command_cycles=10000 streams.cycles_per_access=2 streams.burst_bytes=32 \
    array.modes.conv.cycles_per_row=1.5 array.modes.conv_chained.cycles_per_row=4";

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

#[test]
fn an_epoch_lasts_as_long_as_its_slowest_part() {
    let cases = [
        // Results: 32 x 32 x 48, one a cycle.
        ([8, 32], conv(48, 1, 1), 49_152),
        // Six window parts on four units: two rounds of 32 x 32 x 16 results, and one more set-up.
        ([1, 32], conv(16, 7, 1), 2 * 16_384 + 10_000),
        // Arithmetic on chained units: 100 positions x 32 blocks of inputs x 16 blocks of outputs, at 4 cycles.
        ([128, 10], conv(128, 3, 1), 204_800),
        // With too many channels to chain: 100 positions x 256 inputs x 16 blocks of outputs, at 1.5 cycles.
        ([256, 10], conv(128, 3, 1), 614_400),
        // 58 channels split evenly only in twos, so 300 words are read 29 times, and 725 written.
        ([24, 10], conv(58, 1, 1), (29 * 300 + 725) * 2),
        // Words: 32 x 32 x 480 bytes read for each of two blocks of 24 channels, and 32 x 32 x 48 written.
        ([480, 32], conv(48, 1, 1), (2 * 61_440 + 6_144) * 2),
        // A depthwise layer takes a cycle for each element of its input.
        ([16, 32], depthwise(3, 1), 16_384),
        ([16, 32], depthwise(3, 2), 16_384),
        ([16, 32], depthwise(5, 1), 16_384),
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

    // Written in runs of 24 channels and read in runs of 8, each in a burst of 32 bytes.
    let spilled = run([8, 208], &block, ROUND);
    assert_eq!(traffic(&spilled), [2_076_672 * 32 / 24, 2_076_672 * 32 / 8]);
    assert_eq!(spilled.commands[1].bound, Bound::Memory);
    assert!(spilled.summary.fits && spilled.summary.time.spill_ms > 0.8 * spilled.summary.latency_ms);

    for remedy in ["memory.sram.kib=5632", "memory.sram.largest_pool_share=1"] {
        assert_eq!(traffic(&run([8, 208], &block, remedy)), [0, 0], "{remedy:?}");
    }
}

/// ST's RAM figures come to 6 bytes for each result of a 7x7 stem.
#[test]
fn a_tall_window_keeps_maps_of_partial_sums() {
    let (input, results) = (3 * 64 * 64, 16 * 32 * 32);
    for (kernel, sum_bytes) in [(3, 0), (5, 2), (7, 6)] {
        let peak_bytes = run([3, 64], &conv(16, kernel, 2), "").summary.peak_activation_bytes;
        assert_eq!(peak_bytes, input + results * (1 + sum_bytes), "{kernel}");
    }
    assert_eq!(run([3, 224], &conv(96, 3, 2), "").summary.write_bytes, 0);
    assert!(run([3, 224], &conv(96, 7, 2), "").summary.write_bytes >= 6 * 96 * 112 * 112);
}

#[test]
fn a_product_waits_for_its_weights_before_it_starts() {
    let settings = "array.command_cycles=0 dma.getw.gb_per_s=0.001";
    let outcome = run([24, 100], &conv(48, 1, 1), settings);
    // A byte a microsecond, and then 480,000 results at 1 GHz.
    let expected_ms = outcome.summary.weight_bytes as f64 / 1e3 + 0.48;
    assert!((outcome.summary.latency_ms - expected_ms).abs() < 1e-6, "{}", outcome.summary.latency_ms);
}

#[test]
fn channels_with_a_large_prime_factor_go_to_the_host() {
    for (channels, on_host) in [(127, false), (254, false), (256, false), (131, true), (257, true), (262, true)] {
        assert_eq!(run([channels, 4], &conv(8, 1, 1), "").summary.host_nodes.len(), usize::from(on_host), "{channels}");
    }
}

#[test]
fn only_a_pad_of_channels_is_transposed_by_the_host() {
    let on_host = |pads: &str, settings| {
        let outcome = run([8, 16], &format!("{{ op = 'pad', pads = [[0, 0], {pads}, [0, 0]] }}"), settings);
        Vec::from_iter(outcome.program.commands.iter().map(|command| command.on_host))
    };
    assert_eq!(on_host("[0, 4], [0, 0]", ""), [true, false, true]);
    assert_eq!(on_host("[0, 4], [0, 0]", "memory.sram.kib=1"), [true, false, true]);
    assert_eq!(on_host("[0, 0], [0, 4]", ""), [false]);
    assert_eq!(on_host("[0, 4], [0, 0]", "compiler.transpose_channel_pads=false"), [false]);
}

#[test]
fn the_epoch_controller_saves_the_set_up_of_each_epoch() {
    let latency_ms = |settings| run([8, 16], &conv(8, 1, 1).repeat(5), settings).summary.latency_ms;
    let saved_ms = latency_ms("array.command_cycles=10000") - latency_ms("array.command_cycles=0");
    assert!((saved_ms - 5.0 * 0.01).abs() < 1e-9, "{saved_ms}");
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
