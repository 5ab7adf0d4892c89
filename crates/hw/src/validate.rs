//! What a profile must satisfy beyond its types. The scheduler and timing rely on all of it.

use crate::error::Fault;
use crate::{Array, ArrayKind, Chip, Host, Kernel, Mode};

/// Largest padding unit of a layout or of weights; it keeps padded sizes inside 64 bits.
const MAX_PADDING: u64 = 4096;
/// Slowest clock or channel, in its own unit; it keeps times finite.
const MIN_RATE: f64 = 1e-6;
/// The SRAM of all columns together; it keeps sizes in bytes inside 64 bits.
const MAX_SRAM_KIB: u64 = 1_000_000_000;
const WIDEST_ELEMENT_BYTES: u64 = 4;

type Checked = Result<(), Fault>;

/// Fails with a key and a message, both formatted only then.
macro_rules! require {
    ($condition:expr, $key:literal, $($message:tt)+) => {{
        let holds: bool = $condition;
        if !holds {
            return Err(Fault::new(format!($key), format!($($message)+)));
        }
    }};
}

pub(crate) fn validate(chip: &Chip) -> Checked {
    check_rates(chip)?;
    check_memory(chip)?;
    check_streams(chip)?;
    check_cores(chip)?;
    check_formats(chip)?;
    check_host(&chip.host)?;
    let prices_a_type = chip.energy.as_ref().is_none_or(|energy| !energy.mac_pj.is_empty());
    require!(prices_a_type, "energy.mac_pj", "needs at least one type, such as int8 = 0.3");
    chip.array.as_ref().map_or(Ok(()), check_array)
}

fn check_rates(chip: &Chip) -> Checked {
    let dma = &chip.dma;
    let rates = [
        ("clock_mhz", Some(chip.clock_mhz)),
        ("host.clock_mhz", chip.host.clock_mhz),
        ("host.link_gb_per_s", chip.host.link_gb_per_s),
        ("dma.rdma.gb_per_s", dma.rdma.as_ref().map(|channel| channel.gb_per_s)),
        ("dma.wdma.gb_per_s", dma.wdma.as_ref().map(|channel| channel.gb_per_s)),
        ("dma.getw.gb_per_s", dma.getw.as_ref().map(|channel| channel.gb_per_s)),
        ("dma.bus.gb_per_s", dma.bus.as_ref().map(|bus| bus.gb_per_s)),
        ("compiler.tiling.planning_bytes_per_cycle", chip.compiler.tiling.as_ref().map(|t| t.planning_bytes_per_cycle)),
    ];
    for (key, rate) in rates {
        require!(rate.is_none_or(|rate| rate >= MIN_RATE), "{key}", "must be at least {MIN_RATE}");
    }
    Ok(())
}

fn check_memory(chip: &Chip) -> Checked {
    let (memory, dma) = (&chip.memory, &chip.dma);
    require!(memory.sram.kib > 0, "memory.sram.kib", "must be at least 1");
    let banks_hold_a_command = memory.sram.banks.is_none_or(|banks| (2..=1024).contains(&banks));
    require!(banks_hold_a_command, "memory.sram.banks", "must be from 2, for an input and an output, to 1024");
    let is_share = memory.sram.largest_pool_share.is_none_or(|share| share > 0.0 && share <= 1.0);
    require!(is_share, "memory.sram.largest_pool_share", "must be above 0 and at most 1");
    let reachable = memory.dram.is_none() || (dma.rdma.is_some() && dma.wdma.is_some());
    require!(reachable, "memory.dram", "needs the channels [dma.rdma] and [dma.wdma]");
    let has_internal_flash = memory.external_flash.is_none() || memory.flash.is_some();
    require!(has_internal_flash, "memory.external_flash", "needs [memory.flash]; call a chip's only flash that");
    let plain_cpu = chip.array.is_none() && memory.sram.banks.is_none();
    require!(plain_cpu || chip.compiler.arena.is_none(), "compiler.arena", "is for a chip without [array] or banks");
    if let Some(tiling) = &chip.compiler.tiling {
        require!(memory.dram.is_some(), "compiler.tiling", "needs [memory.dram], where tiles meet");
        require!((1..=64).contains(&tiling.max_chain), "compiler.tiling.max_chain", "must be from 1 to 64");
    }
    Ok(())
}

fn check_streams(chip: &Chip) -> Checked {
    let Some(streams) = &chip.streams else { return Ok(()) };
    require!(chip.array.is_some(), "streams", "needs an [array] to feed");
    require!(streams.results_per_cycle >= MIN_RATE, "streams.results_per_cycle", "must be at least {MIN_RATE}");
    require!(streams.word_bytes > 0, "streams.word_bytes", "must be at least 1");
    require!(streams.channels_per_pass > 0, "streams.channels_per_pass", "must be at least 1");
    Ok(())
}

fn check_cores(chip: &Chip) -> Checked {
    let sram = &chip.memory.sram;
    require!(chip.array.is_some() || !sram.per_column, "memory.sram.per_column", "needs an [array] with columns");
    let Some(array) = &chip.array else { return Ok(()) };
    let is_countable = !sram.per_column || sram.kib * array.cols <= MAX_SRAM_KIB;
    require!(is_countable, "memory.sram.kib", "times `array.cols` must be at most {MAX_SRAM_KIB}");
    let is_tile = array.kind == ArrayKind::Tile;
    require!(array.cores.is_some() || !is_tile, "array", "a tile array needs [array.cores]");
    require!(array.cores.is_none() || is_tile, "array.cores", "only a tile array has cores");
    let Some(cores) = &array.cores else { return Ok(()) };
    require!(chip.compiler.tiling.is_none(), "compiler.tiling", "is not for a tile array, which does its own blocking");
    require!(chip.streams.is_none(), "streams", "is not for a tile array, whose streams are in [array.cores]");
    let in_range = cores.block.iter().all(|side| (1..=MAX_PADDING).contains(side));
    require!(in_range, "array.cores.block", "must be three sizes from 1 to {MAX_PADDING}");
    let [m, k, n] = cores.block;
    let least_kib = ((2 * (m + n) * k + m * n) * WIDEST_ELEMENT_BYTES).div_ceil(1024);
    require!(cores.local_kib >= least_kib, "array.cores.local_kib", "must be at least {least_kib}, to hold one block");
    require!(cores.conv_cost >= 1.0, "array.cores.conv_cost", "must be at least 1");
    require!(cores.staging_share <= 1.0, "array.cores.staging_share", "must be from 0 to 1");
    for (key, rate) in [("stream", cores.stream_bytes_per_cycle), ("planning", cores.planning_bytes_per_cycle)] {
        require!(rate >= MIN_RATE, "array.cores.{key}_bytes_per_cycle", "must be at least {MIN_RATE}");
    }
    let has_depthwise = array.modes.values().any(|mode| mode.kernels.contains(&Kernel::Depthwise));
    require!(has_depthwise, "array.modes", "a tile array needs a mode for `depthwise`, which it does not block");
    Ok(())
}

fn check_formats(chip: &Chip) -> Checked {
    let layout = &chip.layout;
    let in_range = |unit: u64| (1..=MAX_PADDING).contains(&unit);
    let defined = |name: &Option<String>| name.as_ref().is_none_or(|name| layout.forms.contains_key(name));
    let choices = || layout.forms.keys().map(String::as_str).collect::<Vec<_>>().join(", ");
    for (name, form) in &layout.forms {
        for (key, unit) in [("pixels", form.pixels), ("channels", form.channels)] {
            require!(in_range(unit), "layout.forms.{name}.{key}", "must be from 1 to {MAX_PADDING}");
        }
    }
    for (key, name) in [("default", &layout.default), ("image", &layout.image), ("output", &layout.output)] {
        require!(defined(name), "layout.{key}", "is not in [layout.forms], which has: {}", choices());
    }
    for (kernel, format) in &chip.kernels {
        for (key, name) in [("reads", &format.reads), ("writes", &format.writes)] {
            require!(defined(name), "kernels.{kernel}.{key}", "is not in [layout.forms], which has: {}", choices());
        }
        let units = [
            ("align_bytes", format.align_bytes),
            ("pad_in_channels", format.pad_in_channels),
            ("pad_out_channels", format.pad_out_channels),
        ];
        for (key, unit) in units {
            require!(in_range(unit), "kernels.{kernel}.{key}", "must be from 1 to {MAX_PADDING}");
        }
    }
    Ok(())
}

fn check_host(host: &Host) -> Checked {
    require!(host.relative_cpi >= MIN_RATE, "host.relative_cpi", "must be at least {MIN_RATE}");
    require!(!host.kernels.is_empty(), "host.kernels", "needs at least one type, such as [host.kernels.fp32]");
    for (precision, costs) in &host.kernels {
        for root in [Kernel::Conv, Kernel::Elementwise] {
            require!(
                costs.contains_key(&root),
                "host.kernels.{precision}",
                "needs `{root}`, which others fall back on"
            );
        }
    }
    Ok(())
}

fn check_array(array: &Array) -> Checked {
    require!(array.rows > 0, "array.rows", "must be at least 1");
    require!(array.cols > 0, "array.cols", "must be at least 1");
    require!(!array.modes_at.contains(&0), "array.modes_at", "must be at least [1, 1]");
    let systolic = array.kind == ArrayKind::Systolic;
    require!(array.dataflow.is_some() || !systolic, "array", "a systolic array needs `dataflow`: os, ws or is");
    require!(array.dataflow.is_none() || systolic, "array.dataflow", "only a systolic array has a dataflow");
    require!(array.dtypes.contains_key(&array.default_dtype), "array.default_dtype", "must be in `array.dtypes`");
    for (precision, &cost) in &array.dtypes {
        require!(cost >= 1.0, "array.dtypes.{precision}", "must be at least 1, the cost of the fastest type");
    }
    let served = |kernel| array.modes.values().any(|mode| mode.kernels.contains(&kernel));
    require!(served(Kernel::Elementwise), "array.modes", "needs a mode for `elementwise`, which others fall back on");
    let products_served = array.kind != ArrayKind::Mac || served(Kernel::Conv);
    require!(products_served, "array.modes", "needs a mode for `conv`, which others fall back on");
    array.modes.iter().try_for_each(|(name, mode)| check_mode(name, mode, array))
}

fn check_mode(name: &str, mode: &Mode, array: &Array) -> Checked {
    let lanes = [
        ("pixels", mode.pixels),
        ("in_channels", mode.in_channels),
        ("out_channels", mode.out_channels),
        ("window", mode.window[0] * mode.window[1]),
    ];
    for (key, count) in lanes.into_iter().chain(mode.max_rows.map(|rows| ("max_rows", rows))) {
        require!(count > 0, "array.modes.{name}.{key}", "must be at least 1");
    }
    require!(mode.cycles_per_row >= 1.0, "array.modes.{name}.cycles_per_row", "must be at least 1");
    require!(mode.split_window_cost >= 1.0, "array.modes.{name}.split_window_cost", "must be at least 1");
    if mode.kernels.iter().any(|kernel| kernel.is_product()) {
        let macs: f64 = lanes.iter().map(|&(_, count)| count as f64).product();
        let units = (array.modes_at[0] * array.modes_at[1]) as f64 * array.macs_per_unit();
        require!(macs <= units, "array.modes.{name}", "uses {macs} MACs a cycle; `array.modes_at` has {units}");
    }
    Ok(())
}
