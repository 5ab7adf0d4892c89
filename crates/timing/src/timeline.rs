//! Plays jobs, in the program's order, on the engines and links that they occupy.
//!
//! A job may touch its activations once the job before it is done, because they use the same buffers. Its transfers
//! queue on each link of their routes. Weights that have a buffer of their own are fetched earlier, while their links
//! would be idle. Every time here is a sum or a maximum of others, so a faster clock or link is never slower.

use npusim_hw::{LinkPace, LinkSet, MAX_LINKS, Pace, Rates};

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

impl Moment {
    /// The moment after a chain that starts at this one, and that took `taken` from zero.
    pub fn then(self, taken: Self) -> Self {
        Self { now_us: self.now_us + taken.now_us, transfer_us: self.transfer_us + taken.transfer_us, ..taken }
    }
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
    /// Of a frame that plays the program so many times. What the profile adds to a frame, it adds once.
    pub fn repeated(self, times: u64, rates: &Rates) -> Self {
        if times == 1 {
            return self;
        }
        let all = |us: f64| us * times as f64;
        let once_us = rates.extra_ms * 1e3;
        Self {
            latency_us: all(self.latency_us - once_us) + once_us,
            itc_us: all(self.itc_us),
            outside_us: all(self.outside_us - once_us) + once_us,
        }
    }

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
    /// The way of weights into their buffer.
    prefetch_links: LinkSet,
    prefetch_pace: LinkPace,
}

/// Plays a program. It allocates nothing, so a sweep can afford it for each point.
pub fn play(program: &Program, rates: &Rates) -> Totals {
    let pace = rates.pace();
    let timeline = Timeline::new(&pace, program.prefetch_links);
    let (mut at, mut itc_us) = (Moment::default(), 0.0);
    for chain in &program.chains {
        let jobs = &program.jobs[chain.commands.clone()];
        let taken = timeline.run(at.lead_us, jobs, &program.transfers, chain.rounds);
        itc_us += if jobs[0].on_host { 0.0 } else { taken.now_us };
        at = at.then(taken);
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
    ///
    /// The chain is timed from zero, so that a short one is not rounded away late in a very long frame.
    #[inline(always)]
    pub fn run(&self, lead_us: f64, jobs: &[Job], transfers: &[Transfer], rounds: u64) -> Moment {
        if rounds == 1 {
            return self.run_round(lead_us, jobs, transfers, Round { is_first: true, share: 1.0 });
        }
        self.run_rounds(lead_us, jobs, transfers, rounds)
    }

    #[inline(always)]
    fn run_round(&self, lead_us: f64, jobs: &[Job], transfers: &[Transfer], round: Round) -> Moment {
        let mut at = Moment { lead_us, ..Moment::default() };
        for job in jobs {
            at = self.run_job(at, job, job.transfers_in(transfers), round, |_, _, _| {}).after;
        }
        at
    }

    fn run_rounds(&self, lead_us: f64, jobs: &[Job], transfers: &[Transfer], rounds: u64) -> Moment {
        let run_round = |lead_us, round| self.run_round(lead_us, jobs, transfers, round);
        let share = 1.0 / rounds as f64;
        let first = run_round(lead_us, Round { is_first: true, share });
        // Weights are not fetched ahead across the end of a round, so all later rounds are alike.
        let (later, repeats) = (run_round(0.0, Round { is_first: false, share }), (rounds - 1) as f64);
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
        let busy_us = max(job.gather_bytes * round.share * self.prefetch_pace.us_per_byte, compute_us);
        // An accelerator that is stopped fetches nothing.
        let mut lead_us = if dispatches || job.on_host { 0.0 } else { at.lead_us + setup_us };
        let mut queues = Queues::default();
        let (mut engine_us, mut end_us, mut transfer_us) = ([0.0, busy_us], 0.0, at.transfer_us);
        for (place, transfer) in transfers.iter().enumerate() {
            if transfer.links.is_empty() || !(transfer.is_repeated || round.is_first) {
                continue;
            }
            let share = if transfer.is_repeated { round.share } else { 1.0 };
            let (route, bytes) = (route_pace(self.pace, transfer.links), transfer.bytes * share);
            let (latency_us, flow_us) = (route.startup_us * transfer.starts * share, bytes * route.us_per_byte);
            let first_piece_us = transfer.first_bytes * share * route.us_per_byte;
            transfer_us += latency_us + flow_us;
            if transfer.flow == Flow::Write {
                let left_us = queues.join(self.pace, transfer.links, route, flow_us);
                let start_us = if transfer.streams { engine_us[0] } else { engine_us[1] };
                let last_piece_us = engine_us[1] + if transfer.streams { first_piece_us } else { 0.0 };
                let sent_us = max(max(start_us + latency_us + queues.writing(flow_us), last_piece_us), left_us);
                observe(place, [start_us, sent_us], latency_us + flow_us);
                end_us = max(sent_us, end_us);
                continue;
            }
            let room_us = min(bytes, transfer.prefetch_bytes) * route.us_per_byte;
            let early_us = if transfer.prefetch_bytes > 0.0 { min(lead_us, latency_us + room_us) } else { 0.0 };
            let (waiting_us, early_flow_us) = (max(latency_us - early_us, 0.0), max(early_us - latency_us, 0.0));
            let late_flow_us = max(flow_us - early_flow_us, 0.0);
            let arrived_us = waiting_us + queues.join(self.pace, transfer.links, route, late_flow_us);
            let start_us = if early_us > 0.0 { -lead_us } else { 0.0 };
            observe(
                place,
                [start_us, if late_flow_us > 0.0 { arrived_us } else { start_us + early_us }],
                latency_us + flow_us,
            );
            lead_us -= early_us;
            let ready_us =
                if transfer.streams { waiting_us + max(first_piece_us - early_flow_us, 0.0) } else { arrived_us };
            engine_us[0] = max(ready_us, engine_us[0]);
            engine_us[1] = max(max(engine_us[0] + busy_us, arrived_us), engine_us[1]);
        }
        end_us = max(engine_us[1], end_us);
        let idle_us = end_us - queues.busiest(self.prefetch_links);
        let room_us = self.prefetch_pace.startup_us + job.free_buffer_bytes * self.prefetch_pace.us_per_byte;
        let earlier_us = if job.fetches_one_ahead { 0.0 } else { lead_us };
        let lead_us = if job.on_host { 0.0 } else { min(earlier_us + idle_us, room_us) };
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
    /// Occupies every link of a route with what takes the route `flow_us`, and returns when the last has carried it.
    #[inline(always)]
    fn join(&mut self, pace: &Pace, links: LinkSet, route: LinkPace, flow_us: f64) -> f64 {
        if let Some(link) = links.only() {
            self.busy_us[link] += flow_us;
            return self.busy_us[link];
        }
        links.iter().fold(0.0, |done_us, link| {
            self.busy_us[link] += flow_us * (pace.links[link].us_per_byte / route.us_per_byte);
            max(self.busy_us[link], done_us)
        })
    }

    /// Results leave the engine's memory one after another.
    fn writing(&mut self, flow_us: f64) -> f64 {
        self.written_us += flow_us;
        self.written_us
    }

    #[inline(always)]
    fn busiest(&self, links: LinkSet) -> f64 {
        links.iter().fold(0.0, |busy_us, link| max(self.busy_us[link], busy_us))
    }
}

/// The time for a byte on a route's slowest link, and its longest latency.
#[inline(always)]
fn route_pace(pace: &Pace, links: LinkSet) -> LinkPace {
    let slower = |route: LinkPace, link: LinkPace| LinkPace {
        us_per_byte: max(route.us_per_byte, link.us_per_byte),
        startup_us: max(route.startup_us, link.startup_us),
    };
    match links.only() {
        Some(link) => pace.links[link],
        None => links.iter().map(|link| pace.links[link]).fold(LinkPace::default(), slower),
    }
}

// Times are always numbers. `f64::max` and `f64::min` allow for others, which slows a sweep over rates.
#[inline(always)]
fn max(a: f64, b: f64) -> f64 {
    if a > b { a } else { b }
}

#[inline(always)]
fn min(a: f64, b: f64) -> f64 {
    if a < b { a } else { b }
}
