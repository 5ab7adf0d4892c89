//! The graph of a decoder. Fused projections are written apart, and scales by one number are left to their neighbours.

use super::DEFAULT_BINDING;
use super::architecture::{Architecture, Layer};
use crate::read::{Document, ReadError, ReadResult};
use crate::{AxisOrder, Binary, DType, Graph, GraphBuilder, NodeSpec, Norm, Op, TensorId, Unary};

/// The type in which a file stores a matrix, by its layer and its name there; `None` for that of the activations.
pub(super) type StoredTypes<'a> = &'a dyn Fn(Option<usize>, &str) -> Option<DType>;

impl Architecture {
    pub fn document(&self, name: &str, dtype: DType, stored: StoredTypes<'_>) -> ReadResult<Document> {
        let writer = Writer { model: self, builder: GraphBuilder::new(name), dtype, stored, layer: None };
        let context_tokens = Some(self.context_tokens);
        Ok(Document { graph: Some(writer.graph()?), facts: self.facts(), context_tokens, ..Document::default() })
    }
}

struct Writer<'a> {
    model: &'a Architecture,
    builder: GraphBuilder,
    dtype: DType,
    stored: StoredTypes<'a>,
    layer: Option<usize>,
}

impl Writer<'_> {
    fn graph(mut self) -> ReadResult<Graph> {
        let (model, shape) = (self.model, [DEFAULT_BINDING.batch, DEFAULT_BINDING.tokens].into());
        let ids = self.builder.input("input_ids", shape, DType::Int32, AxisOrder::ChannelsFirst)?;
        let mut state = self.embed("embed_tokens", model.vocabulary, ids, model.is_tied)?;
        if model.family.is_classic {
            let positions = self.embed("embed_positions", model.context_tokens, ids, false)?;
            state = self.add("add_positions", Op::Binary(Binary::Add), &[state, positions])?;
        }
        for (index, layer) in model.layers.iter().enumerate() {
            self.layer = Some(index);
            state = self.residual("attention", state, |writer, input| writer.attention(layer, input))?;
            state = self.residual("mlp", state, |writer, input| writer.feed_forward(layer, input))?;
        }
        self.layer = None;
        let last = self.add("last_token", Op::last_token(), &[state])?;
        let last = self.norm("norm", last, model.hidden)?;
        let mut logits = self.dense("lm_head", last, model.vocabulary, false)?;
        if model.caps_logits {
            logits = self.add("softcap", Op::Unary(Unary::Tanh), &[logits])?;
        }
        Ok(self.builder.finish(&[logits])?)
    }

    fn residual(
        &mut self,
        block: &str,
        state: TensorId,
        inner: impl FnOnce(&mut Self, TensorId) -> ReadResult<TensorId>,
    ) -> ReadResult<TensorId> {
        let input = self.norm(&format!("{block}_norm"), state, self.model.hidden)?;
        let mut result = inner(self, input)?;
        if self.model.family.norms_results {
            result = self.norm(&format!("post_{block}_norm"), result, self.model.hidden)?;
        }
        self.add(&format!("{block}_add"), Op::Binary(Binary::Add), &[state, result])
    }

    fn attention(&mut self, layer: &Layer, input: TensorId) -> ReadResult<TensorId> {
        let (model, attention) = (self.model, layer.attention);
        let mut operands = Vec::new();
        for (letter, heads) in [("q", attention.heads), ("k", attention.kv_heads), ("v", attention.kv_heads)] {
            let features = heads.saturating_mul(model.head_width);
            let mut operand = self.dense(&format!("{letter}_proj"), input, features, model.input_biases)?;
            if letter != "v" && model.family.norms_heads {
                operand = self.norm(&format!("{letter}_norm"), operand, model.head_width)?;
            }
            if letter != "v" && !model.family.is_classic {
                operand = self.add(&format!("{letter}_rotary"), Op::Unary(Unary::RotaryEmbedding), &[operand])?;
            }
            operands.push(operand);
        }
        let mixed = self.add("attention", Op::Attention(attention), &operands)?;
        self.dense("o_proj", mixed, model.hidden, model.output_bias)
    }

    fn feed_forward(&mut self, layer: &Layer, mut input: TensorId) -> ReadResult<TensorId> {
        let (model, mut scores) = (self.model, None);
        if let Some(experts) = layer.experts {
            let logits = self.dense("router", input, experts.count, false)?;
            let shares = *scores.insert(self.add("router_softmax", Op::Softmax { axis: 2 }, &[logits])?);
            input = self.add("route", Op::Route { chosen: experts.chosen }, &[input, shares])?;
        }
        let product = |out_features| match layer.experts {
            Some(experts) => Op::Experts { experts: experts.count, out_features },
            None => Op::Dense { out_features, bias: model.mlp_biases },
        };
        let first = if model.family.is_classic { "up_proj" } else { "gate_proj" };
        let wide = self.add(first, product(layer.intermediate), &[input])?;
        let mut wide = self.add("activation", Op::Unary(model.activation), &[wide])?;
        if !model.family.is_classic {
            let up = self.add("up_proj", product(layer.intermediate), &[input])?;
            wide = self.add("gating", Op::Binary(Binary::Mul), &[wide, up])?;
        }
        let result = self.add("down_proj", product(model.hidden), &[wide])?;
        scores.map_or(Ok(result), |scores| self.add("combine", Op::Combine, &[result, scores]))
    }

    fn embed(&mut self, name: &str, rows: u64, ids: TensorId, is_shared: bool) -> ReadResult<TensorId> {
        let dtype = (self.stored)(None, name).unwrap_or(self.dtype);
        let table = self.builder.constant(&format!("{name}.weight"), [rows, self.model.hidden].into(), dtype)?;
        let mut spec = NodeSpec::new(name, Op::Gather { axis: 0 }, &[table, ids]).from_source("Gather", name);
        spec.sample.is_shared = is_shared;
        let rows = self.builder.add(spec)?;
        self.builder.set_dtype(rows, self.dtype);
        Ok(rows)
    }

    fn norm(&mut self, name: &str, input: TensorId, width: u64) -> ReadResult<TensorId> {
        let (kind, parameters) =
            if self.model.family.is_classic { (Norm::Layer, 2 * width) } else { (Norm::Rms, width) };
        self.add(name, Op::Norm { kind, parameters }, &[input])
    }

    fn dense(&mut self, name: &str, input: TensorId, out_features: u64, bias: bool) -> ReadResult<TensorId> {
        self.add(name, Op::Dense { out_features, bias }, &[input])
    }

    fn add(&mut self, part: &str, op: Op, inputs: &[TensorId]) -> ReadResult<TensorId> {
        let name = self.layer.map_or(part.into(), |index| format!("layers.{index}.{part}"));
        let stored = matches!(op, Op::Dense { .. } | Op::Experts { .. }).then(|| (self.stored)(self.layer, part));
        let weight_dtype = stored.flatten().filter(|&dtype| dtype != self.dtype);
        let spec = NodeSpec { weight_dtype, ..NodeSpec::new(&name, op.clone(), inputs).from_source(op.name(), &name) };
        self.builder
            .add(spec)
            .map_err(|error| ReadError::from(error).remedy("check its sizes").at_node(&name, op.name()))
    }
}
