//! Deduces a node's ONNX attributes from the shapes of its operands and results.

use crate::limits::MAX_RANK;
use crate::read::onnx::proto::Attribute;
use crate::tensor::{TO_NCHW, TO_NHWC};

/// The side of a pooling window that keeps the map's size, which the shapes cannot show.
const USUAL_POOL: i64 = 3;
const LARGEST_STRIDE: i64 = 64;

/// A size that the model leaves to run time.
pub const OPEN: i64 = -1;

/// Whether a node has attributes that only its open sizes would show. An open batch hides none.
pub fn hidden_by_open_sizes(op_type: &str, input: &[i64], output: &[i64]) -> bool {
    let pairs = || input.iter().zip(output).skip(1);
    let is_open = |(&from, &to): (&i64, &i64)| from == OPEN || to == OPEN;
    let changes_known_axis = input.iter().zip(output).any(|(&from, &to)| from != to && to != OPEN);
    match op_type {
        // A map's window is taken to be alike on both axes, so one known axis is enough.
        "Conv" | "ConvTranspose" | "MaxPool" | "AveragePool" => output.len() > 2 && pairs().skip(1).all(is_open),
        "Resize" | "Upsample" | "DepthToSpace" | "SpaceToDepth" => pairs().any(is_open),
        "Slice" | "Split" | "Pad" | "Tile" => {
            pairs().any(|(&from, &to)| to == OPEN && (from != OPEN || !changes_known_axis))
        }
        "Expand" => {
            let from = input.iter().rev().chain(std::iter::repeat(&1));
            output.iter().skip(1).rev().zip(from).any(|(&to, &from)| to == OPEN && from != OPEN)
        }
        "Reshape" => output.contains(&OPEN) && reshape_target(input, output).is_none(),
        _ => false,
    }
}

/// `None` where the shapes do not settle them; lowering the node then says what is wrong.
pub fn deduce(op_type: &str, inputs: &[&[i64]], outputs: &[&[i64]]) -> Option<Vec<Attribute>> {
    let (input, output) = (*inputs.first()?, *outputs.first()?);
    if [input, output].iter().any(|sizes| sizes.len() > MAX_RANK || sizes.contains(&0)) {
        return None;
    }
    let (int, ints) = (Attribute::of_int, Attribute::of_ints);
    let changed: Vec<usize> = (0..input.len().min(output.len())).filter(|&axis| input[axis] != output[axis]).collect();
    let at_changed = |value: &dyn Fn(usize) -> i64| changed.iter().map(|&axis| value(axis)).collect::<Vec<_>>();
    let pairs = || input.iter().copied().zip(output.iter().copied());
    let is_known = |&(from, to): &(i64, i64)| from != OPEN && to != OPEN;
    let known_side = pairs().skip(2).find(is_known);
    let spatial = || pairs().skip(2).filter_map(|pair| Some(pair).filter(is_known).or(known_side));
    Some(match op_type {
        "Conv" => {
            let weights = inputs.get(1).filter(|sizes| sizes.iter().all(|&size| size > 0))?;
            let group = int("group", input.get(1)? / weights.get(1)?);
            let sides = || pairs().skip(2).zip(weights[2..].iter().copied());
            let ((from, to), known_kernel) = sides().find(|(pair, _)| is_known(pair))?;
            let [stride, before, after] = fit(from, to, known_kernel);
            let pad = |kernel: i64| if before + after > 0 || known_kernel == 1 { (kernel - 1) / 2 } else { 0 };
            let axis = |(pair, kernel)| {
                if is_known(&pair) { fit(pair.0, pair.1, kernel) } else { [stride, pad(kernel), pad(kernel)] }
            };
            window(sides().map(axis), group)
        }
        "ConvTranspose" => vec![
            int("group", output.get(1)?.checked_div(*inputs.get(1)?.get(1)?)?),
            ints("strides", &spatial().map(|(from, to)| nearest_ratio(to, from)).collect::<Vec<_>>()),
            ints("output_shape", &output[2..]),
        ],
        "MaxPool" | "AveragePool" => {
            let kernel: Vec<i64> = spatial().map(|(from, to)| pool_side(from, to)).collect();
            window(spatial().zip(&kernel).map(|((from, to), &side)| fit(from, to, side)), ints("kernel_shape", &kernel))
        }
        "Gemm" => vec![int("transB", (inputs.get(1)?.last()? != output.last()?).into())],
        "Clip" => vec![ints("min", &[0]), ints("max", &[6])],
        "Reshape" => vec![ints("shape", &reshape_target(input, output)?)],
        "Expand" => vec![ints("shape", &output.iter().map(|&size| size.max(1)).collect::<Vec<_>>())],
        "Resize" | "Upsample" => vec![ints("sizes", output)],
        "Tile" => {
            vec![ints("repeats", &input.iter().zip(output).map(|(from, to)| (to / from).max(1)).collect::<Vec<_>>())]
        }
        "Transpose" => vec![ints("perm", &permutation(input, output)?)],
        "Concat" => {
            let axis = changed.first().copied().or(output.iter().rposition(|&size| size == OPEN));
            vec![int("axis", axis.unwrap_or(0) as i64)]
        }
        "Split" => {
            let axis = changed.first().copied().unwrap_or(0);
            let sizes: Option<Vec<i64>> = outputs.iter().map(|part| part.get(axis).copied()).collect();
            vec![int("axis", axis as i64), ints("split", &sizes?)]
        }
        "Slice" => {
            let values = [
                at_changed(&|axis| axis as i64),
                at_changed(&|_| 0),
                at_changed(&|axis| output[axis]),
                at_changed(&|_| 1),
            ];
            ["axes", "starts", "ends", "steps"].iter().zip(values).map(|(name, values)| ints(name, &values)).collect()
        }
        "Pad" => {
            let totals = pairs().map(|pair| if is_known(&pair) { pair.1 - pair.0 } else { 0 });
            let pads = totals.clone().map(|total| total / 2).chain(totals.map(|total| total - total / 2));
            vec![ints("pads", &pads.collect::<Vec<_>>())]
        }
        "DepthToSpace" | "SpaceToDepth" => {
            vec![int("blocksize", spatial().next().map(|(from, to)| from.max(to) / from.min(to))?)]
        }
        "Gather" => {
            let indices = inputs.get(1)?;
            let fits = |&axis: &usize| [&input[..axis], indices, &input[axis + 1..]].concat() == output;
            vec![int("axis", (0..input.len()).find(fits)? as i64)]
        }
        _ if op_type.starts_with("Reduce") || op_type.starts_with("ArgM") => {
            let keeps = input.len() == output.len();
            let axes = if keeps { at_changed(&|axis| axis as i64) } else { dropped_axes(input, output) };
            let axes = if axes.is_empty() { vec![input.iter().position(|&size| size == 1)? as i64] } else { axes };
            vec![int("keepdims", keeps.into()), int("axis", axes[0]), ints("axes", &axes)]
        }
        _ => return None,
    })
}

/// The last open size takes what is left. Any before it must be copied from the same axis of the input.
fn reshape_target(input: &[i64], output: &[i64]) -> Option<Vec<i64>> {
    let Some(last) = output.iter().rposition(|&size| size == OPEN) else { return Some(output.to_vec()) };
    let copied = input.iter().zip(output).take_while(|(from, to)| from == to).count();
    let open = |sizes: &[i64]| sizes.iter().filter(|&&size| size == OPEN).count();
    let can_copy = open(input) >= open(output);
    let size = |(axis, &size): (usize, &i64)| match size {
        OPEN if axis < last => (can_copy && axis < copied).then_some(0),
        _ => Some(size),
    };
    output.iter().enumerate().map(size).collect()
}

fn nearest_ratio(larger: i64, smaller: i64) -> i64 {
    ((larger + smaller / 2) / smaller).max(1)
}

fn pool_side(from: i64, to: i64) -> i64 {
    match nearest_ratio(from, to) {
        _ if to == 1 => from,
        1 if from == to => USUAL_POOL,
        stride => (from - (to - 1) * stride).max(stride),
    }
}

/// A stride and the padding before and after that take `from` to `to`: half a kernel or none, where either does.
fn fit(from: i64, to: i64, kernel: i64) -> [i64; 3] {
    let mut usual = (1..=LARGEST_STRIDE).flat_map(|stride| [(kernel - 1) / 2, 0].map(|pad| [stride, pad, pad]));
    let gives = |&[stride, pad, _]: &[i64; 3]| (from + 2 * pad - kernel).div_euclid(stride) + 1 == to;
    usual.find(gives).unwrap_or_else(|| {
        let stride = nearest_ratio(from, to);
        let total = ((to - 1) * stride + kernel - from).max(0);
        [stride, total / 2, total - total / 2]
    })
}

fn window(axes: impl Iterator<Item = [i64; 3]>, other: Attribute) -> Vec<Attribute> {
    let axes: Vec<[i64; 3]> = axes.collect();
    let [strides, before, after] = [0, 1, 2].map(|part| axes.iter().map(|axis| axis[part]).collect::<Vec<_>>());
    vec![Attribute::of_ints("strides", &strides), Attribute::of_ints("pads", &[before, after].concat()), other]
}

/// Where equal sizes leave a choice, a change between NCHW and NHWC is the likeliest, and doing nothing the least.
fn permutation(input: &[i64], output: &[i64]) -> Option<Vec<i64>> {
    let gives = |order: &[usize; 4]| input.len() == 4 && order.map(|axis| input[axis]) == output;
    if let Some(order) = [TO_NHWC, TO_NCHW].into_iter().find(gives) {
        return Some(order.map(|axis| axis as i64).to_vec());
    }
    let mut free: Vec<usize> = (0..input.len()).collect();
    let mut take = |size: i64| {
        let mut candidates = free.iter().enumerate().filter(|&(_, &axis)| input[axis] == size).map(|(place, _)| place);
        let place = if size == 1 || size == OPEN { candidates.next() } else { candidates.next_back() }?;
        Some(free.remove(place) as i64)
    };
    output.iter().map(|&size| take(size)).collect()
}

/// The axes of `input` that a reduction took out, matching the kept ones from the outside.
fn dropped_axes(input: &[i64], output: &[i64]) -> Vec<i64> {
    let mut kept = output.iter().peekable();
    (0..).zip(input).filter(|(_, size)| kept.next_if_eq(size).is_none()).map(|(axis, _)| axis).collect()
}
