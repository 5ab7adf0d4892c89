//! Each operator as a loop nest.

use std::num::NonZeroU64;

use npusim_hw::Kernel;
use npusim_ir::{Attention, AttentionSizes, Binary, Conv, DType, Graph, Node, Op, Shape, Unary, Window};
use npusim_timing::{Scores, Work};

/// A tensor as `[rows, columns, channels]`. A batch adds rows; with under four axes it is a list of vectors.
pub(crate) fn map_of(shape: &Shape) -> [u64; 3] {
    match shape[..] {
        [] => [1, 1, 1],
        [_, channels, _, .., cols] => [shape.elements() / channels / cols, cols, channels],
        [.., channels] => [shape.elements() / channels, 1, channels],
    }
}

pub(crate) fn work_of(graph: &Graph, node: &Node, dtype: DType) -> Work {
    let output = graph.shape(node.outputs[0]);
    let input = node.inputs.first().map_or(output, |&id| graph.shape(id));
    let over = |kernel, shape| Work::per_element(kernel, dtype, map_of(shape));
    let product = |kernel, rows, in_channels, out_channels| Work {
        in_channels,
        ..Work::per_element(kernel, dtype, [rows, 1, out_channels])
    };
    match &node.op {
        Op::Conv(conv) => convolution(conv, input[1], sliding(&conv.window, input, over(Kernel::Conv, output))),
        // The loops run over the input. An array that computes every stride position pays for the inserted zeros.
        Op::ConvTranspose { conv, .. } => {
            convolution(conv, input[1], sliding(&conv.window, input, over(Kernel::Conv, input)))
        }
        Op::Dense { out_features, .. } | Op::Experts { out_features, .. } => {
            let groups = if matches!(node.op, Op::Experts { .. }) { input[0] } else { 1 };
            let rows = output.elements() / (groups * out_features);
            let kernel = if rows == 1 { Kernel::Dense } else { Kernel::Pointwise };
            Work { groups, ..product(kernel, rows, input[input.len() - 1], groups * out_features) }
        }
        Op::Attention(_) => {
            let (Attention { heads, kv_heads, .. }, sizes) = graph.attention(node).expect("it is attention");
            let AttentionSizes { batch, tokens, past_tokens, key_width, value_width, pairs } = sizes;
            let scores = NonZeroU64::new(tokens).map(|tokens| Scores { key_width, tokens, pairs });
            // Heads that share their keys are one tall product.
            let (groups, rows) = (batch * kv_heads, heads / kv_heads * tokens);
            Work { groups, scores, ..product(Kernel::Matmul, rows, past_tokens + tokens, groups * value_width) }
        }
        Op::Route { .. } => over(Kernel::Copy, output),
        Op::MatMul => {
            let (depth, width) = (input[input.len() - 1], output[output.len() - 1]);
            // Products that share their right side are one tall product.
            let groups = graph.shape(node.inputs[1]).elements() / (depth * width);
            Work { groups, ..product(Kernel::Matmul, output.elements() / (width * groups), depth, width * groups) }
        }
        Op::Recurrent { hidden, .. } => {
            let depth = input[2] + hidden;
            product(Kernel::Recurrent, input[0] * input[1], depth, graph.node_weights(node) / depth)
        }
        Op::Pool { window, .. } => sliding(window, input, over(Kernel::Pool, output)),
        Op::GlobalPool(_) | Op::Reduce { .. } | Op::Combine => over(Kernel::Reduce, input),
        Op::Split { .. } => over(Kernel::Copy, input),
        Op::Unary(function) => over(unary_kernel(*function), output),
        Op::Binary(Binary::Div | Binary::Pow | Binary::Mod) if !graph.tensor(node.inputs[1]).is_constant() => {
            over(Kernel::Lookup, output)
        }
        Op::Binary(_) if node.inputs.iter().any(|&id| graph.tensor(id).is_constant()) => over(Kernel::Scale, output),
        Op::Binary(_) | Op::Select => over(Kernel::Elementwise, output),
        Op::BatchNorm => over(Kernel::Scale, output),
        Op::Norm { .. } => over(Kernel::Norm, output),
        Op::Softmax { .. } => over(Kernel::Softmax, output),
        Op::Concat { .. } | Op::Slice(_) | Op::Pad { .. } | Op::Gather { .. } | Op::Tile(_) | Op::Reshape(_) => {
            over(Kernel::Copy, output)
        }
        Op::Transpose(_) => over(Kernel::Transpose, output),
        Op::DepthToSpace { .. } | Op::SpaceToDepth { .. } => over(Kernel::Shuffle, output),
        Op::Resize { .. } => over(Kernel::Resize, output),
        Op::Convert(_) => over(Kernel::Convert, output),
        Op::Opaque { steps: Some(steps), .. } if *steps > output.elements() => {
            Work::per_element(Kernel::Unknown, dtype, [*steps, 1, 1])
        }
        Op::Opaque { .. } => over(Kernel::Unknown, output),
    }
}

fn convolution(conv: &Conv, channels: u64, positions: Work) -> Work {
    let in_channels = channels / conv.groups;
    let kernel = if in_channels == 1 && conv.groups > 1 {
        Kernel::Depthwise
    } else if conv.window.area() == 1 {
        Kernel::Pointwise
    } else {
        Kernel::Conv
    };
    Work { kernel, in_channels, out_channels: conv.out_channels, groups: conv.groups, ..positions }
}

fn sliding(window: &Window, input: &Shape, positions: Work) -> Work {
    let ([rows, cols, _], dilation) = (map_of(input), window.dilation.map(|step| step as u32));
    Work { window: window.kernel, stride: window.stride, dilation, input: [rows, cols], ..positions }
}

fn unary_kernel(function: Unary) -> Kernel {
    use Unary::{Abs, Clip, HardSigmoid, LeakyRelu, Neg, Not, PRelu, Relu, Relu6, Round, Sign};
    match function {
        Relu | Relu6 | Clip | LeakyRelu | PRelu | HardSigmoid | Neg | Abs | Sign | Round | Not => Kernel::Activation,
        Unary::RotaryEmbedding => Kernel::Scale,
        _ => Kernel::Lookup,
    }
}
