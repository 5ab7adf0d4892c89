//! What a profile must satisfy beyond its types. The scheduler and timing rely on all of it.

use crate::error::Fault;
use crate::{Chip, Content, Hierarchy, Host, Kernel, MAX_LINKS, MAX_MEMORIES, MemoryId, Operator};

/// Largest padding unit of a layout or of weights; it keeps padded sizes inside 64 bits.
const MAX_PADDING: u64 = 4096;
/// Slowest clock or channel, in its own unit; it keeps times finite.
pub(crate) const MIN_RATE: f64 = 1e-6;
/// A memory of all columns together; it keeps sizes in bytes inside 64 bits.
const MAX_MEMORY_KIB: u64 = 1_000_000_000;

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

// After the macro, which it uses.
mod engines;

/// Checks a chip as its file spells it, and resolves its hierarchy.
pub(crate) fn complete(mut chip: Chip) -> Result<Chip, Fault> {
    check_rates(&chip)?;
    check_sizes(&chip)?;
    let (columns, has_cores) = chip.array.as_ref().map_or((1, false), |array| (array.cols, array.cores.is_some()));
    chip.hierarchy = Hierarchy::resolve(&chip.memory, &chip.dma, columns, has_cores)?;
    check_hierarchy(&chip)?;
    check_compiler(&chip)?;
    check_formats(&chip)?;
    check_host(&chip.host, chip.array.is_some())?;
    check_process(&chip)?;
    engines::check(&chip)?;
    Ok(chip)
}

fn check_process(chip: &Chip) -> Checked {
    let process = &chip.process;
    for (key, nm) in [("node_nm", process.node_nm), ("given_at_nm", process.given_at_nm)] {
        require!(nm.is_none_or(|nm| (2.0..=180.0).contains(&nm)), "process.{key}", "must be from 2 to 180");
    }
    // Below this the published curves of energy turn upward, and above it no figure is known.
    require!((0.6..=1.2).contains(&process.supply_v), "process.supply_v", "must be from 0.6 to 1.2");
    require!(process.rated_mhz >= 1.0, "process.rated_mhz", "must be at least 1");
    require!(chip.energy.board_at_mhz.is_none_or(|mhz| mhz >= 1.0), "energy.board_at_mhz", "must be at least 1");
    require!(chip.energy.standby_share.is_none_or(|share| share <= 1.0), "energy.standby_share", "must be at most 1");
    Ok(())
}

fn check_rates(chip: &Chip) -> Checked {
    let is_rate = |rate: Option<f64>| rate.is_none_or(|rate| rate >= MIN_RATE);
    let rates = [
        ("clock_mhz", Some(chip.clock_mhz)),
        ("host.clock_mhz", chip.host.clock_mhz),
        ("host.link_gb_per_s", chip.host.link_gb_per_s),
        (
            "compiler.tiling.planning_bytes_per_cycle",
            chip.compiler.tiling.as_ref().and_then(|t| t.planning_bytes_per_cycle),
        ),
    ];
    for (key, rate) in rates {
        require!(is_rate(rate), "{key}", "must be at least {MIN_RATE}");
    }
    for (name, link) in &chip.dma {
        require!(
            link.gb_per_s.or(link.bytes_per_cycle).is_some(),
            "dma.{name}",
            "needs `gb_per_s` or `bytes_per_cycle`"
        );
        require!(is_rate(link.gb_per_s), "dma.{name}.gb_per_s", "must be at least {MIN_RATE}");
        require!(is_rate(link.bytes_per_cycle), "dma.{name}.bytes_per_cycle", "must be at least {MIN_RATE}");
        require!(link.requests != Some(0), "dma.{name}.requests", "must be at least 1");
        require!(link.requests.is_none() || link.burst_bytes >= 1.0, "dma.{name}.requests", "needs `burst_bytes`");
    }
    Ok(())
}

fn check_sizes(chip: &Chip) -> Checked {
    require!(chip.memory.len() <= MAX_MEMORIES, "memory", "may have at most {MAX_MEMORIES} memories");
    // One more may be a tile array's columns.
    require!(chip.dma.len() < MAX_LINKS, "dma", "may have at most {} links", MAX_LINKS - 1);
    require!(chip.memory.contains_key("sram"), "memory", "missing key `sram`");
    for (name, memory) in &chip.memory {
        require!(memory.kib > 0 || name != "sram", "memory.sram.kib", "must be at least 1");
        let banks_hold_a_command = memory.banks.is_none_or(|banks| (2..=1024).contains(&banks));
        require!(banks_hold_a_command, "memory.{name}.banks", "must be from 2, for an input and an output, to 1024");
        let are_sizes = memory.blocks.as_ref().is_none_or(|blocks| !blocks.is_empty() && !blocks.contains(&0.0));
        require!(are_sizes, "memory.{name}.blocks", "must be one or more sizes above 0");
        if memory.per_column {
            require!(chip.array.is_some(), "memory.{name}.per_column", "needs an [array] with columns");
            let is_countable = chip.array.iter().all(|array| memory.kib * array.cols <= MAX_MEMORY_KIB);
            require!(is_countable, "memory.{name}.kib", "times `array.cols` must be at most {MAX_MEMORY_KIB}");
        }
    }
    Ok(())
}

fn check_hierarchy(chip: &Chip) -> Checked {
    let hierarchy = &chip.hierarchy;
    let sram = &hierarchy[hierarchy.sram()];
    require!(sram.holds(Content::Activations), "memory.sram.holds", "must have `activations`");
    let has_store = hierarchy.holding(Content::Activations).any(|id| hierarchy[id].is_store());
    let can_be_cache = has_store && chip.array.is_some() && !chip.host.shares_sram;
    require!(
        !sram.is_cache || can_be_cache,
        "memory.sram.cache",
        "needs a store for results, such as [memory.dram], in which the host works"
    );
    let has_weights = hierarchy.holding(Content::Weights).next().is_some();
    require!(has_weights, "memory", "needs a memory that holds `weights`");
    let has_internal_flash = !chip.memory.contains_key("external_flash") || chip.memory.contains_key("flash");
    require!(has_internal_flash, "memory.external_flash", "needs [memory.flash]; call a chip's only flash that");
    let levels: Vec<MemoryId> = hierarchy.holding(Content::Activations).collect();
    for pair in levels.windows(2) {
        let (inner, name) = (&hierarchy[pair[0]], &hierarchy[pair[1]].name);
        let is_beyond = inner.level < hierarchy[pair[1]].level;
        require!(is_beyond, "memory.{name}", "holds activations at the level of `{}`; give it another", inner.name);
    }
    let store = hierarchy.activation_store();
    if hierarchy[store].external {
        let has_link = |from, to| !hierarchy.route(Content::Activations, from, to).links.is_empty();
        let (name, reachable) = (&hierarchy[store].name, has_link(store, levels[0]) && has_link(levels[0], store));
        require!(reachable, "memory.{name}", "needs a link each way, such as [dma.rdma] and [dma.wdma], or [dma.bus]");
    }
    Ok(())
}

fn check_compiler(chip: &Chip) -> Checked {
    let frames = chip.compiler.frames_in_flight.0;
    require!((1..=1024).contains(&frames), "compiler.frames_in_flight", "must be from 1 to 1024");
    for operator in &chip.compiler.in_place {
        let only_moves = matches!(operator, Operator::Concat | Operator::Pad | Operator::Split | Operator::Slice);
        require!(only_moves, "compiler.in_place", "takes `Concat`, `Pad`, `Split` and `Slice`, and not `{operator}`");
    }
    for operator in &chip.compiler.gated {
        let has_gate = matches!(operator, Operator::Silu | Operator::HardSwish | Operator::Gelu);
        require!(has_gate, "compiler.gated", "takes `Silu`, `HardSwish` and `Gelu`, and not `{operator}`");
    }
    let has_banks = chip.memory.values().any(|memory| memory.banks.is_some());
    let plain_cpu = chip.array.is_none() && !has_banks;
    require!(plain_cpu || chip.compiler.arena.is_none(), "compiler.arena", "is for a chip without [array] or banks");
    if let Some(tiling) = &chip.compiler.tiling {
        require!((1..=64).contains(&tiling.max_chain), "compiler.tiling.max_chain", "must be from 1 to 64");
    }
    for (name, pin) in &chip.pins {
        let chooses = pin.engine.is_some() || pin.mode.is_some() || pin.tile.is_some();
        require!(chooses, "pins.{name}", "needs an `engine`, a `mode` or a `tile`");
        let engines = || chip.engines().map(|(name, _)| name).chain(["host"]);
        let is_engine = pin.engine.as_ref().is_none_or(|engine| engines().any(|known| known == engine));
        require!(is_engine, "pins.{name}.engine", "must be one of {}", Vec::from_iter(engines()).join(", "));
        let modes = || chip.engines().flat_map(|(_, engine)| engine.modes.keys().map(String::as_str));
        let is_mode = pin.mode.as_ref().is_none_or(|mode| modes().any(|known| known == mode));
        require!(
            is_mode,
            "pins.{name}.mode",
            "must be one of the chip's modes: {}",
            Vec::from_iter(modes()).join(", ")
        );
        for (axis, &size) in pin.tile.iter().flatten() {
            require!(size > 0, "pins.{name}.tile.{axis}", "must be at least 1");
        }
    }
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
    for (key, name) in
        [("default", &layout.default), ("image", &layout.image), ("output", &layout.output), ("host", &layout.host)]
    {
        require!(defined(name), "layout.{key}", "is not in [layout.forms], which has: {}", choices());
    }
    let is_share_of_a_byte = chip.compression.iter().all(|code| code.default_bits <= 8.0);
    require!(is_share_of_a_byte, "compression.default_bits", "must be at most 8");
    for (kernel, format) in &chip.kernels {
        for (key, name) in [("reads", &format.reads), ("writes", &format.writes)] {
            require!(defined(name), "kernels.{kernel}.{key}", "is not in [layout.forms], which has: {}", choices());
        }
        let units = [
            ("align_bytes", format.align_bytes),
            ("pad_in_channels", format.pad_in_channels),
            ("pad_window", format.pad_window),
            ("pad_out_channels", format.pad_out_channels),
        ];
        for (key, unit) in units {
            require!(in_range(unit), "kernels.{kernel}.{key}", "must be from 1 to {MAX_PADDING}");
        }
    }
    Ok(())
}

fn check_host(host: &Host, has_array: bool) -> Checked {
    require!(host.relative_cpi >= MIN_RATE, "host.relative_cpi", "must be at least {MIN_RATE}");
    require!(
        has_array || !host.kernels.is_empty(),
        "host.kernels",
        "needs at least one type, such as [host.kernels.fp32], on a chip with no [array]"
    );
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
