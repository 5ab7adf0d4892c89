//! The fastest way that any engine has for a step, or the one that a pin names.

use npusim_timing::{CostModel, Way};

use crate::context::Context;
use crate::error::ScheduleError;
use crate::plan::Step;

pub(super) fn choose(context: &Context<'_>, costs: &CostModel<'_>, step: &Step) -> Result<Way, ScheduleError> {
    if step.on_cpu {
        return Ok(Way::CPU);
    }
    let head = &step.works[0];
    let Some(named) = context.pins.of_command(&step.members)? else {
        return Ok(costs.fastest(head, |_| true).expect("validation ensures an engine for every kernel class"));
    };
    let is_pinned = |way| {
        let (engine, mode) = costs.names(way);
        named.pin.engine.as_deref().is_none_or(|name| name == engine)
            && named.pin.mode.as_deref().is_none_or(|name| name == mode)
    };
    costs.fastest(head, is_pinned).ok_or_else(|| {
        let mut choices = Vec::new();
        costs.for_each_way(head, |way, _| choices.push(costs.names(way)));
        let mut choices: Vec<String> = choices.iter().map(|(engine, mode)| format!("{mode} on {engine}")).collect();
        choices.sort_unstable();
        choices.dedup();
        let cause = format!("'{}' is {} {} work, which that does not take", named.pin.node, head.dtype, head.kernel);
        named.refuse(cause, format!("it can run as {}, or on the host", choices.join(", ")))
    })
}
