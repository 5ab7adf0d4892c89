//! A command's weights reach its engine, and a product takes the cycles and the traffic that it must.

use npusim_hw::Content;
use npusim_ir::{Node, Op};
use npusim_timing::{Command, CommandId, Data, Loop, Scope, Transfer};

use super::{At, Replay, Use};
use crate::checker::region::{Need, Path, extents};
use crate::checker::{Checked, at_most};

impl<'a> Replay<'a> {
    /// The weights that the graph gives a command reach its engine, from wherever they rest.
    pub(super) fn weights(&mut self, at: At<'a>, product: Option<&(&'a Node, Path<'a>)>) -> Checked {
        let (command, id) = (at.command, CommandId(at.index as u32));
        let stored =
            product.map_or(0, |(node, _)| command.works[0].weight_dtype.bytes_of(self.graph.node_weights(node)));
        let format = command.works[0].kernel.find_in(&self.chip.kernels).filter(|_| !command.on_cpu());
        // No code beats the information in the weights. Without a sample of them, nothing bounds that.
        let stored = match product.filter(|_| self.chip.compression.is_some() && !command.on_cpu()) {
            Some((node, _)) => (stored as f64 * node.sample.bits.unwrap_or(0.0) / 8.0) as u64,
            None => stored,
        };
        // A stored size is rounded for each output channel.
        let least = stored as f64 * format.map_or(1.0, |format| format.weight_expansion)
            - command.works[0].out_channels as f64 / 2.0;
        ensure!(
            at_most(least, command.weight_bytes as f64),
            "command {} has {} B of its {least} B of weights",
            at.index,
            command.weight_bytes
        );
        self.check_early_weights(at)?;
        let mut unkept_bytes = command.weight_bytes;
        for home in self.chip.hierarchy.ids() {
            let data = Data::Weights(id, home);
            let kept = self
                .buffer(data, home, Scope::WHOLE, 0..self.program.commands.len())
                .map(|buffer| self.program.buffers[buffer].bytes);
            unkept_bytes = unkept_bytes.saturating_sub(kept.unwrap_or(0));
            kept.into_iter().try_for_each(|bytes| self.supply_weights(at, data, bytes, product))?;
        }
        if unkept_bytes > 0 {
            self.supply_weights(at, Data::Weights(id, self.program.weight_store), unkept_bytes, product)
        } else {
            Ok(())
        }
    }

    /// Weights that come early into a memory that they share have room there during the command before.
    fn check_early_weights(&self, at: At<'a>) -> Checked {
        let Some(before) =
            at.index.checked_sub(1).filter(|_| self.chip.hierarchy.buffer_for(Content::Weights).is_none())
        else {
            return Ok(());
        };
        let (job, transfers) = (&self.program.jobs[before], self.program.transfers_of(at.index));
        let early = || transfers.iter().filter(|moved| moved.prefetch_bytes > 0.0);
        let rooms = early().flat_map(|moved| self.buffers.get(&(moved.data, moved.to)).into_iter().flatten());
        let rooms =
            rooms.map(|&buffer| &self.program.buffers[buffer]).filter(|buffer| buffer.commands.contains(&before));
        let needed_bytes = early().map(|moved| moved.prefetch_bytes).sum::<f64>().min(job.free_buffer_bytes);
        ensure!(
            early().next().is_none()
                || job.fetches_one_ahead && at_most(needed_bytes, rooms.map(|buffer| buffer.bytes as f64).sum()),
            "the weights of command {} come early, and have no room yet",
            at.index
        );
        Ok(())
    }

    fn supply_weights(
        &mut self,
        at: At<'a>,
        data: Data,
        bytes: u64,
        product: Option<&(&'a Node, Path<'a>)>,
    ) -> Checked {
        let Data::Weights(_, home) = data else { unreachable!() };
        let (hierarchy, grid) = (&self.chip.hierarchy, &at.command.grid);
        let own_buffer = hierarchy.buffer_for(Content::Weights);
        if own_buffer.into_iter().chain([at.feed]).any(|near| hierarchy[home].level <= hierarchy[near].level) {
            let rests = home == self.program.weight_store || hierarchy[home].persistent;
            ensure!(rests, "command {} keeps its weights in a memory that does not last", at.index);
            return Ok(());
        }
        // A product's weights differ by channel. Every other loop needs the same of them again.
        let by_channel = product.is_some() && at.chain.commands.len() == 1;
        let top = extents(self.symbols.shape(self.program.commands[at.chain.commands.end - 1].outputs[0]).0);
        let by_expert = product.is_some_and(|(node, _)| matches!(node.op, Op::Experts { .. }));
        let need = move |loops: &[Loop], _| {
            let size = |axis: usize| loops.iter().rfind(|cut| cut.axis == axis).map_or(top[axis], |cut| cut.size);
            let is_own = |axis: usize| by_channel && axis == grid.channel_axis || by_expert && axis == 1;
            let repeats: f64 =
                (0..4).filter(|&axis| !is_own(axis)).map(|axis| top[axis].div_ceil(size(axis)) as f64).product();
            let share: f64 =
                (0..4).filter(|&axis| is_own(axis)).map(|axis| size(axis) as f64 / top[axis] as f64).product();
            Need { held: bytes as f64 * share, moved: bytes as f64 * repeats, shared: 0.0, shared_in_all: 0.0 }
        };
        let piece_share = if self.depth_share(at) < 1.0 { self.depth_share(at) } else { self.channel_share(at) };
        let used = Use {
            data,
            name: "its weights".into(),
            element_bytes: 1.0,
            need: Box::new(need),
            piece_share,
            may_be_direct: true,
        };
        let arrives_in =
            |memory| self.program.transfers_of(at.index).iter().any(|moved| moved.data == data && moved.to == memory);
        self.supply(at, &used, own_buffer.filter(|&buffer| arrives_in(buffer)).unwrap_or(at.feed), Scope::Direct)
    }

    /// A product takes the cycles of all its MACs, has room for its partial sums, and moves what any schedule must.
    pub(super) fn arithmetic(&self, at: At<'a>, node: &Node, path: &Path<'a>) -> Checked {
        let (need, macs) = (path.need(&at.chain.loops, at.chain.keeps_halos), self.graph.node_macs(node) as f64);
        let cycles = self.program.jobs[at.index].cycles;
        let Some(engine) = self.engine(at.command) else { return Ok(()) };
        let done = macs * (need.moved / path.shape.elements() as f64).max(1.0);
        ensure!(at_most(done, cycles * engine.peak_macs_per_cycle()), "{} beats the array's peak", node.name);
        let hierarchy = &self.chip.hierarchy;
        if self.depth_share(at) < 1.0 {
            let (data, scope) =
                (Data::PartialSums(CommandId(at.index as u32)), Scope::Loops(at.chain.loops.len() as u8));
            let sums = hierarchy
                .holding(Content::PartialSums)
                .filter_map(|memory| self.buffer(data, memory, scope, at.index..at.index + 1));
            let bytes = sums.map(|buffer| self.program.buffers[buffer].bytes).max().unwrap_or(0);
            ensure!(
                at_most(need.held * 4.0, bytes as f64),
                "{} is cut in depth, with {bytes} B for its partial sums",
                node.name
            );
        }
        // No schedule of a plain product moves under 2MNK / sqrt(S) - 2S elements, with room for S on the chip.
        let on_chip: u64 =
            hierarchy.memories.iter().filter(|memory| !memory.is_store()).map(|memory| memory.bytes).sum();
        let cores = engine
            .cores
            .as_ref()
            .map_or(0.0, |cores| (cores.local_kib * 1024) as f64 * (engine.rows * engine.cols * engine.count) as f64);
        let blocks = engine.blocks.as_ref().map_or(0, |blocks| blocks.kib * 1024 * engine.count);
        let room = (on_chip + blocks) as f64
            + cores
            + 4.0 * engine.peak_macs_per_cycle()
            + self.accumulators(engine, at.command);
        let leaves = |moved: &&Transfer| hierarchy[moved.from.max(moved.to)].is_store();
        let moved: f64 = self.program.transfers_of(at.index).iter().filter(leaves).map(|moved| moved.bytes).sum();
        let is_plain = matches!(node.op, Op::Dense { .. } | Op::MatMul)
            && at.chain.commands.len() == 1
            && at.command.members.len() == 1;
        let has_plain_weights =
            self.chip.compression.is_none() && self.chip.kernels.values().all(|format| format.weight_expansion >= 1.0);
        let is_bound = is_plain && has_plain_weights && self.program.overflows.is_empty();
        let least = 2.0 * macs / room.sqrt() - 2.0 * room;
        ensure!(
            !is_bound || at_most(least, moved),
            "{} moves {moved} B, and no schedule moves under {least}",
            node.name
        );
        Ok(())
    }

    /// A mode holds the sums of a whole strip, unless the profile limits its rows.
    fn accumulators(&self, engine: &npusim_hw::Array, command: &Command) -> f64 {
        let of_mode = |mode: &npusim_hw::Mode| {
            let lanes = engine.lanes(mode);
            let positions = mode.max_rows.map_or(command.works[0].positions(), |rows| rows * lanes.pixels);
            let channels = engine
                .streams
                .as_ref()
                .map_or(0, |streams| streams.channels_per_pass.unwrap_or(command.works[0].out_channels))
                .max(lanes.out_channels);
            positions as f64 * channels as f64 * engine.count as f64
        };
        engine.modes.values().filter(|mode| mode.multiplies()).map(of_mode).fold(0.0, f64::max)
    }
}
