//! The node list of `vitisai_ep_report.json`: operators, operand shapes and devices, but no attributes or values.
//!
//! It is rebuilt as an ONNX graph, which the ONNX reader then lowers.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde::Deserialize;

use super::attributes::{OPEN, deduce, hidden_by_open_sizes};
use super::{Integer, is_accelerator};
use crate::read::onnx::{self, proto};
use crate::read::order::{Wiring, execution_order, loose_ends};
use crate::read::{Document, Partition, Placement, ReadError, ReadOptions, ReadResult};
use crate::{Shape, limits};

const ABSENT: &str = "VAIP_NOT_EXISTS";
/// The name that `--dim` knows an open first axis by.
const BATCH: &str = "batch";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Stat {
    pub node_stat: Vec<NodeStat>,
    pub shape_info: Vec<ShapeInfo>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct NodeStat {
    input: Vec<String>,
    output: Vec<String>,
    #[serde(alias = "op_type")]
    op_type: String,
    comment: String,
    device: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ShapeInfo {
    name: String,
    shape: Vec<Integer>,
}

/// Each tensor's ONNX element type and sizes.
struct Tensors<'a>(HashMap<&'a str, (i32, Vec<i64>)>);

impl<'a> Tensors<'a> {
    fn new(stat: &'a Stat) -> Self {
        let listed =
            |info: &'a ShapeInfo| (info.name.as_str(), (proto::FLOAT, info.shape.iter().map(|size| size.0).collect()));
        let mut tensors: HashMap<_, _> = stat.shape_info.iter().map(listed).collect();
        for node in &stat.node_stat {
            // A comment reads `@7 [out:(ty=1,shape=[1,8])] Relu [in:(ty=1,shape=[1,8])]`.
            let names = node.output.iter().chain(&node.input).filter(|name| !["", ABSENT].contains(&name.as_str()));
            let described = names.zip(node.comment.split(":(ty=").skip(1));
            tensors.extend(described.filter_map(|(name, text)| Some((name.as_str(), parse_type(text)?))));
        }
        tensors.retain(|_, (_, sizes)| sizes.iter().all(|&size| size <= limits::MAX_ELEMENTS as i64));
        tensors.values_mut().flat_map(|(_, sizes)| sizes).for_each(|size| *size = OPEN.max(*size));
        Self(tensors)
    }

    fn sizes(&self, name: &str) -> &[i64] {
        self.0.get(name).map_or(&[], |(_, sizes)| sizes)
    }

    fn shape(&self, name: &str) -> Option<Shape> {
        self.0.get(name)?.1.iter().map(|&size| u64::try_from(size).ok()).collect::<Option<_>>().map(Shape)
    }

    fn info(&self, name: &str) -> proto::ValueInfo {
        let Some((data_type, sizes)) = self.0.get(name) else {
            return proto::ValueInfo { name: name.into(), kind: None };
        };
        let mut info = proto::ValueInfo::new(name, *data_type, sizes);
        let shape = info.kind.as_mut().and_then(|kind| kind.tensor.as_mut()?.shape.as_mut());
        if let Some(first) = shape.and_then(|shape| shape.dims.first_mut()).filter(|first| first.size == Some(OPEN)) {
            first.symbol = BATCH.into();
        }
        info
    }
}

fn parse_type(text: &str) -> Option<(i32, Vec<i64>)> {
    let (data_type, rest) = text.split_once(",shape=[")?;
    let sizes = rest.split_once(']')?.0.split_terminator(',').map(|size| size.trim().parse().unwrap_or(-1));
    Some((data_type.parse().ok()?, sizes.collect()))
}

/// Puts the report's graph in the document, if it shows one, and returns the placement that its devices make.
pub fn add_graph(document: &mut Document, stat: &Stat, name: &str, options: &ReadOptions) -> ReadResult<Placement> {
    let tensors = Tensors::new(stat);
    let wiring: Vec<Wiring<'_>> = stat.node_stat.iter().map(NodeStat::wiring).collect();
    let outputs = loose_ends(&wiring);
    let nodes: Vec<&NodeStat> =
        execution_order(&wiring, &outputs)?.into_iter().map(|index| &stat.node_stat[index]).collect();
    let inputs = find_inputs(&nodes, &tensors);
    let placement = Placement { partitions: partitions(&nodes, &inputs, &tensors), compile_phases: Vec::new() };
    if options.placement_only {
        return Ok(placement);
    }
    if let Some(gap) = first_gap(&nodes, &inputs, &tensors) {
        let remedy = "give the ONNX model, and this file with --partition";
        // Without options that ask for a graph, the file may be wanted only for its placement.
        if *options != ReadOptions::default() {
            return Err(ReadError::new(gap).remedy(remedy));
        }
        document.warnings.push(format!("{gap}, so it gives no graph; {remedy}"));
        return Ok(placement);
    }
    let mut source = proto::Graph::default();
    let mut known: HashSet<&str> = inputs.iter().copied().chain(["", ABSENT]).collect();
    for node in &nodes {
        for name in node.input.iter().filter(|name| known.insert(name)) {
            let (data_type, dims) = tensors.0.get(name.as_str()).cloned().unwrap_or_default();
            source.initializers.push(proto::Tensor { name: name.clone(), data_type, dims, ..Default::default() });
        }
        known.extend(node.output.iter().map(String::as_str));
        source.value_info.extend(node.output.iter().map(|name| tensors.info(name)));
        source.nodes.push(node.rebuild(&tensors));
    }
    source.inputs = inputs.iter().map(|name| tensors.info(name)).collect();
    source.outputs = outputs.iter().map(|name| tensors.info(name)).collect();
    let Document { graph, warnings, .. } = onnx::convert(source, None, name, options)?;
    document.graph = graph;
    document.warnings.push(
        "this file gives shapes but no attributes, so strides, padding, groups, axes and pooling windows were deduced \
         from the shapes; the ONNX model itself is exact"
            .into(),
    );
    document.warnings.extend(warnings);
    Ok(placement)
}

/// What the report leaves out that a graph needs.
fn first_gap(nodes: &[&NodeStat], inputs: &[&str], tensors: &Tensors<'_>) -> Option<String> {
    let written = nodes.iter().flat_map(|node| &node.output).map(String::as_str);
    let computed: HashSet<&str> = written.chain(inputs.iter().copied()).chain(["", ABSENT]).collect();
    nodes.iter().find_map(|node| {
        let is_missing = |name: &&String| !computed.contains(name.as_str()) && !tensors.0.contains_key(name.as_str());
        if let Some(name) = node.input.iter().find(is_missing) {
            return Some(format!("the report does not give the shape of '{name}'"));
        }
        let (name, op) = (node.first_output(), &node.op_type);
        hidden_by_open_sizes(node.rebuilt_type(), tensors.sizes(node.input.first()?), tensors.sizes(name))
            .then(|| format!("the report leaves open the sizes that would show the attributes of node '{name}' ({op})"))
    })
}

impl NodeStat {
    fn first_output(&self) -> &str {
        self.output.first().map_or("", String::as_str)
    }

    fn wiring(&self) -> Wiring<'_> {
        Wiring::of(self.first_output(), &self.input, &self.output)
    }

    fn is_quantisation(&self) -> bool {
        matches!(self.op_type.as_str(), "QuantizeLinear" | "DequantizeLinear")
    }

    fn rebuilt_type(&self) -> &str {
        let is_view = matches!(self.op_type.as_str(), "Flatten" | "Squeeze" | "Unsqueeze");
        if is_view { "Reshape" } else { &self.op_type }
    }

    fn rebuild(&self, tensors: &Tensors<'_>) -> proto::Node {
        let [inputs, outputs] =
            [&self.input, &self.output].map(|names| names.iter().map(|name| tensors.sizes(name)).collect::<Vec<_>>());
        let output_type = tensors.0.get(self.first_output()).map_or(proto::FLOAT, |(data_type, _)| *data_type);
        let op_type = self.rebuilt_type();
        let mut attributes = deduce(op_type, &inputs, &outputs).unwrap_or_default();
        attributes.extend((op_type == "Cast").then(|| proto::Attribute::of_int("to", output_type.into())));
        proto::Node {
            name: self.first_output().into(),
            op_type: op_type.into(),
            inputs: self.input.iter().map(|name| if name == ABSENT { String::new() } else { name.clone() }).collect(),
            outputs: self.output.clone(),
            attributes,
            ..Default::default()
        }
    }
}

/// The report does not tell inputs from weights. But constants are already folded in it, so a node that reads
/// nothing computed must read an input. No constant has an open size.
fn find_inputs<'a>(nodes: &[&'a NodeStat], tensors: &Tensors<'_>) -> Vec<&'a str> {
    let mut inputs = Vec::new();
    let mut computed: HashSet<&str> = HashSet::new();
    // For a tensor that only quantises another, that one.
    let mut roots: HashMap<&str, &str> = HashMap::new();
    for node in nodes {
        let operands: Vec<&str> =
            node.input.iter().map(|name| roots.get(name.as_str()).copied().unwrap_or(name)).collect();
        if node.is_quantisation() {
            roots.extend(operands.first().map(|&root| (node.first_output(), root)));
            continue;
        }
        let open =
            operands.iter().filter(|name| tensors.sizes(name).iter().take(limits::MAX_RANK).any(|&size| size == OPEN));
        inputs.extend(open.filter(|name| computed.insert(name)));
        if !operands.iter().any(|name| computed.contains(name)) {
            let data = match node.op_type.as_str() {
                "Gather" => operands.get(1),
                "Add" | "Sub" | "Mul" | "Div" | "Concat" | "Where" => {
                    operands.iter().rev().max_by_key(|name| tensors.shape(name).map(|shape| shape.elements()))
                }
                _ => operands.first(),
            };
            inputs.extend(data);
            computed.extend(data);
        }
        computed.extend(node.output.iter().map(String::as_str));
    }
    inputs
}

/// A partition for each stretch of accelerator nodes between hand-overs to the host. `nodes` are in execution order.
fn partitions(nodes: &[&NodeStat], inputs: &[&str], tensors: &Tensors<'_>) -> Vec<Partition> {
    // For each tensor that depends on an input: the hand-overs before it, and whether the accelerator wrote it.
    let mut flow: HashMap<&str, (usize, bool)> = inputs.iter().map(|&name| (name, (0, false))).collect();
    for node in nodes {
        let here = is_accelerator(&node.device);
        let sources = node.input.iter().filter_map(|name| flow.get(name.as_str()));
        if let Some(stage) = sources.map(|&(stage, there)| stage + usize::from(there && !here)).max() {
            flow.extend(node.output.iter().map(|name| (name.as_str(), (stage, here))));
        }
    }
    // A node that prepares weights goes with the node that reads them.
    let mut read_at: HashMap<&str, usize> = HashMap::new();
    let mut stages: BTreeMap<usize, Vec<&NodeStat>> = BTreeMap::new();
    let mut reads: HashMap<&str, usize> = HashMap::new();
    for &node in nodes.iter().rev() {
        let output = node.first_output();
        let stage = flow.get(output).map(|&(stage, _)| stage).or(read_at.get(output).copied()).unwrap_or(0);
        for name in &node.input {
            read_at.insert(name, stage);
            *reads.entry(name).or_default() += 1;
        }
        if is_accelerator(&node.device) {
            stages.entry(stage).or_default().push(node);
        }
    }
    let partition = |(index, mut members): (usize, Vec<&NodeStat>)| {
        members.reverse();
        let mut read_inside: BTreeMap<&str, usize> = BTreeMap::new();
        members.iter().flat_map(|node| &node.input).for_each(|name| *read_inside.entry(name).or_default() += 1);
        let written = members.iter().flat_map(|node| &node.output).map(String::as_str);
        let leaves = |name: &&str| reads.get(name).is_none_or(|count| Some(count) != read_inside.get(name));
        let port = |name: &str| (name.to_string(), tensors.shape(name));
        let outputs = written.clone().filter(leaves).map(port).collect();
        let written: HashSet<&str> = written.chain([ABSENT, ""]).collect();
        let outside = read_inside.keys().copied().filter(|name| !written.contains(name));
        let (computed, constants): (Vec<_>, Vec<_>) = outside.partition(|name| flow.contains_key(name));
        Partition {
            name: format!("partition_{index}"),
            device: members[0].device.clone(),
            on_accelerator: true,
            precision: None,
            inputs: computed.into_iter().map(port).collect(),
            outputs,
            nodes: members.iter().map(|node| node.first_output().to_string()).collect(),
            constant_count: constants.len(),
        }
    };
    stages.into_values().enumerate().map(partition).collect()
}
