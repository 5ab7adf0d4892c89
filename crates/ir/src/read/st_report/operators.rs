//! The operator that each kind of row stands for. Attributes come from the report's sizes, never from resized ones.

use super::convolution::{convolution, pooling};
use super::kind::{Kind, activation, binary};
use super::layers::Layer;
use super::lower::{Lowering, Operation};
use super::movement::{changed_axes, reshape, transpose};
use crate::read::ReadResult;
use crate::read::table::plain;
use crate::{Binary, NodeSpec, Op, PoolKind, Reduce, ResizeMode, ResizeTo, Shape, TensorId, Unary};

impl<'a> Lowering<'a> {
    /// The operator of the layer at `place`, which has at least one input, and its operands.
    pub fn operation(&mut self, place: usize) -> ReadResult<Operation> {
        let layer = &self.layers[place];
        let first = layer.inputs[0];
        let source = &self.layers[first];
        let same_rank = source.dims.len() == layer.dims.len();
        let (op, rank) = match layer.kind {
            Kind::Dense => return self.dense(place),
            Kind::Gather => return self.gather(place),
            Kind::FurtherOutput => return self.further_output(place),
            _ if layer.dims.len() > 4 && layer.kind != Kind::Reshape => return self.opaque(place),
            Kind::Eltwise => return self.eltwise(place),
            Kind::Concat => return self.concat(place),
            _ if source.kind == Kind::Constant => return self.opaque(place),
            Kind::Conv => (self.convolution(layer, source)?, Some(4)),
            Kind::Pool => (pooling(layer, source, &mut self.assumptions)?, Some(4)),
            Kind::Reduce(Reduce::Mean) if layer.map() == [1, 1] && layer.channels() == source.channels() => {
                (Op::GlobalPool(PoolKind::Average), Some(4))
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
            Kind::Recurrent(cell) => return self.recurrent(place, cell),
            Kind::Pad if same_rank => return self.pad(place),
            Kind::Slice => return self.part(place, first),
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
            self.require_depth(layer, input, 1, source.channels())?;
        }
        Ok((op, vec![input]))
    }

    fn convolution(&mut self, layer: &'a Layer, source: &Layer) -> ReadResult<Op> {
        let kernel = match self.c_model.of(layer).map(|generated| &generated.weight_dims[..]) {
            // ST lays a sequence along the height, and its sizes leave no kernel open.
            _ if layer.dims.len() == 3 => None,
            Some(&[_, _, height, width]) if self.summary.lists_kernel_last() => Some([height, width]),
            Some(&[_, height, width, _]) => Some([height, width]),
            _ => None,
        };
        // Weights that another layer computes take the same work as stored ones.
        let listed = layer.inputs[1..].iter().map(|&input| self.layers[input].elements());
        let parameters = if layer.parameters > 0 { self.parameters(layer) } else { listed.sum() };
        convolution(layer, source, parameters, kernel, &mut self.assumptions)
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
        match (activation(&layer.operator(), axis).or_else(in_name), per_element(layer.macc), generated) {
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
    pub fn aligned_operands(&mut self, place: usize) -> ReadResult<Vec<TensorId>> {
        let layer = &self.layers[place];
        let computed: Vec<TensorId> =
            self.operands(layer, false).map(|at| self.value(at)).collect::<ReadResult<_>>()?;
        let widest = computed.into_iter().max_by_key(|&tensor| self.rank(tensor));
        let widest = widest.map_or_else(|| self.value(layer.inputs[0]), Ok)?;
        let operand = |&source: &usize| match self.layers[source].kind {
            Kind::Constant => self.constant(place, source, widest),
            _ => self.view(place, source, self.rank(widest)),
        };
        layer.inputs.iter().map(operand).collect()
    }

    fn eltwise(&mut self, place: usize) -> ReadResult<Operation> {
        let layer = &self.layers[place];
        let in_name = || layer.name.to_lowercase().split('_').find_map(binary);
        let function = binary(&layer.operator()).or_else(in_name).unwrap_or_else(|| {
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
            operands.push(self.builder.add(NodeSpec::new(name, Op::Binary(function), &pair))?);
        }
        Ok((Op::Binary(function), operands))
    }

    fn resize(&mut self, layer: &Layer, source: &Layer) -> Op {
        let name = layer.operator();
        if !name.contains("linear") && !name.contains("nearest") {
            self.assumptions.note(&layer.name, "nearest-neighbour resizing");
        }
        let mode = if name.contains("linear") { ResizeMode::Linear } else { ResizeMode::Nearest };
        Op::Resize {
            mode,
            to: ResizeTo::Scale([0, 1].map(|axis| layer.map()[axis] as f64 / source.map()[axis] as f64)),
        }
    }

    pub fn opaque(&mut self, place: usize) -> ReadResult<Operation> {
        let layer = &self.layers[place];
        self.require_own_size(layer)?;
        let uncounted = layer.macc.filter(|&macc| macc > 0 && layer.kind.multiplies());
        if let Some(macc) = uncounted {
            self.assumptions.note_uncounted(&layer.name, macc);
        }
        self.assumptions.note(&layer.name, format!("that {} is an unknown operator", layer.original));
        let inputs = self.operands(layer, false).map(|input| self.value(input)).collect::<ReadResult<_>>()?;
        let (shape, steps) = (Shape::from_channels_last(&layer.dims), uncounted.is_none().then(|| layer.elements()));
        Ok((Op::Opaque { op: layer.original.clone(), shapes: vec![shape], steps }, inputs))
    }
}
