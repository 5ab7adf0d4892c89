//! What each engine must satisfy, and all of them together.

use strum::IntoEnumIterator;

use super::{Checked, MAX_PADDING, MIN_RATE};
use crate::error::Fault;
use crate::{Array, ArrayKind, Blocks, Chip, Content, Cores, Kernel, MAX_ENGINES, Mode, Streams};

const WIDEST_ELEMENT_BYTES: u64 = 4;

pub(super) fn check(chip: &Chip) -> Checked {
    require!(chip.array.is_some() || chip.engines.is_empty(), "engines", "needs an [array], the first engine");
    require!(chip.engines.len() < MAX_ENGINES, "engines", "may have at most {} engines", MAX_ENGINES - 1);
    for name in ["array", "host"] {
        require!(!chip.engines.contains_key(name), "engines.{name}", "is the name of [{name}]; choose another");
    }
    for (index, (_, engine)) in chip.engines().enumerate() {
        let in_table = |fault: Fault| {
            let table = chip.engine_key(index);
            Fault::new(if fault.key.is_empty() { table } else { format!("{table}.{}", fault.key) }, fault.message)
        };
        check_engine(chip, engine).map_err(in_table)?;
    }
    let Some(array) = &chip.array else { return Ok(()) };
    require!(array.default_dtype.is_some(), "array", "missing key `default_dtype`");
    let has_default = array.default_dtype.is_some_and(|dtype| array.dtypes.contains_key(&dtype));
    require!(has_default, "array.default_dtype", "must be in `array.dtypes`");
    // The array's types are the chip's, so an engine that lacks one cannot stand in for it.
    let has_types = |engine: &Array| array.dtypes.keys().all(|dtype| engine.dtypes.contains_key(dtype));
    let is_served = |kernel: Kernel| chip.engines().any(|(_, engine)| engine.serves(kernel) && has_types(engine));
    let unserved =
        [Kernel::Elementwise, Kernel::Conv].into_iter().chain(Kernel::iter()).find(|&class| !is_served(class));
    match unserved {
        Some(kernel) if !array.takes(kernel) => Err(Fault::new(
            "array.kernels",
            format!("leaves out `{kernel}`, and no other engine takes it in all its types"),
        )),
        Some(kernel) if kernel.fallback().is_none() => {
            Err(Fault::new("array.modes", format!("needs a mode for `{kernel}`, which others fall back on")))
        }
        Some(kernel) => Err(Fault::new("array.modes", format!("needs a mode for `{kernel}`, which cores do not run"))),
        None => Ok(()),
    }
}

/// Its faults have keys within the engine's table.
fn check_engine(chip: &Chip, engine: &Array) -> Checked {
    for (key, size) in [("rows", engine.rows), ("cols", engine.cols), ("count", engine.count)] {
        require!(size > 0, "{key}", "must be at least 1");
    }
    require!((1..=engine.count).contains(&engine.team()), "count_per_frame", "must be from 1 to `count`");
    require!(!engine.modes_at.contains(&0), "modes_at", "must be at least [1, 1]");
    let (is_systolic, is_tile) = (engine.kind == ArrayKind::Systolic, engine.kind == ArrayKind::Tile);
    require!(engine.cores.is_some() || !is_tile, "", "a tile array needs [array.cores]");
    require!(engine.cores.is_none() || is_tile, "cores", "only a tile array has cores");
    require!(engine.dataflow.is_some() || !is_systolic, "", "a systolic array needs `dataflow`: os, ws or is");
    require!(engine.dataflow.is_none() || is_systolic, "dataflow", "only a systolic array has a dataflow");
    require!(!engine.dtypes.is_empty(), "dtypes", "needs at least one type, such as int8 = 1");
    for (precision, &cost) in &engine.dtypes {
        require!(cost >= 1.0, "dtypes.{precision}", "must be at least 1, the cost of the fastest type");
    }
    require!(
        engine.head_bytes_per_cycle.is_none_or(|rate| rate >= MIN_RATE),
        "head_bytes_per_cycle",
        "must be at least {MIN_RATE}"
    );
    if let Some(name) = &engine.memory {
        let memory = &chip.hierarchy[chip.hierarchy.named(name).map_err(|message| Fault::new("memory", message))?];
        let is_near = memory.holds(Content::Activations) && !memory.is_store();
        require!(is_near, "memory", "must have a level, and hold activations");
    }
    engine.streams.iter().try_for_each(check_streams)?;
    engine.blocks.iter().try_for_each(check_blocks)?;
    engine.cores.iter().try_for_each(check_cores)?;
    engine.modes.iter().try_for_each(|(name, mode)| check_mode(name, mode, engine))
}

fn check_streams(streams: &Streams) -> Checked {
    require!(streams.results_per_cycle >= MIN_RATE, "streams.results_per_cycle", "must be at least {MIN_RATE}");
    require!(streams.word_bytes > 0, "streams.word_bytes", "must be at least 1");
    require!(streams.channels_per_pass != Some(0), "streams.channels_per_pass", "must be at least 1");
    let is_rate = streams.curve_results_per_cycle.is_none_or(|rate| rate >= MIN_RATE);
    require!(is_rate, "streams.curve_results_per_cycle", "must be at least {MIN_RATE}");
    Ok(())
}

fn check_blocks(blocks: &Blocks) -> Checked {
    let sizes: [(_, &[u64]); 4] = [
        ("max_size", &blocks.max_size),
        ("max_window", &blocks.max_window.unwrap_or([1, 1])),
        ("pad_channels", &[blocks.pad_channels]),
        ("split_channels", &[blocks.split_channels]),
    ];
    for (key, sizes) in sizes {
        require!(
            sizes.iter().all(|size| (1..=MAX_PADDING).contains(size)),
            "blocks.{key}",
            "must be from 1 to {MAX_PADDING}"
        );
    }
    require!(!blocks.bank_bytes.contains(&0), "blocks.bank_bytes", "must be at least [1, 1]");
    let least_kib = blocks.bank_bytes.iter().sum::<u64>().div_ceil(1024);
    require!(
        blocks.kib >= least_kib,
        "blocks.kib",
        "must be at least {least_kib}, to hold a bank of sums and one of input"
    );
    require!(blocks.copy_run_bytes != Some(0), "blocks.copy_run_bytes", "must be at least 1");
    Ok(())
}

fn check_cores(cores: &Cores) -> Checked {
    let in_range = cores.block.iter().all(|side| (1..=MAX_PADDING).contains(side));
    require!(in_range, "cores.block", "must be three sizes from 1 to {MAX_PADDING}");
    let [m, k, n] = cores.block;
    let least_kib = ((2 * (m + n) * k + m * n) * WIDEST_ELEMENT_BYTES).div_ceil(1024);
    require!(cores.local_kib >= least_kib, "cores.local_kib", "must be at least {least_kib}, to hold one block");
    require!(cores.conv_cost * cores.kernel_cost >= 1.0, "cores.conv_cost", "times `kernel_cost` must be at least 1");
    require!(cores.kernel_cost >= 1.0, "cores.kernel_cost", "must be at least 1");
    require!(cores.stream_bytes_per_cycle >= MIN_RATE, "cores.stream_bytes_per_cycle", "must be at least {MIN_RATE}");
    Ok(())
}

fn check_mode(name: &str, mode: &Mode, engine: &Array) -> Checked {
    let lanes = [
        ("pixels", mode.pixels),
        ("in_channels", mode.in_channels),
        ("out_channels", mode.out_channels),
        ("window", mode.window[0] * mode.window[1]),
    ];
    for (key, count) in lanes.into_iter().chain(mode.max_rows.map(|rows| ("max_rows", rows))) {
        require!(count > 0, "modes.{name}.{key}", "must be at least 1");
    }
    require!(mode.cycles_per_row >= 1.0, "modes.{name}.cycles_per_row", "must be at least 1");
    require!(mode.split_window_cost >= 1.0, "modes.{name}.split_window_cost", "must be at least 1");
    if mode.multiplies() {
        require!(mode.scales, "modes.{name}.scales", "must be true in a mode for products, whose lanes are the array");
        let macs = (lanes.iter().map(|&(_, count)| count as f64).product::<f64>() / mode.cycles_per_row).ceil();
        let units = (engine.modes_at[0] * engine.modes_at[1]) as f64 * engine.macs_per_unit();
        require!(macs <= units, "modes.{name}", "uses {macs} MACs a cycle; `modes_at` has {units}");
    }
    Ok(())
}
