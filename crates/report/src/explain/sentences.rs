//! Each finding in words. The text is not yet safe for any output: writers escape it.

use std::collections::BTreeMap;

use npusim_explain::{
    ChannelEdit, Edit, Explanation, ModelChange, NEGLIGIBLE, Prediction, Range, Rounding, SizePoint, Sizing, Upgrade,
};
use npusim_hw::Value;
use npusim_ir::DType;
use npusim_ir::read::ReadOptions;
use npusim_sim::Generation;

use super::cliff;
use crate::Run;
use crate::number::{ms, percent, share, signed_percent, significant};
use crate::provenance::{Settings, set_option};
use crate::run::causes::{part_meaning, time_parts};
use crate::run::language;
use crate::text::{a_few_of, plural};

/// A cliff whose cure gains less than this is listed, but does not lead.
const NOTABLE_SPEEDUP: f64 = 1.1;

/// The answer, in a few sentences: the time, its main part, a cliff, and the best change of each kind.
pub fn headline(run: &Run, explanation: &Explanation) -> Vec<String> {
    let summary = &run.outcome.summary;
    let mut lines = match run.generation() {
        Some(generation @ Generation { figures, .. }) => {
            let (prompt, speed) = (language::prompt(figures), language::speed(run, figures));
            let answer = format!("{} on {}, with {prompt}: {speed}.", run.model, run.profile.name());
            [answer].into_iter().chain(language::bounds(run, generation)).collect()
        }
        None => vec![frame_answer(run)],
    };
    lines.extend((!summary.fits).then(|| format!("It does not fit: {}.", run.overflows())));
    lines.extend(sizing(&explanation.sizing));
    lines.extend(explanation.changes.iter().find_map(|change| match &change.edit {
        Edit::Cure(cliff) if change.prediction.speedup >= NOTABLE_SPEEDUP => Some(cliff::cause(run, cliff)),
        _ => None,
    }));
    // Any smaller input is faster, so it leads only where it does more than save MACs.
    let leads = |change: &&ModelChange| {
        !matches!(change.edit, Edit::Resize(_))
            || explanation.sizing.cliff().is_some()
            || makes_fit(run, &change.prediction)
    };
    lines.extend(explanation.changes.iter().enumerate().find(|(_, change)| leads(change)).map(|(rank, change)| {
        let scope = if rank > 0 { " at this input size" } else { "" };
        format!("Best change to the model{scope}: {}, for {}.", change_title(change), gain(run, &change.prediction))
    }));
    lines.extend(explanation.upgrades.first().map(|upgrade| {
        format!("Best change to the chip: double the {}, for {}.", resource(upgrade), gain(run, &upgrade.prediction))
    }));
    lines
}

fn frame_answer(run: &Run) -> String {
    let (time, fps) = (run.frame_time(), run.frame_rate());
    let mut answer = format!("{} takes {time} on {} ({fps}).", run.graph.name(), run.profile.name());
    if let Some(&(part, part_ms)) = time_parts(run).first() {
        let part_share = percent(run.frame_share(part_ms));
        answer += &format!(" The largest part, {part_share}, is {part}: {}.", part_meaning(run, part));
    }
    answer
}

/// "12.3 ms (1.25x as fast)", and whether that makes the model fit.
pub fn gain(run: &Run, prediction: &Prediction) -> String {
    let fit = match (run.outcome.summary.fits, prediction.fits) {
        (false, true) => ", and it fits",
        (false, false) => ", but it still does not fit",
        (true, _) => "",
    };
    match decoding(prediction) {
        Some(decode) => format!(
            "{decode} after a first token in {} ({}){fit}",
            language::time(prediction.latency_ms),
            speedup(prediction)
        ),
        None => format!("{} ({} as fast{fit})", ms(prediction.latency_ms), speedup(prediction)),
    }
}

/// "24.0 tokens/s (1.90x)", for a language model.
fn decoding(prediction: &Prediction) -> Option<String> {
    prediction.decode.map(|decode| format!("{} ({:.2}x)", language::rate(decode.tokens_per_s), decode.speedup))
}

/// "1.25x"
fn speedup(prediction: &Prediction) -> String {
    format!("{:.2}x", prediction.speedup)
}

fn makes_fit(run: &Run, prediction: &Prediction) -> bool {
    prediction.fits && !run.outcome.summary.fits
}

/// What an upgrade doubles.
pub fn resource(upgrade: &Upgrade) -> &str {
    let [(key, _)] = &upgrade.settings[..] else { return "bandwidth of all channels" };
    match key.as_str() {
        "clock_mhz" => "clock",
        "host.clock_mhz" => "host clock",
        "host.link_gb_per_s" => "link to the device",
        "memory.sram.kib" => "SRAM",
        "memory.dram.kib" => "external RAM",
        "memory.flash.kib" => "flash",
        "memory.external_flash.kib" => "external flash",
        "array.rows" => "array rows",
        "array.cols" => "array columns",
        "dma.rdma.gb_per_s" => "read bandwidth",
        "dma.wdma.gb_per_s" => "write bandwidth",
        "dma.getw.gb_per_s" => "weight bandwidth",
        "dma.bus.gb_per_s" => "bus bandwidth",
        "memory.weights.kib" | "dma.prefetch_kib" => "weight prefetch buffer",
        "array.cores.local_kib" => "cores' local memory",
        "array.cores.stream_bytes_per_cycle" => "cores' stream width",
        "array.head_bytes_per_cycle" => "stream of one head",
        "memory.cache.kib" | "streams.cache_kib" => "cache",
        "array.streams.word_bytes" | "streams.word_bytes" => "SRAM word",
        "array.streams.results_per_cycle" | "streams.results_per_cycle" => "result stream",
        key => key,
    }
}

/// The `--set` options for these values.
pub fn set_options(settings: &[(String, Value)]) -> String {
    Settings { other: settings.iter().map(set_option).collect(), ..Settings::default() }.arguments([])
}

/// Why no change to the model is listed.
pub fn no_changes(run: &Run, explanation: &Explanation) -> String {
    if !explanation.is_placed {
        return no_gain();
    }
    let remedy = if run.settings.partition.is_some() { "leave --partition out" } else { "give the model alone" };
    format!("The partitions hold only for this graph: {remedy} to try changes.")
}

pub fn no_gain() -> String {
    format!("None of those tried gains {:.0}%.", NEGLIGIBLE * 100.0)
}

/// A change to the model, as a short instruction in lower case.
pub fn change_title(change: &ModelChange) -> String {
    match &change.edit {
        Edit::Replace { substitute, .. } => format!("replace {} with {}", substitute.from, substitute.to),
        Edit::Cut { host_operators, .. } => {
            format!("cut off the tail that runs {} on the host", a_few_of(host_operators))
        }
        Edit::Align { multiple, rounding, .. } => format!("round channels {rounding} to multiples of {multiple}"),
        Edit::Cure(cliff) => cliff::title(cliff),
        Edit::Quantise { from: DType::Int8 } => "make the remaining layers, inputs and outputs int8".into(),
        Edit::Quantise { from } => format!("quantise from {from} to int8"),
        Edit::PackWeights(dtype) => format!("store the weights as {dtype}"),
        Edit::PackCache(dtype) => format!("store the keys and values as {dtype}"),
        Edit::Resize(point) => format!("shrink the input to {}", size(point)),
    }
}

/// What the change is in detail, and what it costs beside time.
pub fn change_detail(run: &Run, change: &ModelChange) -> String {
    let macs = signed_percent(share(change.prediction.macs as f64, run.outcome.summary.macs as f64) - 1.0);
    match &change.edit {
        Edit::Replace { nodes, substitute } => {
            let after = if substitute.from == "Div" { "Invert the constant" } else { "Retrain afterwards" };
            format!("Edit {}: {}. {after}.", plural(nodes.len(), "node"), a_few_of(nodes))
        }
        Edit::Cut { removed_nodes, .. } => {
            format!("Your application then does the work of {}, which is not counted.", plural(*removed_nodes, "node"))
        }
        Edit::Align { rounding, layers, .. } => {
            let after = if *rounding == Rounding::Up { "Zero weights keep the results" } else { "Retrain afterwards" };
            format!("Change {}. Depthwise layers and joins follow. MACs {macs}. {after}.", channel_edits(layers))
        }
        Edit::Cure(cliff) => cliff::detail(run, cliff, &macs),
        Edit::Quantise { .. } | Edit::PackWeights(_) | Edit::PackCache(_) => "Check the accuracy afterwards.".into(),
        Edit::Resize(_) => {
            format!("The largest size whose activations stay on chip. MACs {macs}. Export again at that size.")
        }
    }
}

/// The options that reproduce a change; `None` for one that needs an edit.
pub fn change_options(change: &ModelChange) -> Option<String> {
    let mut settings = Settings::default();
    match &change.edit {
        Edit::Replace { .. } | Edit::Align { .. } | Edit::Cure(_) => return None,
        Edit::Cut { outputs, .. } => settings.read.outputs = outputs.clone(),
        Edit::Quantise { .. } => settings.dtype = Some(DType::Int8),
        Edit::PackWeights(dtype) => settings.weight_dtype = Some(*dtype),
        Edit::PackCache(dtype) => settings.kv_dtype = Some(*dtype),
        Edit::Resize(point) => return Some(size_options(point)),
    }
    Some(settings.arguments([]))
}

pub fn size_options(point: &SizePoint) -> String {
    let read = ReadOptions { input_shapes: point.input_shapes.clone(), ..ReadOptions::default() };
    Settings { read, ..Settings::default() }.arguments([])
}

/// How the input's size stands to the SRAM; `None` where that is of no concern.
fn sizing(sizing: &Sizing) -> Option<String> {
    let cost = |now: &SizePoint| match now.spill_ms > 0.0 {
        true => format!(
            "Activations outgrow the SRAM at {}. Simulated with enough SRAM, a frame takes {} less (counting any \
             repeated work, but not the input and output, which move either way).",
            size(now),
            ms(now.spill_ms)
        ),
        false => format!("Activations outgrow the SRAM at {}.", size(now)),
    };
    let cliff = sizing.cliff().map(|[below, beyond]| {
        let (fast, slow) = (&below.prediction, &beyond.prediction);
        let (time, macs) = (slow.latency_ms / fast.latency_ms, share(slow.macs as f64, fast.macs as f64));
        format!(
            "{} is the largest input that does not spill, and takes {}; {} takes {}, {time:.1}x the time for \
             {macs:.1}x the MACs.",
            size(below),
            ms(fast.latency_ms),
            size(beyond),
            ms(slow.latency_ms)
        )
    });
    Some(match sizing {
        Sizing::NoSpill => return None,
        Sizing::Fixed { now, reason } => format!("{} The model cannot be resized: {reason}.", cost(now)),
        Sizing::AlwaysSpills { now, smallest } if smallest.size == now.size => cost(now),
        Sizing::AlwaysSpills { now, smallest } => format!("{} They still do at {}.", cost(now), size(smallest)),
        Sizing::Limit { now, below, above } => match (now.spills, cliff) {
            (true, Some(cliff)) => format!("The input is past a cliff. {} {cliff}", cost(now)),
            (true, None) => format!("{} They stay on chip up to {}.", cost(now), size(below)),
            (false, Some(cliff)) => format!("A cliff lies ahead, where activations outgrow the SRAM: {cliff}"),
            (false, None) if now.prediction.fits && !above.prediction.fits => {
                format!("It fits up to {}, and not at {}.", size(below), size(above))
            }
            (false, None) => return None,
        },
    })
}

/// The range of FPS, and its main cause.
pub fn range(range: &Range) -> String {
    let fps = |prediction: &Prediction| significant(prediction.rate(), 3);
    let cause = &range.causes[0];
    let unit = if range.slowest.decode.is_some() { "tokens/s" } else { "FPS" };
    format!(
        "With the profile's uncertain values at their bounds, {unit} runs from {} to {}. The main cause is {} ({}), \
         which alone gives {} {unit} at {} and {} {unit} at {}.",
        fps(&range.slowest),
        fps(&range.fastest),
        cause.key,
        cause.basis,
        fps(&cause.slowest.1),
        cause.slowest.0,
        fps(&cause.fastest.1),
        cause.fastest.0,
    )
}

fn size(point: &SizePoint) -> String {
    format!("{}x{}", point.size[0], point.size[1])
}

/// "24 channels to 16 in a, b; 40 to 32 in c"
fn channel_edits(layers: &[ChannelEdit]) -> String {
    const LISTED: usize = 4;
    let mut by_size: BTreeMap<_, Vec<String>> = BTreeMap::new();
    layers.iter().for_each(|layer| by_size.entry((layer.from, layer.to)).or_default().push(layer.node.clone()));
    if layers.len() <= LISTED {
        let edit = |((from, to), nodes): (_, Vec<String>)| format!("from {from} to {to} in {}", nodes.join(", "));
        return format!("the output channels {}", by_size.into_iter().map(edit).collect::<Vec<_>>().join("; "));
    }
    let sizes: Vec<String> = by_size.keys().map(|(from, to)| format!("{from} to {to}")).collect();
    format!("the output channels of {}, which --format json lists: {}", plural(layers.len(), "layer"), a_few_of(&sizes))
}
