//! Finds what there is to choose about where values live, and settles the rest.
//!
//! The search is exact, which is why more memory is never slower, and it stays quick by following few values at a time.
//! Which ones it follows does not depend on any memory's size. Any other value has one home for its life: the nearest
//! memory that would hold everything alive beside it, where it is in no choice's way. A followed value needs no choice
//! either, where that holds of the followed values alone.

use npusim_hw::{Chip, Content, MemoryId, Results};
use npusim_timing::ValueId;
use petgraph::unionfind::UnionFind;

use super::nest::Nest;
use super::room::{Room, Space};
use super::stores::Stores;
use crate::passes::Lowered;
use crate::plan::StepId;

/// The most values that the search follows at one step.
pub(super) const SLOTS: usize = 5;

#[derive(Clone, Copy, Debug)]
pub(super) struct Life {
    /// The steps during which it exists. An output that the host reads on the chip lasts to the step after the last.
    pub first: StepId,
    pub last: StepId,
    /// The step that uses it before the last does.
    pub last_but_one: StepId,
    /// Whether it is there before its first step.
    pub is_given: bool,
    /// Whether it must reach `floor`, whatever else holds it.
    pub needs_copy: bool,
    /// Whether its floor is fixed beforehand, as that of a cache is.
    pub is_fixed: bool,
    /// The nearest memory that all its engines can reach.
    pub nearest: MemoryId,
    /// Where it is unless the search brings it nearer. Its room there is set aside for its whole life.
    pub floor: MemoryId,
    /// Its place in the search's state, if it has a choice.
    pub slot: Option<u8>,
}

pub(super) struct Residency {
    /// By value.
    pub lives: Vec<Life>,
    /// By step: whether it may have to be cut, streamed or chained, and whether it may be in a chain with one that does.
    pub is_contested: Vec<bool>,
    pub is_near_contest: Vec<bool>,
    /// From this step on, each runs whole, with every value in its floor.
    pub steps_with_choices: usize,
    /// For the boundary before each of those steps: the room of the values in their floors.
    pub settled: Vec<Room>,
    /// Where weights are fetched early into a shared memory: the bytes of all values alive before each step.
    pub live_bytes: Vec<f64>,
    /// For each memory, the most that a frame could use of it.
    pub most_wanted: Room,
}

/// What the mapper knows before it has chosen anything.
pub(super) struct Survey<'a> {
    pub chip: &'a Chip,
    pub lowered: &'a Lowered,
    pub nests: &'a [Nest<'a>],
    pub space: &'a Space,
    pub stores: &'a Stores,
}

/// For each step, the count of earlier ones at which a memory is short: of room for the followed values, and for all.
type Shortages = Vec<[u32; 2]>;

impl Survey<'_> {
    /// `is_open` marks the steps that have a choice however much room there is.
    pub fn run(&self, mut is_open: Vec<bool>) -> Residency {
        let (hierarchy, steps) = (&self.chip.hierarchy, self.nests.len());
        let (mut lives, mut most_wanted) = (self.lives(), Room::default());
        follow(&mut lives, steps);
        for (nest, is_open) in self.nests.iter().zip(&mut is_open).filter(|(nest, _)| nest.piece_bytes > 0.0) {
            *is_open |= self.piece_memory(nest).is_none();
            let wanted = self.stores.weight_buffer.map(|buffer| &mut most_wanted.bytes[buffer.index()]);
            wanted.into_iter().for_each(|bytes| *bytes = bytes.max(nest.piece_bytes));
        }
        self.steps_fed_from_outside().for_each(|id| is_open[id] = true);
        let mut is_contested = is_open.clone();
        let mut homes: Vec<(MemoryId, Shortages)> = Vec::new();
        for memory in hierarchy.holding(Content::Activations).filter(|&id| self.space.capacity.is_limited(id)) {
            let (mut is_short, most_bytes) = self.shortages(&lives, memory);
            most_wanted.bytes[memory.index()] = most_bytes;
            for id in (0..steps).filter(|&id| self.nests[id].feed == memory) {
                is_short[id] = is_short[id].map(|is_short| is_short || is_open[id]);
                is_contested[id] = is_short[id][usize::from(self.space.is_closed)];
            }
            let mut counts = vec![[0; 2]; steps + 1];
            for tier in 0..2 {
                let spread = self.spread_along_chains(|id| is_short[id][tier]);
                (0..steps).for_each(|id| counts[id + 1][tier] = counts[id][tier] + u32::from(spread[id]));
            }
            homes.extend((!hierarchy[memory].is_cache).then_some((memory, counts)));
        }
        lives.iter_mut().filter(|life| !life.is_fixed).for_each(|life| self.settle(life, &homes));
        self.share_floors(&mut lives);
        lives.iter_mut().enumerate().for_each(|(value, life)| self.drop_needless_slot(value, life));
        self.steps_fed_from_outside().flat_map(|id| self.nests[id].inputs()).for_each(|value| lives[value].slot = None);
        let is_near_contest = self.spread_along_chains(|id| is_contested[id]);
        let followed = lives.iter().filter(|life| life.slot.is_some()).map(|life| life.last + 1);
        let steps_with_choices = followed
            .chain(is_near_contest.iter().rposition(|&near| near).map(|last| last + 1))
            .max()
            .unwrap_or(0)
            .min(steps);
        let has_stage = hierarchy.memories.iter().any(|memory| {
            !memory.is_store() && self.nests.iter().any(|nest| memory.level > hierarchy[nest.feed].level)
        });
        // A memory on the way gives an engine that reads past it a choice, whatever room there is.
        let may_stage = |nest: &Nest<'_>| {
            has_stage && (nest.on_cpu || !self.chip.copies_activations() || nest.appetite.rereads_broadcast)
        };
        let steps_with_choices =
            self.nests.iter().rposition(may_stage).map_or(0, |last| last + 1).max(steps_with_choices);
        Residency {
            settled: self.settled(&lives, steps_with_choices),
            live_bytes: self.stores.shared_prefetch.map(|_| self.live_bytes(&lives)).unwrap_or_default(),
            lives,
            is_contested,
            is_near_contest,
            steps_with_choices,
            most_wanted,
        }
    }

    fn piece_memory(&self, nest: &Nest<'_>) -> Option<MemoryId> {
        self.stores.piece_memory(&self.chip.hierarchy, self.space, nest.feed, nest.piece_bytes)
    }

    /// The most that a whole step's weights could take of a memory that also holds activations.
    fn weight_room(&self, nest: &Nest<'_>, memory: MemoryId) -> f64 {
        match memory {
            _ if !self.chip.hierarchy[memory].holds(Content::Weights) => 0.0,
            _ if memory > nest.feed => nest.weight_bytes(),
            _ if self.stores.shared_prefetch == Some(memory) && nest.piece_bytes > 0.0 => nest.weight_bytes(),
            _ if self.piece_memory(nest) == Some(memory) => nest.piece_bytes,
            _ => 0.0,
        }
    }

    fn lives(&self) -> Vec<Life> {
        let (chip, steps) = (self.chip, self.nests.len());
        let (store, is_apart) = (chip.hierarchy.activation_store(), chip.host_is_apart());
        let unused = Life {
            first: steps,
            last: 0,
            last_but_one: 0,
            is_given: false,
            needs_copy: false,
            is_fixed: false,
            nearest: MemoryId(0),
            floor: store,
            slot: None,
        };
        let mut lives = vec![unused; self.lowered.plan.values.len()];
        let mut last_barrier = None;
        for (id, nest) in self.nests.iter().enumerate() {
            last_barrier = if nest.is_barrier { Some(id) } else { last_barrier };
            for value in nest.values() {
                let life = &mut lives[value];
                (life.first, life.last_but_one, life.last) = (life.first.min(id), life.last, id);
                life.needs_copy |= last_barrier.is_some_and(|barrier| barrier > life.first) || is_apart && nest.on_cpu;
                // A host that is apart uses the copy.
                if !(is_apart && nest.on_cpu) {
                    life.nearest = life.nearest.max(nest.feed);
                }
            }
        }
        for (life, value) in
            lives.iter_mut().zip(&self.lowered.plan.values).filter(|(_, value)| value.is_input || value.is_output)
        {
            life.is_given = value.is_input;
            life.needs_copy |= is_apart;
            // A chain has all its inputs from its first step on.
            while value.is_input && self.nests.get(life.first).is_some_and(|nest| nest.link.is_some()) {
                life.first -= 1;
            }
            if is_apart && value.is_cache {
                let (first, home) = (if value.is_input { 0 } else { life.first }, self.stores.cache);
                *life =
                    Life { first, last: steps, needs_copy: false, is_fixed: true, nearest: home, floor: home, ..*life };
            } else if !is_apart {
                life.nearest = life.nearest.max(chip.host_feed());
                life.first = if value.is_input { 0 } else { life.first };
                life.last = if value.is_output { steps } else { life.last };
            }
        }
        lives
    }

    /// For each step, whether a memory is too small for the followed values with the step's own, and for all values.
    /// Then the most that all values take.
    fn shortages(&self, lives: &[Life], memory: MemoryId) -> (Vec<[bool; 2]>, f64) {
        let (divisions, capacity) = (&self.space.divisions[memory.index()], &self.space.capacity);
        let size = |bytes: f64| [divisions.rounded(bytes), divisions.crowding(bytes)];
        let add = |sum: &mut [f64; 2], [bytes, crowding]: [f64; 2], sign: f64| {
            *sum = [sum[0] + sign * bytes, sum[1] + sign * crowding]
        };
        let is_home = !self.chip.hierarchy[memory].is_cache;
        let may_be_here = |life: &Life| is_home && (!life.is_fixed || life.floor == memory);
        let first_tier = |life: &Life| usize::from(life.slot.is_none() && !life.is_fixed);
        let mut changes = vec![[[0.0; 2]; 2]; self.nests.len() + 2];
        for (life, value) in
            lives.iter().zip(&self.lowered.plan.values).filter(|(life, _)| may_be_here(life) && life.first <= life.last)
        {
            for (boundary, sign) in [(life.first, 1.0), (life.last + 1, -1.0)] {
                let tiers = &mut changes[boundary][first_tier(life)..];
                tiers.iter_mut().for_each(|change| add(change, size(value.bytes as f64), sign));
            }
        }
        let (mut live, mut most_bytes) = ([[0.0; 2]; 2], 0.0);
        let shortages = self.nests.iter().zip(changes).map(|(nest, changes)| {
            (0..2).for_each(|tier| add(&mut live[tier], changes[tier], 1.0));
            let mut loads = live;
            for port in &nest.ports {
                let tiers = match port.value() {
                    Some(value) if may_be_here(&lives[value]) => first_tier(&lives[value]),
                    Some(_) => 2,
                    None => 0,
                };
                loads[..tiers].iter_mut().for_each(|load| add(load, size(port.bytes), 1.0));
            }
            let score_bytes = if memory == nest.feed { nest.score_bytes } else { 0.0 };
            let beside = size(self.weight_room(nest, memory) + score_bytes);
            loads.iter_mut().for_each(|load| add(load, beside, 1.0));
            let is_short =
                loads.map(|[bytes, crowding]| bytes > capacity.bytes[memory.index()] || crowding > capacity.crowding);
            most_bytes = if is_short[1] { f64::INFINITY } else { loads[1][0].max(most_bytes) };
            is_short
        });
        (shortages.collect(), most_bytes)
    }

    /// Marks each step that can be in one chain with a marked one: a chain's inputs and result live through all of it.
    fn spread_along_chains(&self, is_marked: impl Fn(StepId) -> bool) -> Vec<bool> {
        let reach = self.chip.compiler.tiling.as_ref().map_or(0, |tiling| tiling.max_chain as usize - 1);
        let mut spread = vec![false; self.nests.len()];
        for id in (0..self.nests.len()).filter(|&id| is_marked(id)) {
            spread[id] = true;
            let is_linked = |&later: &StepId| self.nests[later].link.is_some();
            (id + 1..self.nests.len()).take(reach).take_while(is_linked).for_each(|later| spread[later] = true);
            (1..=id).rev().take(reach).take_while(is_linked).for_each(|later| spread[later - 1] = true);
        }
        spread
    }

    fn settle(&self, life: &mut Life, homes: &[(MemoryId, Shortages)]) {
        let (steps, tier) = (self.nests.len(), usize::from(life.slot.is_none()));
        let nearest = life.nearest;
        let mut reachable = homes.iter().filter(|(memory, _)| *memory >= nearest).peekable();
        life.nearest = reachable.peek().map_or(life.floor, |(memory, _)| *memory);
        let has_room =
            |counts: &Shortages| counts[(life.last + 1).min(steps)][tier] <= counts[life.first.min(steps)][tier];
        if !life.needs_copy {
            life.floor = reachable.find(|(_, counts)| has_room(counts)).map_or(life.floor, |(memory, _)| *memory);
        }
    }

    /// A part that is nearer than its whole would have to be moved, so values that lie in one another share a floor.
    fn share_floors(&self, lives: &mut [Life]) {
        let steps = || self.nests.iter().filter(|nest| nest.in_place);
        if steps().next().is_none() {
            return;
        }
        let mut groups = UnionFind::new(lives.len());
        for nest in steps() {
            nest.values().reduce(|first, other| {
                groups.union(first, other);
                first
            });
        }
        let groups: Vec<ValueId> = groups.into_labeling();
        (0..lives.len())
            .for_each(|value| lives[groups[value]].floor = lives[groups[value]].floor.max(lives[value].floor));
        (0..lives.len()).for_each(|value| lives[value].floor = lives[groups[value]].floor);
    }

    fn drop_needless_slot(&self, value: ValueId, life: &mut Life) {
        // A copy on the chip pays only if it is used after it has arrived there.
        let on_npu = |step: StepId| !self.nests[step].on_cpu;
        let uses_on_chip =
            self.lowered.uses.readers(value).iter().map(|reader| reader.step).chain(self.lowered.uses.producers[value]);
        let can_copy =
            || self.chip.compiler.tiling.is_some() && uses_on_chip.filter(|&step| on_npu(step)).nth(1).is_some();
        if life.nearest == life.floor || life.needs_copy && !can_copy() {
            life.slot = None;
        }
    }

    /// A compiler whose chains read from outside also starts one before any step that does not fit: at these steps. A
    /// larger memory has fewer of them, so it loses no choice.
    fn steps_fed_from_outside(&self) -> impl Iterator<Item = StepId> {
        let applies = self.chip.compiler.tiling.as_ref().is_some_and(|policy| policy.inputs == Results::External);
        let is_too_large = |nest: &Nest<'_>| {
            let own_bytes: f64 = nest.ports.iter().filter(|port| port.value().is_some()).map(|port| port.bytes).sum();
            own_bytes > self.space.capacity.bytes[nest.feed.index()]
        };
        let later = self.nests.iter().skip(1).take(if applies { usize::MAX } else { 0 });
        later.enumerate().filter(move |(_, nest)| nest.link.is_some() && is_too_large(nest)).map(|(before, _)| before)
    }

    fn live_bytes(&self, lives: &[Life]) -> Vec<f64> {
        let mut changes = vec![0.0; self.nests.len() + 2];
        let may_be_on_chip =
            |life: &Life| life.first <= life.last && !(life.is_fixed && self.chip.hierarchy[life.floor].is_store());
        for (life, value) in lives.iter().zip(&self.lowered.plan.values).filter(|(life, _)| may_be_on_chip(life)) {
            changes[life.first + usize::from(!life.is_given)] += value.bytes as f64;
            changes[life.last + 1] -= value.bytes as f64;
        }
        (1..changes.len()).for_each(|boundary| changes[boundary] += changes[boundary - 1]);
        changes
    }

    fn settled(&self, lives: &[Life], steps: usize) -> Vec<Room> {
        let mut changes = vec![Room::default(); steps + 1];
        let is_limited =
            |life: &Life| life.first <= life.last && life.first < steps && self.space.capacity.is_limited(life.floor);
        for (life, value) in lives.iter().zip(&self.lowered.plan.values).filter(|(life, _)| is_limited(life)) {
            let mut room = Room::default();
            self.space.add(&mut room, life.floor, value.bytes as f64);
            changes[life.first + usize::from(!life.is_given)] += room;
            let end = (life.last + 1).min(steps);
            changes[end] = changes[end] - room;
        }
        (1..changes.len()).for_each(|boundary| changes[boundary] = changes[boundary] + changes[boundary - 1]);
        changes
    }
}

/// Gives slots to the values that the search follows. Where too many are alive, the one that lives longest has none.
fn follow(lives: &mut [Life], steps: usize) {
    let mut order: Vec<ValueId> = (0..lives.len())
        .filter(|&value| !lives[value].is_fixed && lives[value].first <= lives[value].last.min(steps))
        .collect();
    order.sort_by_key(|&value| lives[value].first);
    let mut holders: [Option<ValueId>; SLOTS] = [None; SLOTS];
    for value in order {
        let Life { first, last, .. } = lives[value];
        let is_free = |holder: &Option<ValueId>| holder.is_none_or(|holder| lives[holder].last < first);
        let outlives = |slot: &usize| holders[*slot].map(|holder| lives[holder].last);
        let longest = || (0..SLOTS).max_by_key(outlives).filter(|slot| outlives(slot) > Some(last));
        let Some(slot) = holders.iter().position(is_free).or_else(longest) else { continue };
        if let Some(evicted) = holders[slot].replace(value).filter(|&holder| lives[holder].last >= first) {
            lives[evicted].slot = None;
        }
        lives[value].slot = Some(slot as u8);
    }
}
