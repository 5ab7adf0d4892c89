//! Why a model is slow on a chip, and what would help. Each finding is a simulation of the alternative.
//!
//! The number of simulations depends on the profile, never on the size of the graph.
//!
//! An internal crate: the stable interface is the `npusim` crate.

mod arithmetic;
mod busiest;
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

pub use arithmetic::{Arithmetic, Tiles};
pub use busiest::{Busiest, Cargo, Resource};
pub use channels::{ChannelEdit, Rounding};
pub use cliff::{Cliff, Cure};
pub use decision::{Decision, Operand, OperandKind, Outline, RunnerUp, WayCycles};
pub use hardware::{Cause, Range, Upgrade};
pub use replace::Substitute;
pub use size::{SizePoint, Sizing};

use npusim_load::Model;
use npusim_sim::{Options, Outcome, Row, TimePart, simulate};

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
    /// The same for a language model's step after its prompt.
    pub decode_hotspots: Vec<Hotspot>,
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
    /// The commands of a language model that it stands for, and their time together.
    pub count: usize,
    pub runtime_ms: f64,
    /// The largest part of its own time.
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
    /// For a language model, whose other figures here are of its prompt.
    pub decode: Option<Decoding>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Decoding {
    pub tokens_per_s: f64,
    pub speedup: f64,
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
    /// A language model's weights, or its keys and values, stored in a smaller type.
    PackWeights(DType),
    PackCache(DType),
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
        let (mut changes, sizing) = match baseline.graph.binding() {
            Some(_) => (packings(baseline), Sizing::NoSpill),
            None => edits(baseline),
        };
        changes.extend(quantise(baseline));
        changes.retain(|change| baseline.is_improved_by(&change.prediction));
        changes.sort_by(|a, b| a.prediction.rank(&b.prediction));
        (changes, sizing)
    };
    let ((upgrades, range), (changes, sizing)) = npusim_platform::parallel::join(of_hardware, of_model);
    let Baseline { graph, profile, outcome, .. } = baseline;
    let decode_hotspots = outcome.generation.iter().flat_map(|it| hotspots(&it.graph, profile, &it.outcome)).collect();
    Explanation {
        hotspots: hotspots(graph, profile, outcome),
        decode_hotspots,
        upgrades,
        changes,
        is_placed,
        sizing,
        range,
    }
}

fn edits(baseline: Baseline<'_>) -> (Vec<ModelChange>, Sizing) {
    let sizing = size::study(baseline);
    let mut changes = replace::changes(baseline);
    changes.extend(channels::changes(baseline));
    changes.extend(cliff::changes(baseline));
    changes.extend([cut::change(baseline), sizing.change()].into_iter().flatten());
    (changes, sizing)
}

/// A language model is used as it was trained, so only the way that it is stored can change.
fn packings(baseline: Baseline<'_>) -> Vec<ModelChange> {
    let own = || baseline.options.clone();
    let weights = |dtype| (Edit::PackWeights(dtype), Options { weight_dtype: Some(dtype), ..own() });
    let cache = |dtype| (Edit::PackCache(dtype), Options { kv_dtype: Some(dtype), ..own() });
    let trial = |(edit, options)| {
        let outcome = simulate(baseline.graph, baseline.profile, &options).ok()?;
        Some(ModelChange { edit, prediction: baseline.predict(&outcome) })
    };
    [weights(DType::Q8_0), weights(DType::Q4_0), cache(DType::Q8_0), cache(DType::Q4_0)]
        .into_iter()
        .filter_map(trial)
        .collect()
}

fn hotspots(graph: &Graph, profile: &Profile, outcome: &Outcome) -> Vec<Hotspot> {
    let mut order = outcome.rows(graph);
    order.retain(|row| row.runtime_ms > 0.0);
    order.sort_by(|a, b| b.runtime_ms.total_cmp(&a.runtime_ms));
    order.into_iter().take(MAX_HOTSPOTS).map(|row| hotspot(profile, outcome, row)).collect()
}

fn hotspot(profile: &Profile, outcome: &Outcome, Row { command, count, runtime_ms }: Row) -> Hotspot {
    let (part, part_ms) = outcome.commands[command].time.largest();
    Hotspot {
        command,
        count,
        runtime_ms,
        part,
        part_ms,
        main_term: Arithmetic::of(profile, outcome, command).main_term(),
    }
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
        let gain = |it: &Self| it.speedup * it.decode.map_or(1.0, |decode| decode.speedup);
        other.fits.cmp(&self.fits).then(gain(other).total_cmp(&gain(self)))
    }

    /// In the phase that gains most.
    fn best_speedup(&self) -> f64 {
        self.decode.map_or(self.speedup, |decode| decode.speedup.max(self.speedup))
    }

    /// Frames a second, or a language model's tokens.
    pub fn rate(&self) -> f64 {
        self.decode.map_or(self.fps, |decode| decode.tokens_per_s)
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
        let npusim_sim::Summary { latency_ms, fps, macs, fits, .. } = outcome.summary;
        let rate = |outcome: &Outcome| outcome.generation.as_ref().map(|it| it.figures.decode_tokens_per_s());
        let decode =
            rate(outcome).zip(rate(self.outcome)).map(|(now, was)| Decoding { tokens_per_s: now, speedup: now / was });
        Prediction { latency_ms, fps, speedup: fps / self.outcome.summary.fps, macs, fits, decode }
    }

    /// Whether it makes the model fit, or faster without ceasing to fit.
    fn is_improved_by(&self, prediction: &Prediction) -> bool {
        match (self.outcome.summary.fits, prediction.fits) {
            (before, after) if before == after => prediction.best_speedup() >= 1.0 + NEGLIGIBLE,
            (_, after) => after,
        }
    }
}
