//! Turns a mapping into the chains, jobs, transfers and buffers of a program.

use npusim_hw::{LinkSet, MemoryId};
use npusim_timing::{Buffer, Chain, Cut, Data, Grid, Job, Scope, Transfer, ValueId, Way};
use smallvec::SmallVec;

use super::assemble::{Detail, Parts, assemble};
use super::choice::{Choice, Mapping};
use super::problem::Problem;
use crate::plan::Plan;

pub(crate) struct Realised {
    pub chains: Vec<Chain>,
    pub jobs: Vec<Job>,
    pub transfers: Vec<Transfer>,
    pub buffers: Vec<Buffer>,
    /// For each step: its way, its axes, its tiles, and the channels of a piece.
    pub cuts: Vec<(Way, Grid, Cut, u64)>,
    pub weight_store: MemoryId,
    pub prefetch_links: LinkSet,
    /// Memories too small for even the smallest tile of some step, each with the size that this needs.
    pub shortfalls: Vec<(MemoryId, u64)>,
}

pub(crate) fn realise(problem: &Problem<'_>, mapping: &Mapping) -> Realised {
    let (plan, steps) = (&problem.lowered.plan, problem.nests.len());
    let mut parts = Parts {
        jobs: Vec::with_capacity(steps),
        transfers: Vec::with_capacity(steps * 2),
        buffers: Vec::with_capacity(steps * 3),
        chains: Vec::with_capacity(mapping.choices.len()),
        cuts: Vec::with_capacity(steps),
    };
    let mut stays = Stays { problem, buffers: vec![SmallVec::new(); plan.values.len()] };
    stays.begin(plan, mapping, &mut parts.buffers);
    let mut shortfalls = Vec::new();
    for choice in &mapping.choices {
        let first_buffer = parts.buffers.len();
        let assembly = assemble(problem, choice, Detail::Program, &mut parts);
        stays.follow(choice, &mut parts.buffers, first_buffer);
        hold_early_weights(problem, choice.first, &mut parts);
        if !assembly.room.is_within(&problem.space.capacity) {
            shortfalls.push(problem.space.shortfall(&assembly.room, problem.nests[choice.last].feed));
        }
    }
    let kept = problem.nests.iter().flat_map(|nest| &nest.ports).filter_map(|port| match port.data {
        Data::Weights(_, memory) if memory != problem.stores.weights => {
            Some(whole(port.data, memory, port.bytes as u64, 0..steps))
        }
        _ => None,
    });
    parts.buffers.extend(kept);
    let Parts { jobs, transfers, buffers, chains, cuts } = parts;
    Realised {
        chains,
        jobs,
        transfers,
        buffers,
        cuts: problem
            .nests
            .iter()
            .zip(cuts)
            .map(|(nest, (cut, channels))| (nest.way, nest.grid, cut, channels))
            .collect(),
        weight_store: problem.stores.weights,
        prefetch_links: problem.stores.prefetch_links,
        shortfalls,
    }
}

/// Weights that come early into a shared memory take room there during the step before their own.
fn hold_early_weights(problem: &Problem<'_>, step: usize, parts: &mut Parts) {
    let (Some(memory), Some(before)) = (problem.stores.shared_prefetch, step.checked_sub(1)) else { return };
    let mut free_bytes = parts.jobs[before].free_buffer_bytes;
    for transfer in parts.jobs[step].transfers_in(&parts.transfers) {
        let bytes = transfer.prefetch_bytes.min(free_bytes);
        free_bytes -= bytes;
        let early = Buffer { scope: Scope::Piece, ..whole(transfer.data, memory, bytes as u64, before..step) };
        parts.buffers.extend((bytes >= 1.0).then_some(early));
    }
}

fn whole(data: Data, memory: MemoryId, bytes: u64, commands: std::ops::Range<usize>) -> Buffer {
    Buffer { data, scope: Scope::WHOLE, memory, bytes, shared_bytes: 0, offset: None, commands }
}

/// Makes the buffer of each whole value last until its last use.
struct Stays<'a> {
    problem: &'a Problem<'a>,
    /// For each value, its latest buffer in each memory that it has been in.
    buffers: Vec<SmallVec<[u32; 2]>>,
}

impl Stays<'_> {
    /// The graph's inputs are, from the start, where their first readers find them.
    fn begin(&mut self, plan: &Plan, mapping: &Mapping, buffers: &mut Vec<Buffer>) {
        let lives = &self.problem.residency.lives;
        let mut sources: Vec<Option<MemoryId>> = vec![None; lives.len()];
        for choice in
            mapping.choices.iter().rev().filter(|choice| choice.first < self.problem.residency.steps_with_choices)
        {
            self.inputs(choice).for_each(|value| sources[value] = Some(choice.homes.source(&lives[value])));
        }
        for (value, life) in lives.iter().enumerate().filter(|(_, life)| life.is_given && !plan.steps.is_empty()) {
            let memory = sources[value].unwrap_or(life.floor);
            let end = if memory == life.floor || life.last >= plan.steps.len() {
                (life.last + 1).min(plan.steps.len())
            } else {
                1
            };
            self.buffers[value].push(buffers.len() as u32);
            buffers.push(whole(Data::Value(value), memory, plan.values[value].bytes, 0..end));
        }
    }

    fn inputs(&self, choice: &Choice) -> impl Iterator<Item = ValueId> {
        self.problem.nests[choice.first..=choice.last].iter().flat_map(|nest| nest.inputs())
    }

    fn follow(&mut self, choice: &Choice, buffers: &mut [Buffer], first_new: usize) {
        let (lives, steps) = (&self.problem.residency.lives, self.problem.nests.len());
        for value in self.inputs(choice) {
            let source = choice.homes.source(&lives[value]);
            let found = self.buffers[value].iter().rfind(|&&buffer| buffers[buffer as usize].memory == source);
            found.into_iter().for_each(|&buffer| {
                buffers[buffer as usize].commands.end = buffers[buffer as usize].commands.end.max(choice.last + 1)
            });
        }
        for (index, buffer) in
            buffers.iter_mut().enumerate().skip(first_new).filter(|(_, buffer)| buffer.scope == Scope::WHOLE)
        {
            let Data::Value(value) = buffer.data else { continue };
            let (life, is_result) = (&lives[value], lives[value].first >= choice.first && !lives[value].is_given);
            let home = choice.homes.home(life);
            let stays = life.last > choice.last && (buffer.memory == home || is_result && buffer.memory == life.floor);
            if stays && (buffer.memory == life.floor || life.last >= steps && !choice.homes.made(life).is_copied()) {
                buffer.commands.end = (life.last + 1).min(steps);
            }
            self.buffers[value].extend(stays.then_some(index as u32));
        }
    }
}
