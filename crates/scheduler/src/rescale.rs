//! Inserts the identity batch norms with which a fixed-point compiler brings operands to one scale.

use npusim_hw::{Kernel, Operator};
use npusim_timing::{Member, Rescale};

use crate::context::Context;
use crate::error::ScheduleError;
use crate::plan::{Plan, Reader, Step, StepId, ValueId};

pub(crate) fn run(context: &Context<'_>, plan: &mut Plan) -> Result<(), ScheduleError> {
    let Some(policy) = &context.chip.compiler.rescale else { return Ok(()) };
    let uses = plan.uses();
    let steps = std::mem::take(&mut plan.steps);
    let mut pass = Pass { policy, counts: vec![0; steps.len()], steps, inserted: Vec::new() };
    for producer in 0..pass.steps.len() {
        for position in 0..pass.steps[producer].outputs.len() {
            let value = pass.steps[producer].outputs[position];
            pass.rescale_value(plan, producer, value, uses.readers(value));
        }
    }
    let mut inserted = pass.inserted.into_iter().peekable();
    for (id, step) in pass.steps.into_iter().enumerate() {
        plan.steps.push(step);
        plan.steps.extend(std::iter::from_fn(|| inserted.next_if(|(after, _)| *after == id)).map(|(_, step)| step));
    }
    Ok(())
}

struct Pass<'a> {
    policy: &'a npusim_hw::Rescale,
    steps: Vec<Step>,
    /// For each merging step, how many rescales it owns so far.
    counts: Vec<u32>,
    /// Each new step, with the step that it follows.
    inserted: Vec<(StepId, Step)>,
}

impl Pass<'_> {
    fn merges(&self, step: StepId) -> bool {
        let step = &self.steps[step];
        step.inputs.len() == 2 && step.operator.is_some_and(|operator| self.policy.around.contains(&operator))
    }

    fn needs_rescale(&self, producer: StepId, reader: StepId, forked: bool) -> bool {
        let step = &self.steps[reader];
        // A scale or a concatenation writes a rescaled copy anyway.
        let rescales_itself = step.kernel() == Kernel::Scale || step.operator == Some(Operator::Concat);
        let on_array = !step.on_cpu && !self.steps[producer].on_cpu;
        let plain_branch = forked && self.policy.forks && !step.kernel().is_product();
        on_array && !rescales_itself && (self.merges(producer) || self.merges(reader) || plain_branch)
    }

    fn rescale_value(&mut self, plan: &mut Plan, producer: StepId, value: ValueId, readers: &[Reader]) {
        let forked = readers.len() > 1 || plan.values[value].is_output;
        let needy = readers.iter().filter(|reader| self.needs_rescale(producer, reader.step, forked)).count();
        // Last reader first, so that the copy needed soonest is the one made last.
        for (position, reader) in readers.iter().enumerate().rev() {
            if !self.needs_rescale(producer, reader.step, forked) {
                continue;
            }
            let branch = forked && !(self.merges(producer) && needy == 1);
            let owner = if branch || self.merges(producer) { producer } else { reader.step };
            let index = if branch { position as u32 } else { self.counts[owner] };
            self.counts[owner] += u32::from(!branch);
            let folded = owner != producer && index == 0 && self.steps[producer].operator == Some(Operator::Conv);
            let (owner, serves) = (self.steps[owner].node(), self.steps[reader.step].node());
            let member = Member::Rescale(Rescale { owner, branch, index, serves, folded });
            if folded {
                self.steps[producer].members.push(member);
            } else {
                let step = plan.copy_step(value, Kernel::Scale, Some(Operator::BatchNormalization), member);
                self.steps[reader.step].inputs[reader.operand].value = step.outputs[0];
                self.inserted.push((producer, step));
            }
        }
    }
}
