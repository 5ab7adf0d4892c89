//! Which designs of the grid a process visits: all, a seeded sample, or one shard of either.

use std::fmt;
use std::str::FromStr;

use super::MAX_POINTS;
use crate::Error;

/// One of `count` consecutive parts of a sweep, counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    number: u32,
    count: u32,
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

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.number, self.count)
    }
}

/// Designs by their number in the grid, in rising order.
#[derive(Debug)]
pub(super) enum Space {
    Run { first: u128, len: usize },
    Sample(Vec<u128>),
}

impl Space {
    /// `models` is the number of simulations that each design takes.
    pub fn new(
        grid: u128,
        samples: Option<u64>,
        seed: u64,
        shard: Option<Shard>,
        models: usize,
    ) -> Result<Self, Error> {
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
                 help: take fewer values, a random sample with --samples N, or split it with --shard I/N"
            ));
        }
        let (first, end) = (designs * (number - 1) / count, designs * number / count);
        if designs == grid {
            return Ok(Self::Run { first, len: (end - first) as usize });
        }
        Ok(Self::Sample(sample(grid, designs as usize, seed)[first as usize..end as usize].to_vec()))
    }

    pub fn len(&self) -> usize {
        match self {
            Self::Run { len, .. } => *len,
            Self::Sample(designs) => designs.len(),
        }
    }

    pub fn design(&self, position: usize) -> u128 {
        match self {
            Self::Run { first, .. } => first + position as u128,
            Self::Sample(designs) => designs[position],
        }
    }

    /// The first position whose design is `design` or a later one.
    pub fn position_of(&self, design: u128) -> usize {
        match self {
            Self::Run { first, len } => (design - first).min(*len as u128) as usize,
            Self::Sample(designs) => designs.partition_point(|&sampled| sampled < design),
        }
    }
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shards_of_a_grid_or_a_sample_join_up_to_it() {
        for (grid, samples, expected) in [(10, None, 10), (10, Some(7), 7), (10, Some(99), 10), (1 << 100, Some(9), 9)]
        {
            let designs = |shard| {
                let space = Space::new(grid, samples, 5, shard, 1).unwrap();
                (0..space.len()).map(|position| space.design(position)).collect::<Vec<_>>()
            };
            let whole = designs(None);
            assert!(whole.len() == expected && whole.is_sorted_by(|a, b| a < b) && whole[expected - 1] < grid);
            for count in [3, 12] {
                let joined: Vec<_> = (1..=count).flat_map(|number| designs(Some(Shard { number, count }))).collect();
                assert_eq!(joined, whole);
            }
        }
    }
}
