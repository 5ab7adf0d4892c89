//! A system and a memory mode from the `.ini` file of Arm's Vela, read as a layer over a bundled Ethos-U profile.

mod choice;

use std::ops::RangeInclusive;

pub(crate) use self::choice::recognises;
pub use self::choice::split_name;
use self::choice::{Choice, choose, short};
use crate::ini::{self, Entry, Ini};
use crate::{MAX_EXTENDS_DEPTH, ProfileError, Value};

const MEMORIES: [&str; 4] = ["Sram", "Dram", "OnChipFlash", "OffChipFlash"];
const PORTS: [&str; 2] = ["Axi0", "Axi1"];
/// What a memory's settings end in. Vela's estimates for these cores depend only on the first three.
const MEMORY_KEYS: [&str; 7] =
    ["clock_scale", "burst_length", "read_latency", "write_latency", "max_reads", "max_writes", "ports_used"];
/// For a memory whose size the file does not give: more than any model takes.
const AMPLE_KIB: u64 = 1 << 20;

/// The same hardware as a profile's TOML, and what the user must be told of the difference.
pub(crate) fn translate(file: &str, text: &str, words: &str) -> Result<(String, Vec<String>), ProfileError> {
    let mut ini = Ini::parse(file, text)?;
    let Choice { core, is_core_assumed, system, mode } = choose(file, text, words)?;
    let (system, mode) = (Section::new(&mut ini, text, system)?, Section::new(&mut ini, text, mode)?);
    let mut notes = Vec::new();
    notes.extend(
        is_core_assumed.then(|| format!("{file} names no core, so this is {core}; add `:CORE` to choose another")),
    );

    let is_u65 = core.starts_with("ethos-u65");
    let places = Places::of(&mut ini, &system, &mode, is_u65)?;
    let clock_hz = system.number(&mut ini, "core_clock", 1e3..=1e11)?;
    let clock_hz = clock_hz.ok_or_else(|| ini.section_error(system.names[0], "needs core_clock, in Hz"))?;
    let name = Value::from(format!("{core}/{}/{}", short(system.names[0]), short(mode.names[0])));
    let mut lines = vec![format!("extends = '{core}'\nname = {name}\nclock_mhz = {}", clock_hz / 1e6)];
    lines.push(places.as_toml(is_u65));

    let sram = Port::of(&mut ini, &system, "Sram")?;
    lines.push(format!("array.streams.cycles_per_access = {}", 1.0 / sram.clock_scale));
    lines.push(format!("array.streams.least_run_bytes = {}", sram.burst_bytes.round()));
    if let Some(memory) = places.far {
        let (port, port_bytes) = (Port::of(&mut ini, &system, memory)?, if is_u65 { 16.0 } else { 8.0 });
        lines.push(format!("dma.bus.gb_per_s = {}", port_bytes * port.clock_scale * clock_hz / 1e9));
        // As in the bundled profiles, half of the latency hides behind other work.
        lines.push(format!("dma.bus.startup_us = {}", port.latency_cycles / 2.0 * 1e6 / clock_hz));
        lines.push(format!("dma.bus.burst_bytes = {}", port.burst_bytes));
    }
    match mode.number(&mut ini, "arena_cache_size", 1024.0..=1e12)? {
        Some(bytes) => lines.push(format!("memory.sram.kib = {}", (bytes / 1024.0).floor())),
        None => {
            let kib = if places.has_cache { 384 } else { 4096 };
            lines.push(format!("memory.sram.kib = {kib}"));
            notes.push(format!(
                "{file} gives no arena_cache_size, so the SRAM has {kib} KiB; --set memory.sram.kib=N changes that"
            ));
        }
    }
    system.refuse_unknown(&ini)?;
    mode.refuse_unknown(&ini)?;
    Ok((lines.join("\n"), notes))
}

/// A section, then those that it inherits from.
struct Section<'a> {
    names: Vec<&'a str>,
}

impl<'a> Section<'a> {
    fn new(ini: &mut Ini<'a>, text: &'a str, name: &'a str) -> Result<Self, ProfileError> {
        let mut names = vec![name];
        while let Some(entry) = ini.take(names[names.len() - 1], &["inherit"])? {
            let parent = ini::sections(text).find(|name| name.eq_ignore_ascii_case(entry.value));
            let parent = parent.ok_or_else(|| {
                ini.error(&entry, "names no section of this file; give one in full, as between its brackets")
            })?;
            if names.contains(&parent) || names.len() > MAX_EXTENDS_DEPTH {
                return Err(ini.error(&entry, &format!("goes in a circle, or more than {MAX_EXTENDS_DEPTH} deep")));
            }
            names.push(parent);
        }
        Ok(Self { names })
    }

    fn take(&self, ini: &mut Ini<'a>, key: &str) -> Result<Option<Entry<'a>>, ProfileError> {
        self.names.iter().try_fold(None, |nearest, name| Ok(nearest.or(ini.take(name, &[key])?)))
    }

    fn number(&self, ini: &mut Ini<'a>, key: &str, range: RangeInclusive<f64>) -> Result<Option<f64>, ProfileError> {
        let Some(entry) = self.take(ini, key)? else { return Ok(None) };
        let number = entry.value.parse().ok().filter(|number| range.contains(number));
        number
            .map(Some)
            .ok_or_else(|| ini.error(&entry, &format!("must be a number from {} to {}", range.start(), range.end())))
    }

    /// A misspelled key would leave its default in force.
    fn refuse_unknown(&self, ini: &Ini<'a>) -> Result<(), ProfileError> {
        let known = || MEMORIES.iter().flat_map(|memory| MEMORY_KEYS.map(|key| format!("{memory}_{key}")));
        let is_own = |entry: &&Entry<'_>| self.names.iter().any(|name| name.eq_ignore_ascii_case(entry.section));
        let mut left = ini.entries.iter().filter(is_own);
        let unknown = left.find(|entry| known().all(|key| !key.eq_ignore_ascii_case(entry.key)));
        unknown.map_or(Ok(()), |entry| {
            Err(ini.error(entry, "is no key of Vela's for this kind of section; correct or remove it"))
        })
    }
}

/// How fast one memory is, with Vela's defaults.
struct Port {
    clock_scale: f64,
    burst_bytes: f64,
    latency_cycles: f64,
}

impl Port {
    fn of<'a>(ini: &mut Ini<'a>, system: &Section<'a>, memory: &str) -> Result<Self, ProfileError> {
        let mut number = |key: &str, range| system.number(ini, &format!("{memory}_{key}"), range);
        Ok(Self {
            clock_scale: number("clock_scale", 1e-4..=1.0)?.unwrap_or(1.0),
            burst_bytes: number("burst_length", 1.0..=65536.0)?.unwrap_or(1.0),
            latency_cycles: number("read_latency", 0.0..=1e6)?.unwrap_or(0.0),
        })
    }
}

/// Where a memory mode puts weights and activations.
struct Places {
    /// The memory beyond the SRAM, if anything is there.
    far: Option<&'static str>,
    /// Whether activations rest there too, with the SRAM as their cache.
    has_cache: bool,
}

impl Places {
    fn of<'a>(ini: &mut Ini<'a>, system: &Section<'a>, mode: &Section<'a>, is_u65: bool) -> Result<Self, ProfileError> {
        let mut ports = ["Sram"; 2];
        for (port, key) in ports.iter_mut().zip(["axi0_port", "axi1_port"]) {
            *port = system.take(ini, key)?.map_or(Ok("Sram"), |entry| ini.word(&entry, &MEMORIES))?;
        }
        let mut area = |key: &str| -> Result<&'static str, ProfileError> {
            let port = mode.take(ini, key)?.map_or(Ok(PORTS[0]), |entry| ini.word(&entry, &PORTS))?;
            Ok(ports[usize::from(port == PORTS[1])])
        };
        let (weights, arena, cache) = (area("const_mem_area")?, area("arena_mem_area")?, area("cache_mem_area")?);
        let problem = match (weights, arena, cache) {
            (_, "Sram", "Sram") => return Ok(Self { far: (weights != "Sram").then_some(weights), has_cache: false }),
            ("Dram", "Dram", "Sram") if is_u65 => return Ok(Self { far: Some(weights), has_cache: true }),
            (_, "Sram", _) | (_, "Dram", "Dram") => format!("puts the cache in {cache}; it must be in Sram"),
            (_, "Dram", _) if !is_u65 => {
                "puts the arena in Dram, which an Ethos-U55 cannot write to; choose a mode with it in Sram".into()
            }
            (_, "Dram", _) => format!("puts weights in {weights}; with the arena in Dram, they must be there too"),
            _ => format!("puts the arena in {arena}, which cannot be written; choose a mode with it in Sram"),
        };
        Err(ini.section_error(mode.names[0], &problem))
    }

    /// What differs from the core's own system: shared SRAM for a U55, and a cache for a U65.
    fn as_toml(&self, is_u65: bool) -> String {
        let (mut removed, mut lines) = (Vec::new(), Vec::new());
        if is_u65 && !self.has_cache {
            removed.extend([
                "memory.dram",
                "compiler.tiling.inputs",
                "compiler.tiling.results",
                "array.streams.gather_share",
            ]);
            lines.push("host.shares_sram = true\ncompiler.tiling.max_chain = 6".into());
            lines.extend(self.far.map(|_| format!("memory.flash.kib = {AMPLE_KIB}")));
        }
        if self.far.is_none() {
            removed.extend(
                ["dma", "compiler.tiling.prefetch_weights"].into_iter().chain((!is_u65).then_some("memory.flash")),
            );
            // Vela's arena size leaves the weights out.
            lines
                .push(format!("memory.weights.kib = {AMPLE_KIB}\nmemory.sram.holds = ['activations', 'partial_sums']"));
        }
        format!("remove = {removed:?}\n{}", lines.join("\n"))
    }
}
