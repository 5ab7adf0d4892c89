//! ncnn layers that only a host runs: the shapes of their results. The numbers are parameter ids.

use super::parse::Layer;
use super::{Import, second};
use crate::infer::output_shapes;
use crate::read::spell::log_steps;
use crate::read::{ReadError, ReadResult};
use crate::tensor::product;
use crate::{Op, PoolKind, TensorId};

impl Import<'_> {
    /// The layer's results, or `None` if we do not know it, or not for a blob of this many axes.
    pub(super) fn hosted(&mut self, layer: &Layer, inputs: &[TensorId]) -> ReadResult<Option<Vec<TensorId>>> {
        let dims = self.emit.dims(inputs[0]);
        let (transform, mut steps_each) = (layer.size(0, 0).unwrap_or(0), 1);
        let hop = || Ok::<_, ReadError>(layer.size(2, transform as i64 / 4)?.max(1));
        let is_centred = layer.int(5, 1) != 0;
        let blob = match (layer.kind, &dims[1..]) {
            ("CumulativeSum" | "CopyTo" | "RotaryEmbed", blob) => blob.to_vec(),
            // Each is a label, a score and a box.
            ("DetectionOutput", _) => vec![self.emit.run_time_size(Some(layer.int(3, 100).max(1) as u64)), 6],
            ("YoloDetectionOutput" | "Yolov3DetectionOutput", _) => vec![self.emit.run_time_size(None), 6],
            ("Proposal", _) => {
                let kept = self.emit.run_time_size(Some(layer.int(3, 300).max(1) as u64));
                let shapes = [4, 1].map(|width| vec![dims[0], kept, 1, width]);
                return self.emit.on_host(inputs, &shapes, 1).map(Some);
            }
            ("ROIPooling" | "ROIAlign", &[channels, _, _]) => vec![channels, layer.size(1, 0)?, layer.size(0, 0)?],
            ("PSROIPooling", _) => vec![layer.size(3, 0)?, layer.size(1, 7)?, layer.size(0, 7)?],
            ("GridSample", &[channels, ..]) => {
                let grid = self.emit.dims(second(inputs)?);
                steps_each = 4;
                [&[channels][..], if layer.flag(3) { &grid[2..] } else { &grid[1..grid.len() - 1] }].concat()
            }
            ("StatisticsPooling", &[channels, ..]) => vec![channels << u8::from(layer.flag(0))],
            ("Diag", &[length] | &[1, length] | &[length, 1]) => vec![length + layer.int(0, 0).unsigned_abs(); 2],
            ("Diag", &[rows, columns]) => {
                let (above, below) = (layer.int(0, 0).max(0) as u64, layer.int(0, 0).min(0).unsigned_abs());
                vec![rows.saturating_sub(below).min(columns.saturating_sub(above))]
            }
            ("Fold", &[rows, _]) => {
                let [height, width] = layer.pair(20, 21, 0)?;
                vec![rows / product(&layer.pair(1, 11, 1)?).max(1), height, width]
            }
            ("Unfold", &[channels, _, _]) => {
                let window = super::weighted::window(layer)?;
                let places =
                    output_shapes(&Op::Pool { kind: PoolKind::Max, window, ceil: false }, &[&dims.clone().into()])?;
                vec![channels * window.area(), product(&places[0][2..])]
            }
            ("Spectrogram", &[samples]) => {
                let frames =
                    (samples + if is_centred { transform / 2 * 2 } else { 0 }).saturating_sub(transform) / hop()? + 1;
                let bins = if layer.int(8, 1) != 0 { transform / 2 + 1 } else { transform };
                steps_each = log_steps(transform);
                if layer.flag(1) { vec![bins, frames] } else { vec![bins, frames, 2] }
            }
            ("InverseSpectrogram", &[_, frames, _]) => {
                let samples = (frames - 1).saturating_mul(hop()?).saturating_add(if is_centred {
                    transform % 2
                } else {
                    transform
                });
                steps_each = log_steps(transform);
                if layer.flag(1) { vec![samples] } else { vec![samples, 2] }
            }
            _ => return Ok(None),
        };
        self.emit.on_host(inputs, &[[&dims[..1], &blob].concat()], steps_each).map(Some)
    }
}
