//! A loop nest: all that an engine needs to know of an operator.

use std::num::NonZeroU64;

use npusim_hw::{Kernel, Operator, Precision};
use npusim_ir::DType;

/// Partial sums are as wide as an accumulator.
pub const SUM_BYTES: u64 = 4;

/// `rows x cols x out_channels` results, each made from `in_channels x window` values.
///
/// A matrix product of M x K by K x N has M rows, one column, K input and N output channels.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Work {
    pub kernel: Kernel,
    /// `None` for work that the compiler added.
    pub operator: Option<Operator>,
    pub dtype: DType,
    /// The type of its weights, or of a product's second operand.
    pub weight_dtype: DType,
    pub rows: u64,
    pub cols: u64,
    /// Whether its rows are a plain list of positions, which an engine may spread over its lanes as it likes. That is
    /// so of any work with one column, but not of one column of a wider map.
    pub is_list: bool,
    /// Of one group; 1 for work that treats channels apart.
    pub in_channels: u64,
    /// Of all groups.
    pub out_channels: u64,
    /// Independent products: the groups of a convolution, or the batch of a matrix product.
    pub groups: u64,
    pub window: [u64; 2],
    pub stride: [u64; 2],
    pub dilation: [u32; 2],
    /// The rows and columns of its whole input, whatever part of the result this is.
    pub input: [u64; 2],
    /// For its input and its result: the channels that lie together for neighbouring columns; 1 if it is packed.
    pub entry_channels: [u16; 2],
    /// Whether its result is written among the other channels of a join.
    pub writes_part: bool,
    /// What one weight takes in memory, with its share of padding.
    pub stored_weight_bits: f32,
    /// The share of its weights that are zero.
    pub sparsity_pct: u8,
    /// With these it is attention, and the rest describes its second product: of the scores by the values.
    pub scores: Option<Scores>,
}

/// The first half of attention.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scores {
    pub key_width: u64,
    /// Of the whole work, whatever part of it this is: the queries of one head, and their pairs that are not masked.
    pub tokens: NonZeroU64,
    pub pairs: u64,
}

impl Work {
    /// One step for each element of a map.
    pub fn per_element(kernel: Kernel, dtype: DType, [rows, cols, channels]: [u64; 3]) -> Self {
        Self {
            kernel,
            operator: None,
            dtype,
            weight_dtype: dtype,
            rows,
            cols,
            is_list: cols == 1,
            in_channels: 1,
            out_channels: channels,
            groups: 1,
            window: [1, 1],
            stride: [1, 1],
            dilation: [1, 1],
            input: [rows, cols],
            entry_channels: [1, 1],
            writes_part: false,
            stored_weight_bits: dtype.bits() as f32,
            sparsity_pct: 0,
            scores: None,
        }
    }

    pub fn positions(&self) -> u64 {
        self.rows * self.cols
    }

    pub fn outputs(&self) -> u64 {
        self.positions() * self.out_channels
    }

    /// Of all groups.
    pub fn input_channels(&self) -> u64 {
        if self.kernel.is_product() { self.in_channels * self.groups } else { self.out_channels }
    }

    pub fn window_area(&self) -> u64 {
        self.window[0] * self.window[1]
    }

    /// The positions of a window that its neighbours before it have not read.
    pub(crate) fn fresh_positions(&self) -> u64 {
        self.stride[0].min(self.window[0]) * self.stride[1].min(self.window[1])
    }

    /// Values that make one result: the K of a product.
    pub fn depth(&self) -> u64 {
        self.in_channels * self.window_area()
    }

    pub fn macs(&self) -> u64 {
        match self.scores {
            Some(Scores { key_width, tokens, pairs }) => {
                let per_key = self.outputs() + self.rows * self.groups * key_width;
                (u128::from(per_key) * u128::from(pairs) / u128::from(tokens.get())) as u64
            }
            None if self.kernel.is_product() => self.outputs() * self.depth(),
            None => 0,
        }
    }

    /// Attention as plain work, with no mask: the scores, their softmax, and the mix of the values.
    pub fn attention_parts(&self) -> Option<[Self; 3]> {
        let (key_width, keys) = (self.scores?.key_width, self.in_channels);
        let mix = Self { scores: None, ..*self };
        let softmax = Self::per_element(Kernel::Softmax, self.dtype, [self.rows * self.groups, 1, keys]);
        Some([
            Self { in_channels: key_width, out_channels: self.groups * keys, ..mix },
            Self { operator: Some(Operator::Softmax), ..softmax },
            mix,
        ])
    }
}

/// The profile's name for a tensor type. Indices cost what 32-bit floats do.
pub fn precision_of(dtype: DType) -> Precision {
    match dtype {
        DType::Int4 | DType::Int8 | DType::Q4_0 | DType::Q4_1 | DType::Q8_0 | DType::Packed(_) => Precision::Int8,
        DType::Int16 => Precision::Int16,
        DType::Bf16 => Precision::Bf16,
        DType::Fp16 => Precision::Fp16,
        DType::Int32 | DType::Fp32 => Precision::Fp32,
    }
}

pub fn dtype_of(precision: Precision) -> DType {
    match precision {
        Precision::Int8 => DType::Int8,
        Precision::Int16 => DType::Int16,
        Precision::Bf16 => DType::Bf16,
        Precision::Fp16 => DType::Fp16,
        Precision::Fp32 => DType::Fp32,
    }
}
