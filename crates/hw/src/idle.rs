//! Values that can change nothing on their chip. Each is named to the user, never ignored in silence.

use serde_json::Value;
use strum::IntoEnumIterator;

use crate::{Array, ArrayKind, Chip, Content, Hierarchy, LinkSet, MemoryId, tree};

/// Tables that only an accelerator reads.
const FOR_AN_ARRAY: [&str; 11] = [
    "compiler.attention.fused",
    "kernels",
    "operators",
    "compiler.rescale",
    "compiler.tiling",
    "compiler.partitions",
    "compiler.in_place",
    "compression",
    "host.shares_sram",
    "host.handover_cycles",
    "area.mac_um2",
];

/// Each key that the profile sets in vain, with the reason.
pub(crate) fn notes(chip: &Chip, hardware: &Value) -> Vec<String> {
    let mut idle = Idle(Vec::new());
    if chip.array.is_none() {
        FOR_AN_ARRAY.iter().for_each(|key| idle.add(true, key, "", "the chip has no [array]"));
    }
    idle.add(chip.array.is_some(), "compiler.gated", "", "an array gates what `operators.supported` leaves out");
    idle.engines(chip);
    idle.memories(chip);
    idle.links(chip);
    for key in ["supply_v", "rated_mhz", "given_at_nm"] {
        idle.add(!chip.is_priced(), "process.", key, "there is no `process.node_nm`");
    }
    idle.add(chip.energy.board_mw.is_none(), "energy.board_at_mhz", "", "there is no `energy.board_mw`");
    if let Some(tiling) = &chip.compiler.tiling {
        let is_moot = !chip.hierarchy.has_external_ram();
        let key = "compiler.tiling.planning_bytes_per_cycle";
        idle.add(is_moot && tiling.planning_bytes_per_cycle.is_some(), key, "", "no activations leave the chip");
        let has_own_buffer = chip.hierarchy.buffer_for(Content::Weights).is_some();
        idle.add(has_own_buffer, "compiler.tiling.prefetch_weights", "", "weights have a memory of their own");
    }
    let is_set = |key: &str| tree::get(hardware, key).is_some_and(|value| *value != 0 && *value != false);
    let set = idle.0.into_iter().filter(|(key, _)| is_set(key));
    set.map(|(key, reason)| format!("`{key}` changes nothing: {reason}")).chain(unscaled(chip, hardware)).collect()
}

/// A note where a process is given beside coefficients that it would scale, if it knew their node.
fn unscaled(chip: &Chip, hardware: &Value) -> Option<String> {
    const NEVER_SCALED: [&str; 4] = ["dram_pj_per_byte", "standby_share", "board_at_mhz", "interface_mm2_per_gb_per_s"];
    let tables = ["energy", "area"].into_iter().filter(|_| chip.is_priced() && chip.process.given_at_nm.is_none());
    let mut keys =
        tables.filter_map(|table| Some((table, hardware.get(table)?.as_object()?))).flat_map(|(table, keys)| {
            keys.keys().filter(|key| !NEVER_SCALED.contains(&key.as_str())).map(move |key| format!("{table}.{key}"))
        });
    keys.next().map(|key| format!("`{key}` is taken as given; with `process.given_at_nm`, the process would scale it"))
}

struct Idle(Vec<(String, &'static str)>);

impl Idle {
    fn add(&mut self, is_idle: bool, table: &str, key: &str, reason: &'static str) {
        self.0.extend(is_idle.then(|| (format!("{table}{key}"), reason)));
    }

    fn engines(&mut self, chip: &Chip) {
        let is_tiled = chip.compiler.tiling.is_some();
        for (index, (_, array)) in chip.engines().enumerate() {
            let table = chip.engine_key(index);
            self.add(index > 0, &table, ".dispatch_us", "`array.dispatch_us` starts the whole accelerator");
            self.add(index > 0, &table, ".default_dtype", "`array.default_dtype` holds for the whole chip");
            self.add(!is_tiled, &table, ".tile_cycles", "there are no tiles without [compiler.tiling]");
            self.add(array.modes.is_empty(), &table, ".modes_at", "it has no modes");
            let has_blocks = array.blocks.is_some();
            self.add(has_blocks, &table, ".streams.channels_per_pass", "`blocks` say how often the input is read");
            self.add(!has_blocks, &table, ".streams.least_run_bytes", "only `blocks` are read in runs");
            self.add(!has_blocks, &table, ".streams.gather_share", "only `blocks` are read in runs");
            self.add(has_blocks, &table, ".streams.channel_runs", "`blocks` say how long the runs are");
            self.add(is_tiled, &table, ".streams.split_sum_bytes", "[compiler.tiling] keeps sums with their tile");
            self.add(index > 0, &table, ".streams.split_sum_bytes", "only the array's windows are split so");
            self.modes(&table, array);
        }
    }

    fn modes(&mut self, table: &str, array: &Array) {
        for (name, mode) in &array.modes {
            let table = format!("{table}.modes.{name}");
            let is_taken = |&kernel| array.takes(kernel);
            self.add(!mode.kernels.iter().any(is_taken), &table, "", "its engine takes none of its kernel classes");
            self.add(!mode.multiplies(), &table, ".in_channels", "only products sum over input channels");
            self.add(
                mode.startup_cycles == 0.0 && mode.load_cycles == 0.0,
                &table,
                ".max_rows",
                "starting again is free without `startup_cycles`",
            );
            self.add(mode.window == [1, 1], &table, ".line_windows", "its window is one position");
            self.add(mode.window == [1, 1], &table, ".flat_windows", "its window is one position");
            self.add(mode.flat_windows, &table, ".line_windows", "`flat_windows` includes it");
        }
        let is_sized_by_modes = array.kind == ArrayKind::Mac;
        self.add(is_sized_by_modes && array.modes.is_empty(), table, "", "it has no modes");
    }

    fn memories(&mut self, chip: &Chip) {
        let hierarchy = &chip.hierarchy;
        for id in hierarchy.ids() {
            let (memory, table) = (&hierarchy[id], format!("memory.{}", hierarchy[id].name));
            self.add(!is_used(chip, id), &table, "", "no engine's data passes through it");
            self.add(!memory.holds(Content::Weights), &table, ".persistent", "it holds no weights");
            let rests = memory.is_store() || id == hierarchy.activation_store();
            self.add(rests, &table, ".banks", "data that rests in it is counted by size");
            self.add(rests, &table, ".blocks", "data that rests in it is counted by size");
            self.add(memory.is_store(), &table, ".persistent", "a store always keeps its weights");
            self.add(!memory.is_store(), &table, ".kind", "a memory with a level is an SRAM");
            let has_own_price = chip.energy.dram_pj_per_byte.is_some();
            self.add(memory.is_store() && has_own_price, &table, ".kind", "`energy.dram_pj_per_byte` takes its place");
        }
    }

    fn links(&mut self, chip: &Chip) {
        let used = used_links(&chip.hierarchy);
        for (index, (name, spec)) in chip.dma.iter().enumerate() {
            let table = format!("dma.{name}");
            self.add(!used.contains(index), &table, "", "nothing that it carries passes between its ends");
            let can_wait = spec.startup_us > 0.0;
            self.add(!can_wait, &table, ".requests", "requests take no time without `startup_us`");
            // One key may have set it on every link.
            let none_streams = chip.hierarchy.links.iter().all(|link| !link.streams);
            self.add(none_streams, &table, ".chunk_bytes", "no link streams");
        }
    }
}

fn is_used(chip: &Chip, id: MemoryId) -> bool {
    let (hierarchy, memory) = (&chip.hierarchy, &chip.hierarchy[id]);
    let feeds = || chip.engines().map(|(_, array)| chip.feed(array)).chain([chip.host_feed()]);
    let is_on_the_way = feeds().any(|feed| feed == id || hierarchy[feed].level < memory.level);
    let is_buffer = |content| hierarchy.buffer_for(content) == Some(id);
    let takes_activations =
        memory.holds(Content::Activations) && (!memory.is_store() || id == hierarchy.activation_store());
    is_on_the_way && (takes_activations || memory.holds(Content::Weights))
        || is_buffer(Content::Weights)
        || is_buffer(Content::PartialSums) && chip.compiler.tiling.is_some()
}

fn used_links(hierarchy: &Hierarchy) -> LinkSet {
    let mut used = LinkSet::default();
    for content in Content::iter().filter(|&content| content != Content::PartialSums) {
        for outer in hierarchy.holding(content) {
            used = used.union(hierarchy.route(content, outer, MemoryId(0)).links);
            if content == Content::Activations {
                used = used.union(hierarchy.route(content, MemoryId(0), outer).links);
            }
        }
    }
    used
}
