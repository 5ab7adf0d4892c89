//! Gives a network the same graph whichever exporter wrote it.

mod patterns;
pub(crate) mod views;

use crate::rewrite::{Heir, Rewriter, rewrite};
use crate::tensor::TO_NHWC;
use crate::{Binary, Conv, Graph, Node, Norm, Op, PoolKind, Reduce, ResizeTo, Shape};

/// Recognises spelled-out operators, merges views and drops what does nothing, in linear time.
///
/// A node that remains keeps its own origins first, then those of the nodes that it absorbed.
pub fn canonicalise(graph: Graph) -> Graph {
    // The rules keep every shape, so this fails only where an added view would pass the limit on nodes.
    rewrite(graph.edit(), step).build().unwrap_or(graph)
}

fn step(graph: &mut Rewriter, node: Node) {
    let node = split_spatial_reduction(graph, node);
    let index = graph.push(node);
    patterns::recognise(graph, index);
    simplify_window(graph, index);
    if !absorb_parameters(graph, index) {
        views::simplify(graph, index);
    }
}

/// Pushes the global pool that a spatial mean or maximum is, and returns the view that is left of the node.
fn split_spatial_reduction(graph: &mut Rewriter, mut node: Node) -> Node {
    let (kind, axes) = match &node.op {
        Op::Reduce { kind: Reduce::Mean, axes, .. } => (PoolKind::Average, axes),
        Op::Reduce { kind: Reduce::Max, axes, .. } => (PoolKind::Max, axes),
        _ => return node,
    };
    let input = graph.current(node.inputs[0]);
    let to_nhwc = graph.sole_producer(input).filter(|&index| views::is_transpose(graph.node(index), TO_NHWC));
    let (map, inner) = match (&axes[..], to_nhwc) {
        ([2, 3] | [3, 2], _) if graph.shape(input).len() == 4 => (input, None),
        ([1, 2] | [2, 1], Some(transpose)) => (graph.node(transpose).inputs[0], Some(transpose)),
        _ => return node,
    };
    let output = graph.tensor(node.outputs[0]).clone();
    let shape = Shape::from([graph.shape(map)[0], graph.shape(map)[1], 1, 1]);
    let pooled = graph.new_tensor(format!("{}/pooled", output.name), shape, output.dtype);
    let mut view = Node::added(format!("{}/view", node.name), Op::reshape_to(&output.shape), &[pooled], &[pooled]);
    if output.shape == *graph.shape(pooled) {
        graph.tensor_mut(pooled).name = output.name;
    }
    std::mem::swap(&mut node.outputs, &mut view.outputs);
    let index = graph.push(node);
    graph.fuse(index, Op::GlobalPool(kind), map, inner.as_slice());
    view
}

/// A window over the whole map is a global pool, and a resize to a whole multiple is a scale.
fn simplify_window(graph: &mut Rewriter, index: usize) {
    let node = graph.node(index);
    let Some(&input) = node.inputs.first() else { return };
    let [_, _, height, width] = graph.shape(input)[..] else { return };
    let op = match node.op {
        Op::Pool { kind, window, .. }
            if window.kernel == [height, width] && graph.shape(node.outputs[0])[2..] == [1, 1] =>
        {
            Op::GlobalPool(kind)
        }
        Op::Resize { mode, to: ResizeTo::Size([rows, columns]) }
            if rows.is_multiple_of(height) && columns.is_multiple_of(width) =>
        {
            Op::Resize { mode, to: ResizeTo::Scale([(rows / height) as f64, (columns / width) as f64]) }
        }
        _ => return,
    };
    graph.fuse(index, op, input, &[]);
}

/// Moves a stored bias or scale into the layer before it. Returns whether the node is gone.
fn absorb_parameters(graph: &mut Rewriter, index: usize) -> bool {
    let node = graph.node(index);
    let (&Op::Binary(function), &[a, b]) = (&node.op, &node.inputs[..]) else { return false };
    let (data, stored) = if graph.tensor(a).is_constant() { (b, a) } else { (a, b) };
    let output = graph.tensor(node.outputs[0]).clone();
    let Some(layer) = graph.sole_producer(data) else { return false };
    if !graph.tensor(stored).is_constant() || output.shape != *graph.shape(data) {
        return false;
    }
    // Whether there is one stored value per position on an axis, counted from the inside.
    let along = |axis: usize| {
        let size = output.shape.iter().rev().nth(axis).copied();
        size == Some(graph.shape(stored).elements()) && graph.shape(stored).iter().rev().nth(axis).copied() == size
    };
    let count = graph.shape(stored).elements();
    let op = match (function, &graph.node(layer).op) {
        (Binary::Add, &Op::Dense { out_features, bias: false }) if along(0) => Op::Dense { out_features, bias: true },
        (Binary::Add, &Op::Conv(conv)) if !conv.bias && along(2) => Op::Conv(Conv { bias: true, ..conv }),
        (Binary::Mul, &Op::Norm { kind: kind @ (Norm::Layer | Norm::Rms), parameters: 0 }) if along(0) => {
            Op::Norm { kind, parameters: count }
        }
        (Binary::Add, &Op::Norm { kind: Norm::Layer, parameters }) if parameters == count && along(0) => {
            Op::Norm { kind: Norm::Layer, parameters: 2 * count }
        }
        _ => return false,
    };
    graph.fuse(layer, op, graph.node(layer).inputs[0], &[]);
    graph.bypass(index, data, Heir::Producer);
    *graph.tensor_mut(data) = output;
    true
}
