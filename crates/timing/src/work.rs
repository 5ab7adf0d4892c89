//! A loop nest: all that an engine needs to know of an operator.

use npusim_hw::{Kernel, Operator, Precision};
use npusim_ir::DType;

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

    /// Values that make one result: the K of a product.
    pub fn depth(&self) -> u64 {
        self.in_channels * self.window_area()
    }

    pub fn macs(&self) -> u64 {
        if self.kernel.is_product() { self.outputs() * self.depth() } else { 0 }
    }
}

/// The profile's name for a tensor type. Indices cost what 32-bit floats do.
pub fn precision_of(dtype: DType) -> Precision {
    match dtype {
        DType::Int4 | DType::Int8 => Precision::Int8,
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
