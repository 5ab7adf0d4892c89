//! What every pass may read.

use npusim_hw::Chip;
use npusim_ir::{DType, Graph, NodeId};

use crate::error::ScheduleError;
use crate::partition::Placement;
use crate::pins::Pins;
use crate::types::Types;

/// The user's choices that are neither graph nor hardware.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Options {
    /// Simulate as if the model were converted to this type.
    pub dtype: Option<DType>,
    /// The type in which the weights of products, and embeddings, are stored.
    pub weight_dtype: Option<DType>,
    /// The type in which a language model's keys and values are stored.
    pub kv_dtype: Option<DType>,
    /// The tokens of a language model's answer. They change no one program.
    pub new_tokens: Option<u64>,
    /// Where a vendor's compiler put the nodes of this very graph.
    pub placement: Option<Placement>,
}

impl Options {
    /// The placement that a schedule for this chip follows.
    pub fn placement_on(&self, chip: &Chip) -> Option<&Placement> {
        self.placement.as_ref().filter(|placement| placement.holds_on(chip))
    }
}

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
