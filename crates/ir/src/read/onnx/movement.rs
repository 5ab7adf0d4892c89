//! Operators that move or view data without computing.

use super::constant::Constant;
use super::importer::Value;
use super::lowering::{Failure, Lowered, Lowering, axes_of, axis_of, invalid, sizes_of};
use crate::infer::{broadcast, scaled_size};
use crate::read::spell;
use crate::tensor::{TO_NCHW, TO_NHWC, product};
use crate::{Op, ResizeMode, ResizeTo, SliceAxis};

impl<'a> Lowering<'_, 'a> {
    /// The first operand's attribute `axis`.
    pub fn axis(&self, default: i64) -> Lowered<usize> {
        axis_of(self.node.int("axis", default), self.shape(&self.operand(0)?).len())
    }

    /// The axes listed in an attribute or operand, or else the first `count`.
    pub fn listed_axes(&self, position: usize, count: usize) -> Lowered<Vec<usize>> {
        let axes = self.integers("axes", position)?.unwrap_or_else(|| (0..count as i64).collect());
        axes_of(&axes, self.shape(&self.operand(0)?).len())
    }

    /// Falls back on the output shape in the file, where the operands that decide it are not known.
    fn or_declared<T>(&self, lowered: Lowered<T>, from_shape: impl FnOnce(&[u64]) -> T) -> Lowered<T> {
        match (lowered, self.declared_shape()) {
            (Err(Failure::Unsupported(_)), Some(shape)) => Ok(from_shape(&shape)),
            (lowered, _) => lowered,
        }
    }

    pub fn reshape(&mut self) -> Lowered<Value<'a>> {
        let input = self.operand(0)?;
        let shape = self.shape(&input);
        match self.or_declared(self.reshape_op(&shape), Op::reshape_to)? {
            Op::Reshape(target) if shape.contains(&0) => {
                let copies = self.op_type == "Reshape" && !self.node.flag("allowzero");
                let size = |(axis, &size): (usize, &i64)| match size {
                    0 if copies => shape.get(axis).copied().unwrap_or(0),
                    _ => size.max(0) as u64,
                };
                self.empty(&Vec::from_iter(target.iter().enumerate().map(size)), &input)
            }
            op => self.emit(op, &[input]),
        }
    }

    fn reshape_op(&self, shape: &[u64]) -> Lowered<Op> {
        let mut dims = shape.to_vec();
        match self.op_type {
            "Reshape" => return Ok(Op::Reshape(self.required("shape", 1)?)),
            "Flatten" => {
                let axis = if self.node.int("axis", 1) == shape.len() as i64 { shape.len() } else { self.axis(1)? };
                dims = vec![product(&shape[..axis]), product(&shape[axis..])];
            }
            "Squeeze" => {
                let axes = self.integers("axes", 1)?.map(|axes| axes_of(&axes, shape.len())).transpose()?;
                let stays = |&axis: &usize| axes.as_ref().map_or(shape[axis] != 1, |axes| !axes.contains(&axis));
                dims = (0..shape.len()).filter(stays).map(|axis| shape[axis]).collect();
            }
            _ => {
                let axes = self.required("axes", 1)?;
                let mut axes = axes_of(&axes, shape.len() + axes.len())?;
                axes.sort_unstable();
                axes.into_iter().for_each(|axis| dims.insert(axis.min(dims.len()), 1));
            }
        }
        Ok(Op::reshape_to(&dims))
    }

    pub fn transpose(&mut self) -> Lowered<Value<'a>> {
        let input = self.operand(0)?;
        let rank = self.shape(&input).len();
        let order = match self.node.attribute("perm") {
            Some(order) => axes_of(&order.ints, rank)?,
            None => (0..rank).rev().collect(),
        };
        self.emit(Op::Transpose(order), &[input])
    }

    pub fn concat(&mut self) -> Lowered<Value<'a>> {
        let mut parts = self.present();
        parts.retain(|part| !self.shape(part).contains(&0));
        let Some(first) = parts.first() else { return self.operand(0) };
        let axis = axis_of(self.node.int("axis", 1), self.shape(first).len())?;
        self.emit(Op::Concat { axis }, &parts)
    }

    pub fn split(&mut self) -> Lowered<Vec<Value<'a>>> {
        let (input, axis) = (self.operand(0)?, self.axis(0)?);
        let (size, count) = (self.shape(&input)[axis], self.node.outputs.len() as u64);
        let sizes = match self.integers("split", 1)? {
            Some(sizes) => sizes_of("split", &sizes)?,
            None => {
                let part = size.div_ceil(count.max(1));
                (0..count).map(|index| part.min(size.saturating_sub(index * part))).collect()
            }
        };
        self.split_into(input, axis, sizes)
    }

    pub fn split_into(&mut self, input: Value<'a>, axis: usize, sizes: Vec<u64>) -> Lowered<Vec<Value<'a>>> {
        let filled: Vec<u64> = sizes.iter().copied().filter(|&size| size > 0).collect();
        let op = (!filled.is_empty()).then_some(Op::Split { axis, sizes: filled });
        let mut parts =
            op.map(|op| self.emit_many(op, std::slice::from_ref(&input))).transpose()?.into_iter().flatten();
        let mut dims = self.shape(&input).0;
        dims[axis] = 0;
        let part = |size| (size > 0).then(|| parts.next()).flatten().map_or_else(|| self.empty(&dims, &input), Ok);
        sizes.into_iter().map(part).collect()
    }

    pub fn slice(&mut self) -> Lowered<Value<'a>> {
        let (starts, ends) = (self.required("starts", 1)?, self.required("ends", 2)?);
        let axes = self.listed_axes(3, starts.len())?;
        let steps = self.integers("steps", 4)?.unwrap_or_else(|| vec![1; starts.len()]);
        if [ends.len(), axes.len(), steps.len()] != [starts.len(); 3] {
            return invalid("its starts, ends, axes and steps differ in length");
        }
        let slice = |i: usize| SliceAxis { axis: axes[i], start: starts[i], end: ends[i], step: steps[i] };
        self.emit(Op::Slice((0..axes.len()).map(slice).collect()), &[self.operand(0)?])
    }

    pub fn pad(&mut self) -> Lowered<Value<'a>> {
        let input = self.operand(0)?;
        let rank = self.shape(&input).len();
        let (amounts, axes) = (self.required("pads", 1)?, self.listed_axes(3, rank)?);
        if amounts.len() != 2 * axes.len() {
            return invalid("its 'pads' needs two values per axis");
        }
        let (mut pads, mut crops) = (vec![[0; 2]; rank], Vec::new());
        for (i, &axis) in axes.iter().enumerate() {
            let [before, after] = [amounts[i], amounts[axes.len() + i]];
            pads[axis] = [before.max(0) as u64, after.max(0) as u64];
            if before < 0 || after < 0 {
                let end = if after < 0 { after } else { i64::MAX };
                crops.push(SliceAxis { axis, start: before.min(0).saturating_neg(), end, step: 1 });
            }
        }
        // A quantised fill value is unread, and is nearly always the zero point.
        let fill = self.numbers("value", 2).ok().flatten().unwrap_or_default();
        let zeros = matches!(self.node.text("mode"), "" | "constant") && fill.iter().all(|&value| value == 0.0);
        let padded = self.emit(Op::Pad { pads, zeros }, &[input])?;
        if crops.is_empty() { Ok(padded) } else { self.emit(Op::Slice(crops), &[padded]) }
    }

    pub fn resize(&mut self) -> Lowered<Value<'a>> {
        let input = self.operand(0)?;
        let shape = self.shape(&input);
        let as_sizes = |sizes: &[u64]| (sizes.iter().map(|&size| size as f64).collect(), false);
        let (target, is_scale) = self.or_declared(self.resize_target(&shape), as_sizes)?;
        let mode = match self.node.text("mode") {
            "linear" | "bilinear" => ResizeMode::Linear,
            "cubic" => ResizeMode::Cubic,
            _ => ResizeMode::Nearest,
        };
        let op = |pair: [f64; 2]| {
            let to = if is_scale { ResizeTo::Scale(pair) } else { ResizeTo::Size(pair.map(|size| size as u64)) };
            Op::Resize { mode, to }
        };
        let kept = |axis: usize| target[axis] == if is_scale { 1.0 } else { shape[axis] as f64 };
        match target[..] {
            _ if target.len() != shape.len() => invalid(format!("its target does not suit the input {shape}")),
            [_, _, length] if kept(1) => self.emit_on_map(op([1.0, length])),
            [_, _, height, width] if kept(1) => self.emit(op([height, width]), &[input]),
            [_, height, width, _] if kept(3) => {
                let map = spell::transposed(self, input, &TO_NCHW)?;
                let result = self.emit(op([height, width]), &[map])?;
                spell::transposed(self, result, &TO_NHWC)
            }
            _ => {
                let size = |(&own, &value): (&u64, &f64)| if is_scale { scaled_size(own, value) } else { value as u64 };
                spell::resize_axes(self, input, mode, &Vec::from_iter(shape.iter().zip(&target).map(size)))
            }
        }
    }

    /// A scale or a size for every axis, and whether they are scales.
    fn resize_target(&self, shape: &[u64]) -> Lowered<(Vec<f64>, bool)> {
        let sizes = self.numbers("sizes", 3)?.filter(|sizes| !sizes.is_empty());
        let is_scale = sizes.is_none();
        let mut given = match sizes {
            Some(sizes) => sizes,
            None => self.numbers("scales", if self.operands.len() > 2 { 2 } else { 1 })?.unwrap_or_default(),
        };
        let axes = self.listed_axes(usize::MAX, shape.len())?;
        if axes.len() != given.len() {
            return invalid("it needs one scale or size per axis");
        }
        let ratios = axes.iter().zip(&given).map(|(&axis, size)| size / shape[axis] as f64);
        let common_ratio = match self.node.text("keep_aspect_ratio_policy") {
            "not_larger" if !is_scale => ratios.reduce(f64::min),
            "not_smaller" if !is_scale => ratios.reduce(f64::max),
            _ => None,
        };
        if let Some(ratio) = common_ratio {
            given = axes.iter().map(|&axis| (ratio * shape[axis] as f64).round()).collect();
        }
        let mut target: Vec<f64> = shape.iter().map(|&size| if is_scale { 1.0 } else { size as f64 }).collect();
        axes.into_iter().zip(given).for_each(|(axis, value)| target[axis] = value);
        Ok((target, is_scale))
    }

    pub fn rearrange_blocks(&mut self) -> Lowered<Value<'a>> {
        let block = self.size("blocksize", 0)?;
        let op = if self.op_type == "DepthToSpace" { Op::DepthToSpace { block } } else { Op::SpaceToDepth { block } };
        self.emit(op, &[self.operand(0)?])
    }

    pub fn gather(&mut self) -> Lowered<Value<'a>> {
        self.emit(Op::Gather { axis: self.axis(0)? }, &[self.operand(0)?, self.operand(1)?])
    }

    /// Rows of a table of a few bits, which is stored two to a byte unless its type says so itself.
    pub fn gather_packed(&mut self) -> Lowered<Value<'a>> {
        let table = self.operand(0)?;
        let (mut shape, dtype) = (self.shape(&table), self.packed_type()?);
        let axis = axis_of(self.node.int("quantize_axis", 1), shape.len())?;
        shape.0[axis] *= (self.dtype(&table).bits() / self.node.int("bits", 4).max(1) as f64).ceil() as u64;
        let op = Op::Gather { axis: axis_of(self.node.int("gather_axis", 0), shape.len())? };
        let rows = self.emit(op, &[self.stored(Constant::shaped(shape, dtype)?), self.operand(1)?])?;
        self.emit(Op::Convert(self.dtype(&self.operand(2)?)), &[rows])
    }

    pub fn tile(&mut self) -> Lowered<Value<'a>> {
        let input = self.operand(0)?;
        let shape = self.shape(&input);
        if self.op_type == "Tile" {
            return self.emit(Op::Tile(sizes_of("repeats", &self.required("repeats", 1)?)?), &[input]);
        }
        let target = self.required("shape", 1).and_then(|sizes| sizes_of("shape", &sizes));
        let target = broadcast(&shape, &self.or_declared(target, <[u64]>::to_vec)?)?;
        let aligned = [&vec![1; target.len() - shape.len()][..], &shape].concat();
        let repeats = target.iter().zip(&aligned).map(|(wanted, size)| wanted / size.max(&1)).collect();
        let input = self.view(input, &aligned)?;
        self.emit(Op::Tile(repeats), &[input])
    }
}
