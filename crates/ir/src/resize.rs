//! Resizing a graph whose exporter wrote its input size into reshapes, resizes and constant grids.

use std::collections::HashMap;

use crate::infer::output_shapes;
use crate::limits::MAX_ELEMENTS;
use crate::tensor::product;
use crate::{AxisOrder, Graph, Node, Op, PoolKind, ResizeTo, Role, Shape, Tensor, TensorId};

/// What the rest of a graph says of a fixed size, where proportion alone is ambiguous.
struct Clues {
    /// The new size of the first map of each size: a pyramid resizes a level to meet one of those.
    maps: HashMap<[u64; 2], [u64; 2]>,
    /// The axis along which a tensor is concatenated: the one on which a detector's lists of boxes differ.
    joined_axes: HashMap<TensorId, usize>,
    /// The old and the new batch, where nothing else changes.
    batches: Option<[u64; 2]>,
}

impl Clues {
    fn of(graph: &Graph, resized: &[Tensor]) -> Self {
        let mut joined_axes = HashMap::new();
        for node in graph.nodes() {
            if let Op::Concat { axis } = node.op {
                joined_axes.extend(node.inputs.iter().map(|&id| (id, axis)));
            }
        }
        let batches = graph.inputs().first().and_then(|id| {
            let ((was, item), (now, new_item)) =
                (graph.shape(*id).split_first()?, resized[id.index()].shape.split_first()?);
            (item == new_item).then_some([*was, *now])
        });
        Self { maps: HashMap::new(), joined_axes, batches }
    }

    /// What a reshape makes of a larger batch, where it gives the batch back an axis of its own: the first, or the
    /// second of a sequence that has its steps first.
    fn unmerged(&self, old: &[u64], new: &[u64], result: &[u64]) -> Option<Vec<u64>> {
        let [was, now] = self.batches.filter(|&[was, now]| !changes(old, new).contains(&(was, now)))?;
        let axis = result.iter().take(if result.len() == 3 { 2 } else { 1 }).position(|&size| size == was)?;
        let sizes = [&result[..axis], &[now], &result[axis + 1..]].concat();
        (product(&sizes) == product(new)).then_some(sizes)
    }

    /// What a reshape makes of one item of a batch. The batch is in the first axis that reaches past all before it.
    fn of_one_item(&self, old: &[u64], new: &[u64], result: &[u64]) -> Option<Vec<u64>> {
        let [items, _] = self.batches.filter(|&[_, now]| now == 1)?;
        let through_batch =
            product(&old[..old.iter().zip(new).position(|(was, now)| was != now)?]).checked_mul(items)?;
        let holds_it = |&axis: &usize| {
            result[axis].is_multiple_of(items) && product(&result[..=axis]).is_multiple_of(through_batch)
        };
        let (axis, mut sizes) = ((0..result.len()).find(holds_it)?, result.to_vec());
        sizes[axis] /= items;
        (product(&sizes) == product(new)).then_some(sizes)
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
    /// The same layers on inputs of other sizes, given as for [`crate::read::ReadOptions`].
    ///
    /// Fixed sizes follow in proportion, as in a new export. `None` if one cannot.
    pub(crate) fn resized(&self, input_shapes: &[(Option<String>, Shape)]) -> Option<Self> {
        let mut draft = self.edit();
        for (name, shape) in input_shapes {
            let id = self.inputs.iter().find(|&&id| name.as_ref().is_none_or(|name| *name == self.tensor(id).name))?;
            let input = &mut draft.tensors[id.index()];
            let channels_last = input.role == Role::Input(AxisOrder::ChannelsLast);
            let shape = if channels_last { Shape::from_channels_last(shape) } else { shape.clone() };
            if shape.len() != input.shape.len() {
                return None;
            }
            input.shape = within_limits(shape)?;
        }
        let mut clues = Clues::of(self, &draft.tensors);
        for node in &mut draft.nodes {
            node.inputs.iter().for_each(|&id| clues.learn(self.tensor(id), &draft.tensors[id.index()].shape));
            self.follow(node, &clues, &mut draft.tensors)?;
            let shapes: Vec<&Shape> = node.inputs.iter().map(|id| &draft.tensors[id.index()].shape).collect();
            for (id, shape) in node.outputs.iter().zip(output_shapes(&node.op, &shapes).ok()?) {
                draft.tensors[id.index()].shape = within_limits(shape)?;
            }
        }
        draft.build().ok()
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
                let of_batch = clues.unmerged(old, &new, result).or_else(|| clues.of_one_item(old, &new, result));
                node.op = Op::reshape_to(&of_batch.or_else(|| follow_reshape(old, &new, result, joined_axis))?);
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
            Op::Concat { axis } => {
                // A stored part, such as a class token, joins every item of the batch.
                for id in node.inputs.iter().filter(|&&id| self.tensor(id).is_constant()) {
                    tensors[id.index()].shape = new.clone();
                    tensors[id.index()].shape.0[*axis] = self.shape(*id)[*axis];
                }
            }
            Op::Pool { kind: PoolKind::Average, window, .. } if window.kernel == old[2..] && result[2..] == [1, 1] => {
                window.kernel = [new[2], new[3]];
            }
            Op::Conv(conv) if conv.groups > 1 && conv.groups == old[1] => {
                (conv.out_channels, conv.groups) = ((conv.out_channels / old[1]).checked_mul(new[1])?, new[1]);
            }
            Op::Opaque { shapes, steps, .. } => {
                let is_known = steps.is_some();
                for shape in shapes {
                    *shape = match passed_through(old, &new, shape) {
                        _ if shape == old => new.clone(),
                        Some(sizes) if is_known => Shape(sizes),
                        // One that selects a few of its input's values still selects as many.
                        _ if is_known && old.first() == new.first() && shape.elements() < old.elements() => {
                            shape.clone()
                        }
                        _ => return None,
                    };
                }
                *steps =
                    steps.map(|steps| (steps as f64 * new.elements() as f64 / old.elements() as f64).ceil() as u64);
            }
            _ => {}
        }
        Some(())
    }
}

/// Inference trusts its inputs to be so.
fn within_limits(shape: Shape) -> Option<Shape> {
    (1..=MAX_ELEMENTS).contains(&shape.elements()).then_some(shape)
}

fn changes(old: &[u64], new: &[u64]) -> Vec<(u64, u64)> {
    old.iter().copied().zip(new.iter().copied()).filter(|(was, now)| was != now).collect()
}

/// `result` if the changed sizes pass into it in order, as around a channel shuffle. A batch stays in front.
fn passed_through(old: &[u64], new: &[u64], result: &[u64]) -> Option<Vec<u64>> {
    let mut sizes = result.to_vec();
    let leading = usize::from(!old.is_empty() && old.first() == result.first());
    sizes[..leading].copy_from_slice(&new[..leading]);
    let mut unvisited = sizes[leading..].iter_mut().rev();
    for (was, now) in changes(&old[leading..], &new[leading..]).into_iter().rev() {
        *unvisited.find(|size| **size == was)? = now;
    }
    Some(sizes)
}

/// What a reshape of `old` to `result` makes of `new`, if the changed axes can be traced through it.
fn follow_reshape(old: &[u64], new: &[u64], result: &[u64], joined_axis: Option<usize>) -> Option<Vec<u64>> {
    let list_axis = joined_axis.filter(|_| result.len() < old.len());
    // An axis that had size 1, as a batch does, leaves no trace in the sizes, so it goes by its place.
    let grown = (0..old.len()).find(|&axis| old[axis] == 1 && new[axis] != 1);
    if let Some(axis) = grown.filter(|&axis| axis == 0 || list_axis.is_none()) {
        let mut sizes = follow_reshape(old, &[&new[..axis], &[1], &new[axis + 1..]].concat(), result, joined_axis)?;
        let outer = product(&old[..axis]);
        let next = (0..result.len()).find(|&place| product(&result[..place]) >= outer).unwrap_or(result.len());
        let has_own_axis = result.get(next).is_some_and(|&size| size == 1 || result.len() >= old.len());
        let size = sizes.get_mut(if has_own_axis { next } else { next.saturating_sub(1) })?;
        *size = size.checked_mul(new[axis])?;
        return Some(sizes);
    }
    let changes = changes(old, new);
    // They merge into one axis, as when a map becomes a list of boxes.
    let (was, now) = changes.iter().fold((1, 1), |(was, now), change| (was * change.0, now * change.1));
    let holds_them = |axis: &usize| result[*axis].is_multiple_of(was);
    let merged_into = |axis: usize| {
        let mut sizes = result.to_vec();
        sizes[axis] = (sizes[axis] / was).checked_mul(now)?;
        Some(sizes)
    };
    match list_axis.filter(holds_them) {
        Some(axis) => merged_into(axis),
        None => passed_through(old, new, result)
            .or_else(|| merged_into((0..result.len()).filter(holds_them).min_by_key(|&axis| result[axis])?)),
    }
}
