//! Dynamic programming over the steps. At each boundary between two, a label is one way to have got there: where the
//! followed values are, and the moment on the timeline. A label goes only when another with the same places is no later.
//!
//! The choices do not depend on a memory's size, except that more of them fit a larger one, and each is costed by the
//! timeline itself. So at the pace that it plans for, more memory is never slower.

mod label;
mod least;
mod repeat;
mod scanner;

use foldhash::HashMap;
use npusim_hw::{Content, MemoryId, Planning, Results};
use npusim_timing::{AXES, Moment, ValueId};
use smallvec::SmallVec;

use self::label::{Label, cost_us};
pub(crate) use self::least::least_room;
use self::scanner::{Contender, Scanner};
use super::assemble::{Detail, assemble};
use super::choice::{Choice, Homes, Mapping, Place, State};
use super::lines::{Lines, Scan, chain_starts, whole};
use super::problem::Problem;
use super::residency::SLOTS;
use super::room::Room;
use crate::error::ScheduleError;
use crate::plan::StepId;

pub(crate) fn search(problem: &Problem<'_>, planning: &Planning) -> Result<Mapping, ScheduleError> {
    let steps = problem.residency.steps_with_choices;
    let mut search = Search {
        problem,
        labels: Vec::with_capacity(steps * 2),
        boundaries: Vec::with_capacity(steps + 1),
        stretches: HashMap::default(),
        ladder: Vec::new(),
        scanner: Scanner::new(problem, planning),
    };
    search.begin();
    let mut start = 0;
    for end in (1..=steps).filter(|&end| end == steps || problem.nests[end].link.is_none()) {
        if !search.repeats(start..end) {
            (start..end).try_for_each(|step| search.advance(step))?;
        }
        start = end;
    }
    if search.boundaries[steps].labels.is_empty() { Err(ScheduleError::NoMapping) } else { Ok(search.finish()) }
}

struct Search<'a> {
    problem: &'a Problem<'a>,
    labels: Vec<Label>,
    boundaries: Vec<Boundary>,
    /// Where the stretches that were searched start, by their length and their cycles.
    stretches: HashMap<(usize, u64), SmallVec<[StepId; 2]>>,
    ladder: Vec<[u64; AXES]>,
    scanner: Scanner<'a>,
}

struct Boundary {
    labels: std::ops::Range<usize>,
    /// The value in each slot.
    holders: [Option<ValueId>; SLOTS],
}

/// The places that a chain may leave a followed value in.
struct Variable {
    slot: usize,
    places: SmallVec<[Place; 4]>,
}

impl Search<'_> {
    /// The graph's inputs may start in any memory that the host and their engines reach.
    fn begin(&mut self) {
        let mut holders = [None; SLOTS];
        let mut states = vec![State::default()];
        for (value, life) in self.problem.residency.lives.iter().enumerate() {
            let Some(slot) = life.slot.filter(|_| life.is_given && !life.needs_copy).map(usize::from) else { continue };
            holders[slot] = Some(value);
            let places: Vec<Place> =
                self.homes_for(value).map(|memory| Place::new(memory, false)).chain([Place::FLOOR]).collect();
            let placed = |&place: &Place| states.iter().map(move |&state| with(state, slot, place));
            states = places.iter().flat_map(placed).collect();
        }
        self.scanner.frontier.0.extend(states.into_iter().map(|state| Label {
            state,
            at: Moment::default(),
            via: None,
        }));
        self.close_boundary(holders);
    }

    /// Finds the labels at the boundary after a step, from every chain that ends with it.
    fn advance(&mut self, last: StepId) -> Result<(), ScheduleError> {
        let problem = self.problem;
        chain_starts(problem, last).for_each(|first| self.try_chain(first, last));
        // In a closed memory, a boundary that cannot be reached may lie within a later chain.
        if !problem.space.is_closed && !self.scanner.frontier.0.iter().any(|label| label.state == State::default()) {
            self.overflow(last)?;
        }
        let holders = self.holders_after(last);
        self.let_copies_go(last, &holders);
        self.close_boundary(holders);
        Ok(())
    }

    fn holders_after(&self, last: StepId) -> [Option<ValueId>; SLOTS] {
        let (problem, mut holders) = (self.problem, self.boundaries[last].holders);
        for value in problem.nests[last].values() {
            let life = &problem.residency.lives[value];
            life.slot.into_iter().for_each(|slot| holders[usize::from(slot)] = (life.last > last).then_some(value));
        }
        holders
    }

    /// Nothing fits, so the step runs in its smallest tiles, and the memory is reported as too small.
    fn overflow(&mut self, step: StepId) -> Result<(), ScheduleError> {
        let (problem, labels) = (self.problem, self.boundaries[step].labels.clone());
        let tiling = Lines::new(self.problem, step, step, &mut self.ladder).smallest();
        let choice = Choice { first: step, last: step, tiling, homes: Homes::default() };
        let room = assemble(self.problem, &choice, Detail::Room, &mut self.scanner.parts).room;
        if problem.avoided.is_some_and(|avoided| avoided.step == step) {
            return if self.scanner.frontier.0.is_empty() { Err(ScheduleError::NoMapping) } else { Ok(()) };
        }
        if problem.pinned_tiles.contains_key(&step) {
            return Err(self.refuse_pin(step, &room));
        }
        let from = labels.filter(|&label| self.labels[label].state == State::default());
        let contender = |label: usize| Contender::new(label, self.labels[label].at, Room::UNLIMITED, State::default());
        self.scanner.contenders = from.map(contender).collect();
        (self.scanner.chain, self.scanner.homes, self.scanner.may_cut) = ([step; 2], choice.homes, true);
        self.scanner.scan(tiling, &[tiling.sizes]);
        Ok(())
    }

    fn refuse_pin(&self, step: StepId, room: &Room) -> ScheduleError {
        let (problem, context, plan) = (self.problem, &self.problem.context, &self.problem.lowered.plan);
        let pin = context.pins.of_command(&plan.steps[step].members).ok().flatten().expect("its tile is pinned");
        let (memory, needed_bytes) = problem.space.shortfall(room, problem.nests[step].feed);
        let memory = &context.chip.hierarchy[memory];
        let (node, [needed, has]) = (&pin.pin.node, [needed_bytes, memory.bytes].map(|bytes| bytes.div_ceil(1024)));
        let cause = format!("such a tile of '{node}' needs {needed} KiB of {}, which has {has} KiB", memory.name);
        pin.refuse(cause, format!("pin a smaller tile, or raise memory.{}.kib", memory.name))
    }

    /// A value that has a copy in its floor may leave the chip after any use, and must before a barrier.
    fn let_copies_go(&mut self, step: StepId, holders: &[Option<ValueId>; SLOTS]) {
        let (problem, frontier) = (self.problem, &mut self.scanner.frontier);
        if frontier.0.iter().all(|label| label.state == State::default()) {
            return;
        }
        for slot in (0..SLOTS).filter(|&slot| holders[slot].is_some()) {
            let leaving = frontier.0.iter().filter(|label| label.state[slot].is_copied());
            let leaving: SmallVec<[Label; 4]> =
                leaving.map(|label| Label { state: with(label.state, slot, Place::FLOOR), ..*label }).collect();
            let life = holders[slot].map(|value| &problem.residency.lives[value]);
            // With one use left there is no later moment to leave, so the copy makes no difference any more.
            if !leaving.is_empty() && life.is_some_and(|life| life.last_but_one <= step && !life.needs_copy) {
                for label in std::mem::take(&mut frontier.0) {
                    frontier.offer(Label { state: with(label.state, slot, label.state[slot].without_copy()), ..label });
                }
            }
            leaving.into_iter().for_each(|label| frontier.offer(label));
        }
        let is_stopped =
            problem.nests.get(step + 1).map_or(self.problem.context.chip.host_is_apart(), |next| next.is_barrier);
        frontier.0.retain(|label| !is_stopped || label.state == State::default());
    }

    fn close_boundary(&mut self, holders: [Option<ValueId>; SLOTS]) {
        let start = self.labels.len();
        self.labels.append(&mut self.scanner.frontier.0);
        self.boundaries.push(Boundary { labels: start..self.labels.len(), holders });
    }

    /// The steps that have no choice are played only for as long as it matters which label they follow.
    fn finish(mut self) -> Mapping {
        let (problem, scanner) = (self.problem, &mut self.scanner);
        let rest = problem.residency.steps_with_choices..problem.nests.len();
        let rest =
            rest.map(|step| Choice { first: step, last: step, tiling: whole(problem, step), homes: Homes::default() });
        let ends = self.boundaries.last().map_or(0..0, |boundary| boundary.labels.clone());
        let mut ends: Vec<Label> =
            self.labels[ends].iter().map(|&label| Label { state: State::default(), ..label }).collect();
        for choice in rest.clone() {
            ends.drain(..).for_each(|label| scanner.frontier.offer(label));
            ends.append(&mut scanner.frontier.0);
            if ends.len() <= 1 {
                break;
            }
            scanner.play(&choice, &mut ends);
        }
        let best = ends.iter().min_by(|a, b| cost_us(&a.at).total_cmp(&cost_us(&b.at)));
        let path = std::iter::successors(best.and_then(|label| label.via), |&(from, _)| self.labels[from as usize].via);
        let mut choices = Vec::with_capacity(problem.nests.len());
        choices.extend(path.map(|(_, choice)| choice));
        choices.reverse();
        choices.extend(rest);
        Mapping { choices, budget_bytes: problem.budget_bytes }
    }

    /// The memories nearer than its floor that can be a value's home.
    fn homes_for(&self, value: ValueId) -> impl Iterator<Item = MemoryId> {
        let (problem, context, plan) = (self.problem, &self.problem.context, &self.problem.lowered.plan);
        let (hierarchy, life) = (&context.chip.hierarchy, problem.residency.lives[value]);
        let is_home = move |&id: &MemoryId| (life.nearest..life.floor).contains(&id) && !hierarchy[id].is_cache;
        hierarchy
            .holding(Content::Activations)
            .filter(is_home)
            .filter(move |&id| problem.space.takes(id, plan.values[value].bytes as f64))
    }

    /// Tries a chain from every label before it. Labels that agree on where its inputs are share the work.
    fn try_chain(&mut self, first: StepId, last: StepId) {
        if self.boundaries[first].labels.is_empty() {
            return;
        }
        let (problem, mut ladder) = (self.problem, std::mem::take(&mut self.ladder));
        let lines = Lines::new(self.problem, first, last, &mut ladder);
        let (mut read, mut dying) = ([None; SLOTS], [false; SLOTS]);
        for value in problem.chain_inputs(first, last) {
            let life = &problem.residency.lives[value];
            let Some(slot) = life.slot.map(usize::from) else { continue };
            (read[slot], dying[slot]) = (Some(value), life.last <= last);
        }
        let labels = self.boundaries[first].labels.clone();
        let inputs_of = |state: State| -> State {
            std::array::from_fn(|slot| read[slot].map_or(Place::FLOOR, |_| state[slot].without_copy()))
        };
        for leader in labels.clone() {
            let before = inputs_of(self.labels[leader].state);
            if self.labels[labels.start..leader].iter().any(|earlier| inputs_of(earlier.state) == before) {
                continue;
            }
            let group = (leader..labels.end).filter(|&label| inputs_of(self.labels[label].state) == before);
            let group: SmallVec<[(usize, Room); 4]> =
                group.map(|label| (label, self.free_room(first, label))).collect();
            let variables = self.variables(last, &read, &before);
            for combination in 0..variables.iter().map(|variable| variable.places.len()).product() {
                let homes = Homes { before, made: combined(&variables, combination) };
                self.prepare([first, last], homes, &group, &dying);
                // Whole, and with nothing copied, a chain is only its steps one after another.
                if self.scanner.may_cut || first == last || problem.context.chip.copies_activations() {
                    lines.for_each(&mut self.scanner);
                }
            }
        }
        self.ladder = ladder;
    }

    fn free_room(&self, boundary: usize, label: usize) -> Room {
        let (problem, plan) = (self.problem, &self.problem.lowered.plan);
        let mut held = problem.residency.settled[boundary];
        for (place, holder) in self.labels[label].state.iter().zip(self.boundaries[boundary].holders) {
            if let (Some(memory), Some(value)) = (place.memory(), holder) {
                problem.space.add(&mut held, memory, plan.values[value].bytes as f64);
            }
        }
        problem.space.capacity - held
    }

    /// What a chain can do with its results, and with the inputs that are needed again and are not on the chip.
    fn variables(&self, last: StepId, read: &[Option<ValueId>; SLOTS], before: &State) -> SmallVec<[Variable; 2]> {
        let (problem, nest) = (self.problem, &self.problem.nests[last]);
        let copies = problem.context.chip.compiler.tiling.is_some() && !nest.on_cpu;
        let loads = copies && problem.context.chip.copies_activations() && !nest.in_place;
        let mut variables = SmallVec::new();
        for (slot, value) in (0..SLOTS).filter_map(|slot| Some((slot, read[slot]?))) {
            let is_loadable = loads && before[slot] == Place::FLOOR && problem.residency.lives[value].last > last;
            if is_loadable && self.homes_for(value).next() == Some(nest.feed) {
                variables.push(Variable {
                    slot,
                    places: SmallVec::from_slice(&[Place::new(nest.feed, true), Place::FLOOR]),
                });
            }
        }
        for value in nest.written() {
            let life = &problem.residency.lives[value];
            let Some(slot) = life.slot.map(usize::from) else { continue };
            let mut places = SmallVec::new();
            for memory in self.homes_for(value).filter(|&memory| memory >= nest.feed) {
                places.extend((!life.needs_copy).then(|| Place::new(memory, false)));
                places.extend(
                    (copies && (life.needs_copy || loads && life.last_but_one > last))
                        .then(|| Place::new(memory, true)),
                );
            }
            places.push(Place::FLOOR);
            variables.push(Variable { slot, places });
        }
        variables
    }

    fn prepare(&mut self, chain: [StepId; 2], homes: Homes, group: &[(usize, Room)], dying: &[bool; SLOTS]) {
        let (problem, last) = (self.problem, chain[1]);
        let nest = &problem.nests[last];
        let lives = nest.written().map(|value| &problem.residency.lives[value]);
        let mut made = homes.made;
        // A result that nothing reads is gone as soon as it is made.
        lives
            .clone()
            .filter(|life| life.last <= last)
            .filter_map(|life| life.slot)
            .for_each(|slot| made[usize::from(slot)] = Place::FLOOR);
        let after = |state: State| -> State {
            std::array::from_fn(|slot| if made[slot] != Place::FLOOR || dying[slot] { made[slot] } else { state[slot] })
        };
        let policy = self.problem.context.chip.compiler.tiling.as_ref();
        let policy = policy.filter(|_| !problem.pinned_tiles.contains_key(&last) && !problem.space.is_closed);
        let [must_enter, must_leave] =
            policy.map_or([false; 2], |policy| [policy.inputs, policy.results].map(|place| place == Results::External));
        let mut inputs = problem.chain_inputs(chain[0], last).map(|value| &problem.residency.lives[value]);
        let scanner = &mut self.scanner;
        scanner.may_cut = (!must_leave || lives.clone().all(|life| homes.home(life) != nest.feed))
            && (!must_enter || inputs.all(|life| homes.source(life) != nest.feed));
        (scanner.chain, scanner.homes) = (chain, homes);
        scanner.contenders.clear();
        scanner.contenders.extend(
            group.iter().map(|&(label, free)| {
                Contender::new(label, self.labels[label].at, free, after(self.labels[label].state))
            }),
        );
    }
}

fn with(mut state: State, slot: usize, place: Place) -> State {
    state[slot] = place;
    state
}

/// One of the ways to give every variable a place, by its number.
fn combined(variables: &[Variable], mut combination: usize) -> State {
    let mut state = State::default();
    for Variable { slot, places } in variables {
        state[*slot] = places[combination % places.len()];
        combination /= places.len();
    }
    state
}
