//! Tensors: shapes and element types. Values are never loaded.

use std::fmt;
use std::ops::Deref;

use strum::{Display, EnumIter, EnumString};

/// Index of a tensor in its graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TensorId(pub u32);

impl TensorId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// Element type. Signedness does not change cost, so `uint8` reads as `Int8`, as do booleans.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Display, EnumString, EnumIter)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum DType {
    /// Of stored values only, which are widened to `Int8` for arithmetic. Narrower types count as this one.
    Int4,
    Int8,
    Int16,
    /// Indices and accumulators; 64-bit indices too, which deployment tools narrow.
    Int32,
    Bf16,
    Fp16,
    Fp32,
}

impl DType {
    pub fn bits(self) -> u64 {
        match self {
            Self::Int4 => 4,
            Self::Int8 => 8,
            Self::Int16 | Self::Bf16 | Self::Fp16 => 16,
            Self::Int32 | Self::Fp32 => 32,
        }
    }

    /// The size of this many elements, packed. Sizes go by bits, so that an element need not be whole bytes.
    pub fn bytes_of(self, elements: u64) -> u64 {
        elements.saturating_mul(self.bits()).div_ceil(8)
    }

    /// The type of a computed value that comes from one of this type.
    pub fn computed(self) -> Self {
        if self == Self::Int4 { Self::Int8 } else { self }
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::Bf16 | Self::Fp16 | Self::Fp32)
    }
}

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
