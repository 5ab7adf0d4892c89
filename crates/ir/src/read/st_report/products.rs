//! Dense layers and matrix products. The report names both alike, and does not say which operands are transposed.

use super::kind::Kind;
use super::layers::Layer;
use super::lower::{Lowering, Operation};
use super::total_oddity;
use crate::read::{ReadError, ReadResult};
use crate::{Conv, DType, Op, TensorId, Window};

/// The inputs that each output of a dense layer sums over.
fn dense_depth(layer: &Layer, source: &Layer) -> Option<u64> {
    source.elements().is_multiple_of(layer.rows()).then(|| source.elements() / layer.rows())
}

/// Whether a dense layer of so many parameters has a bias; `None` if they cannot make `layer` from `source`.
pub(super) fn dense_bias(layer: &Layer, source: &Layer, parameters: u64) -> Option<bool> {
    let biases = parameters.checked_sub(dense_depth(layer, source)?.saturating_mul(layer.channels()))?;
    (biases <= layer.channels()).then_some(biases > 0)
}

/// An operand as a stack of matrices.
#[derive(Clone, Copy)]
struct Matrices {
    count: u64,
    rows: u64,
    columns: u64,
    is_transposed: bool,
    /// Whether the matrices are on the last two axes. They need not be where ST has moved the channels of an ONNX map.
    is_innermost: bool,
}

impl Matrices {
    /// Every choice of rows and columns among the last three axes.
    fn readings(layer: &Layer) -> [Self; 6] {
        let size = |from_end: usize| layer.dims.iter().rev().nth(from_end).copied().unwrap_or(1);
        [(1, 0), (0, 1), (2, 1), (1, 2), (2, 0), (0, 2)].map(|(row_axis, column_axis)| {
            let (rows, columns) = (size(row_axis), size(column_axis));
            let (is_transposed, is_innermost) = (row_axis < column_axis, row_axis + column_axis == 1);
            Self { count: layer.elements() / (rows * columns), rows, columns, is_transposed, is_innermost }
        })
    }
}

pub(super) struct Product {
    operands: [Matrices; 2],
    /// Whether the report's operation count, if it has one, agrees.
    pub suits_count: bool,
}

impl Product {
    /// The plainest product of `left` and `right` that has the size of `layer`.
    pub fn of(layer: &Layer, left: &Layer, right: &Layer) -> Option<Self> {
        let [result, ..] = Matrices::readings(layer);
        let reading = |(a, b): (Matrices, Matrices)| {
            let (fewer, more) = (a.count.min(b.count), a.count.max(b.count));
            let is_sized = crate::tensor::product(&[more, a.rows, b.columns]) == layer.elements();
            // A bias adds at most one operation for each result.
            let suits_count =
                layer.macc.is_none_or(|macc| (a.columns..=a.columns + 1).contains(&(macc / layer.elements())));
            let oddities = [
                (16, !suits_count),
                (4, (a.rows, b.columns) != (result.rows, result.columns)),
                (3, !a.is_innermost),
                (3, !b.is_innermost),
                (2, a.is_transposed),
                (1, b.is_transposed),
            ];
            let fits = a.columns == b.rows && more.is_multiple_of(fewer) && is_sized;
            fits.then_some((total_oddity(&oddities), Self { operands: [a, b], suits_count }))
        };
        let pairs = Matrices::readings(left).into_iter().flat_map(|a| Matrices::readings(right).map(|b| (a, b)));
        pairs.filter_map(reading).min_by_key(|(oddity, _)| *oddity).map(|(_, product)| product)
    }
}

impl Lowering<'_> {
    pub fn dense(&mut self, place: usize) -> ReadResult<Operation> {
        let layer = &self.layers[place];
        let (first, parameters) = (layer.inputs[0], self.parameters(layer));
        let source = &self.layers[first];
        if let Some(bias) = dense_bias(layer, source, parameters).filter(|_| source.kind != Kind::Constant) {
            return self.with_weights(place, bias);
        }
        // A tensor that is multiplied by itself may be listed once.
        let second = layer.inputs.get(1).copied().or((parameters == 0).then_some(first));
        let found = second.and_then(|second| Some((second, Product::of(layer, source, &self.layers[second])?)));
        match found {
            Some((second, product)) if layer.inputs.len() > 1 || product.suits_count => {
                self.product(place, [first, second], &product)
            }
            None if parameters > 0 && layer.inputs.len() == 1 => {
                let (depth, features) = (source.channels(), layer.channels());
                let cause = format!("{parameters} parameters do not take {depth} features to {features}");
                Err(ReadError::new(cause).remedy("give the model itself"))
            }
            _ => self.opaque(place),
        }
    }

    fn with_weights(&mut self, place: usize, bias: bool) -> ReadResult<Operation> {
        let layer = &self.layers[place];
        let (first, out_features) = (layer.inputs[0], layer.channels());
        let source = &self.layers[first];
        let depth = source.elements() / layer.rows();
        let input = match layer.map() {
            _ if layer.rows() == layer.batch() && source.batch() == layer.batch() => self.view(place, first, 2)?,
            _ if depth != source.channels() || source.batch() != layer.batch() || layer.dims.len() > 4 => {
                self.require_own_size(layer)?;
                self.reshaped(place, first, Op::reshape_to(&[1, layer.rows(), depth]))?
            }
            [height, width] if height > 1 && width > 1 && source.map() == layer.map() => self.view(place, first, 4)?,
            _ => self.view(place, first, 3)?,
        };
        let rank = self.rank(input);
        self.require_depth(layer, input, if rank == 3 { 2 } else { 1 }, depth)?;
        // Over the channels of a map, a dense layer is a 1x1 convolution.
        let pointwise = Op::Conv(Conv { out_channels: out_features, window: Window::POINT, groups: 1, bias });
        Ok((if rank == 4 { pointwise } else { Op::Dense { out_features, bias } }, vec![input]))
    }

    fn product(&mut self, place: usize, sources: [usize; 2], product: &Product) -> ReadResult<Operation> {
        let layer = &self.layers[place];
        let [mut left, mut right] = product.operands;
        if !product.suits_count {
            self.assumptions
                .note(&layer.name, format!("a product over {} terms, against the report's count", left.columns));
        }
        // Matrices that share one of the other side's, as grouped heads do, act as one larger matrix.
        if 1 < right.count && right.count < left.count {
            (left.rows, left.count) = (left.rows * (left.count / right.count), right.count);
        } else if 1 < left.count && left.count < right.count {
            (right.columns, right.count) = (right.columns * (right.count / left.count), left.count);
        }
        let computed = self.operands(layer, false).next().unwrap_or(sources[0]);
        let dtype = self.dtype(self.value(computed)?);
        let left = self.matrices(place, "left", sources[0], left, dtype)?;
        Ok((Op::MatMul, vec![left, self.matrices(place, "right", sources[1], right, dtype)?]))
    }

    /// The output of `source` as a product takes it. A constant gets `dtype`.
    fn matrices(
        &mut self,
        place: usize,
        side: &str,
        source: usize,
        matrices: Matrices,
        dtype: DType,
    ) -> ReadResult<TensorId> {
        let (layer, operand) = (&self.layers[place], &self.layers[source]);
        let Matrices { count, rows, columns, is_transposed, .. } = matrices;
        if operand.kind == Kind::Constant {
            return Ok(self.builder.constant(&self.names[source], [count, rows, columns].into(), dtype)?);
        }
        let listed = if is_transposed { [count, columns, rows] } else { [count, rows, columns] };
        let tensor = if operand.dims == listed && layer.dims.len() == 3 {
            self.view(place, source, 3)?
        } else {
            self.require_own_size(layer)?;
            self.add_implied(place, side, Op::reshape_to(&listed), self.value(source)?)?
        };
        let role = format!("{side}_transposed");
        if is_transposed { self.add_implied(place, &role, Op::Transpose(vec![0, 2, 1]), tensor) } else { Ok(tensor) }
    }
}
