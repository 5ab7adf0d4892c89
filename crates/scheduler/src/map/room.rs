//! Room in a chip's memories.

use std::ops::{Add, AddAssign, Sub};

use npusim_hw::{Chip, Hierarchy, MAX_MEMORIES, Memory, MemoryId};

/// Absorbs the rounding of shares that add up to exactly one.
const SHARE_MARGIN: f64 = 1e-9;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Room {
    pub bytes: [f64; MAX_MEMORIES],
    /// The share of a memory's largest block that is taken by buffers which fit no other. Above 1, they do not fit.
    pub crowding: f64,
}

impl Room {
    pub const UNLIMITED: Self = Self { bytes: [f64::INFINITY; MAX_MEMORIES], crowding: f64::INFINITY };

    /// Where activations rest has no limit while a graph is mapped: what overflows it is reported afterwards.
    pub fn of(hierarchy: &Hierarchy) -> Self {
        let mut room = Self { crowding: 1.0 + SHARE_MARGIN, ..Self::UNLIMITED };
        for id in hierarchy.ids().filter(|&id| !hierarchy[id].is_store() && id != hierarchy.activation_store()) {
            room.bytes[id.index()] = hierarchy[id].bytes as f64;
        }
        room
    }

    pub fn is_limited(&self, memory: MemoryId) -> bool {
        self.bytes[memory.index()].is_finite()
    }

    pub fn is_within(&self, limit: &Self) -> bool {
        self.bytes
            .iter()
            .zip(&limit.bytes)
            .fold(self.crowding <= limit.crowding, |fits, (own, most)| fits & (own <= most))
    }

    pub fn max(mut self, other: &Self) -> Self {
        self.bytes.iter_mut().zip(other.bytes).for_each(|(own, other)| *own = if other > *own { other } else { *own });
        Self { crowding: self.crowding.max(other.crowding), ..self }
    }
}

impl AddAssign for Room {
    fn add_assign(&mut self, other: Self) {
        self.bytes.iter_mut().zip(other.bytes).for_each(|(own, other)| *own += other);
        self.crowding += other.crowding;
    }
}

impl Add for Room {
    type Output = Self;

    fn add(mut self, other: Self) -> Self {
        self += other;
        self
    }
}

impl Sub for Room {
    type Output = Self;

    fn sub(mut self, other: Self) -> Self {
        self.bytes.iter_mut().zip(other.bytes).for_each(|(own, other)| *own -= other);
        Self { crowding: self.crowding - other.crowding, ..self }
    }
}

/// How one memory divides its room.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Divisions {
    bank_bytes: Option<f64>,
    block_bytes: Option<[f64; 2]>,
}

impl Divisions {
    pub fn of(memory: &Memory) -> Self {
        Self {
            bank_bytes: memory.banks.map(|banks| (memory.bytes / banks).max(1) as f64),
            block_bytes: memory.block_bytes.map(|blocks| blocks.map(|bytes| bytes as f64)),
        }
    }

    pub fn is_undivided(&self) -> bool {
        self.bank_bytes.is_none() && self.block_bytes.is_none()
    }

    pub fn has_banks(&self) -> bool {
        self.bank_bytes.is_some()
    }

    /// The room that this many bytes take, in whole banks.
    pub fn rounded(&self, bytes: f64) -> f64 {
        self.bank_bytes.map_or(bytes, |bank| (bytes / bank).ceil() * bank)
    }

    /// What one buffer adds to [`Room::crowding`].
    pub fn crowding(&self, bytes: f64) -> f64 {
        match (self.bank_bytes, self.block_bytes) {
            (Some(bank), _) if bytes > bank => bytes / bank,
            (_, Some([largest, next])) if bytes > next => bytes / largest.max(1.0),
            _ => 0.0,
        }
    }
}

/// The memories as the mapper fills them.
pub(super) struct Space {
    pub capacity: Room,
    pub divisions: [Divisions; MAX_MEMORIES],
    /// Whether activations rest in the engines' own memory, so that only chains can make them fit.
    pub is_closed: bool,
}

impl Space {
    pub fn of(chip: &Chip) -> Self {
        let (hierarchy, store) = (&chip.hierarchy, chip.hierarchy.activation_store());
        let works_there = chip.array.is_some() && chip.engines().all(|(_, engine)| chip.feed(engine) == store);
        let is_closed = works_there && chip.compiler.tiling.is_some();
        let mut space = Self { capacity: Room::of(hierarchy), divisions: Default::default(), is_closed };
        for id in hierarchy.ids().filter(|&id| space.capacity.is_limited(id)) {
            space.divisions[id.index()] = Divisions::of(&hierarchy[id]);
        }
        if is_closed {
            space.capacity.bytes[store.index()] = hierarchy[store].bytes as f64;
        }
        space
    }

    /// Adds a buffer that shares no bank.
    pub fn add(&self, room: &mut Room, memory: MemoryId, bytes: f64) {
        let divisions = &self.divisions[memory.index()];
        room.bytes[memory.index()] += divisions.rounded(bytes);
        room.crowding += divisions.crowding(bytes);
    }

    /// A memory that `room` overflows, and the size that it would need. Crowding is put down to the engine's own.
    pub fn shortfall(&self, room: &Room, feed: MemoryId) -> (MemoryId, u64) {
        let is_over = |&memory: &usize| room.bytes[memory] > self.capacity.bytes[memory];
        let memory = (0..MAX_MEMORIES).find(is_over).unwrap_or(feed.index());
        let crowded_bytes = if memory == feed.index() { self.capacity.bytes[memory] * room.crowding } else { 0.0 };
        (MemoryId(memory as u8), room.bytes[memory].max(crowded_bytes).ceil() as u64)
    }

    /// Whether a memory holds a buffer when it holds nothing else.
    pub fn takes(&self, memory: MemoryId, bytes: f64) -> bool {
        bytes <= self.capacity.bytes[memory.index()] && self.divisions[memory.index()].crowding(bytes) <= 1.0
    }
}
