//! Maps a lowered graph on one chip, at any pace, and writes the program.

use npusim_hw::{Chip, Planning};
use npusim_ir::Graph;
use npusim_timing::Program;

use crate::context::Context;
use crate::error::ScheduleError;
use crate::map::{Mapping, Outline, Problem, least_room, realise, search};
use crate::options::Options;
use crate::passes::Lowered;
use crate::{arena, emit};

pub struct Scheduler<'a> {
    problem: Problem<'a>,
}

impl<'a> Scheduler<'a> {
    /// `lowered` is of this graph with these options, on this chip or one that [`Lowered::ignores`] the differences of.
    pub fn new(
        graph: &'a Graph,
        chip: &'a Chip,
        options: &'a Options,
        lowered: &'a Lowered,
    ) -> Result<Self, ScheduleError> {
        // Packed, the planned buffer can be smaller than its values by size. If it fits, nothing need leave.
        let packs = lowered.arena_bytes.is_some_and(|bytes| bytes <= chip.hierarchy[chip.host_feed()].bytes);
        let context = Context::new(graph, chip, options, &lowered.types)?;
        Ok(Self { problem: Problem::new(context, lowered, packs.then_some(u64::MAX), None)? })
    }

    /// That of the fastest mapping at this pace.
    pub fn program(&self, planning: &Planning) -> Result<Program, ScheduleError> {
        self.emit(&self.map(planning)?)
    }

    /// The fastest mapping at this pace.
    pub fn map(&self, planning: &Planning) -> Result<Mapping, ScheduleError> {
        let mut mapping = match search(&self.problem, planning) {
            Err(ScheduleError::NoMapping) => return self.map_in_least_room(planning),
            found => found?,
        };
        let (mut budget, mut retreats) = (budget_to_pack(&self.problem, &mapping, 0), 0);
        while budget.is_some() {
            let problem = self.problem_with(budget, None)?;
            (mapping, retreats) = (search(&problem, planning)?, retreats + 1);
            budget = budget_to_pack(&problem, &mapping, retreats);
        }
        Ok(mapping)
    }

    /// With nowhere else to put them, activations may not fit. The report then says what memory they would need.
    fn map_in_least_room(&self, planning: &Planning) -> Result<Mapping, ScheduleError> {
        search(&self.problem_with(Some(least_room(&self.problem)), None)?, planning)
            .or_else(|_| search(&self.problem_with(Some(u64::MAX), None)?, planning))
    }

    pub fn emit(&self, mapping: &Mapping) -> Result<Program, ScheduleError> {
        if mapping.budget_bytes == self.problem.budget_bytes {
            return emit::run(&self.problem, mapping);
        }
        emit::run(&self.problem_with(mapping.budget_bytes, None)?, mapping)
    }

    /// The fastest program in which one command has other tiles, another chain, or another home for its result.
    pub fn runner_up(&self, planning: &Planning, command: usize) -> Option<Program> {
        let best = self.map(planning).ok()?;
        let taken = self.problem_with(best.budget_bytes, None).ok()?.outline(&best, command);
        let problem = self.problem_with(best.budget_bytes, Some(taken)).ok()?;
        emit::run(&problem, &search(&problem, planning).ok()?).ok()
    }

    fn problem_with(&self, budget_bytes: Option<u64>, avoided: Option<Outline>) -> Result<Problem<'a>, ScheduleError> {
        Problem::new(self.problem.context.clone(), self.problem.lowered, budget_bytes, avoided)
    }
}

/// Gaps between addresses can make a mapping that fits by size too large. Then this is the room for the next try.
fn budget_to_pack(problem: &Problem<'_>, mapping: &Mapping, retreats: u32) -> Option<u64> {
    let (hierarchy, memory) = (&problem.context.chip.hierarchy, problem.context.chip.host_feed());
    if problem.lowered.arena_bytes? <= hierarchy[memory].bytes || memory == hierarchy.activation_store() {
        return None;
    }
    arena::smaller_budget(&problem.context, &problem.lowered.plan, realise(problem, mapping).buffers, retreats)
}
