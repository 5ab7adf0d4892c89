//! The causes of a frame's time, which have these names in every view.

use npusim_sim::TimePart;

use crate::Run;

/// The parts of the frame that take any time, the largest first.
pub fn time_parts(run: &Run) -> Vec<(TimePart, f64)> {
    let summary = &run.outcome.summary;
    let mut parts: Vec<_> =
        summary.time.parts().into_iter().filter(|part| part.1 > summary.latency_ms * 1e-9).collect();
    parts.sort_by(|a, b| b.1.total_cmp(&a.1));
    parts
}

/// What a part of the time stands for.
pub fn part_meaning(run: &Run, part: TimePart) -> &'static str {
    match part {
        TimePart::Compute if run.profile.chip().array.is_none() => "convolutions and matrix products",
        TimePart::Compute => "convolutions and products at the array's peak rate",
        TimePart::Padding => "multipliers that layers' shapes leave idle, and work redone",
        TimePart::Streams => "the array waiting for data that is already on the chip",
        TimePart::Vector => "other operators, such as pooling, sums and activations",
        TimePart::Reformat => "rescales and changes of layout that the compiler inserts",
        TimePart::Weights => "waiting for weights",
        TimePart::Spill => "waiting for activations in external memory",
        TimePart::Cache => "attention waiting for its keys and values",
        TimePart::Setup => "starting the accelerator and its commands",
        TimePart::Host => "operators that fall back to the host CPU",
        TimePart::Outside => "the link to the device, and work outside the graph",
    }
}
