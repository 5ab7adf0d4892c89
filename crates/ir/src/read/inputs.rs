//! The shapes of a model's inputs, from what its file declares and what the user gives.

use super::open_sizes::OpenSizes;
use super::{ReadError, ReadOptions, ReadResult, shell_word};
use crate::Shape;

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

impl DeclaredInput {
    /// The names among its sizes.
    pub(super) fn symbols(&self) -> impl Iterator<Item = &String> {
        self.dims.iter().flatten().filter_map(|dim| if let Dim::Named(name) = dim { Some(name) } else { None })
    }
}

impl ReadOptions {
    /// The shape of each input, in the file's axis order. An option that names nothing in the file is an error.
    pub fn resolve_inputs(&self, declared: &[DeclaredInput]) -> ReadResult<Vec<Shape>> {
        self.open_sizes(declared).finish()?;
        self.size_inputs(declared, declared.len())
    }

    /// The same for a reader that checks `dims` itself, with [`OpenSizes`]. Only the first `needed` inputs get a shape.
    pub(super) fn size_inputs(&self, declared: &[DeclaredInput], needed: usize) -> ReadResult<Vec<Shape>> {
        let given = self.given_shapes(declared).map_err(ReadError::in_options)?;
        let symbols = self.symbols(declared, &given);
        let inputs = || declared.iter().zip(&given).take(needed);
        let shapes = inputs().map(|(input, given)| given.cloned().or_else(|| declared_shape(input, &symbols)));
        shapes.collect::<Option<_>>().ok_or_else(|| {
            let open = inputs().filter(|(input, given)| given.is_none() && declared_shape(input, &symbols).is_none());
            missing_sizes(&Vec::from_iter(open.map(|(input, _)| input)), &symbols)
        })
    }

    pub(super) fn open_sizes(&self, declared: &[DeclaredInput]) -> OpenSizes {
        OpenSizes::new(&self.dims, declared.iter().flat_map(DeclaredInput::symbols))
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
                return Err(ReadError::new(format!("input '{}' is given two shapes", input.name)).remedy(format!(
                    "name each input, as in --input-shape {}",
                    shell_word(&format!("{}={shape}", input.name))
                )));
            }
        }
        Ok(given)
    }

    /// Values of symbolic dimensions: from `--dim`, then from the inputs whose whole shape was given. One that leads any
    /// input is otherwise a batch of 1.
    fn symbols<'a>(&'a self, declared: &'a [DeclaredInput], given: &[Option<&Shape>]) -> Symbols<'a> {
        let named = || {
            let dims = declared.iter().zip(given).flat_map(|(input, given)| {
                input.dims.iter().flatten().enumerate().map(move |(axis, dim)| (dim, axis, given))
            });
            dims.filter_map(
                |(dim, axis, given)| if let Dim::Named(name) = dim { Some((&**name, axis, given)) } else { None },
            )
        };
        let batches = named().filter(|&(_, axis, _)| axis == 0).map(|(name, ..)| (name, 1));
        let from_shapes = named().filter_map(|(name, axis, given)| Some((name, given.as_ref()?[axis])));
        batches.chain(from_shapes).chain(self.dims.iter().map(|(name, size)| (name.as_str(), *size))).collect()
    }
}

type Symbols<'a> = foldhash::HashMap<&'a str, u64>;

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

fn size_of(dim: &Dim, axis: usize, symbols: &Symbols<'_>) -> Option<u64> {
    match dim {
        Dim::Fixed(size) => Some(*size),
        Dim::Named(symbol) => symbols.get(symbol.as_str()).copied(),
        Dim::Unknown => (axis == 0).then_some(1),
    }
}

fn declared_shape(input: &DeclaredInput, symbols: &Symbols<'_>) -> Option<Shape> {
    let sizes = input.dims.as_ref()?.iter().enumerate().map(|(axis, dim)| size_of(dim, axis, symbols));
    sizes.collect::<Option<_>>().map(Shape)
}

/// Names the first size that is missing. The remedy has an example for each, so that following it is enough.
fn missing_sizes(inputs: &[&DeclaredInput], symbols: &Symbols<'_>) -> ReadError {
    let (mut causes, mut options, mut symbols) = (Vec::new(), Vec::new(), symbols.clone());
    for DeclaredInput { name, dims } in inputs {
        let whole_shape = |shape: Shape| format!("--input-shape {}", shell_word(&format!("{name}={shape}")));
        let Some(dims) = dims else {
            causes.push(format!("the file does not give the size of input '{name}'"));
            options.push(whole_shape([1, 3, IMAGE_SIDE, IMAGE_SIDE].into()));
            continue;
        };
        let mut needs_whole_shape = false;
        let sizes = Vec::from_iter(dims.iter().enumerate().map(|(axis, dim)| {
            size_of(dim, axis, &symbols).unwrap_or_else(|| {
                let size = example_size(dims, axis);
                if let Dim::Named(symbol) = dim {
                    causes.push(format!("dimension '{symbol}' of input '{name}' has no size"));
                    options.push(OpenSizes::option(symbol, size));
                    symbols.insert(symbol, size);
                } else {
                    causes.push(format!("the file does not give axis {axis} of input '{name}'"));
                    needs_whole_shape = true;
                }
                size
            })
        }));
        options.extend(needs_whole_shape.then(|| whole_shape(Shape(sizes))));
    }
    ReadError::new(causes.swap_remove(0)).remedy(format!("give your own sizes, as in {}", options.join(" ")))
}

const IMAGE_SIDE: u64 = 224;

fn example_size(dims: &[Dim], axis: usize) -> u64 {
    const LENGTH: u64 = 128;
    match dims {
        [_, .., Dim::Fixed(..=4)] | [_, Dim::Fixed(..=4), ..] if dims.len() == 4 => IMAGE_SIDE,
        [_, _, Dim::Named(_) | Dim::Unknown, Dim::Named(_) | Dim::Unknown] => [1, 3, IMAGE_SIDE, IMAGE_SIDE][axis],
        _ => LENGTH,
    }
}
