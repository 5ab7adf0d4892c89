//! Element types. The layer table states none, so they come from the header, the C model and the size of parameters.

use super::kind::Kind;
use super::layers::{Layer, closes_pair};
use super::lower::Lowering;
use crate::read::ReadResult;
use crate::{DType, Op, TensorId};

impl<'a> Lowering<'a> {
    /// Where the header gives no type: int8 if integer weights come before any conversion.
    pub fn implied_input_type(&self) -> DType {
        let first = self.layers.iter().find(|layer| layer.kind == Kind::Conversion || layer.parameter_bytes.is_some());
        first.and_then(stored_type).unwrap_or(DType::Fp32)
    }

    /// An unknown operator that takes indices and data, such as `GatherND`, gives the type of the data.
    pub fn opaque_type(&self, layer: &'a Layer, output: TensorId) -> DType {
        let inherited = self.dtype(output);
        if inherited != DType::Int32 {
            return inherited;
        }
        let computed = self.operands(layer, false).filter_map(|input| Some(self.dtype(self.values[input]?.0)));
        let table = self.operands(layer, true).next().filter(|_| layer.operator().contains("gather"));
        let stored = table.map(|table| self.table_type(layer, &self.layers[table]));
        computed.chain(stored).find(|&dtype| dtype != DType::Int32).unwrap_or(inherited)
    }

    /// The type of what `layer` looks up in `table`. A dequantised table is listed at its size in float.
    pub fn table_type(&self, layer: &Layer, table: &Layer) -> DType {
        let generated = self.c_model.of(layer).and_then(|layer| layer.output_type);
        let dequantised = (table.operator() == "dequantizelinear").then_some(DType::Int8);
        generated.or(dequantised).or(stored_type(table)).unwrap_or(DType::Fp32)
    }

    /// Converts `input` to the type that the layer computes in. Returns the weights' type if it still differs.
    pub fn match_weights(&mut self, place: usize, input: &mut TensorId) -> ReadResult<Option<DType>> {
        let layer = &self.layers[place];
        let generated = self.c_model.of(layer);
        let after_pair = closes_pair(self.layers, layer.inputs[0]);
        let holder = self.operands(layer, true).next().map_or(layer, |weights| &self.layers[weights]);
        let listed = if after_pair { Some(DType::Int8) } else { stored_type(holder) };
        let Some(weights) = generated.and_then(|layer| layer.weight_type).or(listed) else { return Ok(None) };
        let output = generated.and_then(|layer| layer.output_type);
        let is_hybrid = !weights.is_float() && !after_pair && output.is_none_or(DType::is_float);
        let input_type = self.dtype(*input);
        if weights.is_float() != input_type.is_float() && !is_hybrid || input_type == DType::Int32 {
            *input = self.add_implied(place, "conversion", Op::Convert(weights), *input)?;
        }
        Ok((weights != self.dtype(*input)).then_some(weights))
    }

    /// The type that a listed conversion gives.
    pub fn converted_type(&self, layer: &Layer, input: TensorId) -> DType {
        let is_last = self.layers.last().is_some_and(|last| last.line == layer.line);
        let name = layer.operator();
        let generated = self.c_model.of(layer).and_then(|layer| layer.output_type);
        generated.or(self.output_type().filter(|_| is_last)).unwrap_or(match self.dtype(input) {
            _ if name.starts_with("dequantize") => DType::Fp32,
            dtype if dtype.is_float() || name.starts_with("quantize") => DType::Int8,
            // Straight after an integer input, a conversion changes its sign.
            dtype if dtype != DType::Int32 && self.layers[layer.inputs[0]].kind == Kind::Input => dtype,
            _ => DType::Fp32,
        })
    }

    /// The header's type for the outputs, if they share one.
    pub fn output_type(&self) -> Option<DType> {
        let types = &self.summary.output_types;
        types.first().copied().filter(|first| types.iter().take(64).all(|other| other == first))
    }
}

/// The type of a row's parameters, from their size. Integer weights have 32-bit biases among them.
fn stored_type(layer: &Layer) -> Option<DType> {
    let bytes = layer.parameter_bytes.filter(|_| layer.parameters > 0)?;
    Some(if bytes < 4 * layer.parameters { DType::Int8 } else { DType::Fp32 })
}
