//! What one choice comes to: the buffers that it needs, and the transfers and cycles of each of its steps.
//!
//! The search and the program both come from here, so what is chosen is what runs.

use npusim_hw::{Content, Halos, Hierarchy, MemoryId};
use npusim_timing::{AXES, Buffer, Chain, CommandId, Cut, DEPTH, Data, Excess, Flow, Job, Scope, Transfer, ValueId};

use super::choice::{Choice, RightFeed};
use super::loops::{Loops, Share};
use super::nest::{Nest, Port, Role};
use super::problem::Problem;
use super::reach::{PortReach, Reach};
use super::room::Room;
use crate::plan::StepId;

/// Partial sums are as wide as an accumulator.
const SUM_BYTES: f64 = 4.0;
const UNCUT: PortReach = PortReach { spans: [None; AXES], position_bytes: 0.0 };

/// How much of a choice is wanted. Each takes longer than the one before, and includes it.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Detail {
    Room,
    Jobs,
    Program,
}

/// Each list grows by a chain's own, in the order of its steps.
#[derive(Default)]
pub(super) struct Parts {
    pub jobs: Vec<Job>,
    pub transfers: Vec<Transfer>,
    pub buffers: Vec<Buffer>,
    pub chains: Vec<Chain>,
    /// With the channels of a piece.
    pub cuts: Vec<(Cut, u64)>,
}

pub(super) struct Assembly {
    /// Beside the values that were there before.
    pub room: Room,
    pub rounds: u64,
}

pub(super) fn assemble(problem: &Problem<'_>, choice: &Choice, detail: Detail, parts: &mut Parts) -> Assembly {
    let policy = problem.context.chip.compiler.tiling.as_ref();
    let last = &problem.nests[choice.last];
    // Kept rows would take banks of their own.
    let has_banks = problem.space.divisions[last.feed.index()].has_banks();
    let may_keep_halos = policy.is_some_and(|policy| policy.halos == Halos::Keep) && !has_banks;
    let is_doubled = policy.is_some_and(|policy| policy.double_buffer);
    let (first_job, first_cut) = (parts.jobs.len(), parts.cuts.len());
    let mut chain = ChainBuilder {
        problem,
        hierarchy: &problem.context.chip.hierarchy,
        choice,
        detail,
        parts,
        loops: Loops::new(&last.grid, &choice.tiling, may_keep_halos),
        is_doubled,
        lasting: Room::default(),
        id: choice.last,
        nest: last,
        reach: None,
        working: Working::default(),
        link_bytes: 0.0,
    };
    let (loops, keeps_halos) = ((detail == Detail::Program).then(|| chain.loops.as_program()), chain.loops.keeps_halos);
    let (mut busiest, tiles) = (Room::default(), chain.loops.tiles);
    for id in (choice.first..=choice.last).rev() {
        busiest = chain.add_step(id).max(&busiest);
    }
    let room = chain.lasting + busiest;
    let free_bytes =
        |buffer: MemoryId| problem.space.capacity.bytes[buffer.index()] - chain.lasting.bytes[buffer.index()];
    let free_buffer_bytes = problem.stores.weight_buffer.map_or(0.0, free_bytes).max(0.0);
    parts.jobs[first_job..].iter_mut().for_each(|job| job.free_buffer_bytes = free_buffer_bytes);
    parts.jobs[first_job..].reverse();
    parts.cuts[first_cut..].reverse();
    let (commands, rounds) = (choice.first..choice.last + 1, if is_doubled { 1 } else { tiles });
    parts.chains.extend(loops.map(|loops| Chain { commands, loops, tiles, rounds, keeps_halos }));
    Assembly { room, rounds }
}

/// The buffers that one step needs only while it runs.
#[derive(Default)]
struct Working {
    /// In the engine's memory, where each side has banks of its own.
    incoming_bytes: f64,
    outgoing_bytes: f64,
    elsewhere: Room,
    /// The buffer of the input that the result overwrites, if that is in the engine's memory.
    spent: Option<Spent>,
}

#[derive(Clone, Copy)]
enum Spent {
    /// All of the value, which was there before.
    Resident,
    /// A tile that is loaded, or that the step before makes.
    Tile { bytes: f64, is_loaded: bool },
}

/// One end of a transfer, the nearer to the engine.
#[derive(Clone, Copy)]
struct End {
    memory: MemoryId,
    scope: Scope,
    share: Share,
}

/// Walks a chain from its last step to its first, since each step's tile says what the one before must make.
struct ChainBuilder<'a> {
    problem: &'a Problem<'a>,
    hierarchy: &'a Hierarchy,
    choice: &'a Choice,
    detail: Detail,
    parts: &'a mut Parts,
    loops: Loops,
    is_doubled: bool,
    /// What stays from tile to tile.
    lasting: Room,
    id: StepId,
    nest: &'a Nest<'a>,
    reach: Option<&'a Reach>,
    working: Working,
    /// The buffer through which the step at hand passes its tile on.
    link_bytes: f64,
}

impl<'a> ChainBuilder<'a> {
    /// Returns the room that the step needs only while it runs.
    fn add_step(&mut self, id: StepId) -> Room {
        let (problem, first_transfer) = (self.problem, self.parts.transfers.len());
        let nest = &problem.nests[id];
        (self.id, self.nest, self.reach, self.working) = (id, nest, problem.reaches[id].as_deref(), Working::default());
        let (outgoing_link_bytes, mut link_spans) = (self.link_bytes, None);
        for (place, port) in nest.ports.iter().enumerate() {
            let reach = self.reach.map_or(&UNCUT, |reach| &reach.ports[place]);
            match port.data {
                Data::Value(value) if port.role == Role::Result && id < self.choice.last => {
                    self.pass_on(value, outgoing_link_bytes)
                }
                Data::Value(value) if port.is_written() => self.write(port, reach, value),
                Data::Value(value) if nest.link == Some(value) && id > self.choice.first => {
                    self.take_link(port, reach, value);
                    link_spans = Some(&reach.spans);
                }
                Data::Value(value) => self.read(port, reach, value),
                Data::Weights(_, source) => self.fetch(port, reach, source),
                Data::Halo(_) | Data::PartialSums(_) => unreachable!("no port has these"),
            }
        }
        if self.cuts_depth() {
            self.hold_sums();
        }
        if self.detail > Detail::Room {
            self.add_job(first_transfer);
        }
        link_spans.into_iter().for_each(|spans| self.loops.pass_back(spans));
        let Working { incoming_bytes, outgoing_bytes, mut elsewhere, .. } = self.working;
        let divisions = &problem.space.divisions[nest.feed.index()];
        elsewhere.bytes[nest.feed.index()] += divisions.rounded(incoming_bytes) + divisions.rounded(outgoing_bytes);
        elsewhere
    }

    fn add_job(&mut self, first_transfer: usize) {
        let (nest, cut) = (self.nest, self.cut());
        let is_whole = self.loops.len() == 0 && !self.cuts_depth();
        let cycles = if is_whole {
            nest.whole_cycles
        } else {
            self.problem.costs.cycles(nest.way, nest.works, &nest.grid, &cut)
        };
        let [first_setup, later_setup] = nest.setup_cycles;
        let transfers = &mut self.parts.transfers;
        if transfers.len() > first_transfer + 1 {
            transfers[first_transfer..].sort_by_key(|transfer| (transfer.flow == Flow::Write, transfer.streams));
        }
        self.parts.jobs.push(Job {
            on_cpu: nest.on_cpu,
            on_host: nest.on_host,
            dispatch: nest.dispatch,
            setup_cycles: first_setup + if self.is_doubled { (self.loops.tiles - 1) as f64 * later_setup } else { 0.0 },
            later_setup_cycles: later_setup,
            cycles,
            free_buffer_bytes: 0.0,
            transfers: first_transfer as u32..transfers.len() as u32,
        });
        if self.detail == Detail::Program {
            self.parts.cuts.push((cut, self.piece_channels()));
        }
    }

    fn cut(&self) -> Cut {
        let mut covers = self.loops.covers(&self.nest.grid);
        if self.cuts_depth() {
            covers[DEPTH].size = self.choice.tiling.sizes[DEPTH];
        }
        Cut(covers)
    }

    fn is_alone(&self) -> bool {
        self.choice.first == self.choice.last
    }

    fn cuts_depth(&self) -> bool {
        self.is_alone() && self.choice.tiling.sizes[DEPTH] < self.nest.grid.extents[DEPTH]
    }

    /// Whether a loop of the chain, and not the engine's own order, steps through the channels.
    fn cuts_channels(&self) -> bool {
        let axis = self.nest.grid.channel_axis;
        self.is_alone() && self.choice.tiling.sizes[axis] < self.nest.grid.extents[axis]
    }

    fn piece_channels(&self) -> u64 {
        match self.nest {
            nest if self.cuts_channels() => self.choice.tiling.sizes[nest.grid.channel_axis],
            nest if self.cuts_depth() => nest.channels(),
            nest => nest.appetite.held_channels.min(nest.channels()),
        }
    }

    /// A buffer that is filled no more often than what it holds changes.
    fn tile_end(&self, reach: &PortReach, memory: MemoryId) -> End {
        let count = self.loops.needed_within(&reach.spans, self.loops.len());
        End { memory, scope: Scope::Loops(count as u8), share: self.loops.share(&reach.spans, count) }
    }

    /// A buffer for one piece: of the depth if that is cut, and otherwise of the channels.
    fn piece_end(&self, reach: &PortReach, memory: MemoryId) -> End {
        let share = self.loops.share(&reach.spans, self.loops.len());
        let share = match self.nest {
            nest if self.cuts_depth() => share.in_pieces(self.choice.tiling.sizes[DEPTH], nest.grid.extents[DEPTH]),
            _ if self.cuts_channels() => share,
            nest => share.in_pieces(self.piece_channels(), nest.channels()),
        };
        End { memory, scope: Scope::Piece, share }
    }

    /// No buffer: the data moves for each of the engine's passes over each tile.
    fn direct_end(&self, port: &Port, reach: &PortReach, memory: MemoryId) -> End {
        let (nest, mut share) = (self.nest, self.loops.share(&reach.spans, self.loops.len()));
        let passes = |appetite: &npusim_timing::Appetite| match port.role {
            Role::Left => appetite.passes[0],
            Role::Right => appetite.passes[1],
            Role::Result => appetite.result_passes,
            Role::Side | Role::Scratch => 1,
        };
        let [mut tiles, mut all_passes] = [1.0, passes(&nest.appetite) as f64];
        if all_passes > 1.0 && self.loops.len() > 0 {
            [tiles, all_passes] = [0.0; 2];
            self.cut().for_each_tile(|count, sizes| {
                let appetite = self.problem.costs.appetite(nest.way, &nest.grid.part(&nest.works[0], sizes));
                [tiles, all_passes] = [tiles + count as f64, all_passes + count as f64 * passes(&appetite) as f64];
            });
        }
        share.repeats = share.repeats * all_passes / tiles;
        End { memory, scope: Scope::Direct, share }
    }

    fn read(&mut self, port: &Port, reach: &PortReach, value: ValueId) {
        let (life, feed) = (&self.problem.residency.lives[value], self.nest.feed);
        let (homes, tiling) = (&self.choice.homes, &self.choice.tiling);
        let (source, is_spent) = (homes.source(life), self.nest.overwrites.is_some_and(|spent| spent.value == value));
        if source <= feed {
            self.working.spent = self.working.spent.or((is_spent && self.is_alone()).then_some(Spent::Resident));
            return;
        }
        if life.last > self.choice.last && homes.made(life).memory().is_some() {
            return self.load_whole(port, reach, value, source);
        }
        let end = match port.role {
            _ if tiling.direct[0] => self.direct_end(port, reach, feed),
            _ if self.cuts_depth() && reach.spans[DEPTH].is_some() => self.piece_end(reach, feed),
            Role::Right if tiling.right == RightFeed::Direct => self.direct_end(port, reach, feed),
            Role::Right if tiling.right == RightFeed::Pieces && reach.spans[3].is_some() => self.piece_end(reach, feed),
            _ => self.tile_end(reach, feed),
        };
        let bytes = self.hold(port, end, false);
        if is_spent && end.scope == Scope::Loops(self.loops.len() as u8) {
            self.working.spent = Some(Spent::Tile { bytes, is_loaded: true });
        }
        self.keep_halo(port, reach, value, end);
        self.bring(port, reach, source, end);
    }

    /// Brings all of an input in before the first tile, to stay for later steps. Its first reader in the chain does so.
    fn load_whole(&mut self, port: &Port, reach: &PortReach, value: ValueId, source: MemoryId) {
        let earlier = &self.problem.nests[self.choice.first..self.id];
        if earlier.iter().flat_map(|nest| &nest.ports).all(|port| port.value() != Some(value)) {
            let end = End { memory: self.nest.feed, scope: Scope::WHOLE, share: Share::ALL };
            self.hold_whole(value, end.memory, port.bytes, 0.0);
            self.transfer(port, reach, [source, end.memory], end);
        }
    }

    fn take_link(&mut self, port: &Port, reach: &PortReach, value: ValueId) {
        let end = End { scope: Scope::Loops(self.loops.len() as u8), ..self.tile_end(reach, self.nest.feed) };
        self.link_bytes = (port.bytes * end.share.held / end.share.whole).ceil();
        self.add_working(self.nest.feed, self.link_bytes, false);
        if self.nest.overwrites.is_some_and(|spent| spent.value == value) {
            self.working.spent = Some(Spent::Tile { bytes: self.link_bytes, is_loaded: false });
        }
        self.keep_halo(port, reach, value, end);
    }

    fn pass_on(&mut self, value: ValueId, bytes: f64) {
        let shared_bytes = self.overwritten_by_tile(bytes);
        self.add_working(self.nest.feed, bytes - shared_bytes, true);
        let scope = Scope::Loops(self.loops.len() as u8);
        self.record(Data::Value(value), scope, self.nest.feed, [bytes, shared_bytes], self.id..self.id + 2);
    }

    /// A step alone leaves the shared rows in the buffer of its own input.
    fn keep_halo(&mut self, port: &Port, reach: &PortReach, value: ValueId, end: End) {
        let bytes = if self.is_alone() { 0.0 } else { (port.bytes * self.loops.kept_share(&reach.spans)).ceil() };
        if bytes > 0.0 {
            self.problem.space.add(&mut self.lasting, end.memory, bytes);
            self.record(Data::Halo(value), Scope::WHOLE, end.memory, [bytes, 0.0], self.steps());
        }
    }

    fn fetch(&mut self, port: &Port, reach: &PortReach, source: MemoryId) {
        let (problem, feed) = (self.problem, self.nest.feed);
        let stores = &problem.stores;
        if stores.is_in_reach(self.hierarchy, source, feed) {
            if source == stores.weights {
                self.transfer(
                    port,
                    reach,
                    [source; 2],
                    End { memory: source, scope: Scope::Direct, share: Share::ALL },
                );
            }
            return;
        }
        let right = self.choice.tiling.right;
        let is_held = right == RightFeed::Held && !(self.cuts_depth() && reach.spans[DEPTH].is_some());
        let end = if is_held { self.tile_end(reach, feed) } else { self.piece_end(reach, feed) };
        // What other steps of the chain hold counts against the buffer for weights too.
        let taken =
            |buffer: MemoryId| self.lasting.bytes[buffer.index()] + self.working.elsewhere.bytes[buffer.index()];
        let needed_bytes = self.buffer_bytes(port, end) + stores.weight_buffer.map_or(0.0, taken);
        let memory = stores.piece_memory(self.hierarchy, &problem.space, feed, needed_bytes);
        let end = match memory {
            _ if right != RightFeed::Held && !self.nest.reuses_right() => None,
            Some(memory) if right != RightFeed::Direct || memory != feed => Some(End { memory, ..end }),
            _ => None,
        };
        let end = end.unwrap_or_else(|| self.direct_end(port, reach, stores.weight_buffer.unwrap_or(feed)));
        self.hold(port, end, false);
        self.bring(port, reach, source, end);
    }

    fn write(&mut self, port: &Port, reach: &PortReach, value: ValueId) {
        let (life, feed) = (&self.problem.residency.lives[value], self.nest.feed);
        let place = self.choice.homes.made(life);
        let home = place.memory().unwrap_or(life.floor);
        let shared_bytes =
            if home == feed && port.role == Role::Result { self.overwritten_by_whole(port.bytes) } else { 0.0 };
        self.hold_whole(value, home, port.bytes, shared_bytes);
        if home != life.floor && place.is_copied() {
            self.hold_whole(value, life.floor, port.bytes, 0.0);
            self.transfer(
                port,
                reach,
                [home, life.floor],
                End { memory: home, scope: Scope::WHOLE, share: Share::ALL },
            );
        } else if home != life.floor {
            self.problem.space.add(&mut self.lasting, life.floor, port.bytes);
        }
        if home == feed {
            return;
        }
        let end = match self.reach {
            _ if self.choice.tiling.direct[1] => self.direct_end(port, reach, feed),
            Some(step) if self.leaves_in_pieces(step, home) => self.piece_end(reach, feed),
            _ => self.tile_end(reach, feed),
        };
        self.hold(port, end, true);
        self.relay(port, reach, home, end, |far, near| [near, far]);
        if port.role == Role::Scratch {
            self.transfer(port, reach, [home, feed], end);
        }
    }

    /// Whether a product's result can leave as each block of channels is done, at no cost in bursts.
    fn leaves_in_pieces(&self, step: &Reach, home: MemoryId) -> bool {
        let has_bursts = self.problem.stores.route(Content::Activations, self.nest.feed, home).burst_bytes > 0.0;
        let is_product = self.nest.works[0].kernel.is_product() && self.nest.overwrites.is_none();
        is_product && step.may_cut[self.nest.grid.channel_axis] && !has_bursts && !self.cuts_depth()
    }

    /// The bytes of a result's tile that go where its spent input was.
    fn overwritten_by_tile(&self, bytes: f64) -> f64 {
        match (self.working.spent, self.nest.overwrites) {
            (_, Some(spent)) if spent.lead_bytes > 0 => 0.0,
            (Some(Spent::Resident), _) => bytes,
            (Some(Spent::Tile { bytes: spent_bytes, .. }), _) if spent_bytes >= bytes => bytes,
            _ => 0.0,
        }
    }

    /// The bytes that a whole result shares with its spent input. A tile that is loaded goes straight into the result.
    fn overwritten_by_whole(&mut self, bytes: f64) -> f64 {
        let Some(overwrite) = self.nest.overwrites else { return 0.0 };
        let spent_bytes = self.problem.lowered.plan.values[overwrite.value].bytes as f64;
        match self.working.spent {
            Some(Spent::Resident) => (bytes - overwrite.lead_bytes as f64).clamp(0.0, spent_bytes),
            Some(Spent::Tile { bytes: tile_bytes, is_loaded: true })
                if spent_bytes == bytes && overwrite.lead_bytes == 0 =>
            {
                self.add_working(self.nest.feed, -tile_bytes, false);
                let mut buffers = self.parts.buffers.iter_mut().rev().filter(|_| self.detail == Detail::Program);
                buffers
                    .find(|buffer| buffer.data == Data::Value(overwrite.value))
                    .into_iter()
                    .for_each(|tile| tile.shared_bytes = tile.bytes);
                0.0
            }
            _ => 0.0,
        }
    }

    fn hold_sums(&mut self) {
        let (problem, nest) = (self.problem, self.nest);
        let tile = nest.grid.part(&nest.works[0], &self.choice.tiling.sizes);
        // A transposed convolution's loops run over its input.
        let results: f64 = self.choice.tiling.sizes[..DEPTH].iter().map(|&size| size as f64).product();
        let bytes = results.max(tile.outputs() as f64) * SUM_BYTES;
        let feed_holds_sums = self.hierarchy[nest.feed].holds(Content::PartialSums);
        let own = problem.stores.sum_buffer.filter(|&buffer| problem.space.takes(buffer, bytes) || !feed_holds_sums);
        let memory = own.unwrap_or(nest.feed);
        self.add_working(memory, bytes, true);
        let scope = Scope::Loops(self.loops.len() as u8);
        self.record(Data::PartialSums(CommandId(self.id as u32)), scope, memory, [bytes, 0.0], self.id..self.id + 1);
    }

    fn steps(&self) -> std::ops::Range<StepId> {
        self.choice.first..self.choice.last + 1
    }

    fn buffer_bytes(&self, port: &Port, end: End) -> f64 {
        let is_refilled = end.share.fills > 1.0 || end.share.held < end.share.whole;
        let copies = if self.is_doubled && is_refilled { 2.0 } else { 1.0 };
        (port.bytes * end.share.held / end.share.whole).ceil() * copies
    }

    /// Takes the room for the buffer at one end of a transfer, and returns its size.
    fn hold(&mut self, port: &Port, end: End, is_outgoing: bool) -> f64 {
        let bytes = if end.scope == Scope::Direct { return 0.0 } else { self.buffer_bytes(port, end) };
        if matches!(end.scope, Scope::Loops(count) if usize::from(count) < self.loops.len()) {
            self.problem.space.add(&mut self.lasting, end.memory, bytes);
            self.record(port.data, end.scope, end.memory, [bytes, 0.0], self.steps());
        } else {
            let can_share = port.role == Role::Result && end.memory == self.nest.feed;
            let shared_bytes = if can_share { self.overwritten_by_tile(bytes) } else { 0.0 };
            self.add_working(end.memory, bytes - shared_bytes, is_outgoing);
            self.record(port.data, end.scope, end.memory, [bytes, shared_bytes], self.id..self.id + 1);
        }
        bytes
    }

    fn hold_whole(&mut self, value: ValueId, memory: MemoryId, bytes: f64, shared_bytes: f64) {
        if bytes > shared_bytes {
            self.problem.space.add(&mut self.lasting, memory, bytes - shared_bytes);
        }
        self.record(Data::Value(value), Scope::WHOLE, memory, [bytes, shared_bytes], self.steps());
    }

    /// Negative bytes give a buffer back.
    fn add_working(&mut self, memory: MemoryId, bytes: f64, is_outgoing: bool) {
        let (space, working) = (&self.problem.space, &mut self.working);
        if memory != self.nest.feed {
            return space.add(&mut working.elsewhere, memory, bytes);
        }
        *if is_outgoing { &mut working.outgoing_bytes } else { &mut working.incoming_bytes } += bytes;
        working.elsewhere.crowding += space.divisions[memory.index()].crowding(bytes.abs()).copysign(bytes);
    }

    fn record(
        &mut self,
        data: Data,
        scope: Scope,
        memory: MemoryId,
        bytes: [f64; 2],
        commands: std::ops::Range<StepId>,
    ) {
        if self.detail == Detail::Program {
            let [bytes, shared_bytes] = bytes.map(|bytes| bytes as u64);
            self.parts.buffers.push(Buffer { data, scope, memory, bytes, shared_bytes, offset: None, commands });
        }
    }

    fn bring(&mut self, port: &Port, reach: &PortReach, source: MemoryId, end: End) {
        self.relay(port, reach, source, end, |far, near| [far, near]);
    }

    /// Moves data between `far` and `end`, through a stage if the choice has one. `way` orders each pair of memories.
    fn relay(
        &mut self,
        port: &Port,
        reach: &PortReach,
        far: MemoryId,
        end: End,
        way: fn(MemoryId, MemoryId) -> [MemoryId; 2],
    ) {
        let Some(stage) = self.stage(port, reach, far, end) else {
            return self.transfer(port, reach, way(far, end.memory), end);
        };
        let first = self.parts.transfers.len();
        self.transfer(port, reach, way(far, stage.memory), stage);
        self.transfer(port, reach, way(stage.memory, end.memory), end);
        // An engine that waits for one leg waits for both.
        let legs = &mut self.parts.transfers[first..];
        let streams = legs.iter().all(|leg| leg.streams);
        legs.iter_mut().for_each(|leg| leg.streams = streams);
    }

    /// A buffer in the farthest memory on the way, from which data is read again instead of from `far`.
    fn stage(&mut self, port: &Port, reach: &PortReach, far: MemoryId, end: End) -> Option<End> {
        let side = match port.role {
            Role::Left | Role::Side => 0,
            Role::Right => 1,
            Role::Result | Role::Scratch => 2,
        };
        if !self.choice.tiling.staged[side] {
            return None;
        }
        let (content, levels) = (content_of(port), self.hierarchy[end.memory].level + 1..self.hierarchy[far].level);
        let memory = self.hierarchy.holding(content).rfind(|&id| levels.contains(&self.hierarchy[id].level))?;
        let inside = if let Scope::Loops(count) = end.scope { count.into() } else { self.loops.len() };
        let count = self.loops.sparing(&reach.spans, inside);
        let stage = End { memory, scope: Scope::Loops(count as u8), share: self.loops.share(&reach.spans, count) };
        let burst_bytes = self.problem.stores.route(content, far, end.memory).burst_bytes;
        let traffic = |end: End| end.share.repeats * self.burst_waste(port, reach, end, burst_bytes);
        (traffic(stage) < traffic(end)).then(|| {
            self.hold(port, stage, false);
            stage
        })
    }

    fn transfer(&mut self, port: &Port, reach: &PortReach, [from, to]: [MemoryId; 2], end: End) {
        if self.detail == Detail::Room {
            return;
        }
        let stores = &self.problem.stores;
        let route = stores.route(content_of(port), from, to);
        let (flow, own_bytes) = match port.value() {
            None => (Flow::Weights, port.bytes),
            Some(_) if from > to => (Flow::Read, port.bytes),
            Some(value) if self.hierarchy[to].is_store() => {
                (Flow::Write, self.problem.lowered.plan.values[value].written_bytes as f64)
            }
            Some(_) => (Flow::Write, port.bytes),
        };
        let Share { moved, whole, repeats, fills, .. } = end.share;
        let excess = Excess {
            own_bytes,
            repeats,
            halos: moved / whole,
            bursts: self.burst_waste(port, reach, end, route.burst_bytes),
        };
        let bytes = (own_bytes * moved / whole * repeats * excess.bursts).ceil();
        let is_repeated = end.scope != Scope::WHOLE || flow == Flow::Write;
        let starts = match flow {
            _ if self.is_doubled && route.streams => 1.0,
            Flow::Write => self.loops.tiles as f64,
            Flow::Read | Flow::Weights => fills,
        };
        let is_prefetched = flow == Flow::Weights && !self.nest.on_host && route.links == stores.prefetch_links;
        let buffer = stores.weight_buffer.filter(|_| is_prefetched);
        self.parts.transfers.push(Transfer {
            data: port.data,
            flow,
            from,
            to,
            scope: end.scope,
            links: route.links,
            streams: route.streams,
            is_repeated,
            bytes,
            starts,
            first_bytes: (route.chunk_bytes as f64 * starts).min(bytes),
            prefetch_bytes: buffer.map_or(0.0, |buffer| self.problem.space.capacity.bytes[buffer.index()]),
            excess,
        });
    }

    /// What whole bursts add to short runs of neighbouring bytes. Maps are stored position by position, and weights in the
    /// order of their use.
    fn burst_waste(&self, port: &Port, reach: &PortReach, end: End, burst_bytes: f64) -> f64 {
        if burst_bytes == 0.0 || port.value().is_none() {
            return 1.0;
        }
        let (nest, spans, position_bytes) = (self.nest, &reach.spans, reach.position_bytes);
        let (head, channel_axis) = (&nest.works[0], nest.grid.channel_axis);
        let count = if let Scope::Loops(count) = end.scope { count.into() } else { self.loops.len() };
        let piece = match end.scope {
            Scope::Piece if self.cuts_depth() => {
                (port.role == Role::Left).then(|| self.choice.tiling.sizes[DEPTH] as f64 / head.in_channels as f64)
            }
            Scope::Piece => Some(self.piece_channels() as f64 / nest.channels() as f64),
            _ => None,
        };
        let of_channels = piece.or_else(|| self.loops.cut_share(spans, count, channel_axis));
        let of_row = self.loops.cut_share(spans, count, 3).zip(spans[3]).filter(|_| channel_axis == 1);
        let narrow = nest.appetite.access_bytes.filter(|_| end.scope == Scope::Direct && port.role != Role::Side);
        let (run_bytes, pitch_bytes) = match (narrow, of_channels, of_row) {
            (Some(access_bytes), ..) => (access_bytes as f64, head.dtype.bytes_of(head.out_channels) as f64),
            (_, Some(share), _) => (position_bytes * share, position_bytes),
            (.., Some((share, cols))) => {
                (position_bytes * cols.extent as f64 * share, position_bytes * cols.extent as f64)
            }
            _ => return 1.0,
        };
        // Neighbouring runs share a burst when they are less than one apart.
        (burst_bytes.min(pitch_bytes) / run_bytes).max(1.0)
    }
}

fn content_of(port: &Port) -> Content {
    if port.value().is_some() { Content::Activations } else { Content::Weights }
}
