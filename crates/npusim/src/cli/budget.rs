//! Limits that a model's own CI can hold it to.

use npusim_ir::Graph;
use npusim_report::Run;
use npusim_report::number::{ms, significant};

use crate::cli::failure::{Failure, Result};

#[derive(clap::Args, Clone, Copy, Debug)]
#[command(next_help_heading = "Budgets (exit status 3 if missed)")]
pub struct Budget {
    /// The longest that a frame may take
    #[arg(long, value_name = "MS", value_parser = positive)]
    max_latency_ms: Option<f64>,
    /// The most memory that activations, with any cache, may need at once
    #[arg(long, value_name = "KIB", value_parser = positive)]
    max_ram_kib: Option<f64>,
    /// The longest that a language model may take to its first token
    #[arg(long, value_name = "MS", value_parser = positive)]
    max_first_token_ms: Option<f64>,
    /// The fewest tokens a second that it may give, just after its prompt
    #[arg(long, value_name = "N", value_parser = positive)]
    min_tokens_per_s: Option<f64>,
}

fn positive(text: &str) -> std::result::Result<f64, &'static str> {
    text.trim().parse().ok().filter(|&limit: &f64| limit > 0.0 && limit.is_finite()).ok_or("give a number above 0")
}

impl Budget {
    /// Refuses a limit on tokens for a graph that gives none, before any work.
    pub fn check_suits(&self, graph: &Graph) -> Result {
        if self.of_tokens().is_some() && graph.prompt().is_none() {
            let remedy = if graph.binding().is_some() { "leave out --phase decode, or give" } else { "give" };
            let help = format!("help: {remedy} --max-latency-ms for a frame");
            return Err(Failure::Usage(format!("a budget for tokens needs a language model on its prompt\n  {help}")));
        }
        Ok(())
    }

    fn of_tokens(&self) -> Option<f64> {
        self.max_first_token_ms.or(self.min_tokens_per_s)
    }

    /// Every run must keep it.
    pub fn check(&self, runs: &[Run]) -> Result {
        let misses: Vec<String> = runs.iter().flat_map(|run| self.misses(run)).collect();
        if misses.is_empty() { Ok(()) } else { Err(Failure::Budget(misses.join("\n       "))) }
    }

    fn misses(&self, run: &Run) -> impl Iterator<Item = String> + use<> {
        let (chip, summary) = (run.profile.name(), &run.outcome.summary);
        let ram_kib = summary.peak_activation_bytes as f64 / 1024.0;
        let limits = [self.max_latency_ms, self.max_first_token_ms].into_iter().flatten();
        let slow = limits.reduce(f64::min).filter(|&limit| summary.latency_ms > limit);
        let rate = run.generation().map(|generation| generation.figures.decode_tokens_per_s());
        let few = rate.zip(self.min_tokens_per_s).filter(|(rate, limit)| rate < limit);
        let of_time = self.max_latency_ms.or(self.of_tokens());
        let large = self.max_ram_kib.filter(|&limit| ram_kib > limit);
        // A model that cannot be loaded keeps no budget, whatever it would take if it could.
        let unfit = !summary.fits && of_time.or(self.max_ram_kib).is_some();
        let misses = [
            slow.map(|limit| format!("on {chip}, {} is over the budget of {limit} ms", ms(summary.latency_ms))),
            few.map(|(rate, limit)| {
                format!("on {chip}, {} tokens/s is under the budget of {limit}", significant(rate, 4))
            }),
            large.map(|limit| format!("on {chip}, {} KiB is over the budget of {limit} KiB", significant(ram_kib, 4))),
            run.uncounted()
                .filter(|_| slow.is_none() && of_time.is_some())
                .map(|why| format!("on {chip}, the budget cannot be shown to hold: {why}")),
            unfit.then(|| format!("on {chip}, the model does not fit: {}", run.overflows())),
        ];
        misses.into_iter().flatten()
    }
}
