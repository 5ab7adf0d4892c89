//! Several models on one chip, each with frames that arrive at its own rate: whether all keep up, and the longest wait.

use npusim_hw::{Chip, FramesInFlight, Profile, Rates};
use npusim_ir::Graph;
use npusim_scheduler::{Options, ScheduleError};

use crate::Limit;
use crate::throughput::{Batch, Best, Played};

#[derive(Clone, Copy)]
pub struct Tenant<'a> {
    pub graph: &'a Graph,
    pub options: &'a Options,
    pub fps: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum Policy {
    /// Whole frames have the whole chip, in the order of their arrival.
    Turns,
    /// Each model has some of the array's copies, and an equal part of the memories.
    Apart,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Sharing {
    pub policy: Policy,
    /// One for each tenant.
    pub streams: Vec<Stream>,
    /// The share of the time that is taken: of the chip in turns, and otherwise by the most pressed model.
    pub load: f64,
    /// Why it does not hold at any rate.
    pub obstacle: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stream {
    pub fps: f64,
    /// Of a frame that meets no other.
    pub frame_ms: f64,
    /// From a frame's arrival to its end, however the arrivals fall. `None` unless the sharing holds.
    pub worst_ms: Option<f64>,
    /// The copies of the array that a frame has.
    pub cores: u64,
}

impl Sharing {
    pub fn holds(&self) -> bool {
        self.obstacle.is_none() && self.load <= 1.0
    }

    /// Less is better: holding first, then the worst wait in periods of its model.
    fn rank(&self) -> (u8, f64) {
        let periods = self.streams.iter().filter_map(|stream| Some(stream.worst_ms? * stream.fps));
        match periods.reduce(f64::max) {
            Some(periods) => (0, periods),
            None => (1 + u8::from(self.obstacle.is_some()), self.load),
        }
    }
}

/// What one frame takes of its part of a chip.
struct Use {
    frame_ms: f64,
    cores: u64,
    /// Of each thing that models apart still share.
    shared_ms: Vec<f64>,
    /// For each memory: the weights that rest in it, and the most that is in it besides.
    bytes: Vec<[u64; 2]>,
    fits: bool,
}

/// The best of each policy that the chip allows, the best first.
pub fn share(tenants: &[Tenant<'_>], profile: &Profile) -> Result<Vec<Sharing>, ScheduleError> {
    let (mut chip, rates, count) = (profile.chip().clone(), profile.rates(), tenants.len() as u64);
    chip.compiler.frames_in_flight = FramesInFlight(1);
    let on_each = |chips: &[&Chip]| -> Result<Vec<Use>, _> {
        tenants.iter().zip(chips.iter().cycle()).map(|(tenant, chip)| Use::of(tenant, chip, &rates)).collect()
    };
    // Another model's frame drives out the weights that a memory would keep, unless each has a part of its own.
    let (mut forgetful, divided) = (chip.clone(), chip.divided(1, count));
    forgetful.hierarchy.memories.iter_mut().for_each(|memory| memory.persistent = false);
    let whole = on_each(&[&forgetful])?;
    let loads: Vec<f64> = whole.iter().zip(tenants).map(|(it, tenant)| it.frame_ms * tenant.fps).collect();
    let mut all = vec![judge(Policy::Turns, tenants, &whole, &chip)];
    if forgetful != chip {
        all.extend(on_each(&[&divided]).map(|uses| judge(Policy::Turns, tenants, &uses, &chip)));
    }
    for cores in splits(&chip, &loads) {
        let with_cores = |&cores| {
            let mut part = divided.clone();
            part.array.iter_mut().for_each(|array| array.count_per_frame = Some(cores));
            part
        };
        let parts: Vec<Chip> = cores.iter().map(with_cores).collect();
        all.extend(on_each(&Vec::from_iter(&parts)).map(|uses| judge(Policy::Apart, tenants, &uses, &chip)));
    }
    all.sort_by(|a, b| a.rank().partial_cmp(&b.rank()).unwrap_or(std::cmp::Ordering::Equal));
    let other = all.iter().find(|sharing| sharing.policy != all[0].policy).cloned();
    Ok(all.into_iter().take(1).chain(other).collect())
}

/// Ways to give each model cores of its own: equally many, and as many as its load asks for.
fn splits(chip: &Chip, loads: &[f64]) -> Vec<Vec<u64>> {
    let (models, total) = (loads.len() as u64, loads.iter().sum::<f64>());
    let Some(array) = chip.array.as_ref().filter(|array| array.count / array.count_per_frame.unwrap_or(1) >= models)
    else {
        return Vec::new();
    };
    let equal = vec![array.count_per_frame.unwrap_or(array.count / models); loads.len()];
    let mut by_load: Vec<u64> =
        loads.iter().map(|load| 1 + ((array.count - models) as f64 * load / total) as u64).collect();
    let busiest = (0..loads.len()).max_by(|&a, &b| loads[a].total_cmp(&loads[b])).unwrap_or_default();
    by_load[busiest] += array.count.saturating_sub(by_load.iter().sum());
    let is_another = array.count_per_frame.is_none() && by_load != equal;
    [equal].into_iter().chain(is_another.then_some(by_load)).collect()
}

impl Use {
    fn of(Tenant { graph, options, .. }: &Tenant<'_>, chip: &Chip, rates: &Rates) -> Result<Self, ScheduleError> {
        let all = Batch::of(graph).schedule(graph, chip, rates, options)?;
        let Played { scheduled, totals, .. } = Best::of(&all[0], all[1..].iter(), rates).alone;
        let (program, mut shared_ms) = (&scheduled.program, Vec::new());
        scheduled.for_each_limit(&totals, rates, |us, limit| {
            shared_ms.extend((![Limit::Engine(0), Limit::Memory].contains(&limit)).then_some(us / 1e3));
        });
        let bytes = chip.hierarchy.ids().map(|memory| {
            let weights = if memory == program.weight_store { program.stored_weight_bytes } else { 0 };
            [weights, program.peak_bytes[memory.index()] - weights]
        });
        Ok(Self {
            frame_ms: totals.latency_us / 1e3,
            cores: chip.array.as_ref().map_or(1, |array| array.team()),
            shared_ms,
            bytes: bytes.collect(),
            fits: program.overflows.is_empty(),
        })
    }
}

fn judge(policy: Policy, tenants: &[Tenant<'_>], uses: &[Use], chip: &Chip) -> Sharing {
    let each = || tenants.iter().zip(uses).enumerate();
    let worst_ms = |(own, (tenant, used)): (usize, (&Tenant<'_>, &Use))| match policy {
        // While the chip keeps up, no more than one frame of each model is ever ahead in the queue.
        Policy::Turns => uses.iter().map(|other| other.frame_ms).sum(),
        // What is shared serves each model in turn. So another delays a frame by no more than that frame's own use of
        // it, and by no more than all its frames within one period use.
        Policy::Apart => each().filter(|(other, _)| *other != own).fold(used.frame_ms, |ms, (_, (rival, theirs))| {
            let frames = (rival.fps / tenant.fps).ceil() + 1.0;
            ms + used.shared_ms.iter().zip(&theirs.shared_ms).map(|(own, other)| own.min(frames * other)).sum::<f64>()
        }),
    };
    let worst_ms: Vec<f64> = each().map(worst_ms).collect();
    let load = match policy {
        Policy::Turns => each().map(|(_, (tenant, used))| used.frame_ms * tenant.fps / 1e3).sum(),
        Policy::Apart => tenants.iter().zip(&worst_ms).map(|(tenant, ms)| ms * tenant.fps / 1e3).fold(0.0, f64::max),
    };
    let mut sharing = Sharing { policy, streams: Vec::new(), load, obstacle: obstacle(policy, tenants, uses, chip) };
    let holds = sharing.holds();
    sharing.streams.extend(each().map(|(place, (tenant, used))| Stream {
        fps: tenant.fps,
        frame_ms: used.frame_ms,
        worst_ms: holds.then_some(worst_ms[place]),
        cores: used.cores,
    }));
    sharing
}

fn obstacle(policy: Policy, tenants: &[Tenant<'_>], uses: &[Use], chip: &Chip) -> Option<String> {
    let overflow = chip.hierarchy.memories.iter().enumerate().find_map(|(place, memory)| {
        let part = |part: usize| uses.iter().map(move |used| used.bytes[place][part]);
        let working =
            if policy == Policy::Turns { part(1).max().unwrap_or(0) } else { part(1).fold(0, u64::saturating_add) };
        let needed = part(0).fold(working, u64::saturating_add);
        let (kib, capacity) = (needed.div_ceil(1024), memory.bytes / 1024);
        (needed > memory.bytes)
            .then(|| format!("together they need {kib} KiB of {}, which has {capacity} KiB", memory.name))
    });
    let misfit = || uses.iter().position(|used| !used.fits).map(|place| format!("model {} does not fit", place + 1));
    let uncounted = || {
        let node = tenants.iter().flat_map(|tenant| tenant.graph.uncounted_nodes()).next()?;
        Some(format!("the arithmetic of node '{}' is not counted", node.name))
    };
    overflow.or_else(misfit).or_else(uncounted)
}
