//! Constants, and the folding of shape arithmetic. Only small constants have values; the rest are just shapes.

use prost::encoding::decode_varint;

use super::proto;
use crate::infer::output_shapes;
use crate::limits::{MAX_ELEMENTS, MAX_RANK};
use crate::{DType, Op, Reduce, Shape, ShapeError, WeightSample};

/// The most values kept of one constant: ample for shapes, pads and the sizes of a split.
const MAX_VALUES: u64 = 128;

#[derive(Clone, Debug)]
pub struct Constant {
    pub shape: Shape,
    pub dtype: DType,
    /// Integers too. Those that 53 bits cannot hold mean "to the end", and still do after rounding.
    pub values: Option<Vec<f64>>,
    pub sample: WeightSample,
}

impl Constant {
    /// A constant whose value at each flat index comes from `value`, which is asked only if the constant is small.
    pub fn new(shape: Shape, dtype: DType, value: impl FnMut(u64) -> Option<f64>) -> Result<Self, ShapeError> {
        if shape.len() > MAX_RANK || shape.iter().fold(1u64, |n, &size| n.saturating_mul(size.max(1))) > MAX_ELEMENTS {
            return Err(ShapeError(format!(
                "a constant exceeds the limit of {MAX_RANK} axes or {MAX_ELEMENTS} elements"
            )));
        }
        let count = shape.elements();
        let values = if count <= MAX_VALUES { (0..count).map(value).collect() } else { None };
        Ok(Self { shape, dtype, values, sample: WeightSample::default() })
    }

    /// One whose values do not matter, or are not known.
    pub fn shaped(shape: Shape, dtype: DType) -> Result<Self, ShapeError> {
        Self::new(shape, dtype, |_| None)
    }

    pub fn number(dtype: DType, value: f64) -> Self {
        Self { shape: Shape::default(), dtype, values: Some(vec![value]), sample: WeightSample::default() }
    }

    pub fn list(dtype: DType, values: &[f64]) -> Result<Self, ShapeError> {
        Self::new([values.len() as u64].into(), dtype, |index| Some(values[index as usize]))
    }

    pub fn from_proto(tensor: &proto::Tensor) -> Result<Self, ShapeError> {
        let sample = match tensor.data_type {
            proto::INT8 => WeightSample::of_signed(&tensor.raw_data),
            proto::UINT8 => WeightSample::of_unsigned(&tensor.raw_data),
            _ => WeightSample::default(),
        };
        Ok(Self { sample, ..Self::with_values_of(tensor)? })
    }

    fn with_values_of(tensor: &proto::Tensor) -> Result<Self, ShapeError> {
        let shape = Shape(tensor.dims.iter().map(|&size| size as u64).collect());
        let dtype = proto::dtype(tensor.data_type);
        // More floats or bytes than a tensor has axes are weights, not shape arithmetic.
        let wanted = dtype == DType::Int32 || shape.elements() <= MAX_RANK as u64;
        let mut varints = &(if tensor.data_type == proto::INT64 { &tensor.int64_data } else { &tensor.int32_data })[..];
        Self::new(shape, dtype, |index| match tensor.data_type {
            _ if !wanted => None,
            proto::FLOAT => element(&tensor.raw_data, index)
                .or_else(|| element(&tensor.float_data, index))
                .map(|bytes| f32::from_le_bytes(bytes).into()),
            proto::DOUBLE => {
                element(&tensor.raw_data, index).or_else(|| element(&tensor.double_data, index)).map(f64::from_le_bytes)
            }
            proto::INT64 | proto::INT32 | proto::BOOL if tensor.raw_data.is_empty() => {
                decode_varint(&mut varints).ok().map(|bits| bits as i64 as f64)
            }
            proto::INT64 => element(&tensor.raw_data, index).map(|bytes| i64::from_le_bytes(bytes) as f64),
            proto::INT32 => element(&tensor.raw_data, index).map(|bytes| i32::from_le_bytes(bytes).into()),
            proto::BOOL => element(&tensor.raw_data, index).map(|[byte]| byte.into()),
            proto::FLOAT16 => element(&tensor.raw_data, index)
                .map(u16::from_le_bytes)
                .or_else(|| decode_varint(&mut varints).ok().map(|bits| bits as u16))
                .map(half),
            _ => None,
        })
    }

    pub fn scalar(&self) -> Option<f64> {
        self.values.as_ref()?.first().copied()
    }

    /// The value at `place`, whose axes align from the inside. Axes wrap, which both broadcasts and tiles.
    fn at(&self, place: &[u64]) -> Option<f64> {
        let place = &place[place.len().checked_sub(self.shape.len())?..];
        let index =
            self.shape.iter().zip(place).try_fold(0, |flat, (&size, &i)| Some(flat * size + i.checked_rem(size)?))?;
        self.values.as_ref()?.get(index as usize).copied()
    }
}

fn element<const N: usize>(data: &[u8], index: u64) -> Option<[u8; N]> {
    data.as_chunks().0.get(index as usize).copied()
}

/// The value of a finite IEEE half-precision number.
fn half(bits: u16) -> f64 {
    let (exponent, fraction) = (i32::from(bits >> 10 & 31), f64::from(bits & 1023) / 1024.0);
    let magnitude = (fraction + f64::from(exponent.min(1))) * 2f64.powi(exponent.max(1) - 15);
    if bits >> 15 == 1 { -magnitude } else { magnitude }
}

/// The results of `op` on constants. `op_type` is the ONNX name, which tells apart what `op` lumps together.
pub fn fold(op: &Op, op_type: &str, inputs: &[&Constant]) -> Result<Vec<Constant>, ShapeError> {
    let shapes: Vec<&Shape> = inputs.iter().map(|input| &input.shape).collect();
    if shapes.iter().any(|shape| shape.contains(&0)) && op.window().is_some() {
        return Err(ShapeError("it computes with an empty constant".into()));
    }
    let dtype = match op {
        Op::Convert(dtype) => *dtype,
        Op::Select => inputs.last().map_or(DType::Fp32, |input| input.dtype),
        _ => inputs.first().map_or(DType::Fp32, |input| input.dtype),
    };
    let mut offset = 0;
    let result = |shape: Shape| {
        let constant = Constant::new(shape.clone(), dtype, |index| {
            let mut place = unflatten(index, &shape);
            if let Op::Split { axis, .. } = op {
                place[*axis] += offset;
            }
            let value = evaluate(op, op_type, inputs, index, place)?;
            Some(if dtype.is_float() { f64::from(value as f32) } else { value.trunc() })
        });
        if let Op::Split { axis, .. } = op {
            offset += shape[*axis];
        }
        match op {
            Op::Transpose(_) | Op::Reshape(_) => constant.map(|moved| Constant { sample: inputs[0].sample, ..moved }),
            _ => constant,
        }
    };
    output_shapes(op, &shapes)?.into_iter().map(result).collect()
}

/// `Mod` with `fmod` set, whose result has the sign of its dividend.
pub const TRUNCATED_MOD: &str = "FMod";

fn unflatten(mut index: u64, shape: &[u64]) -> Vec<u64> {
    let mut place = shape.to_vec();
    for size in place.iter_mut().rev() {
        (*size, index) = (index % *size, index / *size);
    }
    place
}

/// One element of the result, at flat `index`, which is `place`.
fn evaluate(op: &Op, op_type: &str, inputs: &[&Constant], index: u64, mut place: Vec<u64>) -> Option<f64> {
    let first = inputs.first()?;
    match op {
        Op::Reshape(_) | Op::Convert(_) => first.values.as_ref()?.get(index as usize).copied(),
        Op::Tile(_) | Op::Split { .. } => first.at(&place),
        Op::Transpose(order) => {
            let mut source = place.clone();
            order.iter().zip(place).for_each(|(&axis, position)| source[axis] = position);
            first.at(&source)
        }
        Op::Slice(axes) => {
            for slice in axes {
                let step = slice.step.checked_mul(place[slice.axis] as i64)?;
                place[slice.axis] = slice.span(first.shape[slice.axis]).0.checked_add(step)? as u64;
            }
            first.at(&place)
        }
        Op::Concat { axis } => inputs.iter().find_map(|input| match place[*axis].checked_sub(input.shape[*axis]) {
            Some(rest) => {
                place[*axis] = rest;
                None
            }
            None => Some(input.at(&place)),
        })?,
        Op::Gather { axis } => {
            let index_axes = *axis..axis + inputs[1].shape.len();
            let chosen = inputs[1].at(&place[index_axes.clone()])?;
            place.splice(index_axes, [chosen.rem_euclid(first.shape[*axis] as f64) as u64]);
            first.at(&place)
        }
        Op::Select => inputs[if first.at(&place)? == 0.0 { 2 } else { 1 }].at(&place),
        Op::Unary(_) => unary(op_type, first.at(&place)?),
        Op::Binary(_) => binary(op_type, first.at(&place)?, inputs[1].at(&place)?),
        Op::Reduce { kind, .. } if first.shape.len() == 1 => {
            let values = first.values.as_ref()?.iter().copied();
            match kind {
                Reduce::Prod => Some(values.product()),
                Reduce::Sum if op_type == "ReduceSum" => Some(values.sum()),
                Reduce::Sum if op_type == "ReduceL1" => Some(values.map(f64::abs).sum()),
                Reduce::Max => values.reduce(f64::max),
                Reduce::Min => values.reduce(f64::min),
                _ => None,
            }
        }
        _ => None,
    }
}

fn unary(op_type: &str, x: f64) -> Option<f64> {
    Some(match op_type {
        "Neg" => -x,
        "Abs" => x.abs(),
        "Sqrt" => x.sqrt(),
        "Reciprocal" => x.recip(),
        "Floor" => x.floor(),
        "Ceil" => x.ceil(),
        "Round" => x.round_ties_even(),
        "Relu" => x.max(0.0),
        "Not" => f64::from(x == 0.0),
        _ => return None,
    })
}

fn binary(op_type: &str, a: f64, b: f64) -> Option<f64> {
    Some(match op_type {
        "Add" | "Sum" => a + b,
        "Sub" => a - b,
        "Mul" | "And" => a * b,
        "Xor" => f64::from(a != b),
        "Div" => a / b,
        "Mod" => a - (a / b).floor() * b,
        TRUNCATED_MOD => a % b,
        "Pow" => a.powf(b),
        "Max" | "Or" => a.max(b),
        "Min" => a.min(b),
        "Equal" => f64::from(a == b),
        "Less" => f64::from(a < b),
        "LessOrEqual" => f64::from(a <= b),
        "Greater" => f64::from(a > b),
        "GreaterOrEqual" => f64::from(a >= b),
        _ => return None,
    })
}
