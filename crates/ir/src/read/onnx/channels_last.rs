//! Takes out the transposes that wrap a network exported from an NHWC framework: they are notation.

use crate::canonicalise::views::{elementwise_chain, is_transpose};
use crate::rewrite::{Heir, Rewriter, rewrite};
use crate::tensor::{TO_NCHW, TO_NHWC};
use crate::{AxisOrder, Graph, Node, Op, Role, Shape, ShapeError};

pub fn unwrap(graph: Graph) -> Result<Graph, ShapeError> {
    let consumers = graph.consumers();
    // Where the order of a flattened map only permutes a dense layer's weights, or nothing follows at all.
    let order_is_free = |node: &Node| {
        consumers[node.outputs[0].index()].iter().map(|&id| graph.node(id)).all(|reader| {
            let readers = &consumers[reader.outputs[0].index()];
            matches!(reader.op, Op::Reshape(_))
                && graph.shape(reader.outputs[0])[..] == flattened(graph.shape(node.outputs[0]))
                && readers.iter().all(|&id| matches!(graph.node(id).op, Op::Dense { .. }))
        })
    };
    let mut wrapped = false;
    let draft = rewrite(graph.edit(), |rewriter, node| {
        let closes = wrapped && is_transpose(&node, TO_NHWC) && order_is_free(&node);
        let index = rewriter.push(node);
        if closes {
            rewriter.bypass(index, rewriter.node(index).inputs[0], Heir::Producer);
        } else {
            wrapped |= absorb_into_input(rewriter, index);
        }
    });
    if wrapped { draft.build() } else { Ok(graph) }
}

fn flattened(map: &Shape) -> [u64; 2] {
    [map[0], map.elements() / map[0]]
}

/// If the node only turns a graph input to NCHW, drops it and marks the input as channels-last.
fn absorb_into_input(graph: &mut Rewriter, index: usize) -> bool {
    let node = graph.node(index);
    let &[input] = &node.inputs[..] else { return false };
    let shape = Shape::from_channels_last(graph.shape(input));
    // With one channel, exporters write the transpose as a reshape.
    let one_channel = matches!(node.op, Op::Reshape(_))
        && matches!(graph.shape(input)[..], [_, (2..), _, 1])
        && *graph.shape(node.outputs[0]) == shape;
    if !one_channel && !is_transpose(node, TO_NCHW) {
        return false;
    }
    let (chain, start) = elementwise_chain(graph, input);
    if graph.tensor(start).role != Role::Input(AxisOrder::ChannelsFirst) || graph.uses(start) != 1 {
        return false;
    }
    graph.tensor_mut(start).role = Role::Input(AxisOrder::ChannelsLast);
    graph.tensor_mut(start).shape = shape.clone();
    for member in chain {
        graph.tensor_mut(graph.node(member).outputs[0]).shape = shape.clone();
    }
    graph.bypass(index, input, Heir::Producer);
    true
}
