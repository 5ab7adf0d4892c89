//! `context.json`: the partitions that AMD's compiler made, and how long it took.

use std::cmp::Reverse;
use std::collections::HashMap;

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::{Integer, is_accelerator};
use crate::read::{Document, Partition, Placement, Toolchain};
use crate::{DType, Shape};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct MetaDef {
    id: String,
    inputs: Vec<String>,
    outputs: Vec<String>,
    nodes: Vec<String>,
    #[serde(alias = "constant_initializers")]
    constant_initializers: Vec<IgnoredAny>,
    device: String,
    #[serde(alias = "vaiml_param")]
    vaiml_param: VaimlParam,
    #[serde(alias = "dpu_param")]
    dpu_param: DpuParam,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct VaimlParam {
    #[serde(alias = "device_name")]
    device_name: String,
    #[serde(alias = "input_shapes")]
    input_shapes: Vec<Sizes>,
    #[serde(alias = "output_shapes")]
    output_shapes: Vec<Sizes>,
    #[serde(alias = "input_names")]
    input_names: Vec<String>,
    #[serde(alias = "output_names")]
    output_names: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Sizes {
    shapes: Vec<Integer>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct DpuParam {
    input_schedule: Vec<Transfer>,
    output_schedule: Vec<Transfer>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Transfer {
    from_tb_param: Buffer,
    to_tb_param: Buffer,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Buffer {
    tensor_name: String,
    onnx_shape: Vec<Integer>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Config {
    passes: Vec<Pass>,
    #[serde(alias = "onnx_path")]
    onnx_path: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Pass {
    #[serde(alias = "vaiml_config")]
    vaiml_config: VaimlConfig,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct VaimlConfig {
    device: String,
    #[serde(alias = "enable_f32_to_bf16_conversion")]
    enable_f32_to_bf16_conversion: bool,
}

/// An entry of a Chrome trace, in microseconds.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Event {
    name: String,
    ph: String,
    ts: Integer,
    dur: Integer,
}

pub fn read(meta_defs: Vec<MetaDef>, config: Config, events: Vec<Event>) -> Document {
    let settings = || config.passes.iter().map(|pass| &pass.vaiml_config);
    let chips = meta_defs.iter().map(|def| &def.vaiml_param.device_name).chain(settings().map(|vaiml| &vaiml.device));
    let chip = chips.map(|name| name.to_lowercase()).find(|name| !name.is_empty());
    let as_bf16 = settings().any(|vaiml| vaiml.enable_f32_to_bf16_conversion);
    let partitions = meta_defs.into_iter().map(|def| partition(def, as_bf16)).collect();
    let facts = (!config.onnx_path.is_empty()).then(|| ("model".to_string(), config.onnx_path));
    Document {
        format: "Vitis AI context",
        toolchain: Some(Toolchain::VitisAi),
        placement: Some(Placement { partitions, compile_phases: compile_phases(events) }),
        chip,
        facts: facts.into_iter().collect(),
        ..Document::default()
    }
}

fn partition(def: MetaDef, as_bf16: bool) -> Partition {
    let (vaiml, dpu) = (&def.vaiml_param, &def.dpu_param);
    let ports = |names: &[String], shaped: &[String], sizes: &[Sizes], transfers: &[Transfer]| {
        let listed =
            (if shaped.is_empty() { names } else { shaped }).iter().zip(sizes.iter().map(|sizes| &sizes.shapes));
        let buffers = transfers.iter().flat_map(|transfer| [&transfer.from_tb_param, &transfer.to_tb_param]);
        let buffers =
            buffers.map(|buffer| (&buffer.tensor_name, &buffer.onnx_shape)).filter(|(_, sizes)| !sizes.is_empty());
        let known: HashMap<_, _> = listed.chain(buffers).collect();
        let shape =
            |name| known.get(name)?.iter().map(|size| u64::try_from(size.0).ok()).collect::<Option<_>>().map(Shape);
        names.iter().map(|name| (name.clone(), shape(name))).collect()
    };
    Partition {
        inputs: ports(&def.inputs, &vaiml.input_names, &vaiml.input_shapes, &dpu.input_schedule),
        outputs: ports(&def.outputs, &vaiml.output_names, &vaiml.output_shapes, &dpu.output_schedule),
        on_accelerator: is_accelerator(&def.device),
        precision: match def.device.trim().to_uppercase().as_str() {
            "DPU" => Some(DType::Int8),
            "VAIML" if as_bf16 => Some(DType::Bf16),
            _ => None,
        },
        constant_count: def.constant_initializers.len(),
        name: def.id,
        device: def.device,
        nodes: def.nodes,
    }
}

/// The spans that enclose no other, so that they add up to the compile time.
fn compile_phases(mut events: Vec<Event>) -> Vec<(String, f64)> {
    events.retain(|event| event.ph == "X");
    events.sort_by_key(|event| (event.ts.0, Reverse(event.dur.0)));
    let end = |event: &Event| event.ts.0.saturating_add(event.dur.0);
    let encloses_next = |index: usize| {
        events.get(index + 1).is_some_and(|next| next.ts.0 < end(&events[index]) && end(next) <= end(&events[index]))
    };
    let phases = events.iter().enumerate().filter(|&(index, _)| !encloses_next(index));
    phases.map(|(_, event)| (event.name.clone(), event.dur.0 as f64 / 1e6)).collect()
}
