//! The accelerator's arithmetic.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Cores, Kernel, Precision, one, unity};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Array {
    /// How convolutions and matrix products are mapped. Other work always runs in `modes`.
    pub kind: ArrayKind,
    /// Rows of the array. The channels of every mode scale with it. [units]
    pub rows: u64,
    /// Columns of the array. The pixels of every mode scale with it. [units]
    pub cols: u64,
    /// The `[rows, cols]` at which the modes are written. [units]
    pub modes_at: [u64; 2],
    /// Which operand stays in a systolic array.
    pub dataflow: Option<Dataflow>,
    /// The cores of a tile array, of which it has `rows` x `cols`.
    pub cores: Option<Cores>,
    /// The type that a model is converted to when the array lacks the model's own.
    pub default_dtype: Precision,
    /// The types that the array has, each with its cost relative to the fastest. [x]
    pub dtypes: BTreeMap<Precision, f64>,
    /// Set-up before each tile of each command, outside its MAC cycles. [cycles]
    #[serde(default)]
    pub command_cycles: f64,
    /// Time to start the accelerator, paid for each run of consecutive commands on it. [µs]
    #[serde(default)]
    pub(crate) dispatch_us: f64,
    /// Ways to unroll a kernel's loops, under names of your choice. Each command takes the fastest that serves it.
    pub modes: BTreeMap<String, Mode>,
}

impl Array {
    /// Multiply-accumulates per cycle in the fastest type, with every unit busy.
    pub fn peak_macs_per_cycle(&self) -> f64 {
        (self.rows * self.cols) as f64 * self.macs_per_unit()
    }

    /// A unit is one multiplier, or a whole core of a tile array.
    pub(crate) fn macs_per_unit(&self) -> f64 {
        self.cores.as_ref().map_or(1.0, |cores| cores.block.iter().map(|&side| side as f64).product())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ArrayKind {
    Mac,
    Systolic,
    Tile,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Dataflow {
    #[serde(rename = "os")]
    OutputStationary,
    #[serde(rename = "ws")]
    WeightStationary,
    #[serde(rename = "is")]
    InputStationary,
}

/// One pass of a mode walks down a strip of the map, `pixels` wide, for one block of channels and of the window.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Mode {
    /// The kernel classes that it serves.
    pub kernels: Vec<Kernel>,
    /// Width of a strip. [pixels]
    #[serde(default = "one")]
    pub pixels: u64,
    /// Input channels in one pass. [channels]
    #[serde(default = "one")]
    pub in_channels: u64,
    /// Output channels in one pass. [channels]
    #[serde(default = "one")]
    pub out_channels: u64,
    /// The `[height, width]` of the window in one pass; a larger window takes several. [positions]
    #[serde(default = "single_position")]
    pub window: [u64; 2],
    /// Whether a window of one row or one column may use all of `window`'s positions, as 1x7 does those of 3x3.
    #[serde(default)]
    pub line_windows: bool,
    /// Cost of each pass when a window takes several, which must add up partial sums. [x]
    #[serde(default = "unity")]
    pub split_window_cost: f64,
    /// What a strided window costs: only its results, whole rows for the rows it keeps, or every position.
    #[serde(default)]
    pub stride: Stride,
    /// Time for one row of a strip. [cycles]
    #[serde(default = "unity")]
    pub cycles_per_row: f64,
    /// Time to load weights and fill the pipeline, for each pass. [cycles]
    #[serde(default)]
    pub startup_cycles: f64,
    /// Rows that the accumulators hold; a taller strip starts up again. [rows]
    pub max_rows: Option<u64>,
    /// Time to write out a finished block of output channels, for each strip. [cycles]
    #[serde(default)]
    pub drain_cycles: f64,
}

fn single_position() -> [u64; 2] {
    [1, 1]
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Stride {
    #[default]
    Skip,
    SkipRows,
    ComputeThenDrop,
}
