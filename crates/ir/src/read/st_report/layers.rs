//! A layer as the report lists it, and what can be told from a list of connected ones.

use std::collections::HashMap;

use super::kind::Kind;
use crate::read::ReadError;
use crate::read::table::plain;
use crate::tensor::product;

#[derive(Default)]
pub(super) struct Layer {
    pub line: usize,
    /// Shared by the rows that come from one layer of the model.
    pub id: Option<u64>,
    pub name: String,
    pub kind: Kind,
    /// The operator as the model file spells it or, where the report omits that, ST's layer type.
    pub original: String,
    /// Channels last, with the batch first except in a constant.
    pub dims: Vec<u64>,
    /// The shapes of its other outputs, until each is made a layer.
    pub further_dims: Vec<Vec<u64>>,
    pub parameters: u64,
    pub parameter_bytes: Option<u64>,
    /// The layer's own operations. X-CUBE-AI 5 adds those of the layers fused into it.
    pub macc: Option<u64>,
    pub macc_is_fused: bool,
    /// Names of the layers that feed it, and their places in the table once those are resolved.
    pub sources: Vec<String>,
    pub inputs: Vec<usize>,
    /// Whether this is a `QuantizeLinear` that a `DequantizeLinear` reads, by which ONNX says that a tensor is int8.
    pub opens_pair: bool,
}

impl Layer {
    pub fn elements(&self) -> u64 {
        product(&self.dims)
    }

    pub fn channels(&self) -> u64 {
        self.dims.last().copied().unwrap_or(1)
    }

    /// How many vectors of channels it has, over all the batch.
    pub fn rows(&self) -> u64 {
        self.elements() / self.channels()
    }

    pub fn batch(&self) -> u64 {
        self.dims.first().copied().unwrap_or(1)
    }

    /// Height and width. A sequence is a map of height 1.
    pub fn map(&self) -> [u64; 2] {
        map_of(&self.dims)
    }

    /// The model's operator in one spelling for Keras, TFLite and ONNX.
    pub fn operator(&self) -> String {
        plain(self.original.strip_prefix("QLinear").unwrap_or(&self.original))
    }

    pub fn locate(&self, error: impl Into<ReadError>) -> ReadError {
        error.into().at_node(&self.name, &self.original).at(format_args!("line {}", self.line))
    }
}

pub(super) fn map_of(dims: &[u64]) -> [u64; 2] {
    match *dims {
        [_, height, width, _] => [height, width],
        [_, steps, _] => [1, steps],
        _ => [1, 1],
    }
}

/// Whether this is the `DequantizeLinear` of a quantise and dequantise pair.
pub(super) fn closes_pair(layers: &[Layer], place: usize) -> bool {
    let layer = &layers[place];
    layer.operator() == "dequantizelinear" && layer.inputs.first().is_some_and(|&source| layers[source].opens_pair)
}

/// A name for each layer: the report's, with `#2`, `#3` on repeats.
pub(super) fn unique_names(layers: &[Layer]) -> Vec<String> {
    let mut uses: HashMap<&str, usize> = HashMap::new();
    let mut names = Vec::with_capacity(layers.len());
    for Layer { name, .. } in layers {
        let count = uses.entry(name).and_modify(|count| *count += 1).or_insert(1);
        names.push(if *count == 1 { name.clone() } else { format!("{name}#{count}") });
    }
    names
}

/// The computed rows that nothing reads, less the dequantised copies that a quantiser leaves beside a tensor in use.
pub(super) fn loose_ends(layers: &[Layer]) -> Vec<usize> {
    let mut readers = vec![0_usize; layers.len()];
    // Backwards, since a further output counts as a reader of its row only if it is read itself.
    for (place, layer) in layers.iter().enumerate().rev() {
        if layer.kind != Kind::FurtherOutput || readers[place] > 0 {
            layer.inputs.iter().for_each(|&input| readers[input] += 1);
        }
    }
    let is_computed = |layer: &Layer| !matches!(layer.kind, Kind::Input | Kind::Constant | Kind::FurtherOutput);
    let last = layers.iter().rposition(is_computed);
    let is_output = |&place: &usize| {
        let layer = &layers[place];
        let spare_copy = layer.operator() == "dequantizelinear" && layer.inputs.iter().any(|&input| readers[input] > 1);
        readers[place] == 0 && is_computed(layer) && (!spare_copy || Some(place) == last)
    };
    (0..layers.len()).filter(is_output).collect()
}
