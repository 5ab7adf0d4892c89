//! The hardware half of a profile, as the file spells it.
//!
//! Doc comments here are the profile reference, and a last word in square brackets is the value's unit. Rates (clocks,
//! bandwidths) are private, so that the scheduler cannot depend on them; [`crate::Rates`] carries them to the timeline.

mod arena;
mod array;
mod blocks;
mod compiler;
mod cores;
mod cost;
mod hierarchy;
mod host;
mod kernel;
mod lanes;
mod memory;
mod operators;
mod pin;
mod streams;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use arena::{Arena, Scratch};
pub use array::{Array, ArrayKind, Dataflow, Mode, Scales, Stride};
pub use blocks::Blocks;
pub use compiler::{Axis, Compiler, FloatLayers, FramesInFlight, FuseRule, Halos, Rescale, Results, TilingPolicy};
pub use cores::Cores;
pub(crate) use cost::{Area, Energy, Process};
pub use cost::{MemoryKind, is_cost_key};
pub use hierarchy::{Hierarchy, Link, LinkSet, MAX_LINKS, MAX_MEMORIES, Memory, MemoryId, Route};
pub use host::{CpuCost, Host};
pub use kernel::{Compression, Kernel, KernelFormat, Layout, Layouts, Precision};
pub use lanes::Lanes;
pub use memory::{Content, Direction};
pub(crate) use memory::{LinkSpec, MemorySpec};
pub use operators::{Interpolation, Limits, Operator, Operators};
pub use pin::Pin;
pub use streams::Streams;

pub const MAX_ENGINES: usize = 16;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Chip {
    /// Clock of the array, or of the CPU on a chip without one. [MHz]
    pub(crate) clock_mhz: f64,
    /// The accelerator. Without one, the host runs everything.
    pub array: Option<Array>,
    /// More engines beside the array, under names of your choice, each with the keys of `[array]`. A command runs on
    /// the fastest engine that takes its kernel class.
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, serde_json::Map<String, serde_json::Value>>")]
    pub engines: BTreeMap<String, Array>,
    /// Memories, under names of your choice. Every chip has `sram`; `weights`, `cache`, `dram`, `flash` and
    /// `external_flash` need only a size too.
    pub(crate) memory: BTreeMap<String, MemorySpec>,
    /// Links between memories, under names of your choice. A transfer occupies every link on its way, and takes no time
    /// where there is none.
    #[serde(default)]
    pub(crate) dma: BTreeMap<String, LinkSpec>,
    #[serde(default)]
    pub layout: Layouts,
    /// How each kernel class wants its data and weights stored on the accelerator.
    #[serde(default)]
    pub kernels: BTreeMap<Kernel, KernelFormat>,
    /// A lossless code for the weights of products, which the accelerator decodes as it reads them.
    pub compression: Option<Compression>,
    #[serde(default)]
    pub operators: Operators,
    #[serde(default)]
    pub compiler: Compiler,
    /// Choices for single nodes in place of the compiler's, under names of your choice.
    #[serde(default)]
    pub pins: BTreeMap<String, Pin>,
    /// The CPU. Beside an accelerator, it takes what that does not run, and the table may be left out.
    #[serde(default)]
    pub host: Host,
    /// How the chip is made, which scales energy and area. It changes no time.
    #[serde(default)]
    pub(crate) process: Process,
    /// Coefficients for a first-order estimate of energy, in place of the technology table's.
    #[serde(default)]
    pub(crate) energy: Energy,
    /// Coefficients for a first-order estimate of area, in place of the technology table's.
    #[serde(default)]
    pub(crate) area: Area,
    #[serde(skip)]
    pub hierarchy: Hierarchy,
}

impl Chip {
    /// The accelerator's engines with their names, the array first.
    pub fn engines(&self) -> impl Iterator<Item = (&str, &Array)> {
        let others = self.engines.iter().map(|(name, engine)| (name.as_str(), engine));
        self.array.iter().map(|array| ("array", array)).chain(others)
    }

    /// The table that describes the engine at this place of [`Chip::engines`].
    pub(crate) fn engine_key(&self, index: usize) -> String {
        let name = index.checked_sub(1).and_then(|index| self.engines.keys().nth(index));
        name.map_or("array".into(), |name| format!("engines.{name}"))
    }

    /// Multiply-accumulates per cycle in one type, with every engine busy. One that lacks the type counts as its fastest.
    pub fn peak_macs_per_cycle(&self, precision: Precision) -> f64 {
        let peak =
            |(_, engine): (&str, &Array)| engine.peak_macs_per_cycle() / engine.dtypes.get(&precision).unwrap_or(&1.0);
        self.engines().map(peak).sum()
    }

    /// The chip as one frame has it, when `teams` frames are on its engines at once and `residents` in its memories.
    pub fn divided(&self, teams: u64, residents: u64) -> Self {
        let mut part = self.clone();
        for engine in part.array.iter_mut().chain(part.engines.values_mut()) {
            engine.count_per_frame.get_or_insert((engine.count / teams).max(1));
        }
        for memory in part.hierarchy.memories.iter_mut().filter(|memory| !memory.is_store()) {
            memory.bytes /= residents;
            memory.block_bytes = memory.block_bytes.map(|blocks| blocks.map(|bytes| bytes / residents));
        }
        part
    }

    /// The memory in which an engine works.
    pub fn feed(&self, engine: &Array) -> MemoryId {
        let named = engine.memory.as_deref().and_then(|name| self.hierarchy.find(name));
        named.unwrap_or_else(|| self.nearest_memory())
    }

    /// The memory in which the CPU works.
    pub fn host_feed(&self) -> MemoryId {
        match self.array {
            None => self.nearest_memory(),
            Some(_) if self.host.shares_sram => self.hierarchy.sram(),
            Some(_) => self.hierarchy.activation_store(),
        }
    }

    /// Whether the host works in external memory, so that the accelerator stops for it and keeps nothing.
    pub fn host_is_apart(&self) -> bool {
        self.hierarchy[self.host_feed()].is_store()
    }

    /// Whether an engine can work on data beyond its own memory.
    pub fn is_direct(&self, engine: &Array) -> bool {
        engine.direct.unwrap_or(false) || !self.copies_activations()
    }

    /// Whether activations can be brought into a buffer, for an engine to work on them there.
    pub fn copies_activations(&self) -> bool {
        self.compiler.tiling.as_ref().is_some_and(|tiling| tiling.copies)
    }

    fn nearest_memory(&self) -> MemoryId {
        self.hierarchy.holding(Content::Activations).next().expect("validation ensures a memory for activations")
    }
}

fn one() -> u64 {
    1
}

fn yes() -> bool {
    true
}

fn unity() -> f64 {
    1.0
}
