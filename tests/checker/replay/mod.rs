//! Follows a program's transfers and buffers, and proves that each engine finds what it reads and that results arrive.

mod attention;
mod in_place;
mod products;
mod supply;

use std::collections::HashMap;

use npusim_hw::{Chip, MemoryId};
use npusim_ir::{Graph, Op};
use npusim_timing::{Buffer, Chain, Command, DEPTH, Data, Engine, Loop, Program, Scope, ValueId};

use super::region::{Need, Path, extents};
use super::symbols::{Reading, Symbols};
use super::{Checked, at_most};

pub(super) fn check(graph: &Graph, chip: &Chip, program: &Program, symbols: &Symbols<'_>) -> Checked {
    let mut replay =
        Replay { graph, chip, program, symbols, buffers: HashMap::new(), filled: vec![false; program.buffers.len()] };
    for (index, buffer) in program.buffers.iter().enumerate() {
        replay.buffers.entry((buffer.data, buffer.memory)).or_default().push(index);
    }
    replay.place_inputs();
    program.chains.iter().try_for_each(|chain| replay.chain(chain))?;
    replay.check_cache()?;
    replay.check_outputs()
}

struct Replay<'a> {
    graph: &'a Graph,
    chip: &'a Chip,
    program: &'a Program,
    symbols: &'a Symbols<'a>,
    buffers: HashMap<(Data, MemoryId), Vec<usize>>,
    /// For each buffer, whether all of its value has been put there.
    filled: Vec<bool>,
}

/// One command of a chain.
#[derive(Clone, Copy)]
struct At<'a> {
    chain: &'a Chain,
    index: usize,
    command: &'a Command,
    feed: MemoryId,
}

type NeedOfLoops<'a> = Box<dyn Fn(&[Loop], bool) -> Need + 'a>;

/// Some data that a command reads or writes.
struct Use<'a> {
    data: Data,
    name: String,
    element_bytes: f64,
    /// What the steps of some loops need of it; with the flag, rows that two steps share are kept.
    need: NeedOfLoops<'a>,
    /// The share of a tile's need that one piece has.
    piece_share: f64,
    /// Whether the engine may take it with no buffer.
    may_be_direct: bool,
}

impl<'a> Replay<'a> {
    fn place_inputs(&mut self) {
        for &value in &self.symbols.given {
            let is_loaded = |memory| {
                self.program.transfers.iter().any(|moved| moved.data == Data::Value(value) && moved.to == memory)
            };
            let in_reach = self
                .chip
                .hierarchy
                .ids()
                .filter(|&memory| memory >= self.chip.host_feed() || self.lasts(value, memory));
            let homes = in_reach.rev().filter_map(|memory| self.buffer(Data::Value(value), memory, Scope::WHOLE, 0..1));
            let home = homes.take(1).find(|&buffer| {
                let buffer = &self.program.buffers[buffer];
                !is_loaded(buffer.memory) && buffer.bytes >= self.program.values[value].bytes
            });
            home.into_iter().for_each(|buffer| self.filled[buffer] = true);
        }
    }

    fn check_outputs(&self) -> Checked {
        let Some(last) = self.program.commands.len().checked_sub(1) else { return Ok(()) };
        for &output in self.graph.outputs().iter().filter(|&&output| !self.symbols.is_constant(output)) {
            let is_it =
                |buffer: &Buffer| matches!(buffer.data, Data::Value(value) if self.symbols.holds(value, output));
            let mut whole =
                self.program.buffers.iter().zip(&self.filled).filter(|(buffer, filled)| **filled && is_it(buffer));
            let has_arrived = whole.any(|(buffer, _)| {
                buffer.memory >= self.chip.host_feed() && (self.chip.host_is_apart() || buffer.commands.contains(&last))
            });
            ensure!(has_arrived, "the output {} never reaches the host", self.graph.tensor(output).name);
        }
        Ok(())
    }

    fn buffer(&self, data: Data, memory: MemoryId, scope: Scope, commands: std::ops::Range<usize>) -> Option<usize> {
        self.buffers.get(&(data, memory))?.iter().copied().find(|&index| {
            let buffer = &self.program.buffers[index];
            buffer.scope == scope && buffer.commands.start <= commands.start && commands.end <= buffer.commands.end
        })
    }

    fn chain(&mut self, chain: &'a Chain) -> Checked {
        let (commands, first) = (&self.program.commands, chain.commands.start);
        if self.chip.host_is_apart() && (commands[first].on_cpu() || self.program.jobs[first].dispatch) {
            let survives = |buffer: &Buffer| match buffer.data {
                _ if self.chip.hierarchy[buffer.memory].is_store() => true,
                Data::Value(value) => self.lasts(value, buffer.memory),
                _ => false,
            };
            self.filled =
                self.filled.iter().zip(&self.program.buffers).map(|(&filled, it)| filled && survives(it)).collect();
        }
        let top = self.symbols.shape(commands[chain.commands.end - 1].outputs[0]).0;
        let trips = |axis: usize| {
            chain.loops.iter().rfind(|cut| cut.axis == axis).map_or(1, |cut| extents(top)[axis].div_ceil(cut.size))
        };
        ensure!(
            chain.tiles == (0..4).map(trips).product::<u64>(),
            "the loops of command {first} do not make {} tiles",
            chain.tiles
        );
        let is_by_rows = chain.loops.last().is_some_and(|cut| cut.axis == 2);
        ensure!(is_by_rows || !chain.keeps_halos, "command {first} keeps rows, but its next tile is not the one below");

        // Each command's tile says what the one before must make, and the engines then run from the first.
        let (mut result, mut steps) = (Path::start(self.graph, top), Vec::new());
        for index in chain.commands.clone().rev() {
            let (readings, product) = self.symbols.readings(&commands[index], &result)?;
            let link = (index > first).then(|| commands[index - 1].outputs[0]);
            let next = readings
                .iter()
                .find(|reading| Some(reading.value) == link)
                .map(|link| link.path.linked(self.symbols.shape(link.value).0));
            ensure!(
                next.is_some() || index == first,
                "command {index} takes nothing from the one before it in its chain"
            );
            steps.push((index, readings, product, result.clone()));
            result = next.unwrap_or(result);
        }
        for (index, readings, product, result) in steps.into_iter().rev() {
            let at = At { chain, index, command: &commands[index], feed: self.feed(&commands[index]) };
            if at.command.in_place {
                return self.share_in_place(at);
            }
            readings.into_iter().try_for_each(|reading| self.read(at, reading))?;
            self.weights(at, product.as_ref())?;
            product.iter().try_for_each(|(node, path)| self.arithmetic(at, node, path))?;
            product.iter().try_for_each(|(node, path)| self.scores(at, node, path))?;
            if index + 1 == chain.commands.end {
                at.command.outputs.iter().try_for_each(|&value| self.write(at, value, &result))?;
            }
        }
        Ok(())
    }

    fn feed(&self, command: &Command) -> MemoryId {
        self.engine(command).map_or(self.chip.host_feed(), |engine| self.chip.feed(engine))
    }

    fn engine(&self, command: &Command) -> Option<&'a npusim_hw::Array> {
        let Engine::Npu(place) = command.engine() else { return None };
        self.chip.engines().nth(place.into()).map(|(_, engine)| engine)
    }

    /// Tiles can make windows, products and arithmetic as small as need be. Anything else may have to stream.
    fn may_stream(&self, at: At<'_>) -> bool {
        let nodes = || at.command.members.iter().filter_map(|member| member.node()).map(|id| self.graph.node(id));
        let is_plain = nodes().count() == 1
            && nodes().all(|node| matches!(node.op, Op::Conv(_) | Op::Dense { .. } | Op::Pool { .. }));
        !is_plain
            || at.command.members.len() > 1
            || self.engine(at.command).is_none_or(|engine| self.chip.is_direct(engine))
    }

    fn depth_share(&self, at: At<'_>) -> f64 {
        let depth = at.command.cut.0[DEPTH];
        depth.size as f64 / depth.total as f64
    }

    /// The share of a tile's channels that one piece has.
    fn channel_share(&self, at: At<'_>) -> f64 {
        let (grid, head) = (&at.command.grid, &at.command.works[0]);
        let cut = at.chain.loops.iter().rfind(|cut| cut.axis == grid.channel_axis && at.chain.commands.len() == 1);
        (at.command.piece_channels as f64 / cut.map_or(head.out_channels, |cut| cut.size) as f64).min(1.0)
    }

    fn use_of(&self, value: ValueId, path: Path<'a>, piece_share: f64, may_be_direct: bool) -> Result<Use<'a>, String> {
        let (shape, copies) = self.symbols.shape(value);
        let element_bytes = self.program.values[value].dtype.bits() / 8.0 * copies as f64;
        let name = self.program.values[value].tensor.map_or("scratch", |tensor| &self.graph.tensor(tensor).name).into();
        ensure!(
            at_most(shape.elements() as f64 * element_bytes, self.program.values[value].bytes as f64),
            "{name} is too small"
        );
        let need = Box::new(move |loops: &[Loop], keeps_rows| path.need(loops, keeps_rows));
        Ok(Use { data: Data::Value(value), name, element_bytes, need, piece_share, may_be_direct })
    }

    fn read(&mut self, at: At<'a>, Reading { value, path, factor }: Reading<'a>) -> Checked {
        let is_cut_in_depth = self.depth_share(at) < 1.0;
        let piece_share = match factor {
            Some(_) if is_cut_in_depth => self.depth_share(at),
            Some(1) => self.channel_share(at),
            _ => 1.0,
        };
        let used = self.use_of(value, path, piece_share, factor == Some(1) || self.may_stream(at))?;
        if at.index > at.chain.commands.start && self.program.commands[at.index - 1].outputs[0] == value {
            let scope = Scope::Loops(at.chain.loops.len() as u8);
            ensure!(
                self.feed(&self.program.commands[at.index - 1]) == at.feed,
                "{} is passed to another memory",
                used.name
            );
            self.check_buffer(at, &used, at.feed, scope, at.index - 1..at.index + 1)?;
            return self.check_kept_rows(at, &used, at.feed, scope);
        }
        self.supply(at, &used, at.feed, Scope::Direct)
    }

    fn write(&mut self, at: At<'a>, value: ValueId, result: &Path<'a>) -> Checked {
        let (shape, data) = (self.symbols.shape(value).0, Data::Value(value));
        // The results of a split line up along every axis that is cut.
        let path = if shape == result.shape { result.clone() } else { Path::start(self.graph, shape) };
        let piece_share = if self.depth_share(at) < 1.0 { 1.0 } else { self.channel_share(at) };
        let used = self.use_of(value, path, piece_share, self.may_stream(at))?;
        let (mut memory, mut has_home) = (at.feed, false);
        loop {
            let whole = self.buffer(data, memory, Scope::WHOLE, at.chain.commands.clone());
            if let Some(buffer) =
                whole.filter(|&buffer| self.program.buffers[buffer].bytes >= self.program.values[value].bytes)
            {
                (self.filled[buffer], has_home) = (true, true);
            }
            let mut transfers = self.program.transfers_of(at.index).iter();
            let Some(leaving) = transfers.find(|moved| moved.data == data && moved.from == memory && moved.to > memory)
            else {
                break;
            };
            self.check_transfer(at, &used, leaving, memory)?;
            memory = leaving.to;
        }
        ensure!(has_home, "command {} makes {}, which goes nowhere", at.index, used.name);
        Ok(())
    }
}
