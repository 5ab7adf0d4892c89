//! Whether a graph works on several independent items at once, and what it is for one of them.

use crate::{Graph, Node, Op, Shape};

impl Graph {
    /// The size of its batch, and the same graph for one item. `None` unless the first axis of every input is one batch
    /// of several items, none of which affects another.
    pub fn one_item(&self) -> Option<(u64, Self)> {
        let items = self.leading_size(2).filter(|&items| items > 1 && self.binding().is_none())?;
        let single = |&id| {
            let input = self.tensor(id);
            (Some(input.name.clone()), Shape([&[1], &input.file_shape()[1..]].concat()))
        };
        let item = self.resized(&Vec::from_iter(self.inputs().iter().map(single)))?;
        let is_alike = item.nodes().len() == self.nodes().len()
            && self.nodes().iter().zip(item.nodes()).all(|(whole, one)| self.keeps_apart(whole, &item, one, items));
        is_alike.then_some((items, item))
    }

    /// The size of the first axis, if all inputs agree on it and have at least `rank` axes.
    pub fn leading_size(&self, rank: usize) -> Option<u64> {
        let size = *self.shape(*self.inputs().first()?).first()?;
        self.inputs().iter().all(|&id| self.shape(id).len() >= rank && self.shape(id)[0] == size).then_some(size)
    }

    /// Whether a node does for each item what `one` does for a single one.
    fn keeps_apart(&self, node: &Node, item: &Self, one: &Node, items: u64) -> bool {
        if node.inputs.iter().zip(&one.inputs).all(|(&whole, &part)| self.shape(whole) == item.shape(part)) {
            // It works on constants alone.
            return self.node_macs(node) == 0;
        }
        let changes = |axis: usize| self.shape(node.inputs[0])[axis] != item.shape(one.inputs[0])[axis];
        let mixes = match node.op {
            Op::Softmax { axis } => changes(axis),
            Op::Recurrent { .. } => !changes(0),
            _ => false,
        };
        let scales = |(&whole, &part): (&_, &_)| {
            item.shape(part).elements().checked_mul(items) == Some(self.shape(whole).elements())
        };
        !mixes
            && node.outputs.iter().zip(&one.outputs).all(scales)
            && item.node_macs(one).checked_mul(items) == Some(self.node_macs(node))
            && item.node_weights(one) == self.node_weights(node)
    }
}
