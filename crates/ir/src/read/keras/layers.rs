//! Maps Keras layers to our operators, other than the spatial ones.

use serde_json::Value;

use super::Import;
use super::config::{Layer, argument, cannot_size, ints};
use super::flatten::Call;
use super::spatial::resize_mode;
use crate::read::ReadResult;
use crate::read::emit::{Attention, position};
use crate::tensor::product;
use crate::{AxisOrder, Binary, Cell, DType, Norm, Op, ResizeTo, TensorId, Unary};

impl Import<'_> {
    /// The layer's results, or `None` if we do not know it.
    pub(super) fn lower(&mut self, call: &Call, inputs: &[TensorId]) -> ReadResult<Option<Vec<TensorId>>> {
        let (layer, input) = (call.layer, inputs[0]);
        if let Some(cell) = cell(layer) {
            return self.recurrent(layer, cell, input).map(Some);
        }
        let result = match layer.class {
            class if only_trains(class) => Ok(input),
            "Dense" => self.dense(layer, input),
            "Activation" => self.activation(layer.get("activation"), input),
            "ReLU" => self.emit.unary(relu(layer), input),
            "ThresholdedReLU" => self.emit.unary(Unary::Relu, input),
            "LeakyReLU" => self.emit.unary(Unary::LeakyRelu, input),
            "ELU" => self.emit.unary(Unary::Elu, input),
            "PReLU" => self.emit.per_channel(Op::Unary(Unary::PRelu), input, self.channel_axis()),
            "Softmax" => self.emit.softmax(input, layer.axis()),
            "BatchNormalization" | "BatchNormalizationV1" | "SyncBatchNormalization" | "Normalization" => {
                self.emit.per_channel(Op::BatchNorm, input, layer.axis())
            }
            "LayerNormalization" => self.norm(layer, Norm::Layer, input),
            "RMSNormalization" => self.norm(layer, Norm::Rms, input),
            "GroupNormalization" => self.norm(layer, Norm::Group, input),
            "InstanceNormalization" => self.norm(layer, Norm::Instance, input),
            "UnitNormalization" => self.emit.add(Op::Norm { kind: Norm::L2, parameters: 0 }, &[input]),
            "Rescaling" => self.rescale(layer, input),
            "Resizing" => {
                let to = ResizeTo::Size([layer.size("height")?, layer.size("width")?]);
                self.emit.add(Op::Resize { mode: resize_mode(layer.get("interpolation").as_str()), to }, &[input])
            }
            "Flatten" => self.emit.reshape(input, &[0, -1]),
            "Reshape" => self.emit.reshape(input, &[vec![0], layer.ints("target_shape")?].concat()),
            "Permute" => self.emit.transpose(input, &[vec![0], layer.ints("dims")?].concat()),
            "RepeatVector" => {
                let single = self.emit.view_as(input, &self.emit.expanded(input, 1)?)?;
                self.emit.tile(single, &[1, layer.size("n")?, 1])
            }
            "Add" => self.merge(Binary::Add, inputs),
            "Subtract" => self.merge(Binary::Sub, inputs),
            "Multiply" => self.merge(Binary::Mul, inputs),
            "Maximum" => self.merge(Binary::Max, inputs),
            "Minimum" => self.merge(Binary::Min, inputs),
            "Average" => self.merge(Binary::Add, inputs).and_then(|sum| self.emit.with_scalar(Binary::Mul, sum)),
            "Concatenate" => self.emit.concat(inputs, layer.axis()),
            "Dot" if inputs.len() == 2 => self.dot(layer, [input, inputs[1]]),
            "Embedding" => {
                let dims = [layer.size("input_dim")?, layer.size("output_dim")?];
                let table = self.emit.constant(
                    &format!("{}/embeddings", call.name),
                    &dims,
                    layer.dtype().unwrap_or(DType::Fp32),
                )?;
                self.emit.gather(table, input, 0)
            }
            "MultiHeadAttention" => self.attention(call, inputs),
            _ => return Ok(self.spatial(layer, input)?.map(|id| vec![id])),
        };
        Ok(Some(vec![result?]))
    }

    /// `function` is a name, or an object that holds one, or a layer.
    pub(super) fn activation(&mut self, function: &Value, input: TensorId) -> ReadResult<TensorId> {
        let name = [function, &function["config"], &function["class_name"]].into_iter().find_map(Value::as_str);
        match name.map_or("linear", |name| name.rsplit('>').next().unwrap_or(name)) {
            "linear" => Ok(input),
            "softmax" | "Softmax" => self.emit.softmax(input, -1),
            "log_softmax" => self.emit.softmax(input, -1).and_then(|id| self.emit.unary(Unary::Log, id)),
            "ReLU" => self.emit.unary(relu(Layer::new(function)), input),
            name => match unary(name) {
                Some(function) => self.emit.unary(function, input),
                None => {
                    self.emit.warn(format!("the activation '{name:.60}' is not known"));
                    Ok(self.emit.opaque(&[input], &[self.emit.dims(input)])?[0])
                }
            },
        }
    }

    fn channel_axis(&self) -> i64 {
        if self.order == AxisOrder::ChannelsFirst { 1 } else { -1 }
    }

    fn dense(&mut self, layer: Layer, input: TensorId) -> ReadResult<TensorId> {
        let result = self.emit.dense(input, layer.size("units")?, layer.flag("use_bias", true), None)?;
        self.activation(layer.get("activation"), result)
    }

    fn norm(&mut self, layer: Layer, kind: Norm, input: TensorId) -> ReadResult<TensorId> {
        let dims = self.emit.dims(input);
        let axes = ints(layer.get("axis")).unwrap_or(vec![-1]);
        let sizes =
            axes.into_iter().map(|axis| Ok(dims[position(axis, dims.len())?])).collect::<ReadResult<Vec<_>>>()?;
        let vectors = u64::from(layer.flag("scale", true)) + u64::from(layer.flag("center", kind != Norm::Rms));
        let parameters = product(&sizes).min(product(&dims)) * vectors;
        self.emit.add(Op::Norm { kind, parameters }, &[input])
    }

    fn rescale(&mut self, layer: Layer, input: TensorId) -> ReadResult<TensorId> {
        let scaled = self.emit.with_scalar(Binary::Mul, input)?;
        if layer.get("offset").as_f64() == Some(0.0) { Ok(scaled) } else { self.emit.with_scalar(Binary::Add, scaled) }
    }

    /// A merge layer gives an operand with fewer axes new ones after the batch.
    fn merge(&mut self, function: Binary, inputs: &[TensorId]) -> ReadResult<TensorId> {
        let rank = inputs.iter().map(|&id| self.emit.rank(id)).max().unwrap_or(0);
        let mut operands = inputs.to_vec();
        for operand in &mut operands {
            if let [batch, rest @ ..] = &self.emit.dims(*operand)[..] {
                *operand =
                    self.emit.view_as(*operand, &[&[*batch], &vec![1; rank - 1 - rest.len()][..], rest].concat())?;
            }
        }
        if operands.len() == 1 {
            self.emit.with_scalar(function, operands[0])
        } else {
            self.emit.combine(function, &operands)
        }
    }

    fn dot(&mut self, layer: Layer, mut operands: [TensorId; 2]) -> ReadResult<TensorId> {
        let (axes, mut dims) = (layer.ints("axes")?, Vec::new());
        // As matrices, the left one is summed along its axis 2 and the right one along its axis 1.
        for ((operand, summed), &axis) in operands.iter_mut().zip([2, 1]).zip(axes.iter().cycle()) {
            let mut own = self.emit.dims(*operand);
            let axis = position(axis, own.len())?;
            *operand = match own.len() {
                2 => self.emit.view(*operand, &self.emit.expanded(*operand, 3 - summed as i64)?)?,
                3 if axis == summed => *operand,
                3 => self.emit.transpose_matrix(*operand)?,
                _ => return Err(cannot_size("its inputs must have two or three axes")),
            };
            own.remove(axis);
            dims.extend(own.into_iter().skip(usize::from(summed == 1)));
        }
        dims.resize(dims.len().max(2), 1);
        let result = self.emit.matmul(operands[0], operands[1])?;
        self.emit.view(result, &dims)
    }

    fn attention(&mut self, call: &Call, inputs: &[TensorId]) -> ReadResult<TensorId> {
        let (layer, key_width) = (call.layer, call.layer.size("key_dim")?);
        let own_width = self.emit.dims(inputs[0]).last().copied().unwrap_or(1);
        let attention = Attention {
            heads: layer.size("num_heads")?,
            key_width,
            value_width: layer.size("value_dim").unwrap_or(key_width),
            out_features: match ints(layer.get("output_shape")).as_deref() {
                None => own_width,
                Some(&[width @ (1..)]) => width as u64,
                Some(_) => return Err(layer.unusable("output_shape")),
            },
            bias: layer.flag("use_bias", true),
            weights: None,
        };
        // The arguments are query, value, key and mask; the key defaults to the value.
        let value = inputs[1.min(inputs.len() - 1)];
        let has_mask = !argument(call.arguments, "attention_mask", 3).is_null();
        let key = inputs.get(2).copied().filter(|_| inputs.len() > 3 || !has_mask).unwrap_or(value);
        self.emit.attention(&attention, [inputs[0], key, value])
    }

    /// The output, then any final states, each of which is a step's worth of it.
    fn recurrent(&mut self, outer: Layer, cell: Cell, input: TensorId) -> ReadResult<Vec<TensorId>> {
        let bidirectional = outer.class == "Bidirectional";
        let layer = if bidirectional { outer.inner() } else { outer };
        let hidden = if layer.class == "RNN" { Layer::new(layer.get("cell")) } else { layer }.size("units")?;
        if layer.flag("time_major", false) {
            return Err(layer.unusable("time_major"));
        }
        let sequences = layer.flag("return_sequences", false);
        let result = self.emit.add(Op::Recurrent { cell, hidden, sequences, bidirectional }, &[input])?;
        let mut results = match outer.get("merge_mode").as_str() {
            _ if !bidirectional || outer.config.get("merge_mode").is_none() => vec![result],
            Some("concat") => vec![result],
            None => self.emit.split(result, -1, vec![1, 1])?,
            Some(mode) => {
                let halves = self.emit.split(result, -1, vec![1, 1])?;
                vec![self.emit.combine(if mode == "mul" { Binary::Mul } else { Binary::Add }, &halves)?]
            }
        };
        if layer.flag("return_state", false) {
            let last = if sequences { self.emit.last_step(result)? } else { result };
            let states = if bidirectional { self.emit.split(last, -1, vec![1, 1])? } else { vec![last] };
            results.extend(states.into_iter().flat_map(|state| vec![state; if cell == Cell::Lstm { 2 } else { 1 }]));
        }
        Ok(results)
    }
}

fn cell(outer: Layer) -> Option<Cell> {
    let layer = if outer.class == "Bidirectional" { outer.inner() } else { outer };
    match if layer.class == "RNN" { Layer::new(layer.get("cell")).class } else { layer.class } {
        "LSTM" | "LSTMCell" | "CuDNNLSTM" => Some(Cell::Lstm),
        "GRU" | "GRUCell" | "CuDNNGRU" => Some(Cell::Gru),
        "SimpleRNN" | "SimpleRNNCell" => Some(Cell::Rnn),
        _ => None,
    }
}

/// Layers that pass their input on at inference.
fn only_trains(class: &str) -> bool {
    let augments = class.starts_with("Random") && !matches!(class, "RandomCrop" | "RandomFourierFeatures");
    augments
        || class.contains("Dropout")
        || matches!(class, "GaussianNoise" | "ActivityRegularization" | "Masking" | "Identity" | "QuantizeLayer")
}

fn relu(layer: Layer) -> Unary {
    match layer.get("max_value") {
        _ if layer.get("negative_slope").as_f64().is_some_and(|slope| slope != 0.0) => Unary::LeakyRelu,
        Value::Null => Unary::Relu,
        _ => Unary::Relu6,
    }
}

/// An activation or function of one element, by its name in Keras or TensorFlow.
pub(super) fn unary(name: &str) -> Option<Unary> {
    Some(match name.replace('_', "").to_lowercase().as_str() {
        "swish" => Unary::Silu,
        "hardswish" | "hardsilu" => Unary::HardSwish,
        "hardsigmoid" => Unary::HardSigmoid,
        "leakyrelu" => Unary::LeakyRelu,
        "selu" | "celu" => Unary::Elu,
        "exponential" => Unary::Exp,
        "negative" => Unary::Neg,
        "absolute" => Unary::Abs,
        "floor" | "ceil" => Unary::Round,
        "clipbyvalue" | "hardtanh" => Unary::Clip,
        name => return name.parse().ok(),
    })
}
