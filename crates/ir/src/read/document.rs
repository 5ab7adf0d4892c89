//! What a file can hold: a graph, a placement, a vendor's figures, or several of these.

use crate::{DType, Graph, Shape, Tensor};

#[derive(Clone, Debug, Default)]
pub struct Document {
    /// The file's format, for people: "ONNX", "Kneron report".
    pub format: &'static str,
    /// Whose tools wrote it; `None` for a model.
    pub toolchain: Option<Toolchain>,
    pub graph: Option<Graph>,
    /// Outputs that are known before the model runs, and so are not in the graph, each with its place among them all.
    pub constant_outputs: Vec<(usize, Tensor)>,
    pub placement: Option<Placement>,
    pub figures: Option<VendorFigures>,
    /// The chip or family that the file names, in lower case: "kdp720", "stm32", "stx".
    pub chip: Option<String>,
    /// The most tokens that a language model was made for.
    pub context_tokens: Option<u64>,
    /// Other facts worth showing, as label and value: tool version, opset.
    pub facts: Vec<(String, String)>,
    /// What the reader had to assume.
    pub warnings: Vec<String>,
}

impl Document {
    /// The graph's outputs and the constant ones, in the file's order.
    pub fn outputs(&self) -> Vec<&Tensor> {
        let mut computed = self.graph.iter().flat_map(|graph| graph.outputs().iter().map(|&id| graph.tensor(id)));
        let mut all = Vec::new();
        for (place, constant) in &self.constant_outputs {
            all.extend(computed.by_ref().take(place.saturating_sub(all.len())));
            all.push(constant);
        }
        all.extend(computed);
        all
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Toolchain {
    Kneron,
    StEdgeAi,
    VitisAi,
    Vela,
}

/// Which source nodes a vendor's compiler put where. Nodes in no partition run on the host.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Placement {
    pub partitions: Vec<Partition>,
    /// Compile time by phase, in seconds.
    pub compile_phases: Vec<(String, f64)>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Partition {
    pub name: String,
    pub device: String,
    pub on_accelerator: bool,
    pub precision: Option<DType>,
    pub inputs: Vec<(String, Option<Shape>)>,
    pub outputs: Vec<(String, Option<Shape>)>,
    /// First-output tensor names, as in [`crate::Origin::output`].
    pub nodes: Vec<String>,
    pub constant_count: usize,
}

/// What a vendor's report says. For comparison only: the scheduler never sees it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct VendorFigures {
    /// Accelerator time, without host nodes.
    pub itc_ms: Option<f64>,
    /// Whole-graph time, where the report is of a measurement.
    pub latency_ms: Option<f64>,
    pub decode_tokens_per_s: Option<f64>,
    pub macs: Option<u64>,
    /// Operations as ST counts them.
    pub macc: Option<u64>,
    pub weight_bytes: Option<u64>,
    pub activation_bytes: Option<u64>,
    pub sram_used_bytes: Option<u64>,
    pub read_bytes: Option<u64>,
    pub write_bytes: Option<u64>,
    pub host_nodes: Vec<String>,
    /// One per fused backend node, in the report's order.
    pub commands: Vec<VendorCommand>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct VendorCommand {
    pub name: String,
    /// The report's nodes in this command, those that the vendor's compiler inserted included.
    pub nodes: Vec<String>,
    /// The source nodes that they come from.
    pub origins: Vec<String>,
    pub on_host: bool,
    /// The ONNX name of what it runs, which is all that a list of epochs says of one in software.
    pub operator: Option<String>,
    /// Place in execution order, where the report gives one.
    pub index: Option<u64>,
    pub mac_cycles: Option<u64>,
    pub runtime_ms: Option<f64>,
    /// Its whole time, in a report that gives no clock.
    pub cycles: Option<u64>,
    pub macc: Option<u64>,
    pub weight_bytes: Option<u64>,
    pub read_bytes: Option<u64>,
    pub write_bytes: Option<u64>,
    pub in_layout: Option<String>,
    pub out_layout: Option<String>,
}
