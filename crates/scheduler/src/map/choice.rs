//! What the search chooses for one chain: its tiles, how its operands reach the engine, and where its values live.

use npusim_hw::MemoryId;
use npusim_timing::AXES;

use super::residency::{Life, SLOTS};
use crate::plan::StepId;

/// The search's result, from which the program follows. Equal mappings give equal programs.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Mapping {
    pub(super) choices: Vec<Choice>,
    /// The room that the search was given in the CPU's memory, where addresses are packed afterwards.
    pub(crate) budget_bytes: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Choice {
    pub first: StepId,
    pub last: StepId,
    pub tiling: Tiling,
    pub homes: Homes,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Tiling {
    /// Of a tile of the last step's result, and of a piece of its depth.
    pub sizes: [u64; AXES],
    /// How many bands the outermost axis of positions is cut into first, so that a farther memory holds one at a time.
    pub bands: u32,
    pub right: RightFeed,
    /// Whether the inputs, and the results, pass between engine and home without a buffer.
    pub direct: [bool; 2],
    /// Whether the left operand, the right one and the results stop in a memory on their way, where that saves traffic.
    pub staged: [bool; 3],
}

/// How weights, or a product's second operand, reach the engine.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum RightFeed {
    /// A buffer holds what a tile needs for as long as tiles need the same.
    Held,
    /// They pass for each tile, through a buffer that holds a few output channels' worth.
    Pieces,
    /// As pieces where there is a buffer for weights alone, and otherwise for each pass of the engine.
    Direct,
}

/// Where a value is, beyond its floor.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Place(u8);

impl Place {
    pub const FLOOR: Self = Self(0);
    const COPIED: u8 = 0x80;

    /// With `is_copied`, it is in its floor too, and so can leave at no cost.
    pub fn new(memory: MemoryId, is_copied: bool) -> Self {
        Self((memory.0 + 1) | if is_copied { Self::COPIED } else { 0 })
    }

    pub fn memory(self) -> Option<MemoryId> {
        (self.0 & !Self::COPIED).checked_sub(1).map(MemoryId)
    }

    pub fn is_copied(self) -> bool {
        self.0 & Self::COPIED != 0
    }

    pub fn without_copy(self) -> Self {
        Self(self.0 & !Self::COPIED)
    }
}

/// The place of each followed value, by slot.
pub(super) type State = [Place; SLOTS];

/// The places that matter to one chain.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Homes {
    /// Of its inputs, as it finds them.
    pub before: State,
    /// Of its results, and of the inputs that it loads whole for later steps.
    pub made: State,
}

impl Homes {
    pub fn source(&self, life: &Life) -> MemoryId {
        life.slot.and_then(|slot| self.before[usize::from(slot)].memory()).unwrap_or(life.floor)
    }

    /// Of a value that the chain makes, or loads whole.
    pub fn home(&self, life: &Life) -> MemoryId {
        self.made(life).memory().unwrap_or(life.floor)
    }

    pub fn made(&self, life: &Life) -> Place {
        life.slot.map_or(Place::FLOOR, |slot| self.made[usize::from(slot)])
    }
}
