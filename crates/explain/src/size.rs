//! The input size at which activations outgrow the SRAM.
//!
//! A size spills if the same chip with ample SRAM would write less to external memory, or if it overflows an SRAM
//! that has nothing behind it. Inputs, outputs and the host's data cross in any case, and so do not count.

use npusim_hw::Profile;
use npusim_ir::{Graph, Shape, Tensor};
use npusim_sim::{Outcome, simulate};

use super::{Baseline, CLIFF, Edit, ModelChange, NEGLIGIBLE, Prediction};

/// SRAM that no input of a real model outgrows. [KiB]
const AMPLE_SRAM_KIB: u64 = 1 << 24;

/// Networks halve their maps up to five times, so sides go in steps of at most this. [pixels]
const MAX_STEP: u64 = 32;

/// Larger inputs are tried up to this many times the side.
const MAX_GROWTH: u64 = 2;

#[derive(Clone, Debug)]
pub enum Sizing {
    /// No size that was tried spills, or the model has no image that can be resized.
    NoSpill,
    /// It spills, and cannot be resized.
    Fixed { now: SizePoint, reason: String },
    /// It spills at every size, down to `smallest`.
    AlwaysSpills { now: SizePoint, smallest: SizePoint },
    /// It spills from `above` on, and not at `below`, the next size down. `now` is on either side.
    Limit { now: SizePoint, below: SizePoint, above: SizePoint },
}

/// One input size, simulated.
#[derive(Clone, Debug)]
pub struct SizePoint {
    /// `[height, width]` of the first image.
    pub size: [u64; 2],
    /// As `--input-shape` takes them.
    pub input_shapes: Vec<(Option<String>, Shape)>,
    pub prediction: Prediction,
    pub spills: bool,
    /// The time that ample SRAM would save.
    pub spill_ms: f64,
}

impl Sizing {
    /// The largest size that does not spill, and a larger one whose time is out of proportion to its MACs.
    pub fn cliff(&self) -> Option<[&SizePoint; 2]> {
        let Self::Limit { now, below, above } = self else { return None };
        let rate = |point: &SizePoint| point.prediction.macs as f64 * point.prediction.fps;
        let beyond = [above, now].into_iter().find(|point| point.spills && rate(below) > rate(point) * CLIFF)?;
        Some([below, beyond])
    }

    pub(super) fn change(&self) -> Option<ModelChange> {
        let Self::Limit { now, below, .. } = self else { return None };
        now.spills.then(|| ModelChange { edit: Edit::Resize(below.clone()), prediction: below.prediction })
    }
}

pub(super) fn study(baseline: Baseline<'_>) -> Sizing {
    Ladder::new(baseline).and_then(|ladder| ladder.search()).unwrap_or(Sizing::NoSpill)
}

/// Input sizes of the model's own proportions. On rung `n`, the shorter side is `n` steps long.
struct Ladder<'a> {
    baseline: Baseline<'a>,
    ample: Profile,
    size: [u64; 2],
    step: u64,
}

impl<'a> Ladder<'a> {
    fn new(baseline: Baseline<'a>) -> Option<Self> {
        let graph = baseline.graph;
        let size = graph.inputs().iter().find_map(|&id| image_size(graph.tensor(id)))?;
        let maps = graph.tensors().iter().filter(|tensor| !tensor.is_constant()).filter_map(image_size);
        let least = maps.fold(size, |least, map| [least[0].min(map[0]), least[1].min(map[1])]);
        let step = (size[0] / least[0]).min(size[1] / least[1]).next_power_of_two().min(MAX_STEP);
        let ample = baseline.profile.with(&[("memory.sram.kib", AMPLE_SRAM_KIB.into())]).ok()?;
        Some(Self { baseline, ample, size, step })
    }

    fn search(&self) -> Option<Sizing> {
        let Baseline { graph, outcome, model, .. } = self.baseline;
        let now = self.measure(graph, outcome, self.size, model.options.input_shapes.clone())?;
        let side = self.size[0].min(self.size[1]);
        if !now.spills {
            let top = MAX_GROWTH * side / self.step;
            let largest = self.first_of([top, top + 1]).ok().filter(|(_, point)| point.spills)?;
            let (below, above) = self.bisect((side / self.step, now.clone()), largest);
            return Some(Sizing::Limit { now, below, above });
        }
        // Halving finds a size that does not spill, or one near the least that the model's windows allow.
        let mut spilling = (side.div_ceil(self.step), now.clone());
        while spilling.0 > 1 {
            let (half, three_quarters) = (spilling.0 / 2, spilling.0 * 3 / 4);
            let smaller = [half, half + 1, three_quarters, three_quarters + 1];
            match self.first_of(smaller.into_iter().filter(|&rung| rung < spilling.0)) {
                Ok(found) if found.1.spills => spilling = found,
                Ok(found) => {
                    let (below, above) = self.bisect(found, spilling);
                    return Some(Sizing::Limit { now, below, above });
                }
                Err(reason) if spilling.1.size == now.size => return Some(Sizing::Fixed { now, reason }),
                Err(_) => break,
            }
        }
        Some(Sizing::AlwaysSpills { now, smallest: spilling.1 })
    }

    /// The first of these rungs that the model takes: one that halves its maps six times takes only every other.
    fn first_of(&self, rungs: impl IntoIterator<Item = u64>) -> Result<(u64, SizePoint), String> {
        let mut refusal = String::new();
        for rung in rungs {
            match self.at(rung) {
                Ok(point) => return Ok((rung, point)),
                Err(reason) => refusal = reason,
            }
        }
        Err(refusal)
    }

    /// Narrows a rung that does not spill and one that does down to neighbours, or to a size that the model refuses.
    fn bisect(&self, mut below: (u64, SizePoint), mut above: (u64, SizePoint)) -> (SizePoint, SizePoint) {
        while above.0 > below.0 + 1 {
            let middle = below.0.midpoint(above.0);
            let Ok(found) = self.first_of((middle..above.0).take(2)) else { break };
            if found.1.spills { above = found } else { below = found }
        }
        (below.1, above.1)
    }

    /// The error is why the model does not take that size.
    fn at(&self, rung: u64) -> Result<SizePoint, String> {
        let (graph, shorter) = (self.baseline.graph, self.size[0].min(self.size[1]));
        let size = self.size.map(|side| (side * rung + shorter / 2) / shorter * self.step);
        let resized = |input: &Tensor| {
            let mut input = input.clone();
            // Further images, such as a recurrent state, keep their proportion to the first.
            for (axis, side) in image_size(&input).into_iter().flatten().enumerate() {
                input.shape.0[2 + axis] = side.saturating_mul(size[axis]).div_ceil(self.size[axis]);
            }
            ((graph.inputs().len() > 1).then(|| input.name.clone()), input.file_shape())
        };
        let shapes: Vec<_> = graph.inputs().iter().map(|&id| resized(graph.tensor(id))).collect();
        let read = self.baseline.read_again(|options| options.input_shapes = shapes.clone());
        let resized = read.map_err(|error| error.within_file())?;
        if let Some(node) = first_with_other_weights(graph, &resized) {
            return Err(format!("the weights of node '{node}' tie it to one size"));
        }
        let point = self.baseline.simulate(&resized).and_then(|outcome| self.measure(&resized, &outcome, size, shapes));
        point.ok_or_else(|| "it cannot be scheduled at another size".into())
    }

    fn measure(
        &self,
        graph: &Graph,
        outcome: &Outcome,
        size: [u64; 2],
        input_shapes: Vec<(Option<String>, Shape)>,
    ) -> Option<SizePoint> {
        let (own, ample) = (&outcome.summary, simulate(graph, &self.ample, self.baseline.options).ok()?.summary);
        let spill_ms = (own.latency_ms - ample.latency_ms).max(0.0);
        let overflows = outcome.program.overflows.iter().any(|overflow| overflow.memory == "sram");
        let is_felt = spill_ms >= (own.latency_ms - own.time.outside_ms) * NEGLIGIBLE;
        let spills = overflows || (own.write_bytes > ample.write_bytes && is_felt);
        Some(SizePoint { size, input_shapes, prediction: self.baseline.predict(outcome), spills, spill_ms })
    }
}

fn image_size(tensor: &Tensor) -> Option<[u64; 2]> {
    match tensor.shape[..] {
        [_, _, height, width] if height > 1 && width > 1 => Some([height, width]),
        _ => None,
    }
}

/// A format that stores no weight shapes lets a dense layer grow with its input, which makes it another network.
fn first_with_other_weights<'a>(graph: &'a Graph, resized: &'a Graph) -> Option<&'a str> {
    let weighted = |graph: &'a Graph| {
        graph.nodes().iter().map(|node| (node.name.as_str(), graph.node_weights(node))).filter(|node| node.1 > 0)
    };
    weighted(graph).zip(weighted(resized)).find(|(old, new)| old.1 != new.1).map(|(old, _)| old.0)
}
