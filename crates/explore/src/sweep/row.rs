//! The figures of one model on one design.

use std::sync::Arc;

use npusim_hw::{Planning, Rates};
use npusim_ir::Graph;
use npusim_scheduler::Options;
use npusim_timing::play;

use super::Metric;
use super::metric::{NO_VALUES, Values};
use super::programs::{Compiled, Compiler, Scheduled};
use crate::Llm;

/// A language model has its prompt, and its first and last step.
pub(super) const MAX_PASSES: usize = 3;

pub(super) struct Row {
    pub values: Values,
    pub reason: Option<Arc<str>>,
}

/// A model on the designs of one group, with a compiler for each of its passes.
pub(super) struct Passes<'a> {
    pub graph: &'a Graph,
    pub options: &'a Options,
    pub compilers: Vec<Compiler<'a>>,
}

/// What one design leaves to the next of its group.
#[derive(Clone, Default)]
pub(super) struct Latest {
    programs: [Option<(Planning, Compiled)>; MAX_PASSES],
    untimed: Option<Llm>,
}

impl Passes<'_> {
    pub fn row(&self, rates: &Rates, latest: &mut Latest) -> Result<Row, Arc<str>> {
        let (planning, [own, later @ ..]) = (rates.planning(), &mut latest.programs);
        let first = self.compilers[0].program(&planning, own)?;
        let mut row = one_pass(first, rates);
        for (pass, (compiler, program)) in self.compilers[1..].iter().zip(later).enumerate() {
            let step = one_pass(compiler.program(&planning, program)?, rates);
            let [ms, peak] = [Metric::LatencyMs, Metric::PeakActivationBytes].map(|metric| metric as usize);
            (row.values[peak], row.reason) = (row.values[peak].max(step.values[peak]), row.reason.or(step.reason));
            if pass == 0 {
                let untimed =
                    latest.untimed.get_or_insert_with(|| Llm::untimed(self.graph, self.options, &first.program));
                let llm = Llm { first_token_ms: row.values[ms], token_ms: [step.values[ms]; 2], ..*untimed };
                row.values[Metric::FirstTokenMs as usize] = llm.first_token_ms;
                row.values[Metric::PrefillTokensPerS as usize] = llm.prefill_tokens_per_s();
                row.values[Metric::DecodeTokensPerS as usize] = llm.decode_tokens_per_s();
                row.values[Metric::KvCacheBytes as usize] = llm.kv_cache_bytes as f64;
            }
        }
        Ok(row)
    }
}

fn one_pass(Scheduled { program, footprint, misfit }: &Scheduled, rates: &Rates) -> Row {
    let totals = play(program, rates);
    let mut values = NO_VALUES;
    for metric in Metric::all() {
        let value = match metric {
            Metric::LatencyMs => Some(totals.latency_us / 1e3),
            Metric::Fps => Some(totals.fps()),
            Metric::ItcMs => Some(totals.itc_us / 1e3),
            Metric::PeakTops => footprint.peak_tops(rates),
            Metric::Utilisation => footprint.utilisation(rates, &totals),
            Metric::DramGbPerS => footprint.dram_bytes.map(|bytes| bytes * totals.fps() / 1e9),
            Metric::PeakActivationBytes => Some(program.peak_activation_bytes as f64),
            Metric::EnergyMj => footprint.energy_mj,
            Metric::AreaMm2 => footprint.area_mm2,
            Metric::FirstTokenMs | Metric::PrefillTokensPerS | Metric::DecodeTokensPerS | Metric::KvCacheBytes => None,
        };
        values[metric as usize] = value.unwrap_or(f64::NAN);
    }
    Row { values, reason: misfit.clone() }
}
