//! How a whole step can be cut: the spans of its operators, followed from its result back to each of its ports.

use foldhash::HashMap;
use npusim_hw::{Axis, Kernel, TilingPolicy};
use npusim_ir::{Attention, NodeId, Op, Shape};
use npusim_timing::{AXES, DEPTH, Data, ROWS, ValueId, Work, WorkLoop};
use smallvec::SmallVec;

use super::nest::{Nest, Role};
use super::span::{Along, Span, along, four_axes};
use crate::context::Context;
use crate::plan::{Operand, Plan, Step};

/// For each axis, how a port follows it; `None` where every tile needs the same.
pub(super) type Spans = [Option<Span>; AXES];

#[derive(PartialEq)]
pub(super) struct Reach {
    /// What the operators allow, and what the compiler does of that.
    pub can_cut: [bool; AXES],
    pub may_cut: [bool; AXES],
    /// The least size along each axis, and the size whose multiples fill the engine's lanes.
    pub units: [u64; AXES],
    pub granules: [u64; AXES],
    /// By port.
    pub ports: SmallVec<[PortReach; 4]>,
    /// Whether it may work on data that no buffer holds, since tiles cannot make it as small as need be.
    pub must_stream: bool,
    /// The axes along which it can take its link tile by tile.
    pub carries: [bool; DEPTH],
}

#[derive(Clone, Copy, PartialEq)]
pub(super) struct PortReach {
    pub spans: Spans,
    /// Of all the channels of one position, which lie together.
    pub position_bytes: f64,
    /// For new keys and values, where a tile reads only those that its queries can see.
    pub mask: Option<Attention>,
}

/// What the walk from a step's result back to its head finds.
struct Walk<'a> {
    can_cut: [bool; AXES],
    must_stream: bool,
    /// For each input of each node: its spans, and its shape as that node sees it.
    readings: HashMap<(NodeId, u32), (Spans, &'a Shape)>,
}

impl Reach {
    pub fn of(context: &Context<'_>, plan: &Plan, step: &Step, nest: &Nest<'_>, policy: &TilingPolicy) -> Self {
        let (graph, grid) = (context.graph, &nest.grid);
        let result = graph.shape(plan.values[step.outputs[0]].tensor());
        let Walk { can_cut, must_stream, readings } = walk(context, step, nest, result);
        let mut inputs: HashMap<ValueId, (Spans, &Shape)> = HashMap::default();
        for operand in &step.inputs {
            let own = graph.shape(plan.values[operand.value].tensor());
            let lined_up = (if own == result { aligned(nest) } else { [None; AXES] }, own);
            let (spans, shape) = operand.read_as.and_then(|key| readings.get(&key).copied()).unwrap_or(lined_up);
            let merge = |(earlier, _): &mut (Spans, &Shape)| {
                *earlier = std::array::from_fn(|axis| earlier[axis]?.merged(spans[axis]?));
            };
            inputs.entry(operand.value).and_modify(merge).or_insert((spans, shape));
        }
        let attention = graph.attention(graph.node(step.node())).filter(|_| step.works[0].scores.is_some());
        let attention = attention.map(|(attention, _)| attention);
        let ports = nest.ports.iter().map(|port| {
            let (spans, shape) = match port.data {
                Data::Value(value) if !port.is_written() => inputs[&value],
                Data::Value(_) if port.role == Role::Scratch && attention.is_some() => {
                    (nest.grid.extents.map(|extent| Some(Span::same(extent))), result)
                }
                Data::Value(_) => (aligned(nest), result),
                _ => (weight_spans(nest), result),
            };
            let axes = four_axes(shape);
            let is_new =
                |operand: &Operand| Some(operand.value) == port.value() && matches!(operand.read_as, Some((_, 1 | 2)));
            let skips = |_: &Attention| context.chip.compiler.attention.skip_masked && step.inputs.iter().any(is_new);
            let position_bytes = port.bytes * axes[grid.channel_axis] as f64 / shape.elements() as f64;
            PortReach { spans, position_bytes, mask: attention.filter(skips) }
        });
        // A view between two steps puts the rows of one elsewhere in the other.
        let link = nest.link.map(|link| (inputs[&link], graph.shape(plan.values[link].tensor())));
        let link = link.filter(|((_, seen), made)| seen == made).map(|((spans, _), _)| spans);
        let is_product = step.kernel().is_product();
        let is_list = !is_product && grid.channel_axis != 1;
        let is_allowed = |axis| policy.cuts(grid.name(axis)) || is_list && grid.name(axis) == Axis::Channels;
        let has_large_broadcast = |(spans, shape): &(Spans, &Shape)| {
            (0..DEPTH).any(|axis| spans[axis].is_none() && four_axes(shape)[axis] > 1)
        };
        Self {
            can_cut,
            may_cut: std::array::from_fn(|axis| can_cut[axis] && is_allowed(axis)),
            units: units(nest),
            granules: granules(nest),
            ports: ports.collect(),
            must_stream: must_stream || !is_product && inputs.values().any(has_large_broadcast),
            carries: std::array::from_fn(|axis| link.is_some_and(|spans| spans[axis].is_some())),
        }
    }
}

fn walk<'a>(context: &Context<'a>, step: &Step, nest: &Nest<'_>, result: &'a Shape) -> Walk<'a> {
    let graph = context.graph;
    let sums_depth = step.kernel().is_product() && step.kernel() != Kernel::Recurrent;
    let mut walk =
        Walk { can_cut: [true, true, true, true, sums_depth], must_stream: false, readings: HashMap::default() };
    let head = step.head_place();
    // How the result of the stage at hand follows the step's own.
    let (mut spans, mut shape) = (aligned(nest), result);
    for (stage, id) in step.members.iter().enumerate().rev().filter_map(|(stage, member)| Some((stage, member.node()?)))
    {
        let node = graph.node(id);
        if graph.shape(node.outputs[0]) != shape {
            return Walk { can_cut: [false; AXES], must_stream: true, readings: HashMap::default() };
        }
        let later = spans;
        for (position, &input) in (0..).zip(&node.inputs).filter(|(_, input)| !graph.tensor(**input).is_constant()) {
            let mut own: Spans = [None; AXES];
            for axis in 0..DEPTH {
                match along(graph, node, position as usize, axis) {
                    // A stage that needs its neighbours would have the head make them again.
                    Along::Follows(span) if stage <= head || span.is_disjoint() => {
                        own[axis] = later[axis].map(|later| span.through(later))
                    }
                    Along::Shared => {}
                    Along::Follows(_) | Along::Uncut => (walk.can_cut[axis], walk.must_stream) = (false, true),
                }
            }
            own[DEPTH] = match node.op {
                // Its depth is the keys, all of which every query needs.
                Op::Attention(_) if position == 0 => None,
                _ if stage == head => Some(Span::same(nest.grid.extents[DEPTH])),
                _ => later[DEPTH],
            };
            walk.readings.insert((id, position), (own, graph.shape(input)));
            let is_operand = || step.inputs.iter().any(|operand| operand.read_as == Some((id, position)));
            if stage > 0 && !(node.inputs.len() > 1 && is_operand()) {
                (spans, shape) = (own, graph.shape(input));
            }
        }
        walk.must_stream |= matches!(node.op, Op::Opaque { .. });
    }
    (0..AXES).for_each(|axis| walk.can_cut[axis] &= nest.grid.extents[axis] > 1);
    walk
}

/// The spans of the step's result.
fn aligned(nest: &Nest<'_>) -> Spans {
    std::array::from_fn(|axis| (axis != DEPTH).then(|| Span::same(nest.grid.extents[axis])))
}

fn weight_spans(nest: &Nest<'_>) -> Spans {
    let (kernel, grid) = (nest.works[0].kernel, &nest.grid);
    let is_experts = |axis: usize| kernel != Kernel::Matmul && grid.loops[axis] == WorkLoop::Groups;
    let has_weights = kernel.is_product() && !nest.has_right_value();
    let follows = |axis| has_weights && ([grid.channel_axis, DEPTH].contains(&axis) || is_experts(axis));
    std::array::from_fn(|axis| follows(axis).then(|| Span::same(nest.grid.extents[axis])))
}

/// A grouped convolution is cut between its groups, and attention between its heads of keys.
fn units(nest: &Nest<'_>) -> [u64; AXES] {
    let (mut units, head, axis) = ([1; AXES], &nest.works[0], nest.grid.channel_axis);
    if nest.grid.loops[axis] == WorkLoop::Groups {
        units[axis] = head.out_channels / head.groups * rows_per_position(head);
    }
    units
}

/// The heads that share their keys, for attention.
fn rows_per_position(work: &Work) -> u64 {
    work.scores.map_or(1, |scores| work.rows / scores.tokens)
}

fn granules(nest: &Nest<'_>) -> [u64; AXES] {
    let (mut granules, grid, appetite) = ([1; AXES], &nest.grid, &nest.appetite);
    let cols = nest.works[0].cols * rows_per_position(&nest.works[0]);
    granules[ROWS] = appetite.rows.max(appetite.positions / greatest_common_divisor(appetite.positions, cols));
    granules[3] = appetite.cols.max(appetite.positions);
    granules[grid.channel_axis] = appetite.channels;
    granules[DEPTH] = appetite.depth;
    granules
}

fn greatest_common_divisor(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { greatest_common_divisor(b, a % b) }
}
