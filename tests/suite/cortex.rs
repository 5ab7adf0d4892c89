//! A chip that is only a CPU: its planned buffer and kernel costs against arithmetic done by hand, then ST's boards.

use npusim_hw::Profile;
use npusim_sim::{Options, Outcome};
use npusim_tests::{bundled_model, changed, checked, random, small_graph};

/// One cycle is a microsecond, and so is one byte on any channel.
const TOY: &str = r#"
clock_mhz = 1
memory = { sram.kib = 48, dram.kib = 1024, flash.kib = 1, external_flash.kib = 8 }
dma = { rdma.gb_per_s = 0.001, wdma.gb_per_s = 0.001, getw.gb_per_s = 0.001 }

[compiler]
fold_pad_into = ["Conv"]
fuse.conv = { head = ["Conv"], then = [["Relu"], ["MaxPool"]] }
arena = { overwrite_inputs = true, scratch.int8.conv = {} }

[host.kernels.int8]
conv = { per_mac = 2, per_sparse_mac = 5, per_gather = 30, per_position = 1, per_output = 10, per_call = 100 }
elementwise = { per_output = 3, per_call = 50 }
"#;

/// 256 bytes, in rows of 32.
const MAP: &str = "[1, 4, 8, 8]";
const CONV_3X3: &str = "op = 'conv', channels = 4, kernel = 3";
const POOL: &str = "op = 'max_pool', kernel = 2";

fn run(shape: &str, nodes: &[&str], settings: &str) -> Outcome {
    let profile = changed(&Profile::parse("toy", TOY).unwrap(), settings).unwrap();
    checked(&small_graph(shape, nodes), &profile, &Options::default())
}

#[test]
fn the_buffer_holds_what_cannot_be_overwritten() {
    let check = |shape: &str, nodes: &[&str], settings: &str, bytes: u64| {
        assert_eq!(run(shape, nodes, settings).summary.peak_activation_bytes, bytes, "{nodes:?} with {settings}");
    };
    check(MAP, &["op = 'relu'"], "", 256);
    check(MAP, &["op = 'relu'"], "compiler.arena.overwrite_inputs=false", 2 * 256);
    check("[1, 100]", &["op = 'dense', features = 10"], "", 100 + 10);
    // Output row 1 still needs input row 0, so the output begins two rows early, however the padding is written.
    check(MAP, &[CONV_3X3], "", 256 + 2 * 32);
    let pad = "op = 'pad', pads = [[0, 0], [0, 0], [1, 1], [1, 1]]";
    check(MAP, &[pad, "op = 'conv', channels = 4, kernel = 3, padding = 'valid'"], "", 256 + 2 * 32);
    check(MAP, &[CONV_3X3; 2], "", 256 + 4 * 32);
    // In a long chain, those rows would add up to more than a second map.
    check(MAP, &[CONV_3X3; 10], "", 2 * 256);
    // The last output row must end before the last input row begins.
    check(MAP, &["op = 'conv', channels = 8"], "", 512 + 32);
    // Two rows wait for the pool, whose own rows are 16 bytes.
    check(MAP, &[CONV_3X3, POOL], "", 256 + 2 * 32 + 16);
    let branch = format!("{CONV_3X3}, name = 'branch'");
    check(MAP, &[CONV_3X3, &branch, "op = 'add', in = ['input', 'branch']"], "", 2 * 256 + 2 * 32);
    // A depth of 36, four channels, and 144 weights of which 100 bytes are copied.
    let scratch = ["per_depth=4", "per_channel=14", "per_weight=2", "max_weight_bytes=100"];
    let scratch = scratch.map(|setting| format!("compiler.arena.scratch.int8.conv.{setting}")).join(" ");
    check(MAP, &[CONV_3X3], &scratch, 256 + 2 * 32 + 4 * 36 + 14 * 4 + 100);
}

/// The checker sees that every operand has a buffer, and that live ones are disjoint.
#[test]
fn the_planned_buffer_ends_after_every_address_in_it() {
    let profile = Profile::load("stm32u575").unwrap().with(&[("memory.sram.kib", 1_000_000_000.into())]).unwrap();
    for seed in 0..200 {
        let program = checked(&random::graph(seed), &profile, &Options::default()).program;
        let top = program.buffers.iter().map(|buffer| buffer.offset.unwrap() + buffer.bytes).max();
        assert!(top.unwrap_or(0) <= program.peak_activation_bytes, "seed {seed}");
    }
}

#[test]
fn only_the_largest_blocks_go_to_external_ram() {
    let nodes = ["op = 'conv', channels = 4, stride = 2", "op = 'conv', channels = 4"];
    let summary = run("[1, 4, 128, 128]", &nodes, "").summary;
    assert_eq!((summary.read_bytes, summary.write_bytes, summary.fits), (65_536, 0, true));
    assert!((summary.time.spill_ms - 65.536).abs() < 1e-9);
    assert_eq!(run("[1, 4, 128, 128]", &nodes, "memory.sram.kib=65").summary.read_bytes, 0);
    let overflow = run("[1, 4, 128, 128]", &nodes, "memory.dram.kib=63").program.overflows[0].clone();
    assert_eq!((&*overflow.memory, overflow.needed_bytes), ("dram", 65_536));
}

#[test]
fn weights_take_time_only_in_external_flash() {
    let dense = |inputs| run(&format!("[1, {inputs}]"), &["op = 'dense', features = 32, bias = false"], "");
    assert_eq!(dense(32).summary.time.weights_ms, 0.0);
    assert!((dense(33).summary.time.weights_ms - 33.0 * 32.0 / 1000.0).abs() < 1e-9);
    assert!(dense(256).summary.fits);
    assert_eq!(dense(257).program.overflows[0].memory, "external_flash");
}

#[test]
fn each_loop_level_has_its_price() {
    let check = |nodes: &[&str], settings, cycles: u64| {
        assert_eq!(run(MAP, nodes, settings).summary.mac_cycles, cycles, "{nodes:?} with {settings}");
    };
    // 256 outputs of depth 36, from 64 patches of nine positions.
    let (arithmetic, rest) = (256 * 36 * 2, 64 * 9 * 30 + 256 * 9 + 256 * 10 + 100);
    check(&[CONV_3X3], "", arithmetic + rest);
    check(&[CONV_3X3], "host.relative_cpi=0.5", (arithmetic + rest) / 2);
    // A fused ReLU is the clamp that is there anyway, and a fused pool saves its call.
    check(&[CONV_3X3, "op = 'relu'", POOL], "", arithmetic + rest + 64 * 3);
    check(&["op = 'relu'", POOL], "", 256 * 3 + 64 * 3 + 2 * 50);
    // At 5 cycles against 2, skipping zeros pays only when over 60% are zero.
    check(&[&format!("{CONV_3X3}, sparsity_pct = 50")], "", arithmetic + rest);
    check(&[&format!("{CONV_3X3}, sparsity_pct = 75")], "", 256 * 9 * 5 + rest);
}

/// ST's submissions to MLPerf Tiny v1.2 (STM32H7A3) and v1.3.
#[test]
fn mlperf_tiny_times_on_three_boards() {
    let boards = [
        ("stm32h7a3", [1.225, 40.845, 23.804]),
        ("stm32u575", [3.209, 109.493, 59.266]),
        ("stm32l4r5", [4.794, 165.673, 89.437]),
    ];
    for (board, times_ms) in boards {
        let profile = Profile::load(board).unwrap();
        for (model, measured_ms) in ["autoencoder", "resnet8", "mobilenet-vww"].into_iter().zip(times_ms) {
            let summary = checked(&bundled_model(model), &profile, &Options::default()).summary;
            assert!(summary.fits);
            assert!((summary.latency_ms / measured_ms - 1.0).abs() < 0.08, "{model} on {board}: {summary:?}");
        }
    }
}

#[test]
fn the_autoencoders_weights_fit_half_a_megabyte_only_as_int8() {
    let options = Options { dtype: Some(npusim_ir::DType::Fp32), ..Options::default() };
    let (graph, profile) = (bundled_model("autoencoder"), Profile::load("stm32f401").unwrap());
    assert!(checked(&graph, &profile, &Options::default()).summary.fits);
    let overflow = checked(&graph, &profile, &options).program.overflows[0].clone();
    // 264,192 weights and 1,672 biases.
    assert_eq!((&*overflow.memory, overflow.needed_bytes), ("flash", 4 * (264_192 + 1_672)));
}

#[test]
fn weights_beyond_the_cache_cost_each_use() {
    let cycles = |kib| {
        let settings = format!("host.weight_cache_kib={kib} host.kernels.int8.conv.per_missed_mac=3");
        run("[1, 64, 2, 2]", &["op = 'conv', channels = 64"], &settings).summary.mac_cycles
    };
    // Of 4 KiB of weights, three quarters miss a cache of 1 KiB, at each of 4 positions.
    assert_eq!(cycles(1) - cycles(4), 3 * 1024 * 4 * 3);
    assert_eq!(cycles(4), cycles(64));
}
