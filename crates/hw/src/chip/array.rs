//! The accelerator's arithmetic.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Blocks, Cores, Kernel, Operator, Precision, Streams, one, unity, yes};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Array {
    /// What runs convolutions and matrix products, beside any of `modes` that serve them. Other work runs in `modes`.
    pub kind: ArrayKind,
    /// Rows of the array. Every mode's lanes scale with it, as `rows_scale` says. [units]
    pub rows: u64,
    /// Columns of the array. Every mode's lanes scale with it, as `cols_scale` says. [units]
    pub cols: u64,
    /// The `[rows, cols]` at which the modes are written. [units]
    pub modes_at: [u64; 2],
    /// The lanes that follow `rows`. With `channels`, output and input channels double in turn.
    #[serde(default = "channels")]
    pub rows_scale: Scales,
    /// The lanes that follow `cols`.
    #[serde(default = "pixels")]
    pub cols_scale: Scales,
    /// Copies of the engine. Those that work on one frame share each command by positions or by output channels.
    /// [copies]
    #[serde(default = "one")]
    pub count: u64,
    /// The copies that work on one frame: with 1, each takes a frame of its own. Unset, a lone frame has them all, and
    /// several in flight divide them as is fastest. [copies]
    pub count_per_frame: Option<u64>,
    /// The kernel classes that it takes. Unset, all that its kind and modes serve.
    pub kernels: Option<Vec<Kernel>>,
    /// The memory that it works in. Unset, the nearest that holds activations.
    pub memory: Option<String>,
    /// Whether it can also work on activations beyond that memory, and read them again for each pass. Without
    /// `[compiler.tiling]` it always does.
    pub direct: Option<bool>,
    /// Limits on the flow of activations to and from it. Without them, only arithmetic and links take time.
    pub streams: Option<Streams>,
    /// The blocks in which it works through a map. Without them, a pass of a mode or a fold of the array is the unit.
    pub blocks: Option<Blocks>,
    /// Which operand stays in a systolic array.
    pub dataflow: Option<Dataflow>,
    /// The cores of a tile array, of which it has `rows` x `cols`.
    pub cores: Option<Cores>,
    /// The type that a model is converted to when the array lacks the model's own.
    pub default_dtype: Option<Precision>,
    /// The types that the array has, each with its cost relative to the fastest. [x]
    pub dtypes: BTreeMap<Precision, f64>,
    /// Set-up before each command, outside its MAC cycles. [cycles]
    #[serde(default)]
    pub command_cycles: f64,
    /// Set-up before each tile after a command's first. Unset, `command_cycles`. [cycles]
    pub tile_cycles: Option<f64>,
    /// Further set-up for attention over several tokens, where the engine must load another program for that and then
    /// its own again. [cycles]
    #[serde(default)]
    pub attention_cycles: f64,
    /// The rate at which one head's keys and values reach the engine, where each column takes a head of its own. Unset,
    /// all of it shares each head. [bytes/cycle]
    pub head_bytes_per_cycle: Option<f64>,
    /// Whether its modes take any positions of a map at once, not strips of it. Unset, those of a tile array do.
    pub any_positions: Option<bool>,
    /// Whether a mode's `pixels` are a patch, as near to a square as they divide, and not part of one row.
    #[serde(default)]
    pub square_pixels: bool,
    /// Whether the lanes of its modes are bytes, so that other work than products takes a type's size, not its cost in
    /// `dtypes`. Unset, those of a tile array are.
    pub byte_lanes: Option<bool>,
    /// Time to start the accelerator, paid for each run of consecutive commands on it. [µs]
    #[serde(default)]
    pub(crate) dispatch_us: f64,
    /// Ways to unroll a kernel's loops, under names of your choice. Each command takes the fastest that serves it.
    #[serde(default)]
    pub modes: BTreeMap<String, Mode>,
}

impl Array {
    /// Multiply-accumulates per cycle in the fastest type, with every unit busy.
    pub fn peak_macs_per_cycle(&self) -> f64 {
        let multiplies = self.kind != ArrayKind::Mac || self.modes.values().any(Mode::multiplies);
        if multiplies { (self.rows * self.cols) as f64 * self.count as f64 * self.macs_per_unit() } else { 0.0 }
    }

    /// The copies that share each command.
    pub fn team(&self) -> u64 {
        self.count_per_frame.unwrap_or(self.count)
    }

    /// The frames that its copies can work on at once.
    pub fn teams(&self) -> u64 {
        self.count / self.team()
    }

    /// The size of each memory inside it, a core's or that for blocks, and how many there are.
    pub fn local_memories(&self) -> Option<(u64, f64)> {
        let of_cores = self.cores.as_ref().map(|cores| (cores.local_kib, (self.rows * self.cols) as f64));
        let (kib, in_each_copy) = of_cores.or(self.blocks.as_ref().map(|blocks| (blocks.kib, 1.0)))?;
        Some((kib * 1024, in_each_copy * self.count as f64))
    }

    /// Whether it has a way to run a kernel class, and takes it.
    pub fn serves(&self, kernel: Kernel) -> bool {
        let has_mode = |class| self.modes.values().any(|mode| mode.is_general() && mode.kernels.contains(&class));
        self.takes(kernel) && (self.folds(kernel) || kernel.lineage().any(has_mode))
    }

    /// Whether its kind runs a kernel class without a mode. Cores sum across channels, which a depthwise layer does not.
    pub fn folds(&self, kernel: Kernel) -> bool {
        match self.kind {
            ArrayKind::Mac => false,
            ArrayKind::Systolic => kernel.is_product(),
            ArrayKind::Tile => kernel.is_product() && kernel != Kernel::Depthwise,
        }
    }

    pub fn takes(&self, kernel: Kernel) -> bool {
        self.kernels.as_ref().is_none_or(|kernels| kernels.contains(&kernel))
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
#[serde(rename_all = "snake_case")]
pub enum Scales {
    Pixels,
    Channels,
    InChannels,
    OutChannels,
}

fn channels() -> Scales {
    Scales::Channels
}

fn pixels() -> Scales {
    Scales::Pixels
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
    /// The only operators that it serves. For those, it takes the place of the modes that name none.
    pub operators: Option<Vec<Operator>>,
    /// The most input channels of a layer that it serves, as for a mode that is made for images. [channels]
    pub max_in_channels: Option<u64>,
    /// The largest `[height, width]` of a window that it serves. Larger ones fall to another mode. [positions]
    pub max_window: Option<[u64; 2]>,
    /// Whether its lanes follow the size of the array.
    #[serde(default = "yes")]
    pub scales: bool,
    /// Width of a strip. [pixels]
    #[serde(default = "one")]
    pub pixels: u64,
    /// Input channels in one pass. [channels]
    #[serde(default = "one")]
    pub in_channels: u64,
    /// Output channels in one pass. [channels]
    #[serde(default = "one")]
    pub out_channels: u64,
    /// Whether all passes take equally many output channels, so that a count with no divisor near `out_channels`
    /// leaves most lanes idle. Its streams then read in equal accesses too: 58 channels, two bytes at a time.
    #[serde(default)]
    pub even_passes: bool,
    /// Whether it stands still while its weights arrive, even over a link that streams.
    #[serde(default)]
    pub weights_first: bool,
    /// The `[height, width]` of the window in one pass; a larger window takes several. [positions]
    #[serde(default = "single_position")]
    pub window: [u64; 2],
    /// Whether a window of one row or one column may use all of `window`'s positions, as 1x7 does those of 3x3.
    #[serde(default)]
    pub line_windows: bool,
    /// Whether a window of any shape may do so.
    #[serde(default)]
    pub flat_windows: bool,
    /// Whether it takes a packed map as one list of values, so that few channels leave no lanes idle.
    #[serde(default)]
    pub flat_maps: bool,
    /// Cost of each pass when a window takes several, which must add up partial sums. [x]
    #[serde(default = "unity")]
    pub split_window_cost: f64,
    /// What such a window takes beyond its parts, however many they are. [passes]
    #[serde(default)]
    pub split_passes: f64,
    /// What a strided window costs: only its results, whole rows for the rows it keeps, or every position.
    #[serde(default)]
    pub stride: Stride,
    /// Time for one row of a strip. [cycles]
    #[serde(default = "unity")]
    pub cycles_per_row: f64,
    /// Time to load weights and fill the pipeline, for each pass. [cycles]
    #[serde(default)]
    pub startup_cycles: f64,
    /// Time to load a pass's weights while the pass before runs. No start of a pass, or block, takes less. [cycles]
    #[serde(default)]
    pub load_cycles: f64,
    /// Time to fill the pipeline, once for each tile. Unlike set-up, transfers overlap it. [cycles]
    #[serde(default)]
    pub latency_cycles: f64,
    /// Rows that the accumulators hold; a taller strip starts up again. [rows]
    pub max_rows: Option<u64>,
    /// Time to write out a finished block of output channels, for each strip. [cycles]
    #[serde(default)]
    pub drain_cycles: f64,
}

impl Mode {
    /// Whether it serves all the work of its kernel classes.
    pub fn is_general(&self) -> bool {
        self.operators.is_none() && self.max_in_channels.is_none() && self.max_window.is_none()
    }

    pub fn multiplies(&self) -> bool {
        self.kernels.iter().any(|kernel| kernel.is_product())
    }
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
