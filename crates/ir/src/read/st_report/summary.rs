//! The `key : value` lines of a report: tool, options, totals and measured time.

use std::collections::HashMap;

use super::{count, numbered_lines};
use crate::DType;
use crate::read::VendorFigures;

#[derive(Default)]
pub(super) struct Summary<'a> {
    /// The first value of each key, since a log may hold several runs.
    values: HashMap<&'a str, &'a str>,
    /// The product and its version.
    tool: Option<(&'static str, &'a str)>,
    pub is_neural_art: bool,
    /// In the order of the model's inputs.
    pub input_types: Vec<DType>,
    pub output_types: Vec<DType>,
}

impl<'a> Summary<'a> {
    pub fn parse(text: &'a str) -> Self {
        let marks = ["--st-neural-art", "Neural-ART", "Neural ART", "stm32n6npu", "Epochs details"];
        let mut summary = Self { is_neural_art: marks.iter().any(|mark| text.contains(mark)), ..Self::default() };
        // The type of an input or output is on its own line or the next.
        let mut awaited = None;
        for (_, line) in numbered_lines(text) {
            summary.tool = summary.tool.or_else(|| tool(line));
            let (key, value) = line.split_once(':').map_or(("", line), |(key, value)| (key.trim(), value.trim()));
            let side =
                key.split(' ').next().filter(|side| matches!(*side, "input" | "output") && !key.ends_with("dir"));
            let described = if side.is_some() { value } else { line };
            match side.or(awaited.take()).map(|side| (side, element_type(described))) {
                Some(("input", Some(dtype))) => summary.input_types.push(dtype),
                Some((_, Some(dtype))) => summary.output_types.push(dtype),
                _ => awaited = side,
            }
            if !key.is_empty() && key.len() <= 32 {
                summary.values.entry(key).or_insert(value);
            }
        }
        summary
    }

    fn word(&self, key: &str) -> Option<&'a str> {
        self.values.get(key)?.split_whitespace().next()
    }

    pub fn model_name(&self) -> Option<&'a str> {
        self.word("model_name")
    }

    /// Before X-CUBE-AI 8, a convolution's weights are listed with the kernel last; since, with it in the middle.
    pub fn lists_kernel_last(&self) -> bool {
        self.tool.is_some_and(|(product, version)| product == X_CUBE_AI && version.starts_with(['5', '6', '7']))
    }

    /// A series such as `stm32h7` is no part: its members differ in clock and memory.
    pub fn chip(&self) -> String {
        let part = self.word("target/series").filter(|target| target.len() >= "stm32h747".len());
        if self.is_neural_art { "stm32n6" } else { part.unwrap_or("stm32") }.to_lowercase()
    }

    pub fn figures(&self) -> VendorFigures {
        let total = |key| count(self.word(key)?);
        let milliseconds = |word: &str| word.trim_end_matches("ms").parse().ok().filter(|ms: &f64| ms.is_normal());
        VendorFigures {
            // The Neural-ART compiler counts none, and prints 0.
            macc: total("macc").filter(|&macc| macc > 0),
            weight_bytes: total("weights (ro)").or_else(|| self.pool_total("weights:")),
            activation_bytes: total("activations (rw)").or_else(|| self.pool_total("activations:")),
            latency_ms: self.word("duration").and_then(milliseconds).filter(|_| !self.ran_on_desktop()),
            ..VendorFigures::default()
        }
    }

    /// Validation on the desktop also prints a duration, which says nothing of the chip.
    fn ran_on_desktop(&self) -> bool {
        let devices = ["device", "device.desc"].into_iter().filter_map(|key| self.values.get(key));
        devices.map(|device| device.to_lowercase()).any(|device| !device.contains("stm32"))
    }

    /// From the Neural-ART compiler's `Total: 447.626 kB -- weights: 207.626 kB activations: 240.000 kB`.
    fn pool_total(&self, label: &str) -> Option<u64> {
        let mut words = self.values.get("Total")?.split_once(label)?.1.split_whitespace();
        let (number, unit): (f64, _) = (words.next()?.parse().ok()?, words.next()?);
        let power = ["B", "kB", "MB"].iter().position(|known| *known == unit)?;
        Some((number * f64::from(1 << (10 * power))).round() as u64)
    }

    /// The labels are stable: ST's way of counting depends on these options.
    pub fn facts(&self) -> Vec<(String, String)> {
        let option = |key| self.word(key).map(str::to_lowercase);
        // `ram (total) : 3,164 = 1,696 + 1,440 + 28` adds inputs and outputs only when they lie outside the activations.
        let allocated = |term: usize| {
            let bytes = self.values.get("ram (total)")?.split_once('=')?.1.split('+').nth(term)?;
            Some(if count(bytes.trim())? == 0 { "yes" } else { "no" }.to_owned())
        };
        let facts = [
            ("tool", self.tool.map(|(product, version)| format!("{product} {version}"))),
            ("model type", option("type")),
            ("target", option("target/series")),
            ("compression", option("compression")),
            ("optimization", option("optimization")),
            ("allocate-inputs", allocated(1)),
            ("allocate-outputs", allocated(2)),
        ];
        facts.into_iter().filter_map(|(label, value)| Some((label.into(), value?))).collect()
    }
}

const X_CUBE_AI: &str = "X-CUBE-AI";

fn tool(line: &str) -> Option<(&'static str, &str)> {
    let (product, rest) = match line.split_once("ST Edge AI Core v") {
        Some((_, rest)) => ("ST Edge AI Core", rest),
        None => (X_CUBE_AI, line.split_once("Neural Network Tools")?.1.rsplit_once(" v")?.1),
    };
    Some((product, rest.split(|c: char| !c.is_ascii_digit() && c != '.').next()?))
}

/// The first word that names a type, in any of the spellings that the versions use.
pub(super) fn element_type(text: &str) -> Option<DType> {
    text.split([' ', '\t', ',', '(', '[']).find_map(|word| match word {
        "ai_float" | "float" | "float32" | "f32" => Some(DType::Fp32),
        "ai_i8" | "ai_u8" | "int8" | "uint8" | "int8_t" | "uint8_t" | "s8" | "u8" | "bool" => Some(DType::Int8),
        "ai_i16" | "ai_u16" | "int16" | "uint16" | "int16_t" | "uint16_t" | "s16" | "u16" => Some(DType::Int16),
        "ai_i32" | "int32" | "int32_t" | "s32" | "uint32" | "u32" | "int64" | "int64_t" | "s64" => Some(DType::Int32),
        _ => None,
    })
}
