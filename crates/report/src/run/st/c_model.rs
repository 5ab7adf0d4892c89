//! A program as the C model that ST's tool would generate: named arrays, and layers over them.

use npusim_hw::Kernel;
use npusim_ir::{DType, Graph, Node, NodeId, Op, Shape, TensorId};
use npusim_timing::{Command, Data, Value};

use super::count::{LayerCount, Stored, layer_counts};
use crate::Run;

pub(super) struct CModel {
    /// Activations, then weights, then scratch space.
    pub arrays: Vec<Array>,
    /// One for each command.
    pub layers: Vec<Layer>,
    pub counts: Vec<LayerCount>,
}

pub(super) struct Array {
    pub name: String,
    pub items: u64,
    pub dtype: DType,
    pub is_stored: bool,
    /// Its memory in the profile.
    pub pool: String,
    /// In ST's notation; empty for scratch space.
    pub shape: String,
    pub comment: &'static str,
}

pub(super) struct Layer {
    pub name: String,
    /// Its last node.
    pub node: NodeId,
    pub kind: &'static str,
    /// `I`, `S`, `W` or `O`, each with its place in `arrays`.
    pub tensors: Vec<(char, usize)>,
}

impl CModel {
    pub fn of(run: &Run) -> Self {
        let commands = run.outcome.program.commands.iter().zip(&run.outcome.commands);
        let layers = commands.map(|(command, outcome)| Layer {
            name: outcome.name.clone(),
            node: command.members[command.members.len() - 1].serves(),
            kind: kind_of(command),
            tensors: Vec::new(),
        });
        let mut model =
            Self { arrays: Vec::new(), layers: layers.collect(), counts: layer_counts(run.graph, run.outcome) };
        model.add_activations(run);
        model.add_weights(run);
        model.add_scratch(run);
        for layer in &mut model.layers {
            layer.tensors.sort_by_key(|&(role, _)| "ISWO".find(role));
        }
        model
    }

    fn add(&mut self, layer: usize, role: char, array: Array) {
        self.layers[layer].tensors.push((role, self.arrays.len()));
        self.arrays.push(array);
    }

    fn add_activations(&mut self, run: &Run) {
        let (graph, program) = (run.graph, &run.outcome.program);
        let mut roots: Vec<usize> = (0..graph.tensors().len()).collect();
        for node in program.free_nodes.iter().map(|&(id, _)| graph.node(id)) {
            roots[node.outputs[0].index()] = roots[node.inputs[0].index()];
        }
        let hierarchy = &run.profile.chip().hierarchy;
        let mut pools = vec![hierarchy.activation_store(); roots.len()];
        for buffer in &program.buffers {
            if let Data::Value(value) = buffer.data
                && let Some(tensor) = program.values[value].tensor.filter(|_| !hierarchy[buffer.memory].is_cache)
            {
                pools[tensor.index()] = pools[tensor.index()].min(buffer.memory);
            }
        }
        let array = |name: String, id: TensorId, converted: DType, comment| Array {
            name,
            items: graph.shape(id).elements(),
            dtype: if is_converted(run) { converted } else { graph.tensor(id).dtype },
            is_stored: false,
            pool: hierarchy[pools[id.index()]].name.clone(),
            shape: activation_shape(graph.shape(id)),
            comment,
        };
        let mut places = vec![None; roots.len()];
        for &id in graph.inputs() {
            places[id.index()] = Some(self.arrays.len());
            self.arrays.push(array(format!("{}_output", graph.tensor(id).name), id, program.dtype, "/input"));
        }
        for (layer, command) in program.commands.iter().enumerate() {
            let nodes = || command.members.iter().filter_map(|member| member.node()).map(|id| graph.node(id));
            let read = nodes().flat_map(|node| &node.inputs).filter_map(|id| places[roots[id.index()]]);
            self.layers[layer].tensors.extend(read.map(|place| ('I', place)));
            for (position, &id) in nodes().next_back().into_iter().flat_map(|node| &node.outputs).enumerate() {
                let number = if position == 0 { String::new() } else { position.to_string() };
                places[id.index()] = Some(self.arrays.len());
                let name = format!("{}_output{number}", self.layers[layer].name);
                self.add(layer, 'O', array(name, id, command.works[0].dtype, ""));
            }
        }
        for place in graph.outputs().iter().filter_map(|id| places[roots[id.index()]]) {
            self.arrays[place].comment = "/output";
        }
    }

    fn add_weights(&mut self, run: &Run) {
        let program = &run.outcome.program;
        let pool = &run.profile.chip().hierarchy[program.weight_store].name;
        for (layer, command) in program.commands.iter().enumerate() {
            let head = run.graph.node(command.computed_nodes().next().unwrap_or(command.members[0].serves()));
            for stored in self.counts[layer].arrays.clone() {
                let name = format!("{}_{}", self.layers[layer].name, stored.role);
                let (Stored { items, dtype, .. }, shape) = (stored, stored_shape(run.graph, head, stored));
                self.add(
                    layer,
                    'W',
                    Array { name, items, dtype, is_stored: true, pool: pool.clone(), shape, comment: "" },
                );
            }
        }
    }

    fn add_scratch(&mut self, run: &Run) {
        let program = &run.outcome.program;
        for buffer in &program.buffers {
            let Data::Value(value) = buffer.data else { continue };
            let Value { tensor: None, dtype, bytes, .. } = program.values[value] else { continue };
            let (layer, shape) = (buffer.commands.start, String::new());
            let pool = run.profile.chip().hierarchy[buffer.memory].name.clone();
            let (name, items) = (format!("{}_scratch0", self.layers[layer].name), bytes * 8 / dtype.bits() as u64);
            self.add(layer, 'S', Array { name, items, dtype, is_stored: false, pool, shape, comment: "" });
        }
    }
}

fn is_converted(run: &Run) -> bool {
    run.settings.dtype.is_some() || run.outcome.program.converted_from.is_some()
}

fn kind_of(command: &Command) -> &'static str {
    let pools = command.works[1..].iter().any(|stage| matches!(stage.kernel, Kernel::Pool | Kernel::Reduce));
    match command.works[0].kernel {
        Kernel::Conv | Kernel::Pointwise | Kernel::Depthwise if pools => "optimized_conv2d",
        Kernel::Conv | Kernel::Pointwise | Kernel::Depthwise => "conv2d",
        Kernel::Dense => "dense",
        Kernel::Matmul => "matmul",
        Kernel::Recurrent => "recurrent",
        Kernel::Elementwise => "eltwise",
        Kernel::Scale => "scalebias",
        Kernel::Activation | Kernel::Lookup | Kernel::Softmax | Kernel::Convert => "nl",
        Kernel::Norm => "norm",
        Kernel::Pool | Kernel::Reduce => "pool",
        Kernel::Copy | Kernel::Reformat => "copy",
        Kernel::Resize => "resize",
        Kernel::Transpose | Kernel::Shuffle => "transpose",
        Kernel::Unknown => "custom",
    }
}

/// `[batch, height, width, channels]`. A sequence lies along the height, and any further axes join it.
pub(super) fn axes_of(shape: &Shape) -> [u64; 4] {
    match shape[..] {
        [] => [1; 4],
        [channels] => [1, 1, 1, channels],
        [batch, channels, height, width] => [batch, height, width, channels],
        [batch, .., channels] => [batch, shape.elements() / (batch * channels), 1, channels],
    }
}

fn activation_shape(shape: &Shape) -> String {
    tuple(axes_of(shape))
}

fn stored_shape(graph: &Graph, head: &Node, stored: Stored) -> String {
    let is_heads = stored.role == "weights" && stored.items == graph.node_weights(head);
    tuple(match &head.op {
        Op::Conv(conv) | Op::ConvTranspose { conv, .. } if is_heads => {
            let [height, width] = conv.window.kernel;
            [stored.items / (conv.out_channels * height * width), conv.out_channels, height, width]
        }
        Op::Dense { out_features, .. } if is_heads => [stored.items / out_features, 1, 1, *out_features],
        _ => [1, 1, 1, stored.items],
    })
}

fn tuple([a, b, c, d]: [u64; 4]) -> String {
    format!("({a},{b},{c},{d})")
}
