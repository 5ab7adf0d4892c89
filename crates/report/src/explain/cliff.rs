//! A cliff in the model and its cure, in words. The text is not yet safe for any output.

use npusim_explain::{Cliff, Cure};
use npusim_sim::TimePart;
use npusim_timing::CostModel;

use super::reason::hotspot_reason;
use crate::Run;
use crate::number::percent;
use crate::text::{a_few_of, plural};

/// Which layers are past it, what they cost, and why.
pub(super) fn cause(run: &Run, cliff: &Cliff) -> String {
    let command = cliff.slowest.command;
    let work = &run.outcome.program.commands[command].works[0];
    let [height, width] = work.window;
    let layer = match cliff.cure {
        Cure::SmallWindow { depthwise: false } => format!("a {height}x{width} convolution"),
        Cure::SmallWindow { depthwise: true } => format!("a {height}x{width} depthwise layer"),
        Cure::PoolCascade => format!("a {height}x{width} max pool"),
        Cure::ZeroChannels { .. } => format!("a convolution of {} to {} channels", work.in_channels, work.out_channels),
    };
    let chip = run.profile.chip();
    let keeps_sums =
        chip.array.iter().filter_map(|array| array.streams.as_ref()).any(|it| it.split_sum_bytes.is_some());
    let is_split = keeps_sums && CostModel::new(chip).window_bands(work) > 1;
    let why = match hotspot_reason(run, &cliff.slowest) {
        reason if is_split && cliff.slowest.part == TimePart::Spill => {
            format!("its window is split, and the partial sums outgrow the SRAM; it {reason}")
        }
        reason => reason,
    };
    let (name, share) = (&run.outcome.commands[command].name, percent(run.frame_share(cliff.runtime_ms)));
    match cliff.nodes.len() {
        1 => format!("One layer is past a cliff, and takes {share} of the time: {name}, {layer} ({why})."),
        count => {
            format!(
                "{count} layers are past a cliff, and take {share} of the time. The slowest is {name}, {layer} ({why})."
            )
        }
    }
}

pub(super) fn title(cliff: &Cliff) -> String {
    let count = cliff.nodes.len();
    match cliff.cure {
        Cure::SmallWindow { depthwise: false } => format!("cut the window of {} to 3x3", plural(count, "convolution")),
        Cure::SmallWindow { depthwise: true } => {
            format!("cut the window of {} to 3x3", plural(count, "depthwise layer"))
        }
        Cure::PoolCascade => format!("split {} into 3x3 stages", plural(count, "max pool")),
        Cure::ZeroChannels { multiple } => {
            format!("pad the channels of {} to multiples of {multiple}", plural(count, "convolution"))
        }
    }
}

/// `macs` is their change, as a signed percentage.
pub(super) fn detail(run: &Run, cliff: &Cliff, macs: &str) -> String {
    let after = match cliff.cure {
        Cure::SmallWindow { .. } => format!("MACs {macs}. Retrain afterwards"),
        Cure::PoolCascade => "The results are the same".into(),
        Cure::ZeroChannels { .. } => {
            format!("Pad each input with zeros and slice each result. MACs {macs}. Zero weights keep the results")
        }
    };
    format!("Edit {}. {after}.", a_few_of(&node_names(run, cliff)))
}

pub(super) fn node_names(run: &Run, cliff: &Cliff) -> Vec<String> {
    cliff.nodes.iter().map(|&id| run.graph.node(id).name.clone()).collect()
}
