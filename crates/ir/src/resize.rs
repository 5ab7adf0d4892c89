//! Resizing a graph whose exporter wrote its input size into reshapes, resizes and constant grids.

use std::collections::HashMap;

use crate::infer::output_shapes;
use crate::limits::MAX_ELEMENTS;
use crate::{AxisOrder, Graph, Node, Op, ResizeTo, Role, Shape, Tensor, TensorId};

/// What the rest of a graph says of a fixed size, where proportion alone is ambiguous.
struct Clues {
    /// The new size of the first map of each size: a pyramid resizes a level to meet one of those.
    maps: HashMap<[u64; 2], [u64; 2]>,
    /// The axis along which a tensor is concatenated: the one on which a detector's lists of boxes differ.
    joined_axes: HashMap<TensorId, usize>,
}

impl Clues {
    fn of(graph: &Graph) -> Self {
        let mut joined_axes = HashMap::new();
        for node in graph.nodes() {
            if let Op::Concat { axis } = node.op {
                joined_axes.extend(node.inputs.iter().map(|&id| (id, axis)));
            }
        }
        Self { maps: HashMap::new(), joined_axes }
    }

    fn learn(&mut self, old: &Tensor, new: &Shape) {
        if let (&[_, _, height, width], &[_, _, new_height, new_width], false) =
            (&old.shape[..], &new[..], old.is_constant())
        {
            self.maps.entry([height, width]).or_insert([new_height, new_width]);
        }
    }
}

impl Graph {
    /// The same layers on inputs of another height and width, given as for [`crate::read::ReadOptions`].
    ///
    /// Fixed sizes follow in proportion, as in a new export. `None` if one cannot, or if a layer needs other weights.
    pub(crate) fn resized(&self, input_shapes: &[(Option<String>, Shape)]) -> Option<Self> {
        let mut draft = self.edit();
        for (name, shape) in input_shapes {
            let id = self.inputs.iter().find(|&&id| name.as_ref().is_none_or(|name| *name == self.tensor(id).name))?;
            let input = &mut draft.tensors[id.index()];
            let channels_last = input.role == Role::Input(AxisOrder::ChannelsLast);
            let shape = if channels_last { Shape::from_channels_last(shape) } else { shape.clone() };
            let is_same_image = shape.len() == 4 && input.shape.len() == 4 && shape[..2] == input.shape[..2];
            let is_given_twice = input.shape != *self.shape(*id);
            if is_given_twice || !(is_same_image || shape == input.shape) {
                return None;
            }
            input.shape = within_limits(shape)?;
        }
        let mut clues = Clues::of(self);
        for node in &mut draft.nodes {
            node.inputs.iter().for_each(|&id| clues.learn(self.tensor(id), &draft.tensors[id.index()].shape));
            self.follow(node, &clues, &mut draft.tensors)?;
            let shapes: Vec<&Shape> = node.inputs.iter().map(|id| &draft.tensors[id.index()].shape).collect();
            for (id, shape) in node.outputs.iter().zip(output_shapes(&node.op, &shapes).ok()?) {
                draft.tensors[id.index()].shape = within_limits(shape)?;
            }
        }
        let resized = draft.build().ok()?;
        let same_weights = |(old, new)| self.node_weights(old) == resized.node_weights(new);
        self.nodes.iter().zip(&resized.nodes).all(same_weights).then_some(resized)
    }

    /// Adapts whatever is fixed in `node` to the new shapes of its inputs.
    fn follow(&self, node: &mut Node, clues: &Clues, tensors: &mut [Tensor]) -> Option<()> {
        let changed = node.inputs.iter().find(|&&id| tensors[id.index()].shape != *self.shape(id));
        let Some(&lead) = changed.or(node.inputs.first()) else { return Some(()) };
        let (old, new) = (self.shape(lead), tensors[lead.index()].shape.clone());
        let result = self.shape(node.outputs[0]);
        match &mut node.op {
            Op::Resize { to: ResizeTo::Size(size), .. } => {
                let scaled = || [2, 3].map(|axis| result[axis].saturating_mul(new[axis]).div_ceil(old[axis]));
                *size = clues.maps.get(size).copied().unwrap_or_else(scaled);
            }
            _ if changed.is_none() => {}
            Op::Reshape(_) => {
                let joined_axis = clues.joined_axes.get(&node.outputs[0]).copied();
                node.op = Op::reshape_to(&follow_reshape(old, &new, result, joined_axis)?);
            }
            Op::Binary(_) | Op::Select => {
                // A constant that spans a changed axis is a grid, such as a detector's anchors.
                for id in node.inputs.iter().filter(|&&id| self.tensor(id).is_constant()) {
                    let sizes = tensors[id.index()].shape.0.iter_mut().rev().zip(self.shape(*id).iter().rev());
                    for ((size, own), (was, now)) in sizes.zip(old.iter().rev().zip(new.iter().rev())) {
                        if own == was && *own > 1 {
                            *size = *now;
                        }
                    }
                }
            }
            Op::Opaque { .. } => return None,
            _ => {}
        }
        Some(())
    }
}

/// Inference trusts its inputs to be so.
fn within_limits(shape: Shape) -> Option<Shape> {
    (1..=MAX_ELEMENTS).contains(&shape.elements()).then_some(shape)
}

/// What a reshape of `old` to `result` makes of `new`, if the changed axes can be traced through it.
fn follow_reshape(old: &Shape, new: &Shape, result: &Shape, joined_axis: Option<usize>) -> Option<Vec<u64>> {
    let changes: Vec<(u64, u64)> =
        old.iter().copied().zip(new.iter().copied()).filter(|(was, now)| was != now).collect();

    // They pass through in order, as around a channel shuffle.
    let passed_through = || {
        let mut sizes = result.to_vec();
        let mut unvisited = sizes.iter_mut().rev();
        for &(was, now) in changes.iter().rev() {
            *unvisited.find(|size| **size == was)? = now;
        }
        Some(sizes)
    };
    // They merge into one axis, as when a map becomes a list of boxes.
    let (was, now) = changes.iter().fold((1, 1), |(was, now), change| (was * change.0, now * change.1));
    let holds_them = |axis: &usize| result[*axis].is_multiple_of(was);
    let merged_into = |axis: usize| {
        let mut sizes = result.to_vec();
        sizes[axis] = (sizes[axis] / was).checked_mul(now)?;
        Some(sizes)
    };
    let is_list = result.len() < old.len();
    match joined_axis.filter(|axis| is_list && holds_them(axis)) {
        Some(axis) => merged_into(axis),
        None => passed_through()
            .or_else(|| merged_into((0..result.len()).filter(holds_them).min_by_key(|&axis| result[axis])?)),
    }
}
