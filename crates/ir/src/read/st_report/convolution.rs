//! Recovers convolutions and pooling from sizes, parameter counts and operation counts.

use super::assumptions::Assumptions;
use super::layers::Layer;
use super::window::{Evidence, describe, likeliest};
use crate::read::{ReadError, ReadResult};
use crate::{Conv, Op, Padding, PoolKind, Window};

/// The most groups tried for a convolution that is neither dense nor depthwise.
const MAX_GROUPS: u64 = 64;

pub(super) fn convolution(
    layer: &Layer,
    source: &Layer,
    parameters: u64,
    kernel: Option<[u64; 2]>,
    assumptions: &mut Assumptions,
) -> ReadResult<Op> {
    let name = layer.operator();
    let transposed = name.contains("transpose") && layer.map() > source.map();
    // A transposed convolution has the window of the convolution that it undoes.
    let (input, output) = if transposed { (layer.map(), source.map()) } else { (source.map(), layer.map()) };
    let out_channels = layer.channels();

    let mut candidates = Vec::new();
    for (bias_oddity, bias, depth) in depths(layer, parameters) {
        for (group_oddity, groups) in groupings(&name, source.channels(), out_channels) {
            let per_group = source.channels() / groups;
            if !depth.is_multiple_of(per_group) {
                continue;
            }
            let area = depth / per_group;
            let kernel = kernel.filter(|[height, width]| height.checked_mul(*width) == Some(area));
            let windows = Evidence { input, output, kernel, is_pooling: false }.windows_of_area(area);
            candidates.extend(windows.into_iter().map(|(oddity, window)| {
                (oddity + bias_oddity + group_oddity, Conv { out_channels, window, groups, bias })
            }));
        }
    }
    let (mut conv, is_open) = likeliest(&candidates).ok_or_else(|| {
        ReadError::new(format!("no convolution with {parameters} parameters gives this shape from '{}'", source.name))
            .remedy("give the model itself")
    })?;
    if is_open {
        assumptions.note(&layer.name, format!("{} in {} group(s)", describe(&conv.window), conv.groups));
    }
    if !transposed {
        return Ok(Op::Conv(conv));
    }
    if (0..2).all(|axis| output[axis] * conv.window.stride[axis] == input[axis]) {
        conv.window.padding = Padding::Same;
    }
    Ok(Op::ConvTranspose { conv, output_pad: [0, 0] })
}

/// How unusual a convolution from `source` to `layer` would be; `None` if there is none. It searches no windows,
/// since it is asked of every layer that bears a shortened name.
pub(super) fn source_oddity(layer: &Layer, source: &Layer) -> Option<u32> {
    let (name, inputs, outputs) = (layer.operator(), source.channels(), layer.channels());
    let depths = depths(layer, layer.parameters);
    let least_bias_oddity = depths.iter().map(|&(oddity, ..)| oddity).min()?;
    let ([height, width], [out_height, out_width]) = (source.map(), layer.map());
    let kernel_oddity = |area: u64, groups: u64| match area {
        1 | 9 | 25 | 49 => 0,
        _ if area == height * width && layer.map() == [1, 1] => 0,
        _ if height == 1 || width == 1 => u32::from(area > height * width) * 4,
        ..=7 => 2,
        ..=16 if groups == 1 => 2,
        _ => 4,
    };
    let reading = |(bias_oddity, _, depth): (u32, bool, u64), groups: u64| {
        let is_usual = if groups == 1 { !name.contains("depthwise") } else { groups == inputs && groups == outputs };
        let per_group = inputs / groups;
        depth.is_multiple_of(per_group).then(|| {
            bias_oddity - least_bias_oddity + kernel_oddity(depth / per_group, groups) + 4 * u32::from(!is_usual)
        })
    };
    let grows = (out_height > height || out_width > width) && !name.contains("transpose");
    let leaps = width >= 3 * out_width;
    let groupings = groupings(&name, inputs, outputs);
    let least = depths
        .iter()
        .flat_map(|&depth| groupings.iter().filter_map(move |&(_, groups)| reading(depth, groups)))
        .min()?;
    Some(least + 8 * u32::from(grows) + u32::from(leaps))
}

/// With and without a bias: how unlikely that is, and the weights that it leaves for each output channel.
fn depths(layer: &Layer, parameters: u64) -> Vec<(u32, bool, u64)> {
    let channels = layer.channels();
    let reading = |bias: bool| {
        let depth = (parameters / channels).checked_sub(u64::from(bias)).filter(|&depth| depth > 0)?;
        let macc = layer.elements().saturating_mul(depth).saturating_add(if bias { channels } else { 0 });
        let contradicted = !layer.macc_is_fused && layer.macc.is_some_and(|reported| reported != macc);
        parameters.is_multiple_of(channels).then_some((8 * u32::from(contradicted) + 2 * u32::from(!bias), bias, depth))
    };
    [true, false].into_iter().filter_map(reading).collect()
}

/// Possible group counts, and how unlikely each is for an operator of this name.
fn groupings(name: &str, inputs: u64, outputs: u64) -> Vec<(u32, u64)> {
    let depthwise = name.contains("depthwise");
    let mut groupings = vec![(if depthwise { 8 } else { 0 }, 1), (u32::from(!depthwise), inputs)];
    groupings.extend((2..inputs.min(MAX_GROUPS + 1)).map(|groups| (4, groups)));
    groupings.retain(|&(_, groups)| inputs.is_multiple_of(groups) && outputs.is_multiple_of(groups));
    groupings
}

pub(super) fn pooling(layer: &Layer, source: &Layer, assumptions: &mut Assumptions) -> ReadResult<Op> {
    let evidence = Evidence { input: source.map(), output: layer.map(), kernel: None, is_pooling: true };
    let area = layer.macc.filter(|macc| macc.is_multiple_of(layer.elements())).map(|macc| macc / layer.elements());
    let whole_map = evidence.input[0] * evidence.input[1];
    let is_global = evidence.output == [1, 1] && area.is_none_or(|area| area == whole_map);

    let named = |name: &str| match name.to_lowercase() {
        name if name.contains("max") => Some(PoolKind::Max),
        name => ["avg", "average", "mean"].iter().any(|word| name.contains(word)).then_some(PoolKind::Average),
    };
    let kind = named(&layer.original).or_else(|| named(&layer.name)).unwrap_or_else(|| {
        let kind = if is_global { PoolKind::Average } else { PoolKind::Max };
        assumptions.note(&layer.name, format!("{kind} pooling"));
        kind
    });
    if is_global {
        return Ok(Op::GlobalPool(kind));
    }
    let sized = area.and_then(|area| likeliest(&evidence.windows_of_area(area)));
    let guessed = || likeliest(&evidence.likely_pooling()).map(|(window, _): (Window, _)| (window, true));
    let (window, is_open) = sized.or_else(guessed).ok_or_else(|| {
        ReadError::new(format!("no pooling gives this shape from '{}'", source.name)).remedy("give the model itself")
    })?;
    if is_open {
        assumptions.note(&layer.name, describe(&window));
    }
    Ok(Op::Pool { kind, window, ceil: false })
}
