//! Writes a graph as a graph file: a line per node, without the keys that hold their defaults.

use std::collections::HashSet;
use std::fmt::{Debug, Display};

use super::VERSION;
use super::ops::op_name;
use crate::{AxisOrder, Conv, DType, Graph, Node, Op, Origin, Padding, ResizeTo, Role, Tensor, TensorId, Window};

/// The text that reads back as `graph`. Tensors that share a name get a suffix.
pub fn to_toml(graph: &Graph) -> String {
    let names = unique_names(graph);
    let declare = |(tensor, name): (&Tensor, &String)| declaration(tensor, name);
    let inputs = graph.inputs().iter().map(|&id| declare((graph.tensor(id), &names[id.index()])));
    let constants = graph.tensors().iter().zip(&names).filter(|(tensor, _)| tensor.is_constant()).map(declare);
    let previous = [graph.inputs().first()].into_iter().chain(graph.nodes().iter().map(|node| node.outputs.first()));
    let nodes = graph.nodes().iter().zip(previous).map(|(node, previous)| node_line(graph, &names, node, previous));
    let outputs = list(graph.outputs().iter().map(|id| &names[id.index()]));
    let (inputs, constants, nodes) =
        (section("inputs", inputs), section("constants", constants), section("nodes", nodes));
    format!("format = {VERSION}\nname = {}\n{inputs}outputs = {outputs}\n{constants}{nodes}", quoted(graph.name()))
}

/// Each tensor's name, in quotes.
fn unique_names(graph: &Graph) -> Vec<String> {
    let mut taken = HashSet::from([String::new()]);
    let unique = |(index, tensor): (usize, &Tensor)| {
        let mut name = tensor.name.clone();
        while !taken.insert(name.clone()) {
            name = format!("{name}#{index}");
        }
        quoted(&name)
    };
    graph.tensors().iter().enumerate().map(unique).collect()
}

/// JSON's escapes are TOML's too, and keep a name on one line. TOML also wants DEL escaped.
fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string().replace('\u{7f}', "\\u007f")
}

fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    format!("[{}]", items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", "))
}

fn one_or_list(mut items: Vec<String>) -> String {
    if items.len() == 1 { items.remove(0) } else { list(items) }
}

fn section(key: &str, lines: impl Iterator<Item = Line>) -> String {
    let lines: String = lines.map(|line| format!("  {{ {} }},\n", line.0.join(", "))).collect();
    if lines.is_empty() { lines } else { format!("{key} = [\n{lines}]\n") }
}

/// The keys of one inline table.
#[derive(Default)]
struct Line(Vec<String>);

impl Line {
    fn raw(&mut self, key: &str, text: impl Display) -> &mut Self {
        self.0.push(format!("{key} = {text}"));
        self
    }

    fn word(&mut self, key: &str, word: impl Display) -> &mut Self {
        self.raw(key, quoted(&word.to_string()))
    }

    /// Numbers, booleans and lists of them, whose debug form is TOML.
    fn value(&mut self, key: &str, value: impl Debug) -> &mut Self {
        self.raw(key, format_args!("{value:?}"))
    }

    fn unless<T: Debug + PartialEq>(&mut self, key: &str, value: T, default: T) -> &mut Self {
        if value == default { self } else { self.value(key, value) }
    }

    fn pair<T: Debug + PartialEq>(&mut self, key: &str, pair: [T; 2], default: Option<[T; 2]>) -> &mut Self {
        match &pair {
            _ if Some(&pair) == default.as_ref() => self,
            [height, width] if height == width => self.value(key, height),
            _ => self.value(key, &pair),
        }
    }

    fn conv(&mut self, conv: &Conv, depthwise: bool) -> &mut Self {
        if !depthwise {
            self.value("channels", conv.out_channels).unless("groups", conv.groups, 1);
        }
        self.window(&conv.window, [1, 1], Padding::Same).unless("bias", conv.bias, true)
    }

    fn window(&mut self, window: &Window, stride: [u64; 2], padding: Padding) -> &mut Self {
        self.pair("kernel", window.kernel, None).pair("stride", window.stride, Some(stride));
        self.pair("dilation", window.dilation, Some([1, 1]));
        match window.padding {
            default if default == padding => self,
            Padding::Same => self.word("padding", "same"),
            Padding::Explicit([[top, bottom], [left, right]]) if [top, left] == [bottom, right] => {
                self.pair("padding", [top, left], None)
            }
            Padding::Explicit([[top, bottom], [left, right]]) => self.value("padding", [top, left, bottom, right]),
        }
    }

    fn operator(&mut self, op: &Op, input: &[u64]) -> &mut Self {
        let depthwise =
            matches!(op, Op::Conv(conv) if conv.groups > 1 && [conv.groups, conv.out_channels] == [input[1]; 2]);
        self.word("op", if depthwise { "depthwise".into() } else { op_name(op) });
        match op {
            Op::Conv(conv) => self.conv(conv, depthwise),
            Op::ConvTranspose { conv, output_pad } => {
                self.conv(conv, false).pair("output_padding", *output_pad, Some([0, 0]))
            }
            Op::Dense { out_features, bias } => self
                .value("features", out_features)
                .unless("bias", *bias, true)
                .unless("flatten", false, input.len() == 4),
            Op::Pool { window, ceil, .. } => {
                self.window(window, window.kernel, Padding::NONE).unless("ceil", *ceil, false)
            }
            Op::Norm { parameters, .. } => self.value("parameters", parameters),
            Op::Softmax { axis } | Op::Concat { axis } | Op::Gather { axis } => self.value("axis", axis),
            Op::Reduce { axes, keep_dims, .. } => self.value("axes", axes).unless("keep_dims", *keep_dims, true),
            Op::Split { axis, sizes } => self.value("axis", axis).value("sizes", sizes),
            Op::Slice(axes) => {
                self.raw("axes", list(axes.iter().map(|slice| slice.axis)));
                self.unless("starts", axes.iter().map(|slice| slice.start).collect(), vec![0; axes.len()]);
                self.unless("ends", axes.iter().map(|slice| slice.end).collect(), vec![i64::MAX; axes.len()]);
                self.unless("steps", axes.iter().map(|slice| slice.step).collect(), vec![1; axes.len()])
            }
            Op::Pad { pads, zeros } => self.value("pads", pads).unless("zeros", *zeros, true),
            Op::Reshape(target) => self.value("shape", target),
            Op::Transpose(order) => self.value("order", order),
            Op::Resize { mode, to: ResizeTo::Scale(scale) } => self.word("mode", mode).pair("scale", *scale, None),
            Op::Resize { mode, to: ResizeTo::Size(size) } => self.word("mode", mode).pair("size", *size, None),
            Op::DepthToSpace { block } | Op::SpaceToDepth { block } => self.value("block", block),
            Op::Tile(repeats) => self.value("repeats", repeats),
            Op::Convert(dtype) => self.word("to", dtype),
            Op::Recurrent { hidden, sequences, bidirectional, .. } => self
                .value("hidden", hidden)
                .unless("sequences", *sequences, true)
                .unless("bidirectional", *bidirectional, false),
            Op::Attention(attention) => {
                self.value("heads", attention.heads).unless("kv_heads", attention.kv_heads, attention.heads);
                attention.window.iter().fold(self, |line, window| line.value("window", window))
            }
            Op::Route { chosen } => self.value("chosen", chosen),
            Op::Experts { experts, out_features } => self.value("experts", experts).value("features", out_features),
            Op::Opaque { op, shapes, steps } => {
                steps.iter().for_each(|steps| _ = self.raw("steps", steps.to_string()));
                self.word("kind", op).raw("shapes", list(shapes.iter().map(|shape| list(&shape.0))))
            }
            Op::MatMul
            | Op::GlobalPool(_)
            | Op::Unary(_)
            | Op::Binary(_)
            | Op::Select
            | Op::BatchNorm
            | Op::Combine => self,
        }
    }
}

fn declaration(tensor: &Tensor, name: &str) -> Line {
    let mut line = Line::default();
    line.raw("name", name).value("shape", tensor.file_shape().0);
    if tensor.dtype != DType::Fp32 {
        line.word("dtype", tensor.dtype);
    }
    if tensor.role == Role::Input(AxisOrder::ChannelsLast) {
        line.word("layout", "nhwc");
    }
    line
}

fn node_line(graph: &Graph, names: &[String], node: &Node, previous: Option<&TensorId>) -> Line {
    let named = |ids: &[TensorId]| one_or_list(ids.iter().map(|id| names[id.index()].clone()).collect());
    let mut line = Line::default();
    line.operator(&node.op, node.inputs.first().map_or(&[], |&id| graph.shape(id))).word("name", &node.name);
    if !matches!(&node.inputs[..], [only] if Some(only) == previous) {
        line.raw("in", named(&node.inputs));
    }
    if named(&node.outputs) != quoted(&node.name) {
        line.raw("out", named(&node.outputs));
    }
    let (inherited, dtypes) =
        (graph.inherited_dtype(&node.op, &node.inputs), node.outputs.iter().map(|&id| graph.tensor(id).dtype));
    if dtypes.clone().any(|dtype| dtype != inherited) {
        line.raw("dtype", one_or_list(dtypes.map(|dtype| quoted(&dtype.to_string())).collect()));
    }
    if let Some(dtype) = node.weight_dtype {
        line.word("weight_dtype", dtype);
    }
    if node.sample.sparsity_pct > 0 {
        line.raw("sparsity_pct", node.sample.sparsity_pct.to_string());
    }
    if node.sample.is_shared {
        line.raw("shared_weights", "true");
    }
    if let Some(bits) = node.sample.bits {
        line.raw("weight_entropy_bits", format!("{bits:?}"));
    }
    let is_own = |origin: &Origin| {
        origin.name == node.name
            && origin.op == node.op.name()
            && quoted(&origin.output) == names[node.outputs[0].index()]
    };
    let triples =
        |origins: &[Origin]| list(origins.iter().map(|o| list([&o.name, &o.op, &o.output].map(|text| quoted(text)))));
    match &node.origins[..] {
        [own] if is_own(own) => {}
        [own, absorbed @ ..] if is_own(own) => _ = line.raw("absorbs", triples(absorbed)),
        origins => _ = line.raw("origins", triples(origins)),
    }
    line
}
