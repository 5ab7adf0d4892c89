//! The ways in which a chip's engines can run a loop nest: the cycles of each, and the arithmetic behind them.

mod accesses;
mod attention;
mod blocks;
mod cores;
mod cpu;
mod modes;
mod npu;
mod streams;
mod systolic;
mod tally;

use npusim_hw::{Array, Chip, Kernel, Operator};

use crate::{AXES, Cut, DEPTH, Grid, Work};
pub use accesses::Accesses;

pub use blocks::Walk;
use npu::{Npu, OnNpu, Split};
use streams::Flow;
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
pub struct Way(Option<OnNpu>);

impl Way {
    pub const CPU: Self = Self(None);

    pub fn engine(self) -> Engine {
        self.0.map_or(Engine::Cpu, |way| Engine::Npu(way.engine))
    }
}

/// How a way takes its operands. Pairs are `[left, right]`: the input, and the weights or a product's second operand.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Appetite {
    /// Sizes whose multiples fill its lanes: of a list of positions, and of a map's rows and columns.
    pub positions: u64,
    pub rows: u64,
    pub cols: u64,
    /// The rows and columns of a map that it takes at once.
    pub patch: [u64; 2],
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
    /// Its blocks, which say what it reads of its input in place of `passes`.
    pub walk: Option<Walk>,
    /// The neighbouring bytes that one read of each operand takes, and one write of the result, where blocks make them few.
    pub run_bytes: [Option<f64>; 3],
    /// Whether it reads an operand with a value for each channel again at every position.
    pub rereads_broadcast: bool,
    /// The run in which it writes and reads the partial sums of a split window, if that is short.
    pub sum_run_bytes: Option<f64>,
    /// Whether it stands still while its weights arrive.
    pub weights_first: bool,
    /// The bursts of external memory whose time it takes at least, with `gather_share`.
    pub gather_bursts: f64,
}

impl Appetite {
    const PLAIN: Self = Self {
        positions: 1,
        rows: 1,
        cols: 1,
        patch: [1, 1],
        channels: 1,
        depth: 1,
        held_channels: 1,
        passes: [1, 1],
        result_passes: 1,
        access_bytes: None,
        walk: None,
        run_bytes: [None; 3],
        rereads_broadcast: false,
        sum_run_bytes: None,
        weights_first: false,
        gather_bursts: 0.0,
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
        Some(self.npu(way.0?).array)
    }

    fn npu(&self, way: OnNpu) -> &Npu<'a> {
        &self.npus[usize::from(way.engine)]
    }

    /// Shows each way in which the accelerator can run a work, with its cycles of arithmetic.
    pub fn for_each_way(&self, work: &Work, mut visit: impl FnMut(Way, f64)) {
        for (index, npu) in self.npus.iter().enumerate().filter(|(index, npu)| *index == 0 || npu.has_type(work)) {
            npu.for_each_way(work, |method, split| {
                let (way, mut cycles) = (OnNpu { engine: index as u8, method, split, block: None }, 0.0);
                npu.tally(way, None, work, &mut cycles);
                visit(Way(Some(way)), cycles);
            });
        }
    }

    /// The first of the ways with the fastest arithmetic among those that are allowed, in the blocks that suit it.
    pub fn fastest(&self, work: &Work, is_allowed: impl Fn(Way) -> bool) -> Option<Way> {
        let way = self.fastest_without_blocks(work, is_allowed)?.0?;
        let block = self.npu(way).planner(way, work).map(|planner| planner.choose());
        Some(Way(Some(OnNpu { block, ..way })))
    }

    fn fastest_without_blocks(&self, work: &Work, is_allowed: impl Fn(Way) -> bool) -> Option<Way> {
        if let [npu] = &self.npus[..]
            && let Some(method) = npu.only_method(work)
        {
            return Some(Way(Some(OnNpu { engine: 0, method, split: Split::Positions, block: None })))
                .filter(|&way| is_allowed(way));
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
        way.0.map_or(("host", "kernel"), |way| (self.npu(way).name, self.npu(way).method_name(way.method)))
    }

    pub fn appetite(&self, way: Way, work: &Work) -> Appetite {
        if let Some(parts) = work.attention_parts() {
            return self.attention_appetite(way, parts);
        }
        // A CPU's kernel costs cover its reading, and its data cache is taken to hold a kernel's working set.
        way.0.map_or(Appetite::PLAIN, |way| self.npu(way).appetite(way, work))
    }

    /// The parts, one above the other, in which the array's streams take a work's window.
    pub fn window_bands(&self, work: &Work) -> u64 {
        self.npus.first().and_then(|npu| npu.streams.as_ref()).map_or(1, |streams| streams.window_bands(work))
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
        let Some(on_npu) = way.0 else { return [0.0; 2] };
        let (npu, mut sums) = (self.npu(on_npu), [0.0; 2]);
        cut.for_each_tile(|count, sizes| {
            let tile = Tile { works, grid, sizes };
            if works[0].scores.is_some() {
                let cycles = self.tally_attention(way, &tile, &mut 0.0);
                return (0..2).for_each(|part| sums[part] += count as f64 * cycles[part]);
            }
            let [mut all, mut arithmetic, mut curves, mut starved] = [0.0; 4];
            self.tally(way, &tile, &mut all);
            let head = tile.part(0);
            self.tally_arithmetic(on_npu, &tile, &head, npu.walk(on_npu, &head).as_ref(), &mut arithmetic);
            self.tally_curves(npu, &tile, &mut curves);
            tile.pieces().for_each(|(pieces, head)| starved += pieces * npu.starved_cycles(on_npu, &head));
            sums[0] += count as f64 * ((all - arithmetic - npu.latency_cycles(on_npu.method)).max(0.0) + starved);
            sums[1] += count as f64 * curves;
        });
        sums
    }

    fn tally(&self, way: Way, tile: &Tile<'_>, tally: &mut impl Tally) {
        match tile.works[0].scores {
            Some(_) => _ = self.tally_attention(way, tile, tally),
            None => self.tally_plain(way, tile, tally),
        }
    }

    /// A tile takes the longer of its arithmetic and its results, with their pipeline; or its accesses, if those are longer.
    fn tally_plain(&self, way: Way, tile: &Tile<'_>, tally: &mut impl Tally) {
        let Some(way) = way.0 else {
            return (0..tile.works.len())
                .for_each(|stage| cpu::tally(&self.chip.host, &tile.part(stage), stage == 0, tally));
        };
        let (npu, head) = (self.npu(way), &tile.part(0));
        let (walk, latency) = (npu.walk(way, head), npu.latency_cycles(way.method));
        let Some(streams) = &npu.streams else {
            self.tally_arithmetic(way, tile, head, walk.as_ref(), tally);
            return tally.add(&"pipeline", "latency", &[("cycles", latency)]);
        };
        let flow = Flow {
            head,
            walk,
            pass_channels: npu.pass_channels(way, head),
            has_curve: tile.works[1..].iter().any(needs_table),
        };
        let [mut arithmetic, mut results, mut accesses] = [0.0; 3];
        self.tally_arithmetic(way, tile, head, walk.as_ref(), &mut arithmetic);
        streams.tally_results(&flow, &mut results);
        streams.tally_accesses(&flow, &mut accesses);
        // The results of one block leave while the next is made, so one block of the shorter overlaps nothing.
        let alone =
            walk.map_or(0.0, |walk| f64::min(arithmetic, results) / (walk.position_blocks * walk.channel_blocks));
        if accesses > f64::max(arithmetic, results) + alone + latency {
            streams.tally_accesses(&flow, tally);
        } else {
            if arithmetic >= results {
                self.tally_arithmetic(way, tile, head, walk.as_ref(), tally);
            } else {
                streams.tally_results(&flow, tally);
            }
            tally.add(&"pipeline", "one block alone", &[("cycles", alone)]);
            tally.add(&"pipeline", "latency", &[("cycles", latency)]);
        }
        streams.tally_later_rounds(head, tally);
        streams.tally_dilation(head, tally);
    }

    fn tally_arithmetic(&self, way: OnNpu, tile: &Tile<'_>, head: &Work, walk: Option<&Walk>, tally: &mut impl Tally) {
        let npu = self.npu(way);
        if tile.sizes[DEPTH] == tile.grid.extents[DEPTH] {
            npu.tally(way, walk, head, tally);
        } else {
            for (pieces, head) in tile.pieces() {
                npu.tally(way, walk, &head, &mut Repeated { tally: &mut *tally, times: ("depth pieces", pieces) });
            }
        }
        self.tally_curves(npu, tile, tally);
    }

    /// Fused stages sit in the engine's output path and keep pace with it, unless they evaluate a curve without a table.
    fn tally_curves(&self, npu: &Npu<'_>, tile: &Tile<'_>, tally: &mut impl Tally) {
        let has_table = || npu.streams.as_ref().is_some_and(|streams| streams.fuses_curves());
        for stage in (1..tile.works.len()).filter(|&stage| tile.works[stage].kernel == Kernel::Lookup && !has_table()) {
            if let Some(Way(Some(way))) = self.fastest_without_blocks(&tile.works[stage], |_| true) {
                self.npu(way).tally(way, None, &tile.part(stage), tally);
            }
        }
    }
}

/// Whether a fused stage is an activation that does more than clamp.
fn needs_table(stage: &Work) -> bool {
    let is_clamp = matches!(stage.operator, Some(Operator::Relu | Operator::Clip));
    stage.kernel == Kernel::Lookup || stage.kernel == Kernel::Activation && !is_clamp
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
