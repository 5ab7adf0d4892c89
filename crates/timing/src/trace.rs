//! The timeline in full: when each part of each job happens, for reports.

use std::ops::Range;

use npusim_hw::Rates;

use crate::timeline::{Played, Round};
use crate::{Chain, CommandId, Flow, Moment, Program, Timeline, Totals, Transfer, play};

/// Microseconds from the start of the frame.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Span {
    pub start_us: f64,
    pub end_us: f64,
}

impl Span {
    pub fn duration_us(&self) -> f64 {
        self.end_us - self.start_us
    }
}

#[derive(Clone, Debug, Default)]
pub struct Trace {
    pub totals: Totals,
    /// For each chain, its jobs in the first round, and then in the second if it has more.
    pub jobs: Vec<JobTimes>,
    pub transfers: Vec<TransferTimes>,
}

/// One job in one round, which may stand for several.
#[derive(Clone, Debug, PartialEq)]
pub struct JobTimes {
    pub command: CommandId,
    /// The rounds that it stands for, and the time from each to the next.
    pub repeats: u64,
    pub period_us: f64,
    /// From the end of the job before to the end of this one.
    pub whole: Span,
    /// Dispatch and set-up, or hand-over.
    pub setup: Span,
    /// Includes stalls for streamed data.
    pub engine: Span,
    /// The length of `whole`, which rounding does not touch however late in the frame that is.
    pub runtime_us: f64,
    pub setup_us: f64,
    /// The engine's time without stalls.
    pub compute_us: f64,
    /// The part of `whole` that would go if weights took no time.
    pub weight_stall_us: f64,
    /// Places in [`Trace::transfers`]. A transfer that occupies no link has none.
    pub transfers: Range<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TransferTimes {
    /// Its place in [`Program::transfers`].
    pub transfer: usize,
    pub bytes: f64,
    /// Includes waiting for other transfers, and for the engine to take or make a stream.
    pub span: Span,
    /// Its time without waiting.
    pub busy_us: f64,
}

pub fn trace(program: &Program, rates: &Rates) -> Trace {
    let pace = rates.pace();
    let mut tracer = Tracer {
        program,
        timeline: Timeline::new(&pace, program.prefetch_links),
        trace: Trace { totals: play(program, rates), ..Trace::default() },
    };
    let mut at = Moment::default();
    for chain in &program.chains {
        let share = 1.0 / chain.rounds as f64;
        at = tracer.round(at, chain, Round { is_first: true, share }, 1);
        if chain.rounds > 1 {
            at = tracer.round(Moment { lead_us: 0.0, ..at }, chain, Round { is_first: false, share }, chain.rounds - 1);
        }
    }
    tracer.trace
}

struct Tracer<'a> {
    program: &'a Program,
    timeline: Timeline<'a>,
    trace: Trace,
}

impl Tracer<'_> {
    fn round(&mut self, start: Moment, chain: &Chain, round: Round, repeats: u64) -> Moment {
        let first = self.trace.jobs.len();
        let end = chain.commands.clone().fold(start, |at, command| self.job(at, command, round, repeats));
        let jobs = &mut self.trace.jobs[first..];
        let period_us: f64 = jobs.iter().map(|job| job.runtime_us).sum();
        jobs.iter_mut().for_each(|job| job.period_us = period_us);
        Moment { now_us: end.now_us + (repeats - 1) as f64 * period_us, ..end }
    }

    fn job(&mut self, at: Moment, command: usize, round: Round, repeats: u64) -> Moment {
        let job = &self.program.jobs[command];
        let (transfers, first) = (job.transfers_in(&self.program.transfers), self.trace.transfers.len());
        let observe = |place: usize, [start_us, end_us]: [f64; 2], busy_us| {
            let Transfer { bytes, is_repeated, .. } = transfers[place];
            let (transfer, bytes) =
                (job.transfers.start as usize + place, if is_repeated { bytes * round.share } else { bytes });
            self.trace.transfers.push(TransferTimes { transfer, bytes, span: Span { start_us, end_us }, busy_us });
        };
        let Played { setup_us, compute_us, engine_us, end_us, after } =
            self.timeline.run_job(at, job, transfers, round, observe);
        let activations: Vec<Transfer> =
            transfers.iter().filter(|transfer| transfer.flow != Flow::Weights).copied().collect();
        let without_weights = self.timeline.run_job(at, job, &activations, round, |_, _, _| {});

        let begin_us = at.now_us + setup_us;
        let in_frame = |start_us: f64, end_us: f64| Span { start_us: begin_us + start_us, end_us: begin_us + end_us };
        for times in &mut self.trace.transfers[first..] {
            times.span = in_frame(times.span.start_us, times.span.end_us);
        }
        self.trace.jobs.push(JobTimes {
            command: CommandId(command as u32),
            repeats,
            period_us: 0.0,
            whole: Span { start_us: at.now_us, end_us: after.now_us },
            setup: Span { start_us: at.now_us, end_us: begin_us },
            engine: in_frame(engine_us[0], engine_us[1]),
            runtime_us: setup_us + end_us,
            setup_us,
            compute_us,
            weight_stall_us: end_us - without_weights.end_us,
            transfers: first..self.trace.transfers.len(),
        });
        after
    }
}
