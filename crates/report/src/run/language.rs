//! A language model's answer, in words and as JSON.

use std::collections::HashMap;

use npusim_explain::{Busiest, Resource};
use npusim_ir::DType;
use npusim_ir::read::DEFAULT_PROMPT_TOKENS;
use npusim_sim::{Generation, Llm};
use serde_json::{Value, json};

use super::causes::part_meaning;
use super::{answer, likely};
use crate::Run;
use crate::number::{bytes, count, duration, percent, significant};
use crate::table::labelled;
use crate::text::plural;

/// "64.5 tokens/s"
pub(crate) fn rate(tokens_per_s: f64) -> String {
    format!("{} tokens/s", significant(tokens_per_s, 3))
}

pub(crate) fn time(ms: f64) -> String {
    duration(ms / 1e3)
}

/// "a prompt of 512 tokens"
pub(crate) fn prompt(llm: &Llm) -> String {
    let prompts = if llm.prompt.batch > 1 { plural(llm.prompt.batch as usize, "prompt") } else { "a prompt".into() };
    format!("{prompts} of {}", plural(llm.prompt.tokens as usize, "token"))
}

/// "first token after 607 ms, then 64.5 tokens/s"
pub(crate) fn speed(run: &Run, llm: &Llm) -> String {
    let (first, then) = (time(llm.first_token_ms), rate(llm.decode_tokens_per_s()));
    format!("first token after {first}, then {then}{}", run.condition())
}

/// The lines that lead its report.
pub(super) fn lines(run: &Run, decode: &Run, llm: &Llm) -> Vec<(&'static str, String)> {
    let is_default = run.settings.read.text.prompt_tokens.is_none() && llm.prompt.tokens == DEFAULT_PROMPT_TOKENS;
    let source = if is_default { " (--prompt-tokens changes it)" } else { "" };
    let condition = run.condition();
    let together = if llm.prompt.batch > 1 { " in all" } else { "" };
    let (prefill, first, step) = (rate(llm.prefill_tokens_per_s()), time(llm.first_token_ms), time(llm.token_ms[0]));
    let mut lines = vec![
        ("First token", format!("{first}{condition}: {prefill} on {}{source}", prompt(llm))),
        ("Then", format!("{}{together}, {step} a step, just after the prompt", rate(llm.decode_tokens_per_s()))),
    ];
    lines.extend(llm.new_tokens.zip(llm.total_ms()).map(|(tokens, total_ms)| {
        let (tokens, last) = (plural(tokens as usize, "token"), rate(llm.tokens_per_s(llm.token_ms[1])));
        ("Answer", format!("{tokens} after {} in all, ending at {last}", time(total_ms)))
    }));
    lines.push(("Memory", memory(run, llm)));
    lines.extend(run.uncounted().map(|why| ("Incomplete", why)));
    lines.extend(labelled("Likely", likely(run)));
    for (label, pass) in [("Prefill", run), ("Decode", decode)] {
        let summary = &pass.outcome.summary;
        lines.push((label, answer::time_split(summary)));
        lines.extend([answer::work(summary).1, answer::traffic(summary)].map(|line| ("", line)));
    }
    lines
}

fn memory(run: &Run, llm: &Llm) -> String {
    let (summary, tokens) = (&run.outcome.summary, llm.prompt.tokens + llm.new_tokens.unwrap_or(0));
    let [weights, cache, peak] =
        [run.outcome.program.stored_weight_bytes, llm.kv_cache_bytes, summary.peak_activation_bytes].map(bytes);
    let fit = if summary.fits { "It fits".into() } else { format!("It does NOT fit: {}", run.overflows()) };
    format!(
        "{weights} of weights {}, and a cache of {cache} in {} for {}; {peak} with the activations at their \
         peak. {fit}",
        weight_storage(run),
        llm.kv_dtype,
        plural(tokens as usize, "token")
    )
}

/// Other types among the weights, and a chip's padding or compression, can take their size far from that of the main type.
fn weight_storage(run: &Run) -> String {
    let (dtype, stored_bits) = (weight_type(run), run.outcome.program.stored_weight_bytes as f64 * 8.0);
    let bits = stored_bits / run.graph.parameters().max(1) as f64;
    if (bits / dtype.bits() - 1.0).abs() < 0.02 {
        format!("in {dtype}")
    } else {
        format!("(mostly {dtype}; {} bits each as this chip stores them)", significant(bits, 3))
    }
}

/// The type of most of its weights.
fn weight_type(run: &Run) -> DType {
    let mut weights: HashMap<DType, (u64, usize)> = HashMap::new();
    for (place, command) in run.outcome.program.commands.iter().enumerate() {
        weights.entry(command.works[0].weight_dtype).or_insert((0, place)).0 += command.weight_bytes;
    }
    weights.into_iter().max_by_key(|&(_, total)| total).map_or(run.outcome.program.dtype, |(dtype, _)| dtype)
}

/// The likely range of each of a run's figures; that of a frame, unless it is a language model's.
pub(crate) fn likely(run: &Run) -> Vec<String> {
    let (Some(generation), Some(first)) = (run.generation(), run.outcome.summary.likely) else {
        return likely::sentence(run).into_iter().collect();
    };
    let why = |range| likely::because(likely::reason(range));
    let then = generation.outcome.summary.likely.zip(decode_range(generation));
    let then = then.map(|(range, rates)| {
        let own_reason = Some(why(range)).filter(|reason| *reason != why(first));
        format!("then {} tokens/s{}", likely::span(rates), own_reason.unwrap_or_default())
    });
    let [low, high] = first.latency_ms.map(time);
    [format!("a first token after {low} to {high}, four times in five{}", why(first))].into_iter().chain(then).collect()
}

/// In tokens a second.
pub(crate) fn decode_range(Generation { figures, outcome, .. }: &Generation) -> Option<[f64; 2]> {
    outcome.summary.likely.map(|it| [it.latency_ms[1], it.latency_ms[0]].map(|ms| figures.tokens_per_s(ms)))
}

/// What bounds each phase, and where the cache takes over.
pub(crate) fn bounds(run: &Run, generation: &Generation) -> Vec<String> {
    let bound = |(phase, pass): (&str, Option<Run>)| Some(format!("{phase} is bound by {}.", limit(&pass?)));
    let weights = bytes(generation.step_weight_bytes());
    let crossover = match generation.crossover_tokens() {
        Some(tokens) => {
            let limit = run.document.context_tokens.filter(|&limit| limit < tokens);
            let limit = limit.map(|limit| format!(", which is past the model's limit of {}", count(limit)));
            format!("The cache overtakes them at a context of {} tokens{}.", count(tokens), limit.unwrap_or_default())
        }
        None => "The cache never overtakes them.".into(),
    };
    let phases = [("Prefill", Some(*run)), ("Decode", run.decode())].into_iter().filter_map(bound);
    phases.chain([format!("Each step reads {weights} of weights. {crossover}")]).collect()
}

fn limit(pass: &Run) -> String {
    let Busiest { resource, busy_ms } = Busiest::of(pass.profile, pass.outcome);
    let of_time = percent(pass.frame_share(busy_ms));
    match resource {
        Resource::Link { link, cargo, share } => {
            let name = &pass.profile.chip().hierarchy.links[link].name;
            format!(
                "bandwidth: dma.{name} is busy for {of_time} of it, and {} of its bytes are {cargo}",
                percent(share)
            )
        }
        Resource::Engine { part, share } => {
            let meaning = part_meaning(pass, part);
            format!("arithmetic: that takes {of_time} of it, and {} of that is {meaning}", percent(share))
        }
        Resource::Other(part) => format!("{part}, {of_time} of it: {}", part_meaning(pass, part)),
    }
}

/// `summary.llm`; null for any other model.
pub(super) fn json(run: &Run) -> Value {
    let Some(generation @ Generation { figures: llm, outcome: step, .. }) = run.generation() else {
        return Value::Null;
    };
    let likely = run.outcome.summary.likely.map(|first| {
        let [low_ms, high_ms] = first.latency_ms;
        json!({
            "first_token_ms": first.latency_ms,
            "prefill_tokens_per_s": ([high_ms, low_ms].map(|ms| llm.prompt.tokens as f64 * llm.tokens_per_s(ms))),
            "decode_tokens_per_s": decode_range(generation),
        })
    });
    json!({
        "first_token_ms": llm.first_token_ms,
        "prefill_tokens_per_s": llm.prefill_tokens_per_s(),
        "decode_tokens_per_s": llm.decode_tokens_per_s(),
        "kv_cache_bytes": llm.kv_cache_bytes,
        "likely": likely,
        "prompt_tokens": llm.prompt.tokens,
        "new_tokens": llm.new_tokens,
        "batch": llm.prompt.batch,
        "weight_dtype": weight_type(run).to_string(),
        "kv_dtype": llm.kv_dtype.to_string(),
        "total_ms": llm.total_ms(),
        "crossover_tokens": generation.crossover_tokens(),
        "decode": {
            "latency_ms": llm.token_ms[0],
            "last_latency_ms": llm.token_ms[1],
            "time_ms": super::json::time_parts(&step.summary.time),
            "macs": step.summary.macs,
            "weight_bytes": step.summary.weight_bytes,
            "read_bytes": step.summary.read_bytes,
            "write_bytes": step.summary.write_bytes,
            "energy_mj": step.summary.energy_mj(),
        },
    })
}
