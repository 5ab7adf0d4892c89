//! Chooses the type that each tensor has on this chip.

use npusim_hw::{Chip, FloatLayers};
use npusim_ir::{DType, Graph, Node, Op, TensorId};
use npusim_timing::{dtype_of, precision_of};

use crate::options::Options;

pub(crate) struct Types {
    tensors: Vec<DType>,
    /// Whether weights keep a type of their own, as in a float model with 8-bit weights.
    keeps_weight_types: bool,
    weight_dtype: Option<DType>,
    kv_dtype: Option<DType>,
    pub main: DType,
    pub converted_from: Option<DType>,
}

impl Types {
    /// `compiled` is the type that a vendor's compiler gave the model, if it is a float one.
    pub fn choose(graph: &Graph, chip: &Chip, options: &Options, compiled: Option<DType>) -> Self {
        let Options { dtype: forced, weight_dtype, kv_dtype, .. } = *options;
        let available = |dtype| match &chip.array {
            Some(array) => array.dtypes.contains_key(&precision_of(dtype)),
            None => chip.host.kernels.contains_key(&precision_of(dtype)),
        };
        let widest_on_cpu = chip.host.kernels.keys().next_back().copied();
        let default =
            chip.array.as_ref().and_then(|array| array.default_dtype).or(widest_on_cpu).map_or(DType::Fp32, dtype_of);
        let own = main_dtype(graph);
        let compiled = compiled.filter(|&dtype| own.is_float() && available(dtype));
        let target = forced.or(compiled).or((!available(own)).then_some(default));
        let convert_rest = chip.compiler.float_layers == FloatLayers::Convert;
        let choose = |dtype: DType| match target {
            _ if dtype == DType::Int32 || dtype.is_packed() => dtype,
            Some(target) => target,
            None if convert_rest && !available(dtype) => default,
            None => dtype,
        };
        let main = target.unwrap_or(own);
        let mut tensors: Vec<DType> = graph.tensors().iter().map(|tensor| choose(tensor.dtype)).collect();
        if let Some(dtype) = weight_dtype {
            let tables =
                graph.nodes().iter().filter(|node| node.op == Op::Gather { axis: 0 }).map(|node| node.inputs[0]);
            let is_embedding = |&id: &TensorId| graph.tensor(id).is_constant() && graph.shape(id).len() == 2;
            tables.filter(is_embedding).for_each(|id| tensors[id.index()] = dtype);
        }
        Self {
            tensors,
            weight_dtype,
            kv_dtype,
            keeps_weight_types: target.is_none(),
            main,
            converted_from: (main != own).then_some(own),
        }
    }

    pub fn of(&self, tensor: TensorId) -> DType {
        self.tensors[tensor.index()]
    }

    pub fn bytes_of(&self, graph: &Graph, tensor: TensorId) -> u64 {
        self.of(tensor).bytes_of(graph.shape(tensor).elements())
    }

    /// The type that a node computes in.
    pub fn of_node(&self, node: &Node) -> DType {
        match (&node.op, node.inputs.first()) {
            (Op::Reduce { .. }, Some(&input)) => self.of(input),
            // A conversion is as hard as its wider side.
            (Op::Convert(_), Some(&input)) => {
                std::cmp::max_by(self.of(input), self.of(node.outputs[0]), |a, b| a.bits().total_cmp(&b.bits()))
            }
            _ => self.of(node.outputs[0]),
        }
    }

    pub fn of_weights(&self, node: &Node) -> DType {
        let stays = |dtype: &DType| self.keeps_weight_types || dtype.is_packed();
        let is_product = matches!(
            node.op,
            Op::Conv(_) | Op::ConvTranspose { .. } | Op::Dense { .. } | Op::Experts { .. } | Op::Recurrent { .. }
        );
        let chosen = self.weight_dtype.filter(|_| is_product);
        chosen.or(node.weight_dtype.filter(stays)).unwrap_or_else(|| self.of_node(node))
    }

    /// The type in which keys or values are stored.
    pub fn of_cache(&self, tensor: TensorId) -> DType {
        self.kv_dtype.unwrap_or(self.of(tensor))
    }
}

/// The type in which the model does most of its arithmetic.
fn main_dtype(graph: &Graph) -> DType {
    let mut work: Vec<(DType, u64)> = Vec::new();
    for node in graph.nodes() {
        let dtype = graph.tensor(node.outputs[0]).dtype;
        match work.iter_mut().find(|(seen, _)| *seen == dtype) {
            Some((_, total)) => *total += graph.node_macs(node) + 1,
            None => work.push((dtype, graph.node_macs(node) + 1)),
        }
    }
    let numbers = work.into_iter().filter(|&(dtype, _)| dtype != DType::Int32);
    numbers.max_by_key(|&(_, total)| total).map_or(DType::Fp32, |(dtype, _)| dtype)
}
