//! For each operator: which axes of its result it can be cut along, and what part of each input a tile then needs.

use npusim_ir::{Graph, Node, Norm, Op, ResizeMode, Shape, Window};
use npusim_timing::{Cover, DEPTH, ROWS};

/// The last axis of a tensor.
const LAST: usize = 3;

/// A tensor on the four axes that tiles know.
pub(super) fn four_axes(shape: &Shape) -> [u64; DEPTH] {
    let mut axes = [1; DEPTH];
    (0..shape.len()).for_each(|axis| axes[place_of(axis, shape)] *= shape[axis]);
    axes
}

/// Where a tensor's own axis is among the four.
fn place_of(axis: usize, shape: &Shape) -> usize {
    (axis + DEPTH).saturating_sub(shape.len())
}

/// How an input follows the result along one axis: `size` results need `size x steps[0] / steps[1] + halo` of it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Span {
    /// The input's own.
    pub extent: u64,
    steps: [u64; 2],
    pub halo: u64,
}

impl Span {
    pub fn same(extent: u64) -> Self {
        Self { extent, steps: [1, 1], halo: 0 }
    }

    fn sliding(window: &Window, axis: usize, extent: u64) -> Self {
        // Rows that a long stride steps over still pass, so neighbouring tiles leave no gap.
        let stride = window.stride[axis];
        Self { extent, steps: [stride, 1], halo: window.extent(axis).saturating_sub(stride) }
    }

    /// Whether each input belongs to one result, so that a tile makes exactly its share of an earlier stage.
    pub fn is_disjoint(&self) -> bool {
        self.halo == 0 && self.steps[1] == 1
    }

    /// This span, of an earlier stage, as seen from the result of the disjoint stages after it.
    pub fn through(self, later: Self) -> Self {
        Self {
            steps: [self.steps[0].saturating_mul(later.steps[0]), self.steps[1]],
            halo: self.halo.saturating_add(self.scale(later.halo)),
            ..self
        }
    }

    /// The span that serves two readings of one input, if there is one.
    pub fn merged(self, other: Self) -> Option<Self> {
        let is_pointwise = self.halo == 0 || other.halo == 0;
        (self == other || self.steps == other.steps && self.extent == other.extent && is_pointwise)
            .then_some(Self { halo: self.halo.max(other.halo), ..self })
    }

    /// The inputs that `size` results need.
    pub fn size(&self, size: u64) -> u64 {
        self.scale(size).saturating_add(self.halo).min(self.extent)
    }

    /// How `trips` tiles cover the input, given how they cover a result of `extent`. A halo that is kept from one tile
    /// to the next is in neither figure.
    pub fn cover(&self, result: Cover, extent: u64, trips: u64, keeps_halo: bool) -> Cover {
        if keeps_halo {
            return Cover { size: self.scale(result.size).min(self.extent), total: self.extent };
        }
        let again = self.scale(result.total - extent).saturating_add((trips - 1).saturating_mul(self.halo));
        let most = trips.saturating_mul(self.extent);
        Cover { size: self.size(result.size), total: self.extent.saturating_add(again).min(most) }
    }

    fn scale(&self, size: u64) -> u64 {
        let scaled = size.saturating_mul(self.steps[0]);
        if self.steps[1] == 1 { scaled } else { scaled.div_ceil(self.steps[1]) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Along {
    Follows(Span),
    /// Every tile needs the same of this input.
    Shared,
    /// The operator cannot be cut along this axis.
    Uncut,
}

/// How one input of a node follows one of the four axes of its result.
pub(super) fn along(graph: &Graph, node: &Node, position: usize, axis: usize) -> Along {
    let (input, output) = (graph.shape(node.inputs[position]), graph.shape(node.outputs[0]));
    let (extent, result_extent) = (four_axes(input)[axis], four_axes(output)[axis]);
    let same = Along::Follows(Span::same(extent));
    let same_if = |holds: bool| if holds { same } else { Along::Uncut };
    let same_but = |own_axes: &[usize]| same_if(own_axes.iter().all(|&own| place_of(own, input) != axis));
    let broadcast = if extent == result_extent { same } else { Along::Shared };
    let scaled = |steps, halo| Along::Follows(Span { extent, steps, halo });
    let is_spatial = axis >= ROWS;
    match &node.op {
        Op::Conv(conv) | Op::ConvTranspose { conv, .. } if axis == 1 && conv.groups == 1 => Along::Shared,
        // Whole groups: a share of the result's channels needs that share of the input's.
        Op::Conv(_) | Op::ConvTranspose { .. } if axis == 1 => Along::Follows(Span::same(result_extent)),
        Op::Conv(npusim_ir::Conv { window, .. }) | Op::Pool { window, .. } if is_spatial => {
            Along::Follows(Span::sliding(window, axis - ROWS, extent))
        }
        Op::ConvTranspose { conv, .. } if is_spatial => {
            let stride = conv.window.stride[axis - ROWS];
            scaled([1, stride], (conv.window.extent(axis - ROWS) - 1).div_ceil(stride))
        }
        Op::Resize { mode, .. } if is_spatial => scaled([extent, result_extent], taps(*mode)),
        Op::DepthToSpace { block } if is_spatial => scaled([1, *block], 1),
        Op::SpaceToDepth { block } if is_spatial => scaled([*block, 1], 0),
        Op::DepthToSpace { .. } | Op::SpaceToDepth { .. } => same_if(axis == 0),
        Op::Conv(_) | Op::ConvTranspose { .. } | Op::Pool { .. } | Op::Resize { .. } => same,
        Op::Unary(_) | Op::BatchNorm | Op::Convert(_) => same,
        Op::Dense { .. } | Op::Experts { .. } if axis == LAST => Along::Shared,
        Op::Dense { .. } | Op::Experts { .. } => same,
        Op::Attention(_) if axis == ROWS && position > 0 => Along::Shared,
        // Whole heads of keys, as with the groups of a convolution.
        Op::Attention(_) => Along::Follows(Span::same(result_extent)),
        Op::MatMul if axis == [LAST, ROWS][position] => Along::Shared,
        Op::MatMul | Op::Binary(_) | Op::Select => broadcast,
        Op::GlobalPool(_) => same_if(!is_spatial),
        Op::Reduce { axes, keep_dims: true, .. } => same_but(axes),
        Op::Softmax { axis } | Op::Concat { axis } | Op::Split { axis, .. } => same_but(&[*axis]),
        Op::Slice(slices) => same_if(slices.iter().all(|slice| place_of(slice.axis, input) != axis)),
        Op::Pad { zeros, .. } => same_if(extent == result_extent || *zeros && axis > 0),
        Op::Transpose(order) => same_if((0..order.len()).all(|own| place_of(own, input) != axis || order[own] == own)),
        Op::Norm { kind, parameters } => same_if(norm_spares(*kind, *parameters, input, axis)),
        Op::Reduce { .. }
        | Op::Reshape(_)
        | Op::Gather { .. }
        | Op::Tile(_)
        | Op::Route { .. }
        | Op::Combine
        | Op::Recurrent { .. }
        | Op::Opaque { .. } => Along::Uncut,
    }
}

/// The inputs that one result of a resize is made from, along one axis.
fn taps(mode: ResizeMode) -> u64 {
    match mode {
        ResizeMode::Nearest => 1,
        ResizeMode::Linear => 2,
        ResizeMode::Cubic => 4,
    }
}

/// Whether a norm's statistics leave an axis alone. The graph does not say which axes a layer norm covers, but one with
/// a scale and shift for a single axis covers the last, or the channels of a feature map.
fn norm_spares(kind: Norm, parameters: u64, input: &Shape, axis: usize) -> bool {
    let (axes, is_map) = (four_axes(input), input.len() == DEPTH);
    let is_batch = (2..=DEPTH).contains(&input.len()) && axis <= place_of(0, input);
    let covers_one_axis = input.len() <= DEPTH && parameters <= 2 * axes[LAST].max(if is_map { axes[1] } else { 0 });
    is_batch
        || match kind {
            Norm::Layer | Norm::Rms | Norm::L2 => covers_one_axis && axis != LAST && !(is_map && axis == 1),
            Norm::Instance => is_map && axis == 1,
            Norm::LocalResponse => is_map && axis != 1,
            Norm::Group => false,
        }
}
