//! Resizing a graph whose exporter wrote its input size into reshapes, resizes and constant grids.

use crate::infer::output_shapes;
use crate::limits::MAX_ELEMENTS;
use crate::{AxisOrder, Graph, Node, Op, ResizeTo, Role, Shape, Tensor, TensorId};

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
        for node in &mut draft.nodes {
            let changed = |id: &TensorId| draft.tensors[id.index()].shape != *self.shape(*id);
            let Some(&lead) = node.inputs.iter().find(|id| changed(id)) else { continue };
            self.follow(node, lead, &mut draft.tensors)?;
            let shapes: Vec<&Shape> = node.inputs.iter().map(|id| &draft.tensors[id.index()].shape).collect();
            for (id, shape) in node.outputs.iter().zip(output_shapes(&node.op, &shapes).ok()?) {
                draft.tensors[id.index()].shape = within_limits(shape)?;
            }
        }
        let resized = draft.build().ok()?;
        let same_weights = |(old, new)| self.node_weights(old) == resized.node_weights(new);
        self.nodes.iter().zip(&resized.nodes).all(same_weights).then_some(resized)
    }

    /// Adapts whatever is fixed in `node` to the new shape of its input `lead`.
    fn follow(&self, node: &mut Node, lead: TensorId, tensors: &mut [Tensor]) -> Option<()> {
        let (old, new) = (self.shape(lead), tensors[lead.index()].shape.clone());
        let result = self.shape(node.outputs[0]);
        match &mut node.op {
            Op::Reshape(_) => node.op = Op::reshape_to(&follow_reshape(old, &new, result)?),
            Op::Resize { to: ResizeTo::Size(size), .. } => {
                *size = [2, 3].map(|axis| result[axis].saturating_mul(new[axis]).div_ceil(old[axis]));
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
fn follow_reshape(old: &Shape, new: &Shape, result: &Shape) -> Option<Vec<u64>> {
    let changes: Vec<(u64, u64)> =
        old.iter().copied().zip(new.iter().copied()).filter(|(was, now)| was != now).collect();
    let mut sizes = result.to_vec();

    // Either they pass through in order, as around a channel shuffle...
    let mut unvisited = sizes.iter_mut().rev();
    if changes.iter().rev().all(|&(was, now)| unvisited.find(|size| **size == was).map(|size| *size = now).is_some()) {
        return Some(sizes);
    }
    // ...or they merge into one axis, as when a map becomes a list of boxes.
    let (was, now) = changes.iter().fold((1, 1), |(was, now), change| (was * change.0, now * change.1));
    let mut sizes = result.to_vec();
    let merged = sizes.iter_mut().filter(|size| size.is_multiple_of(was)).min_by_key(|size| **size)?;
    *merged = (*merged / was).checked_mul(now)?;
    Some(sizes)
}
