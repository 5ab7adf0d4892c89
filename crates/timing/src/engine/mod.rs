//! The ways in which a chip's engines can run a loop nest: the cycles of each, and the arithmetic behind them.

mod cores;
mod cpu;
mod modes;
mod npu;
mod streams;
mod systolic;
mod tally;

use npusim_hw::{Array, Chip, Kernel};

use crate::{AXES, Cut, DEPTH, Grid, Work};
use npu::{Method, Npu, Split};
pub use tally::Term;
use tally::{Repeated, Tally};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Engine {
    /// One of the accelerator's, by its place in [`Chip::engines`].
    Npu(u8),
    /// The accelerator's host, or the whole chip.
    Cpu,
}

/// One way to run a loop nest. Every tile of a command runs in the same.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Way(Option<(u8, Method, Split)>);

impl Way {
    pub const CPU: Self = Self(None);

    pub fn engine(self) -> Engine {
        self.0.map_or(Engine::Cpu, |(engine, ..)| Engine::Npu(engine))
    }
}

/// How a way takes its operands. Pairs are `[left, right]`: the input, and the weights or a product's second operand.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Appetite {
    /// Sizes whose multiples fill its lanes: of a list of positions, and of a map's rows and columns.
    pub positions: u64,
    pub rows: u64,
    pub cols: u64,
    pub channels: u64,
    pub depth: u64,
    /// The output channels whose weights it needs at once, to read each weight a single time.
    pub held_channels: u64,
    /// How often it reads each operand that no buffer holds.
    pub passes: [u64; 2],
    /// How often it writes a result that no buffer holds.
    pub result_passes: u64,
    /// The bytes of one access, where it walks a map channel by channel.
    pub access_bytes: Option<u64>,
}

impl Appetite {
    const PLAIN: Self = Self {
        positions: 1,
        rows: 1,
        cols: 1,
        channels: 1,
        depth: 1,
        held_channels: 1,
        passes: [1, 1],
        result_passes: 1,
        access_bytes: None,
    };
}

/// A chip's engines, ready to be asked what work costs.
pub struct CostModel<'a> {
    chip: &'a Chip,
    npus: Vec<Npu<'a>>,
}

impl<'a> CostModel<'a> {
    pub fn new(chip: &'a Chip) -> Self {
        Self { chip, npus: chip.engines().map(|(name, array)| Npu::new(name, array)).collect() }
    }

    /// `None` for the CPU.
    pub fn array(&self, way: Way) -> Option<&'a Array> {
        Some(self.npus[usize::from(way.0?.0)].array)
    }

    /// Shows each way in which the accelerator can run a work, with its cycles of arithmetic.
    pub fn for_each_way(&self, work: &Work, mut visit: impl FnMut(Way, f64)) {
        for (index, npu) in self.npus.iter().enumerate().filter(|(index, npu)| *index == 0 || npu.has_type(work)) {
            npu.for_each_way(work, |method, split| {
                let mut cycles = 0.0;
                npu.tally(method, split, work, &mut cycles);
                visit(Way(Some((index as u8, method, split))), cycles);
            });
        }
    }

    /// The first of the fastest ways among those that are allowed.
    pub fn fastest(&self, work: &Work, is_allowed: impl Fn(Way) -> bool) -> Option<Way> {
        if let [npu] = &self.npus[..]
            && let Some(method) = npu.only_method(work)
        {
            return Some(Way(Some((0, method, Split::Positions)))).filter(|&way| is_allowed(way));
        }
        let mut best: Option<(Way, f64)> = None;
        self.for_each_way(work, |way, cycles| {
            if best.is_none_or(|(_, least)| cycles < least) && is_allowed(way) {
                best = Some((way, cycles));
            }
        });
        best.map(|(way, _)| way)
    }

    /// The name of a way's engine, and of its mode or dataflow.
    pub fn names(&self, way: Way) -> (&'a str, &'a str) {
        let Some((engine, method, _)) = way.0 else { return ("host", "kernel") };
        let npu = &self.npus[usize::from(engine)];
        (npu.name, npu.method_name(method))
    }

    pub fn appetite(&self, way: Way, work: &Work) -> Appetite {
        // A CPU's kernel costs cover its reading, and its data cache is taken to hold a kernel's working set.
        way.0.map_or(Appetite::PLAIN, |(engine, method, split)| {
            self.npus[usize::from(engine)].appetite(method, split, work)
        })
    }

    /// Cycles of all the tiles of a command, each rounded up.
    pub fn cycles(&self, way: Way, works: &[Work], grid: &Grid, cut: &Cut) -> f64 {
        let mut total = 0.0;
        cut.for_each_tile(|count, sizes| total += count as f64 * self.tile_cycles(way, works, grid, sizes));
        total
    }

    pub fn tile_cycles(&self, way: Way, works: &[Work], grid: &Grid, sizes: &[u64; AXES]) -> f64 {
        let mut cycles = 0.0;
        self.tally(way, &Tile { works, grid, sizes }, &mut cycles);
        f64::ceil(cycles)
    }

    /// The terms whose sum is the cycles of one tile.
    pub fn explain(&self, way: Way, works: &[Work], grid: &Grid, sizes: &[u64; AXES]) -> Vec<Term> {
        let mut terms = Vec::new();
        self.tally(way, &Tile { works, grid, sizes }, &mut terms);
        terms
    }

    /// Of [`CostModel::cycles`]: those in which the engine waits for its feed, and those spent on fused curves.
    pub fn waiting_and_curve_cycles(&self, way: Way, works: &[Work], grid: &Grid, cut: &Cut) -> [f64; 2] {
        let Some((engine, method, split)) = way.0 else { return [0.0; 2] };
        let npu = &self.npus[usize::from(engine)];
        let mut sums = [0.0; 2];
        cut.for_each_tile(|count, sizes| {
            let tile = Tile { works, grid, sizes };
            let [mut all, mut arithmetic, mut curves, mut starved] = [0.0; 4];
            self.tally(way, &tile, &mut all);
            self.tally_arithmetic(way, &tile, &mut arithmetic);
            self.tally_curves(&tile, &mut curves);
            tile.pieces().for_each(|(pieces, head)| starved += pieces * npu.starved_cycles(method, split, &head));
            sums[0] += count as f64 * (all - arithmetic + starved);
            sums[1] += count as f64 * curves;
        });
        sums
    }

    fn tally(&self, way: Way, tile: &Tile<'_>, tally: &mut impl Tally) {
        let Some(streams) = way.0.and_then(|(engine, ..)| self.npus[usize::from(engine)].streams.as_ref()) else {
            return self.tally_arithmetic(way, tile, tally);
        };
        let head = tile.part(0);
        let mut arithmetic_cycles = 0.0;
        self.tally_arithmetic(way, tile, &mut arithmetic_cycles);
        if !streams.tally_if_slower(&head, arithmetic_cycles, tally) {
            self.tally_arithmetic(way, tile, tally);
        }
        streams.tally_later_rounds(&head, tally);
    }

    fn tally_arithmetic(&self, way: Way, tile: &Tile<'_>, tally: &mut impl Tally) {
        let Some((engine, method, split)) = way.0 else {
            return (0..tile.works.len())
                .for_each(|stage| cpu::tally(&self.chip.host, &tile.part(stage), stage == 0, tally));
        };
        let npu = &self.npus[usize::from(engine)];
        if tile.sizes[DEPTH] == tile.grid.extents[DEPTH] {
            npu.tally(method, split, &tile.part(0), tally);
        } else {
            for (pieces, head) in tile.pieces() {
                npu.tally(method, split, &head, &mut Repeated { tally: &mut *tally, times: ("depth pieces", pieces) });
            }
        }
        self.tally_curves(tile, tally);
    }

    /// Fused stages sit in the engine's output path and keep pace with it, unless they evaluate a curve.
    fn tally_curves(&self, tile: &Tile<'_>, tally: &mut impl Tally) {
        for stage in (1..tile.works.len()).filter(|&stage| tile.works[stage].kernel == Kernel::Lookup) {
            if let Some(Way(Some((engine, method, split)))) = self.fastest(&tile.works[stage], |_| true) {
                self.npus[usize::from(engine)].tally(method, split, &tile.part(stage), tally);
            }
        }
    }
}

/// One tile of a command: of its head, and of the stages fused after it.
struct Tile<'a> {
    works: &'a [Work],
    grid: &'a Grid,
    sizes: &'a [u64; AXES],
}

impl Tile<'_> {
    fn part(&self, stage: usize) -> Work {
        self.grid.part(&self.works[stage], self.sizes)
    }

    /// The head's pieces along the depth, each with how many there are.
    fn pieces(&self) -> impl Iterator<Item = (f64, Work)> {
        let (head, size) = (self.part(0), self.sizes[DEPTH]);
        let size = if size == self.grid.extents[DEPTH] { head.in_channels } else { size };
        let pieces = crate::Cover { size, total: head.in_channels }.parts();
        pieces.map(move |(count, in_channels)| (count as f64, Work { in_channels, ..head }))
    }
}
