//! The least room in which a graph runs, on a chip whose activations cannot leave the engine's memory.

use crate::map::assemble::{Detail, Parts, assemble};
use crate::map::choice::{Choice, Homes};
use crate::map::lines::{Lines, chain_starts};
use crate::map::problem::Problem;

pub(crate) fn least_room(problem: &Problem<'_>) -> u64 {
    let memory = problem.context.chip.hierarchy.activation_store().index();
    let (mut ladder, mut parts) = (Vec::new(), Parts::default());
    // For each boundary, the least that any way to reach it needs at its fullest.
    let mut least = vec![0.0];
    for last in 0..problem.residency.steps_with_choices {
        let peaks = chain_starts(problem, last).map(|first| {
            let tiling = Lines::new(problem, first, last, &mut ladder).leanest();
            let choice = Choice { first, last, tiling, homes: Homes::default() };
            let room = assemble(problem, &choice, Detail::Room, &mut parts).room + problem.residency.settled[first];
            f64::max(least[first], room.bytes[memory])
        });
        let peak = peaks.fold(f64::INFINITY, f64::min);
        least.push(peak);
    }
    least[least.len() - 1].ceil() as u64
}
