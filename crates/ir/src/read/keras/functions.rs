//! Plain functions used as layers: TFOpLambda and its kin in Keras 2, and `keras.ops` in Keras 3.

use serde_json::Value;

use super::Import;
use super::config::{argument, dtype, ints, plain, references};
use super::flatten::Call;
use super::layers::unary;
use super::spatial::resize_mode;
use crate::read::ReadResult;
use crate::read::emit::{Index, sizes};
use crate::{Binary, Op, Reduce, ResizeTo, TensorId};

impl Import<'_> {
    /// The function's results, or `None` if we do not know it or its arguments are computed at run time.
    pub(super) fn function(&mut self, call: &Call, inputs: &[TensorId]) -> ReadResult<Option<Vec<TensorId>>> {
        let (name, input) = (function_name(call), inputs[0]);
        let list = |keywords: &[&str]| ints(setting(call, keywords));
        let axis = |default| list(&["axis"]).and_then(|axes| axes.first().copied()).unwrap_or(default);
        let every_axis = Vec::from_iter(0..self.emit.rank(input) as i64);
        let result = if let Some(function) = binary(&name) {
            let other =
                self.operands(call, inputs)?.get(1).copied().map_or_else(|| self.emit.operand(&[], input), Ok)?;
            self.emit.binary(function, input, other)
        } else if let Some(function) = unary(&name) {
            self.emit.unary(function, input)
        } else if call.layer.class == "TensorFlowOpLayer" {
            // Its other arguments are in a form of their own.
            return Ok(None);
        } else if let Some(kind) = reduction(&name) {
            let keep_dims = setting(call, &["keepdims"]).as_bool().unwrap_or(false);
            self.emit.reduce(kind, input, &list(&["axis"]).unwrap_or(every_axis), keep_dims)
        } else {
            match (name.as_str(), inputs) {
                ("identity" | "stopgradient" | "converttotensor" | "dropout", _) => Ok(input),
                ("cast", _) => match dtype(setting(call, &["dtype"])) {
                    Some(dtype) => self.emit.add(Op::Convert(dtype), &[input]),
                    None => return Ok(None),
                },
                ("square", _) => self.emit.binary(Binary::Mul, input, input),
                ("softmax", _) => self.emit.softmax(input, axis(-1)),
                ("logsoftmax", _) => self.emit.log_softmax(input, axis(-1)),
                ("einsum", _) => match setting(call, &["equation", "subscripts"]).as_str() {
                    Some(equation) => self.operands(call, inputs).and_then(|all| self.emit.einsum(equation, &all)),
                    None => return Ok(None),
                },
                ("concat" | "concatenate", _) => {
                    self.operands(call, inputs).and_then(|all| self.emit.concat(&all, axis(0)))
                }
                ("stack", _) => self.emit.stack(inputs, axis(0)),
                ("squeeze", _) => self.emit.squeeze(input, &list(&["axis"]).unwrap_or(every_axis)),
                ("expanddims", _) => self.emit.reshape_to(input, &self.emit.expanded(input, axis(0))?),
                ("matmul", _) => match self.operands(call, inputs)?[..] {
                    [a, b] if inputs.len() == 2 || call.arguments["args"][0]["config"]["value"].is_null() => {
                        self.matmul(call, [a, b])
                    }
                    [b, a] => self.matmul(call, [a, b]),
                    _ => return Ok(None),
                },
                ("transpose", _) => self
                    .emit
                    .transpose(input, &list(&["perm", "axes"]).unwrap_or(every_axis.into_iter().rev().collect())),
                ("split", &[_]) => return self.split(call, input, axis(0)),
                (_, &[_]) => return Ok(self.sized_function(call, &name, input)?.map(|id| vec![id])),
                _ => return Ok(None),
            }
        };
        Ok(Some(vec![result?]))
    }

    /// Functions whose arguments give the size of the result.
    fn sized_function(&mut self, call: &Call, name: &str, input: TensorId) -> ReadResult<Option<TensorId>> {
        if name == "getitem" {
            let items = subscript(setting(call, &["slice_spec", "key"]));
            return items.map(|items| self.emit.subscript(input, &items)).transpose();
        }
        let keywords = ["shape", "newshape", "paddings", "pad_width", "multiples", "repeats", "size", "block_size"];
        let Some(values) = ints(setting(call, &keywords)) else { return Ok(None) };
        match (name, sizes(&values).as_deref()) {
            ("reshape", _) => self.emit.reshape(input, &values),
            ("pad", Ok(pads)) => {
                let zeros = argument(call.arguments, "mode", 2)
                    .as_str()
                    .is_none_or(|mode| mode.eq_ignore_ascii_case("constant"));
                self.emit.pad(input, pads.as_chunks().0, zeros)
            }
            ("tile", Ok(repeats)) => self.emit.tile(input, repeats),
            ("resize", Ok(&[height, width])) => {
                let method =
                    argument(call.arguments, "method", 2).as_str().or(call.layer.get("interpolation").as_str());
                let mode = resize_mode(method.or(Some("bilinear")));
                self.emit.add(Op::Resize { mode, to: ResizeTo::Size([height, width]) }, &[input])
            }
            ("depthtospace", Ok(&[block])) => self.emit.add(Op::DepthToSpace { block }, &[input]),
            ("spacetodepth", Ok(&[block])) => self.emit.add(Op::SpaceToDepth { block }, &[input]),
            _ => return Ok(None),
        }
        .map(Some)
    }

    fn matmul(&mut self, call: &Call, mut operands: [TensorId; 2]) -> ReadResult<TensorId> {
        for (operand, keyword) in operands.iter_mut().zip(["transpose_a", "transpose_b"]) {
            if setting(call, &[keyword]) == true {
                *operand = self.emit.transpose_matrix(*operand)?;
            }
        }
        self.emit.matmul(operands[0], operands[1])
    }

    fn split(&mut self, call: &Call, input: TensorId, axis: i64) -> ReadResult<Option<Vec<TensorId>>> {
        let sections = setting(call, &["num_or_size_splits", "indices_or_sections"]);
        let shares = match sections.as_u64() {
            Some(count @ ..=1024) => Some(vec![1; count as usize]),
            // TensorFlow lists sizes; `keras.ops` lists cuts, and its results' shapes are in the file.
            _ => ints(sections).filter(|_| sections.is_array() && !call.is_op()).and_then(|list| sizes(&list).ok()),
        };
        shares.map(|shares| self.emit.split(input, axis, shares)).transpose()
    }
}

/// `math.reduce_mean` and `ReduceMean` are both `reducemean`.
fn function_name(call: &Call) -> String {
    let written = call.layer.get("function").as_str().or(call.layer.get("node_def")["op"].as_str());
    written.unwrap_or(call.layer.class).rsplit('.').next().unwrap_or_default().replace('_', "").to_lowercase()
}

/// A constant that steers a function: Keras 3 keeps it in the config, and Keras 2 among the arguments.
fn setting<'a>(call: &Call<'a>, keywords: &[&str]) -> &'a Value {
    let by_keyword =
        keywords.iter().flat_map(|keyword| [argument(call.arguments, keyword, usize::MAX), call.layer.get(keyword)]);
    let second = Some(plain(&call.arguments["args"][1])).filter(|value| references(value).is_empty());
    by_keyword.chain(second).find(|value| !value.is_null()).unwrap_or(&Value::Null)
}

fn subscript(items: &Value) -> Option<Vec<Index>> {
    let item = |item: &Value| match item {
        Value::Null => Some(Index::NewAxis),
        Value::Number(index) => index.as_i64().map(Index::At),
        Value::Object(_) if item["class_name"] == "__ellipsis__" => Some(Index::Ellipsis),
        Value::Object(_) => {
            let range = if item["class_name"] == "__slice__" { &item["config"] } else { item };
            let step = range.get("step")?.as_i64().unwrap_or(1);
            Some(Index::Range { start: range["start"].as_i64(), end: range["stop"].as_i64(), step })
        }
        _ => None,
    };
    match items {
        Value::Null => None,
        Value::Array(items) => items.iter().map(item).collect(),
        single => Some(vec![item(single)?]),
    }
}

fn binary(name: &str) -> Option<Binary> {
    Some(match name {
        "add" | "addv2" | "biasadd" => Binary::Add,
        "subtract" | "sub" => Binary::Sub,
        "multiply" | "mul" => Binary::Mul,
        "truediv" | "truedivide" | "divide" | "realdiv" => Binary::Div,
        "pow" | "power" => Binary::Pow,
        "maximum" => Binary::Max,
        "minimum" => Binary::Min,
        "equal" | "notequal" | "less" | "lessequal" | "greater" | "greaterequal" => Binary::Compare,
        _ => return None,
    })
}

fn reduction(name: &str) -> Option<Reduce> {
    Some(match name.trim_start_matches("reduce") {
        "mean" => Reduce::Mean,
        "sum" => Reduce::Sum,
        "max" | "amax" => Reduce::Max,
        "min" | "amin" => Reduce::Min,
        "prod" => Reduce::Prod,
        "argmax" | "argmin" => Reduce::ArgMax,
        _ => return None,
    })
}
