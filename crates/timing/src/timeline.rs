//! Plays a program on in-order queues: the engines, three DMA channels and the bus that they share.
//!
//! A job may touch its activations once the job before it is done, because they use the same buffers. Weights have a
//! buffer of their own, so their first part is fetched while earlier jobs still compute. Every time here is a sum or
//! a maximum of others, which is why a faster clock or channel is never slower.

use npusim_hw::{Channel, ChannelRate, Rates};

use crate::{Engine, Job, Program, Streaming};

/// Microseconds from the start of the frame.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Span {
    pub start_us: f64,
    pub end_us: f64,
}

impl Span {
    fn lasting(start_us: f64, duration_us: f64) -> Self {
        Self { start_us, end_us: start_us + duration_us }
    }

    pub fn duration_us(&self) -> f64 {
        self.end_us - self.start_us
    }
}

/// When the parts of one job happen. A transfer of no bytes has an empty span.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct JobTimes {
    /// From the end of the job before to the end of this one, so that these add up to the graph's time.
    pub whole: Span,
    /// Dispatch and set-up, or hand-over.
    pub setup: Span,
    pub read: Span,
    /// Includes any pause while the weight buffer is full.
    pub weights: Span,
    /// Includes stalls for streamed data.
    pub engine: Span,
    pub write: Span,
    /// The engine's time without stalls.
    pub compute_us: f64,
    /// The weight channel's time without pauses.
    pub weights_us: f64,
    /// The write channel's time without pauses; a streamed write spans the whole of the engine's work.
    pub write_us: f64,
    /// The part of `whole` that would go if weights took no time.
    pub weight_stall_us: f64,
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

/// Plays `program`, and shows each job's times to `observe`. It allocates nothing, so a sweep can afford it per point.
pub fn play(program: &Program, rates: &Rates, mut observe: impl FnMut(&Job, &JobTimes)) -> Totals {
    let mut queues = Queues {
        rates,
        streaming: program.streaming,
        now_us: 0.0,
        getw_free_us: 0.0,
        engine_start_us: 0.0,
        ahead_bytes: 0,
        bus_free_us: 0.0,
    };
    let mut itc_us = 0.0;
    for job in &program.jobs {
        let command = &program.commands[job.command.index()];
        let clock_mhz = if command.engine == Engine::Cpu { rates.host_mhz() } else { rates.clock_mhz };
        let times = queues.run(job, clock_mhz);
        if command.on_host {
            // The accelerator is stopped meanwhile, so it prefetches nothing.
            queues.getw_free_us = times.whole.end_us;
        } else {
            // Late in a very long frame, a short job's span can round to less than its own arithmetic.
            itc_us += times.whole.duration_us().max(times.compute_us);
        }
        observe(job, &times);
    }
    let link_us = rates.link_gb_per_s.map_or(0.0, |rate| flow_us(program.io_bytes, rate));
    let outside_us = link_us + rates.extra_ms * 1e3;
    Totals { latency_us: queues.now_us + outside_us, itc_us: itc_us.min(queues.now_us), outside_us }
}

struct Queues<'a> {
    rates: &'a Rates,
    streaming: Streaming,
    /// When the last job ended.
    now_us: f64,
    getw_free_us: f64,
    /// When the last job began to compute, and so to empty the weight buffer.
    engine_start_us: f64,
    /// Weights fetched ahead since the buffer was last known to be empty.
    ahead_bytes: u64,
    bus_free_us: f64,
}

impl Queues<'_> {
    fn run(&mut self, job: &Job, clock_mhz: f64) -> JobTimes {
        let Streaming { reads, writes, weights: weights_stream, chunk_bytes, prefetch_bytes, .. } = self.streaming;
        let job = &Job { weight_bytes: if self.streaming.weights_in_place { 0 } else { job.weight_bytes }, ..*job };
        let [rdma, wdma, getw] = [Channel::Rdma, Channel::Wdma, Channel::Getw].map(|name| self.rates.channel(name));
        let first_piece = |bytes: u64, streams: bool| if streams { bytes.min(chunk_bytes) } else { bytes };
        let dispatch_us = if job.dispatch { self.rates.dispatch_us } else { 0.0 };
        let setup = Span::lasting(self.now_us, dispatch_us + job.setup_cycles as f64 / clock_mhz);
        let compute_us = job.cycles as f64 / clock_mhz;

        let read = Span::lasting(setup.end_us, transfer_us(job.read_bytes, rdma));
        let data_ready_us = read.start_us + transfer_us(first_piece(job.read_bytes, reads), rdma);

        // The weight stream pauses after the prefetched part, until the job is there to take the rest.
        let prefetched = if job.dispatch { 0 } else { job.weight_bytes.min(prefetch_bytes) };
        self.ahead_bytes += prefetched;
        if self.ahead_bytes > prefetch_bytes {
            self.getw_free_us = self.getw_free_us.max(self.engine_start_us);
            self.ahead_bytes = prefetched;
        }
        let weights_start_us = if prefetched > 0 { self.getw_free_us } else { setup.end_us.max(self.getw_free_us) };
        let arrival_us = |bytes: u64| {
            let unpaused_us = weights_start_us + transfer_us(bytes, getw);
            if bytes > prefetched {
                unpaused_us.max(setup.end_us + flow_us(bytes - prefetched, getw.gb_per_s))
            } else {
                unpaused_us
            }
        };
        let weights_ready_us = arrival_us(first_piece(job.weight_bytes, weights_stream));
        let weights_end_us = arrival_us(job.weight_bytes);

        // The engine and the write, given when the weights begin and end.
        let finish = |weights_ready_us: f64, weights_end_us: f64| {
            let start_us = data_ready_us.max(weights_ready_us);
            let engine = Span { start_us, end_us: (start_us + compute_us).max(read.end_us).max(weights_end_us) };
            let write_start_us = if writes { engine.start_us } else { engine.end_us };
            let last_piece_us = engine.end_us + flow_us(first_piece(job.write_bytes, writes), wdma.gb_per_s);
            let write_end_us = (write_start_us + transfer_us(job.write_bytes, wdma)).max(last_piece_us);
            (engine, Span { start_us: write_start_us, end_us: write_end_us })
        };
        let (engine, write) = finish(weights_ready_us, weights_end_us);
        let mut end_us = write.end_us;
        let mut end_without_weights_us = finish(0.0, 0.0).1.end_us;

        if let Some(bus) = self.rates.shared_gb_per_s() {
            let activations_us = flow_us(job.read_bytes + job.write_bytes, bus);
            let prefetch_end_us = self.bus_free_us.max(weights_start_us) + flow_us(prefetched, bus);
            self.bus_free_us =
                prefetch_end_us.max(setup.end_us) + flow_us(job.weight_bytes - prefetched, bus) + activations_us;
            end_us = end_us.max(self.bus_free_us);
            end_without_weights_us = end_without_weights_us.max(setup.end_us + activations_us);
        }

        let whole = Span { start_us: self.now_us, end_us };
        self.now_us = end_us;
        self.getw_free_us = weights_end_us;
        self.engine_start_us = engine.start_us;
        JobTimes {
            whole,
            setup,
            read,
            weights: Span { start_us: weights_start_us, end_us: weights_end_us },
            engine,
            write: if job.write_bytes == 0 { Span::lasting(end_us, 0.0) } else { write },
            compute_us,
            weights_us: transfer_us(job.weight_bytes, getw),
            write_us: transfer_us(job.write_bytes, wdma),
            weight_stall_us: end_us - end_without_weights_us,
        }
    }
}

fn flow_us(bytes: u64, gb_per_s: f64) -> f64 {
    bytes as f64 / (gb_per_s * 1e3)
}

fn transfer_us(bytes: u64, channel: ChannelRate) -> f64 {
    if bytes == 0 { 0.0 } else { channel.startup_us + flow_us(bytes, channel.gb_per_s) }
}
