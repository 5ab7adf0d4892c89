//! What one choice comes to: the buffers that it needs, and the transfers and cycles of each of its steps.
//!
//! The search and the program both come from here, so what is chosen is what runs.

mod buffers;
mod ends;
mod in_place;
mod ports;
mod transfers;

use npusim_hw::{Halos, Hierarchy};
use npusim_timing::{AXES, Buffer, Chain, Cut, DEPTH, Data, Flow, Job, Transfer};

use self::buffers::Working;
use super::choice::Choice;
use super::loops::Loops;
use super::nest::{Nest, Role};
use super::problem::Problem;
use super::reach::{PortReach, Reach};
use super::room::Room;
use crate::plan::StepId;

const UNCUT: PortReach = PortReach { spans: [None; AXES], position_bytes: 0.0, mask: None };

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
        has_rings: policy.is_some_and(|policy| policy.ring_buffers),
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
    let [within_bytes, after_bytes] = chain.free_for_weights(&room);
    for (from_end, job) in parts.jobs[first_job..].iter_mut().enumerate() {
        job.free_buffer_bytes = if from_end == 0 { after_bytes } else { within_bytes };
    }
    parts.jobs[first_job..].reverse();
    parts.cuts[first_cut..].reverse();
    let (commands, rounds) = (choice.first..choice.last + 1, if is_doubled { 1 } else { tiles });
    parts.chains.extend(loops.map(|loops| Chain { commands, loops, tiles, rounds, keeps_halos }));
    Assembly { room, rounds }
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
    has_rings: bool,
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
        if nest.in_place {
            self.share_in_place();
        }
        for (place, port) in nest.ports.iter().enumerate().filter(|_| !nest.in_place) {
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
                Data::Halo(_) | Data::PartialSums(_) | Data::Scales(_) | Data::Scores(_) => {
                    unreachable!("no port has these")
                }
            }
        }
        if self.cuts_depth() {
            self.hold_sums();
        }
        if nest.score_bytes > 0.0 {
            self.hold_scores();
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
            gather_bytes: nest.gather_bytes,
            free_buffer_bytes: 0.0,
            fetches_one_ahead: self.problem.stores.shared_prefetch.is_some(),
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

    fn steps(&self) -> std::ops::Range<StepId> {
        self.choice.first..self.choice.last + 1
    }
}
