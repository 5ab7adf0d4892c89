//! What a schedule depends on beside the graph and the chip.

use npusim_hw::Chip;
use npusim_ir::DType;

use crate::partition::Placement;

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
