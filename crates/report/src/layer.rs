//! What a node or a command is, as every table of them says it: its kind, window and shapes.

use npusim_ir::{Graph, Node, Op, PoolKind, Shape, Window};
use npusim_timing::{Command, Member, Program};
use serde::Serialize;

/// Shapes that a line has room for.
const INPUTS_SHOWN: usize = 3;

/// Scripts rely on these names. Feature maps are NCHW, and pairs are `[height, width]`.
#[derive(Serialize)]
pub(crate) struct Layer<'a> {
    pub kind: &'static str,
    pub kernel: Option<[u64; 2]>,
    pub stride: Option<[u64; 2]>,
    pub dilation: Option<[u64; 2]>,
    /// Without constants.
    pub input_shapes: Vec<&'a [u64]>,
    pub output_shape: &'a [u64],
}

impl<'a> Layer<'a> {
    pub fn of_node(graph: &'a Graph, node: &Node) -> Self {
        let inputs = node.inputs.iter().map(|&id| graph.tensor(id)).filter(|tensor| !tensor.is_constant());
        let of_window = |pair: fn(&Window) -> [u64; 2]| node.op.window().map(pair);
        Self {
            kind: kind(graph, node),
            kernel: of_window(|window| window.kernel),
            stride: of_window(|window| window.stride),
            dilation: of_window(|window| window.dilation),
            input_shapes: inputs.map(|tensor| &tensor.shape[..]).collect(),
            output_shape: graph.shape(node.outputs[0]),
        }
    }

    /// That of the node which it is named after, with the result of its last.
    pub fn of_command(graph: &'a Graph, program: &Program, command: &Command) -> Self {
        let mut nodes = command.computed_nodes();
        if let Some(first) = nodes.next() {
            let last = graph.node(nodes.next_back().unwrap_or(first));
            return Self { output_shape: graph.shape(last.outputs[0]), ..Self::of_node(graph, graph.node(first)) };
        }
        let added = command.members[command.members.len() - 1];
        let kind = match added {
            Member::Rescale(_) => "rescale",
            Member::Reformat { .. } => "reformat",
            Member::Copy { .. } => "copy",
            Member::Gate(_) | Member::Node(_) | Member::Folded(_) => "elementwise",
        };
        let tensor = command.inputs.iter().chain(&command.outputs).find_map(|&value| program.values[value].tensor);
        let shape = &graph.shape(tensor.unwrap_or(graph.node(added.serves()).outputs[0]))[..];
        Self { kind, kernel: None, stride: None, dilation: None, input_shapes: vec![shape], output_shape: shape }
    }

    /// "depthwise 3x3, stride 2"
    pub fn what(&self) -> String {
        let step = |name: &str, pair: Option<[u64; 2]>| match pair {
            None | Some([1, 1]) => String::new(),
            Some([down, across]) if down == across => format!(", {name} {down}"),
            Some(pair) => format!(", {name} {}", sizes(&pair)),
        };
        let kernel = self.kernel.map(|kernel| format!(" {}", sizes(&kernel))).unwrap_or_default();
        [self.kind, &kernel, &step("stride", self.stride), &step("dilation", self.dilation)].concat()
    }

    /// "1x96x112x112 to 1x96x56x56"
    pub fn shapes(&self) -> String {
        let inputs: Vec<String> = self.input_shapes.iter().map(|shape| sizes(shape)).collect();
        let from = if inputs.is_empty() { "constants".into() } else { crate::text::some_of(&inputs, INPUTS_SHOWN) };
        format!("{from} to {}", sizes(self.output_shape))
    }

    pub fn line(&self) -> String {
        format!("{}: {}", self.what(), self.shapes())
    }
}

/// "3x3"
pub(crate) fn sizes(sizes: &[u64]) -> String {
    Shape(sizes.into()).to_string()
}

fn kind(graph: &Graph, node: &Node) -> &'static str {
    match &node.op {
        Op::Conv(conv) if conv.groups > 1 && conv.groups == graph.shape(node.inputs[0])[1] => "depthwise",
        Op::Conv(conv) if conv.groups > 1 => "grouped conv",
        Op::Conv(conv) if conv.window.area() == 1 => "pointwise",
        Op::Conv(_) => "conv",
        Op::ConvTranspose { .. } => "transposed conv",
        Op::Dense { .. } | Op::Experts { .. } => "dense",
        Op::MatMul => "matmul",
        Op::Pool { kind: PoolKind::Max, .. } => "max pool",
        Op::Pool { kind: PoolKind::Average, .. } => "average pool",
        Op::GlobalPool(_) => "global pool",
        Op::Unary(_) | Op::Binary(_) | Op::Select => "elementwise",
        Op::BatchNorm | Op::Norm { .. } => "norm",
        Op::Softmax { .. } => "softmax",
        Op::Reduce { .. } => "reduce",
        Op::Concat { .. } => "concat",
        Op::Split { .. } | Op::Slice(_) => "slice",
        Op::Pad { .. } => "pad",
        Op::Reshape(_) => "reshape",
        Op::Transpose(_) => "transpose",
        Op::Resize { .. } => "resize",
        Op::DepthToSpace { .. } | Op::SpaceToDepth { .. } => "shuffle",
        Op::Gather { .. } => "gather",
        Op::Tile(_) => "copy",
        Op::Convert(_) => "convert",
        Op::Recurrent { .. } => "recurrent",
        Op::Attention(_) => "attention",
        Op::Route { .. } | Op::Combine => "routing",
        Op::Opaque { .. } => "other",
    }
}
