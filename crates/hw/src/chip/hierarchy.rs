//! A chip's memories and links, with every default filled in, and the routes between them.

use std::collections::BTreeMap;

use strum::EnumCount;

use super::{Content, Direction, LinkSpec, MemorySpec};
use crate::error::{Fault, nearest};

pub const MAX_MEMORIES: usize = 8;
pub const MAX_LINKS: usize = 16;

/// The level of a store, which is beyond all others.
const STORE_LEVEL: u16 = u16::MAX;
/// The link that the columns of a tile array make together.
const COLUMNS_LINK: &str = "columns";
const KNOWN_MEMORIES: [&str; 6] = ["sram", "weights", "cache", "dram", "flash", "external_flash"];
const EDGE_LINKS: [&str; 4] = ["rdma", "wdma", "getw", "bus"];

/// Memories are numbered from the engines outward.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct MemoryId(pub u8);

impl MemoryId {
    pub fn index(self) -> usize {
        self.0.into()
    }
}

/// Some of a chip's links, by their places in [`Hierarchy::links`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct LinkSet(u16);

impl LinkSet {
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn contains(self, link: usize) -> bool {
        self.0 >> link & 1 == 1
    }

    pub fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    /// The link, if there is exactly one.
    pub fn only(self) -> Option<usize> {
        self.0.is_power_of_two().then(|| self.0.trailing_zeros() as usize % MAX_LINKS)
    }

    pub fn iter(mut self) -> impl Iterator<Item = usize> {
        std::iter::from_fn(move || {
            let link = (self.0 != 0).then(|| self.0.trailing_zeros() as usize % MAX_LINKS)?;
            self.0 &= self.0 - 1;
            Some(link)
        })
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Memory {
    pub name: String,
    pub bytes: u64,
    pub level: u16,
    pub external: bool,
    pub is_cache: bool,
    pub persistent: bool,
    pub banks: Option<u64>,
    /// The largest block and the next, where a buffer cannot span blocks.
    pub block_bytes: Option<[u64; 2]>,
    holds: [bool; Content::COUNT],
}

impl Memory {
    pub fn holds(&self, content: Content) -> bool {
        self.holds[content as usize]
    }

    pub fn holds_only(&self, content: Content) -> bool {
        self.holds == set_of(&[content])
    }

    pub fn is_store(&self) -> bool {
        self.level == STORE_LEVEL
    }
}

/// A link's structure. Its speed is in [`crate::Rates`].
#[derive(Clone, Debug, PartialEq)]
pub struct Link {
    pub name: String,
    /// The outer memory, then the inner. `None` is the chip's edge.
    pub ends: Option<[MemoryId; 2]>,
    pub direction: Direction,
    pub streams: bool,
    pub chunk_bytes: u64,
    pub burst_bytes: f64,
    carries: [bool; Content::COUNT],
}

impl Link {
    /// Whether all that crosses the chip's edge, either way, passes through it.
    pub fn is_shared_bus(&self) -> bool {
        self.ends.is_none() && self.direction == Direction::Both && !self.carries.contains(&false)
    }
}

/// The links that one transfer occupies, and how they behave together.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Route {
    pub links: LinkSet,
    pub streams: bool,
    pub chunk_bytes: u64,
    pub burst_bytes: f64,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Hierarchy {
    pub memories: Vec<Memory>,
    pub links: Vec<Link>,
}

impl Hierarchy {
    /// `columns` is the array's, for memories that grow with it. With `has_cores`, they are a link too.
    pub(crate) fn resolve(
        memories: &BTreeMap<String, MemorySpec>,
        links: &BTreeMap<String, LinkSpec>,
        columns: u64,
        has_cores: bool,
    ) -> Result<Self, Fault> {
        let resolved = memories.iter().map(|(name, spec)| memory(name, spec, memories, columns));
        let mut hierarchy = Self { memories: resolved.collect::<Result<_, _>>()?, links: Vec::new() };
        hierarchy.memories.sort_by_key(|memory| (memory.level, memory.external));
        hierarchy.links = links.iter().map(|(name, spec)| hierarchy.link(name, spec)).collect::<Result<_, _>>()?;
        hierarchy.links.extend(has_cores.then(|| Link {
            name: COLUMNS_LINK.into(),
            ends: None,
            direction: Direction::Both,
            streams: true,
            chunk_bytes: 0,
            burst_bytes: 0.0,
            carries: [true; Content::COUNT],
        }));
        Ok(hierarchy)
    }

    fn link(&self, name: &str, spec: &LinkSpec) -> Result<Link, Fault> {
        let (direction, carries): (_, &[Content]) = match name {
            "rdma" => (Direction::In, &[Content::Activations]),
            "wdma" => (Direction::Out, &[Content::Activations]),
            "getw" => (Direction::In, &[Content::Weights]),
            _ => (Direction::Both, &ALL_CONTENT),
        };
        if spec.ends.is_none() && !EDGE_LINKS.contains(&name) {
            let guess = nearest(name, EDGE_LINKS).unwrap_or_default();
            let message = format!("needs `ends`, the two memories that it joins; or did you mean `{guess}`?");
            return Err(Fault::new(format!("dma.{name}"), message));
        }
        let ends = spec.ends.as_ref().map(|ends| self.ends(ends)).transpose();
        Ok(Link {
            name: name.into(),
            ends: ends.map_err(|message| Fault::new(format!("dma.{name}.ends"), message))?,
            direction: spec.direction.unwrap_or(direction),
            streams: spec.streams.unwrap_or(name == "bus"),
            chunk_bytes: spec.chunk_bytes,
            burst_bytes: spec.burst_bytes,
            carries: set_of(spec.carries.as_deref().unwrap_or(carries)),
        })
    }

    fn ends(&self, [first, second]: &[String; 2]) -> Result<[MemoryId; 2], String> {
        let (first, second) = (self.named(first)?, self.named(second)?);
        if self[first].level == self[second].level {
            return Err("must be memories at two levels".into());
        }
        Ok([first.max(second), first.min(second)])
    }

    /// The memory of that name, or a message that lists those there are.
    pub(crate) fn named(&self, name: &str) -> Result<MemoryId, String> {
        self.find(name).ok_or_else(|| {
            let names: Vec<&str> = self.memories.iter().map(|memory| memory.name.as_str()).collect();
            format!("there is no memory `{name}`; [memory] has: {}", names.join(", "))
        })
    }

    pub fn ids(&self) -> impl DoubleEndedIterator<Item = MemoryId> + use<> {
        (0..self.memories.len() as u8).map(MemoryId)
    }

    pub fn find(&self, name: &str) -> Option<MemoryId> {
        self.ids().find(|&id| self[id].name == name)
    }

    /// The memory that reports call the SRAM.
    pub fn sram(&self) -> MemoryId {
        self.find("sram").expect("validation ensures it")
    }

    /// The memories that may hold some content, from the engines outward.
    pub fn holding(&self, content: Content) -> impl DoubleEndedIterator<Item = MemoryId> {
        self.ids().filter(move |&id| self[id].holds(content))
    }

    /// Where activations rest when no other memory has room. What overflows it does not fit the chip.
    pub fn activation_store(&self) -> MemoryId {
        let mut homes = self.holding(Content::Activations).filter(|&id| !self[id].is_cache);
        homes.next_back().expect("validation ensures a home for activations")
    }

    pub fn has_external_ram(&self) -> bool {
        self[self.activation_store()].external
    }

    pub(crate) fn crosses_edge(&self, link: &Link) -> bool {
        link.ends.is_none_or(|[outer, _]| self[outer].external)
    }

    /// The links that cross the chip's edge: those that all such traffic passes through, and the others.
    pub fn edge_links(&self) -> [LinkSet; 2] {
        let mut sets = [LinkSet::default(); 2];
        for (index, link) in self.links.iter().enumerate() {
            if self.crosses_edge(link) {
                sets[usize::from(!link.is_shared_bus())].0 |= 1 << index;
            }
        }
        sets
    }

    /// The external memory that activations go to, or else the one that weights come from.
    pub fn main_external(&self) -> Option<MemoryId> {
        [self.activation_store()].into_iter().chain(self.ids()).find(|&id| self[id].external)
    }

    /// Where weights rest: the nearest store that has room for all of them, or else the largest memory that takes any.
    pub fn weight_store(&self, bytes: u64) -> MemoryId {
        let has_store = self.holding(Content::Weights).any(|id| self[id].is_store());
        let choices = || self.holding(Content::Weights).filter(|&id| self[id].is_store() == has_store);
        let roomy = choices().find(|&id| has_store && bytes <= self[id].bytes);
        roomy.or_else(|| choices().max_by_key(|&id| self[id].bytes)).expect("validation ensures a home for weights")
    }

    /// The buffer from which every engine reads weights, or partial sums, where the chip has one for them alone.
    pub fn buffer_for(&self, content: Content) -> Option<MemoryId> {
        self.ids().find(|&id| self[id].holds_only(content) && !self[id].is_store())
    }

    /// The way between two memories. Data passes through every level between them that may hold it.
    pub fn route(&self, content: Content, from: MemoryId, to: MemoryId) -> Route {
        let (direction, outer, inner) = if from > to { (Direction::In, from, to) } else { (Direction::Out, to, from) };
        let passes = |id: MemoryId| id == outer || (self[id].level < self[outer].level && self[id].holds(content));
        let mut route = Route { streams: true, ..Route::default() };
        for (index, link) in self.links.iter().enumerate() {
            let is_on_the_way = match link.ends {
                None => self[outer].external && !self[inner].external,
                Some([far, near]) => passes(far) && self[near].level >= self[inner].level,
            };
            if is_on_the_way && link.carries[content as usize] && [direction, Direction::Both].contains(&link.direction)
            {
                route.links.0 |= 1 << index;
                route.streams &= link.streams;
                route.chunk_bytes = route.chunk_bytes.max(link.chunk_bytes);
                route.burst_bytes = route.burst_bytes.max(link.burst_bytes);
            }
        }
        route
    }
}

impl std::ops::Index<MemoryId> for Hierarchy {
    type Output = Memory;

    fn index(&self, id: MemoryId) -> &Memory {
        &self.memories[id.index()]
    }
}

const ALL_CONTENT: [Content; Content::COUNT] = [Content::Activations, Content::Weights, Content::PartialSums];

fn set_of(contents: &[Content]) -> [bool; Content::COUNT] {
    ALL_CONTENT.map(|content| contents.contains(&content))
}

fn memory(name: &str, spec: &MemorySpec, all: &BTreeMap<String, MemorySpec>, columns: u64) -> Result<Memory, Fault> {
    let (level, external, holds): (_, _, &[Content]) = match name {
        "sram" => (Some(1), false, &ALL_CONTENT),
        "weights" => (Some(1), false, &[Content::Weights]),
        "cache" => (Some(2), false, &[Content::Activations]),
        "dram" if all.contains_key("flash") => (None, true, &[Content::Activations]),
        "dram" => (None, true, &ALL_CONTENT),
        "flash" => (None, !all.contains_key("external_flash"), &[Content::Weights]),
        "external_flash" => (None, true, &[Content::Weights]),
        _ if spec.level.is_some() || spec.external.is_some() => (None, false, &ALL_CONTENT),
        _ => {
            let guess = nearest(name, KNOWN_MEMORIES).unwrap_or_default();
            let message = format!("needs a `level`, or `external` if it is a store; or did you mean `{guess}`?");
            return Err(Fault::new(format!("memory.{name}"), message));
        }
    };
    let level = spec.level.or(level);
    if level.is_some() && spec.external == Some(true) {
        return Err(Fault::new(
            format!("memory.{name}.external"),
            "is for a store; a memory with a level is on the chip",
        ));
    }
    let bytes = spec.kib * 1024 * if spec.per_column { columns } else { 1 };
    Ok(Memory {
        name: name.into(),
        bytes,
        level: level.map_or(STORE_LEVEL, u16::from),
        external: level.is_none() && spec.external.unwrap_or(external),
        is_cache: spec.cache.unwrap_or(name == "cache"),
        persistent: spec.persistent,
        banks: spec.banks,
        block_bytes: spec.blocks.as_deref().map(|blocks| two_largest(blocks, bytes)),
        holds: set_of(spec.holds.as_deref().unwrap_or(holds)),
    })
}

fn two_largest(blocks: &[f64], bytes: u64) -> [u64; 2] {
    let mut sizes = blocks.to_vec();
    sizes.sort_by(|a, b| b.total_cmp(a));
    let total: f64 = sizes.iter().sum();
    [0, 1].map(|rank| sizes.get(rank).map_or(0, |size| (bytes as f64 * size / total) as u64))
}
