//! The form that passes work on: steps, each a future command, over values, each a future buffer.

use npusim_hw::{Kernel, Operator};
use npusim_ir::{DType, NodeId, TensorId};
pub(crate) use npusim_timing::ValueId;
use npusim_timing::{FreeReason, LayoutId, Member, Work};
use smallvec::{SmallVec, smallvec};

#[derive(Debug, Default)]
pub(crate) struct Plan {
    /// In execution order.
    pub steps: Vec<Step>,
    pub values: Vec<Value>,
    pub free_nodes: Vec<(NodeId, FreeReason)>,
    pub host_nodes: Vec<(NodeId, String)>,
}

pub(crate) type StepId = usize;

/// An activation, or scratch space. Views of one tensor are one value.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Value {
    /// `None` for scratch space.
    pub tensor: Option<TensorId>,
    /// `[rows, columns, channels]`.
    pub map: [u64; 3],
    pub dtype: DType,
    pub is_input: bool,
    pub is_output: bool,
    /// Whether it is keys or values that stay for later tokens, and so an output too.
    pub is_cache: bool,
    pub layout: Option<LayoutId>,
    /// Its size in its layout; 0 until the layout pass.
    pub bytes: u64,
    /// Its size when written out, which for a graph output is in the host's layout.
    pub written_bytes: u64,
}

#[derive(Clone, Debug)]
pub(crate) struct Step {
    pub on_cpu: bool,
    pub on_host: bool,
    /// The head's operator, as fusion rules name it.
    pub operator: Option<Operator>,
    pub members: SmallVec<[Member; 2]>,
    pub works: SmallVec<[Work; 2]>,
    /// Activations only: constants travel as weights.
    pub inputs: SmallVec<[Operand; 2]>,
    pub outputs: SmallVec<[ValueId; 1]>,
    pub scratch: Vec<ValueId>,
    pub in_layout: Option<LayoutId>,
    pub overwrites: Option<Overwrite>,
    /// Whether its inputs are parts of its result, or the other way round.
    pub in_place: bool,
    /// An input that the result is written into the gaps of.
    pub interleaves: Option<ValueId>,
    /// Weights fetched for one run, and weights stored; they differ for a table that is only looked into.
    pub weight_bytes: u64,
    pub stored_weight_bytes: u64,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Operand {
    pub value: ValueId,
    pub part: Part,
    /// The node that reads it, and which of its inputs it is. `None` for one that only the compiler knows of, which
    /// lines up with the step's result.
    pub read_as: Option<(NodeId, u32)>,
}

/// What an operand lines up with.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Part {
    /// The head's input.
    Input,
    /// The result of a stage.
    Result,
    /// Nothing: every position needs the same of it.
    Broadcast,
}

/// A spent input whose room the result may take.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Overwrite {
    pub value: ValueId,
    /// How far before the input the result must begin.
    pub lead_bytes: u64,
}

impl Value {
    /// Scratch space of this size, for the step that makes this value.
    pub fn scratch(self, bytes: u64) -> Self {
        Self { tensor: None, is_input: false, is_output: false, is_cache: false, bytes, written_bytes: bytes, ..self }
    }

    /// Scratch space is no tensor, and no step reads or makes it as one.
    pub fn tensor(&self) -> TensorId {
        self.tensor.expect("an operand or a result is a tensor")
    }
}

impl Step {
    pub fn new(operator: Option<Operator>, member: Member, work: Work) -> Self {
        Self {
            on_cpu: false,
            on_host: false,
            operator,
            members: smallvec![member],
            works: smallvec![work],
            inputs: SmallVec::new(),
            outputs: SmallVec::new(),
            scratch: Vec::new(),
            in_layout: None,
            overwrites: None,
            in_place: false,
            interleaves: None,
            weight_bytes: 0,
            stored_weight_bytes: 0,
        }
    }

    pub fn kernel(&self) -> Kernel {
        self.works[0].kernel
    }

    /// The head's place among the members. Padding that was folded into it comes before.
    pub fn head_place(&self) -> usize {
        self.members.iter().position(|member| !matches!(member, Member::Folded(_))).unwrap_or(0)
    }

    /// The graph node that the head is, or is there for.
    pub fn node(&self) -> NodeId {
        self.members[self.head_place()].serves()
    }

    /// Whether every stage makes as many results as the head, none of them from a window.
    pub fn keeps_size(&self) -> bool {
        self.works.iter().all(|work| work.outputs() == self.works[0].outputs() && work.window_area() == 1)
    }
}

impl Plan {
    pub fn add_value(&mut self, value: Value) -> ValueId {
        self.values.push(value);
        self.values.len() - 1
    }

    /// A step on the accelerator that makes an altered copy of a value.
    pub fn copy_step(&mut self, source: ValueId, kernel: Kernel, operator: Option<Operator>, member: Member) -> Step {
        let value = Value { is_input: false, is_output: false, is_cache: false, ..self.values[source] };
        let work = Work { operator, ..Work::per_element(kernel, value.dtype, value.map) };
        Step {
            inputs: smallvec![Operand { value: source, part: Part::Input, read_as: None }],
            outputs: smallvec![self.add_value(value)],
            ..Step::new(operator, member, work)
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

    pub fn last_reader(&self, value: ValueId) -> Option<StepId> {
        self.readers(value).last().map(|reader| reader.step)
    }

    /// Whether nothing needs a value after this step.
    pub fn is_spent_by(&self, values: &[Value], value: ValueId, step: StepId) -> bool {
        !values[value].is_output && self.last_reader(value).is_none_or(|last| last <= step)
    }

    /// The step that writes a value which is read once and is no output, so that it need not exist in full.
    pub fn private_producer(&self, values: &[Value], value: ValueId) -> Option<StepId> {
        self.producers[value].filter(|_| self.readers(value).len() == 1 && !values[value].is_output)
    }
}
