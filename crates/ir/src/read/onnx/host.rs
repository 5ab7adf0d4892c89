//! Operators that only a host runs: the shapes of their results, and about how much work they are.

use super::importer::Value;
use super::lowering::{Failure, Lowered, Lowering, axes_of, axis_of, invalid, sizes_of};
use super::proto;
use crate::infer::broadcast;
use crate::read::spell::{gathered_shape, log_steps};
use crate::tensor::product;
use crate::{DType, Shape};

/// Steps for a value that is interpolated from four others.
const BILINEAR_STEPS: u64 = 4;

/// A node's results, and its steps for each value of the largest of those and its first input.
struct Hosted {
    shapes: Vec<Vec<u64>>,
    /// From this result on, they are indices.
    first_index: usize,
    /// `None` where only the shapes are known.
    steps_each: Option<u64>,
}

fn one(shape: Vec<u64>) -> Hosted {
    many(vec![shape])
}

fn many(shapes: Vec<Vec<u64>>) -> Hosted {
    Hosted { shapes, first_index: usize::MAX, steps_each: Some(1) }
}

impl Hosted {
    fn steps(self, each: u64) -> Self {
        Self { steps_each: Some(each), ..self }
    }

    fn uncounted(self) -> Self {
        Self { steps_each: None, ..self }
    }

    fn indices_from(self, first_index: usize) -> Self {
        Self { first_index, ..self }
    }
}

impl<'a> Lowering<'_, 'a> {
    pub fn hosted(&mut self) -> Lowered<Vec<Value<'a>>> {
        let rules = [Self::indexing, Self::selecting, Self::sampling, Self::generating, Self::learning, Self::on_text];
        let rule = rules.into_iter().find_map(|rule| rule(self).transpose());
        let Hosted { shapes, first_index, steps_each } = rule.ok_or(Failure::Unsupported(None))??;
        let own = self.result_type();
        let typed = |(place, dims)| (Shape(dims), if place < first_index { own } else { DType::Int32 });
        let read = self.optional(0).map(|input| self.shape(&input).elements());
        let values = shapes.iter().map(|dims| product(dims)).chain(read).max().unwrap_or(1);
        if steps_each.is_none() {
            self.warn(format!(
                "npusim knows only the result's shape of {}, so its arithmetic is not counted",
                self.op_type
            ));
        }
        let results = shapes.into_iter().enumerate().map(typed).collect();
        self.opaque(&self.present(), results, steps_each.map(|each| each.saturating_mul(values)))
    }

    fn result_type(&self) -> DType {
        let like = |position| self.optional(position).map(|value| self.dtype(&value));
        let named =
            ["dtype", "to", "output_dtype", "output_datatype"].iter().find_map(|name| self.node.attribute(name));
        let own = match self.op_type {
            "OneHot" => like(2),
            "Range" | "ConstantOfShape" => like(0),
            _ => like(0).filter(|_| self.node.domain != "ai.onnx.ml" && !self.op_type.ends_with("Window")),
        };
        named.map(|code| proto::dtype(code.int.unwrap_or(0) as i32)).or(own).unwrap_or(DType::Fp32)
    }

    fn dims(&self, position: usize) -> Lowered<Vec<u64>> {
        Ok(self.shape(&self.operand(position)?).0)
    }

    fn sized<const N: usize>(&self, position: usize) -> Lowered<[u64; N]> {
        let dims = self.dims(position)?;
        dims[..]
            .try_into()
            .or_else(|_| invalid(format!("its input {} needs {N} axes, not {}", position + 1, Shape(dims))))
    }

    fn sizes(&self, name: &str, position: usize) -> Lowered<Vec<u64>> {
        sizes_of(name, &self.required(name, position)?)
    }

    /// The first input's shape, with another size along the attribute `axis`.
    fn along(
        &mut self,
        default_axis: i64,
        size: impl FnOnce(&mut Self, usize, u64) -> Lowered<u64>,
    ) -> Lowered<Vec<u64>> {
        let (mut dims, axis) = (self.dims(0)?, self.axis(default_axis)?);
        dims[axis] = size(self, axis, dims[axis])?;
        Ok(dims)
    }

    fn indexing(&mut self) -> Lowered<Option<Hosted>> {
        Ok(Some(match self.op_type {
            "CumSum" | "CumProd" | "Trilu" | "Scatter" | "ScatterND" | "ScatterElements" | "TensorScatter"
            | "Hardmax" | "ReverseSequence" | "EyeLike" | "BitCast" | "Bernoulli" | "RandomNormalLike"
            | "RandomUniformLike" | "Binarizer" | "Imputer" | "Scaler" | "Normalizer" | "LabelEncoder"
            | "CategoryMapper" | "RegexFullMatch" => one(self.dims(0)?),
            "LogCumSumExp" => one(self.dims(0)?).steps(2),
            "MoE" | "QMoE" | "Inverse" => one(self.dims(0)?).uncounted(),
            "GatherElements" => one(self.dims(1)?),
            "GatherND" => one(gathered_shape(&self.dims(0)?, &self.dims(1)?, self.size("batch_dims", 0)? as usize)?),
            "OneHot" => {
                let mut dims = self.dims(0)?;
                let axis = axis_of(self.node.int("axis", -1), dims.len() + 1)?;
                dims.insert(axis, self.count(1, axis, None)?);
                one(dims)
            }
            "Pack" => {
                let group = self.size("group_size", 1)?.max(1);
                let bits = (self.size("radix", 2)? as f64).log2() * group as f64;
                let (bits, word) =
                    (self.size("bits", bits.ceil() as i64)?, if self.size("output_type", 2)? == 2 { 8 } else { 32 });
                one(self.along(-1, |_, _, size| Ok(size.div_ceil(group).saturating_mul(bits).div_ceil(word)))?)
            }
            "Unpack" => one(self.along(-1, |node, axis, _| node.count(1, axis, None))?),
            "DequantizePacked" => one(self.sizes("shape", usize::MAX)?),
            "CenterCropPad" => {
                let (mut dims, sizes) = (self.dims(0)?, self.sizes("shape", 1)?);
                let axes = self.listed_axes(usize::MAX, dims.len())?;
                axes.into_iter().zip(sizes).for_each(|(axis, size)| dims[axis] = size);
                one(dims)
            }
            "Det" => {
                let mut dims = self.dims(0)?;
                let side = dims.split_off(dims.len().saturating_sub(2)).pop().unwrap_or(1);
                one(dims).steps(side)
            }
            _ => return Ok(None),
        }))
    }

    /// How much these keep depends on the data.
    fn selecting(&mut self) -> Lowered<Option<Hosted>> {
        Ok(Some(match self.op_type {
            "TopK" => {
                let written = self.node.attribute("k").map(|_| self.size("k", 0));
                let dims =
                    self.along(-1, |node, axis, size| written.unwrap_or_else(|| node.count(1, axis, Some(size))))?;
                let steps = log_steps(dims[self.axis(-1)?]);
                many(vec![dims; 2]).indices_from(1).steps(steps)
            }
            "NonZero" => {
                let dims = self.dims(0)?;
                one(vec![dims.len().max(1) as u64, self.run_time_size(1, Some(product(&dims)))]).indices_from(0)
            }
            "NonMaxSuppression" => {
                let [batch, classes, boxes] = self.sized(1)?;
                let each = self.constant(2).and_then(|most| most.scalar()).map_or(boxes, |most| boxes.min(most as u64));
                let kept = self.run_time_size(0, Some(product(&[batch, classes, each.max(1)])));
                // Each class sorts the boxes' scores, of which there is one for four of their values.
                one(vec![kept, 3]).indices_from(0).steps(classes.saturating_mul(log_steps(boxes)).div_ceil(4))
            }
            "Compress" | "Unique" => {
                let (mut dims, mut axis) = (vec![product(&self.dims(0)?)], 0);
                if self.node.attribute("axis").is_some() {
                    (dims, axis) = (self.dims(0)?, self.axis(0)?);
                }
                let length = dims[axis];
                let bound = self.optional(1).map_or(length, |condition| self.shape(&condition).elements().min(length));
                dims[axis] = self.run_time_size(axis, Some(bound));
                let kept = vec![dims[axis]];
                let steps = if self.op_type == "Unique" { log_steps(length) } else { 1 };
                many(vec![dims, kept.clone(), vec![length], kept]).indices_from(1).steps(steps)
            }
            // These come here only where their bounds are computed.
            "Range" => one(vec![self.run_time_size(0, None)]),
            "Slice" => {
                let (mut dims, count) = (self.dims(0)?, product(&self.dims(1)?).min(8) as usize);
                for axis in self.listed_axes(3, count)? {
                    dims[axis] = self.run_time_size(axis, Some(dims[axis]));
                }
                one(dims)
            }
            "ConstantOfShape" => {
                let [rank @ ..=8] = self.sized(0)? else { return Ok(None) };
                one((0..rank as usize).map(|axis| self.run_time_size(axis, None)).collect())
            }
            _ => return Ok(None),
        }))
    }

    fn sampling(&mut self) -> Lowered<Option<Hosted>> {
        Ok(Some(match self.op_type {
            "GridSample" => match (&self.dims(0)?[..], &self.dims(1)?[..]) {
                (&[batch, channels, ..], [_, sides @ .., _]) => {
                    one([&[batch, channels], sides].concat()).steps(BILINEAR_STEPS)
                }
                _ => return invalid("its input and grid need a batch and spatial axes"),
            },
            "AffineGrid" => match &self.sizes("size", 1)?[..] {
                [batch, _, sides @ ..] => one([&[*batch], sides, &[sides.len() as u64]].concat()),
                _ => return invalid("its 'size' needs a batch and channels"),
            },
            "RoiAlign" | "MaxRoiPool" => {
                let ([_, channels, _, _], [regions, _]) = (self.sized(0)?, self.sized(1)?);
                let sides = match self.op_type {
                    "RoiAlign" => vec![self.size("output_height", 1)?, self.size("output_width", 1)?],
                    _ => self.sizes("pooled_shape", usize::MAX)?,
                };
                one([vec![regions, channels], sides].concat()).steps(BILINEAR_STEPS)
            }
            "MaxUnpool" if self.optional(2).is_some() => one(self.sizes("output_shape", 2)?),
            "MaxUnpool" => {
                let mut dims = self.dims(0)?;
                let kernel = self.sizes("kernel_shape", usize::MAX)?;
                let at = |name, place: usize, default| {
                    self.node.ints(name).get(place).map_or(default, |&it| it.max(0) as u64)
                };
                for (place, (size, side)) in dims.iter_mut().skip(2).zip(&kernel).enumerate() {
                    let pads = at("pads", place, 0) + at("pads", place + kernel.len(), 0);
                    *size = size
                        .saturating_sub(1)
                        .saturating_mul(at("strides", place, 1))
                        .saturating_add(*side)
                        .saturating_sub(pads);
                }
                one(dims)
            }
            "Col2Im" => {
                let ([batch, columns, _], block) = (self.sized(0)?, product(&self.sizes("block_shape", 2)?));
                one([vec![batch, columns / block.max(1)], self.sizes("image_shape", 1)?].concat())
            }
            "DFT" => self.fourier()?,
            "STFT" => {
                // PyTorch leaves out the last axis of a real signal.
                let [batch, samples] = self.sized(0).or_else(|_| self.sized::<3>(0).map(|dims| [dims[0], dims[1]]))?;
                let hop = self.count(1, 1, None)?.max(1);
                let frame = if self.optional(3).is_some() { self.count(3, 2, None)? } else { product(&self.dims(2)?) };
                let bins = if self.node.int("onesided", 1) != 0 { frame / 2 + 1 } else { frame };
                one(vec![batch, samples.saturating_sub(frame) / hop + 1, bins, 2]).steps(log_steps(frame))
            }
            _ => return Ok(None),
        }))
    }

    fn fourier(&mut self) -> Lowered<Hosted> {
        let mut dims = self.dims(0)?;
        let default = if self.importer.opset < 20 { self.node.int("axis", 1) } else { -2 };
        let axis =
            axes_of(&self.integers("axis", 2)?.filter(|axes| axes.len() == 1).unwrap_or(vec![default]), dims.len())?[0];
        let is_to_real = self.node.flag("onesided") && self.node.flag("inverse");
        let own = if is_to_real { 2 * dims[axis].saturating_sub(1) } else { dims[axis] };
        let length = if self.optional(1).is_some() { self.count(1, axis, None)? } else { own };
        dims[axis] = if self.node.flag("onesided") && !is_to_real { length / 2 + 1 } else { length };
        dims.pop();
        dims.push(if is_to_real { 1 } else { 2 });
        Ok(one(dims).steps(log_steps(length)))
    }

    fn generating(&mut self) -> Lowered<Option<Hosted>> {
        Ok(Some(match self.op_type {
            "RandomNormal" | "RandomUniform" => one(self.sizes("shape", usize::MAX)?),
            "Multinomial" => one(vec![self.sized::<2>(0)?[0], self.size("sample_size", 1)?]).indices_from(0),
            "BlackmanWindow" | "HammingWindow" | "HannWindow" => one(vec![self.count(0, 0, None)?]),
            "MelWeightMatrix" => one(vec![self.count(1, 0, None)? / 2 + 1, self.count(0, 1, None)?]),
            "ImageDecoder" => {
                let channels = if self.node.text("pixel_format") == "Grayscale" { 1 } else { 3 };
                one(vec![self.run_time_size(0, None), self.run_time_size(1, None), channels]).uncounted()
            }
            _ => return Ok(None),
        }))
    }

    /// Losses, optimisers, and models that are not neural networks.
    fn learning(&mut self) -> Lowered<Option<Hosted>> {
        let rows = || Ok::<_, Failure>(if let [rows, _] = self.dims(0)?[..] { rows } else { 1 });
        let classes = (self.node.ints("classlabels_ints").len() + self.node.ints("classlabels_int64s").len())
            .max(self.node.texts("classlabels_strings")) as u64;
        Ok(Some(match self.op_type {
            "NegativeLogLikelihoodLoss" | "SoftmaxCrossEntropyLoss" => many(vec![
                if self.node.text("reduction") == "none" { self.dims(1)? } else { Vec::new() },
                self.dims(0)?,
            ]),
            "Adagrad" | "Momentum" | "Adam" => {
                let tensors = self.operands.len().saturating_sub(2) / if self.op_type == "Adam" { 4 } else { 3 };
                many(
                    (0..self.node.outputs.len())
                        .map(|place| self.dims(2 + place % tensors.max(1)))
                        .collect::<Lowered<_>>()?,
                )
            }
            "ArrayFeatureExtractor" => {
                let dims = self.dims(0)?;
                let leading = if dims.len() > 1 { &dims[..dims.len() - 1] } else { &[1] };
                one([leading, &[product(&self.dims(1)?)]].concat())
            }
            "OneHotEncoder" => {
                let categories = self.node.ints("cats_int64s").len().max(self.node.texts("cats_strings"));
                one([self.dims(0)?, vec![categories as u64]].concat())
            }
            "FeatureVectorizer" => {
                let widths = sizes_of("inputdimensions", self.node.ints("inputdimensions"))?;
                one(vec![rows()?, widths.into_iter().fold(0, u64::saturating_add)])
            }
            "LinearRegressor" => one(vec![rows()?, self.size("targets", 1)?]).steps(self.size("targets", 1)?),
            "LinearClassifier" => many(vec![vec![rows()?], vec![rows()?, classes.max(2)]]).steps(classes.max(1)),
            "TreeEnsemble" | "TreeEnsembleRegressor" | "SVMRegressor" => {
                one(vec![rows()?, self.size("n_targets", 1)?]).uncounted()
            }
            "TreeEnsembleClassifier" | "SVMClassifier" => {
                many(vec![vec![rows()?], vec![rows()?, classes.max(2)]]).uncounted()
            }
            _ => return Ok(None),
        }))
    }

    fn on_text(&mut self) -> Lowered<Option<Hosted>> {
        Ok(Some(match self.op_type {
            "StringConcat" => one(broadcast(&self.dims(0)?, &self.dims(1)?)?.0),
            "StringNormalizer" if self.node.texts("stopwords") == 0 => one(self.dims(0)?),
            "StringNormalizer" => one(self.along(-1, |node, axis, size| Ok(node.run_time_size(axis, Some(size))))?),
            "StringSplit" => {
                let dims = self.dims(0)?;
                let bound = self.node.attribute("maxsplit").map(|_| self.size("maxsplit", 0)).transpose()?;
                let parts = self.run_time_size(dims.len(), bound.map(|splits| splits + 1));
                many(vec![[&dims[..], &[parts]].concat(), dims]).indices_from(1)
            }
            "TfIdfVectorizer" => {
                let features =
                    sizes_of("ngram_indexes", self.node.ints("ngram_indexes"))?.into_iter().max().unwrap_or(0) + 1;
                one(self.along(-1, |_, _, _| Ok(features))?)
            }
            _ => return Ok(None),
        }))
    }
}
