//! Operators over three spatial axes, as ones over two. Values are `[batch, channels, depth, height, width]`.

use super::{Speller, Spelt, refuse};
use crate::infer::output_shapes;
use crate::tensor::product;
use crate::{Binary, Conv, DType, Op, Padding, PoolKind, ResizeMode, ResizeTo, Shape, Window};

/// A window over depth, height and width.
#[derive(Clone, Copy)]
pub struct Volume {
    /// The depth is its height, and its width is 1.
    pub deep: Window,
    pub flat: Window,
}

impl Volume {
    /// Without `pads`, the padding is "same".
    pub fn new(kernel: [u64; 3], stride: [u64; 3], dilation: [u64; 3], pads: Option<[[u64; 2]; 3]>) -> Self {
        let window = |pair: fn([u64; 3]) -> [u64; 2], pads: Option<[[u64; 2]; 2]>| Window {
            kernel: pair(kernel),
            stride: pair(stride),
            dilation: pair(dilation),
            padding: pads.map_or(Padding::Same, Padding::Explicit),
        };
        Self {
            deep: window(|[depth, ..]| [depth, 1], pads.map(|[depth, ..]| [depth, [0; 2]])),
            flat: window(|[_, flat @ ..]| flat, pads.map(|[_, flat @ ..]| flat)),
        }
    }

    /// The slices under the window become channels of one map, and each slice of the result one item of the batch.
    pub fn convolve<S: Speller>(self, reader: &mut S, input: S::Value, conv: Conv) -> Spelt<S> {
        let [batch, channels, depth, height, width] = five_axes(reader, &input)?;
        let slices = depth_after(Op::Pool { kind: PoolKind::Max, window: self.deep, ceil: false }, depth)?;
        let taps = self.deep.kernel[0];
        let unfolded = with_depth(reader, input, slices.saturating_mul(taps), taps > 1)?;
        let maps = reader.view_of(unfolded, &[batch * slices, channels * taps, height, width])?;
        let result = reader.work(Op::Conv(Conv { window: self.flat, ..conv }), &[maps])?;
        let map = reader.shape_of(&result);
        reader.view_of(result, &[batch, conv.out_channels, slices, map[2], map[3]])
    }

    /// Each slice gives as many as the window is deep, which are then folded together where they overlap.
    pub fn spread<S: Speller>(self, reader: &mut S, input: S::Value, conv: Conv, output_pad: [u64; 3]) -> Spelt<S> {
        let [batch, channels, depth, height, width] = five_axes(reader, &input)?;
        let along_depth = Conv { out_channels: 1, window: self.deep, groups: 1, bias: false };
        let slices = depth_after(Op::ConvTranspose { conv: along_depth, output_pad: [output_pad[0], 0] }, depth)?;
        let taps = self.deep.kernel[0];
        let flat =
            Conv { out_channels: conv.out_channels.saturating_mul(taps), window: self.flat, bias: false, ..conv };
        let maps = reader.view_of(input, &[batch * depth, channels, height, width])?;
        let parts =
            reader.work(Op::ConvTranspose { conv: flat, output_pad: [output_pad[1], output_pad[2]] }, &[maps])?;
        let map = reader.shape_of(&parts);
        let parts = reader.view_of(parts, &[batch, conv.out_channels, depth * taps, map[2], map[3]])?;
        let result = with_depth(reader, parts, slices, taps != self.deep.stride[0])?;
        if !conv.bias {
            return Ok(result);
        }
        let bias = reader.stored_operand(&[conv.out_channels, 1, 1, 1], DType::Fp32)?;
        reader.work(Op::Binary(Binary::Add), &[result, bias])
    }

    /// Within each slice, and then across the slices.
    pub fn pool<S: Speller>(self, reader: &mut S, input: S::Value, kind: PoolKind, ceil: bool) -> Spelt<S> {
        let [batch, channels, depth, height, width] = five_axes(reader, &input)?;
        let maps = reader.view_of(input, &[batch, channels * depth, height, width])?;
        let mut result = reader.work(Op::Pool { kind, window: self.flat, ceil }, &[maps])?;
        let (map, across) = (reader.shape_of(&result), Op::Pool { kind, window: self.deep, ceil });
        let slices = depth_after(across.clone(), depth)?;
        if slices != depth || self.deep.kernel[0] > 1 {
            let rows = reader.view_of(result, &[batch, channels, depth, map[2] * map[3]])?;
            result = reader.work(across, &[rows])?;
        }
        reader.view_of(result, &[batch, channels, slices, map[2], map[3]])
    }
}

/// A global pool over three spatial axes or more. The result is a map: `[batch, channels, 1, 1]`.
pub fn global_pool<S: Speller>(reader: &mut S, input: S::Value, kind: PoolKind) -> Spelt<S> {
    let dims = reader.shape_of(&input);
    let map = reader.view_of(input, &[dims[0], dims[1], dims[2], product(&dims[3..])])?;
    reader.work(Op::GlobalPool(kind), &[map])
}

/// Resizes a value of any rank to `target`: its last two axes together, and any other alone.
pub fn resize_axes<S: Speller>(reader: &mut S, mut value: S::Value, mode: ResizeMode, target: &[u64]) -> Spelt<S> {
    let mut dims = reader.shape_of(&value).0;
    if dims.len() != target.len() {
        return refuse(format!("it cannot resize {} to {}", Shape(dims), Shape::from(target)));
    }
    for axis in (0..dims.len()).rev().filter(|&axis| axis == 0 || axis + 1 < target.len()) {
        let end = if axis + 2 == dims.len() { dims.len() } else { axis + 1 };
        if dims[axis..end] != target[axis..end] {
            let map = reader.view_of(value, &[1, product(&dims[..axis]), dims[axis], product(&dims[axis + 1..])])?;
            dims[axis..end].copy_from_slice(&target[axis..end]);
            value = reader
                .work(Op::Resize { mode, to: ResizeTo::Size([dims[axis], product(&dims[axis + 1..])]) }, &[map])?;
        }
    }
    reader.view_of(value, target)
}

fn five_axes<S: Speller>(reader: &S, value: &S::Value) -> Result<[u64; 5], S::Error> {
    let shape = reader.shape_of(value);
    let sizes = shape[..].try_into().ok().filter(|_| !shape.contains(&0));
    sizes.map_or_else(|| refuse(format!("it needs a batch, channels and three spatial axes, not {shape}")), Ok)
}

fn depth_after(op: Op, depth: u64) -> Result<u64, crate::ShapeError> {
    Ok(output_shapes(&op, &[&[1, 1, depth, 1].into()])?[0][2])
}

/// A copy with another number of slices. None is made of as many, unless they `overlap`.
fn with_depth<S: Speller>(reader: &mut S, value: S::Value, slices: u64, overlap: bool) -> Spelt<S> {
    let [batch, channels, depth, height, width] = five_axes(reader, &value)?;
    if slices == depth && !overlap {
        return Ok(value);
    }
    let rows = reader.view_of(value, &[batch, channels, depth, height * width])?;
    let indices = reader.stored_operand(&[slices], DType::Int32)?;
    let copy = reader.arrange(Op::Gather { axis: 2 }, &[rows, indices])?;
    reader.view_of(copy, &[batch, channels, slices, height, width])
}
