//! A language model's answer: its prompt in one pass, and then a pass for each token.

use npusim_ir::limits::MAX_TOKENS;
use npusim_ir::{Binding, DType, Graph, Op};
use npusim_scheduler::{Options, ScheduleError};
use npusim_timing::{Overflow, Program};

use crate::Outcome;

/// What follows the pass over a prompt.
#[derive(Clone, Debug)]
pub struct Generation {
    pub figures: Llm,
    /// The step just after the prompt.
    pub graph: Graph,
    pub outcome: Outcome,
}

/// Rates are of all the texts in a batch together.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Llm {
    pub prompt: Binding,
    pub new_tokens: Option<u64>,
    pub first_token_ms: f64,
    /// Of one step: just after the prompt, and at the end of the answer.
    pub token_ms: [f64; 2],
    /// Where a sliding window fills during the answer: the steps before that one, and its time.
    pub bend: Option<(u64, f64)>,
    /// For the prompt and the answer.
    pub kv_cache_bytes: u64,
    pub kv_dtype: DType,
}

/// The passes that stand for all later ones: the first step and, with an answer of any length, the last. There are none
/// unless `graph` is a language model on its prompt.
pub fn steps(graph: &Graph, options: &Options) -> Result<Vec<Graph>, ScheduleError> {
    let Some(prompt) = graph.prompt() else { return Ok(Vec::new()) };
    let last = options.new_tokens.filter(|&tokens| tokens > 1).map(|tokens| prompt.tokens + tokens - 1);
    let step = |past_tokens| graph.bound(prompt.step_after(past_tokens)).map_err(ScheduleError::Binding);
    [prompt.tokens].into_iter().chain(last).map(step).collect()
}

/// The step at which the shortest sliding window fills, with the steps before it, if that is inside the answer.
pub fn bend(graph: &Graph, options: &Options) -> Option<(u64, Graph)> {
    let prompt = graph.prompt()?;
    let past = prompt.tokens + 1..prompt.tokens + options.new_tokens? - 1;
    let window = graph.cache().iter().filter_map(|(_, it)| it.window).filter(|window| past.contains(window)).min()?;
    Some((window - prompt.tokens, graph.bound(prompt.step_after(window)).ok()?))
}

impl Generation {
    /// Adds to the outcome of a prompt those of its [`steps`]. What must fit is the most that any of them needs.
    pub fn attach(prefill: &mut Outcome, graph: &Graph, options: &Options, steps: Vec<(Graph, Outcome)>) {
        let Some(times_ms) =
            steps.first().zip(steps.last()).map(|(first, last)| [first, last].map(|it| it.1.summary.latency_ms))
        else {
            return;
        };
        let overflows = &mut prefill.program.overflows;
        overflows.extend(steps.iter().flat_map(|(_, step)| step.program.overflows.iter().cloned()));
        overflows.sort_by_key(|Overflow { memory, needed_bytes, .. }| (memory.clone(), u64::MAX - needed_bytes));
        overflows.dedup_by(|a, b| a.memory == b.memory);
        prefill.summary.fits = overflows.is_empty();
        let peaks = steps.iter().map(|(_, step)| step.summary.peak_activation_bytes);
        prefill.summary.peak_activation_bytes = peaks.fold(prefill.summary.peak_activation_bytes, u64::max);
        let figures = Llm {
            first_token_ms: prefill.summary.latency_ms,
            token_ms: times_ms,
            ..Llm::untimed(graph, options, &prefill.program)
        };
        prefill.generation =
            steps.into_iter().next().map(|(graph, outcome)| Box::new(Self { figures, graph, outcome }));
    }

    /// The weights that one step reads.
    pub fn step_weight_bytes(&self) -> u64 {
        self.outcome.program.commands.iter().map(|command| command.weight_bytes).sum()
    }

    /// The context from which a step reads more of the cache than of the weights. `None` if windows keep it from that.
    pub fn crossover_tokens(&self) -> Option<u64> {
        let (Llm { prompt, kv_dtype, .. }, weight_bytes) = (self.figures, self.step_weight_bytes());
        let cache_bytes = cache_bytes(&self.graph, kv_dtype, prompt.batch);
        let overtakes = |tokens| cache_bytes(tokens) >= weight_bytes;
        let (mut below, mut above) = (0, Some(MAX_TOKENS).filter(|&tokens| overtakes(tokens))?);
        while above > below + 1 {
            let middle = u64::midpoint(below, above);
            *if overtakes(middle) { &mut above } else { &mut below } = middle;
        }
        Some(above)
    }
}

impl Llm {
    /// Of a language model on its prompt, and the program of that.
    pub fn untimed(graph: &Graph, options: &Options, program: &Program) -> Self {
        let prompt = graph.binding().expect("it is a language model");
        let attention = program.commands.iter().map(|command| &command.works[0]).find(|work| work.scores.is_some());
        let kv_dtype = attention.map_or(program.dtype, |work| work.weight_dtype);
        let kv_cache_bytes =
            cache_bytes(graph, kv_dtype, prompt.batch)(prompt.tokens + options.new_tokens.unwrap_or(0));
        Self {
            prompt,
            new_tokens: options.new_tokens,
            first_token_ms: 0.0,
            token_ms: [0.0; 2],
            bend: None,
            kv_cache_bytes,
            kv_dtype,
        }
    }

    pub fn prefill_tokens_per_s(&self) -> f64 {
        self.prompt.tokens as f64 * self.tokens_per_s(self.first_token_ms)
    }

    /// Just after the prompt.
    pub fn decode_tokens_per_s(&self) -> f64 {
        self.tokens_per_s(self.token_ms[0])
    }

    /// If a step took this long.
    pub fn tokens_per_s(&self, step_ms: f64) -> f64 {
        self.prompt.batch as f64 * 1e3 / step_ms
    }

    /// From the prompt to the last token of the answer. A step's time is taken to grow evenly up to any bend, and
    /// evenly after it.
    pub fn total_ms(&self) -> Option<f64> {
        let ([first_ms, last_ms], steps) = (self.token_ms, self.new_tokens? - 1);
        let (before, bend_ms) = self.bend.unwrap_or((steps, last_ms));
        let part_ms = |steps: u64, end_ms: f64| steps as f64 * f64::midpoint(end_ms, bend_ms);
        Some(self.first_token_ms + part_ms(before, first_ms) + part_ms(steps - before, last_ms))
    }
}

/// The size of the cache, by the tokens of a text.
fn cache_bytes(graph: &Graph, dtype: DType, batch: u64) -> impl Fn(u64) -> u64 {
    let pasts =
        graph.nodes().iter().filter(|node| matches!(node.op, Op::Attention(_))).flat_map(|node| &node.inputs[3..]);
    let pasts: foldhash::HashSet<_> = pasts.collect();
    let new: Vec<_> = graph.cache().into_iter().filter(|(id, _)| !pasts.contains(id)).collect();
    move |tokens| {
        let elements =
            new.iter().map(|&(id, attention)| (batch * attention.cached(tokens)).saturating_mul(graph.shape(id)[2]));
        dtype.bytes_of(elements.fold(0, u64::saturating_add))
    }
}
