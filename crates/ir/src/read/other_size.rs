//! A model at another input size than its own. It must stay the same network, or the user must be told.

use super::{Document, ReadError, ReadOptions, ReadResult};
use crate::{Graph, Node, Op, ResizeTo, Shape, TensorId};

/// Layers that get a warning each, for one cause.
const MAX_NAMED_LAYERS: usize = 5;

/// `as_written` is the file read with the options' shapes, and `own` the same at its own size.
pub(super) fn reconcile(
    as_written: ReadResult<Document>,
    own: Document,
    options: &ReadOptions,
) -> ReadResult<Document> {
    let Some(own_graph) = &own.graph else { return as_written };
    let pairs = || as_written.iter().flat_map(|document| &document.graph).flat_map(|graph| Pair::all(own_graph, graph));
    if let Some(pair) = pairs().find(Pair::multiplies_rows) {
        let [from, to] = [&pair.new.inputs, &pair.new.outputs].map(|ids| pair.new_graph.shape(ids[0]));
        return Err(ReadError::new(format!(
            "it turns {from} into {to}, so that one image is several rows; the layers and weights after it are for one size"
        ))
        .remedy("leave out --input-shape, or export the model again at this size")
        .at_node(&pair.new.name, "Reshape"));
    }
    let mut document = match as_written.is_err() || pairs().any(|pair| pair.is_fixed()) {
        false => as_written?,
        true => in_proportion(&own, options).ok_or_else(|| {
            as_written
                .err()
                .unwrap_or_else(|| ReadError::new("its fixed sizes cannot follow --input-shape"))
                .remedy(remedy(options))
        })?,
    };
    for doubt in [Pair::other_weights, Pair::old_positions] {
        let pairs = document.graph.iter().flat_map(|graph| Pair::all(own_graph, graph));
        let mut warnings: Vec<String> = pairs.filter_map(|pair| doubt(&pair)).collect();
        if let more @ 1.. = warnings.len().saturating_sub(MAX_NAMED_LAYERS) {
            warnings.splice(MAX_NAMED_LAYERS.., [format!("so do {more} more")]);
        }
        document.warnings.extend(warnings);
    }
    Ok(document)
}

fn remedy(options: &ReadOptions) -> &'static str {
    // Of an image's axes after the batch, one holds the channels.
    let has_odd_side = |shape: &Shape| shape.len() == 4 && shape[1..].iter().filter(|&size| size % 32 != 0).count() > 1;
    if options.input_shapes.iter().any(|(_, shape)| shape.elements() > crate::limits::MAX_ELEMENTS) {
        "give a smaller --input-shape"
    } else if options.input_shapes.iter().any(|(_, shape)| has_odd_side(shape)) {
        "the model reads at its own size; another must suit its strides, often as a multiple of 32"
    } else {
        "the model reads at its own size, which is written into it; export it again at this one, or with open sizes"
    }
}

fn in_proportion(own: &Document, options: &ReadOptions) -> Option<Document> {
    let mut document = Document { graph: Some(own.graph.as_ref()?.resized(&options.input_shapes)?), ..own.clone() };
    document.warnings.push(
        "the file is fixed to another input size, so its reshapes, resizes and constant grids were scaled in \
         proportion; to deploy this size, export the model again"
            .into(),
    );
    Some(document)
}

fn batch(graph: &Graph) -> Option<u64> {
    graph.shape(*graph.inputs().first()?).first().copied()
}

/// One node at the model's own size and at the new one.
struct Pair<'a> {
    old_graph: &'a Graph,
    new_graph: &'a Graph,
    old: &'a Node,
    new: &'a Node,
}

impl<'a> Pair<'a> {
    /// By name, since a reader adds views only where a size needs them.
    fn all(old_graph: &'a Graph, new_graph: &'a Graph) -> impl Iterator<Item = Self> {
        let olds: foldhash::HashMap<&str, &Node> = old_graph.nodes().iter().map(|node| (&*node.name, node)).collect();
        new_graph.nodes().iter().filter(|node| !node.inputs.is_empty()).filter_map(move |new| {
            let old = *olds.get(&*new.name).filter(|old| old.op.name() == new.op.name() && !old.inputs.is_empty())?;
            Some(Self { old_graph, new_graph, old, new })
        })
    }

    /// For a reshape that kept the batch at the model's own size, the new sizes of that axis before and after it.
    fn batches(&self) -> Option<[u64; 2]> {
        let ends =
            |graph: &Graph, node: &Node| [&node.inputs, &node.outputs].map(|ids| graph.shape(ids[0]).first().copied());
        match (&self.new.op, ends(self.old_graph, self.old), ends(self.new_graph, self.new)) {
            (Op::Reshape(_), [was, kept], [Some(before), Some(after)]) if was == kept => Some([before, after]),
            _ => None,
        }
    }

    /// Whether it makes more items of the batch, and they last to an output.
    fn multiplies_rows(&self) -> bool {
        let leading = |graph: &Graph, id: &TensorId| graph.shape(*id).first().copied();
        let [was, now] = [self.old_graph, self.new_graph].map(batch);
        let mut outputs = self.old_graph.outputs().iter().zip(self.new_graph.outputs());
        self.batches().is_some_and(|[before, after]| Some(before) == now && after > before)
            && outputs.any(|(old, new)| leading(self.old_graph, old) == was && leading(self.new_graph, new) > now)
    }

    /// Whether the file has the old size written into this node, so that it did not follow its input.
    fn is_fixed(&self) -> bool {
        let [old, new] = [self.old_graph.shape(self.old.inputs[0]), self.new_graph.shape(self.new.inputs[0])];
        match (&self.old.op, &self.new.op) {
            (Op::Resize { to: ResizeTo::Size(was), .. }, Op::Resize { to: ResizeTo::Size(now), .. }) => {
                was == now && old[2..] != new[2..]
            }
            _ => {
                batch(self.old_graph) != batch(self.new_graph)
                    && self.batches().is_some_and(|[before, after]| after < before)
            }
        }
    }

    /// For a node that samples a changed input at stored positions, which cannot be scaled.
    fn old_positions(&self) -> Option<String> {
        let [old, new] = [self.old_graph.shape(self.old.inputs[0]), self.new_graph.shape(self.new.inputs[0])];
        let result = self.new_graph.shape(self.new.outputs[0]);
        let samples = match (&self.new.op, &self.new.inputs[..]) {
            (&Op::Gather { axis }, &[_, indices]) => {
                let indices = self.new_graph.tensor(indices);
                let is_stored = indices.is_constant() && indices.shape.elements() > 1;
                is_stored
                    && old.get(axis) != new.get(axis)
                    && result.get(axis) == self.old_graph.shape(self.old.outputs[0]).get(axis)
            }
            (Op::Opaque { .. }, _) => {
                let is_map = result.len() == 4 && result.first() == new.first();
                is_map && old != new && result == self.old_graph.shape(self.old.outputs[0])
            }
            _ => false,
        };
        samples.then(|| {
            let (name, op) = (&self.new.name, self.new.op.name());
            format!(
                "node '{name}' ({op}) now takes {new}, but still picks the positions that the file stores for {old}: \
                 the work after it may be too little, so export the model again at this size"
            )
        })
    }

    fn other_weights(&self) -> Option<String> {
        let (was, now) = (self.old_graph.node_weights(self.old), self.new_graph.node_weights(self.new));
        (was != now).then(|| {
            let (name, op, input) = (&self.new.name, self.new.op.name(), self.new_graph.shape(self.new.inputs[0]));
            format!(
                "node '{name}' ({op}) now takes {input}, and needs {now} weights where the file has {was}: this is \
                 another network, which must be trained again"
            )
        })
    }
}
