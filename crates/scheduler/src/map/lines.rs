//! The tilings that the search may try for a chain, as lines: each fixes all but the tile of positions.

use npusim_hw::{Content, Hierarchy, MemoryId};
use npusim_timing::{AXES, DEPTH};

use super::choice::{RightFeed, Tiling};
use super::ladder;
use super::nest::{Nest, Role};
use super::problem::Problem;
use super::reach::Reach;
use super::stores::holds_sums;
use crate::plan::StepId;

const MAX_BANDS: u32 = 64;

/// Takes the lines of one chain.
pub(super) trait Scan {
    /// Tries `tiling` with each of these tiles of positions. Returns false if even its first, the best of them, cannot
    /// beat what is known, so that no line which is worse in every way can either.
    fn scan(&mut self, tiling: Tiling, ladder: &[[u64; AXES]]) -> bool;
}

pub(super) struct Lines<'a> {
    problem: &'a Problem<'a>,
    nests: &'a [Nest<'a>],
    reach: Option<&'a Reach>,
    last: StepId,
    /// Whether a memory between the engine's and a store takes activations, and weights.
    can_stage: [bool; 2],
    ladder: &'a [[u64; AXES]],
}

impl<'a> Lines<'a> {
    /// `ladder` is room for the tiles of positions.
    pub fn new(problem: &'a Problem<'a>, first: StepId, last: StepId, ladder: &'a mut Vec<[u64; AXES]>) -> Self {
        let hierarchy = &problem.context.chip.hierarchy;
        let nest = &problem.nests[last];
        let is_contested = problem.residency.is_contested[first..=last].contains(&true);
        // A tile of a step alone would have to be copied.
        let has_tiles = is_contested && (first < last || problem.context.chip.copies_activations());
        let reach = problem.reaches[last].as_deref().filter(|_| has_tiles);
        match (problem.pinned_tiles.get(&last), reach) {
            (None, Some(reach)) => {
                ladder::positions(reach, &nest.grid, cuttable(problem, first, last), first < last, ladder)
            }
            (pinned, _) => {
                ladder.clear();
                ladder.push(*pinned.unwrap_or(&nest.grid.extents));
            }
        }
        Self {
            problem,
            nests: &problem.nests[first..=last],
            reach,
            last,
            can_stage: can_stage(hierarchy, nest.feed),
            ladder,
        }
    }

    pub fn for_each(&self, scan: &mut impl Scan) {
        let (chip, nest) = (self.problem.context.chip, self.nest());
        let plain = Tiling { sizes: self.ladder[0], ..whole(self.problem, self.last) };
        let is_contested = self.problem.residency.is_contested[self.last] || self.nests.len() > 1;
        if !is_contested {
            // Nothing is read twice through a buffer, so a stage could only help what has none.
            if plain.direct[0] || nest.appetite.rereads_broadcast {
                self.stagings(plain, self.ladder, scan)
            } else {
                scan.scan(plain, self.ladder)
            };
            return;
        }
        self.feeds(plain, self.ladder, scan);
        let plain = Tiling { right: RightFeed::Pieces, ..plain };
        let Some(reach) = self.free_reach().filter(|_| self.nests.len() == 1) else { return };
        if reach.must_stream || self.problem.costs.array(nest.way).is_some_and(|array| chip.is_direct(array)) {
            for direct in [[true, false], [false, true], [true, true]] {
                self.feeds(Tiling { direct, ..plain }, &self.ladder[..1], scan);
            }
        }
        self.channels_and_depths(reach, plain, scan);
    }

    /// The tiling that needs the least room, for a step that nothing fits.
    pub fn smallest(&self) -> Tiling {
        let (nest, mut sizes) = (self.nest(), self.ladder[self.ladder.len() - 1]);
        if let Some(reach) = self.free_reach() {
            let cut = [nest.grid.channel_axis, DEPTH].into_iter().filter(|&axis| self.may_cut(reach, axis));
            cut.for_each(|axis| sizes[axis] = reach.units[axis]);
        }
        Tiling { sizes, bands: 1, right: RightFeed::Direct, direct: [self.reach.is_none(); 2], staged: [false; 3] }
    }

    /// The same for a chain whose inputs and result are in the engine's memory.
    pub fn leanest(&self) -> Tiling {
        let sizes = self.ladder[if self.nests.len() > 1 { self.ladder.len() - 1 } else { 0 }];
        Tiling { sizes, right: RightFeed::Direct, ..whole(self.problem, self.last) }
    }

    fn nest(&self) -> &'a Nest<'a> {
        &self.problem.nests[self.last]
    }

    /// `None` where the search does not choose the tiles.
    fn free_reach(&self) -> Option<&'a Reach> {
        self.reach.filter(|_| !self.problem.pinned_tiles.contains_key(&self.last))
    }

    fn may_hold_weights(&self) -> bool {
        self.problem.context.chip.compiler.tiling.as_ref().is_some_and(|policy| policy.hold_weights)
    }

    fn may_cut(&self, reach: &Reach, axis: usize) -> bool {
        reach.may_cut[axis] && (axis != DEPTH || holds_sums(&self.problem.context.chip.hierarchy, self.nest().feed))
    }

    /// Tiles that keep some channels' weights while the positions pass, and tiles that take their depth in pieces.
    fn channels_and_depths(&self, reach: &Reach, plain: Tiling, scan: &mut impl Scan) {
        let grid = &self.nest().grid;
        let sizes_along = |axis: usize| {
            let smaller = ladder::rungs(reach, grid, axis).take(if self.may_cut(reach, axis) { usize::MAX } else { 0 });
            std::iter::once(grid.extents[axis]).chain(smaller)
        };
        let mut ladder = self.ladder.to_vec();
        for depth in sizes_along(DEPTH) {
            let is_whole_depth = depth == grid.extents[DEPTH];
            let right = if is_whole_depth && self.may_hold_weights() { RightFeed::Held } else { RightFeed::Pieces };
            let mut could_win = |channels: &u64| {
                ladder.iter_mut().for_each(|sizes| (sizes[grid.channel_axis], sizes[DEPTH]) = (*channels, depth));
                self.stagings(Tiling { sizes: ladder[0], right, ..plain }, &ladder, scan)
                    || self.outgrows_buffer(&ladder[0])
            };
            // Whole channels and depth have been tried.
            let hopeful = sizes_along(grid.channel_axis).skip(is_whole_depth.into()).take_while(&mut could_win).count();
            if hopeful == 0 && !is_whole_depth {
                break;
            }
        }
    }

    /// Whether a tile's weights are too many for the only buffer that they could have. Fewer channels may then move less.
    fn outgrows_buffer(&self, sizes: &[u64; AXES]) -> bool {
        let (Problem { stores, space, context, .. }, nest) = (self.problem, self.nest());
        let share = |axis: usize| sizes[axis] as f64 / nest.grid.extents[axis] as f64;
        let bytes = nest.weight_bytes() * share(nest.grid.channel_axis) * share(DEPTH);
        stores.weight_buffer.is_some()
            && stores.piece_memory(&context.chip.hierarchy, space, nest.feed, bytes).is_none()
    }

    /// Each way to feed the right operands that can differ from the others.
    fn feeds(&self, tiling: Tiling, ladder: &[[u64; AXES]], scan: &mut impl Scan) {
        let (problem, chip) = (self.problem, self.problem.context.chip);
        let has_right = |nest: &Nest<'_>| nest.ports.iter().any(|port| port.role == Role::Right);
        let is_cut = ladder.len() > 1 || ladder[0] != self.nest().grid.extents;
        let is_early = problem.stores.shared_prefetch.is_some() && self.nest().piece_bytes > 0.0;
        let may_hold = self.may_hold_weights() && is_cut && self.nests.iter().any(has_right) || is_early && !is_cut;
        let in_own_buffer =
            |bytes: f64| problem.stores.weight_buffer.is_some_and(|buffer| problem.space.takes(buffer, bytes));
        let takes_room = |nest: &Nest<'_>| {
            let is_shared = nest.piece_bytes > 0.0 && chip.hierarchy[nest.feed].holds(Content::Weights);
            nest.has_right_value() || is_shared && !in_own_buffer(nest.piece_bytes)
        };
        if may_hold {
            self.stagings(Tiling { right: RightFeed::Held, ..tiling }, ladder, scan);
            // Held in their own buffer, they take no room from any tile.
            if !self.nests.iter().any(Nest::has_right_value)
                && in_own_buffer(self.nests.iter().map(Nest::weight_bytes).sum())
            {
                return;
            }
        }
        self.stagings(Tiling { right: RightFeed::Pieces, ..tiling }, ladder, scan);
        if self.nests.iter().any(takes_room) {
            self.stagings(Tiling { right: RightFeed::Direct, ..tiling }, ladder, scan);
        }
    }

    /// A line as it is, and with each set of operands staged in a memory on their way.
    fn stagings(&self, tiling: Tiling, ladder: &[[u64; AXES]], scan: &mut impl Scan) -> bool {
        let mut could_win = scan.scan(tiling, ladder);
        let [activations, weights] = self.can_stage;
        if !activations && !weights {
            return could_win;
        }
        let grid = &self.nest().grid;
        let cuts_channels = tiling.sizes[grid.channel_axis] < grid.extents[grid.channel_axis];
        // Only what moves more than once, or in short runs, gains by a stage.
        let is_cut = cuts_channels || tiling.sizes[DEPTH] < grid.extents[DEPTH];
        let may_gain =
            [activations && (is_cut || tiling.direct[0]), true, activations && (cuts_channels || tiling.direct[1])];
        let sets = (1..8).map(|set: u8| [0, 1, 2].map(|side| set >> side & 1 == 1));
        for staged in sets.filter(|staged| (0..3).all(|side| may_gain[side] || !staged[side])) {
            let most_bands = if staged[0] && cuts_channels && ladder.len() > 1 { MAX_BANDS } else { 1 };
            let mut banded = Tiling { staged, ..tiling };
            let is_hopeful = scan.scan(banded, ladder);
            could_win |= is_hopeful;
            while is_hopeful && banded.bands < most_bands {
                banded.bands *= 2;
                scan.scan(banded, ladder);
            }
        }
        could_win
    }
}

/// How a step runs where there is room for all of it.
pub(super) fn whole(problem: &Problem<'_>, step: StepId) -> Tiling {
    let nest = &problem.nests[step];
    let copies = problem.context.chip.copies_activations() && !nest.on_cpu;
    let is_early = problem.stores.shared_prefetch == Some(nest.feed) && nest.piece_bytes > 0.0;
    let right = if is_early { RightFeed::Held } else { RightFeed::Pieces };
    Tiling { sizes: nest.grid.extents, bands: 1, right, direct: [!copies; 2], staged: [false; 3] }
}

/// The first step of each chain worth trying that ends with `last`, the shortest first.
pub(super) fn chain_starts(problem: &Problem<'_>, last: StepId) -> impl Iterator<Item = StepId> {
    let policy = problem.context.chip.compiler.tiling.as_ref().filter(|_| problem.residency.is_near_contest[last]);
    let earlier = (0..last).rev().take(policy.map_or(0, |policy| policy.max_chain as usize - 1));
    let linked = earlier.take_while(|&first| problem.nests[first + 1].link.is_some());
    let contested = linked.filter(move |&first| problem.residency.is_contested[first..=last].contains(&true));
    std::iter::once(last).chain(contested.take_while(move |&first| cuttable(problem, first, last).contains(&true)))
}

/// Whether a memory between an engine's own and a store takes activations, and weights.
fn can_stage(hierarchy: &Hierarchy, feed: MemoryId) -> [bool; 2] {
    let is_between = |id| !hierarchy[id].is_store() && hierarchy[id].level > hierarchy[feed].level;
    [Content::Activations, Content::Weights].map(|content| hierarchy.holding(content).any(is_between))
}

/// The axes along which every step of a chain can be cut, and each can take its input from the one before.
fn cuttable(problem: &Problem<'_>, first: StepId, last: StepId) -> [bool; DEPTH] {
    std::array::from_fn(|axis| {
        (first..=last).all(|id| {
            let (nest, reach) = (&problem.nests[id], problem.reaches[id].as_deref());
            // A product's channels have loops of their own.
            let is_position = axis != nest.grid.channel_axis || !nest.works[0].kernel.is_product();
            is_position && reach.is_some_and(|reach| reach.may_cut[axis] && (id == first || reach.carries[axis]))
        })
    })
}
