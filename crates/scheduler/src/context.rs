//! What every pass may read.

use npusim_hw::Chip;
use npusim_ir::{Graph, NodeId};

use crate::error::ScheduleError;
use crate::options::Options;
use crate::partition::Placement;
use crate::pins::Pins;
use crate::types::Types;

#[derive(Clone)]
pub(crate) struct Context<'a> {
    pub graph: &'a Graph,
    pub chip: &'a Chip,
    pub types: &'a Types,
    pub placement: Option<&'a Placement>,
    pub pins: Pins<'a>,
}

impl<'a> Context<'a> {
    pub fn new(
        graph: &'a Graph,
        chip: &'a Chip,
        options: &'a Options,
        types: &'a Types,
    ) -> Result<Self, ScheduleError> {
        Ok(Self { graph, chip, types, placement: options.placement_on(chip), pins: Pins::resolve(graph, chip)? })
    }

    /// Whether a given placement has two nodes in one partition. Without one, only the host parts nodes.
    pub fn same_partition(&self, a: NodeId, b: NodeId) -> bool {
        self.placement.is_none_or(|placement| placement.nodes[a.index()] == placement.nodes[b.index()])
    }
}
