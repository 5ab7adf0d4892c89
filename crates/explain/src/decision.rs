//! What the mapper chose for one command, what that reads again, and what came second.

use std::ops::Range;

use npusim_hw::{Axis, MemoryId};
use npusim_scheduler::{Lowered, Scheduler};
use npusim_timing::{Buffer, CommandId, CostModel, DEPTH, Data, Flow, Program, Scope, Transfer, ValueId, play};

use super::Baseline;

#[derive(Clone, Debug)]
pub struct Decision {
    /// The way that it runs in, then the others from the fastest.
    pub ways: Vec<WayCycles>,
    /// The `[rows, columns, channels]` of its blocks when uncut, on an engine that works in blocks.
    pub block: Option<[u64; 3]>,
    pub chosen: Outline,
    pub operands: Vec<Operand>,
    /// The fastest frame in which this command has other tiles, another chain, or another home for its result.
    pub runner_up: Option<RunnerUp>,
}

#[derive(Clone, Debug)]
pub struct WayCycles {
    pub engine: String,
    pub mode: String,
    /// Of its head's arithmetic, uncut. `None` on a CPU, which has one way.
    pub cycles: Option<f64>,
}

#[derive(Clone, Debug)]
pub struct Outline {
    /// The commands that each tile passes through.
    pub chain: Range<usize>,
    pub tiles: u64,
    /// Each loop over the chain's last result, the outermost first, and then the depth if that is cut: the axis, the
    /// size of a step, and the extent.
    pub cuts: Vec<(Axis, u64, u64)>,
    /// Whether rows that tiles share are kept; `None` if they share none.
    pub keeps_halos: Option<bool>,
    /// Where the chain's result is left.
    pub result_memory: MemoryId,
}

#[derive(Clone, Debug)]
pub struct RunnerUp {
    pub outline: Outline,
    pub latency_ms: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum OperandKind {
    Input,
    Weights,
    Scales,
    PartialSums,
    Scratch,
    Result,
}

/// One thing that the command reads or writes, and how it reaches the engine.
#[derive(Clone, Debug)]
pub struct Operand {
    pub kind: OperandKind,
    pub data: Data,
    /// Those that are live while the command runs, the nearest to the engine first.
    pub buffers: Vec<Buffer>,
    /// From the engine outward.
    pub transfers: Vec<Transfer>,
}

impl Decision {
    pub fn of(Baseline { graph, profile, options, outcome, .. }: Baseline<'_>, command: usize) -> Self {
        let (program, rates) = (&outcome.program, profile.rates());
        let (own, graph) = (&program.commands[command], outcome.one_by_one.as_ref().map_or(graph, |item| &item.graph));
        let lowered = Lowered::new(graph, profile.chip(), options).ok();
        let scheduler =
            lowered.as_ref().and_then(|lowered| Scheduler::new(graph, profile.chip(), options, lowered).ok());
        let other = scheduler.and_then(|scheduler| scheduler.runner_up(&rates.planning(), command));
        let other = other.filter(|other| other.overflows.len() <= program.overflows.len());
        Self {
            ways: ways(&CostModel::new(profile.chip()), program, command),
            block: CostModel::new(profile.chip()).appetite(own.way, &own.works[0]).walk.map(|walk| walk.size),
            chosen: Outline::of(program, command),
            operands: operands(program, command),
            runner_up: other.map(|other| RunnerUp {
                outline: Outline::of(&other, command),
                latency_ms: play(&other, &rates).repeated(outcome.passes(), &rates).latency_us / 1e3,
            }),
        }
    }
}

fn ways(costs: &CostModel<'_>, program: &Program, command: usize) -> Vec<WayCycles> {
    let command = &program.commands[command];
    let mut ways = Vec::new();
    if command.on_cpu() {
        ways.push((command.way, None));
    } else {
        costs.for_each_way(&command.works[0], |way, cycles| ways.push((way, Some(cycles))));
    }
    ways.sort_by(|a, b| {
        (a.0 != command.way).cmp(&(b.0 != command.way)).then(a.1.unwrap_or(0.0).total_cmp(&b.1.unwrap_or(0.0)))
    });
    let named = ways.into_iter().map(|(way, cycles)| {
        let (engine, mode) = costs.names(way);
        WayCycles { engine: engine.into(), mode: mode.into(), cycles }
    });
    let mut ways: Vec<WayCycles> = named.collect();
    ways.dedup_by(|later, earlier| (&later.engine, &later.mode) == (&earlier.engine, &earlier.mode));
    ways
}

impl Outline {
    fn of(program: &Program, command: usize) -> Self {
        let chain = program.chain_of(command);
        let last = &program.commands[chain.commands.end - 1];
        let depth = last.cut.0[DEPTH];
        let loops = chain
            .loops
            .iter()
            .map(|cut| (cut.axis, cut.size))
            .chain((depth.size < depth.total).then_some((DEPTH, depth.size)));
        let has_window = |command: usize| {
            let head = &program.commands[command].works[0];
            chain
                .loops
                .iter()
                .any(|cut| matches!(cut.axis, 2 | 3) && head.window[cut.axis - 2] > head.stride[cut.axis - 2])
        };
        let result = Data::Value(last.outputs[0]);
        let written = program.transfers_of(chain.commands.end - 1).iter().filter(|transfer| transfer.data == result);
        let homes = live_buffers(program, result, chain.commands.end - 1).filter(|buffer| {
            buffer.scope == Scope::WHOLE
                && (buffer.commands.end > chain.commands.end
                    || written.clone().all(|moved| moved.from != buffer.memory))
        });
        Self {
            chain: chain.commands.clone(),
            tiles: chain.tiles,
            cuts: loops.map(|(axis, size)| (last.grid.name(axis), size, last.grid.extents[axis])).collect(),
            keeps_halos: chain.commands.clone().any(has_window).then_some(chain.keeps_halos),
            result_memory: homes.map(|buffer| buffer.memory).min().expect("a result has a home"),
        }
    }
}

fn live_buffers(program: &Program, data: Data, command: usize) -> impl Iterator<Item = &Buffer> {
    program.buffers.iter().filter(move |buffer| buffer.data == data && buffer.commands.contains(&command))
}

fn operands(program: &Program, index: usize) -> Vec<Operand> {
    let (command, id) = (&program.commands[index], CommandId(index as u32));
    let buffers: Vec<&Buffer> = program.buffers.iter().filter(|buffer| buffer.commands.contains(&index)).collect();
    let transfers = program.transfers_of(index);
    let kind = |data: Data| match data {
        Data::Value(value) if command.inputs.contains(&value) => Some(OperandKind::Input),
        Data::Value(value) if command.outputs.contains(&value) => Some(OperandKind::Result),
        Data::Value(value) => is_scratch(program, value).then_some(OperandKind::Scratch),
        Data::Weights(owner, _) => (owner == id).then_some(OperandKind::Weights),
        Data::PartialSums(owner) => (owner == id).then_some(OperandKind::PartialSums),
        Data::Scales(owner) => (owner == id).then_some(OperandKind::Scales),
        Data::Scores(owner) => (owner == id).then_some(OperandKind::Scratch),
        Data::Halo(_) => None,
    };
    let mut operands: Vec<Operand> = Vec::new();
    for data in transfers.iter().map(|transfer| transfer.data).chain(buffers.iter().map(|buffer| buffer.data)) {
        let Some(kind) = kind(data).filter(|_| operands.iter().all(|known| known.data != data)) else { continue };
        let mut buffers: Vec<Buffer> =
            buffers.iter().filter(|buffer| buffer.data == data).map(|&buffer| buffer.clone()).collect();
        let mut transfers: Vec<Transfer> = transfers.iter().filter(|transfer| transfer.data == data).copied().collect();
        buffers.sort_by_key(|buffer| buffer.memory);
        transfers.sort_by_key(|transfer| (transfer.from.min(transfer.to), transfer.flow != Flow::Write));
        operands.push(Operand { kind, data, buffers, transfers });
        if operands.len() == MAX_OPERANDS {
            break;
        }
    }
    operands.sort_by_key(|operand| operand.kind as u8);
    operands
}

/// A concatenation can have any number of inputs, and each is listed in time that grows with that number.
const MAX_OPERANDS: usize = 64;

fn is_scratch(program: &Program, value: ValueId) -> bool {
    program.values[value].tensor.is_none()
}
