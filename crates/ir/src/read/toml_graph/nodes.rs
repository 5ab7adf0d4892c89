//! The nodes and constants of a graph file: their names and wiring first, then their place in the graph.

use foldhash::{HashMap, HashSet};

use super::fields::Fields;
use super::name_taken;
use super::ops::Blank;
use super::sizes::{SHAPE, Size, Symbols};
use crate::names::nearest;
use crate::read::order::Wiring;
use crate::read::{ReadError, ReadResult};
use crate::{DType, Graph, GraphBuilder, NodeSpec, Op, Origin, Shape, ShapeError, TensorId, Unary, WeightSample};

const NAMES: &str = "a tensor's name, or a list of them";

/// What must be known of every node before any can be added.
pub struct Entry {
    name: String,
    blank: &'static Blank,
    inputs: Vec<String>,
    pub outputs: Vec<String>,
}

impl Entry {
    pub fn read(fields: &mut Fields<'_>, index: usize, previous: String) -> ReadResult<Self> {
        let blank = Blank::named(fields)?;
        let name = fields.get("name", "text in quotes")?.unwrap_or_else(|| format!("{}_{index}", blank.name));
        let inputs = fields.list("in", NAMES)?.unwrap_or_else(|| vec![previous]);
        let outputs = fields.list("out", NAMES)?.unwrap_or_else(|| vec![name.clone()]);
        if outputs.is_empty() || outputs.iter().any(String::is_empty) {
            return Err(fields.wrong("out", NAMES));
        }
        Ok(Self { name, blank, inputs, outputs })
    }

    pub fn wiring(&self) -> Wiring<'_> {
        Wiring::of(&self.name, &self.inputs, &self.outputs)
    }
}

pub struct Assembler {
    builder: GraphBuilder,
    symbols: Symbols,
    /// Every tensor that the file names.
    names: HashSet<String>,
    tensors: HashMap<String, TensorId>,
    /// Constants that no node has read yet.
    constants: HashMap<String, (Shape, DType)>,
}

impl Assembler {
    pub fn new(builder: GraphBuilder, symbols: Symbols, constants: Vec<Fields<'_>>) -> ReadResult<Self> {
        let graph = builder.graph();
        let tensors: HashMap<_, _> = graph.inputs().iter().map(|&id| (graph.tensor(id).name.clone(), id)).collect();
        let names = tensors.keys().cloned().collect();
        let mut assembler = Self { builder, symbols, names, tensors, constants: HashMap::default() };
        for mut fields in constants {
            let name: String = fields.require("name", "text in quotes")?;
            let sizes: Vec<Size> = fields.require("shape", SHAPE)?;
            let shape = assembler.symbols.shape(&sizes).map_err(|error| fields.locate_key("shape", error))?;
            let dtype = fields.dtype("dtype")?.unwrap_or(DType::Fp32);
            fields.finish()?;
            assembler.claim(&name).map_err(|error| fields.locate(error))?;
            assembler.constants.insert(name, (shape, dtype));
        }
        Ok(assembler)
    }

    fn claim(&mut self, name: &str) -> ReadResult<()> {
        if self.names.insert(name.into()) { Ok(()) } else { Err(name_taken(name)) }
    }

    /// Records the names that a node writes.
    pub fn check_new(&mut self, entry: &Entry) -> ReadResult<()> {
        entry.outputs.iter().try_for_each(|name| self.claim(name))
    }

    /// Checks the names that a node reads, once all are recorded.
    pub fn check_known(&self, entry: &Entry) -> ReadResult<()> {
        let Some(unknown) = entry.inputs.iter().find(|name| !self.names.contains(*name)) else { return Ok(()) };
        let mut names: Vec<&str> = self.names.iter().map(String::as_str).collect();
        names.sort_unstable();
        let hint = nearest(unknown, names).unwrap_or_default();
        Err(ReadError::new(format!("there is no tensor '{unknown}'")).remedy(format!("the nearest is '{hint}'")))
    }

    /// Whether a tensor exists before any node runs.
    pub fn is_given(&self, name: &str) -> bool {
        self.tensors.contains_key(name) || self.constants.contains_key(name)
    }

    /// A constant's size of 0 is that of `beside`, the operand that it is first read with.
    fn tensor(&mut self, name: &str, beside: Option<TensorId>) -> Result<TensorId, ShapeError> {
        if let Some((mut shape, dtype)) = self.constants.remove(name) {
            let other = beside.map_or(&[][..], |id| self.builder.shape(id));
            for (size, other) in shape.0.iter_mut().rev().zip(other.iter().rev()).filter(|(size, _)| **size == 0) {
                *size = *other;
            }
            self.tensors.insert(name.into(), self.builder.constant(name, shape, dtype)?);
        }
        Ok(self.tensors[name])
    }

    pub fn add(&mut self, entry: &Entry, fields: &mut Fields<'_>) -> ReadResult<()> {
        let failed = |fields: &Fields<'_>, error: ShapeError| {
            fields.locate(ReadError::from(error).at_node(&entry.name, &entry.blank.name))
        };
        let beside = entry.inputs.iter().find_map(|name| self.tensors.get(name)).copied();
        let inputs = entry.inputs.iter().map(|name| self.tensor(name, beside)).collect::<Result<Vec<_>, _>>();
        let inputs = inputs.map_err(|error| failed(fields, error))?;
        let shape = inputs.first().map(|&id| self.builder.shape(id).clone()).unwrap_or_default();
        let op = entry.blank.fill(fields, &shape, &self.symbols)?;
        let flatten = matches!(op, Op::Dense { .. }) && fields.flag("flatten", shape.len() == 4)?;
        let spec = NodeSpec {
            name: entry.name.clone(),
            origins: read_origins(fields, entry, &op)?,
            op,
            inputs,
            output_names: entry.outputs.clone(),
            weight_dtype: fields.dtype("weight_dtype")?,
            sample: WeightSample {
                sparsity_pct: read_sparsity(fields)?,
                bits: read_bits(fields)?,
                is_shared: fields.flag("shared_weights", false)?,
            },
        };
        let (dtypes, activation) = (fields.dtypes("dtype")?, fields.choice("activation")?);
        fields.finish()?;
        let outputs = self.emit(spec, flatten, &dtypes, activation).map_err(|error| failed(fields, error))?;
        if outputs.len() < entry.outputs.len() {
            return Err(fields.wrong("out", &format!("no more names than the node's {} output(s)", outputs.len())));
        }
        self.tensors.extend(entry.outputs.iter().cloned().zip(outputs));
        Ok(())
    }

    /// Adds a node, with the view before it and the activation after it that its keys ask for.
    fn emit(
        &mut self,
        mut spec: NodeSpec,
        flatten: bool,
        dtypes: &[DType],
        activation: Option<Unary>,
    ) -> Result<Vec<TensorId>, ShapeError> {
        let (name, output) = (spec.name.clone(), spec.output_names[0].clone());
        if flatten {
            let view = NodeSpec::new(format!("{name}/flatten"), Op::Reshape(vec![0, -1]), &spec.inputs);
            spec.inputs = vec![self.builder.add(view)?];
        }
        if activation.is_some() {
            spec.output_names[0] = format!("{output}/linear");
            let own = spec.origins.iter_mut().filter(|origin| origin.output == output);
            own.for_each(|origin| origin.output.clone_from(&spec.output_names[0]));
        }
        let mut outputs = self.builder.add_many(spec)?;
        outputs.iter().zip(dtypes.iter().cycle()).for_each(|(&id, &dtype)| self.builder.set_dtype(id, dtype));
        if let Some(function) = activation {
            let op = Op::Unary(function);
            let spec = NodeSpec::new(format!("{name}/{function}"), op.clone(), &outputs[..1]);
            outputs[0] = self.builder.add(spec.from_source(op.name(), &output))?;
        }
        Ok(outputs)
    }

    pub fn finish(mut self, wanted: &[&str]) -> Result<Graph, ShapeError> {
        let outputs = wanted.iter().map(|name| self.tensor(name, None)).collect::<Result<Vec<_>, _>>()?;
        self.builder.finish(&outputs)
    }
}

fn read_sparsity(fields: &mut Fields<'_>) -> ReadResult<u8> {
    const EXPECTED: &str = "a whole number from 0 to 99";
    match fields.get("sparsity_pct", EXPECTED)?.unwrap_or(0) {
        pct @ 0..100 => Ok(pct),
        _ => Err(fields.wrong("sparsity_pct", EXPECTED)),
    }
}

fn read_bits(fields: &mut Fields<'_>) -> ReadResult<Option<f64>> {
    const EXPECTED: &str = "a number from 0 to 32";
    match fields.get("weight_entropy_bits", EXPECTED)? {
        bits @ (None | Some(0.0..=32.0)) => Ok(bits),
        _ => Err(fields.wrong("weight_entropy_bits", EXPECTED)),
    }
}

/// A node is its own origin unless `origins` says otherwise; `absorbs` adds to that.
fn read_origins(fields: &mut Fields<'_>, entry: &Entry, op: &Op) -> ReadResult<Vec<Origin>> {
    const EXPECTED: &str = "a list of [node, operator, output tensor]";
    let own = || vec![[entry.name.clone(), op.name().into(), entry.outputs[0].clone()]];
    let mut origins: Vec<[String; 3]> = fields.get("origins", EXPECTED)?.unwrap_or_else(own);
    origins.extend(fields.get::<Vec<_>>("absorbs", EXPECTED)?.unwrap_or_default());
    Ok(origins.into_iter().map(|[name, op, output]| Origin { name, op, output }).collect())
}
