//! Tiles, chains and residency, against arithmetic done by hand.

use npusim_hw::Profile;
use npusim_sim::{Options, Outcome};
use npusim_tests::{changed, checked, graph, small_graph};

use crate::toy::{CONV_3X3, PLAIN_TILES, POINTWISE, run, traffic};

/// A row is 1 KiB.
const MAP: &str = "[1, 8, 40, 128]";

fn systolic(settings: &str) -> Profile {
    changed(&Profile::load("systolic").unwrap(), settings).unwrap()
}

fn product(left: &[u64], right: &[u64], settings: &str) -> Outcome {
    let inputs = format!(
        "{{ name = 'a', shape = {left:?}, dtype = 'int8' }}, {{ name = 'b', shape = {right:?}, dtype = 'int8' }}"
    );
    let graph = graph(&format!("inputs = [{inputs}]\nnodes = [{{ op = 'matmul', in = ['a', 'b'] }}]"));
    checked(&graph, &systolic(settings), &Options::default())
}

#[test]
fn tiles_read_halos_and_weights_again_only_under_such_a_policy() {
    // Tiles of 20 rows need 22 + 20 KiB, and the whole would need 80.
    assert_eq!(traffic(&run(MAP, &[CONV_3X3], PLAIN_TILES)), [42 * 1024, 40 * 1024, 2 * 576]);
    assert_eq!(traffic(&run(MAP, &[CONV_3X3], "")), [40 * 1024, 40 * 1024, 576]);
}

#[test]
fn a_chain_keeps_its_middle_on_chip() {
    let chained = run(MAP, &[CONV_3X3; 2], PLAIN_TILES);
    assert_eq!(traffic(&chained)[..2], [44 * 1024, 40 * 1024]);
    // The first layer makes the second's halo rows twice.
    assert_eq!(chained.commands[0].mac_cycles, 32 * 4 * 9 * 42);
    let apart = run(MAP, &[CONV_3X3; 2], &format!("{PLAIN_TILES} compiler.tiling.max_chain=1"));
    assert_eq!(traffic(&apart)[..2], [84 * 1024, 80 * 1024]);
}

#[test]
fn rolling_rows_cost_no_arithmetic() {
    let outcome = run(MAP, &[CONV_3X3; 2], "memory.sram.kib=32");
    assert_eq!(traffic(&outcome), [40 * 1024, 40 * 1024, 2 * 576]);
    assert_eq!(outcome.summary.mac_cycles, 2 * 32 * 4 * 9 * 40);
}

#[test]
fn a_chain_may_end_in_a_result_that_stays() {
    // The map in the middle is 160 KiB. The 10 KiB after it are needed twice, and never leave.
    let nodes = [
        "op = 'conv', channels = 32",
        "op = 'conv', channels = 2, name = 'narrow'",
        "op = 'conv', channels = 2, name = 'branch'",
        "op = 'add', in = ['narrow', 'branch']",
    ];
    assert_eq!(traffic(&run("[1, 2, 40, 128]", &nodes, ""))[..2], [10 * 1024, 10 * 1024]);
}

#[test]
fn a_tiled_command_reads_a_resident_input_in_place() {
    // 10 KiB in, then 40 KiB that stay beside a tile of the 40 KiB result, but not beside a copy of their own rows too.
    let outcome = run("[1, 2, 40, 128]", &[POINTWISE, CONV_3X3], &format!("{PLAIN_TILES} compiler.tiling.max_chain=1"));
    assert_eq!(traffic(&outcome)[..2], [10 * 1024, 40 * 1024]);
}

#[test]
fn a_skip_branch_spills_only_when_it_must() {
    let nodes = [
        "op = 'relu', name = 'skip'",
        POINTWISE,
        "op = 'conv', channels = 8, name = 'last'",
        "op = 'add', in = ['skip', 'last']",
    ];
    // Maps of 24 KiB: three are live in the second convolution, unless a chain passes rows from the first.
    let unchained = format!("{PLAIN_TILES} compiler.tiling.max_chain=1 memory.weights.kib=1");
    let cases = [
        (format!("{unchained} memory.sram.kib=72"), 1),
        (format!("{unchained} memory.sram.kib=71"), 2),
        (format!("{unchained} memory.sram.kib=200 memory.sram.banks=2"), 2),
        ("memory.sram.kib=32".into(), 1),
    ];
    for (settings, maps) in cases {
        assert_eq!(traffic(&run("[1, 8, 24, 128]", &nodes, &settings))[..2], [maps * 24 * 1024; 2], "{settings}");
    }
}

#[test]
fn a_product_is_blocked_whether_its_right_side_is_weights_or_not() {
    let [m, k, n] = [2048, 4096, 4096];
    let dense = small_graph(&format!("[1, {m}, {k}]"), &[&format!("op = 'dense', features = {n}")]);
    let dense = checked(&dense, &systolic("memory.sram.kib=32"), &Options::default());
    // 2MNK / sqrt(S) - 2S with the SRAM, the weights' buffer and the accumulators; and square tiles of 64 x 64 sums.
    let on_chip = (32.0 + 64.0 + 4.0) * 1024.0_f64;
    let least = (2.0 * (m * n * k) as f64 / on_chip.sqrt() - 2.0 * on_chip) as u64;
    let plain = 2 * m * n * k / 64 + m * n;
    for outcome in [dense, product(&[1, m, k], &[1, k, n], "memory.sram.kib=32")] {
        let moved: u64 = traffic(&outcome).iter().sum();
        assert!((least..=plain * 3 / 2).contains(&moved), "{moved} is outside {least} to 1.5 x {plain}");
    }
}

#[test]
fn attention_over_a_longer_context_is_never_faster() {
    let mut shorter_ms = 0.0;
    for length in (2048..=32768).step_by(2048) {
        let summary = product(&[1, 8, 4, length], &[1, 8, length, 64], "memory.sram.kib=2048").summary;
        assert_eq!(summary.read_bytes, 8 * length * (4 + 64));
        assert!(summary.latency_ms > shorter_ms, "{length}");
        shorter_ms = summary.latency_ms;
    }
}

#[test]
fn a_norm_over_the_map_sees_all_of_it() {
    // Each channel's map of 256 KiB outgrows the SRAM, so it is read once for its statistics and once to apply them.
    let graph = small_graph("[1, 8, 512, 512]", &[CONV_3X3, "op = 'instance_norm'", CONV_3X3]);
    let outcome = checked(&graph, &systolic("memory.sram.kib=128"), &Options::default());
    assert_eq!(outcome.program.chain_of(1).commands, 1..2);
    assert_eq!(outcome.commands[1].read_bytes, 2 * 8 * 512 * 512);
}

#[test]
fn a_program_does_not_grow_with_its_tiles() {
    let outcome = product(&[1, 65536, 16384], &[1, 16384, 65536], "memory.sram.kib=4");
    assert!(outcome.commands[0].tiles >= 65536 * 65536 / 1024);
    assert!(outcome.program.transfers.len() <= 3 && outcome.trace.jobs.len() <= 2);
}

/// Rows of 46 positions, in passes of 32: tiles of two rows take 15 passes in all, and tiles of three take 17.
#[test]
fn a_smaller_tile_is_taken_where_it_fetches_unbuffered_weights_less_often() {
    let graph = small_graph("[1, 40, 10, 46]", &["op = 'conv_transpose', channels = 48, kernel = 5"]);
    let profile = changed(&Profile::load("nvdla").unwrap(), "memory.sram.kib=40").unwrap();
    let summary = checked(&graph, &profile, &Options::default()).summary;
    assert!(summary.weight_bytes <= 15 * 48 * (40 * 25 + 4), "{}", summary.weight_bytes);
}
