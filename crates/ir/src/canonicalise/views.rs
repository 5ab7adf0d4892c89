//! Reshapes and transposes: merged, cancelled, and dropped where they do nothing.

use crate::rewrite::{Heir, Rewriter};
use crate::{Node, Op, TensorId, Unary};

/// The most element-wise nodes through which two views may cancel. The bound keeps the pass linear.
const MAX_CHAIN: usize = 8;

pub(crate) fn is_transpose(node: &Node, order: [usize; 4]) -> bool {
    matches!(&node.op, Op::Transpose(axes) if *axes == order)
}

pub(super) fn simplify(graph: &mut Rewriter, index: usize) {
    if matches!(graph.node(index).op, Op::Reshape(_) | Op::Transpose(_)) {
        merge_transposes(graph, index);
        if cancel_through_chain(graph, index) {
            return;
        }
        merge_reshapes(graph, index);
    }
    if does_nothing(graph, graph.node(index)) {
        graph.bypass(index, graph.node(index).inputs[0], Heir::Producer);
    }
}

fn does_nothing(graph: &Rewriter, node: &Node) -> bool {
    let keeps_order = match &node.op {
        Op::Reshape(_) | Op::Pad { .. } | Op::Tile(_) | Op::Resize { .. } | Op::Concat { .. } | Op::Split { .. } => {
            true
        }
        // A decoder of one token may be bound to more.
        Op::Slice(_) if node.op == Op::last_token() => false,
        Op::Slice(axes) => axes.iter().all(|slice| slice.step > 0),
        Op::Pool { window, .. } => window.area() == 1,
        _ => false,
    };
    keeps_order && {
        let (input, output) = (graph.tensor(node.inputs[0]), graph.tensor(node.outputs[0]));
        input.shape == output.shape && input.dtype == output.dtype
    }
}

fn merge_transposes(graph: &mut Rewriter, index: usize) {
    let node = graph.node(index);
    let Some(before) = graph.sole_producer(node.inputs[0]) else { return };
    if let (Op::Transpose(first), Op::Transpose(second)) = (&graph.node(before).op, &node.op) {
        let order = second.iter().map(|&axis| first[axis]).collect();
        graph.fuse(index, Op::Transpose(order), graph.node(before).inputs[0], &[before]);
    }
}

/// Also turns a transpose that moves only axes of size 1 into the reshape that it is.
fn merge_reshapes(graph: &mut Rewriter, index: usize) {
    let node = graph.node(index);
    let mut input = node.inputs[0];
    let free_axis = match &node.op {
        Op::Reshape(target) => target.iter().position(|&size| size == -1),
        Op::Transpose(order) if order.iter().filter(|&&axis| graph.shape(input)[axis] > 1).is_sorted() => None,
        _ => return,
    };
    let before = graph.sole_producer(input).filter(|&before| matches!(graph.node(before).op, Op::Reshape(_)));
    if let Some(before) = before {
        input = graph.node(before).inputs[0];
    }
    let op = loose_reshape(graph.shape(input), graph.shape(node.outputs[0]), free_axis);
    graph.fuse(index, op, input, before.as_slice());
}

/// A reshape that still holds for other input sizes, where the two shapes show how.
fn loose_reshape(from: &[u64], to: &[u64], free_axis: Option<usize>) -> Op {
    let Some(last) = to.len().checked_sub(1) else { return Op::Reshape(Vec::new()) };
    let copied = from.iter().zip(to).take_while(|(a, b)| a == b).count();
    let free_axis = if copied >= last { Some(last) } else { free_axis };
    let free_axis = free_axis.or((from.last() == to.last()).then_some(last));
    let size = |(axis, &size): (usize, &u64)| match axis {
        _ if Some(axis) == free_axis => -1,
        _ if axis < copied => 0,
        _ => size as i64,
    };
    Op::Reshape(to.iter().enumerate().map(size).collect())
}

/// Walks back from `id` through private nodes that work alike on any shape. Returns them, and where they start.
pub(crate) fn elementwise_chain(graph: &Rewriter, mut id: TensorId) -> (Vec<usize>, TensorId) {
    let mut chain = Vec::new();
    while let Some(index) = graph.sole_producer(id).filter(|_| chain.len() < MAX_CHAIN) {
        let node = graph.node(index);
        let scalar = |id: TensorId| {
            graph.tensor(id).is_constant() && graph.shape(id).len() <= 1 && graph.shape(id).elements() == 1
        };
        id = match (&node.op, &node.inputs[..]) {
            (Op::Unary(Unary::PRelu), _) => break,
            (Op::Unary(_) | Op::Convert(_), &[input]) => input,
            (Op::Binary(_), &[input, other] | &[other, input]) if scalar(other) && !graph.shape(input).is_empty() => {
                input
            }
            _ => break,
        };
        chain.push(index);
    }
    (chain, id)
}

/// Drops a view, and the one that it undoes, around element-wise nodes. Returns whether it did.
fn cancel_through_chain(graph: &mut Rewriter, index: usize) -> bool {
    let node = graph.node(index);
    let (input, shape) = (node.inputs[0], graph.shape(node.outputs[0]).clone());
    let (chain, start) = elementwise_chain(graph, input);
    let (Some(&first), Some(opening)) = (chain.last(), graph.sole_producer(start)) else { return false };
    let undoes = match (&graph.node(opening).op, &node.op) {
        (Op::Reshape(_), Op::Reshape(_)) => !shape.is_empty() && *graph.shape(graph.node(opening).inputs[0]) == shape,
        (Op::Transpose(there), Op::Transpose(back)) => back.iter().map(|&axis| there[axis]).is_sorted(),
        _ => false,
    };
    if undoes {
        graph.skip(first, opening);
        for member in chain {
            graph.tensor_mut(graph.node(member).outputs[0]).shape = shape.clone();
        }
        graph.bypass(index, input, Heir::Producer);
    }
    undoes
}
