//! The form that passes work on: steps, each a future command, over values, each a future buffer.

use std::fmt::Write;
use std::ops::Range;

use npusim_hw::{Kernel, Operator};
use npusim_ir::{DType, Graph, NodeId, TensorId};
use npusim_timing::{Engine, FreeReason, LayoutId, Member, Work};

use crate::rows::RowMap;

#[derive(Debug, Default)]
pub(crate) struct Plan {
    /// In execution order.
    pub steps: Vec<Step>,
    pub values: Vec<Value>,
    /// Consecutive runs of steps that cover them all; empty until the tile pass.
    pub groups: Vec<Group>,
    pub free_nodes: Vec<(NodeId, FreeReason)>,
    pub host_nodes: Vec<(NodeId, String)>,
}

pub(crate) type ValueId = usize;
pub(crate) type StepId = usize;

/// An activation. Views of one tensor are one value.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Value {
    pub tensor: TensorId,
    /// `[rows, columns, channels]`.
    pub map: [u64; 3],
    pub dtype: DType,
    pub is_input: bool,
    pub is_output: bool,
    pub layout: Option<LayoutId>,
    /// Its size in its layout; 0 until the layout pass.
    pub bytes: u64,
    /// Its size when written out, which for a graph output is in the host's layout.
    pub written_bytes: u64,
}

#[derive(Clone, Debug)]
pub(crate) struct Step {
    pub engine: Engine,
    pub on_host: bool,
    /// The head's operator, as fusion rules name it.
    pub operator: Option<Operator>,
    pub members: Vec<Member>,
    pub works: Vec<Work>,
    /// Activations only: constants travel as weights.
    pub inputs: Vec<Operand>,
    pub outputs: Vec<ValueId>,
    pub rows: RowMap,
    pub in_layout: Option<LayoutId>,
    /// The input whose buffer the output overwrites.
    pub overwrites: Option<ValueId>,
    /// Weights fetched for one run, and weights stored; they differ for a table that is only looked into.
    pub weight_bytes: u64,
    pub stored_weight_bytes: u64,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Operand {
    pub value: ValueId,
    pub part: Part,
}

/// How much of an operand one tile needs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Part {
    InputRows,
    OutputRows,
    Whole,
}

#[derive(Clone, Debug)]
pub(crate) struct Group {
    pub steps: Range<StepId>,
    pub run: Run,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Run {
    /// One step, with all its operands brought into SRAM.
    Resident,
    /// One step that streams whichever operands are not in SRAM.
    Streamed { weight_passes: u64 },
    /// A chain, run depth-first on each tile of rows. Its result goes to external memory.
    Tiled { tiles: u64 },
}

impl Step {
    pub fn new(engine: Engine, operator: Option<Operator>, member: Member, work: Work, rows: RowMap) -> Self {
        Self {
            engine,
            on_host: false,
            operator,
            members: vec![member],
            works: vec![work],
            inputs: Vec::new(),
            outputs: Vec::new(),
            rows,
            in_layout: None,
            overwrites: None,
            weight_bytes: 0,
            stored_weight_bytes: 0,
        }
    }

    pub fn kernel(&self) -> Kernel {
        self.works[0].kernel
    }

    /// The graph node that the head is, or is there for.
    pub fn node(&self) -> NodeId {
        let head = self.members.iter().find(|member| !matches!(member, Member::Folded(_)));
        head.unwrap_or(&self.members[0]).serves()
    }

    /// Each input once, though it may be read twice, as in `x * x`.
    pub fn distinct_inputs(&self) -> impl Iterator<Item = Operand> {
        let repeats = |index: usize| index > 0 && self.inputs[index - 1].value == self.inputs[index].value;
        (0..self.inputs.len()).filter(move |&index| !repeats(index)).map(|index| self.inputs[index])
    }
}

impl Plan {
    pub fn add_value(&mut self, value: Value) -> ValueId {
        self.values.push(value);
        self.values.len() - 1
    }

    /// A step on the array that makes an altered copy of a value.
    pub fn copy_step(&mut self, source: ValueId, kernel: Kernel, operator: Option<Operator>, member: Member) -> Step {
        let value = Value { is_input: false, is_output: false, ..self.values[source] };
        let work = Work::per_element(kernel, value.dtype, value.map);
        Step {
            inputs: vec![Operand { value: source, part: Part::InputRows }],
            outputs: vec![self.add_value(value)],
            ..Step::new(Engine::Array, operator, member, work, RowMap::proportional(value.map[0], value.map[0]))
        }
    }

    pub fn uses(&self) -> Uses {
        let mut starts = vec![0; self.values.len() + 1];
        let mut producers = vec![None; self.values.len()];
        for (id, step) in self.steps.iter().enumerate() {
            step.inputs.iter().for_each(|operand| starts[operand.value] += 1);
            step.outputs.iter().for_each(|&value| producers[value] = Some(id));
        }
        // Running totals give each value's end; filling backwards leaves its start.
        (1..starts.len()).for_each(|value| starts[value] += starts[value - 1]);
        let mut readers = vec![Reader { step: 0, operand: 0 }; starts[self.values.len()]];
        for (id, step) in self.steps.iter().enumerate().rev() {
            for (operand, input) in step.inputs.iter().enumerate().rev() {
                starts[input.value] -= 1;
                readers[starts[input.value]] = Reader { step: id, operand };
            }
        }
        Uses { producers, starts, readers }
    }

    pub fn describe(&self, graph: &Graph) -> String {
        let value = |&id: &ValueId| {
            let Value { map: [rows, cols, channels], dtype, bytes, .. } = self.values[id];
            let size = if bytes > 0 { format!(" {bytes} B") } else { String::new() };
            format!("%{id} {channels}x{rows}x{cols} {dtype}{size}")
        };
        let member = |member: &Member| {
            let role = match member {
                Member::Node(_) => "",
                Member::Folded(_) => "folded ",
                Member::Gate(_) => "gate of ",
                Member::Rescale(_) => "rescale for ",
                Member::Reformat { .. } => "reformat for ",
            };
            format!("{role}{:?}", graph.node(member.serves()).name)
        };
        let mut text = String::new();
        let mut groups = self.groups.iter().peekable();
        for (id, step) in self.steps.iter().enumerate() {
            if let Some(group) = groups.next_if(|group| group.steps.start == id) {
                let _ = writeln!(text, "{:?}", group.run);
            }
            let members: Vec<String> = step.members.iter().map(member).collect();
            let inputs: Vec<String> = step.inputs.iter().map(|operand| value(&operand.value)).collect();
            let outputs: Vec<String> = step.outputs.iter().map(value).collect();
            let (members, inputs, outputs) = (members.join(" + "), inputs.join(", "), outputs.join(", "));
            let (engine, kernel, weights) = (step.engine, step.kernel(), step.weight_bytes);
            let _ = writeln!(text, "{id:5} {engine:?} {kernel} {members}: {inputs} -> {outputs}; weights {weights} B");
        }
        text
    }
}

/// Who writes and reads each value, as the steps stood when it was made.
pub(crate) struct Uses {
    pub producers: Vec<Option<StepId>>,
    starts: Vec<usize>,
    readers: Vec<Reader>,
}

#[derive(Clone, Copy)]
pub(crate) struct Reader {
    pub step: StepId,
    pub operand: usize,
}

impl Uses {
    /// In execution order.
    pub fn readers(&self, value: ValueId) -> &[Reader] {
        &self.readers[self.starts[value]..self.starts[value + 1]]
    }

    /// The first step from `step` on that reads the value.
    pub fn next_reader(&self, value: ValueId, step: StepId) -> Option<StepId> {
        let readers = self.readers(value);
        readers.get(readers.partition_point(|reader| reader.step < step)).map(|reader| reader.step)
    }

    /// The step that writes a value which is read once and is no output, so that it need not exist in full.
    pub fn private_producer(&self, values: &[Value], value: ValueId) -> Option<StepId> {
        self.producers[value].filter(|_| self.readers(value).len() == 1 && !values[value].is_output)
    }
}
