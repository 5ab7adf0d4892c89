//! The figures of one model on one design.

use std::sync::Arc;

use npusim_hw::{Planning, Rates};
use npusim_ir::Graph;
use npusim_scheduler::Options;
use npusim_sim::Llm;
use npusim_sim::first_order::Pricing;
use npusim_sim::throughput::{Best, Scheduled};

use super::Metric;
use super::metric::{NO_VALUES, Values};
use super::programs::{Candidate, Compiled, Compiler};

pub(super) struct Row {
    pub values: Values,
    pub reason: Option<Arc<str>>,
}

impl Row {
    pub fn without_figures(reason: Arc<str>) -> Self {
        Self { values: NO_VALUES, reason: Some(reason) }
    }
}

/// A model on the designs of one group.
pub(super) struct Passes<'a> {
    pub graph: &'a Graph,
    pub items: u64,
    pub options: &'a Options,
    pub pricing: Option<&'a Pricing<'a>>,
    /// For a frame, or a language model's prompt and each of its steps: one for each arrangement, the plain one first.
    pub compilers: Vec<Vec<Compiler<'a>>>,
}

/// What one design leaves to the next of its group.
#[derive(Clone, Default)]
pub(super) struct Latest {
    /// One for each compiler.
    programs: Vec<Option<(Planning, Compiled)>>,
    untimed: Option<Llm>,
}

impl Passes<'_> {
    pub fn row(&self, rates: &Rates, latest: &mut Latest) -> Result<Row, Arc<str>> {
        let planning = rates.planning();
        latest.programs.resize(self.compilers.iter().map(Vec::len).sum(), None);
        let mut slots = latest.programs.iter_mut();
        let mut passes = self.compilers.iter().map(|compilers| {
            let mut compiled = compilers.iter().zip(&mut slots).map(|(it, slot)| it.program(&planning, slot));
            let first = compiled.next().expect("there is a plain arrangement")?;
            Ok::<_, Arc<str>>((self.one_pass(first, &Vec::from_iter(compiled.flatten()), rates), first))
        });
        let (mut row, first) = passes.next().expect("there is a first pass")?;
        for (pass, step) in passes.enumerate() {
            let (step, _) = step?;
            let [ms, peak] = [Metric::LatencyMs, Metric::PeakActivationBytes].map(|metric| metric as usize);
            (row.values[peak], row.reason) = (row.values[peak].max(step.values[peak]), row.reason.or(step.reason));
            if pass == 0 {
                let untimed = || Llm::untimed(self.graph, self.options, &first.scheduled.program);
                let untimed = *latest.untimed.get_or_insert_with(untimed);
                let llm = Llm { first_token_ms: row.values[ms], token_ms: [step.values[ms]; 2], ..untimed };
                row.values[Metric::FirstTokenMs as usize] = llm.first_token_ms;
                row.values[Metric::PrefillTokensPerS as usize] = llm.prefill_tokens_per_s();
                row.values[Metric::DecodeTokensPerS as usize] = llm.decode_tokens_per_s();
                row.values[Metric::KvCacheBytes as usize] = llm.kv_cache_bytes as f64;
            }
        }
        Ok(row)
    }

    fn one_pass(&self, first: &Candidate, others: &[&Candidate], rates: &Rates) -> Row {
        let Best { alone, steady } = Best::of(&first.scheduled, others.iter().map(|it| &it.scheduled), rates);
        let (Scheduled { program, footprint, arrangement, .. }, totals) = (alone.scheduled, alone.totals);
        let frame = steady.frame();
        let energy_mj = self.pricing.and_then(|pricing| pricing.energy_mj(rates, frame, |_| {}));
        let mut values = NO_VALUES;
        for metric in Metric::all() {
            let value = match metric {
                Metric::LatencyMs => Some(totals.latency_us / 1e3),
                Metric::Fps => Some(totals.fps()),
                Metric::InferencesPerS => Some(steady.throughput.inferences_per_s(self.items)),
                Metric::ItcMs => Some(totals.itc_us / 1e3),
                Metric::PeakTops => footprint.peak_tops(rates),
                Metric::Utilisation => footprint.utilisation(rates, &totals, arrangement.passes),
                Metric::DramGbPerS => steady
                    .scheduled
                    .footprint
                    .dram_bytes
                    .map(|bytes| bytes * frame.passes as f64 / frame.interval_us / 1e3),
                Metric::PeakActivationBytes => Some(program.peak_activation_bytes as f64),
                Metric::EnergyMj => energy_mj,
                Metric::PowerW => energy_mj.map(|mj| frame.watts(mj)),
                Metric::AreaMm2 => self.pricing.and_then(|pricing| pricing.area_mm2(rates, |_| {})),
                Metric::FirstTokenMs | Metric::PrefillTokensPerS | Metric::DecodeTokensPerS | Metric::KvCacheBytes => {
                    None
                }
            };
            values[metric as usize] = value.unwrap_or(f64::NAN);
        }
        let chosen = others.iter().find(|it| it.scheduled.arrangement == *arrangement).unwrap_or(&first);
        Row { values, reason: chosen.misfit.clone() }
    }
}
