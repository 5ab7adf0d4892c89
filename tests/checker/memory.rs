//! Live buffers fit their memories, banks and blocks, and share bytes only where a result may overwrite its input.

use npusim_hw::{Chip, Content, Memory, MemoryId};
use npusim_ir::{Graph, Op, Padding};
use npusim_timing::{Buffer, Data, Program, Scope, ValueId};

use super::Checked;
use super::region::{Path, extents};
use super::symbols::Symbols;

pub(super) fn check(graph: &Graph, chip: &Chip, program: &Program, symbols: &Symbols<'_>) -> Checked {
    for overflow in &program.overflows {
        ensure!(overflow.needed_bytes > overflow.capacity_bytes, "{overflow:?} is no overflow");
    }
    let checker = Memories { graph, chip, program, symbols };
    chip.hierarchy.ids().try_for_each(|memory| checker.check(memory))
}

struct Memories<'a> {
    graph: &'a Graph,
    chip: &'a Chip,
    program: &'a Program,
    symbols: &'a Symbols<'a>,
}

impl Memories<'_> {
    fn check(&self, id: MemoryId) -> Checked {
        let (program, memory) = (self.program, &self.chip.hierarchy[id]);
        let mut starting: Vec<Vec<&Buffer>> = vec![Vec::new(); program.commands.len()];
        for buffer in program.buffers.iter().filter(|buffer| buffer.memory == id) {
            ensure!(
                !buffer.commands.is_empty() && buffer.commands.end <= starting.len(),
                "{buffer:?} outlives the program"
            );
            let content = match buffer.data {
                Data::Value(_) | Data::Halo(_) | Data::Scores(_) => Content::Activations,
                Data::Weights(..) | Data::Scales(_) => Content::Weights,
                Data::PartialSums(_) => Content::PartialSums,
            };
            ensure!(memory.holds(content), "{} holds no {content}", memory.name);
            let stays = buffer.commands.end > program.chain_of(buffer.commands.start).commands.end;
            ensure!(
                !memory.is_cache || !stays || content == Content::Weights,
                "a value stays in the cache {}",
                memory.name
            );
            starting[buffer.commands.start].push(buffer);
        }
        let resting_bytes = if id == program.weight_store { program.stored_weight_bytes } else { 0 };
        let is_reported = program.overflows.iter().any(|overflow| overflow.memory == memory.name);
        let mut live: Vec<&Buffer> = Vec::new();
        for (command, new) in starting.into_iter().enumerate() {
            live.retain(|buffer| buffer.commands.end > command);
            live.extend(&new);
            new.iter()
                .filter(|buffer| buffer.shared_bytes > 0)
                .try_for_each(|buffer| self.check_overwrite(command, buffer, &live))?;
            let own_bytes =
                |buffer: &Buffer| buffer.bytes - if buffer.commands.start == command { buffer.shared_bytes } else { 0 };
            let used = resting_bytes + live.iter().map(|buffer| own_bytes(buffer)).sum::<u64>();
            ensure!(
                used <= program.peak_bytes[id.index()],
                "command {command} has {used} bytes live, past the stated peak"
            );
            ensure!(
                is_reported || used <= memory.bytes,
                "command {command} has {used} bytes live in the {} of {}",
                memory.bytes,
                memory.name
            );
            let is_divided = !is_reported && !memory.is_store() && id != self.chip.hierarchy.activation_store();
            if is_divided {
                check_divisions(memory, command, &live, own_bytes)?;
            }
            self.check_addresses(command, &live, program.peak_bytes[id.index()] - resting_bytes)?;
        }
        Ok(())
    }

    /// A result lies over an input that nothing needs again, and only if it uses that input up as it goes.
    fn check_overwrite(&self, index: usize, buffer: &Buffer, live: &[&Buffer]) -> Checked {
        let command = &self.program.commands[index];
        if command.in_place {
            return self.check_shared_parts(index, live);
        }
        let (result, is_input) =
            (Data::Value(command.outputs[0]), |data| command.inputs.iter().any(|&input| data == Data::Value(input)));
        let mut pairs =
            live.iter().filter(|other| other.bytes >= buffer.shared_bytes).filter_map(|&other| {
                match buffer.data == result {
                    true => is_input(other.data).then_some((other, buffer)),
                    false => (other.data == result && is_input(buffer.data)).then_some((buffer, other)),
                }
            });
        ensure!(
            pairs.any(|(input, result)| self.may_overwrite(index, input, result)),
            "command {index} writes over what is still needed"
        );
        Ok(())
    }

    /// The results of a join or a split lie over no more than the inputs that end with it.
    fn check_shared_parts(&self, index: usize, live: &[&Buffer]) -> Checked {
        let command = &self.program.commands[index];
        let is_among =
            |buffer: &Buffer, values: &[ValueId]| matches!(buffer.data, Data::Value(value) if values.contains(&value));
        let spent = live.iter().filter(|buffer| is_among(buffer, &command.inputs) && buffer.commands.end == index + 1);
        let shared = live.iter().filter(|buffer| buffer.commands.start == index).map(|buffer| buffer.shared_bytes);
        ensure!(
            shared.sum::<u64>() <= spent.map(|buffer| buffer.bytes).sum(),
            "command {index} writes over what is still needed"
        );
        Ok(())
    }

    fn may_overwrite(&self, index: usize, input: &Buffer, result: &Buffer) -> bool {
        let (command, Data::Value(value)) = (&self.program.commands[index], input.data) else { return false };
        let is_spent = input.commands.end == index + 1
            && (input.scope != Scope::WHOLE
                || self.program.chain_of(index).commands.start == index
                || self.program.chain_of(index).tiles == 1);
        let mut operators = command.members.iter().filter_map(|member| member.node()).map(|id| &self.graph.node(id).op);
        let is_pointwise =
            |op: &Op| matches!(op, Op::Unary(_) | Op::Binary(_) | Op::Select | Op::BatchNorm | Op::Convert(_));
        is_spent
            && match input.offset.zip(result.offset) {
                _ if command.interleaves == Some(value) => true,
                Some(offsets) => self.keeps_clear(index, value, offsets),
                None => operators.all(|op| {
                    is_pointwise(op)
                        || matches!(op, Op::Pool { window, .. } if window.area() == 1)
                        || matches!(op, Op::GlobalPool(_))
                }),
            }
    }

    /// Whether each row of a result ends before the first row of its input that is still needed.
    fn keeps_clear(&self, index: usize, input: ValueId, (input_offset, result_offset): (u64, u64)) -> bool {
        let (command, values) = (&self.program.commands[index], &self.program.values);
        let windows: Vec<_> =
            command.members.iter().filter_map(|member| self.graph.node(member.node()?).op.window()).collect();
        // A fused pool's rows wait in scratch space, so with padding, the head is further on than the pool shows.
        let slides =
            windows.split_first().is_some_and(|(_, pools)| pools.iter().all(|pool| pool.padding == Padding::NONE));
        let shape = self.symbols.shape(command.outputs[0]).0;
        let Ok((readings, _)) = self.symbols.readings(command, &Path::start(self.graph, shape)) else { return false };
        let Some(reading) = readings.iter().find(|reading| reading.value == input) else { return false };
        // A sequence lies along the width.
        let axis = if extents(reading.path.shape)[2] == 1 { 3 } else { 2 };
        let (rows, input_rows) = (extents(shape)[axis], extents(reading.path.shape)[axis]);
        let clears = |row: u64| {
            let needed = reading.path.range(axis, row..rows);
            let result_end = result_offset + (row + 1) * (values[command.outputs[0]].bytes / rows);
            needed.is_empty() || result_end <= input_offset + needed.start * (values[input].bytes / input_rows)
        };
        result_offset <= input_offset
            && (!slides || reading.path.crosses_view() || (0..rows.min(64)).chain([rows - 1]).all(clears))
    }

    fn check_addresses(&self, command: usize, live: &[&Buffer], top: u64) -> Checked {
        let shared = |buffer: &Buffer| if buffer.commands.start == command { buffer.shared_bytes } else { 0 };
        let mut spans: Vec<_> = live
            .iter()
            .filter_map(|buffer| Some((buffer.offset?, buffer.bytes - shared(buffer), buffer.bytes)))
            .collect();
        ensure!(spans.iter().all(|(offset, _, bytes)| offset + bytes <= top), "command {command} runs off the end");
        spans.retain(|&(_, own_bytes, _)| own_bytes > 0);
        spans.sort_unstable();
        ensure!(
            spans.windows(2).all(|pair| pair[0].0 + pair[0].1 <= pair[1].0),
            "buffers overlap in command {command}"
        );
        Ok(())
    }
}

fn check_divisions(memory: &Memory, command: usize, live: &[&Buffer], own_bytes: impl Fn(&Buffer) -> u64) -> Checked {
    // Weights that are kept can be cut anywhere.
    let is_kept = |buffer: &Buffer| matches!(buffer.data, Data::Weights(_, home) if home == buffer.memory);
    let whole = || live.iter().filter(|buffer| !is_kept(buffer));
    if let Some(banks) = memory.banks {
        let bank_bytes = (memory.bytes / banks).max(1);
        ensure!(whole().all(|buffer| buffer.bytes <= bank_bytes), "a buffer of command {command} spans two banks");
        let (passing, staying): (Vec<&&Buffer>, Vec<_>) =
            whole().partition(|buffer| !(buffer.commands.start < command && command + 1 < buffer.commands.end));
        let taken =
            staying.len() as u64 + passing.iter().map(|buffer| own_bytes(buffer)).sum::<u64>().div_ceil(bank_bytes);
        ensure!(taken <= banks, "command {command} takes {taken} of {banks} banks");
    }
    if let Some([largest, next]) = memory.block_bytes {
        let large: u64 = whole().filter(|buffer| buffer.bytes > next).map(|buffer| own_bytes(buffer)).sum();
        ensure!(large <= largest, "command {command} has {large} bytes that fit only a block of {largest}");
    }
    Ok(())
}
