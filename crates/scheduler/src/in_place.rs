//! Finds the joins and splits that copy nothing, because engines read and write parts of a value in place.

use npusim_hw::{Kernel, Operator};
use npusim_ir::Op;
use npusim_timing::Member;

use crate::context::Context;
use crate::plan::{Plan, Step};

/// A part that is also needed elsewhere, or already lies within another value, is still copied into a join.
pub(crate) fn run(context: &Context<'_>, plan: &mut Plan) {
    if context.chip.compiler.in_place.is_empty() {
        return;
    }
    plan.steps.iter_mut().for_each(|step| step.in_place = only_moves(context, step));
    let uses = plan.uses();
    let can_write_there = |step: &Step| !step.on_cpu && (!step.in_place || joins(step));
    let is_written_there =
        |value| uses.private_producer(&plan.values, value).is_some_and(|id| can_write_there(&plan.steps[id]));
    let is_written_there: Vec<bool> = (0..plan.values.len()).map(is_written_there).collect();
    for mut step in std::mem::take(&mut plan.steps) {
        let (is_join, serves) = (step.in_place && joins(&step), step.node());
        let parts = (0..).zip(&mut step.inputs).filter(|(_, part)| is_join && !is_written_there[part.value]);
        for (index, part) in parts {
            let copy = plan.copy_step(part.value, Kernel::Copy, None, Member::Copy { index, serves });
            part.value = copy.outputs[0];
            plan.steps.push(copy);
        }
        plan.steps.push(step);
    }
}

/// Whether its result is the whole, and its inputs the parts.
fn joins(step: &Step) -> bool {
    matches!(step.operator, Some(Operator::Concat | Operator::Pad))
}

fn only_moves(context: &Context<'_>, step: &Step) -> bool {
    let &[Member::Node(id)] = &step.members[..] else { return false };
    let node = context.graph.node(id);
    let has_gaps = matches!(&node.op, Op::Slice(slices) if slices.iter().any(|slice| slice.step != 1));
    let is_listed = step.operator.is_some_and(|operator| context.chip.compiler.in_place.contains(&operator));
    is_listed && !step.on_cpu && !has_gaps && step.inputs.len() == node.inputs.len()
}
