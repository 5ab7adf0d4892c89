//! How full the memories are as a program runs.

use npusim_hw::MemoryId;

use crate::Buffer;

/// The bytes that a memory's buffers take during each command.
pub fn occupancy(buffers: &[Buffer], commands: usize, memory: MemoryId) -> Vec<u64> {
    let mut levels = vec![0u64; commands + 2];
    // A level may dip below zero between two changes at one command.
    let mut change = |command: usize, by: u64| levels[command] = levels[command].wrapping_add(by);
    for Buffer { bytes, shared_bytes, commands: live, .. } in buffers.iter().filter(|buffer| buffer.memory == memory) {
        change(live.start, bytes - shared_bytes);
        change(live.start + 1, *shared_bytes);
        change(live.end, bytes.wrapping_neg());
    }
    levels.truncate(commands);
    (1..commands).for_each(|command| levels[command] = levels[command].wrapping_add(levels[command - 1]));
    levels
}

/// For each memory, the most that its buffers take at one time.
pub fn peak_bytes(buffers: &[Buffer], commands: usize, memories: usize) -> Vec<u64> {
    let peak = |memory: usize| occupancy(buffers, commands, MemoryId(memory as u8)).into_iter().max().unwrap_or(0);
    (0..memories).map(peak).collect()
}
