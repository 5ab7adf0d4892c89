//! What one pass of a program does that takes energy, counted apart from what each thing costs.

use npusim_hw::{Chip, Content, MAX_ENGINES, MAX_LINKS, MAX_MEMORIES, Precision};
use npusim_timing::{Accesses, CostModel, Engine, Program, precision_of};
use strum::EnumCount;

/// The main engine's work, and all traffic. A host's own work is left out.
#[derive(Clone, Debug, Default)]
pub struct Activity {
    pub macs: [f64; Precision::COUNT],
    pub lane_bytes: f64,
    /// Read or written, in each memory of the hierarchy and inside each engine.
    pub memory_bytes: [f64; MAX_MEMORIES],
    pub local_bytes: [f64; MAX_ENGINES],
    pub link_bytes: [f64; MAX_LINKS],
}

impl Activity {
    pub fn of(chip: &Chip, program: &Program) -> Self {
        let (costs, mut activity) = (CostModel::new(chip), Self::default());
        let [weight_buffer, sum_buffer] =
            [Content::Weights, Content::PartialSums].map(|it| chip.hierarchy.buffer_for(it));
        for command in program.commands.iter().filter(|command| !command.on_host && !command.in_place) {
            let feed = costs.array(command.way).map_or(chip.host_feed(), |engine| chip.feed(engine));
            let Accesses { activations, weights, partial_sums, local, through_lanes } =
                costs.accesses(command.way, &command.works, &command.grid, &command.cut);
            for (memory, bytes) in [
                (None, activations),
                (weight_buffer.filter(|_| command.weight_bytes > 0), weights),
                (sum_buffer, partial_sums),
            ] {
                activity.memory_bytes[memory.unwrap_or(feed).index()] += bytes;
            }
            if let Engine::Npu(engine) = command.engine() {
                activity.local_bytes[usize::from(engine)] += local;
            }
            activity.lane_bytes += through_lanes;
            let head = &command.works[0];
            // Halos that are made again count again.
            command.cut.for_each_tile(|count, sizes| {
                let macs = count as f64 * command.grid.part(head, sizes).macs() as f64;
                activity.macs[precision_of(head.dtype) as usize] += macs;
            });
        }
        for moved in program.transfers.iter().filter(|moved| moved.from != moved.to) {
            [moved.from, moved.to].into_iter().for_each(|memory| activity.memory_bytes[memory.index()] += moved.bytes);
            moved.links.iter().for_each(|link| activity.link_bytes[link] += moved.bytes);
        }
        activity
    }
}
