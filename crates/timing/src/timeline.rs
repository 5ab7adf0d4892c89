//! Plays jobs, in the program's order, on the engines and links that they occupy.
//!
//! A job may touch its activations once the job before it is done, because they use the same buffers. Its transfers
//! queue on each link of their routes. Weights that have a buffer of their own are fetched earlier, while their links
//! would be idle. Every time here is a sum or a maximum of others, so a faster clock or link is never slower.

use npusim_hw::{LinkSet, MAX_LINKS, Pace, Rates};

use crate::{Flow, Job, Program, Transfer};

/// All that earlier jobs leave to later ones.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Moment {
    /// When the last job ended.
    pub now_us: f64,
    /// For how long before that the coming weights could be fetched. It brings the end forward by at most itself.
    pub lead_us: f64,
    /// The time that all transfers so far took, hidden or not.
    pub transfer_us: f64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Totals {
    /// The whole frame: accelerator, host and whatever the profile adds outside the graph.
    pub latency_us: f64,
    /// The chip's main engine alone, without the nodes that an accelerator left to its host.
    pub itc_us: f64,
    /// The link to the device, and `host.extra_ms`.
    pub outside_us: f64,
}

impl Totals {
    /// Frames per second. A graph of nothing but views is taken to last a nanosecond, so that this is finite.
    pub fn fps(&self) -> f64 {
        1e6 / self.latency_us.max(1e-3)
    }
}

/// One pass through a chain's jobs. The first stands for itself, and the second for all the others.
#[derive(Clone, Copy)]
pub(crate) struct Round {
    pub is_first: bool,
    /// Of each job's cycles and bytes.
    pub share: f64,
}

/// When the parts of a job happen in one round, in microseconds from the end of its set-up.
#[derive(Clone, Copy)]
pub(crate) struct Played {
    pub setup_us: f64,
    pub compute_us: f64,
    pub engine_us: [f64; 2],
    pub end_us: f64,
    pub after: Moment,
}

/// Hears of a transfer: its place among the job's, its start and end as in [`Played`], and its time without waiting.
pub(crate) trait OnTransfer: FnMut(usize, [f64; 2], f64) {}

impl<F: FnMut(usize, [f64; 2], f64)> OnTransfer for F {}

pub struct Timeline<'a> {
    pace: &'a Pace,
    /// The way of weights into their buffer, with its pace and its latency.
    prefetch_links: LinkSet,
    prefetch_pace: [f64; 2],
}

/// Plays a program. It allocates nothing, so a sweep can afford it for each point.
pub fn play(program: &Program, rates: &Rates) -> Totals {
    let pace = rates.pace();
    let timeline = Timeline::new(&pace, program.prefetch_links);
    let (mut at, mut itc_us) = (Moment::default(), 0.0);
    for chain in &program.chains {
        let jobs = &program.jobs[chain.commands.clone()];
        // Each chain is timed from zero, so that a short one is not rounded away late in a very long frame.
        let after = timeline.run(Moment { now_us: 0.0, ..at }, jobs, &program.transfers, chain.rounds);
        itc_us += if jobs[0].on_host { 0.0 } else { after.now_us };
        at = Moment { now_us: at.now_us + after.now_us, ..after };
    }
    let link_us = rates.link_gb_per_s.map_or(0.0, |gb_per_s| program.io_bytes as f64 / (gb_per_s * 1e3));
    let outside_us = link_us + rates.extra_ms * 1e3;
    Totals { latency_us: at.now_us + outside_us, itc_us, outside_us }
}

impl<'a> Timeline<'a> {
    pub fn new(pace: &'a Pace, prefetch_links: LinkSet) -> Self {
        Self { pace, prefetch_links, prefetch_pace: route_pace(pace, prefetch_links) }
    }

    /// Runs a chain's jobs `rounds` times over. The cost of this does not depend on how many that is.
    #[inline]
    pub fn run(&self, at: Moment, jobs: &[Job], transfers: &[Transfer], rounds: u64) -> Moment {
        let run_round = |at, round| {
            jobs.iter()
                .fold(at, |at, job| self.run_job(at, job, job.transfers_in(transfers), round, |_, _, _| {}).after)
        };
        if rounds == 1 {
            return run_round(at, Round { is_first: true, share: 1.0 });
        }
        let share = 1.0 / rounds as f64;
        let first = run_round(at, Round { is_first: true, share });
        // Weights are not fetched ahead across the end of a round, so all later rounds are alike.
        let (later, repeats) = (run_round(Moment::default(), Round { is_first: false, share }), (rounds - 1) as f64);
        Moment {
            now_us: first.now_us + repeats * later.now_us,
            lead_us: later.lead_us,
            transfer_us: first.transfer_us + repeats * later.transfer_us,
        }
    }

    #[inline(always)]
    pub(crate) fn run_job(
        &self,
        at: Moment,
        job: &Job,
        transfers: &[Transfer],
        round: Round,
        mut observe: impl OnTransfer,
    ) -> Played {
        let cycle_us = if job.on_cpu { self.pace.host_cycle_us } else { self.pace.cycle_us };
        let dispatches = job.dispatch && round.is_first;
        let setup_cycles = if round.is_first { job.setup_cycles } else { job.later_setup_cycles };
        let setup_us = setup_cycles * cycle_us + if dispatches { self.pace.dispatch_us } else { 0.0 };
        let compute_us = job.cycles * round.share * cycle_us;
        // An accelerator that is stopped fetches nothing.
        let mut lead_us = if dispatches || job.on_host { 0.0 } else { at.lead_us + setup_us };
        let mut queues = Queues::default();
        let (mut engine_us, mut end_us, mut transfer_us) = ([0.0, compute_us], 0.0, at.transfer_us);
        for (place, transfer) in transfers.iter().enumerate().filter(|(_, transfer)| !transfer.links.is_empty()) {
            let share = match transfer.is_repeated {
                true => round.share,
                false if round.is_first => 1.0,
                false => continue,
            };
            let [us_per_byte, startup_us] = route_pace(self.pace, transfer.links);
            let (latency_us, flow_us) = (startup_us * transfer.starts * share, transfer.bytes * share * us_per_byte);
            let first_piece_us = transfer.first_bytes * share * us_per_byte;
            transfer_us += latency_us + flow_us;
            if transfer.flow == Flow::Write {
                let left_us = queues.join(self.pace, transfer.links, transfer.bytes * share);
                let start_us = engine_us[usize::from(!transfer.streams)];
                let last_piece_us = engine_us[1] + if transfer.streams { first_piece_us } else { 0.0 };
                let sent_us = (start_us + latency_us + queues.writing(flow_us)).max(last_piece_us).max(left_us);
                observe(place, [start_us, sent_us], latency_us + flow_us);
                end_us = sent_us.max(end_us);
                continue;
            }
            let room_us = (transfer.bytes * share).min(transfer.prefetch_bytes) * us_per_byte;
            let early_us = if transfer.prefetch_bytes > 0.0 { lead_us.min(latency_us + room_us) } else { 0.0 };
            let (waiting_us, early_flow_us) = ((latency_us - early_us).max(0.0), (early_us - latency_us).max(0.0));
            let late_bytes = transfer.bytes * share - early_flow_us * us_per_byte.recip();
            let arrived_us = waiting_us + queues.join(self.pace, transfer.links, late_bytes.max(0.0));
            let start_us = if early_us > 0.0 { -lead_us } else { 0.0 };
            let is_all_early = early_flow_us >= flow_us;
            observe(
                place,
                [start_us, if is_all_early { start_us + early_us } else { arrived_us }],
                latency_us + flow_us,
            );
            lead_us -= early_us;
            let ready_us =
                if transfer.streams { waiting_us + (first_piece_us - early_flow_us).max(0.0) } else { arrived_us };
            engine_us[0] = ready_us.max(engine_us[0]);
            engine_us[1] = (engine_us[0] + compute_us).max(arrived_us).max(engine_us[1]);
        }
        end_us = engine_us[1].max(end_us);
        let [us_per_byte, startup_us] = self.prefetch_pace;
        let idle_us = end_us - queues.busiest(self.prefetch_links);
        let lead_us =
            if job.on_host { 0.0 } else { (lead_us + idle_us).min(startup_us + job.free_buffer_bytes * us_per_byte) };
        let after = Moment { now_us: at.now_us + setup_us + end_us, lead_us, transfer_us };
        Played { setup_us, compute_us, engine_us, end_us, after }
    }
}

/// The time for which one job has occupied each link.
#[derive(Default)]
struct Queues {
    busy_us: [f64; MAX_LINKS],
    written_us: f64,
}

impl Queues {
    /// Puts bytes on every link of a route, and returns when the last link has carried them.
    #[inline(always)]
    fn join(&mut self, pace: &Pace, links: LinkSet, bytes: f64) -> f64 {
        links.iter().fold(0.0, |done_us, link| {
            self.busy_us[link] += bytes * pace.links[link].us_per_byte;
            self.busy_us[link].max(done_us)
        })
    }

    /// Results leave the engine's memory one after another.
    fn writing(&mut self, flow_us: f64) -> f64 {
        self.written_us += flow_us;
        self.written_us
    }

    #[inline(always)]
    fn busiest(&self, links: LinkSet) -> f64 {
        links.iter().fold(0.0, |busy_us, link| self.busy_us[link].max(busy_us))
    }
}

/// The time for a byte on a route's slowest link, and its longest latency.
#[inline(always)]
fn route_pace(pace: &Pace, links: LinkSet) -> [f64; 2] {
    links.iter().fold([0.0; 2], |[us_per_byte, startup_us], link| {
        [pace.links[link].us_per_byte.max(us_per_byte), pace.links[link].startup_us.max(startup_us)]
    })
}
