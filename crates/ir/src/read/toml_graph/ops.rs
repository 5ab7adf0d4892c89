//! How each operator is spelled in a graph file, and how its keys are read.

use std::sync::LazyLock;

use foldhash::HashMap;
use serde::Deserialize;
use strum::IntoEnumIterator;

use super::fields::{Fields, plain};
use super::sizes::{SHAPE, Size, Symbols};
use crate::names::nearest;
use crate::read::{ReadError, ReadResult};
use crate::{
    Attention, Binary, Cell, Conv, DType, Norm, Op, Padding, PoolKind, Reduce, ResizeMode, ResizeTo, Shape, SliceAxis,
    Unary, Window,
};

const COUNT: &str = "a whole number";
const COUNTS: &str = "a list of whole numbers";

pub fn op_name(op: &Op) -> String {
    let fixed = match op {
        Op::Pool { kind, .. } => return format!("{kind}_pool"),
        Op::GlobalPool(kind) => return format!("global_{kind}_pool"),
        Op::Norm { kind, .. } => return format!("{kind}_norm"),
        Op::Reduce { kind, .. } => return format!("reduce_{kind}"),
        Op::Unary(function) => function.into(),
        Op::Binary(function) => function.into(),
        Op::Recurrent { cell, .. } => cell.into(),
        Op::Conv(_) => "conv",
        Op::ConvTranspose { .. } => "conv_transpose",
        Op::Dense { .. } => "dense",
        Op::MatMul => "matmul",
        Op::Select => "select",
        Op::BatchNorm => "batch_norm",
        Op::Softmax { .. } => "softmax",
        Op::Concat { .. } => "concat",
        Op::Split { .. } => "split",
        Op::Slice(_) => "slice",
        Op::Pad { .. } => "pad",
        Op::Reshape(_) => "reshape",
        Op::Transpose(_) => "transpose",
        Op::Resize { .. } => "resize",
        Op::DepthToSpace { .. } => "depth_to_space",
        Op::SpaceToDepth { .. } => "space_to_depth",
        Op::Gather { .. } => "gather",
        Op::Tile(_) => "tile",
        Op::Convert(_) => "convert",
        Op::Attention(_) => "attention",
        Op::Route { .. } => "route",
        Op::Experts { .. } => "experts",
        Op::Combine => "combine",
        Op::Opaque { .. } => "opaque",
    };
    fixed.into()
}

/// An operator as a file names it, before its keys are read.
pub struct Blank {
    pub name: String,
    op: Op,
}

fn blanks() -> Vec<Blank> {
    let window = Window::POINT;
    let conv = Conv { out_channels: 1, window, groups: 1, bias: true };
    let mut ops = vec![
        Op::Conv(conv),
        Op::ConvTranspose { conv, output_pad: [0, 0] },
        Op::Dense { out_features: 1, bias: true },
        Op::MatMul,
        Op::Select,
        Op::BatchNorm,
        Op::Softmax { axis: 0 },
        Op::Concat { axis: 0 },
        Op::Split { axis: 0, sizes: Vec::new() },
        Op::Slice(Vec::new()),
        Op::Pad { pads: Vec::new(), zeros: true },
        Op::Reshape(Vec::new()),
        Op::Transpose(Vec::new()),
        Op::Resize { mode: ResizeMode::Nearest, to: ResizeTo::Size([1, 1]) },
        Op::DepthToSpace { block: 1 },
        Op::SpaceToDepth { block: 1 },
        Op::Gather { axis: 0 },
        Op::Tile(Vec::new()),
        Op::Convert(DType::Fp32),
        Op::Attention(Attention { heads: 1, kv_heads: 1, window: None }),
        Op::Route { chosen: 1 },
        Op::Experts { experts: 1, out_features: 1 },
        Op::Combine,
        Op::Opaque { op: String::new(), shapes: Vec::new(), steps: None },
    ];
    ops.extend(PoolKind::iter().flat_map(|kind| [Op::Pool { kind, window, ceil: false }, Op::GlobalPool(kind)]));
    ops.extend(Unary::iter().map(Op::Unary).chain(Binary::iter().map(Op::Binary)));
    ops.extend(Norm::iter().map(|kind| Op::Norm { kind, parameters: 0 }));
    ops.extend(Reduce::iter().map(|kind| Op::Reduce { kind, axes: Vec::new(), keep_dims: true }));
    ops.extend(Cell::iter().map(|cell| Op::Recurrent { cell, hidden: 1, sequences: true, bidirectional: false }));
    let shorthands = [("depthwise", Op::Conv(conv)), ("flatten", Op::Reshape(vec![0, -1]))];
    let named = ops.into_iter().map(|op| Blank { name: op_name(&op), op });
    named.chain(shorthands.map(|(name, op)| Blank { name: name.into(), op })).collect()
}

static BLANKS: LazyLock<Vec<Blank>> = LazyLock::new(blanks);
static SPELLINGS: LazyLock<HashMap<String, &Blank>> = LazyLock::new(|| {
    // ONNX's names are taken too, where they are not another operator's own.
    let onnx = BLANKS.iter().rev().map(|blank| (plain(blank.op.name()), blank));
    onnx.chain(BLANKS.iter().map(|blank| (plain(&blank.name), blank))).filter(|(name, _)| !name.is_empty()).collect()
});

impl Blank {
    pub fn named(fields: &mut Fields<'_>) -> ReadResult<&'static Self> {
        let word: String = fields.require("op", "an operator's name in quotes")?;
        SPELLINGS.get(&plain(&word)).copied().ok_or_else(|| {
            let hint = nearest(&word.to_lowercase(), BLANKS.iter().map(|blank| blank.name.as_str()));
            let error = ReadError::new(format!("unknown operator '{word}'"));
            fields.locate_key("op", error.remedy(format!("the nearest is '{}'", hint.unwrap_or_default())))
        })
    }

    /// The operator with its keys read. `input` is the shape of the first operand, from which defaults come.
    pub fn fill(&self, fields: &mut Fields<'_>, input: &Shape, symbols: &Symbols) -> ReadResult<Op> {
        let mut op = self.op.clone();
        let rank = input.len();
        let channels = input.get(1).copied().unwrap_or(1);
        match &mut op {
            Op::Conv(conv) => *conv = read_conv(fields, (self.name == "depthwise").then_some(channels))?,
            Op::ConvTranspose { conv, output_pad } => {
                *conv = read_conv(fields, None)?;
                *output_pad = fields.pair("output_padding")?.unwrap_or([0, 0]);
            }
            Op::Dense { out_features, bias } => {
                (*out_features, *bias) = (fields.require("features", COUNT)?, fields.flag("bias", true)?);
            }
            Op::Pool { window, ceil, .. } => {
                let kernel = fields.pair("kernel")?.ok_or_else(|| fields.missing("kernel"))?;
                (*window, *ceil) = (read_window(fields, kernel, kernel, Padding::NONE)?, fields.flag("ceil", false)?);
            }
            Op::Norm { kind, parameters } => {
                let features = input.last().copied().unwrap_or(1);
                *parameters = fields.get("parameters", COUNT)?.unwrap_or(match kind {
                    Norm::Layer => 2 * features,
                    Norm::Rms => features,
                    Norm::Instance | Norm::Group => 2 * channels,
                    Norm::L2 | Norm::LocalResponse => 0,
                });
            }
            Op::Softmax { axis } => *axis = read_axis(fields, rank, if rank == 4 { 1 } else { -1 })?,
            Op::Concat { axis } => *axis = read_axis(fields, rank, 1)?,
            Op::Gather { axis } => *axis = read_axis(fields, rank, 0)?,
            Op::Split { axis, sizes } => {
                (*axis, *sizes) = (read_axis(fields, rank, 1)?, fields.require("sizes", COUNTS)?)
            }
            Op::Reduce { axes, keep_dims, .. } => {
                (*axes, *keep_dims) = (read_axes(fields, rank)?, fields.flag("keep_dims", true)?);
            }
            Op::Slice(axes) => *axes = read_slice(fields, rank)?,
            Op::Pad { pads, zeros } => {
                *pads = fields.require("pads", "[before, after] for every axis")?;
                *zeros = fields.flag("zeros", true)?;
            }
            Op::Reshape(target) if target.is_empty() => {
                let sizes: Vec<Size> = fields.require("shape", SHAPE)?;
                *target = symbols.resolve(&sizes).map_err(|error| fields.locate_key("shape", error))?;
            }
            Op::Transpose(order) => *order = fields.require("order", COUNTS)?,
            Op::Resize { mode, to } => (*mode, *to) = (fields.choice("mode")?.unwrap_or(*mode), read_resize(fields)?),
            Op::DepthToSpace { block } | Op::SpaceToDepth { block } => *block = fields.require("block", COUNT)?,
            Op::Tile(repeats) => *repeats = fields.require("repeats", COUNTS)?,
            Op::Convert(dtype) => *dtype = fields.dtype("to")?.ok_or_else(|| fields.missing("to"))?,
            Op::Recurrent { hidden, sequences, bidirectional, .. } => {
                *hidden = fields.require("hidden", COUNT)?;
                (*sequences, *bidirectional) = (fields.flag("sequences", true)?, fields.flag("bidirectional", false)?);
            }
            Op::Attention(Attention { heads, kv_heads, window }) => {
                *heads = fields.require("heads", COUNT)?;
                (*kv_heads, *window) = (fields.get("kv_heads", COUNT)?.unwrap_or(*heads), fields.get("window", COUNT)?);
            }
            Op::Route { chosen } => *chosen = fields.require("chosen", COUNT)?,
            Op::Experts { experts, out_features } => {
                (*experts, *out_features) = (fields.require("experts", COUNT)?, fields.require("features", COUNT)?);
            }
            Op::Opaque { op, shapes, steps } => {
                *steps = fields.get("steps", "a whole number")?;
                *op = fields.require("kind", "the operator's name in quotes")?;
                let sizes: Vec<Vec<Size>> = fields.require("shapes", "a list with each output's shape")?;
                let resolved = sizes.iter().map(|sizes| symbols.fixed_shape(sizes)).collect::<ReadResult<_>>();
                *shapes = resolved.map_err(|error| fields.locate_key("shapes", error))?;
            }
            Op::Reshape(_)
            | Op::MatMul
            | Op::GlobalPool(_)
            | Op::Unary(_)
            | Op::Binary(_)
            | Op::Select
            | Op::Combine
            | Op::BatchNorm => {}
        }
        Ok(op)
    }
}

/// `depthwise` holds the input's channels, for a convolution with a group for each.
fn read_conv(fields: &mut Fields<'_>, depthwise: Option<u64>) -> ReadResult<Conv> {
    let out_channels = fields.get("channels", COUNT)?.or(depthwise).ok_or_else(|| fields.missing("channels"))?;
    let groups = match depthwise {
        Some(channels) => channels,
        None => fields.get("groups", COUNT)?.unwrap_or(1),
    };
    let kernel = fields.pair("kernel")?.unwrap_or([1, 1]);
    let window = read_window(fields, kernel, [1, 1], Padding::Same)?;
    Ok(Conv { out_channels, window, groups, bias: fields.flag("bias", true)? })
}

fn read_window(fields: &mut Fields<'_>, kernel: [u64; 2], stride: [u64; 2], padding: Padding) -> ReadResult<Window> {
    #[derive(Deserialize)]
    #[serde(untagged)]
    enum Written {
        Word(String),
        All(u64),
        Pair([u64; 2]),
        Sides([u64; 4]),
    }
    const EXPECTED: &str = r#""same", "valid", a number, [height, width] or [top, left, bottom, right]"#;
    let padding = match fields.get("padding", EXPECTED)? {
        None => padding,
        Some(Written::Word(word)) if plain(&word) == "same" => Padding::Same,
        Some(Written::Word(word)) if plain(&word) == "valid" => Padding::NONE,
        Some(Written::Word(_)) => return Err(fields.wrong("padding", EXPECTED)),
        Some(Written::All(all)) => Padding::Explicit([[all; 2]; 2]),
        Some(Written::Pair(pair)) => Padding::Explicit(pair.map(|both| [both; 2])),
        Some(Written::Sides([top, left, bottom, right])) => Padding::Explicit([[top, bottom], [left, right]]),
    };
    let (stride, dilation) = (fields.pair("stride")?.unwrap_or(stride), fields.pair("dilation")?.unwrap_or([1, 1]));
    Ok(Window { kernel, stride, dilation, padding })
}

/// Shape inference refuses an axis that is too large.
fn from_outside(axis: i64, rank: usize) -> Option<usize> {
    usize::try_from(if axis < 0 { axis + rank as i64 } else { axis }).ok()
}

fn read_axis(fields: &mut Fields<'_>, rank: usize, default: i64) -> ReadResult<usize> {
    let axis = fields.get("axis", COUNT)?.unwrap_or(default);
    from_outside(axis, rank).ok_or_else(|| fields.wrong("axis", &format!("one of the input's {rank} axes")))
}

fn read_axes(fields: &mut Fields<'_>, rank: usize) -> ReadResult<Vec<usize>> {
    let axes: Vec<i64> = fields.list("axes", COUNTS)?.ok_or_else(|| fields.missing("axes"))?;
    let axes: Option<_> = axes.into_iter().map(|axis| from_outside(axis, rank)).collect();
    axes.ok_or_else(|| fields.wrong("axes", &format!("among the input's {rank} axes")))
}

fn read_slice(fields: &mut Fields<'_>, rank: usize) -> ReadResult<Vec<SliceAxis>> {
    let axes = read_axes(fields, rank)?;
    let mut per_axis = |key, default: i64| match fields.list(key, COUNTS)? {
        Some(values) if values.len() != axes.len() => Err(fields.wrong(key, "as long as 'axes'")),
        values => Ok(values.unwrap_or_else(|| vec![default; axes.len()])),
    };
    let (starts, ends, steps) = (per_axis("starts", 0)?, per_axis("ends", i64::MAX)?, per_axis("steps", 1)?);
    Ok((0..axes.len()).map(|i| SliceAxis { axis: axes[i], start: starts[i], end: ends[i], step: steps[i] }).collect())
}

fn read_resize(fields: &mut Fields<'_>) -> ReadResult<ResizeTo> {
    match (fields.pair("scale")?, fields.pair("size")?) {
        (Some(scale), None) => Ok(ResizeTo::Scale(scale)),
        (None, Some(size)) => Ok(ResizeTo::Size(size)),
        (None, None) => Err(fields.missing("scale")),
        (Some(_), Some(_)) => Err(fields.wrong("size", "left out where 'scale' is given")),
    }
}
