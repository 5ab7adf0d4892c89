//! The inputs of a graph file, and sizes that are numbers or symbols.

use std::collections::{BTreeMap, HashSet};

use serde::Deserialize;
use strum::{Display, EnumIter};

use super::fields::Fields;
use super::name_taken;
use crate::read::{DeclaredInput, Dim, ReadError, ReadOptions, ReadResult};
use crate::{AxisOrder, DType, GraphBuilder, Shape};

pub const SHAPE: &str = "a list of sizes: numbers, or names of dimensions in quotes";

#[derive(Deserialize)]
#[serde(untagged)]
pub enum Size {
    Number(i64),
    Symbol(String),
}

#[derive(Display, EnumIter)]
#[strum(serialize_all = "lowercase")]
enum Layout {
    Nchw,
    Nhwc,
}

#[derive(Default)]
pub struct Symbols {
    values: BTreeMap<String, u64>,
    /// Whether an input differs from a size that the file fixes.
    resized: bool,
}

impl Symbols {
    pub fn resolve(&self, sizes: &[Size]) -> ReadResult<Vec<i64>> {
        let resolve = |size: &Size| match size {
            Size::Number(size) => Ok(*size),
            Size::Symbol(name) => self.values.get(name).map(|&size| size as i64).ok_or_else(|| {
                ReadError::new(format!("no input has a dimension '{name}'")).remedy("use it in an input's shape")
            }),
        };
        sizes.iter().map(resolve).collect()
    }

    pub fn shape(&self, sizes: &[Size]) -> ReadResult<Shape> {
        let sizes = self.resolve(sizes)?.into_iter().map(u64::try_from).collect::<Result<_, _>>();
        sizes.map(Shape).map_err(|_| ReadError::new("a size cannot be negative"))
    }

    /// A shape that cannot be inferred, and so holds only for the input sizes that the file was written for.
    pub fn fixed_shape(&self, sizes: &[Size]) -> ReadResult<Shape> {
        if self.resized {
            return Err(ReadError::new("an opaque node's shapes do not follow --input-shape")
                .remedy("cut the graph before it with --outputs, or write its shapes with symbolic dimensions"));
        }
        self.shape(sizes)
    }
}

pub struct Inputs<'t> {
    declared: Vec<DeclaredInput>,
    details: Vec<(Fields<'t>, DType, AxisOrder)>,
    defaults: BTreeMap<String, u64>,
}

impl<'t> Inputs<'t> {
    pub fn read(file: &mut Fields<'t>) -> ReadResult<Self> {
        let defaults = file.get("dims", "a table of sizes, such as { length = 128 }")?.unwrap_or_default();
        let mut inputs = Self { declared: Vec::new(), details: Vec::new(), defaults };
        let mut names = HashSet::new();
        for mut fields in file.tables("inputs")? {
            let name = fields.get("name", "text in quotes")?.unwrap_or_else(|| "input".to_string());
            if !names.insert(name.clone()) {
                return Err(fields.locate(name_taken(&name)));
            }
            let dim = |size| match size {
                Size::Number(size) => u64::try_from(size).ok().map(Dim::Fixed),
                Size::Symbol(name) => Some(Dim::Named(name)),
            };
            let dims = fields.require::<Vec<Size>>("shape", SHAPE)?.into_iter().map(dim).collect::<Option<_>>();
            let dims = dims.ok_or_else(|| fields.wrong("shape", "positive sizes, or names such as \"batch\""))?;
            let dtype = fields.dtype("dtype")?.unwrap_or(DType::Fp32);
            let order = match fields.choice("layout")? {
                Some(Layout::Nhwc) => AxisOrder::ChannelsLast,
                Some(Layout::Nchw) | None => AxisOrder::ChannelsFirst,
            };
            fields.finish()?;
            inputs.declared.push(DeclaredInput { name, dims: Some(dims) });
            inputs.details.push((fields, dtype, order));
        }
        if inputs.declared.is_empty() {
            return Err(file.missing("inputs").remedy("add inputs = [{ shape = [1, 3, 224, 224] }]"));
        }
        let used: HashSet<&String> = inputs.declared.iter().flat_map(DeclaredInput::symbols).collect();
        if let Some(name) = inputs.defaults.keys().find(|name| !used.contains(name)) {
            return Err(file.locate_key("dims", ReadError::new(format!("no input has a dimension '{name}'"))));
        }
        Ok(inputs)
    }

    /// Adds the inputs at the sizes that the user, or else the file, asks for.
    pub fn add_to(self, builder: &mut GraphBuilder, options: &ReadOptions) -> ReadResult<Symbols> {
        let mut defaults = self.defaults;
        for (name, _) in &options.input_shapes {
            let given = self.declared.iter().find(|input| name.as_ref().is_none_or(|name| *name == input.name));
            given.into_iter().flat_map(DeclaredInput::symbols).for_each(|symbol| _ = defaults.remove(symbol));
        }
        // Of two values for one dimension, the later holds.
        let dims = defaults.into_iter().chain(options.dims.iter().cloned()).collect();
        let shapes = ReadOptions { dims, ..options.clone() }.resolve_inputs(&self.declared)?;
        let mut symbols = Symbols::default();
        for ((input, (fields, dtype, order)), shape) in self.declared.into_iter().zip(self.details).zip(shapes) {
            for (dim, &size) in input.dims.into_iter().flatten().zip(shape.iter()) {
                match dim {
                    Dim::Named(name) => _ = symbols.values.insert(name, size),
                    fixed => symbols.resized |= fixed != Dim::Fixed(size),
                }
            }
            let shape = if order == AxisOrder::ChannelsLast { Shape::from_channels_last(&shape) } else { shape };
            builder.input(&input.name, shape, dtype, order).map_err(|error| fields.locate(error.into()))?;
        }
        Ok(symbols)
    }
}
