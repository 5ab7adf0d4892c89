//! The room that a step needs beside its input: scratch space, and a head start for its output.

use npusim_hw::{Arena, Kernel};
use npusim_ir::Op;
use npusim_timing::{Work, precision_of};

use crate::context::Context;
use crate::plan::{Plan, Step};

pub(super) fn scratch_bytes(policy: &Arena, step: &Step) -> f64 {
    let head = &step.works[0];
    let table = policy.scratch.get(&precision_of(head.dtype));
    let own = table.and_then(|table| head.kernel.find_in(table)).map_or(0.0, |scratch| {
        let (depth, channels) = (head.depth() as f64, head.out_channels as f64);
        let weights = scratch.per_weight as f64 * depth * channels;
        let weights = scratch.max_weight_bytes.map_or(weights, |most| weights.min(most as f64));
        scratch.per_depth as f64 * depth + scratch.per_channel as f64 * channels + weights
    });
    let waiting_positions = |stage: &Work| match stage.kernel {
        Kernel::Pool if head.rows == 1 => stage.window[1].min(head.cols),
        Kernel::Pool => stage.window[0].min(head.rows) * head.cols,
        Kernel::Reduce => head.positions(),
        _ => 0,
    };
    let waiting: u64 = step.works[1..].iter().map(waiting_positions).sum();
    own + waiting as f64 * head.out_channels as f64 * head.dtype.bits() / 8.0
}

/// How far below a spent input the output must begin, if it is to run on into it. `None` if it must stay clear.
pub(super) fn lead_bytes(context: &Context<'_>, plan: &Plan, step: &Step) -> Option<u64> {
    let output_bytes = plan.values[step.outputs[0]].bytes;
    let mut input_bytes = step.inputs.iter().map(|operand| plan.values[operand.value].bytes);
    match (&context.graph.node(step.node()).op, step.kernel()) {
        (Op::Conv(_) | Op::Pool { .. }, _) => sliding_lead(context, plan, step),
        (Op::Pad { .. }, _) => Some(output_bytes.saturating_sub(input_bytes.next()?)),
        (Op::Unary(_) | Op::Binary(_) | Op::BatchNorm | Op::Softmax { .. }, _) => step.keeps_size().then_some(0),
        (_, Kernel::Convert) => (input_bytes.next()? == output_bytes).then_some(0),
        _ => None,
    }
}

/// Row `r` of the output may end where the first input row that it needs begins.
fn sliding_lead(context: &Context<'_>, plan: &Plan, step: &Step) -> Option<u64> {
    let node = context.graph.node(step.node());
    let (window, shape) = (node.op.window()?, context.graph.shape(node.inputs[0]));
    let [input] = step.inputs[..] else { return None };
    if shape[0] > 1 || step.works.iter().any(|work| work.kernel == Kernel::Reduce) {
        return None;
    }
    // A sequence lies along the width.
    let axis = usize::from(shape[2] == 1);
    let last = step.works.iter().rfind(|work| work.kernel == Kernel::Pool).unwrap_or(&step.works[0]);
    let out_rows = [last.rows, last.cols][axis];
    let stride = step.works.iter().fold(1, |stride: u64, work| stride.saturating_mul(work.stride[axis]));
    let (input_bytes, output_bytes) = (plan.values[input.value].bytes, plan.values[step.outputs[0]].bytes);
    // A folded pad has left the input smaller than the map that the window slides on.
    let in_rows = if axis == 0 && step.members[0].serves() != step.node() {
        plan.values[input.value].map[0]
    } else {
        shape[2 + axis]
    };
    let pad = window.pads(axis, shape[2 + axis])[0] + (shape[2 + axis].saturating_sub(in_rows)) / 2;
    let lead_at = |row: u64| {
        let spent_rows = row.saturating_mul(stride).saturating_sub(pad).min(in_rows);
        ((row + 1) * (output_bytes / out_rows)).saturating_sub(spent_rows * (input_bytes / in_rows))
    };
    // The lead is linear in the row on either side of where the padding ends.
    [pad / stride, pad / stride + 1, out_rows].into_iter().map(|row| lead_at(row.min(out_rows - 1))).max()
}
