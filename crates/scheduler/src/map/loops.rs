//! The loops that a tiling makes, and what each port of a step needs within them.

use npusim_timing::{AXES, Cover, DEPTH, Grid, Loop, ROWS};
use smallvec::SmallVec;

use super::choice::Tiling;
use super::reach::Spans;

#[derive(Clone, Copy)]
struct Level {
    axis: usize,
    /// Of the step at hand. Both figures count all the loops on this axis so far.
    cover: Cover,
    extent: u64,
    trips: u64,
}

/// A chain's loops as one of its steps sees them, the outermost first.
pub(super) struct Loops {
    levels: SmallVec<[Level; AXES]>,
    pub tiles: u64,
    pub keeps_halos: bool,
}

/// What one buffer of a port holds, and what passes through it, as shares of the port's bytes.
#[derive(Clone, Copy)]
pub(super) struct Share {
    /// These two are over `whole`, which is kept apart so that round figures stay exact.
    pub held: f64,
    pub moved: f64,
    pub whole: f64,
    /// The steps of loops that need the same data again.
    pub repeats: f64,
    pub fills: f64,
}

impl Share {
    pub const ALL: Self = Self { held: 1.0, moved: 1.0, whole: 1.0, repeats: 1.0, fills: 1.0 };

    /// The same data through a buffer that holds `part` of `whole` of this one's.
    pub fn in_pieces(self, part: u64, whole: u64) -> Self {
        Self {
            held: self.held * part as f64,
            moved: self.moved * whole as f64,
            whole: self.whole * whole as f64,
            ..self
        }
    }
}

impl Loops {
    /// The loops over the last step's result: bands, channels, then positions.
    pub fn new(grid: &Grid, tiling: &Tiling, may_keep_halos: bool) -> Self {
        let mut loops = Self { levels: SmallVec::new(), tiles: 1, keeps_halos: false };
        if tiling.sizes == grid.extents {
            return loops;
        }
        let level = |axis: usize, size: u64| {
            let extent = grid.extents[axis];
            Level { axis, cover: Cover { size, total: extent }, extent, trips: extent.div_ceil(size) }
        };
        let [outer, middle, inner] = grid.position_axes();
        let cut = [grid.channel_axis, outer, middle, inner]
            .into_iter()
            .filter(|&axis| tiling.sizes[axis] < grid.extents[axis]);
        loops.levels.extend(cut.map(|axis| level(axis, tiling.sizes[axis])));
        loops.tiles = loops.levels.iter().map(|level| level.trips).product();
        let banded = loops.levels.iter().find(|level| level.axis != grid.channel_axis).filter(|_| tiling.bands > 1);
        if let Some(&Level { axis, cover, trips, .. }) = banded {
            loops.levels.insert(0, level(axis, trips.div_ceil(tiling.bands.into()) * cover.size));
        }
        let ends_in_rows = loops.levels.last().is_some_and(|level| level.axis == ROWS);
        loops.keeps_halos =
            may_keep_halos && ends_in_rows && tiling.bands == 1 && tiling.sizes[DEPTH] == grid.extents[DEPTH];
        loops
    }

    pub fn len(&self) -> usize {
        self.levels.len()
    }

    pub fn as_program(&self) -> Vec<Loop> {
        self.levels.iter().map(|level| Loop { axis: level.axis, size: level.cover.size }).collect()
    }

    /// How the innermost loop on each axis covers it.
    pub fn covers(&self, grid: &Grid) -> [Cover; AXES] {
        let mut covers = grid.extents.map(Cover::whole);
        self.levels.iter().for_each(|level| covers[level.axis] = level.cover);
        covers
    }

    /// The same loops as the step before sees them, whose result is the port with these spans.
    pub fn pass_back(&mut self, spans: &Spans) {
        let keeps_halos = self.keeps_halos;
        for level in &mut self.levels {
            let span = spans[level.axis].expect("a chain is cut only along what its links carry");
            level.cover = span.cover(level.cover, level.extent, level.trips, keeps_halos && level.axis == ROWS);
            level.extent = span.extent;
        }
    }

    /// How many of the first `count` loops a buffer must be inside: up to the last that changes what it holds.
    pub fn needed_within(&self, spans: &Spans, count: usize) -> usize {
        self.levels[..count].iter().rposition(|level| spans[level.axis].is_some()).map_or(0, |last| last + 1)
    }

    /// How many loops a buffer can be inside that spares one of the first `count` from reading the same again.
    pub fn sparing(&self, spans: &Spans, count: usize) -> usize {
        let repeating = self.levels[..count].iter().rposition(|level| spans[level.axis].is_none());
        self.needed_within(spans, repeating.unwrap_or(count))
    }

    /// For a buffer inside the first `count` loops.
    pub fn share(&self, spans: &Spans, count: usize) -> Share {
        self.share_of(spans, count, self.keeps_halos)
    }

    /// For a port with no buffer, in which a halo could stay.
    pub fn share_with_halos(&self, spans: &Spans) -> Share {
        self.share_of(spans, self.len(), false)
    }

    fn share_of(&self, spans: &Spans, count: usize, keeps_halos: bool) -> Share {
        let (mut share, mut seen) = (Share::ALL, [false; AXES]);
        for level in self.levels[..count].iter().rev().filter(|level| !std::mem::replace(&mut seen[level.axis], true)) {
            share.fills *= level.trips as f64;
            let Some(span) = &spans[level.axis] else {
                share.repeats *= level.trips as f64;
                continue;
            };
            share.held *= span.size(level.cover.size) as f64;
            share.moved *=
                span.cover(level.cover, level.extent, level.trips, keeps_halos && level.axis == ROWS).total as f64;
            share.whole *= span.extent as f64;
        }
        share
    }

    /// The share of a port that one tile leaves for the next.
    pub fn kept_share(&self, spans: &Spans) -> f64 {
        let Some((rows, span)) =
            self.levels.last().zip(spans[ROWS]).filter(|(_, span)| self.keeps_halos && span.halo > 0)
        else {
            return 0.0;
        };
        let share = self.share(spans, self.len());
        share.held / share.whole * span.halo.min(span.extent) as f64 / span.size(rows.cover.size) as f64
    }

    /// The size of a tile along an axis, if it is cut by one of the first `count` loops.
    pub fn size_along(&self, count: usize, axis: usize) -> Option<u64> {
        self.levels[..count].iter().rfind(|level| level.axis == axis).map(|level| level.cover.size)
    }

    /// The share of a port that such a tile needs.
    pub fn cut_share(&self, spans: &Spans, count: usize, axis: usize) -> Option<f64> {
        let (size, span) = (self.size_along(count, axis)?, spans[axis]?);
        Some(span.size(size) as f64 / span.extent as f64)
    }
}
