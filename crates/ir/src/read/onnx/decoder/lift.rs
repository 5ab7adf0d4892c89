//! Follows the tokens through an exported decoder, and writes what is done to them as `[batch, tokens, features]`.
//!
//! Views, casts and repeated heads are notation, and so is all that does not come from the tokens: masks, positions and
//! the past. Anything else that is not understood is an error, and so is a weight that goes missing.

use foldhash::HashMap;

use super::Sources;
use crate::read::{ReadError, ReadResult};
use crate::{
    Attention, AxisOrder, Binary, DType, Draft, Graph, Node, NodeId, Norm, Op, Role, Tensor, TensorId, Unary,
    WeightSample,
};

/// What a tensor of the export is.
#[derive(Clone, Copy)]
enum Flow {
    Ids(TensorId),
    Tokens(Part),
    /// `source` is the node that made them.
    Scores {
        query: Part,
        key: Part,
        width: u64,
        source: NodeId,
        has_softmax: bool,
    },
}

/// Some of the features of a new tensor.
#[derive(Clone, Copy)]
struct Part {
    of: TensorId,
    features: u64,
    /// Whether it was multiplied by a table of positions.
    is_rotated: bool,
}

struct Lifter<'a> {
    old: &'a Graph,
    sources: &'a Sources<'a>,
    old_producers: Vec<Option<NodeId>>,
    /// By old tensor. `None` for what does not come from the tokens.
    flows: Vec<Option<Flow>>,
    /// Its shapes are of one token.
    new: Draft,
    /// By new tensor.
    producers: Vec<Option<usize>>,
    /// For each fused projection, the parts that have been taken of it.
    parts: HashMap<TensorId, u8>,
    dtype: DType,
}

/// `texts` names the inputs that are tokens: their numbers, or their embeddings.
pub fn lift(old: &Graph, texts: &[&str], sources: &Sources<'_>) -> ReadResult<Graph> {
    let product = old.nodes().iter().find(|node| matches!(node.op, Op::Dense { .. })).or(old.nodes().last());
    let mut lifter = Lifter {
        old,
        sources,
        old_producers: old.producers(),
        flows: vec![None; old.tensors().len()],
        new: Draft { name: old.name().into(), ..Graph::default().edit() },
        producers: Vec::new(),
        parts: HashMap::default(),
        dtype: product.map_or(DType::Fp32, |node| old.tensor(node.outputs[0]).dtype),
    };
    old.inputs().iter().filter(|&&id| texts.contains(&old.tensor(id).name.as_str())).for_each(|&id| lifter.input(id));
    for id in old.node_ids() {
        let node = old.node(id);
        let unknown = || {
            let op = node.origins.first().map_or(node.op.name(), |origin| &origin.op);
            ReadError::new("npusim does not model this in a decoder").at_node(&node.name, op)
        };
        lifter.follow(id).ok_or_else(unknown)?;
    }
    lifter.finish()
}

impl Lifter<'_> {
    fn input(&mut self, old: TensorId) {
        let (tensor, role) = (self.old.tensor(old), Role::Input(AxisOrder::ChannelsFirst));
        let id = self.tensor(Tensor { shape: [&[1, 1], &tensor.shape[2..]].concat().into(), role, ..tensor.clone() });
        self.new.inputs.push(id);
        self.flows[old.index()] = Some(if tensor.shape.len() == 2 { Flow::Ids(id) } else { self.whole(id) });
    }

    fn follow(&mut self, id: NodeId) -> Option<()> {
        let node = self.old.node(id);
        let flows: Vec<(usize, Flow)> =
            node.inputs.iter().enumerate().filter_map(|(place, id)| Some((place, self.flows[id.index()]?))).collect();
        let flow = match (&node.op, &flows[..]) {
            (_, []) => return Some(()),
            (Op::Gather { axis: 0 }, &[(1, Flow::Ids(ids))]) if self.is_table(node.inputs[0]) => self.embed(node, ids),
            (Op::Reshape(_) | Op::Convert(_), &[(_, ids @ Flow::Ids(_))]) => ids,
            (_, &[(_, Flow::Ids(_))]) => return Some(()),
            (Op::MatMul, &[(_, Flow::Tokens(query)), (_, Flow::Tokens(key))]) => {
                let width = *self.old.shape(node.inputs[0]).last()?;
                Flow::Scores { query, key, width, source: id, has_softmax: false }
            }
            (Op::MatMul, &[(0, scores), (_, Flow::Tokens(value))]) => self.attend(node, scores, value)?,
            (_, &[(_, Flow::Scores { query, key, width, source, has_softmax }), ..])
                if self.old.node_macs(node) == 0 =>
            {
                let has_softmax = has_softmax || matches!(node.op, Op::Softmax { .. });
                Flow::Scores { query, key, width, source, has_softmax }
            }
            (Op::Split { .. } | Op::Slice(_) | Op::Gather { .. }, &[(0, Flow::Tokens(part))]) => {
                for &output in &node.outputs {
                    self.flows[output.index()] = Some(Flow::Tokens(self.share(part, node.inputs[0], output)));
                }
                return Some(());
            }
            (_, &[(place, Flow::Tokens(part))]) => self.on_one(node, place, part)?,
            (_, &[(_, Flow::Tokens(first)), (_, Flow::Tokens(second))]) => self.on_two(node, [first, second])?,
            _ => return None,
        };
        self.flows[node.outputs[0].index()] = Some(flow);
        Some(())
    }

    /// What is taken of a part. Fewer tokens are as many features.
    fn share(&self, part: Part, whole: TensorId, taken: TensorId) -> Part {
        let [whole, taken] = [whole, taken].map(|id| self.old.shape(id));
        let is_of_tokens = whole.contains(&super::PROBE_TOKENS) && !taken.contains(&super::PROBE_TOKENS);
        let features = u128::from(part.features) * u128::from(taken.elements()) / u128::from(whole.elements());
        if is_of_tokens { part } else { Part { features: (features as u64).min(part.features), ..part } }
    }

    fn on_one(&mut self, node: &Node, place: usize, part: Part) -> Option<Flow> {
        let is_scatter = matches!(&node.op, Op::Opaque { op, .. } if op.contains("Scatter"));
        match node.op {
            // What joins the tokens here is their past.
            Op::Reshape(_) | Op::Transpose(_) | Op::Convert(_) | Op::Tile(_) | Op::Concat { .. } => {
                Some(Flow::Tokens(part))
            }
            _ if is_scatter && place > 0 => Some(Flow::Tokens(part)),
            Op::Unary(Unary::Neg) => Some(Flow::Tokens(part)),
            Op::Unary(Unary::RotaryEmbedding) => Some(Flow::Tokens(Part { is_rotated: true, ..part })),
            Op::Binary(function) => self.with_side(node, function, part, node.inputs[1 - place]),
            Op::Dense { .. } | Op::Norm { .. } | Op::Unary(_) => {
                let input = self.made(node.inputs[0])?;
                let features = if let Op::Dense { out_features, .. } = node.op { out_features } else { part.features };
                Some(self.copy(node, &[input], features))
            }
            _ => None,
        }
    }

    fn on_two(&mut self, node: &Node, [first, second]: [Part; 2]) -> Option<Flow> {
        let is_rotated = first.is_rotated || second.is_rotated;
        match node.op {
            Op::Concat { .. } if first.of == second.of => {
                Some(Flow::Tokens(Part { features: first.features + second.features, is_rotated, ..first }))
            }
            Op::Binary(Binary::Add | Binary::Sub) if first.of == second.of && is_rotated => {
                Some(Flow::Tokens(Part { is_rotated, ..first }))
            }
            Op::Binary(_) => {
                let inputs = [self.made(node.inputs[0])?, self.made(node.inputs[1])?];
                Some(self.copy(node, &inputs, first.features.max(second.features)))
            }
            _ => None,
        }
    }

    /// Arithmetic with what does not come from the tokens: one number, a stored vector, or something of positions.
    fn with_side(&mut self, node: &Node, function: Binary, part: Part, side: TensorId) -> Option<Flow> {
        let tensor = self.old.tensor(side);
        let count = tensor.shape.elements();
        let is_vector = tensor.is_constant() && tensor.shape.last() == Some(&count);
        if count == 1 || is_vector && self.absorb(function, part.of, count) {
            return Some(Flow::Tokens(part));
        }
        if function == Binary::Mul && !is_vector {
            return Some(Flow::Tokens(Part { is_rotated: true, ..part }));
        }
        let ids = self.new.inputs.iter().copied().find(|id| self.new.tensors[id.index()].shape.len() == 2);
        let gather = self.old_producers[side.index()].map(|id| self.old.node(id));
        let other = match gather.filter(|it| matches!(it.op, Op::Gather { .. }) && self.is_table(it.inputs[0])).zip(ids)
        {
            Some((gather, ids)) => {
                self.embed(gather, ids);
                self.new.nodes.last()?.outputs[0]
            }
            None => self.tensor(Tensor { shape: [part.features].into(), role: Role::Constant, ..tensor.clone() }),
        };
        let input = self.made(*node.inputs.iter().find(|&&id| id != side)?)?;
        Some(self.copy(node, &[input, other], part.features))
    }

    /// Gives a stored vector to the norm or the dense layer before it, if that has room for one.
    fn absorb(&mut self, function: Binary, tensor: TensorId, count: u64) -> bool {
        match (function, self.producers[tensor.index()].map(|index| &mut self.new.nodes[index].op)) {
            (Binary::Mul, Some(Op::Norm { parameters: parameters @ 0, .. })) => *parameters = count,
            (Binary::Add, Some(Op::Norm { kind: Norm::Layer, parameters })) if *parameters == count => *parameters *= 2,
            (Binary::Add, Some(Op::Dense { bias: bias @ false, .. })) => *bias = true,
            // The scale of each channel of a quantised product.
            (Binary::Mul, Some(Op::Dense { .. })) => {}
            _ => return false,
        }
        true
    }

    fn attend(&mut self, node: &Node, scores: Flow, value: Part) -> Option<Flow> {
        let Flow::Scores { query, key, width, source, has_softmax: true } = scores else { return None };
        let fused = self.sources.behind(self.old.node(source));
        let window = fused.and_then(|it| u64::try_from(it.int("local_window_size", 0)).ok()).filter(|&size| size > 0);
        let attention = Attention { heads: query.features / width, kv_heads: key.features / width, window };
        let mut inputs = Vec::new();
        for (mut part, norm_input) in [(query, Some(14)), (key, Some(15)), (value, None)] {
            // `GroupQueryAttention` may hold the norms of its heads, and their rotation.
            if fused.zip(norm_input).and_then(|(it, place)| it.inputs.get(place)).is_some_and(|it| !it.is_empty()) {
                let input = self.realise(part)?;
                part.of = self.after(input, "norm", Op::Norm { kind: Norm::Rms, parameters: width });
            }
            part.is_rotated |= norm_input.is_some() && fused.is_some_and(|it| it.flag("do_rotary"));
            inputs.push(self.realise(part)?);
        }
        let features = value.features.checked_div(attention.kv_heads)?.saturating_mul(attention.heads);
        let name = fused.filter(|it| it.op_type.contains("Attention")).map_or(&node.name, |it| &it.name).clone();
        Some(self.copy(&Node { name, op: Op::Attention(attention), ..node.clone() }, &inputs, features))
    }

    fn is_table(&self, id: TensorId) -> bool {
        self.old.tensor(id).is_constant() && self.old.shape(id).len() == 2
    }

    fn embed(&mut self, gather: &Node, ids: TensorId) -> Flow {
        let (old, is_shared) = (self.old.tensor(gather.inputs[0]), self.sources.shares_table(gather));
        let table = self.tensor(old.clone());
        self.copy(
            &Node { sample: WeightSample { is_shared, ..gather.sample }, ..gather.clone() },
            &[table, ids],
            old.shape[1],
        )
    }

    /// The new tensor for an old one of the tokens.
    fn made(&mut self, old: TensorId) -> Option<TensorId> {
        let Flow::Tokens(part) = self.flows[old.index()]? else { return None };
        let id = self.realise(part)?;
        self.flows[old.index()] = Some(self.whole(id));
        Some(id)
    }

    /// A part of a fused projection is a dense layer of its own.
    fn realise(&mut self, Part { mut of, features, is_rotated }: Part) -> Option<TensorId> {
        if features != self.features(of) {
            let mut dense = self.new.nodes[self.producers[of.index()]?].clone();
            let Op::Dense { out_features, .. } = &mut dense.op else { return None };
            let parts = self.parts.entry(of).or_default();
            dense.name = format!("{}/part_{}", dense.name, char::from(b'a' + *parts % 26));
            (*out_features, *parts) = (features, parts.wrapping_add(1));
            let inputs = dense.inputs.clone();
            of = self.add(dense, &inputs, features);
        }
        Some(if is_rotated { self.after(of, "rotary", Op::Unary(Unary::RotaryEmbedding)) } else { of })
    }

    /// Adds a node that the file does not have as one, named after its input.
    fn after(&mut self, input: TensorId, suffix: &str, op: Op) -> TensorId {
        let name = format!("{}/{suffix}", self.new.tensors[input.index()].name);
        self.add(Node::added(name, op, &[], &[]), &[input], self.features(input))
    }

    fn features(&self, id: TensorId) -> u64 {
        self.new.tensors[id.index()].shape.elements()
    }

    fn whole(&self, of: TensorId) -> Flow {
        Flow::Tokens(Part { of, features: self.features(of), is_rotated: false })
    }

    fn copy(&mut self, node: &Node, inputs: &[TensorId], features: u64) -> Flow {
        let id = self.add(node.clone(), inputs, features);
        self.whole(id)
    }

    fn add(&mut self, node: Node, inputs: &[TensorId], features: u64) -> TensorId {
        let (name, shape) = (node.name.clone(), [1, 1, features].into());
        let output = self.tensor(Tensor { name, shape, dtype: self.dtype, role: Role::Activation });
        self.producers[output.index()] = Some(self.new.nodes.len());
        self.new.nodes.push(Node { inputs: inputs.into(), outputs: vec![output], ..node });
        output
    }

    fn tensor(&mut self, tensor: Tensor) -> TensorId {
        self.producers.push(None);
        self.new.add_tensor(tensor)
    }

    fn finish(mut self) -> ReadResult<Graph> {
        let result = self.old.outputs().iter().find_map(|id| match self.flows[id.index()] {
            Some(Flow::Tokens(part)) => Some(part.of),
            _ => None,
        });
        self.new.outputs.extend(result);
        self.keep_last_token();
        self.sort();
        let graph = self.new.build()?;
        let matrices = |graph: &Graph| -> u64 {
            graph
                .nodes()
                .iter()
                .filter(|node| matches!(node.op, Op::Dense { .. }))
                .map(|it| graph.node_weights(it))
                .sum()
        };
        match (matrices(self.old), matrices(&graph)) {
            _ if graph.binding().is_none() => {
                Err(ReadError::new("no attention was found on the way to its first output"))
            }
            (own, kept) if own != kept => {
                Err(ReadError::new(format!("{kept} of its {own} weights are on the tokens' way")))
            }
            _ => Ok(graph),
        }
    }

    /// An export gives every token's logits, where a runtime needs only the last one's.
    fn keep_last_token(&mut self) {
        let producer = |id: &TensorId| self.producers[id.index()];
        let tail = std::iter::successors(self.new.outputs.first().and_then(producer), |&index| {
            self.new.nodes[index].inputs.first().and_then(producer)
        });
        let Some(first) = tail.take_while(|&index| self.new.nodes[index].inputs.len() == 1).last() else { return };
        let input = self.new.nodes[first].inputs[0];
        self.new.nodes[first].inputs[0] = self.after(input, "last_token", Op::last_token());
    }

    /// Exporters order parallel branches as they like, and fusion goes by the order. Here each node follows its
    /// operands, a gate before what it gates.
    fn sort(&mut self) {
        let mut nodes: Vec<Option<Node>> = std::mem::take(&mut self.new.nodes).into_iter().map(Some).collect();
        let mut stack: Vec<usize> = self.new.outputs.iter().filter_map(|id| self.producers[id.index()]).collect();
        while let Some(&index) = stack.last() {
            let Some(node) = &nodes[index] else { break };
            let operands = node.inputs.iter().filter_map(|id| self.producers[id.index()]);
            let waiting = operands.filter_map(|operand| Some((operand, &nodes[operand].as_ref()?.op)));
            let is_gate = |op: &Op| matches!((&node.op, op), (Op::Binary(_), Op::Unary(_)));
            match waiting.min_by_key(|(_, op)| !is_gate(op)) {
                Some((operand, _)) => stack.push(operand),
                None => self.new.nodes.extend(stack.pop().and_then(|index| nodes[index].take())),
            }
        }
    }
}
