//! Holds a result to the invariants. It calls no scheduler code, and trusts none of the scheduler's bookkeeping.
//!
//! From the graph alone, `region` works out what each tile of each command needs. `replay` then follows the program's
//! transfers and buffers, and proves that this is where the engine reads it. Loops are measured, never unrolled.

macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {{
        let holds: bool = $condition;
        if !holds {
            return Err(format!($($message)+));
        }
    }};
}

mod coverage;
mod memory;
mod region;
mod replay;
mod symbols;
mod times;

use npusim_hw::Profile;
use npusim_ir::Graph;
use npusim_sim::Outcome;
use npusim_timing::Program;

type Checked = Result<(), String>;

pub fn check(graph: &Graph, profile: &Profile, outcome: &Outcome) -> Checked {
    check_frame(graph, profile, outcome)?;
    times::check_throughput(profile, outcome)
}

fn check_frame(graph: &Graph, profile: &Profile, outcome: &Outcome) -> Checked {
    if let Some(item) = &outcome.one_by_one {
        check_frame(&item.graph, profile, &item.outcome)?;
        return times::check_repeats(graph, profile, outcome, &item.outcome);
    }
    check_program(graph, profile, &outcome.program)?;
    times::check(graph, profile, outcome)?;
    outcome.generation.iter().try_for_each(|step| check(&step.graph, profile, &step.outcome))
}

pub fn check_program(graph: &Graph, profile: &Profile, program: &Program) -> Checked {
    let chip = profile.chip();
    coverage::check(graph, profile, program)?;
    let symbols = symbols::Symbols::of(graph, program)?;
    replay::check(graph, chip, program, &symbols)?;
    memory::check(graph, chip, program, &symbols)
}

/// `a <= b`, but for rounding.
fn at_most(a: f64, b: f64) -> bool {
    a <= b + 1e-9 * b.abs().max(1.0)
}
