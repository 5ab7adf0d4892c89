//! Follows a program's transfers and buffers, and proves that each engine finds what it reads and that results arrive.

use std::collections::HashMap;

use npusim_hw::{Chip, Content, MemoryId};
use npusim_ir::{Graph, Node, Op};
use npusim_timing::{
    Buffer, Chain, Command, CommandId, DEPTH, Data, Engine, Flow, Loop, Program, Scope, Transfer, ValueId,
};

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

/// Some data that a command reads or writes.
struct Use<'a> {
    data: Data,
    name: String,
    element_bytes: f64,
    /// What the steps of some loops need of it; with the flag, rows that two steps share are kept.
    need: Box<dyn Fn(&[Loop], bool) -> Need + 'a>,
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
            let in_reach = self.chip.hierarchy.ids().filter(|&memory| memory >= self.chip.host_feed());
            let homes = in_reach.rev().filter_map(|memory| self.buffer(Data::Value(value), memory, Scope::WHOLE, 0..1));
            let home = homes.take(1).find(|&buffer| !is_loaded(self.program.buffers[buffer].memory));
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
            let on_chip = self.program.buffers.iter().map(|buffer| !self.chip.hierarchy[buffer.memory].is_store());
            self.filled.iter_mut().zip(on_chip).for_each(|(filled, is_on_chip)| *filled &= !is_on_chip);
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
            readings.into_iter().try_for_each(|reading| self.read(at, reading))?;
            self.weights(at, product.as_ref())?;
            product.iter().try_for_each(|(node, path)| self.arithmetic(at, node, path))?;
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
        let element_bytes = self.program.values[value].dtype.bits() as f64 / 8.0 * copies as f64;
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

    /// Proves that a memory has the data when a buffer of `wanted` scope, or the engine itself, asks for it.
    fn supply(&mut self, at: At<'a>, used: &Use<'_>, memory: MemoryId, wanted: Scope) -> Checked {
        if self.is_whole_in(at, used, memory) {
            return Ok(());
        }
        let mut transfers = self.program.transfers_of(at.index).iter();
        let arrival = transfers.find(|moved| moved.data == used.data && moved.to == memory && moved.from > memory);
        let name = &self.chip.hierarchy[memory].name;
        let Some(arrival) = arrival else {
            return Err(format!("command {} reads {} in {name}, where it is not", at.index, used.name));
        };
        ensure!(
            nesting(arrival.scope) <= nesting(wanted),
            "{} arrives in {name} in smaller parts than it is taken",
            used.name
        );
        self.check_transfer(at, used, arrival, memory)?;
        self.supply(at, used, arrival.from, arrival.scope)?;
        let whole = self.buffer(used.data, memory, Scope::WHOLE, at.chain.commands.clone());
        let is_all = |buffer: usize| matches!(used.data, Data::Value(value) if self.program.buffers[buffer].bytes >= self.program.values[value].bytes);
        whole
            .filter(|&buffer| arrival.scope == Scope::WHOLE && is_all(buffer))
            .into_iter()
            .for_each(|buffer| self.filled[buffer] = true);
        Ok(())
    }

    fn is_whole_in(&self, at: At<'_>, used: &Use<'_>, memory: MemoryId) -> bool {
        match used.data {
            Data::Weights(_, home) if home == self.program.weight_store => memory == home,
            Data::Weights(_, home) => memory == home && self.chip.hierarchy[home].persistent,
            data => self
                .buffer(data, memory, Scope::WHOLE, at.chain.commands.clone())
                .is_some_and(|buffer| self.filled[buffer]),
        }
    }

    fn loops_of<'b>(at: At<'b>, scope: Scope) -> &'b [Loop] {
        &at.chain.loops[..nesting(scope).min(at.chain.loops.len())]
    }

    fn need(at: At<'_>, used: &Use<'_>, scope: Scope) -> Need {
        let keeps_rows = at.chain.keeps_halos && scope == Scope::Loops(at.chain.loops.len() as u8);
        (used.need)(Replay::loops_of(at, scope), keeps_rows)
    }

    /// A transfer carries all that the loops outside its buffer ask for, along its route, to or from a buffer in `near`.
    fn check_transfer(&self, at: At<'a>, used: &Use<'_>, transfer: &Transfer, near: MemoryId) -> Checked {
        let content = if transfer.flow == Flow::Weights { Content::Weights } else { Content::Activations };
        let route = self.chip.hierarchy.route(content, transfer.from, transfer.to);
        ensure!(
            route.links == transfer.links && (route.streams || !transfer.streams),
            "{} takes a way that is not there",
            used.name
        );
        let needed_bytes = Self::need(at, used, transfer.scope).moved * used.element_bytes;
        ensure!(
            at_most(needed_bytes, transfer.bytes),
            "command {} moves {} B of {}, and needs {needed_bytes}",
            at.index,
            transfer.bytes,
            used.name
        );
        ensure!(
            transfer.is_repeated || transfer.scope == Scope::WHOLE,
            "{} comes in parts, all in the first round",
            used.name
        );
        if transfer.scope == Scope::Direct {
            ensure!(
                used.may_be_direct,
                "command {} works on {} with no buffer, which its engine cannot",
                at.index,
                used.name
            );
            return Ok(());
        }
        let outlasts_tile = Self::loops_of(at, transfer.scope).len() < at.chain.loops.len();
        let live = if outlasts_tile { at.chain.commands.clone() } else { at.index..at.index + 1 };
        self.check_buffer(at, used, near, transfer.scope, live)?;
        self.check_kept_rows(at, used, near, transfer.scope)
    }

    fn check_buffer(
        &self,
        at: At<'_>,
        used: &Use<'_>,
        memory: MemoryId,
        scope: Scope,
        live: std::ops::Range<usize>,
    ) -> Checked {
        let share = if scope == Scope::Piece { used.piece_share } else { 1.0 };
        let needed_bytes = Self::need(at, used, scope).held * share * used.element_bytes;
        let bytes = self.buffer(used.data, memory, scope, live).map_or(0, |buffer| self.program.buffers[buffer].bytes);
        let name = &self.chip.hierarchy[memory].name;
        ensure!(
            at_most(needed_bytes, bytes as f64),
            "command {} needs {needed_bytes} B of {} in {name}, and has a buffer of {bytes}",
            at.index,
            used.name
        );
        Ok(())
    }

    /// Between two tiles, the other commands of a chain take the room of this one's buffers.
    fn check_kept_rows(&self, at: At<'_>, used: &Use<'_>, memory: MemoryId, scope: Scope) -> Checked {
        let is_refilled = scope == Scope::Loops(at.chain.loops.len() as u8) && at.chain.commands.len() > 1;
        let (Data::Value(value), true) = (used.data, at.chain.keeps_halos && is_refilled) else { return Ok(()) };
        let needed_bytes = Self::need(at, used, scope).shared * used.element_bytes;
        let kept = self
            .buffers
            .get(&(Data::Halo(value), memory))
            .into_iter()
            .flatten()
            .map(|&index| &self.program.buffers[index]);
        let bytes =
            kept.filter(|buffer| buffer.commands == at.chain.commands).map(|buffer| buffer.bytes).max().unwrap_or(0);
        ensure!(
            at_most(needed_bytes, bytes as f64),
            "command {} keeps {bytes} B of {}, and needs {needed_bytes}",
            at.index,
            used.name
        );
        Ok(())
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

    /// The weights that the graph gives a command reach its engine, from wherever they rest.
    fn weights(&mut self, at: At<'a>, product: Option<&(&'a Node, Path<'a>)>) -> Checked {
        let (command, id) = (at.command, CommandId(at.index as u32));
        let stored =
            product.map_or(0, |(node, _)| command.works[0].weight_dtype.bytes_of(self.graph.node_weights(node)));
        let format = command.works[0].kernel.find_in(&self.chip.kernels).filter(|_| !command.on_cpu());
        // A stored size is rounded for each output channel.
        let least = stored as f64 * format.map_or(1.0, |format| format.weight_expansion)
            - command.works[0].out_channels as f64 / 2.0;
        ensure!(
            at_most(least, command.weight_bytes as f64),
            "command {} has {} B of its {least} B of weights",
            at.index,
            command.weight_bytes
        );
        let mut unkept_bytes = command.weight_bytes;
        for home in self.chip.hierarchy.ids() {
            let data = Data::Weights(id, home);
            let kept = self
                .buffer(data, home, Scope::WHOLE, 0..self.program.commands.len())
                .map(|buffer| self.program.buffers[buffer].bytes);
            unkept_bytes = unkept_bytes.saturating_sub(kept.unwrap_or(0));
            kept.into_iter().try_for_each(|bytes| self.supply_weights(at, data, bytes, product))?;
        }
        if unkept_bytes > 0 {
            self.supply_weights(at, Data::Weights(id, self.program.weight_store), unkept_bytes, product)
        } else {
            Ok(())
        }
    }

    fn supply_weights(
        &mut self,
        at: At<'a>,
        data: Data,
        bytes: u64,
        product: Option<&(&'a Node, Path<'a>)>,
    ) -> Checked {
        let Data::Weights(_, home) = data else { unreachable!() };
        let (hierarchy, grid) = (&self.chip.hierarchy, &at.command.grid);
        let own_buffer = hierarchy.buffer_for(Content::Weights);
        if own_buffer.into_iter().chain([at.feed]).any(|near| hierarchy[home].level <= hierarchy[near].level) {
            let rests = home == self.program.weight_store || hierarchy[home].persistent;
            ensure!(rests, "command {} keeps its weights in a memory that does not last", at.index);
            return Ok(());
        }
        // A product's weights differ by channel. Every other loop needs the same of them again.
        let by_channel = product.is_some() && at.chain.commands.len() == 1;
        let top = extents(self.symbols.shape(self.program.commands[at.chain.commands.end - 1].outputs[0]).0);
        let need = move |loops: &[Loop], _| {
            let size = |axis: usize| loops.iter().rfind(|cut| cut.axis == axis).map_or(top[axis], |cut| cut.size);
            let is_own = |axis: usize| by_channel && axis == grid.channel_axis;
            let repeats: f64 =
                (0..4).filter(|&axis| !is_own(axis)).map(|axis| top[axis].div_ceil(size(axis)) as f64).product();
            let share: f64 =
                (0..4).filter(|&axis| is_own(axis)).map(|axis| size(axis) as f64 / top[axis] as f64).product();
            Need { held: bytes as f64 * share, moved: bytes as f64 * repeats, shared: 0.0 }
        };
        let piece_share = if self.depth_share(at) < 1.0 { self.depth_share(at) } else { self.channel_share(at) };
        let used = Use {
            data,
            name: "its weights".into(),
            element_bytes: 1.0,
            need: Box::new(need),
            piece_share,
            may_be_direct: true,
        };
        let arrives_in =
            |memory| self.program.transfers_of(at.index).iter().any(|moved| moved.data == data && moved.to == memory);
        self.supply(at, &used, own_buffer.filter(|&buffer| arrives_in(buffer)).unwrap_or(at.feed), Scope::Direct)
    }

    /// A product takes the cycles of all its MACs, has room for its partial sums, and moves what any schedule must.
    fn arithmetic(&self, at: At<'a>, node: &Node, path: &Path<'a>) -> Checked {
        let (need, macs) = (path.need(&at.chain.loops, at.chain.keeps_halos), self.graph.node_macs(node) as f64);
        let cycles = self.program.jobs[at.index].cycles;
        let Some(engine) = self.engine(at.command) else { return Ok(()) };
        let done = macs * (need.moved / path.shape.elements() as f64).max(1.0);
        ensure!(at_most(done, cycles * engine.peak_macs_per_cycle()), "{} beats the array's peak", node.name);
        let hierarchy = &self.chip.hierarchy;
        if self.depth_share(at) < 1.0 {
            let (data, scope) =
                (Data::PartialSums(CommandId(at.index as u32)), Scope::Loops(at.chain.loops.len() as u8));
            let sums = hierarchy
                .holding(Content::PartialSums)
                .filter_map(|memory| self.buffer(data, memory, scope, at.index..at.index + 1));
            let bytes = sums.map(|buffer| self.program.buffers[buffer].bytes).max().unwrap_or(0);
            ensure!(
                at_most(need.held * 4.0, bytes as f64),
                "{} is cut in depth, with {bytes} B for its partial sums",
                node.name
            );
        }
        // No schedule of a plain product moves under 2MNK / sqrt(S) - 2S elements, with room for S on the chip.
        let on_chip: u64 =
            hierarchy.memories.iter().filter(|memory| !memory.is_store()).map(|memory| memory.bytes).sum();
        let cores = engine
            .cores
            .as_ref()
            .map_or(0.0, |cores| (cores.local_kib * 1024) as f64 * (engine.rows * engine.cols * engine.count) as f64);
        let room = on_chip as f64 + cores + 4.0 * engine.peak_macs_per_cycle() + self.accumulators(engine, at.command);
        let leaves = |moved: &&Transfer| hierarchy[moved.from.max(moved.to)].is_store();
        let moved: f64 = self.program.transfers_of(at.index).iter().filter(leaves).map(|moved| moved.bytes).sum();
        let is_plain = matches!(node.op, Op::Dense { .. } | Op::MatMul)
            && at.chain.commands.len() == 1
            && at.command.members.len() == 1;
        let has_plain_weights = self.chip.kernels.values().all(|format| format.weight_expansion >= 1.0);
        let is_bound = is_plain && has_plain_weights && self.program.overflows.is_empty();
        let least = 2.0 * macs / room.sqrt() - 2.0 * room;
        ensure!(
            !is_bound || at_most(least, moved),
            "{} moves {moved} B, and no schedule moves under {least}",
            node.name
        );
        Ok(())
    }

    /// A mode holds the sums of a whole strip, unless the profile limits its rows.
    fn accumulators(&self, engine: &npusim_hw::Array, command: &Command) -> f64 {
        let of_mode = |mode: &npusim_hw::Mode| {
            let lanes = engine.lanes(mode);
            let positions = mode.max_rows.map_or(command.works[0].positions(), |rows| rows * lanes.pixels);
            let channels =
                engine.streams.as_ref().map_or(0, |streams| streams.channels_per_pass).max(lanes.out_channels);
            positions as f64 * channels as f64 * engine.count as f64
        };
        engine.modes.values().filter(|mode| mode.multiplies()).map(of_mode).fold(0.0, f64::max)
    }
}

/// How many loops a scope is inside; pieces are inside them all.
fn nesting(scope: Scope) -> usize {
    match scope {
        Scope::Loops(count) => count.into(),
        Scope::Piece => usize::MAX - 1,
        Scope::Direct => usize::MAX,
    }
}
