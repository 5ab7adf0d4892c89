//! Gives scratch space to a product whose window is taller than its engine's, for the wide sums of each part.

use npusim_timing::CostModel;

use crate::context::Context;
use crate::error::{ScheduleError, check_total_bytes};
use crate::plan::Plan;

/// More parts than this take turns in the same maps.
const MAX_MAPS: u64 = 3;

pub(crate) fn run(context: &Context<'_>, plan: &mut Plan) -> Result<(), ScheduleError> {
    let chip = context.chip;
    let sum_bytes = chip.array.as_ref().and_then(|array| array.streams.as_ref()?.split_sum_bytes);
    let Some(sum_bytes) = sum_bytes.filter(|_| chip.compiler.tiling.is_none()) else { return Ok(()) };
    let (costs, mut total_bytes) = (CostModel::new(chip), 0.0);
    for id in 0..plan.steps.len() {
        let step = &plan.steps[id];
        let maps = match costs.window_bands(&step.works[0]) {
            _ if step.on_cpu => 0,
            // The second of two parts adds the first's sums as it goes.
            bands @ ..=2 => bands - 1,
            bands => bands.min(MAX_MAPS),
        };
        let bytes = step.works[0].outputs() as f64 * sum_bytes as f64;
        let scratch = plan.values[step.outputs[0]].scratch(bytes as u64);
        plan.steps[id].scratch = (0..maps).map(|_| plan.add_value(scratch)).collect();
        total_bytes += bytes * maps as f64;
    }
    check_total_bytes(total_bytes, "scratch bytes")
}
