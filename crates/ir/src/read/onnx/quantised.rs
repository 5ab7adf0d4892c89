//! Reads QuantizeLinear and DequantizeLinear as the types of tensors.
//!
//! A node that the file writes in floats runs in integers if it reads only dequantised tensors, and either has
//! quantised weights or leads to nothing but quantisation. What is left of the pairs are the real conversions.

use foldhash::HashMap;

use crate::rewrite::{Heir, Rewriter, rewrite};
use crate::{DType, Graph, Node, Op, ShapeError, TensorId};

pub fn read_as_types(graph: &Graph) -> Result<Graph, ShapeError> {
    let at_edge = quantised_ahead(graph, is_view);
    let mut draft = graph.edit();
    // Some tools quantise only the activations in the file, and leave rounded weights as floats. Where other layers
    // have integer weights, float ones mark a layer that was left out.
    let marks_weights = graph.nodes().iter().any(|node| node.weight_dtype.is_some_and(|dtype| !dtype.is_float()));
    let ahead = quantised_ahead(graph, |node| can_run_in_integers(node, marks_weights));
    // For each tensor: whether the file calls it float while it is held as integers.
    let mut packed = vec![false; draft.tensors.len()];
    for &id in graph.inputs() {
        if let Some(dtype) = at_edge[id.index()] {
            (draft.tensors[id.index()].dtype, packed[id.index()]) = (dtype, true);
        }
    }
    let mut pass = Pass { source: graph, marks_weights, ahead, packed, unpacked: HashMap::default() };
    let mut draft = rewrite(draft, |rewriter, node| pass.step(rewriter, node));
    for node in &mut draft.nodes {
        let input = node.inputs.first().map(|id| draft.tensors[id.index()].dtype);
        node.weight_dtype.take_if(|dtype| Some(*dtype) == input);
    }
    draft.build()
}

fn is_source(node: &Node, op_type: &str) -> bool {
    matches!(node.op, Op::Convert(_)) && node.origins.first().is_some_and(|origin| origin.op == op_type)
}

fn is_view(node: &Node) -> bool {
    matches!(node.op, Op::Reshape(_) | Op::Transpose(_))
}

fn can_run_in_integers(node: &Node, marks_weights: bool) -> bool {
    let left_out = marks_weights && node.weight_dtype.is_some_and(DType::is_float);
    !left_out && !matches!(node.op, Op::Opaque { .. } | Op::Convert(_))
}

/// For each tensor, the type to which every path from it is quantised, passing only nodes that `passes` accepts.
fn quantised_ahead(graph: &Graph, passes: impl Fn(&Node) -> bool) -> Vec<Option<DType>> {
    let mut ahead = vec![None; graph.tensors().len()];
    let mut stays_float = vec![false; ahead.len()];
    graph.outputs().iter().for_each(|id| stays_float[id.index()] = true);
    for node in graph.nodes().iter().rev() {
        let blocked = !passes(node) || node.outputs.iter().any(|id| stays_float[id.index()]);
        let dtype = match node.op {
            Op::Convert(dtype) if is_source(node, "QuantizeLinear") => Some(dtype),
            _ => node.outputs.iter().find_map(|id| ahead[id.index()]).filter(|_| !blocked),
        };
        for id in &node.inputs {
            stays_float[id.index()] |= dtype.is_none();
            ahead[id.index()] = dtype.filter(|_| !stays_float[id.index()]);
        }
    }
    ahead
}

struct Pass<'g> {
    source: &'g Graph,
    marks_weights: bool,
    ahead: Vec<Option<DType>>,
    packed: Vec<bool>,
    /// The float copy of each packed tensor that a float node has read.
    unpacked: HashMap<TensorId, TensorId>,
}

impl Pass<'_> {
    fn step(&mut self, graph: &mut Rewriter, mut node: Node) {
        if is_source(&node, "DequantizeLinear") {
            self.packed[node.outputs[0].index()] = true;
            let index = graph.push(node);
            return graph.bypass(index, graph.node(index).inputs[0], Heir::Reader);
        }
        if is_source(&node, "QuantizeLinear") {
            let (dtype, index) = (graph.tensor(node.outputs[0]).dtype, graph.push(node));
            let input = graph.node(index).inputs[0];
            if graph.tensor(input).dtype == dtype {
                graph.bypass(index, input, Heir::Producer);
            }
            return;
        }
        match self.integer_type(graph, &node) {
            Some(dtype) => {
                node.weight_dtype.take_if(|stored| stored.is_float());
                for &id in node.outputs.iter().filter(|&&id| self.source.tensor(id).dtype.is_float()) {
                    graph.tensor_mut(id).dtype = self.ahead[id.index()].filter(|_| !is_view(&node)).unwrap_or(dtype);
                    self.packed[id.index()] = true;
                }
            }
            None => {
                for id in node.inputs.iter_mut().filter(|id| self.packed[id.index()]) {
                    *id = *self.unpacked.entry(*id).or_insert_with(|| unpack(graph, self.source, *id));
                }
            }
        }
        graph.push(node);
    }

    /// The type that a node reads, if it runs in integers.
    fn integer_type(&self, graph: &Rewriter, node: &Node) -> Option<DType> {
        let is_float =
            |id: &&TensorId| self.source.tensor(**id).dtype.is_float() && !self.source.tensor(**id).is_constant();
        let mut floats = node.inputs.iter().filter(is_float);
        let first = *floats.clone().next()?;
        let stays_quantised = (self.marks_weights && node.weight_dtype.is_some())
            || is_view(node)
            || node.outputs.iter().all(|id| self.ahead[id.index()].is_some());
        let runs = can_run_in_integers(node, self.marks_weights)
            && stays_quantised
            && floats.all(|id| self.packed[id.index()]);
        runs.then(|| graph.tensor(graph.current(first)).dtype)
    }
}

/// Pushes the conversion of a packed tensor to the float type that the file gives it.
fn unpack(graph: &mut Rewriter, source: &Graph, id: TensorId) -> TensorId {
    let tensor = source.tensor(id);
    let name = format!("{}/float", tensor.name);
    let output = graph.new_tensor(name.clone(), tensor.shape.clone(), tensor.dtype);
    graph.push(Node::added(name, Op::Convert(tensor.dtype), &[id], &[output]));
    output
}
