//! Keras layers over three spatial axes: those whose class ends in 3D.

use super::Import;
use super::config::{Layer, cannot_size, ints};
use super::spatial::{axis_order, settle_transposed};
use crate::read::ReadResult;
use crate::read::emit::{Index, sizes};
use crate::read::spell::{self, Volume};
use crate::{Conv, PoolKind, ResizeMode, Shape, TensorId};

/// The classes that are known, without their `3D`.
const KINDS: [&str; 9] = [
    "Conv",
    "ConvTranspose",
    "MaxPooling",
    "AveragePooling",
    "GlobalMaxPooling",
    "GlobalAveragePooling",
    "ZeroPadding",
    "Cropping",
    "UpSampling",
];

impl Import<'_> {
    pub(super) fn volume(&mut self, layer: Layer, input: TensorId) -> ReadResult<Option<TensorId>> {
        let kind = layer.class.replace("3D", "");
        if !KINDS.contains(&kind.as_str()) {
            return Ok(None);
        }
        if axis_order(layer).is_some_and(|order| order != self.order) || self.emit.rank(input) != 5 {
            return Err(cannot_size(&format!(
                "it needs a volume in the model's order of axes, not {}",
                Shape(self.emit.dims(input))
            )));
        }
        let pool = if kind.contains("Max") { PoolKind::Max } else { PoolKind::Average };
        let result = self.emit.on_volume(input, |emit, volume| {
            let mut dims = emit.dims(volume);
            match kind.as_str() {
                "Conv" | "ConvTranspose" => {
                    let (kernel, stride) = (triple(layer, "kernel_size", 0)?, triple(layer, "strides", 1)?);
                    let mut window = window(layer, kernel, stride)?;
                    let (groups, bias) = (layer.size("groups").unwrap_or(1), layer.flag("use_bias", true));
                    let conv = Conv { out_channels: layer.size("filters")?, window: window.flat, groups, bias };
                    if kind == "Conv" {
                        return window.convolve(emit, volume, conv);
                    }
                    let [slices, rows, columns] = triple(layer, "output_padding", 0)?;
                    let [slices, _] = settle_transposed(layer, &mut window.deep, [slices, 0]);
                    let [rows, columns] = settle_transposed(layer, &mut window.flat, [rows, columns]);
                    window.spread(emit, volume, conv, [slices, rows, columns])
                }
                "ZeroPadding" => emit.pad(volume, &[vec![[0; 2]; 2], sides(layer, "padding")?].concat(), true),
                "Cropping" => {
                    let items =
                        Vec::from_iter([[0; 2]; 2].into_iter().chain(sides(layer, "cropping")?).map(Index::cropped));
                    emit.subscript(volume, &items)
                }
                "UpSampling" => {
                    dims[2..]
                        .iter_mut()
                        .zip(triple(layer, "size", 1)?)
                        .for_each(|(size, factor)| *size = size.saturating_mul(factor));
                    spell::resize_axes(emit, volume, ResizeMode::Nearest, &dims)
                }
                _ if kind.starts_with("Global") => {
                    let pooled = spell::global_pool(emit, volume, pool)?;
                    emit.view(pooled, &[dims[0], dims[1], 1, 1, 1])
                }
                _ => {
                    let size = triple(layer, "pool_size", 1)?;
                    let stride = if layer.get("strides").is_null() { size } else { triple(layer, "strides", 1)? };
                    window(layer, size, stride)?.pool(emit, volume, pool, false)
                }
            }
        })?;
        if kind.starts_with("Global") && !layer.flag("keepdims", false) {
            return self.emit.reshape(result, &[0, -1]).map(Some);
        }
        self.activation(layer.get("activation"), result).map(Some)
    }
}

fn triple(layer: Layer, key: &str, default: u64) -> ReadResult<[u64; 3]> {
    let value = layer.get(key);
    match ints(value).and_then(|values| sizes(&values).ok()).as_deref() {
        None if value.is_null() => Ok([default; 3]),
        Some(&[side]) => Ok([side; 3]),
        Some(&[depth, height, width]) => Ok([depth, height, width]),
        _ => Err(layer.unusable(key)),
    }
}

/// `[before, after]` for each axis.
fn sides(layer: Layer, key: &str) -> ReadResult<Vec<[u64; 2]>> {
    match sizes(&layer.ints(key)?)? {
        both if both.len() == 6 => Ok(both.as_chunks().0.to_vec()),
        _ => Ok(triple(layer, key, 0)?.map(|size| [size; 2]).into()),
    }
}

fn window(layer: Layer, kernel: [u64; 3], stride: [u64; 3]) -> ReadResult<Volume> {
    let is_same = layer.get("padding").as_str().is_some_and(|padding| padding.eq_ignore_ascii_case("same"));
    Ok(Volume::new(kernel, stride, triple(layer, "dilation_rate", 1)?, (!is_same).then_some([[0; 2]; 3])))
}
