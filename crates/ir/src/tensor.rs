//! Tensors: shapes and element types. Values are never loaded.

use std::fmt;
use std::ops::Deref;

use crate::DType;

/// The transposes between the two orders of a feature map: for each axis of the result, that of the input.
pub(crate) const TO_NHWC: [usize; 4] = [0, 2, 3, 1];
pub(crate) const TO_NCHW: [usize; 4] = [0, 3, 1, 2];

/// Index of a tensor in its graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TensorId(pub u32);

impl TensorId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// Why a node or tensor cannot exist. The caller adds the place.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct ShapeError(pub String);

/// Sizes, outermost first. Feature maps are always NCHW, whatever order the file wrote.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Shape(pub Vec<u64>);

impl Shape {
    /// Saturates; the builder refuses any tensor near that size.
    pub fn elements(&self) -> u64 {
        product(&self.0)
    }

    /// An NHWC shape in canonical order. Other ranks are unchanged.
    pub fn from_channels_last(dims: &[u64]) -> Self {
        match *dims {
            [n, h, w, c] => Self(vec![n, c, h, w]),
            _ => Self(dims.to_vec()),
        }
    }

    /// The inverse of [`Shape::from_channels_last`].
    pub fn to_channels_last(&self) -> Vec<u64> {
        match self.0[..] {
            [n, c, h, w] => vec![n, h, w, c],
            _ => self.0.clone(),
        }
    }
}

/// A product that sticks at `u64::MAX`, so that a limit check catches what would have overflowed.
pub(crate) fn product(factors: &[u64]) -> u64 {
    factors.iter().fold(1, |total, &factor| total.saturating_mul(factor))
}

impl Deref for Shape {
    type Target = [u64];

    fn deref(&self) -> &[u64] {
        &self.0
    }
}

impl<T: Into<Vec<u64>>> From<T> for Shape {
    fn from(dims: T) -> Self {
        Self(dims.into())
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let dims: Vec<String> = self.iter().map(u64::to_string).collect();
        f.pad(&if dims.is_empty() { "scalar".into() } else { dims.join("x") })
    }
}

/// How the source file writes a four-axis input, and so how `--input-shape` is read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum AxisOrder {
    #[default]
    ChannelsFirst,
    ChannelsLast,
}

/// Where a tensor's values come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Input(AxisOrder),
    /// A stored operand, such as a scale or an embedding table. The weights of layers are not tensors.
    Constant,
    Activation,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Tensor {
    pub name: String,
    pub shape: Shape,
    pub dtype: DType,
    pub role: Role,
}

impl Tensor {
    pub fn bytes(&self) -> u64 {
        self.dtype.bytes_of(self.shape.elements())
    }

    pub fn is_constant(&self) -> bool {
        self.role == Role::Constant
    }

    /// The shape as the source file writes it.
    pub fn file_shape(&self) -> Shape {
        match self.role {
            Role::Input(AxisOrder::ChannelsLast) => Shape(self.shape.to_channels_last()),
            _ => self.shape.clone(),
        }
    }
}
