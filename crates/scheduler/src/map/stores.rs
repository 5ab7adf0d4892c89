//! Where weights, partial sums and a language model's cache go, and the routes between memories.

use npusim_hw::{Chip, Content, Hierarchy, LinkSet, MemoryId, Route};

use super::room::Space;
use crate::passes::Lowered;

pub(super) struct Stores {
    pub weights: MemoryId,
    pub cache: MemoryId,
    pub weight_buffer: Option<MemoryId>,
    pub sum_buffer: Option<MemoryId>,
    /// Without a buffer of their own: the array's memory, if weights come into it during the step before theirs.
    pub shared_prefetch: Option<MemoryId>,
    pub prefetch_links: LinkSet,
    memories: usize,
    /// For activations, then for weights; by origin, then by destination.
    routes: Vec<Route>,
}

impl Stores {
    pub fn new(chip: &Chip, lowered: &Lowered) -> Self {
        let (hierarchy, weight_bytes) = (&chip.hierarchy, lowered.stored_weight_bytes);
        let (weights, weight_buffer) = (hierarchy.weight_store(weight_bytes), hierarchy.buffer_for(Content::Weights));
        let is_early =
            weight_buffer.is_none() && chip.compiler.tiling.as_ref().is_some_and(|tiling| tiling.prefetch_weights);
        let feed = chip.array.as_ref().filter(|_| is_early).map(|array| chip.feed(array));
        let shared_prefetch = feed.filter(|&feed| hierarchy[feed].holds(Content::Weights) && feed < weights);
        let pairs = || hierarchy.ids().flat_map(|from| hierarchy.ids().map(move |to| (from, to)));
        let routes = [Content::Activations, Content::Weights]
            .map(|content| pairs().map(move |(from, to)| hierarchy.route(content, from, to)));
        Self {
            weights,
            cache: cache_home(chip, lowered),
            weight_buffer,
            sum_buffer: hierarchy.buffer_for(Content::PartialSums),
            shared_prefetch,
            prefetch_links: weight_buffer
                .or(shared_prefetch)
                .map(|buffer| hierarchy.route(Content::Weights, weights, buffer).links)
                .unwrap_or_default(),
            memories: hierarchy.memories.len(),
            routes: routes.into_iter().flatten().collect(),
        }
    }

    pub fn route(&self, content: Content, from: MemoryId, to: MemoryId) -> &Route {
        &self.routes
            [(usize::from(content == Content::Weights) * self.memories + from.index()) * self.memories + to.index()]
    }

    /// Whether an engine reads weights where they are: no farther out than its own memory, or the buffer for weights.
    pub fn is_in_reach(&self, hierarchy: &Hierarchy, source: MemoryId, feed: MemoryId) -> bool {
        self.weight_buffer.into_iter().chain([feed]).any(|near| hierarchy[source].level <= hierarchy[near].level)
    }

    /// The memory for a piece of weights: their own buffer if it fits that, or else the engine's memory.
    pub fn piece_memory(&self, hierarchy: &Hierarchy, space: &Space, feed: MemoryId, bytes: f64) -> Option<MemoryId> {
        let own = self.weight_buffer.filter(|&buffer| space.takes(buffer, bytes));
        own.or(hierarchy[feed].holds(Content::Weights).then_some(feed))
    }
}

/// The nearest memory that lasts and has room for the cache beside all else. A byte of it saves no more than one of the
/// weights would, so those come first.
fn cache_home(chip: &Chip, lowered: &Lowered) -> MemoryId {
    let (hierarchy, plan) = (&chip.hierarchy, &lowered.plan);
    let mut on_host = plan.steps.iter().filter(|step| step.on_cpu);
    let is_hosts = on_host.any(|step| {
        step.inputs.iter().map(|input| &input.value).chain(&step.outputs).any(|&value| plan.values[value].is_cache)
    });
    let suits = |&id: &MemoryId| {
        let memory = &hierarchy[id];
        memory.persistent
            && !(memory.is_cache || is_hosts)
            && memory.bytes >= lowered.stored_weight_bytes + lowered.peak_activation_bytes
            && chip.engines().all(|(_, engine)| chip.feed(engine) <= id)
    };
    hierarchy.holding(Content::Activations).find(suits).unwrap_or(hierarchy.activation_store())
}

/// Whether an engine that works in `feed` has anywhere to keep partial sums.
pub(super) fn holds_sums(hierarchy: &Hierarchy, feed: MemoryId) -> bool {
    hierarchy[feed].holds(Content::PartialSums) || hierarchy.buffer_for(Content::PartialSums).is_some()
}
