//! The hardware half of a profile, as the file spells it.
//!
//! Doc comments here are the profile reference, and a last word in square brackets is the value's unit. Rates (clocks,
//! bandwidths) are private, so that the scheduler cannot depend on them; [`crate::Rates`] carries them to the timeline.

mod arena;
mod array;
mod compiler;
mod cores;
mod cost;
mod host;
mod kernel;
mod memory;
mod operators;
mod streams;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use arena::{Arena, Scratch};
pub use array::{Array, ArrayKind, Dataflow, Mode, Stride};
pub use compiler::{Compiler, FloatLayers, FuseRule, Rescale, Tiling};
pub use cores::Cores;
pub use cost::{Area, Energy};
pub use host::{CpuCost, Host};
pub use kernel::{Kernel, KernelFormat, Layout, Layouts, Precision};
pub use memory::{Bus, Dma, DmaChannel, Memories, Memory, Sram};
pub use operators::{Interpolation, Limits, Operator, Operators};
pub use streams::Streams;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Chip {
    /// Clock of the array, or of the CPU on a chip without one. [MHz]
    pub(crate) clock_mhz: f64,
    /// The accelerator. Without one, the host runs everything.
    pub array: Option<Array>,
    pub memory: Memories,
    #[serde(default)]
    pub dma: Dma,
    /// Limits on the flow of activations to and from the array. Without it, only arithmetic and DMA take time.
    pub streams: Option<Streams>,
    #[serde(default)]
    pub layout: Layouts,
    /// How each kernel class wants its data and weights stored on the accelerator.
    #[serde(default)]
    pub kernels: BTreeMap<Kernel, KernelFormat>,
    #[serde(default)]
    pub operators: Operators,
    #[serde(default)]
    pub compiler: Compiler,
    pub host: Host,
    /// Coefficients for a first-order estimate of energy per frame. Without them, reports show none.
    pub energy: Option<Energy>,
    /// Coefficients for a first-order estimate of area. Without them, reports show none.
    pub area: Option<Area>,
}

impl Chip {
    /// The part of the SRAM that a tile array keeps for the operands of its products.
    pub fn staging_bytes(&self) -> u64 {
        let cores = self.array.as_ref().and_then(|array| array.cores.as_ref());
        cores.map_or(0, |cores| ((self.memory.sram.kib * 1024) as f64 * cores.staging_share) as u64)
    }
}

fn one() -> u64 {
    1
}

fn unity() -> f64 {
    1.0
}
