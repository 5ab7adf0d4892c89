//! Random chips: hierarchies of up to three levels, with any kind of engine and any compiler policy.

use std::fmt::Write;

use npusim_hw::Profile;
use proptest::option;
use proptest::prelude::*;
use proptest::sample::select;

/// A whole profile, which shows as its text.
#[derive(Clone)]
pub struct Design(String);

impl std::fmt::Debug for Design {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl Design {
    pub fn profile(&self) -> Profile {
        Profile::parse("design", &self.0).unwrap_or_else(|error| panic!("{error}"))
    }
}

/// Whether rates are any numbers, or only those that the compiler plans with.
#[derive(Clone, Copy, PartialEq)]
pub enum Rates {
    Any,
    Planned,
}

/// They shrink to fewer memories, plainer links and fewer options.
pub fn designs(rates: Rates) -> impl Strategy<Value = Design> {
    (engines(), hierarchy(rates), policy(), any::<bool>()).prop_map(|(engines, hierarchy, policy, shares_sram)| {
        let host = "kernels.fp32 = { conv.per_mac = 1, elementwise.per_output = 2 }";
        Design(format!("{hierarchy}{policy}host = {{ shares_sram = {shares_sram}, {host} }}\n{engines}"))
    })
}

/// A line of TOML, or nothing. It shrinks to nothing.
fn maybe(chance: f64, line: impl Strategy<Value = String>) -> impl Strategy<Value = String> {
    option::weighted(chance, line).prop_map(|line| line.map_or(String::new(), |line| line + "\n"))
}

fn maybe_one_of(chance: f64, lines: &[&str]) -> impl Strategy<Value = String> + use<> {
    maybe(chance, select(Vec::from_iter(lines.iter().map(|line| line.to_string()))))
}

fn rate(rates: Rates, low: f64, high: f64) -> impl Strategy<Value = f64> {
    (low.log2()..high.log2()).prop_map(move |octaves| match rates {
        Rates::Any => (octaves.exp2() * 1e3).round() / 1e3,
        Rates::Planned => {
            (octaves * 2.0).round().div_euclid(2.0).exp2()
                * if (octaves * 2.0).round() % 2.0 == 0.0 { 1.0 } else { 1.5 }
        }
    })
}

/// A size from `2^low` to `2^high`, as likely in any doubling.
fn kib(low: u32, high: u32) -> impl Strategy<Value = u64> {
    (low * 4..high * 4).prop_map(|quarters| (f64::from(quarters) / 4.0).exp2() as u64)
}

fn link(name: &'static str, keys: &'static str, rates: Rates) -> impl Strategy<Value = String> {
    let extras = (select(vec![0.0, 0.25]), select(vec![0, 256, 4096]), select(vec![0, 0, 64]));
    (rate(rates, 0.25, 32.0), any::<bool>(), extras).prop_map(move |(gb_per_s, streams, (startup_us, chunk, burst))| {
        let timing =
            format!("streams = {streams}, startup_us = {startup_us}, chunk_bytes = {chunk}, burst_bytes = {burst}");
        format!("dma.{name} = {{ {keys}gb_per_s = {gb_per_s}, {timing} }}\n")
    })
}

fn hierarchy(rates: Rates) -> impl Strategy<Value = String> {
    let sram = [
        "memory.sram.persistent = true",
        "memory.sram.holds = ['activations']",
        "memory.sram.blocks = [3, 2]",
        "memory.sram.banks = 3",
    ];
    let nearer = (kib(1, 8), link("fill", "ends = ['sram', 'l1'], ", rates))
        .prop_map(|(kib, link)| format!("memory.l1 = {{ kib = {kib}, level = 0 }}\n{link}"));
    let farther = (kib(6, 13), any::<bool>(), link("noc", "ends = ['l2', 'sram'], ", rates))
        .prop_map(|(kib, cache, link)| format!("memory.l2 = {{ kib = {kib}, level = 2, cache = {cache} }}\n{link}"));
    let channels = (link("rdma", "", rates), link("wdma", "", rates), link("getw", "", rates));
    let edge = prop_oneof![channels.prop_map(|(a, b, c)| a + &b + &c), link("bus", "", rates)];
    let weights = (kib(0, 8), prop::bool::weighted(0.2))
        .prop_map(|(kib, persistent)| format!("memory.weights = {{ kib = {kib}, persistent = {persistent} }}"));
    let sums =
        kib(1, 6).prop_map(|kib| format!("memory.sums = {{ kib = {kib}, level = 1, holds = ['partial_sums'] }}"));
    let buffers = (maybe(0.5, weights), maybe(0.1, sums), maybe_one_of(0.4, &sram));
    (rate(rates, 200.0, 1500.0), kib(2, 12), maybe(0.5, prop_oneof![nearer, farther]), edge, buffers).prop_map(
        |(clock_mhz, kib, third, edge, (weights, sums, sram))| {
            format!("clock_mhz = {clock_mhz}\nmemory.dram.kib = 100000000\nmemory.sram.kib = {kib}\n{sram}{third}{weights}{sums}{edge}")
        },
    )
}

fn policy() -> impl Strategy<Value = String> {
    let limits = [
        "compiler.tiling.axes = ['batch', 'heads', 'rows', 'cols']",
        "compiler.tiling.halos = 'recompute'",
        "compiler.tiling.hold_weights = false",
        "compiler.tiling.results = 'external'",
        "compiler.tiling.double_buffer = true",
        "compiler.tiling.prefetch_weights = true",
        "compiler.tiling.ring_buffers = true",
        "compiler.tiling.copies = false",
        "compiler.tiling.inputs = 'external'\ncompiler.tiling.chain_kernels = ['conv']",
    ];
    let tiling = (1..6u64, maybe_one_of(0.6, &limits))
        .prop_map(|(most, limit)| format!("{limit}compiler.tiling.max_chain = {most}"));
    let fusion = "compiler.fold_pad_into = ['Conv']\n\
        compiler.fuse.all = { head = ['Conv', 'Gemm', 'MatMul', 'Add'], then = [['Relu', 'Silu'], ['Add'], ['MaxPool']] }";
    let rescale = "compiler.rescale = { around = ['Add'], forks = true }";
    let others = [
        rescale,
        "compiler.in_place = ['Concat', 'Pad', 'Split', 'Slice']",
        "compression.default_bits = 6",
        "compiler.transpose_channel_pads = true",
    ];
    (maybe(0.85, tiling), maybe_one_of(0.5, &[fusion]), maybe_one_of(0.35, &others)).prop_map(|(a, b, c)| a + &b + &c)
}

fn engines() -> impl Strategy<Value = String> {
    let kinds = select(vec![
        "kind = 'mac'\nmodes.conv = { kernels = ['conv'], pixels = 4, in_channels = 8, out_channels = 8, startup_cycles = 4 }",
        "kind = 'systolic'\ndataflow = 'os'",
        "kind = 'systolic'\ndataflow = 'ws'",
        "kind = 'systolic'\ndataflow = 'is'",
        "kind = 'tile'\ncores = { block = [2, 4, 2], local_kib = 4, accumulate_cycles = 1, stream_bytes_per_cycle = 4 }\n\
         modes.depthwise = { kernels = ['depthwise'], out_channels = 16 }",
    ]);
    let options = [
        "command_cycles = 200",
        "count = 2",
        "direct = true",
        "blocks = { kib = 8, max_size = [16, 16, 64], split_channels = 8, copy_run_bytes = 16 }",
        "modes.unit = { kernels = ['depthwise'], out_channels = 16, window = [3, 3] }",
        "streams = { results_per_cycle = 16, word_bytes = 32, cycles_per_access = 1, channels_per_pass = 16, narrow = ['pool'] }",
    ];
    let second = "[engines.vector]\nkind = 'mac'\nrows = 1\ncols = 1\nmodes_at = [1, 1]\ndtypes = { int8 = 1 }\nmemory = 'sram'\n\
        modes.all = { kernels = ['elementwise'], out_channels = 64 }";
    (kinds, 2..40u64, 2..40u64, maybe_one_of(0.5, &options), maybe_one_of(0.15, &[second])).prop_map(
        |(kind, rows, cols, option, second)| {
            let mut text = format!("[array]\n{kind}\nrows = {rows}\ncols = {cols}\nmodes_at = [16, 16]\n{option}");
            let _ = writeln!(text, "default_dtype = 'int8'\ndtypes = {{ int8 = 1, int16 = 2, bf16 = 2 }}");
            text + "modes.vector = { kernels = ['elementwise'], out_channels = 16 }\n" + &second
        },
    )
}
