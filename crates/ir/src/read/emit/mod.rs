//! Turns each layer of a TFLite, Keras or ncnn file into one or more nodes, with names and origins.

mod layers;
mod notation;
mod speller;
#[cfg(test)]
pub(super) mod testing;

pub(super) use layers::Attention;
pub(super) use notation::{Index, position};

use std::collections::hash_map::Entry;

use foldhash::{HashMap, HashSet};

use super::error::cut_or;
use super::open_sizes::OpenSizes;
use super::{DeclaredInput, Document, ReadError, ReadOptions, ReadResult};
use crate::infer::output_shapes;
use crate::tensor::product;
use crate::{AxisOrder, DType, GraphBuilder, NodeSpec, Op, Origin, Role, Shape, Tensor, TensorId, WeightSample};

/// Every node of a layer repeats the layer's name, so its length is bounded.
const MAX_NAME_BYTES: usize = 2048;

pub(super) struct Emitter {
    pub builder: GraphBuilder,
    pub open_sizes: OpenSizes,
    /// How the file writes four-axis tensors.
    order: AxisOrder,
    /// The layer being read.
    layer: Origin,
    /// Whether a node already bears the layer's own name.
    layer_named: bool,
    /// Of the layer's weights, for the next node that has any.
    sample: WeightSample,
    weight_dtype: Option<DType>,
    is_repeat: bool,
    /// Tensors from this index on belong to the layer being read.
    first_tensor: usize,
    /// For each view that only serves notation, the tensor that it shows.
    viewed: HashMap<TensorId, TensorId>,
    node_names: Names,
    tensor_names: Names,
    warned: HashSet<String>,
    warnings: Vec<String>,
}

impl Emitter {
    pub fn new(name: &str, order: AxisOrder) -> Self {
        Self {
            builder: GraphBuilder::new(name),
            open_sizes: OpenSizes::default(),
            order,
            layer: Origin { name: String::new(), op: String::new(), output: String::new() },
            layer_named: false,
            sample: WeightSample::default(),
            weight_dtype: None,
            is_repeat: false,
            first_tensor: 0,
            viewed: HashMap::default(),
            node_names: Names::default(),
            tensor_names: Names::default(),
            warned: HashSet::default(),
            warnings: Vec::new(),
        }
    }

    pub fn tensor(&self, id: TensorId) -> &Tensor {
        self.builder.graph().tensor(id)
    }

    /// The shape of each input, in the file's axis order.
    pub fn size_inputs(&mut self, declared: &[DeclaredInput], options: &ReadOptions) -> ReadResult<Vec<Shape>> {
        self.open_sizes = options.open_sizes(declared);
        options.size_inputs(declared, declared.len())
    }

    /// A size of the layer's result that depends on the data. `--dim` sets it by the layer's name.
    pub fn run_time_size(&mut self, bound: Option<u64>) -> u64 {
        self.open_sizes.at_run_time(&self.layer.name, &self.layer.name, bound)
    }

    pub fn input(&mut self, name: &str, dims: &[u64], dtype: DType) -> ReadResult<TensorId> {
        let order = if dims.len() == 4 { self.order } else { AxisOrder::ChannelsFirst };
        let name = self.tensor_names.claim(name);
        Ok(self.builder.input(&name, Shape(self.canonical(dims)), dtype, order)?)
    }

    pub fn constant(&mut self, name: &str, dims: &[u64], dtype: DType) -> ReadResult<TensorId> {
        let name = self.tensor_names.claim(name);
        Ok(self.builder.constant(&name, Shape(self.canonical(dims)), dtype)?)
    }

    /// A stored operand of the layer being read, of the same type as `like`.
    pub fn operand(&mut self, dims: &[u64], like: TensorId) -> ReadResult<TensorId> {
        self.constant(&format!("{}/constant", self.layer.name), dims, self.tensor(like).dtype)
    }

    /// Starts a layer of the file: the nodes added from now on come from it.
    pub fn begin(&mut self, name: &str, op: &str, output: &str) {
        self.layer = Origin { name: clipped(name).into(), op: clipped(op).into(), output: clipped(output).into() };
        (self.layer_named, self.is_repeat, self.sample, self.weight_dtype) = Default::default();
        self.first_tensor = self.builder.graph().tensors().len();
    }

    /// Says that the layer has been read before, so that its weights are stored already.
    pub fn repeats_layer(&mut self) {
        self.is_repeat = true;
    }

    /// Gives a result of the layer the file's name and type, unless the layer only passed it on.
    pub fn label(&mut self, id: TensorId, name: &str, dtype: Option<DType>) {
        if id.index() >= self.first_tensor && !self.tensor(id).is_constant() {
            self.builder.rename(id, &self.tensor_names.claim(name));
            self.builder.set_dtype(id, dtype.unwrap_or(self.tensor(id).dtype));
        }
    }

    /// Adds an operator whose attributes are already canonical.
    pub fn add(&mut self, op: Op, inputs: &[TensorId]) -> ReadResult<TensorId> {
        Ok(self.add_many(op, inputs)?[0])
    }

    pub fn add_weighted(&mut self, op: Op, inputs: &[TensorId], weights: Option<DType>) -> ReadResult<TensorId> {
        self.type_weights(weights);
        self.add(op, inputs)
    }

    /// Says what the file shows of the weights of the next product that is added.
    pub fn sample_weights(&mut self, sample: WeightSample) {
        self.sample = sample;
    }

    pub fn type_weights(&mut self, dtype: Option<DType>) {
        self.weight_dtype = dtype;
    }

    fn add_many(&mut self, op: Op, inputs: &[TensorId]) -> ReadResult<Vec<TensorId>> {
        if self.all_constant(inputs) {
            return self.fold(&op, inputs);
        }
        let mut spec = self.spec(op, inputs, !self.layer_named);
        self.layer_named = true;
        spec.weight_dtype = self.weight_dtype.take().filter(|&dtype| dtype != self.tensor(inputs[0]).dtype);
        spec.sample = WeightSample { is_shared: self.is_repeat, ..std::mem::take(&mut self.sample) };
        spec.origins.push(self.layer.clone());
        Ok(self.builder.add_many(spec)?)
    }

    /// `id` seen with the canonical `shape`, for the sake of notation. Views of views collapse.
    pub fn view(&mut self, id: TensorId, shape: &[u64]) -> ReadResult<TensorId> {
        let root = self.behind_view(id);
        if let Some(same) = [id, root].into_iter().find(|&id| self.builder.shape(id)[..] == *shape) {
            return Ok(same);
        }
        if self.all_constant(&[id]) {
            return Ok(self.fold(&Op::reshape_to(shape), &[id])?[0]);
        }
        let spec = self.spec(Op::reshape_to(shape), &[root], false);
        let view = self.builder.add(spec)?;
        self.viewed.insert(view, root);
        Ok(view)
    }

    /// An operator that we do not know, with output sizes as the file writes them.
    pub fn unknown(&mut self, inputs: &[TensorId], outputs: &[Vec<u64>]) -> ReadResult<Vec<TensorId>> {
        if !self.all_constant(inputs) {
            self.warn(format!("npusim does not know the operator {}, so its arithmetic is not counted", self.layer.op));
        }
        self.opaque(inputs, outputs, None)
    }

    /// One that only the host can run, in this many steps for each value of its largest result or first input.
    pub fn on_host(&mut self, inputs: &[TensorId], outputs: &[Vec<u64>], each: u64) -> ReadResult<Vec<TensorId>> {
        let read = inputs.first().map(|&id| self.tensor(id).shape.elements());
        let values = outputs.iter().map(|dims| product(dims)).chain(read).max().unwrap_or(1);
        self.opaque(inputs, outputs, Some(values.saturating_mul(each)))
    }

    pub fn opaque(
        &mut self,
        inputs: &[TensorId],
        outputs: &[Vec<u64>],
        steps: Option<u64>,
    ) -> ReadResult<Vec<TensorId>> {
        let shapes = outputs.iter().map(|dims| Shape(self.canonical(dims))).collect();
        self.add_many(Op::Opaque { op: self.layer.op.clone(), shapes, steps }, inputs)
    }

    /// A stored value as one that changes, so that work on it is not done ahead of time.
    pub fn state(&mut self, id: TensorId) -> ReadResult<TensorId> {
        let Tensor { shape, dtype, role: Role::Constant, .. } = self.tensor(id).clone() else { return Ok(id) };
        let spec = self.spec(Op::state(shape), &[], false);
        let state = self.builder.add(spec)?;
        self.builder.set_dtype(state, dtype);
        Ok(state)
    }

    /// Those of some named tensors at which the graph could end and still do some work.
    pub fn cut<'n>(&self, tensors: impl IntoIterator<Item = (&'n str, TensorId)>) -> Vec<&'n str> {
        let is_worked = self.builder.graph().worked_tensors();
        tensors.into_iter().filter(|(_, id)| is_worked[id.index()]).map(|(name, _)| name).collect()
    }

    /// Warns at the layer being read, once for each message.
    pub fn warn(&mut self, message: String) {
        if !self.warned.contains(&message) {
            self.warnings.push(format!("node '{}': {message}", self.layer.name));
            self.warned.insert(message);
        }
    }

    /// Outputs that are constants, such as a detector's anchors, take no work and are left out.
    pub fn finish(self, format: &'static str, outputs: &[TensorId]) -> ReadResult<Document> {
        let computed: Vec<TensorId> = outputs.iter().copied().filter(|&id| !self.tensor(id).is_constant()).collect();
        if !computed.iter().any(|&id| self.tensor(id).role == Role::Activation) {
            return Err(ReadError::new("no operator lies between its inputs and its outputs")
                .remedy("check that the file is whole, or name other tensors with --outputs"));
        }
        let graph = Some(self.builder.finish_with_all_work(&computed)?);
        let warnings = [self.warnings, self.open_sizes.finish()?].concat();
        Ok(Document { format, graph, warnings, ..Document::default() })
    }

    fn behind_view(&self, id: TensorId) -> TensorId {
        self.viewed.get(&id).copied().unwrap_or(id)
    }

    fn all_constant(&self, inputs: &[TensorId]) -> bool {
        !inputs.is_empty() && inputs.iter().all(|&id| self.tensor(id).is_constant())
    }

    /// Work on constants is done ahead of time. The result keeps the stored type, so a dequantisation vanishes.
    fn fold(&mut self, op: &Op, inputs: &[TensorId]) -> ReadResult<Vec<TensorId>> {
        let shapes: Vec<&Shape> = inputs.iter().map(|&id| self.builder.shape(id)).collect();
        let Tensor { name, dtype, .. } = self.tensor(inputs[0]).clone();
        let shapes = output_shapes(op, &shapes)?;
        let constant = |shape| Ok(self.builder.constant(&self.tensor_names.claim(&name), shape, dtype)?);
        shapes.into_iter().map(constant).collect()
    }

    fn spec(&mut self, op: Op, inputs: &[TensorId], bears_layer_name: bool) -> NodeSpec {
        let part = format!("{}/{}", self.layer.name, op.name());
        let mut spec =
            NodeSpec::new(self.node_names.claim(if bears_layer_name { &self.layer.name } else { &part }), op, inputs);
        spec.output_names.push(self.tensor_names.claim(&part));
        spec
    }
}

/// Hands out names that differ, by numbering repeats.
#[derive(Default)]
pub(super) struct Names(HashMap<String, usize>);

impl Names {
    pub fn with_capacity(names: usize) -> Self {
        Self(HashMap::with_capacity_and_hasher(names, Default::default()))
    }

    pub fn claim(&mut self, wanted: &str) -> String {
        let wanted = clipped(wanted);
        let mut name = wanted.to_string();
        loop {
            // Names can be hundreds of bytes long, so a new one is hashed only once.
            if let Entry::Vacant(free) = self.0.entry(name) {
                return free.insert_entry(0).key().clone();
            }
            let repeats = self.0.entry(wanted.into()).or_default();
            *repeats += 1;
            name = format!("{wanted}_{repeats}");
        }
    }
}

fn clipped(name: &str) -> &str {
    &name[..name.floor_char_boundary(MAX_NAME_BYTES)]
}

/// A size or count from a file, which must not be negative.
pub(super) fn size(value: i64) -> ReadResult<u64> {
    u64::try_from(value).map_err(|_| ReadError::new(format!("{value} cannot be a size")))
}

pub(super) fn sizes(values: &[i64]) -> ReadResult<Vec<u64>> {
    values.iter().copied().map(size).collect()
}

/// An operator that we do not know, whose output shape the file gives only for its own input size.
pub(super) fn unknown_after_resize(cut: &[&str]) -> ReadError {
    ReadError::new(
        "npusim does not know this operator, and the file gives its output shape only for another input size",
    )
    .remedy(cut_or("leave out --input-shape", cut))
}
