//! Maps Keras layers to our operators, other than the spatial ones.

use serde_json::Value;

use super::Import;
use super::config::{Layer, argument, cannot_size, ints};
use super::flatten::Call;
use super::spatial::resize_mode;
use crate::read::emit::{Attention, Emitter, position};
use crate::read::spell::Speller;
use crate::read::{ReadError, ReadResult, spell};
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
            "EinsumDense" => self.einsum_dense(layer, input),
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
            "UnitNormalization" => self.emit.norm(Norm::L2, input, 0),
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
            "Add" => self.merge(Binary::Add, call, inputs),
            "Subtract" => self.merge(Binary::Sub, call, inputs),
            "Multiply" => self.merge(Binary::Mul, call, inputs),
            "Maximum" => self.merge(Binary::Max, call, inputs),
            "Minimum" => self.merge(Binary::Min, call, inputs),
            "Average" => self.merge(Binary::Add, call, inputs).and_then(|sum| self.emit.with_scalar(Binary::Mul, sum)),
            "Concatenate" => self.operands(call, inputs).and_then(|parts| self.emit.concat(&parts, layer.axis())),
            "Dot" if inputs.len() == 2 => self.dot(layer, [input, inputs[1]]),
            "Embedding" => self.embedding(call, input),
            "MultiHeadAttention" => self.attention(call, inputs),
            "Attention" if inputs.len() > 1 => self.plain_attention(inputs),
            class if class.contains("3D") => return Ok(self.volume(layer, input)?.map(|id| vec![id])),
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
            "log_softmax" => self.emit.log_softmax(input, -1),
            "ReLU" => self.emit.unary(relu(Layer::new(function)), input),
            name => match unary(name) {
                Some(function) => self.emit.unary(function, input),
                None => {
                    self.emit
                        .warn(format!("the activation '{name:.60}' is not known, so its arithmetic is not counted"));
                    Ok(self.emit.opaque(&[input], &[self.emit.dims(input)], None)?[0])
                }
            },
        }
    }

    fn channel_axis(&self) -> i64 {
        if self.order == AxisOrder::ChannelsFirst { 1 } else { -1 }
    }

    /// A quantised layer quantises its input as it runs, and gives floats.
    fn product(
        &mut self,
        layer: Layer,
        mut input: TensorId,
        multiply: impl FnOnce(&mut Emitter, TensorId) -> ReadResult<TensorId>,
    ) -> ReadResult<TensorId> {
        let own = self.emit.tensor(input).dtype;
        if layer.quantised().is_some() {
            input = self.emit.arrange(Op::Convert(DType::Int8), &[input])?;
        }
        let mut result = multiply(&mut self.emit, input)?;
        if layer.quantised().is_some() {
            result = self.emit.add(Op::Convert(own), &[result])?;
        }
        self.activation(layer.get("activation"), result)
    }

    fn dense(&mut self, layer: Layer, input: TensorId) -> ReadResult<TensorId> {
        let (units, bias) = (layer.size("units")?, layer.flag("use_bias", true));
        self.product(layer, input, |emit, input| emit.dense(input, units, bias, layer.quantised()))
    }

    /// Each axis of the weights has the size of the input's or the result's axis with its letter.
    fn einsum_dense(&mut self, layer: Layer, input: TensorId) -> ReadResult<TensorId> {
        let equation = layer.get("equation").as_str().unwrap_or_default();
        let [taken, stored, given] =
            equation.split([',', '>']).map(|term| term.trim_end_matches('-')).collect::<Vec<_>>()[..]
        else {
            return Err(layer.unusable("equation"));
        };
        let input_sizes = Vec::from_iter(self.emit.dims(input).into_iter().map(Some));
        let result = layer.get("output_shape");
        let result_sizes =
            result.as_array().map_or(vec![result.as_u64()], |sizes| sizes.iter().map(Value::as_u64).collect());
        let size_in = |term: &str, sizes: &[Option<u64>], letter| {
            term.bytes().rev().zip(sizes.iter().rev()).find(|(own, _)| *own == letter).and_then(|(_, size)| *size)
        };
        let size = |letter| size_in(taken, &input_sizes, letter).or_else(|| size_in(given, &result_sizes, letter));
        let dims = stored.bytes().map(size).collect::<Option<Vec<_>>>().ok_or_else(|| layer.unusable("equation"))?;
        self.product(layer, input, |emit, input| {
            let weights = emit.operand(&dims, input)?;
            emit.builder.set_dtype(weights, layer.quantised().unwrap_or(emit.tensor(input).dtype));
            emit.einsum(equation, &[input, weights])
        })
    }

    fn embedding(&mut self, call: &Call, indices: TensorId) -> ReadResult<TensorId> {
        let (layer, own) = (call.layer, call.layer.dtype().unwrap_or(DType::Fp32));
        let dims = [layer.size("input_dim")?, layer.size("output_dim")?];
        let table =
            self.emit.constant(&format!("{}/embeddings", call.name), &dims, layer.quantised().unwrap_or(own))?;
        let rows = self.emit.gather(table, indices, 0)?;
        if layer.quantised().is_some() { self.emit.add(Op::Convert(own), &[rows]) } else { Ok(rows) }
    }

    fn norm(&mut self, layer: Layer, kind: Norm, input: TensorId) -> ReadResult<TensorId> {
        let dims = self.emit.dims(input);
        let axes = ints(layer.get("axis")).unwrap_or(vec![-1]);
        let sizes =
            axes.into_iter().map(|axis| Ok(dims[position(axis, dims.len())?])).collect::<ReadResult<Vec<_>>>()?;
        let vectors = u64::from(layer.flag("scale", true)) + u64::from(layer.flag("center", kind != Norm::Rms));
        let parameters = product(&sizes).min(product(&dims)) * vectors;
        self.emit.norm(kind, input, parameters)
    }

    fn rescale(&mut self, layer: Layer, input: TensorId) -> ReadResult<TensorId> {
        let scaled = self.emit.with_scalar(Binary::Mul, input)?;
        if layer.get("offset").as_f64() == Some(0.0) { Ok(scaled) } else { self.emit.with_scalar(Binary::Add, scaled) }
    }

    /// A merge layer gives an operand with fewer axes new ones after the batch.
    fn merge(&mut self, function: Binary, call: &Call, inputs: &[TensorId]) -> ReadResult<TensorId> {
        let rank = inputs.iter().map(|&id| self.emit.rank(id)).max().unwrap_or(0);
        let mut operands = self.operands(call, inputs)?;
        for operand in &mut operands[..inputs.len()] {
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
        let has_key = !argument(call.arguments, "key", 2).is_null();
        let key = inputs.get(2).copied().filter(|_| has_key).unwrap_or(value);
        self.emit.attention(&attention, [inputs[0], key, value])
    }

    /// One head, and no projections. The inputs are query, value and perhaps key.
    fn plain_attention(&mut self, inputs: &[TensorId]) -> ReadResult<TensorId> {
        let key = inputs.get(2).copied().filter(|&key| self.emit.rank(key) == 3).unwrap_or(inputs[1]);
        let [query, key, value] = [inputs[0], key, inputs[1]].map(|id| spell::split_heads(&mut self.emit, id, 1));
        let [mixed, _] = spell::attention(&mut self.emit, [query?, key?, value?], None)?;
        spell::join_heads(&mut self.emit, mixed)
    }

    /// The output, then any final states, each of which is a step's worth of it.
    fn recurrent(&mut self, outer: Layer, cell: Cell, input: TensorId) -> ReadResult<Vec<TensorId>> {
        let bidirectional = outer.class == "Bidirectional";
        let layer = if bidirectional { outer.inner() } else { outer };
        let hidden = units(layer)?;
        if layer.flag("time_major", false) {
            return Err(layer.unusable("time_major"));
        }
        let sequences = layer.flag("return_sequences", false);
        let backward = Layer::new(outer.get("backward_layer"));
        let backward = self::cell(backward).map(|cell| Ok::<_, ReadError>((cell, units(backward)?))).transpose()?;
        let (result, shares) = match backward.filter(|&own| own != (cell, hidden)) {
            None => (self.emit.add(Op::Recurrent { cell, hidden, sequences, bidirectional }, &[input])?, vec![1, 1]),
            Some(backward) => {
                let one_way = |(cell, hidden)| Op::Recurrent { cell, hidden, sequences, bidirectional: false };
                let ways =
                    [self.emit.add(one_way((cell, hidden)), &[input])?, self.emit.add(one_way(backward), &[input])?];
                (self.emit.concat(&ways, -1)?, vec![hidden, backward.1])
            }
        };
        let mut results = match outer.get("merge_mode").as_str() {
            _ if !bidirectional || outer.config.get("merge_mode").is_none() => vec![result],
            Some("concat") => vec![result],
            None => self.emit.split(result, -1, shares.clone())?,
            Some(mode) => {
                let halves = self.emit.split(result, -1, vec![1, 1])?;
                vec![self.emit.combine(if mode == "mul" { Binary::Mul } else { Binary::Add }, &halves)?]
            }
        };
        if layer.flag("return_state", false) {
            let last = if sequences { self.emit.last_step(result)? } else { result };
            let states = if bidirectional { self.emit.split(last, -1, shares)? } else { vec![last] };
            results.extend(states.into_iter().flat_map(|state| vec![state; if cell == Cell::Lstm { 2 } else { 1 }]));
        }
        Ok(results)
    }
}

fn units(layer: Layer) -> ReadResult<u64> {
    if layer.class == "RNN" { Layer::new(layer.get("cell")) } else { layer }.size("units")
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
