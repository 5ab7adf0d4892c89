//! Keras layers over one or two spatial axes: those whose class ends in 1D or 2D.

use super::Import;
use super::config::{Layer, cannot_size, ints};
use crate::infer::spread_size;
use crate::read::ReadResult;
use crate::read::emit::{Index, sizes};
use crate::{AxisOrder, Conv, Op, Padding, PoolKind, ResizeMode, ResizeTo, Shape, TensorId, Window};

/// The order that a spatial layer declares.
pub(super) fn axis_order(layer: Layer) -> Option<AxisOrder> {
    match layer
        .get("data_format")
        .as_str()
        .filter(|_| ["1D", "2D", "3D"].iter().any(|axes| layer.class.contains(axes)))?
    {
        "channels_first" => Some(AxisOrder::ChannelsFirst),
        _ => Some(AxisOrder::ChannelsLast),
    }
}

/// A layer seen in two dimensions: a 1-D one has height 1.
#[derive(Clone, Copy)]
struct Spatial<'a> {
    layer: Layer<'a>,
    is_1d: bool,
}

impl Import<'_> {
    pub(super) fn spatial(&mut self, layer: Layer, input: TensorId) -> ReadResult<Option<TensorId>> {
        let is_1d = layer.class.contains("1D");
        if !is_1d && !layer.class.contains("2D") {
            return Ok(None);
        }
        if axis_order(layer).is_some_and(|order| order != self.order) {
            return Err(cannot_size("the model mixes channels_first and channels_last"));
        }
        let map = if is_1d { self.emit.sequence_as_map(input)? } else { input };
        if self.emit.rank(map) != 4 {
            return Err(cannot_size(&format!("it needs a feature map, not {}", Shape(self.emit.dims(map)))));
        }
        let (spatial, kind) = (Spatial { layer, is_1d }, layer.class.replace(if is_1d { "1D" } else { "2D" }, ""));
        let pool = if kind.contains("Max") { PoolKind::Max } else { PoolKind::Average };
        let result = match kind.as_str() {
            "Conv" | "ConvTranspose" | "DepthwiseConv" | "SeparableConv" => self.convolution(spatial, &kind, map)?,
            "MaxPooling" | "AveragePooling" => {
                let size = spatial.pair("pool_size", 1)?;
                let stride = if layer.get("strides").is_null() { size } else { spatial.pair("strides", 1)? };
                self.emit.add(Op::Pool { kind: pool, window: spatial.window(size, stride)?, ceil: false }, &[map])?
            }
            "GlobalMaxPooling" | "GlobalAveragePooling" => {
                let pooled = self.emit.add(Op::GlobalPool(pool), &[map])?;
                if !layer.flag("keepdims", false) {
                    let shape = self.emit.tensor(pooled).shape.clone();
                    return self.emit.view(pooled, &shape[..2]).map(Some);
                }
                pooled
            }
            "ZeroPadding" => {
                let pads = [[[0; 2]; 2], spatial.sides("padding")?].concat();
                self.emit.add(Op::Pad { pads, zeros: true }, &[map])?
            }
            "Cropping" => {
                let slices =
                    (2..).zip(spatial.sides("cropping")?).filter_map(|(axis, sides)| Index::cropped(sides).slice(axis));
                self.emit.add(Op::Slice(slices.collect()), &[map])?
            }
            "UpSampling" => {
                let to = ResizeTo::Scale(spatial.pair("size", 1)?.map(|factor| factor as f64));
                self.emit.add(Op::Resize { mode: resize_mode(layer.get("interpolation").as_str()), to }, &[map])?
            }
            _ => return Ok(None),
        };
        if is_1d { self.emit.map_as_sequence(result).map(Some) } else { Ok(Some(result)) }
    }

    fn convolution(&mut self, spatial: Spatial, kind: &str, mut map: TensorId) -> ReadResult<TensorId> {
        let (layer, channels) = (spatial.layer, self.emit.tensor(map).shape[1]);
        let window = spatial.window(spatial.pair("kernel_size", 0)?, spatial.pair("strides", 1)?)?;
        let bias = layer.flag("use_bias", true);
        let depthwise = |bias| {
            let out_channels = channels.saturating_mul(layer.size("depth_multiplier").unwrap_or(1));
            Op::Conv(Conv { out_channels, window, groups: channels, bias })
        };
        let full = |window| {
            layer.size("filters").map(|out_channels| Conv {
                out_channels,
                window,
                groups: layer.size("groups").unwrap_or(1),
                bias,
            })
        };
        let op = match kind {
            "DepthwiseConv" => depthwise(bias),
            "SeparableConv" => {
                map = self.emit.add(depthwise(false), &[map])?;
                Op::Conv(full(Window::POINT)?)
            }
            "ConvTranspose" => spatial.transposed(full(window)?)?,
            _ => Op::Conv(full(window)?),
        };
        let result = self.emit.add(op, &[map])?;
        self.activation(layer.get("activation"), result)
    }
}

/// Pads a transposed convolution's window as Keras does, and returns its output padding: `given`, if the layer has one.
pub(super) fn settle_transposed(layer: Layer, window: &mut Window, given: [u64; 2]) -> [u64; 2] {
    let extent = [0, 1].map(|axis| spread_size(1, window.kernel[axis], 1, window.dilation[axis]));
    match (layer.get("output_padding").is_null(), window.padding) {
        (true, Padding::Same) => [0; 2],
        // Every input position then yields at least a whole stride.
        (true, _) => [0, 1].map(|axis| window.stride[axis].saturating_sub(extent[axis])),
        (false, Padding::Same) => {
            window.padding = Padding::Explicit(extent.map(|extent| [extent / 2; 2]));
            given
        }
        (false, _) => given,
    }
}

pub(super) fn resize_mode(name: Option<&str>) -> ResizeMode {
    match name {
        None | Some("nearest") => ResizeMode::Nearest,
        Some("bilinear" | "area") => ResizeMode::Linear,
        Some(_) => ResizeMode::Cubic,
    }
}

impl Spatial<'_> {
    /// `[height, width]`, each short enough that products of two cannot overflow.
    fn pair(self, key: &str, default: u64) -> ReadResult<[u64; 2]> {
        let value = self.layer.get(key);
        let values =
            if value.is_null() { Some(vec![default]) } else { ints(value).and_then(|values| sizes(&values).ok()) };
        match values.filter(|values| values.iter().all(|&value| value <= i32::MAX as u64)).as_deref() {
            Some(&[width]) if self.is_1d => Ok([1, width]),
            Some(&[side]) => Ok([side; 2]),
            Some(&[height, width]) if !self.is_1d => Ok([height, width]),
            _ => Err(self.layer.unusable(key)),
        }
    }

    /// `[[top, bottom], [left, right]]`.
    fn sides(self, key: &str) -> ReadResult<[[u64; 2]; 2]> {
        match (self.is_1d, &sizes(&self.layer.ints(key)?)?[..]) {
            (true, &[both]) => Ok([[0; 2], [both; 2]]),
            (true, &[before, after]) => Ok([[0; 2], [before, after]]),
            (false, &[all]) => Ok([[all; 2]; 2]),
            (false, &[rows, columns]) => Ok([[rows; 2], [columns; 2]]),
            (false, &[top, bottom, left, right]) => Ok([[top, bottom], [left, right]]),
            _ => Err(self.layer.unusable(key)),
        }
    }

    fn window(self, kernel: [u64; 2], stride: [u64; 2]) -> ReadResult<Window> {
        let dilation = self.pair("dilation_rate", 1)?;
        let padding = match self.layer.get("padding").as_str().map(str::to_lowercase).as_deref() {
            None | Some("valid") => Padding::NONE,
            Some("same") => Padding::Same,
            Some("causal") => Padding::Explicit([[0; 2], [kernel[1].saturating_sub(1) * dilation[1], 0]]),
            Some(_) => return Err(self.layer.unusable("padding")),
        };
        Ok(Window { kernel, stride, dilation, padding })
    }

    fn transposed(self, mut conv: Conv) -> ReadResult<Op> {
        let [rows, columns] = self.pair("output_padding", 0)?;
        let output_pad = settle_transposed(self.layer, &mut conv.window, [if self.is_1d { 0 } else { rows }, columns]);
        Ok(Op::ConvTranspose { conv, output_pad })
    }
}
