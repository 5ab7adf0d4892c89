//! Shape inference. Every attribute is checked here, so later stages may trust them.
//!
//! Sizes saturate rather than wrap; the builder then refuses the oversized tensor.

use crate::limits::MAX_WINDOW;
use crate::tensor::product;
use crate::{Conv, Op, Padding, ResizeTo, Shape, ShapeError, SliceAxis, Window};

type Inferred<T> = Result<T, ShapeError>;

macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err(ShapeError(format!($($message)+)));
        }
    };
}

pub(crate) fn output_shapes(op: &Op, inputs: &[&Shape]) -> Inferred<Vec<Shape>> {
    let expected = match op {
        Op::Opaque { shapes, .. } => {
            require!(!shapes.is_empty(), "an unknown operator needs its output shape");
            return Ok(shapes.clone());
        }
        Op::Attention(attention) => return Ok(vec![attention.output_shape(inputs)?]),
        Op::MatMul | Op::Binary(_) | Op::Gather { .. } | Op::Route { .. } | Op::Combine => 2,
        Op::Select => 3,
        Op::Concat { .. } => inputs.len().max(1),
        _ => 1,
    };
    require!(inputs.len() == expected, "{} takes {expected} input(s), not {}", op.name(), inputs.len());
    match op {
        Op::Split { axis, sizes } => split(inputs[0], *axis, sizes),
        _ => Ok(vec![single_output(op, inputs)?]),
    }
}

fn single_output(op: &Op, inputs: &[&Shape]) -> Inferred<Shape> {
    let input = inputs[0];
    let mut dims = input.to_vec();
    match op {
        Op::Conv(conv) => {
            check_groups(conv, input)?;
            dims[1] = conv.out_channels;
            slide(&conv.window, false, &mut dims)?;
        }
        Op::ConvTranspose { conv, output_pad } => {
            check_groups(conv, input)?;
            dims[1] = conv.out_channels;
            spread(&conv.window, *output_pad, &mut dims)?;
        }
        Op::Dense { out_features, .. } => {
            require!(!dims.is_empty(), "a dense layer cannot take a scalar");
            dims[input.len() - 1] = *out_features;
        }
        Op::MatMul => return matmul(input, inputs[1]),
        Op::Pool { window, ceil, .. } => {
            feature_map(input)?;
            slide(window, *ceil, &mut dims)?;
        }
        Op::GlobalPool(_) => {
            feature_map(input)?;
            dims[2..].fill(1);
        }
        Op::Binary(_) | Op::Select => return inputs[1..].iter().try_fold(input.clone(), |a, b| broadcast(&a, b)),
        Op::Softmax { axis } => check_axis(*axis, input)?,
        Op::Reduce { axes, keep_dims, .. } => {
            axes.iter().try_for_each(|&axis| check_axis(axis, input))?;
            let size = |axis| if axes.contains(&axis) { keep_dims.then_some(1) } else { Some(input[axis]) };
            dims = (0..input.len()).filter_map(size).collect();
        }
        Op::Concat { axis } => {
            check_axis(*axis, input)?;
            for other in &inputs[1..] {
                let agree = other.len() == input.len() && (0..input.len()).all(|i| i == *axis || other[i] == input[i]);
                require!(agree, "cannot concatenate {input} and {other} along axis {axis}");
                dims[*axis] = dims[*axis].saturating_add(other[*axis]);
            }
        }
        Op::Slice(axes) => {
            for slice in axes {
                check_axis(slice.axis, input)?;
                require!(slice.step != 0, "a slice's step cannot be 0");
                dims[slice.axis] = slice.span(dims[slice.axis]).1;
            }
        }
        Op::Pad { pads, .. } => {
            require!(pads.len() == input.len(), "pads for {} axes do not suit the input {input}", pads.len());
            for (size, [before, after]) in dims.iter_mut().zip(pads) {
                *size = size.saturating_add(*before).saturating_add(*after);
            }
        }
        Op::Reshape(target) => return reshape(input, target),
        Op::Transpose(order) => {
            let permutes = order.len() == input.len() && (0..input.len()).all(|axis| order.contains(&axis));
            require!(permutes, "{order:?} is not an order of the axes of {input}");
            dims = order.iter().map(|&axis| input[axis]).collect();
        }
        Op::Resize { to, .. } => {
            feature_map(input)?;
            for axis in 0..2 {
                dims[2 + axis] = match to {
                    ResizeTo::Scale(scale) => scaled_size(input[2 + axis], scale[axis]),
                    ResizeTo::Size(size) => size[axis],
                };
            }
        }
        Op::DepthToSpace { block } => {
            let [n, c, h, w] = feature_map(input)?;
            let area = block.saturating_mul(*block);
            require!(c.is_multiple_of(area), "{c} channels do not divide into blocks of {block}x{block}");
            dims = vec![n, c / area, h * block, w * block];
        }
        Op::SpaceToDepth { block } => {
            let [n, c, h, w] = feature_map(input)?;
            let divides = h.is_multiple_of(*block) && w.is_multiple_of(*block);
            require!(divides, "a {h}x{w} map does not divide into blocks of {block}x{block}");
            dims = vec![n, c * block * block, h / block, w / block];
        }
        Op::Gather { axis } => {
            check_axis(*axis, input)?;
            dims.splice(axis..=axis, inputs[1].iter().copied());
        }
        Op::Tile(repeats) => {
            require!(repeats.len() == input.len(), "repeats {repeats:?} do not suit the input {input}");
            dims.iter_mut().zip(repeats).for_each(|(size, times)| *size = size.saturating_mul(*times));
        }
        Op::Recurrent { hidden, sequences, bidirectional, .. } => {
            require!(input.len() == 3, "a recurrent layer needs batch x steps x features, not {input}");
            dims[2] = hidden.saturating_mul(1 + u64::from(*bidirectional));
            if !sequences {
                dims.remove(1);
            }
        }
        Op::Route { chosen } => return route(input, inputs[1], *chosen),
        Op::Experts { experts, out_features } => {
            require!(
                input.len() == 3 && input[0] <= *experts,
                "{input} is not what a route to {experts} experts gives"
            );
            dims[2] = *out_features;
        }
        Op::Combine => {
            require!(input.len() == 3 && inputs[1].len() == 3, "it takes the experts' results and their scores");
            dims[..2].copy_from_slice(&inputs[1][..2]);
        }
        Op::Unary(_) | Op::BatchNorm | Op::Norm { .. } | Op::Convert(_) => {}
        Op::Split { .. } | Op::Attention(_) | Op::Opaque { .. } => {}
    }
    Ok(Shape(dims))
}

impl SliceAxis {
    /// The first index taken from an axis of `size`, and how many are taken. The step must not be 0.
    pub fn span(&self, size: u64) -> (i64, u64) {
        let size = i64::try_from(size).unwrap_or(i64::MAX);
        let (low, high) = if self.step > 0 { (0, size) } else { (-1, size - 1) };
        let place = |index: i64| (if index < 0 { index + size } else { index }).clamp(low, high);
        let (start, end) = (place(self.start), place(self.end));
        let distance = if self.step > 0 { end - start } else { start - end };
        (start, (distance.max(0) as u64).div_ceil(self.step.unsigned_abs()))
    }
}

/// A size after a resize. Scales are often stored in 32 bits, a hair under the ratio that was meant.
pub(crate) fn scaled_size(size: u64, scale: f64) -> u64 {
    (size as f64 * scale * (1.0 + 1e-7)) as u64
}

fn feature_map(shape: &Shape) -> Inferred<[u64; 4]> {
    shape[..]
        .try_into()
        .map_err(|_| ShapeError(format!("it needs a batch x channels x height x width input, not {shape}")))
}

fn check_axis(axis: usize, shape: &Shape) -> Inferred<()> {
    require!(axis < shape.len(), "the input {shape} has no axis {axis}");
    Ok(())
}

fn check_groups(conv: &Conv, input: &Shape) -> Inferred<()> {
    let [_, channels, ..] = feature_map(input)?;
    let (groups, outputs) = (conv.groups, conv.out_channels);
    let divides = channels.is_multiple_of(groups) && outputs.is_multiple_of(groups);
    require!(divides, "{groups} groups do not divide {channels} input and {outputs} output channels");
    Ok(())
}

fn check_window(window: &Window) -> Inferred<()> {
    for (what, pair) in [("kernel", window.kernel), ("stride", window.stride), ("dilation", window.dilation)] {
        let sane = pair.iter().all(|size| (1..=MAX_WINDOW).contains(size));
        require!(sane, "{what} {}x{} must be from 1 to {MAX_WINDOW}", pair[0], pair[1]);
    }
    if let Padding::Explicit(pads) = window.padding {
        require!(pads.as_flattened().iter().all(|&pad| pad <= MAX_WINDOW), "padding must be at most {MAX_WINDOW}");
    }
    Ok(())
}

fn slide(window: &Window, ceil: bool, dims: &mut [u64]) -> Inferred<()> {
    check_window(window)?;
    for (axis, side) in ["height", "width"].into_iter().enumerate() {
        let (size, stride, extent) = (dims[2 + axis], window.stride[axis], window.extent(axis));
        let [before, after] = window.pads(axis, size);
        let reach = size + before + after + if ceil { stride - 1 } else { 0 };
        require!(reach >= extent, "its window spans {extent}, but the input's {side} is only {size}");
        let steps = (reach - extent) / stride;
        let last_starts_outside = ceil && steps > 0 && steps * stride >= size + before;
        dims[2 + axis] = steps + u64::from(!last_starts_outside);
    }
    Ok(())
}

fn spread(window: &Window, output_pad: [u64; 2], dims: &mut [u64]) -> Inferred<()> {
    check_window(window)?;
    for (axis, size) in dims[2..].iter_mut().enumerate() {
        *size = match window.padding {
            Padding::Same => *size * window.stride[axis],
            Padding::Explicit(pads) => {
                spread_size(*size, window.kernel[axis], window.stride[axis], window.dilation[axis])
                    .saturating_add(output_pad[axis])
                    .saturating_sub(pads[axis][0] + pads[axis][1])
            }
        };
    }
    Ok(())
}

/// What a transposed convolution makes of `size`, before any padding. Its attributes need not be checked yet.
pub(crate) fn spread_size(size: u64, kernel: u64, stride: u64, dilation: u64) -> u64 {
    let span = |count: u64, step: u64| count.saturating_sub(1).saturating_mul(step);
    span(size, stride).saturating_add(span(kernel, dilation)).saturating_add(1)
}

/// NumPy's rule: axes align from the inside, and size 1 stretches.
pub(crate) fn broadcast(a: &[u64], b: &[u64]) -> Inferred<Shape> {
    let (long, short) = if a.len() >= b.len() { (a, b) } else { (b, a) };
    let mut dims = long.to_vec();
    for (size, &other) in dims.iter_mut().rev().zip(short.iter().rev()) {
        let compatible = *size == other || *size == 1 || other == 1;
        require!(compatible, "shapes {} and {} do not broadcast", Shape::from(a), Shape::from(b));
        *size = if *size == 1 { other } else { *size };
    }
    Ok(Shape(dims))
}

fn matmul(a: &Shape, b: &Shape) -> Inferred<Shape> {
    let ([a_batch @ .., m, k], [b_batch @ .., depth, n]) = (&a[..], &b[..]) else {
        return Err(ShapeError(format!("a matrix product needs two axes on each side, not {a} and {b}")));
    };
    require!(k == depth, "cannot multiply {a} by {b}: {k} columns against {depth} rows");
    let mut shape = broadcast(a_batch, b_batch)?;
    shape.0.extend([*m, *n]);
    Ok(shape)
}

/// As many experts are in use as tokens that choose at random would reach on average.
fn route(input: &Shape, scores: &Shape, chosen: u64) -> Inferred<Shape> {
    let is_same_text = input.len() == 3 && scores.len() == 3 && input[..2] == scores[..2];
    require!(is_same_text, "a route takes batch x tokens x features, and their scores; not {input} and {scores}");
    let (tokens, experts) = (input[0] * input[1], scores[2]);
    require!((1..=experts).contains(&chosen), "a token cannot choose {chosen} of {experts} experts");
    let idle_share = (1.0 - chosen as f64 / experts as f64).powf(tokens as f64);
    let in_use = ((experts as f64 * (1.0 - idle_share)).round() as u64).clamp(chosen, experts);
    Ok([in_use, tokens.saturating_mul(chosen).div_ceil(in_use), input[2]].into())
}

fn split(input: &Shape, axis: usize, sizes: &[u64]) -> Inferred<Vec<Shape>> {
    check_axis(axis, input)?;
    let total: u128 = sizes.iter().map(|&size| u128::from(size)).sum();
    let scaled = |size: u64| u128::from(size) * u128::from(input[axis]);
    let divides = total > 0 && sizes.iter().all(|&size| scaled(size).is_multiple_of(total));
    require!(divides, "cannot split axis {axis} of {input} into {sizes:?}");
    let part = |&size: &u64| {
        let mut shape = input.clone();
        shape.0[axis] = (scaled(size) / total) as u64;
        shape
    };
    Ok(sizes.iter().map(part).collect())
}

pub(crate) fn reshape(input: &Shape, target: &[i64]) -> Inferred<Shape> {
    let size = |(axis, &size): (usize, &i64)| match size {
        0 => input.get(axis).copied().unwrap_or(0),
        -1 => 1,
        _ => u64::try_from(size).unwrap_or(0),
    };
    let mut dims: Vec<u64> = target.iter().enumerate().map(size).collect();
    if let Some(axis) = target.iter().position(|&size| size == -1) {
        dims[axis] = input.elements() / product(&dims).max(1);
    }
    let fits = product(&dims) == input.elements() && target.iter().filter(|&&size| size == -1).count() <= 1;
    require!(fits, "cannot reshape {input} to {target:?}; a fixed reshape ties a model to one input size");
    Ok(Shape(dims))
}
