//! A TFLite file as plain data, with every index checked. Slot numbers are those of `schema.fbs`.

use super::builtins;
use super::flat::{Flatbuffer, Table, corrupt};
use crate::limits::MAX_NODES;
use crate::read::emit::Names;
use crate::read::{ReadError, ReadResult};
use crate::{DType, WeightSample};

/// Longer integer constants are data, not shapes or axes.
pub(super) const MAX_INTEGERS: usize = 1024;

pub(super) struct Model<'a> {
    pub description: String,
    /// The main one first.
    pub subgraphs: Vec<Subgraph<'a>>,
}

pub(super) struct Subgraph<'a> {
    pub tensors: Vec<FileTensor<'a>>,
    pub operators: Vec<Operator<'a>>,
    pub inputs: Vec<usize>,
    pub outputs: Vec<usize>,
}

pub(super) struct FileTensor<'a> {
    /// Made unique.
    pub name: String,
    pub shape: Vec<i64>,
    /// The shape with -1 for sizes that are open; empty if none is.
    pub signature: Vec<i64>,
    /// Tells a scalar from a tensor of unknown shape.
    pub has_rank: bool,
    type_code: u8,
    data: &'a [u8],
}

pub(super) struct Operator<'a> {
    /// The kind and the place in the file, such as `conv_2d_3`: tensor names are too long to serve.
    pub name: String,
    pub kind: String,
    pub is_builtin: bool,
    /// `None` for an optional input that is left out.
    pub inputs: Vec<Option<usize>>,
    pub outputs: Vec<usize>,
    pub options: Table<'a>,
    pub custom_options: &'a [u8],
}

impl<'a> Model<'a> {
    pub fn parse(file: &'a Flatbuffer<'a>) -> ReadResult<Self> {
        let root = file.root()?;
        let kinds = each(root, 1, |_, code| operator_kind(code))?;
        let buffers = each(root, 4, |_, buffer| match buffer.long(1)? {
            0 | 1 => buffer.bytes(0),
            offset => file.range(offset, buffer.long(2)?),
        })?;
        if let Some(how) = kinds.iter().find_map(|(kind, _)| compiled_by(kind)) {
            return Err(ReadError::compiled(how));
        }
        let mut items = 0;
        let subgraphs = each(root, 2, |index, graph| {
            items += graph.tables(0)?.len() + graph.tables(3)?.len();
            check_count(items / 2)?;
            Subgraph::parse(graph, index, &kinds, &buffers)
        })?;
        if subgraphs.is_empty() {
            return Err(corrupt("it holds no subgraph"));
        }
        Ok(Self { description: root.string(3)?, subgraphs })
    }
}

impl<'a> Subgraph<'a> {
    fn parse(graph: Table<'a>, place: usize, kinds: &[(String, bool)], buffers: &[&'a [u8]]) -> ReadResult<Self> {
        let prefix = if place == 0 { String::new() } else { format!("subgraph_{place}/") };
        let mut names = Names::with_capacity(graph.tables(0)?.len().min(buffers.len()));
        let tensors = each(graph, 0, |index, tensor| {
            let name = tensor.string(3)?;
            Ok(FileTensor {
                name: names.claim(&if name.is_empty() { format!("tensor_{index}") } else { name }),
                shape: tensor.ints(0)?,
                signature: tensor.ints(7)?,
                has_rank: tensor.flag(8)?,
                type_code: tensor.byte(1)?,
                data: buffers.get(tensor.int(2, 0)? as usize).copied().unwrap_or_default(),
            })
        })?;
        let tensor = |index| checked(index, tensors.len(), "tensor");
        let list = |table: Table, slot| table.ints(slot)?.into_iter().map(tensor).collect::<ReadResult<Vec<_>>>();
        let operators = each(graph, 3, |index, operator| {
            let (kind, is_builtin) = kinds[checked(operator.int(0, 0)?, kinds.len(), "operator code")?].clone();
            let inputs = operator.ints(1)?.into_iter().map(|index| (index != -1).then(|| tensor(index)).transpose());
            Ok(Operator {
                name: format!("{prefix}{}_{index}", kind.to_lowercase()),
                // The newer operators have their options in a second union.
                options: operator.table(if kind.starts_with("STABLEHLO") { 12 } else { 4 })?,
                kind,
                is_builtin,
                inputs: inputs.collect::<ReadResult<_>>()?,
                outputs: list(operator, 2)?,
                custom_options: operator.bytes(5)?,
            })
        })?;
        let (inputs, outputs) = (list(graph, 1)?, list(graph, 2)?);
        Ok(Self { tensors, operators, inputs, outputs })
    }

    pub fn names<'i>(&self, tensors: impl IntoIterator<Item = &'i usize>) -> Vec<&str> {
        tensors.into_iter().map(|&index| self.tensors[index].name.as_str()).collect()
    }
}

impl FileTensor<'_> {
    /// The nearest of our types.
    pub fn dtype(&self) -> DType {
        match self.type_code {
            0 | 8 | 10 | 11 => DType::Fp32,
            1 => DType::Fp16,
            18 => DType::Bf16,
            17 => DType::Int4,
            7 | 16 => DType::Int16,
            2 | 4 | 12 | 15 => DType::Int32,
            _ => DType::Int8,
        }
    }

    pub fn sample(&self) -> WeightSample {
        match self.type_code {
            3 => WeightSample::of_unsigned(self.data),
            9 => WeightSample::of_signed(self.data),
            _ => WeightSample::default(),
        }
    }

    /// The values of a short constant of booleans, or of 32-bit or 64-bit integers.
    pub fn integers(&self) -> Option<Vec<i64>> {
        if (self.data.is_empty() && !self.shape.contains(&0)) || self.data.len() > MAX_INTEGERS * size_of::<i32>() {
            return None;
        }
        match self.type_code {
            2 => Some(self.data.as_chunks().0.iter().map(|&bytes| i32::from_le_bytes(bytes).into()).collect()),
            6 => Some(self.data.iter().map(|&byte| byte.into()).collect()),
            4 => Some(self.data.as_chunks().0.iter().map(|&bytes| i64::from_le_bytes(bytes)).collect()),
            _ => None,
        }
    }
}

fn each<'a, T>(
    parent: Table<'a>,
    slot: u16,
    mut read: impl FnMut(usize, Table<'a>) -> ReadResult<T>,
) -> ReadResult<Vec<T>> {
    let tables = parent.tables(slot)?;
    check_count(tables.len())?;
    let mut items = Vec::with_capacity(tables.len());
    for (index, table) in tables.enumerate() {
        items.push(read(index, table?)?);
    }
    Ok(items)
}

fn check_count(count: usize) -> ReadResult<()> {
    const LIMIT: usize = 4 * MAX_NODES;
    if count > LIMIT {
        return Err(ReadError::new(format!("the file has more than the limit of {LIMIT} tensors or operators")));
    }
    Ok(())
}

/// Its name, and whether it is built in.
fn operator_kind(code: Table) -> ReadResult<(String, bool)> {
    // Codes past 127 moved to a wider field, which older files lack.
    let builtin = builtins::name(code.int(3, 0)?.max(code.byte(0)?.into()));
    let custom: String = code.string(1)?.chars().take(64).collect();
    let is_known = !builtin.starts_with("BUILTIN_");
    Ok(if builtin == "CUSTOM" && !custom.is_empty() { (custom, false) } else { (builtin, is_known) })
}

fn compiled_by(kind: &str) -> Option<&'static str> {
    Some(match kind {
        "ethos-u" => "Arm's Vela compiled",
        "edgetpu-custom-op" => "the Edge TPU compiler compiled",
        "NeutronGraph" => "NXP's Neutron converter compiled",
        "DISPATCH_OP" | "DELEGATE" => "was compiled for one accelerator",
        _ => return None,
    })
}

fn checked(index: i64, count: usize, what: &str) -> ReadResult<usize> {
    let valid = usize::try_from(index).ok().filter(|&index| index < count);
    valid.ok_or_else(|| corrupt(format!("it refers to {what} {index}, but has {count}")))
}
