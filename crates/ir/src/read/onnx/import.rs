//! Walks an ONNX graph in execution order, keeping what each name stands for.

use std::collections::BTreeMap;
use std::rc::Rc;

use foldhash::{HashMap, HashSet};

use super::constant::Constant;
use super::lowering::{Failure, Lowering};
use super::{proto, subgraphs};
use crate::read::order::{Wiring, execution_order};
use crate::read::{DeclaredInput, Dim, ReadError, ReadOptions, ReadResult};
use crate::{AxisOrder, DType, Graph, GraphBuilder, Origin, Shape, ShapeError, TensorId};

#[derive(Clone, Debug)]
pub enum Value<'a> {
    Tensor(TensorId),
    /// With its name in the file.
    Constant(&'a str, Rc<Constant>),
}

pub struct Importer<'a> {
    pub builder: GraphBuilder,
    pub opset: i64,
    /// Names that a node or the graph's outputs need.
    pub needed: HashSet<&'a str>,
    /// Origins of a constant's quantisation, waiting for the node that reads the constant.
    pub orphans: HashMap<&'a str, Vec<Origin>>,
    /// For each reason why nodes were left opaque: the first such node, and how many there are.
    pub opaque: BTreeMap<String, (&'a str, usize)>,
    /// Whether an input differs from the size for which the file's inner shapes were written.
    pub resized: bool,
    values: HashMap<&'a str, Value<'a>>,
    initializers: HashMap<&'a str, &'a proto::Tensor>,
    declared: HashMap<&'a str, &'a proto::ValueInfo>,
    symbols: HashMap<&'a str, u64>,
    /// The constants that are already operands in the graph.
    operands: HashMap<(&'a str, Shape), TensorId>,
}

pub fn import(
    source: &proto::Graph,
    opset: i64,
    name: &str,
    options: &ReadOptions,
) -> ReadResult<(Graph, Vec<String>)> {
    fn names(list: &[String]) -> Vec<&str> {
        list.iter().map(String::as_str).collect()
    }
    let wiring: Vec<Wiring<'_>> = (source.nodes.iter())
        .map(|node| Wiring { name: &node.name, inputs: names(&node.inputs), outputs: names(&node.outputs) })
        .collect();
    let mut wanted = names(&options.outputs);
    if wanted.is_empty() {
        wanted.extend(source.outputs.iter().map(|output| output.name.as_str()));
    }
    let shaped = source.value_info.iter().chain(&source.outputs).filter(|info| info.dims().is_some());
    let mut importer = Importer {
        builder: GraphBuilder::new(name),
        opset,
        needed: wanted.iter().copied().collect(),
        orphans: HashMap::default(),
        opaque: BTreeMap::new(),
        resized: false,
        values: HashMap::default(),
        initializers: source.initializers.iter().map(|tensor| (tensor.name.as_str(), tensor)).collect(),
        declared: shaped.map(|info| (info.name.as_str(), info)).collect(),
        symbols: HashMap::default(),
        operands: HashMap::default(),
    };
    // An output may be an input or a weight that is passed straight through, at no cost.
    let inputs: HashSet<&str> = source.inputs.iter().map(|input| input.name.as_str()).collect();
    wanted.retain(|name| !inputs.contains(name) && !importer.initializers.contains_key(name));
    let order = execution_order(&wiring, &wanted)?;
    importer.needed.extend(order.iter().flat_map(|&index| &wiring[index].inputs));
    importer.add_inputs(source, options)?;
    for node in order.into_iter().map(|index| &source.nodes[index]) {
        importer.add_node(node).map_err(|error| error.at_node(&node.name, &node.op_type))?;
    }
    importer.finish(&wanted)
}

impl<'a> Importer<'a> {
    fn add_inputs(&mut self, source: &'a proto::Graph, options: &ReadOptions) -> ReadResult<()> {
        let weights = weight_names(source);
        let mut inputs = Vec::new();
        for input in source.inputs.iter().filter(|input| !self.initializers.contains_key(input.name.as_str())) {
            match self.sizes(input).filter(|_| weights.contains(input.name.as_str())) {
                Some(shape) => {
                    let weight = Constant::new(shape, input.dtype(), |_| None)?;
                    self.values.insert(&input.name, Value::Constant(&input.name, Rc::new(weight)));
                }
                None if self.needed.contains(input.name.as_str()) => inputs.push(input),
                None => {}
            }
        }
        let declared: Vec<DeclaredInput> = inputs.iter().map(|input| declare(input)).collect();
        for (input, shape) in inputs.into_iter().zip(options.resolve_inputs(&declared)?) {
            for (dim, &size) in input.dims().unwrap_or_default().iter().zip(shape.iter()) {
                self.resized |= dim.size > 0 && dim.size as u64 != size;
                if !dim.symbol.is_empty() {
                    self.symbols.insert(&dim.symbol, size);
                }
            }
            let id = self.builder.input(&input.name, shape, input.dtype(), AxisOrder::ChannelsFirst)?;
            self.values.insert(&input.name, Value::Tensor(id));
        }
        Ok(())
    }

    fn add_node(&mut self, node: &'a proto::Node) -> ReadResult<()> {
        let operands = node.inputs.iter().map(|name| self.look_up(name)).collect::<ReadResult<Vec<_>>>()?;
        if let ("If", Some(Some(Value::Constant(_, condition)))) = (node.op_type.as_str(), operands.first())
            && let Some(value) = condition.scalar()
            && let Some(branch) = node.attribute(if value == 0.0 { "else_branch" } else { "then_branch" })
            && let Some(body) = &branch.graph
        {
            return self.inline(body, &node.outputs);
        }
        let known_tensors = self.builder.graph().tensors().len();
        let mut lowering = Lowering::new(self, node, operands.clone());
        let results = match lowering.lower() {
            Ok(results) => results,
            Err(Failure::Invalid(error)) => return Err(error),
            Err(Failure::Unsupported(reason)) => Lowering::new(self, node, operands).opaque(reason)?,
        };
        let mut named = HashSet::default();
        for (name, mut value) in node.outputs.iter().zip(results).filter(|(name, _)| !name.is_empty()) {
            match &mut value {
                Value::Tensor(id) if id.index() >= known_tensors && named.insert(*id) => self.builder.rename(*id, name),
                Value::Tensor(_) => {}
                Value::Constant(label, _) => *label = name,
            }
            self.values.insert(name, value);
        }
        Ok(())
    }

    /// Adds the branch that a constant condition chooses, whose results are then known as `outputs`.
    fn inline(&mut self, body: &'a proto::Graph, outputs: &'a [String]) -> ReadResult<()> {
        self.initializers.extend(body.initializers.iter().map(|tensor| (tensor.name.as_str(), tensor)));
        self.needed.extend(subgraphs::reads(body));
        for node in &body.nodes {
            self.add_node(node).map_err(|error| error.at_node(&node.name, &node.op_type))?;
        }
        for (name, result) in outputs.iter().zip(&body.outputs) {
            let value = self.look_up(&result.name)?;
            self.values.extend(value.map(|value| (name.as_str(), value)));
        }
        Ok(())
    }

    /// `None` is an optional operand that was left out.
    fn look_up(&mut self, name: &'a str) -> ReadResult<Option<Value<'a>>> {
        if name.is_empty() || self.values.contains_key(name) {
            return Ok(self.values.get(name).cloned());
        }
        let tensor = self.initializers.get(name).ok_or_else(|| {
            ReadError::new(format!("it reads '{name}', which is no input, weight or supported output of a node"))
                .remedy("check the model with onnx.checker, or cut it before this node with --outputs")
        })?;
        let value = Value::Constant(name, Rc::new(Constant::from_proto(tensor)?));
        self.values.insert(name, value.clone());
        Ok(Some(value))
    }

    /// The graph's tensor for a value. A constant enters the graph when a node first needs it as an operand.
    pub fn tensor(&mut self, value: &Value<'a>) -> Result<TensorId, ShapeError> {
        match value {
            Value::Tensor(id) => Ok(*id),
            Value::Constant(name, constant) => {
                let key = (*name, constant.shape.clone());
                if let Some(&id) = self.operands.get(&key) {
                    return Ok(id);
                }
                let id = self.builder.constant(name, constant.shape.clone(), constant.dtype)?;
                self.operands.insert(key, id);
                Ok(id)
            }
        }
    }

    /// The shape and type that the file gives for a tensor, unless a resized input has made them stale.
    pub fn declared(&self, name: &str) -> Option<(Shape, DType)> {
        let info = self.declared.get(name).filter(|_| !self.resized)?;
        Some((self.sizes(info)?, info.dtype()))
    }

    fn sizes(&self, info: &proto::ValueInfo) -> Option<Shape> {
        let size = |dim: &proto::Dimension| match dim.size {
            1.. => Some(dim.size as u64),
            _ => self.symbols.get(dim.symbol.as_str()).copied(),
        };
        info.dims()?.iter().map(size).collect::<Option<_>>().map(Shape)
    }

    fn finish(mut self, wanted: &[&'a str]) -> ReadResult<(Graph, Vec<String>)> {
        let mut outputs = Vec::new();
        for name in wanted {
            if let Some(Value::Tensor(id)) = self.look_up(name)? {
                outputs.push(id);
            }
        }
        let Some(graph) = self.builder.finish(&outputs).ok().filter(|graph| !graph.inputs().is_empty()) else {
            return Err(ReadError::new("no output of the graph is computed from an input")
                .remedy("check that the file is whole, or name other tensors with --outputs"));
        };
        let warning = |(reason, (first, count)): (String, (&str, usize))| {
            let others = if count > 1 { format!(" and {} more", count - 1) } else { String::new() };
            format!("{reason}; it runs on the host, with the output shape from the file (node '{first}'{others})")
        };
        Ok((graph, self.opaque.into_iter().map(warning).collect()))
    }
}

fn declare(input: &proto::ValueInfo) -> DeclaredInput {
    let dim = |dim: &proto::Dimension| match dim.size {
        1.. => Dim::Fixed(dim.size as u64),
        _ if dim.symbol.is_empty() => Dim::Unknown,
        _ => Dim::Named(dim.symbol.clone()),
    };
    DeclaredInput { name: input.name.clone(), dims: input.dims().map(|dims| dims.iter().map(dim).collect()) }
}

/// Names read where only weights make sense. An export without parameters lists those as inputs.
fn weight_names(source: &proto::Graph) -> HashSet<&str> {
    let holds_weights = |node: &&proto::Node| match node.op_type.as_str() {
        "Conv" | "ConvTranspose" | "PRelu" => true,
        "Gemm" => node.inputs.len() == 3,
        other => other.ends_with("Normalization") && node.domain.is_empty(),
    };
    source.nodes.iter().filter(holds_weights).flat_map(|node| node.inputs.iter().skip(1)).map(String::as_str).collect()
}
