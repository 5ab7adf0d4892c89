//! Frames that follow each other: how to run a batch, how to divide the chip among those in flight, and what limits them.
//!
//! Each way is scheduled like any other program. Frames then overlap as far as the busiest thing that they share allows.

use npusim_hw::{Chip, Rates};
use npusim_ir::Graph;
use npusim_scheduler::{Options, ScheduleError, schedule};
use npusim_timing::{Demand, Program, Totals, play};

use crate::first_order::Frame;
use crate::footprint::Footprint;

/// A later arrangement is a more involved one, and must be this much faster to be taken.
const WORTHWHILE: f64 = 0.999;
/// Keeps the rate of a graph that takes no time finite.
const SHORTEST_US: f64 = 1e-3;

/// One way to run frames.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Arrangement {
    /// How often a frame runs the program: once, or once for each item of its batch.
    pub passes: u64,
    /// The frames that the array's copies work on at once.
    pub teams: u64,
    /// The frames that divide the memories on the chip.
    pub residents: u64,
}

/// The inferences in one frame of a graph.
pub struct Batch {
    pub items: u64,
    /// The graph for one of them, where a chip can take them in turn.
    pub item: Option<Graph>,
}

impl Batch {
    pub fn of(graph: &Graph) -> Self {
        match graph.one_item() {
            Some((items, item)) => Self { items, item: Some(item) },
            // The first of a map's four axes is a batch, even where a node cannot be cut along it.
            None => Self {
                items: graph.binding().map(|text| text.batch).or(graph.leading_size(4)).unwrap_or(1),
                item: None,
            },
        }
    }

    /// What an arrangement schedules: `whole`, which this is the batch of, or one item.
    pub fn graph_for<'a>(&'a self, whole: &'a Graph, arrangement: Arrangement) -> &'a Graph {
        self.item.as_ref().filter(|_| arrangement.passes > 1).unwrap_or(whole)
    }

    /// A program for the plain arrangement, and for each other one that has any.
    pub fn schedule(
        &self,
        whole: &Graph,
        chip: &Chip,
        rates: &Rates,
        options: &Options,
    ) -> Result<Vec<Scheduled>, ScheduleError> {
        let mut compiled = self.arrangements(chip).into_iter().map(|arrangement| {
            let part = arrangement.part_of(chip);
            let (chip, graph) = (part.as_ref().unwrap_or(chip), self.graph_for(whole, arrangement));
            schedule(graph, chip, &rates.planning(), options).map(|program| Scheduled::new(chip, arrangement, program))
        });
        let plain = compiled.next().expect("there is a plain arrangement")?;
        Ok([plain].into_iter().chain(compiled.flatten()).collect())
    }

    /// Those worth trying, the plainest first. More frames in flight only add to the list.
    pub fn arrangements(&self, chip: &Chip) -> Vec<Arrangement> {
        let mut divisions = vec![(1, 1)];
        if let Some(array) = &chip.array {
            let sram_kib = chip.hierarchy[chip.hierarchy.sram()].bytes / 1024;
            let frames = chip.compiler.frames_in_flight.0.min(sram_kib);
            let most = array.count_per_frame.map_or(array.count, |_| array.teams());
            // With twice as many frames as teams, one moves its data while the other computes.
            let teams =
                (1..=frames.min(most)).filter(|&teams| most.is_multiple_of(teams) || array.count_per_frame.is_some());
            let both = teams.flat_map(|teams| [(teams, teams), (teams, 2 * teams)]);
            divisions.extend(both.filter(|&(_, residents)| (2..=frames).contains(&residents)));
        }
        let passes = [1].into_iter().chain(self.item.as_ref().map(|_| self.items));
        let each = |(teams, residents)| passes.clone().map(move |passes| Arrangement { passes, teams, residents });
        divisions.into_iter().flat_map(each).collect()
    }
}

impl Arrangement {
    /// The chip as one frame has it, if that is not all of it.
    pub fn part_of(self, chip: &Chip) -> Option<Chip> {
        (self.residents > 1).then(|| chip.divided(self.teams, self.residents))
    }
}

/// What a frame waits for, when frames follow each other as fast as they can.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Limit {
    /// One of those in flight to end.
    #[default]
    Frames,
    /// Room in the memories on the chip.
    Memory,
    /// By its place in the chip.
    Engine(usize),
    Link(usize),
    Host,
    /// `host.link_gb_per_s`
    DeviceLink,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Throughput {
    pub arrangement: Arrangement,
    /// In flight: those that the profile allows, and that the store has room for.
    pub frames: u64,
    /// From one frame to the next.
    pub interval_us: f64,
    pub limit: Limit,
}

impl Throughput {
    /// Of frames that each have `items`.
    pub fn inferences_per_s(&self, items: u64) -> f64 {
        items as f64 * 1e6 / self.interval_us
    }

    /// Of each frame, with all of them in flight.
    pub fn latency_ms(&self) -> f64 {
        self.frames as f64 * self.interval_us / 1e3
    }
}

/// A program for one arrangement.
pub struct Scheduled {
    pub arrangement: Arrangement,
    pub program: Program,
    pub footprint: Footprint,
    /// For each engine, the frames that it can work on at once.
    engine_teams: Vec<u64>,
    frames: u64,
    host_holds_sram: bool,
}

impl Scheduled {
    /// `chip` is the arrangement's part of it.
    pub fn new(chip: &Chip, arrangement: Arrangement, program: Program) -> Self {
        let store = chip.hierarchy.activation_store();
        let mut frames = chip.compiler.frames_in_flight.0;
        if chip.hierarchy[store].is_store() {
            let spare_bytes = chip.hierarchy[store].bytes.saturating_sub(program.peak_bytes[store.index()]);
            frames = frames.min(1 + spare_bytes / program.peak_activation_bytes.max(1));
        }
        Self {
            arrangement,
            footprint: Footprint::of(chip, &program),
            program,
            engine_teams: chip.engines().map(|(_, engine)| engine.teams()).collect(),
            frames,
            host_holds_sram: !chip.host_is_apart(),
        }
    }

    pub fn play(&self, rates: &Rates) -> Played<'_> {
        let totals = play(&self.program, rates).repeated(self.arrangement.passes, rates);
        let mut slowest = (totals.latency_us.max(SHORTEST_US) / self.frames as f64, Limit::Frames);
        if self.frames > 1 {
            self.for_each_limit(&totals, rates, |us, limit| {
                slowest = if us > slowest.0 { (us, limit) } else { slowest };
            });
        }
        let (interval_us, limit) = slowest;
        let throughput = Throughput { arrangement: self.arrangement, frames: self.frames, interval_us, limit };
        Played { scheduled: self, totals, throughput }
    }

    /// Shows the time that one frame takes of each thing that frames share.
    pub fn for_each_limit(&self, totals: &Totals, rates: &Rates, mut visit: impl FnMut(f64, Limit)) {
        let (demand, passes) = (Demand::of(&self.program, rates), self.arrangement.passes as f64);
        for (engine, (us, &teams)) in demand.engine_us.iter().zip(&self.engine_teams).enumerate() {
            visit(us * passes / teams as f64, Limit::Engine(engine));
        }
        demand.link_us.iter().enumerate().for_each(|(link, us)| visit(us * passes, Limit::Link(link)));
        let (graph_us, extra_us) = (totals.latency_us - totals.outside_us, rates.extra_ms * 1e3);
        visit(extra_us + graph_us - if self.engine_teams.is_empty() { 0.0 } else { totals.itc_us }, Limit::Host);
        visit(totals.outside_us - extra_us, Limit::DeviceLink);
        let stay_us = if self.host_holds_sram { graph_us } else { totals.itc_us };
        visit(stay_us / self.arrangement.residents as f64, Limit::Memory);
    }
}

/// A [`Scheduled`] at some rates.
#[derive(Clone, Copy)]
pub struct Played<'a> {
    pub scheduled: &'a Scheduled,
    /// Of one frame that meets no other.
    pub totals: Totals,
    pub throughput: Throughput,
}

impl<'a> Played<'a> {
    pub fn frame(&self) -> Frame<'a> {
        let Throughput { arrangement, interval_us, .. } = self.throughput;
        let activity = &self.scheduled.footprint.activity;
        Frame { activity, passes: arrangement.passes, interval_us, running_us: self.totals.itc_us.min(interval_us) }
    }

    fn beats(&self, other: &Self, time: fn(&Self) -> f64) -> bool {
        match [self, other].map(|played| played.scheduled.program.overflows.is_empty()) {
            [fits, other_fits] if fits != other_fits => fits,
            _ => time(self) < time(other) * WORTHWHILE,
        }
    }
}

/// The best of the arrangements so far.
#[derive(Clone, Copy)]
pub struct Best<'a> {
    /// For a frame that has the chip to itself.
    pub alone: Played<'a>,
    /// For frames that follow each other.
    pub steady: Played<'a>,
}

impl<'a> Best<'a> {
    /// `first` is of the first of [`Batch::arrangements`], and `others` of those of the rest that could be scheduled.
    pub fn of(first: &'a Scheduled, others: impl Iterator<Item = &'a Scheduled>, rates: &Rates) -> Self {
        let first = first.play(rates);
        others.map(|other| other.play(rates)).fold(Self { alone: first, steady: first }, |best, played| {
            let is_whole = played.throughput.arrangement.residents == 1;
            let is_sooner = is_whole && played.beats(&best.alone, |it| it.totals.latency_us);
            let is_faster = played.beats(&best.steady, |it| it.throughput.interval_us);
            Self {
                alone: if is_sooner { played } else { best.alone },
                steady: if is_faster { played } else { best.steady },
            }
        })
    }
}
