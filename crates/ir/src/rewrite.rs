//! One forward pass over a graph, in which a rule may merge the newest node with those before it.
//!
//! Every step is constant time, and no origin is lost: a node that goes is absorbed by one that stays.

use std::mem::take;

use crate::{DType, Draft, Node, Op, Role, Shape, Tensor, TensorId};

/// Which neighbour takes the origins of a node that is bypassed.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Heir {
    Producer,
    Reader,
}

#[derive(Default)]
struct Links {
    producer: Option<usize>,
    /// Reads by nodes, and by the graph's outputs.
    uses: usize,
    replaced_by: Option<TensorId>,
    /// Bypassed nodes that wait for this tensor's first reader.
    orphans: Vec<usize>,
}

pub(crate) struct Rewriter {
    draft: Draft,
    links: Vec<Links>,
    /// For each node, the nodes that it absorbed.
    absorbed: Vec<Vec<usize>>,
    gone: Vec<bool>,
}

/// Hands each node to `step`, which pushes it, or what stands for it.
pub(crate) fn rewrite(mut draft: Draft, mut step: impl FnMut(&mut Rewriter, Node)) -> Draft {
    let nodes = take(&mut draft.nodes);
    let mut links: Vec<Links> = draft.tensors.iter().map(|_| Links::default()).collect();
    for id in nodes.iter().flat_map(|node| &node.inputs).chain(&draft.outputs) {
        links[id.index()].uses += 1;
    }
    let mut rewriter = Rewriter { draft, links, absorbed: Vec::new(), gone: Vec::new() };
    nodes.into_iter().for_each(|node| step(&mut rewriter, node));
    rewriter.finish()
}

impl Rewriter {
    pub fn node(&self, index: usize) -> &Node {
        &self.draft.nodes[index]
    }

    pub fn tensor(&self, id: TensorId) -> &Tensor {
        &self.draft.tensors[id.index()]
    }

    pub fn tensor_mut(&mut self, id: TensorId) -> &mut Tensor {
        &mut self.draft.tensors[id.index()]
    }

    pub fn shape(&self, id: TensorId) -> &Shape {
        &self.tensor(id).shape
    }

    pub fn producer(&self, id: TensorId) -> Option<usize> {
        self.links[id.index()].producer
    }

    pub fn uses(&self, id: TensorId) -> usize {
        self.links[id.index()].uses
    }

    /// The node that writes `id`, if just one reader needs it.
    pub fn sole_producer(&self, id: TensorId) -> Option<usize> {
        self.producer(id).filter(|_| self.uses(id) == 1)
    }

    /// The tensor that stands for `id` now.
    pub fn current(&self, mut id: TensorId) -> TensorId {
        while let Some(next) = self.links[id.index()].replaced_by {
            id = next;
        }
        id
    }

    /// Appends a node whose reads are already counted, and returns its index.
    pub fn push(&mut self, mut node: Node) -> usize {
        let index = self.draft.nodes.len();
        let mut orphans = Vec::new();
        for input in &mut node.inputs {
            orphans.append(&mut self.links[input.index()].orphans);
            *input = self.current(*input);
        }
        node.outputs.iter().for_each(|id| self.links[id.index()].producer = Some(index));
        self.draft.nodes.push(node);
        self.absorbed.push(orphans);
        self.gone.push(false);
        index
    }

    /// A new tensor with one reader.
    pub fn new_tensor(&mut self, name: String, shape: Shape, dtype: DType) -> TensorId {
        self.links.push(Links { uses: 1, ..Links::default() });
        self.draft.add_tensor(Tensor { name, shape, dtype, role: Role::Activation })
    }

    /// Makes node `index` compute `op` of `input`, in place of itself and the nodes `inner`.
    pub fn fuse(&mut self, index: usize, op: Op, input: TensorId, inner: &[usize]) {
        for &member in inner.iter().chain([&index]) {
            take(&mut self.draft.nodes[member].inputs).iter().for_each(|id| self.links[id.index()].uses -= 1);
        }
        inner.iter().for_each(|&member| self.gone[member] = true);
        self.absorbed[index].extend(inner);
        self.links[input.index()].uses += 1;
        let node = &mut self.draft.nodes[index];
        (node.op, node.inputs) = (op, vec![input]);
    }

    /// Makes node `index`, the only reader of node `before`, absorb it and read its input.
    pub fn skip(&mut self, index: usize, before: usize) {
        let (old, new) = (self.node(before).outputs[0], self.node(before).inputs[0]);
        self.draft.nodes[index].inputs.iter_mut().filter(|id| **id == old).for_each(|id| *id = new);
        self.gone[before] = true;
        self.absorbed[index].push(before);
    }

    /// Removes node `index`: whatever is pushed from now on reads `input` in place of its output.
    pub fn bypass(&mut self, index: usize, input: TensorId, heir: Heir) {
        let output = self.node(index).outputs[0];
        take(&mut self.draft.nodes[index].inputs).iter().for_each(|id| self.links[id.index()].uses -= 1);
        self.links[input.index()].uses += self.uses(output);
        self.links[output.index()].replaced_by = Some(input);
        self.gone[index] = true;
        match self.producer(input).filter(|_| heir == Heir::Producer) {
            Some(producer) => self.absorbed[producer].push(index),
            None => self.links[output.index()].orphans.push(index),
        }
    }

    fn finish(mut self) -> Draft {
        let mut named = vec![false; self.links.len()];
        self.draft.outputs.iter().for_each(|id| named[id.index()] = true);
        for position in 0..self.draft.outputs.len() {
            let old = self.draft.outputs[position];
            let new = self.current(old);
            self.draft.outputs[position] = new;
            let Some(producer) = self.producer(new) else { continue };
            self.absorbed[producer].append(&mut self.links[old.index()].orphans);
            // Users know a graph's outputs by name.
            if !std::mem::replace(&mut named[new.index()], true) {
                self.tensor_mut(new).name = self.tensor(old).name.clone();
            }
        }
        for index in (0..self.gone.len()).filter(|&index| !self.gone[index]) {
            let mut members = take(&mut self.absorbed[index]);
            let mut next = 0;
            while let Some(&member) = members.get(next) {
                members.append(&mut self.absorbed[member]);
                next += 1;
            }
            members.sort_unstable();
            for member in members {
                let origins = take(&mut self.draft.nodes[member].origins);
                self.draft.nodes[index].origins.extend(origins);
            }
        }
        let mut gone = self.gone.into_iter();
        self.draft.nodes.retain(|_| gone.next() == Some(false));
        self.draft
    }
}
