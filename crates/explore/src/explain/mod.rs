//! Why a model is slow on a chip, and what would help. Each finding is a simulation of the alternative.
//!
//! The number of simulations depends on the profile, never on the size of the graph.

mod arithmetic;
mod channels;
mod cliff;
mod cut;
mod decision;
mod hardware;
mod replace;
mod size;

use npusim_hw::{Profile, Value};
use npusim_ir::read::ReadOptions;
use npusim_ir::{DType, Graph};

pub use arithmetic::{Arithmetic, Tiles, find_command};
pub use channels::{ChannelEdit, Rounding};
pub use cliff::{Cliff, Cure};
pub use decision::{Decision, Operand, OperandKind, Outline, RunnerUp, WayCycles};
pub use hardware::{Cause, Range, Upgrade};
pub use replace::Substitute;
pub use size::{SizePoint, Sizing};

use crate::{Model, Options, Outcome, TimePart, simulate};

/// A change that speeds a model up by less than this share is left out.
pub const NEGLIGIBLE: f64 = 0.01;

/// Between two forms of a model lies a cliff if time grows by this many times as much as the MACs do.
const CLIFF: f64 = 1.25;

const MAX_HOTSPOTS: usize = 5;

/// A simulation to explain, with all that went into it.
#[derive(Clone, Copy)]
pub struct Baseline<'a> {
    /// Read again for each change that an option makes, so that the option gives the predicted time.
    pub model: &'a Model,
    pub graph: &'a Graph,
    pub profile: &'a Profile,
    pub options: &'a Options,
    pub outcome: &'a Outcome,
}

#[derive(Clone, Debug)]
pub struct Explanation {
    /// The slowest commands, the worst first.
    pub hotspots: Vec<Hotspot>,
    /// What doubling each resource buys, the best first.
    pub upgrades: Vec<Upgrade>,
    /// Changes to the model, the best first.
    pub changes: Vec<ModelChange>,
    /// Whether a vendor's placement ruled out trying any change to the model.
    pub is_placed: bool,
    /// How the input's size stands to the SRAM.
    pub sizing: Sizing,
    /// `None` if the profile bounds no value that matters here.
    pub range: Option<Range>,
}

#[derive(Clone, Debug)]
pub struct Hotspot {
    /// Its place among the outcome's commands.
    pub command: usize,
    /// The largest part of its time.
    pub part: TimePart,
    pub part_ms: f64,
    /// The label of the largest term of its cycles.
    pub main_term: String,
}

/// What the simulation of an alternative gave.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Prediction {
    pub latency_ms: f64,
    pub fps: f64,
    /// Its FPS over the baseline's.
    pub speedup: f64,
    pub macs: u64,
    pub fits: bool,
}

#[derive(Clone, Debug)]
pub struct ModelChange {
    pub edit: Edit,
    pub prediction: Prediction,
}

#[derive(Clone, Debug)]
pub enum Edit {
    /// Nodes that the accelerator lacks, replaced by the nearest operator that it has.
    Replace {
        nodes: Vec<String>,
        substitute: Substitute,
    },
    /// The graph ended at `outputs`, before its last host operators.
    Cut {
        outputs: Vec<String>,
        host_operators: Vec<String>,
        removed_nodes: usize,
    },
    Align {
        multiple: u64,
        rounding: Rounding,
        layers: Vec<ChannelEdit>,
    },
    /// Layers that are past a cliff, in a form that is not.
    Cure(Cliff),
    /// Everything in int8, from a model that mostly runs in `from`.
    Quantise {
        from: DType,
    },
    /// The largest input that does not spill.
    Resize(SizePoint),
}

pub fn explain(baseline: Baseline<'_>) -> Explanation {
    let of_hardware = || (hardware::upgrades(baseline), hardware::range(baseline));
    // A vendor's placement is of this very graph, and does not say how its compiler would place another.
    let is_placed = baseline.options.placement_on(baseline.profile.chip()).is_some();
    let of_model = || {
        if is_placed {
            return (Vec::new(), Sizing::NoSpill);
        }
        let sizing = size::study(baseline);
        let mut changes = replace::changes(baseline);
        changes.extend(channels::changes(baseline));
        changes.extend(cliff::changes(baseline));
        changes.extend([cut::change(baseline), quantise(baseline), sizing.change()].into_iter().flatten());
        changes.retain(|change| baseline.is_improved_by(&change.prediction));
        changes.sort_by(|a, b| a.prediction.rank(&b.prediction));
        (changes, sizing)
    };
    let ((upgrades, range), (changes, sizing)) = rayon::join(of_hardware, of_model);
    Explanation { hotspots: hotspots(baseline), upgrades, changes, is_placed, sizing, range }
}

fn hotspots(baseline: Baseline<'_>) -> Vec<Hotspot> {
    let runtime_ms = |command: usize| baseline.outcome.commands[command].runtime_ms;
    let mut order: Vec<usize> = (0..baseline.outcome.commands.len()).collect();
    order.retain(|&command| runtime_ms(command) > 0.0);
    order.sort_by(|&a, &b| runtime_ms(b).total_cmp(&runtime_ms(a)));
    order.into_iter().take(MAX_HOTSPOTS).map(|command| hotspot(baseline, command)).collect()
}

fn hotspot(Baseline { profile, outcome, .. }: Baseline<'_>, command: usize) -> Hotspot {
    let parts = outcome.commands[command].time.parts();
    let (part, part_ms) = parts.into_iter().max_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or(parts[0]);
    Hotspot { command, part, part_ms, main_term: Arithmetic::of(profile, outcome, command).main_term() }
}

fn quantise(baseline: Baseline<'_>) -> Option<ModelChange> {
    let mut options = baseline.options.clone();
    options.dtype = Some(DType::Int8);
    let outcome = simulate(baseline.graph, baseline.profile, &options).ok()?;
    // An array without int8 would hand the whole model to its host, which is no advice on quantising.
    let stays = outcome.summary.host_nodes.len() <= baseline.outcome.summary.host_nodes.len();
    let edit = Edit::Quantise { from: baseline.outcome.program.dtype };
    stays.then(|| ModelChange { edit, prediction: baseline.predict(&outcome) })
}

impl Prediction {
    /// What fits comes first, and then what is faster.
    fn rank(&self, other: &Self) -> std::cmp::Ordering {
        other.fits.cmp(&self.fits).then(self.latency_ms.total_cmp(&other.latency_ms))
    }
}

/// An alternative that cannot be built or scheduled is no finding, so these give `None` for it.
impl Baseline<'_> {
    fn simulate(&self, graph: &Graph) -> Option<Outcome> {
        simulate(graph, self.profile, self.options).ok()
    }

    fn with_settings(&self, settings: &[(String, Value)]) -> Option<Prediction> {
        let profile = self.profile.with(settings).ok()?;
        Some(self.predict(&simulate(self.graph, &profile, self.options).ok()?))
    }

    /// The model as it reads with other options.
    fn read_again(&self, change: impl FnOnce(&mut ReadOptions)) -> npusim_ir::read::ReadResult<Graph> {
        let mut model = self.model.clone();
        change(&mut model.options);
        model.graph()
    }

    fn predict(&self, outcome: &Outcome) -> Prediction {
        let crate::Summary { latency_ms, fps, macs, fits, .. } = outcome.summary;
        Prediction { latency_ms, fps, speedup: fps / self.outcome.summary.fps, macs, fits }
    }

    /// Whether it makes the model fit, or faster without ceasing to fit.
    fn is_improved_by(&self, prediction: &Prediction) -> bool {
        match (self.outcome.summary.fits, prediction.fits) {
            (before, after) if before == after => prediction.speedup >= 1.0 + NEGLIGIBLE,
            (_, after) => after,
        }
    }
}
