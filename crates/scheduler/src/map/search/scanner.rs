//! Plays the tilings of one chain on the timeline, and offers those that fit as labels.

use npusim_hw::Planning;
use npusim_timing::{AXES, Flow, Moment, Timeline};

use super::label::{Frontier, Label};
use crate::map::assemble::{Assembly, Detail, Parts, assemble};
use crate::map::choice::{Choice, Homes, RightFeed, State, Tiling};
use crate::map::lines::Scan;
use crate::map::problem::Problem;
use crate::map::room::Room;
use crate::plan::StepId;

/// A label that a chain is tried from.
pub(super) struct Contender {
    label: u32,
    at: Moment,
    free: Room,
    after: State,
    /// Whether a smaller tile of the line at hand could still be its best.
    is_open: bool,
}

impl Contender {
    pub fn new(label: usize, at: Moment, free: Room, after: State) -> Self {
        Self { label: label as u32, at, free, after, is_open: true }
    }
}

#[derive(Clone, Copy)]
struct Effort {
    cycles: f64,
    /// Of weights and inputs that have no buffer.
    per_pass_bytes: f64,
}

/// Walks down the lines of one chain, with its values in one set of homes.
pub(super) struct Scanner<'a> {
    problem: &'a Problem<'a>,
    timeline: Timeline<'a>,
    cycle_us: f64,
    pub chain: [StepId; 2],
    pub homes: Homes,
    /// False where the compiler makes tiles only of what enters or leaves the chip, and the homes are on it.
    pub may_cut: bool,
    pub contenders: Vec<Contender>,
    pub frontier: Frontier,
    pub parts: Parts,
}

impl Scan for Scanner<'_> {
    fn scan(&mut self, tiling: Tiling, ladder: &[[u64; AXES]]) -> bool {
        let ([first, last], homes) = (self.chain, self.homes);
        let choice = |sizes| Choice { first, last, tiling: Tiling { sizes, ..tiling }, homes };
        if !self.may_cut && ladder[0] != self.problem.nests[last].grid.extents {
            return false;
        }
        self.contenders.iter_mut().for_each(|contender| contender.is_open = true);
        let least = self.attempt(&choice(ladder[0]), None);
        let could_win = self.has_open();
        let smaller = if self.may_cut && could_win { &ladder[1..] } else { &[] };
        let too_large = smaller.partition_point(|&sizes| !self.fits_any(&choice(sizes)));
        for &sizes in &smaller[too_large..] {
            self.attempt(&choice(sizes), Some(least));
            if !self.has_open() {
                break;
            }
        }
        could_win
    }
}

impl<'a> Scanner<'a> {
    pub fn new(problem: &'a Problem<'a>, planning: &'a Planning) -> Self {
        Self {
            problem,
            timeline: Timeline::new(planning.pace(), problem.stores.prefetch_links),
            cycle_us: planning.pace().cycle_us,
            chain: [0; 2],
            homes: Homes::default(),
            may_cut: true,
            contenders: Vec::new(),
            frontier: Frontier::default(),
            parts: Parts::default(),
        }
    }

    fn has_open(&self) -> bool {
        self.contenders.iter().any(|contender| contender.is_open)
    }

    /// Moves labels past a choice that they all take.
    pub fn play(&mut self, choice: &Choice, labels: &mut [Label]) {
        let (rounds, parts) = (self.assemble(choice).rounds, &self.parts);
        for Label { at, .. } in labels {
            *at = at.then(self.timeline.run(at.lead_us, &parts.jobs, &parts.transfers, rounds));
        }
    }

    fn assemble(&mut self, choice: &Choice) -> Assembly {
        self.parts.jobs.clear();
        self.parts.transfers.clear();
        assemble(self.problem, choice, Detail::Jobs, &mut self.parts)
    }

    fn fits_any(&mut self, choice: &Choice) -> bool {
        let room = assemble(self.problem, choice, Detail::Room, &mut self.parts).room;
        self.contenders.iter().any(|contender| contender.is_open && room.is_within(&contender.free))
    }

    /// Plays a choice from each open label.
    ///
    /// Smaller tiles start no less often, and take at least the `least` effort. They move no less either, unless operands
    /// come for each pass or block, since those round up in each tile. So a label is closed once this choice could not win
    /// even without what smaller tiles might save.
    fn attempt(&mut self, choice: &Choice, least: Option<Effort>) -> Effort {
        let (assembly, problem, parts) = (self.assemble(choice), self.problem, &self.parts);
        let cycles: f64 = parts.jobs.iter().map(|job| job.cycles).sum();
        let is_per_pass = |flow: Flow| match flow {
            Flow::Weights => choice.tiling.right == RightFeed::Direct,
            Flow::Read => !problem.context.chip.copies_activations(),
            Flow::Write => false,
        };
        let per_pass = parts.transfers.iter().filter(|transfer| is_per_pass(transfer.flow));
        let effort = Effort { cycles, per_pass_bytes: per_pass.map(|transfer| transfer.bytes).sum() };
        let least = least.unwrap_or(effort);
        let spare_us = (cycles - least.cycles).max(0.0) * self.cycle_us;
        // Rounding up can at most double the passes.
        let rounded_share =
            Some(1.0 - least.per_pass_bytes / effort.per_pass_bytes).filter(|it| (0.0..0.5).contains(it));
        let is_avoided = problem.avoided.is_some_and(|avoided| {
            (choice.first..=choice.last).contains(&avoided.step) && problem.outline_of(choice, avoided.step) == avoided
        });
        // A choice takes the same time from any two moments with the same lead.
        let mut played: Option<(f64, Moment)> = None;
        for contender in self.contenders.iter_mut().filter(|contender| contender.is_open) {
            let lead_us = contender.at.lead_us;
            let taken = match played {
                Some((same_lead_us, taken)) if same_lead_us == lead_us => taken,
                _ => self.timeline.run(lead_us, &parts.jobs, &parts.transfers, assembly.rounds),
            };
            played = Some((lead_us, taken));
            let at = contender.at.then(taken);
            if assembly.room.is_within(&contender.free) && !is_avoided {
                self.frontier.offer(Label { state: contender.after, at, via: Some((contender.label, *choice)) });
            }
            let spare_us = spare_us.max(taken.now_us * rounded_share.unwrap_or(0.0));
            contender.is_open = !self.frontier.beats(contender.after, &Moment { now_us: at.now_us - spare_us, ..at });
        }
        effort
    }
}
