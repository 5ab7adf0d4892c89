//! Which keys may be set on a chip.

use serde_json::Value;

use crate::{Chip, retired, tree};

/// Keys that are enough to give a chip a part that it lacks.
pub(crate) const PARTS_OF_ONE_VALUE: [&str; 6] = [
    "dma.bus.gb_per_s",
    "dma.getw.gb_per_s",
    "memory.dram.kib",
    "memory.flash.kib",
    "memory.weights.kib",
    "memory.cache.kib",
];

/// The keys that `--set` may name on this chip.
pub(crate) fn keys(chip: &Chip) -> Vec<String> {
    tree::leaves(&with_defaults(chip)).into_iter().map(|(key, _)| key).collect()
}

pub(crate) fn with_defaults(chip: &Chip) -> Value {
    let mut values = serde_json::to_value(chip).expect("a chip is plain data");
    for precision in chip.engines().flat_map(|(_, engine)| engine.dtypes.keys()) {
        // Indexing adds a null for a type that the profile gives no price.
        let _: &mut Value = &mut values["energy"]["mac_pj"][precision.to_string()];
    }
    values
}

/// Whether a key may be set though the chip does not list it: a pin, a whole memory, link, engine or mode, or a retired key.
pub(crate) fn is_open(chip: &Chip, key: &str) -> bool {
    let has_cores = chip.array.as_ref().is_some_and(|array| array.cores.is_some());
    match key.split('.').collect::<Vec<_>>()[..] {
        _ if key.contains('*') => false,
        ["pins", _, ..] | ["memory" | "dma" | "engines", _] | ["array", "modes", _] => true,
        ["process" | "energy" | "area"] | ["energy", "mac_pj"] | ["energy", "mac_pj", _] => true,
        ["streams", _, ..] => chip.array.as_ref().is_some_and(|array| array.streams.is_some()),
        ["array", "cores", _] => has_cores && retired::is_retired(key),
        _ => retired::is_retired(key),
    }
}

/// The table, absent from this chip, that a key would be in.
pub(crate) fn missing_table<'a>(known: &'a [String], key: &'a str) -> Option<&'a str> {
    let named = match key.split('.').collect::<Vec<_>>()[..] {
        ["streams", _, ..] => Some("streams"),
        ["memory" | "dma" | "engines", name, _, ..] if name != "*" => {
            key.match_indices('.').nth(1).map(|(end, _)| &key[..end])
        }
        _ => None,
    };
    known.iter().map(String::as_str).find(|table| tree::is_within(key, table)).or(named)
}
