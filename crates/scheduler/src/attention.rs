//! What attention adds to a plan: a cache that outlasts the program, and room for the scores where they are whole.

use npusim_timing::Work;

use crate::context::Context;
use crate::error::{ScheduleError, check_total_bytes};
use crate::plan::{Plan, Value, ValueId};

/// `values` has the value of each tensor. Whatever makes new keys and values writes them straight into the cache.
pub(crate) fn mark_cache(context: &Context<'_>, plan: &mut Plan, values: &[Option<ValueId>]) {
    for (tensor, attention) in context.graph.cache() {
        let Some(value) = values[tensor.index()].map(|value| &mut plan.values[value]) else { continue };
        value.dtype = context.types.of_cache(tensor);
        // Most of a prompt that is longer than the window is not needed again.
        let tokens = context.graph.shape(tensor)[1];
        value.is_cache = attention.cached(tokens) == tokens;
        value.is_output |= value.is_cache;
    }
}

/// The ends of prompts that are longer than their windows have room throughout, as one value that no step touches.
pub(crate) fn reserve_windows(context: &Context<'_>, plan: &mut Plan) {
    let kept_bytes = context.graph.cache().into_iter().filter_map(|(tensor, attention)| {
        let shape = context.graph.shape(tensor);
        let tokens = Some(attention.cached(shape[1])).filter(|&kept| kept < shape[1])?;
        Some(context.types.of_cache(tensor).bytes_of(shape.elements() / shape[1] * tokens))
    });
    if let Some(bytes) = kept_bytes.reduce(u64::saturating_add) {
        plan.add_value(Value { is_input: true, is_output: true, is_cache: true, ..plan.values[0].scratch(bytes) });
    }
}

/// Attention that is not fused has all its scores twice: before the softmax, and after it.
pub(crate) fn add_scores(context: &Context<'_>, plan: &mut Plan) -> Result<(), ScheduleError> {
    let mut total_bytes = 0.0;
    for id in (0..plan.steps.len()).filter(|_| !context.chip.compiler.attention.fused) {
        let step = &plan.steps[id];
        if step.works[0].scores.is_some() && !step.on_cpu {
            let bytes = score_bytes(&step.works[0]);
            let scores = plan.values[step.outputs[0]].scratch(bytes as u64);
            plan.steps[id].scratch = vec![plan.add_value(scores), plan.add_value(scores)];
            total_bytes += 2.0 * bytes;
        }
    }
    check_total_bytes(total_bytes, "bytes of scores")
}

/// Of all the scores of an attention, or of a tile of it.
pub(crate) fn score_bytes(work: &Work) -> f64 {
    (work.rows as f64 * work.groups as f64 * work.in_channels as f64 * work.dtype.bits() / 8.0).ceil()
}
