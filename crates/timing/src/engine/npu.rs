//! One engine of an accelerator: the methods that its kind and modes give it, and how its copies share a work.

use npusim_hw::{Array, ArrayKind, Kernel, Operator};

use super::blocks::{Block, BlockPlanner, Walk, plain_run_bytes};
use super::cores::{Deal, TileArray};
use super::modes::Modes;
use super::streams::StreamCosts;
use super::{Appetite, Tally, systolic};
use crate::{Work, precision_of};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Method {
    /// By its place among the engine's.
    Mode(u32),
    Systolic,
    Cores(Deal),
}

/// What each copy of an engine takes a share of.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Split {
    Positions,
    Channels,
}

/// A way on one of the accelerator's engines.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct OnNpu {
    /// By its place among the chip's.
    pub engine: u8,
    pub method: Method,
    pub split: Split,
    pub block: Option<Block>,
}

pub(super) struct Npu<'a> {
    pub name: &'a str,
    pub array: &'a Array,
    pub streams: Option<StreamCosts<'a>>,
    modes: Modes<'a>,
}

impl<'a> Npu<'a> {
    pub fn new(name: &'a str, array: &'a Array) -> Self {
        let streams = array.streams.as_ref().map(|streams| StreamCosts::new(streams, array));
        Self { name, array, streams, modes: Modes::new(array) }
    }

    pub fn has_type(&self, work: &Work) -> bool {
        self.array.dtypes.contains_key(&precision_of(work.dtype))
    }

    pub fn for_each_way(&self, work: &Work, mut visit: impl FnMut(Method, Split)) {
        if !self.array.takes(work.kernel) {
            return;
        }
        for split in [Split::Positions, Split::Channels].into_iter().take(self.array.team().min(2) as usize) {
            match self.cores() {
                _ if !self.array.folds(work.kernel) => {}
                Some(cores) => {
                    visit(Method::Cores(cores.best_deal(&self.share(split, work), self.type_cost(work))), split)
                }
                None => visit(Method::Systolic, split),
            }
            self.modes.serving(work).for_each(|mode| visit(Method::Mode(mode), split));
        }
    }

    /// The method for a work that leaves no choice.
    pub fn only_method(&self, work: &Work) -> Option<Method> {
        let mut modes = self.modes.serving(work);
        let (Some(mode), None) = (modes.next(), modes.next()) else { return None };
        (self.array.team() == 1 && self.array.takes(work.kernel) && !self.array.folds(work.kernel))
            .then_some(Method::Mode(mode))
    }

    pub fn method_name(&self, method: Method) -> &'a str {
        match method {
            Method::Mode(mode) => self.modes.name(mode),
            Method::Systolic => systolic::name(self.array),
            Method::Cores(_) => "cores",
        }
    }

    pub fn latency_cycles(&self, method: Method) -> f64 {
        if let Method::Mode(mode) = method { self.modes.latency_cycles(mode) } else { 0.0 }
    }

    /// `None` without blocks, or for work that they change nothing of.
    pub fn planner<'w>(&self, way: OnNpu, work: &'w Work) -> Option<BlockPlanner<'w>>
    where
        'a: 'w,
    {
        BlockPlanner::new(self.array.blocks.as_ref()?, work, &self.lanes(way, work))
    }

    pub fn walk(&self, way: OnNpu, work: &Work) -> Option<Walk> {
        let block = way.block?;
        Some(self.planner(way, work)?.walk(block))
    }

    pub fn tally(&self, way: OnNpu, walk: Option<&Walk>, work: &Work, tally: &mut impl Tally) {
        let sharing = if way.split == Split::Positions { self.array.team() as f64 } else { 1.0 };
        let blocks =
            self.array.blocks.as_ref().map(|_| walk.map_or(1.0, |walk| (walk.position_blocks / sharing).max(1.0)));
        let (work, type_cost) = (self.share(way.split, work), self.type_cost(work));
        match (way.method, self.cores()) {
            (Method::Mode(mode), _) => self.modes.tally(mode, &self.as_modes_see(work), type_cost, blocks, tally),
            (Method::Cores(deal), Some(cores)) => cores.tally(deal, &work, type_cost, tally),
            (Method::Systolic | Method::Cores(_), _) => systolic::tally(self.array, &work, type_cost, tally),
        }
    }

    /// The cycles in which cores wait for the engine's memory to feed them.
    pub fn starved_cycles(&self, way: OnNpu, work: &Work) -> f64 {
        match (way.method, self.cores()) {
            (Method::Cores(deal), Some(cores)) => {
                cores.starved_cycles(deal, &self.share(way.split, work), self.type_cost(work))
            }
            _ => 0.0,
        }
    }

    /// The appetite of one copy's arithmetic alone.
    fn lanes(&self, way: OnNpu, whole: &Work) -> Appetite {
        let work = self.share(way.split, whole);
        match (way.method, self.cores()) {
            (Method::Mode(mode), _) => self.modes.appetite(mode, &self.as_modes_see(work)),
            (Method::Cores(deal), Some(cores)) => cores.appetite(deal, &work),
            (Method::Systolic | Method::Cores(_), _) => systolic::appetite(self.array, &work),
        }
    }

    /// The output channels that one reading of the input serves, where a mode may take fewer than its streams do.
    pub fn pass_channels(&self, way: OnNpu, work: &Work) -> Option<u64> {
        let is_even = matches!(way.method, Method::Mode(mode) if self.modes.has_even_passes(mode));
        is_even.then(|| self.lanes(way, work).channels)
    }

    pub fn appetite(&self, way: OnNpu, whole: &Work) -> Appetite {
        let mut appetite = self.lanes(way, whole);
        let walk = way
            .block
            .zip(self.array.blocks.as_ref())
            .and_then(|(block, blocks)| Some(BlockPlanner::new(blocks, whole, &appetite)?.walk(block)));
        let shared = match way.split {
            Split::Positions => [&mut appetite.positions, &mut appetite.rows],
            Split::Channels => [&mut appetite.channels, &mut appetite.held_channels],
        };
        shared.into_iter().for_each(|size| *size = size.saturating_mul(self.array.team()));
        if let Some(streams) = &self.streams {
            appetite.passes[0] = streams.passes(whole, self.pass_channels(way, whole));
            appetite.access_bytes = streams.access_bytes(whole);
            (appetite.run_bytes, appetite.sum_run_bytes) = streams.run_bytes(whole, appetite.channels);
        }
        if let Some(walk) = walk {
            appetite.passes = [1, walk.position_blocks.ceil() as u64];
            (appetite.held_channels, appetite.walk) = (walk.size[2], Some(walk));
            appetite.run_bytes = [Some(walk.input_run_bytes), None, walk.result_run_bytes];
            appetite.gather_bursts = self.streams.as_ref().map_or(0.0, |streams| streams.gather_bursts(whole, &walk));
        } else if let Some(blocks) = &self.array.blocks {
            (appetite.run_bytes, appetite.rereads_broadcast) =
                (plain_run_bytes(blocks, whole), matches!(whole.kernel, Kernel::Scale | Kernel::Elementwise));
        }
        match whole.kernel {
            // One pass takes the statistics, and another applies them.
            Kernel::Norm | Kernel::Softmax => appetite.passes[0] = 2,
            // Each step needs the one before, and every weight.
            Kernel::Recurrent => (appetite.passes[1], appetite.held_channels) = (whole.rows, whole.out_channels),
            _ => {}
        }
        if !whole.kernel.is_product() {
            // A few parameters stay in registers, and a constant operand is used value by value.
            appetite.passes[1] = 1;
        }
        appetite
    }

    fn cores(&self) -> Option<TileArray<'a>> {
        Some(TileArray { array: self.array, cores: self.array.cores.as_ref()? })
    }

    /// What one copy of the engine does.
    fn share(&self, split: Split, work: &Work) -> Work {
        let copies = self.array.team();
        match split {
            _ if copies == 1 => *work,
            Split::Positions => Work { rows: work.rows.div_ceil(copies), ..*work },
            Split::Channels if work.groups == 1 => Work { out_channels: work.out_channels.div_ceil(copies), ..*work },
            Split::Channels => {
                let groups = work.groups.div_ceil(copies);
                Work { groups, out_channels: work.out_channels / work.groups * groups, ..*work }
            }
        }
    }

    fn as_modes_see(&self, work: Work) -> Work {
        let any_positions = self.array.any_positions.unwrap_or(self.array.kind == ArrayKind::Tile);
        match work.operator {
            _ if any_positions => Work { rows: work.positions(), cols: 1, is_list: true, ..work },
            // A patch cannot stand on its side to run down a map of one column.
            Some(Operator::Conv) if self.array.square_pixels => Work { is_list: false, ..work },
            _ => work,
        }
    }

    fn type_cost(&self, work: &Work) -> f64 {
        let Array { byte_lanes, kind, dtypes, default_dtype, .. } = self.array;
        if !work.kernel.is_product() && byte_lanes.unwrap_or(*kind == ArrayKind::Tile) {
            return work.dtype.bits() / 8.0;
        }
        // A given partition may hold a layer in a type that the engine lacks, which its compiler converts.
        let cost = dtypes.get(&precision_of(work.dtype)).or_else(|| dtypes.get(default_dtype.as_ref()?));
        cost.copied().unwrap_or(1.0)
    }
}
