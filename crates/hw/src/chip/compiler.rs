//! What the chip's compiler does to a graph.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Arena, Operator, Precision};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Compiler {
    /// What becomes of the layers of a quantised model that are in a type the array lacks.
    pub float_layers: FloatLayers,
    /// Whether nodes are reordered into the fewest partitions: stretches that the accelerator runs without its host.
    /// Such a compiler also follows a placement that the model's file carries.
    pub partitions: bool,
    /// Operators whose weights absorb a batch norm that follows them.
    pub fold_batch_norm_into: Vec<Operator>,
    /// Operators that absorb zero padding in front of them.
    pub fold_pad_into: Vec<Operator>,
    /// Runs of operators that become one command, under names of your choice.
    pub fuse: BTreeMap<String, FuseRule>,
    /// Identity batch norms that bring fixed-point operands to one scale.
    pub rescale: Option<Rescale>,
    /// Row tiling, for an engine that works only on data in SRAM. Without it, the engine streams what does not fit.
    pub tiling: Option<Tiling>,
    /// One planned buffer for all activations and scratch space, on a chip that is only a CPU.
    pub arena: Option<Arena>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum FloatLayers {
    #[default]
    Convert,
    Host,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FuseRule {
    /// Operators that start the command.
    pub head: Vec<Operator>,
    /// Later stages in order. Each takes at most one of its operators, and may be skipped.
    pub then: Vec<Vec<Operator>>,
    /// The types that the rule holds for. Unset, all.
    pub dtypes: Option<Vec<Precision>>,
    /// Largest pooling window that fuses, which must then equal its stride. Unset, any pooling fuses. [positions]
    pub max_pool_window: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Rescale {
    /// Operators on two activations whose inputs and output are rescaled.
    pub around: Vec<Operator>,
    /// Whether each branch of a fork is rescaled too, unless a convolution reads it.
    #[serde(default)]
    pub forks: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Tiling {
    /// Most commands that run depth-first on one tile. [commands]
    pub max_chain: u64,
    /// The DRAM rate that the compiler plans with, to weigh traffic against recomputed halos. [bytes/cycle]
    pub planning_bytes_per_cycle: f64,
}
