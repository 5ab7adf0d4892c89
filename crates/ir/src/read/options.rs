//! What the user may change while a model is read: input sizes, symbolic dimensions and outputs.

use super::{ReadError, ReadResult};
use crate::Shape;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ReadOptions {
    /// In the file's own axis order. Without a name, a shape is for the first input.
    pub input_shapes: Vec<(Option<String>, Shape)>,
    pub dims: Vec<(String, u64)>,
    /// Tensors at which to cut the graph; empty for the file's own outputs.
    pub outputs: Vec<String>,
}

/// One size of an input as the file declares it.
#[derive(Clone, Debug, PartialEq)]
pub enum Dim {
    Fixed(u64),
    Named(String),
    Unknown,
}

/// An input as the file declares it; `dims` is `None` where even the rank is missing.
#[derive(Clone, Debug)]
pub struct DeclaredInput {
    pub name: String,
    pub dims: Option<Vec<Dim>>,
}

impl ReadOptions {
    /// The shape of each input, in the file's axis order. An option that names nothing in the file is an error.
    pub fn resolve_inputs(&self, declared: &[DeclaredInput]) -> ReadResult<Vec<Shape>> {
        let given = self.given_shapes(declared)?;
        let symbols = self.symbols(declared, &given)?;
        let resolve = |(input, given): (&DeclaredInput, Option<&Shape>)| {
            given.map_or_else(|| declared_shape(input, &symbols), |shape| Ok(shape.clone()))
        };
        declared.iter().zip(given).map(resolve).collect()
    }

    fn given_shapes(&self, declared: &[DeclaredInput]) -> ReadResult<Vec<Option<&Shape>>> {
        let mut given = vec![None; declared.len()];
        for (name, shape) in &self.input_shapes {
            let Some(index) = declared.iter().position(|input| name.as_ref().is_none_or(|name| *name == input.name))
            else {
                let names: Vec<&str> = declared.iter().map(|input| input.name.as_str()).collect();
                return Err(ReadError::new(format!("there is no input '{}'", name.as_deref().unwrap_or_default()))
                    .remedy(format!("--input-shape takes one of: {}", names.join(", "))));
            };
            let input = &declared[index];
            if let Some(rank) = input.dims.as_ref().map(Vec::len).filter(|&rank| rank != shape.len()) {
                return Err(ReadError::new(format!("input '{}' has {rank} axes, not {}", input.name, shape.len()))
                    .remedy("give --input-shape every axis, the batch included, in the file's own order"));
            }
            if let Some(order) = input.dims.as_deref().and_then(|dims| order_mistaken_in(shape, dims)) {
                return Err(ReadError::new(format!(
                    "{shape} has the channels of input '{}' on the wrong axis",
                    input.name
                ))
                .remedy(format!("this model writes its input as {order}")));
            }
            if given[index].replace(shape).is_some() {
                return Err(ReadError::new(format!("input '{}' is given two shapes", input.name))
                    .remedy("name each input: --input-shape NAME=1x3x224x224"));
            }
        }
        Ok(given)
    }

    /// Values of symbolic dimensions: from `--dim`, then from the inputs whose whole shape was given.
    fn symbols<'a>(
        &'a self,
        declared: &'a [DeclaredInput],
        given: &[Option<&Shape>],
    ) -> ReadResult<Vec<(&'a str, u64)>> {
        let mut symbols: Vec<(&str, u64)> = self.dims.iter().rev().map(|(name, size)| (name.as_str(), *size)).collect();
        let mut known = Vec::new();
        for (input, given) in declared.iter().zip(given) {
            for (axis, dim) in input.dims.iter().flatten().enumerate() {
                if let Dim::Named(name) = dim {
                    known.push(name.as_str());
                    symbols.extend(given.map(|shape| (name.as_str(), shape[axis])));
                }
            }
        }
        known.sort_unstable();
        known.dedup();
        match self.dims.iter().find(|(name, _)| !known.contains(&name.as_str())) {
            None => Ok(symbols),
            Some((name, _)) => {
                Err(ReadError::new(format!("there is no symbolic dimension '{name}'")).remedy(if known.is_empty() {
                    "this model's sizes are fixed; change them with --input-shape".into()
                } else {
                    format!("--dim takes one of: {}", known.join(", "))
                }))
            }
        }
    }
}

/// The file's axis order, if `given` moves an image's few channels to the other end.
fn order_mistaken_in(given: &Shape, declared: &[Dim]) -> Option<&'static str> {
    const MAX_IMAGE_CHANNELS: u64 = 4;
    let moved = |from: usize, to: usize| match declared[from] {
        Dim::Fixed(channels @ ..=MAX_IMAGE_CHANNELS) => {
            given[to] == channels && given[from] > MAX_IMAGE_CHANNELS && declared[to] != declared[from]
        }
        _ => false,
    };
    let orders = [(1, 3, "NCHW"), (3, 1, "NHWC")];
    orders.into_iter().find(|&(from, to, _)| declared.len() == 4 && moved(from, to)).map(|(.., order)| order)
}

fn declared_shape(input: &DeclaredInput, symbols: &[(&str, u64)]) -> ReadResult<Shape> {
    let name = &input.name;
    let missing = |what: String| {
        ReadError::new(format!("the file does not give {what} of input '{name}'"))
            .remedy(format!("give the whole shape, such as --input-shape {name}=1x3x224x224"))
    };
    let dims = input.dims.as_ref().ok_or_else(|| missing("the size".into()))?;
    let size = |(axis, dim): (usize, &Dim)| match dim {
        Dim::Fixed(size) => Ok(*size),
        Dim::Named(symbol) => match symbols.iter().find(|(known, _)| known == symbol) {
            Some(&(_, size)) => Ok(size),
            None if axis == 0 => Ok(1),
            None => Err(ReadError::new(format!("dimension '{symbol}' of input '{name}' has no size"))
                .remedy(format!("set it with --dim {symbol}=N"))),
        },
        Dim::Unknown if axis == 0 => Ok(1),
        Dim::Unknown => Err(missing(format!("axis {axis}"))),
    };
    dims.iter().enumerate().map(size).collect::<ReadResult<_>>().map(Shape)
}
