//! Decides where a node runs. Each rule is the profile's own statement of a limit, and gives the user's reason.

use npusim_hw::{Interpolation, Limits, Operator};
use npusim_ir::{Binary, Node, NodeId, Op, ResizeMode, TensorId, Unary};
use npusim_timing::precision_of;

use crate::context::Context;
use crate::loops::map_of;

pub(crate) enum Place {
    /// On the array, or on the CPU of a chip that has no array.
    Main,
    /// There as `x * f(x)`, with this `f`.
    Gated(Operator),
    Host(String),
}

pub(crate) fn place(context: &Context<'_>, id: NodeId, operator: Option<Operator>) -> Place {
    if context.pins.of_node(id).is_some_and(|pin| pin.is_to_host()) {
        return Place::Host("the profile pins it there".into());
    }
    // No file can give the array arithmetic in a type that the user asked for and it lacks.
    let has_type =
        || context.chip.array.iter().any(|array| array.dtypes.contains_key(&precision_of(context.types.main)));
    match context.placement.filter(|_| has_type()).map(|placement| placement.nodes[id.index()]) {
        Some(Some(_)) => Place::Main,
        Some(None) => Place::Host("the vendor's compiler left it on the CPU".into()),
        None => place_by_support(context, context.graph.node(id), operator),
    }
}

fn place_by_support(context: &Context<'_>, node: &Node, operator: Option<Operator>) -> Place {
    let Some(operator) = operator else {
        return Place::Host(match node.op.is_uncounted() {
            true => format!("npusim does not know {}; timed as one pass over its output", node.op.name()),
            false => format!("the accelerator has no {}", node.op.name()),
        });
    };
    let Some(array) = &context.chip.array else {
        return gate_of(operator)
            .filter(|_| context.chip.compiler.gated.contains(&operator))
            .map_or(Place::Main, Place::Gated);
    };
    let rules = &context.chip.operators;
    let dtype = context.types.of_node(node);
    if !array.dtypes.contains_key(&precision_of(dtype)) {
        return Place::Host(format!("the accelerator has no {dtype} arithmetic"));
    }
    let rank = node.inputs.iter().chain(&node.outputs).map(|&id| context.graph.shape(id).len() as u64).max();
    if let Some((rank, most)) = rank.zip(rules.max_rank).filter(|(rank, most)| rank > most) {
        return Place::Host(format!("{rank} axes; the accelerator takes at most {most}"));
    }
    if !rules.supports(operator) {
        if rules.supports(Operator::BatchNormalization) && scales_channels(context, node) {
            return Place::Main;
        }
        return match gate_of(operator).filter(|&gate| rules.supports(gate) && rules.supports(Operator::Mul)) {
            Some(gate) => Place::Gated(gate),
            None => Place::Host(format!("the accelerator has no {operator}")),
        };
    }
    rules.limits.get(&operator).and_then(|limits| broken_limit(context, node, limits)).map_or(Place::Main, Place::Host)
}

/// Whether a node multiplies or divides by one stored number, or one for each channel, as a batch norm can.
fn scales_channels(context: &Context<'_>, node: &Node) -> bool {
    let graph = context.graph;
    let channels = map_of(graph.shape(node.outputs[0]))[2];
    let is_factor =
        |&id: &TensorId| graph.tensor(id).is_constant() && [1, channels].contains(&graph.shape(id).elements());
    match node.op {
        Op::Binary(Binary::Mul) => node.inputs.iter().any(is_factor),
        Op::Binary(Binary::Div) => is_factor(&node.inputs[1]),
        _ => false,
    }
}

fn gate_of(operator: Operator) -> Option<Operator> {
    match operator {
        Operator::Silu => Some(Operator::Sigmoid),
        Operator::HardSwish => Some(Operator::HardSigmoid),
        Operator::Gelu => Some(Operator::Erf),
        _ => None,
    }
}

fn broken_limit(context: &Context<'_>, node: &Node, limits: &Limits) -> Option<String> {
    let pair = |what: &str, [height, width]: [u64; 2], most: Option<[u64; 2]>| {
        let [most_height, most_width] = most.filter(|most| height > most[0] || width > most[1])?;
        Some(format!("{what} {height}x{width}; the accelerator takes at most {most_height}x{most_width}"))
    };
    let single = |what: &str, size: u64, most: Option<u64>| {
        most.filter(|&most| size > most).map(|most| format!("{size} {what}; the accelerator takes at most {most}"))
    };
    let dtype = context.types.of_node(node);
    if limits.dtypes.as_ref().is_some_and(|dtypes| !dtypes.contains(&precision_of(dtype))) {
        return Some(format!("the accelerator has no {} in {dtype}", node.op.name()));
    }
    let positions = context.graph.shape(node.inputs[0]).iter().skip(2).product();
    let by_operator = match &node.op {
        Op::Unary(Unary::Clip) if limits.zero_only => Some("the accelerator clips only from a minimum of 0".into()),
        Op::Pad { zeros: false, .. } if limits.zero_only => Some("the accelerator pads only with zeros".into()),
        Op::Pad { pads, .. } => {
            single("rows or columns of padding", *pads.as_flattened().iter().max()?, limits.max_pad)
        }
        Op::Resize { mode, .. } => {
            let wanted = match mode {
                ResizeMode::Nearest => Interpolation::Nearest,
                ResizeMode::Linear => Interpolation::Linear,
                ResizeMode::Cubic => Interpolation::Cubic,
            };
            let lacking = limits.interpolations.as_ref().is_some_and(|kinds| !kinds.contains(&wanted));
            lacking.then(|| format!("the accelerator has no {mode} resize"))
        }
        op => op.window().and_then(|window| {
            pair("window", window.kernel, limits.max_window)
                .or_else(|| pair("stride", window.stride, limits.max_stride))
        }),
    };
    let channels = map_of(context.graph.shape(node.inputs[0]))[2];
    let uneven = limits.max_channel_factor.filter(|&most| has_prime_factor_above(channels, most));
    let uneven =
        uneven.map(|most| format!("{channels} input channels do not split into equal parts of at most {most}"));
    by_operator.or_else(|| single("input positions", positions, limits.max_positions)).or(uneven)
}

fn has_prime_factor_above(mut count: u64, most: u64) -> bool {
    let mut factor = 2;
    while factor <= most && factor * factor <= count {
        if count.is_multiple_of(factor) { count /= factor } else { factor += 1 }
    }
    count > most
}
