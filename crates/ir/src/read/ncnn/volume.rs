//! ncnn layers over depth, height and width. The numbers are parameter ids.

use super::parse::Layer;
use super::weighted::{SAME_LOWER, even_window, fused_activation, to_whole_stride};
use super::{Import, UNSET};
use crate::infer::spread_size;
use crate::read::spell::{self, Volume};
use crate::read::{ReadError, ReadResult};
use crate::tensor::product;
use crate::{Conv, PoolKind, Shape, TensorId};

impl Import<'_> {
    fn volume_of(&self, id: TensorId) -> ReadResult<[u64; 5]> {
        let dims = Shape(self.emit.dims(id));
        dims[..]
            .try_into()
            .map_err(|_| ReadError::new(format!("it needs channels, depth, height and width, not {dims}")))
    }

    pub(super) fn convolution_3d(&mut self, layer: &Layer, input: TensorId) -> ReadResult<TensorId> {
        let [_, channels, sides @ ..] = self.volume_of(input)?;
        let (kernel, dilation, stride) =
            (triple(layer, [21, 11, 1], 0)?, triple(layer, [22, 12, 2], 1)?, triple(layer, [23, 13, 3], 1)?);
        let groups = if layer.kind.contains("DepthWise") { layer.size(7, 1)? } else { 1 };
        let is_same = [UNSET, SAME_LOWER].contains(&layer.int(4, 0));
        let mut pads = (!is_same).then(|| pads(layer, [[24, 17], [14, 16], [4, 15]])).transpose()?;
        let out_channels = layer.size(0, 0)?;
        self.check_weights(layer.size(6, 0)?, product(&[out_channels / groups.max(1), product(&kernel)]), channels)?;
        let conv = |volume: Volume| Conv { out_channels, window: volume.flat, groups, bias: layer.flag(5) };
        let result = if layer.kind.starts_with("De") {
            let (output_pad, target) = (triple(layer, [20, 19, 18], 0)?, triple(layer, [27, 26, 25], 0)?);
            if pads.is_none_or(|pads| pads == [[0; 2]; 3]) {
                pads = Some([0, 1, 2].map(|axis| {
                    let full = spread_size(sides[axis], kernel[axis], stride[axis], dilation[axis]);
                    let excess = full.saturating_add(output_pad[axis]).saturating_sub(target[axis]);
                    [0, if target.contains(&0) { 0 } else { excess }]
                }));
            }
            let volume = Volume::new(kernel, stride, dilation, pads);
            volume.spread(&mut self.emit, input, conv(volume), output_pad)?
        } else {
            let volume = Volume::new(kernel, stride, dilation, pads);
            volume.convolve(&mut self.emit, input, conv(volume))?
        };
        self.emit.activate(fused_activation(layer), result)
    }

    pub(super) fn pooling_3d(&mut self, layer: &Layer, input: TensorId, kind: PoolKind) -> ReadResult<TensorId> {
        let [batch, channels, sides @ ..] = self.volume_of(input)?;
        if layer.flag(4) {
            let pooled = spell::global_pool(&mut self.emit, input, kind)?;
            return self.emit.view(pooled, &[batch, channels]);
        }
        let (mut kernel, mut stride) = (triple(layer, [21, 11, 1], 1)?, triple(layer, [22, 12, 2], 1)?);
        let mut pads = (layer.int(5, 0) < 2).then(|| pads(layer, [[23, 16], [13, 15], [3, 14]])).transpose()?;
        for (axis, side) in sides.into_iter().enumerate() {
            if layer.flag(7) {
                let wanted =
                    u64::try_from(layer.int([28, 18, 8][axis], layer.int(8, 0))).unwrap_or(side).clamp(1, side);
                (kernel[axis], stride[axis]) = even_window(side, wanted);
                pads = Some([[0; 2]; 3]);
            } else if let Some([before, after]) = pads.as_mut().map(|pads| &mut pads[axis]).filter(|_| !layer.flag(5)) {
                // The default mode rounds up, by padding.
                let spare = (side + *before + *after).saturating_sub(kernel[axis]);
                *after += to_whole_stride(spare, stride[axis]);
            }
        }
        Volume::new(kernel, stride, [1; 3], pads).pool(&mut self.emit, input, kind, false)
    }
}

/// Depth and height default to the width.
fn triple(layer: &Layer, [depth, height, width]: [u8; 3], default: i64) -> ReadResult<[u64; 3]> {
    let like = layer.int(width, default);
    Ok([layer.size(depth, like)?, layer.size(height, like)?, layer.size(width, default)?])
}

/// Each axis defaults to the left pad, and its far side to its near one.
fn pads(layer: &Layer, ids: [[u8; 2]; 3]) -> ReadResult<[[u64; 2]; 3]> {
    let left = layer.int(ids[2][0], 0);
    let [depth, height, width] =
        ids.map(|[near, far]| Ok::<_, ReadError>([layer.size(near, left)?, layer.size(far, layer.int(near, left))?]));
    Ok([depth?, height?, width?])
}
