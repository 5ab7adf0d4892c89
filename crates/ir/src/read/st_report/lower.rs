//! Builds the graph from the layer table: inputs, element types, and the views between ST's shapes and ours.
//!
//! A tensor keeps the rank that its operator needs, whatever the report prints: 4 for anything that slides, 2 for a
//! dense layer. A view is added only where the next operator needs another.

use super::assumptions::Assumptions;
use super::c_model::CModel;
use super::kind::{Kind, operator};
use super::layers::Layer;
use super::summary::Summary;
use super::wiring;
use crate::read::order::{Wiring, execution_order};
use crate::read::{DeclaredInput, Dim, ReadError, ReadOptions, ReadResult};
use crate::{AxisOrder, DType, Graph, GraphBuilder, NodeSpec, Op, Origin, Shape, TensorId};

pub(super) struct Lowering<'a> {
    pub layers: &'a [Layer],
    pub summary: &'a Summary<'a>,
    pub c_model: &'a CModel,
    pub builder: GraphBuilder,
    pub assumptions: Assumptions,
    /// Whether `--input-shape` has made the report's sizes obsolete.
    pub is_resized: bool,
    names: &'a [String],
    /// Each layer's output, and the node that writes it.
    values: Vec<Option<(TensorId, Option<usize>)>>,
}

/// The graph and its warnings.
pub(super) fn graph(
    name: &str,
    mut layers: Vec<Layer>,
    summary: &Summary<'_>,
    c_model: &CModel,
    options: &ReadOptions,
) -> ReadResult<(Graph, Vec<String>)> {
    let mut assumptions = Assumptions::default();
    wiring::connect(&mut layers, &mut assumptions)?;
    let (layers, names) = (&layers[..], &wiring::unique_names(&layers)[..]);
    let wire = |(layer, name): (&Layer, _)| Wiring {
        name,
        inputs: layer.inputs.iter().map(|&input| names[input].as_str()).collect(),
        outputs: vec![name],
    };
    let wires: Vec<Wiring<'_>> = layers.iter().zip(names.iter().map(String::as_str)).map(wire).collect();
    let wanted: Vec<&str> = match &options.outputs[..] {
        [] => wiring::outputs(layers).into_iter().map(|place| names[place].as_str()).collect(),
        outputs => outputs.iter().map(String::as_str).collect(),
    };
    let order = execution_order(&wires, &wanted)?;

    let (builder, values) = (GraphBuilder::new(name), vec![None; layers.len()]);
    let mut lowering = Lowering { layers, summary, c_model, builder, assumptions, is_resized: false, names, values };
    lowering.add_inputs(options)?;
    for place in order.into_iter().filter(|&place| !matches!(layers[place].kind, Kind::Input | Kind::Constant)) {
        lowering.add_layer(place).map_err(|error| layers[place].locate(error))?;
    }
    let places: std::collections::HashMap<&str, usize> = names.iter().map(String::as_str).zip(0..).collect();
    let output = |name: &&str| lowering.output(places[name], options.outputs.is_empty());
    let outputs: Vec<TensorId> = wanted.iter().map(output).collect::<ReadResult<_>>()?;
    Ok((lowering.builder.finish(&outputs)?, lowering.assumptions.warning().into_iter().collect()))
}

impl Lowering<'_> {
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

    /// Where the header gives no type: int8 if integer weights come before any conversion.
    fn implied_input_type(&self) -> DType {
        let first = self.layers.iter().find(|layer| layer.kind == Kind::Conversion || layer.parameter_bytes.is_some());
        first.and_then(stored_type).unwrap_or(DType::Fp32)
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
        let spec = NodeSpec::new(&self.names[place], op, &inputs);
        let output = self.builder.add(NodeSpec { weight_dtype, origins: vec![self.origin(place)], ..spec })?;
        let shape = self.builder.shape(output);
        if !self.is_resized && shape.elements() != layer.elements() {
            let (ours, theirs) = (Shape(shape.to_channels_last()), Shape(layer.dims.clone()));
            return Err(ReadError::new(format!("its inputs give the shape {ours}, but the report says {theirs}"))
                .remedy("give the model itself"));
        }
        self.values[place] = Some((output, Some(self.builder.graph().nodes().len() - 1)));
        Ok(())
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
        wiring::closes_pair(self.layers, place) || wiring::opens_pair(self.layers, place) && !converts
    }

    /// Converts `input` to the type that the layer computes in. Returns the weights' type if it still differs.
    fn match_weights(&mut self, place: usize, input: &mut TensorId) -> ReadResult<Option<DType>> {
        let layer = &self.layers[place];
        let generated = self.c_model.of(layer);
        let after_pair = wiring::closes_pair(self.layers, layer.inputs[0]);
        let holder = layer.inputs.get(1).map_or(layer, |&weights| &self.layers[weights]);
        let listed = if after_pair { Some(DType::Int8) } else { stored_type(holder) };
        let Some(weights) = generated.and_then(|layer| layer.weight_type).or(listed) else { return Ok(None) };
        let output = generated.and_then(|layer| layer.output_type);
        let is_hybrid = !weights.is_float() && !after_pair && output.is_none_or(DType::is_float);
        if weights.is_float() != self.dtype(*input).is_float() && !is_hybrid {
            *input = self.add_implied(place, "conversion", Op::Convert(weights), *input)?;
        }
        Ok((weights != self.dtype(*input)).then_some(weights))
    }

    /// The type that a listed conversion gives.
    pub fn converted_type(&self, layer: &Layer, input: TensorId) -> DType {
        let is_last = self.layers.last().is_some_and(|last| last.line == layer.line);
        let name = operator(layer);
        let generated = self.c_model.of(layer).and_then(|layer| layer.output_type);
        generated.or(self.output_type().filter(|_| is_last)).unwrap_or(match self.dtype(input) {
            _ if name.starts_with("dequantize") => DType::Fp32,
            dtype if dtype.is_float() || name.starts_with("quantize") => DType::Int8,
            // Straight after an integer input, a conversion changes its sign.
            dtype if self.layers[layer.inputs[0]].kind == Kind::Input => dtype,
            _ => DType::Fp32,
        })
    }

    /// The header's type for the outputs, if they share one.
    fn output_type(&self) -> Option<DType> {
        let types = &self.summary.output_types;
        types.first().copied().filter(|first| types.iter().take(64).all(|other| other == first))
    }

    /// One of the graph's outputs, in the type that the whole model hands over if `is_final`.
    fn output(&mut self, place: usize, is_final: bool) -> ReadResult<TensorId> {
        let tensor = self.value(place).map_err(|error| self.layers[place].locate(error))?;
        let dtype = self.output_type().or(wiring::closes_pair(self.layers, place).then_some(DType::Fp32));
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
        self.values[place].map(|(tensor, _)| tensor).ok_or_else(|| ReadError::new(format!("'{name}' is a constant")))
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
        self.add_implied(place, &format!("view_of_{}", self.names[source]), Op::Reshape(target), tensor)
    }

    /// Adds a node that the table does not list.
    pub fn add_implied(&mut self, place: usize, role: &str, op: Op, input: TensorId) -> ReadResult<TensorId> {
        Ok(self.builder.add(NodeSpec::new(format!("{}_{role}", self.names[place]), op, &[input]))?)
    }

    /// The constant at `source`, shaped to broadcast against an operand of the layer at `place`.
    pub fn constant(&mut self, place: usize, source: usize, operand: TensorId) -> ReadResult<TensorId> {
        let (constant, layer, rank) = (&self.layers[source], &self.layers[place], self.rank(operand));
        let mut dims = constant.dims.clone();
        if constant.elements() == 1 {
            dims.clear();
        } else if constant.elements() == layer.channels() {
            dims = vec![layer.channels()];
        }
        if rank == 4 && !dims.is_empty() {
            dims.splice(..0, vec![1; rank.saturating_sub(dims.len())]);
        }
        let dtype = self.dtype(operand);
        Ok(self.builder.constant(&self.names[source], Shape::from_channels_last(&dims), dtype)?)
    }
}

/// The type of a row's parameters, from their size. Integer weights have 32-bit biases among them.
fn stored_type(layer: &Layer) -> Option<DType> {
    let bytes = layer.parameter_bytes.filter(|_| layer.parameters > 0)?;
    Some(if bytes < 4 * layer.parameters { DType::Int8 } else { DType::Fp32 })
}
