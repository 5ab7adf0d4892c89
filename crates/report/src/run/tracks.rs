//! The timeline as the trace and the page draw it: a track per engine and route, and the memories in use.

use std::collections::BTreeMap;

use npusim_hw::LinkSet;
use npusim_timing::{Engine, Flow, JobTimes, Span, occupancy};

use crate::Run;

/// A loop's rounds after its first are drawn one by one up to this many. More are drawn several to a slice.
const MAX_ROUNDS_DRAWN: u64 = 63;

/// In the order that the viewer shows them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Track {
    Setup,
    Npu(u8),
    Cpu,
    Route(Flow, LinkSet),
}

impl Track {
    pub(crate) fn name(self, run: &Run) -> String {
        let chip = run.profile.chip();
        match self {
            Self::Setup => "Set-up".into(),
            Self::Npu(0) => "Array".into(),
            Self::Npu(engine) => chip.engines().nth(engine.into()).map(|(name, _)| name.into()).unwrap_or_default(),
            Self::Cpu => "CPU".into(),
            // A CPU moves its own data, whatever its profile calls the links.
            Self::Route(Flow::Read, _) if chip.array.is_none() => "Reading activations".into(),
            Self::Route(Flow::Write, _) if chip.array.is_none() => "Writing activations".into(),
            Self::Route(Flow::Weights, _) if chip.array.is_none() => "Reading weights".into(),
            Self::Route(_, links) => {
                let name = |link: usize| chip.hierarchy.links[link].name.to_uppercase();
                // A bus that all routes share tells none of them apart.
                let own: Vec<String> =
                    links.iter().filter(|&link| !chip.hierarchy.links[link].is_shared_bus()).map(name).collect();
                let names = if own.is_empty() { links.iter().take(1).map(name).collect() } else { own };
                format!("{} ({})", names.join(" + "), self.brief(run))
            }
        }
    }

    /// A route by what it carries alone.
    pub(crate) fn brief(self, run: &Run) -> String {
        match self {
            Self::Route(Flow::Read, _) => "activations in".into(),
            Self::Route(Flow::Write, _) => "activations out".into(),
            Self::Route(Flow::Weights, _) => "weights".into(),
            engine => engine.name(run),
        }
    }
}

/// A stretch of one track's time, of which `busy_us` is not spent waiting.
#[derive(Clone, Copy)]
pub(crate) struct Slice {
    pub command: usize,
    pub span: Span,
    pub busy_us: f64,
    /// Cycles on an engine, and bytes on a route.
    pub amount: u64,
}

#[derive(Default)]
pub(crate) struct Drawing {
    /// In execution order, each starting where the one before ends.
    pub jobs: Vec<Slice>,
    /// Without those that stay empty.
    pub tracks: BTreeMap<Track, Vec<Slice>>,
}

impl Drawing {
    pub(crate) fn of(run: &Run) -> Self {
        let (mut drawing, program) = (Self::default(), &run.outcome.program);
        let mut rest = &run.outcome.trace.jobs[..];
        while let Some(first) = rest.first() {
            let round;
            (round, rest) = rest.split_at(program.chain_of(first.command.index()).commands.len());
            let drawn = first.repeats.min(MAX_ROUNDS_DRAWN);
            let stretch = first.repeats as f64 / drawn as f64;
            for turn in 0..drawn {
                let origin_us = first.whole.start_us;
                let moved = |us: f64| origin_us + (us - origin_us + turn as f64 * first.period_us) * stretch;
                round.iter().for_each(|job| drawing.add(run, job, stretch, moved));
            }
        }
        drawing
    }

    fn add(&mut self, run: &Run, times: &JobTimes, stretch: f64, moved: impl Fn(f64) -> f64) {
        let (program, command) = (&run.outcome.program, times.command.index());
        let slice = |span: Span, busy_us: f64, amount: f64| Slice {
            command,
            span: Span { start_us: moved(span.start_us), end_us: moved(span.end_us) },
            busy_us: busy_us * stretch,
            amount: (amount * stretch).round() as u64,
        };
        self.jobs.push(slice(times.whole, times.runtime_us, 0.0));
        self.draw(Track::Setup, slice(times.setup, times.setup_us, 0.0), false);
        let engine = match program.commands[command].engine() {
            Engine::Npu(engine) => Track::Npu(engine),
            Engine::Cpu => Track::Cpu,
        };
        let cycles = program.jobs[command].cycles / program.chain_of(command).rounds as f64;
        self.draw(engine, slice(times.engine, times.compute_us, cycles), false);
        let mut routes = Vec::new();
        for moving in &run.outcome.trace.transfers[times.transfers.clone()] {
            let transfer = &program.transfers[moving.transfer];
            let track = Track::Route(transfer.flow, transfer.links);
            let joins = routes.contains(&track);
            if self.draw(track, slice(moving.span, moving.busy_us, moving.bytes), joins) && !joins {
                routes.push(track);
            }
        }
    }

    /// With `joins`, it becomes part of the slice before, as one job's transfers on one route do. Returns whether there
    /// was anything to draw.
    fn draw(&mut self, track: Track, mut slice: Slice, joins: bool) -> bool {
        if slice.span.duration_us() <= 0.0 {
            return false;
        }
        let slices = self.tracks.entry(track).or_default();
        match slices.last_mut() {
            Some(last) if joins => {
                last.span.end_us = last.span.end_us.max(slice.span.end_us);
                (last.busy_us, last.amount) =
                    ((last.busy_us + slice.busy_us).min(last.span.duration_us()), last.amount + slice.amount);
            }
            last => {
                // Weights that come early use whatever gaps their links have.
                slice.span.start_us = slice.span.start_us.max(last.map_or(0.0, |last| last.span.end_us));
                slice.span.end_us = slice.span.end_us.max(slice.span.start_us);
                slices.push(slice);
            }
        }
        true
    }

    /// What a memory holds during each of `jobs`.
    pub(crate) fn occupancy(&self, run: &Run, memory: npusim_hw::MemoryId) -> Vec<u64> {
        let program = &run.outcome.program;
        let by_command = occupancy(&program.buffers, program.commands.len(), memory);
        self.jobs.iter().map(|job| by_command[job.command]).collect()
    }
}

/// Perfetto counts nanoseconds, and drops a slice that rounding makes overlap its neighbour.
pub(crate) fn to_whole_ns(microseconds: f64) -> f64 {
    (microseconds * 1e3).round() / 1e3
}

/// A stretch of time on one engine or route.
pub struct Interval {
    pub track: String,
    /// Its place among the outcome's commands.
    pub command: usize,
    pub span: Span,
    pub busy_us: f64,
}

/// Those of each track in turn.
pub fn intervals(run: &Run) -> Vec<Interval> {
    let of_track = |(track, slices): (Track, Vec<Slice>)| {
        let track = track.name(run);
        slices.into_iter().map(move |Slice { command, span, busy_us, .. }| Interval {
            track: track.clone(),
            command,
            span,
            busy_us,
        })
    };
    Drawing::of(run).tracks.into_iter().flat_map(of_track).collect()
}
