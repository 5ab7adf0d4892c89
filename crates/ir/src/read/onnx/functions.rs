//! A model's own functions, written out where they are called.

use foldhash::HashMap;

use super::proto::{Attribute, Function, Graph, Node};
use crate::limits::{MAX_NESTING, MAX_NODES};
use crate::read::{ReadError, ReadResult};

/// Bytes of names and attributes in all the copies.
const MAX_COPIED_BYTES: usize = 256 << 20;
const MAX_PREFIX_CHARS: usize = 96;

pub fn inline(graph: &mut Graph, functions: &[Function]) -> ReadResult<()> {
    if functions.is_empty() {
        return Ok(());
    }
    let functions = functions.iter().map(|it| ([&*it.domain, &*it.name, &*it.overload], it)).collect();
    Inliner { functions, calls: 0, nodes: 0, copied_bytes: 0 }.expand(&mut graph.nodes, 0)
}

struct Inliner<'a> {
    functions: HashMap<[&'a str; 3], &'a Function>,
    calls: usize,
    nodes: usize,
    copied_bytes: usize,
}

impl Inliner<'_> {
    fn expand(&mut self, nodes: &mut Vec<Node>, depth: usize) -> ReadResult<()> {
        if depth > MAX_NESTING {
            return Err(ReadError::new(format!(
                "its functions and bodies nest deeper than the limit of {MAX_NESTING}"
            )));
        }
        for mut node in std::mem::take(nodes) {
            let Some(&function) = self.functions.get(&[&*node.domain, &*node.op_type, &*node.overload]) else {
                node.bodies_mut().try_for_each(|body| self.expand(&mut body.nodes, depth + 1))?;
                nodes.push(node);
                continue;
            };
            self.calls += 1;
            let label = if node.name.is_empty() { &node.op_type } else { &node.name };
            let prefix = format!("{label:.MAX_PREFIX_CHARS$}#{}/", self.calls);
            let given = node.inputs.iter().map(String::as_str).chain(std::iter::repeat(""));
            let inputs = function.inputs.iter().map(String::as_str).zip(given);
            let outputs = function.outputs.iter().zip(&node.outputs).filter(|(_, name)| !name.is_empty());
            let names = inputs.chain(outputs.map(|(own, name)| (own.as_str(), name.as_str()))).collect();
            self.copied_bytes += function.inputs.len() + function.outputs.len();
            let mut body = function.nodes.clone();
            self.adopt(&mut body, &Call { node: &node, function, prefix, names })?;
            self.expand(&mut body, depth + 1)?;
            nodes.append(&mut body);
        }
        Ok(())
    }

    /// Gives a copy of a function's nodes the names and attributes of one call.
    fn adopt(&mut self, nodes: &mut [Node], call: &Call<'_>) -> ReadResult<()> {
        for node in nodes {
            node.name = format!("{}{}", call.prefix, if node.name.is_empty() { &node.op_type } else { &node.name });
            node.inputs.iter_mut().chain(&mut node.outputs).for_each(|name| call.rename(name));
            for body in node.bodies_mut() {
                let infos = body.inputs.iter_mut().chain(&mut body.outputs).chain(&mut body.value_info);
                let weights = body.initializers.iter_mut().map(|tensor| &mut tensor.name);
                infos.map(|info| &mut info.name).chain(weights).for_each(|name| call.rename(name));
                self.adopt(&mut body.nodes, call)?;
            }
            node.attributes =
                std::mem::take(&mut node.attributes).into_iter().filter_map(|it| call.resolve(it)).collect();
            self.nodes += 1;
            self.copied_bytes += prost::Message::encoded_len(node);
            if self.nodes > MAX_NODES || self.copied_bytes > MAX_COPIED_BYTES {
                let limits = format!("{MAX_NODES} nodes or {} MiB", MAX_COPIED_BYTES >> 20);
                return Err(ReadError::new(format!("its functions unfold to more than the limit of {limits}")));
            }
        }
        Ok(())
    }
}

struct Call<'a> {
    node: &'a Node,
    function: &'a Function,
    prefix: String,
    /// The caller's name for each input and output.
    names: HashMap<&'a str, &'a str>,
}

impl Call<'_> {
    fn rename(&self, name: &mut String) {
        if !name.is_empty() {
            *name = self.names.get(name.as_str()).map_or_else(|| format!("{}{name}", self.prefix), |&own| own.into());
        }
    }

    /// `None` for one that refers to an attribute which the call leaves out.
    fn resolve(&self, attribute: Attribute) -> Option<Attribute> {
        if attribute.refers_to.is_empty() {
            return Some(attribute);
        }
        let default = || self.function.defaults.iter().find(|default| default.name == attribute.refers_to);
        let value = self.node.attribute(&attribute.refers_to).or_else(default)?;
        Some(Attribute { name: attribute.name, ..value.clone() })
    }
}
