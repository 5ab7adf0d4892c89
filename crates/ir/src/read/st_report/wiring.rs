//! Resolves the table's connections. Long names are shortened there, so several layers may bear the same one.

use std::collections::HashMap;

use super::assumptions::Assumptions;
use super::kind::{Kind, operator};
use super::layers::Layer;
use crate::read::{ReadError, ReadResult};

/// How many earlier layers of one name are considered for a connection.
const LOOK_BACK: usize = 64;

/// Fills in each layer's `inputs`.
pub(super) fn connect(layers: &mut [Layer], assumptions: &mut Assumptions) -> ReadResult<()> {
    let mut by_name: HashMap<String, Vec<usize>> = HashMap::new();
    for place in 0..layers.len() {
        let layer = &layers[place];
        let mut inputs: Vec<usize> = Vec::new();
        let mut is_shared = false;
        for source in &layer.sources {
            let Some(candidates) = by_name.get(source) else {
                let error = ReadError::new(format!("it is connected to '{source}', which is no layer above it"));
                return Err(layer.locate(error.remedy("give the report as the tool wrote it")));
            };
            is_shared |= candidates.len() > 1;
            let latest = candidates.iter().rev().copied().take(LOOK_BACK);
            let unused = latest.filter(|earlier| !inputs.iter().rev().take(LOOK_BACK).any(|used| used == earlier));
            // Two operands are never the two halves of one quantise and dequantise pair.
            let mut distinct = unused.filter(|&earlier| inputs.is_empty() || !opens_pair(layers, earlier));
            let nearest = distinct.clone().next().or(candidates.last().copied());
            let fitting = distinct.find(|&earlier| layer.kind == Kind::Eltwise && layers[earlier].dims == layer.dims);
            let broadcast = nearest.filter(|&earlier| layers[earlier].map() == [1, 1]);
            inputs.extend(broadcast.or(fitting).or(nearest));
        }
        if is_shared && inputs.len() > 1 && layer.kind != Kind::Dense {
            assumptions.note(&layer.name, "that a shortened name means the nearest layer that fits");
        }
        by_name.entry(layer.name.clone()).or_default().push(place);
        layers[place].inputs = inputs;
    }
    Ok(())
}

/// Whether this is the `QuantizeLinear` of a pair, by which ONNX says that a tensor is int8.
pub(super) fn opens_pair(layers: &[Layer], place: usize) -> bool {
    let closes = |next: &Layer| operator(next) == "dequantizelinear" && next.sources == [layers[place].name.as_str()];
    operator(&layers[place]) == "quantizelinear" && layers.get(place + 1).is_some_and(closes)
}

/// Whether this is a `DequantizeLinear` of such a pair.
pub(super) fn closes_pair(layers: &[Layer], place: usize) -> bool {
    let layer = &layers[place];
    operator(layer) == "dequantizelinear" && layer.inputs.first().is_some_and(|&source| opens_pair(layers, source))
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

/// The layers that nothing reads, less the dequantised copies that a quantiser leaves beside a tensor still in use.
pub(super) fn outputs(layers: &[Layer]) -> Vec<usize> {
    let mut readers = vec![0_usize; layers.len()];
    layers.iter().flat_map(|layer| &layer.inputs).for_each(|&input| readers[input] += 1);
    let is_output = |&place: &usize| {
        let layer = &layers[place];
        let spare_copy = operator(layer) == "dequantizelinear" && layer.inputs.iter().any(|&input| readers[input] > 1);
        readers[place] == 0 && !layer.inputs.is_empty() && (!spare_copy || place + 1 == layers.len())
    };
    (0..layers.len()).filter(is_output).collect()
}
