//! A sweep's models at the sizes and types of one design.

use std::sync::Arc;

use npusim_ir::Graph;
use npusim_ir::read::ReadResult;
use npusim_ir::read::arguments::parse_input_shape;
use npusim_load::Model;
use npusim_scheduler::Options;
use npusim_sim::generation;
use npusim_sim::throughput::Batch;

use super::formula::Cells;
use super::grid::Stage;
use super::programs::{reason, unscheduled};
use super::{Metric, Sweep, Target};

const MAX_WARNINGS: usize = 10;

/// Each model at one input size, or why it cannot take that size.
pub(super) type Graphs = Vec<Result<Workload, Arc<str>>>;

pub(super) struct Workload {
    /// A frame; or a language model's prompt, and then its steps.
    pub passes: Vec<(Graph, Batch)>,
    pub options: Options,
}

impl Sweep {
    pub(super) fn read_all(&self, design: u128) -> Graphs {
        let workload = |model| {
            let (graph, options) = self.read(model, design).map_err(reason("impossible size"))?;
            let steps = generation::steps(&graph, &options).map_err(unscheduled)?;
            let with_batch = |graph| {
                let batch = Batch::of(&graph);
                (graph, batch)
            };
            Ok(Workload { passes: [graph].into_iter().chain(steps).map(with_batch).collect(), options })
        };
        self.models.iter().map(workload).collect()
    }

    /// A model at a design's input size, and the options that it is scheduled with.
    pub(super) fn read(&self, model: &Model, design: u128) -> ReadResult<(Graph, Options)> {
        let mut model = model.clone();
        let options = &mut model.options;
        let point = self.grid.point(design);
        for (column, knob) in self.grid.knobs.iter().enumerate().filter(|(_, knob)| knob.stage == Stage::Read) {
            let level = point.level(column);
            let number = level.number().map(|number| number as u64);
            match Target::of(&knob.name) {
                Target::Dim(name) => options.dims.push((name.into(), number.unwrap_or_default())),
                Target::PromptTokens => options.text.prompt_tokens = number,
                Target::NewTokens => options.text.new_tokens = number,
                Target::Batch => options.text.batch = number,
                _ => {
                    let Ok((name, shape)) = parse_input_shape(&level.to_string()) else { continue };
                    options.input_shapes.retain(|(given, _)| *given != name);
                    options.input_shapes.push((name, shape));
                }
            }
        }
        let mut document = model.read()?;
        let (graph, placement) = model.take_placed_graph(&mut document)?;
        if graph.uncounted_nodes().next().is_some() {
            self.incomplete.lock().expect("nothing panics while it is locked").insert(model.source.name.clone());
        }
        let mut warnings = self.warnings.lock().expect("nothing panics while it is locked");
        for warning in document.warnings {
            warnings.insert(format!("{}: {warning}", model.source.name));
            // The first in order stay, whichever thread comes first.
            if warnings.len() > MAX_WARNINGS {
                warnings.pop_last();
            }
        }
        Ok((graph, model.schedule_options(placement)))
    }

    /// The same options with a design's types.
    pub(super) fn typed(&self, options: &Options, design: u128) -> Options {
        let mut options = options.clone();
        for (knob, digit) in self.grid.knobs.iter().zip(&self.grid.digits[1..]) {
            let dtype = match Target::of(&knob.name) {
                Target::Dtype => &mut options.dtype,
                Target::WeightDtype => &mut options.weight_dtype,
                Target::KvDtype => &mut options.kv_dtype,
                _ => continue,
            };
            *dtype = digit.levels[digit.choice(design)].to_string().parse().ok();
        }
        options
    }

    /// Why a graph can meet none of the bounds on its time, if there are any.
    pub(super) fn unproven(&self, graph: &Graph) -> Option<String> {
        let mut bounds = self.results.bounds.iter().zip(&self.results.constraints);
        bounds.find(|(bound, _)| bound.metrics().any(Metric::needs_all_work)).and_then(|(_, bound)| {
            let node = graph.uncounted_nodes().next()?;
            Some(format!("cannot show {bound}: the arithmetic of node '{}' is not counted", node.name))
        })
    }
}
