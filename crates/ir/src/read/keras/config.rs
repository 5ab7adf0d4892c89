//! A layer's settings, and the arguments of one call of it, in the JSON of Keras 2 or 3.

use serde_json::Value;

use crate::DType;
use crate::read::{ReadError, ReadResult};

/// `{"class_name": .., "config": {..}}`.
#[derive(Clone, Copy)]
pub(super) struct Layer<'a> {
    pub class: &'a str,
    pub config: &'a Value,
}

impl<'a> Layer<'a> {
    pub fn new(json: &'a Value) -> Self {
        // A registered class is written "package>Class".
        let class = json["class_name"].as_str().and_then(|class| class.rsplit('>').next()).unwrap_or_default();
        Self { class, config: &json["config"] }
    }

    /// The layer that this one wraps.
    pub fn inner(self) -> Self {
        Self::new(&self.config["layer"])
    }

    /// The layers of a model. Early Sequential models are a bare list.
    pub fn layers(self) -> Option<&'a [Value]> {
        self.config.as_array().or_else(|| self.config["layers"].as_array()).map(Vec::as_slice)
    }

    pub fn get(self, key: &str) -> &'a Value {
        plain(&self.config[key])
    }

    pub fn flag(self, key: &str, default: bool) -> bool {
        self.get(key).as_bool().unwrap_or(default)
    }

    pub fn size(self, key: &str) -> ReadResult<u64> {
        self.get(key).as_u64().ok_or_else(|| self.unusable(key))
    }

    pub fn ints(self, key: &str) -> ReadResult<Vec<i64>> {
        ints(self.get(key)).ok_or_else(|| self.unusable(key))
    }

    /// The first axis of a setting that is an axis, a list of them, or absent for the last.
    pub fn axis(self) -> i64 {
        ints(self.get("axis")).and_then(|axes| axes.first().copied()).unwrap_or(-1)
    }

    /// The shape that an InputLayer, or the first layer of a Sequential model, declares.
    pub fn input_shape(self) -> Option<&'a [Value]> {
        ["batch_input_shape", "batch_shape"].iter().find_map(|key| self.get(key).as_array()).map(Vec::as_slice)
    }

    /// The type that the layer computes in.
    pub fn dtype(self) -> Option<DType> {
        dtype(self.get("dtype"))
    }

    /// The type of the weights of a layer that Keras 3's `quantize` was called on.
    pub fn quantised(self) -> Option<DType> {
        let policy = self.get("dtype");
        let name =
            [&policy["config"]["mode"], &policy["config"]["name"], policy].into_iter().find_map(Value::as_str)?;
        let is_quantised = policy["config"]["mode"].is_string() || name.contains("_from_");
        match name.split(['_', '/']).next().filter(|_| is_quantised)? {
            "int8" => Some(DType::Int8),
            "int4" | "gptq" | "awq" => Some(DType::Int4),
            _ => None,
        }
    }

    pub fn unusable(self, key: &str) -> ReadError {
        cannot_size(&format!("its '{key}' is {:.80}", self.get(key).to_string()))
    }
}

pub(super) fn cannot_size(why: &str) -> ReadError {
    ReadError::new(format!("npusim cannot size this layer: {why}"))
        .remedy("supply the model as TFLite or ONNX, or cut the graph before this layer with --outputs")
}

/// From a name, or a policy that holds one.
pub(super) fn dtype(dtype: &Value) -> Option<DType> {
    let name =
        [dtype, &dtype["config"]["name"], &dtype["config"]["source_name"]].into_iter().find_map(Value::as_str)?;
    Some(match name.rsplit("_from_").next()?.trim_start_matches("mixed_") {
        "float32" | "float64" => DType::Fp32,
        "float16" => DType::Fp16,
        "bfloat16" => DType::Bf16,
        "int8" | "uint8" | "bool" => DType::Int8,
        "int16" | "uint16" => DType::Int16,
        "int32" | "uint32" | "int64" | "uint64" => DType::Int32,
        _ => return None,
    })
}

/// A value without the wrapper that marks a Python tuple.
pub(super) fn plain(value: &Value) -> &Value {
    match value["class_name"].as_str() {
        Some("__tuple__") if value["items"].is_array() => &value["items"],
        Some("__tuple__") => &value["config"]["value"],
        _ => value,
    }
}

/// The integers of a number or of nested lists, in order.
pub(super) fn ints(value: &Value) -> Option<Vec<i64>> {
    match plain(value) {
        Value::Array(items) => items.iter().map(ints).collect::<Option<Vec<_>>>().map(|lists| lists.concat()),
        number => Some(vec![number.as_i64()?]),
    }
}

/// One result of one call of a layer.
pub(super) struct Reference<'a> {
    pub layer: &'a str,
    pub call: u64,
    pub output: u64,
    /// Its shape, which only Keras 3 stores.
    pub shape: Option<&'a [Value]>,
}

/// Keywords in the order of the parameters that they name. A call may give them in any.
const KEYWORDS: [&str; 15] = [
    "args",
    "inputs",
    "sequences",
    "images",
    "condition",
    "query",
    "x",
    "x1",
    "a",
    "value",
    "y",
    "x2",
    "b",
    "key",
    "kwargs",
];

/// The tensors that some arguments refer to, in the parameters' order. Each is `[layer, call, output]`, perhaps with keywords after.
pub(super) fn references(arguments: &Value) -> Vec<Reference<'_>> {
    let mut found = Vec::new();
    collect_references(arguments, None, &mut found);
    found
}

fn collect_references<'a>(value: &'a Value, shape: Option<&'a [Value]>, found: &mut Vec<Reference<'a>>) {
    match value {
        Value::Array(items) => {
            if let (Some(layer), Some(call), Some(output)) = (value[0].as_str(), value[1].as_u64(), value[2].as_u64()) {
                found.push(Reference { layer, call, output, shape });
            }
            items.iter().for_each(|item| collect_references(item, None, found));
        }
        Value::Object(fields) => {
            let shape = plain(&value["shape"]).as_array().map(Vec::as_slice);
            let others = fields.iter().filter(|(keyword, _)| !KEYWORDS.contains(&keyword.as_str()));
            let fields =
                KEYWORDS.iter().filter_map(|&keyword| fields.get(keyword)).chain(others.map(|(_, field)| field));
            fields.for_each(|field| collect_references(field, shape, found));
        }
        _ => {}
    }
}

/// The shapes of the arrays of numbers among a call's operands.
pub(super) fn constants(arguments: &Value) -> Vec<Vec<u64>> {
    let shape = |array: &Value| {
        let levels = std::iter::successors(array.as_array(), |items| items.first()?.as_array());
        Vec::from_iter(levels.map(|items| items.len() as u64))
    };
    let tagged = |value: &Value| match value["class_name"].as_str() {
        Some("__tensor__" | "__numpy__") => Some(shape(&value["config"]["value"])),
        _ => (value[0] == "_CONSTANT_VALUE").then(|| shape(&value[2])),
    };
    let is_plain = |value: &&Value| value.is_array() && references(value).is_empty();
    let by_place = arguments.as_array().or(arguments["args"].as_array()).into_iter().flatten();
    let listed = by_place.clone().filter_map(Value::as_array).flatten();
    let by_keyword = ["x", "x1", "y", "x2", "b"].map(|keyword| argument(arguments, keyword, usize::MAX));
    let second = [&arguments["args"][1]].into_iter().chain(by_keyword);
    let all = [arguments].into_iter().chain(by_place).chain(listed).chain(by_keyword);
    all.filter_map(tagged).chain(second.filter(is_plain).map(shape)).collect()
}

/// An argument of a call, by keyword or else by place.
pub(super) fn argument<'a>(arguments: &'a Value, keyword: &str, place: usize) -> &'a Value {
    let candidates =
        [&arguments["kwargs"][keyword], &arguments[3][keyword], &arguments[0][3][keyword], &arguments["args"][place]];
    candidates.into_iter().find(|value| !value.is_null()).map_or(&Value::Null, plain)
}
