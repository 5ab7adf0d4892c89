//! The bytes that reports count: weights that leave their store, and activations to and from theirs.

use npusim_hw::Hierarchy;
use npusim_timing::{Data, Flow, Program, Transfer};

/// Moves between two memories on the chip are in none of these.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Traffic {
    pub weight_bytes: u64,
    pub read_bytes: u64,
    pub write_bytes: u64,
    pub scale_bytes: u64,
}

impl Traffic {
    pub fn of(hierarchy: &Hierarchy, program: &Program, transfers: &[Transfer]) -> Self {
        let mut traffic = Self::default();
        for &Transfer { data, flow, from, to, bytes, .. } in transfers {
            match flow {
                Flow::Weights if matches!(data, Data::Scales(_)) => traffic.scale_bytes += bytes as u64,
                Flow::Weights if from == program.weight_store => traffic.weight_bytes += bytes as u64,
                Flow::Read if hierarchy[from].is_store() => traffic.read_bytes += bytes as u64,
                Flow::Write if hierarchy[to].is_store() => traffic.write_bytes += bytes as u64,
                Flow::Weights | Flow::Read | Flow::Write => {}
            }
        }
        traffic
    }
}

/// For each of the chip's links, the bytes that it carries in a frame.
pub(crate) fn link_bytes(hierarchy: &Hierarchy, program: &Program) -> Vec<u64> {
    let mut bytes = vec![0; hierarchy.links.len()];
    for transfer in &program.transfers {
        transfer.links.iter().for_each(|link| bytes[link] += transfer.bytes as u64);
    }
    bytes
}
