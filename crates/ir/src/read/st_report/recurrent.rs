//! LSTM, GRU and RNN rows. Keras and TFLite put the batch first and join the directions in the channels; ONNX may put
//! the steps first, and gives the directions an axis.

use super::layers::Layer;
use super::lower::{Lowering, Operation};
use crate::read::ReadResult;
use crate::tensor::product;
use crate::{Cell, Op};

/// Parameters of one unit and gate beside its weights: two biases, a peephole and a norm, or initial states.
const EXTRAS_PER_GATE: u64 = 4;

pub(super) struct Recurrence {
    hidden: u64,
    sequences: bool,
    bidirectional: bool,
    is_steps_first: bool,
    /// Whether the row's parameters, if it lists any, are as many as such a layer has.
    pub suits_parameters: bool,
}

impl Recurrence {
    /// The likeliest layer that makes `layer` from `source`.
    pub fn of(cell: Cell, layer: &Layer, source: &Layer, parameters: u64) -> Option<Self> {
        let is_steps_first = source.dims.len() > 2 && source.batch() > 1 && source.batch() == source.rows();
        let batch = if is_steps_first { 1 } else { source.batch() };
        let reading = |(sequences, directions): (bool, u64)| {
            let results = directions * if sequences { source.rows() } else { batch };
            let hidden = layer.elements() / results;
            let fits =
                layer.elements().is_multiple_of(results) && [hidden, directions * hidden].contains(&layer.channels());
            let units = product(&[directions, cell.gates(), hidden]);
            let [least, most] =
                [0, EXTRAS_PER_GATE].map(|extras| units.saturating_mul(source.channels() + hidden + extras));
            let suits_parameters = parameters == 0 || (least..=most).contains(&parameters);
            // Two directions of half the width have fewer recurrent weights than one of the full width.
            let oddity = (parameters > 0 && parameters < least, !suits_parameters, directions);
            let bidirectional = directions == 2;
            fits.then_some((oddity, Self { hidden, sequences, bidirectional, is_steps_first, suits_parameters }))
        };
        let readings = [(false, 1), (true, 1), (false, 2), (true, 2)].into_iter().filter_map(reading);
        readings.min_by_key(|(oddity, _)| *oddity).map(|(_, recurrence)| recurrence)
    }
}

impl Lowering<'_> {
    /// The sequence is the first operand. The others are weights and initial states.
    pub fn recurrent(&mut self, place: usize, cell: Cell) -> ReadResult<Operation> {
        let layer = &self.layers[place];
        let (first, source) = (layer.inputs[0], &self.layers[layer.inputs[0]]);
        let parameters = if layer.parameters > 0 { layer.parameters } else { self.parameters(layer) };
        // Constants too small to be weights are initial states.
        let parameters = if parameters <= 4 * layer.channels() { layer.parameters } else { parameters };
        let found = Recurrence::of(cell, layer, source, parameters).filter(|_| source.dims.len() <= 4);
        let Some(Recurrence { hidden, sequences, bidirectional, is_steps_first, suits_parameters }) = found else {
            return self.opaque(place);
        };
        if !suits_parameters {
            self.assumptions
                .note(&layer.name, format!("a plain {cell} of {hidden} units, against the report's parameters"));
        }
        if is_steps_first || bidirectional && hidden == layer.channels() {
            self.require_own_size(layer)?;
        }
        let input = match is_steps_first {
            true => self.reshaped(place, first, Op::reshape_to(&[1, source.rows(), source.channels()]))?,
            false => self.view(place, first, 3)?,
        };
        self.require_depth(layer, input, 2, source.channels())?;
        Ok((Op::Recurrent { cell, hidden, sequences, bidirectional }, vec![input]))
    }
}
