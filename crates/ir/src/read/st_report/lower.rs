//! Builds the graph from the layer table: inputs, outputs, and the views between ST's shapes and ours.
//!
//! A tensor keeps the rank that its operator needs, whatever the report prints: 4 for anything that slides, 2 for a
//! dense layer. A view is added only where the next operator needs another.

use super::assumptions::Assumptions;
use super::c_model::CModel;
use super::kind::Kind;
use super::layers::{Layer, closes_pair, loose_ends, map_of, unique_names};
use super::summary::Summary;
use crate::read::order::{Wiring, execution_order};
use crate::read::{DeclaredInput, Dim, ReadError, ReadOptions, ReadResult};
use crate::tensor::product;
use crate::{AxisOrder, DType, Graph, GraphBuilder, NodeSpec, Op, Origin, Role, Shape, TensorId};

/// An operator and its operands.
pub(super) type Operation = (Op, Vec<TensorId>);

pub(super) struct Lowering<'a> {
    pub layers: &'a [Layer],
    pub summary: &'a Summary<'a>,
    pub c_model: &'a CModel,
    pub builder: GraphBuilder,
    pub assumptions: Assumptions,
    /// Whether `--input-shape` has made the report's sizes obsolete.
    pub is_resized: bool,
    pub names: &'a [String],
    /// Computed operands that our operator does not take, such as initial states. As outputs, they keep their work.
    side_operands: Vec<TensorId>,
    /// Each layer's output, and the node that writes it.
    pub values: Vec<Option<(TensorId, Option<usize>)>>,
}

/// The graph and its warnings.
pub(super) fn graph(
    name: &str,
    layers: &[Layer],
    assumptions: Assumptions,
    summary: &Summary<'_>,
    c_model: &CModel,
    options: &ReadOptions,
) -> ReadResult<(Graph, Vec<String>)> {
    let names = &unique_names(layers)[..];
    let wire = |(layer, name): (&Layer, _)| Wiring {
        name,
        inputs: layer.inputs.iter().map(|&input| names[input].as_str()).collect(),
        outputs: vec![name],
    };
    let wires: Vec<Wiring<'_>> = layers.iter().zip(names.iter().map(String::as_str)).map(wire).collect();
    let wanted = options.outputs_or(|| loose_ends(layers).into_iter().map(|place| names[place].as_str()).collect());
    if wanted.is_empty() {
        return Err(ReadError::new("no layer of the report is computed from an input").remedy("give the whole report"));
    }
    let order = execution_order(&wires, &wanted)?;

    let (builder, values) = (GraphBuilder::new(name), vec![None; layers.len()]);
    let mut lowering = Lowering {
        layers,
        summary,
        c_model,
        builder,
        assumptions,
        is_resized: false,
        names,
        side_operands: Vec::new(),
        values,
    };
    lowering.add_inputs(options)?;
    for place in order.into_iter().filter(|&place| !matches!(layers[place].kind, Kind::Input | Kind::Constant)) {
        lowering.add_layer(place).map_err(|error| layers[place].locate(error))?;
    }
    let places: std::collections::HashMap<&str, usize> = names.iter().map(String::as_str).zip(0..).collect();
    let output = |name: &&str| lowering.output(places[name], options.outputs.is_empty());
    let mut outputs: Vec<TensorId> = wanted.iter().map(output).collect::<ReadResult<_>>()?;
    outputs.append(&mut lowering.side_operands);
    Ok((lowering.builder.finish(&outputs)?, lowering.assumptions.warnings()))
}

impl<'a> Lowering<'a> {
    fn add_inputs(&mut self, options: &ReadOptions) -> ReadResult<()> {
        let places: Vec<usize> = (0..self.layers.len()).filter(|&at| self.layers[at].kind == Kind::Input).collect();
        let declare = |&place: &usize| DeclaredInput {
            name: self.names[place].clone(),
            dims: Some(self.layers[place].dims.iter().copied().map(Dim::Fixed).collect()),
        };
        let shapes = options.resolve_inputs(&places.iter().map(declare).collect::<Vec<_>>())?;
        let implied = self.implied_input_type();
        for (position, (place, shape)) in places.into_iter().zip(shapes).enumerate() {
            let layer = &self.layers[place];
            self.is_resized |= shape.0 != layer.dims;
            let dtype = self.summary.input_types.get(position).copied().unwrap_or(implied);
            let shape = Shape::from_channels_last(&shape);
            let input = self.builder.input(&self.names[place], shape, dtype, AxisOrder::ChannelsLast);
            self.values[place] = Some((input.map_err(|error| layer.locate(error))?, None));
        }
        Ok(())
    }

    fn add_layer(&mut self, place: usize) -> ReadResult<()> {
        let layer = &self.layers[place];
        let Some(&source) = layer.inputs.first() else { return Err(ReadError::new("it is connected to nothing")) };
        if self.only_states_type(place, source) {
            let value = self.values[source];
            if let Some((_, Some(node))) = value {
                self.builder.add_origin(node, self.origin(place));
            }
            self.values[place] = value;
            return Ok(());
        }
        let (op, mut inputs) = self.operation(place)?;
        let weight_dtype = match op {
            Op::Conv(_) | Op::ConvTranspose { .. } | Op::Dense { .. } => self.match_weights(place, &mut inputs[0])?,
            _ => None,
        };
        let is_opaque = matches!(op, Op::Opaque { .. });
        let spec = NodeSpec::new(&self.names[place], op, &inputs);
        let output = self.builder.add(NodeSpec { weight_dtype, origins: vec![self.origin(place)], ..spec })?;
        let node = self.builder.graph().nodes().len() - 1;
        if is_opaque {
            self.builder.set_dtype(output, self.opaque_type(layer, output));
        } else if !matches!(layer.kind, Kind::Eltwise | Kind::Concat | Kind::Gather) {
            self.keep_side_operands(layer, inputs.len());
        }
        let shape = self.builder.shape(output);
        if !self.is_resized && shape.elements() != layer.elements() {
            let (ours, theirs) = (Shape(shape.to_channels_last()), Shape(layer.dims.clone()));
            return Err(ReadError::new(format!("its inputs give the shape {ours}, but the report says {theirs}"))
                .remedy("give the model itself"));
        }
        let output = match self.is_resized || is_arranged_as(&shape.to_channels_last(), &layer.dims) {
            true => output,
            false => {
                self.add_implied(place, "view", Op::reshape_to(&Shape::from_channels_last(&layer.dims)), output)?
            }
        };
        self.values[place] = Some((output, Some(node)));
        Ok(())
    }

    fn keep_side_operands(&mut self, layer: &Layer, taken: usize) {
        let tensors = layer.inputs.iter().skip(taken).filter_map(|&input| Some(self.values[input]?.0));
        let graph = self.builder.graph();
        self.side_operands.extend(tensors.filter(|&tensor| graph.tensor(tensor).role == Role::Activation));
    }

    /// The layers feeding `layer` that are constants, or those that are not.
    pub fn operands(&self, layer: &'a Layer, constant: bool) -> impl Iterator<Item = usize> + use<'a> {
        let layers = self.layers;
        layer.inputs.iter().copied().filter(move |&input| (layers[input].kind == Kind::Constant) == constant)
    }

    /// Newer reports list a layer's weights and bias as constants that feed it.
    pub fn parameters(&self, layer: &'a Layer) -> u64 {
        let listed = self.operands(layer, true).map(|input| self.layers[input].elements());
        listed.fold(layer.parameters, u64::saturating_add)
    }

    /// Refuses `--input-shape` for a layer that is only understood at the report's sizes.
    pub fn require_own_size(&self, layer: &'a Layer) -> ReadResult<()> {
        match self.is_resized {
            true => Err(self.refusal_to_resize(layer, "the report gives its shape only for its own input size")),
            false => Ok(()),
        }
    }

    /// Stored weights tie a layer to its input's depth, whatever `--input-shape` says.
    pub fn require_depth(&self, layer: &'a Layer, input: TensorId, axis: usize, depth: u64) -> ReadResult<()> {
        match self.builder.shape(input).get(axis) {
            Some(&size) if size != depth => {
                Err(self.refusal_to_resize(layer, &format!("its weights take {depth} inputs, not {size}")))
            }
            _ => Ok(()),
        }
    }

    fn refusal_to_resize(&self, layer: &'a Layer, cause: &str) -> ReadError {
        let is_computed = |&input: &usize| matches!(self.values[input], Some((_, Some(_))));
        let cut: Vec<&str> = self.operands(layer, false).filter(is_computed).map(|at| &self.names[at][..]).collect();
        ReadError::new(cause).remedy(match cut[..] {
            [] => "leave out --input-shape".into(),
            _ => format!("leave out --input-shape, or cut the graph before it with --outputs {}", cut.join(",")),
        })
    }

    fn origin(&self, place: usize) -> Origin {
        let layer = &self.layers[place];
        Origin { name: layer.name.clone(), op: layer.original.clone(), output: self.names[place].clone() }
    }

    /// As in an ONNX file, a quantise and dequantise pair is a tensor's type and no work, unless it makes float data
    /// into int8. After a layer that the tool left in float it does not even do that.
    fn only_states_type(&self, place: usize, source: usize) -> bool {
        let Some((tensor, _)) = self.values[source] else { return false };
        let converts = self.dtype(tensor).is_float() && !matches!(self.layers[source].kind, Kind::Conv | Kind::Dense);
        closes_pair(self.layers, place) || self.layers[place].opens_pair && !converts
    }

    /// One of the graph's outputs, in the type that the whole model hands over if `is_final`.
    fn output(&mut self, place: usize, is_final: bool) -> ReadResult<TensorId> {
        let tensor = self.value(place).map_err(|error| self.layers[place].locate(error))?;
        let dtype = self.output_type().or(closes_pair(self.layers, place).then_some(DType::Fp32));
        match dtype.filter(|dtype| is_final && dtype.is_float() != self.dtype(tensor).is_float()) {
            Some(dtype) => self.add_implied(place, "output_conversion", Op::Convert(dtype), tensor),
            None => Ok(tensor),
        }
    }

    pub fn dtype(&self, tensor: TensorId) -> DType {
        self.builder.graph().tensor(tensor).dtype
    }

    pub fn rank(&self, tensor: TensorId) -> usize {
        self.builder.shape(tensor).len()
    }

    /// The output of the layer at `place`.
    pub fn value(&self, place: usize) -> ReadResult<TensorId> {
        let name = &self.layers[place].name;
        let constant = || ReadError::new(format!("'{name}' is a constant")).remedy("name a computed layer");
        self.values[place].map(|(tensor, _)| tensor).ok_or_else(constant)
    }

    /// The output of `source` as features (rank 2), a sequence (3) or a map (4), for the layer at `place`.
    pub fn view(&mut self, place: usize, source: usize, rank: usize) -> ReadResult<TensorId> {
        let tensor = self.value(source)?;
        let channels = self.layers[source].channels() as i64;
        let target = match rank {
            _ if rank == self.rank(tensor) => return Ok(tensor),
            2 => vec![0, -1],
            3 => vec![0, -1, channels],
            4 if self.layers[source].map()[0] == 1 => vec![0, channels, 1, -1],
            4 => vec![0, channels, -1, 1],
            _ => return Ok(tensor),
        };
        self.reshaped(place, source, Op::Reshape(target))
    }

    /// The output of `source` through the reshape `op`, for the layer at `place`.
    pub fn reshaped(&mut self, place: usize, source: usize, op: Op) -> ReadResult<TensorId> {
        self.add_implied(place, &format!("view_of_{}", self.names[source]), op, self.value(source)?)
    }

    /// Adds a node that the table does not list.
    pub fn add_implied(&mut self, place: usize, role: &str, op: Op, input: TensorId) -> ReadResult<TensorId> {
        Ok(self.builder.add(NodeSpec::new(format!("{}_{role}", self.names[place]), op, &[input]))?)
    }

    /// The constant at `source`, shaped to go with `operand` in the layer at `place`.
    pub fn constant(&mut self, place: usize, source: usize, operand: TensorId) -> ReadResult<TensorId> {
        let (constant, layer, rank) = (&self.layers[source], &self.layers[place], self.rank(operand));
        let (elements, channels) = (constant.elements(), constant.channels());
        let mut dims = constant.dims.clone();
        dims.splice(..0, vec![1; layer.dims.len().saturating_sub(dims.len())]);
        let (batch, [height, width]) = (dims.first().copied().unwrap_or(1), map_of(&dims));
        let broadcasts = layer.kind == Kind::Eltwise;
        let shape = match rank {
            _ if broadcasts && elements == 1 => vec![],
            4 if broadcasts && elements == layer.channels() => vec![1, elements, 1, 1],
            _ if broadcasts && elements == layer.channels() => vec![elements],
            2 => vec![batch, elements / batch],
            3 => vec![batch, product(&[height, width]), channels],
            4 => vec![batch, channels, height, width],
            _ => dims,
        };
        Ok(self.builder.constant(&self.names[source], Shape(shape), self.dtype(operand))?)
    }
}

/// Whether two channels-last shapes of one size differ only in axes of size 1 between the batch and the channels.
fn is_arranged_as(ours: &[u64], theirs: &[u64]) -> bool {
    let sizes = |dims: &[u64]| Vec::from_iter(dims.iter().copied().filter(|&size| size > 1));
    let is_same = ours.len() != theirs.len() || ours == theirs;
    is_same && (ours.first(), ours.last(), sizes(ours)) == (theirs.first(), theirs.last(), sizes(theirs))
}
