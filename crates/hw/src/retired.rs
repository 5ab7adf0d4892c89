//! Keys that an earlier release had, and what they mean now. Nothing else in npusim knows them.
//!
//! A profile keeps the spelling that its user wrote, and is translated each time a chip is built from it.

use std::borrow::Cow;

use serde_json::{Value, json};

use crate::error::Fault;
use crate::tree;

pub struct RetiredKey {
    pub key: &'static str,
    /// The key that took its place, where one did; `*` stands for each link.
    pub successor: Option<&'static str>,
    pub meaning: &'static str,
    translate: fn(&mut Value, &Self, Value) -> Result<(), Fault>,
}

/// A key comes before the table that it is in.
pub const RETIRED_KEYS: [RetiredKey; 8] = [
    renamed("dma.prefetch_kib", "memory.weights.kib", "The buffer for weights."),
    renamed("streams.cache_kib", "memory.cache.kib", "A cache in front of external memory."),
    RetiredKey {
        key: "dma.chunk_bytes",
        successor: Some("dma.*.chunk_bytes"),
        meaning: "The first piece of a stream, on every link.",
        translate: |tree, this, value| set_on_links(tree, this, value, |_| true),
    },
    RetiredKey {
        key: "streams.burst_bytes",
        successor: Some("dma.*.burst_bytes"),
        meaning: "The burst of `rdma` and `wdma`.",
        translate: |tree, this, value| set_on_links(tree, this, value, |name| ["rdma", "wdma"].contains(&name)),
    },
    renamed("streams", "array.streams", "The streams that feed the array."),
    RetiredKey {
        key: "memory.sram.largest_pool_share",
        successor: Some("memory.sram.blocks"),
        meaning: "The share of the SRAM in its largest block.",
        translate: blocks_from_share,
    },
    renamed(
        "array.cores.planning_bytes_per_cycle",
        "compiler.tiling.planning_bytes_per_cycle",
        "The rate that a tile array's compiler plans with.",
    ),
    RetiredKey {
        key: "array.cores.staging_share",
        successor: None,
        meaning: "The share of the SRAM for tiles. It becomes a memory `staging` at level 0, in which no result stays.",
        translate: split_sram,
    },
];

const fn renamed(key: &'static str, successor: &'static str, meaning: &'static str) -> RetiredKey {
    RetiredKey { key, successor: Some(successor), meaning, translate: move_to_successor }
}

/// The hardware in today's keys alone. A retired key wins over its successor.
pub(crate) fn translate(hardware: &Value) -> Result<Cow<'_, Value>, Fault> {
    let mut hardware = Cow::Borrowed(hardware);
    if hardware["array"]["kind"] == "tile" && hardware["compiler"].get("tiling").is_none() {
        block_products(hardware.to_mut());
    }
    for retired in &RETIRED_KEYS {
        if tree::get(&hardware, retired.key).is_some() {
            retired.apply(hardware.to_mut())?;
        }
    }
    Ok(hardware)
}

/// Translates the retired keys that would otherwise win over `key`, which is about to be set.
pub(crate) fn make_way_for(hardware: &mut Value, key: &str) {
    let is_succeeded = |retired: &RetiredKey| {
        retired.successor.is_some_and(|successor| tree::is_within(key, successor) || tree::matches(successor, key))
            && tree::get(hardware, retired.key).is_some()
    };
    let Some(table) = RETIRED_KEYS.iter().find(|retired| is_succeeded(retired)) else { return };
    let mut translated = hardware.clone();
    let mut within = RETIRED_KEYS.iter().filter(|retired| tree::is_within(retired.key, table.key));
    // A value that cannot be translated stays, for `translate` to refuse.
    if within.try_for_each(|retired| retired.apply(&mut translated)).is_ok() {
        *hardware = translated;
    }
}

pub(crate) fn is_retired(key: &str) -> bool {
    RETIRED_KEYS.iter().any(|retired| tree::is_within(key, retired.key))
}

/// What a retired key is called now, as a pattern.
pub(crate) fn successor(key: &str) -> Option<String> {
    let retired = RETIRED_KEYS.iter().find(|retired| tree::is_within(key, retired.key))?;
    Some(format!("{}{}", retired.successor?, &key[retired.key.len()..]))
}

/// The retired key that the profile sets, and that wins over `key`.
pub(crate) fn in_place_of(hardware: &Value, key: &str) -> Option<String> {
    let spelling = |retired: &RetiredKey| match retired.successor? {
        successor if tree::matches(successor, key) => Some(retired.key.to_owned()),
        successor => tree::is_within(key, successor).then(|| format!("{}{}", retired.key, &key[successor.len()..])),
    };
    RETIRED_KEYS.iter().filter_map(spelling).find(|written| tree::get(hardware, written).is_some())
}

/// A fault under the key that the user wrote, if that is a retired one.
pub(crate) fn as_written(hardware: &Value, mut fault: Fault) -> Fault {
    fault.key = in_place_of(hardware, &fault.key).unwrap_or(fault.key);
    fault
}

impl RetiredKey {
    fn apply(&self, hardware: &mut Value) -> Result<(), Fault> {
        tree::take(hardware, self.key).map_or(Ok(()), |value| (self.translate)(hardware, self, value))
    }

    fn share(&self, value: &Value, range: &str, is_allowed: fn(f64) -> bool) -> Result<f64, Fault> {
        let share = value.as_f64().filter(|&share| is_allowed(share));
        share.ok_or_else(|| Fault::new(self.key, format!("must be {range}")))
    }
}

fn move_to_successor(hardware: &mut Value, retired: &RetiredKey, value: Value) -> Result<(), Fault> {
    let successor = retired.successor.unwrap_or_default();
    if value.as_object().is_some_and(|table| table.is_empty()) {
        return Ok(());
    }
    if successor.starts_with("array.") && hardware.get("array").is_none() {
        return Err(Fault::new(retired.key, "needs an [array] to feed"));
    }
    let mut merged = tree::get(hardware, successor).cloned().unwrap_or_default();
    tree::merge(&mut merged, &value);
    tree::set(hardware, successor, &merged);
    Ok(())
}

fn set_on_links(
    hardware: &mut Value,
    retired: &RetiredKey,
    value: Value,
    is_meant: fn(&str) -> bool,
) -> Result<(), Fault> {
    let field = retired.key.rsplit('.').next().unwrap_or_default();
    let links = hardware.get_mut("dma").and_then(Value::as_object_mut).into_iter().flatten();
    for (_, link) in links.filter(|(name, link)| link.is_object() && is_meant(name)) {
        link[field] = value.clone();
    }
    Ok(())
}

fn blocks_from_share(hardware: &mut Value, retired: &RetiredKey, value: Value) -> Result<(), Fault> {
    const MAX_BLOCKS: f64 = 4096.0;
    let share = retired.share(&value, "above 0 and at most 1", |share| share > 0.0 && share <= 1.0)?;
    let full_blocks = (1.0 / share).min(MAX_BLOCKS) as usize;
    let rest = Some(1.0 - share * full_blocks as f64).filter(|&rest| rest > 0.0 && rest <= share);
    let blocks: Value = std::iter::repeat_n(share, full_blocks).chain(rest).collect();
    tree::set(hardware, "memory.sram.blocks", &blocks);
    Ok(())
}

fn split_sram(hardware: &mut Value, retired: &RetiredKey, value: Value) -> Result<(), Fault> {
    let share = retired.share(&value, "from 0 to 1", |share| share <= 1.0)?;
    let sram = &hardware["memory"]["sram"];
    let Some(kib) = sram["kib"].as_u64().filter(|&kib| kib > 0) else { return Ok(()) };
    let staging_kib = ((kib as f64 * share) as u64).min(kib - 1);
    let staging = json!({"kib": staging_kib, "level": 0, "cache": true, "per_column": sram["per_column"] == true});
    tree::set(hardware, "memory.staging", &staging);
    tree::set(hardware, "memory.sram.kib", &(kib - staging_kib).into());
    tree::set(hardware, "array.direct", &true.into());
    Ok(())
}

/// A tile array without `[compiler.tiling]` blocks each command alone, on one set-up.
fn block_products(hardware: &mut Value) {
    tree::set(hardware, "compiler.tiling.max_chain", &1.into());
    for (key, value) in [("array.tile_cycles", 0.into()), ("array.direct", true.into())] {
        if tree::get(hardware, key).is_none() {
            tree::set(hardware, key, &value);
        }
    }
}
