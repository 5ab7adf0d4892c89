//! Which part of an input a part of a node's result is made from, by the definition of each operator.

use std::ops::Range;

use npusim_ir::{Graph, Node, Norm, Op, ResizeMode, Shape, Window};
use npusim_timing::Loop;

/// A program's loops name four axes: a tensor's last three, and before them all its others as one.
pub(super) fn extents(shape: &Shape) -> [u64; 4] {
    let (leading, last) = shape.split_at(shape.len().saturating_sub(3));
    let mut extents = [leading.iter().product(), 1, 1, 1];
    extents[4 - last.len()..].copy_from_slice(last);
    extents
}

/// The tensor's own axes that one of the four stands for.
fn own_axes(shape: &Shape, axis: usize) -> Range<usize> {
    let end = (shape.len() + axis).saturating_sub(3);
    if axis == 0 { 0..end } else { end.saturating_sub(1)..end }
}

/// The range of an input along `axis` that a range of the result needs.
fn needed(graph: &Graph, node: &Node, position: usize, axis: usize, range: Range<u64>) -> Range<u64> {
    let (input, output) = (graph.shape(node.inputs[position]), graph.shape(node.outputs[0]));
    let (extent, result_extent) = (extents(input)[axis], extents(output)[axis]);
    let same_unless = |mixes: bool| if mixes || extent != result_extent { 0..extent } else { range.clone() };
    let mixes = |own: &usize| own_axes(input, axis).contains(own);
    let (first, last) = (range.start as i64, range.end as i64 - 1);
    let between = |low: i64, high: i64| low.clamp(0, extent as i64) as u64..(high + 1).clamp(0, extent as i64) as u64;
    let terms = |window: &Window| [window.stride[axis - 2], window.extent(axis - 2)].map(|term| term as i64);
    match (&node.op, axis) {
        _ if range.is_empty() => 0..0,
        (Op::Conv(conv) | Op::ConvTranspose { conv, .. }, 1) => {
            let (per_group, inputs_per_group) = (conv.out_channels / conv.groups, extent / conv.groups);
            range.start / per_group * inputs_per_group..range.end.div_ceil(per_group) * inputs_per_group
        }
        (Op::Conv(npusim_ir::Conv { window, .. }) | Op::Pool { window, .. }, 2 | 3) => {
            let ([stride, reach], pad) = (terms(window), window.pads(axis - 2, extent)[0] as i64);
            between(first * stride - pad, last * stride - pad + reach - 1)
        }
        (Op::ConvTranspose { conv, .. }, 2 | 3) => {
            // Input `i` adds to the results from `i x stride - pad` on.
            let ([stride, reach], pad) = (terms(&conv.window), conv.window.pads(axis - 2, result_extent)[0] as i64);
            between((first + pad - reach + stride).div_euclid(stride), (last + pad).div_euclid(stride))
        }
        (Op::Resize { mode, .. }, 2 | 3) => {
            let source = |index: i64| index * extent as i64 / result_extent as i64;
            let [before, after] = match mode {
                ResizeMode::Nearest => [0, 0],
                ResizeMode::Linear => [0, 1],
                ResizeMode::Cubic => [1, 2],
            };
            between(source(first) - before, source(last) + after)
        }
        (Op::DepthToSpace { block }, 2 | 3) => range.start / block..range.end.div_ceil(*block),
        (Op::SpaceToDepth { block }, 2 | 3) => range.start * block..range.end * block,
        (Op::DepthToSpace { .. } | Op::SpaceToDepth { .. }, _) => same_unless(axis == 1),
        (Op::Pad { pads, zeros: true }, 1..) => {
            let before = own_axes(input, axis).map(|own| pads[own][0] as i64).sum::<i64>();
            between(first - before, last - before)
        }
        (Op::Dense { .. } | Op::Experts { .. }, _) => same_unless(axis == 3),
        // A query needs the keys up to its own, within its window. All of a past is taken to be within that.
        (Op::Attention(attention), 2) if (1..3).contains(&position) => {
            attention.window.map_or(0, |window| (range.start + 1).saturating_sub(window))..range.end
        }
        (Op::Attention(_), 2) if position > 2 => 0..extent,
        (Op::Attention(attention), 3) => {
            let [results, inputs] = [result_extent, extent].map(|features| features / attention.kv_heads);
            range.start / results * inputs..range.end.div_ceil(results) * inputs
        }
        (Op::Attention(_), _) => range,
        (Op::Route { .. } | Op::Combine, _) => 0..extent,
        (Op::MatMul, _) => same_unless(axis == 3 - position),
        (Op::Softmax { axis: own } | Op::Concat { axis: own } | Op::Split { axis: own, .. }, _) => {
            same_unless(mixes(own))
        }
        (Op::Reduce { axes, keep_dims, .. }, _) => same_unless(!keep_dims || axes.iter().any(mixes)),
        (Op::Slice(slices), _) => same_unless(slices.iter().any(|slice| mixes(&slice.axis))),
        (Op::Transpose(order), _) => same_unless(own_axes(input, axis).any(|own| order[own] != own)),
        (Op::Norm { kind, .. }, _) => {
            same_unless(own_axes(input, axis).any(|own| is_normalised(*kind, own, input.len())))
        }
        (Op::Gather { .. } | Op::Tile(_) | Op::Recurrent { .. } | Op::Opaque { .. } | Op::Reshape(_), _) => 0..extent,
        (
            Op::Conv(_)
            | Op::ConvTranspose { .. }
            | Op::Pool { .. }
            | Op::GlobalPool(_)
            | Op::Resize { .. }
            | Op::Pad { .. },
            _,
        )
        | (Op::Unary(_) | Op::Binary(_) | Op::Select | Op::BatchNorm | Op::Convert(_), _) => same_unless(false),
    }
}

/// Whether a norm's statistics are sure to be taken over an axis.
fn is_normalised(kind: Norm, axis: usize, rank: usize) -> bool {
    match kind {
        Norm::Layer | Norm::Rms | Norm::L2 => axis + 1 == rank,
        Norm::Instance => axis >= 2,
        Norm::Group => axis >= 1,
        Norm::LocalResponse => axis == 1,
    }
}

/// The way from a chain's last result back to one tensor: each node on it, with the input that it goes on through.
#[derive(Clone)]
pub(super) struct Path<'a> {
    graph: &'a Graph,
    top: [u64; 4],
    hops: Vec<Hop<'a>>,
    pub shape: &'a Shape,
}

#[derive(Clone, Copy)]
enum Hop<'a> {
    Input(&'a Node, usize),
    /// Across a view, nothing is known to line up.
    View,
    /// From one command of a chain to the one before.
    Link,
}

/// What the steps of some loops need of a tensor, in elements.
#[derive(Clone, Copy, Debug)]
pub(super) struct Need {
    /// The most at one step.
    pub held: f64,
    /// At all steps together.
    pub moved: f64,
    /// The most that one step shares with the next, along the rows.
    pub shared: f64,
    /// The same, summed over all steps.
    pub shared_in_all: f64,
}

impl<'a> Path<'a> {
    pub fn start(graph: &'a Graph, shape: &'a Shape) -> Self {
        Self { graph, top: extents(shape), hops: Vec::new(), shape }
    }

    /// On to an input of the node that makes this tensor, or a view of it.
    pub fn through(&self, node: &'a Node, position: usize) -> Self {
        let mut path = self.seen_as(self.graph.shape(node.outputs[0]));
        path.hops.push(Hop::Input(node, position));
        Self { shape: self.graph.shape(node.inputs[position]), ..path }
    }

    pub fn seen_as(&self, shape: &'a Shape) -> Self {
        let mut path = Self { shape, ..self.clone() };
        path.hops.extend((shape != self.shape).then_some(Hop::View));
        path
    }

    /// On to the command that makes this tensor, in that shape.
    pub fn linked(&self, shape: &'a Shape) -> Self {
        let mut path = self.seen_as(shape);
        path.hops.push(Hop::Link);
        path
    }

    pub fn crosses_view(&self) -> bool {
        self.hops.iter().any(|hop| matches!(hop, Hop::View))
    }

    pub fn range(&self, axis: usize, range: Range<u64>) -> Range<u64> {
        self.ranges(axis, [0..0, range], false)[1].clone()
    }

    /// For two steps in a row. With `keeps`, a command makes only the rows that its last step did not.
    fn ranges(&self, axis: usize, ranges: [Range<u64>; 2], keeps: bool) -> [Range<u64>; 2] {
        let hop = |[before, now]: [Range<u64>; 2], hop: &Hop| match *hop {
            Hop::Input(node, position) => {
                Some([before, now].map(|range| needed(self.graph, node, position, axis, range)))
            }
            Hop::View => None,
            Hop::Link if keeps => Some([before.clone(), now.start.max(before.end)..now.end]),
            Hop::Link => Some([before, now]),
        };
        self.hops.iter().try_fold(ranges, hop).unwrap_or_else(|| [0; 2].map(|_| 0..extents(self.shape)[axis]))
    }

    /// With `keeps_rows`, what one step shares with the step before does not move again.
    pub fn need(&self, loops: &[Loop], keeps_rows: bool) -> Need {
        let mut need = Need { held: 1.0, moved: 1.0, shared: 1.0, shared_in_all: 1.0 };
        let is_upstream = self.hops.iter().any(|hop| matches!(hop, Hop::Link));
        for axis in 0..4 {
            let (extent, keeps) = (self.top[axis], keeps_rows && axis == 2);
            let size = loops.iter().rfind(|cut| cut.axis == axis).map_or(extent, |cut| cut.size);
            let (mut most, mut all, mut most_shared, mut all_shared) = (0, 0.0, 0, 0.0);
            for (step, stands_for) in samples(extent.div_ceil(size)) {
                let start = step * size;
                let [before, range] =
                    self.ranges(axis, [start.saturating_sub(size)..start, start..extent.min(start + size)], keeps);
                let (length, shared) =
                    (range.end.saturating_sub(range.start), before.end.min(range.end).saturating_sub(range.start));
                all += stands_for as f64 * (length - if keeps { shared } else { 0 }) as f64;
                all_shared += stands_for as f64 * shared as f64;
                // Before the first tile, the earlier commands of such a chain fill the halos in steps of their own.
                let is_warm_up = keeps && is_upstream && before.is_empty();
                (most, most_shared) = (if is_warm_up { most } else { length.max(most) }, shared.max(most_shared));
            }
            need.held *= most as f64;
            need.moved *= all;
            need.shared *= if axis == 2 { most_shared } else { most } as f64;
            need.shared_in_all *= if axis == 2 { all_shared } else { all };
        }
        need
    }
}

/// Steps of a loop, each with how many it stands for. Only those near the ends meet a tensor's edge, so the others of a
/// long loop are taken together, in pairs of runs that cover any period of the pattern.
fn samples(steps: u64) -> impl Iterator<Item = (u64, u64)> {
    const EDGE: u64 = 240;
    let (head, repeats) = if steps > 4 * EDGE { (EDGE, steps / EDGE - 2) } else { (steps, 0) };
    let middle = (head..head + EDGE * repeats.min(1)).map(move |step| (step, repeats));
    (0..head).map(|step| (step, 1)).chain(middle).chain((head + EDGE * repeats..steps).map(|step| (step, 1)))
}
