//! Which designs of the grid a process visits: all, a seeded sample, or one shard of either.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use npusim_sim::Error;

use super::MAX_POINTS;
use super::admitted::Admitted;
use super::grid::{Digit, Grid};

/// One of `count` consecutive parts of a sweep, counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Shard {
    pub(super) number: u32,
    pub(super) count: u32,
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parts = text.split_once('/').map(|(number, count)| (number.trim().parse(), count.trim().parse()));
        match parts {
            Some((Ok(number), Ok(count))) if (1..=count).contains(&number) => Ok(Self { number, count }),
            _ => Err("write I/N with I from 1 to N, such as 3/8".into()),
        }
    }
}

impl TryFrom<String> for Shard {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Shard> for String {
    fn from(shard: Shard) -> Self {
        shard.to_string()
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.number, self.count)
    }
}

/// Where conditions tie too many digits to list: the draws that may be made, and those more for each design wanted.
const SPARE_DRAWS: usize = 1 << 22;
const DRAWS_PER_DESIGN: usize = 16;

/// Designs by their number in the grid.
#[derive(Debug)]
pub(super) struct Space {
    designs: Designs,
    /// Whether its shards together have every design that meets the conditions on settings.
    pub is_all: bool,
    /// What to say if fewer designs were found than were asked for, though there may be more.
    pub shortfall: Option<String>,
}

#[derive(Debug)]
enum Designs {
    Run { first: u128, len: usize },
    Listed(Vec<u128>),
}

impl Space {
    /// In rising order. `draw` is the size of a sample, and what to take it from. Each design needs `models` simulations.
    pub fn new(
        all: &Grid,
        draw: Option<(u64, &Admitted)>,
        seed: u64,
        shard: Option<Shard>,
        models: usize,
    ) -> Result<Self, Error> {
        let (grid, samples) = (all.size, draw.map(|(samples, _)| samples));
        let refuse = |message: String| Err(Error::Request(message));
        if samples.is_some_and(|samples| !(1..=MAX_POINTS as u64).contains(&samples)) {
            return refuse(format!("the number of samples must be from 1 to {MAX_POINTS}"));
        }
        let designs = samples.map_or(grid, |samples| grid.min(samples.into()));
        let (number, count) = shard.map_or((1, 1), |shard| (u128::from(shard.number), u128::from(shard.count)));
        // Judged on the largest shard, so that either all of a job array run or none does.
        let points = designs.div_ceil(count).saturating_mul(models as u128);
        if points > MAX_POINTS as u128 {
            return refuse(format!(
                "this sweep has {points} points, and the limit for one process is {MAX_POINTS}\n  \
                 help: let --search N find the front, take fewer values or --samples N, or split it with --shard I/N"
            ));
        }
        let part = |designs: u128| (designs * (number - 1) / count, designs * number / count);
        let Some((_, admitted)) = draw.filter(|_| designs < grid) else {
            let (first, end) = part(grid);
            return Ok(Self {
                designs: Designs::Run { first, len: (end - first) as usize },
                is_all: true,
                shortfall: None,
            });
        };
        let (wanted, design) = (designs.min(admitted.count) as usize, |index| admitted.design(all, index));
        let mut drawn = match admitted.is_exact || wanted == 0 {
            true => sample(admitted.count, wanted, seed),
            false => {
                sample_admitted(admitted.count, wanted, seed, &|index| all.point(design(index)).missed().is_none())
            }
        };
        drawn.iter_mut().for_each(|index| *index = design(*index));
        drawn.sort_unstable();
        let is_all = drawn.len() as u128 == admitted.count;
        let shortfall = (drawn.len() < wanted).then(|| {
            format!("only {} of the designs drawn at random met the conditions on their settings; --link would tie the keys", drawn.len())
        });
        if drawn.is_empty() {
            let among = if is_all { "" } else { " that was drawn" };
            return refuse(format!(
                "no design{among} meets the conditions on its settings\n  \
                 help: loosen --where, or tie keys together with --link"
            ));
        }
        let (first, end) = part(drawn.len() as u128);
        Ok(Self { designs: Designs::Listed(drawn[first as usize..end as usize].to_vec()), is_all, shortfall })
    }

    pub fn listing(designs: Vec<u128>) -> Self {
        Self { designs: Designs::Listed(designs), is_all: false, shortfall: None }
    }

    pub fn len(&self) -> usize {
        match &self.designs {
            Designs::Run { len, .. } => *len,
            Designs::Listed(designs) => designs.len(),
        }
    }

    pub fn design(&self, position: usize) -> u128 {
        match &self.designs {
            Designs::Run { first, .. } => first + position as u128,
            Designs::Listed(designs) => designs[position],
        }
    }

    /// The first position whose design is `design` or a later one, where they are in rising order.
    pub fn position_of(&self, design: u128) -> usize {
        match &self.designs {
            Designs::Run { first, len } => (design - first).min(*len as u128) as usize,
            Designs::Listed(designs) => designs.partition_point(|&sampled| sampled < design),
        }
    }

    /// Positions of two designs that differ in one digit alone. They link all that do.
    pub fn pairs<'a>(&'a self, digit: &'a Digit) -> Box<dyn Iterator<Item = [usize; 2]> + 'a> {
        if let Designs::Run { len, .. } = self.designs {
            let stride = digit.stride.min(len as u128) as usize;
            let later = (stride..len).filter(|&position| digit.choice(self.design(position)) > 0);
            // Each is set beside the one before it and beside the first, since a condition may rule some out.
            let first = |position: usize| position.checked_sub(digit.part_of(self.design(position)).try_into().ok()?);
            return Box::new(later.flat_map(move |at| {
                [Some(at - stride), first(at)].into_iter().flatten().map(move |other| [other, at])
            }));
        }
        let rest = |position: usize| self.design(position) - digit.part_of(self.design(position));
        let mut order: Vec<usize> = (0..self.len()).collect();
        order.sort_by_cached_key(|&position| rest(position));
        Box::new((1..order.len()).map(move |at| [order[at - 1], order[at]]).filter(move |&[a, b]| rest(a) == rest(b)))
    }
}

/// Up to `count` distinct numbers below `grid` that are admitted, sorted.
fn sample_admitted(grid: u128, count: usize, seed: u64, admits: &dyn Fn(u128) -> bool) -> Vec<u128> {
    let (mut random, mut chosen) = (fastrand::Rng::with_seed(seed), BTreeSet::new());
    let mut draws = (0..SPARE_DRAWS + DRAWS_PER_DESIGN * count).map(|_| random.u128(0..grid));
    while let Some(design) = draws.find(|&design| admits(design)).filter(|_| chosen.len() < count) {
        chosen.insert(design);
    }
    chosen.into_iter().collect()
}

/// `count` distinct numbers below `grid`, sorted.
fn sample(grid: u128, count: usize, seed: u64) -> Vec<u128> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut chosen = Vec::with_capacity(count);
    if grid <= 4 * count as u128 {
        // Drawing would repeat too often, so each design gets its chance in turn.
        for design in 0..grid {
            if random.u128(0..grid - design) < (count - chosen.len()) as u128 {
                chosen.push(design);
            }
        }
    }
    while chosen.len() < count {
        chosen.resize_with(count, || random.u128(0..grid));
        chosen.sort_unstable();
        chosen.dedup();
    }
    chosen
}
