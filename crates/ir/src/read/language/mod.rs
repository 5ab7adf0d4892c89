//! Language models that a file gives by their sizes, and the tokens that any language model is read for.

mod architecture;
pub(super) mod config;
mod families;
pub(super) mod gguf;
mod layers;
mod sizes;

use super::{Document, Phase, ReadError, ReadOptions, ReadResult, Text};
use crate::Binding;
use crate::limits::MAX_TOKENS;

pub const DEFAULT_PROMPT_TOKENS: u64 = 512;

/// How a reader leaves a model whose file fixes no prompt.
pub(super) const DEFAULT_BINDING: Binding = Binding { batch: 1, tokens: DEFAULT_PROMPT_TOKENS, past_tokens: 0 };

/// Binds a document's graph to the user's text. Only a language model takes one.
pub(super) fn bind(mut document: Document, text: Text) -> ReadResult<Document> {
    let Some((graph, own)) = document.graph.as_mut().and_then(|graph| graph.binding().map(|own| (graph, own))) else {
        return match text.options().first() {
            None => Ok(document),
            Some((flag, _)) => {
                Err(ReadError::new(format!("{flag} is for a language model, with attention over a cache"))
                    .remedy("give this model's sizes, the batch included, with --input-shape or --dim"))
            }
        };
    };
    if let Some((flag, _)) =
        text.counts().iter().find(|(_, count)| count.is_some_and(|it| !(1..=MAX_TOKENS).contains(&it)))
    {
        return Err(ReadError::new(format!("{flag} must be from 1 to the limit of {MAX_TOKENS}")));
    }
    let own_phase = if own.past_tokens > 0 { Phase::Decode } else { Phase::Prefill };
    let prompt = text.prompt_tokens.unwrap_or(if own_phase == Phase::Decode { own.past_tokens } else { own.tokens });
    let prefill = Binding { batch: text.batch.unwrap_or(own.batch), tokens: prompt, past_tokens: 0 };
    let wanted = match text.phase {
        _ if !text.is_given() => own,
        Some(Phase::Decode) => prefill.step_after(prompt),
        Some(Phase::Prefill) | None => prefill,
    };
    if wanted != own {
        let remedy =
            "give fewer tokens or a smaller batch; in a graph file, sizes must follow the input's first two axes";
        *graph = graph.bound(wanted).map_err(|error| ReadError::from(error).remedy(remedy))?;
    }
    let tokens = prompt + text.new_tokens.unwrap_or(0);
    document.warnings.extend(document.context_tokens.filter(|&limit| tokens > limit).map(|limit| {
        format!("{tokens} tokens are past the model's own limit of {limit}, so it would not run on them as it is")
    }));
    Ok(document)
}

/// Refuses the options that speak of a graph's own tensors.
pub(super) fn check_no_shapes(options: &ReadOptions) -> ReadResult<()> {
    let given = [
        ("--input-shape", options.input_shapes.is_empty()),
        ("--dim", options.dims.is_empty()),
        ("--outputs", options.outputs.is_empty()),
    ];
    given.into_iter().find(|(_, is_absent)| !is_absent).map_or(Ok(()), |(flag, _)| {
        let remedy = "leave it out: --prompt-tokens, --new-tokens and --batch give its sizes";
        Err(ReadError::new(format!("{flag} does not apply to a language model")).remedy(remedy).in_options())
    })
}
