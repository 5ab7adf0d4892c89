//! The CPU: beside an accelerator, or alone.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Kernel, Precision, unity};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Host {
    /// The CPU's clock, if it differs from `clock_mhz`. [MHz]
    pub(crate) clock_mhz: Option<f64>,
    /// Whether the CPU works in the accelerator's SRAM. If not, data passes through external memory.
    #[serde(default)]
    pub shares_sram: bool,
    /// CPU time to convert a tensor that passes between CPU and accelerator. [cycles/element]
    #[serde(default)]
    pub handover_cycles: f64,
    /// A link, such as USB, that carries each input to the device and each output back. [GB/s]
    pub(crate) link_gb_per_s: Option<f64>,
    /// Work outside the graph, added to each frame. [ms]
    #[serde(default)]
    pub(crate) extra_ms: f64,
    /// Cycles per instruction, over those of the core that `kernels` was written for: pipeline and wait states. [x]
    #[serde(default = "unity")]
    pub relative_cpi: f64,
    /// The weights of a layer that stay near the core while it passes over the map. Unset, all. [KiB]
    pub weight_cache_kib: Option<f64>,
    /// Cost of each kernel class, by type. A type that is left out runs as the widest one listed. Unset beside an
    /// accelerator, a multiply-accumulate takes 1 cycle and any other result 2.
    #[serde(default)]
    pub kernels: BTreeMap<Precision, BTreeMap<Kernel, CpuCost>>,
}

impl Default for Host {
    fn default() -> Self {
        Self {
            clock_mhz: None,
            shares_sram: false,
            handover_cycles: 0.0,
            link_gb_per_s: None,
            extra_ms: 0.0,
            relative_cpi: 1.0,
            weight_cache_kib: None,
            kernels: BTreeMap::new(),
        }
    }
}

impl Host {
    pub fn cost(&self, precision: Precision, kernel: Kernel) -> CpuCost {
        match self.kernels.get(&precision).or(self.kernels.values().next_back()) {
            Some(costs) => *kernel.find_in(costs).expect("validation ensures the root classes"),
            None if kernel.is_product() => CpuCost { per_mac: 1.0, ..CpuCost::default() },
            None => CpuCost { per_output: 2.0, ..CpuCost::default() },
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct CpuCost {
    /// For each multiply-accumulate, or each input value that an output is made from. [cycles]
    pub per_mac: f64,
    /// In place of `per_mac`, for each weight that is not zero, in a pruned layer where that is cheaper. [cycles]
    pub per_sparse_mac: Option<f64>,
    /// On top of those, for each multiplication by a weight beyond `host.weight_cache_kib`. `relative_cpi` does not
    /// scale it. [cycles]
    pub per_missed_mac: f64,
    /// For each position of the window, once for all output channels: copying a patch into a column. [cycles]
    pub per_gather: f64,
    /// For each position of the window, for each output value. [cycles]
    pub per_position: f64,
    /// For each output value. [cycles]
    pub per_output: f64,
    /// For each call of the kernel. [cycles]
    pub per_call: f64,
}
