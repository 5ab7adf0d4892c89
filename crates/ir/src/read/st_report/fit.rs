//! How well a layer's shape and counts suit a possible source. This decides among the layers that bear one name.

use super::convolution::source_oddity;
use super::kind::Kind;
use super::layers::Layer;
use super::products::{Product, dense_bias};
use super::recurrent::Recurrence;

/// How unusual it would be for `source` to be the operand of `layer` at `position`; `None` if it cannot be.
pub(super) fn oddity(layer: &Layer, position: usize, source: &Layer) -> Option<u32> {
    let only_if = |fits: bool| fits.then_some(0);
    let likely_if = |fits: bool| Some(if fits { 0 } else { 4 });
    let same_size = source.elements() == layer.elements();
    let pairs = || source.dims.iter().rev().zip(layer.dims.iter().rev());
    let is_within = pairs().all(|(from, to)| from <= to);
    let shape = match layer.kind {
        Kind::Eltwise if source.kind == Kind::Constant => only_if(layer.elements().is_multiple_of(source.elements())),
        Kind::Eltwise => only_if(same_size || pairs().all(|(from, to)| from == to || *from == 1)),
        Kind::Concat => only_if(is_within && pairs().filter(|(from, to)| from != to).count() <= 1),
        Kind::Dense => dense_oddity(layer, position, source),
        Kind::Recurrent(_) if position > 0 => likely_if(source.elements() <= 2 * layer.channels()),
        Kind::Gather | Kind::Unknown => Some(0),
        _ if position > 0 => Some(0),
        Kind::Recurrent(cell) => likely_if(Recurrence::of(cell, layer, source, layer.parameters)?.suits_parameters),
        Kind::Conv if layer.parameters > 0 => source_oddity(layer, source),
        Kind::Pool => only_if(source.channels() == layer.channels() && source.elements() >= layer.elements()),
        Kind::Resize => only_if(source.channels() == layer.channels()).and(likely_if(!same_size)),
        Kind::Pad => only_if(is_within),
        Kind::Slice | Kind::Reduce(_) => only_if(source.elements() >= layer.elements())
            .and(likely_if(source.dims.len() != layer.dims.len() || pairs().all(|(from, to)| from >= to))),
        Kind::Reshape | Kind::Transpose => only_if(same_size),
        Kind::Activation | Kind::ScaleBias | Kind::Norm(_) | Kind::Conversion => {
            only_if(same_size).and(likely_if(source.dims == layer.dims))
        }
        Kind::Conv | Kind::Input | Kind::Constant | Kind::FurtherOutput => Some(0),
    };
    Some(shape? + if suits_quantisation(layer, source) { 0 } else { 8 })
}

fn dense_oddity(layer: &Layer, position: usize, source: &Layer) -> Option<u32> {
    if position == 0 && layer.parameters > 0 {
        return dense_bias(layer, source, layer.parameters).map(|_| 0);
    }
    // The left operand has the result's rows and the right one its columns, unless it is transposed.
    let is_straight = match position {
        0 => source.rows() == layer.rows(),
        _ => source.channels() == layer.channels() || source.kind == Kind::Constant,
    };
    Some(u32::from(!is_straight))
}

/// In ONNX, quantised tensors are read by `DequantizeLinear` and the `QLinear` operators, and the others by the rest.
fn suits_quantisation(layer: &Layer, source: &Layer) -> bool {
    let takes_integers = layer.operator() == "dequantizelinear" || layer.original.starts_with("QLinear");
    match source.operator().as_str() {
        _ if source.kind == Kind::Constant => true,
        "dequantizelinear" => !takes_integers,
        _ => takes_integers || !source.opens_pair,
    }
}

/// Whether these operands, each of which may suit `layer`, give its shape between them.
pub(super) fn together(layer: &Layer, operands: &[&Layer]) -> bool {
    match (layer.kind, operands) {
        (Kind::Eltwise, _) => layer.dims.iter().rev().enumerate().all(|(axis, size)| {
            let spans = |operand: &&Layer| operand.dims.iter().rev().nth(axis).unwrap_or(&1) == size;
            operands.iter().any(|operand| spans(operand) || operand.elements() == layer.elements())
        }),
        (Kind::Concat, _) => operands.iter().map(|operand| operand.elements()).sum::<u64>() == layer.elements(),
        (Kind::Dense, [left, right, ..]) => {
            let stored = operands.iter().filter(|operand| operand.kind == Kind::Constant);
            let parameters = layer.parameters + stored.map(|operand| operand.elements()).sum::<u64>();
            let is_whole_product = Product::of(layer, left, right).is_some_and(|product| product.suits_count);
            let has_weights = dense_bias(layer, left, parameters).is_some_and(|bias| bias || operands.len() == 2);
            has_weights || is_whole_product && right.kind != Kind::Constant
        }
        _ => true,
    }
}
