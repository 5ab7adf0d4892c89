//! The tile array, against published figures for AMD's XDNA 2 and against arithmetic done separately.

use npusim_hw::Profile;
use npusim_ir::DType::{self, Bf16, Int8};
use npusim_sim::{Options, Outcome};
use npusim_tests::{assert_within, bundled_model, changed, checked, small_graph};

fn stx(settings: &str) -> Result<Profile, String> {
    changed(&Profile::load("amd-stx-tuned").unwrap(), settings).map_err(|error| error.to_string())
}

fn run(shape: &str, nodes: &[&str], dtype: DType, settings: &str) -> Outcome {
    checked(&small_graph(shape, nodes), &stx(settings).unwrap(), &Options { dtype: Some(dtype), ..Options::default() })
}

fn product([m, k, n]: [u64; 3], dtype: DType, settings: &str) -> Outcome {
    run(&format!("[{m}, {k}]"), &[&format!("op = 'dense', features = {n}, bias = false")], dtype, settings)
}

/// Table 3 of arXiv:2512.13282. The last two shapes are not among the profile's cases.
#[test]
fn tuned_products_reach_the_published_rate() {
    let cases = [
        ([4032, 4320, 4608], Int8, 37.35),
        ([4032, 4224, 4608], Bf16, 14.52),
        ([4480, 4224, 4608], Int8, 36.13),
        ([4480, 4160, 4480], Bf16, 13.67),
    ];
    for (shape, dtype, tops) in cases {
        let summary = product(shape, dtype, "").summary;
        assert_within(2.0 * summary.macs as f64 / summary.latency_ms / 1e9, tops, 0.15);
    }
}

/// The matrix-vector test of AMD's IRON, in GB/s of weights.
#[test]
fn columns_add_bandwidth_until_the_dram_saturates() {
    for (cols, gb_per_s) in [(1, 12.67), (2, 22.34), (4, 40.51), (8, 42.37)] {
        let summary = product([1, 8192, 2048], Bf16, &format!("array.cols={cols}")).summary;
        assert_within(summary.weight_bytes as f64 / summary.latency_ms / 1e6, gb_per_s, 0.25);
    }
}

/// Table 1 of that paper: one core's MACs a cycle, on the deepest tile that its memory holds.
#[test]
fn one_core_runs_at_the_published_rate() {
    for (shape, dtype, macs_per_cycle) in [([64, 232, 64], Int8, 450.6), ([48, 152, 48], Bf16, 158.1)] {
        let summary = product(shape, dtype, "array.rows=1 array.cols=1").summary;
        assert_within(summary.macs as f64 / summary.mac_cycles as f64, macs_per_cycle, 0.03);
    }
}

#[test]
fn cycles_follow_the_blocks() {
    const ROUND: &str = "array.cores.accumulate_cycles=4 array.cores.conv_cost=5 array.cores.stream_bytes_per_cycle=64";
    let dense = "op = 'dense', features = 128";
    let cases = [
        // 8 x 16 blocks of results make 2 x 2 for each core. Each has 5 blocks of depth, in one tile.
        ("[64, 40]", dense, Int8, "", 2 * 2 * (5 + 4)),
        ("[64, 40]", dense, Bf16, "", 2 * 2 * (5 * 3 + 4)),
        ("[65, 33]", dense, Int8, "", 3 * 2 * (5 + 4)),
        ("[64, 40]", dense, Int8, "array.cores.kernel_cost=3", 2 * 2 * (5 * 3 + 4)),
        ("[64, 40]", dense, Int8, "array.cols=4", 2 * 4 * (5 + 4)),
        // With one block of channels, all 32 cores share the 32 blocks of positions.
        ("[1, 3, 16, 16]", "op = 'conv', channels = 8, kernel = 3", Int8, "", 9 * 5 + 4),
        // A core is sent 16 rows of 40 bytes, at a byte a cycle.
        ("[64, 40]", dense, Int8, "array.cores.stream_bytes_per_cycle=1", 16 * 40),
        // Vector work takes 256 bytes every 8 cycles, whichever axis is short.
        ("[1, 64, 16, 16]", "op = 'relu'", Int8, "", 64 * 8),
        ("[1, 1, 128, 128]", "op = 'relu'", Bf16, "", 2 * 64 * 8),
    ];
    for (shape, node, dtype, settings, cycles) in cases {
        let outcome = run(shape, &[node], dtype, &format!("{ROUND} {settings}"));
        assert_eq!(outcome.summary.mac_cycles, cycles, "{shape} {node} {dtype} {settings}");
    }
}

#[test]
fn operands_are_read_again_unless_the_sram_holds_them() {
    let traffic = |settings| {
        let summary = product([256, 64, 512], Int8, settings).summary;
        [summary.read_bytes / (256 * 64), summary.weight_bytes / (64 * 512)]
    };
    assert_eq!(traffic(""), [1, 1]);
    assert_eq!(traffic("pins.a.node=dense_0 pins.a.tile={rows=64,channels=128,depth=32}"), [512 / 128, 256 / 64]);
}

#[test]
fn less_hardware_is_slower() {
    let latency_ms = |settings| product([2048, 2048, 2048], Int8, settings).summary.latency_ms;
    let cuts = ["array.cols=4", "array.rows=2", "array.cores.local_kib=4", "memory.sram.kib=32", "dma.bus.gb_per_s=10"];
    for settings in cuts {
        assert!(latency_ms(settings) > 1.15 * latency_ms(""), "{settings}");
    }
    assert_eq!(stx("array.cols=3").unwrap().chip().hierarchy.memories[0].bytes, 3 * 512 * 1024);
}

/// One laptop is 1.89 to 2.16 times as fast in turbo mode as in its default one.
#[test]
fn half_the_clock_stands_for_the_default_power_mode() {
    let (model, turbo) = (bundled_model("yolov8n"), Profile::load("amd-stx").unwrap());
    let [fast_ms, slow_ms] = ["", "clock_mhz=900"]
        .map(|settings| checked(&model, &changed(&turbo, settings).unwrap(), &Options::default()).summary.latency_ms);
    assert!((1.89..=2.16).contains(&(slow_ms / fast_ms)), "{}", slow_ms / fast_ms);
}

#[test]
fn impossible_cores_are_refused() {
    let cases = [
        ("array.cores.local_kib=1", "must be at least 2"),
        ("array.cores.block=[8,0,8]", "three sizes"),
        ("array.cores.conv_cost=0.5", "at least 1"),
        ("array.cores.staging_share=1.5", "from 0 to 1"),
        ("array.cores.stream_bytes_per_cycle=0", "must be at least"),
        ("array.kind=mac", "only a tile array"),
        ("array.cols=1000000000", "times `array.cols`"),
    ];
    for (settings, expected) in cases {
        let error = stx(settings).unwrap_err();
        assert!(error.contains(expected), "{error}");
    }
}
