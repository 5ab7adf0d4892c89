//! A step as the mapper sees it: its engine, its costs when whole, and the data that it reads and writes.

use npusim_hw::{Chip, Content, Kernel, MemoryId};
use npusim_ir::Op;
use npusim_timing::{Appetite, CommandId, CostModel, DEPTH, Data, Engine, Grid, ValueId, Way, Work, WorkLoop};
use smallvec::SmallVec;

use super::span::four_axes;
use super::stores::Stores;
use super::way;
use crate::attention::score_bytes;
use crate::context::Context;
use crate::error::ScheduleError;
use crate::passes::Lowered;
use crate::plan::{Overwrite, Plan, Step, StepId, Uses};

pub(super) struct Nest<'a> {
    pub way: Way,
    pub works: &'a [Work],
    pub grid: Grid,
    pub appetite: Appetite,
    /// The memory that its engine works in.
    pub feed: MemoryId,
    /// Inputs and weights, then results. Each value has one.
    pub ports: SmallVec<[Port; 4]>,
    pub overwrites: Option<Overwrite>,
    pub in_place: bool,
    pub on_cpu: bool,
    pub on_host: bool,
    pub dispatch: bool,
    /// Whether the accelerator keeps nothing from before this step.
    pub is_barrier: bool,
    /// The value that it can take, tile by tile, from the step before.
    pub link: Option<ValueId>,
    /// Before its first tile, and before each later one.
    pub setup_cycles: [f64; 2],
    pub whole_cycles: f64,
    pub gather_bytes: f64,
    /// The buffer that its weights need, to be read once when it runs whole.
    pub piece_bytes: f64,
    /// The scores of a fused attention, when it runs whole.
    pub score_bytes: f64,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Port {
    pub data: Data,
    pub role: Role,
    pub bytes: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Role {
    /// The head's first input.
    Left,
    /// Weights, a product's second operand, or keys and values.
    Right,
    /// Any other input.
    Side,
    Result,
    Scratch,
}

impl Port {
    pub fn value(&self) -> Option<ValueId> {
        if let Data::Value(value) = self.data { Some(value) } else { None }
    }

    pub fn is_written(&self) -> bool {
        matches!(self.role, Role::Result | Role::Scratch)
    }
}

impl<'a> Nest<'a> {
    pub fn all(
        context: &Context<'_>,
        costs: &CostModel<'_>,
        lowered: &'a Lowered,
        stores: &Stores,
    ) -> Result<Vec<Self>, ScheduleError> {
        let (plan, chip) = (&lowered.plan, context.chip);
        let (host_feed, is_apart) = (chip.host_feed(), chip.host_is_apart());
        let feeds: SmallVec<[MemoryId; 8]> = chip.engines().map(|(_, engine)| chip.feed(engine)).collect();
        let copies = if chip.compiler.tiling.as_ref().is_some_and(|tiling| tiling.double_buffer) { 2.0 } else { 1.0 };
        let mut last_read_by = vec![usize::MAX; plan.values.len()];
        let mut nests: Vec<Self> = Vec::with_capacity(plan.steps.len());
        for (id, step) in plan.steps.iter().enumerate() {
            let way = way::choose(context, costs, step)?;
            let feed = if let Engine::Npu(engine) = way.engine() { feeds[usize::from(engine)] } else { host_feed };
            nests.push(Self::alone(context, costs, lowered, step, way, feed));
            let (nest, earlier) = nests.split_last_mut().expect("one was just added");
            add_ports(&mut nest.ports, plan, id, stores.weights, &mut last_read_by);
            if nest.reuses_right()
                && step.weight_bytes > 0
                && !stores.is_in_reach(&chip.hierarchy, stores.weights, feed)
            {
                // Kept and fetched weights round up apart.
                nest.piece_bytes = (step.weight_bytes as f64 * nest.piece_share() + 2.0) * copies;
            }
            if nest.appetite.gather_bursts > 0.0 {
                let route = stores.route(Content::Weights, stores.weights, feed);
                nest.gather_bytes = nest.appetite.gather_bursts * route.burst_bytes;
            }
            let before = id.checked_sub(1).map(|before| (&plan.steps[before], &earlier[before]));
            let goes_on =
                before.filter(|(before, _)| !before.on_cpu && context.same_partition(before.node(), step.node()));
            nest.dispatch = !step.on_cpu && goes_on.is_none();
            nest.is_barrier = is_apart && (step.on_cpu || nest.dispatch);
            nest.link =
                goes_on.filter(|(_, before)| before.feed == nest.feed).and_then(|_| link_into(chip, lowered, id));
        }
        Ok(nests)
    }

    fn alone(
        context: &Context<'_>,
        costs: &CostModel<'_>,
        lowered: &Lowered,
        step: &'a Step,
        way: Way,
        feed: MemoryId,
    ) -> Self {
        let (grid, head) = (grid_of(context, &lowered.plan, step), &step.works[0]);
        let is_fused = head.scores.is_some() && context.chip.compiler.attention.fused && !step.on_cpu;
        let is_reloaded = head.scores.is_some_and(|scores| scores.tokens.get() > 1);
        let setup_cycles = match costs.array(way) {
            Some(_) if step.in_place => [0.0; 2],
            Some(array) => [
                array.command_cycles + if is_reloaded { array.attention_cycles } else { 0.0 },
                array.tile_cycles.unwrap_or(array.command_cycles),
            ],
            None => [handed_over(&lowered.plan, &lowered.uses, step) * context.chip.host.handover_cycles, 0.0],
        };
        Self {
            way,
            works: &step.works,
            grid,
            appetite: costs.appetite(way, head),
            feed,
            ports: SmallVec::new(),
            overwrites: step.overwrites,
            in_place: step.in_place,
            on_cpu: step.on_cpu,
            on_host: step.on_host,
            dispatch: false,
            is_barrier: false,
            link: None,
            setup_cycles: setup_cycles.map(f64::ceil),
            whole_cycles: if step.in_place { 0.0 } else { costs.tile_cycles(way, &step.works, &grid, &grid.extents) },
            gather_bytes: 0.0,
            piece_bytes: 0.0,
            score_bytes: if is_fused { score_bytes(head) } else { 0.0 },
        }
    }

    pub fn values(&self) -> impl Iterator<Item = ValueId> {
        self.ports.iter().filter_map(Port::value)
    }

    pub fn inputs(&self) -> impl Iterator<Item = ValueId> {
        self.ports.iter().filter(|port| !port.is_written()).filter_map(Port::value)
    }

    /// Its results and its scratch space.
    pub fn written(&self) -> impl Iterator<Item = ValueId> + Clone {
        self.ports.iter().filter(|port| port.is_written()).filter_map(Port::value)
    }

    /// Whether its right operand is a value, and not only weights.
    pub fn has_right_value(&self) -> bool {
        self.ports.iter().any(|port| port.role == Role::Right && port.value().is_some())
    }

    /// The output channels of its head; of one product, if it is several with operands of their own.
    pub fn channels(&self) -> u64 {
        let head = &self.works[0];
        if head.kernel == Kernel::Matmul || self.grid.channel_axis != 1 {
            head.out_channels / head.groups
        } else {
            head.out_channels
        }
    }

    /// The share of its right operand that the engine needs at once to read it a single time.
    pub fn piece_share(&self) -> f64 {
        self.appetite.held_channels.min(self.channels()) as f64 / self.channels() as f64
    }

    /// Whether the engine would read its right operand again, if no buffer held a piece of it.
    pub fn reuses_right(&self) -> bool {
        self.appetite.passes[1] > 1
    }

    pub fn weight_bytes(&self) -> f64 {
        self.ports.iter().filter(|port| matches!(port.data, Data::Weights(..))).map(|port| port.bytes).sum()
    }
}

/// The value that a step can take, tile by tile, from the one before. What is in the host's layout is always whole.
fn link_into(chip: &Chip, Lowered { plan, uses, .. }: &Lowered, id: StepId) -> Option<ValueId> {
    let (before, step) = (&plan.steps[id - 1], &plan.steps[id]);
    let &[link] = &before.outputs[..] else { return None };
    let is_allowed = chip.compiler.tiling.as_ref().is_none_or(|policy| policy.chains_into(step.kernel()));
    let layout = plan.values[link].layout.and_then(|layout| chip.layout.forms.keys().nth(layout.0 as usize));
    let is_whole = layout.is_some() && layout == chip.layout.host.as_ref() || before.in_place || step.in_place;
    let is_private = uses.private_producer(&plan.values, link).is_some() && uses.readers(link)[0].step == id;
    // Attention takes its keys in pieces, which no step of a chain can.
    let attends = [before, step].iter().any(|step| step.works[0].scores.is_some());
    (is_allowed && is_private && !is_whole && !attends && !step.on_cpu).then_some(link)
}

fn add_ports(
    ports: &mut SmallVec<[Port; 4]>,
    plan: &Plan,
    id: StepId,
    weight_store: MemoryId,
    last_read_by: &mut [StepId],
) {
    let step = &plan.steps[id];
    let port = |value: ValueId, role| Port { data: Data::Value(value), role, bytes: plan.values[value].bytes as f64 };
    for (place, operand) in step.inputs.iter().enumerate() {
        let is_second_factor = step.kernel() == Kernel::Matmul
            && operand.read_as.is_some_and(|(node, position)| node == step.node() && position > 0);
        let role = match place {
            _ if is_second_factor => Role::Right,
            0 => Role::Left,
            _ => Role::Side,
        };
        if std::mem::replace(&mut last_read_by[operand.value], id) != id {
            ports.push(port(operand.value, role));
        }
    }
    if step.weight_bytes > 0 {
        let data = Data::Weights(CommandId(id as u32), weight_store);
        ports.push(Port { data, role: Role::Right, bytes: step.weight_bytes as f64 });
    }
    step.scratch.iter().for_each(|&value| ports.push(port(value, Role::Scratch)));
    step.outputs.iter().for_each(|&value| ports.push(port(value, Role::Result)));
}

fn grid_of(context: &Context<'_>, plan: &Plan, step: &Step) -> Grid {
    use WorkLoop::{Channels, Cols, Groups, Rows};
    let (graph, head) = (context.graph, &step.works[0]);
    let shape = graph.shape(plan.values[step.outputs[0]].tensor());
    let [a, b, c, d] = four_axes(shape);
    let node = step.members[step.head_place()].node().map(|id| graph.node(id));
    let (channel_axis, loops) = match node.map(|node| (node, &node.op)) {
        Some((node, Op::MatMul)) => {
            let right = four_axes(graph.shape(node.inputs[1]));
            let [batch, heads] =
                [(right[0], a), (right[1], b)].map(|(own, all)| if own == all { Groups } else { Rows });
            (3, [batch, heads, Rows, Channels])
        }
        Some((_, Op::Dense { .. })) => (3, [Rows, Rows, Rows, Channels]),
        Some((_, Op::Experts { .. })) => (3, [Rows, Groups, Rows, Channels]),
        Some((_, Op::Attention(_))) => (3, [Groups, Groups, Rows, Groups]),
        _ if shape.len() == DEPTH => (1, [Rows, if head.groups > 1 { Groups } else { Channels }, Rows, Cols]),
        _ if shape.len() > DEPTH => (3, [Rows, Rows, Rows, Cols]),
        _ => (3, [Rows, Rows, Rows, Channels]),
    };
    Grid { extents: [a, b, c, d, head.in_channels], channel_axis, loops }
}

/// Elements that a CPU step takes from the accelerator or gives to it.
fn handed_over(plan: &Plan, uses: &Uses, step: &Step) -> f64 {
    let on_npu = |id: usize| !plan.steps[id].on_cpu;
    let mut taken: SmallVec<[ValueId; 2]> = step.inputs.iter().map(|input| input.value).collect();
    taken.dedup();
    taken.retain(|value| uses.producers[*value].is_some_and(on_npu));
    let given =
        step.outputs.iter().copied().filter(|&value| uses.readers(value).iter().any(|reader| on_npu(reader.step)));
    taken.into_iter().chain(given).map(|value| plan.values[value].map.iter().product::<u64>() as f64).sum()
}
