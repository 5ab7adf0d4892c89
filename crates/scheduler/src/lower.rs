//! Places each node and turns it into steps: none for a view, two for a gated activation, three for a
//! transposed pad, otherwise one.

use npusim_hw::{Chip, Kernel, Operator};
use npusim_ir::{Graph, Node, NodeId, Op, TensorId};
use npusim_timing::{FreeReason, Member, Work};

use crate::attention;
use crate::context::Context;
use crate::error::ScheduleError;
use crate::loops::{map_of, work_of};
use crate::operator::operator_of;
use crate::partition;
use crate::place::{Place, place};
use crate::plan::{Operand, Part, Plan, Step, Value, ValueId};

pub(crate) fn run(context: &Context<'_>, plan: &mut Plan) -> Result<(), ScheduleError> {
    let graph = context.graph;
    plan.steps.reserve(graph.nodes().len());
    plan.values.reserve(graph.tensors().len());
    // Constants, and views of them, have no value.
    let mut values: Vec<Option<ValueId>> = vec![None; graph.tensors().len()];
    for &input in graph.inputs() {
        values[input.index()] = Some(plan.add_value(Value { is_input: true, ..value_of(context, input) }));
    }
    for id in execution_order(context) {
        let node = graph.node(id);
        if let Some(reason) = free_reason(context, node) {
            if let Some(pin) = context.pins.of_node(id) {
                return Err(
                    pin.refuse("its node changes no bytes on this chip, so it has no command", "remove the pin")
                );
            }
            values[node.outputs[0].index()] = values[node.inputs[0].index()];
            plan.free_nodes.push((id, reason));
            continue;
        }
        let operand = |(position, tensor): (usize, &TensorId)| {
            Some(Operand {
                value: values[tensor.index()]?,
                part: part_of(graph, node, position),
                read_as: Some((id, position as u32)),
            })
        };
        let mut step = step_of(context, id);
        step.inputs.extend(node.inputs.iter().enumerate().filter_map(operand));
        step.outputs.extend(node.outputs.iter().map(|&tensor| plan.add_value(value_of(context, tensor))));
        node.outputs.iter().zip(&step.outputs).for_each(|(tensor, &value)| values[tensor.index()] = Some(value));
        add_placed(context, plan, id, step)?;
    }
    for value in graph.outputs().iter().filter_map(|output| values[output.index()]) {
        plan.values[value].is_output = true;
    }
    attention::mark_cache(context, plan, &values);
    Ok(())
}

/// The graph's own order, unless the compiler gathers nodes into partitions.
fn execution_order(context: &Context<'_>) -> Vec<NodeId> {
    let graph = context.graph;
    let units = match context.placement {
        Some(placement) => placement.nodes.iter().map(|partition| partition.map_or(0, |index| index + 1)).collect(),
        None if context.chip.compiler.partitions => units_by_support(context),
        None => return graph.node_ids().collect(),
    };
    partition::order(graph, &units)
}

/// For each node, 1 on the accelerator and 0 on the host. A view goes with what it is a view of.
fn units_by_support(context: &Context<'_>) -> Vec<usize> {
    let graph = context.graph;
    let producers = graph.producers();
    let mut units = Vec::with_capacity(graph.nodes().len());
    for id in graph.node_ids() {
        let node = graph.node(id);
        units.push(match free_reason(context, node) {
            Some(_) => producers[node.inputs[0].index()].map_or(0, |source| units[source.index()]),
            None => usize::from(!matches!(place(context, id, operator_of(&node.op)), Place::Host(_))),
        });
    }
    units
}

fn step_of(context: &Context<'_>, id: NodeId) -> Step {
    let (node, types) = (context.graph.node(id), &context.types);
    let weight_dtype = match node.op {
        Op::MatMul => types.of(node.inputs[1]),
        Op::Attention(_) => types.of_cache(node.inputs[1]),
        _ => types.of_weights(node),
    };
    let (operator, sparsity_pct) = (operator_of(&node.op), node.sample.sparsity_pct);
    let work = Work { operator, sparsity_pct, weight_dtype, ..work_of(context.graph, node, types.of_node(node)) };
    let is_tiny = work.positions() <= context.chip.compiler.dense_positions && work.groups == 1;
    let work = if is_tiny && work.kernel == Kernel::Pointwise { Work { kernel: Kernel::Dense, ..work } } else { work };
    Step { on_cpu: context.chip.array.is_none(), ..Step::new(operator, Member::Node(id), work) }
}

fn add_placed(context: &Context<'_>, plan: &mut Plan, id: NodeId, mut step: Step) -> Result<(), ScheduleError> {
    match (place(context, id, step.operator), step.inputs.first()) {
        (Place::Host(reason), _) if !step.on_cpu => {
            if let Some(pin) = context.pins.of_node(id).filter(|pin| pin.needs_accelerator()) {
                let cause = format!("'{}' runs on the host, which has no modes or tiles: {reason}", pin.pin.node);
                return Err(pin.refuse(cause, "remove the pin, or give the accelerator that operator in [operators]"));
            }
            (step.on_cpu, step.on_host) = (true, true);
            plan.host_nodes.push((id, reason));
        }
        (Place::Gated(function), Some(&Operand { value, .. })) => {
            let gate = plan.copy_step(value, Kernel::Lookup, Some(function), Member::Gate(id));
            step.inputs.push(Operand { value: gate.outputs[0], ..step.inputs[0] });
            (step.operator, step.works[0].kernel) = (Some(Operator::Mul), Kernel::Elementwise);
            step.works[0].operator = step.operator;
            plan.steps.push(Step { on_cpu: step.on_cpu, ..gate });
        }
        (Place::Main, Some(_)) if !step.on_cpu && pads_channels_transposed(context, id) => {
            add_between_host_transposes(plan, id, step);
            return Ok(());
        }
        _ => {}
    }
    plan.steps.push(step);
    Ok(())
}

fn pads_channels_transposed(context: &Context<'_>, id: NodeId) -> bool {
    let pads_channels =
        matches!(&context.graph.node(id).op, Op::Pad { pads, .. } if pads.len() == 4 && pads[1] != [0, 0]);
    pads_channels && context.chip.compiler.transpose_channel_pads
}

fn add_between_host_transposes(plan: &mut Plan, serves: NodeId, mut step: Step) {
    let transpose = |plan: &mut Plan, value: ValueId| {
        let member = Member::Reformat { tensor: plan.values[value].tensor(), index: 0, serves };
        let step = plan.copy_step(value, Kernel::Transpose, Some(Operator::Transpose), member);
        Step { on_cpu: true, on_host: true, ..step }
    };
    let (before, mut after) = (transpose(plan, step.inputs[0].value), transpose(plan, step.outputs[0]));
    step.inputs[0].value = before.outputs[0];
    // Later steps read the node's own value, so the copy comes first.
    std::mem::swap(&mut step.outputs, &mut after.outputs);
    after.inputs[0].value = step.outputs[0];
    plan.steps.extend([before, step, after]);
}

fn free_reason(context: &Context<'_>, node: &Node) -> Option<FreeReason> {
    match &node.op {
        Op::Reshape(_) => Some(FreeReason::View),
        Op::Slice(axes) if axes.iter().all(|slice| slice.step > 0) => {
            (context.graph.shape(node.inputs[0]) == context.graph.shape(node.outputs[0])).then_some(FreeReason::View)
        }
        // Axes of size 1 can move without moving a byte.
        Op::Transpose(order) => {
            let shape = context.graph.shape(node.inputs[0]);
            order.iter().filter(|&&axis| shape[axis] > 1).is_sorted().then_some(FreeReason::View)
        }
        Op::Convert(_) => {
            let changed = |&id: &TensorId| context.types.of(id) != context.graph.tensor(id).dtype;
            // Between two types that the file itself makes equal, it still changes the scale or the sign.
            let needless = node.inputs.iter().chain(&node.outputs).any(changed) || rescales_for_free(context.chip);
            let same = context.types.of(node.inputs[0]) == context.types.of(node.outputs[0]);
            (same && needless).then_some(FreeReason::SameType)
        }
        _ => None,
    }
}

/// An array changes the scale of a tensor in passing, unless it has a mode of its own for that.
fn rescales_for_free(chip: &Chip) -> bool {
    chip.array.as_ref().is_some_and(|array| !array.modes.values().any(|mode| mode.kernels.contains(&Kernel::Convert)))
}

fn part_of(graph: &Graph, node: &Node, position: usize) -> Part {
    let shape = graph.shape(node.inputs[position]);
    match node.op {
        Op::Binary(_) | Op::Select if shape.elements() < graph.shape(node.outputs[0]).elements() => Part::Broadcast,
        Op::MatMul if position == 1 && shape.iter().rev().skip(2).all(|&size| size == 1) => Part::Broadcast,
        _ => Part::Input,
    }
}

fn value_of(context: &Context<'_>, tensor: TensorId) -> Value {
    Value {
        tensor: Some(tensor),
        map: map_of(context.graph.shape(tensor)),
        dtype: context.types.of(tensor),
        is_input: false,
        is_output: false,
        is_cache: false,
        layout: None,
        bytes: 0,
        written_bytes: 0,
    }
}
