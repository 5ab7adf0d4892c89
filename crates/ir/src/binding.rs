//! A language model is one graph, bound to some new tokens and to a past: its prompt has no past, and each later step
//! has one new token.

use crate::{Attention, AxisOrder, Graph, Op, Role, ShapeError, Tensor, TensorId};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Binding {
    /// Texts that go through together.
    pub batch: u64,
    pub tokens: u64,
    /// Earlier tokens of each text, whose keys and values are in the cache.
    pub past_tokens: u64,
}

impl Binding {
    /// One more token, after so many.
    pub fn step_after(self, past_tokens: u64) -> Self {
        Self { tokens: 1, past_tokens, ..self }
    }
}

impl Graph {
    /// `None` unless it is a language model. Behind a window, the past is only what that keeps.
    pub fn binding(&self) -> Option<Binding> {
        let sizes = self.nodes.iter().filter_map(|node| self.attention(node));
        let (_, sizes) = sizes.max_by_key(|(_, sizes)| sizes.past_tokens)?;
        Some(Binding { batch: sizes.batch, tokens: sizes.tokens, past_tokens: sizes.past_tokens })
    }

    /// `None` unless it is a language model on its prompt.
    pub fn prompt(&self) -> Option<Binding> {
        self.binding().filter(|binding| binding.past_tokens == 0)
    }

    /// The keys and values, past and new, each once and with the attention that reads it.
    pub fn cache(&self) -> Vec<(TensorId, Attention)> {
        let operands = self.nodes.iter().filter_map(|node| match node.op {
            Op::Attention(attention) => Some(node.inputs[1..].iter().map(move |&id| (id, attention))),
            _ => None,
        });
        let mut cache: Vec<_> = operands.flatten().collect();
        // Where layers share their keys, the longest window decides.
        cache.sort_by_key(|&(id, attention)| (id, std::cmp::Reverse(attention.cached(u64::MAX))));
        cache.dedup_by_key(|(id, _)| *id);
        cache
    }

    /// The same layers on other tokens. Every input but the cache starts with a batch axis and a token axis.
    pub fn bound(&self, Binding { batch, tokens, past_tokens }: Binding) -> Result<Self, ShapeError> {
        let mut draft = self.edit();
        for id in &draft.inputs {
            draft.tensors[id.index()].shape.0.iter_mut().zip([batch, tokens]).for_each(|(size, new)| *size = new);
        }
        let mut pasts = vec![None; self.tensors.len()];
        for (index, node) in self.nodes.iter().enumerate() {
            let Op::Attention(attention) = node.op else { continue };
            draft.nodes[index].inputs.truncate(3);
            let kept = attention.cached(past_tokens.saturating_add(1)) - 1;
            for &new in node.inputs[1..3].iter().filter(|_| kept > 0) {
                let Tensor { name, shape, dtype, .. } = self.tensor(new);
                let (shape, role) = ([batch, kept, shape[2]].into(), Role::Input(AxisOrder::ChannelsFirst));
                let past = match pasts[new.index()] {
                    Some((past, length)) if length == kept => past,
                    _ => {
                        let past =
                            draft.add_tensor(Tensor { name: format!("{name}/past"), shape, dtype: *dtype, role });
                        draft.inputs.push(past);
                        pasts[new.index()] = Some((past, kept));
                        past
                    }
                };
                draft.nodes[index].inputs.push(past);
            }
        }
        draft.build()
    }
}
