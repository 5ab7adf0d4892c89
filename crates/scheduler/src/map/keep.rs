//! Keeps weights on the chip from frame to frame, in the room that a frame can never use.

use npusim_hw::{Chip, Content, MemoryId};
use npusim_timing::{CommandId, Data};

use super::nest::{Nest, Port};
use super::room::{Room, Space};
use crate::plan::Plan;

/// Takes that room out of `space`, and gives each step a port for its kept weights.
///
/// Weights are taken in one order whatever the room, those with the least arithmetic to hide behind first. So a larger
/// memory keeps all that a smaller one does.
pub(super) fn run(
    chip: &Chip,
    plan: &Plan,
    nests: &mut [Nest<'_>],
    space: &mut Space,
    most_wanted: &Room,
    store: MemoryId,
) {
    let hierarchy = &chip.hierarchy;
    let buffer = hierarchy.buffer_for(Content::Weights);
    let is_read = |id: MemoryId| Some(id) == buffer || chip.engines().all(|(_, engine)| chip.feed(engine) <= id);
    let saves_time = |id: MemoryId| !hierarchy.route(Content::Weights, store, id).links.is_empty();
    let keepers =
        hierarchy.holding(Content::Weights).filter(|&id| hierarchy[id].persistent && is_read(id) && saves_time(id));
    let keepers: Vec<MemoryId> = keepers.filter(|&id| space.capacity.is_limited(id)).collect();
    if keepers.is_empty() {
        return;
    }
    // A table that is only looked into would have to be kept whole.
    let can_keep =
        |&id: &usize| !nests[id].on_host && plan.steps[id].weight_bytes == plan.steps[id].stored_weight_bytes;
    let mut order: Vec<usize> =
        (0..nests.len()).filter(|&id| plan.steps[id].weight_bytes > 0).filter(can_keep).collect();
    let cycles_per_byte = |id: usize| nests[id].whole_cycles / plan.steps[id].weight_bytes as f64;
    order.sort_by(|&a, &b| cycles_per_byte(a).total_cmp(&cycles_per_byte(b)));

    let mut order = order.into_iter().peekable();
    for memory in keepers {
        let capacity = &mut space.capacity.bytes[memory.index()];
        while let Some(&id) = order.peek()
            && let spare @ 1.0.. = (*capacity - most_wanted.bytes[memory.index()]).floor()
        {
            let (ports, command) = (&mut nests[id].ports, CommandId(id as u32));
            let place =
                ports.iter().position(|port| port.data == Data::Weights(command, store)).expect("it has weights");
            let kept =
                Port { data: Data::Weights(command, memory), bytes: ports[place].bytes.min(spare), ..ports[place] };
            *capacity -= kept.bytes;
            ports[place].bytes -= kept.bytes;
            if ports[place].bytes > 0.0 {
                ports.insert(place, kept);
            } else {
                ports[place] = kept;
                order.next();
            }
        }
    }
}
