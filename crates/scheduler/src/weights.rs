//! Sizes each step's weights as the chip stores them.

use npusim_hw::{Compression, Kernel, KernelFormat};
use npusim_ir::{DType, Node, Op, bits_with_zeros};
use npusim_timing::{Member, Work};

use crate::context::Context;
use crate::error::{ScheduleError, check_total_bytes};
use crate::plan::{Plan, Step};

/// Fixed-point biases are as wide as the accumulator.
const INTEGER_BIAS: DType = DType::Int32;

pub(crate) fn run(context: &Context<'_>, plan: &mut Plan) -> Result<(), ScheduleError> {
    let graph = context.graph;
    let mut total = 0.0;
    for step in &mut plan.steps {
        let format = step.kernel().find_in(&context.chip.kernels).filter(|_| !step.on_cpu);
        let own_bytes = own_bytes(context, step, format);
        let head = &mut step.works[0];
        if has_weights(head) {
            let scale_bytes = format.map_or(0.0, |format| format.channel_bytes as f64 * head.out_channels as f64);
            let weights = head.depth() as f64 * head.out_channels as f64;
            head.stored_weight_bits = ((own_bytes - scale_bytes) * 8.0 / weights) as f32;
        }
        let head = graph.node(step.node());
        let idle_share = graph.node_idle_weights(head) as f64 / graph.node_weights(head).max(1) as f64;
        let (mut stored, mut fetched) = ((own_bytes * (1.0 + idle_share)).round(), own_bytes);
        for node in nodes(context, step) {
            let constants = node.inputs.iter().filter(|&&id| graph.tensor(id).is_constant());
            let bytes: u64 = constants.map(|&id| context.types.bytes_of(graph, id)).sum();
            let result_bytes = context.types.bytes_of(graph, node.outputs[0]);
            stored += bytes as f64;
            fetched += if matches!(node.op, Op::Gather { .. }) { bytes.min(result_bytes) } else { bytes } as f64;
        }
        let stored = if head.sample.is_shared { 0.0 } else { stored };
        (step.stored_weight_bytes, step.weight_bytes) = (stored as u64, fetched as u64);
        total += stored.max(fetched);
    }
    check_total_bytes(total, "weight bytes")
}

fn has_weights(work: &Work) -> bool {
    work.kernel.is_product() && work.kernel != Kernel::Matmul
}

fn own_bytes(context: &Context<'_>, step: &Step, format: Option<&KernelFormat>) -> f64 {
    let head = &step.works[0];
    let code = context.chip.compression.as_ref().filter(|_| !step.on_cpu && has_weights(head));
    let Some(code) = code else {
        return format.map_or_else(|| plain_bytes(context, step) as f64, |format| formatted_bytes(format, head));
    };
    let node = context.graph.node(step.node());
    let weights = context.graph.node_weights(node);
    let (stored, other_bytes) = match format {
        Some(format) => {
            let channels = head.out_channels.next_multiple_of(format.pad_out_channels) as f64;
            (padded_depth(format, head) * channels, format.channel_bytes as f64 * head.out_channels as f64)
        }
        None => (weights as f64, (plain_bytes(context, step) - head.weight_dtype.bytes_of(weights)) as f64),
    };
    let bits = bits_with_zeros(weight_bits(code, node, head), (1.0 - weights as f64 / stored).max(0.0));
    let expansion = format.map_or(1.0, |format| format.weight_expansion);
    ((stored * bits + weights as f64 * code.extra_bits) * expansion / 8.0).ceil()
        + other_bytes
        + code.header_bytes as f64
}

/// A sample is of 8-bit weights, so it says nothing of them in another type.
fn weight_bits(code: &Compression, node: &Node, work: &Work) -> f64 {
    let bytes = work.weight_dtype.bits() / 8.0;
    let by_default = || bits_with_zeros(code.default_bits * bytes, f64::from(work.sparsity_pct) / 100.0);
    node.sample.bits.filter(|_| bytes == 1.0).unwrap_or_else(by_default)
}

/// The weights that are stored for one output channel.
fn padded_depth(format: &KernelFormat, work: &Work) -> f64 {
    let in_channels = work.in_channels.next_multiple_of(format.pad_in_channels);
    in_channels as f64 * work.window_area().next_multiple_of(format.pad_window) as f64
}

/// The nodes that a step computes, without those folded away.
fn nodes<'a>(context: &'a Context<'_>, step: &'a Step) -> impl Iterator<Item = &'a Node> {
    step.members.iter().filter_map(|member| match member {
        Member::Node(id) => Some(context.graph.node(*id)),
        _ => None,
    })
}

/// One block for each output channel, which also holds the parameters of the fused stages.
fn formatted_bytes(format: &KernelFormat, work: &Work) -> f64 {
    let depth = if has_weights(work) { padded_depth(format, work) } else { 0.0 };
    let weights = depth * work.weight_dtype.bits() / 8.0 * format.weight_expansion;
    let align = format.align_bytes as f64;
    // Rounding first lets a profile write 10/9 as 1.1111.
    let block = ((weights.round() + format.channel_bytes as f64) / align).ceil() * align;
    block * work.out_channels.next_multiple_of(format.pad_out_channels) as f64
}

fn plain_bytes(context: &Context<'_>, step: &Step) -> u64 {
    let graph = context.graph;
    let folds_norm = step.members.iter().any(|member| match member {
        Member::Folded(id) => graph.node(*id).op == Op::BatchNorm,
        _ => false,
    });
    let bytes = |node: &Node| {
        let dtype = context.types.of_node(node);
        let is_head = std::ptr::eq(node, graph.node(step.node()));
        // A folded batch norm leaves a bias behind, even where the layer had none.
        let biases = if folds_norm && is_head { step.works[0].out_channels } else { graph.node_biases(node) };
        let bias_dtype = if dtype.is_float() { dtype } else { INTEGER_BIAS };
        context.types.of_weights(node).bytes_of(graph.node_weights(node)) + bias_dtype.bytes_of(biases)
    };
    nodes(context, step).map(bytes).sum()
}
