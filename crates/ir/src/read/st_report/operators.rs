//! The operator that each kind of row stands for. Attributes come from the report's sizes, never from resized ones.

use super::convolution::{convolution, pooling};
use super::kind::{Kind, activation, binary, operator};
use super::layers::Layer;
use super::lower::Lowering;
use crate::read::table::plain;
use crate::read::{ReadError, ReadResult};
use crate::{Binary, Cell, Conv, Op, Padding, Reduce, ResizeMode, ResizeTo, Shape, SliceAxis, TensorId, Unary, Window};

type Operation = (Op, Vec<TensorId>);

impl<'a> Lowering<'a> {
    /// The operator of the layer at `place`, which has at least one input, and its operands.
    pub fn operation(&mut self, place: usize) -> ReadResult<Operation> {
        let layer = &self.layers[place];
        let first = layer.inputs[0];
        let source = &self.layers[first];
        let same_rank = source.dims.len() == layer.dims.len();
        let (op, rank) = match layer.kind {
            _ if layer.dims.len() > 4 && layer.kind != Kind::Reshape => return self.opaque(place),
            Kind::Eltwise => return self.eltwise(place),
            Kind::Concat => return self.concat(place),
            Kind::Dense => return self.dense(place),
            Kind::Conv => (self.convolution(layer, source)?, Some(4)),
            Kind::Pool => (pooling(layer, source, &mut self.assumptions)?, Some(4)),
            Kind::Reduce(Reduce::Mean) if layer.map() == [1, 1] && layer.channels() == source.channels() => {
                (Op::GlobalPool(crate::PoolKind::Average), Some(4))
            }
            Kind::Reduce(kind) if same_rank => {
                let axes = changed_axes(source, layer).map(|(axis, ..)| axis).collect();
                (Op::Reduce { kind, axes, keep_dims: true }, Some(source.dims.len()))
            }
            Kind::Activation => (self.activation(layer, self.value(first)?), None),
            Kind::ScaleBias => (Op::BatchNorm, None),
            Kind::Norm(kind) => (Op::Norm { kind, parameters: layer.parameters }, None),
            Kind::Conversion => (Op::Convert(self.converted_type(layer, self.value(first)?)), None),
            Kind::Reshape => (reshape(layer), None),
            Kind::Resize => (self.resize(layer, source), Some(4)),
            Kind::Recurrent(cell) => (recurrent(cell, layer, source), Some(3)),
            Kind::Pad if same_rank => return self.pad(place),
            Kind::Slice if same_rank => (slice(source, layer), Some(source.dims.len())),
            Kind::Transpose => match transpose(source, layer) {
                Some(op) => (op, Some(source.dims.len())),
                None => return self.opaque(place),
            },
            _ => return self.opaque(place),
        };
        let input = match rank {
            Some(rank) => self.view(place, first, rank)?,
            None => self.value(first)?,
        };
        if layer.kind == Kind::Conv {
            self.require_depth(input, 1, source.channels())?;
        }
        Ok((op, vec![input]))
    }

    /// The layers feeding `layer` that are constants, or those that are not.
    fn operands(&self, layer: &'a Layer, constant: bool) -> impl Iterator<Item = usize> + use<'a> {
        let layers = self.layers;
        layer.inputs.iter().copied().filter(move |&input| (layers[input].kind == Kind::Constant) == constant)
    }

    /// Newer reports list a layer's weights and bias as constants that feed it.
    fn parameters(&self, layer: &'a Layer) -> u64 {
        let listed = self.operands(layer, true).map(|input| self.layers[input].elements());
        listed.fold(layer.parameters, u64::saturating_add)
    }

    /// Stored weights tie a layer to its input's depth, whatever `--input-shape` says.
    fn require_depth(&self, input: TensorId, axis: usize, depth: u64) -> ReadResult<()> {
        match self.builder.shape(input).get(axis) {
            Some(&size) if size != depth => Err(ReadError::new(format!("its weights take {depth} inputs, not {size}"))
                .remedy("cut the graph before it with --outputs, or keep the report's input shape")),
            _ => Ok(()),
        }
    }

    fn convolution(&mut self, layer: &'a Layer, source: &Layer) -> ReadResult<Op> {
        let kernel = match self.c_model.of(layer).map(|generated| &generated.weight_dims[..]) {
            // ST lays a sequence along the height, and its sizes leave no kernel open.
            _ if layer.dims.len() == 3 => None,
            Some(&[_, _, height, width]) if self.summary.lists_kernel_last() => Some([height, width]),
            Some(&[_, height, width, _]) => Some([height, width]),
            _ => None,
        };
        convolution(layer, source, self.parameters(layer), kernel, &mut self.assumptions)
    }

    fn dense(&mut self, place: usize) -> ReadResult<Operation> {
        let layer = &self.layers[place];
        let (first, parameters) = (layer.inputs[0], self.parameters(layer));
        let source = &self.layers[first];
        if let (0, &[left, right]) = (parameters, &layer.inputs[..]) {
            let operands = [self.view(place, left, 3)?, self.view(place, right, 3)?];
            let chains = self.builder.shape(operands[1]).get(1) == Some(&source.channels());
            let is_product = chains && self.layers[right].channels() == layer.channels() && layer.dims.len() < 4;
            return if is_product { Ok((Op::MatMul, operands.to_vec())) } else { self.opaque(place) };
        }
        let (rank, depth) = match layer.map() {
            [1, 1] => (2, source.elements() / source.dims.first().unwrap_or(&1)),
            [_, 1] | [1, _] => (3, source.channels()),
            _ => (4, source.channels()),
        };
        let out_features = layer.channels();
        let bias = match parameters.checked_sub(depth.saturating_mul(out_features)) {
            Some(biases) if biases <= out_features => biases > 0,
            _ => {
                let cause = format!("{parameters} parameters do not take {depth} features to {out_features}");
                return Err(ReadError::new(cause).remedy("give the model itself"));
            }
        };
        let input = self.view(place, first, rank)?;
        self.require_depth(input, if rank == 3 { 2 } else { 1 }, depth)?;
        // Over the channels of a map, a dense layer is a 1x1 convolution.
        let window = Window::new([1, 1], [1, 1], Padding::NONE);
        let pointwise = Op::Conv(Conv { out_channels: out_features, window, groups: 1, bias });
        Ok((if rank == 4 { pointwise } else { Op::Dense { out_features, bias } }, vec![input]))
    }

    fn activation(&mut self, layer: &Layer, input: TensorId) -> Op {
        let rank = self.rank(input);
        let axis = if rank == 4 { 1 } else { rank.saturating_sub(1) };
        let per_element = |macc: Option<u64>| macc.map(|macc| macc / layer.elements());
        let generated = per_element(self.c_model.of(layer).and_then(|generated| generated.macc));
        let in_name = || {
            let name = plain(&layer.name);
            let words = ["softmax", "leakyrelu", "prelu", "relu6", "relu", "hardsigmoid", "sigmoid", "tanh", "swish"];
            activation(words.into_iter().find(|word| name.contains(word))?, axis)
        };
        // ST's operations per element tell the families apart; only the C model's tell a bounded or leaky ReLU.
        match (activation(&operator(layer), axis).or_else(in_name), per_element(layer.macc), generated) {
            _ if layer.parameters > 0 => Op::Unary(Unary::PRelu),
            (None | Some(Op::Unary(Unary::Relu)), Some(1), Some(2)) => Op::Unary(Unary::Relu6),
            (None | Some(Op::Unary(Unary::Relu)), Some(1), Some(3)) => Op::Unary(Unary::LeakyRelu),
            (Some(op), ..) => op,
            (None, Some(15..), _) => Op::Softmax { axis },
            (None, Some(10..), _) => {
                self.assumptions.note(&layer.name, "sigmoid where tanh counts the same");
                Op::Unary(Unary::Sigmoid)
            }
            (None, Some(2..), _) => {
                self.assumptions.note(&layer.name, "a bounded ReLU");
                Op::Unary(Unary::Relu6)
            }
            (None, ..) => Op::Unary(Unary::Relu),
        }
    }

    /// The layer's operands at one rank, constants included.
    fn aligned_operands(&mut self, place: usize) -> ReadResult<Vec<TensorId>> {
        let layer = &self.layers[place];
        let computed: Vec<TensorId> =
            self.operands(layer, false).map(|at| self.value(at)).collect::<ReadResult<_>>()?;
        let Some(widest) = computed.into_iter().max_by_key(|&tensor| self.rank(tensor)) else {
            return Err(ReadError::new("all its inputs are constants").remedy("give the model itself"));
        };
        let operand = |&source: &usize| match self.layers[source].kind {
            Kind::Constant => self.constant(place, source, widest),
            _ => self.view(place, source, self.rank(widest)),
        };
        layer.inputs.iter().map(operand).collect()
    }

    fn eltwise(&mut self, place: usize) -> ReadResult<Operation> {
        let layer = &self.layers[place];
        let in_name = || layer.name.to_lowercase().split('_').find_map(binary);
        let function = binary(&operator(layer)).or_else(in_name).unwrap_or_else(|| {
            // Old reports do not say which. Operands of unequal shape are nearly always a gate or a scale.
            let broadcasts = layer.inputs.iter().any(|&input| self.layers[input].elements() != layer.elements());
            let function = if broadcasts { Binary::Mul } else { Binary::Add };
            self.assumptions.note(&layer.name, format!("an element-wise {function}"));
            function
        });
        let mut operands = self.aligned_operands(place)?;
        if operands.len() == 1 {
            operands.push(operands[0]);
        }
        while operands.len() > 2 {
            let pair = operands.split_off(operands.len() - 2);
            let name = format!("{}_part_{}", layer.name, operands.len());
            operands.push(self.builder.add(crate::NodeSpec::new(name, Op::Binary(function), &pair))?);
        }
        Ok((Op::Binary(function), operands))
    }

    fn concat(&mut self, place: usize) -> ReadResult<Operation> {
        let layer = &self.layers[place];
        let source = &self.layers[layer.inputs[0]];
        let operands = self.aligned_operands(place)?;
        let axis = match self.rank(operands[0]) {
            4 if source.map()[0] != layer.map()[0] => 2,
            4 if source.map()[1] != layer.map()[1] => 3,
            3 if source.channels() != layer.channels() => 2,
            _ => 1,
        };
        Ok((Op::Concat { axis }, operands))
    }

    /// The report gives the total for each axis. The odd one goes after, as TensorFlow puts it.
    fn pad(&mut self, place: usize) -> ReadResult<Operation> {
        let layer = &self.layers[place];
        let source = &self.layers[layer.inputs[0]];
        let split = |to: u64, from: u64| [to.saturating_sub(from) / 2, to.saturating_sub(from).div_ceil(2)];
        let [height, width] = [0, 1].map(|axis| split(layer.map()[axis], source.map()[axis]));
        let pads = vec![[0, 0], split(layer.channels(), source.channels()), height, width];
        let zeros = !operator(layer).contains("mirror");
        Ok((Op::Pad { pads, zeros }, vec![self.view(place, layer.inputs[0], 4)?]))
    }

    fn resize(&mut self, layer: &Layer, source: &Layer) -> Op {
        let name = operator(layer);
        if !name.contains("linear") && !name.contains("nearest") {
            self.assumptions.note(&layer.name, "nearest-neighbour resizing");
        }
        let mode = if name.contains("linear") { ResizeMode::Linear } else { ResizeMode::Nearest };
        Op::Resize {
            mode,
            to: ResizeTo::Scale([0, 1].map(|axis| layer.map()[axis] as f64 / source.map()[axis] as f64)),
        }
    }

    fn opaque(&mut self, place: usize) -> ReadResult<Operation> {
        let layer = &self.layers[place];
        if self.is_resized {
            let inputs: Vec<&str> = layer.sources.iter().map(String::as_str).collect();
            return Err(ReadError::unknown_operator(&inputs));
        }
        self.assumptions.note(&layer.name, format!("that {} is an unknown operator", layer.original));
        let inputs = self.operands(layer, false).map(|input| self.value(input)).collect::<ReadResult<_>>()?;
        Ok((
            Op::Opaque {
                op: layer.original.clone(),
                shapes: vec![Shape::from_channels_last(&layer.dims)],
                steps: None,
            },
            inputs,
        ))
    }
}

fn reshape(layer: &Layer) -> Op {
    match layer.dims[..] {
        [1, _] | [1, 1, 1, _] => Op::Reshape(vec![0, -1]),
        _ => Op::reshape_to(&Shape::from_channels_last(&layer.dims)),
    }
}

fn recurrent(cell: Cell, layer: &Layer, source: &Layer) -> Op {
    let (outputs, features) = (layer.channels(), source.channels());
    // Two directions of half the width have fewer recurrent weights than one of the full width.
    let one_way = cell.gates().saturating_mul(outputs).saturating_mul(features + outputs);
    let bidirectional = outputs.is_multiple_of(2) && (1..one_way).contains(&layer.parameters);
    let hidden = if bidirectional { outputs / 2 } else { outputs };
    Op::Recurrent { cell, hidden, sequences: layer.map() != [1, 1], bidirectional }
}

/// Our axis for one of the report's.
fn our_axis(axis: usize, rank: usize) -> usize {
    if rank == 4 { [0, 2, 3, 1][axis] } else { axis }
}

/// Each axis whose size differs, with its size before and after.
fn changed_axes<'a>(source: &'a Layer, layer: &'a Layer) -> impl Iterator<Item = (usize, u64, u64)> + 'a {
    let sizes = source.dims.iter().zip(&layer.dims).enumerate().filter(|(_, (from, to))| from != to);
    sizes.map(|(axis, (&from, &to))| (our_axis(axis, layer.dims.len()), from, to))
}

/// Where a slice starts is not given, and does not change its cost.
fn slice(source: &Layer, layer: &Layer) -> Op {
    let shorten =
        |(axis, from, to): (usize, u64, u64)| SliceAxis { axis, start: 0, end: to as i64 - from as i64, step: 1 };
    Op::Slice(changed_axes(source, layer).map(shorten).collect())
}

/// The order that moves axes least, since equal sizes cannot be told apart.
fn transpose(source: &Layer, layer: &Layer) -> Option<Op> {
    let (from, to) = (Shape::from_channels_last(&source.dims), Shape::from_channels_last(&layer.dims));
    let mut unused: Vec<usize> = (0..from.len()).collect();
    let take = |size: &u64| Some(unused.remove(unused.iter().position(|&axis| from[axis] == *size)?));
    let order: Vec<usize> = to.iter().map(take).collect::<Option<_>>()?;
    unused.is_empty().then_some(Op::Transpose(order))
}
