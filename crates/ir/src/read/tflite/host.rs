//! Operators that only a host runs: the shapes of their results, and about how much work they are.

use super::Import;
use super::model::Operator;
use crate::TensorId;
use crate::infer::broadcast;
use crate::read::emit::{position, size, sizes, unknown_after_resize};
use crate::read::spell::{gathered_shape, log_steps};
use crate::read::{ReadError, ReadResult};
use crate::tensor::product;

/// Custom operators that take a few steps for each value. All but the first are MediaPipe's.
const LIGHT_CUSTOM: [&str; 7] = [
    "TFLite_Detection_PostProcess",
    "MaxUnpooling2D",
    "Resampler",
    "TransformTensorBilinear",
    "TransformLandmarks",
    "Landmarks2TransformMatrix",
    "RoIToTransformMatrix",
];
/// Built-in operators whose work does not follow from their shapes alone.
const HEAVY_BUILTINS: [&str; 6] =
    ["STABLEHLO_CONVOLUTION", "STABLEHLO_DOT_GENERAL", "STABLEHLO_CUSTOM_CALL", "CUSTOM", "LSTM", "LSH_PROJECTION"];

impl Import<'_> {
    pub(super) fn hosted(&mut self, operator: &Operator) -> ReadResult<Vec<TensorId>> {
        let (kind, inputs) = (operator.kind.as_str(), self.all_inputs(operator)?);
        let dims: Vec<Vec<u64>> = inputs.iter().map(|&id| self.emit.dims(id)).collect();
        let mut shapes = match self.shape_rule(operator, &dims)? {
            Some(shapes) if shapes.len() >= operator.outputs.len() => shapes,
            _ => self.stored_shapes(operator, &inputs)?,
        };
        shapes.truncate(operator.outputs.len());
        let length = dims.first().and_then(|dims| dims.last().copied()).unwrap_or(1);
        match kind {
            "RFFT2D" | "TOPK_V2" | "UNIQUE" | "STABLEHLO_SORT" => {
                self.emit.on_host(&inputs, &shapes, log_steps(length))
            }
            "RANDOM_UNIFORM" | "RANDOM_STANDARD_NORMAL" => self.emit.on_host(&[], &shapes, 1),
            "TFLite_Detection_PostProcess" => {
                self.emit.opaque(&inputs, &shapes, Some(dims.iter().map(|dims| product(dims)).sum()))
            }
            _ if LIGHT_CUSTOM.contains(&kind) || operator.is_builtin && !HEAVY_BUILTINS.contains(&kind) => {
                self.emit.on_host(&inputs, &shapes, 1)
            }
            _ => self.emit.unknown(&inputs, &shapes),
        }
    }

    /// The results' shapes, where they follow from the inputs.
    fn shape_rule(&mut self, operator: &Operator, dims: &[Vec<u64>]) -> ReadResult<Option<Vec<Vec<u64>>>> {
        let (options, second) = (operator.options, self.integers(operator, 1).unwrap_or_default());
        let with_last = |dims: &[u64], last: &[u64]| [&dims[..dims.len().saturating_sub(last.len())], last].concat();
        Ok(Some(match (operator.kind.as_str(), dims, &second[..]) {
            (
                "CUMSUM"
                | "REVERSE_SEQUENCE"
                | "DYNAMIC_UPDATE_SLICE"
                | "MATRIX_SET_DIAG"
                | "BUCKETIZE"
                | "REAL"
                | "IMAG"
                | "COMPLEX_ABS"
                | "STABLEHLO_SORT",
                [first, ..],
                _,
            ) => vec![first.clone()],
            ("HASHTABLE_FIND", [_, keys, ..], _) => vec![keys.clone()],
            ("ATAN2" | "RIGHT_SHIFT", [a, b], _) => vec![broadcast(a, b)?.0],
            ("GATHER_ND", [data, indices], _) => vec![gathered_shape(data, indices, 0)?],
            ("GATHER", [data, indices], _) => {
                let (axis, shared) =
                    (position(options.int(0, 0)?, data.len())?, position(options.int(1, 0)?, indices.len() + 1)?);
                vec![[&data[..axis], indices.get(shared..).unwrap_or_default(), &data[axis + 1..]].concat()]
            }
            ("ONE_HOT", [indices, ..], &[depth]) => {
                let mut dims = indices.clone();
                dims.insert(position(options.int(0, 0)?, dims.len() + 1)?, size(depth)?);
                vec![dims]
            }
            ("TOPK_V2", [data, _], count) => {
                let count = count
                    .first()
                    .map_or_else(|| Ok(self.emit.run_time_size(data.last().copied())), |&count| size(count))?;
                vec![with_last(data, &[count]); 2]
            }
            ("RFFT2D", [signal, _], &[rows, columns]) => {
                vec![with_last(signal, &[size(rows)?, size(columns)? / 2 + 1])]
            }
            ("MATRIX_DIAG", [diagonal], _) => {
                vec![[&diagonal[..], &diagonal[diagonal.len().saturating_sub(1)..]].concat()]
            }
            ("WHERE", [condition], _) => {
                vec![vec![self.emit.run_time_size(Some(product(condition))), condition.len().max(1) as u64]]
            }
            ("UNIQUE", [values], _) => vec![vec![self.emit.run_time_size(Some(product(values)))], values.clone()],
            ("RANGE", ..) => match [0, 1, 2].map(|place| self.integers(operator, place)?.first().copied()) {
                [Some(start), Some(end), Some(step)] => {
                    vec![vec![end.abs_diff(start).div_ceil(step.unsigned_abs().max(1))]]
                }
                // One of floats is as long as the file says.
                _ if self.frame.graph.tensors[operator.outputs[0]].signature.is_empty() => return Ok(None),
                _ => vec![vec![self.emit.run_time_size(None)]],
            },
            ("NON_MAX_SUPPRESSION_V4" | "NON_MAX_SUPPRESSION_V5", [_, scores, ..], _) => {
                let kept = match self.integers(operator, 2).as_deref() {
                    Some(&[most @ (1..)]) => most as u64,
                    _ => self.emit.run_time_size(Some(product(scores))),
                };
                [vec![vec![kept]; operator.outputs.len() - 1], vec![Vec::new()]].concat()
            }
            ("SCATTER_ND" | "SPARSE_TO_DENSE" | "RANDOM_UNIFORM" | "RANDOM_STANDARD_NORMAL", ..) => {
                let place =
                    [("SCATTER_ND", 2), ("SPARSE_TO_DENSE", 1)].into_iter().find(|rule| rule.0 == operator.kind);
                let Some(shape) = self.integers(operator, place.map_or(0, |rule| rule.1)) else { return Ok(None) };
                vec![sizes(&shape)?]
            }
            _ => return Ok(None),
        }))
    }

    fn stored_shapes(&mut self, operator: &Operator, inputs: &[TensorId]) -> ReadResult<Vec<Vec<u64>>> {
        let graph = self.frame.graph;
        let outputs = || operator.outputs.iter().map(|&index| &graph.tensors[index]);
        // The names inside a subgraph mean nothing to `--outputs`.
        let names = graph.names(operator.inputs.iter().flatten().filter(|_| self.frame.depth == 0));
        let cut = || self.emit.cut(names.iter().copied().zip(inputs.iter().copied()));
        // Converters leave the few detections of the post-process without shapes; they count as one value each.
        if operator.kind != "TFLite_Detection_PostProcess" {
            if !operator.is_builtin && outputs().all(|tensor| tensor.shape.is_empty() && !tensor.has_rank) {
                return Err(ReadError::unknown_operator(&cut()));
            }
            if self.resized && inputs.iter().any(|&id| !self.emit.tensor(id).is_constant()) {
                return Err(unknown_after_resize(&cut()));
            }
        }
        let mut shapes = Vec::new();
        for tensor in outputs() {
            let size = |(axis, &size): (usize, &i64)| match tensor.signature.get(axis) {
                Some(-1) if axis > 0 && size <= 1 => self.emit.run_time_size(None),
                _ => size.max(1) as u64,
            };
            shapes.push(tensor.shape.iter().enumerate().map(size).collect());
        }
        Ok(shapes)
    }
}
