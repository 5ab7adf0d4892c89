//! Random graphs and profiles, as proptest strategies and as pure functions of a seed.

use fastrand::Rng;
use npusim_hw::{Profile, Value, bundled_names};
use npusim_ir::{
    AxisOrder, Binary, Cell, Conv, DType, Graph, GraphBuilder, NodeSpec, Norm, Op, Padding, PoolKind, Reduce,
    ResizeMode, ResizeTo, Shape, SliceAxis, TensorId, Unary, Window,
};
use proptest::prelude::*;
use proptest::sample::select;

fn pick<T: Clone>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())].clone()
}

/// What a graph is built from. Each node has a seed of its own, so that leaving one out changes the others little.
#[derive(Clone)]
pub struct GraphRecipe {
    shape: [u64; 4],
    is_float: bool,
    node_seeds: Vec<u64>,
    /// A second output, counted back from the first.
    second_output: usize,
}

impl std::fmt::Debug for GraphRecipe {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&npusim_ir::to_toml(&self.build()))
    }
}

/// Graphs of up to `nodes` nodes. They shrink to fewer nodes and smaller maps.
pub fn graphs(nodes: usize) -> impl Strategy<Value = GraphRecipe> {
    let shape = (select(vec![1, 1, 1, 2]), select(vec![1, 3, 8, 40]), 1..200u64, 1..200u64);
    (shape, prop::bool::weighted(0.3), prop::collection::vec(any::<u64>().no_shrink(), 1..=nodes), 0..8usize).prop_map(
        |(shape, is_float, node_seeds, second_output)| GraphRecipe {
            shape: shape.into(),
            is_float,
            node_seeds,
            second_output,
        },
    )
}

/// A graph of up to 30 nodes.
pub fn graph(seed: u64) -> Graph {
    let rng = &mut Rng::with_seed(seed);
    let shape = [pick(rng, &[1, 1, 1, 2]), pick(rng, &[1, 3, 8, 40]), rng.u64(1..200), rng.u64(1..200)];
    let node_seeds = (0..rng.usize(1..30)).map(|_| rng.u64(..)).collect();
    GraphRecipe { shape, is_float: rng.u8(..3) == 0, node_seeds, second_output: rng.usize(..8) }.build()
}

impl GraphRecipe {
    /// A graph with forks, joins, views and every kind of operator.
    pub fn build(&self) -> Graph {
        let mut builder = GraphBuilder::new("random");
        let dtype = if self.is_float { DType::Fp32 } else { DType::Int8 };
        let mut tensors = vec![builder.input("input", self.shape.into(), dtype, AxisOrder::ChannelsFirst).unwrap()];
        for (index, &seed) in self.node_seeds.iter().enumerate() {
            let rng = &mut Rng::with_seed(seed);
            let input = if rng.u8(..4) > 0 { tensors[tensors.len() - 1] } else { pick(rng, &tensors) };
            let (op, inputs) = node(rng, &mut builder, &tensors, input);
            // An operator that does not suit its input's shape is simply left out.
            tensors.extend(builder.add_many(NodeSpec::new(format!("n{index}"), op, &inputs)).unwrap_or_default());
        }
        let last = tensors.len() - 1;
        let mut outputs = vec![tensors[last], tensors[last.saturating_sub(self.second_output)]];
        outputs.dedup();
        builder.finish(&outputs).unwrap()
    }
}

fn node(rng: &mut Rng, builder: &mut GraphBuilder, tensors: &[TensorId], input: TensorId) -> (Op, Vec<TensorId>) {
    let shape = builder.shape(input).clone();
    let alike: Vec<TensorId> = tensors.iter().copied().filter(|&other| *builder.shape(other) == shape).collect();
    let (twin, axis) = (pick(rng, &alike), rng.usize(..shape.len().max(1)));
    let mut constant = |shape: &[u64]| builder.constant("constant", shape.into(), DType::Fp32).unwrap();
    let binary = Op::Binary(pick(rng, &[Binary::Add, Binary::Add, Binary::Mul, Binary::Div]));
    match rng.u8(..16) {
        0..=2 => (binary, vec![input, twin]),
        3 => (binary, vec![input, if rng.bool() { constant(&[1]) } else { pick(rng, tensors) }]),
        4 => (Op::Concat { axis }, vec![input, twin, input]),
        5 if rng.bool() => (Op::MatMul, vec![input, constant(&[shape.last().copied().unwrap_or(1), 24])]),
        5 | 6 => {
            // Attention's scores, or the product with them.
            let mut order: Vec<usize> = (0..shape.len()).collect();
            order[shape.len().saturating_sub(2)..].reverse();
            let turned = builder.add_many(NodeSpec::new(format!("t{}", tensors.len()), Op::Transpose(order), &[twin]));
            (Op::MatMul, vec![input, turned.map_or(twin, |outputs| outputs[0])])
        }
        _ => (unary_op(rng, &shape, axis), vec![input]),
    }
}

fn unary_op(rng: &mut Rng, shape: &Shape, axis: usize) -> Op {
    let channels = shape.get(1).copied().unwrap_or(1);
    let kernel = pick(rng, &[[1, 1], [1, 1], [2, 2], [3, 3], [3, 3], [5, 5], [1, 7]]);
    let mut window = Window::new(kernel, [pick(rng, &[1, 1, 2, 3]); 2], pick(rng, &[Padding::Same, Padding::NONE]));
    window.dilation = [pick(rng, &[1, 1, 1, 2]); 2];
    let conv = Conv { out_channels: rng.u64(1..100), window, groups: 1, bias: rng.bool() };
    let groups = pick(rng, &[2, channels]);
    match rng.u8(..35) {
        0..=7 => Op::Conv(conv),
        8 | 9 => Op::Conv(Conv { out_channels: channels, groups, ..conv }),
        10..=14 => Op::Unary(pick(rng, &[Unary::Relu, Unary::Relu6, Unary::Silu, Unary::Sigmoid, Unary::Gelu])),
        15 | 16 => Op::Pool { kind: pick(rng, &[PoolKind::Max, PoolKind::Average]), window, ceil: rng.bool() },
        17 => Op::BatchNorm,
        18 => Op::GlobalPool(PoolKind::Average),
        19 => Op::Dense { out_features: conv.out_channels, bias: true },
        20 => Op::Reshape(pick(rng, &[vec![0, -1], vec![0, 0, -1], vec![0, 0, -1, 1]])),
        21 => Op::Transpose((0..shape.len()).rev().collect()),
        22 => Op::Split { axis, sizes: vec![1, 1] },
        23 => {
            let first_axis = pick(rng, &[1, 2, 2]);
            Op::Pad {
                pads: (0..shape.len()).map(|axis| [u64::from(axis >= first_axis); 2]).collect(),
                zeros: rng.bool(),
            }
        }
        24 => Op::Resize {
            mode: pick(rng, &[ResizeMode::Nearest, ResizeMode::Linear]),
            to: ResizeTo::Scale([pick(rng, &[0.5, 1.5, 2.0]); 2]),
        },
        25 => Op::ConvTranspose { conv, output_pad: [0, 0] },
        26 => Op::Slice(vec![SliceAxis { axis, start: 1, end: i64::MAX, step: 1 }]),
        27 => pick(rng, &[Op::Softmax { axis }, Op::Norm { kind: Norm::Layer, parameters: 8 }]),
        28 => Op::Reduce { kind: pick(rng, &[Reduce::Sum, Reduce::ArgMax]), axes: vec![axis], keep_dims: rng.bool() },
        29 => Op::Convert(pick(rng, &[DType::Int8, DType::Fp32])),
        30 => Op::Recurrent { cell: Cell::Lstm, hidden: 16, sequences: rng.bool(), bidirectional: rng.bool() },
        31 | 32 => Op::Norm { kind: pick(rng, &[Norm::Instance, Norm::Group, Norm::LocalResponse]), parameters: 2 },
        33 => pick(rng, &[Op::DepthToSpace { block: 2 }, Op::SpaceToDepth { block: 2 }]),
        _ => Op::Opaque {
            op: "Custom".into(),
            shapes: vec![shape.clone()],
            steps: rng.bool().then(|| shape.elements() * 3),
        },
    }
}

/// A bundled profile with its SRAM, and a few other values, scaled at random.
pub fn profile(seed: u64) -> Profile {
    let rng = &mut Rng::with_seed(seed);
    let base = Profile::load(pick(rng, &bundled_names().collect::<Vec<_>>())).unwrap();
    let values = base.values();
    let mut keys: Vec<String> = (0..rng.usize(..6)).map(|_| pick(rng, &values).0).collect();
    keys.extend(["memory.sram.kib", "array.rows", "array.cols"].into_iter().filter(|_| rng.bool()).map(String::from));
    keys.into_iter().fold(base.clone(), |profile, key| {
        let factor = pick(rng, &[0.01, 0.1, 0.3, 0.5, 2.0, 3.0]);
        let changed = base.value(&key).map(|value| scaled(value, factor));
        // A change that makes the profile invalid is left out.
        changed.and_then(|value| profile.with(&[(key, value)]).ok()).unwrap_or(profile)
    })
}

/// A value with each number in it scaled, whole numbers staying whole, and each flag flipped.
pub fn scaled(value: &Value, factor: f64) -> Value {
    match value {
        Value::Bool(flag) => (!flag).into(),
        Value::Array(items) => items.iter().map(|item| scaled(item, factor)).collect(),
        Value::Number(number) => match number.as_u64() {
            Some(whole) => ((whole as f64 * factor).ceil() as u64).into(),
            None => number.as_f64().map(|float| float * factor).into(),
        },
        other => other.clone(),
    }
}
