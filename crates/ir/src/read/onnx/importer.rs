//! What each name of an ONNX graph stands for, from its inputs to its outputs.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use foldhash::{HashMap, HashSet};

use super::constant::Constant;
use super::{proto, subgraphs};
use crate::read::error::cut_or;
use crate::read::open_sizes::OpenSizes;
use crate::read::{DeclaredInput, Dim, Document, ReadError, ReadOptions, ReadResult};
use crate::{AxisOrder, DType, Graph, GraphBuilder, Origin, Role, Shape, ShapeError, Tensor, TensorId};

#[derive(Clone, Debug)]
pub enum Value<'a> {
    Tensor(TensorId),
    /// With its name in the file.
    Constant(&'a str, Rc<Constant>),
    /// Only the operators on sequences, and bodies, take one.
    Sequence(Rc<[Value<'a>]>),
}

impl Value<'_> {
    /// Those of a sequence, or else the value itself.
    pub fn items(&self) -> &[Self] {
        match self {
            Self::Sequence(items) => items,
            value => std::slice::from_ref(value),
        }
    }
}

pub struct Importer<'a> {
    pub builder: GraphBuilder,
    pub opset: i64,
    /// Names that a node or the graph's outputs need.
    pub needed: HashSet<&'a str>,
    /// Origins of a constant's quantisation, waiting for the node that reads the constant.
    pub orphans: HashMap<&'a str, Vec<Origin>>,
    /// For each warning: the first node that it is of, and how many there are.
    pub warnings: BTreeMap<String, (&'a str, usize)>,
    pub open_sizes: OpenSizes,
    /// The nodes of bodies that have been read.
    pub unrolled: usize,
    /// How often each of those has been, by its address.
    visits: HashMap<*const proto::Node, usize>,
    /// Whether an input differs from the size for which the file's inner shapes were written.
    pub resized: bool,
    values: HashMap<&'a str, Value<'a>>,
    initializers: HashMap<&'a str, &'a proto::Tensor>,
    declared: HashMap<&'a str, &'a proto::ValueInfo>,
    symbols: HashMap<&'a str, u64>,
    /// The constants that are already operands in the graph.
    operands: HashMap<(&'a str, Shape), TensorId>,
}

impl<'a> Importer<'a> {
    pub fn new(source: &'a proto::Graph, opset: i64, name: &str) -> Self {
        let mut importer = Self {
            builder: GraphBuilder::new(name),
            opset,
            needed: HashSet::default(),
            orphans: HashMap::default(),
            warnings: BTreeMap::new(),
            open_sizes: OpenSizes::default(),
            unrolled: 0,
            visits: HashMap::default(),
            resized: false,
            values: HashMap::default(),
            initializers: HashMap::default(),
            declared: HashMap::default(),
            symbols: HashMap::default(),
            operands: HashMap::default(),
        };
        importer.note_tensors(source);
        importer
    }

    /// Makes a graph's weights and shapes known, in place of any of the same name.
    fn note_tensors(&mut self, graph: &'a proto::Graph) {
        let shaped = graph.value_info.iter().chain(&graph.outputs).filter(|info| info.dims().is_some());
        self.declared.extend(shaped.map(|info| (info.name.as_str(), info)));
        for tensor in &graph.initializers {
            self.values.remove(tensor.name.as_str());
            self.initializers.insert(&tensor.name, tensor);
        }
    }

    pub fn is_weight(&self, name: &str) -> bool {
        self.initializers.contains_key(name)
    }

    /// `--outputs` cannot reach into a body, so the way around a fault in one is to stop at what its node `reads`.
    pub fn cut_before_body(&self, error: ReadError, node: &proto::Node, reads: &[&str]) -> ReadError {
        if node.attributes.iter().all(|attribute| attribute.graph.is_none()) {
            return error;
        }
        let is_worked = self.builder.graph().worked_tensors();
        let has_work = |name: &&str| matches!(self.values.get(name), Some(Value::Tensor(id)) if is_worked[id.index()]);
        let cut = BTreeSet::from_iter(reads.iter().copied().filter(has_work));
        if cut.is_empty() {
            error
        } else {
            error.remedy_instead(cut_or("export the model without it", &Vec::from_iter(cut)))
        }
    }

    pub fn add_inputs(&mut self, source: &'a proto::Graph, options: &ReadOptions) -> ReadResult<()> {
        let weights = weight_names(source);
        let (mut inputs, mut unused) = (Vec::new(), Vec::new());
        for input in source.inputs.iter().filter(|input| !self.initializers.contains_key(input.name.as_str())) {
            match self.sizes(input).filter(|_| weights.contains(input.name.as_str())) {
                Some(shape) => {
                    let weight = Constant::shaped(shape, input.dtype())?;
                    self.values.insert(&input.name, Value::Constant(&input.name, Rc::new(weight)));
                }
                None if self.needed.contains(input.name.as_str()) => inputs.push(input),
                None => unused.push(input),
            }
        }
        let declared: Vec<DeclaredInput> = inputs.iter().chain(&unused).map(|input| declare(input)).collect();
        self.open_sizes = options.open_sizes(&declared);
        for (input, shape) in inputs.iter().zip(options.size_inputs(&declared, inputs.len())?) {
            for (dim, &size) in input.dims().unwrap_or_default().iter().zip(shape.iter()) {
                self.resized |= dim.size.is_some_and(|own| own > 0 && own as u64 != size);
                if !dim.symbol.is_empty() {
                    self.symbols.insert(&dim.symbol, size);
                }
            }
            if input.dims().and_then(<[_]>::first).is_some_and(|dim| dim.size == Some(0))
                && options.input_shapes.is_empty()
            {
                let warning = "an input's first size is 0, which is taken for a batch of 1 given at run time";
                self.warnings.entry(warning.into()).or_insert((&input.name, 0)).1 += 1;
            }
            // An empty input, such as the cache before the first token, holds no data.
            let value = match shape.contains(&0) {
                true => Value::Constant(&input.name, Rc::new(Constant::shaped(shape, input.dtype())?)),
                false => {
                    Value::Tensor(self.builder.input(&input.name, shape, input.dtype(), AxisOrder::ChannelsFirst)?)
                }
            };
            self.values.insert(&input.name, value);
        }
        Ok(())
    }

    /// Counts a visit to a node, and returns how many came before.
    pub fn visit(&mut self, node: &proto::Node) -> usize {
        self.visits.get_mut(&std::ptr::from_ref(node)).map_or(0, |visits| std::mem::replace(visits, *visits + 1))
    }

    /// Gives a node's results the names of its outputs. Tensors before `known_tensors` were only passed on.
    pub fn define(&mut self, node: &'a proto::Node, results: Vec<Value<'a>>, known_tensors: usize, turn: usize) {
        let mut named = HashSet::default();
        for (name, mut value) in node.outputs.iter().zip(results).filter(|(name, _)| !name.is_empty()) {
            match &mut value {
                Value::Tensor(id) if id.index() >= known_tensors && named.insert(*id) => {
                    self.builder.rename(*id, &in_turn(name, turn));
                }
                Value::Tensor(_) | Value::Sequence(_) => {}
                Value::Constant(label, _) => *label = name,
            }
            self.values.insert(name, value);
        }
    }

    /// Makes a body's own names known, in place of those of any earlier body or turn.
    pub fn enter(&mut self, body: &'a proto::Graph, arguments: &[Value<'a>]) {
        self.note_tensors(body);
        self.values.extend(body.inputs.iter().map(|input| input.name.as_str()).zip(arguments.iter().cloned()));
        self.needed.extend(subgraphs::reads(body));
        body.nodes.iter().for_each(|node| _ = self.visits.entry(node).or_default());
        self.unrolled += 1 + body.nodes.len() + body.inputs.len() + body.initializers.len() + body.value_info.len() / 8;
    }

    pub fn is_in_body(&self, node: &proto::Node) -> bool {
        self.visits.contains_key(&std::ptr::from_ref(node))
    }

    /// `None` is an optional operand that was left out.
    pub fn look_up(&mut self, name: &'a str) -> ReadResult<Option<Value<'a>>> {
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
            Value::Sequence(_) => Err(ShapeError("it needs a tensor, but is given a sequence".into())),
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

    /// What the file says of one axis of a tensor: its size, or else a name for that.
    pub fn declared_axis(&self, name: &str, axis: usize) -> (Option<u64>, Option<&'a str>) {
        let dim = self.declared.get(name).and_then(|info| info.dims()?.get(axis));
        let symbol = dim.map(|dim| dim.symbol.as_str()).filter(|symbol| !symbol.is_empty());
        (dim.filter(|_| !self.resized).and_then(|dim| self.size(dim)), symbol)
    }

    fn size(&self, dim: &proto::Dimension) -> Option<u64> {
        dim.size.filter(|&size| size > 0).map(|size| size as u64).or_else(|| self.symbols.get(&*dim.symbol).copied())
    }

    fn sizes(&self, info: &proto::ValueInfo) -> Option<Shape> {
        info.dims()?.iter().map(|dim| self.size(dim)).collect::<Option<_>>().map(Shape)
    }

    pub fn finish(mut self, wanted: &[&'a str]) -> ReadResult<Document> {
        let (mut outputs, mut constant_outputs) = (Vec::new(), Vec::new());
        for &name in wanted {
            for value in self.look_up(name)?.iter().flat_map(Value::items) {
                match value {
                    Value::Tensor(id) => outputs.push(*id),
                    Value::Constant(_, constant) => {
                        let (shape, dtype) = (constant.shape.clone(), constant.dtype);
                        let tensor = Tensor { name: name.into(), shape, dtype, role: Role::Constant };
                        constant_outputs.push((outputs.len() + constant_outputs.len(), tensor));
                    }
                    Value::Sequence(_) => {}
                }
            }
        }
        let graph = match self.builder.finish_with_all_work(&outputs) {
            Ok(graph) => graph,
            Err(_) if !constant_outputs.is_empty() => Graph::default(),
            Err(_) => return Err(ReadError::no_work()),
        };
        let warning = |(warning, (first, count)): (String, (&str, usize))| {
            let others = if count > 1 { format!(" and {} more", count - 1) } else { String::new() };
            format!("{warning} ('{first}'{others})")
        };
        let warnings = self.warnings.into_iter().map(warning).chain(self.open_sizes.finish()?).collect();
        Ok(Document { format: "ONNX", graph: Some(graph), constant_outputs, warnings, ..Document::default() })
    }
}

/// A name from a loop's body, for one of its turns.
pub fn in_turn(name: &str, turn: usize) -> String {
    if turn == 0 { name.into() } else { format!("{name}@{turn}") }
}

fn declare(input: &proto::ValueInfo) -> DeclaredInput {
    // Some converters write an open batch as 0.
    let dim = |(axis, dim): (usize, &proto::Dimension)| match dim.size {
        Some(size) if size >= i64::from(axis == 0) && dim.symbol.is_empty() || size > 0 => Dim::Fixed(size as u64),
        _ if dim.symbol.is_empty() => Dim::Unknown,
        _ => Dim::Named(dim.symbol.clone()),
    };
    let dims = input.dims().map(|dims| dims.iter().enumerate().map(dim).collect());
    DeclaredInput { name: input.name.clone(), dims }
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
