//! A chip with round numbers, for arithmetic done by hand.

use npusim_hw::Profile;
use npusim_sim::{Options, Outcome};
use npusim_tests::{changed, checked, small_graph};

/// One cycle is a microsecond, and so is one byte on any link.
const TOY: &str = r#"
clock_mhz = 1
memory = { sram.kib = 64, dram.kib = 1000000 }
dma = { rdma.gb_per_s = 0.001, wdma.gb_per_s = 0.001, getw.gb_per_s = 0.001 }
compiler.tiling = { max_chain = 4 }
operators.supported = ["Conv", "Relu", "Add"]
host.kernels.fp32 = { conv.per_mac = 1, elementwise.per_output = 3 }

[array]
kind = "mac"
rows = 16
cols = 4
modes_at = [16, 4]
default_dtype = "int8"
dtypes = { int8 = 1 }
modes.conv = { kernels = ["conv"], pixels = 4, in_channels = 4, out_channels = 4 }
modes.vector = { kernels = ["elementwise"], out_channels = 8 }
"#;

pub const POINTWISE: &str = "op = 'conv', channels = 8, bias = false";
pub const CONV_3X3: &str = "op = 'conv', channels = 8, kernel = 3, bias = false";

pub fn toy(settings: &str) -> Profile {
    changed(&Profile::parse("toy", TOY).unwrap(), settings).unwrap()
}

pub fn run(shape: &str, nodes: &[&str], settings: &str) -> Outcome {
    checked(&small_graph(shape, nodes), &toy(settings), &Options::default())
}

pub fn latency_us(outcome: &Outcome) -> u64 {
    (outcome.summary.latency_ms * 1e3).round() as u64
}

/// The policy of a compiler that cuts only positions, and keeps nothing from one tile for the next.
pub const PLAIN_TILES: &str = "compiler.tiling.axes=['rows','cols'] compiler.tiling.halos=recompute \
    compiler.tiling.hold_weights=false compiler.tiling.results=external";

/// Bytes of activations read, activations written, and weights fetched.
pub fn traffic(outcome: &Outcome) -> [u64; 3] {
    [outcome.summary.read_bytes, outcome.summary.write_bytes, outcome.summary.weight_bytes]
}
