//! Merges steps into their neighbours: folding, which makes a step vanish, and fusion, which adds a stage.

use npusim_hw::{FuseRule, Kernel, Operator};
use npusim_ir::Op;
use npusim_timing::{Member, precision_of};

use crate::context::Context;
use crate::error::ScheduleError;
use crate::plan::{Operand, Part, Plan, Step, ValueId};

/// Folds batch norms into the weights before them, and zero padding into the window after it.
pub(crate) fn fold(context: &Context<'_>, plan: &mut Plan) -> Result<(), ScheduleError> {
    let policy = &context.chip.compiler;
    let among = |step: &Step, operators: &[Operator]| step.operator.is_some_and(|name| operators.contains(&name));
    merge_steps(context, plan, |first, _, second, _| {
        if second.operator == Some(Operator::BatchNormalization) && among(first, &policy.fold_batch_norm_into) {
            first.members.push(Member::Folded(second.node()));
            first.outputs = std::mem::take(&mut second.outputs);
            Some(())
        } else if pads_map_with_zeros(context, first) && among(second, &policy.fold_pad_into) {
            second.members.insert(0, Member::Folded(first.node()));
            second.inputs = std::mem::take(&mut first.inputs);
            std::mem::swap(first, second);
            Some(())
        } else {
            None
        }
    });
    Ok(())
}

fn pads_map_with_zeros(context: &Context<'_>, step: &Step) -> bool {
    matches!(&context.graph.node(step.node()).op, Op::Pad { pads, zeros: true } if pads.starts_with(&[[0, 0]; 2]))
}

/// Fuses runs of steps by the profile's rules.
pub(crate) fn run(context: &Context<'_>, plan: &mut Plan) -> Result<(), ScheduleError> {
    let rules: Vec<&FuseRule> = context.chip.compiler.fuse.values().collect();
    merge_steps(context, plan, |head, open_stage: usize, tail, link| {
        let stage = rules.iter().find_map(|rule| stage_for(rule, head, open_stage, tail))?;
        head.members.append(&mut tail.members);
        head.works.append(&mut tail.works);
        for operand in tail.inputs.drain(..).filter(|operand| operand.value != link) {
            let part = if operand.part == Part::Broadcast { Part::Broadcast } else { Part::Result };
            head.inputs.push(Operand { part, ..operand });
        }
        head.outputs = std::mem::take(&mut tail.outputs);
        Some(stage + 1)
    });
    Ok(())
}

/// The stage of `rule`, from `open_stage` on, in which `tail` can follow `head`.
fn stage_for(rule: &FuseRule, head: &Step, open_stage: usize, tail: &Step) -> Option<usize> {
    let (work, operator) = (&tail.works[0], tail.operator?);
    let dtype = head.works[0].dtype;
    let type_suits =
        work.dtype == dtype && rule.dtypes.as_ref().is_none_or(|types| types.contains(&precision_of(dtype)));
    let window_suits = work.kernel != Kernel::Pool
        || rule
            .max_pool_window
            .is_none_or(|most| work.window == work.stride && work.window.iter().all(|&side| side <= most));
    if !(rule.head.contains(&head.operator?) && type_suits && window_suits) || work.kernel.is_product() {
        return None;
    }
    (open_stage..rule.then.len()).find(|&stage| rule.then[stage].contains(&operator))
}

/// Offers each step, with the one that makes an input for it alone, to `merge`.
///
/// To accept, `merge` leaves the merged step in its first argument and returns a state, which it is given back with
/// that step next time. The merged step takes the later place, where all its inputs are ready.
fn merge_steps<S: Copy + Default>(
    context: &Context<'_>,
    plan: &mut Plan,
    mut merge: impl FnMut(&mut Step, S, &mut Step, ValueId) -> Option<S>,
) {
    let uses = plan.uses();
    let mut states = vec![Some(S::default()); plan.steps.len()];
    for later in 0..plan.steps.len() {
        let (before, rest) = plan.steps.split_at_mut(later);
        let second = &mut rest[0];
        // The input made last is the one most likely to be still in the engine.
        let links = second.inputs.iter().filter(|operand| operand.part != Part::Broadcast);
        let made =
            links.filter_map(|operand| Some((uses.private_producer(&plan.values, operand.value)?, operand.value)));
        let Some((earlier, link)) = made.max() else { continue };
        let first = &mut before[earlier];
        if first.on_host
            || second.on_host
            || first.outputs.len() != 1
            || !context.same_partition(first.node(), second.node())
        {
            continue;
        }
        if let Some(state) = states[earlier].and_then(|state| merge(first, state, second, link)) {
            std::mem::swap(first, second);
            (states[earlier], states[later]) = (None, Some(state));
        }
    }
    let mut states = states.into_iter();
    plan.steps.retain(|_| states.next().flatten().is_some());
}
