//! Changing a finished graph: take it apart, alter the parts, and infer its shapes again.

use crate::{Graph, GraphBuilder, Node, NodeSpec, Role, ShapeError, Tensor, TensorId};

/// The parts of a graph, free to change. Nodes stay in execution order.
///
/// Names and types are kept as they stand here. Shapes count only for inputs and constants.
#[derive(Clone, Debug)]
pub struct Draft {
    pub name: String,
    pub tensors: Vec<Tensor>,
    pub nodes: Vec<Node>,
    pub inputs: Vec<TensorId>,
    pub outputs: Vec<TensorId>,
}

impl Graph {
    /// A copy to change, and then to [`Draft::build`].
    pub fn edit(&self) -> Draft {
        let Self { name, tensors, nodes, inputs, outputs } = self.clone();
        Draft { name, tensors, nodes, inputs, outputs }
    }
}

impl Draft {
    pub fn add_tensor(&mut self, tensor: Tensor) -> TensorId {
        self.tensors.push(tensor);
        TensorId(self.tensors.len() as u32 - 1)
    }

    /// Infers every shape again and drops what the outputs do not need. Tensors are numbered anew.
    pub fn build(self) -> Result<Graph, ShapeError> {
        let Self { name, tensors, nodes, inputs, outputs } = self;
        let mut builder = GraphBuilder::new(name);
        let mut built = vec![None; tensors.len()];
        for id in inputs {
            built[id.index()] = Some(operand(&mut builder, &tensors[id.index()])?);
        }
        let resolve = |builder: &mut GraphBuilder, built: &mut [Option<TensorId>], ids: &[TensorId]| {
            let one = |id: &TensorId| match built[id.index()] {
                Some(known) => Ok(known),
                None => operand(builder, &tensors[id.index()]).map(|new| *built[id.index()].insert(new)),
            };
            ids.iter().map(one).collect::<Result<Vec<_>, _>>()
        };
        for Node { name, op, inputs, outputs, weight_dtype, sample, origins } in nodes {
            let inputs = resolve(&mut builder, &mut built, &inputs)?;
            let output_names = outputs.iter().map(|id| tensors[id.index()].name.clone()).collect();
            let spec = NodeSpec { name: name.clone(), op, inputs, output_names, weight_dtype, sample, origins };
            let results = builder.add_many(spec).map_err(|error| ShapeError(format!("node '{name}': {error}")))?;
            for (old, new) in outputs.into_iter().zip(results) {
                builder.set_dtype(new, tensors[old.index()].dtype);
                built[old.index()] = Some(new);
            }
        }
        let outputs = resolve(&mut builder, &mut built, &outputs)?;
        builder.finish(&outputs)
    }
}

/// Adds a tensor that no node writes.
fn operand(builder: &mut GraphBuilder, tensor: &Tensor) -> Result<TensorId, ShapeError> {
    let Tensor { name, shape, dtype, role } = tensor;
    match role {
        Role::Input(order) => builder.input(name, shape.clone(), *dtype, *order),
        Role::Constant => builder.constant(name, shape.clone(), *dtype),
        Role::Activation => Err(ShapeError(format!("tensor '{name}' is read before any node writes it"))),
    }
}
